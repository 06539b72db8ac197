#include "host/socket_pool.h"

#include <errno.h>
#include <netinet/in.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <unistd.h>

#include "host/socket.h"
#include "wire/bytes.h"
#include "wire/field.h"

#define SOCKETS		 512
#define ICMP_BYTES	 8
#define MESSAGE_BYTES	 256
#define OTHER_EVENTS_MAX 64

/* What an event names, beside the index of a socket. */
enum source {
	RAW_IPV4 = SOCKETS,
	RAW_IPV6,
};

struct rp_socket_pool {
	int epoll_fd;
	int raw_ipv4_fd, raw_ipv6_fd; /* -1 without CAP_NET_RAW */
	uint32_t count, capacity;
	uint64_t sends;
	uint16_t ports[SOCKETS];
	uint64_t last_sends[SOCKETS];
	struct rp_roce_socket sockets[SOCKETS];
};

static void watch(const struct rp_socket_pool *pool, int fd, uint32_t events, uint32_t source)
{
	struct epoll_event event = { .events = events, .data.u32 = source };

	epoll_ctl(pool->epoll_fd, EPOLL_CTL_ADD, fd, &event);
}

static int open_raw(const struct rp_socket_pool *pool, int family, int protocol, enum source source)
{
	int fd = socket(family, SOCK_RAW | SOCK_CLOEXEC | SOCK_NONBLOCK, protocol);

	if (fd >= 0)
		watch(pool, fd, EPOLLIN, source);
	return fd;
}

struct rp_socket_pool *rp_socket_pool_open_limited(uint32_t sockets)
{
	struct rp_socket_pool *pool = calloc(1, sizeof(*pool));

	if (!pool)
		return NULL;
	pool->epoll_fd = epoll_create1(EPOLL_CLOEXEC);
	if (pool->epoll_fd < 0) {
		free(pool);
		return NULL;
	}
	pool->raw_ipv4_fd = -1;
	pool->raw_ipv6_fd = -1;
	pool->capacity = (uint32_t)rp_min(rp_max(sockets, 1), SOCKETS);
	return pool;
}

struct rp_socket_pool *rp_socket_pool_open(bool has_ipv6_checksums)
{
	struct rp_socket_pool *pool = rp_socket_pool_open_limited(SOCKETS);
	struct rp_roce_socket *own;

	if (!pool)
		return NULL;
	pool->raw_ipv4_fd = open_raw(pool, AF_INET, IPPROTO_ICMP, RAW_IPV4);
	pool->raw_ipv6_fd = open_raw(pool, AF_INET6, IPPROTO_ICMPV6, RAW_IPV6);
	RP_FOR_EACH(own, pool->sockets)
		own->has_ipv6_checksum = has_ipv6_checksums;
	return pool;
}

void rp_socket_pool_release(struct rp_socket_pool *pool)
{
	for (uint32_t i = 0; i < pool->count; i++)
		rp_roce_socket_close(&pool->sockets[i]);
	pool->count = 0;
}

void rp_socket_pool_close(struct rp_socket_pool *pool)
{
	if (!pool)
		return;
	rp_socket_pool_release(pool);
	if (pool->raw_ipv4_fd >= 0)
		close(pool->raw_ipv4_fd);
	if (pool->raw_ipv6_fd >= 0)
		close(pool->raw_ipv6_fd);
	close(pool->epoll_fd);
	free(pool);
}

/* Gives pool->count if no socket has had that port. */
static uint32_t find_port(const struct rp_socket_pool *pool, uint16_t port)
{
	uint32_t index = 0;

	while (index < pool->count && pool->ports[index] != port)
		index++;
	return index;
}

static uint32_t longest_idle(const struct rp_socket_pool *pool)
{
	uint32_t index = 0;

	for (uint32_t i = 1; i < pool->count; i++)
		if (pool->last_sends[i] < pool->last_sends[index])
			index = i;
	return index;
}

static uint32_t place_for(struct rp_socket_pool *pool, uint16_t port)
{
	uint32_t index = find_port(pool, port);

	if (index == pool->capacity)
		index = longest_idle(pool);
	else if (index == pool->count)
		pool->count++;
	pool->ports[index] = port;
	pool->last_sends[index] = ++pool->sends;
	return index;
}

bool rp_socket_pool_holds(const struct rp_socket_pool *pool, const struct rp_packet *pkt)
{
	uint32_t index = find_port(pool, pkt->udp.sport);

	return index < pool->count && rp_roce_socket_fits(&pool->sockets[index], pkt);
}

/* Returns the socket's place, or a negative errno. */
static int open_socket(struct rp_socket_pool *pool, const struct rp_packet *pkt,
		       unsigned int netdev_index)
{
	uint32_t index = place_for(pool, pkt->udp.sport);
	struct rp_roce_socket *own = &pool->sockets[index];
	bool is_new = !rp_roce_socket_fits(own, pkt);
	int failure = rp_roce_socket_prepare(own, pkt, netdev_index);

	if (failure)
		return failure;
	/* An error is always reported, and whatever else comes to the port is not wanted. */
	if (is_new)
		watch(pool, own->fd, 0, index);
	return (int)index;
}

void rp_socket_pool_prepare(struct rp_socket_pool *pool, const struct rp_packet *pkt,
			    unsigned int netdev_index)
{
	open_socket(pool, pkt, netdev_index);
}

static int send_once(struct rp_socket_pool *pool, struct rp_packet *pkt, unsigned int netdev_index)
{
	int index = open_socket(pool, pkt, netdev_index);

	if (index < 0)
		return index;
	return rp_roce_socket_send(&pool->sockets[index], pkt, netdev_index);
}

int rp_socket_pool_send(struct rp_socket_pool *pool, struct rp_packet *pkt,
			unsigned int netdev_index)
{
	int failure = send_once(pool, pkt, netdev_index);

	if (failure != -EMFILE && failure != -EAGAIN)
		return failure;
	/* Frames that wait for a dead neighbour fill a socket, and would hold up all other peers.
	 */
	if (failure == -EAGAIN)
		rp_roce_socket_close(&pool->sockets[find_port(pool, pkt->udp.sport)]);
	else
		rp_socket_pool_release(pool);
	return send_once(pool, pkt, netdev_index);
}

int rp_socket_pool_fd(const struct rp_socket_pool *pool)
{
	return pool->epoll_fd;
}

/* An IPv4 message begins with its IP header, and an IPv6 one does not. */
static bool read_raw(int fd, enum rp_header family, struct rp_roce_error *error)
{
	uint8_t message[MESSAGE_BYTES] = { 0 };
	struct sockaddr_storage from = { 0 };
	socklen_t from_bytes = sizeof(from);
	ssize_t bytes =
		recvfrom(fd, message, sizeof(message), 0, (struct sockaddr *)&from, &from_bytes);
	struct rp_packet pkt = { .headers = RP_BIT(family) | RP_BIT(RP_ICMP) };
	const uint8_t *icmp = message;

	if (family == RP_IPV4)
		icmp += 4 * (message[0] & 0x0f);
	if (bytes < icmp - message + ICMP_BYTES)
		return false;
	rp_gid_from_sockaddr((const struct sockaddr *)&from, &pkt.ip.src);
	pkt.icmp.type = icmp[0];
	pkt.icmp.code = icmp[1];
	pkt.icmp.rest = (uint32_t)rp_load_be(icmp + 4, 4);
	pkt.payload = icmp + ICMP_BYTES;
	pkt.payload_bytes = (uint32_t)(message + bytes - pkt.payload);
	return rp_roce_error_parse(&pkt, error);
}

static bool has_port(const struct rp_socket_pool *pool, uint16_t port)
{
	uint32_t index = find_port(pool, port);

	return index < pool->count && pool->sockets[index].is_open;
}

/* A raw socket gets the same error with a fuller quote, so then this copy is dropped. */
static bool read_socket(const struct rp_socket_pool *pool, uint32_t index,
			struct rp_roce_error *error)
{
	const struct rp_roce_socket *own = &pool->sockets[index];
	socklen_t bytes = sizeof(int);
	int pending;

	if (!rp_roce_socket_next_error(own, error)) {
		getsockopt(own->fd, SOL_SOCKET, SO_ERROR, &pending, &bytes); /* this clears it */
		return false;
	}
	if (rp_gid_is_ipv4(&own->sgid))
		return pool->raw_ipv4_fd < 0;
	return pool->raw_ipv6_fd < 0;
}

static bool read_source(const struct rp_socket_pool *pool, uint32_t source,
			struct rp_roce_error *error)
{
	if (source == RAW_IPV4)
		return read_raw(pool->raw_ipv4_fd, RP_IPV4, error) && has_port(pool, error->sport);
	if (source == RAW_IPV6)
		return read_raw(pool->raw_ipv6_fd, RP_IPV6, error) && has_port(pool, error->sport);
	return read_socket(pool, source, error);
}

bool rp_socket_pool_next_error(struct rp_socket_pool *pool, struct rp_roce_error *error)
{
	struct epoll_event event;

	for (int i = 0; i < OTHER_EVENTS_MAX && epoll_wait(pool->epoll_fd, &event, 1, 0) > 0; i++)
		if (read_source(pool, event.data.u32, error))
			return true;
	return false;
}
