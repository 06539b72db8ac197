#include "peer/verbs_qp.h"

#include <stdlib.h>

#include "base/stop.h"
#include "peer/wait.h"
#include "wire/aeth.h"

/* Seven tries of 4.096 us * 2^16 each take 1.9 s. Soft-RoCE takes 7 retries as endless. */
#define ACK_TIMEOUT_CODE 16
#define RETRIES		 6

static int fail(struct ibv_context *context, const char *what, struct rp_error *err)
{
	return rp_fail(err, EIO,
		       "Verbs cannot %s on %s (%s). Check 'ulimit -l', and run 'rdmapkt doctor' to "
		       "check this host.",
		       what, ibv_get_device_name(context->device), strerror(errno));
}

static struct ibv_qp_init_attr attributes(const struct rp_verbs_qp *own, uint32_t receives)
{
	return (struct ibv_qp_init_attr){
		.qp_type = IBV_QPT_RC,
		.send_cq = own->cq,
		.recv_cq = own->cq,
		.sq_sig_all = 1,
		.cap = { .max_send_wr = 1,
			 .max_recv_wr = receives + 1,
			 .max_send_sge = 1,
			 .max_recv_sge = 1 },
	};
}

int rp_verbs_qp_prepare(struct rp_verbs_qp *own, struct ibv_context *context, uint32_t memory_bytes,
			uint32_t receives, struct ibv_qp_init_attr *init, struct rp_error *err)
{
	unsigned int access = IBV_ACCESS_LOCAL_WRITE;

	if (receives)
		access |= IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_READ;
	if (own->accepts_writes)
		access |= IBV_ACCESS_REMOTE_WRITE;
	own->memory_bytes = (uint32_t)rp_max(memory_bytes, RP_PMTU_MAX);
	own->memory = calloc(1, own->memory_bytes);
	own->pd = NULL;
	own->mr = NULL;
	own->channel = NULL;
	if (own->memory)
		own->pd = ibv_alloc_pd(context);
	if (own->pd)
		own->mr = ibv_reg_mr(own->pd, own->memory, own->memory_bytes, access);
	if (!own->mr)
		return fail(context, "register memory", err);
	if (receives)
		own->channel = ibv_create_comp_channel(context);
	if (own->channel || !receives)
		own->cq = ibv_create_cq(context, (int)receives + 2, NULL, own->channel, 0);
	if (!own->cq)
		return fail(context, "create a CQ", err);
	*init = attributes(own, receives);
	return 0;
}

int rp_verbs_qp_create(struct rp_verbs_qp *own, struct ibv_context *context, uint32_t memory_bytes,
		       struct rp_error *err)
{
	struct ibv_qp_init_attr init;

	if (rp_verbs_qp_prepare(own, context, memory_bytes, 0, &init, err))
		return -EIO;
	own->qp = ibv_create_qp(own->pd, &init);
	if (!own->qp)
		return fail(context, "create a QP", err);
	return 0;
}

int rp_verbs_qp_renew(struct rp_verbs_qp *own)
{
	struct ibv_qp_init_attr init = attributes(own, 0);
	struct ibv_qp *fresh = ibv_create_qp(own->pd, &init);
	struct ibv_wc stale;

	/* The old one goes second, so that its late answers cannot reach a QP with its number. */
	if (!fresh)
		return -errno;
	ibv_destroy_qp(own->qp);
	own->qp = fresh;
	for (int i = 0; i < own->cq->cqe && ibv_poll_cq(own->cq, 1, &stale) > 0; i++)
		continue;
	return 0;
}

void rp_verbs_qp_destroy(struct rp_verbs_qp *own)
{
	if (own->qp)
		ibv_destroy_qp(own->qp);
	if (own->cq)
		ibv_destroy_cq(own->cq);
	if (own->channel)
		ibv_destroy_comp_channel(own->channel);
	if (own->mr)
		ibv_dereg_mr(own->mr);
	if (own->pd)
		ibv_dealloc_pd(own->pd);
	free(own->memory);
	*own = (struct rp_verbs_qp){ 0 };
}

static int make_ready_to_receive(struct rp_verbs_qp *own, const struct rp_qp *qp)
{
	struct ibv_qp_attr attr = {
		.qp_state = IBV_QPS_RTR,
		.path_mtu = rp_pmtu_code(qp->pmtu),
		.dest_qp_num = qp->remote_qpn,
		.max_dest_rd_atomic = 1,
		.min_rnr_timer = RP_RNR_TIMER,
		.ah_attr = { .is_global = 1,
			     .port_num = own->port,
			     .grh = { .sgid_index = own->gid_index,
				      .flow_label = qp->path.flow_label,
				      .hop_limit = qp->path.hop_limit,
				      .traffic_class = rp_path_traffic_class(&qp->path) } },
	};

	memcpy(&attr.ah_attr.grh.dgid, &qp->path.dgid, sizeof(qp->path.dgid));
	return ibv_modify_qp(own->qp, &attr,
			     IBV_QP_STATE | IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN |
				     IBV_QP_RQ_PSN | IBV_QP_MAX_DEST_RD_ATOMIC |
				     IBV_QP_MIN_RNR_TIMER);
}

int rp_verbs_qp_start(struct rp_verbs_qp *own, const struct rp_qp *qp, uint8_t rnr_retries)
{
	struct ibv_qp_attr init = { .qp_state = IBV_QPS_INIT, .port_num = own->port };
	struct ibv_qp_attr send = {
		.qp_state = IBV_QPS_RTS,
		.sq_psn = qp->psn,
		.rnr_retry = rnr_retries,
		.max_rd_atomic = 1,
	};
	int failure;

	if (own->accepts_writes)
		init.qp_access_flags = IBV_ACCESS_REMOTE_WRITE;
	if (own->resends) {
		send.timeout = ACK_TIMEOUT_CODE;
		send.retry_cnt = RETRIES;
	}
	failure =
		ibv_modify_qp(own->qp, &init,
			      IBV_QP_STATE | IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS);
	if (!failure)
		failure = make_ready_to_receive(own, qp);
	if (!failure)
		failure = ibv_modify_qp(own->qp, &send,
					IBV_QP_STATE | IBV_QP_SQ_PSN | IBV_QP_TIMEOUT |
						IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY |
						IBV_QP_MAX_QP_RD_ATOMIC);
	return -failure;
}

static enum ibv_wr_opcode opcode_for(enum rp_verb verb)
{
	if (verb == RP_VERB_READ)
		return IBV_WR_RDMA_READ;
	if (verb == RP_VERB_SEND)
		return IBV_WR_SEND;
	return IBV_WR_RDMA_WRITE;
}

int rp_verbs_qp_post(struct rp_verbs_qp *own, const struct rp_qp *qp, enum rp_verb verb,
		     uint32_t bytes)
{
	struct ibv_sge buffer = { (uintptr_t)own->memory, bytes, own->mr->lkey };
	struct ibv_send_wr *bad, request = {
		.sg_list = &buffer,
		.num_sge = bytes != 0,
		.opcode = opcode_for(verb),
		.wr.rdma = { .remote_addr = qp->addr, .rkey = qp->rkey },
	};

	return -ibv_post_send(own->qp, &request, &bad);
}

enum ibv_wc_status rp_verbs_qp_run(struct rp_verbs_qp *own, const struct rp_qp *qp,
				   enum rp_verb verb, uint32_t bytes, uint64_t patience_ns)
{
	uint64_t start_ns = rp_now();
	struct ibv_wc done;

	if (rp_verbs_qp_post(own, qp, verb, bytes))
		return IBV_WC_GENERAL_ERR;
	for (bool overdue = false; !overdue;) {
		overdue = rp_now() >= start_ns + patience_ns || rp_stop_requested();
		if (ibv_poll_cq(own->cq, 1, &done) > 0)
			return done.status;
		rp_wait_pause(start_ns);
	}
	return IBV_WC_RESP_TIMEOUT_ERR;
}
