/* What this process is allowed to do, and a source of numbers that no other process has. */
#pragma once

#include <linux/capability.h>

#include "base/util.h"

/* @capability is CAP_NET_RAW or the like. */
bool rp_process_has_capability(unsigned int capability);

/* True if file capabilities or a set-ID bit gave it more rights than its user has. */
bool rp_process_is_elevated(void);

/* How much memory it may lock. */
uint64_t rp_process_lockable_bytes(void);

uint64_t rp_process_entropy(void);
