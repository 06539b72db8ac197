/* What one task of fabric says about its host. */
#pragma once

#include "evidence/finding.h"

#define RP_NO_INDEX	   UINT32_MAX
#define RP_TASK_NICS_MAX   64
#define RP_TASK_FAULTS_MAX 128
#define RP_TASK_NAME_BYTES 256

struct rp_nic {
	char device[RP_RDMA_NAME_BYTES]; /* of RDMA; empty for a plain interface */
	uint32_t port;
	char netdev[RP_NETDEV_NAME_BYTES]; /* that has the address */
	struct rp_gid address;		   /* zero if it has none */
	bool is_usable;			   /* otherwise a fault of its host says why */
	uint32_t mtu, roce_mtu;
	struct rp_maybe gid_index;
	char driver[32], firmware[64];
	struct rp_maybe pfc; /* bit p: priority p is lossless */
	enum rp_trust trust;
};

/* A finding of doctor. */
struct rp_task_fault {
	enum rp_cause cause;
	enum rp_confidence confidence;
	uint32_t nic; /* among those of its report; RP_NO_INDEX for the whole host */
	char summary[RP_SENTENCE_BYTES];
	char next_step[RP_SENTENCE_BYTES];
};

struct rp_task_report {
	char name[RP_TASK_NAME_BYTES];
	char identity[72]; /* the same for tasks that share a kernel and a network namespace */
	RP_LIST(struct rp_nic) nics;
	RP_LIST(struct rp_task_fault) faults;
};

static inline void rp_task_report_free(struct rp_task_report *report)
{
	rp_list_free(&report->nics.any);
	rp_list_free(&report->faults.any);
}

/* Its RDMA device, or else its interface. It is empty for a peer on which no task runs. */
static inline const char *rp_nic_name(const struct rp_nic *nic)
{
	return nic->device[0] ? nic->device : nic->netdev;
}
