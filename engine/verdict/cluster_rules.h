/* What the rules of fabric share. Private to verdict/. */
#pragma once

#include <inttypes.h>

#include "base/shell.h"
#include "verdict/cluster_judge.h"

/* Of many hosts or NICs with one fault, so many get a line of evidence. */
#define RP_CITED_MAX 3

struct rp_judging {
	const struct rp_cluster *cluster;
	struct rp_cluster_report *report;
	struct rp_cluster_finding left_out; /* takes the place of a finding without memory */
};

/* The rules, in the order of their findings. */
void rp_judge_missing_tasks(struct rp_judging *judging);
void rp_judge_surveys(struct rp_judging *judging);
void rp_judge_absent_nics(struct rp_judging *judging);
void rp_judge_nic_setup(struct rp_judging *judging);
void rp_judge_wire(struct rp_judging *judging);
void rp_judge_differences(struct rp_judging *judging);
void rp_judge_writes(struct rp_judging *judging);
void rp_judge_busy_hosts(struct rp_judging *judging);
void rp_note_cluster(struct rp_judging *judging);
void rp_note_uplinks(struct rp_judging *judging);
void rp_judge_without_findings(struct rp_judging *judging);

/* Never NULL. It may move the earlier findings. */
struct rp_cluster_finding *rp_cluster_add(struct rp_judging *judging, enum rp_cause cause,
					  enum rp_confidence confidence, const char *summary, ...)
	RP_PRINTF(4, 5);

/* Both leave out a repeat of the last that was listed. */
void rp_list_host(struct rp_judging *judging, struct rp_cluster_finding *finding, uint32_t host);
void rp_list_nic(struct rp_judging *judging, struct rp_cluster_finding *finding, uint32_t nic);

/* Lists @nics and their hosts. */
void rp_list_nics(struct rp_judging *judging, struct rp_cluster_finding *finding,
		  const struct rp_indexes *nics);

/* Each of these marks the report as incomplete if it lacks memory. */
void rp_indexes_add(struct rp_judging *judging, struct rp_indexes *indexes, uint32_t index);
void *rp_judging_calloc(struct rp_judging *judging, size_t count, size_t item_bytes);

/* The caller frees the list. */
struct rp_indexes rp_pick_nics(struct rp_judging *judging,
			       bool (*is_wanted)(const struct rp_cluster *cluster,
						 const struct rp_cluster_nic *nic));

/* Calls @report with the NICs that are wanted, if there are any. */
void rp_judge_nics(struct rp_judging *judging,
		   bool (*is_wanted)(const struct rp_cluster *cluster,
				     const struct rp_cluster_nic *nic),
		   void (*report)(struct rp_judging *judging, const struct rp_indexes *nics));

/* "n1", "n1 and n2", or "n1, n2, n3 and 5 more hosts"; and likewise for NICs. */
struct rp_phrase rp_hosts_text(const struct rp_cluster *cluster, const struct rp_indexes *hosts);
struct rp_phrase rp_nics_text(const struct rp_cluster *cluster, const struct rp_indexes *nics);

/* The label of a NIC's host, and its device and interface as words for a shell. */
struct rp_nic_words {
	struct rp_phrase host, device, netdev;
};

struct rp_nic_words rp_nic_words(const struct rp_cluster *cluster, uint32_t nic);

/* The MTU that an interface with @address needs for @roce_mtu. */
uint32_t rp_mtu_for(const struct rp_gid *address, uint32_t roce_mtu);

static inline bool rp_host_works(const struct rp_cluster *cluster, uint32_t host)
{
	return cluster->hosts.at[host].state == RP_TASK_WORKS;
}

/* " Do likewise on the other hosts." if @finding lists several, or else nothing. */
const char *rp_likewise_text(const struct rp_cluster_finding *finding);

/* Nothing is known that would keep @nic from sending or receiving probes. */
bool rp_nic_should_work(const struct rp_cluster *cluster, const struct rp_cluster_nic *nic);
