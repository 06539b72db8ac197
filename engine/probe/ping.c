#include "probe/ping.h"

#include <unistd.h>

#include "base/stop.h"

#define DOZE_US 500

struct run {
	const struct rp_ping *ping;
	struct rp_caller caller;
	uint32_t settled; /* the calls before this have been told of */
	struct {
		struct rp_ping_peer *peer; /* NULL once it has been told of */
		uint64_t sequence;
	} owners[RP_CALLS_KEPT];
};

/* A call counts as sent once its fate is known, so one that Ctrl-C cuts off is not lost. */
static void record(const struct rp_ping *ping, struct rp_ping_peer *peer, uint64_t sequence,
		   const struct rp_call *call)
{
	peer->sent++;
	peer->received += call->rtt_ns != 0;
	if (call->rtt_ns) {
		rp_histogram_add(&peer->rtt, call->rtt_ns);
		peer->last_answered = rp_max(peer->last_answered, sequence);
	}
	ping->tell(peer, sequence, call);
}

static void settle(struct run *run, uint64_t now)
{
	for (uint32_t number = run->settled; number != run->caller.sent; number++) {
		const struct rp_call *call = rp_caller_call(&run->caller, number);
		struct rp_ping_peer **peer = &run->owners[number % RP_CALLS_KEPT].peer;

		if (*peer && (call->rtt_ns || now >= call->sent_ns + run->ping->timeout_ns)) {
			record(run->ping, *peer, run->owners[number % RP_CALLS_KEPT].sequence,
			       call);
			*peer = NULL;
		}
		run->settled += number == run->settled && !*peer;
	}
}

static void call_all(struct run *run, uint64_t sequence)
{
	for (unsigned int i = 0; i < run->ping->peer_count; i++) {
		struct rp_ping_peer *peer = &run->ping->peers[i];
		uint32_t number;

		if (!peer->reachable)
			continue;
		number = rp_caller_send(&run->caller, RP_CALL_QP1, &peer->path, 0);
		run->owners[number % RP_CALLS_KEPT].peer = peer;
		run->owners[number % RP_CALLS_KEPT].sequence = sequence;
	}
}

void rp_ping_run(const struct rp_ping *ping, struct rp_endpoint *ep)
{
	static struct run run;
	uint64_t round = 0, due = rp_now();

	run.ping = ping;
	run.settled = 0;
	rp_caller_init(&run.caller, ep);
	while (!rp_stop_requested() && (round < ping->rounds || run.settled != run.caller.sent)) {
		uint32_t waiting = run.caller.sent - run.settled;
		uint64_t now = rp_now();

		if (round < ping->rounds && now >= due &&
		    waiting + RP_PING_PEERS <= RP_CALLS_KEPT) {
			call_all(&run, ++round);
			due = rp_max(due + ping->interval_ns, now);
		} else if (!waiting && now + 2 * DOZE_US * RP_US < due) {
			usleep(DOZE_US);
		}
		rp_caller_listen(&run.caller);
		settle(&run, now);
	}
}

void rp_ping_run_verbs(const struct rp_ping *ping, struct rp_verbs_cm *cm)
{
	uint64_t due = rp_now();

	for (uint64_t round = 0; round < ping->rounds && !rp_stop_requested(); round++) {
		while (rp_now() < due && !rp_stop_requested())
			usleep(DOZE_US);
		due = rp_max(due + ping->interval_ns, rp_now());
		for (unsigned int i = 0; i < ping->peer_count && !rp_stop_requested(); i++) {
			struct rp_ping_peer *peer = &ping->peers[i];
			struct rp_call call = { 0 };

			if (peer->reachable)
				call.rtt_ns = rp_verbs_cm_call(cm, &peer->path, ping->timeout_ns);
			if (peer->reachable && (call.rtt_ns || !rp_stop_requested()))
				record(ping, peer, round + 1, &call);
		}
	}
}
