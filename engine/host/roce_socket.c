#include "host/roce_socket.h"

#include <errno.h>
#include <netinet/in.h>
#include <netinet/udp.h>
#include <unistd.h>

#include <linux/errqueue.h>
#include <linux/in6.h>

#include "host/socket.h"
#include "wire/build.h"

#define SEND_BUFFER_BYTES (1 << 20) /* a burst must fit */
#define SEND_TRIES	  4
#define QUOTE_BYTES	  16
#define CONTROL_BYTES	  128
#define OTHER_ERRORS_MAX  64

static void set(int fd, int level, int name, int value)
{
	setsockopt(fd, level, name, &value, sizeof(value));
}

/*
 * The ICRC covers the IPv4 ID. An unconnected socket that never fragments always sends ID 0. With
 * PROBE, an ICMP error about one path does not stop large frames on the others.
 */
static void set_ipv4_header(int fd, unsigned int netdev_index)
{
	set(fd, IPPROTO_IP, IP_MTU_DISCOVER, IP_PMTUDISC_PROBE);
	set(fd, IPPROTO_IP, IP_UNICAST_IF, (int)htonl(netdev_index));
	set(fd, IPPROTO_IP, IP_RECVERR, 1); /* or a drop in our own qdisc would be silent */
	set(fd, SOL_SOCKET, SO_NO_CHECK, 1);
}

static void set_ipv6_header(int fd, unsigned int netdev_index)
{
	set(fd, IPPROTO_IPV6, IPV6_MTU_DISCOVER, IPV6_PMTUDISC_PROBE);
	set(fd, IPPROTO_IPV6, IPV6_UNICAST_IF, (int)htonl(netdev_index));
	set(fd, IPPROTO_IPV6, IPV6_AUTOFLOWLABEL, 0);
	set(fd, IPPROTO_IPV6, IPV6_FLOWINFO_SEND, 1);
	set(fd, IPPROTO_IPV6, IPV6_RECVERR, 1);
}

static void set_class_and_hop_limit(struct rp_roce_socket *own, const struct rp_packet *pkt)
{
	int traffic_class = pkt->ip.dscp << 2 | pkt->ip.ecn;

	if (own->traffic_class == traffic_class && own->hop_limit == pkt->ip.hop_limit)
		return;
	own->traffic_class = traffic_class;
	own->hop_limit = pkt->ip.hop_limit;
	if (rp_gid_is_ipv4(&own->sgid)) {
		set(own->fd, IPPROTO_IP, IP_TOS, traffic_class);
		set(own->fd, IPPROTO_IP, IP_TTL, own->hop_limit);
	} else {
		set(own->fd, IPPROTO_IPV6, IPV6_TCLASS, traffic_class);
		set(own->fd, IPPROTO_IPV6, IPV6_UNICAST_HOPS, own->hop_limit);
	}
}

bool rp_roce_socket_fits(const struct rp_roce_socket *own, const struct rp_packet *pkt)
{
	return own->is_open && own->sport == pkt->udp.sport &&
	       rp_gid_equal(&own->sgid, &pkt->ip.src);
}

static int open_for(struct rp_roce_socket *own, const struct rp_packet *pkt,
		    unsigned int netdev_index)
{
	struct sockaddr_storage from;
	socklen_t bytes = rp_gid_to_sockaddr(&pkt->ip.src, pkt->udp.sport, netdev_index, &from);
	int failure;

	rp_roce_socket_close(own);
	own->fd = socket(from.ss_family, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
	if (own->fd < 0)
		return -errno;
	own->is_open = true;
	own->sgid = pkt->ip.src;
	own->sport = pkt->udp.sport;
	own->traffic_class = -1;
	if (from.ss_family == AF_INET6)
		set_ipv6_header(own->fd, netdev_index);
	else
		set_ipv4_header(own->fd, netdev_index);
	set(own->fd, IPPROTO_UDP, UDP_NO_CHECK6_TX, !own->has_ipv6_checksum);
	set(own->fd, SOL_SOCKET, SO_SNDBUF, SEND_BUFFER_BYTES);
	/* It follows a VRF, and kernels before 5.7 refuse it to an ordinary user. */
	set(own->fd, SOL_SOCKET, SO_BINDTOIFINDEX, (int)netdev_index);
	if (!bind(own->fd, (struct sockaddr *)&from, bytes))
		return 0;
	failure = -errno;
	rp_roce_socket_close(own);
	return failure;
}

int rp_roce_socket_try_port(const struct rp_path *path, unsigned int netdev_index)
{
	const struct rp_packet pkt = { .ip.src = path->sgid, .udp.sport = path->sport };
	struct rp_roce_socket own = { 0 };
	int failure = open_for(&own, &pkt, netdev_index);

	rp_roce_socket_close(&own);
	return failure;
}

static int send_frame(int fd, struct rp_packet *pkt, unsigned int netdev_index)
{
	uint8_t frame[RP_FRAME_MAX_BYTES];
	struct sockaddr_storage to;
	socklen_t bytes = rp_gid_to_sockaddr(&pkt->ip.dst, pkt->udp.dport, netdev_index, &to);

	if (to.ss_family == AF_INET6)
		((struct sockaddr_in6 *)&to)->sin6_flowinfo = htonl(pkt->ip.flow_label);
	pkt->ip.id = 0;
	if (!rp_frame_build(pkt, frame, sizeof(frame)))
		return -EMSGSIZE;
	if (sendto(fd, frame + pkt->bth_at, pkt->icrc_at + RP_ICRC_BYTES - pkt->bth_at, 0,
		   (struct sockaddr *)&to, bytes) < 0)
		return -errno;
	return 0;
}

int rp_roce_socket_prepare(struct rp_roce_socket *own, const struct rp_packet *pkt,
			   unsigned int netdev_index)
{
	int failure = 0;

	if (!rp_roce_socket_fits(own, pkt))
		failure = open_for(own, pkt, netdev_index);
	if (!failure)
		set_class_and_hop_limit(own, pkt);
	return failure;
}

int rp_roce_socket_send(struct rp_roce_socket *own, struct rp_packet *pkt,
			unsigned int netdev_index)
{
	int failure = rp_roce_socket_prepare(own, pkt, netdev_index);

	if (failure)
		return failure;
	/* Each ICMP error about an earlier frame fails one send. */
	for (int i = 0; i < SEND_TRIES; i++) {
		failure = send_frame(own->fd, pkt, netdev_index);
		if (!failure || failure == -EAGAIN || failure == -ENOBUFS || failure == -EPERM)
			break;
	}
	return failure;
}

/* Takes one message off the error queue. Our own kernel's errors are among them. */
static bool read_error_queue(const struct rp_roce_socket *own, struct rp_roce_error *error)
{
	uint8_t quote[QUOTE_BYTES];
	struct sockaddr_storage to;
	_Alignas(struct cmsghdr) uint8_t control[CONTROL_BYTES];
	struct iovec data = { quote, sizeof(quote) };
	struct msghdr message = { .msg_name = &to,
				  .msg_namelen = sizeof(to),
				  .msg_iov = &data,
				  .msg_iovlen = 1,
				  .msg_control = control,
				  .msg_controllen = sizeof(control) };
	ssize_t bytes = recvmsg(own->fd, &message, MSG_ERRQUEUE | MSG_DONTWAIT);
	const struct cmsghdr *header = CMSG_FIRSTHDR(&message);
	const struct sock_extended_err *cause;

	if (bytes < 0 || !header)
		return false;
	cause = (const void *)CMSG_DATA(header);
	*error = (struct rp_roce_error){ .sport = own->sport,
					 .psn = rp_quoted_psn(quote, (size_t)bytes) };
	if (cause->ee_origin != SO_EE_ORIGIN_ICMP && cause->ee_origin != SO_EE_ORIGIN_ICMP6)
		return true;
	error->icmp = (struct rp_icmp_error){
		.reason = rp_icmp_reason_of(rp_gid_is_ipv4(&own->sgid), cause->ee_type,
					    cause->ee_code),
		.type = cause->ee_type,
		.code = cause->ee_code,
		.mtu = cause->ee_info,
	};
	rp_gid_from_sockaddr((const struct sockaddr *)(cause + 1), &error->icmp.from);
	rp_gid_from_sockaddr((const struct sockaddr *)&to, &error->dgid);
	return true;
}

bool rp_roce_socket_next_error(const struct rp_roce_socket *own, struct rp_roce_error *error)
{
	for (int i = 0; i < OTHER_ERRORS_MAX && read_error_queue(own, error); i++)
		if (error->icmp.reason)
			return true;
	return false;
}

void rp_roce_socket_close(struct rp_roce_socket *own)
{
	if (own->is_open)
		close(own->fd);
	own->is_open = false;
}

bool rp_roce_socket_path_is_down(int failure)
{
	return failure == -ENETUNREACH || failure == -ENETDOWN || failure == -EHOSTUNREACH;
}
