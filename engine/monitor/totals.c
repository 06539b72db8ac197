#include "monitor/totals.h"

#include <stdlib.h>

#include "monitor/sightings.h"

#define LINK_EXPIRY_NS (600 * RP_SECOND) /* once no flow crosses it */

static int compare_nics(const void *a, const void *b)
{
	const struct rp_nic_figures *first = a, *second = b;
	int order = memcmp(&first->address, &second->address, sizeof(first->address));

	if (!order)
		order = strcmp(first->host, second->host);
	if (!order)
		order = strcmp(first->nic, second->nic);
	return order;
}

static struct rp_nic_figures new_nic(const struct rp_cluster *cluster, uint32_t nic)
{
	const struct rp_cluster_nic *it = &cluster->nics.at[nic];
	struct rp_nic_figures figures = { .address = it->is.address };

	figures.is_listed_peer = cluster->hosts.at[it->host].state == RP_TASK_NOT_NEEDED;
	rp_name_nic(cluster, nic, figures.host, figures.nic);
	return figures;
}

static struct rp_nic_figures *find_nic(const struct rp_figures *figures,
				       const struct rp_nic_figures *wanted)
{
	if (!figures->nics.count)
		return NULL;
	return bsearch(wanted, figures->nics.at, figures->nics.count, sizeof(*wanted),
		       compare_nics);
}

static void sort_and_drop_repeats(struct rp_figures *figures)
{
	size_t kept = 0;

	if (!figures->nics.count)
		return;
	qsort(figures->nics.at, figures->nics.count, sizeof(*figures->nics.at), compare_nics);
	RP_EACH(nic, figures->nics)
		if (!kept || compare_nics(&figures->nics.at[kept - 1], nic))
			figures->nics.at[kept++] = *nic;
	figures->nics.count = kept;
}

/* A NIC that stays keeps its counts. */
static bool list_nics_afresh(struct rp_totals *totals, const struct rp_cluster *cluster)
{
	struct rp_figures *figures = &totals->figures;
	struct rp_figures old = { .nics.any = figures->nics.any };

	figures->nics.any = (struct rp_list){ 0 };
	free(totals->place_of_nic);
	totals->place_of_nic = calloc(cluster->nics.count + 1, sizeof(*totals->place_of_nic));
	for (uint32_t i = 0; i < cluster->nics.count; i++) {
		struct rp_nic_figures *added = rp_list_add(&figures->nics);
		const struct rp_nic_figures *earlier;

		if (!added)
			break;
		*added = new_nic(cluster, i);
		earlier = find_nic(&old, added);
		if (earlier)
			*added = *earlier;
	}
	rp_figures_free(&old);
	if (!totals->place_of_nic || figures->nics.count < cluster->nics.count)
		return false;
	sort_and_drop_repeats(figures);
	for (uint32_t i = 0; i < cluster->nics.count; i++) {
		struct rp_nic_figures wanted = new_nic(cluster, i);

		totals->place_of_nic[i] = (uint32_t)(find_nic(figures, &wanted) - figures->nics.at);
	}
	return true;
}

static struct rp_nic_figures *figures_of(const struct rp_totals *totals, uint32_t nic)
{
	return &totals->figures.nics.at[totals->place_of_nic[nic]];
}

static void add_round_trip(struct rp_rtt_histogram *histogram, uint64_t rtt_ns)
{
	unsigned int bucket = 0;

	while (bucket < RP_RTT_BOUNDS && rtt_ns > rp_rtt_bounds_ns[bucket])
		bucket++;
	histogram->counts[bucket]++;
	histogram->sum_seconds += rp_ratio(rtt_ns, RP_SECOND);
}

static void add_outcome(const struct rp_totals *totals, const struct rp_cluster_flow *flow,
			const struct rp_outcome *outcome)
{
	struct rp_nic_figures *sender = figures_of(totals, flow->from);
	struct rp_nic_figures *receiver = figures_of(totals, flow->to);
	struct rp_flow_counts counts = { outcome->sent, outcome->lost };

	rp_counts_add(&sender->out, counts);
	rp_counts_add(&receiver->in, counts);
	/* The other trials have the shortest of several round trips. */
	if (!outcome->rtt_ns || outcome->purpose != RP_FIRST_PROBES)
		return;
	if (receiver->is_listed_peer)
		add_round_trip(&receiver->rtt, outcome->rtt_ns);
	else
		add_round_trip(&sender->rtt, outcome->rtt_ns);
}

/* ICMP echoes are left out, because many hosts never answer them. */
static void add_outcomes(const struct rp_totals *totals, const struct rp_watch *watch,
			 struct rp_counts *of_links)
{
	const struct rp_turn *turn = rp_watch_turn(watch);

	RP_EACH(outcome, *turn->outcomes) {
		const struct rp_cluster_flow *flow = &turn->cluster->flows.at[outcome->flow];
		uint32_t links[RP_ROUTE_LINKS_MAX];
		unsigned int count = rp_watch_route(watch, outcome->flow, links);

		if (!flow->sport)
			continue;
		add_outcome(totals, flow, outcome);
		for (unsigned int i = 0; i < count; i++)
			rp_counts_add(&of_links[links[i]],
				      (struct rp_flow_counts){ outcome->sent, outcome->lost });
	}
}

static int compare_links(const void *a, const void *b)
{
	const struct rp_link_figures *first = a, *second = b;
	int order = memcmp(&first->from, &second->from, sizeof(first->from));

	if (!order)
		order = memcmp(&first->to, &second->to, sizeof(first->to));
	return order;
}

/* Only the first @sorted links are searched. NULL without memory. */
static struct rp_link_figures *find_or_add_link(struct rp_figures *figures, size_t sorted,
						const struct rp_cluster_link *link)
{
	const struct rp_link_figures wanted = { .from = link->from.address,
						.to = link->to.address };
	struct rp_link_figures *found = NULL;

	if (sorted)
		found = bsearch(&wanted, figures->links.at, sorted, sizeof(wanted), compare_links);
	if (found)
		return found;
	found = rp_list_add(&figures->links);
	if (found)
		*found = wanted;
	return found;
}

/* Two links of the map may have the same addresses, and then share their figures. */
static void tidy_links(struct rp_figures *figures, size_t sorted, uint64_t now_ns)
{
	struct rp_link_figures *links = figures->links.at;
	size_t kept = 0;

	if (figures->links.count > sorted)
		qsort(links, figures->links.count, sizeof(*links), compare_links);
	RP_EACH(link, figures->links) {
		if (kept && !compare_links(&links[kept - 1], link)) {
			links[kept - 1].probes.sent += link->probes.sent;
			links[kept - 1].probes.lost += link->probes.lost;
		} else if (now_ns < link->seen_ns + LINK_EXPIRY_NS) {
			links[kept++] = *link;
		}
	}
	figures->links.count = kept;
}

static bool joins_known_routers(const struct rp_cluster_link *link)
{
	if (link->from.nic != RP_NO_INDEX || link->to.nic != RP_NO_INDEX)
		return false;
	return !rp_gid_is_zero(&link->from.address) && !rp_gid_is_zero(&link->to.address);
}

static bool add_links(struct rp_totals *totals, const struct rp_cluster *cluster,
		      const struct rp_cluster_report *report, const struct rp_counts *of_links,
		      uint64_t now_ns)
{
	bool has_new_names = totals->known_names != cluster->names.list.count;
	size_t sorted = totals->figures.links.count;

	totals->known_names = cluster->names.list.count;
	for (size_t i = 0; i < cluster->links.count; i++) {
		const struct rp_cluster_link *link = &cluster->links.at[i];
		struct rp_link_figures *figures;

		if (!joins_known_routers(link) || !link->flows)
			continue;
		figures = find_or_add_link(&totals->figures, sorted, link);
		if (!figures)
			return false;
		if (!figures->name[0] || has_new_names)
			rp_name_link(cluster, report, link, "->", figures->name);
		figures->probes.sent += of_links[i].sent;
		figures->probes.lost += of_links[i].lost;
		figures->seen_ns = now_ns;
	}
	tidy_links(&totals->figures, sorted, now_ns);
	return true;
}

static bool add_counters(struct rp_totals *totals, const struct rp_turn *turn, uint64_t now_ns)
{
	if (turn->has_new_nics)
		totals->recent_errors.count = 0;
	rp_nic_errors_expire(&totals->recent_errors, now_ns);
	RP_EACH(counter, turn->counters) {
		struct rp_maybe *kept = &figures_of(totals, counter->nic)->counters[counter->kind];

		if (!rp_nic_errors_add(&totals->recent_errors, counter, *kept, now_ns))
			return false;
		*kept = rp_some(counter->value);
	}
	return true;
}

static void count_tasks(struct rp_figures *figures, const struct rp_cluster *cluster)
{
	figures->working_tasks = 0;
	figures->missing_tasks = 0;
	RP_EACH(host, cluster->hosts) {
		if (host->state == RP_TASK_WORKS || host->state == RP_TASK_IS_SPARE)
			figures->working_tasks++;
		else if (host->state != RP_TASK_NOT_NEEDED)
			figures->missing_tasks++;
	}
}

bool rp_add_turn(struct rp_totals *totals, const struct rp_watch *watch,
		 const struct rp_cluster_report *report, uint64_t now_ns)
{
	const struct rp_turn *turn = rp_watch_turn(watch);
	struct rp_counts *of_links;
	bool has_memory;

	if (turn->has_new_nics && !list_nics_afresh(totals, turn->cluster))
		return false;
	of_links = calloc(turn->cluster->links.count + 1, sizeof(*of_links));
	if (!of_links)
		return false;
	add_outcomes(totals, watch, of_links);
	has_memory = add_links(totals, turn->cluster, report, of_links, now_ns);
	free(of_links);
	has_memory &= add_counters(totals, turn, now_ns);
	count_tasks(&totals->figures, turn->cluster);
	totals->figures.turns++;
	return has_memory;
}

void rp_totals_free(struct rp_totals *totals)
{
	rp_figures_free(&totals->figures);
	rp_list_free(&totals->recent_errors.any);
	free(totals->place_of_nic);
}
