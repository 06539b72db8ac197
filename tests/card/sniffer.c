/* The raw packet QP and the flow with which a program copies all of the port's frames. */
#include <errno.h>
#include <unistd.h>

#include "connectx.h"

#define DEPTH	    8192
#define FLOOD_EVERY 50	 /* RoCE frames */
#define BUSY_FRAMES 1500 /* after each frame that comes in */

static struct {
	int fd;
	bool running;
	const char *device;
	struct ibv_sge buffers[DEPTH];
	struct ibv_wc done[DEPTH];
	uint64_t ticks[DEPTH];
	unsigned int current; /* of an extended poll */
	bool is_in_poll;
	unsigned int posted, filled, polled, roce_frames;
	unsigned int dropped; /* and not yet counted in sysfs */
} sniffer;

static void copy_to_sniffer(const uint8_t *frame, uint32_t bytes, uint64_t ticks)
{
	unsigned int at = sniffer.filled % DEPTH;

	if (sniffer.filled == sniffer.posted) {
		sniffer.dropped++;
		return;
	}
	if (bytes > sniffer.buffers[at].length)
		sniffer.done[at].status = IBV_WC_LOC_LEN_ERR;
	else /* NOLINTNEXTLINE(performance-no-int-to-ptr) */
		memcpy((void *)(uintptr_t)sniffer.buffers[at].addr, frame, bytes);
	sniffer.done[at].byte_len = bytes;
	sniffer.ticks[at] = ticks;
	sniffer.filled++;
}

static void copy_other_traffic(uint64_t ticks)
{
	static const uint8_t frame[RP_FRAME_MIN_BYTES] = { 2, [6] = 2, [11] = 9 };

	copy_to_sniffer(frame, sizeof(frame), ticks);
}

static void copy_frame(const uint8_t *frame, uint32_t bytes, struct card_arrival arrival)
{
	struct rp_packet pkt;
	bool is_roce = !rp_frame_parse(frame, bytes, &pkt) && rp_packet_has(&pkt, RP_BTH);
	uint64_t ticks = card_clock_stamp(&pkt, bytes, arrival);

	if (card_has_quirk("sniffer-mute") ||
	    (card_has_quirk("sniffer-tx-only") && !arrival.outgoing))
		return;
	if (card_has_quirk("flooded") && !arrival.outgoing && is_roce &&
	    !(++sniffer.roce_frames % FLOOD_EVERY))
		while (sniffer.filled != sniffer.posted)
			copy_other_traffic(ticks);
	copy_to_sniffer(frame, bytes, ticks);
	if (card_has_quirk("turns-busy") && !arrival.outgoing)
		for (int i = 0; i < BUSY_FRAMES; i++)
			copy_other_traffic(ticks);
}

static void sniff(void)
{
	struct card_arrival arrival;
	uint8_t frame[65536];

	for (int i = 0; i < DEPTH; i++) {
		uint32_t bytes = card_receive(sniffer.fd, frame, sizeof(frame), &arrival);

		if (!bytes)
			break;
		copy_frame(frame, bytes, arrival);
	}
	if (sniffer.dropped)
		card_count_out_of_buffer(sniffer.device, sniffer.dropped);
	sniffer.dropped = 0;
}

static int poll_cq(struct ibv_cq *cq, int most, struct ibv_wc *done)
{
	int count = 0;

	(void)cq;
	if (sniffer.running && sniffer.polled == sniffer.filled)
		sniff();
	while (count < most && sniffer.polled != sniffer.filled)
		done[count++] = sniffer.done[sniffer.polled++ % DEPTH];
	return count;
}

static int advance(struct ibv_cq_ex *cq)
{
	struct ibv_wc done;

	sniffer.current = sniffer.polled % DEPTH;
	if (!poll_cq(ibv_cq_ex_to_cq(cq), 1, &done))
		return ENOENT;
	cq->wr_id = done.wr_id;
	cq->status = done.status;
	return 0;
}

/* libmlx5 holds the queue's lock from a start that succeeds until the end. */
static int start_poll(struct ibv_cq_ex *cq, struct ibv_poll_cq_attr *attributes)
{
	if (sniffer.is_in_poll || attributes->comp_mask)
		return -card_violation(EINVAL, "poll-that-cannot-start");
	sniffer.is_in_poll = !advance(cq);
	return sniffer.is_in_poll ? 0 : ENOENT;
}

static void check_in_poll(void)
{
	if (!sniffer.is_in_poll)
		card_log("violation call-outside-a-poll");
}

static int next_poll(struct ibv_cq_ex *cq)
{
	check_in_poll();
	if (sniffer.polled == sniffer.filled)
		return ENOENT;
	return advance(cq);
}

static void end_poll(struct ibv_cq_ex *cq)
{
	(void)cq;
	check_in_poll();
	sniffer.is_in_poll = false;
}

static uint32_t read_byte_len(struct ibv_cq_ex *cq)
{
	(void)cq;
	check_in_poll();
	return sniffer.done[sniffer.current].byte_len;
}

static uint64_t read_completion_ts(struct ibv_cq_ex *cq)
{
	(void)cq;
	check_in_poll();
	return sniffer.ticks[sniffer.current];
}

/* As in libmlx5, a field has a reader only if it was asked for. */
static struct ibv_cq_ex *create_cq_ex(struct ibv_context *context,
				      struct ibv_cq_init_attr_ex *attributes)
{
	struct card_cq *made = card_create(context, CARD_OTHER, sizeof(*made));
	struct ibv_cq_ex *cq = &made->extended;

	cq->context = context;
	cq->cqe = (int)attributes->cqe;
	cq->start_poll = start_poll;
	cq->next_poll = next_poll;
	cq->end_poll = end_poll;
	if (attributes->wc_flags & IBV_WC_EX_WITH_BYTE_LEN)
		cq->read_byte_len = read_byte_len;
	if (attributes->wc_flags & IBV_WC_EX_WITH_COMPLETION_TIMESTAMP) {
		cq->read_completion_ts = read_completion_ts;
		card_clock_start();
	}
	return cq;
}

static int post_recv(struct ibv_qp *qp, struct ibv_recv_wr *request, struct ibv_recv_wr **bad)
{
	*bad = request;
	if (qp->state == IBV_QPS_RESET ||
	    sniffer.posted - sniffer.polled == (unsigned int)qp->recv_cq->cqe)
		return -card_violation(EINVAL, "receive-that-the-qp-cannot-take");
	sniffer.buffers[sniffer.posted % DEPTH] = *request->sg_list;
	sniffer.done[sniffer.posted++ % DEPTH] = (struct ibv_wc){ .wr_id = request->wr_id };
	return 0;
}

static struct ibv_flow *create_flow(struct ibv_qp *qp, struct ibv_flow_attr *attributes)
{
	struct ibv_flow *flow;

	errno = card_has_quirk("sniffer-refused") ? EOPNOTSUPP : 0;
	if (qp->qp_type != IBV_QPT_RAW_PACKET || qp->state != IBV_QPS_RTR)
		errno = -card_violation(EINVAL, "flow-without-a-ready-raw-qp");
	if (attributes->type != IBV_FLOW_ATTR_SNIFFER || attributes->num_of_specs ||
	    attributes->port != 1)
		errno = -card_violation(EINVAL, "flow-that-is-no-sniffer");
	if (errno)
		return NULL;
	card_log("sniffer %s", qp->context->device->name);
	sniffer.device = qp->context->device->name;
	sniffer.fd = card_open_wire();
	sniffer.running = true;
	flow = card_create(qp->context, CARD_OTHER, sizeof(*flow));
	flow->context = qp->context;
	return flow;
}

static int destroy_flow(struct ibv_flow *flow)
{
	sniffer.running = false;
	close(sniffer.fd);
	return card_destroy(flow);
}

void card_offer_sniffer(struct verbs_context *verbs)
{
	verbs->create_cq_ex = create_cq_ex;
	verbs->ibv_create_flow = create_flow;
	verbs->ibv_destroy_flow = destroy_flow;
	verbs->context.ops.poll_cq = poll_cq;
	verbs->context.ops.post_recv = post_recv;
}
