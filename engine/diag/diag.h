/*
 * The steps of diag. They reach the peer, get a QP, measure the paths by experiment, and end with
 * the operation, which can put the QP in error.
 */
#pragma once

#include "diag/peer_snapshot.h"
#include "evidence/placement.h"
#include "evidence/report.h"
#include "peer/channel.h"
#include "peer/transfer.h"
#include "peer/verbs_cm.h"

/* What a trace needs from the command. All zeros: there is none. */
struct rp_diag_tracing {
	struct rp_trace_evidence *evidence;
	void (*judge)(const struct rp_evidence *evidence, struct rp_report *report);
	void (*found_router)(void *context, const struct rp_gid *address);
	void *context;
};

struct rp_diag {
	/* One of these three is set. Our path changes if only another class or source port works.
	 */
	struct rp_iface_queue *via;
	struct rp_verbs_cm *verbs;  /* the path is then that of @qp */
	struct rp_channel *sockets; /* likewise, and only for trace, which closes it */
	unsigned int netdev_index;  /* of those sockets */

	bool sends_trailers; /* to QP1: the user allows it, and no router would strip them */
	struct rp_qp qp;     /* as the user wants it, with any --rkey and --addr */
	struct rp_work work; /* the operation under test */
	uint64_t sends;	     /* how many SENDs the peer waits for in all; 0 if it does not count */
	uint64_t least_patience_ns; /* for an answer of a QP through verbs */

	/* If set, there is no QP yet. It fills in @qp and @work, or fails. It may be called again.
	 */
	bool (*connect)(struct rp_diag *diag);
	bool connects_without_cm; /* so it does not depend on QP1, and works only once */
	void *context;

	struct rp_diag_tracing tracing;
	struct rp_peer_snapshot *peer_snapshot; /* if set, diag asks the peer for it */
	struct rp_evidence *evidence;
	void (*step_done)(void *context, enum rp_step step);
};

/* It takes less than 30 s, and more for the peer's snapshot and for a whole map. */
void rp_diag_run(struct rp_diag *diag);

/* Measures the paths without a QP, maps them, and places their faults, in less than 30 s. */
void rp_diag_trace(struct rp_diag *diag);

/* Finds out why the peer's QP1 is silent. It needs no QP on the peer. */
void rp_diag_explain_silence(struct rp_diag *diag);

/* Finds out why @troubled, a transfer of frames on diag->qp, needed resends or ran out of them. */
void rp_diag_explain(struct rp_diag *diag, const struct rp_requester *troubled);
