#include "capture/duplicates.h"

#include "capture/warm.h"
#include "wire/path_probe.h"

#define ELSEWHERE_NS RP_SECOND	  /* interfaces are written in batches, and clocks differ */
#define MIRROR_NS    RP_MS	  /* the longest that a frame waits in a switch */
#define SKEW_NS	     (20 * RP_MS) /* between two hosts whose captures were merged */
#define NARROW	     2048
#define FIRST_FRAMES 12
#define IN_FLIGHT    64

static uint16_t ip_id_of(const struct rp_packet *pkt)
{
	return rp_packet_has(pkt, RP_IPV4) ? pkt->ip.id : 0;
}

/* diag may send one probe along several paths at once, and each run counts its PSNs from 0. */
static uint64_t probe_content(const struct rp_packet *pkt)
{
	uint64_t content = (uint64_t)pkt->udp.sport << 40;
	struct rp_path_probe probe;

	if (rp_path_probe_read(pkt->payload, pkt->payload_bytes, &probe))
		content ^= (uint64_t)probe.run << 8 | probe.kind;
	return content;
}

static uint64_t fingerprint_of(const struct rp_flow_state *s, const struct rp_frame *frame)
{
	const struct rp_packet *pkt = &frame->pkt;
	uint64_t id = ip_id_of(pkt);
	uint64_t kind = (uint64_t)s->ordinal << 24 | (uint64_t)pkt->bth.opcode << 8;
	uint64_t content = 0;

	if (rp_packet_has(pkt, RP_AETH))
		kind |= (uint64_t)pkt->aeth.syndrome << 16;
	if (frame->icrc == RP_ICRC_BAD)
		kind |= 1;
	if (frame->cm.kind)
		content = frame->cm.transaction ^ frame->cm.kind;
	if (rp_flow_state_is_probed(s, frame) && rp_packet_has(pkt, RP_UDP))
		content ^= probe_content(pkt);
	/* Consecutive PSNs get neighbouring slots, and so do not push each other out. */
	return ((kind ^ content) * UINT64_C(0x9e3779b97f4a7c15) >> 8) + pkt->bth.psn + 32 * id +
	       (id << 32) + ((uint64_t)frame->frame_bytes << 48);
}

/* A mirror doubles every frame, and nothing else does. */
static bool is_mirrored(const struct rp_hosts *hosts)
{
	return hosts->copies && 2 * hosts->copies + IN_FLIGHT >= hosts->frames;
}

/* Has the sender had a reason to repeat itself since @original? */
static bool has_reason_to_repeat(const struct rp_flow_state *s, const struct rp_frame *frame,
				 const struct rp_recent_frame *original)
{
	const struct rp_flow_state *other = rp_flow_state_of(s->flow.partner);
	bool is_request = rp_opcode_is_request(&rp_opcodes[frame->pkt.bth.opcode]);

	/* diag repeats itself as soon as it is answered. */
	if (is_request && rp_flow_state_is_probed(s, frame))
		return s->flow.hosts->back->answer_frame > original->frame;
	if (is_request && other)
		return other->recovery->own_nak_frame > original->frame &&
		       !rp_psn_after(other->recovery->nak_psn, frame->pkt.bth.psn);
	if (is_request)
		return s->flow.kind == RP_FLOW_RC &&
		       s->flow.hosts->back->nak_frame > original->frame;
	if (frame->pkt.bth.opcode == RP_CNP)
		return true;
	if (!other)
		return rp_frame_answer(frame) == RP_NAK_RNR;
	return (other->recovery->resend_frame || rp_flow_answers_probes(&s->flow)) &&
	       !is_mirrored(other->flow.hosts);
}

/* @frame came by the same place as its @original, so it is a copy or a resend. */
static bool is_doubled(const struct rp_flow_state *s, const struct rp_frame *frame,
		       const struct rp_recent_frame *original, uint64_t apart_ns)
{
	const struct rp_hosts *hosts = s->flow.hosts;
	bool counts_ids = rp_packet_has(&frame->pkt, RP_IPV4) && frame->pkt.ip.id &&
			  (hosts->memory.ids_vary || hosts->back->memory.ids_vary);

	/* A sender that counts its IP IDs gives a resend a new one. */
	if (counts_ids &&
	    (hosts->copies + hosts->back->copies > 1 || !has_reason_to_repeat(s, frame, original)))
		return apart_ns <= SKEW_NS;
	if (apart_ns > MIRROR_NS || original->doubled || original->vantages[1].seen)
		return false;
	if (is_mirrored(hosts))
		return true;
	/* Until the mirror is known, only a flow's first or latest frame can have a copy. */
	if (original->frame != s->flow.last_frame && original->frame != s->flow.first_frame)
		return false;
	/* A mirror shows from the start, and a late packet can come right beside its resend. */
	if (s->recovery->reordering && !hosts->copies && hosts->frames >= FIRST_FRAMES)
		return false;
	return !has_reason_to_repeat(s, frame, original);
}

static struct rp_vantage *vantage_of(struct rp_recent_frame *original, const struct rp_frame *frame)
{
	uint16_t id = (uint16_t)(frame->vantage * 257 + frame->pkt.ip.hop_limit);
	struct rp_vantage *vantage = original->vantages;

	while (vantage->seen && vantage->id != id &&
	       vantage + 1 < original->vantages + RP_COUNT(original->vantages))
		vantage++;
	if (vantage->id != id)
		*vantage = (struct rp_vantage){ .id = id };
	return vantage;
}

/* Most captures have no copies. Once that is clear, a part that stays in the cache will do. */
static struct rp_recent_frame *slot_for(struct rp_duplicates *duplicates, uint64_t fingerprint,
					bool suspect)
{
	struct rp_recent_frame *first = &duplicates->recent[fingerprint % RP_RECENT_FRAMES];
	struct rp_recent_frame *second =
		&duplicates->recent[(fingerprint + RP_RECENT_FRAMES / 2) % RP_RECENT_FRAMES];

	if (suspect)
		duplicates->unsuspected = 0;
	else
		duplicates->unsuspected++;
	if (duplicates->unsuspected >= RP_RECENT_FRAMES)
		return &duplicates->recent[fingerprint % NARROW];
	/* Two slots, so that a frame of another flow cannot push one out before its copy comes. */
	if (first->fingerprint == fingerprint)
		return first;
	if (second->fingerprint == fingerprint)
		return second;
	return first->frame <= second->frame ? first : second;
}

/* Returns true if @frame is a copy of a recent frame. Otherwise it remembers @frame. */
static bool match_recent(struct rp_duplicates *duplicates, const struct rp_flow_state *s,
			 const struct rp_frame *frame)
{
	uint64_t fingerprint = fingerprint_of(s, frame), now = frame->record.time_ns;
	struct rp_recent_frame *original =
		slot_for(duplicates, fingerprint,
			 frame->record.has_siblings || frame->wrappers || s->flow.hosts->copies);
	uint64_t apart_ns = rp_since(original->time_ns, now) + rp_since(now, original->time_ns);
	struct rp_vantage *vantage;

	if (original->fingerprint != fingerprint || apart_ns >= ELSEWHERE_NS ||
	    original->sent == UINT16_MAX)
		*original = (struct rp_recent_frame){ .fingerprint = fingerprint };
	vantage = vantage_of(original, frame);
	if (vantage->seen < original->sent) {
		if (frame->record.has_siblings && original->interface != frame->record.interface)
			s->flow.hosts->memory.seen_elsewhere = true;
		vantage->seen++;
		return true;
	}
	if (original->sent && is_doubled(s, frame, original, apart_ns)) {
		original->doubled = true;
		return true;
	}
	vantage->seen++;
	original->sent = vantage->seen;
	original->frame = frame->number;
	original->interface = frame->record.interface;
	original->time_ns = now;
	original->doubled = false;
	return false;
}

bool rp_duplicates_take(struct rp_duplicates *duplicates, const struct rp_flow_state *s,
			const struct rp_frame *frame)
{
	struct rp_hosts *hosts = s->flow.hosts;
	struct rp_hosts_memory *memory = &hosts->memory;
	uint16_t id = ip_id_of(&frame->pkt);
	bool undamaged = frame->icrc != RP_ICRC_BAD || hosts->icrc.bad.count == hosts->icrc.checked;
	bool on_first_interface;

	if (!hosts->frames && !hosts->back->frames) {
		memory->interface = frame->record.interface;
		hosts->back->memory.interface = frame->record.interface;
	}
	on_first_interface = frame->record.interface == memory->interface;
	if (on_first_interface)
		memory->seen_there = true;
	if (undamaged) {
		if (id && memory->ip_id && id != memory->ip_id)
			memory->ids_vary = true;
		memory->ip_id = id;
	}
	/* Two capture points have two clocks, so only one of them can give the order of frames. */
	if (!on_first_interface && memory->seen_elsewhere && memory->seen_there && undamaged)
		return true;
	return match_recent(duplicates, s, frame);
}

void rp_duplicates_warm(const struct rp_duplicates *duplicates)
{
	if (duplicates->unsuspected >= RP_RECENT_FRAMES)
		rp_warm(duplicates->recent, NARROW * sizeof(duplicates->recent[0]));
}
