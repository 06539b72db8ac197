/* What a port can say about itself: its link, its drops and its counters. */
#include <stdlib.h>

#include <pthread.h>

#include <rte_ethdev.h>

#include "host/counters.h"
#include "port/af_packet.h"
#include "port/packet_socket.h"
#include "port/shared.h"
#include "port/sniffed.h"

bool rp_port_link_up(const struct rp_port *port)
{
	struct rte_eth_link link;

	/* The drivers for kernel interfaces always claim a link. */
	if (port->device.netdev.index)
		return rp_netdev_has_link(port->device.netdev.index);
	if (rte_eth_link_get_nowait(port->id, &link))
		return true; /* the driver cannot tell */
	return link.link_status;
}

static struct rp_port_drops read_drops(struct rp_port *port)
{
	struct rte_eth_stats stats = { 0 };
	struct rp_port_drops drops;

	rte_eth_stats_get(port->id, &stats);
	drops = (struct rp_port_drops){ .rx = stats.imissed, .tx = stats.oerrors };
	for (unsigned int i = 0; i < port->device.queues; i++) {
		struct rp_af_packet *socket = port->queues[i].socket;

		drops.tx += port->queues[i].tx_dropped;
		if (socket) {
			socket->rx_dropped += rp_packet_socket_drops(socket->fd);
			drops.rx += socket->rx_dropped;
		}
	}
	if (port->shared)
		drops.rx += rp_shared_rx_dropped(port->shared);
	if (port->sniffed)
		drops.rx += rp_sniffed_dropped(port->sniffed);
	return drops;
}

/* Reading a socket's counter clears it, and each core of a server asks when a run ends. */
struct rp_port_drops rp_port_drops(struct rp_port *port)
{
	static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
	struct rp_port_drops drops;

	pthread_mutex_lock(&lock);
	drops = read_drops(port);
	pthread_mutex_unlock(&lock);
	return drops;
}

static void read_xstats(const struct rp_port *port, struct rp_counters *counters)
{
	int count = rte_eth_xstats_get_names(port->id, NULL, 0);
	unsigned int room = count > 0 ? (unsigned int)count : 1;
	struct rte_eth_xstat_name *names = calloc(room, sizeof(*names));
	struct rte_eth_xstat *values = calloc(room, sizeof(*values));
	bool read = false;

	if (names && values && rte_eth_xstats_get_names(port->id, names, room) == count)
		read = rte_eth_xstats_get(port->id, values, room) == count;
	for (int i = 0; read && i < count; i++)
		rp_counters_add(counters, RP_XSTATS, port->device.name, names[i].name,
				values[i].value);
	free(values);
	free(names);
}

struct rp_counters rp_port_read_counters(const struct rp_port *port)
{
	struct rp_counters counters = { 0 };

	if (port->device.link.index)
		rp_counters_read_netdev(&counters, port->device.link.name);
	/* Where there are both, xstats are some of ethtool's under other names. */
	if (!counters.list.count)
		read_xstats(port, &counters);
	rp_counters_read_rdma(&counters, &port->device.rdma);
	return counters;
}

void rp_port_mark_counters(struct rp_port *port)
{
	rp_list_free(&port->marks.list.any);
	port->marks = rp_port_read_counters(port);
}

static void collect_sniffer_evidence(const struct rp_sniffed *sniffed,
				     struct rp_roce_rx_evidence *roce_rx)
{
	struct rp_sniffer_record record = rp_sniffer_record(sniffed->sniffer);

	roce_rx->saw_own = record.own;
	roce_rx->missed_incoming = sniffed->from_kernel && !record.incoming;
	roce_rx->dropped = rp_sniffed_dropped(sniffed);
}

void rp_port_collect_evidence(struct rp_port *port, struct rp_evidence *evidence)
{
	bool has_link_state = port->device.netdev.index || port->device.profile->on_a_bus;

	evidence->port.mtu = port->mtu;
	evidence->port.link_down = has_link_state && !rp_port_link_up(port);
	evidence->port.shared = port->device.profile->sharing == RP_SHARE_COPIES;
	evidence->port.tx_dropped = rp_port_drops(port).tx;
	evidence->roce_rx = port->roce_rx;
	if (port->shared)
		evidence->roce_rx.unsteered = port->shared->steering.unsteered;
	if (port->sniffed)
		collect_sniffer_evidence(port->sniffed, &evidence->roce_rx);
	rp_list_free(&evidence->counters.list.any);
	evidence->counters = rp_port_read_counters(port);
	rp_counters_subtract(&evidence->counters, &port->marks);
}
