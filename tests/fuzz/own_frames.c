/*
 * The choice of frames for a bundle. Each frame follows two bytes with its length, whose top bit
 * says that we sent it. The first byte of all says whether there is a QP, and whether it is shared.
 */
#include "capture/own_frames.h"
#include "fuzz.h"
#include "wire/bytes.h"
#include "wire/parse.h"

#define HEAD_BYTES 2
#define WAS_SENT   0x8000

static void receive(const struct rp_own_frames *own, const uint8_t *frame, uint32_t bytes)
{
	uint32_t kept = rp_own_frames_bytes_to_keep(own, frame, bytes);
	struct rp_packet pkt = { 0 };

	require(kept <= bytes);
	if (!kept)
		return;
	require(!rp_frame_parse(frame, bytes, &pkt));
	if (rp_packet_has(&pkt, RP_PAUSE) || rp_packet_has(&pkt, RP_PFC))
		return;
	if (!rp_packet_has(&pkt, RP_BTH) || rp_packet_has(&pkt, RP_DETH)) {
		require(own->sent_count > 0);
		return;
	}
	require(own->qp && pkt.bth.dqpn == own->qp->local_qpn);
	require(!pkt.payload_bytes || frame + kept <= pkt.payload);
}

/* The copy has the frame's own size, so that ASan sees a read beyond it. */
static void take(struct rp_own_frames *own, const uint8_t *data, uint32_t bytes, bool was_sent)
{
	uint8_t *frame = malloc(bytes);

	require(frame);
	memcpy(frame, data, bytes);
	if (was_sent)
		rp_own_frames_add_sent(own, frame, bytes);
	else
		receive(own, frame, bytes);
	free(frame);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static struct rp_qp qp = { .local_qpn = 0x11, .pmtu = RP_PMTU_MIN };
	static struct rp_own_frames own;

	if (!size)
		return 0;
	require(rp_gid_parse("192.0.2.1", &qp.path.sgid));
	own.sent_count = 0;
	own.qp = data[0] & 1 ? &qp : NULL;
	own.shares_qpn = data[0] & 2;
	for (size_t at = 1; at + HEAD_BYTES < size;) {
		uint32_t head = (uint32_t)rp_load_be(data + at, HEAD_BYTES);
		uint32_t bytes = (uint32_t)rp_min(head % WAS_SENT + 1, size - at - HEAD_BYTES);

		take(&own, data + at + HEAD_BYTES, bytes, head & WAS_SENT);
		at += HEAD_BYTES + bytes;
	}
	return 0;
}
