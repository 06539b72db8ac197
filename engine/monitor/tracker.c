/*
 * The window may blame one fault on several places in turn, while it fills or empties. So a new
 * finding that shares its place or its flows with an open fault is first taken for that fault.
 */
#include "monitor/tracker.h"

#include <bsd/string.h>
#include <math.h>

#include "monitor/tracked.h"

#define CHANGES_MAX 3 /* of cause or place that get an event, for one fault */

/* The addresses of a link that is in doubt need not be those of one cable. */
static bool is_unwatched(const struct rp_fault_tracker *tracker,
			 const struct rp_tracked_fault *fault)
{
	if (fault->place.kind == RP_PLACE_LINK && fault->latest.is_in_doubt)
		return false;
	return !rp_is_watched(tracker->cluster, &fault->place);
}

static void tell(struct rp_fault_tracker *tracker, const struct rp_tracked_fault *fault,
		 enum rp_event_kind kind)
{
	struct rp_event event = {
		.kind = kind,
		.number = fault->number,
		.subject = &fault->subject,
		.summary = fault->summary,
		.first_seen_ago_ns = tracker->now_ns - fault->first_ns,
		.last_seen_ago_ns = tracker->now_ns - fault->last_ns,
		.returns = fault->returns,
	};

	if (kind == RP_FAULT_ENDS) {
		event.is_unwatched = is_unwatched(tracker, fault);
	} else {
		event.finding = fault->latest.finding;
		event.is_like_last = event.finding == tracker->told_finding;
		tracker->told_finding = event.finding;
		event.report = tracker->report;
		event.cluster = tracker->cluster;
	}
	tracker->listener.take_event(tracker->listener.context, &event);
}

static void announce(struct rp_fault_tracker *tracker, struct rp_tracked_fault *fault,
		     enum rp_event_kind kind)
{
	fault->subject = fault->latest.subject;
	fault->place = fault->latest.place;
	fault->worst_told_loss = fmax(fault->worst_told_loss, fault->latest.loss);
	strlcpy(fault->summary, fault->latest.finding->is.summary, sizeof(fault->summary));
	tell(tracker, fault, kind);
}

static struct rp_tracked_fault *find_fault(const struct rp_fault_tracker *tracker,
					   const struct rp_sighting *sighting)
{
	RP_EACH(fault, tracker->faults)
		if (fault->state <= RP_FAULT_IS_OPEN &&
		    fault->subject.cause == sighting->subject.cause &&
		    rp_is_at_place(tracker->cluster, sighting->finding, &sighting->place,
				   &fault->place))
			return fault;
	return NULL;
}

static bool take_sighting(struct rp_fault_tracker *tracker, const struct rp_sighting *sighting)
{
	struct rp_tracked_fault *fault = find_fault(tracker, sighting);

	if (!fault) {
		fault = rp_list_add(&tracker->faults);
		if (!fault)
			return false;
		fault->subject = sighting->subject;
		fault->place = sighting->place;
	}
	if (fault->seen_turn != tracker->turn)
		rp_tracked_see(fault, sighting, tracker->turn);
	return true;
}

/* What is left of an ended fault in the window is no new fault. */
static bool is_remainder(const struct rp_fault_tracker *tracker,
			 const struct rp_tracked_fault *fault)
{
	RP_EACH(ended, tracker->faults) {
		if (ended->state != RP_FAULT_HAS_ENDED || fault->last_ns > ended->last_ns)
			continue;
		if (rp_tracked_share_flows(fault, ended) ||
		    rp_tracked_share_place(fault, ended, tracker->cluster))
			return true;
	}
	return false;
}

static void start(struct rp_fault_tracker *tracker, struct rp_tracked_fault *fault)
{
	if (is_remainder(tracker, fault))
		return;
	RP_EACH(ended, tracker->faults) {
		if (ended->state != RP_FAULT_HAS_ENDED ||
		    !rp_tracked_share_place(fault, ended, tracker->cluster))
			continue;
		fault->longest_gap_ns =
			rp_max(ended->longest_gap_ns, fault->last_ns - ended->last_ns);
		fault->first_ns = rp_max(fault->first_ns, ended->last_ns);
		ended->state = RP_FAULT_IS_DROPPED;
	}
	fault->state = RP_FAULT_IS_OPEN;
	fault->number = ++tracker->started;
	announce(tracker, fault, RP_FAULT_STARTS);
}

static struct rp_tracked_fault *find_open_relative(const struct rp_fault_tracker *tracker,
						   const struct rp_tracked_fault *fault)
{
	struct rp_tracked_fault *found = NULL;

	RP_EACH(other, tracker->faults) {
		if (other->state != RP_FAULT_IS_OPEN)
			continue;
		if (rp_tracked_share_place(fault, other, tracker->cluster))
			return other;
		if (!found && rp_tracked_share_flows(fault, other))
			found = other;
	}
	return found;
}

/* A fault that has a place keeps it while the window can say only that some paths are bad. */
static bool says_more(const struct rp_tracked_fault *fault, const struct rp_tracked_fault *open)
{
	return fault->place.kind != RP_PLACE_FLOWS || open->place.kind == RP_PLACE_ALL;
}

/* The localiser has held it against a loss on all paths that has long been the same. */
static bool stands_out(const struct rp_tracked_fault *fault, const struct rp_tracked_fault *open)
{
	if (open->place.kind != RP_PLACE_ALL || open->subject.cause != RP_CAUSE_LOSS)
		return false;
	return rp_tracked_is_lasting(open) && fault->place.kind > RP_PLACE_FLOWS;
}

static void replace_view(struct rp_fault_tracker *tracker, struct rp_tracked_fault *open,
			 struct rp_tracked_fault *fault)
{
	open->latest = fault->latest;
	open->seen_turn = fault->seen_turn;
	open->changes++;
	fault->state = RP_FAULT_IS_DROPPED;
	announce(tracker, open, RP_FAULT_CHANGES);
}

static void judge_new_fault(struct rp_fault_tracker *tracker, struct rp_tracked_fault *fault)
{
	struct rp_tracked_fault *open = find_open_relative(tracker, fault);
	bool is_ready = rp_tracked_is_ready(fault, tracker->cluster, tracker->now_ns);
	bool is_lasting = is_ready && rp_tracked_is_lasting(fault);
	bool shares_place;

	if (!open) {
		if (is_ready)
			start(tracker, fault);
		return;
	}
	shares_place = rp_tracked_share_place(fault, open, tracker->cluster);
	if (open->seen_turn == tracker->turn) {
		bool is_apart = is_lasting && !shares_place && says_more(fault, open);

		if (is_apart || (is_ready && stands_out(fault, open)))
			start(tracker, fault);
		return;
	}
	/* Refused probes are only an effect of the other fault at that NIC. */
	if (fault->subject.cause == RP_CAUSE_TX_DROP)
		return;
	rp_tracked_prolong(open, &fault->latest.history, tracker->turn);
	if (!fault->latest.history.has_eased)
		open->shown_turn = tracker->turn;
	if (is_ready && shares_place && rp_tracked_is_far_worse(fault, open))
		is_lasting = true;
	if (!is_lasting || !says_more(fault, open))
		return;
	if (open->changes < CHANGES_MAX)
		replace_view(tracker, open, fault);
	else if (!shares_place)
		start(tracker, fault);
}

static void tell_of_worse_faults(struct rp_fault_tracker *tracker)
{
	RP_EACH(fault, tracker->faults)
		if (fault->state == RP_FAULT_IS_OPEN && fault->seen_turn == tracker->turn &&
		    rp_tracked_is_far_worse(fault, fault))
			announce(tracker, fault, RP_FAULT_CHANGES);
}

static void keep_hidden_faults(struct rp_fault_tracker *tracker)
{
	RP_EACH(fault, tracker->faults) {
		if (fault->state != RP_FAULT_IS_OPEN || fault->seen_turn == tracker->turn)
			continue;
		RP_EACH(other, tracker->faults)
			if (other->seen_turn == tracker->turn &&
			    rp_tracked_hides(other, fault, tracker->cluster))
				fault->hidden_ns = tracker->now_ns;
	}
}

static void end_and_forget(struct rp_fault_tracker *tracker)
{
	size_t kept = 0;

	RP_EACH(fault, tracker->faults) {
		if (fault->state == RP_FAULT_IS_OPEN &&
		    rp_tracked_is_over(fault, tracker->turn, tracker->now_ns)) {
			fault->state = RP_FAULT_HAS_ENDED;
			tell(tracker, fault, RP_FAULT_ENDS);
		}
		if (!rp_tracked_can_be_forgotten(fault, tracker->turn, tracker->now_ns))
			tracker->faults.at[kept++] = *fault;
	}
	tracker->faults.count = kept;
}

bool rp_track_findings(struct rp_fault_tracker *tracker, const struct rp_cluster *cluster,
		       const struct rp_cluster_report *report, uint64_t now_ns)
{
	struct rp_sightings sightings = { 0 };
	bool has_memory = rp_list_sightings(cluster, report, now_ns, &sightings);

	tracker->turn++;
	tracker->now_ns = now_ns;
	tracker->cluster = cluster;
	tracker->report = report;
	tracker->told_finding = NULL;
	RP_EACH(sighting, sightings)
		has_memory &= take_sighting(tracker, sighting);
	rp_list_free(&sightings.any);
	RP_EACH(fault, tracker->faults)
		if (fault->state == RP_FAULT_IS_NEW && fault->seen_turn == tracker->turn)
			judge_new_fault(tracker, fault);
	tell_of_worse_faults(tracker);
	keep_hidden_faults(tracker);
	end_and_forget(tracker);
	return has_memory;
}

static bool is_listed(const struct rp_figures *figures, const struct rp_subject *subject)
{
	RP_EACH(other, figures->open_findings)
		if (other->cause == subject->cause && !strcmp(other->host, subject->host) &&
		    !strcmp(other->nic, subject->nic) && !strcmp(other->link, subject->link) &&
		    !strcmp(other->router, subject->router))
			return true;
	return false;
}

uint32_t rp_count_suspects(const struct rp_fault_tracker *tracker)
{
	uint32_t count = 0;

	RP_EACH(fault, tracker->faults)
		if (fault->state == RP_FAULT_IS_NEW && fault->is_on_wire)
			count++;
	return count;
}

bool rp_list_open_faults(const struct rp_fault_tracker *tracker, struct rp_figures *figures)
{
	figures->open_findings.count = 0;
	figures->started_findings = tracker->started;
	RP_EACH(fault, tracker->faults) {
		struct rp_subject *listed;

		if (fault->state != RP_FAULT_IS_OPEN || is_listed(figures, &fault->subject))
			continue;
		listed = rp_list_add(&figures->open_findings);
		if (!listed)
			return false;
		*listed = fault->subject;
	}
	return true;
}

void rp_fault_tracker_free(struct rp_fault_tracker *tracker)
{
	rp_list_free(&tracker->faults.any);
}
