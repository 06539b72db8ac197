#include "peer/datagram_qp.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/socket.h>

#include "wire/bytes.h"

#define RECEIVES_MAX 1024
#define RECEIVES_MIN 64

/* A receive begins with the IPv6 header, or with 20 undefined bytes and the IPv4 header. */
#define GRH_BYTES  40
#define IPV4_AT	   20
#define SLOT_BYTES (GRH_BYTES + RP_PATH_PROBE_BYTES)

static uint8_t *slot_of(const struct rp_datagram_qp *own, uint64_t index)
{
	return own->verbs.memory + index * SLOT_BYTES;
}

/* Only the start of a datagram matters, so the rest of them all goes to one place. */
static int post_receive(struct rp_datagram_qp *own, uint64_t index)
{
	struct ibv_sge parts[] = {
		{ (uintptr_t)slot_of(own, index), SLOT_BYTES, own->verbs.mr->lkey },
		{ (uintptr_t)slot_of(own, own->receives), RP_PMTU_MAX, own->verbs.mr->lkey },
	};
	struct ibv_recv_wr request = { .wr_id = index, .sg_list = parts, .num_sge = 2 }, *bad;

	return ibv_post_recv(own->verbs.qp, &request, &bad);
}

static bool create(struct rp_datagram_qp *own, struct ibv_context *context)
{
	size_t bytes = (size_t)own->receives * SLOT_BYTES + RP_PMTU_MAX;
	struct ibv_qp_init_attr init = {
		.qp_type = IBV_QPT_UD,
		.cap = { .max_send_wr = 1,
			 .max_recv_wr = own->receives,
			 .max_send_sge = 1,
			 .max_recv_sge = 2 },
	};

	own->verbs.memory = calloc(1, bytes);
	own->verbs.pd = ibv_alloc_pd(context);
	own->verbs.channel = ibv_create_comp_channel(context);
	if (!own->verbs.memory || !own->verbs.pd || !own->verbs.channel)
		return false;
	own->verbs.mr = ibv_reg_mr(own->verbs.pd, own->verbs.memory, bytes, IBV_ACCESS_LOCAL_WRITE);
	own->verbs.cq = ibv_create_cq(context, (int)own->receives, NULL, own->verbs.channel, 0);
	if (!own->verbs.mr || !own->verbs.cq)
		return false;
	init.send_cq = own->verbs.cq;
	init.recv_cq = own->verbs.cq;
	own->verbs.qp = ibv_create_qp(own->verbs.pd, &init);
	return own->verbs.qp;
}

/* Returns 0 or an errno. */
static int start(struct rp_datagram_qp *own, uint8_t port)
{
	struct ibv_qp_attr init = { .qp_state = IBV_QPS_INIT,
				    .port_num = port,
				    .qkey = RP_PATH_PROBE_QKEY };
	struct ibv_qp_attr receive = { .qp_state = IBV_QPS_RTR };
	struct ibv_qp_attr send = { .qp_state = IBV_QPS_RTS };
	int failure = ibv_modify_qp(own->verbs.qp, &init,
				    IBV_QP_STATE | IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_QKEY);

	if (!failure)
		failure = ibv_modify_qp(own->verbs.qp, &receive, IBV_QP_STATE);
	if (!failure)
		failure = ibv_modify_qp(own->verbs.qp, &send, IBV_QP_STATE | IBV_QP_SQ_PSN);
	for (uint32_t i = 0; !failure && i < own->receives; i++)
		failure = post_receive(own, i);
	if (!failure)
		failure = ibv_req_notify_cq(own->verbs.cq, 0);
	return failure;
}

int rp_datagram_qp_open(struct rp_datagram_qp *own, struct ibv_context *context, uint8_t port)
{
	int failure = ENOMEM;

	for (uint32_t receives = RECEIVES_MAX; receives >= RECEIVES_MIN; receives /= 4) {
		*own = (struct rp_datagram_qp){ .receives = receives };
		if (create(own, context))
			failure = start(own, port);
		if (!failure)
			return 0;
		rp_datagram_qp_close(own);
	}
	return -abs(failure);
}

void rp_datagram_qp_close(struct rp_datagram_qp *own)
{
	rp_verbs_qp_destroy(&own->verbs);
	*own = (struct rp_datagram_qp){ 0 };
}

/* The undefined bytes may look like IPv6 by chance, so then the IPv4 checksum decides. */
static bool is_ipv4(const uint8_t grh[GRH_BYTES])
{
	uint64_t sum = 0;

	if (grh[0] >> 4 != 6)
		return true;
	for (int at = IPV4_AT; at < GRH_BYTES; at += 2)
		sum += rp_load_be(grh + at, 2);
	return grh[IPV4_AT] == 0x45 && sum % UINT16_MAX == 0;
}

static void read_slot(const uint8_t *slot, uint32_t bytes, struct rp_datagram *datagram)
{
	if (is_ipv4(slot)) {
		datagram->traffic_class = slot[IPV4_AT + 1];
		datagram->hop_limit = slot[IPV4_AT + 8];
		datagram->src = rp_gid_from_ip(AF_INET, slot + IPV4_AT + 12);
		datagram->dst = rp_gid_from_ip(AF_INET, slot + IPV4_AT + 16);
	} else {
		datagram->traffic_class = (uint8_t)(rp_load_be(slot, 2) >> 4);
		datagram->hop_limit = slot[7];
		datagram->src = rp_gid_from_ip(AF_INET6, slot + 8);
		datagram->dst = rp_gid_from_ip(AF_INET6, slot + 24);
	}
	datagram->payload_bytes = (uint32_t)rp_excess(bytes, GRH_BYTES);
	memcpy(datagram->payload, slot + GRH_BYTES, sizeof(datagram->payload));
}

bool rp_datagram_qp_receive(struct rp_datagram_qp *own, struct rp_datagram *datagram)
{
	struct ibv_wc done;

	if (ibv_poll_cq(own->verbs.cq, 1, &done) <= 0)
		return false;
	if (done.status != IBV_WC_SUCCESS) {
		own->has_failed = true;
		return false;
	}
	read_slot(slot_of(own, done.wr_id), done.byte_len, datagram);
	if (post_receive(own, done.wr_id))
		own->has_failed = true;
	return true;
}

void rp_datagram_qp_take_event(struct rp_datagram_qp *own)
{
	struct ibv_cq *cq;
	void *unused;

	if (ibv_get_cq_event(own->verbs.channel, &cq, &unused))
		return;
	ibv_ack_cq_events(cq, 1);
	ibv_req_notify_cq(cq, 0);
}
