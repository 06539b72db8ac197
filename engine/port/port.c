#include "port/port.h"

#include <unistd.h>

#include <rte_dev.h>
#include <rte_errno.h>
#include <rte_ethdev.h>

#include "host/memory.h"
#include "host/process.h"
#include "port/af_packet.h"
#include "port/compat.h"
#include "port/devargs.h"
#include "port/eal.h"
#include "port/guard.h"
#include "port/shared.h"
#include "port/sniffed.h"
#include "wire/packet.h"

#define POOL_CACHE	256
#define BUFFER_OVERHEAD 512 /* its mbuf, and alignment */

/* Two pools have one for each possible core. */
#define CACHES_BYTES (sizeof(struct rte_mempool_cache) * 2 * RTE_MAX_LCORE)

/* The ring of a pool grows with the number of queues, and each pool begins on a page of its own. */
#define FURTHER_QUEUE_BYTES (512u << 10)

/* For a port with few frames: a burst that is held, another in the driver, and the cache. */
#define FEW_POOL_CACHE 64
#define FEW_BUFFERS    255

/* Vector code refills descriptors in groups. With four or fewer, mlx5 receives nothing. */
#define RX_DESCRIPTORS_MIN 64

struct setup {
	struct rp_port *port;
	const char *step; /* the one that failed, as in "could not ..." */
};

static bool is_af_packet(const struct rp_port *port)
{
	return port->device.profile == &rp_profile_af_packet;
}

/* Other drivers keep buffers in their rings. */
static bool has_small_pools(const struct rp_port *port)
{
	return port->device.has_few_frames && (is_af_packet(port) || port->device.is_loopback);
}

/* What the driver is told. For a shared NIC that must be what the kernel has, or it is changed. */
static uint32_t configured_mtu(const struct rp_port *port)
{
	if (!port->device.profile->on_a_bus)
		return 0;
	return port->device.link.index ? port->device.link.mtu : port->mtu;
}

/*
 * A frame always fits one buffer, and bnxt reckons with two tags. af_packet wants room for a whole
 * ring slot as well.
 */
static uint16_t buffer_bytes(const struct rp_port *port, bool rx)
{
	uint32_t mtu = port->mtu;
	uint32_t frame_bytes;

	if (rx)
		mtu = (uint32_t)rp_max(mtu, configured_mtu(port));
	frame_bytes = mtu + RP_ETH_BYTES + 2 * RP_VLAN_BYTES + RP_FCS_BYTES;
	if (rx && is_af_packet(port))
		frame_bytes = (uint32_t)rp_min(port->device.slot_bytes, INT16_MAX + 1);
	else if (rx && port->device.profile->on_a_bus) /* NICs count in whole kilobytes */
		frame_bytes = RTE_ALIGN_CEIL(frame_bytes, 1024);
	return (uint16_t)(RTE_PKTMBUF_HEADROOM + rp_max(frame_bytes, RTE_MBUF_DEFAULT_DATAROOM));
}

static struct rte_mempool *create_pool(const struct rp_queue *queue, const char *use,
				       uint32_t buffers, uint16_t bytes)
{
	unsigned int cache = buffers > FEW_BUFFERS ? POOL_CACHE : FEW_POOL_CACHE;
	char name[RTE_MEMPOOL_NAMESIZE];

	snprintf(name, sizeof(name), "%s%u.%u", use, queue->port_id, queue->index);
	return rte_pktmbuf_pool_create(name, buffers, cache, 0, bytes, SOCKET_ID_ANY);
}

static uint16_t rx_descriptors(const struct rp_port *port)
{
	const struct rp_device *device = &port->device;

	if (!device->rx_depth || !device->profile->on_a_bus)
		return device->profile->rx_descriptors;
	return (uint16_t)rte_align32pow2((uint32_t)rp_max(device->rx_depth, RX_DESCRIPTORS_MIN));
}

/* Each further core that frees received frames keeps some in its cache. */
static uint32_t rx_buffers(const struct rp_port *port)
{
	const struct rp_profile *profile = port->device.profile;

	if (has_small_pools(port))
		return FEW_BUFFERS;
	return profile->rx_buffers - profile->rx_descriptors + rx_descriptors(port) +
	       (port->device.queues - 1) * POOL_CACHE * 3 / 2;
}

static uint32_t tx_buffers(const struct rp_port *port)
{
	if (has_small_pools(port))
		return FEW_BUFFERS;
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
	queue->socket = rp_af_packet_adopt(rp_device_socket_netdev(device), queue->index,
					   device->slot_bytes, device->slots);
	if (!queue->socket)
		return -EINVAL;
	if (device->queues == 1)
		return 0;
	return rp_af_packet_join_fanout(queue->socket, port->queues[0].socket);
}

static int create_queues(struct rp_port *port, const struct rp_port_config *config)
{
	int result = 0;

	for (unsigned int i = 0; i < port->device.queues && !result; i++) {
		port->queues[i] = (struct rp_queue){
			.port_id = port->id,
			.index = (uint16_t)i,
			.gathers = port->device.queues > 1 || port->shared,
			.count = (uint16_t)port->device.queues,
			.shared = port->shared,
			.yields = config->shares_core,
			.recorder = config->recorder,
		};
		result = create_queue(port, &port->queues[i]);
	}
	return result;
}

static int set_up_rings(const struct rp_port *port, const struct rp_queue *queue, int numa_node)
{
	uint16_t rx = rx_descriptors(port), tx = port->device.profile->tx_descriptors;
	unsigned int node = (unsigned int)numa_node;
	int result = rte_eth_dev_adjust_nb_rx_tx_desc(port->id, &rx, &tx);

	if (result)
		return result;
	result = rte_eth_rx_queue_setup(port->id, queue->index, rx, node, NULL, queue->rx_pool);
	if (result)
		return result;
	return rte_eth_tx_queue_setup(port->id, queue->index, tx, node, NULL);
}

/* The NIC's own NUMA node is best, but all the free hugepages may be on another. */
static int set_up_queue(const struct rp_port *port, const struct rp_queue *queue)
{
	int node = rte_eth_dev_socket_id(port->id);
	int result = set_up_rings(port, queue, node);

	if (!result || node == SOCKET_ID_ANY)
		return result;
	rp_eal_forget_complaint();
	return set_up_rings(port, queue, SOCKET_ID_ANY);
}

static int configure_and_start(void *context)
{
	struct setup *setup = context;
	struct rp_port *port = setup->port;
	uint16_t queues = (uint16_t)port->device.queues;
	struct rte_eth_conf conf = { .rxmode.mtu = configured_mtu(port) };
	int result;

	setup->step = "be configured";
	result = rte_eth_dev_configure(port->id, queues, queues, &conf);
	if (result)
		return result;
	setup->step = "set up its queues";
	for (uint16_t i = 0; i < queues && !result; i++)
		result = set_up_queue(port, &port->queues[i]);
	if (result)
		return result;
	setup->step = "be started";
	return rte_eth_dev_start(port->id);
}

/* By its device, since a driver may name the port otherwise: mlx5 does for a bond. */
static bool find_port(struct rp_port *port, struct rte_eth_dev_info *info)
{
	uint16_t id;

	RTE_ETH_FOREACH_DEV(id) {
		port->id = id;
		if (!rte_eth_dev_info_get(id, info) &&
		    !strcmp(rte_dev_name(info->device), port->device.eal_name))
			return true;
	}
	return false;
}

static int probe_vdev(void *context)
{
	const struct rp_device *device = context;
	char devargs[sizeof(device->eal_name) + sizeof(device->eal_args)];

	snprintf(devargs, sizeof(devargs), "%s%s", device->eal_name, device->eal_args);
	return rte_dev_probe(devargs);
}

/* EAL has probed a device on a bus as it started. */
static int probe(struct rp_port *port)
{
	if (port->device.profile->on_a_bus)
		return 0;
	if (is_af_packet(port))
		return rp_guard_call(probe_vdev, &port->device);
	return probe_vdev(&port->device);
}

static int attach(struct rp_port *port)
{
	const struct rp_device *device = &port->device;
	struct rte_eth_dev_info info;

	if (probe(port))
		return -ENODEV;
	if (!find_port(port, &info))
		return -ENODEV;
	port->attached = true;
	port->mtu = device->mtu;
	if (device->profile->on_a_bus && !device->netdev.index)
		port->mtu = (uint32_t)rp_min(rp_min(port->mtu, info.max_mtu),
					     info.max_rx_pktlen - RP_ETH_BYTES - RP_FCS_BYTES);
	port->mac = port->device.netdev.mac;
	if (port->device.netdev.index)
		return 0;
	return rte_eth_macaddr_get(port->id, (struct rte_ether_addr *)(void *)&port->mac);
}

static enum rp_roce_rx roce_rx_of(const struct rp_device *device)
{
	if (rp_rdma_takes_roce(&device->rdma))
		return RP_ROCE_RX_BLOCKED;
	if (device->profile->may_keep_roce)
		return RP_ROCE_RX_UNCONFIRMED;
	return RP_ROCE_RX_DIRECT;
}

/* mlx5 starts even if it cannot pin the transmit buffers, and then nothing in them is sent. */
static int check_lock_limit(const struct rp_device *device)
{
	if (device->profile->on_a_bus && rp_port_locked_bytes(device) > rp_process_lockable_bytes())
		return -ENOMEM;
	return 0;
}

static const char *remedy(const struct rp_port *port)
{
	const struct rp_profile *profile = port->device.profile;

	if (!port->attached && is_af_packet(port))
		return "Check that DPDK's af_packet driver (librte-net-af-packet) is installed.";
	if (!port->attached && profile == &rp_profile_memif)
		return "Check its arguments, and that DPDK's memif driver (librte-net-memif) is "
		       "installed.";
	if (port->attached || !profile->on_a_bus)
		return "Check its name and arguments.";
	if (profile == &rp_profile_mlx5)
		return "Check that DPDK's mlx5 driver (librte-net-mlx5) is installed and supports "
		       "this NIC, or use --driver af_packet instead.";
	return "Check that DPDK has a driver for it. It also needs either an IOMMU group to itself "
	       "or hugepages.";
}

int rp_port_open(struct rp_port *port, const struct rp_device *device,
		 const struct rp_port_config *config, struct rp_error *err)
{
	struct setup setup = { .port = port, .step = "be opened" };
	int result;

	*port = (struct rp_port){ .device = *device, .roce_rx.way = roce_rx_of(device) };
	port->wants_timestamps = config->wants_timestamps;
	result = attach(port);
	if (!result) {
		setup.step = "lock its buffers in memory";
		result = check_lock_limit(device);
	}
	if (!result && device->profile->sharing == RP_SHARE_STEERS) {
		setup.step = "be isolated from the kernel's traffic";
		result = rp_shared_open(port);
	}
	if (!result) {
		setup.step = "get its buffers";
		result = create_queues(port, config);
	}
	if (!result) {
		setup.step = "protect the kernel's settings with seccomp";
		if (device->netdev.index)
			result = rp_guard_call(configure_and_start, &setup);
		else
			result = configure_and_start(&setup);
	}
	if (!result)
		return 0;
	return rp_fail(err, EIO, "Port %s could not %s (%s). %s %s", device->name, setup.step,
		       rp_eal_complaint(-result).s, remedy(port), rp_eal_log_advice());
}

/*
 * memif tears a link down on EAL's interrupt thread too, without a lock, as soon as the other end
 * closes. Unless it has a socket file to remove, the end of the process does that job safely.
 */
static bool is_better_left_open(const struct rp_port *port)
{
	char abstract[8] = "";

	if (port->device.profile != &rp_profile_memif)
		return false;
	rp_devargs_get(port->device.eal_args, "socket-abstract", abstract, sizeof(abstract));
	return strcmp(abstract, "no") != 0;
}

void rp_port_close(struct rp_port *port)
{
	rp_list_free(&port->marks.list.any);
	if (!port->attached || is_better_left_open(port))
		return;
	rte_eth_dev_stop(port->id);
	rp_sniffed_close(port->sniffed);
	rp_shared_close(port->shared);
	rte_eth_dev_close(port->id);
	for (unsigned int i = 0; i < port->device.queues; i++) {
		rp_af_packet_release(port->queues[i].socket);
		rte_mempool_free(port->queues[i].rx_pool);
		rte_mempool_free(port->queues[i].tx_pool);
	}
	port->attached = false;
}

/* Without hugepages, a pool lets no buffer share a page that it does not fit into. */
static size_t pool_bytes(uint32_t buffers, uint16_t bytes)
{
	size_t each = (size_t)bytes + BUFFER_OVERHEAD, page = (size_t)getpagesize();
	size_t per_page = page / each;

	if (!per_page)
		return buffers * RTE_ALIGN_CEIL(each, page);
	return (buffers + per_page - 1) / per_page * page;
}

size_t rp_port_memory_bytes(const struct rp_device *device)
{
	const struct rp_port port = { .device = *device, .mtu = device->mtu };
	size_t inbox = 2 * sizeof(void *) * rx_buffers(&port) * device->queues;
	size_t pools = pool_bytes(rx_buffers(&port), buffer_bytes(&port, true)) +
		       pool_bytes(tx_buffers(&port), buffer_bytes(&port, false));

	return device->queues * (pools + inbox + CACHES_BYTES) +
	       rp_excess(device->queues, 1) * FURTHER_QUEUE_BYTES;
}

size_t rp_port_locked_bytes(const struct rp_device *device)
{
	const size_t rings_per_queue = 2;

	if (device->profile == &rp_profile_af_packet)
		return rings_per_queue * device->queues * device->slots * device->slot_bytes;
	if (rp_eal_pins_its_heap(device))
		return rp_eal_heap_bytes(device);
	/* A NIC, or the kernel on its behalf, writes straight into our buffers. */
	if (device->profile->on_a_bus || device->profile == &rp_profile_af_xdp)
		return rp_port_memory_bytes(device);
	return 0;
}

static void add_drivers(const struct rp_port *port, struct rp_libraries *used)
{
	const struct rte_mempool_ops *pool =
		rte_mempool_get_ops(port->queues[0].tx_pool->ops_index);

	rp_libraries_add_at(used, *(void **)&rte_eth_fp_ops[port->id].rx_pkt_burst);
	rp_libraries_add_at(used, *(void *const *)&pool->enqueue);
}

bool rp_port_lock_memory(const struct rp_port *port)
{
	struct rp_libraries used = { 0 };
	bool is_locked;

	rp_libraries_add_at(&used, &rp_profile_native); /* the program itself */
	if (port->attached)
		add_drivers(port, &used);
	/* The sniffer polls through a provider of libibverbs, which has either kind of name. */
	if (port->device.rdma.device[0]) {
		rp_libraries_add_named(&used, "libmlx5");
		rp_libraries_add_named(&used, "-rdmav");
	}
	is_locked = rp_memory_lock(&used);
	rp_libraries_free(&used);
	return is_locked;
}
