#include "monitor/sightings.h"

#include <bsd/string.h>
#include <stdio.h>

#include "base/utf8.h"

struct listing {
	const struct rp_cluster *cluster;
	const struct rp_cluster_report *report;
	uint64_t now_ns;
	struct rp_sightings *sightings;
	struct rp_sighting left_out;
	bool lacked_memory;
};

static void copy_label(char *label, const char *text, size_t bytes)
{
	strlcpy(label, text, bytes);
	rp_utf8_tidy(label);
}

void rp_name_nic(const struct rp_cluster *cluster, uint32_t nic, char host[RP_LABEL_BYTES],
		 char name[RP_LABEL_BYTES])
{
	const struct rp_cluster_nic *it = &cluster->nics.at[nic];
	struct rp_phrase own = rp_phrase("%s", rp_nic_name(&it->is));

	if (it->is.device[0] && it->is.port > 1)
		own = rp_phrase("%s:%u", it->is.device, it->is.port);
	copy_label(name, own.s, RP_LABEL_BYTES);
	if (own.s[0])
		copy_label(host, rp_host_label(cluster, it->host).s, RP_LABEL_BYTES);
	else
		copy_label(host, rp_nic_label(cluster, nic).s, RP_LABEL_BYTES);
}

static struct rp_phrase end_name(const struct rp_cluster *cluster,
				 const struct rp_cluster_report *report,
				 const struct rp_link_end *end)
{
	const struct rp_cluster_router *router = NULL;
	const char *name;

	if (end->nic != RP_NO_INDEX)
		return rp_nic_label(cluster, end->nic);
	if (rp_gid_is_zero(&end->address))
		return rp_phrase("unknown");
	if (end->router != RP_NO_INDEX)
		router = &cluster->routers.at[end->router];
	name = rp_router_name(report, router, &end->address);
	if (!name)
		return rp_phrase("%s", rp_gid_text(&end->address).s);
	return rp_phrase("%.100s (%s)", name, rp_gid_text(&end->address).s);
}

void rp_name_link(const struct rp_cluster *cluster, const struct rp_cluster_report *report,
		  const struct rp_cluster_link *link, const char *arrow,
		  char name[2 * RP_LABEL_BYTES])
{
	struct rp_phrase text = rp_phrase("%s %s %s", end_name(cluster, report, &link->from).s,
					  arrow, end_name(cluster, report, &link->to).s);

	copy_label(name, text.s, 2 * RP_LABEL_BYTES);
}

/* Never NULL. */
static struct rp_sighting *add_sighting(struct listing *listing,
					const struct rp_cluster_finding *finding)
{
	struct rp_sighting *sighting = rp_list_add(listing->sightings);

	if (!sighting) {
		listing->lacked_memory = true;
		sighting = &listing->left_out;
	}
	sighting->subject.cause = finding->is.cause;
	sighting->finding = finding;
	sighting->history = (struct rp_fault_history){ .first_ns = listing->now_ns,
						       .last_ns = listing->now_ns,
						       .is_confirmed = true };
	return sighting;
}

static void set_nic(const struct rp_cluster *cluster, struct rp_sighting *sighting, uint32_t nic)
{
	sighting->place = rp_place_of_nic(cluster, nic);
	rp_name_nic(cluster, nic, sighting->subject.host, sighting->subject.nic);
}

/* True if @end has had to move outwards, because the next link fits as well. */
static bool widen(struct rp_link_end *end, const struct rp_gid *address)
{
	if (!memcmp(&end->address, address, sizeof(*address)))
		return false;
	*end = (struct rp_link_end){ .nic = RP_NO_INDEX,
				     .router = RP_NO_INDEX,
				     .address = *address };
	return true;
}

static void set_link(const struct listing *listing, struct rp_sighting *sighting)
{
	const struct rp_cluster_finding *finding = sighting->finding;
	struct rp_cluster_link link = listing->cluster->links.at[finding->fault->site.index];
	bool is_wider = widen(&link.from, &finding->is.link.from);
	const char *arrow = "->";

	is_wider |= widen(&link.to, &finding->is.link.to);
	if (is_wider)
		arrow = "-> ... ->";
	if (finding->is.direction == RP_BOTH)
		arrow = is_wider ? "<-> ... <->" : "<->";
	sighting->place = rp_place_of_link(&link);
	sighting->is_in_doubt |= link.is_unseen;
	rp_name_link(listing->cluster, listing->report, &link, arrow, sighting->subject.link);
}

/* The NIC to which all bad flows lead; or RP_NO_INDEX. */
static uint32_t only_receiver(const struct rp_cluster *cluster,
			      const struct rp_cluster_fault *fault)
{
	uint32_t receiver;

	if (!fault->sample_count || fault->sample_count < fault->bad_flows)
		return RP_NO_INDEX;
	receiver = cluster->flows.at[fault->sample[0]].to;
	for (unsigned int i = 1; i < fault->sample_count; i++)
		if (cluster->flows.at[fault->sample[i]].to != receiver)
			return RP_NO_INDEX;
	return receiver;
}

static void set_site(const struct listing *listing, struct rp_sighting *sighting)
{
	const struct rp_cluster *cluster = listing->cluster;
	const struct rp_cluster_finding *finding = sighting->finding;
	struct rp_site site = finding->fault->site;

	if (site.kind == RP_AT_FLOWS) {
		uint32_t receiver = only_receiver(cluster, finding->fault);

		sighting->place.kind = RP_PLACE_FLOWS;
		if (receiver != RP_NO_INDEX)
			rp_name_nic(cluster, receiver, sighting->subject.host,
				    sighting->subject.nic);
	}
	if (site.kind == RP_AT_ROUTER) {
		sighting->place.kind = RP_PLACE_ROUTER;
		if (cluster->routers.at[site.index].addresses.count)
			sighting->place.addresses[0] =
				cluster->routers.at[site.index].addresses.at[0];
		copy_label(sighting->subject.router,
			   rp_router_label(cluster, listing->report, site.index).s, RP_LABEL_BYTES);
	}
	if (site.kind != RP_AT_LINK)
		return;
	set_link(listing, sighting);
	if (finding->nic != RP_NO_INDEX)
		set_nic(cluster, sighting, finding->nic);
}

static void add_return_history(struct rp_sighting *sighting, const struct rp_fault_history *back)
{
	struct rp_fault_history *both = &sighting->history;

	both->first_ns = rp_min(both->first_ns, back->first_ns);
	both->last_ns = rp_max(both->last_ns, back->last_ns);
	both->is_confirmed |= back->is_confirmed;
	both->has_changed |= back->has_changed;
	both->has_eased &= back->has_eased;
	sighting->return_episode = back->episode;
}

static void add_wire_fault(struct listing *listing, const struct rp_cluster_finding *finding)
{
	struct rp_sighting *sighting = add_sighting(listing, finding);

	sighting->is_in_doubt = finding->alternatives.count;
	sighting->loss = rp_ratio(finding->is.lost.value, finding->is.sent.value);
	set_site(listing, sighting);
	/* The fault that stands for a total loss has no history. */
	if (finding->fault->history.first_ns)
		sighting->history = finding->fault->history;
	if (finding->return_fault && finding->return_fault->history.first_ns)
		add_return_history(sighting, &finding->return_fault->history);
}

static bool lists_nic_of(const struct rp_cluster *cluster, const struct rp_cluster_finding *finding,
			 uint32_t host)
{
	RP_EACH(nic, finding->nics)
		if (cluster->nics.at[*nic].host == host)
			return true;
	return false;
}

/* A busy host is busy on all its NICs. */
static void add_host_faults(struct listing *listing, const struct rp_cluster_finding *finding)
{
	const struct rp_cluster *cluster = listing->cluster;
	bool is_about_nics = finding->is.cause != RP_CAUSE_RX_OVERRUN;

	if (!finding->hosts.count && !finding->nics.count)
		add_sighting(listing, finding);
	for (size_t i = 0; is_about_nics && i < finding->nics.count; i++)
		set_nic(cluster, add_sighting(listing, finding), finding->nics.at[i]);
	RP_EACH(host, finding->hosts) {
		struct rp_sighting *sighting;

		if (is_about_nics && lists_nic_of(cluster, finding, *host))
			continue;
		sighting = add_sighting(listing, finding);
		sighting->place = (struct rp_fault_place){ .kind = RP_PLACE_HOST, .rank = *host };
		copy_label(sighting->subject.host, rp_host_label(cluster, *host).s, RP_LABEL_BYTES);
	}
}

bool rp_list_sightings(const struct rp_cluster *cluster, const struct rp_cluster_report *report,
		       uint64_t now_ns, struct rp_sightings *sightings)
{
	struct listing listing = {
		.cluster = cluster, .report = report, .now_ns = now_ns, .sightings = sightings
	};

	RP_EACH(finding, report->findings) {
		if (finding->fault)
			add_wire_fault(&listing, finding);
		else
			add_host_faults(&listing, finding);
	}
	return !listing.lacked_memory;
}
