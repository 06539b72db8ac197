/* Finds the names of hops, in a file and by reverse DNS. One thread may use a finder. */
#pragma once

#include "base/error.h"
#include "evidence/trace.h"

#define RP_RESOLVER_THREADS_MAX 8

/* Adds every name of a file in the form of /etc/hosts. */
int rp_hop_names_read(struct rp_hop_names *names, const char *hosts_file, struct rp_error *err);

struct rp_name_finder;

/* @hosts_file has the form of /etc/hosts, and wins over DNS. It may be NULL. */
int rp_name_finder_open(struct rp_name_finder **finder, const char *hosts_file, bool uses_dns,
			struct rp_error *err);

/* Never waits for the resolver. It ignores a repeat, and the zero address of a silent hop. */
void rp_name_finder_ask(struct rp_name_finder *finder, const struct rp_gid *address);

/* True while an address lacks its answer. */
bool rp_name_finder_is_resolving(struct rp_name_finder *finder);

/*
 * Waits until every address has its answer, @wait_ns have passed or a stop is requested. Then it
 * adds the names that have been found, unless @names has them already.
 */
void rp_name_finder_collect(struct rp_name_finder *finder, uint64_t wait_ns,
			    struct rp_hop_names *names);

/* Never waits for the resolver. @finder may be NULL. */
void rp_name_finder_close(struct rp_name_finder *finder);
