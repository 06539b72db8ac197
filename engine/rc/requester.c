#include "rc/requester.h"

/* Timeouts in a row wait up to four times as long, the slack that a NIC's timer has too. */
#define BACKOFF_SHIFT_MAX 2

void rp_requester_init(struct rp_requester *rq, const struct rp_qp *qp, const struct rp_work *work)
{
	*rq = (struct rp_requester){
		.qp = *qp,
		.work = *work,
		.message_packets = rp_qp_packets(qp, work->message_bytes),
		.dcqcn = rp_dcqcn_start(work->least_rate),
		.deadline_ns = RP_NEVER,
	};
	rq->packet_bytes = rp_path_frame_bytes(&qp->path, RP_WRITE_ONLY,
					       work->message_bytes / rq->message_packets);
	if (work->verb == RP_VERB_READ)
		rq->work.depth = (uint32_t)rp_min(work->depth, rp_max(qp->max_reads, 1));
}

void rp_requester_withdraw(struct rp_requester *rq)
{
	rq->posted = rp_requester_started(rq) * rq->message_packets;
}

static void restart_timer(struct rp_requester *rq, uint64_t now_ns)
{
	rq->deadline_ns = now_ns + (rq->work.timeout_ns << rp_min(rq->retries, BACKOFF_SHIFT_MAX));
}

/* The peer has everything before packet @acked. */
static void advance(struct rp_requester *rq, uint64_t acked, uint64_t now_ns)
{
	if (acked == rq->acked)
		return;
	rq->acked = acked;
	rq->next = rp_max(rq->next, acked);
	rq->retries = 0;
	rq->stray = 0;
	rq->cautious = rq->rnr_waiting = false;
	rq->rnr_since_ns = 0;
	if (acked == rq->high)
		rq->deadline_ns = RP_NEVER;
	else
		rq->deadline_ns = now_ns + rq->work.timeout_ns;
}

/*
 * Go-back-N. A cautious resend is a single packet: a whole window would flood a peer that is gone,
 * and can fall into step with periodic loss, so that the same packet is lost for ever.
 */
static void go_back(struct rp_requester *rq, bool cautious, uint64_t now_ns)
{
	if (rq->retries++ == rq->work.retry_count) {
		rq->status = RP_RC_RETRY_EXCEEDED;
		return;
	}
	rq->next = rq->acked;
	rq->cautious = cautious;
	restart_timer(rq, now_ns);
}

static void expire_timer(struct rp_requester *rq, uint64_t now_ns)
{
	if (rq->rnr_waiting) {
		rq->rnr_waiting = false;
		restart_timer(rq, now_ns);
		return;
	}
	rq->counters.timeouts++;
	go_back(rq, true, now_ns);
}

/* The first packet that may not be sent yet. */
static uint64_t window_edge(const struct rp_requester *rq)
{
	uint64_t by_depth = (rp_requester_completed(rq) + rq->work.depth) * rq->message_packets;
	uint64_t by_window = rq->acked + (rq->cautious ? 1 : rq->work.window);

	return rp_min(rq->posted, rp_min(by_depth, by_window));
}

static void keep_lowest_rate(struct rp_rc_counters *counters, double rate)
{
	if (counters->lowest_rate == 0 || rate < counters->lowest_rate)
		counters->lowest_rate = rate;
}

static void count_rate_cut(struct rp_requester *rq)
{
	rq->counters.rate_cuts++;
	keep_lowest_rate(&rq->counters, rq->dcqcn.rate);
}

static void advance_dcqcn(struct rp_requester *rq, uint64_t now_ns)
{
	if (rp_dcqcn_advance(&rq->dcqcn, now_ns))
		count_rate_cut(rq);
}

/* How many of @room requests, each for so many @packets, DCQCN lets go now. */
static unsigned int limit_room(struct rp_requester *rq, uint64_t now_ns, uint64_t packets,
			       unsigned int room)
{
	bool awaits_resend = rq->next == rq->acked && rq->deadline_ns != RP_NEVER;

	advance_dcqcn(rq, now_ns);
	room = rp_dcqcn_allowance(&rq->dcqcn, packets * rq->packet_bytes, room);
	if (awaits_resend) /* its timeout must not run while we keep it back */
		restart_timer(rq, now_ns);
	return room;
}

unsigned int rp_requester_next(struct rp_requester *rq, uint64_t now_ns, struct rp_request *out,
			       unsigned int room)
{
	bool whole_reads;
	unsigned int count = 0, resends = 0;
	uint64_t edge, next;
	uint32_t index;

	if (rp_unlikely(now_ns >= rq->deadline_ns) && rq->status == RP_RC_OK)
		expire_timer(rq, now_ns);
	if (rq->next == rq->posted || rq->status != RP_RC_OK || rq->rnr_waiting)
		return 0;

	whole_reads = rq->work.verb == RP_VERB_READ && !rq->cautious;
	edge = window_edge(rq);
	next = rq->next;
	if (rp_unlikely(rp_dcqcn_has_limit(&rq->dcqcn)) && next < edge)
		room = limit_room(rq, now_ns, whole_reads ? rq->message_packets : 1, room);
	index = (uint32_t)(next % rq->message_packets);
	for (; count < room && next < edge; count++) {
		uint32_t packets = whole_reads ? rq->message_packets - index : 1;

		out[count] = (struct rp_request){
			.psn = rp_psn_add(rq->qp.psn, next),
			.partial = rq->work.verb == RP_VERB_READ && packets < rq->message_packets,
			.place = whole_reads ? RP_ONLY : rp_place_of(index, rq->message_packets),
			.index = index,
			.packets = packets,
		};
		if (next < rq->high)
			resends++;
		next += packets;
		index += packets;
		if (index == rq->message_packets)
			index = 0;
	}
	if (!count)
		return 0;

	/* One ACK covers the whole burst. */
	out[count - 1].ackreq = true;
	rp_dcqcn_count(&rq->dcqcn, now_ns, (next - rq->next) * rq->packet_bytes);
	rq->next = next;
	rq->high = rp_max(rq->high, next);
	rq->counters.packets += count;
	rq->counters.resends += resends;
	if (rq->deadline_ns == RP_NEVER)
		restart_timer(rq, now_ns);
	return count;
}

/* The bytes in @packets packets of a message, from packet @index on. */
static uint32_t span_bytes(const struct rp_requester *rq, uint64_t index, uint64_t packets)
{
	return (uint32_t)rp_min(packets * rq->qp.pmtu,
				rq->work.message_bytes - index * rq->qp.pmtu);
}

void rp_requester_packet(const struct rp_requester *rq, const struct rp_request *request,
			 struct rp_packet *pkt)
{
	uint32_t bytes = span_bytes(rq, request->index, request->packets);
	bool read = rq->work.verb == RP_VERB_READ;

	rp_qp_packet(&rq->qp, rp_opcode_for(rq->work.verb, request->place), request->psn, pkt);
	pkt->bth.ackreq = request->ackreq;
	pkt->reth.rkey = rq->qp.rkey;
	pkt->reth.addr = rq->qp.addr + (uint64_t)request->index * rq->qp.pmtu;
	if (read) {
		pkt->reth.length = bytes;
		pkt->payload_bytes = 0;
	} else {
		pkt->reth.length = rq->work.message_bytes;
		pkt->payload_bytes = bytes;
	}
}

/* Finds the packet in flight that has @psn. Any other PSN is stale, or not ours at all. */
static bool in_flight(const struct rp_requester *rq, uint32_t psn, uint64_t *packet)
{
	*packet = rq->acked + rp_psn_distance(rp_requester_psn(rq), psn);
	return *packet < rq->high;
}

static void wait_for_receiver(struct rp_requester *rq, uint8_t syndrome, uint64_t now_ns)
{
	if (!rq->rnr_since_ns)
		rq->rnr_since_ns = rp_max(now_ns, 1);
	if (now_ns >= rq->rnr_since_ns + RP_RNR_PATIENCE_NS)
		rq->status = RP_RC_RNR_EXCEEDED;
	rq->syndrome = syndrome;
	rq->next = rq->acked;
	rq->retries = 0;
	rq->cautious = rq->rnr_waiting = true;
	rq->deadline_ns = now_ns + rp_syndrome_rnr_ns(syndrome);
}

static void receive_ack(struct rp_requester *rq, const struct rp_packet *pkt, uint64_t now_ns)
{
	enum rp_answer answer = rp_syndrome_answer(pkt->aeth.syndrome);
	uint64_t packet;
	bool current = in_flight(rq, pkt->bth.psn, &packet);

	rq->counters.answers[answer]++;
	if (current && answer == RP_ANSWER_ACK)
		rp_dcqcn_note_progress(&rq->dcqcn);
	/* A NAK acknowledges what precedes its PSN. Only its data acknowledges a READ. */
	if (current && rq->work.verb != RP_VERB_READ)
		advance(rq, packet + (answer == RP_ANSWER_ACK), now_ns);

	if (rp_answer_is_fatal(answer)) {
		rq->status = RP_RC_REFUSED;
		rq->syndrome = pkt->aeth.syndrome;
	} else if (current && answer == RP_NAK_RNR) {
		wait_for_receiver(rq, pkt->aeth.syndrome, now_ns);
	} else if (current && answer == RP_NAK_SEQUENCE && !rq->rnr_since_ns) {
		/* After an RNR NAK the gap is no news: it is the packet that was refused. */
		go_back(rq, rq->retries > 0, now_ns);
	}
}

static void slow_down(struct rp_requester *rq, uint64_t now_ns)
{
	if (rp_dcqcn_notify(&rq->dcqcn, now_ns))
		count_rate_cut(rq);
}

static void receive_response(struct rp_requester *rq, const struct rp_packet *pkt, uint64_t now_ns)
{
	uint64_t packet;

	rq->counters.read_responses++;
	if (rq->work.verb != RP_VERB_READ || !in_flight(rq, pkt->bth.psn, &packet))
		return;
	/* Not every responder slows down for a CNP, so we also ask for less. */
	if (rp_unlikely(pkt->ip.ecn == RP_ECN_CE)) {
		slow_down(rq, now_ns);
	} else if (rp_unlikely(rp_dcqcn_has_limit(&rq->dcqcn))) {
		rp_dcqcn_note_progress(&rq->dcqcn);
		advance_dcqcn(rq, now_ns);
	}
	if (packet == rq->acked) {
		if (pkt->payload_bytes == span_bytes(rq, packet % rq->message_packets, 1)) {
			advance(rq, packet + 1, now_ns);
		} else {
			rq->status = RP_RC_BAD_RESPONSE;
			rq->response_bytes = pkt->payload_bytes;
		}
		return;
	}
	/*
	 * The responses behind a gap keep coming after we have asked again. Only when their PSNs
	 * start over has the new attempt arrived, with the same gap.
	 */
	if (!rq->stray || packet <= rq->stray) {
		rq->counters.read_gaps++;
		go_back(rq, rq->retries > 0, now_ns);
	} else {
		restart_timer(rq, now_ns);
	}
	rq->stray = packet;
}

void rp_requester_receive(struct rp_requester *rq, const struct rp_packet *pkt, uint64_t now_ns)
{
	if (rq->status != RP_RC_OK)
		return;
	if (pkt->bth.opcode == RP_ACK) {
		receive_ack(rq, pkt, now_ns);
	} else if (rp_opcodes[pkt->bth.opcode].verb == RP_VERB_READ_RESPONSE) {
		receive_response(rq, pkt, now_ns);
	} else if (pkt->bth.opcode == RP_CNP) {
		rq->counters.cnps++;
		slow_down(rq, now_ns);
	}
}

void rp_rc_counters_add(struct rp_rc_counters *sum, const struct rp_rc_counters *more)
{
	sum->packets += more->packets;
	sum->resends += more->resends;
	for (int answer = 0; answer < RP_ANSWER_COUNT; answer++)
		sum->answers[answer] += more->answers[answer];
	sum->read_responses += more->read_responses;
	sum->read_gaps += more->read_gaps;
	sum->timeouts += more->timeouts;
	sum->cnps += more->cnps;
	sum->rate_cuts += more->rate_cuts;
	if (more->rate_cuts)
		keep_lowest_rate(sum, more->lowest_rate);
}
