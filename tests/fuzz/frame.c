/* One frame, of the link type that its first byte chooses: parsed, and shown in every way. */
#include <jansson.h>

#include "capture/own_frames.h"
#include "fuzz.h"
#include "render/frame_view.h"
#include "wire/icmp.h"
#include "wire/neighbour.h"
#include "wire/parse.h"

/* What a client reads in the answers to its probes. */
static void read_as_answer(const struct rp_packet *pkt)
{
	struct rp_neighbour neighbour;
	struct rp_roce_error error;
	uint32_t tag;

	if (rp_roce_error_parse(pkt, &error))
		require(error.icmp.reason != RP_ICMP_NONE && error.psn.value < 1u << 24);
	rp_icmp_echo_reply_read(pkt, &tag);
	rp_neighbour_learn(pkt, &neighbour);
}

/* The frame stands for one that we have sent, and for its answer too. */
static void sort_for_bundle(const uint8_t *frame, uint32_t bytes)
{
	static const struct rp_qp qp = { .path.sgid = RP_GID_IPV4(192, 0, 2, 2),
					 .local_qpn = 0x22 };
	static struct rp_own_frames own;

	own.qp = &qp;
	own.sent_count = 0;
	rp_own_frames_add_sent(&own, frame, bytes);
	require(rp_own_frames_bytes_to_keep(&own, frame, bytes) <= bytes);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static const uint32_t links[] = { RP_LINK_ETHERNET, RP_LINK_COOKED, RP_LINK_COOKED2,
					  RP_LINK_RAW,	    RP_LINK_NULL,   RP_LINK_ERF };
	struct line line = { 0 };
	struct rp_record record;
	struct rp_packet pkt;
	struct rp_frame frame;
	size_t bytes;
	char *text;
	json_t *object;

	if (!size)
		return 0;
	record = (struct rp_record){ .bytes = data + 1,
				     .kept = (uint32_t)size - 1,
				     .length = (uint32_t)size - 1 + (data[0] >> 7),
				     .link_type = links[data[0] % RP_COUNT(links)] };
	if (!rp_frame_parse(record.bytes, record.kept, &pkt))
		read_as_answer(&pkt);
	require(pkt.payload + pkt.payload_bytes <= data + size);
	sort_for_bundle(record.bytes, record.kept);
	rp_frame_read(&frame, &record, 1);

	line.out = open_memstream(&text, &bytes);
	frame_print_json(&line, &frame, 0, true);
	line_flush(&line);
	fflush(line.out);
	object = json_loadb(text, bytes, JSON_REJECT_DUPLICATES, NULL);
	require(object);
	json_decref(object);
	frame_print(&line, &frame, 0, true, true);
	fclose(line.out);
	require_printable(text, bytes);
	free(text);
	return 0;
}
