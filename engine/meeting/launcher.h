/* What the cluster's launcher has told this task, and the secret that the tasks share. */
#pragma once

#include "base/error.h"
#include "host/host_list.h"

#define RP_MEETING_PORT		14793
#define RP_MONITOR_MEETING_PORT 14794
#define RP_RANKS_MAX		16384
#define RP_GUESSES_MAX		8

struct rp_launch_options {
	struct rp_maybe rank, ranks;
	const char *coordinator; /* HOST[:PORT], :PORT, or NULL */
	bool is_monitor;
};

struct rp_launch {
	const char *launcher; /* such as "Slurm"; NULL if the options gave the rank */
	bool is_monitor; /* and not fabric. A task may then take a rank whose last task has left */
	bool restarts_tasks; /* one at a time, so a rank 0 that has ended may come back */
	uint32_t rank, ranks;
	char coordinator[RP_HOST_NAME_BYTES];
	uint16_t port;
	uint8_t job[16]; /* a digest of what tells this job from others of the same user */

	/* Set if the launcher does not say where rank 0 is. @coordinator is then the first guess.
	 */
	unsigned int guess_count;
	char guesses[RP_GUESSES_MAX][RP_HOST_NAME_BYTES];
};

/* Options win over the environment. */
int rp_launch_read(const struct rp_launch_options *options, struct rp_launch *launch,
		   struct rp_error *err);

/* The host on which the launcher says that this rank runs. False if it does not say. */
bool rp_launch_host_of(const struct rp_launch *launch, uint32_t rank,
		       char name[RP_HOST_NAME_BYTES]);

struct rp_secret {
	uint8_t key[32];
};

/* From RDMAPKT_TOKEN, or else from a file in the user's home, which it makes on first use. */
int rp_secret_read(struct rp_secret *secret, struct rp_error *err);

/* It may be called again. Whatever uses libsodium calls it first. */
int rp_meeting_start_sodium(struct rp_error *err);
