/* Keeps the names of a cluster's routers up to date, and never waits for DNS. */
#pragma once

#include "base/error.h"
#include "evidence/cluster.h"

struct rp_router_names;

/* Gives @cluster all names of @file at once. @file may be NULL. NULL after a failure. */
struct rp_router_names *rp_router_names_open(struct rp_cluster *cluster, const char *file,
					     bool uses_dns, struct rp_error *err);

/* Adds the answers that have come, and asks for the routers that are new. */
void rp_router_names_update(struct rp_router_names *names, uint64_t now_ns);

/* @names may be NULL. */
void rp_router_names_close(struct rp_router_names *names);
