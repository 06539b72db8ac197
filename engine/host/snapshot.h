/* Taking a snapshot of this host. It needs no root, sends no frame and changes nothing. */
#pragma once

#include "base/error.h"
#include "evidence/host.h"

/* Fills in @host. Only question and process.pid may be set. Free it after a failure too. */
int rp_snapshot_take(struct rp_host *host, struct rp_error *err);

/* Records what the counters of @port, or with NULL of all, do in that time or until a stop. */
void rp_snapshot_watch(struct rp_host *host, const struct rp_host_port *port, uint64_t ns);

/* The parts of a snapshot. Each returns 0 or a negative errno. */
int rp_snapshot_network(struct rp_host *host);
int rp_snapshot_routes(struct rp_host *host);
int rp_snapshot_rules(struct rp_host *host);
int rp_snapshot_ports(struct rp_host *host);
int rp_snapshot_lookups(struct rp_host *host); /* after the ports */

/* Adds what only libibverbs knows of the ports. It loads our providers, so call it from our files.
 */
void rp_snapshot_verbs(struct rp_host *host);
