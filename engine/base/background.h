/* A call that may block, in a thread of its own that takes no signals. */
#pragma once

#include <pthread.h>
#include <stdatomic.h>

#include "base/util.h"

/* All zeros is one that does not run. Only its owner's thread may use it. */
struct rp_background {
	bool is_started; /* and not yet finished */

	/* Private. */
	const char *name;
	void (*call)(void *context);
	void *context;
	pthread_t thread;
	atomic_bool has_returned;
};

/*
 * False if no thread can be made. @background and @context must stay until it is finished. top
 * shows @name, which has at most 15 bytes.
 */
bool rp_background_start(struct rp_background *background, const char *name,
			 void (*call)(void *context), void *context);

/* True if the call has returned within @wait_ns, or was not started. It may then start again. */
bool rp_background_finish(struct rp_background *background, uint64_t wait_ns);
