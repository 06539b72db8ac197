/* The responder's half of a flow. */
#include "capture/flow_state.h"

/* A responder that lacks a receive then NAKs the packets behind that one as out of sequence. */
static bool reports_loss(const struct rp_flow_state *responder, uint32_t psn)
{
	const struct rp_naks *naks = &responder->flow.trouble->naks;

	return !rp_flow_answers_probes(&responder->flow) &&
	       !(naks->first_rnr_frame && psn == naks->rnr_psn) &&
	       !(responder->recovery->own_nak_frame && psn == responder->recovery->nak_psn);
}

static void count_ack(struct rp_flow_state *responder, uint32_t psn, bool is_response)
{
	struct rp_answers *answers = &responder->flow.answers;
	struct rp_naks *naks = &responder->flow.trouble->naks;

	if (is_response)
		answers->read_responses++;
	else
		answers->acks++;
	if (!responder->recovery->own_nak_frame)
		return;
	if (!rp_psn_after(naks->rnr_psn, psn))
		naks->rnr_run = 0;
	if (!rp_psn_after(responder->recovery->nak_psn, psn))
		naks->awaits_resend = false;
}

static void count_rnr_nak(struct rp_naks *naks, const struct rp_frame *frame)
{
	const struct rp_packet *pkt = &frame->pkt;

	if (!naks->first_rnr_frame)
		naks->first_rnr_frame = frame->number;
	naks->last_rnr_frame = frame->number;
	if (pkt->bth.psn != naks->rnr_psn)
		naks->rnr_run = 0;
	naks->rnr_run++;
	naks->rnr_psn = pkt->bth.psn;
	naks->rnr_syndrome = pkt->aeth.syndrome;
}

static void count_nak(struct rp_flow_state *responder, const struct rp_frame *frame,
		      enum rp_answer answer, bool lost)
{
	struct rp_naks *naks = &responder->flow.trouble->naks;
	const struct rp_packet *pkt = &frame->pkt;

	if (naks->counts[answer] < UINT32_MAX)
		naks->counts[answer]++;
	if (answer == RP_NAK_RNR) {
		count_rnr_nak(naks, frame);
	} else if (rp_answer_is_fatal(answer) && !naks->fatal_frame) {
		naks->fatal_frame = frame->number;
		naks->fatal_psn = pkt->bth.psn;
		naks->fatal_syndrome = pkt->aeth.syndrome;
	}
	responder->flow.hosts->nak_frame = frame->number;
	naks->awaits_resend = lost || (naks->awaits_resend && answer == RP_NAK_SEQUENCE);
	responder->recovery->nak_psn = pkt->bth.psn;
	responder->recovery->own_nak_frame = frame->number;
	if (lost)
		rp_sightings_add(&naks->requests_lost, frame->number);
}

/* Counts what an answer says by itself. @lost: it is the first report of a lost request. */
static void count_answer(struct rp_flow_state *responder, const struct rp_frame *frame,
			 enum rp_answer answer, bool lost)
{
	struct rp_answers *answers = &responder->flow.answers;
	const struct rp_packet *pkt = &frame->pkt;
	bool is_response = rp_opcodes[pkt->bth.opcode].verb == RP_VERB_READ_RESPONSE;

	if (!answers->first_frame) {
		answers->first_frame = frame->number;
		answers->first_psn = pkt->bth.psn;
	}
	if (!is_response || rp_opcodes[pkt->bth.opcode].place & RP_LAST)
		answers->replies++;
	if (answer == RP_ANSWER_ACK)
		count_ack(responder, pkt->bth.psn, is_response);
	else
		count_nak(responder, frame, answer, lost);
}

/* If the packet has been answered, stops waiting for it and returns its value. Otherwise 0. */
static uint64_t take_if_answered(struct rp_awaited *awaited, int64_t acked)
{
	uint64_t value = awaited->value;

	if (!value || awaited->at >= acked)
		return 0;
	awaited->value = 0;
	return value;
}

static void time_ack(struct rp_requests *requests, uint64_t ns)
{
	if (!requests->ack_samples || ns < requests->ack_min_ns)
		requests->ack_min_ns = ns;
	requests->ack_samples++;
	requests->ack_max_ns = rp_max(requests->ack_max_ns, ns);
	requests->ack_sum_ns += ns;
}

static void note_largest_answered(struct rp_flow_state *s, int64_t acked)
{
	struct rp_requests *requests = &s->flow.requests;
	struct rp_hosts *hosts = s->flow.hosts;
	uint64_t bytes = take_if_answered(&s->larger, acked);

	if (s->largest.at < acked)
		bytes = rp_max(bytes, s->largest.value);
	requests->largest_answered = (uint32_t)rp_max(requests->largest_answered, bytes);
	hosts->largest_answered = (uint32_t)rp_max(hosts->largest_answered, bytes);
}

static void acknowledge(struct rp_flow_state *s, const struct rp_frame *frame, int64_t acked)
{
	struct rp_requests *requests = &s->flow.requests;
	struct rp_trouble *trouble = s->flow.trouble;
	struct rp_hosts *hosts = s->flow.hosts;
	uint64_t value;

	/* The packet that a NAK asked for has come without being resent. */
	if (s->nak_open && s->recovery->nak_at < acked &&
	    !(s->had_rnr && s->recovery->nak_at == s->recovery->rnr_at) &&
	    s->flow.partner->trouble->naks.requests_lost.count) {
		s->flow.partner->trouble->naks.requests_lost.count--;
		s->recovery->withdrawn_naks++;
		rp_sightings_add(&trouble->reordered, frame->number);
		s->nak_open = false;
	}
	requests->executed = true;
	s->acked = acked;
	s->answer_ns = rp_max(frame->record.time_ns, 1);
	value = take_if_answered(&s->timed, acked);
	if (value) {
		time_ack(requests, rp_since(value - 1, frame->record.time_ns));
		requests->answered_ns = value - 1;
	}
	if (acked >= s->high) {
		requests->flights++;
		requests->answered_ns = s->request_ns;
	}
	hosts->answered_ns = rp_max(hosts->answered_ns, requests->answered_ns);
	note_largest_answered(s, acked);
	value = take_if_answered(&s->recovery->damaged, acked);
	if (value)
		rp_sightings_add(&hosts->icrc.then_acked, frame->number);
	if (s->oldest.frame && rp_flow_state_position(s, s->oldest.psn) < acked) {
		requests->verbs_executed |= 1u << rp_opcodes[s->oldest.opcode].verb;
		if (rp_opcodes[s->oldest.opcode].place == RP_FIRST)
			requests->long_message_executed = true;
		s->oldest.frame = 0;
	}
}

static void take_response(struct rp_flow_state *s, const struct rp_frame *frame, int64_t at)
{
	struct rp_requests *requests = &s->flow.requests;
	struct rp_trouble *trouble = s->flow.trouble;
	struct rp_stall *stall = &trouble->stall;

	rp_flow_state_close_read(s);
	s->response_ns = frame->record.time_ns;
	requests->most_reads = (uint32_t)rp_max(requests->most_reads, s->reads);
	if (frame->frame_bytes > requests->largest_response) {
		requests->largest_response = frame->frame_bytes;
		s->largest_response_at = at;
	}
	if (stall->passes && at > s->recovery->stall_at) {
		rp_sightings_add(&stall->later_answers, frame->number);
		stall->later_bytes = (uint32_t)rp_max(stall->later_bytes, frame->frame_bytes);
	}
	if (at < s->acked)
		return;
	requests->bytes += frame->payload_bytes;
	requests->read_bytes += frame->payload_bytes;
	if (!(rp_opcodes[frame->pkt.bth.opcode].place & RP_LAST))
		return;
	if (at + 1 >= s->high)
		s->reads = 0;
	else if (s->reads)
		s->reads--;
}

/*
 * A duplicate is answered with the ACK of the latest PSN. So this responder has begun anew, and
 * what we took for resends is another connection with the same QPNs and first PSN.
 */
static void restart(struct rp_flow_state *s)
{
	struct rp_requests *requests = &s->flow.requests;
	struct rp_trouble *trouble = s->flow.trouble;

	trouble->resends.count -= rp_min(trouble->resends.count, (uint64_t)s->last + 1);
	if (trouble->answers_lost.count)
		trouble->answers_lost.count--;
	requests->packets += (uint64_t)s->last + 1;
	requests->messages += s->recovery->owed;
	trouble->stall = (struct rp_stall){ 0 };
	s->acked = 0;
	s->high = s->last + 1;
	s->resending = false;
}

static bool answers_stall(const struct rp_flow_state *s, int64_t at, bool is_response)
{
	const struct rp_stall *stall = &s->flow.trouble->stall;

	if (!stall->passes)
		return false;
	if (stall->read_bytes)
		return is_response && at == s->recovery->stall_at;
	return at >= s->recovery->stall_at;
}

static void take_ack(struct rp_flow_state *s, const struct rp_frame *frame, int64_t at)
{
	struct rp_stall *stall = &s->flow.trouble->stall;
	bool is_response = rp_opcodes[frame->pkt.bth.opcode].verb == RP_VERB_READ_RESPONSE;

	if (s->may_restart && !is_response && at >= 0 && at <= s->last && at + 1 < s->acked)
		restart(s);
	s->may_restart = false;
	if (is_response)
		take_response(s, frame, at);
	if (answers_stall(s, at, is_response)) {
		stall->answered = true;
		stall->answer_bytes = (uint32_t)rp_max(stall->answer_bytes, frame->frame_bytes);
	}
	if (frame->icrc == RP_ICRC_BAD)
		s->recovery->damaged_answer = (struct rp_awaited){ at, frame->number };
	/* Without a resend, nothing else makes an answer older than the one before it. */
	if (at + 1 < s->acked && !s->flow.trouble->resends.count && !s->flow.trouble->probes.count)
		rp_sightings_add(&s->flow.trouble->reordered, frame->number);
	if (at >= s->acked)
		acknowledge(s, frame, at + 1);
	else
		s->surplus++;
}

/* Does the message that starts with @head have a packet at @at? */
static bool holds(const struct rp_flow_state *s, const struct rp_message_head *head, int64_t at)
{
	int64_t behind = at - rp_flow_state_position(s, head->psn);

	return head->frame && behind >= 0 &&
	       (!behind || head->frame == s->latest.frame ||
		(head->payload_bytes && behind * head->payload_bytes < head->length));
}

static void take_nak(struct rp_flow_state *s, const struct rp_frame *frame, enum rp_answer answer,
		     int64_t at)
{
	struct rp_trouble *trouble = s->flow.trouble;

	if (at > s->acked)
		acknowledge(s, frame, at);
	rp_flow_state_reach_back(s, at);
	if (rp_answer_is_fatal(answer)) {
		if (!trouble->refused.frame && holds(s, &s->oldest, at))
			trouble->refused = s->oldest;
		else if (!trouble->refused.frame && holds(s, &s->latest, at))
			trouble->refused = s->latest;
		return;
	}
	s->nak_open = true;
	s->recovery->nak_at = at;
	if (answer == RP_NAK_RNR) {
		s->had_rnr = true;
		s->recovery->rnr_at = at;
	} else {
		s->recovery->nak_frame = frame->number;
	}
	if (!trouble->stall.passes)
		return;
	if (at > s->recovery->stall_at && !trouble->stall.read_bytes)
		trouble->stall.answered = true;
	else if (at == s->recovery->stall_at && answer == RP_NAK_RNR)
		trouble->stall.not_ready = true;
	else if (at == s->recovery->stall_at)
		trouble->stall.nak_frame = frame->number;
}

void rp_flow_state_answer(struct rp_flow_state *responder, struct rp_frame *frame)
{
	struct rp_flow_state *s = rp_flow_state_of(responder->flow.partner);
	enum rp_answer answer = rp_frame_answer(frame);
	bool lost = answer == RP_NAK_SEQUENCE && reports_loss(responder, frame->pkt.bth.psn);
	int64_t at;

	count_answer(responder, frame, answer, lost);
	if (!s)
		return;
	at = rp_flow_state_position(s, frame->pkt.bth.psn);
	if (!rp_flow_state_is_near(s, at))
		return;
	frame->requester = &s->flow;
	frame->position = at;
	s->flow.requests.answer_frame = frame->number;
	if (rp_opcodes[frame->pkt.bth.opcode].verb == RP_VERB_READ_RESPONSE && at > s->acked)
		frame->skipped = (uint32_t)(at - s->acked);
	if (answer == RP_ANSWER_ACK)
		take_ack(s, frame, at);
	else
		take_nak(s, frame, answer, at);
	if (lost)
		rp_flow_state_blame_damage(s, at, frame->number);
}

void rp_flow_state_damaged_answer(struct rp_flow_state *responder, const struct rp_frame *frame)
{
	struct rp_flow_state *s = rp_flow_state_of(responder->flow.partner);

	/* Its PSN may be what is damaged. */
	if (s)
		s->recovery->damaged_answer = (struct rp_awaited){ s->high, frame->number };
}
