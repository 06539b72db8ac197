#include "measure/lane.h"

#include <stdlib.h>

#include "base/stop.h"
#include "host/process.h"
#include "port/eal.h"

#define LOAD_SETTLES_NS (200 * RP_MS)

struct rp_lane *rp_lanes_create(struct rp_iface_queue *via)
{
	unsigned int count = via->iface->port->device.queues;
	struct rp_lane *lanes = calloc(count, sizeof(*lanes));

	if (!lanes)
		return NULL;
	for (unsigned int i = 0; i < count; i++) {
		lanes[i].via = i == 0 ? via : &lanes[i].own_via;
		lanes[i].raw.via = lanes[i].via;
	}
	return lanes;
}

void rp_lanes_follow(struct rp_lane *lanes)
{
	for (unsigned int i = 1; i < rp_lane_count(lanes); i++) {
		lanes[i].own_peer = (struct rp_peer){ .path = lanes->via->peer->path };
		lanes[i].own_via = rp_iface_queue(lanes->via->iface, i, &lanes[i].own_peer);
	}
}

static int work(void *context)
{
	struct rp_lane *lane = context;
	struct rp_thread_usage before = rp_thread_usage(), after;
	uint64_t start = rp_now(), waited_before = lane->via->queue->waited_ns;

	lane->result =
		(struct rp_result){ .bytes = lane->plan.bytes, .uncounted = !lane->plan.counted };
	lane->loop(lane);
	after = rp_thread_usage();
	lane->result.waited_ns += lane->via->queue->waited_ns - waited_before;
	lane->result.has_ended_early = atomic_load(&lane->is_ending);
	lane->result.series = lane->meter.series;
	lane->result.preemptions = after.preemptions - before.preemptions;
	lane->result.cpu_share = rp_ratio(after.cpu_ns - before.cpu_ns, rp_now() - start);
	atomic_store(&lane->finished, true);
	return 0;
}

static void poll_first(struct rp_lane *first)
{
	if (first->qps.count)
		rp_qp_set_poll(&first->qps);
	else
		rp_raw_client_poll(&first->raw);
}

/* The others end within their own deadlines, and need their frames until then. */
static void receive_for(struct rp_lane *first, const struct rp_lane *other)
{
	while (!atomic_load(&other->finished))
		poll_first(first);
}

static void prepare(struct rp_lane *lane, void (*loop)(struct rp_lane *),
		    const struct rp_plan *plan, uint32_t run)
{
	lane->plan = *plan;
	lane->loop = loop;
	lane->finished = false;
	lane->is_ending = false;
	lane->checked_frames = 0;
	lane->sampler = (struct rp_sampler){ .rtt = plan->is_trial ? lane->rtt : NULL };
	rp_meter_clear(&lane->meter);
	if (lane->raw_queues)
		rp_raw_client_begin(&lane->raw, plan->bytes - RP_FCS_BYTES, run);
	if (loop == rp_loop_raw_bw || plan->load)
		lane->raw.patience_ns = RP_RAW_QUEUED_PATIENCE_NS;
}

/* Returns when it began. */
static uint64_t start_load(struct rp_lane *lanes, const struct rp_plan *plan)
{
	unsigned int index = rp_measuring_lanes(lanes);
	uint64_t start = rp_now(), settled = start + LOAD_SETTLES_NS;

	prepare(&lanes[index], lanes->qps.count ? rp_loop_rc_bw : rp_loop_raw_bw, plan,
		rp_raw_new_run() | RP_RUN_BACKGROUND);
	rp_eal_launch(index, work, &lanes[index]);
	while (rp_now() < settled && !rp_stop_requested())
		poll_first(lanes);
	return start;
}

static struct rp_load_result stop_load(struct rp_lane *lanes, uint64_t start_ns)
{
	unsigned int index = rp_measuring_lanes(lanes);
	struct rp_lane *load = &lanes[index];
	uint64_t elapsed_ns = rp_now() - start_ns, completed = load->meter.done;

	atomic_store(&load->is_ending, true);
	receive_for(lanes, load);
	rp_eal_join(index);
	rp_iface_queue_gather(lanes->via, load->via);
	/* A QP can take long to finish what is in flight, and that is no part of the load. */
	if (load->result.roce) {
		load->result.sent = completed;
		load->result.received = rp_some(completed);
		load->result.elapsed_ns = elapsed_ns;
	}
	return (struct rp_load_result){
		.bytes = load->result.bytes,
		.sent = load->result.sent,
		.received = load->result.received,
		.elapsed_ns = load->result.elapsed_ns,
		.resends = load->result.rc.resends,
		.rate_cuts = load->result.rc.rate_cuts,
	};
}

void rp_lanes_run(struct rp_lane *lanes, void (*loop)(struct rp_lane *), const struct rp_plan *plan,
		  struct rp_result *result)
{
	unsigned int count = rp_measuring_lanes(lanes);
	struct rp_port_drops before = rp_port_drops(lanes->via->iface->port), after;
	uint32_t run = RP_RUN_UNCOUNTED;
	uint64_t load_start_ns = 0;

	if (plan->counted)
		run = rp_raw_new_run();
	for (unsigned int i = 0; i < count; i++)
		prepare(&lanes[i], loop, plan, run);
	if (plan->load)
		load_start_ns = start_load(lanes, plan->load);
	for (unsigned int i = 1; i < count; i++)
		rp_eal_launch(i, work, &lanes[i]);
	work(lanes);
	for (unsigned int i = 1; i < count; i++)
		receive_for(lanes, &lanes[i]);
	*result = lanes->result;
	for (unsigned int i = 1; i < count; i++) {
		uint64_t peer_dropped = result->peer_rx_dropped;

		rp_eal_join(i);
		rp_result_add(result, &lanes[i].result);
		/* Every lane was told of the drops at the same port. */
		result->peer_rx_dropped = rp_max(peer_dropped, lanes[i].result.peer_rx_dropped);
		rp_iface_queue_gather(lanes->via, lanes[i].via);
	}
	if (plan->load)
		result->load = stop_load(lanes, load_start_ns);
	after = rp_port_drops(lanes->via->iface->port);
	result->rx_dropped = after.rx - before.rx;
	result->tx_dropped = after.tx - before.tx;
}
