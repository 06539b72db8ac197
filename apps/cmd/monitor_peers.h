/* The peers that monitor probes from this host alone, and their reload after SIGHUP. */
#pragma once

#include "cli/options.h"
#include "cmd/monitor_log.h"

struct monitor_peers;

/* Gives @watch the peers of @opt, if it has any. NULL without memory. */
struct monitor_peers *monitor_peers_open(const struct options *opt, struct rp_watch *watch,
					 struct monitor_log *log);

/* Begins a reload if one is requested, and takes one that has ended. It never waits. */
void monitor_peers_tend(struct monitor_peers *peers);

/* @peers may be NULL. */
void monitor_peers_close(struct monitor_peers *peers);
