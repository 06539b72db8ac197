/*
 * What the MACs of a capture show, with its ARP and ND. Bonds, routers and mirrors all give healthy
 * frames surprising MACs, so a MAC is blamed only for frames that get no answer.
 */
#include "verdict/capture_macs.h"

/* Some mirrors write a time stamp over the source MAC, and their collector's MAC over the other. */
#define SOURCE_CHANGES_MAX 2

const struct rp_flow *rp_flow_unheard_sender(const struct rp_flow *flow)
{
	if (!rp_flow_ignores_answers(flow))
		return flow;
	if (flow->kind != RP_FLOW_CM)
		return flow->partner;
	RP_EACH_FLOW_OF(other, flow->hosts->back)
		if (other->kind == RP_FLOW_CM)
			return other;
	return NULL;
}

bool rp_flow_has_rewritten_macs(const struct rp_flow *flow)
{
	return flow->macs.src_changes > SOURCE_CHANGES_MAX || rp_mac_is_multicast(&flow->macs.src);
}

static bool is_working_mac(const struct rp_flow *sender)
{
	return sender->hosts->working_mac_frame &&
	       rp_mac_equal(&sender->hosts->working_macs.dst, &sender->macs.dst);
}

static bool has_answer_since(const struct rp_flow *flow, uint64_t frame)
{
	const struct rp_hosts *hosts = flow->hosts;

	if (flow->requests.answer_frame > frame || rp_flow_answers(flow)->first_frame > frame)
		return true;
	/* Answers that could not be tied to a MAC may be for this one. */
	return hosts->back->answer_frame && !hosts->working_mac_frame;
}

bool rp_mac_has_worked(const struct rp_flow *flow, const struct rp_flow *sender)
{
	const struct rp_requests *requests = &flow->requests;
	const struct rp_trouble *trouble = flow->trouble;

	if (is_working_mac(sender))
		return true;
	if (sender == flow)
		return has_answer_since(flow, flow->macs.since_frame);
	if (sender->macs.since_frame > sender->first_frame)
		return false;
	if (flow->kind == RP_FLOW_CM)
		return flow->hosts->established_frame;
	return trouble->stall.psn != requests->first_psn;
}

/* True if such frames have arrived since the flow began to resend. */
static bool still_works(const struct rp_flow *flow, const struct rp_flow *sender)
{
	return is_working_mac(sender) &&
	       sender->hosts->working_mac_frame > flow->trouble->stall.first_frame;
}

/* The MAC that a sender on the peer's subnet needs is the peer's own. */
static bool are_neighbours(const struct rp_hosts *hosts)
{
	return rp_gids_share_a_subnet(&hosts->src, &hosts->dst);
}

uint32_t rp_address_segment_for(const struct rp_address *address, const struct rp_flow_macs *macs)
{
	const struct rp_claim *found = NULL, *claim;

	RP_FOR_EACH(claim, address->claims) {
		if (!claim->frame || !rp_segments_may_be_one(claim->segment, macs->segment))
			continue;
		if (found && found->segment != claim->segment)
			return macs->segment;
		found = claim;
	}
	return found ? found->segment : macs->segment;
}

static const struct rp_claim *find_claim(const struct rp_address *address,
					 const struct rp_flow_macs *macs)
{
	uint32_t segment = rp_address_segment_for(address, macs);
	const struct rp_claim *claim;

	RP_FOR_EACH(claim, address->claims)
		if (claim->frame && claim->segment == segment &&
		    rp_mac_equal(&claim->mac, &macs->dst))
			return claim;
	return NULL;
}

/* The address on the sender's subnet that has had its destination MAC, and another too. */
static const struct rp_address *find_gateway(const struct rp_capture_summary *summary,
					     const struct rp_flow *sender)
{
	const struct rp_address *address = summary->contested_addresses;

	if (are_neighbours(sender->hosts))
		return NULL;
	for (; address; address = address->next_contested) {
		bool is_near = rp_gid_is_link_local(&address->ip) ||
			       rp_gids_share_a_subnet(&address->ip, &sender->hosts->src);

		if (is_near && find_claim(address, &sender->macs))
			return address;
	}
	return NULL;
}

const struct rp_address *rp_flow_next_hop(const struct rp_flow *sender)
{
	if (sender->gateway)
		return sender->gateway;
	return sender->hosts->dst_address;
}

void rp_mark_gateways(struct rp_capture_summary *summary)
{
	RP_EACH_FLOW(flow, summary)
		flow->gateway = find_gateway(summary, flow);
}

enum rp_mac_fault rp_flow_impossible_mac(const struct rp_flow *sender)
{
	if (!sender->macs.since_frame || rp_gid_is_multicast(&sender->hosts->dst))
		return RP_MAC_IS_FINE;
	if (rp_mac_is_zero(&sender->macs.dst))
		return RP_MAC_IS_ZERO;
	if (rp_mac_is_multicast(&sender->macs.dst))
		return RP_MAC_IS_GROUP;
	return RP_MAC_IS_FINE;
}

bool rp_flow_goes_to_own_mac(const struct rp_flow *sender)
{
	const struct rp_hosts *hosts = sender->hosts;

	if (hosts == hosts->back || !rp_mac_equal(&sender->macs.src, &sender->macs.dst))
		return false;
	/* One NIC may have both addresses. */
	return !hosts->dst_address || !find_claim(hosts->dst_address, &sender->macs);
}

static bool was_told(const struct rp_flow *sender, const struct rp_claim *claim)
{
	return rp_gid_equal(&claim->told, &sender->hosts->src);
}

/* The latest claim that the sender should have followed. NULL if it has, or if there is none. */
static const struct rp_claim *find_better_claim(const struct rp_address *address,
						const struct rp_flow *sender)
{
	const struct rp_claim *own = find_claim(address, &sender->macs);
	const struct rp_claim *better = NULL, *claim;
	uint32_t segment = rp_address_segment_for(address, &sender->macs);

	RP_FOR_EACH(claim, address->claims) {
		bool applies = was_told(sender, claim);

		if (!claim->frame || claim == own || claim->segment != segment)
			continue;
		if (own && (claim->frame < own->frame || claim->frame > sender->last_frame))
			continue;
		/* A bond may give each host another MAC, and a router may lie between the two. */
		if (own && rp_gid_is_zero(&claim->told))
			applies = true;
		if (!own && are_neighbours(sender->hosts))
			applies = true;
		if (applies && (!better || claim->frame > better->frame))
			better = claim;
	}
	return better;
}

/* True if @claim came after the last success, and the sender has not followed it. */
static bool is_ignored_move(const struct rp_flow *sender, const struct rp_claim *claim)
{
	if (!was_told(sender, claim) && !rp_gid_is_zero(&claim->told))
		return false;
	return claim->frame > sender->hosts->working_mac_frame && claim->frame < sender->last_frame;
}

/* Returns false if ARP and ND say nothing for or against the MAC. */
static bool compare_with_claims(struct rp_mac_doubt *doubt, bool worked)
{
	const struct rp_flow *sender = doubt->sender;
	const struct rp_address *address = rp_flow_next_hop(sender);
	const struct rp_claim *own, *better;

	if (!address)
		return false;
	own = find_claim(address, &sender->macs);
	better = find_better_claim(address, sender);
	if (!better)
		return own;
	doubt->address = address;
	doubt->better = better->mac;
	doubt->better_frame = better->frame;
	if (!worked && !own)
		doubt->fault = RP_MAC_NOT_GIVEN;
	else if (!worked || is_ignored_move(sender, better))
		doubt->fault = RP_MAC_IS_STALE;
	return true;
}

static void compare_with_traffic(struct rp_mac_doubt *doubt)
{
	const struct rp_flow *sender = doubt->sender;
	const struct rp_hosts *hosts = sender->hosts;
	const struct rp_flow *back = hosts->back->flows;

	if (!are_neighbours(hosts) || hosts == hosts->back || !rp_flow_has_passed_no_router(sender))
		return;
	if (hosts->working_mac_frame) {
		/* Each port of the sender may have a next hop of its own. */
		if (hosts->working_macs.segment != sender->macs.segment ||
		    !rp_mac_equal(&hosts->working_macs.src, &sender->macs.src))
			return;
		doubt->fault = RP_MAC_NOT_HEARD;
		doubt->better = hosts->working_macs.dst;
		doubt->better_frame = hosts->working_mac_frame;
		return;
	}
	if (!back || !back->macs.since_frame ||
	    !rp_segments_may_be_one(back->macs.segment, sender->macs.segment) ||
	    !rp_flow_has_passed_no_router(back))
		return;
	/* Behind a router or a mirror, the peer's frames do not go to the sender's own MAC. */
	if (!rp_mac_equal(&back->macs.dst, &sender->macs.src) ||
	    rp_mac_equal(&back->macs.src, &sender->macs.dst))
		return;
	doubt->fault = RP_MAC_NOT_SOURCE;
	doubt->better = back->macs.src;
	doubt->better_frame = back->last_frame;
}

struct rp_mac_doubt rp_flow_doubt_mac(const struct rp_flow *flow)
{
	const struct rp_flow *sender = rp_flow_unheard_sender(flow);
	struct rp_mac_doubt doubt = { .sender = sender };
	bool worked, is_known;

	if (!sender || !sender->macs.since_frame || rp_flow_has_rewritten_macs(sender))
		return doubt;
	if (still_works(flow, sender) || sender->hosts->icmp_errors.count)
		return doubt;
	worked = rp_mac_has_worked(flow, sender);
	is_known = compare_with_claims(&doubt, worked);
	if (worked)
		return doubt;
	if (!is_known)
		compare_with_traffic(&doubt);
	if (rp_flow_impossible_mac(sender))
		doubt.fault = rp_flow_impossible_mac(sender);
	else if (rp_flow_goes_to_own_mac(sender))
		doubt.fault = RP_MAC_IS_OWN;
	return doubt;
}
