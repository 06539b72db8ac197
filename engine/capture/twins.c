#include "capture/twins.h"

#define ELSEWHERE_NS RP_SECOND /* interfaces are written in batches, and clocks differ */
#define MIRROR_NS    RP_MS     /* the longest that a frame waits in a switch */
#define NARROW	     2048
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
		return s->flow.hosts->back->nak_frame < twin->frame;
	if (!other)
		return rp_frame_answer(frame) != RP_NAK_RNR;
	return !other->resend_frame || is_mirrored(other->flow.hosts);
}

static struct rp_vantage *vantage_of(struct rp_twin *twin, const struct rp_frame *frame)
{
	uint16_t id = (uint16_t)(frame->vantage * 257 + frame->pkt.ip.hop_limit);
	struct rp_vantage *vantage = twin->vantages;

	while (vantage->seen && vantage->id != id &&
	       vantage + 1 < twin->vantages + RP_COUNT(twin->vantages))
		vantage++;
	if (vantage->id != id)
		*vantage = (struct rp_vantage){ .id = id };
	return vantage;
}

static struct rp_twin *slot_for(struct rp_twins *twins, uint64_t print, bool needs_all)
{
	for (size_t i = 0; needs_all && !twins->wide && i < NARROW; i++)
		if (twins->recent[i].sent)
			twins->recent[twins->recent[i].print % RP_TWINS_KEPT] = twins->recent[i];
	twins->wide |= needs_all;
	return &twins->recent[twins->wide ? print % RP_TWINS_KEPT : print % NARROW];
}

bool rp_twins_take(struct rp_twins *twins, const struct rp_stream *s, const struct rp_frame *frame)
{
	uint64_t print = print_of(s, frame), now = frame->record.time_ns;
	struct rp_twin *twin =
		slot_for(twins, print,
			 frame->record.has_siblings || frame->wrappers || s->flow.hosts->copies);
	uint64_t apart_ns = rp_since(twin->time_ns, now) + rp_since(now, twin->time_ns);
	struct rp_vantage *vantage;

	if (twin->print != print || apart_ns >= ELSEWHERE_NS || twin->sent == UINT16_MAX)
		*twin = (struct rp_twin){ .print = print };
	vantage = vantage_of(twin, frame);
	if (vantage->seen < twin->sent) {
		vantage->seen++;
		return true;
	}
	if (twin->sent && apart_ns < MIRROR_NS && !twin->doubled && !twin->vantages[1].seen &&
	    (is_mirrored(s->flow.hosts) || looks_mirrored(s, frame, twin))) {
		twin->doubled = true;
		return true;
	}
	twin->sent = ++vantage->seen;
	twin->frame = frame->number;
	twin->time_ns = now;
	twin->doubled = false;
	return false;
}
