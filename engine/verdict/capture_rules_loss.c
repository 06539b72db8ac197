/* Loss in a capture. */
#include "verdict/capture_rules.h"

#define LOSS_ONE_IN	100000 /* rarer than this is a note */
#define LOSSES_EXPECTED 3      /* in a class without any; chance explains 1 case in 20 */

static bool is_lossy(const struct rp_hosts *hosts)
{
	uint64_t both_ways = hosts->losses;

	if (hosts->back != hosts)
		both_ways += hosts->back->losses;
	return both_ways >= RP_LOSS_THRESHOLD &&
	       hosts->losses * LOSS_ONE_IN >= hosts->request_packets;
}

void rp_cite_losses(struct rp_finding *finding, const struct rp_flow *flow)
{
	const struct rp_requests *requests = &flow->requests;
	const struct rp_trouble *trouble = flow->trouble;
	const struct sign {
		const struct rp_sightings *tally;
		const char *noun, *what;
	} signs[] = {
		{ &rp_flow_naks(flow)->requests_lost, "sequence NAK", "" },
		{ &trouble->refilled, "gap", " that a resend filled" },
		{ &trouble->answers_lost, "request", " resent although the peer had answered" },
		{ &trouble->timeouts, "timeout", "" },
	};
	struct rp_phrase list = { "" }, resends = { "" };
	const struct sign *sign;

	RP_FOR_EACH(sign, signs)
		if (sign->tally->count)
			rp_phrase_add(&list, "%s%s (from frame %" PRIu64 " on)",
				      rp_phrase_count(sign->tally->count, sign->noun).s, sign->what,
				      RP_FRAME(sign->tally->first_frame));
	if (flow->frames)
		resends = rp_phrase(" The requester needed %s for %s.",
				    rp_phrase_count(trouble->resends.count, "resend").s,
				    rp_phrase_count(requests->packets, "packet").s);
	rp_finding_cite(finding, "The capture shows %s.%s", list.s, resends.s);
}

void rp_count_losses(struct rp_finding *finding, uint64_t packets, uint64_t losses)
{
	rp_finding_count(finding, packets, rp_min(losses, packets));
}

static const struct rp_class_record *lossless_class(const struct rp_flow *flow)
{
	const struct rp_class_record *own = rp_flow_class(flow), *class;

	if (!own || !flow->frames || own->losses < RP_LOSS_THRESHOLD)
		return NULL;
	RP_FOR_EACH(class, flow->hosts->classes)
		if (class->answer_frame && !class->losses &&
		    rp_ratio(own->losses, own->packets) * (double)class->packets >= LOSSES_EXPECTED)
			return class;
	return NULL;
}

static uint64_t weigh_class_loss(const struct rp_flow *flow)
{
	if (flow->is_on_bad_path || !is_lossy(flow->hosts) || !lossless_class(flow))
		return 0;
	return rp_flow_losses(flow);
}

RP_CAPTURE_RULE(rp_capture_rule_class_loss)
{
	const struct rp_class_record *own, *other;
	struct rp_finding *finding;
	struct rp_blame blame;

	rp_capture_summary_sum(summary);
	blame = rp_capture_summary_blame(summary, RP_CAUSE_CLASS_DROP, weigh_class_loss);
	if (!blame.flow)
		return;
	other = lossless_class(blame.flow);
	if (!other)
		return;
	own = rp_flow_class(blame.flow);
	finding = rp_blame_add_finding(
		report, blame, RP_CAUSE_CLASS_DROP, RP_LIKELY,
		"Packets with %s are lost, and none with %s between the same hosts.",
		rp_class_text(own->dscp, own->pcp).s, rp_class_text(other->dscp, other->pcp).s);
	rp_count_losses(finding, own->packets, own->losses);
	rp_cite_losses(finding, blame.flow);
	rp_finding_cite(finding,
			"That class has %" PRIu64 " losses in %" PRIu64
			" packets. The other class has none in %" PRIu64
			" packets, and its last answer is frame %" PRIu64 ".",
			own->losses, own->packets, other->packets, RP_FRAME(other->answer_frame));
	rp_finding_cite(finding,
			"QPs that are hashed to a bad link would look the same. Run 'rdmapkt diag "
			"--dscp %u' to tell the two apart.",
			own->dscp);
	rp_finding_advise(finding, RP_CLASS_REMEDY);
}

/* Every answer passes this point, and the requester still resends. Large ones may exceed an MTU. */
static bool loses_every_answer(const struct rp_flow *flow)
{
	return rp_flow_stalls(flow) && rp_flow_ignores_answers(flow) &&
	       !rp_flow_stalls_on_size(flow);
}

static uint64_t weigh_loss(const struct rp_flow *flow)
{
	uint64_t weight = 0;

	if (flow->is_on_bad_path || rp_flow_has(flow, RP_CAUSE_CLASS_DROP))
		return 0;
	if (is_lossy(flow->hosts))
		weight = 2 * rp_flow_losses(flow);
	if (loses_every_answer(flow))
		weight++;
	return weight;
}

static void cite_place(struct rp_finding *finding, const struct rp_flow *flow, uint64_t forward)
{
	if (finding->direction == RP_DIRECTION_UNKNOWN)
		rp_finding_cite(finding,
				"At this capture point, a lost request and a lost answer look the "
				"same. A capture at the peer can tell them apart.");
	else if (finding->direction == RP_REVERSE)
		rp_finding_cite(finding,
				"It would look the same if the requester dropped the answers "
				"itself, if its timeout were shorter than the round trip, or if "
				"READ responses were reordered beyond the capture point.");
	else if (!flow->frames)
		rp_finding_cite(finding, "Damaged or reordered requests would cause the same NAK.");
	else if (2 * flow->trouble->gaps.count >= forward)
		rp_finding_cite(
			finding,
			"The requests are missing from the capture too, first before frame %" PRIu64
			". So they are lost before the capture point, unless they were reordered.",
			RP_FRAME(flow->trouble->gaps.first_frame));
	else
		rp_finding_cite(finding,
				"The requests are in the capture, so they are lost beyond the "
				"capture point. Damage or reordering there would look the same.");
}

RP_CAPTURE_RULE(rp_capture_rule_loss)
{
	static const char *const what[] = {
		[RP_FORWARD] = "Requests are lost on the way to the peer.",
		[RP_REVERSE] = "Answers are lost on the way back.",
		[RP_BOTH] = "Frames are lost in both directions.",
		[RP_DIRECTION_UNKNOWN] = "Frames are lost in one direction or the other.",
	};
	struct rp_blame blame = rp_capture_summary_blame(summary, RP_CAUSE_LOSS, weigh_loss);
	const struct rp_flow *flow = blame.flow;
	enum rp_direction direction = RP_REVERSE;
	struct rp_phrase how_often = { "" };
	struct rp_finding *finding;
	uint64_t forward, losses;

	if (!flow)
		return;
	losses = rp_flow_losses(flow);
	forward = rp_flow_naks(flow)->requests_lost.count + flow->trouble->refilled.count;
	if (losses)
		direction = rp_loss_direction(forward, flow->trouble->answers_lost.count);
	if (losses && flow->frames)
		how_often = rp_phrase(" This happened %s in %s.",
				      rp_phrase_count(flow->hosts->losses, "time").s,
				      rp_phrase_count(flow->hosts->request_packets, "packet").s);
	finding = rp_blame_add_finding(report, blame, RP_CAUSE_LOSS, RP_LIKELY, "%s%s",
				       what[direction], how_often.s);
	finding->direction = direction;
	if (!losses)
		rp_count_stall(finding, flow);
	else if (flow->frames)
		rp_count_losses(finding, flow->hosts->request_packets, flow->hosts->losses);
	if (losses)
		rp_cite_losses(finding, flow);
	if (rp_flow_is_stuck(flow))
		rp_cite_stall(finding, flow);
	cite_place(finding, flow, forward);
	rp_finding_advise(finding, RP_LOSS_REMEDY);
}
