#include "cluster/fault_flows.h"

static double loss_of(const struct rp_cluster_fault *fault)
{
	return rp_ratio(fault->probes.lost, fault->probes.sent);
}

static void add_site(struct rp_followed_faults *set, const struct rp_cluster_fault *fault,
		     uint32_t number)
{
	const struct rp_cluster *cluster = set->watch->cluster;
	uint32_t site = rp_number_of_site(cluster, fault->site);
	uint32_t worst = set->between_routers;

	set->fault_at_site[site] = number;
	if (site < 2 * cluster->nics.count)
		return;
	if (!worst || loss_of(fault) > loss_of(rp_fault_numbered(set, worst)->fault))
		set->between_routers = number;
}

void rp_follow_fault(struct rp_followed_faults *set, struct rp_cluster_fault *fault)
{
	struct rp_watch *watch = set->watch;
	struct rp_followed_fault *added = rp_check_add(watch->check, &set->faults);
	uint32_t number = (uint32_t)set->faults.count;

	if (!added)
		return;
	added->fault = fault;
	added->turns = rp_check_array(watch->check, watch->window.count, sizeof(*added->turns));
	if (fault->site.kind == RP_EVERYWHERE)
		set->everywhere = number;
	else if (fault->site.kind != RP_AT_FLOWS)
		add_site(set, fault, number);
	else
		for (unsigned int i = 0; i < fault->sample_count; i++)
			set->fault_of_flow[fault->sample[i]] = number;
}

static unsigned int faults_on_path(const struct rp_followed_faults *set, uint32_t flow,
				   uint32_t numbers[RP_FLOW_SITES_MAX])
{
	uint32_t sites[RP_FLOW_SITES_MAX];
	unsigned int site_count = rp_sites_of_flow(set->watch->check, flow, sites), count = 0;

	for (unsigned int i = 0; i < site_count; i++)
		if (set->fault_at_site[sites[i]])
			numbers[count++] = set->fault_at_site[sites[i]];
	return count;
}

/* From one host, only the echoes are large. */
static bool can_show_symptom(const struct rp_followed_faults *set,
			     const struct rp_cluster_flow *flow)
{
	if (set->symptom == RP_LOSES_FRAMES)
		return flow->sport && !rp_flow_has_hole(flow);
	if (set->symptom == RP_LOSES_LARGE_FRAMES && set->watch->cluster->settings.from_one_host)
		return !flow->sport;
	return true;
}

void rp_assign_flows(struct rp_followed_faults *set)
{
	const struct rp_cluster *cluster = set->watch->cluster;
	uint32_t numbers[RP_FLOW_SITES_MAX];

	for (uint32_t i = 0; i < set->watch->check->route_count; i++) {
		const struct rp_cluster_flow *flow = &cluster->flows.at[i];
		unsigned int count = faults_on_path(set, i, numbers);

		if (!can_show_symptom(set, flow))
			set->fault_of_flow[i] = 0;
		else if (count == 1)
			set->fault_of_flow[i] = numbers[0];
		else if (!count && !set->fault_of_flow[i])
			set->fault_of_flow[i] = set->everywhere;
	}
	/* A fault whose flows all cross another one too has its figures from those. */
	for (uint32_t number = 1; number <= set->faults.count; number++) {
		const struct rp_cluster_fault *fault = rp_fault_numbered(set, number)->fault;

		for (unsigned int i = 0; i < fault->sample_count; i++)
			if (!set->fault_of_flow[fault->sample[i]])
				set->fault_of_flow[fault->sample[i]] = number;
	}
}

unsigned int rp_faults_of_flow(const struct rp_followed_faults *set, uint32_t flow,
			       uint32_t numbers[RP_FLOW_SITES_MAX])
{
	const struct rp_check *check = set->watch->check;
	unsigned int count = faults_on_path(set, flow, numbers);

	if (count)
		return count;
	numbers[0] = set->fault_of_flow[flow];
	/* Echoes from before a total loss would make it look like a filter. */
	if (!numbers[0] && !check->cluster->flows.at[flow].sport)
		numbers[0] = set->everywhere;
	if (!numbers[0] && check->routes[flow].has_gap &&
	    check->cluster->flows.at[flow].probes.lost)
		numbers[0] = set->between_routers;
	return numbers[0] != 0;
}

/* Boyer and Moore's vote finds the episode that most lossy flows of a fault have. */
static void vote(struct rp_followed_fault *followed, uint64_t episode)
{
	if (!followed->votes)
		followed->fault->history.episode = episode;
	if (followed->fault->history.episode == episode)
		followed->votes++;
	else
		followed->votes--;
}

void rp_name_episodes(const struct rp_followed_faults *set)
{
	struct rp_cluster *cluster = set->watch->cluster;
	uint32_t numbers[RP_FLOW_SITES_MAX];

	for (uint32_t i = 0; i < set->watch->check->route_count; i++)
		if (cluster->flows.at[i].probes.lost && set->fault_of_flow[i])
			vote(rp_fault_numbered(set, set->fault_of_flow[i]),
			     cluster->flows.at[i].episode);
	RP_EACH(followed, set->faults) {
		if (followed->fault->history.episode)
			continue;
		followed->fault->history.episode = ++set->watch->episodes;
		set->watch->new_fault_turn = set->watch->turn;
	}
	for (uint32_t i = 0; i < set->watch->check->route_count; i++)
		if (cluster->flows.at[i].probes.lost && rp_faults_of_flow(set, i, numbers) == 1)
			cluster->flows.at[i].episode =
				rp_fault_numbered(set, numbers[0])->fault->history.episode;
}
