/* Getting the frames that we want to the port, in whatever way its driver needs. */
#include <rte_ethdev.h>

#include "port/af_packet.h"
#include "port/packet_socket.h"
#include "port/shared.h"

/* The socket through which the kernel is asked for more frames; -1 if it has no say. */
static int kernel_socket(const struct rp_port *port)
{
	return port->shared	      ? port->shared->copies.fd
	       : port->queues->socket ? port->queues->socket->fd
				      : -1;
}

static const struct rp_netdev *socket_netdev(const struct rp_port *port)
{
	return port->shared ? &port->device.link : &port->device.netdev;
}

static int listen_natively(struct rp_port *port, const struct rp_mac *mac,
			   const struct rp_mac *group, struct rp_error *err)
{
	struct rte_ether_addr address;

	memcpy(&address, mac, sizeof(*mac));
	if (group && rte_eth_allmulticast_enable(port->id))
		rte_eth_promiscuous_enable(port->id);
	if (rp_mac_equal(mac, &port->mac) || !rte_eth_dev_mac_addr_add(port->id, &address, 0) ||
	    !rte_eth_promiscuous_enable(port->id))
		return 0;
	return rp_fail(err, EPERM,
		       "%s will not receive for %s; leave -B out, or trust this VF: ip link set PF "
		       "vf N trust on",
		       port->device.name, rp_mac_text(mac).s);
}

int rp_port_listen(struct rp_port *port, const struct rp_mac *mac, const struct rp_mac *group,
		   struct rp_error *err)
{
	const struct rp_netdev *netdev = socket_netdev(port);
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
		rp_packet_socket_listen_to_all(kernel_socket(port), socket_netdev(port));
	} else if (port->device.profile->on_a_bus) {
		rte_eth_promiscuous_enable(port->id);
	}
	for (unsigned int i = 0; port->queues->socket && i < port->device.queues; i++)
		rp_packet_socket_listen_to_all(port->queues[i].socket->fd, socket_netdev(port));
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
	if (port->shared && port->shared->sniffer)
		rp_sniffer_follow(port->shared->sniffer, qps);
	else
		rp_port_expect(port, &sent, 1);
}

bool rp_port_sniff(struct rp_port *port, const struct rp_path *path, bool even_if_busy)
{
	struct rp_shared *shared = port->shared;

	if (!shared || port->hearing.way != RP_DEAF)
		return true;
	shared->sniffer = rp_sniffer_start(&port->device, even_if_busy, &port->hearing);
	if (shared->sniffer) {
		rp_sniffer_follow(shared->sniffer, &(struct rp_roce_listener){ .path = *path });
		rp_copies_skip(&shared->copies);
	}
	return port->hearing.way != RP_DEAF_BUSY;
}

int rp_port_reserve_qpns(struct rp_port *port, unsigned int count, uint32_t *first_qpn,
			 struct rp_error *err)
{
	if (port->hearing.way != RP_HEARS_BY_SNIFFER)
		return 0;
	rp_reservation_release(&port->shared->reservation);
	return rp_reservation_make(&port->shared->reservation, port->device.rdma.device, count,
				   first_qpn, err);
}
