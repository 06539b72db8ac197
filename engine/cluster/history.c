/*
 * A window mixes the time before a fault with the fault, and the fault with the time after it. So
 * when the loss of a fault changes, its flows forget their earlier probes.
 */
#include <math.h>
#include <stdlib.h>

#include "cluster/changes.h"
#include "cluster/symptom.h"
#include "cluster/watch_state.h"

/* In log-likelihood. */
#define CHANGE_EVIDENCE 12.0
#define EASING_EVIDENCE 5.0
#define FRESH_EVIDENCE	10.0
#define TOTAL_EVIDENCE	40.0

#define LOSSES_MIN	 10 /* of a fault that fresh probes have not shown again */
#define BACKGROUND_MIN	 1e-5
#define TURNS_AFTER_FALL 7 /* for so long, a short fault stays in the window to be reported */
#define DEAD_PROBES_MIN	 8

struct followed_fault {
	struct rp_cluster_fault *fault;
	struct rp_flow_counts *turns; /* of the flows that have no other fault */
	uint64_t first_turn;	      /* that its flows keep; or 0 */
	uint32_t votes;		      /* for its episode */
};

/* The faults with one symptom. They are numbered from 1, and 0 is none. */
struct search {
	struct rp_watch *watch;
	enum rp_symptom symptom;
	RP_LIST(struct followed_fault) faults;
	uint32_t *fault_at_site;
	uint32_t *fault_of_flow; /* if it has only one */
	uint32_t everywhere;
	uint32_t between_routers; /* the worst there, which a flow with an unknown path may cross */
};

static struct followed_fault *fault_numbered(const struct search *search, uint32_t number)
{
	return &search->faults.at[number - 1];
}

static double loss_of(const struct rp_cluster_fault *fault)
{
	return rp_ratio(fault->probes.lost, fault->probes.sent);
}

static void add_site(struct search *search, const struct rp_cluster_fault *fault, uint32_t number)
{
	const struct rp_cluster *cluster = search->watch->cluster;
	uint32_t site = rp_number_of_site(cluster, fault->site);
	uint32_t worst = search->between_routers;

	search->fault_at_site[site] = number;
	if (site < 2 * cluster->nics.count)
		return;
	if (!worst || loss_of(fault) > loss_of(fault_numbered(search, worst)->fault))
		search->between_routers = number;
}

static void add_fault(struct search *search, struct rp_cluster_fault *fault)
{
	struct rp_watch *watch = search->watch;
	struct followed_fault *added = rp_check_add(watch->check, &search->faults);
	uint32_t number = (uint32_t)search->faults.count;

	if (!added)
		return;
	added->fault = fault;
	added->turns = rp_check_array(watch->check, watch->window.count, sizeof(*added->turns));
	if (fault->site.kind == RP_EVERYWHERE)
		search->everywhere = number;
	else if (fault->site.kind != RP_AT_FLOWS)
		add_site(search, fault, number);
	else
		for (unsigned int i = 0; i < fault->sample_count; i++)
			search->fault_of_flow[fault->sample[i]] = number;
}

static unsigned int faults_on_path(const struct search *search, uint32_t flow,
				   uint32_t numbers[RP_FLOW_SITES_MAX])
{
	uint32_t sites[RP_FLOW_SITES_MAX];
	unsigned int site_count = rp_sites_of_flow(search->watch->check, flow, sites), count = 0;

	for (unsigned int i = 0; i < site_count; i++)
		if (search->fault_at_site[sites[i]])
			numbers[count++] = search->fault_at_site[sites[i]];
	return count;
}

static void assign_flows(struct search *search)
{
	const struct rp_cluster *cluster = search->watch->cluster;
	uint32_t numbers[RP_FLOW_SITES_MAX];

	for (uint32_t i = 0; i < cluster->flows.count; i++) {
		const struct rp_cluster_flow *flow = &cluster->flows.at[i];
		unsigned int count = faults_on_path(search, i, numbers);

		if (search->symptom == RP_LOSES_FRAMES && (rp_flow_has_hole(flow) || !flow->sport))
			search->fault_of_flow[i] = 0;
		else if (search->symptom == RP_LOSES_LARGE_FRAMES &&
			 cluster->settings.from_one_host && flow->sport)
			search->fault_of_flow[i] = 0;
		else if (count == 1)
			search->fault_of_flow[i] = numbers[0];
		else if (!count && !search->fault_of_flow[i])
			search->fault_of_flow[i] = search->everywhere;
	}
	/* A fault whose flows all cross another one too has its figures from those. */
	for (uint32_t number = 1; number <= search->faults.count; number++) {
		const struct rp_cluster_fault *fault = fault_numbered(search, number)->fault;

		for (unsigned int i = 0; i < fault->sample_count; i++)
			if (!search->fault_of_flow[fault->sample[i]])
				search->fault_of_flow[fault->sample[i]] = number;
	}
}

static void add_outcome(enum rp_symptom symptom, const struct rp_outcome *outcome,
			struct rp_flow_counts *counts)
{
	uint32_t arrived = outcome->sent - outcome->lost;

	if (symptom == RP_CHANGES_DSCP) {
		counts->sent += arrived;
		counts->lost += (uint32_t)rp_min(outcome->dscp_changes, arrived);
	} else if (symptom == RP_CLEARS_ECN) {
		counts->sent += arrived;
		counts->lost += (uint32_t)rp_min(outcome->ecn_clearings, arrived);
	} else if (rp_is_full_size(outcome)) {
		counts->sent += outcome->sent;
		counts->lost += outcome->lost;
	}
}

static void count_turns(const struct search *search)
{
	const struct rp_watch *watch = search->watch;

	for (size_t i = 0; i < watch->window.count; i++) {
		const struct rp_past_turn *turn = &watch->window.at[i];

		RP_EACH(outcome, turn->outcomes) {
			uint32_t number = search->fault_of_flow[outcome->flow];

			if (number &&
			    turn->number >= watch->cluster->flows.at[outcome->flow].first_turn)
				add_outcome(search->symptom, outcome,
					    &fault_numbered(search, number)->turns[i]);
		}
	}
}

/* A few probes pass in the turn in which a link dies. Returns the turn after such a one, or 0. */
static size_t start_of_total_loss(const struct rp_flow_counts *turns, size_t count)
{
	struct rp_counts later = { 0 };
	size_t first = 0;

	while (first < count && !turns[first].sent)
		first++;
	for (size_t i = first + 1; i < count; i++)
		rp_counts_add(&later, turns[i]);
	if (later.sent < DEAD_PROBES_MIN || later.lost < later.sent)
		return 0;
	if (turns[first].lost == turns[first].sent)
		return 0;
	for (first++; !turns[first].sent; first++)
		continue;
	return first;
}

static void set_times(const struct rp_watch *watch, const struct followed_fault *followed,
		      size_t first, size_t end)
{
	struct rp_fault_history *history = &followed->fault->history;

	for (size_t i = first; i < end; i++) {
		if (!followed->turns[i].lost)
			continue;
		history->last_ns = watch->window.at[i].at_ns;
		if (!history->first_ns)
			history->first_ns = history->last_ns;
	}
}

static void find_last_change(struct rp_watch *watch, struct followed_fault *followed)
{
	struct rp_fault_history *history = &followed->fault->history;
	size_t count = watch->window.count, first = 0, end = count;
	struct rp_changes changes = rp_find_changes(followed->turns, count);
	struct rp_changes later =
		rp_find_changes(followed->turns + changes.fall.at, count - changes.fall.at);

	history->has_eased =
		changes.fall.gain > EASING_EVIDENCE && later.rise.gain < EASING_EVIDENCE;
	if (history->has_eased)
		end = changes.fall.at;
	if (changes.fall.gain > CHANGE_EVIDENCE && end + TURNS_AFTER_FALL <= count) {
		followed->first_turn = watch->window.at[end].number;
	} else {
		first = start_of_total_loss(followed->turns, count);
		if (changes.rise.gain > CHANGE_EVIDENCE)
			first = changes.rise.at;
		history->has_changed = first > 0;
		if (first)
			followed->first_turn = watch->window.at[first].number;
	}
	watch->has_forgotten_turns |= followed->first_turn != 0;
	set_times(watch, followed, first < end ? first : 0, end);
}

static bool is_confirmed(const struct rp_cluster *cluster, const struct rp_cluster_fault *fault)
{
	double background =
		fmax(rp_ratio(cluster->background.lost, cluster->background.sent), BACKGROUND_MIN);

	if (fault->symptom != RP_LOSES_FRAMES || fault->site.kind == RP_EVERYWHERE)
		return true;
	if (rp_evidence_of_loss(fault->fresh, background) > FRESH_EVIDENCE)
		return true;
	return fault->probes.lost >= LOSSES_MIN &&
	       rp_evidence_of_loss(fault->probes, background) > TOTAL_EVIDENCE;
}

/* Those on its path, or else the one that it was counted for or probably crosses. */
static unsigned int faults_of_flow(const struct search *search, uint32_t flow,
				   uint32_t numbers[RP_FLOW_SITES_MAX])
{
	const struct rp_check *check = search->watch->check;
	unsigned int count = faults_on_path(search, flow, numbers);

	if (count)
		return count;
	numbers[0] = search->fault_of_flow[flow];
	if (!numbers[0] && check->routes[flow].has_gap &&
	    check->cluster->flows.at[flow].probes.lost)
		numbers[0] = search->between_routers;
	return numbers[0] != 0;
}

static void forget_turns_before(struct rp_cluster_flow *flow, uint64_t first_turn)
{
	if (first_turn <= flow->first_turn)
		return;
	flow->first_turn = first_turn;
	rp_allow_more_traces(flow);
}

static void forget_earlier_turns(const struct search *search)
{
	struct rp_cluster *cluster = search->watch->cluster;
	uint32_t numbers[RP_FLOW_SITES_MAX];

	for (uint32_t i = 0; i < cluster->flows.count; i++) {
		struct rp_cluster_flow *flow = &cluster->flows.at[i];
		unsigned int count = faults_of_flow(search, i, numbers);

		for (unsigned int k = 0; k < count; k++)
			forget_turns_before(flow, fault_numbered(search, numbers[k])->first_turn);
	}
}

static void count_crossings(const struct rp_check *check, const struct rp_cluster_fault *fault,
			    uint8_t *crossings)
{
	uint32_t sites[RP_FLOW_SITES_MAX];

	for (unsigned int i = 0; i < fault->sample_count; i++) {
		unsigned int count = rp_sites_of_flow(check, fault->sample[i], sites);

		for (unsigned int k = 0; k < count; k++)
			crossings[sites[k]]++;
	}
}

/*
 * A new fault may lack a place only because the other flows at its site have not been probed since
 * it began. So the flows that share a site with most of its own forget too.
 */
static void forget_beside_unplaced_fault(struct rp_watch *watch,
					 const struct followed_fault *followed)
{
	struct rp_cluster *cluster = watch->cluster;
	uint8_t *crossings =
		rp_check_array(watch->check, cluster->links.count + cluster->routers.count, 1);
	uint32_t sites[RP_FLOW_SITES_MAX];

	if (!crossings)
		return;
	count_crossings(watch->check, followed->fault, crossings);
	for (uint32_t i = 0; i < cluster->flows.count; i++) {
		unsigned int count = rp_sites_of_flow(watch->check, i, sites);

		for (unsigned int k = 0; k < count; k++)
			if (2 * crossings[sites[k]] > followed->fault->sample_count)
				forget_turns_before(&cluster->flows.at[i], followed->first_turn);
	}
	free(crossings);
}

/* Boyer and Moore's vote finds the episode that most lossy flows of a fault have. */
static void vote(struct followed_fault *followed, uint64_t episode)
{
	if (!followed->votes)
		followed->fault->history.episode = episode;
	if (followed->fault->history.episode == episode)
		followed->votes++;
	else
		followed->votes--;
}

static void name_episodes(const struct search *search)
{
	struct rp_cluster *cluster = search->watch->cluster;
	uint32_t numbers[RP_FLOW_SITES_MAX];

	for (uint32_t i = 0; i < cluster->flows.count; i++)
		if (cluster->flows.at[i].probes.lost && search->fault_of_flow[i])
			vote(fault_numbered(search, search->fault_of_flow[i]),
			     cluster->flows.at[i].episode);
	RP_EACH(followed, search->faults)
		if (!followed->fault->history.episode)
			followed->fault->history.episode = ++search->watch->episodes;
	for (uint32_t i = 0; i < cluster->flows.count; i++)
		if (cluster->flows.at[i].probes.lost && faults_of_flow(search, i, numbers) == 1)
			cluster->flows.at[i].episode =
				fault_numbered(search, numbers[0])->fault->history.episode;
}

static void follow(struct search *search)
{
	assign_flows(search);
	count_turns(search);
	RP_EACH(followed, search->faults) {
		find_last_change(search->watch, followed);
		followed->fault->history.is_confirmed =
			is_confirmed(search->watch->cluster, followed->fault);
	}
	if (search->symptom <= RP_LOSES_LARGE_FRAMES)
		name_episodes(search);
	forget_earlier_turns(search);
	RP_EACH(followed, search->faults)
		if (followed->fault->site.kind == RP_AT_FLOWS &&
		    followed->fault->history.has_changed)
			forget_beside_unplaced_fault(search->watch, followed);
}

static bool has_symptom(const struct rp_cluster *cluster, enum rp_symptom symptom)
{
	RP_EACH(fault, cluster->faults)
		if (fault->symptom == symptom)
			return true;
	return false;
}

static void follow_symptom(struct rp_watch *watch, enum rp_symptom symptom)
{
	struct rp_cluster *cluster = watch->cluster;
	size_t sites = cluster->links.count + cluster->routers.count;
	struct search search = {
		.watch = watch,
		.symptom = symptom,
		.fault_at_site = rp_check_array(watch->check, sites, sizeof(uint32_t)),
		.fault_of_flow =
			rp_check_array(watch->check, cluster->flows.count, sizeof(uint32_t)),
	};

	RP_EACH(fault, cluster->faults)
		if (fault->symptom == symptom && !cluster->lacked_memory)
			add_fault(&search, fault);
	if (!cluster->lacked_memory)
		follow(&search);
	RP_EACH(followed, search.faults)
		free(followed->turns);
	rp_list_free(&search.faults.any);
	free(search.fault_at_site);
	free(search.fault_of_flow);
}

void rp_follow_faults(struct rp_watch *watch)
{
	RP_EACH(flow, watch->cluster->flows)
		if (flow->probes.sent >= DEAD_PROBES_MIN && !flow->probes.lost)
			flow->episode = 0;
	for (enum rp_symptom symptom = RP_LOSES_FRAMES; symptom <= RP_CLEARS_ECN; symptom++)
		if (has_symptom(watch->cluster, symptom))
			follow_symptom(watch, symptom);
}
