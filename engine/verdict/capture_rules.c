/* What the rules for a capture have in common. */
#include "verdict/capture_rules.h"

#include <stdarg.h>
#include <stdio.h>

#define UNANSWERED_NS	  RP_MS
#define READ_SPACINGS_MIN 3 /* fewer could be a capture that missed every other request */

struct rp_blame rp_capture_summary_blame(struct rp_capture_summary *summary, enum rp_cause cause,
					 uint64_t (*weigh)(const struct rp_flow *flow))
{
	struct rp_blame blame = { 0 };
	uint64_t heaviest = 0;

	RP_EACH_FLOW(flow, summary) {
		uint64_t weight;

		if (!rp_flow_is_chosen(summary, flow))
			continue;
		weight = weigh(flow);
		if (!weight)
			continue;
		flow->causes |= RP_CAUSE_BIT(cause);
		if (blame.flow)
			blame.others++;
		if (weight > heaviest)
			blame.flow = flow;
		heaviest = rp_max(heaviest, weight);
	}
	return blame;
}

static struct rp_phrase end_text(const struct rp_gid *gid, const struct rp_flow *towards)
{
	if (!towards || towards->qpn == RP_QPN_UNKNOWN)
		return rp_phrase("%s", rp_gid_text(gid).s);
	if (towards->kind == RP_FLOW_CM)
		return rp_phrase("the CM of %s", rp_gid_text(gid).s);
	return rp_phrase("%s (QP 0x%06x)", rp_gid_text(gid).s, towards->qpn);
}

struct rp_phrase rp_flow_text(const struct rp_flow *flow)
{
	return rp_phrase("%s to %s", end_text(&flow->hosts->src, flow->partner).s,
			 end_text(&flow->hosts->dst, flow).s);
}

void rp_cite_flow(struct rp_finding *finding, const struct rp_flow *flow)
{
	rp_finding_cite(finding, "This concerns the traffic from %s.", rp_flow_text(flow).s);
}

struct rp_finding *rp_blame_add_finding(struct rp_report *report, struct rp_blame blame,
					enum rp_cause cause, enum rp_confidence confidence,
					const char *summary, ...)
{
	struct rp_finding *finding = rp_report_add_finding(report, cause, confidence, "%s", "");
	va_list args;

	va_start(args, summary);
	vsnprintf(finding->summary, sizeof(finding->summary), summary, args);
	va_end(args);
	if (blame.others)
		rp_finding_cite(finding, "This concerns the traffic from %s, and %s.",
				rp_flow_text(blame.flow).s,
				rp_phrase_count(blame.others, "other flow").s);
	else
		rp_cite_flow(finding, blame.flow);
	return finding;
}

static struct rp_phrase stalled_request_text(const struct rp_flow *flow)
{
	const struct rp_stall *stall = &flow->trouble->stall;

	if (flow->kind == RP_FLOW_CM)
		return rp_phrase("A REQ");
	if (stall->read_bytes)
		return rp_phrase("The READ with PSN %u", stall->psn);
	return rp_phrase("PSN %u, a frame of %u bytes,", stall->psn, stall->frame_bytes);
}

void rp_cite_stall(struct rp_finding *finding, const struct rp_flow *flow)
{
	const struct rp_stall *stall = &flow->trouble->stall;
	const char *although = "";

	if (stall->ignored_answers)
		although = ", although its answers pass the capture point";
	rp_finding_cite(finding, "%s is resent %s in %s (frames %" PRIu64 " to %" PRIu64 ")%s.",
			stalled_request_text(flow).s, rp_phrase_count(stall->passes, "time").s,
			rp_phrase_time(rp_since(stall->began_ns, stall->last_ns)).s,
			RP_FRAME(stall->first_frame), RP_FRAME(stall->last_frame), although);
}

void rp_count_stall(struct rp_finding *finding, const struct rp_flow *flow)
{
	uint32_t resends = flow->trouble->stall.passes;

	rp_finding_count(finding, resends, resends);
}

static bool damage_explains_stall(const struct rp_flow *flow)
{
	const struct rp_icrc_record *icrc = &flow->hosts->icrc;
	bool all_bad = icrc->checked && icrc->bad.count == icrc->checked;
	uint64_t damaged = flow->trouble->bad_icrcs.count;

	/* If every ICRC is bad and the peer acknowledges them, only the capture's copies are bad.
	 */
	if (all_bad && icrc->then_acked.count)
		return false;
	if (flow->partner)
		damaged += flow->partner->trouble->bad_icrcs.count;
	return damaged >= flow->trouble->stall.passes;
}

/* diag ends with a real operation, which the fault that its probes have met may stop too. */
static bool follows_lost_probes(const struct rp_flow *flow)
{
	const struct rp_hosts *hosts = flow->hosts;

	return hosts->hellos && flow->trouble->stall.first_frame > hosts->first_hello_frame &&
	       rp_hosts_unanswered_datagrams(hosts) >= RP_LOSSES_THAT_EXPLAIN;
}

static bool is_stall_explained(const struct rp_flow *flow)
{
	return flow->causes || rp_flow_naks(flow)->fatal_frame || damage_explains_stall(flow) ||
	       follows_lost_probes(flow);
}

bool rp_flow_stalls(const struct rp_flow *flow)
{
	return rp_flow_is_stuck(flow) && !is_stall_explained(flow);
}

bool rp_flow_ends_unanswered(const struct rp_flow *flow)
{
	const struct rp_stall *stall = &flow->trouble->stall;
	bool is_open = stall->passes && !stall->answered && !stall->moved_on && !stall->not_ready;
	bool has_waited = rp_since(stall->began_ns, stall->last_ns) >= UNANSWERED_NS;
	bool has_only_naks = flow->requests.answer_frame && !flow->requests.executed;

	return rp_flow_is_stuck(flow) || (is_open && (has_waited || has_only_naks));
}

bool rp_flow_ends_in_silence(const struct rp_flow *flow)
{
	return rp_flow_ends_unanswered(flow) && !is_stall_explained(flow);
}

bool rp_gids_share_a_subnet(const struct rp_gid *one, const struct rp_gid *other)
{
	size_t prefix_bytes = rp_gid_is_ipv4(one) ? 15 : 8;

	return !memcmp(one, other, prefix_bytes);
}

bool rp_flow_has_passed_no_router(const struct rp_flow *flow)
{
	return flow->hop_limit == 64 || flow->hop_limit == 128 || flow->hop_limit == UINT8_MAX;
}

bool rp_flow_is_unanswered(const struct rp_flow *flow)
{
	return rp_flow_stalls(flow) && !flow->requests.answer_frame &&
	       !rp_flow_answers(flow)->first_frame;
}

static uint32_t responder_pmtu(const struct rp_flow *flow)
{
	if (flow->partner && flow->partner->pmtu)
		return flow->partner->pmtu;
	if (flow->cm_pmtu)
		return flow->cm_pmtu;
	return RP_PMTU_MAX;
}

uint32_t rp_flow_largest_passed(const struct rp_flow *flow)
{
	const struct rp_requests *requests = &flow->requests;
	const struct rp_trouble *trouble = flow->trouble;

	/* Other QPs may take other paths. That matters once this one's path is known to work. */
	if (trouble->stall.nak_frame || (requests->executed && trouble->stall.others_went_on))
		return requests->largest_answered;
	return flow->hosts->largest_answered;
}

bool rp_flow_stalls_on_size(const struct rp_flow *flow)
{
	const struct rp_stall *stall = &flow->trouble->stall;
	uint32_t response_bytes = (uint32_t)rp_min(stall->read_bytes, responder_pmtu(flow));

	if (rp_flow_ignores_answers(flow))
		return stall->answer_bytes > rp_max(RP_SMALL_FRAME_BYTES, stall->taken_bytes);
	if (stall->read_bytes)
		return response_bytes > rp_max(RP_SMALL_FRAME_BYTES, stall->taken_bytes);
	return stall->frame_bytes > rp_max(RP_SMALL_FRAME_BYTES, rp_flow_largest_passed(flow));
}

/* True if the PSNs that the requester leaves for its READs fit only other path MTUs. */
static bool reads_rule_out(const struct rp_requests *requests, uint32_t pmtu)
{
	return requests->read_spacings >= READ_SPACINGS_MIN && requests->read_pmtus &&
	       !(requests->read_pmtus & (pmtu / RP_PMTU_MIN));
}

bool rp_flow_pmtus_differ(const struct rp_flow *flow, uint32_t *own, uint32_t *other)
{
	const struct rp_requests *requests = &flow->requests;

	*own = flow->pmtu;
	*other = flow->partner ? flow->partner->pmtu : 0;
	if (!*own && *other && reads_rule_out(requests, *other))
		*own = RP_PMTU_MIN << __builtin_ctz(requests->read_pmtus);
	return requests->packets && *own && *other && *own != *other;
}
