#include "port/af_packet.h"

#include <errno.h>
#include <linux/filter.h>
#include <linux/if_packet.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

#include "host/memory.h"
#include "host/process.h"
#include "port/clock.h"
#include "port/compat.h"
#include "wire/bytes.h"
#include "wire/packet.h"

#define SLOT_HEADER_BYTES 66 /* where the kernel puts the first byte of a frame */
#define SLOTS_WANTED	  4096
#define SLOTS_MIN	  128
#define LINK_TIMEOUT_NS	  (100 * RP_US)
#define RING_BYTES_MAX	  (32u << 20)
#define FD_SEARCH_LIMIT	  4096

uint32_t rp_af_packet_slot_payload(uint32_t slot_bytes)
{
	return (uint32_t)rp_excess(slot_bytes, SLOT_HEADER_BYTES);
}

uint32_t rp_af_packet_slot(uint32_t mtu)
{
	uint32_t slot = 2048;

	while (rp_af_packet_slot_payload(slot) < mtu + RP_ETH_BYTES + RP_VLAN_BYTES)
		slot *= 2;
	return slot;
}

uint32_t rp_af_packet_slots(uint32_t slot_bytes, unsigned int queues, uint32_t wanted)
{
	/* Every queue locks a receive and a transmit ring. */
	uint64_t most_bytes = rp_min(RING_BYTES_MAX, rp_process_lockable_bytes() / 2 / queues);
	uint32_t slots = SLOTS_WANTED;

	if (wanted)
		slots = rte_align32pow2((uint32_t)rp_max(wanted, SLOTS_MIN));
	while (slots > SLOTS_MIN && (uint64_t)slots * slot_bytes > most_bytes)
		slots /= 2;
	return slots;
}

static bool receives_on(int fd, unsigned int netdev_index)
{
	struct sockaddr_ll name = { 0 };
	socklen_t bytes = sizeof(name);

	if (getsockname(fd, (struct sockaddr *)&name, &bytes))
		return false;
	return name.sll_family == AF_PACKET && name.sll_protocol &&
	       name.sll_ifindex == (int)netdev_index;
}

static int find_socket(unsigned int netdev_index, unsigned int queue)
{
	unsigned int found = 0;

	for (int fd = 0; fd < FD_SEARCH_LIMIT; fd++) {
		if (!receives_on(fd, netdev_index))
			continue;
		if (found == queue)
			return fd;
		found++;
	}
	return -1;
}

/* With no protocol it receives nothing. Like the driver's, it bypasses the qdisc. */
static int open_direct(unsigned int netdev_index)
{
	struct sockaddr_ll name = { .sll_family = AF_PACKET, .sll_ifindex = (int)netdev_index };
	int fd = socket(AF_PACKET, SOCK_RAW | SOCK_CLOEXEC, 0);
	int on = 1, result;

	if (fd < 0)
		return -1;
	result = setsockopt(fd, SOL_PACKET, PACKET_QDISC_BYPASS, &on, sizeof(on));
	if (!result)
		result = bind(fd, (struct sockaddr *)&name, sizeof(name));
	if (result) {
		close(fd);
		return -1;
	}
	return fd;
}

static size_t ring_bytes(const struct rp_af_packet *socket)
{
	return (size_t)socket->slot_bytes * socket->slots;
}

/* A mapping of our own would count as resident memory a second time. */
static bool map_rings(struct rp_af_packet *socket)
{
	size_t bytes = 2 * ring_bytes(socket);

	socket->rings = rp_memory_find_mapping(socket->fd, bytes);
	if (socket->rings)
		return true;
	socket->owns_mapping = true;
	socket->rings = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, socket->fd, 0);
	return socket->rings != MAP_FAILED;
}

struct rp_af_packet *rp_af_packet_adopt(const struct rp_netdev *netdev, unsigned int queue,
					uint32_t slot_bytes, uint32_t slots)
{
	struct rp_af_packet *socket = malloc(sizeof(*socket));

	if (!socket)
		return NULL;
	*socket = (struct rp_af_packet){
		.fd = find_socket(netdev->index, queue),
		.netdev = netdev,
		.slot_bytes = slot_bytes,
		.slots = slots,
	};
	if (!map_rings(socket)) {
		free(socket);
		return NULL;
	}
	socket->direct_fd = open_direct(netdev->index);
	return socket;
}

int rp_af_packet_join_fanout(struct rp_af_packet *socket, const struct rp_af_packet *first)
{
	const uint32_t mode = PACKET_FANOUT_HASH | PACKET_FANOUT_FLAG_ROLLOVER;
	uint32_t group = (mode | PACKET_FANOUT_FLAG_UNIQUEID) << 16;
	socklen_t bytes = sizeof(group);

	if (socket != first) {
		if (getsockopt(first->fd, SOL_PACKET, PACKET_FANOUT, &group, &bytes))
			return -errno;
		group = mode << 16 | (group & UINT16_MAX);
	}
	if (setsockopt(socket->fd, SOL_PACKET, PACKET_FANOUT, &group, bytes))
		return -errno;
	return 0;
}

void rp_af_packet_release(struct rp_af_packet *socket)
{
	if (!socket)
		return;
	if (socket->direct_fd >= 0)
		close(socket->direct_fd);
	if (socket->owns_mapping)
		munmap(socket->rings, 2 * ring_bytes(socket));
	free(socket);
}

bool rp_af_packet_send_one(struct rp_af_packet *socket, const uint8_t *frame, uint32_t bytes)
{
	return send(socket->direct_fd, frame, bytes, MSG_DONTWAIT) >= 0;
}

static volatile struct tpacket2_hdr *tx_slot(const struct rp_af_packet *socket, uint32_t index)
{
	return (void *)(socket->rings + ring_bytes(socket) +
			(size_t)(index % socket->slots) * socket->slot_bytes);
}

static bool is_unsent(const struct rp_af_packet *socket, uint32_t index)
{
	return tx_slot(socket, index)->tp_status == TP_STATUS_SEND_REQUEST;
}

/* The kernel skips a frame whose length is impossible. */
static bool discard_oldest(struct rp_af_packet *socket)
{
	for (uint32_t i = 0; i < socket->slots; i++) {
		uint32_t previous = socket->head + socket->slots - 1;

		if (is_unsent(socket, socket->head) && !is_unsent(socket, previous)) {
			tx_slot(socket, socket->head)->tp_len = INT32_MAX;
			return true;
		}
		socket->head = (socket->head + 1) % socket->slots;
	}
	return false;
}

unsigned int rp_af_packet_flush(struct rp_af_packet *socket, uint64_t timeout_ns)
{
	uint64_t refused_since = 0;
	unsigned int dropped = 0;
	ssize_t sent;

	while ((sent = send(socket->fd, NULL, 0, MSG_DONTWAIT))) {
		/* A veth refuses what its other end drops. That is not a drop by this host. */
		bool by_link = sent < 0 && errno == ENOBUFS && socket->netdev->software;
		uint64_t limit_ns = by_link ? LINK_TIMEOUT_NS : timeout_ns;
		uint64_t now = rp_now();

		if (sent < 0 && errno != ENOBUFS && errno != EAGAIN)
			break; /* the interface is down, and the driver has counted that */
		if (sent > 0 || !refused_since)
			refused_since = now;
		if (now - refused_since < limit_ns)
			continue;
		if (!discard_oldest(socket))
			break;
		if (by_link)
			refused_since = 0;
		else
			dropped++;
	}
	return dropped;
}

void rp_af_packet_filter(struct rp_af_packet *socket, const struct rp_mac *one,
			 const struct rp_mac *other)
{
	/* The last four bytes of a MAC tell hosts apart well enough; the caller checks all six. */
	struct sock_filter code[] = {
		BPF_STMT(BPF_LD | BPF_B | BPF_ABS, SKF_AD_OFF + SKF_AD_PKTTYPE),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, PACKET_OUTGOING, 5, 0),
		BPF_STMT(BPF_LD | BPF_B | BPF_ABS, 0),
		BPF_JUMP(BPF_JMP | BPF_JSET | BPF_K, 1, 4, 0),
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 2),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, (uint32_t)rp_load_be(one->bytes + 2, 4), 2, 0),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, (uint32_t)rp_load_be(other->bytes + 2, 4), 1,
			 0),
		BPF_STMT(BPF_RET | BPF_K, 0),
		BPF_STMT(BPF_RET | BPF_K, UINT32_MAX),
	};
	struct sock_fprog program = { .len = RP_COUNT(code), .filter = code };

	setsockopt(socket->fd, SOL_SOCKET, SO_ATTACH_FILTER, &program, sizeof(program));
}
