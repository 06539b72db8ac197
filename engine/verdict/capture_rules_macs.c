/* Frames that go to a wrong MAC. */
#include "verdict/capture_macs.h"

#define UNANSWERED_MIN 8

/* UC and UD are never answered, and a sender may never resend. Then the MAC itself shows it. */
static bool is_sent_nowhere(const struct rp_flow *flow)
{
	bool is_unreliable = flow->kind == RP_FLOW_UC || flow->kind == RP_FLOW_UD;

	if (flow->hosts->back->last_ns || (!is_unreliable && flow->frames < UNANSWERED_MIN))
		return false;
	return rp_flow_impossible_mac(flow) == RP_MAC_IS_ZERO && rp_flow_doubt_mac(flow).fault;
}

static uint64_t weigh_wrong_mac(const struct rp_flow *flow)
{
	if (is_sent_nowhere(flow))
		return 1;
	if (!rp_flow_ends_in_silence(flow) || !rp_flow_doubt_mac(flow).fault)
		return 0;
	return 2;
}

static struct rp_phrase next_hop_text(const struct rp_address *address,
				      const struct rp_hosts *hosts)
{
	if (!address || address == hosts->dst_address)
		return rp_phrase("%s", rp_gid_text(&hosts->dst).s);
	return rp_phrase("the gateway %s", rp_gid_text(&address->ip).s);
}

static struct rp_phrase fault_text(const struct rp_mac_doubt *doubt)
{
	const struct rp_flow *sender = doubt->sender;
	struct rp_addr_text mac = rp_mac_text(&sender->macs.dst);
	struct rp_phrase owner = next_hop_text(doubt->address, sender->hosts);

	switch (doubt->fault) {
	case RP_MAC_IS_ZERO:
		return rp_phrase("have a destination MAC of zero");
	case RP_MAC_IS_GROUP:
		if (rp_mac_equal(&sender->macs.dst, &RP_MAC_BROADCAST))
			return rp_phrase("go to the broadcast MAC");
		return rp_phrase("go to the multicast MAC %s", mac.s);
	case RP_MAC_IS_OWN:
		return rp_phrase("have equal source and destination MACs, %s", mac.s);
	case RP_MAC_IS_STALE:
		return rp_phrase("still go to %s, although %s has moved to another MAC", mac.s,
				 owner.s);
	case RP_MAC_NOT_SOURCE:
		return rp_phrase("go to %s, but %s sends from another MAC", mac.s, owner.s);
	default:
		return rp_phrase("go to %s, which is not the MAC of %s", mac.s, owner.s);
	}
}

static void cite_better_mac(struct rp_finding *finding, const struct rp_mac_doubt *doubt)
{
	const struct rp_hosts *hosts = doubt->sender->hosts;
	struct rp_addr_text mac = rp_mac_text(&doubt->better);

	if (!doubt->better_frame)
		return;
	if (doubt->address)
		rp_finding_cite(finding, "In frame %" PRIu64 ", %s gives the MAC %s for %s.",
				RP_FRAME(doubt->better_frame), rp_address_protocol(doubt->address),
				mac.s, next_hop_text(doubt->address, hosts).s);
	else if (hosts->working_mac_frame)
		rp_finding_cite(finding,
				"Frames to the MAC %s do arrive, as frame %" PRIu64 " shows.",
				mac.s, RP_FRAME(doubt->better_frame));
	else
		rp_finding_cite(finding, "%s sends from the MAC %s, as in frame %" PRIu64 ".",
				rp_gid_text(&hosts->dst).s, mac.s, RP_FRAME(doubt->better_frame));
}

static const char *other_causes_text(enum rp_mac_fault fault)
{
	switch (fault) {
	case RP_MAC_IS_ZERO:
	case RP_MAC_IS_GROUP:
		return "No NIC has such a MAC as its own. A mirror that rewrites MACs would look "
		       "the "
		       "same.";
	case RP_MAC_IS_OWN:
		return "A switch does not send a frame back through the port that it came from. If "
		       "one NIC has both addresses, the MACs are right, and the fault is "
		       "elsewhere.";
	default:
		return "If that MAC is a router's or another port's of the peer, it may be right. "
		       "A filter or a failed QP would then look the same.";
	}
}

RP_CAPTURE_RULE(rp_capture_rule_wrong_mac)
{
	struct rp_blame blame =
		rp_capture_summary_blame(summary, RP_CAUSE_WRONG_MAC, weigh_wrong_mac);
	const struct rp_hosts *hosts;
	struct rp_finding *finding;
	struct rp_mac_doubt doubt;

	if (!blame.flow)
		return;
	doubt = rp_flow_doubt_mac(blame.flow);
	hosts = doubt.sender->hosts;
	finding = rp_blame_add_finding(report, blame, RP_CAUSE_WRONG_MAC, RP_LIKELY,
				       "The %s from %s %s.",
				       doubt.sender == blame.flow ? "frames" : "answers",
				       rp_gid_text(&hosts->src).s, fault_text(&doubt).s);
	rp_finding_cite(finding, "Frame %" PRIu64 " goes from %s to %s.",
			RP_FRAME(doubt.sender->last_frame), rp_mac_text(&doubt.sender->macs.src).s,
			rp_mac_text(&doubt.sender->macs.dst).s);
	cite_better_mac(finding, &doubt);
	if (blame.flow->trouble->stall.passes) {
		rp_count_stall(finding, blame.flow);
		rp_cite_stall(finding, blame.flow);
	}
	rp_finding_cite(finding, "%s", other_causes_text(doubt.fault));
	rp_finding_advise(
		finding,
		"On %s, check 'ip route get %s' and 'ip neigh', and remove a wrong static "
		"entry. Then connect again, because a QP keeps the MAC that it was set up "
		"with. If the sender has no ARP, as with an FPGA, correct the MAC in its "
		"settings.",
		rp_gid_text(&hosts->src).s, rp_gid_text(&hosts->dst).s);
}

void rp_add_odd_mac_note(const struct rp_capture_summary *summary, struct rp_report *report)
{
	if (rp_report_finding(report, RP_CAUSE_WRONG_MAC))
		return;
	RP_EACH_FLOW(flow, summary) {
		struct rp_mac_doubt doubt = { .fault = rp_flow_impossible_mac(flow),
					      .sender = flow };

		if (!doubt.fault && flow->macs.since_frame && rp_flow_goes_to_own_mac(flow) &&
		    !flow->hosts->back->last_ns)
			doubt.fault = RP_MAC_IS_OWN;
		if (!doubt.fault || rp_flow_has_rewritten_macs(flow) ||
		    !rp_flow_is_chosen(summary, flow))
			continue;
		rp_report_note(report, "odd-mac",
			       "The frames from %s to %s %s (as in frame %" PRIu64
			       "). A switch floods or drops such frames.",
			       rp_gid_text(&flow->hosts->src).s, rp_gid_text(&flow->hosts->dst).s,
			       fault_text(&doubt).s, flow->last_frame);
		return;
	}
}
