/*
 * Prints millions of frames a second, for WRITEs with 4096 bytes of payload:
 *
 *   receive engine   taken from a port, parsed, and checked for addresses and ICRC
 *   receive crc      the same buffers through ISA-L's CRC, and nothing else
 *
 * The port is a ring that delivers what it is sent, so the frames go round and nobody else runs.
 */
#include <isa-l/crc.h>
#include <stdlib.h>

#include "peer/iface.h"
#include "port/queue.h"
#include "ring.h"
#include "wire/opcode.h"
#include "wire/predictor.h"

#define IP_AT RP_ETH_BYTES

static struct rp_port port;

static uint64_t through_engine(struct rp_iface_queue *via, struct rp_burst *burst)
{
	static struct rp_predictor predictor;
	const struct rp_packet *pkt;
	uint64_t good = 0;

	rp_queue_send(via->queue, burst);
	rp_queue_receive(via->queue, burst);
	for (unsigned int i = 0; i < burst->count; i++)
		if (!rp_predictor_parse(&predictor, rp_burst_frame(burst, i),
					rp_burst_bytes(burst, i), &pkt))
			good += rp_iface_sort(via, rp_burst_frame(burst, i), pkt);
	return good;
}

static uint64_t through_crc(const struct rp_burst *burst)
{
	for (unsigned int i = 0; i < burst->count; i++)
		crc32_gzip_refl(0, rp_burst_frame(burst, i) + IP_AT,
				rp_burst_bytes(burst, i) - IP_AT - RP_ICRC_BYTES);
	return burst->count;
}

int main(int argc, char **argv)
{
	static struct rp_template tpl;
	struct rp_iface iface = { .port = &port,
				  .path = { .sgid = RP_GID_IPV4(192, 0, 2, 1),
					    .dgid = RP_GID_IPV4(192, 0, 2, 1) } };
	struct rp_iface_queue via = rp_iface_queue(&iface, 0, NULL);
	bool engine = argc > 1 && !strcmp(argv[1], "engine");
	uint64_t start, now, frames = 0;
	struct rp_burst burst;
	struct rp_packet pkt;
	struct rp_error err = { "no buffers" };

	if (open_ring(&port, 1, &err) || !rp_queue_take(via.queue, &burst, RP_BURST)) {
		fprintf(stderr, "%s\n", err.text);
		return EXIT_FAILURE;
	}
	rp_path_bth(&iface.path, RP_WRITE_ONLY, &pkt);
	pkt.payload_bytes = RP_PMTU_MAX;
	rp_template_build(&tpl, &pkt);
	rp_burst_fill_run(&burst, &tpl, 0);
	for (start = now = rp_now(); now - start < RP_SECOND / 2; now = rp_now())
		frames += engine ? through_engine(&via, &burst) : through_crc(&burst);
	printf("%f\n", rp_ratio(frames, now - start) * 1e3);
	return EXIT_SUCCESS;
}
