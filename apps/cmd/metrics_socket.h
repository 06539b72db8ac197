/* The listening socket of the metrics server. */
#pragma once

#include <sys/socket.h>

#include "base/error.h"

/* Returns a socket that does not block, or a negative errno. */
int metrics_socket_listen(const struct sockaddr *address, socklen_t bytes, struct rp_error *err);
