/*
 * The ConnectX's free-running clock. It converts the time at which the kernel saw a frame on the
 * wire, so a timestamp does not depend on when the program polls. Its offset makes it wrap just
 * after the first probe has left.
 */
#include <arpa/inet.h>
#include <inttypes.h>
#include <linux/if_ether.h>
#include <linux/if_packet.h>
#include <linux/net_tstamp.h>
#include <net/if.h>
#include <stdlib.h>
#include <unistd.h>

#include "connectx.h"
#include "wire/stamp.h"

#define USUAL_CLOCK "156250 156250 63"
#define TRIES	    30000 /* of a millisecond each */

static struct {
	uint64_t khz, reported_khz, mask;
	uint64_t wrap_ns; /* 0 until the first probe */
} nic;

static void read_setting(void)
{
	const char *setting = getenv("CARD_CLOCK");
	char *rest;

	if (!setting || !setting[0])
		setting = USUAL_CLOCK;
	nic.khz = strtoull(setting, &rest, 10);
	nic.reported_khz = strtoull(rest, &rest, 10);
	nic.mask = (UINT64_C(1) << strtoull(rest, NULL, 10)) - 1;
}

void card_clock_describe(struct ibv_device_attr_ex *attributes)
{
	read_setting();
	attributes->hca_core_clock = nic.reported_khz;
	attributes->completion_timestamp_mask = nic.mask;
}

/* The socket stays open, since the kernel takes times only while some socket wants them. */
static int open_loopback(void)
{
	struct sockaddr_ll name = { AF_PACKET, htons(ETH_P_802_EX1),
				    .sll_ifindex = (int)if_nametoindex("lo") };
	int wanted = SOF_TIMESTAMPING_SOFTWARE | SOF_TIMESTAMPING_RX_SOFTWARE;
	int fd = socket(AF_PACKET, SOCK_RAW | SOCK_CLOEXEC, 0);

	if (fd < 0 || bind(fd, (struct sockaddr *)&name, sizeof(name)))
		abort();
	setsockopt(fd, SOL_SOCKET, SO_TIMESTAMPING, &wanted, sizeof(wanted));
	return fd;
}

/* The kernel begins to take times a moment after it is asked to. */
void card_clock_start(void)
{
	uint8_t frame[RP_FRAME_MIN_BYTES] = { [12] = ETH_P_802_EX1 >> 8, ETH_P_802_EX1 & 0xff };
	uint8_t received[2 * RP_FRAME_MIN_BYTES];
	struct card_arrival arrival = { 0 };
	int fd = open_loopback();

	for (int i = 0; i < TRIES; i++) {
		send(fd, frame, sizeof(frame), 0);
		card_receive(fd, received, sizeof(received), &arrival);
		if (arrival.ns)
			return;
		usleep(1000);
	}
	abort();
}

static bool is_probe(const struct rp_packet *pkt)
{
	struct rp_stamp stamp;

	if (rp_packet_has(pkt, RP_BTH))
		return !rp_packet_has(pkt, RP_DETH);
	return rp_stamp_read(pkt, &stamp) && stamp.kind == RP_STAMP_PROBE;
}

uint64_t card_clock_stamp(const struct rp_packet *pkt, uint32_t bytes, struct card_arrival arrival)
{
	uint64_t ticks;

	if (!nic.wrap_ns && arrival.outgoing && is_probe(pkt))
		nic.wrap_ns = arrival.ns;
	ticks = (uint64_t)((double)(arrival.ns - nic.wrap_ns) * (double)nic.khz / 1e6);
	ticks = (ticks - 1) & nic.mask;
	if (card_has_quirk("logs-wire"))
		card_log("wire %s %u %" PRIu64 " %" PRIu64, arrival.outgoing ? "out" : "in", bytes,
			 arrival.ns, ticks);
	return ticks;
}
