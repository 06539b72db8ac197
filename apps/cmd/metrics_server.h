/* Serves /metrics for Prometheus, from a thread of its own that takes no signals. */
#pragma once

#include <sys/socket.h>

#include "base/error.h"
#include "monitor/figures.h"

struct metrics_server;

/* NULL on failure. Until the first publication, it serves figures of all zeros. */
struct metrics_server *metrics_server_open(const struct sockaddr *address, socklen_t bytes,
					   struct rp_error *err);

/*
 * Copies @figures, and never waits for a scraper or for rendering. Without memory, the figures
 * before them stay. Only one thread may call it.
 */
void metrics_server_publish(struct metrics_server *server, const struct rp_figures *figures);

/* @server may be NULL. */
void metrics_server_close(struct metrics_server *server);
