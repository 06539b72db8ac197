/*
 * mangler FROM TO FRAMES SECONDS: listens on one port of a test's bridge, and sends mutated copies
 * of the RoCE frames that it hears out of another. Most get a good ICRC, so that they are executed.
 */
#include <arpa/inet.h>
#include <linux/if_ether.h>
#include <linux/if_packet.h>
#include <net/if.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/random.h"
#include "capture/frame.h"
#include "wire/bytes.h"
#include "wire/icrc.h"

#define KEPT	     64 /* of CM messages, and of other frames */
#define BATCH	     64
#define HEADER_BYTES 100
#define GRACE_NS     (120 * RP_SECOND)

static struct sample {
	uint8_t bytes[RP_FRAME_MAX_BYTES];
	uint32_t length;
} samples[2][KEPT];
static uint64_t heard[2], dice = 1;

static uint32_t below(uint64_t limit)
{
	return (uint32_t)(rp_random(&dice) % limit);
}

static int open_port(const char *name, uint16_t type)
{
	struct sockaddr_ll address = { .sll_family = AF_PACKET,
				       .sll_protocol = htons(type),
				       .sll_ifindex = (int)if_nametoindex(name) };
	int fd = address.sll_ifindex ? socket(AF_PACKET, SOCK_RAW, 0) : -1;

	return fd < 0 || bind(fd, (struct sockaddr *)&address, sizeof(address)) ? -1 : fd;
}

static bool is_roce(const struct sample *sample, struct rp_frame *frame)
{
	struct rp_record record = rp_record_now(sample->bytes, sample->length);

	rp_frame_read(frame, &record, 1);
	return frame->kind == RP_FRAME_ROCE && frame->icrc != RP_ICRC_TRUNCATED;
}

static void listen_to(int fd)
{
	static struct sample sample;
	struct rp_frame frame;

	for (int i = 0; i < 4 * BATCH; i++) {
		struct sockaddr_ll from = { 0 };
		ssize_t length = recvfrom(fd, sample.bytes, sizeof(sample.bytes), MSG_DONTWAIT,
					  (struct sockaddr *)&from, &(socklen_t){ sizeof(from) });

		if (length <= 0)
			return;
		sample.length = (uint32_t)length;
		if (from.sll_pkttype != PACKET_OUTGOING && is_roce(&sample, &frame)) {
			bool is_cm = frame.cm.kind;

			samples[is_cm][heard[is_cm]++ % KEPT] = sample;
		}
	}
}

static bool send_mutant(int fd)
{
	static struct sample mutant;
	bool is_cm = !below(8);
	struct rp_frame frame;
	uint64_t span;

	if (!heard[is_cm])
		return false;
	mutant = samples[is_cm][below(rp_min(heard[is_cm], KEPT))];
	span = (is_cm ? mutant.length : rp_min(mutant.length, HEADER_BYTES)) - RP_ETH_BYTES;
	for (uint32_t changes = 1 + below(3); changes; changes--)
		mutant.bytes[RP_ETH_BYTES + below(span)] ^= below(2) ? 1u << below(8) : below(256);
	if (!below(16))
		mutant.length -= below(mutant.length - RP_ETH_BYTES);
	if (below(8) && is_roce(&mutant, &frame))
		rp_store_le32(mutant.bytes + frame.pkt.icrc_at,
			      rp_icrc_compute(mutant.bytes, &frame.pkt));
	return send(fd, mutant.bytes, mutant.length, 0) > 0;
}

int main(int argc, char **argv)
{
	int from = argc == 5 ? open_port(argv[1], ETH_P_ALL) : -1,
	    to = argc == 5 ? open_port(argv[2], 0) : -1;
	uint64_t frames, ns, start = rp_record_now(NULL, 0).time_ns, elapsed = 0, sent = 0;

	if (from < 0 || to < 0)
		return 2;
	frames = strtoull(argv[3], NULL, 10);
	ns = strtoull(argv[4], NULL, 10) * RP_SECOND;
	for (; sent < frames && elapsed < ns + GRACE_NS;
	     elapsed = rp_since(start, rp_record_now(NULL, 0).time_ns)) {
		listen_to(from);
		if (!heard[1] || rp_ratio(sent, frames) > rp_ratio(elapsed, ns)) {
			usleep(500);
			continue;
		}
		for (int i = 0; i < BATCH && sent < frames; i++)
			sent += send_mutant(to);
	}
	printf("%ju\n", (uintmax_t)sent);
	return 0;
}
