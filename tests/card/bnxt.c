/* A DPDK driver for a mock Broadcom NIC. Being preloaded, it is asked before the real one. */
#include <sys/socket.h>
#include <unistd.h>

#include <bus_pci_driver.h>
#include <ethdev_driver.h>
#include <rte_devargs.h>
#include <rte_malloc.h>

#include "base/phrase.h"
#include "card.h"
#include "host/sysfs.h"

#define VENDOR_BROADCOM 0x14e4
#define MTU_MAX		9574
#define FRAME_OVERHEAD	26 /* the header, two tags and the FCS */
#define QUEUES		8
#define DESCRIPTORS_MAX 8192
#define VECTOR_FRAMES	8

/* The firmware asks the driver for host memory. How much a real one wants is not known. */
#define CONTEXT_BYTES (34 << 20)

#define MAPPINGS_LIMIT "/sys/module/vfio_iommu_type1/parameters/dma_entry_limit"

/* As in a NIC, each ring keeps a buffer in every descriptor. */
struct ring {
	struct rte_mempool *pool;
	struct rte_mbuf *buffers[DESCRIPTORS_MAX];
	unsigned int size, head, tail;
};

static struct {
	bool promiscuous;
	struct rte_eth_dev *dev;
	int fd;
	struct ring rx[QUEUES], tx[QUEUES];
	uint64_t missed, readings;
} card;

static int get_info(struct rte_eth_dev *dev, struct rte_eth_dev_info *info)
{
	(void)dev;
	info->max_mac_addrs = 1;
	info->max_mtu = MTU_MAX;
	info->max_rx_pktlen = MTU_MAX + FRAME_OVERHEAD;
	info->max_rx_queues = info->max_tx_queues = QUEUES;
	info->rx_desc_lim.nb_max = info->tx_desc_lim.nb_max = DESCRIPTORS_MAX;
	return 0;
}

static int set_mtu(struct rte_eth_dev *dev, uint16_t mtu)
{
	if (dev->data->dev_started)
		return card_violation(EBUSY, "mtu-after-start");
	card_log("mtu %u", mtu);
	return 0;
}

static int configure(struct rte_eth_dev *dev)
{
	return set_mtu(dev, dev->data->mtu);
}

/* Without hugepages DPDK ignores the node, so the real allocator cannot show this. */
static bool lacks_memory(unsigned int node)
{
	return card_has_quirk("hugepages-elsewhere") && (int)node != SOCKET_ID_ANY;
}

static int set_up_rx(struct rte_eth_dev *dev, uint16_t index, uint16_t size, unsigned int node,
		     const struct rte_eth_rxconf *conf, struct rte_mempool *pool)
{
	struct ring *ring = &card.rx[index];

	(void)conf;
	if (lacks_memory(node))
		return -ENOMEM;
	if (rte_pktmbuf_data_room_size(pool) <
	    RTE_PKTMBUF_HEADROOM + dev->data->mtu + FRAME_OVERHEAD)
		return card_violation(ENOSPC, "buffer-below-mtu");
	if (rte_pktmbuf_alloc_bulk(pool, ring->buffers, size))
		return card_violation(ENOMEM, "pool-below-ring");
	dev->data->rx_queues[index] = ring;
	ring->pool = pool;
	ring->size = size;
	return 0;
}

static int set_up_tx(struct rte_eth_dev *dev, uint16_t index, uint16_t size, unsigned int node,
		     const struct rte_eth_txconf *conf)
{
	(void)conf;
	if (lacks_memory(node))
		return -ENOMEM;
	dev->data->tx_queues[index] = &card.tx[index];
	card.tx[index].size = size;
	return 0;
}

static bool is_for_dpdk(const uint8_t *frame, uint32_t bytes)
{
	struct rp_packet pkt;

	rp_frame_parse(frame, bytes, &pkt);
	if (bytes > card.dev->data->mtu + RP_ETH_BYTES + RP_VLAN_BYTES + 0u)
		return false;
	return card.promiscuous || rp_mac_equal(&pkt.eth.dst, &RP_MAC_BROADCAST) ||
	       (rp_mac_is_multicast(&pkt.eth.dst) && card.dev->data->all_multicast) ||
	       !memcmp(&pkt.eth.dst, card.dev->data->mac_addrs, sizeof(pkt.eth.dst));
}

static void drain(void)
{
	struct ring *ring = card.rx;
	uint8_t frame[CARD_FRAME_ROOM];
	struct card_arrival arrival;

	for (uint32_t bytes, i = 0;
	     i < DESCRIPTORS_MAX && (bytes = card_receive(card.fd, frame, sizeof(frame), &arrival));
	     i++) {
		if (arrival.outgoing || !is_for_dpdk(frame, bytes))
			continue;
		if (ring->tail - ring->head == ring->size)
			card.missed++;
		else
			memcpy(rte_pktmbuf_append(ring->buffers[ring->tail++ % ring->size],
						  (uint16_t)bytes),
			       frame, bytes);
	}
}

/* The vector code rounds a request down. */
static uint16_t receive(void *queue, struct rte_mbuf **frames, uint16_t asked)
{
	uint16_t count = 0;
	struct ring *ring = queue;
	struct rte_mbuf *fresh;

	if (asked < VECTOR_FRAMES)
		card_log("violation burst-rounded-to-nothing");
	drain();
	while (count < asked - asked % VECTOR_FRAMES && ring->head != ring->tail &&
	       (fresh = rte_pktmbuf_alloc(ring->pool))) {
		frames[count++] = ring->buffers[ring->head % ring->size];
		ring->buffers[ring->head++ % ring->size] = fresh;
	}
	return count;
}

static uint16_t transmit(void *queue, struct rte_mbuf **frames, uint16_t count)
{
	struct ring *ring = queue;

	for (uint16_t i = 0; i < count; i++) {
		struct rte_mbuf **slot = &ring->buffers[ring->tail++ % ring->size];

		send(card.fd, rte_pktmbuf_mtod(frames[i], void *), frames[i]->data_len, 0);
		rte_pktmbuf_free(*slot);
		*slot = frames[i];
	}
	return count;
}

static int start(struct rte_eth_dev *dev)
{
	card.fd = card_open_wire();
	dev->data->dev_link.link_status = RTE_ETH_LINK_UP;
	return 0;
}

static int stop(struct rte_eth_dev *dev)
{
	(void)dev;
	return close(card.fd);
}

static int close_port(struct rte_eth_dev *dev)
{
	(void)dev;
	card_log("closed");
	return 0;
}

static int succeed(struct rte_eth_dev *dev)
{
	(void)dev;
	return 0;
}

static int update_link(struct rte_eth_dev *dev, int wait)
{
	(void)dev, (void)wait;
	return 0;
}

/* An untrusted VF refuses it. */
static int enable_promiscuous(struct rte_eth_dev *dev)
{
	(void)dev;
	card.promiscuous = !card_has_quirk("untrusted");
	return card.promiscuous ? 0 : -EPERM;
}

static int get_stats(struct rte_eth_dev *dev, struct rte_eth_stats *stats)
{
	(void)dev;
	stats->imissed = card.missed;
	return 0;
}

static int get_xstat_names(struct rte_eth_dev *dev, struct rte_eth_xstat_name *names,
			   unsigned int room)
{
	struct rte_eth_xstat_name one;
	unsigned int count = 0;
	uint64_t value;

	(void)dev;
	for (; card_counter(count, 0, one.name, sizeof(one.name), &value); count++)
		if (names && count < room)
			names[count] = one;
	return (int)count;
}

static int get_xstats(struct rte_eth_dev *dev, struct rte_eth_xstat *values, unsigned int room)
{
	char name[RTE_ETH_XSTATS_NAME_SIZE];

	card.readings++;
	for (unsigned int i = 0;
	     values && i < room &&
	     card_counter(i, card.readings, name, sizeof(name), &values[i].value);
	     i++)
		values[i].id = i;
	return get_xstat_names(dev, NULL, 0);
}

static int get_flow_ops(struct rte_eth_dev *dev, const struct rte_flow_ops **ops)
{
	(void)dev, (void)ops;
	return card_violation(ENOSYS, "rte-flow-on-bnxt");
}

static const struct eth_dev_ops operations = {
	.dev_infos_get = get_info,
	.dev_configure = configure,
	.mtu_set = set_mtu,
	.rx_queue_setup = set_up_rx,
	.tx_queue_setup = set_up_tx,
	.dev_start = start,
	.dev_stop = stop,
	.dev_close = close_port,
	.link_update = update_link,
	.promiscuous_enable = enable_promiscuous,
	.promiscuous_disable = succeed,
	.allmulticast_enable = succeed,
	.allmulticast_disable = succeed,
	.stats_get = get_stats,
	.xstats_get_names = get_xstat_names,
	.xstats_get = get_xstats,
	.flow_ops_get = get_flow_ops,
};

/* From DPDK 23.11, VFIO is given each page alone, and the kernel takes only so many. */
static bool vfio_can_map_the_heap(void)
{
	uint64_t pages = rte_eal_get_physmem_size() / (uint64_t)getpagesize();

	return rte_eal_has_hugepages() || pages <= rp_or(rp_sysfs_number(MAPPINGS_LIMIT), 65535);
}

static int probe(struct rte_pci_driver *driver, struct rte_pci_device *function)
{
	struct rte_device *device = &function->device;

	(void)driver;
	if (!device->devargs)
		return card_violation(EBUSY, "probe-of-a-function-not-asked-for");
	card_log("probe %s %s", device->name, device->devargs->args ? device->devargs->args : "");
	if (!vfio_can_map_the_heap())
		return card_violation(ENOSPC, "more-pages-than-vfio-maps");
	if (!rte_malloc("context", CONTEXT_BYTES, 0))
		return card_violation(ENOMEM, "no-memory-for-the-firmware");

	/* A driver need not name the port after the device. For a bond, mlx5 does not. */
	card.dev = rte_eth_dev_allocate(rp_phrase("%s_port", device->name).s);
	card.dev->device = device;
	card.dev->dev_ops = &operations;
	card.dev->rx_pkt_burst = receive;
	card.dev->tx_pkt_burst = transmit;
	card.dev->data->numa_node = device->numa_node;
	card.dev->data->mac_addrs = rte_zmalloc(NULL, sizeof(struct rte_ether_addr), 0);
	*card.dev->data->mac_addrs = (struct rte_ether_addr){ { 2, 0, 0, 0, 0, 1 } };
	rte_eth_dev_probing_finish(card.dev);
	return 0;
}

static const struct rte_pci_id ids[] = {
	{ RTE_PCI_DEVICE(VENDOR_BROADCOM, RTE_PCI_ANY_ID) },
	{ 0 },
};

static struct rte_pci_driver pci_driver = { .id_table = ids, .probe = probe };

RTE_PMD_REGISTER_PCI(mock_bnxt, pci_driver);
