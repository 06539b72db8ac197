/* The rules for hosts that were looked at. Private to verdict/; host_judge.c has their order. */
#pragma once

#include "verdict/rules.h"

/* Each adds its finding if the snapshots support it, and returns whether it did. */
#define RP_END_RULE(name)  bool name(const struct rp_end *end, struct rp_report *report)
#define RP_RAIL_RULE(name) bool name(const struct rp_rail *rail, struct rp_report *report)

RP_END_RULE(rp_rule_other_namespace);
RP_END_RULE(rp_rule_no_device);
RP_END_RULE(rp_rule_standby);
RP_END_RULE(rp_rule_route);
RP_END_RULE(rp_rule_not_roce);
RP_END_RULE(rp_rule_no_gid_table);
RP_END_RULE(rp_rule_port_down);
RP_END_RULE(rp_rule_no_address);
RP_END_RULE(rp_rule_no_gid);
RP_END_RULE(rp_rule_unfit_gid);
RP_END_RULE(rp_rule_wrong_index);
RP_END_RULE(rp_rule_shared_subnet);
RP_END_RULE(rp_rule_reverse_filter);
RP_END_RULE(rp_rule_no_access);
RP_END_RULE(rp_rule_no_provider);
RP_END_RULE(rp_rule_no_rdma_cm);
RP_END_RULE(rp_rule_memlock);
RP_RAIL_RULE(rp_rule_pair_gids);
RP_RAIL_RULE(rp_rule_pair_mtu);

/* The rules for one end as doctor applies them. @checks_index adds rp_rule_wrong_index(). */
void rp_judge_end(const struct rp_end *end, bool checks_index, struct rp_report *report);

/* Both ends of a rail, and whether they agree. @report must be empty. */
void rp_judge_rail(const struct rp_rail *rail, bool checks_index, struct rp_report *report);

/* What the variables of the job on @host select, apart from the rails. */
void rp_judge_job(const struct rp_rails *rails, const struct rp_host *host,
		  struct rp_report *report);

/* Whether the ports that each host's job names have counterparts on the other host. */
void rp_judge_job_pair(const struct rp_rails *rails, struct rp_report *report);

/* Copies the findings that @into does not have yet and the notes on new topics, and empties @from.
 */
void rp_merge_report(struct rp_report *into, struct rp_report *from);

/* All of doctor's judging; or, for a command that sends frames, that of ev->here. */
RP_RULE(rp_judge_hosts);

void rp_add_end_notes(const struct rp_rails *rails, struct rp_report *report);
void rp_add_rail_notes(const struct rp_rails *rails, struct rp_report *report);
void rp_add_job_notes(const struct rp_rails *rails, struct rp_report *report);

/* The active ports that the job selects and that do not do RoCE, each with its fabric. */
struct rp_phrase rp_job_ports_without_roce(const struct rp_host *host);

/* True if every end of every rail has its GID. */
bool rp_rails_have_gids(const struct rp_rails *rails);
void rp_declare_rails_ok(const struct rp_rails *rails, struct rp_report *report);

/* What to do about a file /dev/infiniband/rdma_cm that cannot be opened. */
const char *rp_rdma_cm_remedy(enum rp_access access);

/* A subfunction on the PCI function of an embedded switch's @manager, or NULL. */
const struct rp_host_port *rp_subfunction_of(const struct rp_host *host,
					     const struct rp_host_port *manager);

/* True if some active port of @host has a configured address. */
static inline bool rp_host_has_address(const struct rp_host *host)
{
	const struct rp_host_gid *best = rp_host_best_gid(host, NULL, NULL);

	return best && rp_gid_is_configured(&best->gid);
}
