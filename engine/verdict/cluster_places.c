/* Where a fault of the wire lies, in words and as the link, NIC or switch of its finding. */
#include "verdict/cluster_wire.h"

static struct rp_phrase named_address(const char *name, const struct rp_gid *address)
{
	if (!name || !strcmp(name, rp_gid_text(address).s))
		return rp_phrase("%s", rp_gid_text(address).s);
	return rp_phrase("%s (%s)", name, rp_gid_text(address).s);
}

static struct rp_phrase nic_text(const struct rp_cluster *cluster, uint32_t nic)
{
	return named_address(rp_nic_label(cluster, nic).s, &cluster->nics.at[nic].is.address);
}

struct rp_phrase rp_router_text(const struct rp_judging *judging, uint32_t index)
{
	const struct rp_cluster *cluster = judging->cluster;
	const struct rp_cluster_router *router = &cluster->routers.at[index];

	if (router->addresses.count)
		return named_address(rp_router_name(judging->report, router, NULL),
				     &router->addresses.at[0]);
	for (uint32_t nic = 0; router->nics && nic < cluster->nics.count; nic++)
		if (cluster->nics.at[nic].router == index)
			return rp_phrase("the leaf of %s", rp_nic_label(cluster, nic).s);
	return rp_phrase("a silent router of tier %u", router->tier);
}

struct rp_phrase rp_end_text(const struct rp_judging *judging, const struct rp_link_end *end)
{
	const struct rp_cluster *cluster = judging->cluster;
	const struct rp_cluster_router *router = NULL;

	if (end->nic != RP_NO_INDEX)
		return nic_text(cluster, end->nic);
	if (end->router != RP_NO_INDEX)
		router = &cluster->routers.at[end->router];
	if (!rp_gid_is_zero(&end->address))
		return named_address(rp_router_name(judging->report, router, &end->address),
				     &end->address);
	if (router)
		return rp_router_text(judging, end->router);
	return rp_phrase("an unknown switch");
}

static bool is_unknown(const struct rp_link_end *end)
{
	return end->nic == RP_NO_INDEX && end->router == RP_NO_INDEX &&
	       rp_gid_is_zero(&end->address);
}

static bool is_same_node(const struct rp_link_end *a, const struct rp_link_end *b)
{
	return a->nic == b->nic && a->router == b->router && !is_unknown(a);
}

static bool follows(const struct rp_cluster_link *first, const struct rp_cluster_link *second)
{
	return first->to.router != RP_NO_INDEX && first->to.router == second->from.router &&
	       !is_same_node(&first->from, &second->to);
}

/* The link of a fault, with a rival right before it or right after it. */
struct span {
	struct rp_link_end from, to;
	uint32_t links[3];
	unsigned int count;
};

/* The only rival on that side of @link; or RP_NO_INDEX, also if there are several. */
static uint32_t adjacent_rival(const struct rp_cluster *cluster,
			       const struct rp_cluster_fault *fault, bool is_after)
{
	const struct rp_cluster_link *link = rp_fault_link(cluster, fault);
	uint32_t found = RP_NO_INDEX;

	for (unsigned int i = 0; i < fault->rival_count; i++) {
		const struct rp_cluster_link *rival;

		if (fault->rivals[i].kind != RP_AT_LINK)
			continue;
		rival = &cluster->links.at[fault->rivals[i].index];
		if (is_after ? !follows(link, rival) : !follows(rival, link))
			continue;
		if (found != RP_NO_INDEX)
			return RP_NO_INDEX;
		found = fault->rivals[i].index;
	}
	return found;
}

static struct span span_of(const struct rp_cluster *cluster, const struct rp_cluster_fault *fault)
{
	const struct rp_cluster_link *link = rp_fault_link(cluster, fault);
	struct span span = { link->from, link->to, { fault->site.index }, 1 };
	uint32_t before = adjacent_rival(cluster, fault, false);
	uint32_t after = adjacent_rival(cluster, fault, true);

	if (before != RP_NO_INDEX) {
		span.from = cluster->links.at[before].from;
		span.from.hop = (uint32_t)rp_excess(link->from.hop, 1);
		span.links[span.count++] = before;
	}
	if (after != RP_NO_INDEX) {
		span.to = cluster->links.at[after].to;
		span.to.hop = link->to.hop + 1;
		span.links[span.count++] = after;
	}
	return span;
}

static struct rp_phrase cable_text(const struct rp_judging *judging,
				   const struct rp_cluster_link *link)
{
	const struct rp_link_end *near = &link->from, *far = &link->to;

	if (near->nic == RP_NO_INDEX) {
		near = &link->to;
		far = &link->from;
	}
	if (is_unknown(far))
		return rp_phrase("the cable of %s", rp_end_text(judging, near).s);
	return rp_phrase("the cable between %s and %s", rp_end_text(judging, near).s,
			 rp_end_text(judging, far).s);
}

static struct rp_phrase bundle_text(const struct rp_judging *judging,
				    const struct rp_cluster_link *link, bool is_both_ways)
{
	const struct rp_cluster *cluster = judging->cluster;
	uint32_t from = link->from.router;

	if (from == RP_NO_INDEX || (!is_unknown(&link->to) && cluster->routers.at[from].tier > 1))
		return rp_phrase("one of the links down to %s", rp_end_text(judging, &link->to).s);
	if (is_both_ways)
		return rp_phrase("one of the uplinks of %s", rp_end_text(judging, &link->from).s);
	return rp_phrase("one of the links up from %s", rp_end_text(judging, &link->from).s);
}

static struct rp_phrase link_text(const struct rp_judging *judging,
				  const struct rp_cluster_link *link, bool is_both_ways)
{
	struct rp_phrase from = rp_end_text(judging, &link->from);
	struct rp_phrase to = rp_end_text(judging, &link->to);

	if (rp_link_nic(link) != RP_NO_INDEX)
		return cable_text(judging, link);
	if (link->is_bundle)
		return bundle_text(judging, link, is_both_ways);
	if (is_unknown(&link->to))
		return rp_phrase("a link that leaves %s", from.s);
	if (is_unknown(&link->from))
		return rp_phrase("a link that leads to %s", to.s);
	if (is_both_ways)
		return rp_phrase("the link between %s and %s", from.s, to.s);
	return rp_phrase("the link from %s to %s", from.s, to.s);
}

/* What all flows of a sample have in common at one end: a NIC, a leaf or nothing. */
static struct rp_phrase shared_end_text(const struct rp_judging *judging,
					const struct rp_cluster_fault *fault, bool of_senders)
{
	const struct rp_cluster *cluster = judging->cluster;
	const char *word = of_senders ? "from" : "to";
	uint32_t nic = RP_NO_INDEX, router = RP_NO_INDEX;

	for (unsigned int i = 0; i < fault->sample_count; i++) {
		const struct rp_cluster_flow *flow = &cluster->flows.at[fault->sample[i]];
		uint32_t end = of_senders ? flow->from : flow->to;

		if (!i) {
			nic = end;
			router = cluster->nics.at[end].router;
		}
		if (end != nic)
			nic = RP_NO_INDEX;
		if (cluster->nics.at[end].router != router)
			router = RP_NO_INDEX;
	}
	if (nic != RP_NO_INDEX)
		return rp_phrase(" %s %s", word, rp_nic_label(cluster, nic).s);
	if (router != RP_NO_INDEX)
		return rp_phrase(" %s the NICs on %s", word, rp_router_text(judging, router).s);
	return (struct rp_phrase){ "" };
}

static struct rp_phrase site_text(const struct rp_judging *judging,
				  const struct rp_cluster_fault *fault, struct rp_site site)
{
	switch (site.kind) {
	case RP_AT_LINK:
		return link_text(judging, &judging->cluster->links.at[site.index], false);
	case RP_AT_ROUTER:
		return rp_phrase("the switch %s", rp_router_text(judging, site.index).s);
	case RP_AT_FLOWS:
		return rp_phrase("some paths%s%s", shared_end_text(judging, fault, true).s,
				 shared_end_text(judging, fault, false).s);
	default:
		return rp_phrase("paths all over the fabric");
	}
}

static enum rp_direction direction_of(const struct rp_cluster *cluster,
				      const struct rp_wire_fault *fault)
{
	const struct rp_cluster_link *link = rp_fault_link(cluster, fault->there);

	if (cluster->settings.from_one_host)
		return RP_DIRECTION_UNKNOWN;
	if (fault->back)
		return RP_BOTH;
	if (fault->there->site.kind != RP_AT_LINK)
		return RP_FORWARD;
	if (link->from.nic == RP_NO_INDEX && link->to.nic != RP_NO_INDEX)
		return RP_REVERSE;
	return RP_FORWARD;
}

struct rp_wire_place rp_wire_place(const struct rp_judging *judging,
				   const struct rp_wire_fault *fault)
{
	const struct rp_cluster *cluster = judging->cluster;
	const struct rp_cluster_link *link = rp_fault_link(cluster, fault->there);
	struct rp_phrase site = site_text(judging, fault->there, fault->there->site);
	struct rp_wire_place place = {
		.nic = RP_NO_INDEX,
		.direction = direction_of(cluster, fault),
		.text = rp_phrase("on %s", site.s),
	};
	struct span span;

	if (fault->there->site.kind == RP_AT_ROUTER)
		place.text = rp_phrase("in %s", site.s);
	if (fault->there->site.kind != RP_AT_LINK)
		return place;
	place.nic = rp_link_nic(link);
	span = span_of(cluster, fault->there);
	if (span.count > 1)
		place.text = rp_phrase("on one of the %u links between %s and %s", span.count,
				       rp_end_text(judging, &span.from).s,
				       rp_end_text(judging, &span.to).s);
	else
		place.text = rp_phrase("on %s", link_text(judging, link, fault->back).s);
	return place;
}

static struct rp_link link_between(const struct rp_link_end *from, const struct rp_link_end *to)
{
	return (struct rp_link){
		.is_known = true,
		.way = RP_THERE,
		.from = from->address,
		.to = to->address,
		.from_hop = from->hop,
		.to_hop = to->hop,
	};
}

static struct rp_link place_link(struct rp_judging *judging, const struct rp_cluster_fault *fault,
				 struct rp_cluster_finding *finding)
{
	struct span span = span_of(judging->cluster, fault);
	struct rp_link link = link_between(&span.from, &span.to);

	link.is_proven = fault->is_proven && !judging->cluster->settings.from_one_host;
	for (unsigned int i = 0; i < span.count; i++)
		rp_indexes_add(judging, &finding->links, span.links[i]);
	return link;
}

static void add_alternatives(struct rp_judging *judging, const struct rp_cluster_fault *fault,
			     struct rp_cluster_finding *finding)
{
	for (unsigned int i = 0; i < fault->rival_count; i++) {
		struct rp_alternative *added = rp_list_add(&finding->alternatives);
		struct rp_site site = fault->rivals[i];

		if (!added) {
			judging->report->report.is_incomplete = true;
			return;
		}
		added->summary = site_text(judging, fault, site);
		added->router = RP_NO_INDEX;
		if (site.kind == RP_AT_ROUTER)
			added->router = site.index;
		if (site.kind == RP_AT_LINK)
			added->link = link_between(&judging->cluster->links.at[site.index].from,
						   &judging->cluster->links.at[site.index].to);
	}
}

void rp_place_finding(struct rp_judging *judging, const struct rp_wire_fault *fault,
		      struct rp_cluster_finding *finding)
{
	const struct rp_cluster_link *link = rp_fault_link(judging->cluster, fault->there);

	finding->fault = fault->there;
	finding->return_fault = fault->back;
	if (fault->there->site.kind == RP_AT_ROUTER)
		finding->router = fault->there->site.index;
	if (fault->there->site.kind == RP_AT_LINK) {
		finding->is.link = place_link(judging, fault->there, finding);
		if (rp_link_nic(link) != RP_NO_INDEX)
			rp_list_nic(judging, finding, rp_link_nic(link));
	}
	add_alternatives(judging, fault->there, finding);
	if (!fault->back)
		return;
	finding->is.return_link = place_link(judging, fault->back, finding);
	finding->is.return_link.way = RP_BACK;
	add_alternatives(judging, fault->back, finding);
}
