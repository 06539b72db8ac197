/* Looking at this host as a job sees it, which may be from a container. Nothing of the job's is
 * run. */
#pragma once

#include "base/phrase.h"
#include "evidence/host.h"

struct rp_job_place {
	enum rp_job_view network, files;
	struct rp_phrase root; /* goes before a path to make it the job's; empty if it is already */
};

/*
 * Calls @look in a thread of its own, and waits for it. Only such a thread may call the functions
 * below, because they cannot be undone. Returns 0 or a negative errno.
 */
int rp_run_apart(void *(*look)(void *context), void *context);

/* Call these two in this order. Each enters what it may, and records that in @place. */
void rp_job_enter_network(uint64_t pid, struct rp_job_place *place);
void rp_job_enter_files(uint64_t pid, struct rp_job_place *place);

struct rp_job_user {
	struct rp_maybe uid, gid;
	RP_LIST(uint32_t) groups;
};

/* Call it before rp_job_enter_files(). The caller frees the groups. */
struct rp_job_user rp_job_user(uint64_t pid);

/* Files are then opened as @user, if this process has the right to do that. */
void rp_job_assume_user(const struct rp_job_user *user);
