/* A finding: a cause, its evidence and the next step. The names of layers and causes are public. */
#pragma once

#include <assert.h>

#include "evidence/evidence.h"
#include "evidence/trace.h"

enum rp_cause {
	RP_CAUSE_OK,
	RP_CAUSE_UNDETERMINED,

	RP_CAUSE_LINK_DOWN,
	RP_CAUSE_NO_CAPABILITY,
	RP_CAUSE_MEMLOCK,
	RP_CAUSE_NO_GID,
	RP_CAUSE_REPRESENTOR,
	RP_CAUSE_NOT_ROCE,
	RP_CAUSE_ROUTE_NOT_RDMA,
	RP_CAUSE_GID_MISMATCH,
	RP_CAUSE_SHARED_SUBNET,
	RP_CAUSE_RX_BLIND,
	RP_CAUSE_RX_OVERRUN,
	RP_CAUSE_TX_DROP,
	RP_CAUSE_TASK_MISSING,
	RP_CAUSE_STALLED,

	RP_CAUSE_UNREACHABLE,
	RP_CAUSE_WRONG_MAC,
	RP_CAUSE_ROCE_FILTERED,
	RP_CAUSE_TTL_EXPIRED,
	RP_CAUSE_LOSS,
	RP_CAUSE_CORRUPTION,
	RP_CAUSE_BAD_PATH,
	RP_CAUSE_CLASS_DROP,
	RP_CAUSE_OUTAGE,
	RP_CAUSE_DUPLICATE_ADDRESS,
	RP_CAUSE_REMARKED,

	RP_CAUSE_PATH_MTU,
	RP_CAUSE_PMTU_MISMATCH,
	RP_CAUSE_LOCAL_MTU,

	RP_CAUSE_NO_ROCE_STACK,
	RP_CAUSE_CM_UNANSWERED,
	RP_CAUSE_CM_REJECTED,
	RP_CAUSE_EXCHANGE_FAILED,
	RP_CAUSE_QP_SILENT,
	RP_CAUSE_PSN_MISMATCH,
	RP_CAUSE_RNR,
	RP_CAUSE_INVALID_REQUEST,
	RP_CAUSE_REMOTE_ACCESS,
	RP_CAUSE_REMOTE_OPERATION,
	RP_CAUSE_BAD_ICRC,

	RP_CAUSE_ECN,
	RP_CAUSE_PAUSE,
	RP_CAUSE_BURST_LOSS,
	RP_CAUSE_NO_CNP,

	RP_CAUSE_COUNT,
};

/* A set of causes is a uint64_t with these bits. */
#define RP_CAUSE_BIT(cause) (UINT64_C(1) << (cause))
static_assert(RP_CAUSE_COUNT <= 64, "every cause must have a bit");

enum rp_confidence {
	RP_PROVEN, /* a control shows it */
	RP_LIKELY, /* other causes fit too, and the evidence names them */
};

#define RP_SENTENCE_BYTES 640
#define RP_EVIDENCE_LINES 8

struct rp_finding {
	enum rp_cause cause;
	enum rp_confidence confidence;
	struct rp_gid peer; /* whom it is about; zero for this host, and in a capture */
	char summary[RP_SENTENCE_BYTES];
	char evidence[RP_EVIDENCE_LINES][RP_SENTENCE_BYTES];
	unsigned int evidence_count;
	char next_step[RP_SENTENCE_BYTES];
	struct rp_maybe sent, lost; /* of the frames that show the fault */
	enum rp_direction direction;
	uint32_t largest_frame_bytes; /* with path-mtu */
	struct rp_maybe roce_mtu;     /* with path-mtu; 0 if none fits */
	struct rp_maybe cnps;	      /* with ecn */
	/* If only some paths have the fault: the UDP source ports of the frames that take them. */
	struct rp_port_list ports;	  /* on the way to the peer */
	struct rp_port_list return_ports; /* on the way back */
	struct rp_link link;		  /* if a trace has placed it */
	struct rp_link return_link;	  /* and if it is in both directions */
	bool depends_on_size;		  /* with loss and bad-path */
	struct rp_period period;	  /* with outage */
	struct rp_mac macs[2];		  /* with duplicate-address */
	struct rp_rewrite rewrite;	  /* with remarked */
	struct rp_bounds bounds;	  /* with diag's ok */
	uint64_t frames[8];		  /* those of a capture that the evidence cites */
	unsigned int frame_count;
};

const char *rp_cause_layer(enum rp_cause cause);
const char *rp_cause_name(enum rp_cause cause); /* NULL for ok and undetermined */
const char *rp_confidence_name(enum rp_confidence confidence);
const char *rp_direction_name(enum rp_direction direction);

/* Adds a line of evidence. Lines beyond RP_EVIDENCE_LINES are left out. */
void rp_finding_cite(struct rp_finding *finding, const char *evidence, ...) RP_PRINTF(2, 3);

bool rp_finding_cites(const struct rp_finding *finding, const char *evidence);

/* Returns @frame, for the evidence that cites it. */
uint64_t rp_finding_frame(struct rp_finding *finding, uint64_t frame);
void rp_finding_advise(struct rp_finding *finding, const char *next_step, ...) RP_PRINTF(2, 3);

static inline void rp_finding_count(struct rp_finding *finding, uint64_t sent, uint64_t lost)
{
	finding->sent = rp_some(sent);
	finding->lost = rp_some(lost);
}
