#include "monitor/nic_errors.h"

#include <inttypes.h>

#define RECENT_NS (30 * RP_SECOND)

static bool can_explain_loss(enum rp_counted kind)
{
	return kind <= RP_COUNTED_RING_FULL || kind == RP_COUNTED_LINK_DOWN ||
	       kind == RP_COUNTED_ICRC;
}

/* A counter that has fallen has wrapped or was cleared, and its rise is not known. */
bool rp_nic_errors_add(struct rp_nic_errors *errors, const struct rp_nic_counter *counter,
		       struct rp_maybe before, uint64_t now_ns)
{
	struct rp_counter_rise *rise;

	if (!can_explain_loss(counter->kind) || !before.set || counter->value <= before.value)
		return true;
	rise = rp_list_add(errors);
	if (!rise)
		return false;
	*rise = (struct rp_counter_rise){ counter->nic, counter->kind,
					  counter->value - before.value, now_ns };
	return true;
}

void rp_nic_errors_expire(struct rp_nic_errors *errors, uint64_t now_ns)
{
	size_t kept = 0;

	RP_EACH(rise, *errors)
		if (now_ns < rise->seen_ns + RECENT_NS)
			errors->at[kept++] = *rise;
	errors->count = kept;
}

static void cite_rises(const struct rp_nic_errors *errors, const struct rp_cluster *cluster,
		       struct rp_cluster_finding *finding)
{
	uint64_t counts[RP_COUNTED_KINDS] = { 0 };

	RP_EACH(rise, *errors)
		if (rise->nic == finding->nic)
			counts[rise->kind] += rise->count;
	for (int kind = 0; kind < RP_COUNTED_KINDS; kind++)
		if (counts[kind])
			rp_finding_cite(
				&finding->is,
				"In about the last half minute, the %s counter of %s rose by "
				"%" PRIu64 ". %s",
				rp_counter_meanings[kind].event,
				rp_nic_label(cluster, finding->nic).s, counts[kind],
				rp_counter_meanings[kind].explanation);
}

void rp_nic_errors_cite(const struct rp_nic_errors *errors, const struct rp_cluster *cluster,
			struct rp_cluster_report *report)
{
	RP_EACH(finding, report->findings)
		if (finding->fault && finding->nic != RP_NO_INDEX)
			cite_rises(errors, cluster, finding);
}
