/* The steps of trace through the kernel's UDP sockets. They need no privilege, and have no QP. */
#include <stdlib.h>

#include "base/stop.h"
#include "diag/probers.h"
#include "diag/steps_without_qp.h"
#include "host/closed_port.h"
#include "host/process.h"
#include "host/roce_socket.h"

#define REQUEST_NS    (200 * RP_MS)
#define REQUEST_TRIES 4
#define DETOUR_NS     (40 * RP_MS)
#define RTT_SAMPLES   3

struct socket_stack {
	struct rp_diag_state state; /* first, so that it leads back here */
	struct rp_path path;
	struct rp_channel_user user;
	uint64_t transaction;
	bool is_answered, is_refused;
};

static struct socket_stack *sockets_of(struct rp_diag_state *state)
{
	return (struct socket_stack *)state;
}

static void take_reject(void *context, uint64_t transaction)
{
	struct socket_stack *stack = context;

	stack->is_answered |= transaction == stack->transaction;
}

/* Our own kernel reports that it has found no MAC as a router would. */
static void take_error(void *context, const struct rp_roce_error *error)
{
	struct socket_stack *stack = context;
	struct rp_evidence *evidence = stack->state.evidence;

	stack->is_refused = true;
	if (rp_gid_equal(&error->icmp.from, &stack->path.sgid)) {
		evidence->neighbour.asked = 1;
		return;
	}
	evidence->heard.icmp_on_any_path = error->icmp;
	if (error->sport == stack->path.sport)
		evidence->heard.icmp = error->icmp;
}

static uint64_t count_rejects(struct rp_channel *channel)
{
	return channel->ops->count_rejects ? channel->ops->count_rejects(channel) : 0;
}

/* Returns the round trip, or 0. */
static uint64_t ask(struct socket_stack *stack, const struct rp_path *path, uint64_t patience_ns)
{
	struct rp_channel *channel = stack->state.channel;
	uint64_t rejects = count_rejects(channel), start_ns = rp_now();
	int failure;

	stack->is_answered = false;
	stack->is_refused = false;
	stack->transaction++;
	failure = rp_channel_send_request(channel, path, stack->transaction);
	if (failure && failure != -EADDRINUSE && !rp_roce_socket_path_is_down(failure))
		stack->state.evidence->experiments.send_error = -failure;
	for (bool overdue = failure; !overdue && !stack->is_refused;) {
		overdue = rp_now() >= start_ns + patience_ns || rp_stop_requested();
		channel->ops->poll(channel);
		if (stack->is_answered || count_rejects(channel) > rejects)
			return rp_now() - start_ns;
	}
	return 0;
}

/* The first answer waits for ARP at both ends, so more are timed. */
static void take_answer(struct socket_stack *stack, uint64_t rtt_ns)
{
	struct rp_qp1_evidence *qp1 = &stack->state.evidence->qp1;

	qp1->rtt_ns = rtt_ns;
	for (int i = 0; i < RTT_SAMPLES; i++) {
		rtt_ns = ask(stack, &stack->path, REQUEST_NS);
		if (rtt_ns)
			qp1->rtt_ns = rp_min(qp1->rtt_ns, rtt_ns);
	}
	stack->state.evidence->heard.icmp.reason = RP_ICMP_NONE;
}

static bool ask_on_own_path(struct socket_stack *stack)
{
	struct rp_evidence *evidence = stack->state.evidence;

	for (int i = 0; i < REQUEST_TRIES && !rp_stop_requested(); i++) {
		uint64_t rtt_ns = ask(stack, &stack->path, REQUEST_NS);

		rp_tries_count(&evidence->qp1.calls, rtt_ns);
		if (rtt_ns) {
			take_answer(stack, rtt_ns);
			return true;
		}
		if (stack->is_refused) /* more would only use up that router's errors */
			break;
	}
	return false;
}

static bool ask_on_other_paths(struct socket_stack *stack)
{
	struct rp_qp1_evidence *qp1 = &stack->state.evidence->qp1;
	struct rp_path detours[RP_DETOURS];

	qp1->detours = rp_detours(&stack->state.scope.asked, detours);
	for (unsigned int i = 0; i < qp1->detours && !rp_stop_requested(); i++) {
		uint64_t rtt_ns = ask(stack, &detours[i], DETOUR_NS);

		if (!rtt_ns)
			continue;
		stack->path = detours[i];
		qp1->calls.answered++;
		qp1->by_detour = true;
		take_answer(stack, rtt_ns);
		return true;
	}
	return false;
}

static bool port_is_closed(const struct socket_stack *stack)
{
	return rp_peer_has_no_roce(stack->state.evidence, &stack->path);
}

/* Over IPv6, a host without RoCE says so only for UDP that has a checksum. */
static void ask_with_checksum(struct socket_stack *stack)
{
	struct rp_channel *channel = stack->state.channel;

	channel->sends_ipv6_checksum = true;
	channel->ops->hear_errors(channel, true);
	ask(stack, &stack->path, REQUEST_NS);
	channel->sends_ipv6_checksum = port_is_closed(stack);
}

static bool ask_peer(struct rp_diag_state *state, bool tries_other_paths)
{
	struct socket_stack *stack = sockets_of(state);
	struct rp_channel *channel = state->channel;
	bool answers;

	rp_channel_add_user(channel, &stack->user);
	channel->ops->hear_errors(channel, true);
	answers = ask_on_own_path(stack);
	if (!answers && tries_other_paths && !port_is_closed(stack))
		answers = ask_on_other_paths(stack);
	if (!answers && tries_other_paths && !rp_gid_is_ipv4(&stack->path.dgid))
		ask_with_checksum(stack);
	channel->ops->hear_errors(channel, false);
	rp_channel_remove_user(channel, &stack->user);
	state->evidence->qp1.silent = !answers && !rp_stop_requested();
	return answers;
}

static bool reach(struct rp_diag_state *state, bool is_brief)
{
	struct rp_evidence *evidence = state->evidence;
	bool answers = ask_peer(state, true);

	(void)is_brief;
	if (!answers && !evidence->heard.icmp.reason) {
		evidence->control.closed_port =
			rp_closed_port_ask(state->path, state->netdev_index);
		rp_echo_passes(state, 0);
		rp_diag_report(state, RP_STEP_CONTROL);
	}
	if (answers)
		evidence->neighbour.asked = 0;
	rp_diag_report(state, RP_STEP_QP1);
	return answers;
}

static bool ask_qp1(struct rp_diag_state *state)
{
	return ask_peer(state, false);
}

static struct rp_prober *open_prober(struct rp_diag_state *state, enum rp_probe_kind kind)
{
	if (kind == RP_BY_SERVE)
		return rp_serve_prober_open(state);
	if (kind == RP_BY_QP1)
		return rp_socket_qp1_prober_open(state);
	return rp_echo_prober_open(state);
}

static uint64_t count_drops(struct rp_channel *channel)
{
	return channel->ops->count_drops ? channel->ops->count_drops(channel) : 0;
}

static void run_experiment(struct rp_diag_state *state, struct rp_prober *prober,
			   const struct rp_experiment_plan *plan)
{
	uint64_t drops = count_drops(state->channel);

	rp_experiment_run(prober, &state->scope, plan, state->evidence);
	state->evidence->stream.rx_dropped += count_drops(state->channel) - drops;
}

static void collect_evidence(struct rp_diag_state *state)
{
	state->evidence->path = *state->path;
}

static void close_stack(struct rp_diag_state *state)
{
	free(state);
}

struct rp_diag_state *rp_socket_stack_open(struct rp_diag *diag)
{
	static const struct rp_stack ops = {
		.reach = reach,
		.ask_qp1 = ask_qp1,
		.echo_passes = rp_echo_passes,
		.open_prober = open_prober,
		.experiment = run_experiment,
		.collect_evidence = collect_evidence,
		.close = close_stack,
	};
	struct socket_stack *stack = calloc(1, sizeof(*stack));

	if (!stack) {
		diag->sockets->ops->close(diag->sockets);
		return NULL;
	}
	stack->path = diag->qp.path;
	stack->transaction = rp_process_entropy();
	stack->user = (struct rp_channel_user){ .take_reject = take_reject,
						.take_error = take_error,
						.context = stack };
	stack->state = (struct rp_diag_state){ .stack = &ops,
					       .diag = diag,
					       .evidence = diag->evidence,
					       .path = &stack->path,
					       .netdev_index = diag->netdev_index,
					       .channel = diag->sockets };
	return &stack->state;
}
