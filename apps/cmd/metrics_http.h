/* Answers the requests of the metrics server with libmicrohttpd. It is for one thread. */
#pragma once

#include <microhttpd.h>

#include "cmd/metrics_bodies.h"
#include "cmd/metrics_clients.h"

struct metrics_http {
	struct metrics_bodies bodies;
	struct metrics_clients clients;
};

/* A daemon on epoll with no thread and no listening socket, or NULL. @http must outlive it. */
struct MHD_Daemon *metrics_http_start(struct metrics_http *http);
