#include "base/background.h"

#include <signal.h>

#include "base/time.h"

#define POLL_NS (2 * RP_MS)

static void *run(void *context)
{
	struct rp_background *background = context;

	pthread_setname_np(pthread_self(), background->name);
	background->call(background->context);
	atomic_store(&background->has_returned, true);
	return NULL;
}

bool rp_background_start(struct rp_background *background, const char *name,
			 void (*call)(void *context), void *context)
{
	sigset_t all_signals, before;

	background->name = name;
	background->call = call;
	background->context = context;
	atomic_store(&background->has_returned, false);
	sigfillset(&all_signals);
	pthread_sigmask(SIG_SETMASK, &all_signals, &before);
	background->is_started = !pthread_create(&background->thread, NULL, run, background);
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	return background->is_started;
}

bool rp_background_finish(struct rp_background *background, uint64_t wait_ns)
{
	const struct timespec pause = { .tv_nsec = POLL_NS };

	if (!background->is_started)
		return true;
	for (uint64_t waited_ns = 0; !atomic_load(&background->has_returned);
	     waited_ns += POLL_NS) {
		if (waited_ns >= wait_ns)
			return false;
		nanosleep(&pause, NULL);
	}
	pthread_join(background->thread, NULL);
	background->is_started = false;
	return true;
}
