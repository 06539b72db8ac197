/*
 * Runs the watch and the tracker of monitor against simulated tasks, on a simulated clock.
 *
 * It reads a script as JSON from stdin; tests/sim/test_simulated_monitor.py writes those. It prints
 * a line of JSON for each event, and one with the figures at the end.
 */
#include <malloc.h>
#include <stdio.h>
#include <stdlib.h>

#include "cluster/watch_state.h"
#include "score.h"
#include "script.h"

#define HEAP_SAMPLES 8
#define NEAR_WRAP    (UINT32_MAX - 100)

/* What has been seen from the side of the tasks. */
struct tally {
	uint64_t probes, most_in_a_second, hop_steps_ns;
	uint64_t round_wraps, port_wraps;
	uint32_t last_round;
	uint16_t last_port;
	uint32_t damaged_frames;
};

static double seconds_of(const struct world *world, uint64_t ago_ns)
{
	return rp_ratio(world->now_ns - ago_ns - world->start_ns, RP_SECOND);
}

static bool is_right(const struct world *world, const struct rp_event *event)
{
	const struct clos *clos = &world->clos;

	if (!event->finding)
		return false;
	for (unsigned int i = 0; i < clos->fault_count; i++)
		if (finding_names(clos, &clos->faults[i], event->cluster, event->finding))
			return true;
	return finding_names(clos, &world->last_fault, event->cluster, event->finding);
}

static void print_line(json_t *line)
{
	insist(line, "a line cannot be made");
	json_dumpf(line, stdout, JSON_REAL_PRECISION(9));
	putchar('\n');
	json_decref(line);
}

static json_t *evidence_of(const struct rp_event *event)
{
	json_t *lines = json_array();

	for (unsigned int i = 0; event->finding && i < event->finding->is.evidence_count; i++)
		json_array_append_new(lines, json_string(event->finding->is.evidence[i]));
	return lines;
}

static void print_event(void *context, const struct rp_event *event)
{
	static const char *const kinds[] = { "start", "change", "end" };
	const struct world *world = context;

	print_line(json_pack(
		"{ss sI sf sf sf si sb sb ss ss ss ss so}", "event", kinds[event->kind], "number",
		(json_int_t)event->number, "at", seconds_of(world, 0), "first_seen",
		seconds_of(world, event->first_seen_ago_ns), "last_seen",
		seconds_of(world, event->last_seen_ago_ns), "returns", event->returns, "unwatched",
		event->is_unwatched, "right", is_right(world, event), "cause",
		rp_cause_name(event->subject->cause), "host", event->subject->host, "link",
		event->subject->link, "summary", event->summary, "evidence", evidence_of(event)));
}

static void add_to_tally(struct tally *tally, const struct rp_order *order, bool counts)
{
	uint64_t of_first_nic = 0;

	insist(order->kind != RP_ORDER_SEND || order->round, "a round has the number 0");
	tally->round_wraps += order->round < tally->last_round;
	tally->last_round = order->round;
	RP_EACH(trial, order->trials) {
		if (counts && trial->flow.sport)
			tally->probes += trial->probes;
		of_first_nic += trial->probes;
	}
	if (of_first_nic)
		tally->most_in_a_second = rp_max(tally->most_in_a_second, order->probes_per_second);
}

/* Each NIC has a counter of 32 bits. It starts near its end, and rises at a bad cable. */
static void add_counters(const struct world *world, uint32_t host, struct tally *tally,
			 struct rp_reply *reply)
{
	for (uint32_t nic = 0; nic < NICS_PER_HOST; nic++) {
		struct rp_nic_counter *counter = rp_list_add(&reply->counters);
		bool is_bad = world->last_fault.to == host * NICS_PER_HOST + nic;

		insist(counter, "there is no memory");
		if (is_bad && world->clos.fault_count)
			tally->damaged_frames += 30;
		*counter = (struct rp_nic_counter){ nic, RP_COUNTED_FCS, NEAR_WRAP };
		if (is_bad)
			counter->value = (uint32_t)(NEAR_WRAP + tally->damaged_frames);
	}
}

static uint64_t run_step(struct world *world, const struct rp_check_step *step, struct tally *tally)
{
	uint64_t longest_ns = 0;

	if (step->kind == RP_ORDER_END)
		return step->limit_ns;
	for (uint32_t host = 0; host < world->watch->ranks; host++) {
		struct rp_order order;
		struct rp_reply reply;

		if (world->cluster.hosts.at[host].state != RP_TASK_WORKS) {
			world->tasks.collected[host].tallies.count = 0;
			continue;
		}
		rp_watch_order(world->watch, host, &order);
		add_to_tally(tally, &order, step->stage == RP_STAGE_PROBES);
		longest_ns =
			rp_max(longest_ns, tasks_carry_out(&world->tasks, host, &order, &reply));
		if (order.wants_counters)
			add_counters(world, host, tally, &reply);
		insist(rp_watch_take(world->watch, host, &reply), "a reply does not fit its order");
		rp_order_free(&order);
		rp_reply_free(&reply);
	}
	if (step->kind == RP_ORDER_TRACE)
		tally->hop_steps_ns += longest_ns;
	return longest_ns;
}

/* As if it had been running for years. */
static void bring_counts_near_wrap(const struct world *world, const struct rp_figures *figures)
{
	world->watch->check->round = NEAR_WRAP;
	world->watch->check->nics[0].next_port = UINT16_MAX - 100;
	world->watch->turn += NEAR_WRAP;
	world->watch->episodes += NEAR_WRAP;
	figures->nics.at[0].out.sent += NEAR_WRAP;
	figures->nics.at[0].rtt.counts[0] += NEAR_WRAP;
}

static void print_figures(const struct world *world, const struct rp_figures *figures,
			  const struct tally *tally, json_t *heap)
{
	struct rp_counts out = { 0 }, in = { 0 };
	uint64_t round_trips = 0;

	RP_EACH(nic, figures->nics) {
		out = (struct rp_counts){ out.sent + nic->out.sent, out.lost + nic->out.lost };
		in = (struct rp_counts){ in.sent + nic->in.sent, in.lost + nic->in.lost };
		for (unsigned int i = 0; i <= RP_RTT_BOUNDS; i++)
			round_trips += nic->rtt.counts[i];
	}
	print_line(json_pack(
		"{ss sf sI sI sI sI sI sI sI sI sI sI sI sI sI sf sb so}", "event", "figures", "at",
		seconds_of(world, 0), "turns", (json_int_t)figures->turns, "ordered",
		(json_int_t)tally->probes, "sent", (json_int_t)out.sent, "lost",
		(json_int_t)out.lost, "inbound", (json_int_t)in.sent, "round_trips",
		(json_int_t)round_trips, "nics", (json_int_t)figures->nics.count, "links",
		(json_int_t)figures->links.count, "flows", (json_int_t)world->cluster.flows.count,
		"open", (json_int_t)figures->open_findings.count, "highest_rate",
		(json_int_t)tally->most_in_a_second, "round_wraps", (json_int_t)tally->round_wraps,
		"port_wraps", (json_int_t)tally->port_wraps, "tracing_seconds",
		rp_ratio(tally->hop_steps_ns, RP_SECOND), "has_nic_counter",
		figures->nics.at[0].counters[RP_COUNTED_FCS].set, "heap_bytes", heap));
}

static void count_port_wraps(const struct world *world, struct tally *tally)
{
	uint16_t port = world->watch->check->nics[0].next_port;

	tally->port_wraps += port < tally->last_port;
	tally->last_port = port;
}

static void sample_heap(json_t *samples)
{
	struct mallinfo2 heap = mallinfo2();
	size_t bytes = heap.uordblks + heap.hblkhd;

	json_array_append_new(samples, json_integer((json_int_t)bytes));
}

/* "turn_seconds" lets more time pass after each turn, so that few turns cover many days. */
static void run(struct world *world, struct rp_monitor *monitor, const json_t *script)
{
	const struct rp_figures *figures = rp_monitor_figures(monitor);
	uint64_t duration_ns = number_at(script, "seconds") * RP_SECOND;
	bool ages = json_is_true(json_object_get(script, "near_wrap"));
	struct rp_check_step step = { 0 };
	struct tally tally = { 0 };
	json_t *heap = json_array();

	while (step.kind != RP_ORDER_END || world->now_ns - world->start_ns < duration_ns) {
		follow_script(world, json_object_get(script, "actions"));
		step = rp_monitor_next(monitor, world->now_ns);
		insist(!world->cluster.lacked_memory, "there is no memory");
		world->now_ns += run_step(world, &step, &tally);
		if (step.kind != RP_ORDER_END || !figures->nics.count)
			continue;
		if (ages)
			bring_counts_near_wrap(world, figures);
		ages = false;
		count_port_wraps(world, &tally);
		world->now_ns += number_at(script, "turn_seconds") * RP_SECOND;
		if (world->now_ns - world->start_ns >=
		    duration_ns / HEAP_SAMPLES * (json_array_size(heap) + 1))
			sample_heap(heap);
	}
	print_figures(world, figures, &tally, heap);
}

static void make_world(struct world *world, const json_t *script)
{
	uint32_t nics = (uint32_t)number_at(script, "nics"), ranks = nics / NICS_PER_HOST;
	uint32_t peers = (uint32_t)number_at(script, "peers");
	uint64_t seed = number_at(script, "seed");

	clos_init(&world->clos, nics, seed, true);
	if (json_object_get(script, "background"))
		world->clos.background = json_number_value(json_object_get(script, "background"));
	world->random = seed * 5;
	world->start_ns = world->now_ns = 1000 * RP_SECOND;
	world->last_fault.from = world->last_fault.to = RP_NO_INDEX - 1;
	world->tasks = (struct tasks){ .clos = &world->clos, .random = seed * 3 };
	world->tasks.collected = calloc(ranks, sizeof(*world->tasks.collected));
	world->cluster.settings =
		(struct rp_cluster_settings){ .from_one_host = peers,
					      .probes_per_second =
						      (uint32_t)number_at(script, "rate"),
					      .seed = ~seed };
	if (peers)
		ranks = 1;
	for (uint32_t i = 0; i < ranks; i++) {
		struct rp_cluster_host *host = rp_list_add(&world->cluster.hosts);

		insist(host, "there is no memory");
		host->state = RP_TASK_NEVER_JOINED;
	}
	world->watch = rp_watch_open(&world->cluster);
	insist(world->watch && world->tasks.collected, "there is no memory");
	join_hosts(world, ranks - (uint32_t)number_at(script, "late_hosts"));
	if (peers)
		list_peers(world, peers);
}

int main(void)
{
	json_t *script = json_loadf(stdin, 0, NULL);
	struct world world = { 0 };
	struct rp_monitor *monitor;

	insist(script, "stdin has no JSON");
	make_world(&world, script);
	monitor = rp_monitor_open(world.watch, (struct rp_monitor_listener){ print_event, &world });
	insist(monitor, "there is no memory");
	run(&world, monitor, script);
	for (uint32_t host = 0; host < world.watch->ranks; host++)
		rp_reply_free(&world.tasks.collected[host]);
	rp_monitor_close(monitor);
	rp_watch_close(world.watch);
	rp_cluster_free(&world.cluster);
	free(world.tasks.collected);
	json_decref(script);
	return 0;
}
