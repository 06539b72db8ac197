#include "port/sniffer.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "host/counters.h"
#include "host/sysfs.h"
#include "port/sniffer_cq.h"
#include "wire/cm.h"
#include "wire/parse.h"

#define TRAFFIC_SAMPLE_NS (100 * RP_MS)

struct rp_sniffer {
	struct rp_rdma_port port;
	struct ibv_context *context;
	struct ibv_pd *pd;
	struct ibv_mr *mr;
	struct rp_sniffer_cq cq;
	struct ibv_qp *qp;
	struct ibv_flow *flow; /* NULL while it is paused */

	enum rp_timestamps_status timestamps;
	struct rp_nic_clock clock;
	struct rp_frame_observer observer;

	struct rp_roce_listener qps;
	uint64_t own, incoming, failed;
	uint64_t backlog; /* copies since the queue was last seen empty */
	bool was_full, keeps_all;
	struct rp_maybe no_buffer_before;
	uint8_t buffers[RP_SNIFFER_BUFFERS][RP_SNIFFER_BUFFER_BYTES];
};

static int post(struct rp_sniffer *sniffer, uint64_t index)
{
	struct ibv_sge buffer = { (uintptr_t)sniffer->buffers[index], RP_SNIFFER_BUFFER_BYTES,
				  sniffer->mr->lkey };
	struct ibv_recv_wr request = { .wr_id = index, .sg_list = &buffer, .num_sge = 1 }, *bad;

	return ibv_post_recv(sniffer->qp, &request, &bad);
}

static int make_ready(struct rp_sniffer *sniffer)
{
	struct ibv_qp_attr init = { .qp_state = IBV_QPS_INIT,
				    .port_num = (uint8_t)sniffer->port.number };
	struct ibv_qp_attr ready = { .qp_state = IBV_QPS_RTR };
	int failure = ibv_modify_qp(sniffer->qp, &init, IBV_QP_STATE | IBV_QP_PORT);

	for (uint64_t i = 0; i < RP_SNIFFER_BUFFERS && !failure; i++)
		failure = post(sniffer, i);
	if (failure)
		return failure;
	return ibv_modify_qp(sniffer->qp, &ready, IBV_QP_STATE);
}

static bool create_queues(struct rp_sniffer *sniffer, bool with_timestamps)
{
	struct ibv_qp_init_attr raw = { .qp_type = IBV_QPT_RAW_PACKET,
					.cap = { .max_recv_wr = RP_SNIFFER_BUFFERS,
						 .max_recv_sge = 1 } };

	if (!rp_sniffer_cq_create(&sniffer->cq, sniffer->context, RP_SNIFFER_BUFFERS,
				  with_timestamps))
		return false;
	raw.send_cq = sniffer->cq.plain;
	raw.recv_cq = sniffer->cq.plain;
	sniffer->qp = ibv_create_qp(sniffer->pd, &raw);
	return sniffer->qp != NULL;
}

/* A NIC whose queues cannot have the free-running clock takes the CQ, and refuses the QP. */
static bool create_best_queues(struct rp_sniffer *sniffer, bool wants_timestamps)
{
	if (wants_timestamps)
		sniffer->timestamps = rp_sniffer_cq_find_clock(sniffer->context, &sniffer->clock);
	if (sniffer->timestamps == RP_TIMESTAMPS_ON) {
		if (create_queues(sniffer, true))
			return true;
		rp_sniffer_cq_destroy(&sniffer->cq);
		sniffer->timestamps = RP_TIMESTAMPS_NOT_OFFERED;
	}
	return create_queues(sniffer, false);
}

bool rp_sniffer_resume(struct rp_sniffer *sniffer)
{
	struct ibv_flow_attr everything = { .type = IBV_FLOW_ATTR_SNIFFER,
					    .size = sizeof(everything),
					    .port = (uint8_t)sniffer->port.number };

	sniffer->flow = ibv_create_flow(sniffer->qp, &everything);
	return sniffer->flow != NULL;
}

void rp_sniffer_pause(struct rp_sniffer *sniffer)
{
	if (sniffer->flow)
		ibv_destroy_flow(sniffer->flow);
	sniffer->flow = NULL;
}

/* Returns the step that failed, with errno set; or NULL. */
static const char *set_up(struct rp_sniffer *sniffer, struct rp_sniffer_config config)
{
	sniffer->context = rp_verbs_open(sniffer->port.device);
	if (sniffer->context)
		sniffer->pd = ibv_alloc_pd(sniffer->context);
	if (!sniffer->pd)
		return "opening the device";
	sniffer->mr = ibv_reg_mr(sniffer->pd, sniffer->buffers, sizeof(sniffer->buffers),
				 IBV_ACCESS_LOCAL_WRITE);
	if (!sniffer->mr)
		return "registering 20 MiB (see ulimit -l)";
	if (create_best_queues(sniffer, config.wants_timestamps))
		errno = make_ready(sniffer);
	if (!sniffer->qp || errno)
		return "creating a raw packet QP";
	if (!config.is_paused && !rp_sniffer_resume(sniffer))
		return "creating the flow";
	return NULL;
}

static uint64_t frames_per_second(const struct rp_device *device)
{
	uint64_t before = rp_counters_traffic(device->link.name, &device->rdma), after;

	usleep(TRAFFIC_SAMPLE_NS / RP_US);
	after = rp_counters_traffic(device->link.name, &device->rdma);
	return rp_excess(after, before) * (RP_SECOND / TRAFFIC_SAMPLE_NS);
}

struct rp_sniffer *rp_sniffer_start(const struct rp_device *device, struct rp_sniffer_config config,
				    struct rp_roce_rx_evidence *roce_rx)
{
	const char *failed = "allocating buffers";
	struct rp_sniffer *sniffer;

	roce_rx->frames_per_second = 0;
	if (!config.even_if_busy)
		roce_rx->frames_per_second = frames_per_second(device);
	if (roce_rx->frames_per_second > RP_BUSY_FRAMES_PER_SECOND) {
		roce_rx->way = RP_ROCE_RX_BLOCKED_BUSY;
		roce_rx->in_vain = true;
		return NULL;
	}
	sniffer = calloc(1, sizeof(*sniffer));
	if (sniffer) {
		sniffer->port = device->rdma;
		failed = set_up(sniffer, config);
	}
	if (!failed) {
		roce_rx->way = RP_ROCE_RX_SNIFFER;
		return sniffer;
	}
	roce_rx->way = RP_ROCE_RX_BLOCKED_REFUSED;
	snprintf(roce_rx->refusal, sizeof(roce_rx->refusal), "%s failed (%s)", failed,
		 strerror(errno));
	rp_sniffer_close(sniffer);
	return NULL;
}

void rp_sniffer_close(struct rp_sniffer *sniffer)
{
	if (!sniffer)
		return;
	rp_sniffer_pause(sniffer);
	if (sniffer->qp)
		ibv_destroy_qp(sniffer->qp);
	rp_sniffer_cq_destroy(&sniffer->cq);
	if (sniffer->mr)
		ibv_dereg_mr(sniffer->mr);
	if (sniffer->pd)
		ibv_dealloc_pd(sniffer->pd);
	if (sniffer->context)
		ibv_close_device(sniffer->context);
	free(sniffer);
}

/* The NIC counts a copy without a buffer here, along with every other QP's lack of one. */
static struct rp_maybe no_buffer(const struct rp_sniffer *sniffer)
{
	return rp_sysfs_number(RP_RDMA_PORT "/hw_counters/out_of_buffer", sniffer->port.device,
			       sniffer->port.number);
}

void rp_sniffer_follow(struct rp_sniffer *sniffer, const struct rp_roce_listener *qps)
{
	sniffer->qps = *qps;
	sniffer->no_buffer_before = no_buffer(sniffer);
	sniffer->was_full = false;
}

void rp_sniffer_follow_all(struct rp_sniffer *sniffer)
{
	rp_sniffer_follow(sniffer, &sniffer->qps);
	sniffer->keeps_all = true;
}

enum rp_timestamps_status rp_sniffer_clock(const struct rp_sniffer *sniffer,
					   struct rp_nic_clock *clock)
{
	*clock = sniffer->clock;
	return sniffer->timestamps;
}

void rp_sniffer_observe(struct rp_sniffer *sniffer, struct rp_frame_observer observer)
{
	sniffer->observer = observer;
}

static bool is_for_the_peer(const struct rp_roce_listener *qps, const struct rp_packet *pkt)
{
	if (pkt->bth.dqpn != qps->remote_qpn && pkt->bth.dqpn != RP_CM_QPN)
		return false;
	return rp_gid_equal(&pkt->ip.dst, &qps->path.dgid);
}

/* Counts a frame as our own or as incoming. Returns true if it is for one of our QPs. */
static bool classify(struct rp_sniffer *sniffer, const struct rp_completion *done)
{
	const struct rp_roce_listener *qps = &sniffer->qps;
	struct rp_packet pkt;
	bool parsed = !rp_frame_parse(sniffer->buffers[done->buffer], done->bytes, &pkt);
	bool roce = parsed && rp_packet_has(&pkt, RP_BTH);

	if (!rp_packet_has(&pkt, RP_MACS))
		return false;
	if (sniffer->observer.see)
		sniffer->observer.see(sniffer->observer.context, &pkt, done->ticks);
	if (rp_mac_equal(&pkt.eth.src, &qps->path.src_mac)) {
		if (roce && is_for_the_peer(qps, &pkt))
			sniffer->own++;
		return false;
	}
	sniffer->incoming++;
	return roce && (pkt.bth.dqpn == RP_CM_QPN || pkt.bth.dqpn - qps->first_qpn < qps->count);
}

unsigned int rp_sniffer_poll(struct rp_sniffer *sniffer, unsigned int most,
			     void (*keep)(void *context, const uint8_t *frame, uint32_t bytes),
			     void *context)
{
	struct rp_completion done[RP_SNIFFER_POLL_MAX];
	unsigned int asked = (unsigned int)rp_min(most, RP_SNIFFER_POLL_MAX);
	unsigned int count = rp_sniffer_cq_poll(&sniffer->cq, done, asked);

	for (unsigned int i = 0; i < count; i++) {
		bool is_wanted;

		sniffer->backlog++;
		if (sniffer->backlog >= RP_SNIFFER_BUFFERS)
			sniffer->was_full = true;
		if (!done[i].is_good) {
			sniffer->failed++;
			continue;
		}
		is_wanted = sniffer->keeps_all || classify(sniffer, &done[i]);
		if (is_wanted && keep)
			keep(context, sniffer->buffers[done[i].buffer], done[i].bytes);
		if (post(sniffer, done[i].buffer))
			sniffer->failed++;
	}
	if (count < asked)
		sniffer->backlog = 0;
	return count;
}

bool rp_sniffer_was_full(const struct rp_sniffer *sniffer)
{
	return sniffer->was_full;
}

struct rp_sniffer_record rp_sniffer_record(const struct rp_sniffer *sniffer)
{
	struct rp_sniffer_record record = { sniffer->own, sniffer->incoming, sniffer->failed };
	struct rp_maybe now;

	/* It can have dropped copies only if it has had as many in a row as it has buffers. */
	if (!sniffer->was_full)
		return record;
	now = no_buffer(sniffer);
	if (now.set)
		record.dropped += rp_excess(now.value, sniffer->no_buffer_before.value);
	else
		record.dropped++;
	return record;
}
