/* The order and the pace of the rounds. */
#include <stdlib.h>

#include "base/stop.h"
#include "host/process.h"
#include "peer/wait.h"
#include "trace/state.h"

#define REST_NS	      (1050 * RP_MS) /* Linux earns one IPv4 error a second */
#define ROUND_GAP_NS  (100 * RP_MS)  /* switches pass about 600 such frames a second to their CPU */
#define RETRY_NS      (50 * RP_MS)
#define IDLE_US	      1000
#define BEGINNING_NS  (2 * RP_SECOND)
#define SIZE_TEST_NS  (3 * RP_SECOND)
#define DIAG_GRACE_NS (1500 * RP_MS) /* for the map, once the faults are placed */

/* What one pass over all hops has found. */
struct pass {
	bool has_sent;
	bool has_open_suspect;
	uint64_t due_ns; /* of the next round; RP_NEVER if none is wanted */
};

struct rp_tracer *rp_tracer_open(const struct rp_tracer_setup *setup)
{
	struct rp_tracer *tracer = calloc(1, sizeof(*tracer));
	struct rp_trace *trace = &setup->evidence->trace;

	if (!tracer)
		return NULL;
	tracer->setup = *setup;
	tracer->run = (uint32_t)rp_process_entropy();
	trace->ends[RP_THERE] = setup->scope->asked.sgid;
	trace->ends[RP_BACK] = setup->scope->asked.dgid;
	tracer->sides[RP_THERE].is_traced = true;
	for (enum rp_way way = 0; way < RP_WAYS; way++)
		tracer->sides[way].flows[0].is_needed = setup->evidence->is_of_one_flow;
	return tracer;
}

void rp_tracer_close(struct rp_tracer *tracer)
{
	free(tracer);
}

static bool may_follow_at_once(const struct rp_round *round)
{
	if (round->is_train)
		return round->count && rp_hop_probe_is_answered(&round->probes[round->count - 1]);
	return 2 * round->answered > round->count;
}

/* Runs @round if it has probes and is due. The rounds of one pass at a hop follow each other. */
static bool run_if_due(struct rp_tracer *tracer, struct rp_round *round, uint64_t due_ns,
		       struct pass *pass)
{
	struct rp_level *level = &tracer->sides[round->way].levels[round->hop];

	if (!round->count)
		return false;
	if (round->must_wait)
		due_ns = rp_max(due_ns, rp_now() + RETRY_NS);
	if (!round->is_spare || due_ns <= rp_now() + ROUND_GAP_NS)
		pass->due_ns = rp_min(pass->due_ns, due_ns);
	if (rp_now() < due_ns || rp_stop_requested())
		return false;
	round->is_rested = !level->asked_ns || rp_now() >= level->asked_ns + RP_SECOND;
	level->asked_ns = rp_now();
	rp_round_run(tracer, round);
	level->due_ns =
		rp_max(level->due_ns,
		       level->asked_ns + (may_follow_at_once(round) ? ROUND_GAP_NS : REST_NS));
	rp_tree_build(tracer, round->way);
	pass->has_sent = true;
	return true;
}

static struct rp_round plan_for(struct rp_tracer *tracer, struct rp_suspect *suspect,
				enum rp_way way, unsigned int hop)
{
	struct rp_round round = { .way = way, .hop = hop };

	if (suspect->blank.link.way == way && suspect->method->plan)
		suspect->method->plan(tracer, suspect, &round);
	return round;
}

static bool map_must_wait(struct rp_tracer *tracer, enum rp_way way)
{
	for (unsigned int i = 0; i < tracer->suspect_count; i++) {
		struct rp_suspect *suspect = &tracer->suspects[i];

		for (unsigned int hop = 1; suspect->method->needs_all_errors && hop <= RP_HOPS_MAX;
		     hop++)
			if (plan_for(tracer, suspect, way, hop).count)
				return true;
	}
	return false;
}

/* The suspects come first, so that a router with one error left spends it on them. */
static void ask_hop(struct rp_tracer *tracer, enum rp_way way, unsigned int hop, bool maps,
		    struct pass *pass)
{
	uint64_t due_ns = tracer->sides[way].levels[hop].due_ns;
	struct rp_round round;

	for (unsigned int i = 0; i < tracer->suspect_count; i++) {
		struct rp_suspect *suspect = &tracer->suspects[i];

		round = plan_for(tracer, suspect, way, hop);
		pass->has_open_suspect |= round.count > 0;
		if (!run_if_due(tracer, &round, due_ns, pass))
			continue;
		suspect->method->learn(suspect, &round);
		if (rp_form_equal(round.form, rp_plain_form(tracer)) && !round.is_train)
			rp_learn_from_map_round(tracer, &round);
	}
	round = (struct rp_round){ .way = way, .hop = hop };
	if (maps)
		rp_plan_map_round(tracer, &round);
	if (round.is_spare && pass->has_open_suspect)
		return;
	if (run_if_due(tracer, &round, due_ns, pass))
		rp_learn_from_map_round(tracer, &round);
}

static struct pass make_pass(struct rp_tracer *tracer, uint64_t end_ns)
{
	struct pass pass = { .due_ns = RP_NEVER };

	for (enum rp_way way = 0; way < RP_WAYS; way++) {
		bool maps;

		if (!tracer->sides[way].is_traced)
			continue;
		rp_tree_build(tracer, way);
		rp_suspect_other_lossy_paths(tracer, way);
		maps = !map_must_wait(tracer, way);
		for (unsigned int hop = 1; hop <= RP_HOPS_MAX && rp_now() < end_ns; hop++)
			ask_hop(tracer, way, hop, maps, &pass);
	}
	return pass;
}

static void wait_until(struct rp_tracer *tracer, uint64_t deadline_ns)
{
	while (rp_now() < deadline_ns && !rp_stop_requested()) {
		rp_round_poll(tracer);
		usleep(IDLE_US);
	}
}

/* It also ends if the next round would have to wait longer than @patience_ns. */
static void run_passes(struct rp_tracer *tracer, uint64_t end_ns, uint64_t patience_ns)
{
	uint64_t suspected_ns = rp_now(), sent_ns = 0;

	while (rp_now() < end_ns && !rp_stop_requested() &&
	       tracer->probe_count < RP_HOP_PROBES_MAX) {
		struct pass pass = make_pass(tracer, end_ns);

		if (pass.has_open_suspect)
			suspected_ns = rp_now();
		if (!tracer->setup.evidence->wants_whole_map &&
		    rp_now() >= suspected_ns + DIAG_GRACE_NS)
			return;
		if (pass.has_sent) {
			sent_ns = rp_now();
			continue;
		}
		/* A slow router's last answers may still change what is wanted. */
		if (pass.due_ns == RP_NEVER && rp_now() < sent_ns + tracer->slowest_answer_ns)
			pass.due_ns = sent_ns + tracer->slowest_answer_ns;
		if (pass.due_ns >= end_ns || rp_excess(pass.due_ns, rp_now()) > patience_ns)
			return;
		wait_until(tracer, pass.due_ns);
	}
}

static void start_listening(struct rp_tracer *tracer)
{
	rp_listen(tracer, true);
	if (!tracer->setup.server_qpn)
		return;
	tracer->sides[RP_BACK].is_traced = rp_round_server_can_trace(tracer);
	tracer->setup.evidence->server_cannot_trace = !tracer->sides[RP_BACK].is_traced;
}

void rp_tracer_begin(struct rp_tracer *tracer)
{
	start_listening(tracer);
	run_passes(tracer, rp_now() + BEGINNING_NS, ROUND_GAP_NS);
	rp_listen(tracer, false);
}

/* The other direction of a hop probe takes the port that has passed most, and lost nothing. */
static void choose_working_ports(struct rp_tracer *tracer)
{
	struct rp_tracer_setup *setup = &tracer->setup;

	setup->working.is_marked = setup->scope->is_marked;
	for (enum rp_way way = 0; way < RP_WAYS; way++) {
		uint32_t most = 0;

		for (uint16_t flow = 0; flow < setup->flows; flow++) {
			struct rp_tries probes = setup->results->of[way][flow].probes;

			if (setup->scope->is_bad[way][flow] || rp_tries_lost(probes) ||
			    probes.answered <= most)
				continue;
			most = probes.answered;
			setup->working.port[way] = flow;
		}
	}
}

/* These expire at the last router. No router limits the error that a frame is too large. */
static void send_large_frames(struct rp_tracer *tracer)
{
	const struct rp_side *side = &tracer->sides[RP_THERE];
	struct rp_round blank = { .way = RP_THERE, .form = rp_plain_form(tracer) }, round;
	uint16_t flows = tracer->setup.evidence->is_of_one_flow ? 1 : tracer->setup.flows;

	blank.hop = (unsigned int)rp_excess(side->receiver_hop, 1);
	blank.form.is_large = true;
	for (uint16_t flow = 0; blank.hop && flow < flows && !rp_stop_requested();) {
		uint64_t start_ns = rp_now();

		round = blank;
		while (flow < flows && round.count < RP_ROUND_PROBES)
			rp_round_add(tracer, &round, flow++);
		rp_round_run(tracer, &round);
		wait_until(tracer, start_ns + ROUND_GAP_NS);
	}
}

static void place_suspects(struct rp_tracer *tracer)
{
	for (enum rp_way way = 0; way < RP_WAYS; way++) {
		if (!tracer->sides[way].is_traced)
			continue;
		tracer->sides[way].tree.is_strict = true;
		rp_tree_build(tracer, way);
		rp_write_map(tracer, way);
		tracer->sides[way].tree.is_strict = false;
		rp_tree_build(tracer, way);
	}
	for (unsigned int i = 0; i < tracer->suspect_count; i++) {
		const struct rp_suspect *suspect = &tracer->suspects[i];

		if (tracer->sides[suspect->blank.link.way].receiver_hop == 1)
			rp_record_no_placement(tracer, suspect, RP_NO_ROUTERS);
		else
			suspect->method->place(tracer, suspect);
	}
}

void rp_tracer_finish(struct rp_tracer *tracer, const struct rp_report *report, uint64_t end_ns)
{
	bool is_the_command = tracer->setup.evidence->is_the_command;
	bool tests_size = is_the_command && !tracer->setup.server_qpn;

	choose_working_ports(tracer);
	if (!tracer->probe_count)
		rp_tracer_begin(tracer);
	tracer->wants_spare_flows = is_the_command;
	start_listening(tracer);
	tracer->server_is_shared = false; /* the routers have recovered from an earlier trace */
	RP_EACH(finding, report->findings)
		if (is_the_command || rp_finding_depends_on_path(finding))
			rp_suspect_finding(tracer, finding);
	run_passes(tracer, tests_size ? end_ns - SIZE_TEST_NS : end_ns, RP_NEVER);
	if (tests_size) {
		send_large_frames(tracer);
		rp_suspect_router_errors(tracer);
		run_passes(tracer, end_ns, RP_NEVER);
	}
	rp_listen(tracer, false);
	place_suspects(tracer);
}
