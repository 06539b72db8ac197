#include "cli/signals.h"

#include <signal.h>

#include "base/stop.h"
#include "base/time.h"

/* Signals within this time count as one, since timeout(1) sends two. Closing takes less time. */
#define SAME_SIGNAL_NS (2 * RP_SECOND)

static atomic_bool is_terminated, wants_reload;

static void on_closed_pipe(int number)
{
	(void)number;
	rp_stop_request();
}

/* A later signal ends the program at once, because it may be stuck in a write that nobody reads. */
static void on_interrupt(int number)
{
	static _Atomic uint64_t first_ns;
	uint64_t now_ns = rp_time_ns(CLOCK_MONOTONIC), before_ns = 0;
	bool is_first;

	if (number == SIGTERM)
		is_terminated = true;
	rp_stop_request();
	is_first = atomic_compare_exchange_strong(&first_ns, &before_ns, now_ns);
	if (!is_first && now_ns >= before_ns + SAME_SIGNAL_NS) {
		signal(number, SIG_DFL);
		raise(number);
	}
}

static void handle(int number, void (*handler)(int))
{
	sigaction(number, &(struct sigaction){ .sa_handler = handler, .sa_flags = SA_RESTART },
		  NULL);
}

void signals_survive_failed_writes(void)
{
	handle(SIGPIPE, on_closed_pipe);
	handle(SIGXFSZ, SIG_IGN);
}

void signals_catch(void)
{
	struct sigaction inherited;

	handle(SIGINT, on_interrupt);
	handle(SIGTERM, on_interrupt);
	if (!sigaction(SIGHUP, NULL, &inherited) && inherited.sa_handler != SIG_IGN) /* by nohup */
		handle(SIGHUP, on_interrupt);
}

static void on_hangup(int number)
{
	(void)number;
	wants_reload = true;
}

void signals_catch_as_service(void)
{
	handle(SIGINT, on_interrupt);
	handle(SIGTERM, on_interrupt);
	handle(SIGHUP, on_hangup);
	handle(SIGPIPE, SIG_IGN);
}

bool signals_take_reload(void)
{
	return atomic_exchange(&wants_reload, false);
}

bool signals_had_sigterm(void)
{
	return is_terminated;
}
