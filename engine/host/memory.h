/* Keeps page faults out of the poll loops, without making more memory resident than they use. */
#pragma once

#include "host/libraries.h"

/* Gives later threads a small stack, since rp_memory_lock() faults in every stack whole. */
void rp_memory_limit_stacks(void);

/*
 * Faults in all memory except the libraries that are not in @used, and locks it if the process may.
 * Returns whether it is locked.
 */
bool rp_memory_lock(const struct rp_libraries *used);

/* Where the file of @fd is mapped with a length of @bytes, or NULL. */
void *rp_memory_find_mapping(int fd, size_t bytes);
