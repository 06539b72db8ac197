/* Which NICs take part: each once, even where a host runs several tasks. */
#include <bsd/string.h>
#include <stdlib.h>

#include "base/random.h"
#include "cluster/state.h"

static const char *identity_of(const struct rp_cluster *cluster, uint32_t host)
{
	return cluster->hosts.at[host].report.identity;
}

static int by_identity(const void *a, const void *b, void *cluster)
{
	uint32_t first = *(const uint32_t *)a, second = *(const uint32_t *)b;
	int order = strcmp(identity_of(cluster, first), identity_of(cluster, second));

	return order ? order : (first > second) - (first < second);
}

/* For each host, the last one before it with the same identity; or RP_NO_INDEX. */
static uint32_t *find_earlier_tasks(struct rp_check *check)
{
	struct rp_cluster *cluster = check->cluster;
	uint32_t count = (uint32_t)cluster->hosts.count;
	uint32_t *earlier = rp_check_array(check, count, sizeof(*earlier));
	uint32_t *sorted = check->first_item;

	if (!earlier)
		return NULL;
	for (uint32_t i = 0; i < count; i++)
		sorted[i] = i;
	qsort_r(sorted, count, sizeof(*sorted), by_identity, cluster);
	for (uint32_t i = 0; i < count; i++) {
		const char *identity = identity_of(cluster, sorted[i]);

		earlier[sorted[i]] = RP_NO_INDEX;
		if (i && identity[0] && !strcmp(identity, identity_of(cluster, sorted[i - 1])))
			earlier[sorted[i]] = sorted[i - 1];
	}
	return earlier;
}

static bool reports(const struct rp_task_report *report, const struct rp_nic *wanted)
{
	RP_EACH(nic, report->nics)
		if (!strcmp(rp_nic_name(nic), rp_nic_name(wanted)) && nic->port == wanted->port)
			return true;
	return false;
}

static bool is_taken(const struct rp_cluster *cluster, const uint32_t *earlier, uint32_t host,
		     const struct rp_nic *nic)
{
	for (uint32_t other = earlier[host]; other != RP_NO_INDEX; other = earlier[other])
		if (reports(&cluster->hosts.at[other].report, nic))
			return true;
	return false;
}

static void add_nics_of(struct rp_check *check, const uint32_t *earlier, uint32_t host)
{
	struct rp_cluster *cluster = check->cluster;
	const struct rp_task_report *report = &cluster->hosts.at[host].report;

	RP_EACH(nic, report->nics) {
		struct rp_cluster_nic *added;

		if (is_taken(cluster, earlier, host, nic))
			continue;
		added = rp_check_add(check, &cluster->nics);
		if (!added)
			return;
		added->is = *nic;
		added->host = host;
		added->index_on_host = (uint32_t)(nic - report->nics.at);
		added->twin = RP_NO_INDEX;
		added->rail = RP_NO_INDEX;
		added->router = RP_NO_INDEX;
	}
}

static int by_address(const void *a, const void *b, void *nics)
{
	const struct rp_cluster_nic *all = nics;

	return memcmp(&all[*(const uint32_t *)a].is.address, &all[*(const uint32_t *)b].is.address,
		      sizeof(struct rp_gid));
}

static void find_twins(struct rp_check *check)
{
	struct rp_cluster_nic *nics = check->cluster->nics.at;
	uint32_t *sorted = rp_check_array(check, check->cluster->nics.count, sizeof(*sorted));
	uint32_t count = 0;

	if (!sorted)
		return;
	for (uint32_t i = 0; i < check->cluster->nics.count; i++)
		if (nics[i].is.is_usable)
			sorted[count++] = i;
	qsort_r(sorted, count, sizeof(*sorted), by_address, nics);
	for (uint32_t i = 1; i < count; i++) {
		if (by_address(&sorted[i - 1], &sorted[i], nics))
			continue;
		nics[sorted[i]].twin = sorted[i - 1];
		nics[sorted[i - 1]].twin = sorted[i];
	}
	free(sorted);
}

void rp_link_nics_of_machines(struct rp_check *check)
{
	size_t hosts = check->cluster->hosts.count;

	check->first_on_machine = rp_check_array(check, hosts, sizeof(uint32_t));
	if (!check->first_on_machine)
		return;
	memset(check->first_on_machine, 0xff, hosts * sizeof(uint32_t));
	for (uint32_t nic = (uint32_t)check->cluster->nics.count; nic--;) {
		uint32_t *first = &check->first_on_machine[check->nics[nic].machine];

		if (!rp_nic_takes_part(check, nic))
			continue;
		check->nics[nic].next_on_machine = *first;
		*first = nic;
	}
}

static bool has_rdma(const struct rp_task_report *report)
{
	RP_EACH(nic, report->nics)
		if (nic->device[0])
			return true;
	return false;
}

/* Among hosts with RDMA, one without has lost its driver. Its other interfaces are no rails. */
static void find_hosts_without_rdma(struct rp_cluster *cluster)
{
	size_t with = 0, without = 0;

	RP_EACH(host, cluster->hosts) {
		host->lacks_rdma = host->state == RP_TASK_WORKS && host->report.nics.count &&
				   !has_rdma(&host->report);
		with += has_rdma(&host->report);
		without += host->lacks_rdma;
	}
	RP_EACH(host, cluster->hosts)
		host->lacks_rdma &= with > without;
}

static void begin_plans(struct rp_check *check, const uint32_t *earlier)
{
	check->nics = rp_check_array(check, check->cluster->nics.count, sizeof(*check->nics));
	for (size_t i = 0; check->nics && i < check->cluster->nics.count; i++) {
		struct rp_nic_plan *plan = &check->nics[i];

		plan->next_port = (uint16_t)rp_random(&check->random);
		plan->machine = check->cluster->nics.at[i].host;
		while (earlier[plan->machine] != RP_NO_INDEX)
			plan->machine = earlier[plan->machine];
	}
}

void rp_enrol_nics(struct rp_check *check)
{
	struct rp_cluster *cluster = check->cluster;
	uint32_t *earlier = find_earlier_tasks(check);

	if (!earlier)
		return;
	find_hosts_without_rdma(cluster);
	for (uint32_t host = 0; host < cluster->hosts.count; host++) {
		if (!cluster->hosts.at[host].lacks_rdma)
			add_nics_of(check, earlier, host);
		check->first_nic[host + 1] = (uint32_t)cluster->nics.count;
		if (earlier[host] != RP_NO_INDEX && cluster->nics.count == check->first_nic[host])
			cluster->hosts.at[host].state = RP_TASK_IS_SPARE;
	}
	begin_plans(check, earlier);
	free(earlier);
	find_twins(check);
}

uint32_t rp_nic_of_host(const struct rp_check *check, uint32_t host, uint32_t index_on_host)
{
	for (uint32_t nic = check->first_nic[host]; nic < check->first_nic[host + 1]; nic++)
		if (check->cluster->nics.at[nic].index_on_host == index_on_host)
			return nic;
	return RP_NO_INDEX;
}

static bool can_be_opened(const struct rp_cluster_nic *nic)
{
	return nic->is.is_usable && nic->twin == RP_NO_INDEX;
}

bool rp_nic_takes_part(const struct rp_check *check, uint32_t nic)
{
	const struct rp_cluster_nic *it = &check->cluster->nics.at[nic];
	enum rp_task_state state = check->cluster->hosts.at[it->host].state;

	if (state == RP_TASK_NOT_NEEDED)
		return true;
	return state == RP_TASK_WORKS && it->qpn;
}

bool rp_flow_takes_part(const struct rp_check *check, const struct rp_cluster_flow *flow)
{
	return rp_nic_takes_part(check, flow->from) && rp_nic_takes_part(check, flow->to);
}

void rp_order_opening(struct rp_check *check, uint32_t host, struct rp_order *order)
{
	for (uint32_t i = check->first_nic[host]; i < check->first_nic[host + 1]; i++) {
		const struct rp_cluster_nic *nic = &check->cluster->nics.at[i];
		uint32_t *index;

		if (!can_be_opened(nic))
			continue;
		index = rp_check_add(check, &order->nics);
		if (index)
			*index = nic->index_on_host;
	}
}

bool rp_take_opening(struct rp_check *check, uint32_t host, const struct rp_reply *reply)
{
	struct rp_cluster_nic *nics = check->cluster->nics.at;

	RP_EACH(state, reply->nics) {
		uint32_t nic = rp_nic_of_host(check, host, state->nic);

		if (nic == RP_NO_INDEX || !can_be_opened(&nics[nic]))
			return false;
	}
	RP_EACH(state, reply->nics) {
		struct rp_cluster_nic *nic = &nics[rp_nic_of_host(check, host, state->nic)];

		strlcpy(nic->error, state->error, sizeof(nic->error));
		if (!state->error[0])
			nic->qpn = state->qpn;
	}
	return true;
}
