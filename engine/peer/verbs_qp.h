/* An RC QP of this host's own RDMA device, with one buffer. It sends one message at a time. */
#pragma once

#include "base/error.h"
#include "host/verbs.h"
#include "rc/qp.h"

struct rp_verbs_qp {
	struct ibv_pd *pd;
	struct ibv_comp_channel *channel; /* only for a server, which sleeps until a SEND comes */
	struct ibv_cq *cq;
	struct ibv_qp *qp;
	struct ibv_mr *mr;
	uint8_t *memory;
	uint32_t memory_bytes;
	uint8_t port, gid_index;
	bool accepts_writes; /* set it before the QP is made */
	bool resends;	     /* what is lost, for about 2 s */
};

/* Makes all but the QP, and fills in @init for that. Destroy it after a failure too. */
int rp_verbs_qp_prepare(struct rp_verbs_qp *own, struct ibv_context *context, uint32_t memory_bytes,
			uint32_t receives, struct ibv_qp_init_attr *init, struct rp_error *err);

/* The same with the QP, for a client. */
int rp_verbs_qp_create(struct rp_verbs_qp *own, struct ibv_context *context, uint32_t memory_bytes,
		       struct rp_error *err);
void rp_verbs_qp_destroy(struct rp_verbs_qp *own);

/* Replaces a client's QP by a new one, with another number. Returns 0 or a negative errno. */
int rp_verbs_qp_renew(struct rp_verbs_qp *own);

/*
 * Connects a new QP as @qp says. Returns 0 or a negative errno. A QP can be started only once. It
 * is never reset, because irdma takes RESET for ERROR, and libbnxt_re before rdma-core 47 keeps
 * stale queue indices over it.
 */
int rp_verbs_qp_start(struct rp_verbs_qp *own, const struct rp_qp *qp, uint8_t rnr_retries);

/* Begins to send one message. Returns 0 or a negative errno. */
int rp_verbs_qp_post(struct rp_verbs_qp *own, const struct rp_qp *qp, enum rp_verb verb,
		     uint32_t bytes);

/* Sends one message, and returns how that ended. After @patience_ns, IBV_WC_RESP_TIMEOUT_ERR. */
enum ibv_wc_status rp_verbs_qp_run(struct rp_verbs_qp *own, const struct rp_qp *qp,
				   enum rp_verb verb, uint32_t bytes, uint64_t patience_ns);
