/*
 * CM requests by UDP socket. Where an RDMA device takes the REJs, we see only its count of them, so
 * one request is in flight at a time.
 */
#include <stdlib.h>

#include "base/stop.h"
#include "diag/probers.h"
#include "host/process.h"
#include "host/roce_socket.h"

#define LAST_ANSWERS_NS (200 * RP_MS)
#define PATIENCE_MAX_NS (300 * RP_MS)

struct socket_prober {
	struct rp_prober base;
	struct rp_channel *channel;
	struct rp_channel_user user;
	struct rp_evidence *evidence;
	uint64_t key;
	uint64_t patience_ns; /* a REJ that comes later would be taken for that of the next request
			       */
	uint64_t rejects;     /* the device's count, as far as it has been credited */
};

static struct socket_prober *sockets_of(struct rp_prober *prober)
{
	return (struct socket_prober *)prober;
}

static void take_reject(void *context, uint64_t transaction)
{
	struct socket_prober *sockets = context;

	if (sockets->base.log && transaction >> 32 == sockets->key)
		rp_log_answer(sockets->base.log, (uint32_t)transaction, rp_now());
}

/* False if it did not leave. */
static bool send_request(struct rp_prober *prober, uint32_t id)
{
	struct socket_prober *sockets = sockets_of(prober);
	struct rp_path path = rp_prober_path(prober, id);
	int failure = rp_channel_send_request(sockets->channel, &path, sockets->key << 32 | id);

	if (failure == -EADDRINUSE)
		prober->log->samples[id].outcome = RP_VOID;
	else if (failure && !rp_roce_socket_path_is_down(failure))
		rp_prober_count_unsent(prober, id, -failure);
	return prober->log->samples[id].outcome != RP_VOID;
}

static void send_heard_request(struct rp_prober *prober, uint32_t id)
{
	send_request(prober, id);
}

static bool has_new_reject(const struct socket_prober *sockets)
{
	return sockets->channel->ops->count_rejects(sockets->channel) > sockets->rejects;
}

static void allow_for(struct socket_prober *sockets, uint64_t rtt_ns)
{
	sockets->patience_ns = rp_max(sockets->patience_ns, rp_min(2 * rtt_ns, PATIENCE_MAX_NS));
}

/* Which request a late REJ answers is unknown, so the latest loss is struck out. */
static void credit_late_rejects(struct socket_prober *sockets)
{
	const struct rp_log *log = sockets->base.log;
	uint64_t count = sockets->channel->ops->count_rejects(sockets->channel);

	for (uint32_t id = log->count; id > 0 && sockets->rejects < count; id--) {
		if (log->samples[id - 1].outcome != RP_LOST)
			continue;
		log->samples[id - 1].outcome = RP_VOID;
		sockets->rejects++;
		allow_for(sockets, sockets->patience_ns);
	}
	sockets->evidence->qp1.strays += (uint32_t)rp_excess(count, sockets->rejects);
	sockets->rejects = count;
}

static bool await_reject(struct socket_prober *sockets, uint64_t patience_ns)
{
	uint64_t deadline_ns = rp_now() + patience_ns;

	for (bool overdue = false; !overdue; sockets->channel->ops->poll(sockets->channel)) {
		overdue = rp_now() >= deadline_ns || rp_stop_requested();
		if (has_new_reject(sockets))
			return true;
	}
	return false;
}

static void send_counted_request(struct rp_prober *prober, uint32_t id)
{
	struct socket_prober *sockets = sockets_of(prober);

	credit_late_rejects(sockets);
	if (!send_request(prober, id))
		return;
	if (await_reject(sockets, sockets->patience_ns)) {
		allow_for(sockets, rp_now() - prober->log->samples[id].sent_ns);
		sockets->rejects++;
		rp_log_answer(prober->log, id, rp_now());
	} else {
		prober->log->samples[id].outcome = rp_stop_requested() ? RP_VOID : RP_LOST;
	}
}

static void await_late_rejects(struct rp_prober *prober)
{
	struct socket_prober *sockets = sockets_of(prober);

	for (int i = 0; i < RP_CONTROL_ARRIVALS && await_reject(sockets, LAST_ANSWERS_NS); i++)
		credit_late_rejects(sockets);
}

static void poll_answers(struct rp_prober *prober)
{
	struct rp_channel *channel = sockets_of(prober)->channel;

	channel->ops->poll(channel);
}

static void close_prober(struct rp_prober *prober)
{
	struct socket_prober *sockets = sockets_of(prober);

	rp_channel_remove_user(sockets->channel, &sockets->user);
	free(sockets);
}

struct rp_prober *rp_socket_qp1_prober_open(struct rp_diag_state *state)
{
	static const struct rp_prober_ops heard = {
		.send = send_heard_request,
		.poll = poll_answers,
		.close = close_prober,
	};
	static const struct rp_prober_ops counted = {
		.send = send_counted_request,
		.poll = poll_answers,
		.finish = await_late_rejects,
		.close = close_prober,
	};
	struct socket_prober *sockets = calloc(1, sizeof(*sockets));
	struct rp_channel *channel = state->channel;

	if (!sockets)
		return NULL;
	sockets->channel = channel;
	sockets->evidence = state->evidence;
	sockets->key = (uint32_t)rp_process_entropy();
	sockets->user = (struct rp_channel_user){ .take_reject = take_reject, .context = sockets };
	sockets->base = (struct rp_prober){
		.ops = &heard,
		.kind = RP_BY_QP1,
		.ports = { RP_PORTS_MAX, 1 },
		.smallest_frame_bytes = rp_probe_cm_request_bytes(state->path),
		.largest_frame_bytes = rp_probe_cm_request_bytes(state->path),
		.gap_ns = RP_PROBE_GAP_NS,
		.rtt_ns = state->evidence->qp1.rtt_ns,
		.varies_way_back = !rp_gid_is_ipv4(&state->path->dgid),
	};
	if (channel->ops->count_rejects) {
		sockets->base.ops = &counted;
		sockets->base.is_serial = true;
		sockets->patience_ns = rp_patience_for(2 * sockets->base.rtt_ns);
		sockets->rejects = channel->ops->count_rejects(channel);
	}
	rp_channel_add_user(channel, &sockets->user);
	return &sockets->base;
}
