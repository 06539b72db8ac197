#include "monitor/tracked.h"

/* In turns. */
#define READY_AFTER	 3
#define DOUBTFUL_AFTER	 6
#define LASTING_AFTER	 10
#define ABSENCE_ALLOWED	 3 /* a fault hides while the sizes of its flows are probed */
#define FORGOTTEN_AFTER	 64
#define OVER_AFTER	 5
#define RESTART_NS	 (10 * RP_SECOND) /* for which a task may be missing */
#define FIRST_START_NS	 (60 * RP_SECOND)
#define QUIET_MIN_NS	 (20 * RP_SECOND)
#define QUIET_MAX_NS	 (3600 * RP_SECOND)
#define HOST_GAP_MAX_NS	 (120 * RP_SECOND)
#define QUIET_GAP_FACTOR 3
#define WORSE_FACTOR	 3
#define WORSE_MARGIN	 0.1

void rp_tracked_prolong(struct rp_tracked_fault *fault, const struct rp_fault_history *history,
			uint64_t turn)
{
	bool was_away = fault->shown_turn && fault->shown_turn + ABSENCE_ALLOWED < turn;

	if (history->last_ns <= fault->last_ns)
		return;
	if (was_away) {
		fault->returns++;
		fault->longest_gap_ns =
			rp_max(fault->longest_gap_ns, history->last_ns - fault->last_ns);
	}
	fault->last_ns = history->last_ns;
	fault->shown_turn = turn;
}

void rp_tracked_see(struct rp_tracked_fault *fault, const struct rp_sighting *sighting,
		    uint64_t turn)
{
	const struct rp_fault_history *history = &sighting->history;

	if (!fault->turns_seen) {
		fault->first_ns = history->first_ns;
		fault->first_turn = turn;
	}
	rp_tracked_prolong(fault, history, turn);
	fault->latest = *sighting;
	fault->is_on_wire = sighting->finding->fault;
	fault->seen_turn = turn;
	if (fault->turns_seen < UINT32_MAX) {
		fault->turns_seen++;
		fault->current_turns++;
	}
	if (history->has_eased) {
		fault->current_turns = 0;
		return;
	}
	fault->current_turn = turn;
	fault->shown_turn = turn;
}

static bool task_is_missing(const struct rp_tracked_fault *fault, const struct rp_cluster *cluster,
			    uint64_t now_ns)
{
	uint64_t allowed_ns = RESTART_NS;

	if (cluster->hosts.at[fault->place.rank].state == RP_TASK_NEVER_JOINED)
		allowed_ns = FIRST_START_NS;
	return fault->turns_seen >= DOUBTFUL_AFTER && now_ns >= fault->first_ns + allowed_ns;
}

/* More probes or traces may yet place it better, or show a fault of the wire behind it. */
static bool is_doubtful(const struct rp_sighting *sighting)
{
	if (sighting->subject.cause == RP_CAUSE_TX_DROP || sighting->history.has_changed)
		return true;
	return sighting->is_in_doubt || sighting->place.kind == RP_PLACE_ROUTER ||
	       sighting->place.kind <= RP_PLACE_FLOWS;
}

bool rp_tracked_is_ready(const struct rp_tracked_fault *fault, const struct rp_cluster *cluster,
			 uint64_t now_ns)
{
	const struct rp_sighting *latest = &fault->latest;

	switch (latest->subject.cause) {
	case RP_CAUSE_STALLED:
		return true;
	case RP_CAUSE_TASK_MISSING:
		return task_is_missing(fault, cluster, now_ns);
	case RP_CAUSE_REMARKED:
		return fault->current_turns >= DOUBTFUL_AFTER;
	default:
		break;
	}
	if (!latest->history.is_confirmed)
		return false;
	if (is_doubtful(latest))
		return fault->turns_seen >= DOUBTFUL_AFTER;
	return fault->turns_seen >= READY_AFTER;
}

bool rp_tracked_is_lasting(const struct rp_tracked_fault *fault)
{
	return fault->current_turns >= LASTING_AFTER && !fault->latest.history.has_changed;
}

bool rp_tracked_is_far_worse(const struct rp_tracked_fault *seen,
			     const struct rp_tracked_fault *open)
{
	const struct rp_sighting *latest = &seen->latest;

	if (!open->is_on_wire || latest->history.has_changed || !latest->history.is_confirmed)
		return false;
	return latest->loss >= WORSE_FACTOR * open->worst_told_loss + WORSE_MARGIN;
}

/* A fault that has come back after a pause must stay away for several such pauses. */
bool rp_tracked_is_over(const struct rp_tracked_fault *fault, uint64_t turn, uint64_t now_ns)
{
	uint64_t quiet_ns = rp_max(QUIET_GAP_FACTOR * fault->longest_gap_ns, QUIET_MIN_NS);

	/* A host that has been rebooted twice is not flapping. */
	if (!fault->is_on_wire && fault->longest_gap_ns > HOST_GAP_MAX_NS)
		quiet_ns = QUIET_MIN_NS;
	if (turn < fault->shown_turn + OVER_AFTER || fault->seen_turn == turn)
		return false;
	return now_ns >= rp_max(fault->last_ns, fault->hidden_ns) + rp_min(quiet_ns, QUIET_MAX_NS);
}

bool rp_tracked_can_be_forgotten(const struct rp_tracked_fault *fault, uint64_t turn,
				 uint64_t now_ns)
{
	switch (fault->state) {
	case RP_FAULT_IS_NEW:
		return turn > fault->seen_turn + ABSENCE_ALLOWED;
	case RP_FAULT_HAS_ENDED:
		return turn > fault->shown_turn + FORGOTTEN_AFTER &&
		       now_ns >= fault->last_ns + QUIET_MAX_NS;
	default:
		return fault->state == RP_FAULT_IS_DROPPED;
	}
}

static bool stops_frames(enum rp_cause cause)
{
	const uint64_t causes = RP_CAUSE_BIT(RP_CAUSE_UNREACHABLE) | RP_CAUSE_BIT(RP_CAUSE_LOSS) |
				RP_CAUSE_BIT(RP_CAUSE_BAD_PATH) | RP_CAUSE_BIT(RP_CAUSE_TX_DROP) |
				RP_CAUSE_BIT(RP_CAUSE_ROCE_FILTERED) |
				RP_CAUSE_BIT(RP_CAUSE_LINK_DOWN);

	return causes & RP_CAUSE_BIT(cause);
}

static bool stops_large_frames(enum rp_cause cause)
{
	return cause == RP_CAUSE_PATH_MTU || cause == RP_CAUSE_PMTU_MISMATCH ||
	       cause == RP_CAUSE_LOCAL_MTU || cause == RP_CAUSE_TX_DROP;
}

static bool are_alike(enum rp_cause a, enum rp_cause b)
{
	if (stops_large_frames(a) && stops_large_frames(b))
		return true;
	return a == b || (stops_frames(a) && stops_frames(b));
}

bool rp_tracked_share_place(const struct rp_tracked_fault *seen,
			    const struct rp_tracked_fault *other, const struct rp_cluster *cluster)
{
	if (!are_alike(seen->subject.cause, other->subject.cause))
		return false;
	return rp_is_at_place(cluster, seen->latest.finding, &seen->latest.place, &other->place);
}

bool rp_tracked_hides(const struct rp_tracked_fault *seen, const struct rp_tracked_fault *other,
		      const struct rp_cluster *cluster)
{
	if (!seen->is_on_wire || !other->is_on_wire || !stops_frames(seen->subject.cause))
		return false;
	if (seen->latest.history.has_eased || other->place.kind <= RP_PLACE_FLOWS)
		return false;
	if (seen->place.kind == RP_PLACE_ALL)
		return seen->subject.cause != RP_CAUSE_LOSS;
	return seen->place.kind == RP_PLACE_ROUTER &&
	       rp_is_at_router(cluster, &other->place, seen->latest.finding->router);
}

static bool has_episode(const struct rp_sighting *sighting, uint64_t episode)
{
	return episode &&
	       (episode == sighting->history.episode || episode == sighting->return_episode);
}

bool rp_tracked_share_flows(const struct rp_tracked_fault *a, const struct rp_tracked_fault *b)
{
	/* It has begun after the other was over. */
	if (a->first_ns > b->latest.history.last_ns &&
	    a->first_turn > b->current_turn + ABSENCE_ALLOWED)
		return false;
	if (b->place.kind == RP_PLACE_ALL && stops_frames(b->subject.cause))
		return a->latest.history.episode;
	return has_episode(&b->latest, a->latest.history.episode) ||
	       has_episode(&b->latest, a->latest.return_episode);
}
