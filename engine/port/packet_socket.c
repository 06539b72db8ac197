#include "port/packet_socket.h"

#include <linux/if_packet.h>
#include <sys/socket.h>

uint64_t rp_packet_socket_drops(int fd)
{
	struct tpacket_stats since_last = { 0 };
	socklen_t bytes = sizeof(since_last);

	getsockopt(fd, SOL_PACKET, PACKET_STATISTICS, &since_last, &bytes);
	return since_last.tp_drops;
}

void rp_packet_socket_listen_to_all(int fd, const struct rp_netdev *netdev)
{
	struct packet_mreq request = { .mr_ifindex = (int)netdev->index,
				       .mr_type = PACKET_MR_PROMISC };
	int unused = 0;

	setsockopt(fd, SOL_SOCKET, SO_DETACH_FILTER, &unused, sizeof(unused));
	setsockopt(fd, SOL_PACKET, PACKET_ADD_MEMBERSHIP, &request, sizeof(request));
}

void rp_packet_socket_listen(int fd, const struct rp_netdev *netdev, const struct rp_mac *mac)
{
	struct packet_mreq request = {
		.mr_ifindex = (int)netdev->index,
		.mr_type = rp_mac_is_multicast(mac) ? PACKET_MR_MULTICAST : PACKET_MR_UNICAST,
		.mr_alen = sizeof(*mac),
	};

	memcpy(request.mr_address, mac, sizeof(*mac));
	setsockopt(fd, SOL_PACKET, PACKET_ADD_MEMBERSHIP, &request, sizeof(request));
}
