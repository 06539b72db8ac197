/* The state of one run through the steps, and the stacks that can take them. Private to diag/. */
#pragma once

#include "diag/diag.h"
#include "experiment/experiment.h"
#include "trace/tracer.h"

#define RP_FIRST_PATIENCE_NS (100 * RP_MS)
#define RP_OVERTIME_NS	     (5 * RP_SECOND) /* for the steps after the experiments */
#define RP_PROBE_GAP_NS	     RP_MS

enum rp_qp_state {
	RP_QP_NONE, /* the peer gives us none, or it cannot be used any more */
	RP_QP_SILENT,
	RP_QP_WORKS,
	RP_QP_FAULTY, /* it has said what is wrong */
};

struct rp_diag_state;

/*
 * Our own frames, this host's RDMA stack, or its UDP sockets. Each function fills in its part of
 * the evidence. Sockets serve only trace, and lack the functions for a QP.
 */
struct rp_stack {
	/* The steps up to QP1. True if that answers, if need be on another path. */
	bool (*reach)(struct rp_diag_state *state, bool is_brief);

	/* A few more CM requests, on the path in use. */
	bool (*ask_qp1)(struct rp_diag_state *state);
	bool (*echo_passes)(struct rp_diag_state *state, uint32_t frame_bytes);
	enum rp_qp_state (*check_qp)(struct rp_diag_state *state);

	/* NULL if it cannot be opened. */
	struct rp_channel *(*open_channel)(struct rp_diag_state *state);

	/* NULL if there can be no such probes. RP_BY_QP may give a prober of duplicates. */
	struct rp_prober *(*open_prober)(struct rp_diag_state *state, enum rp_probe_kind kind);

	/* Runs an experiment, and counts what our port saw meanwhile. */
	void (*experiment)(struct rp_diag_state *state, struct rp_prober *prober,
			   const struct rp_experiment_plan *plan);
	void (*operate)(struct rp_diag_state *state, const struct rp_work *work);

	/* The longest time without an answer that began before the experiments; or zeros. */
	struct rp_period (*find_early_silence)(struct rp_diag_state *state);
	void (*collect_evidence)(struct rp_diag_state *state);
	void (*close)(struct rp_diag_state *state);
};

struct rp_diag_state {
	const struct rp_stack *stack;
	struct rp_diag *diag;
	struct rp_evidence *evidence;
	struct rp_path *path;	   /* the one in use, which the stack follows */
	unsigned int netdev_index; /* of the kernel's sockets */
	uint32_t ports;		   /* the most source ports that an experiment may use */
	struct rp_scope scope;
	struct rp_port_results port_results;
	enum rp_qp_state qp;
	struct rp_channel *channel; /* once it is needed */
	struct rp_prober *serve;
	bool is_quiet; /* steps are not shown */
	uint64_t start_ns;
	uint64_t end_ns; /* of the experiments */
};

/* Each returns NULL without memory. */
struct rp_diag_state *rp_frames_stack_open(struct rp_diag *diag);
struct rp_diag_state *rp_verbs_stack_open(struct rp_diag *diag);
struct rp_diag_state *rp_socket_stack_open(struct rp_diag *diag);

/* For the stack of frames: gets the QP ready for probes after the user's own transfer. */
enum rp_qp_state rp_frames_check_troubled_qp(struct rp_diag_state *state,
					     const struct rp_requester *troubled);

/* NULL if there can be none. */
struct rp_channel *rp_diag_channel(struct rp_diag_state *state);

void rp_diag_report(struct rp_diag_state *state, enum rp_step step);

/* In measure.c: the experiments, with up to @probes in a survey. It moves to a path that works. */
void rp_diag_measure(struct rp_diag_state *state, uint32_t probes);

/* In tracing.c. The first returns NULL if it cannot, and the second closes @tracer. */
struct rp_tracer *rp_diag_open_tracer(struct rp_diag_state *state);
void rp_diag_finish_trace(struct rp_diag_state *state, struct rp_tracer *tracer);

/* The last step of diag. It needs a fault that depends on the path, or the wish for a whole map. */
void rp_diag_end_with_trace(struct rp_diag_state *state);

static inline bool rp_found_no_loss(const struct rp_evidence *evidence)
{
	const struct rp_experiment_evidence *experiments = &evidence->experiments;

	return experiments->of->is_complete && !experiments->pattern_count &&
	       evidence->stream.unanswered < RP_LOSS_THRESHOLD;
}

/* A router's firewall may send the same error, for one path alone. */
static inline bool rp_peer_has_no_roce(const struct rp_evidence *evidence,
				       const struct rp_path *path)
{
	const struct rp_icmp_error *icmp = &evidence->heard.icmp;

	return icmp->reason == RP_ICMP_PORT_CLOSED && rp_gid_equal(&icmp->from, &path->dgid);
}

/* How long to wait for an answer that usually takes @rtt_ns. A long one is mostly distance. */
static inline uint64_t rp_patience_for(uint64_t rtt_ns)
{
	const uint64_t least_ns = 20 * RP_MS;

	return rp_max(least_ns, rp_min(4 * rtt_ns, rtt_ns * 3 / 2 + least_ns));
}

/* A peer that announces its memory has a page of it; of any other we know only -s. */
static inline uint32_t rp_largest_payload(const struct rp_diag *diag)
{
	if (diag->work.verb != RP_VERB_SEND && diag->evidence->operation.announced_rkey.set)
		return diag->qp.pmtu;
	return (uint32_t)rp_min(diag->qp.pmtu, diag->work.message_bytes);
}

/* The length of the frame that carries the payload of a @verb, before Ethernet pads a short one. */
static inline uint32_t rp_verb_frame_bytes(const struct rp_path *path, enum rp_verb verb,
					   uint32_t payload_bytes)
{
	enum rp_verb carrier = verb == RP_VERB_READ ? RP_VERB_READ_RESPONSE : verb;

	return rp_path_frame_bytes(path, rp_opcode_for(carrier, RP_ONLY),
				   payload_bytes + RP_PMTU_MIN) -
	       RP_PMTU_MIN;
}

/*
 * If the QP has refused an empty request only because we have no key for it, that is a trait of the
 * peer and not the outcome of an operation. Records it as such, and returns true.
 */
static inline bool rp_take_missing_key(struct rp_evidence *evidence)
{
	if (!rp_refused_for_missing_key(&evidence->operation))
		return false;
	evidence->qp.needs_key = true;
	evidence->operation.outcome = RP_OPERATION_NOT_RUN;
	return true;
}
