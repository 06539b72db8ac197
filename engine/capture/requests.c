/*
 * The requester's half of a flow. A gap proves nothing, since the capture may have missed the
 * packet. What counts is that the requester goes back; rewinds.c finds out why.
 */
#include "capture/reads.h"

#define BEHIND_MAX (1 << 17)
#define ALL_PMTUS  0x1f

bool rp_flow_state_is_near(const struct rp_flow_state *s, int64_t at)
{
	int64_t read = 0;

	if (s->read_open)
		read = rp_packets_for(s->read_bytes, RP_PMTU_MIN);
	return s->begun &&
	       at >= s->high - BEHIND_MAX - s->reads * (int64_t)RP_PSNS_AHEAD_MAX / 16 &&
	       at <= s->high + read + RP_PSNS_AHEAD_MAX;
}

bool rp_flow_state_is_over(const struct rp_flow_state *s, const struct rp_frame *frame)
{
	const struct rp_packet *pkt = &frame->pkt;
	bool new_port = rp_packet_has(pkt, RP_UDP) && pkt->udp.sport != s->flow.sport;
	int64_t at;

	if (s->flow.kind == RP_FLOW_UD)
		return false;
	if (rp_flow_state_is_probed(s, frame) && !s->flow.trouble->probes.count)
		return s->begun;
	if (s->flow.trouble->probes.count && (!s->after_stray || rp_packet_is_probe(pkt)))
		return rp_flow_state_probing_has_ended(s, frame);
	if ((!s->after_stray && !new_port) || !s->begun ||
	    !rp_opcode_is_request(&rp_opcodes[pkt->bth.opcode]))
		return false;
	at = rp_flow_state_position(s, pkt->bth.psn);
	if (s->after_stray)
		return rp_psn_distance(s->recovery->stray_psn, pkt->bth.psn) <= RP_PSNS_RUN_MAX &&
		       !rp_flow_state_is_near(s, at);
	return at < s->acked && s->acked >= s->high &&
	       rp_since(s->request_ns, frame->record.time_ns) >= RP_RECONNECT_NS;
}

static void mark_unseen(struct rp_flow_state *s, int64_t from, int64_t to, bool unseen)
{
	if (to - from > RP_FLOW_STATE_WINDOW)
		from = to - RP_FLOW_STATE_WINDOW;
	for (int64_t at = from; at < to; at++) {
		uint64_t bit = (uint64_t)at % RP_FLOW_STATE_WINDOW;
		uint64_t *word = &s->recovery->unseen[bit / 64];

		*word = (*word & ~(UINT64_C(1) << bit % 64)) | (uint64_t)unseen << bit % 64;
	}
}

static void advance(struct rp_flow_state *s, int64_t high)
{
	if (s->flow.trouble->gaps.count)
		mark_unseen(s, s->high, high, false);
	if (high > s->high)
		s->high = high;
}

void rp_flow_state_close_read(struct rp_flow_state *s)
{
	uint32_t pmtu = rp_flow_pmtu(&s->flow);

	if (!s->read_open || s->read_bytes == UINT32_MAX || (!pmtu && s->read_bytes > RP_PMTU_MIN))
		return;
	if (!pmtu)
		pmtu = RP_PMTU_MIN;
	advance(s, s->read_at + rp_packets_for(s->read_bytes, pmtu));
	s->read_open = false;
}

/* The request after a READ shows how many PSNs the requester allowed for it. */
static void space_read(struct rp_flow_state *s, int64_t at)
{
	struct rp_requests *requests = &s->flow.requests;
	uint8_t fitting = 0;

	for (uint32_t pmtu = RP_PMTU_MIN; pmtu <= RP_PMTU_MAX; pmtu *= 2)
		if (s->read_at + rp_packets_for(s->read_bytes, pmtu) == at)
			fitting |= pmtu / RP_PMTU_MIN;
	if (fitting || s->read_bytes == UINT32_MAX)
		advance(s, at);
	if (s->read_bytes != UINT32_MAX) {
		if (!requests->read_spacings)
			requests->read_pmtus = ALL_PMTUS;
		requests->read_pmtus &= fitting;
		if (requests->read_spacings < UINT8_MAX)
			requests->read_spacings++;
	}
	s->read_open = false;
}

static void count_first_sight(struct rp_flow_state *s, const struct rp_frame *frame)
{
	const struct rp_opcode *opcode = &rp_opcodes[frame->pkt.bth.opcode];

	s->flow.requests.packets++;
	if (opcode->place & RP_LAST)
		s->flow.requests.messages++;
	s->flow.requests.bytes += frame->payload_bytes;
	s->flow.requests.verbs |= 1u << opcode->verb;
}

static void remember_message(struct rp_flow_state *s, const struct rp_frame *frame)
{
	const struct rp_packet *pkt = &frame->pkt;
	bool has_reth = rp_packet_has(pkt, RP_RETH);

	s->latest = (struct rp_message_head){
		.frame = frame->number,
		.psn = pkt->bth.psn,
		.opcode = pkt->bth.opcode,
		.payload_bytes = (uint16_t)frame->payload_bytes,
		.has_reth = has_reth,
	};
	if (has_reth) {
		s->latest.addr = pkt->reth.addr;
		s->latest.rkey = pkt->reth.rkey;
		s->latest.length = pkt->reth.length;
	}
	if (!s->oldest.frame)
		s->oldest = s->latest;
}

static void take_new(struct rp_flow_state *s, struct rp_frame *frame, int64_t at)
{
	const struct rp_packet *pkt = &frame->pkt;
	struct rp_requests *requests = &s->flow.requests;
	struct rp_trouble *trouble = s->flow.trouble;
	bool is_read = pkt->bth.opcode == RP_READ_REQUEST;

	if (s->acked >= s->high)
		s->flight_ns = frame->record.time_ns;
	if (s->read_open)
		space_read(s, at);
	if (at > s->high) {
		frame->marks |= RP_BIT(RP_MARK_GAP);
		frame->skipped = (uint32_t)(at - s->high);
		rp_sightings_add(&trouble->gaps, frame->number);
		trouble->missing += frame->skipped;
		mark_unseen(s, s->high, at, true);
		s->high = at;
	}
	advance(s, at + 1);
	count_first_sight(s, frame);
	if (trouble->stall.passes)
		trouble->stall.moved_on = true;
	s->resending = false;
	if (rp_opcodes[pkt->bth.opcode].place & RP_FIRST)
		remember_message(s, frame);
	if (!s->timed.value && (pkt->bth.ackreq || is_read) && at >= s->acked)
		s->timed = (struct rp_awaited){ at, frame->record.time_ns + 1 };
	if (!s->larger.value && frame->frame_bytes > requests->largest_answered)
		s->larger = (struct rp_awaited){ at, frame->frame_bytes };
	if (frame->frame_bytes > s->largest.value)
		s->largest = (struct rp_awaited){ at, frame->frame_bytes };
	if (!is_read)
		return;
	s->read_open = true;
	s->read_at = at;
	s->read_bytes = rp_read_length(pkt);
	rp_flow_state_close_read(s);
	if (s->flow.partner || s->reads < UINT8_MAX)
		s->reads++;
}

/* From here on, the flow follows the requester's own count of PSNs. */
static void take_reused(struct rp_flow_state *s, struct rp_frame *frame, int64_t at)
{
	frame->marks |= RP_BIT(RP_MARK_REUSED);
	if (at < s->high)
		s->high = at;
	if (at < s->acked)
		s->acked = at;
	take_new(s, frame, at);
}

/* Without a NAK to be seen, only the packet after it tells a late packet from a resend. */
static bool seems_late(const struct rp_flow_state *s, int64_t at)
{
	return !s->nak_open && !s->resending && at >= s->lowest;
}

static void take_late(struct rp_flow_state *s, struct rp_frame *frame, int64_t at)
{
	if (at != s->recovery->late_end)
		s->late_run = 0;
	s->late_run++;
	s->recovery->late_end = at + 1;
	frame->marks |= RP_BIT(RP_MARK_LATE);
	rp_sightings_add(&s->flow.trouble->reordered, frame->number);
}

static void take_old(struct rp_flow_state *s, struct rp_frame *frame, int64_t at)
{
	struct rp_trouble *trouble = s->flow.trouble;
	bool lacked = rp_flow_state_lacks(s, at) && at >= s->lowest;

	rp_flow_state_reach_back(s, at);
	if (lacked) {
		mark_unseen(s, at, at + 1, false);
		trouble->missing--;
		count_first_sight(s, frame);
		if (seems_late(s, at)) {
			take_late(s, frame, at);
			return;
		}
	}
	if (s->late_run && at == s->recovery->late_end) {
		trouble->reordered.count -= s->late_run;
		if (!trouble->resends.count)
			trouble->resends.first_frame += frame->number;
		trouble->resends.count += s->late_run;
		rp_flow_state_rewind(s, frame, at - s->late_run, true);
	} else if (at <= s->last || !s->resending) {
		rp_flow_state_rewind(s, frame, at, lacked);
	} else if (at > s->last + 1 && rp_flow_state_lacks(s, at - 1)) {
		trouble->stall.skips++;
	}
	frame->marks |= RP_BIT(RP_MARK_RESEND);
	rp_sightings_add(&trouble->resends, frame->number);
	trouble->stall.smallest_bytes =
		(uint32_t)rp_min(trouble->stall.smallest_bytes, frame->frame_bytes);
	s->recovery->resend_frame = frame->number;
	if (frame->pkt.bth.ackreq)
		s->recovery->owed++;
	if (at < s->lowest)
		s->lowest = at;
	s->resending =
		at + 1 < s->high && !(at >= s->read_at && s->latest.opcode == RP_READ_REQUEST);
}

void rp_flow_state_request(struct rp_flow_state *s, struct rp_read_log *reads,
			   struct rp_frame *frame)
{
	uint32_t psn = frame->pkt.bth.psn;
	int64_t at;

	if (rp_flow_state_is_probed(s, frame)) {
		if (rp_flow_state_take_probe(s, frame))
			return;
	}
	if (!s->begun) {
		s->flow.requests.first_psn = psn;
		s->begun = true;
	}
	at = rp_flow_state_position(s, psn);
	s->after_stray = !rp_flow_state_is_near(s, at);
	if (s->after_stray) {
		s->recovery->stray_psn = psn;
		frame->marks |= RP_BIT(RP_MARK_STRAY);
		rp_sightings_add(&s->flow.trouble->strays, frame->number);
		return;
	}
	frame->requester = &s->flow;
	frame->position = at;
	if (rp_flow_state_follow_reads(s, reads, frame, at))
		take_reused(s, frame, at);
	else if (at >= s->high)
		take_new(s, frame, at);
	else
		take_old(s, frame, at);
	if (frame->icrc == RP_ICRC_BAD && !s->recovery->damaged.value && at >= s->acked)
		s->recovery->damaged = (struct rp_awaited){ at, frame->number };
	if (frame->marks & RP_BIT(RP_MARK_LATE))
		return;
	s->late_run = 0;
	s->last = at;
	s->request_ns = frame->record.time_ns;
}

/* Assumes that the bytes are spread evenly over the PSNs. */
static uint64_t estimate_unanswered_bytes(const struct rp_flow_state *s)
{
	uint64_t sent_bytes = s->flow.requests.bytes - s->flow.requests.read_bytes;
	uint64_t unanswered_psns = rp_min((uint64_t)(s->high - s->acked), (uint64_t)s->high);

	return (uint64_t)((double)sent_bytes * rp_ratio(unanswered_psns, (uint64_t)s->high));
}

void rp_flow_state_finish(struct rp_flow_state *s)
{
	struct rp_requests *requests = &s->flow.requests;
	struct rp_trouble *trouble = s->flow.trouble;

	rp_flow_state_settle_timeout(s);
	if (s->timed.value && requests->answer_frame)
		requests->waiting_ns = rp_since(s->timed.value, s->request_ns);
	if (s->recovery->copied_marks.count > s->flow.ce_marks.count)
		s->flow.ce_marks = (struct rp_sightings){ rp_min(s->recovery->copied_marks.count,
								 s->flow.frames),
							  s->recovery->copied_marks.first_frame };
	if (requests->answer_frame && trouble->unexplained.count) {
		rp_sightings_merge(&trouble->early, &trouble->unexplained);
		trouble->unexplained.count = 0;
	}
	if ((requests->answer_frame || rp_flow_is_stuck(&s->flow)) && s->acked < s->high)
		requests->unanswered_bytes = estimate_unanswered_bytes(s);
}
