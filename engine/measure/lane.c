#include "measure/lane.h"

#include <stdlib.h>

#include "host/process.h"
#include "port/eal.h"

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
	uint64_t start = rp_now();

	lane->result =
		(struct rp_result){ .bytes = lane->plan.bytes, .uncounted = !lane->plan.counted };
	lane->loop(lane);
	after = rp_thread_usage();
	lane->result.series = lane->meter.series;
	lane->result.preemptions = after.preemptions - before.preemptions;
	lane->result.cpu_share = rp_ratio(after.cpu_ns - before.cpu_ns, rp_now() - start);
	atomic_store(&lane->finished, true);
	return 0;
}

/* The others end within their own deadlines, and need their frames until then. */
static void receive_for(struct rp_lane *first, const struct rp_lane *other)
{
	while (!atomic_load(&other->finished)) {
		if (first->qps.count)
			rp_qp_set_poll(&first->qps);
		else
			rp_raw_client_poll(&first->raw);
	}
}

void rp_lanes_run(struct rp_lane *lanes, void (*loop)(struct rp_lane *), const struct rp_plan *plan,
		  struct rp_result *result)
{
	unsigned int count = rp_lane_count(lanes);
	uint64_t dropped_before = rp_port_drops(lanes->via->iface->port).rx;
	uint32_t run = RP_RUN_UNCOUNTED;

	if (plan->counted)
		run = rp_raw_new_run();
	for (struct rp_lane *lane = lanes; lane < lanes + count; lane++) {
		lane->plan = *plan;
		lane->loop = loop;
		lane->finished = false;
		rp_meter_clear(&lane->meter);
		if (lane->raw_queues)
			rp_raw_client_begin(&lane->raw, plan->bytes - RP_FCS_BYTES, run);
	}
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
	result->rx_dropped = rp_port_drops(lanes->via->iface->port).rx - dropped_before;
}
