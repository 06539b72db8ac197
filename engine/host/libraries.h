/* Which of the loaded libraries a poll loop can run. DPDK loads every driver that is installed. */
#pragma once

#include "base/list.h"

/* All zeros is an empty set. */
struct rp_libraries {
	RP_LIST(const void *) list;
	bool is_incomplete; /* memory ran out */
};

/* Adds the program or library that holds @address, and the libraries that it is linked with. */
void rp_libraries_add_at(struct rp_libraries *set, const void *address);

/* The same for each library whose path contains @part. */
void rp_libraries_add_named(struct rp_libraries *set, const char *part);

/* True only if @address is known to lie in a library that is not in @set. */
bool rp_libraries_exclude(const struct rp_libraries *set, const void *address);

void rp_libraries_free(struct rp_libraries *set);
