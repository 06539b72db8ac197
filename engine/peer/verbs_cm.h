/* The kernel's connection manager, as a client. Every wait is ours, and shorter than its own. */
#pragma once

#include <rdma/rdma_cma.h>

#include "evidence/evidence.h"
#include "peer/verbs_qp.h"

/* The kernel misses an ARP reply that is very quick, and finds the MAC as its time runs out. */
#define RP_VERBS_RESOLVE_MS    500
#define RP_VERBS_RESOLVE_TRIES 5

struct rp_verbs_cm {
	struct rdma_event_channel *channel;
	struct rdma_cm_id *id; /* of the latest attempt */
	struct ibv_context *context;
	struct rp_verbs_qp own;
	struct rp_verbs_qp
		spare; /* a REQ that named a connected QP would have the peer drop that */
	unsigned int netdev_index;
	bool connected;
	bool is_disconnected; /* the event for that has come */
	bool peer_hung_up;    /* on the connection before the latest rp_verbs_cm_renew() */
	uint16_t own_port;    /* of the first connection; the peer's path back depends on it */
	const char *error;    /* why the latest address was not resolved, unless for its silence */
};

/* NULL, with errno set, if this host offers no rdma_cm to us. */
struct rdma_event_channel *rp_verbs_cm_channel(void);

bool rp_verbs_cm_available(void);

/* Makes our QP on the port and GID that @end has chosen. Close it after a failure too. */
int rp_verbs_cm_open(struct rp_verbs_cm *cm, const struct rp_end *end, uint32_t memory_bytes,
		     struct rp_error *err);
void rp_verbs_cm_close(struct rp_verbs_cm *cm);

/* Ends the connection, and makes a new QP for the next. Returns 0 or a negative errno. */
int rp_verbs_cm_renew(struct rp_verbs_cm *cm);

/* All IDs share one channel, so every reader must use this. NULL if none comes. Acknowledge it. */
struct rdma_cm_event *rp_verbs_cm_next_event(struct rp_verbs_cm *cm, int wait_ms);

/* Makes an ID and begins to resolve its address. The caller destroys it, after a failure too. */
int rp_verbs_cm_begin(struct rp_verbs_cm *cm, const struct rp_path *path, uint16_t port,
		      struct rdma_cm_id **id);

/* The words for a negative errno of a resolution; NULL if it means only that nobody answered. */
const char *rp_verbs_cm_fault(int failure);

/* Has the kernel find the next hop's MAC. */
bool rp_verbs_cm_resolve(struct rp_verbs_cm *cm, const struct rp_path *path);

/* A REQ to port 0. Returns how long its REJ took, or 0 if none came within @patience_ns. */
uint64_t rp_verbs_cm_ping(struct rp_verbs_cm *cm, const struct rp_path *path, uint64_t patience_ns);

/* Completes @qp. Our QP is then ready for rp_verbs_qp_start(). */
bool rp_verbs_cm_connect(struct rp_verbs_cm *cm, uint16_t port, struct rp_qp *qp,
			 struct rp_cm_evidence *evidence);
