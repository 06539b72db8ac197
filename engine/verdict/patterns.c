#include "verdict/patterns.h"

#include <math.h>
#include <stdlib.h>

#include "verdict/links.h"

#define TAG_BYTES     8 /* by which the two ends of a link may count its MTU differently */
#define UNLIKE_SHARES 0.35
#define HEAVY_LOSS    0.2 /* with so much on average, all may be lost for a while */

static enum rp_cause cause_of(const struct rp_pattern *pattern)
{
	if (rp_depends(&pattern->burst))
		return RP_CAUSE_BURST_LOSS;
	if (pattern->limit.vanished_frame_bytes)
		return RP_CAUSE_PATH_MTU;
	if (rp_depends(&pattern->class))
		return RP_CAUSE_CLASS_DROP;
	if (rp_depends(&pattern->port))
		return RP_CAUSE_BAD_PATH;
	return RP_CAUSE_LOSS;
}

const struct rp_size_limit *rp_lowest_size_limit(const struct rp_evidence *ev)
{
	const struct rp_size_limit *lowest = NULL;

	RP_EACH_PATTERN(pattern, &ev->experiments) {
		const struct rp_size_limit *limit = &pattern->limit;

		if (!limit->vanished_frame_bytes)
			continue;
		if (!lowest || limit->fitting_frame_bytes < lowest->fitting_frame_bytes)
			lowest = limit;
	}
	return lowest;
}

/* Paths that lose very different shares or sizes have different faults. */
static bool lose_alike(const struct rp_pattern *a, const struct rp_pattern *b)
{
	double a_share = rp_ratio(rp_tries_lost(a->on_ports), a->on_ports.asked);
	double b_share = rp_ratio(rp_tries_lost(b->on_ports), b->on_ports.asked);

	if (cause_of(a) == RP_CAUSE_PATH_MTU && rp_depends(&a->port))
		return abs((int)a->limit.fitting_frame_bytes - (int)b->limit.fitting_frame_bytes) <=
		       TAG_BYTES;
	if (cause_of(a) != RP_CAUSE_BAD_PATH || a->episode.inside.asked || !a->on_ports.asked ||
	    !b->on_ports.asked)
		return true;
	return fabs(a_share - b_share) < UNLIKE_SHARES;
}

static bool are_both_directions(const struct rp_pattern *a, const struct rp_pattern *b)
{
	bool are_opposite = (a->direction == RP_FORWARD && b->direction == RP_REVERSE) ||
			    (a->direction == RP_REVERSE && b->direction == RP_FORWARD);

	return are_opposite && cause_of(a) == cause_of(b) &&
	       rp_depends(&a->port) == rp_depends(&b->port) &&
	       rp_depends(&a->size) == rp_depends(&b->size) && lose_alike(a, b);
}

/* The first pattern that shows the same fault in the other direction, or NULL. */
static const struct rp_pattern *other_direction(const struct rp_evidence *ev,
						const struct rp_pattern *pattern)
{
	RP_EACH_PATTERN(other, &ev->experiments)
		if (are_both_directions(pattern, other))
			return other;
	return NULL;
}

bool rp_next_fault(const struct rp_evidence *ev, enum rp_cause cause, unsigned int *index,
		   struct rp_fault *fault)
{
	while (*index < ev->experiments.pattern_count) {
		const struct rp_pattern *pattern = &ev->experiments.patterns[(*index)++];
		const struct rp_pattern *other = other_direction(ev, pattern);
		bool is_pair = other && other_direction(ev, other) == pattern;

		if (cause_of(pattern) != cause || (is_pair && other < pattern))
			continue;
		*fault = (struct rp_fault){ .patterns = { pattern, other },
					    .count = is_pair ? 2 : 1,
					    .direction = is_pair ? RP_BOTH : pattern->direction,
					    .has_ports = rp_depends(&pattern->port) };
		return true;
	}
	return false;
}

static bool is_decided(const struct rp_pattern *pattern)
{
	const struct rp_comparison *const *comparison, *const comparisons[] = {
		&pattern->port,
		&pattern->size,
		&pattern->class,
		&pattern->burst,
		&pattern->limit.comparison,
	};

	RP_FOR_EACH(comparison, comparisons)
		if ((*comparison)->dependence == RP_LIKELY_DEPENDENT)
			return false;
	/* Two faults may pass for one that needs both the class and the size. */
	if (rp_depends(&pattern->class) && rp_depends(&pattern->size) &&
	    (rp_tries_lost(pattern->class.controls) || rp_tries_lost(pattern->size.controls)))
		return false;
	return !rp_depends(&pattern->port) || pattern->ports.count > 0;
}

enum rp_confidence rp_fault_confidence(const struct rp_evidence *ev, const struct rp_fault *fault)
{
	enum rp_cause cause = cause_of(fault->patterns[0]);
	bool may_be_sniffer = ev->roce_rx.way == RP_ROCE_RX_SNIFFER &&
			      fault->direction != RP_FORWARD &&
			      (cause == RP_CAUSE_LOSS || cause == RP_CAUSE_BURST_LOSS);

	for (unsigned int i = 0; i < fault->count; i++) {
		const struct rp_pattern *pattern = fault->patterns[i];

		if (pattern->by == RP_BY_QP1 || pattern->by == RP_BY_ECHO || !is_decided(pattern))
			return RP_LIKELY;
	}
	return rp_proven_if(!may_be_sniffer);
}

struct rp_phrase rp_lost_text(struct rp_tries tries)
{
	if (tries.answered == tries.asked)
		return rp_phrase("none of %u", tries.asked);
	if (!tries.answered)
		return rp_phrase("all %u", tries.asked);
	return rp_phrase("%u of %u", rp_tries_lost(tries), tries.asked);
}

const char *rp_where_lost(enum rp_direction direction)
{
	if (direction == RP_DIRECTION_UNKNOWN)
		return "on the path";
	return rp_direction_text(direction);
}

static void cite_ports(const struct rp_pattern *pattern, struct rp_finding *finding)
{
	const char *whose = pattern->direction == RP_REVERSE ? "the peer's" : "our";
	struct rp_phrase more = { "" };

	if (pattern->ports_undecided)
		more = rp_phrase(" For %u more ports, the probes were too few to tell.",
				 pattern->ports_undecided);
	if (!pattern->ports.count) {
		rp_finding_cite(finding,
				"We repeated the lost probes from the same source ports, and lost "
				"%s. From other ports we lost %s. No single port had enough probes "
				"to name it.",
				rp_lost_text(pattern->port.suspects).s,
				rp_lost_text(pattern->port.controls).s);
		return;
	}
	rp_finding_cite(
		finding,
		"We tried %u of %s UDP source ports. Frames are lost %s on %u of them: %s.%s",
		pattern->ports_tested, whose, rp_where_lost(pattern->direction),
		pattern->ports.count, rp_port_list_text(&pattern->ports).s, more.s);
	rp_finding_cite(finding,
			"Those ports lost %s probes. In the same period, the other ports lost %s.",
			rp_lost_text(pattern->on_ports).s, rp_lost_text(pattern->on_other_ports).s);
}

void rp_describe_fault(const struct rp_evidence *ev, const struct rp_fault *fault,
		       struct rp_finding *finding)
{
	finding->direction = fault->direction;
	for (unsigned int i = 0; fault->has_ports && i < fault->count; i++) {
		const struct rp_pattern *pattern = fault->patterns[i];

		if (pattern->direction == RP_REVERSE)
			finding->return_ports = pattern->ports;
		else
			finding->ports = pattern->ports;
		cite_ports(pattern, finding);
	}
	for (unsigned int i = 0; i < finding->ports.count; i++)
		if (finding->ports.at[i] == ev->asked_sport)
			rp_finding_cite(finding,
					"Port %u, on which the test began, is one of them.",
					ev->asked_sport);
}

const struct rp_placement *rp_known_placement(const struct rp_evidence *ev,
					      const struct rp_finding *finding)
{
	for (enum rp_way way = 0; way < RP_WAYS; way++) {
		const struct rp_placement *placement = rp_placement_of(ev, finding, way);

		if (placement && placement->link.is_known)
			return placement;
	}
	return NULL;
}

static struct rp_phrase advise_asking(const struct rp_evidence *ev, const char *whom,
				      enum rp_way way, uint16_t port)
{
	const struct rp_gid *from = way == RP_THERE ? &ev->path.sgid : &ev->path.dgid;
	const struct rp_gid *to = way == RP_THERE ? &ev->path.dgid : &ev->path.sgid;
	uint32_t flow_label = port & RP_SOURCE_PORT_MASK;
	struct rp_phrase label = { "" };

	if (way == RP_THERE && port == ev->asked_sport)
		flow_label = ev->asked_flow_label;
	if (!rp_gid_is_ipv4(from))
		label = rp_phrase(", with flow label %u", flow_label);
	return rp_phrase(
		"To find the link, ask %s where it sends UDP from %s port %u to %s port 4791%s.",
		whom, rp_gid_text(from).s, port, rp_gid_text(to).s, label.s);
}

/* A router answers from the port where the probe came in, which is on the cable before. */
static struct rp_phrase advise_going(const struct rp_evidence *ev, const struct rp_link *link)
{
	const char *caveat = "";

	if (link->from_hop && !rp_hop_name(&ev->trace->trace.names, &link->from))
		caveat = " The first address may belong to another port of that router.";
	return rp_phrase("Go to the link %s.%s", rp_link_text(ev, link).s, caveat);
}

struct rp_phrase rp_placement_advice(const struct rp_evidence *ev,
				     const struct rp_placement *placement)
{
	const struct rp_link *link = &placement->link;
	struct rp_phrase whom = rp_phrase("each switch");

	if (link->to_hop > link->from_hop + 1)
		return rp_phrase("Check each link of that path %s.", rp_link_text(ev, link).s);
	if (!rp_gid_is_zero(&link->to))
		return advise_going(ev, link);
	if (!rp_gid_is_zero(&link->from))
		whom = rp_hop_text(&ev->trace->trace.names, &link->from);
	return advise_asking(ev, whom.s, link->way, placement->ports.at[0]);
}

struct rp_phrase rp_link_advice(const struct rp_evidence *ev, const struct rp_finding *finding)
{
	const struct rp_placement *placement = rp_known_placement(ev, finding);

	if (placement)
		return rp_placement_advice(ev, placement);
	if (finding->ports.count)
		return advise_asking(ev, "each switch", RP_THERE, finding->ports.at[0]);
	if (finding->return_ports.count)
		return advise_asking(ev, "each switch", RP_BACK, finding->return_ports.at[0]);
	return rp_phrase("Repeat the test to learn the source ports of that link.");
}

/* Our own frames were sent again on a path to the peer that works. Verbs may have had no choice. */
static bool may_silence(const struct rp_evidence *ev, const struct rp_pattern *pattern)
{
	struct rp_tries hit =
		rp_depends(&pattern->port) ? pattern->on_ports : pattern->class.suspects;
	bool was_avoided = pattern->direction == RP_FORWARD && !hit.answered && !ev->by_verbs;

	if (rp_depends(&pattern->size) || rp_depends(&pattern->burst) || was_avoided)
		return false;
	return !hit.asked || rp_ratio(rp_tries_lost(hit), hit.asked) >= HEAVY_LOSS;
}

bool rp_path_may_explain_silence(const struct rp_evidence *ev)
{
	const struct rp_outages *outages = &ev->experiments.outages;

	RP_EACH_PATTERN(pattern, &ev->experiments)
		if (may_silence(ev, pattern))
			return true;
	if (outages->count > 1 || outages->last_is_open)
		return true;
	return ev->experiments.count &&
	       rp_ratio(ev->stream.unanswered, ev->stream.sent) >= HEAVY_LOSS;
}
