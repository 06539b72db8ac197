#include "host/echo.h"

#include <errno.h>
#include <netinet/in.h>
#include <unistd.h>

#include "host/process.h"
#include "host/socket.h"
#include "wire/build.h"
#include "wire/field.h"
#include "wire/icmp.h"

#define ICMP_BYTES   8
#define STRAYS_MAX   64 /* ICMP errors, and on a raw socket the peer's other ICMP */
#define BUFFER_BYTES (1 << 20)

static void set(int fd, int level, int name, int value)
{
	setsockopt(fd, level, name, &value, sizeof(value));
}

static int open_socket(const struct rp_path *path, unsigned int netdev_index, int type,
		       int protocol)
{
	struct sockaddr_storage from;
	socklen_t bytes = rp_gid_to_sockaddr(&path->sgid, 0, netdev_index, &from);
	int fd;

	if (!rp_gid_is_zero(&path->dgid))
		return rp_path_socket(path, netdev_index, type, protocol, 0);
	fd = socket(from.ss_family, type | SOCK_CLOEXEC, protocol);
	if (fd < 0)
		return -1;
	set(fd, IPPROTO_IP, IP_TOS, path->dscp << 2);
	set(fd, IPPROTO_IPV6, IPV6_TCLASS, path->dscp << 2);
	set(fd, SOL_SOCKET, SO_BINDTOIFINDEX, (int)netdev_index);
	if (!bind(fd, (struct sockaddr *)&from, bytes))
		return fd;
	close(fd);
	return -1;
}

bool rp_echo_open(struct rp_echo *echo, const struct rp_path *path, unsigned int netdev_index)
{
	bool ipv4 = rp_gid_is_ipv4(&path->sgid);
	int protocol = ipv4 ? IPPROTO_ICMP : IPPROTO_ICMPV6;
	struct rp_packet pkt;

	rp_path_ip(path, &pkt);
	*echo = (struct rp_echo){
		.fd = open_socket(path, netdev_index, SOCK_DGRAM, protocol),
		.path = *path,
		.netdev_index = netdev_index,
		.ipv4 = ipv4,
		.header_bytes = rp_headers_bytes(pkt.headers),
		.token = rp_process_entropy(),
	};
	echo->raw = echo->fd < 0;
	if (echo->raw)
		echo->fd = open_socket(path, netdev_index, SOCK_RAW, protocol);
	if (echo->fd < 0)
		return false;
	set(echo->fd, SOL_SOCKET, SO_RCVBUF, BUFFER_BYTES);
	set(echo->fd, IPPROTO_IP, IP_MTU_DISCOVER, IP_PMTUDISC_PROBE);
	set(echo->fd, IPPROTO_IPV6, IPV6_MTU_DISCOVER, IPV6_PMTUDISC_PROBE);
	return true;
}

void rp_echo_close(struct rp_echo *echo)
{
	close(echo->fd);
	echo->fd = -1;
}

/* The builder has the checksum, which a raw IPv4 socket leaves to us. */
int rp_echo_send_to(const struct rp_echo *echo, const struct rp_gid *peer, uint32_t id,
		    uint32_t frame_bytes)
{
	struct sockaddr_storage to;
	socklen_t to_bytes = rp_gid_to_sockaddr(peer, 0, echo->netdev_index, &to);
	uint32_t least = echo->header_bytes + ICMP_BYTES + sizeof(echo->token) + sizeof(id);
	uint32_t icmp_bytes = (uint32_t)rp_max(frame_bytes, least) - echo->header_bytes;
	uint8_t frame[RP_FRAME_MAX_BYTES], payload[RP_FRAME_MAX_BYTES] = { 0 };
	const uint8_t *icmp;
	struct rp_packet pkt;

	memcpy(payload, &echo->token, sizeof(echo->token));
	memcpy(payload + sizeof(echo->token), &id, sizeof(id));
	rp_icmp_echo(&echo->path, 0, 0, &pkt);
	pkt.ip.dst = *peer;
	pkt.payload = payload;
	pkt.payload_bytes = icmp_bytes - ICMP_BYTES;
	if (!rp_frame_build(&pkt, frame, sizeof(frame)))
		return -EMSGSIZE;
	icmp = frame + rp_headers_bytes(pkt.headers) - ICMP_BYTES;
	/* An ICMP error about an earlier echo fails the next call, whatever that is. */
	for (int i = 0; i < 2; i++)
		if (sendto(echo->fd, icmp, icmp_bytes, MSG_DONTWAIT, (struct sockaddr *)&to,
			   to_bytes) >= 0)
			return 0;
	return -errno;
}

int rp_echo_send(const struct rp_echo *echo, uint32_t id, uint32_t frame_bytes)
{
	return rp_echo_send_to(echo, &echo->path.dgid, id, frame_bytes);
}

bool rp_echo_receive(const struct rp_echo *echo, uint32_t *id)
{
	uint8_t reply_type = echo->ipv4 ? RP_ICMP_ECHO_REPLY : RP_ICMPV6_ECHO_REPLY;

	for (int i = 0; i < STRAYS_MAX; i++) {
		uint8_t got[128] = { 0 };
		const uint8_t *icmp = got;

		if (recv(echo->fd, got, sizeof(got), MSG_DONTWAIT) < 0 && errno == EAGAIN)
			return false;
		if (echo->raw && echo->ipv4)
			icmp += 4 * (got[0] & 0x0f);
		if (icmp[0] != reply_type ||
		    memcmp(icmp + ICMP_BYTES, &echo->token, sizeof(echo->token)) != 0)
			continue;
		memcpy(id, icmp + ICMP_BYTES + sizeof(echo->token), sizeof(*id));
		return true;
	}
	return false;
}
