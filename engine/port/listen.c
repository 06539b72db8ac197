/* Getting the frames that we want to the port, in whatever way its driver needs. */
#include "port/af_packet.h"
#include "port/packet_socket.h"
#include "port/queue.h"
#include "port/shared.h"
#include "port/sniffed.h"

#define STALE_BURSTS_MAX 256

/* The socket through which the kernel is asked for more frames; -1 if there is none. */
static int kernel_socket(const struct rp_port *port)
{
	if (port->shared)
		return port->shared->copies.fd;
	if (port->queues->socket)
		return port->queues->socket->fd;
	return -1;
}

static int listen_natively(struct rp_port *port, const struct rp_mac *mac,
			   const struct rp_mac *group, struct rp_error *err)
{
	struct rte_ether_addr address;

	memcpy(&address, mac, sizeof(*mac));
	if (group && rte_eth_allmulticast_enable(port->id))
		rte_eth_promiscuous_enable(port->id);
	if (rp_mac_equal(mac, &port->mac))
		return 0;
	if (!rte_eth_dev_mac_addr_add(port->id, &address, 0))
		return 0;
	if (!rte_eth_promiscuous_enable(port->id))
		return 0;
	return rp_fail(err, EPERM,
		       "%s refuses to receive frames for %s. Leave -B out, or trust this VF with "
		       "'ip link set PF vf N trust on'.",
		       port->device.name, rp_mac_text(mac).s);
}

int rp_port_listen(struct rp_port *port, const struct rp_mac *mac, const struct rp_mac *group,
		   struct rp_error *err)
{
	const struct rp_netdev *netdev = rp_device_socket_netdev(&port->device);
	int fd = kernel_socket(port);

	if (port->shared) {
		port->shared->steering.mac = *mac;
		rp_copies_filter(&port->shared->copies, &port->shared->steering);
	} else if (port->device.profile->on_a_bus) {
		return listen_natively(port, mac, group, err);
	}
	for (unsigned int i = 0; port->queues->socket && i < port->device.queues; i++)
		rp_af_packet_filter(port->queues[i].socket, mac, &port->mac);
	/* A veth passes everything, and would turn promiscuous if we asked it for a MAC. */
	if (fd < 0 || netdev->software)
		return 0;
	if (!rp_mac_equal(mac, &port->mac))
		rp_packet_socket_listen(fd, netdev, mac);
	if (group)
		rp_packet_socket_listen(fd, netdev, group);
	return 0;
}

void rp_port_listen_to_all(struct rp_port *port)
{
	if (port->shared) {
		port->shared->copies.takes_all = true;
		rp_packet_socket_listen_to_all(kernel_socket(port),
					       rp_device_socket_netdev(&port->device));
	} else if (port->device.profile->on_a_bus) {
		rte_eth_promiscuous_enable(port->id);
	}
	for (unsigned int i = 0; port->queues->socket && i < port->device.queues; i++)
		rp_packet_socket_listen_to_all(port->queues[i].socket->fd,
					       rp_device_socket_netdev(&port->device));
}

void rp_port_expect(struct rp_port *port, const struct rp_packet *sent, uint32_t ports)
{
	struct rp_match match = rp_match_answers(sent, ports);

	if (!port->shared)
		return;
	rp_steering_want(&port->shared->steering, &match);
	rp_copies_filter(&port->shared->copies, &port->shared->steering);
}

void rp_port_expect_roce(struct rp_port *port, const struct rp_roce_listener *qps)
{
	struct rp_packet sent;

	rp_path_bth(&qps->path, RP_CNP, &sent);
	if (port->sniffed)
		rp_sniffer_follow(port->sniffed->sniffer, qps);
	else
		rp_port_expect(port, &sent, 1);
}

/* The sniffer is judged by whether it sees what the kernel receives, and it cannot see the past. */
static void discard_waiting_frames(struct rp_queue *queue)
{
	struct rp_burst burst;

	for (int i = 0; i < STALE_BURSTS_MAX; i++) {
		if (!rp_queue_receive(queue, &burst))
			return;
		rp_burst_free(&burst);
	}
}

bool rp_port_sniff(struct rp_port *port, const struct rp_path *path, bool even_if_busy)
{
	struct rp_sniffer_config config = { .even_if_busy = even_if_busy,
					    .wants_timestamps = port->wants_timestamps };

	if (!port->device.has_sniffer || port->roce_rx.way != RP_ROCE_RX_BLOCKED)
		return true;
	port->sniffed = rp_sniffed_open(&port->device, config, &port->roce_rx);
	if (!port->sniffed)
		return port->roce_rx.way != RP_ROCE_RX_BLOCKED_BUSY;
	rp_sniffer_follow(port->sniffed->sniffer, &(struct rp_roce_listener){ .path = *path });
	discard_waiting_frames(port->queues);
	port->queues->sniffed = port->sniffed;
	port->queues->gathers = true;
	return true;
}

int rp_port_reserve_qpns(struct rp_port *port, unsigned int count, uint32_t *first_qpn,
			 struct rp_error *err)
{
	if (!port->sniffed)
		return 0;
	rp_reservation_release(&port->sniffed->reservation);
	return rp_reservation_make(&port->sniffed->reservation, port->device.rdma.device, count,
				   first_qpn, err);
}
