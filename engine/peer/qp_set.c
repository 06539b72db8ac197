#include "peer/qp_set.h"

#include "port/queue.h"

static void respond(struct rp_qp_set *set, struct rp_responder *responder,
		    const struct rp_packet *pkt, struct rp_burst *replies)
{
	struct rp_packet reply;

	rp_responder_receive(responder, pkt);
	while (rp_responder_has_reply(responder) && !set->via->queue->stalled) {
		rp_responder_reply(responder, &reply);
		rp_queue_append(set->via->queue, replies, &reply);
	}
}

/* Answers a CE mark on data, which is a READ response or a request of the peer's. */
static void notify_congestion(struct rp_transfer *transfer, const struct rp_packet *pkt,
			      uint64_t now, struct rp_burst *replies)
{
	bool is_data = pkt->bth.opcode != RP_ACK && pkt->bth.opcode != RP_CNP;
	struct rp_packet cnp;

	if (!is_data || transfer->requester.work.least_rate == 0 || now < transfer->next_cnp_ns)
		return;
	transfer->next_cnp_ns = now + RP_CNP_INTERVAL_NS;
	rp_qp_cnp(&transfer->requester.qp, &cnp);
	rp_queue_append(transfer->via->queue, replies, &cnp);
}

/* NULL for a malformed frame. */
static const struct rp_packet *parse(struct rp_qp_set *set, const uint8_t *frame, uint32_t bytes,
				     struct rp_packet *room)
{
	const struct rp_packet *pkt = room;
	enum rp_parse_result result;

	if (set->predictor)
		result = rp_predictor_parse(set->predictor, frame, bytes, &pkt);
	else
		result = rp_frame_parse(frame, bytes, room);
	return result == RP_PARSE_OK ? pkt : NULL;
}

static void take(struct rp_qp_set *set, struct rp_burst *burst, unsigned int i, uint64_t now,
		 struct rp_burst *replies)
{
	struct rp_iface_queue *via = set->via;
	const uint8_t *frame = rp_burst_frame(burst, i);
	struct rp_transfer *transfer;
	struct rp_packet room;
	const struct rp_packet *pkt = parse(set, frame, rp_burst_bytes(burst, i), &room);
	uint32_t index;

	if (!pkt)
		return;
	index = rp_packet_has(pkt, RP_BTH) ? pkt->bth.dqpn - set->first_qpn : UINT32_MAX;
	if (index < set->count && !set->alone && rp_iface_hand_over(via, index, burst, i))
		return;
	if (!rp_iface_sort(via, frame, pkt) || index >= set->count)
		return;
	transfer = &set->transfers[index];
	if (!rp_qp_owns(&transfer->requester.qp, pkt))
		return;
	transfer->rx_frames++;
	transfer->rx_bytes += rp_burst_bytes(burst, i);
	if (rp_unlikely(pkt->ip.ecn == RP_ECN_CE))
		notify_congestion(transfer, pkt, now, replies);
	if (set->responders && rp_opcode_is_request(&rp_opcodes[pkt->bth.opcode]))
		respond(set, &set->responders[index], pkt, replies);
	else
		rp_requester_receive(&transfer->requester, pkt, now);
}

uint64_t rp_qp_set_poll(struct rp_qp_set *set)
{
	struct rp_burst burst, replies;
	uint64_t now;

	if (!rp_queue_receive(set->via->queue, &burst))
		return 0;
	now = rp_now();
	replies.count = 0;
	for (unsigned int i = 0; i < burst.count; i++)
		take(set, &burst, i, now, &replies);
	if (replies.count)
		rp_queue_send(set->via->queue, &replies);
	rp_burst_free(&burst);
	return now;
}
