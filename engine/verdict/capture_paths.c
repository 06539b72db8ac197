#include "verdict/capture_paths.h"

#include <math.h>

#include "verdict/capture_rules.h"

#define SHARE_OF_WORST	 8    /* a QP with 1/8 of the worst loss rate has the same fault */
#define LOSS_RATIO_MIN	 10   /* of the lossy QPs to their controls */
#define ODDS_MIN	 1000 /* against equal loss on all paths */
#define RECENT_NS	 RP_SECOND
#define CONTROL_LOSS_MAX 0.05 /* above this, any QP can get stuck by chance */

bool rp_flow_has_one_path(const struct rp_flow *flow)
{
	return flow->kind == RP_FLOW_RC && flow->requests.packets && !flow->rocev1 &&
	       !flow->sport_varies && !flow->trouble->probes.count;
}

bool rp_flow_works(const struct rp_flow *flow)
{
	return rp_flow_has_one_path(flow) && flow->requests.executed && !rp_flow_is_stuck(flow) &&
	       !flow->is_on_bad_path;
}

static bool reads(const struct rp_flow *flow)
{
	return flow->requests.verbs >> RP_VERB_READ & 1;
}

static uint32_t largest_frame(const struct rp_flow *flow)
{
	return (uint32_t)rp_max(flow->requests.largest_answered, flow->requests.largest_response);
}

uint64_t rp_flow_count_packets(const struct rp_flow *flow)
{
	return flow->requests.packets + flow->trouble->resends.count +
	       rp_flow_answers(flow)->read_responses;
}

static bool has_same_class(const struct rp_flow *flow, const struct rp_flow *other)
{
	return flow->dscp == other->dscp && flow->pcp == other->pcp;
}

static void add_control(struct rp_controls *controls, const struct rp_flow *flow)
{
	controls->tally.qps++;
	controls->tally.losses += rp_flow_losses(flow);
	controls->tally.chances += (double)rp_flow_count_packets(flow);
	controls->answered_ns = rp_max(controls->answered_ns, flow->requests.answered_ns);
	controls->answer_frame = rp_max(controls->answer_frame, flow->requests.answer_frame);
	if (flow->requests.largest_answered > RP_SMALL_FRAME_BYTES)
		controls->passes_large_requests = true;
	if (flow->requests.largest_response > RP_SMALL_FRAME_BYTES)
		controls->passes_large_responses = true;
	controls->example = flow;
	controls->ports[flow->sport / 64] |= UINT64_C(1) << flow->sport % 64;
}

static bool has_port(const struct rp_controls *controls, uint16_t port)
{
	return controls->ports[port / 64] >> port % 64 & 1;
}

static bool has_worked(const struct rp_flow *flow)
{
	return flow->requests.executed && flow->trouble->stall.psn != flow->requests.first_psn;
}

/* Then all paths may have failed at once, or the peer may have. */
static bool has_stopped_with_all(const struct rp_flow *flow)
{
	return rp_flow_is_stuck(flow) && has_worked(flow) && !flow->trouble->stall.others_went_on;
}

/* A QP that came through an outage does not show that its path was any better. */
void rp_find_controls(const struct rp_hosts *hosts, struct rp_controls *controls)
{
	memset(controls, 0, sizeof(*controls));
	RP_EACH_FLOW_OF(flow, hosts) {
		if (rp_flow_works(flow) && !flow->trouble->outages.count)
			add_control(controls, flow);
		if (has_stopped_with_all(flow))
			controls->had_outage = true;
	}
}

/* True if the hop limits show that the capture was taken where the frames of @flow arrive. */
static bool has_arrived(const struct rp_flow *flow, const struct rp_flow *opposite)
{
	return rp_flow_has_passed_no_router(opposite) && !rp_flow_has_passed_no_router(flow) &&
	       flow->hop_limit < opposite->hop_limit;
}

/* The frames that go unheeded have crossed the fabric, so the fault is inside a host. */
static bool stalls_at_a_host(const struct rp_flow *flow, const struct rp_flow *control)
{
	if (!control->partner)
		return false;
	if (rp_flow_ignores_answers(flow))
		return flow->partner && has_arrived(flow->partner, flow);
	return !flow->trouble->stall.nak_frame && has_arrived(flow, control->partner) &&
	       has_arrived(control, control->partner);
}

/* A requester that gives up closes its connection too, but only after its last resend. */
static bool was_ended(const struct rp_flow *flow)
{
	bool was_closed =
		flow->disconnect_frame && flow->disconnect_frame < flow->trouble->stall.last_frame;

	return was_closed || flow->trouble->naks.fatal_frame;
}

/* A small MTU on all paths would stop it too, and spare the controls. */
static bool may_be_too_large(const struct rp_flow *flow, const struct rp_controls *controls)
{
	const struct rp_stall *stall = &flow->trouble->stall;

	if (stall->read_bytes)
		return !controls->passes_large_responses && rp_flow_stalls_on_size(flow);
	if (controls->passes_large_requests ||
	    flow->requests.largest_answered > RP_SMALL_FRAME_BYTES)
		return false;
	/* At the responder, the large packets are those that the capture lacks. */
	if (stall->unseen || stall->skips || (!stall->starts_message && !flow->pmtu))
		return true;
	return stall->frame_bytes > RP_SMALL_FRAME_BYTES;
}

static bool is_dead_beside(const struct rp_flow *flow, const struct rp_controls *controls)
{
	uint64_t silent_ns = flow->trouble->stall.silent_ns;

	if (!rp_flow_has_one_path(flow) || !rp_flow_stalls(flow) || was_ended(flow) ||
	    rp_flow_losses(flow) >= RP_LOSSES_THAT_EXPLAIN)
		return false;
	if (has_port(controls, flow->sport) || has_stopped_with_all(flow))
		return false;
	if (may_be_too_large(flow, controls))
		return false;
	if (controls->had_outage && !flow->trouble->stall.others_went_on)
		return false;
	/* Short transfers on the other QPs may be over just before a new QP begins. */
	if (!has_worked(flow))
		silent_ns = rp_excess(silent_ns, RECENT_NS);
	if (controls->answered_ns < silent_ns)
		return false;
	return !stalls_at_a_host(flow, controls->example);
}

static void mark_dead_paths(const struct rp_hosts *hosts)
{
	struct rp_controls controls;

	if (!hosts->has_stuck_flow)
		return;
	rp_find_controls(hosts, &controls);
	if (!controls.example ||
	    (double)controls.tally.losses > CONTROL_LOSS_MAX * controls.tally.chances)
		return;
	RP_EACH_FLOW_OF(flow, hosts)
		if (is_dead_beside(flow, &controls))
			flow->is_on_bad_path = true;
}

static double loss_rate(const struct rp_flow *flow)
{
	return rp_ratio(rp_flow_losses(flow), rp_flow_count_packets(flow));
}

static bool can_be_compared(const struct rp_flow *flow)
{
	bool is_dead = flow->is_on_bad_path && rp_flow_is_stuck(flow);

	return rp_flow_has_one_path(flow) && !flow->causes && !is_dead && flow->requests.executed;
}

static const struct rp_flow *find_lossiest(const struct rp_hosts *hosts)
{
	const struct rp_flow *worst = NULL;

	RP_EACH_FLOW_OF(flow, hosts)
		if (can_be_compared(flow) && rp_flow_losses(flow) >= RP_LOSS_THRESHOLD &&
		    (!worst || loss_rate(flow) > loss_rate(worst)))
			worst = flow;
	return worst;
}

static bool is_as_lossy(const struct rp_flow *flow, const struct rp_flow *worst)
{
	if (!can_be_compared(flow))
		return false;
	if (rp_flow_losses(flow) < RP_LOSS_THRESHOLD)
		return 2 * loss_rate(flow) >= loss_rate(worst);
	return SHARE_OF_WORST * loss_rate(flow) >= loss_rate(worst);
}

/* Loss that depends on the class, the size or the direction of the data spares unlike QPs. */
static bool is_alike(const struct rp_flow *flow, const struct rp_flow *worst)
{
	return can_be_compared(flow) && has_same_class(flow, worst) &&
	       reads(flow) == reads(worst) && 4 * largest_frame(flow) >= 3 * largest_frame(worst);
}

static bool loses_requests(const struct rp_flow *flow)
{
	return rp_flow_naks(flow)->requests_lost.count || flow->trouble->refilled.count;
}

/* A later ACK makes up for a lost one, so only the loss of the last of a flight shows. */
static double count_chances(const struct rp_flow *flow, const struct rp_flow *worst)
{
	if (reads(worst) || loses_requests(worst))
		return (double)rp_flow_count_packets(flow);
	return (double)(flow->requests.flights + rp_flow_losses(flow));
}

/* The share of its packets that it sent in that period, if it sent them evenly. */
static double share_within(const struct rp_flow *flow, uint64_t from_ns, uint64_t to_ns)
{
	uint64_t overlap_ns =
		rp_since(rp_max(flow->first_ns, from_ns), rp_min(flow->last_ns, to_ns));

	return rp_ratio(overlap_ns, rp_since(flow->first_ns, flow->last_ns));
}

static double log_likelihood(double losses, double chances)
{
	if (losses <= 0)
		return 0;
	return losses * log(losses / chances);
}

/* The odds are divided by the number of ways to pick so many lossy QPs from all. */
static bool differ(struct rp_loss_tally lossy, struct rp_loss_tally rest)
{
	double lossy_losses = (double)lossy.losses, rest_losses = (double)rest.losses;
	double log_odds;

	if (rest.chances <= 0 ||
	    lossy_losses * rest.chances < LOSS_RATIO_MIN * rest_losses * lossy.chances)
		return false;
	log_odds = log_likelihood(lossy_losses, lossy.chances) +
		   log_likelihood(rest_losses, rest.chances) -
		   log_likelihood(lossy_losses + rest_losses, lossy.chances + rest.chances);
	for (uint64_t i = 1; i <= lossy.qps; i++)
		log_odds -= log(rp_ratio(rest.qps + i, i));
	return log_odds >= log(ODDS_MIN);
}

static void mark_lossy_paths(const struct rp_hosts *hosts)
{
	const struct rp_flow *worst = find_lossiest(hosts);
	uint64_t from_ns = UINT64_MAX, to_ns = 0;
	struct rp_loss_tally lossy = { 0 }, rest = { 0 };

	/* Damaged frames have a cause of their own, which says more. */
	if (!worst || hosts->icrc.then_resent.count || hosts->back->icrc.then_resent.count)
		return;
	RP_EACH_FLOW_OF(flow, hosts) {
		if (!is_as_lossy(flow, worst))
			continue;
		lossy.qps++;
		lossy.losses += rp_flow_losses(flow);
		lossy.chances += count_chances(flow, worst);
		from_ns = rp_min(from_ns, flow->trouble->first_stall_ns);
		to_ns = rp_max(to_ns, flow->last_ns);
	}
	RP_EACH_FLOW_OF(flow, hosts) {
		if (is_as_lossy(flow, worst) || !is_alike(flow, worst) ||
		    flow->sport == worst->sport)
			continue;
		rest.qps++;
		rest.losses += rp_flow_losses(flow);
		rest.chances += count_chances(flow, worst) * share_within(flow, from_ns, to_ns);
	}
	if (!differ(lossy, rest))
		return;
	RP_EACH_FLOW_OF(flow, hosts)
		if (is_as_lossy(flow, worst))
			flow->is_on_bad_path = true;
}

void rp_mark_bad_paths(const struct rp_hosts *hosts)
{
	mark_dead_paths(hosts);
	mark_lossy_paths(hosts);
}
