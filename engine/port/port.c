#include "port/port.h"

#include <unistd.h>

#include <rte_dev.h>
#include <rte_errno.h>
#include <rte_ethdev.h>

#include "port/af_packet.h"
#include "port/eal.h"
#include "port/guard.h"
#include "wire/packet.h"

#define POOL_CACHE	256
#define BUFFER_OVERHEAD 512	   /* its mbuf, and alignment */
#define CACHES_BYTES	(4u << 20) /* two pools have one for each possible core */

struct setup {
	struct rp_port *port;
	const char *step; /* the one that failed */
};

static bool is_af_packet(const struct rp_port *port)
{
	return port->device.profile == &rp_profile_af_packet;
}

/* A frame always fits one buffer; af_packet wants room for a whole ring slot as well. */
static uint16_t buffer_bytes(const struct rp_port *port, bool rx)
{
	uint32_t frame_bytes = port->mtu + RP_ETH_BYTES + RP_VLAN_BYTES + RP_FCS_BYTES;

	if (rx && is_af_packet(port))
		frame_bytes = (uint32_t)rp_min(port->device.slot_bytes, INT16_MAX + 1);
	else if (rx && port->device.profile->sets_mtu) /* NICs count in whole kilobytes */
		frame_bytes = RTE_ALIGN_CEIL(frame_bytes, 1024);
	return (uint16_t)(RTE_PKTMBUF_HEADROOM + rp_max(frame_bytes, RTE_MBUF_DEFAULT_DATAROOM));
}

static struct rte_mempool *create_pool(const struct rp_queue *queue, const char *use,
				       uint32_t buffers, uint16_t bytes)
{
	char name[RTE_MEMPOOL_NAMESIZE];

	snprintf(name, sizeof(name), "%s%u.%u", use, queue->port_id, queue->index);
	return rte_pktmbuf_pool_create(name, buffers, POOL_CACHE, 0, bytes, SOCKET_ID_ANY);
}

static uint16_t rx_descriptors(const struct rp_port *port)
{
	const struct rp_device *device = &port->device;

	if (!device->rx_depth || device->profile != &rp_profile_native)
		return device->profile->rx_descriptors;
	return (uint16_t)rte_align32pow2(device->rx_depth);
}

/* Each further core that frees received frames keeps some in its cache. */
static uint32_t rx_buffers(const struct rp_port *port)
{
	const struct rp_profile *profile = port->device.profile;

	return profile->rx_buffers - profile->rx_descriptors + rx_descriptors(port) +
	       (port->device.queues - 1) * POOL_CACHE * 3 / 2;
}

static uint32_t tx_buffers(const struct rp_port *port)
{
	return port->device.profile->tx_descriptors + 2 * POOL_CACHE - 1;
}

static int create_queue(struct rp_port *port, struct rp_queue *queue)
{
	const struct rp_device *device = &port->device;
	char name[RTE_RING_NAMESIZE];

	queue->rx_pool = create_pool(queue, "rx", rx_buffers(port), buffer_bytes(port, true));
	queue->tx_pool = create_pool(queue, "tx", tx_buffers(port), buffer_bytes(port, false));
	if (queue->index) {
		snprintf(name, sizeof(name), "inbox%u.%u", port->id, queue->index);
		queue->inbox =
			rte_ring_create(name, rx_buffers(port) * device->queues, SOCKET_ID_ANY,
					RING_F_SP_ENQ | RING_F_SC_DEQ | RING_F_EXACT_SZ);
	}
	if (!queue->rx_pool || !queue->tx_pool || (queue->index && !queue->inbox))
		return -ENOMEM;
	if (!is_af_packet(port))
		return 0;
	queue->socket = rp_af_packet_adopt(&device->netdev, queue->index, device->slot_bytes,
					   device->slots);
	return queue->socket ? 0 : -EINVAL;
}

static int create_queues(struct rp_port *port, const struct rp_port_config *config)
{
	int result = 0;

	for (unsigned int i = 0; i < port->device.queues && !result; i++) {
		port->queues[i] = (struct rp_queue){
			.port_id = port->id,
			.index = (uint16_t)i,
			.count = (uint16_t)port->device.queues,
			.yields = config->shares_core,
			.capture = config->capture,
		};
		result = create_queue(port, &port->queues[i]);
	}
	return result;
}

static int set_up_queue(const struct rp_port *port, const struct rp_queue *queue)
{
	uint16_t rx = rx_descriptors(port), tx = port->device.profile->tx_descriptors;
	unsigned int node = (unsigned int)rte_eth_dev_socket_id(port->id);
	int result = rte_eth_dev_adjust_nb_rx_tx_desc(port->id, &rx, &tx);

	if (!result)
		result = rte_eth_rx_queue_setup(port->id, queue->index, rx, node, NULL,
						queue->rx_pool);
	return result ? result : rte_eth_tx_queue_setup(port->id, queue->index, tx, node, NULL);
}

static int configure_and_start(void *context)
{
	struct setup *setup = context;
	struct rp_port *port = setup->port;
	uint16_t queues = (uint16_t)port->device.queues;
	struct rte_eth_conf conf = { .rxmode.mtu = port->device.profile->sets_mtu ? port->mtu : 0 };
	int result;

	setup->step = "configure";
	result = rte_eth_dev_configure(port->id, queues, queues, &conf);
	if (result)
		return result;
	setup->step = "set up the queues of";
	for (uint16_t i = 0; i < queues && !result; i++)
		result = set_up_queue(port, &port->queues[i]);
	if (result)
		return result;
	setup->step = "start";
	return rte_eth_dev_start(port->id);
}

static int attach(struct rp_port *port)
{
	char devargs[sizeof(port->device.eal_name) + sizeof(port->device.eal_args)];
	struct rte_eth_dev_info info;
	int result;

	snprintf(devargs, sizeof(devargs), "%s%s", port->device.eal_name, port->device.eal_args);
	if (port->device.profile != &rp_profile_native && rte_dev_probe(devargs))
		return -ENODEV;
	if (rte_eth_dev_get_port_by_name(port->device.eal_name, &port->id))
		return -ENODEV;
	port->attached = true;
	result = rte_eth_dev_info_get(port->id, &info);
	if (result)
		return result;
	port->mtu = port->device.mtu;
	if (port->device.profile->sets_mtu)
		port->mtu = (uint32_t)rp_min(rp_min(port->mtu, info.max_mtu),
					     info.max_rx_pktlen - RP_ETH_BYTES - RP_FCS_BYTES);
	port->mac = port->device.netdev.mac;
	if (port->device.netdev.index)
		return 0;
	return rte_eth_macaddr_get(port->id, (struct rte_ether_addr *)(void *)&port->mac);
}

int rp_port_open(struct rp_port *port, const struct rp_device *device,
		 const struct rp_port_config *config, struct rp_error *err)
{
	struct setup setup = { .port = port, .step = "open" };
	int result;

	*port = (struct rp_port){ .device = *device };
	result = attach(port);
	if (!result) {
		setup.step = "get buffers for";
		result = create_queues(port, config);
	}
	if (!result) {
		setup.step = "protect the kernel's settings (with seccomp) of";
		result = device->netdev.index ? rp_guard_call(configure_and_start, &setup)
					      : configure_and_start(&setup);
	}
	if (!result)
		return 0;
	return rp_fail(err, EIO,
		       "cannot %s %s (%s); check its name and arguments, and see --verbose",
		       setup.step, device->name, rp_eal_complaint(-result));
}

/*
 * memif tears a link down on EAL's interrupt thread too, without a lock, as soon as the other end
 * closes. Unless it has a socket file to remove, the end of the process does that job safely.
 */
static bool is_better_left_open(const struct rp_port *port)
{
	return port->device.profile == &rp_profile_memif &&
	       !strstr(port->device.eal_args, "socket-abstract=no");
}

void rp_port_close(struct rp_port *port)
{
	if (!port->attached || is_better_left_open(port))
		return;
	rte_eth_dev_stop(port->id);
	rte_eth_dev_close(port->id);
	for (unsigned int i = 0; i < port->device.queues; i++) {
		rp_af_packet_release(port->queues[i].socket);
		rte_mempool_free(port->queues[i].rx_pool);
		rte_mempool_free(port->queues[i].tx_pool);
	}
	port->attached = false;
}

void rp_port_listen(struct rp_port *port, const struct rp_mac *mac, const struct rp_mac *group)
{
	bool foreign = !rp_mac_equal(mac, &port->mac);

	for (unsigned int i = 0; is_af_packet(port) && i < port->device.queues; i++)
		rp_af_packet_filter(port->queues[i].socket, mac, &port->mac);

	/* A veth passes everything, and would turn promiscuous if we asked it for a MAC. */
	if (is_af_packet(port) && !port->device.netdev.software) {
		if (foreign)
			rp_af_packet_listen(port->queues[0].socket, mac);
		if (group)
			rp_af_packet_listen(port->queues[0].socket, group);
	} else if (port->device.profile == &rp_profile_native) { /* the function is ours alone */
		if (foreign)
			rte_eth_promiscuous_enable(port->id);
		if (group)
			rte_eth_allmulticast_enable(port->id);
	}
}

void rp_port_listen_to_all(struct rp_port *port)
{
	for (unsigned int i = 0; is_af_packet(port) && i < port->device.queues; i++)
		rp_af_packet_listen_to_all(port->queues[i].socket);
	if (port->device.profile == &rp_profile_native)
		rte_eth_promiscuous_enable(port->id);
}

/* Without hugepages, a pool gives each buffer whole pages. */
static size_t pool_bytes(uint32_t buffers, uint16_t bytes)
{
	return buffers * RTE_ALIGN_CEIL((size_t)bytes + BUFFER_OVERHEAD, (size_t)getpagesize());
}

size_t rp_port_memory_bytes(const struct rp_device *device)
{
	const struct rp_port port = { .device = *device, .mtu = device->mtu };
	size_t inbox = 2 * sizeof(void *) * rx_buffers(&port) * device->queues;

	return device->queues *
	       (pool_bytes(rx_buffers(&port), buffer_bytes(&port, true)) +
		pool_bytes(tx_buffers(&port), buffer_bytes(&port, false)) + inbox + CACHES_BYTES);
}

bool rp_port_link_up(const struct rp_port *port)
{
	struct rp_netdev now;
	struct rte_eth_link link;

	/* The drivers for kernel interfaces always claim a link. */
	if (port->device.netdev.index)
		return !rp_netdev_get(port->device.netdev.index, &now) && now.up && now.carrier;
	return rte_eth_link_get_nowait(port->id, &link) || link.link_status;
}

struct rp_port_drops rp_port_drops(struct rp_port *port)
{
	struct rte_eth_stats stats = { 0 };
	struct rp_port_drops drops;

	rte_eth_stats_get(port->id, &stats);
	drops = (struct rp_port_drops){ .rx = stats.imissed, .tx = stats.oerrors };
	for (unsigned int i = 0; i < port->device.queues; i++) {
		drops.tx += port->queues[i].tx_dropped;
		if (port->queues[i].socket)
			drops.rx += rp_af_packet_rx_dropped(port->queues[i].socket);
	}
	return drops;
}
