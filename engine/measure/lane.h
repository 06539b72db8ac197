/*
 * A lane is one poll loop on one core, with a transmit queue of its own and its share of the QPs or
 * raw queues. The first lane also receives for all, and hands the others their frames: no driver
 * can be relied on to steer by QPN.
 */
#pragma once

#include "measure/plan.h"
#include "measure/result.h"
#include "measure/sampler.h"
#include "peer/qp_set.h"
#include "peer/raw_client.h"

struct rp_nic_timer;

struct rp_lane {
	struct rp_iface_queue *via;
	struct rp_raw_client raw;
	unsigned int raw_queues; /* how many of them it stands for */
	struct rp_qp_set qps;	 /* empty for raw frames */
	struct rp_histogram *rtt;
	struct rp_histogram *held;	/* how long the far end held a raw probe */
	struct rp_nic_timer *nic_timer; /* NULL if only software times the probes */
	struct rp_predictor predictor;

	bool is_for_load; /* only the last can be. It then runs nothing but plan->load */

	struct rp_plan plan;
	struct rp_meter meter;
	struct rp_result result;
	bool gave_up; /* the raw peer was silent for too long */

	/* Private. */
	struct rp_sampler sampler;
	uint64_t checked_frames, checked_ns; /* when it last asked the peer about loss */
	atomic_bool is_ending;		     /* it is to send no more, whatever the plan says */
	struct rp_iface_queue own_via;
	struct rp_peer own_peer; /* so that no two cores count in one place */
	void (*loop)(struct rp_lane *lane);
	atomic_bool finished;
};

/* The loops. Each runs lane->plan, and fills lane->result. */
void rp_loop_raw_lat(struct rp_lane *lane);
void rp_loop_raw_bw(struct rp_lane *lane);
void rp_loop_rc_lat(struct rp_lane *lane); /* one message at a time, on one QP */
void rp_loop_rc_bw(struct rp_lane *lane);
void rp_loop_open(struct rp_lane *lane); /* advancing PSNs, no waiting and no resends */

/* One lane for each queue of @via's port. The first uses @via itself. Release them with free(). */
struct rp_lane *rp_lanes_create(struct rp_iface_queue *via);

/* Gives the other lanes the addresses that the first has by now. */
void rp_lanes_follow(struct rp_lane *lanes);

/*
 * Runs @loop on all lanes at once, the first on this thread, and sums up. A plan's load begins some
 * time before, so that its queues have filled, and ends after.
 */
void rp_lanes_run(struct rp_lane *lanes, void (*loop)(struct rp_lane *), const struct rp_plan *plan,
		  struct rp_result *result);

static inline unsigned int rp_lane_count(const struct rp_lane *lanes)
{
	return lanes->via->iface->port->device.queues;
}

/* The lanes that run the plan itself. */
static inline unsigned int rp_measuring_lanes(const struct rp_lane *lanes)
{
	unsigned int count = rp_lane_count(lanes);

	return lanes[count - 1].is_for_load ? count - 1 : count;
}

/* Cuts the plan's duration to @elapsed_ns, if the lane is to end. */
static inline void rp_lane_check_end(struct rp_lane *lane, uint64_t elapsed_ns)
{
	if (rp_unlikely(atomic_load_explicit(&lane->is_ending, memory_order_relaxed)))
		lane->plan.duration_ns = rp_min(lane->plan.duration_ns, elapsed_ns);
}
