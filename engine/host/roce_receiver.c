#include "host/roce_receiver.h"

#include <netinet/in.h>
#include <netinet/udp.h>
#include <stdio.h>
#include <sys/un.h>
#include <unistd.h>

#include <linux/sock_diag.h>

#include "base/time.h"
#include "host/socket.h"
#include "wire/build.h"
#include "wire/parse.h"

#define BUFFER_BYTES	    (4 << 20)
#define SHARED_BUFFER_BYTES (16 << 20) /* for all peers */
#define CONTROL_BYTES	    128

static void set(int fd, int level, int name, int value)
{
	setsockopt(fd, level, name, &value, sizeof(value));
}

static int bind_or_close(int fd, const void *name, socklen_t bytes)
{
	int failure;

	if (!bind(fd, name, bytes))
		return fd;
	failure = -errno;
	close(fd);
	return failure;
}

/* A second receiver would take the answers of the first, which would report them as lost. */
static int take_lock(const struct rp_gid *address)
{
	struct sockaddr_un name = { .sun_family = AF_UNIX };
	int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);

	if (fd < 0)
		return -errno;
	snprintf(name.sun_path + 1, sizeof(name.sun_path) - 1, "rdmapkt-receiver-%s",
		 rp_gid_text(address).s);
	return bind_or_close(fd, &name, sizeof(name));
}

/* An rdmapkt on DPDK holds the port too. The socket that names the netdev gets the datagrams. */
static int bind_port(const struct rp_gid *address, unsigned int netdev_index)
{
	struct sockaddr_storage name;
	socklen_t bytes = rp_gid_to_sockaddr(address, RP_ROCE_UDP_PORT, netdev_index, &name);
	int fd = socket(name.ss_family, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);

	if (fd < 0)
		return -errno;
	set(fd, SOL_SOCKET, SO_REUSEADDR, 1);
	set(fd, SOL_SOCKET, SO_BINDTOIFINDEX, (int)netdev_index);
	set(fd, SOL_SOCKET, SO_RCVBUF, BUFFER_BYTES);
	set(fd, IPPROTO_UDP, UDP_NO_CHECK6_RX, 1);
	if (name.ss_family == AF_INET) {
		set(fd, IPPROTO_IP, IP_RECVTOS, 1);
		set(fd, IPPROTO_IP, IP_RECVTTL, 1);
	} else {
		set(fd, IPPROTO_IPV6, IPV6_RECVTCLASS, 1);
		set(fd, IPPROTO_IPV6, IPV6_RECVHOPLIMIT, 1);
	}
	return bind_or_close(fd, &name, bytes);
}

/* The first size is cut to net.core.rmem_max, and the second needs CAP_NET_ADMIN. */
static void prepare_for_all_peers(int fd)
{
	set(fd, SOL_SOCKET, SO_RCVBUF, SHARED_BUFFER_BYTES);
	set(fd, SOL_SOCKET, SO_RCVBUFFORCE, SHARED_BUFFER_BYTES);
	set(fd, SOL_SOCKET, SO_TIMESTAMPNS, 1);
}

int rp_roce_receiver_open(struct rp_roce_receiver *receiver, const struct rp_path *path,
			  unsigned int netdev_index, struct rp_error *err)
{
	receiver->path = *path;
	receiver->lock_fd = take_lock(&path->sgid);
	if (receiver->lock_fd == -EADDRINUSE)
		return rp_fail(err, EBUSY,
			       "Another trace is running from %s. Without an RDMA device, only one "
			       "can hear the answers. Wait until it has ended.",
			       rp_gid_text(&path->sgid).s);
	if (receiver->lock_fd < 0)
		return rp_fail(err, -receiver->lock_fd,
			       "No socket could be opened (%s). Check 'ulimit -n'.",
			       strerror(-receiver->lock_fd));
	receiver->fd = bind_port(&path->sgid, netdev_index);
	if (receiver->fd >= 0) {
		if (rp_gid_is_zero(&path->dgid))
			prepare_for_all_peers(receiver->fd);
		return 0;
	}
	close(receiver->lock_fd);
	return rp_fail(
		err, -receiver->fd,
		"The answers would come to UDP port 4791 of %s, which cannot be opened (%s). "
		"If an RDMA device has that port, name the device with -d.",
		rp_gid_text(&path->sgid).s, strerror(-receiver->fd));
}

void rp_roce_receiver_close(struct rp_roce_receiver *receiver)
{
	close(receiver->fd);
	close(receiver->lock_fd);
}

static bool listens_to(const struct rp_roce_receiver *receiver, const struct rp_gid *peer)
{
	return rp_gid_is_zero(&receiver->path.dgid) || rp_gid_equal(peer, &receiver->path.dgid);
}

static uint16_t port_of(const struct sockaddr_storage *address)
{
	if (address->ss_family == AF_INET)
		return ntohs(((const struct sockaddr_in *)address)->sin_port);
	return ntohs(((const struct sockaddr_in6 *)address)->sin6_port);
}

static bool is_control(const struct cmsghdr *header, int level, int type)
{
	return header->cmsg_level == level && header->cmsg_type == type;
}

/* IP_TOS comes as a byte, and the others as an int. */
static uint8_t byte_of(const struct cmsghdr *header)
{
	int value;

	if (header->cmsg_len < CMSG_LEN(sizeof(value)))
		return *CMSG_DATA(header);
	memcpy(&value, CMSG_DATA(header), sizeof(value));
	return (uint8_t)value;
}

static void read_control(struct rp_roce_receiver *receiver, const struct cmsghdr *header,
			 struct rp_path *back)
{
	struct timespec stamp;

	if (is_control(header, IPPROTO_IP, IP_TOS) ||
	    is_control(header, IPPROTO_IPV6, IPV6_TCLASS)) {
		back->dscp = byte_of(header) >> 2;
		back->ecn = byte_of(header) & RP_ECN_CE;
	}
	if (is_control(header, IPPROTO_IP, IP_TTL) ||
	    is_control(header, IPPROTO_IPV6, IPV6_HOPLIMIT))
		back->hop_limit = byte_of(header);
	if (is_control(header, SOL_SOCKET, SCM_TIMESTAMPNS)) {
		memcpy(&stamp, CMSG_DATA(header), sizeof(stamp));
		receiver->arrived_ns = (uint64_t)stamp.tv_sec * RP_SECOND + (uint64_t)stamp.tv_nsec;
	}
}

/* The parser reads whole frames, so the datagram gets its headers back. */
static void parse_datagram(struct rp_roce_receiver *receiver, const struct rp_path *back,
			   const struct iovec *datagram, struct rp_packet *pkt)
{
	size_t frame_bytes;

	rp_path_ip(back, pkt);
	pkt->headers |= RP_BIT(RP_UDP);
	pkt->udp.sport = back->sport;
	pkt->udp.dport = RP_ROCE_UDP_PORT;
	pkt->payload = datagram->iov_base;
	pkt->payload_bytes = (uint32_t)datagram->iov_len;
	frame_bytes = rp_frame_build(pkt, receiver->frame, sizeof(receiver->frame));
	if (rp_frame_parse(receiver->frame, frame_bytes, pkt) || !rp_packet_has(pkt, RP_BTH))
		pkt->headers = 0;
}

bool rp_roce_receiver_receive(struct rp_roce_receiver *receiver, struct rp_packet *pkt)
{
	uint8_t payload[RP_FRAME_MAX_BYTES];
	_Alignas(struct cmsghdr) uint8_t control[CONTROL_BYTES];
	struct iovec data = { payload, sizeof(payload) };
	struct sockaddr_storage from;
	struct msghdr message = { .msg_name = &from,
				  .msg_namelen = sizeof(from),
				  .msg_iov = &data,
				  .msg_iovlen = 1,
				  .msg_control = control,
				  .msg_controllen = sizeof(control) };
	ssize_t bytes = recvmsg(receiver->fd, &message, 0);
	struct rp_path back = { .dgid = receiver->path.sgid };

	if (bytes < 0)
		return false;
	pkt->headers = 0;
	rp_gid_from_sockaddr((const struct sockaddr *)&from, &back.sgid);
	if (!listens_to(receiver, &back.sgid))
		return true;
	back.sport = port_of(&from);
	receiver->arrived_ns = rp_time_ns(CLOCK_REALTIME);
	for (struct cmsghdr *header = CMSG_FIRSTHDR(&message); header;
	     header = CMSG_NXTHDR(&message, header))
		read_control(receiver, header, &back);
	data.iov_len = (size_t)bytes;
	parse_datagram(receiver, &back, &data, pkt);
	return true;
}

uint64_t rp_roce_receiver_drops(const struct rp_roce_receiver *receiver)
{
	uint32_t figures[SK_MEMINFO_VARS] = { 0 };
	socklen_t bytes = sizeof(figures);

	getsockopt(receiver->fd, SOL_SOCKET, SO_MEMINFO, figures, &bytes);
	return figures[SK_MEMINFO_DROPS];
}
