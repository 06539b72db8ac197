/* The far end's loop, with its timers and its end. */
#include "base/stop.h"
#include "serve/cores.h"
#include "serve/listener.h"

#define LINGER_NS (100 * RP_MS) /* in case our answer to a BYE is lost */
#define IDLE_NS	  RP_MS
#define TICK_NS	  (5 * RP_MS)

void rp_server_host(struct rp_server *server, struct rp_clients *clients)
{
	server->clients = clients;
	server->responders = clients->responders;
	server->responder_count = RP_CLIENTS_MAX;
	clients->refusal = server->faults.nak;
	clients->traits = server->faults.traits;
}

void rp_server_tick(struct rp_server *server, uint64_t now_ns)
{
	if (!server->clients || now_ns - server->ticked_ns < TICK_NS)
		return;
	server->ticked_ns = now_ns;
	if (server->clients->served)
		rp_listener_tick(server->clients, now_ns);
	if (server->perftest)
		rp_perftest_server_tick(server->perftest, now_ns);
}

void rp_server_close(struct rp_server *server)
{
	rp_server_stop_cores(server);
	if (server->perftest)
		rp_perftest_server_close(server->perftest);
	server->perftest = NULL;
	if (!server->clients)
		return;
	for (uint64_t deadline = rp_now() + LINGER_NS * 3;
	     rp_listener_close(server->clients) && rp_now() < deadline;)
		rp_server_poll(server);
	for (unsigned int i = 0; i < RP_CLIENTS_MAX; i++)
		rp_clients_remove(server->clients, i);
}

static bool perftest_client_done(const struct rp_reflector_run *run,
				 const struct rp_server_limits *limits, uint64_t now)
{
	return run->frames.received && (run->frames.received >= limits->perftest_frames ||
					now - run->first_ns >= limits->perftest_duration_ns);
}

enum rp_server_end rp_server_run(struct rp_server *server, const struct rp_server_limits *limits)
{
	const struct rp_reflector *reflector = &server->reflector;
	uint64_t start = rp_now(), runs = reflector->run_count;

	while (!rp_stop_requested()) {
		uint64_t now, quiet_ns;

		for (int i = 0; i < RP_POLLS_PER_TIMER_CHECK; i++)
			rp_server_poll(server);
		now = rp_now();
		rp_server_tick(server, now);
		quiet_ns = now - rp_max(reflector->last_received_ns, start);
		if (quiet_ns >= IDLE_NS)
			rp_server_look_for_sharers(server, now);
		if (now - start >= limits->duration_ns ||
		    (limits->ends_with_run && reflector->run_count != runs) ||
		    perftest_client_done(&reflector->perftest_run, limits, now))
			break;
		if (limits->one_client && reflector->client_left) {
			if (quiet_ns >= LINGER_NS)
				break;
		} else if (reflector->last_received_ns) {
			if (quiet_ns >= limits->silence_ns)
				return RP_SERVER_CLIENT_GONE;
		} else if (quiet_ns >= limits->wait_ns) {
			return RP_SERVER_NO_CLIENT;
		}
	}
	return RP_SERVER_DONE;
}
