#include "peer/transfer.h"

#include "base/stop.h"
#include "port/queue.h"

static void build_template(struct rp_transfer *transfer, uint32_t index, uint32_t packets,
			   enum rp_place place)
{
	struct rp_request request = { .place = place, .index = index, .packets = packets };
	struct rp_packet pkt;

	rp_requester_packet(&transfer->requester, &request, &pkt);
	rp_template_build(&transfer->templates[place], &pkt);
}

void rp_transfer_init(struct rp_transfer *transfer, struct rp_iface_queue *via,
		      const struct rp_qp *qp, const struct rp_work *work)
{
	uint32_t packets = rp_qp_packets(qp, work->message_bytes);

	transfer->via = via;
	transfer->tx_bytes = transfer->rx_bytes = transfer->rx_frames = 0;
	transfer->next_cnp_ns = 0;
	rp_requester_init(&transfer->requester, qp, work);
	if (work->verb == RP_VERB_READ || packets == 1) {
		build_template(transfer, 0, packets, RP_ONLY);
		return;
	}
	build_template(transfer, 0, 1, RP_FIRST);
	build_template(transfer, 1, 1, RP_MIDDLE);
	build_template(transfer, packets - 1, 1, RP_LAST);
}

unsigned int rp_transfer_send(struct rp_transfer *transfer, uint64_t now_ns, unsigned int most)
{
	struct rp_request requests[RP_BURST];
	unsigned int count = rp_requester_next(&transfer->requester, now_ns, requests, most);
	struct rp_burst burst;
	struct rp_packet pkt;
	uint64_t bytes = 0;

	if (!count || !rp_queue_take(transfer->via->queue, &burst, count))
		return 0;
	for (unsigned int i = 0; i < count; i++) {
		const struct rp_request *request = &requests[i];
		const struct rp_template *tpl = &transfer->templates[request->place];

		if (rp_unlikely(request->partial)) {
			rp_requester_packet(&transfer->requester, request, &pkt);
			rp_burst_build(&burst, i, &pkt);
		} else {
			rp_template_stamp(tpl, rp_burst_fill(&burst, i, tpl),
					  request->psn | (request->ackreq ? RP_ACKREQ_BIT : 0));
		}
		bytes += rp_burst_bytes(&burst, i);
	}
	transfer->tx_bytes += bytes;
	return rp_queue_send(transfer->via->queue, &burst);
}

bool rp_transfer_busy(const struct rp_transfer *transfer)
{
	return rp_requester_busy(&transfer->requester) && !transfer->via->queue->stalled &&
	       !rp_stop_requested();
}

void rp_transfer_finish(const struct rp_transfer *transfer, struct rp_qp *qp,
			struct rp_operation_evidence *evidence)
{
	static const enum rp_operation_outcome outcomes[] = {
		[RP_RC_OK] = RP_OPERATION_DONE,
		[RP_RC_RETRY_EXCEEDED] = RP_OPERATION_TIMED_OUT,
		[RP_RC_RNR_EXCEEDED] = RP_OPERATION_NOT_READY,
		[RP_RC_REFUSED] = RP_OPERATION_REFUSED,
		[RP_RC_BAD_RESPONSE] = RP_OPERATION_BAD_LENGTH,
	};
	const struct rp_requester *rq = &transfer->requester;

	qp->psn = rp_requester_psn(rq);
	evidence->outcome = outcomes[rq->status];
	evidence->verb = rq->work.verb;
	evidence->bytes = rq->work.message_bytes;
	evidence->psn = qp->psn;
	evidence->rkey = qp->rkey;
	evidence->addr = qp->addr;
	evidence->syndrome = rq->syndrome;
	evidence->response_bytes = rq->response_bytes;
	evidence->completed += rp_requester_completed(rq);
	evidence->packets += rq->counters.packets;
	evidence->resends += rq->counters.resends;
	evidence->gaps += rq->counters.read_gaps;
	if (!rq->counters.answers[RP_NAK_RNR])
		evidence->gaps += rq->counters.answers[RP_NAK_SEQUENCE];
	evidence->rnr_naks += rq->counters.answers[RP_NAK_RNR];
}
