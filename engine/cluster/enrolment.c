/* Tasks and listed peers come and go. What is known of the NICs that stay is kept. */
#include <stdlib.h>

#include "cluster/watch_state.h"

#define GATHERING_NS (3 * RP_SECOND) /* for more tasks, while some are missing */
#define INTERVAL_NS  (3 * RP_SECOND)

void rp_watch_lose_task(struct rp_watch *watch, uint32_t rank, enum rp_task_state state)
{
	rp_task_report_free(&watch->joining[rank].report);
	watch->joining[rank].has_report = false;
	watch->cluster->hosts.at[rank].state = state;
}

void rp_watch_join(struct rp_watch *watch, uint32_t rank, struct rp_task_report *report)
{
	enum rp_task_state state = watch->cluster->hosts.at[rank].state;

	if (state == RP_TASK_WORKS)
		state = RP_TASK_DIED;
	rp_watch_lose_task(watch, rank, state);
	watch->joining[rank] = (struct rp_joining_task){ .has_report = true, .report = *report };
	*report = (struct rp_task_report){ 0 };
}

void rp_watch_list_peers(struct rp_watch *watch, const struct rp_listed_peer *peers, size_t count)
{
	watch->has_new_peers = true;
	watch->new_peers.count = 0;
	for (size_t i = 0; i < count; i++) {
		struct rp_listed_peer *peer = rp_check_add(watch->check, &watch->new_peers);

		if (peer)
			*peer = peers[i];
	}
}

static bool is_present(const struct rp_cluster_host *host)
{
	return host->state == RP_TASK_WORKS || host->state == RP_TASK_IS_SPARE;
}

/* The task that had the NICs of this spare one is gone. */
static bool can_take_over(const struct rp_watch *watch, uint32_t rank)
{
	const struct rp_cluster_host *hosts = watch->cluster->hosts.at;

	if (hosts[rank].state != RP_TASK_IS_SPARE)
		return false;
	for (uint32_t other = 0; other < rank; other++)
		if (!is_present(&hosts[other]) && hosts[other].report.nics.count &&
		    !strcmp(hosts[other].report.identity, hosts[rank].report.identity))
			return true;
	return false;
}

bool rp_enrolment_is_due(struct rp_watch *watch)
{
	bool has_change = watch->has_new_peers, has_all = true;

	for (uint32_t rank = 0; rank < watch->ranks; rank++) {
		bool is_joining = watch->joining[rank].has_report;

		has_change |= is_joining || can_take_over(watch, rank);
		has_all &= is_joining || is_present(&watch->cluster->hosts.at[rank]);
	}
	if (!watch->has_seen_change)
		watch->changed_ns = watch->now_ns;
	watch->has_seen_change = has_change;
	if (!has_change || (watch->enrolled_ns && watch->now_ns < watch->enrolled_ns + INTERVAL_NS))
		return false;
	return has_all || watch->now_ns >= watch->changed_ns + GATHERING_NS;
}

/* Of an absent task only the name is kept, so that another task may have its NICs. */
static void take_reports(struct rp_watch *watch)
{
	for (uint32_t rank = 0; rank < watch->ranks; rank++) {
		struct rp_cluster_host *host = &watch->cluster->hosts.at[rank];
		struct rp_joining_task *task = &watch->joining[rank];

		if (task->has_report) {
			rp_task_report_free(&host->report);
			host->report = task->report;
			host->state = RP_TASK_WORKS;
			*task = (struct rp_joining_task){ 0 };
		} else if (is_present(host)) {
			host->state = RP_TASK_WORKS;
		} else {
			rp_task_report_free(&host->report);
			host->report.identity[0] = '\0';
		}
	}
}

static void take_new_peers(struct rp_watch *watch)
{
	struct rp_cluster *cluster = watch->cluster;

	while (cluster->hosts.count > watch->ranks)
		rp_task_report_free(&cluster->hosts.at[--cluster->hosts.count].report);
	RP_EACH(peer, watch->new_peers)
		if (!rp_cluster_add_listed_peer(cluster, peer->name, &peer->address))
			cluster->lacked_memory = true;
	rp_list_free(&watch->new_peers.any);
	watch->has_new_peers = false;
}

static void list_nics_afresh(struct rp_check *check)
{
	struct rp_cluster *cluster = check->cluster;

	free(check->first_nic);
	free(check->first_item);
	free(check->first_on_machine);
	check->first_on_machine = NULL;
	check->first_nic = rp_check_array(check, cluster->hosts.count + 1, sizeof(uint32_t));
	check->first_item = rp_check_array(check, cluster->hosts.count + 1, sizeof(uint32_t));
	check->nics = NULL;
	cluster->nics.any = (struct rp_list){ 0 };
	memset(cluster->rail_reaches, 0, sizeof(cluster->rail_reaches));
	if (!cluster->lacked_memory)
		rp_enrol_nics(check);
}

struct addressed_nic {
	struct rp_gid address;
	uint32_t nic;
};

static int by_address(const void *a, const void *b)
{
	return memcmp(a, b, sizeof(struct rp_gid));
}

/* For each of @old, the NIC that now has its address, or RP_NO_INDEX. NULL without memory. */
static uint32_t *find_successors(struct rp_check *check, const struct rp_cluster_nic *old,
				 size_t old_count)
{
	const struct rp_cluster *cluster = check->cluster;
	struct addressed_nic *sorted = rp_check_array(check, cluster->nics.count, sizeof(*sorted));
	uint32_t *successors = sorted ? rp_check_array(check, old_count, sizeof(uint32_t)) : NULL;
	size_t count = 0;

	for (uint32_t i = 0; successors && i < cluster->nics.count; i++)
		if (cluster->nics.at[i].is.is_usable && cluster->nics.at[i].twin == RP_NO_INDEX)
			sorted[count++] =
				(struct addressed_nic){ cluster->nics.at[i].is.address, i };
	if (count)
		qsort(sorted, count, sizeof(*sorted), by_address);
	for (size_t i = 0; successors && i < old_count; i++) {
		const struct addressed_nic *found =
			bsearch(&old[i].is.address, sorted, count, sizeof(*sorted), by_address);

		successors[i] = found ? found->nic : RP_NO_INDEX;
	}
	free(sorted);
	return successors;
}

static void carry_over(struct rp_watch *watch, const struct rp_cluster_nic *old_nics,
		       const struct rp_nic_plan *old_plans, size_t old_count)
{
	struct rp_check *check = watch->check;
	uint32_t *successors = find_successors(check, old_nics, old_count);

	if (!successors)
		return;
	for (size_t i = 0; i < old_count; i++) {
		if (successors[i] == RP_NO_INDEX)
			continue;
		check->nics[successors[i]].first_hop = old_plans[i].first_hop;
		check->nics[successors[i]].next_port = old_plans[i].next_port;
		check->nics[successors[i]].extra_probes = old_plans[i].extra_probes;
		watch->cluster->nics.at[successors[i]].send_error = old_nics[i].send_error;
	}
	RP_EACH(flow, watch->cluster->flows) {
		flow->from = successors[flow->from];
		flow->to = successors[flow->to];
		if (flow->to == RP_NO_INDEX)
			flow->from = RP_NO_INDEX;
	}
	free(successors);
	rp_remove_marked_flows(watch);
}

void rp_begin_enrolment(struct rp_watch *watch)
{
	struct rp_cluster *cluster = watch->cluster;
	struct rp_cluster_nic *old_nics = cluster->nics.at;
	struct rp_nic_plan *old_plans = watch->check->nics;
	size_t old_count = cluster->nics.count;

	watch->earlier_rails = cluster->rails;
	memcpy(watch->earlier_reaches, cluster->rail_reaches, sizeof(cluster->rail_reaches));
	take_reports(watch);
	if (watch->has_new_peers)
		take_new_peers(watch);
	list_nics_afresh(watch->check);
	if (!cluster->lacked_memory)
		carry_over(watch, old_nics, old_plans, old_count);
	free(old_nics);
	free(old_plans);
	rp_set_flows_aside(watch);
	watch->has_seen_change = false;
	watch->measured.has_new_nics = true;
}

/* An outage during the probes of the rails must not undo what is known of them. */
void rp_finish_enrolment(struct rp_watch *watch)
{
	struct rp_cluster *cluster = watch->cluster;

	rp_finish_opening(watch->check);
	for (uint32_t rail = 0; cluster->rails == watch->earlier_rails && rail < cluster->rails;
	     rail++)
		cluster->rail_reaches[rail] |= watch->earlier_reaches[rail];
	watch->enrolled_ns = watch->now_ns;
}
