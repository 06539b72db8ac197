/* Where a fault of the wire lies, in words and as the link, NIC or switch of its finding. */
#include "verdict/cluster_wire.h"

static bool is_same_node(const struct rp_link_end *a, const struct rp_link_end *b)
{
	return a->nic == b->nic && a->router == b->router && !rp_end_is_unknown(a);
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

struct rp_wire_place rp_wire_place(struct rp_judging *judging, const struct rp_wire_fault *fault)
{
	const struct rp_cluster *cluster = judging->cluster;
	const struct rp_cluster_link *link = rp_fault_link(cluster, fault->there);
	struct rp_phrase site = rp_site_text(judging, fault->there, fault->there->site);
	struct rp_wire_place place = {
		.nic = RP_NO_INDEX,
		.direction = direction_of(cluster, fault),
		.text = rp_phrase("on %s", site.s),
		.pattern = rp_flow_pattern(judging, fault->there),
	};
	struct span span;

	if (fault->there->site.kind == RP_AT_ROUTER)
		place.text = rp_phrase("in %s", site.s);
	if (place.pattern.place.s[0])
		place.text = place.pattern.place;
	if (fault->there->site.kind != RP_AT_LINK)
		return place;
	place.nic = rp_link_nic(link);
	span = span_of(cluster, fault->there);
	if (span.count > 1)
		place.text = rp_phrase("on one of the %u links between %s and %s", span.count,
				       rp_end_text(judging, &span.from).s,
				       rp_end_text(judging, &span.to).s);
	else
		place.text = rp_phrase("on %s", rp_cluster_link_text(judging, link, fault->back).s);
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
		added->summary = rp_site_text(judging, fault, site);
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
