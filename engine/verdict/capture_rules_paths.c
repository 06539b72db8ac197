/* Findings about the paths that only some of the QPs between two hosts take. */
#include "verdict/capture_paths.h"
#include "verdict/capture_rules.h"

static bool has_one_return_path(const struct rp_flow *flow)
{
	return flow->partner && flow->partner->dscps && !flow->partner->sport_varies;
}

static enum rp_direction direction_of(const struct rp_flow *flow)
{
	const struct rp_trouble *trouble = flow->trouble;
	uint64_t forward = rp_flow_naks(flow)->requests_lost.count + trouble->refilled.count;

	if (!rp_flow_is_stuck(flow))
		return rp_loss_direction(forward, trouble->answers_lost.count);
	if (rp_flow_ignores_answers(flow) || trouble->stall.later_answers.count)
		return RP_REVERSE;
	if (trouble->stall.nak_frame > trouble->stall.first_frame)
		return RP_FORWARD;
	return RP_DIRECTION_UNKNOWN;
}

static void add_ports(struct rp_finding *finding, const struct rp_flow *flow,
		      enum rp_direction direction)
{
	if (direction != RP_REVERSE)
		rp_port_list_add(&finding->ports, flow->sport);
	if (direction != RP_FORWARD && has_one_return_path(flow))
		rp_port_list_add(&finding->return_ports, flow->partner->sport);
}

static void cite_port_list(struct rp_finding *finding, const struct rp_gid *sender,
			   const struct rp_port_list *ports)
{
	if (ports->count)
		rp_finding_cite(finding, "On the failing QPs, %s sends from %s: %s.",
				rp_gid_text(sender).s,
				rp_phrase_count(ports->count, "UDP source port").s,
				rp_port_list_text(ports).s);
}

static void cite_ports(struct rp_finding *finding, const struct rp_hosts *hosts)
{
	cite_port_list(finding, &hosts->src, &finding->ports);
	cite_port_list(finding, &hosts->dst, &finding->return_ports);
}

/* diag chooses the path on which it sends, so for the way back it must run on the peer. */
static struct rp_phrase diag_text(const struct rp_flow *flow, enum rp_direction direction)
{
	struct rp_phrase label = { "" };

	if (direction == RP_REVERSE && has_one_return_path(flow))
		flow = flow->partner;
	if (flow->flow_label)
		label = rp_phrase(" --flow-label 0x%05x", flow->flow_label);
	return rp_phrase("On %s, run 'rdmapkt diag --sport %u%s --dscp %u %s'",
			 rp_gid_text(&flow->hosts->src).s, flow->sport, label.s, flow->dscp,
			 rp_gid_text(&flow->hosts->dst).s);
}

static enum rp_direction combine(enum rp_direction one, enum rp_direction other)
{
	if (one == RP_DIRECTION_UNKNOWN || one == other)
		return other;
	if (other == RP_DIRECTION_UNKNOWN)
		return one;
	return RP_BOTH;
}

static uint64_t weigh_bad_path(const struct rp_flow *flow)
{
	if (!flow->is_on_bad_path)
		return 0;
	if (rp_flow_is_stuck(flow))
		return UINT64_MAX - (direction_of(flow) == RP_DIRECTION_UNKNOWN);
	return rp_flow_losses(flow) + 1;
}

/* The QPs on bad paths between two hosts. */
struct failures {
	uint64_t qps, stuck_qps, all_qps;
	uint64_t sent, lost;
	enum rp_direction direction;
};

static struct failures add_up(const struct rp_hosts *hosts)
{
	struct failures failures = { .direction = RP_DIRECTION_UNKNOWN };

	RP_EACH_FLOW_OF(flow, hosts) {
		if (rp_flow_has_one_path(flow))
			failures.all_qps++;
		if (!flow->is_on_bad_path)
			continue;
		failures.qps++;
		failures.direction = combine(failures.direction, direction_of(flow));
		if (rp_flow_is_stuck(flow)) {
			failures.stuck_qps++;
			failures.sent += flow->trouble->stall.passes;
			failures.lost += flow->trouble->stall.passes;
		} else {
			failures.sent += rp_flow_count_packets(flow);
			failures.lost += rp_flow_losses(flow);
		}
	}
	return failures;
}

static void cite_example(struct rp_finding *finding, const struct rp_flow *flow)
{
	if (!rp_flow_is_stuck(flow)) {
		rp_cite_losses(finding, flow);
		return;
	}
	rp_cite_stall(finding, flow);
	if (flow->requests.executed && !rp_flow_ignores_answers(flow))
		rp_finding_cite(finding,
				"That QP worked at first. Its last answer is frame %" PRIu64 ".",
				RP_FRAME(flow->requests.answer_frame));
}

static void cite_controls(struct rp_finding *finding, const struct rp_hosts *hosts)
{
	struct rp_controls controls;

	rp_find_controls(hosts, &controls);
	if (!controls.example)
		return;
	rp_finding_cite(finding,
			"From other ports, the same hosts have %s, with %s in %.0f. The last "
			"answer there is frame %" PRIu64 ".",
			rp_phrase_count(controls.tally.qps, "working QP").s,
			rp_phrase_count(controls.tally.losses, "lost packet").s,
			controls.tally.chances, RP_FRAME(controls.answer_frame));
}

static void cite_other_causes(struct rp_finding *finding, const struct rp_flow *flow)
{
	const char *causes = "A QP that is in the error state, or has a wrong QPN,";
	const char *size = "";

	if (!rp_flow_is_stuck(flow))
		causes = "Bursts that only those QPs send into a full queue";
	else if (rp_flow_stalls_on_size(flow))
		size = " The frames are large, so that path may only have a small MTU.";
	rp_finding_cite(finding, "%s would look the same.%s", causes, size);
}

RP_CAPTURE_RULE(rp_capture_rule_bad_path)
{
	struct rp_phrase problem = rp_phrase("lose frames");
	struct failures failures;
	struct rp_finding *finding;
	const struct rp_hosts *hosts;
	struct rp_blame blame;

	RP_EACH_FLOW(flow, summary)
		if (flow == flow->hosts->flows)
			rp_mark_bad_paths(flow->hosts);
	blame = rp_capture_summary_blame(summary, RP_CAUSE_BAD_PATH, weigh_bad_path);
	if (!blame.flow)
		return;
	hosts = blame.flow->hosts;
	failures = add_up(hosts);
	if (failures.stuck_qps == failures.qps)
		problem = rp_phrase("get nothing through");
	if (failures.direction != RP_DIRECTION_UNKNOWN)
		problem = rp_phrase("%s %s", problem.s, rp_direction_text(failures.direction));
	finding = rp_blame_add_finding(report, blame, RP_CAUSE_BAD_PATH, RP_LIKELY,
				       "Some paths between %s and %s %s. This affects %" PRIu64
				       " of %" PRIu64 " QPs.",
				       rp_gid_text(&hosts->src).s, rp_gid_text(&hosts->dst).s,
				       problem.s, failures.qps, failures.all_qps);
	finding->direction = failures.direction;
	rp_finding_count(finding, failures.sent, rp_min(failures.lost, failures.sent));
	RP_EACH_FLOW_OF(flow, hosts)
		if (flow->is_on_bad_path)
			add_ports(finding, flow, direction_of(flow));
	cite_example(finding, blame.flow);
	cite_ports(finding, hosts);
	cite_controls(finding, hosts);
	if (failures.direction == RP_DIRECTION_UNKNOWN)
		rp_finding_cite(finding, "At this capture point, a lost request and a lost answer "
					 "look the same.");
	cite_other_causes(finding, blame.flow);
	rp_finding_advise(finding,
			  "%s to test that path. Then find the ECMP or bond link that the port is "
			  "hashed to.",
			  diag_text(blame.flow, direction_of(blame.flow)).s);
}

/* The frames of its data, in the direction in which @sick loses them, are as large or larger. */
static bool passes_as_large(const struct rp_flow *flow, const struct rp_flow *sick,
			    enum rp_direction direction)
{
	const struct rp_stall *stall = &sick->trouble->stall;
	uint32_t bytes = flow->requests.largest_answered;

	if (direction == RP_REVERSE)
		bytes = flow->requests.largest_response;
	return rp_flow_works(flow) && flow->sport != sick->sport && bytes > RP_SMALL_FRAME_BYTES &&
	       bytes >= rp_max(stall->frame_bytes, stall->answer_bytes) &&
	       bytes > stall->taken_bytes && bytes > rp_flow_pmtu(sick);
}

void rp_name_small_paths(struct rp_finding *finding, const struct rp_flow *sick)
{
	const struct rp_flow *control = NULL;

	if (!rp_flow_has_one_path(sick))
		return;
	RP_EACH_FLOW_OF(flow, sick->hosts)
		if (passes_as_large(flow, sick, finding->direction))
			control = flow;
	if (!control)
		return;
	RP_EACH_FLOW_OF(flow, sick->hosts)
		if (rp_flow_has(flow, RP_CAUSE_PATH_MTU) && rp_flow_has_one_path(flow))
			add_ports(finding, flow, finding->direction);
	cite_ports(finding, sick->hosts);
	rp_finding_cite(finding,
			"Full-size frames pass on the QP with source port %u, as frame %" PRIu64
			" shows. So only some paths have the small MTU.",
			control->sport, RP_FRAME(control->requests.answer_frame));
	rp_finding_advise(finding,
			  "%s to find the limit of that path. Then raise the MTU of the ECMP or "
			  "bond link that the port is hashed to.",
			  diag_text(sick, finding->direction).s);
}
