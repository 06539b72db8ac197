#include "port/tap.h"

#include <pcap/pcap.h>
#include <poll.h>

#include "port/eal.h"
#include "port/queue.h"
#include "port/sniffer.h"

#define RING_BYTES (64 << 20)
#define SNAP_BYTES 16384
#define BLOCK_MS   10 /* the longest that the kernel holds frames back */
#define BATCH	   256

static bool activate(pcap_t *pcap, bool promiscuous, char why[PCAP_ERRBUF_SIZE])
{
	if (pcap_set_snaplen(pcap, SNAP_BYTES))
		return false;
	if (pcap_set_promisc(pcap, promiscuous))
		return false;
	if (pcap_set_buffer_size(pcap, RING_BYTES))
		return false;
	if (pcap_set_timeout(pcap, BLOCK_MS))
		return false;
	if (pcap_set_tstamp_precision(pcap, PCAP_TSTAMP_PRECISION_NANO))
		return false;
	if (pcap_activate(pcap) < 0)
		return false;
	return pcap_setnonblock(pcap, 1, why) == 0;
}

static int open_through_kernel(struct rp_tap *tap, bool promiscuous, struct rp_error *err)
{
	char why[PCAP_ERRBUF_SIZE] = "";
	const char *reason = why;

	tap->way = "the kernel";
	tap->pcap = pcap_create(tap->device.netdev.name, why);
	if (tap->pcap) {
		if (activate(tap->pcap, promiscuous, why))
			return 0;
		if (!why[0])
			reason = pcap_geterr(tap->pcap);
	}
	return rp_fail(err, EIO,
		       "The capture on %s could not start (%s). Check that the interface is up, "
		       "and use sudo.",
		       tap->device.netdev.name, reason);
}

static int open_through_dpdk(struct rp_tap *tap, const struct rp_tap_config *config,
			     struct rp_error *err)
{
	const struct rp_eal_config eal = { .cores = &tap->cores,
					   .device = &tap->device,
					   .ports = 1,
					   .extra_args = config->eal_args };

	tap->way = "DPDK";
	rp_cores_claim(&tap->cores, 1, 1, tap->device.function.numa_node);
	rp_device_size(&tap->device, 1, 0);
	if (rp_eal_start(&eal, err))
		return -EIO;
	if (rp_port_open(&tap->port, &tap->device, &(struct rp_port_config){ .shares_core = true },
			 err))
		return -EIO;
	rp_port_listen_to_all(&tap->port);
	return 0;
}

int rp_tap_open(struct rp_tap *tap, const struct rp_tap_config *config,
		struct rp_evidence *evidence, struct rp_error *err)
{
	const struct rp_device *device = &tap->device;

	if (config->even_if_blocked)
		tap->device.has_sniffer = false;
	evidence->port.nic = rp_device_nic(device);
	snprintf(evidence->port.name, sizeof(evidence->port.name), "%s", device->name);
	if (!rp_device_check(device, &evidence->port))
		return -EPERM;
	if (!device->netdev.index)
		return open_through_dpdk(tap, config, err);
	if (config->even_if_blocked || !rp_rdma_takes_roce(&device->rdma))
		return open_through_kernel(tap, config->promiscuous, err);
	evidence->roce_rx.way = RP_ROCE_RX_BLOCKED;
	if (device->has_sniffer)
		tap->sniffer = rp_sniffer_start(
			device, (struct rp_sniffer_config){ .even_if_busy = config->even_if_busy },
			&evidence->roce_rx);
	evidence->roce_rx.in_vain = !tap->sniffer;
	if (!tap->sniffer)
		return -ENOTSUP;
	tap->way = "a sniffer";
	rp_sniffer_follow_all(tap->sniffer);
	return 0;
}

/* NOLINTNEXTLINE(readability-non-const-parameter): it is libpcap's type */
static void pass_record(u_char *context, const struct pcap_pkthdr *header, const u_char *bytes)
{
	struct rp_tap *tap = (struct rp_tap *)context;
	const struct rp_record record = {
		.time_ns = (uint64_t)header->ts.tv_sec * RP_SECOND + (uint64_t)header->ts.tv_usec,
		.bytes = bytes,
		.kept = header->caplen,
		.length = header->len,
		.link_type = RP_LINK_ETHERNET,
	};

	tap->taken++;
	tap->take(tap->context, &record);
}

static void pass_frame(void *context, const uint8_t *frame, uint32_t bytes)
{
	struct rp_record record = rp_record_now(frame, bytes);
	struct rp_tap *tap = context;

	tap->taken++;
	tap->take(tap->context, &record);
}

int rp_tap_poll(struct rp_tap *tap, void (*take)(void *context, const struct rp_record *record),
		void *context)
{
	uint64_t before = tap->taken;
	struct rp_burst burst;

	tap->take = take;
	tap->context = context;
	if (tap->sniffer) {
		rp_sniffer_poll(tap->sniffer, BATCH, pass_frame, tap);
	} else if (!tap->pcap) {
		rp_queue_receive(tap->port.queues, &burst);
		for (unsigned int i = 0; i < burst.count; i++)
			pass_frame(tap, rp_burst_frame(&burst, i), rp_burst_bytes(&burst, i));
		rp_burst_free(&burst);
	} else {
		poll(&(struct pollfd){ .fd = pcap_get_selectable_fd(tap->pcap), .events = POLLIN },
		     1, 3 * BLOCK_MS);
		if (pcap_dispatch(tap->pcap, BATCH, pass_record, (u_char *)tap) < 0)
			return -ENETDOWN;
	}
	return (int)(tap->taken - before);
}

bool rp_tap_link_up(const struct rp_tap *tap)
{
	if (tap->device.netdev.index)
		return rp_netdev_has_link(tap->device.netdev.index);
	return !tap->device.profile->on_a_bus || rp_port_link_up(&tap->port);
}

uint64_t rp_tap_dropped(struct rp_tap *tap)
{
	struct pcap_stat stats;

	if (tap->sniffer)
		return rp_sniffer_record(tap->sniffer).dropped;
	if (!tap->pcap)
		return rp_port_drops(&tap->port).rx;
	if (pcap_stats(tap->pcap, &stats))
		return 0;
	return (uint64_t)stats.ps_drop + stats.ps_ifdrop;
}

void rp_tap_close(struct rp_tap *tap)
{
	if (tap->pcap)
		pcap_close(tap->pcap);
	rp_sniffer_close(tap->sniffer);
	rp_port_close(&tap->port);
}
