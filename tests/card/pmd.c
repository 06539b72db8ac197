/* The card's DPDK driver. Being preloaded, it is asked before the real ones. */
#include <net/if.h>
#include <sys/socket.h>
#include <unistd.h>

#include <bus_auxiliary_driver.h>
#include <bus_pci_driver.h>
#include <ethdev_driver.h>
#include <rte_devargs.h>
#include <rte_malloc.h>

#include "base/phrase.h"
#include "card.h"
#include "host/function.h"
#include "host/netdev.h"
#include "host/rdma.h"
#include "host/sysfs.h"

#define VENDOR_MELLANOX 0x15b3
#define VENDOR_BROADCOM 0x14e4
#define BNXT_MTU_MAX	9574
#define QUEUES		8
#define DESCRIPTORS_MAX 8192

/* As in a NIC, each ring keeps a buffer in every descriptor. */
struct ring {
	struct rte_mempool *pool;
	struct rte_mbuf *buffers[DESCRIPTORS_MAX];
	unsigned int size, head, tail;
};

static struct {
	bool bnxt, subfunction, roce, promiscuous;
	struct rp_netdev netdev;
	struct rte_eth_dev *dev;
	int fd;
	struct ring rx[QUEUES], tx[QUEUES];
	uint64_t missed, readings;
} card;

static int get_info(struct rte_eth_dev *dev, struct rte_eth_dev_info *info)
{
	(void)dev;
	info->max_mac_addrs = 1;
	info->max_mtu = card.bnxt ? BNXT_MTU_MAX : UINT16_MAX;
	info->max_rx_pktlen = card.bnxt ? BNXT_MTU_MAX + 26 : 65536;
	info->max_rx_queues = info->max_tx_queues = QUEUES;
	info->rx_desc_lim.nb_max = info->tx_desc_lim.nb_max = DESCRIPTORS_MAX;
	return 0;
}

static int set_mtu(struct rte_eth_dev *dev, uint16_t mtu)
{
	if (card.bnxt && dev->data->dev_started)
		return card_violation(EBUSY, "mtu-after-start");
	if (!card.bnxt && mtu != card.netdev.mtu)
		return card_violation(EAGAIN, "kernels-mtu-changed");
	card_log("mtu %u", mtu);
	return 0;
}

static int configure(struct rte_eth_dev *dev)
{
	if (!card.bnxt && !card_isolated())
		return card_violation(EPERM, "configure-without-isolation");
	return set_mtu(dev, dev->data->mtu);
}

static int set_up_rx(struct rte_eth_dev *dev, uint16_t index, uint16_t size, unsigned int node,
		     const struct rte_eth_rxconf *conf, struct rte_mempool *pool)
{
	struct ring *ring = dev->data->rx_queues[index] = &card.rx[index];

	(void)node, (void)conf;
	if (rte_pktmbuf_data_room_size(pool) <
	    RTE_PKTMBUF_HEADROOM + dev->data->mtu + (card.bnxt ? 26 : 18))
		return card_violation(ENOSPC, "buffer-below-mtu");
	if (rte_pktmbuf_alloc_bulk(pool, ring->buffers, size))
		return card_violation(ENOMEM, "pool-below-ring");
	ring->pool = pool;
	ring->size = size;
	return 0;
}

static int set_up_tx(struct rte_eth_dev *dev, uint16_t index, uint16_t size, unsigned int node,
		     const struct rte_eth_txconf *conf)
{
	(void)node, (void)conf;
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
	if (card.bnxt)
		return card.promiscuous || rp_mac_equal(&pkt.eth.dst, &RP_MAC_BROADCAST) ||
		       (rp_mac_is_multicast(&pkt.eth.dst) && card.dev->data->all_multicast) ||
		       !memcmp(&pkt.eth.dst, card.dev->data->mac_addrs, sizeof(pkt.eth.dst));
	return !(card.roce && rp_packet_has(&pkt, RP_BTH)) && card_steers(&pkt);
}

void card_drain(void)
{
	struct ring *ring = card.rx;
	uint8_t frame[16384];
	bool outgoing;

	for (uint32_t bytes, i = 0;
	     i < DESCRIPTORS_MAX &&
	     (bytes = card_receive(card.fd, frame, sizeof(frame), &outgoing));
	     i++) {
		if (outgoing || !is_for_dpdk(frame, bytes))
			continue;
		if (ring->tail - ring->head == ring->size)
			card.missed++;
		else
			memcpy(rte_pktmbuf_append(ring->buffers[ring->tail++ % ring->size],
						  (uint16_t)bytes),
			       frame, bytes);
	}
}

/* The vector code rounds a request down: to 8 in bnxt, and to 4 in mlx5. */
static uint16_t receive(void *queue, struct rte_mbuf **frames, uint16_t asked)
{
	uint16_t step = card.bnxt ? 8 : 4, count = 0;
	struct ring *ring = queue;
	struct rte_mbuf *fresh;

	if (asked < step)
		card_log("violation burst-rounded-to-nothing");
	card_drain();
	while (count < asked - asked % step && ring->head != ring->tail &&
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
	card_flush_rules();
	card_log("stopped");
	return close(card.fd);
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

/* When isolated, mlx5 ignores this. An untrusted bnxt VF refuses it. */
static int enable_promiscuous(struct rte_eth_dev *dev)
{
	(void)dev;
	card.promiscuous = card.bnxt && !card_has_quirk("untrusted");
	return card.bnxt && !card.promiscuous ? -EPERM : 0;
}

/* On a VF or an SF, mlx5 passes this on to the kernel's netdev, isolated or not. */
static int disable_mode(struct rte_eth_dev *dev)
{
	(void)dev;
	return card.subfunction ? card_violation(EPERM, "kernels-flags-changed") : 0;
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
	(void)dev;
	*ops = &card_flow_ops;
	return card.bnxt ? card_violation(ENOSYS, "rte-flow-on-bnxt") : 0;
}

static const struct eth_dev_ops operations = {
	.dev_infos_get = get_info,
	.dev_configure = configure,
	.mtu_set = set_mtu,
	.rx_queue_setup = set_up_rx,
	.tx_queue_setup = set_up_tx,
	.dev_start = start,
	.dev_stop = stop,
	.dev_close = succeed,
	.link_update = update_link,
	.promiscuous_enable = enable_promiscuous,
	.promiscuous_disable = disable_mode,
	.allmulticast_enable = succeed,
	.allmulticast_disable = disable_mode,
	.stats_get = get_stats,
	.xstats_get_names = get_xstat_names,
	.xstats_get = get_xstats,
	.flow_ops_get = get_flow_ops,
};

static int look_at_host(const struct rte_device *device, const char *directory)
{
	const char *arguments =
		device->devargs && device->devargs->args ? device->devargs->args : "";
	struct rp_rdma_port rdma = { .number = 1 };
	char netdev[IF_NAMESIZE];

	card_log("probe %s %s", device->name, arguments);
	if (!device->devargs)
		return card_violation(EBUSY, "probe-of-a-function-not-asked-for");
	if (card.bnxt)
		return 0;
	if (!rp_sysfs_find(rdma.device, sizeof(rdma.device), "*", "%s/infiniband", directory) ||
	    !rp_rdma_netdev(&rdma, netdev) || rp_netdev_get(if_nametoindex(netdev), &card.netdev))
		return card_violation(ENOENT, "probe-without-a-verbs-device");
	if (!card.netdev.up)
		return card_violation(EPERM, "probe-brings-the-netdev-up");
	if (!strstr(arguments, "dv_esw_en=0"))
		return card_violation(EPERM, "embedded-switch-taken-over");
	card.roce = rp_rdma_has_gid_table(&rdma);
	return 0;
}

static int probe(struct rte_device *device, const char *directory)
{
	int result = look_at_host(device, directory);

	if (result)
		return result;
	/* For a bond, mlx5 does not name the port after the device either. */
	card.dev = rte_eth_dev_allocate(rp_phrase("%s_port", device->name).s);
	card.dev->device = device;
	card.dev->dev_ops = &operations;
	card.dev->rx_pkt_burst = receive;
	card.dev->tx_pkt_burst = transmit;
	card.dev->data->numa_node = SOCKET_ID_ANY;
	card.dev->data->mac_addrs = rte_zmalloc(NULL, sizeof(struct rte_ether_addr), 0);
	*card.dev->data->mac_addrs = (struct rte_ether_addr){ { 2, 0, 0, 0, 0, 1 } };
	rte_eth_dev_probing_finish(card.dev);
	return 0;
}

static int probe_pci(struct rte_pci_driver *driver, struct rte_pci_device *function)
{
	(void)driver;
	card.bnxt = function->id.vendor_id == VENDOR_BROADCOM;
	return probe(&function->device, rp_phrase(RP_PCI_DEVICES "/%s", function->name).s);
}

static int probe_auxiliary(struct rte_auxiliary_driver *driver,
			   struct rte_auxiliary_device *function)
{
	(void)driver;
	card.subfunction = true;
	return probe(&function->device,
		     rp_phrase("/sys/bus/auxiliary/devices/%s", function->name).s);
}

static bool is_subfunction(const char *name)
{
	return !strncmp(name, "mlx5_core.sf.", strlen("mlx5_core.sf."));
}

static const struct rte_pci_id ids[] = {
	{ RTE_PCI_DEVICE(VENDOR_MELLANOX, RTE_PCI_ANY_ID) },
	{ RTE_PCI_DEVICE(VENDOR_BROADCOM, RTE_PCI_ANY_ID) },
	{ 0 },
};

static struct rte_pci_driver pci_driver = { .id_table = ids, .probe = probe_pci };
static struct rte_auxiliary_driver auxiliary_driver = { .match = is_subfunction,
							.probe = probe_auxiliary };

RTE_PMD_REGISTER_PCI(card_pci, pci_driver);
RTE_PMD_REGISTER_AUXILIARY(card_auxiliary, auxiliary_driver);
