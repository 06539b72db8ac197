/* How fabric and monitor both begin. */
#pragma once

#include "cli/options.h"
#include "cli/status.h"
#include "evidence/report.h"
#include "meeting/meeting.h"

static inline int lack_memory(struct rp_error *err)
{
	return rp_fail(err, ENOMEM, "Memory ran out. Free some, and run this again.");
}

/* With listed peers, this task is rank 0 and the only one. */
int cluster_read_launch(const struct options *opt, struct rp_launch *launch, struct rp_error *err);

struct rp_cluster_settings cluster_settings(const struct options *opt, uint32_t usual_rate);

/* Surveys this host as the options say. It fails only without memory. Free @report in any case. */
int cluster_survey(const struct options *opt, struct rp_task_report *report);

/* Adds a host for each rank, in the state RP_TASK_NEVER_JOINED. */
int cluster_add_ranks(struct rp_cluster *cluster, const struct rp_launch *launch,
		      struct rp_error *err);

/* Gives each host without a name the one that the launcher has for its rank. */
void cluster_name_absent_hosts(struct rp_cluster *cluster, const struct rp_launch *launch);

/* Like rp_hub_open(), and it reads the secret. */
struct rp_hub *cluster_open_hub(const struct rp_launch *launch, struct rp_member **own,
				struct rp_error *err);

/* Adds a note for each kind that has occurred. */
void cluster_note_refusals(const struct rp_refusals *refusals, struct rp_report *report);

/* These are for the ranks above 0. The first prints a line on stderr. */
void cluster_complain(const struct rp_launch *launch, const char *text);
enum status cluster_failed_status(const struct rp_launch *launch);
