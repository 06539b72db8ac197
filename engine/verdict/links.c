/* Tells in words where a trace has placed each finding, and why. */
#include <bsd/string.h>
#include <stdio.h>

#include "verdict/links.h"
#include "verdict/patterns.h"

static bool belongs_to(const struct rp_placement *placement, const struct rp_finding *finding)
{
	const struct rp_port_list *ports = rp_finding_ports(finding, placement->link.way);

	if (placement->cause != finding->cause || placement->is_from_routers)
		return false;
	if (memcmp(&placement->rewrite, &finding->rewrite, sizeof(finding->rewrite)) != 0)
		return false;
	if (finding->direction == (placement->link.way == RP_THERE ? RP_REVERSE : RP_FORWARD))
		return false;
	return placement->first_port == (ports->count ? ports->at[0] : 0);
}

const struct rp_placement *rp_placement_of(const struct rp_evidence *ev,
					   const struct rp_finding *finding, enum rp_way way)
{
	if (!ev->trace)
		return NULL;
	RP_EACH(placement, ev->trace->placements)
		if (placement->link.way == way && belongs_to(placement, finding))
			return placement;
	return NULL;
}

static struct rp_phrase end_text(const struct rp_evidence *ev, const struct rp_gid *address,
				 unsigned int hop)
{
	if (rp_gid_is_zero(address))
		return rp_phrase("the silent router at hop %u", hop);
	return rp_hop_text(&ev->trace->trace.names, address);
}

static struct rp_phrase from_text(const struct rp_evidence *ev, const struct rp_link *link)
{
	return end_text(ev, &link->from, link->from_hop);
}

static struct rp_phrase to_text(const struct rp_evidence *ev, const struct rp_link *link)
{
	return end_text(ev, &link->to, link->to_hop);
}

struct rp_phrase rp_link_text(const struct rp_evidence *ev, const struct rp_link *link)
{
	if (rp_gid_is_zero(&link->to) && link->to_hop > link->from_hop + 1)
		return rp_phrase("somewhere after %s", from_text(ev, link).s);
	if (rp_gid_is_zero(&link->to))
		return rp_phrase("right after %s", from_text(ev, link).s);
	return rp_phrase("between %s and %s", from_text(ev, link).s, to_text(ev, link).s);
}

static const char *why_unplaced(enum rp_grounds grounds)
{
	switch (grounds) {
	case RP_NO_ROUTERS:
		return "There is no router between the two hosts, so a trace cannot show the link.";
	case RP_FRAMES_ARE_SPRAYED:
		return "The frames of one flow take many paths, so the link cannot be named.";
	case RP_NO_CLASS_IS_QUOTED:
		return "To name the router, the sending host needs CAP_NET_RAW, and routers that "
		       "answer. Repeat as root at that end.";
	case RP_ALL_ROUTERS_ARE_PASSED:
		return "The traced frames passed every router. The fault may have ended, or lie on "
		       "the last link or in the other direction.";
	default:
		return "Too few routers answered in time to name the link.";
	}
}

#define LISTED_LINKS_MAX 4

static bool passes(const struct rp_traced_path *path, const struct rp_link *link)
{
	return path->end == RP_PATH_ARRIVES && link->from_hop && link->to_hop <= path->hop_count &&
	       rp_gid_equal(&path->hops[link->from_hop - 1].address, &link->from);
}

/* Where the far end of a link has never answered, the link is the one that is left. */
static struct rp_phrase working_links_text(const struct rp_evidence *ev, const struct rp_link *link)
{
	const struct rp_path_map *map = &ev->trace->trace.maps[link->way];
	struct rp_phrase list = { "" };
	struct rp_gid latest = { 0 };
	unsigned int count = 0;

	if (!rp_gid_is_zero(&link->to) || (map->doubtful_hop && map->doubtful_hop <= link->to_hop))
		return list;
	RP_EACH(path, map->paths) {
		const struct rp_gid *next = &path->hops[link->from_hop % RP_HOPS_MAX].address;

		if (!passes(path, link) || rp_gid_is_zero(next) || rp_gid_equal(next, &latest))
			continue;
		latest = *next;
		if (count++ < LISTED_LINKS_MAX)
			rp_phrase_add(&list, "%s", rp_gid_text(next).s);
	}
	if (!count)
		return list;
	if (count > LISTED_LINKS_MAX)
		rp_phrase_add(&list, "and %u more", count - LISTED_LINKS_MAX);
	return rp_phrase(" From that router, the links to these addresses work: %s.", list.s);
}

static struct rp_phrase why_vanishing(const struct rp_evidence *ev, const struct rp_link *link)
{
	struct rp_phrase doubt = { "" };
	struct rp_phrase reach = rp_phrase(
		"Such frames get as far as hop %u, and nothing answers beyond it.", link->from_hop);

	if (!link->from_hop)
		reach = rp_phrase("No router answers for such frames.");
	if (!link->is_proven && rp_no_roce_received(ev))
		doubt = rp_phrase(
			" If that is the last router, the fault may lie in the peer or on "
			"the way back.");
	else if (!link->is_proven)
		doubt = rp_phrase(" The next router would look the same if it had a blackhole "
				  "route, or sent no ICMP errors.");
	return rp_phrase("%s%s%s", reach.s, doubt.s, working_links_text(ev, link).s);
}

static struct rp_phrase why_lossy(const struct rp_placement *placement)
{
	const struct rp_link *link = &placement->link;
	struct rp_phrase sharing = { "" }, before = { "" }, after = { "" };
	const char *doubt = "";

	if (placement->flows_elsewhere)
		sharing = rp_phrase("The loss fits the %u traced flows that go that way, and not "
				    "the other %u. ",
				    placement->flows_on_link, placement->flows_elsewhere);
	if (placement->at_from.asked)
		before = rp_phrase("Hop %u answered %u of %u probes. ", link->from_hop,
				   placement->at_from.answered, placement->at_from.asked);
	if (placement->at_to.asked && !link->is_proven)
		after = rp_phrase("Hop %u answered %u of %u probes. ", link->to_hop,
				  placement->at_to.answered, placement->at_to.asked);
	if (link->to_hop > link->from_hop + 1)
		doubt = "The routers answered too little to tell those links apart.";
	else if (!link->is_proven)
		doubt = "Another link of the same path is possible, but fits less well.";
	else
		doubt = "So the frames get that far without loss.";
	return rp_phrase("%s%s%s%s", sharing.s, before.s, after.s, doubt);
}

static struct rp_phrase why_refused(const struct rp_icmp_error *icmp)
{
	if (icmp->reason == RP_ICMP_TOO_BIG)
		return rp_phrase("That router reports an MTU of %u for its next link.", icmp->mtu);
	return rp_phrase("That router refuses the frames with ICMP %u/%u (%s).", icmp->type,
			 icmp->code, rp_icmp_reason_name(icmp->reason));
}

static struct rp_phrase why_rewritten(const struct rp_link *link)
{
	if (!link->from_hop)
		return rp_phrase(
			"The frames have the new class at hop %u already. The sending host "
			"or a layer-2 switch may have changed it.",
			link->to_hop);
	return rp_phrase("The frames reach hop %u in their class, and hop %u in the new one. A "
			 "policy on the input port of hop %u would look the same.",
			 link->from_hop, link->to_hop, link->to_hop);
}

static struct rp_phrase why_placed(const struct rp_evidence *ev,
				   const struct rp_placement *placement)
{
	const struct rp_link *link = &placement->link;

	switch (placement->grounds) {
	case RP_NOTHING_ANSWERS_BEYOND:
		return why_vanishing(ev, link);
	case RP_ROUTER_DOES_NOT_FORWARD:
		return rp_phrase(
			"Hop %u receives the frames of that link, and passes on only those "
			"of its other links. Look at its input port.",
			link->to_hop);
	case RP_ROUTER_REFUSES:
		return why_refused(&placement->icmp);
	case RP_ROUTE_LOOPS:
		return rp_phrase("The frames go in a circle from hop %u on, until they run out of "
				 "hops.",
				 link->from_hop);
	case RP_QUOTES_DIFFER:
		return why_rewritten(link);
	default:
		return why_lossy(placement);
	}
}

/* It is the main result, so it goes first, and takes the place of the last line if need be. */
static void cite_at(struct rp_finding *finding, unsigned int index, const char *text)
{
	finding->evidence_count =
		(unsigned int)rp_min(finding->evidence_count + 1, RP_EVIDENCE_LINES);
	memmove(finding->evidence[index + 1], finding->evidence[index],
		(finding->evidence_count - 1 - index) * sizeof(finding->evidence[0]));
	strlcpy(finding->evidence[index], text, sizeof(finding->evidence[0]));
}

static void cite_grounds(const struct rp_evidence *ev, const struct rp_placement *placement,
			 struct rp_finding *finding)
{
	const char *label = "";

	if (finding->direction == RP_BOTH)
		label = placement->link.way == RP_THERE ? "The way there: " : "The way back: ";
	cite_at(finding, finding->return_link.is_known,
		rp_phrase("%s%s", label, why_placed(ev, placement).s).s);
}

static struct rp_phrase place_sentence(const struct rp_evidence *ev,
				       const struct rp_finding *finding,
				       const struct rp_placement *placement)
{
	const struct rp_link *link = &placement->link;
	const char *subject = placement->grounds == RP_ROUTE_LOOPS ? "routing loop" : "fault";
	const char *verb = link->is_proven ? "lies" : "probably lies";

	if (finding->direction != RP_BOTH)
		return rp_phrase(" The %s %s %s.", subject, verb, rp_link_text(ev, link).s);
	return rp_phrase(" On the way %s, the %s %s %s.", link->way == RP_THERE ? "there" : "back",
			 subject, verb, rp_link_text(ev, link).s);
}

static void add_placement(const struct rp_evidence *ev, const struct rp_placement *placement,
			  struct rp_finding *finding)
{
	const struct rp_link *link = &placement->link;

	if (!link->is_known) {
		if (!rp_finding_cites(finding, why_unplaced(placement->grounds)))
			rp_finding_cite(finding, "%s", why_unplaced(placement->grounds));
		return;
	}
	if (finding->link.is_known)
		finding->return_link = *link;
	else
		finding->link = *link;
	strlcat(finding->summary, place_sentence(ev, finding, placement).s,
		sizeof(finding->summary));
	cite_grounds(ev, placement, finding);
	/* The verdict of diag is about the cause, and that of trace about the link as well. */
	if (!link->is_proven && ev->trace->is_the_command)
		finding->confidence = RP_LIKELY;
	if (placement->grounds == RP_ROUTER_REFUSES && placement->icmp.reason != RP_ICMP_TOO_BIG)
		rp_finding_advise(finding, "On %s, check the route to %s, its port and its ACLs.",
				  from_text(ev, link).s,
				  rp_gid_text(&ev->trace->trace.ends[!link->way]).s);
	if (placement->grounds == RP_ROUTE_LOOPS)
		rp_finding_advise(
			finding,
			"Compare the routes to %s on %s and on %s. One of them points back.",
			rp_gid_text(&ev->trace->trace.ends[!link->way]).s, from_text(ev, link).s,
			to_text(ev, link).s);
}

static unsigned int count_links(const struct rp_evidence *ev, const struct rp_finding *finding,
				enum rp_way way)
{
	unsigned int count = 0;

	RP_EACH(placement, ev->trace->placements)
		count += placement->link.way == way && belongs_to(placement, finding);
	return count;
}

/* What the experiment has said of all those links together may not hold for this one. */
static struct rp_finding finding_of_one_link(const struct rp_evidence *ev,
					     const struct rp_finding *whole,
					     const struct rp_placement *placement)
{
	struct rp_finding finding = *whole;
	struct rp_tries probes = placement->probes;
	bool is_there = placement->link.way == RP_THERE;

	finding.direction = is_there ? RP_FORWARD : RP_REVERSE;
	finding.ports.count = 0;
	finding.return_ports.count = 0;
	*(is_there ? &finding.ports : &finding.return_ports) = placement->ports;
	finding.evidence_count = 0;
	if (probes.asked) {
		rp_finding_count(&finding, probes.asked, rp_tries_lost(probes));
		snprintf(finding.summary, sizeof(finding.summary),
			 "Some paths lose %.0f%% of frames %s.",
			 100 * rp_ratio(rp_tries_lost(probes), probes.asked),
			 rp_direction_text(finding.direction));
	}
	rp_finding_cite(&finding,
			"More than one link is at fault. These UDP source ports were followed to "
			"this one: %s.",
			rp_port_list_text(&placement->ports).s);
	rp_finding_advise(
		&finding,
		"%s Then read that link's state, its MTU, and its FCS and discard counters.",
		rp_placement_advice(ev, placement).s);
	add_placement(ev, placement, &finding);
	return finding;
}

/* If a finding has several links in one direction, each gets a finding of its own. */
static void add_links_of(const struct rp_evidence *ev, size_t index, struct rp_report *report)
{
	const struct rp_finding whole = report->findings.at[index];
	bool is_split =
		count_links(ev, &whole, RP_THERE) > 1 || count_links(ev, &whole, RP_BACK) > 1;
	bool is_first = true;

	RP_EACH(placement, ev->trace->placements) {
		struct rp_finding part;

		if (!belongs_to(placement, &whole))
			continue;
		if (!is_split) {
			add_placement(ev, placement, &report->findings.at[index]);
			continue;
		}
		part = finding_of_one_link(ev, &whole, placement);
		if (is_first)
			report->findings.at[index] = part;
		else
			rp_report_copy_finding(report, &part);
		is_first = false;
	}
}

void rp_add_links(const struct rp_evidence *ev, struct rp_report *report)
{
	size_t count = report->findings.count;

	if (!ev->trace)
		return;
	for (size_t i = 0; i < count; i++)
		add_links_of(ev, i, report);
	RP_EACH(placement, ev->trace->placements) {
		if (!placement->is_from_routers)
			continue;
		count = report->findings.count;
		rp_add_router_finding(ev, placement, report);
		if (report->findings.count > count)
			add_placement(ev, placement, &report->findings.at[count]);
	}
}
