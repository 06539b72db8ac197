/* An address that has two owners. */
#include "verdict/capture_macs.h"

static bool goes_to_rival(const struct rp_flow *sender, const struct rp_address *address)
{
	const struct rp_claim *rival;

	if (!sender->macs.since_frame)
		return true;
	RP_FOR_EACH(rival, address->rivals)
		if (rival->segment == rp_address_segment_for(address, &sender->macs) &&
		    rp_mac_equal(&rival->mac, &sender->macs.dst))
			return true;
	return false;
}

/* The address with two owners that explains the flow's silence, or NULL. */
static const struct rp_address *find_duplicate(const struct rp_flow *flow)
{
	const struct rp_flow *sender = rp_flow_unheard_sender(flow);
	const struct rp_hosts *hosts = flow->hosts;
	const struct rp_address *next_hop;

	if (!sender)
		return NULL;
	/* What seems to be a move may be a claim by the other owner. */
	if (rp_mac_has_worked(flow, sender) && rp_flow_doubt_mac(flow).fault != RP_MAC_IS_STALE)
		return NULL;
	/* The wrong host may say that it has no RoCE. Any other error comes from the path. */
	if (hosts->icmp_errors.count && hosts->icmp.reason != RP_ICMP_PORT_CLOSED)
		return NULL;
	next_hop = rp_flow_next_hop(sender);
	if (rp_address_is_duplicate(next_hop) && goes_to_rival(sender, next_hop))
		return next_hop;
	/* The answers may go to the other owner of the requester's address. */
	if (!hosts->back->answer_frame && rp_address_is_duplicate(hosts->back->dst_address))
		return hosts->back->dst_address;
	return NULL;
}

static uint64_t weigh_duplicate(const struct rp_flow *flow)
{
	return rp_flow_ends_in_silence(flow) && find_duplicate(flow);
}

static void cite_rivals(struct rp_finding *finding, const struct rp_address *address)
{
	const struct rp_claim *rivals = address->rivals;
	const char *how = "answer the same request";

	if (address->rivalry == RP_RIVALS_TAKE_TURNS)
		how = "take turns at answering the requests";
	finding->macs[0] = rivals[0].mac;
	finding->macs[1] = rivals[1].mac;
	if (address->rivalry == RP_RIVAL_IGNORES_OWNER) {
		rp_finding_cite(finding,
				"The second MAC asked whether the address was free, and the first "
				"claimed it. The second uses it anyway (%s, frames %" PRIu64
				" and %" PRIu64 ").",
				rp_address_protocol(address), RP_FRAME(rivals[0].frame),
				RP_FRAME(rivals[1].frame));
		return;
	}
	if (rp_gid_is_zero(&rivals[0].told)) {
		rp_finding_cite(finding,
				"The two MACs take turns at claiming it (%s, frames %" PRIu64
				" and %" PRIu64 ").",
				rp_address_protocol(address), RP_FRAME(rivals[0].frame),
				RP_FRAME(rivals[1].frame));
		return;
	}
	rp_finding_cite(finding,
			"The two MACs %s from %s (%s, frames %" PRIu64 " and %" PRIu64 ").", how,
			rp_gid_text(&rivals[0].told).s, rp_address_protocol(address),
			RP_FRAME(rivals[0].frame), RP_FRAME(rivals[1].frame));
}

static void advise_duplicate(struct rp_finding *finding, const struct rp_address *address)
{
	const char *one_host = "give the address to only one of its NICs";

	if (rp_gid_is_ipv4(&address->ip))
		one_host = "run 'sysctl -w net.ipv4.conf.all.arp_ignore=1 "
			   "net.ipv4.conf.all.arp_announce=2' there";
	rp_finding_advise(
		finding,
		"Find both MACs in the switch's MAC table, or with 'ip link' on the hosts. "
		"If they belong to two hosts, give one of them another address. If both "
		"belong to one host, %s.",
		one_host);
}

RP_CAPTURE_RULE(rp_capture_rule_duplicate_address)
{
	const struct rp_address *address;
	const struct rp_flow *sender;
	struct rp_finding *finding;
	struct rp_blame blame;

	blame = rp_capture_summary_blame(summary, RP_CAUSE_DUPLICATE_ADDRESS, weigh_duplicate);
	if (!blame.flow)
		return;
	address = find_duplicate(blame.flow);
	sender = rp_flow_unheard_sender(blame.flow);
	finding = rp_blame_add_finding(
		report, blame, RP_CAUSE_DUPLICATE_ADDRESS, RP_LIKELY,
		"Two MACs answer for %s%s: %s and %s.",
		address == sender->gateway ? "the gateway " : "", rp_gid_text(&address->ip).s,
		rp_mac_text(&address->rivals[0].mac).s, rp_mac_text(&address->rivals[1].mac).s);
	cite_rivals(finding, address);
	if (sender->macs.since_frame && address == rp_flow_next_hop(sender))
		rp_finding_cite(finding, "The RoCE frames go to %s, as in frame %" PRIu64 ".",
				rp_mac_text(&sender->macs.dst).s, RP_FRAME(sender->last_frame));
	rp_count_stall(finding, blame.flow);
	rp_cite_stall(finding, blame.flow);
	rp_finding_cite(finding,
			"Two routers with proxy ARP would answer like this too. A filter or "
			"a failed QP could then be the cause.");
	advise_duplicate(finding, address);
}

void rp_add_duplicate_note(const struct rp_capture_summary *summary, struct rp_report *report)
{
	if (rp_report_finding(report, RP_CAUSE_DUPLICATE_ADDRESS))
		return;
	RP_EACH_ADDRESS(address, summary) {
		const struct rp_claim *rivals = address->rivals;

		if (!rp_address_is_duplicate(address) ||
		    (summary->flows && !address->concerns_roce))
			continue;
		rp_report_note(
			report, "duplicate-address",
			"Two MACs answer %s for %s: %s and %s (frames %" PRIu64 " and %" PRIu64
			"). Unless both are routers, a connection fails if it learns the wrong "
			"one.",
			rp_address_protocol(address), rp_gid_text(&address->ip).s,
			rp_mac_text(&rivals[0].mac).s, rp_mac_text(&rivals[1].mac).s,
			rivals[0].frame, rivals[1].frame);
		return;
	}
}
