#include "host/closed_port.h"

#include <netinet/in.h>
#include <poll.h>
#include <unistd.h>

#include "host/netdev.h"

#define TRIES	2
#define WAIT_MS 200

struct rp_tries rp_closed_port_ask(const struct rp_path *path, unsigned int netdev_index)
{
	struct sockaddr_storage from, to;
	socklen_t bytes = rp_gid_to_sockaddr(&path->sgid, 0, netdev_index, &from);
	struct pollfd watch = { .fd = socket(from.ss_family, SOCK_DGRAM | SOCK_CLOEXEC, 0) };
	int traffic_class = path->dscp << 2;
	struct rp_tries tries = { 0 };
	char byte = 0;

	if (watch.fd < 0)
		return tries;
	rp_gid_to_sockaddr(&path->dgid, RP_CLOSED_PORT, netdev_index, &to);
	setsockopt(watch.fd, IPPROTO_IP, IP_TOS, &traffic_class, sizeof(traffic_class));
	setsockopt(watch.fd, IPPROTO_IPV6, IPV6_TCLASS, &traffic_class, sizeof(traffic_class));
	if (!bind(watch.fd, (struct sockaddr *)&from, bytes) &&
	    !connect(watch.fd, (struct sockaddr *)&to, bytes))
		for (; !tries.answered && tries.asked < TRIES; tries.asked++)
			tries.answered =
				send(watch.fd, &byte, 1, 0) == 1 && poll(&watch, 1, WAIT_MS) > 0 &&
				recv(watch.fd, &byte, 1, MSG_DONTWAIT) < 0 && errno == ECONNREFUSED;
	close(watch.fd);
	return tries;
}
