/* What this process is allowed to do, and a source of numbers that no other process has. */
#pragma once

#include <linux/capability.h>

#include "evidence/host.h"

/* @capability is CAP_NET_RAW or the like. */
bool rp_process_has_capability(unsigned int capability);

/* True if file capabilities or a set-ID bit gave it more rights than its user has. */
bool rp_process_is_elevated(void);

/* Whether it may read and write that device file. */
enum rp_access rp_process_access(const char *file);

/* Fills in the name, rights and limits of process->pid, or of this one. False if there is none. */
bool rp_process_describe(struct rp_host_process *process);

/* How much memory it may lock. */
uint64_t rp_process_lockable_bytes(void);

struct rp_thread_usage {
	uint64_t cpu_ns;
	uint64_t preemptions;
};

/* Of the calling thread, since it began. */
struct rp_thread_usage rp_thread_usage(void);

uint64_t rp_process_entropy(void);
