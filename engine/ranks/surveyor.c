#include "ranks/surveyor.h"

#include <net/if.h>
#include <stdlib.h>

#include "base/background.h"
#include "base/time.h"
#include "host/netdev.h"

/* The first gaps are short, because a NIC often comes up just after the service has started. */
#define GAP_NS_MIN (2 * RP_SECOND)
#define GAP_NS_MAX (30 * RP_SECOND)
#define CLOSING_NS RP_SECOND

struct rp_surveyor {
	struct rp_survey survey;
	struct rp_background background;
	uint64_t gap_ns, next_ns;

	/* These belong to the background while it runs. */
	struct rp_task_report report;
	int failure;
};

struct rp_surveyor *rp_surveyor_open(struct rp_survey survey)
{
	struct rp_surveyor *surveyor = calloc(1, sizeof(*surveyor));

	if (!surveyor)
		return NULL;
	surveyor->survey = survey;
	rp_surveyor_hurry(surveyor);
	return surveyor;
}

void rp_surveyor_hurry(struct rp_surveyor *surveyor)
{
	surveyor->gap_ns = GAP_NS_MIN;
	surveyor->next_ns = rp_time_ns(CLOCK_MONOTONIC) + GAP_NS_MIN;
}

static void run_survey(void *context)
{
	struct rp_surveyor *surveyor = context;

	surveyor->failure = surveyor->survey.run(surveyor->survey.context, &surveyor->report);
}

static void start_if_due(struct rp_surveyor *surveyor)
{
	uint64_t now_ns = rp_time_ns(CLOCK_MONOTONIC);

	if (now_ns < surveyor->next_ns)
		return;
	surveyor->gap_ns = rp_min(2 * surveyor->gap_ns, GAP_NS_MAX);
	surveyor->next_ns = now_ns + surveyor->gap_ns;
	rp_background_start(&surveyor->background, "rdmapkt-survey", run_survey, surveyor);
}

bool rp_surveyor_poll(struct rp_surveyor *surveyor, struct rp_task_report *report)
{
	if (!surveyor->background.is_started) {
		start_if_due(surveyor);
		return false;
	}
	if (!rp_background_finish(&surveyor->background, 0))
		return false;
	if (surveyor->failure) {
		rp_task_report_free(&surveyor->report);
		return false;
	}
	*report = surveyor->report;
	surveyor->report = (struct rp_task_report){ 0 };
	return true;
}

/* A survey that hangs in a driver keeps this memory. */
void rp_surveyor_close(struct rp_surveyor *surveyor)
{
	if (!surveyor || !rp_background_finish(&surveyor->background, CLOSING_NS))
		return;
	rp_task_report_free(&surveyor->report);
	free(surveyor);
}

static bool is_same_nic(const struct rp_nic *a, const struct rp_nic *b)
{
	return !strcmp(rp_nic_name(a), rp_nic_name(b)) && a->port == b->port;
}

static const struct rp_nic *find_nic(const struct rp_task_report *report,
				     const struct rp_nic *wanted)
{
	RP_EACH(nic, report->nics)
		if (is_same_nic(nic, wanted))
			return nic;
	return NULL;
}

static bool has_same_settings(const struct rp_nic *a, const struct rp_nic *b)
{
	if (!rp_gid_equal(&a->address, &b->address) || strcmp(a->netdev, b->netdev) != 0)
		return false;
	if (a->gid_index.value != b->gid_index.value)
		return false;
	return a->mtu == b->mtu && a->roce_mtu == b->roce_mtu;
}

/* An interface that is down may lose its addresses too. @fresh is NULL if it is not listed. */
static bool has_changed(const struct rp_nic *old, const struct rp_nic *fresh)
{
	if (fresh && fresh->is_usable)
		return !old->is_usable || !has_same_settings(old, fresh);
	return old->is_usable && rp_netdev_has_link(if_nametoindex(old->netdev));
}

static bool has_fault(const struct rp_task_report *fresh, const struct rp_task_report *old,
		      const struct rp_task_fault *wanted)
{
	RP_EACH(fault, fresh->faults) {
		if (fault->cause != wanted->cause)
			continue;
		if (fault->nic == RP_NO_INDEX || wanted->nic == RP_NO_INDEX)
			return true;
		if (is_same_nic(&fresh->nics.at[fault->nic], &old->nics.at[wanted->nic]))
			return true;
	}
	return false;
}

bool rp_report_is_outdated(const struct rp_task_report *old, const struct rp_task_report *fresh)
{
	RP_EACH(nic, fresh->nics)
		if (!find_nic(old, nic))
			return true;
	RP_EACH(nic, old->nics)
		if (has_changed(nic, find_nic(fresh, nic)))
			return true;
	RP_EACH(fault, old->faults)
		if (!has_fault(fresh, old, fault))
			return true;
	return false;
}
