#include "evidence/capture_summary.h"

#include "evidence/report.h"
#include "wire/psn.h"

/* Some NICs resend within microseconds, and the CM within seconds. */
#define STUCK_PASSES	  3
#define STUCK_NS	  (2 * RP_MS)
#define STUCK_SLOW_PASSES 2
#define STUCK_SLOW_NS	  RP_SECOND

const char *rp_frame_kind_name(enum rp_frame_kind kind)
{
	static const char *const names[RP_FRAME_KINDS] = {
		[RP_FRAME_OTHER] = "other",
		[RP_FRAME_ROCE] = "roce",
		[RP_FRAME_CUT] = "cut",
		[RP_FRAME_MALFORMED] = "malformed",
		[RP_FRAME_IWARP] = "iwarp",
		[RP_FRAME_INFINIBAND] = "infiniband",
		[RP_FRAME_FOREIGN] = "unknown-link",
	};

	return names[kind];
}

const char *rp_flaw_name(enum rp_flaw flaw)
{
	static const char *const names[RP_FLAWS] = {
		[RP_FLAW_SHORT_HEADER] = "short-header", [RP_FLAW_BAD_HEADER] = "bad-header",
		[RP_FLAW_UDP_LENGTH] = "udp-length",	 [RP_FLAW_BTH_VERSION] = "bth-version",
		[RP_FLAW_FRAGMENT] = "ip-fragment",
	};

	return names[flaw];
}

const struct rp_answers *rp_flow_answers(const struct rp_flow *flow)
{
	static const struct rp_answers none;

	if (!flow->partner)
		return &none;
	return &flow->partner->answers;
}

const struct rp_naks *rp_flow_naks(const struct rp_flow *flow)
{
	static const struct rp_naks none;

	if (!flow->partner)
		return &none;
	return &flow->partner->trouble->naks;
}

bool rp_flow_is_stuck(const struct rp_flow *flow)
{
	const struct rp_stall *stall = &flow->trouble->stall;
	uint64_t ns = rp_since(stall->began_ns, stall->last_ns);
	bool resends_fast = stall->passes >= STUCK_PASSES && ns >= STUCK_NS;
	bool resends_slowly = stall->passes >= STUCK_SLOW_PASSES && ns >= STUCK_SLOW_NS;

	if (stall->not_ready || (!resends_fast && !resends_slowly))
		return false;
	if (rp_flow_ignores_answers(flow))
		return !stall->moved_on;
	/* Where we see no answers, new requests are the only sign of progress. */
	return !stall->answered && (flow->requests.answer_frame || !stall->moved_on);
}

uint32_t rp_flow_psns_of_read(const struct rp_flow *flow, uint32_t read_bytes)
{
	uint32_t pmtu = rp_flow_pmtu(flow);

	if (!pmtu)
		pmtu = RP_PMTU_MAX;
	return rp_packets_for(read_bytes, pmtu);
}

bool rp_flow_reuses_psn(const struct rp_flow *flow)
{
	const struct rp_read_spacing *spacing = &flow->requests.tightest_read;

	return spacing->frame && spacing->psns < rp_flow_psns_of_read(flow, spacing->read_bytes);
}

uint64_t rp_flow_losses(const struct rp_flow *flow)
{
	const uint64_t look_like_loss =
		RP_CAUSE_BIT(RP_CAUSE_PMTU_MISMATCH) | RP_CAUSE_BIT(RP_CAUSE_BAD_ICRC);
	const struct rp_trouble *trouble = flow->trouble;
	uint64_t losses = rp_flow_naks(flow)->requests_lost.count + trouble->refilled.count +
			  trouble->answers_lost.count + trouble->timeouts.count;
	uint64_t others = 0;

	if (flow->kind != RP_FLOW_RC || flow->causes & look_like_loss)
		return 0;
	if (rp_flow_has(flow, RP_CAUSE_PSN_MISMATCH) && rp_flow_reuses_psn(flow))
		return 0;
	if (rp_flow_has(flow, RP_CAUSE_PATH_MTU) && trouble->stall.read_bytes)
		return 0;
	/* The flow has not recovered from its last loss. */
	if (rp_flow_is_stuck(flow) || rp_flow_naks(flow)->awaits_resend)
		others++;
	if (rp_flow_has(flow, RP_CAUSE_CORRUPTION))
		others += flow->hosts->icrc.bad.count + flow->hosts->back->icrc.bad.count;
	/* Where the capture has missed an RNR NAK, the sequence NAK behind it looks like loss. */
	if (rp_flow_has(flow, RP_CAUSE_RNR))
		others += rp_flow_naks(flow)->counts[RP_NAK_RNR];
	return rp_excess(losses, others);
}

struct rp_class_record *rp_flow_class(const struct rp_flow *flow)
{
	struct rp_class_record *class;

	RP_FOR_EACH(class, flow->hosts->classes)
		if (!class->packets || (class->dscp == flow->dscp && class->pcp == flow->pcp))
			return class;
	return NULL;
}

bool rp_flow_leads(const struct rp_flow *flow)
{
	const struct rp_flow *other = flow->partner;

	if (!other)
		return true;
	if (!flow->requests.packets != !other->requests.packets)
		return flow->requests.packets;
	if (flow->requests.packets)
		return flow->first_frame < other->first_frame;
	if (flow->frames != other->frames)
		return flow->frames < other->frames;
	if (flow->hosts != other->hosts)
		return flow->hosts->ordinal < other->hosts->ordinal;
	return flow->qpn < other->qpn;
}

bool rp_flow_is_chosen(const struct rp_capture_summary *summary, const struct rp_flow *flow)
{
	return !summary->filtered || flow->chosen || (flow->partner && flow->partner->chosen);
}

static void add_to_hosts(const struct rp_flow *flow)
{
	const struct rp_answers *answers = rp_flow_answers(flow);
	struct rp_class_record *class = rp_flow_class(flow);
	struct rp_hosts *hosts = flow->hosts;
	uint64_t losses = rp_flow_losses(flow);

	if (rp_flow_is_stuck(flow))
		hosts->has_stuck_flow = true;
	else
		hosts->largest_response =
			(uint32_t)rp_max(hosts->largest_response, flow->requests.largest_response);
	if (flow->is_on_bad_path)
		return;
	if (flow->requests.answer_frame &&
	    (!hosts->least_answered_hops || flow->hop_limit < hosts->least_answered_hops))
		hosts->least_answered_hops = (uint8_t)rp_max(flow->hop_limit, 1);
	hosts->losses += losses;
	hosts->request_packets += answers->read_responses;
	if (flow->frames)
		hosts->request_packets += flow->requests.packets;
	else
		hosts->request_packets += answers->acks;
	if (!class || !flow->requests.packets ||
	    (flow->kind != RP_FLOW_RC && flow->kind != RP_FLOW_CM))
		return;
	class->dscp = flow->dscp;
	class->pcp = flow->pcp;
	class->packets += flow->requests.packets + answers->read_responses;
	class->losses += losses + flow->trouble->unexplained.count;
	class->answer_frame = rp_max(class->answer_frame, flow->requests.answer_frame);
}

void rp_capture_summary_sum(struct rp_capture_summary *summary)
{
	summary->connections = 0;
	RP_EACH_FLOW(flow, summary) {
		flow->hosts->request_packets = 0;
		flow->hosts->losses = 0;
		memset(flow->hosts->classes, 0, sizeof(flow->hosts->classes));
	}
	RP_EACH_FLOW(flow, summary) {
		add_to_hosts(flow);
		if (flow->kind != RP_FLOW_CM && rp_flow_leads(flow) &&
		    rp_flow_is_chosen(summary, flow))
			summary->connections++;
	}
}
