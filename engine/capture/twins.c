#include "capture/twins.h"

#define ELSEWHERE_NS RP_SECOND /* interfaces are written in batches, and clocks differ */
#define MIRROR_NS    RP_MS     /* the longest that a frame waits in a switch */
#define IN_FLIGHT    64

static uint64_t print_of(const struct rp_stream *s, const struct rp_frame *frame)
{
	const struct rp_packet *pkt = &frame->pkt;
	uint64_t id = rp_packet_has(pkt, RP_IPV4) ? pkt->ip.id : 0;
	uint64_t syndrome = rp_packet_has(pkt, RP_AETH) ? pkt->aeth.syndrome : 0;
	uint64_t kind = (uint64_t)s->ordinal << 24 | syndrome << 16 |
			(uint64_t)pkt->bth.opcode << 8 | (frame->icrc == RP_ICRC_BAD);
	uint64_t content = frame->cm.kind ? frame->cm.transaction ^ frame->cm.kind : 0;

	/* Consecutive PSNs get neighbouring slots, and so do not push each other out. */
	return ((kind ^ content) * UINT64_C(0x9e3779b97f4a7c15) >> 8) + pkt->bth.psn + 32 * id +
	       (id << 32) + ((uint64_t)frame->frame_bytes << 48);
}

/* A mirror doubles every frame, and nothing else does. */
static bool is_mirrored(const struct rp_hosts *hosts)
{
	return hosts->copies && 2 * hosts->copies + IN_FLIGHT >= hosts->frames;
}

/* Before that is known, a twin counts as a copy only where the sender had no reason to repeat. */
static bool looks_mirrored(const struct rp_stream *s, const struct rp_frame *frame,
			   const struct rp_twin *twin)
{
	const struct rp_stream *other = rp_stream_of(s->flow.partner);

	if (frame->pkt.bth.opcode == RP_CNP ||
	    (twin->frame != s->flow.last_frame && twin->frame != s->flow.first_frame))
		return false;
	if (rp_opcode_is_request(&rp_opcodes[frame->pkt.bth.opcode]))
		return s->flow.hosts->back->answer_frame < twin->frame;
	return other ? !other->resend_frame : rp_frame_answer(frame) != RP_NAK_RNR;
}

bool rp_twins_take(struct rp_twins *twins, const struct rp_stream *s, const struct rp_frame *frame)
{
	uint64_t print = print_of(s, frame), now = frame->record.time_ns;
	struct rp_twin *twin = &twins->recent[print % RP_TWINS_KEPT];
	uint32_t vantage = 1u << (frame->vantage * 3 + frame->pkt.ip.hop_limit) % 31;
	uint64_t apart_ns = rp_since(twin->time_ns, now) + rp_since(now, twin->time_ns);

	if (twin->print == print && twin->frame) {
		if (!(twin->vantages & vantage) && apart_ns < ELSEWHERE_NS) {
			twin->vantages |= vantage;
			return true;
		}
		if (apart_ns < MIRROR_NS && !twin->doubled && twin->vantages == vantage &&
		    (is_mirrored(s->flow.hosts) || looks_mirrored(s, frame, twin))) {
			twin->doubled = true;
			return true;
		}
	}
	*twin = (struct rp_twin){ print, frame->number, now, vantage, false };
	return false;
}
