#include "host/closed_port.h"

#include <errno.h>
#include <poll.h>
#include <unistd.h>

#include "host/socket.h"

#define TRIES	2
#define WAIT_MS 200

struct rp_tries rp_closed_port_ask(const struct rp_path *path, unsigned int netdev_index)
{
	struct pollfd watch = { .fd = rp_path_socket(path, netdev_index, SOCK_DGRAM, 0,
						     RP_CLOSED_PORT) };
	struct rp_tries tries = { 0 };
	char byte = 0;

	if (watch.fd < 0)
		return tries;
	for (; !tries.answered && tries.asked < TRIES; tries.asked++)
		tries.answered = send(watch.fd, &byte, 1, 0) == 1 && poll(&watch, 1, WAIT_MS) > 0 &&
				 recv(watch.fd, &byte, 1, MSG_DONTWAIT) < 0 &&
				 errno == ECONNREFUSED;
	close(watch.fd);
	return tries;
}
