#include "port/af_packet.h"

#include <linux/filter.h>
#include <linux/if_packet.h>
#include <sys/socket.h>

#include "host/process.h"
#include "wire/bytes.h"
#include "wire/packet.h"

#define SLOT_HEADER_BYTES 66 /* where the kernel puts the first byte of a frame */
#define SLOTS_WANTED	  4096
#define SLOTS_MIN	  16
#define RING_BYTES_MAX	  (32u << 20)
#define FD_SEARCH_LIMIT	  4096

uint32_t rp_af_packet_slot_payload(uint32_t slot_bytes)
{
	return slot_bytes > SLOT_HEADER_BYTES ? slot_bytes - SLOT_HEADER_BYTES : 0;
}

uint32_t rp_af_packet_slot(uint32_t mtu)
{
	uint32_t slot = 2048;

	while (rp_af_packet_slot_payload(slot) < mtu + RP_ETH_BYTES + RP_VLAN_BYTES)
		slot *= 2;
	return slot;
}

uint32_t rp_af_packet_slots(uint32_t slot_bytes, unsigned int queues)
{
	/* Every queue locks a receive and a transmit ring. */
	uint64_t ring_bytes = rp_min(RING_BYTES_MAX, rp_process_lockable_bytes() / 2 / queues);
	uint32_t slots = SLOTS_WANTED;

	while (slots > SLOTS_MIN && (uint64_t)slots * slot_bytes > ring_bytes)
		slots /= 2;
	return slots;
}

unsigned int rp_af_packet_sockets(unsigned int netdev_index, int *sockets, unsigned int room)
{
	unsigned int count = 0;

	for (int fd = 0; fd < FD_SEARCH_LIMIT && count < room; fd++) {
		struct sockaddr_ll name = { 0 };
		socklen_t bytes = sizeof(name);

		if (!getsockname(fd, (struct sockaddr *)&name, &bytes) &&
		    name.sll_family == AF_PACKET && name.sll_ifindex == (int)netdev_index)
			sockets[count++] = fd;
	}
	return count;
}

uint64_t rp_af_packet_take_drops(int socket)
{
	struct tpacket_stats stats = { 0 };
	socklen_t bytes = sizeof(stats);

	getsockopt(socket, SOL_PACKET, PACKET_STATISTICS, &stats, &bytes);
	return stats.tp_drops;
}

void rp_af_packet_listen(int socket, unsigned int netdev_index, const struct rp_mac *mac)
{
	struct packet_mreq request = {
		.mr_ifindex = (int)netdev_index,
		.mr_type = rp_mac_is_multicast(mac) ? PACKET_MR_MULTICAST : PACKET_MR_UNICAST,
		.mr_alen = sizeof(*mac),
	};

	memcpy(request.mr_address, mac, sizeof(*mac));
	setsockopt(socket, SOL_PACKET, PACKET_ADD_MEMBERSHIP, &request, sizeof(request));
}

void rp_af_packet_filter(int socket, const struct rp_mac *one, const struct rp_mac *other)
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

	setsockopt(socket, SOL_SOCKET, SO_ATTACH_FILTER, &program, sizeof(program));
}
