/* ICMP echoes through the kernel's sockets. */
#include <stdlib.h>

#include "base/stop.h"
#include "diag/probers.h"
#include "host/echo.h"
#include "peer/wait.h"

#define ECHO_TRIES   4
#define ECHO_WAIT_NS (200 * RP_MS)
#define REPLIES_MAX  1024

static bool await_echo(const struct rp_echo *echo)
{
	uint64_t start_ns = rp_now();
	uint32_t id;

	for (bool overdue = false; !overdue; rp_wait_pause(start_ns)) {
		overdue = rp_now() >= start_ns + ECHO_WAIT_NS || rp_stop_requested();
		if (rp_echo_receive(echo, &id))
			return true;
	}
	return false;
}

bool rp_echo_passes(struct rp_diag_state *state, uint32_t frame_bytes)
{
	struct rp_control_evidence *control = &state->evidence->control;
	struct rp_echo echo;
	bool passes = false;

	if (!rp_echo_open(&echo, state->path, state->netdev_index))
		return false;
	for (int i = 0; i < ECHO_TRIES && !passes; i++) {
		uint64_t start_ns = rp_now();

		rp_echo_send(&echo, 0, frame_bytes);
		passes = await_echo(&echo);
		rp_tries_count(&control->echo, passes);
		control->rtt_ns = rp_now() - start_ns;
	}
	rp_echo_close(&echo);
	return passes;
}

struct echo_prober {
	struct rp_prober base;
	struct rp_echo echo;
};

static void send_echo(struct rp_prober *prober, uint32_t id)
{
	int failure = rp_echo_send(&((struct echo_prober *)prober)->echo, id,
				   prober->log->samples[id].conditions.frame_bytes);

	if (failure == -EAGAIN || failure == -ENOBUFS || failure == -EPERM)
		rp_prober_count_unsent(prober, id, -failure);
}

static void poll_echoes(struct rp_prober *prober)
{
	const struct rp_echo *echo = &((struct echo_prober *)prober)->echo;
	unsigned int count = 0;
	uint32_t id;

	for (; count < REPLIES_MAX && rp_echo_receive(echo, &id); count++)
		rp_log_answer(prober->log, id, rp_now());
	if (!count)
		rp_wait_pause(0);
}

static void close_echo(struct rp_prober *prober)
{
	rp_echo_close(&((struct echo_prober *)prober)->echo);
	free(prober);
}

struct rp_prober *rp_echo_prober_open(struct rp_diag_state *state)
{
	static const struct rp_prober_ops ops = {
		.send = send_echo,
		.poll = poll_echoes,
		.close = close_echo,
	};
	struct echo_prober *echo;

	if (!rp_echo_passes(state, 0))
		return NULL;
	echo = calloc(1, sizeof(*echo));
	if (!echo || !rp_echo_open(&echo->echo, state->path, state->netdev_index)) {
		free(echo);
		return NULL;
	}
	echo->base = rp_echo_prober(state, &ops);
	return &echo->base;
}
