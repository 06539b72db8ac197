/* The order of the rules for hosts, and their use on every rail. */
#include <bsd/string.h>

#include "base/utf8.h"
#include "verdict/host_rules.h"

/*
 * Once a final rule has explained why there is no way to the peer, only those that hold in any
 * case are still applied.
 */
static const struct end_rule {
	RP_END_RULE((*apply));
	bool final, always;
} end_rules[] = {
	{ .apply = rp_rule_other_namespace, .final = true },
	{ .apply = rp_rule_no_device, .final = true },
	{ .apply = rp_rule_standby, .final = true },
	{ .apply = rp_rule_no_address, .final = true },
	{ .apply = rp_rule_route, .final = true },
	{ .apply = rp_rule_no_gid_table, .final = true },
	{ .apply = rp_rule_shared_subnet },
	{ .apply = rp_rule_not_roce, .final = true },
	{ .apply = rp_rule_port_down, .final = true },
	{ .apply = rp_rule_no_gid, .final = true },
	{ .apply = rp_rule_unfit_gid, .final = true },
	{ .apply = rp_rule_reverse_filter },
	{ .apply = rp_rule_no_access, .always = true },
	{ .apply = rp_rule_memlock, .always = true },
};

/* Returns whether a final rule has applied. */
static bool apply_end_rules(const struct rp_end *end, struct rp_report *report)
{
	const struct end_rule *rule;
	bool explained = false;

	RP_FOR_EACH(rule, end_rules) {
		bool found;

		if (explained && !rule->always)
			continue;
		found = rule->apply(end, report);
		if (found && rule->final)
			explained = true;
	}
	return explained;
}

void rp_judge_end(const struct rp_end *end, bool checks_index, struct rp_report *report)
{
	bool explained = apply_end_rules(end, report);

	if (!explained && (checks_index || end->index_is_jobs))
		rp_rule_wrong_index(end, report);
	rp_rule_no_provider(end, report);
	if (!end->index_is_jobs)
		return;
	RP_EACH(finding, report->findings)
		if (finding->cause == RP_CAUSE_NO_GID || finding->cause == RP_CAUSE_GID_MISMATCH)
			rp_finding_cite(finding, "The job has NCCL_IB_GID_INDEX=%s.",
					end->host->process.settings.nccl_gid_index);
}

static bool has_finding(const struct rp_report *report, const struct rp_finding *wanted)
{
	RP_EACH(finding, report->findings)
		if (!strcmp(finding->summary, wanted->summary))
			return true;
	return false;
}

void rp_merge_report(struct rp_report *into, struct rp_report *from)
{
	RP_EACH(finding, from->findings)
		if (!has_finding(into, finding))
			rp_report_copy_finding(into, finding);
	RP_EACH(note, from->notes)
		if (!rp_report_has_topic(into, note->topic))
			rp_report_copy_note(into, note);
	into->is_incomplete |= from->is_incomplete;
	rp_report_free(from);
}

/* The other host's notes are left out. They are for whoever runs doctor there. */
static void merge_other_end(const struct rp_rail *rail, struct rp_report *into,
			    struct rp_report *from)
{
	rp_list_free(&from->notes.any);
	RP_EACH(finding, from->findings) {
		struct rp_phrase summary = rp_phrase("At the other end (%s): %s",
						     rail->there.host->name, finding->summary);

		finding->peer = rail->here.question.peer;
		strlcpy(finding->summary, summary.s, sizeof(finding->summary));
		rp_utf8_tidy(finding->summary);
	}
	rp_merge_report(into, from);
}

static bool an_end_is_unusable(const struct rp_rail *rail, const struct rp_report *report)
{
	return rail->here.is_rail && (rp_report_finding(report, RP_CAUSE_NO_GID) ||
				      rp_report_finding(report, RP_CAUSE_LINK_DOWN));
}

void rp_judge_rail(const struct rp_rail *rail, bool checks_index, struct rp_report *report)
{
	struct rp_report theirs = { 0 };

	rp_judge_end(&rail->here, checks_index, report);
	if (!rail->there.host)
		return;
	rp_judge_end(&rail->there, checks_index, &theirs);
	merge_other_end(rail, report, &theirs);
	if (an_end_is_unusable(rail, report))
		return;
	rp_rule_pair_gids(rail, report);
	rp_rule_pair_mtu(rail, report);
}

static bool index_suits(const struct rp_end *end, uint64_t index)
{
	const struct rp_host_gid *entry = rp_port_gid_at(end->port, index);

	return entry && end->gid && rp_gid_rank(entry) == rp_gid_rank(end->gid);
}

/* That GID is of the right kind, but it may be in another subnet. */
static void judge_rail_with_index(const struct rp_rail *asked, struct rp_maybe index,
				  struct rp_report *report)
{
	struct rp_rail rail = { .here = rp_end_on(asked->here.host, asked->here.port),
				.there = rp_end_on(asked->there.host, asked->there.port) };
	struct rp_report part = { 0 };
	struct rp_error unused;

	rail.here.question.gid_index = asked->here.question.gid_index;
	rail.there.question.gid_index = index;
	if (rp_rail_choose(&rail, &unused) == 0)
		rp_judge_rail(&rail, true, &part);
	rp_merge_report(report, &part);
}

static void judge_other_end_with_index(const struct rp_rail *rail, struct rp_maybe index,
				       struct rp_report *report)
{
	struct rp_end there = rp_end_on(rail->there.host, rail->there.port);
	struct rp_report theirs = { 0 };
	struct rp_error unused;

	there.question.gid_index = index;
	if (rp_end_choose(&there, &unused) == 0)
		rp_judge_end(&there, true, &theirs);
	merge_other_end(rail, report, &theirs);
}

/* The index is for this host. But if it suits some rails of the other host, it is meant for all. */
static void judge_our_index_there(const struct rp_rails *rails, struct rp_report *report)
{
	const struct rp_rail *first = rails->list.at;
	struct rp_maybe index = first->here.question.gid_index;
	bool suits_some = false;

	if (!first->there.is_rail || !index.set)
		return;
	RP_EACH(rail, rails->list)
		suits_some |= index_suits(&rail->there, index.value);
	RP_EACH(rail, rails->list) {
		bool is_chosen = rail->there.gid && rail->there.gid->index == index.value;

		if (!suits_some || rail->there.question.gid_index.set || is_chosen)
			continue;
		if (index_suits(&rail->there, index.value))
			judge_rail_with_index(rail, index, report);
		else
			judge_other_end_with_index(rail, index, report);
	}
}

/* The other end's -d does not narrow the rails, but its port counts even if it is none of them. */
static void judge_port_named_there(const struct rp_rails *rails, struct rp_report *report)
{
	const struct rp_host *here = rails->list.at->here.host, *there = rails->list.at->there.host;
	struct rp_report part = { 0 };
	struct rp_rail rail = { 0 };
	struct rp_error unused;

	if (!rails->is_survey || !there || !there->question.device[0])
		return;
	if (rp_rails_have(rails, rp_host_named_port(there)))
		return;
	rail.here = (struct rp_end){ .host = here, .question = here->question };
	rail.there = (struct rp_end){ .host = there, .question = there->question };
	if (rp_rail_choose(&rail, &unused) == 0)
		rp_judge_rail(&rail, false, &part);
	RP_EACH(finding, part.findings)
		rp_finding_cite(finding, "The other end's snapshot was saved with -d, for %s.",
				there->question.device);
	rp_merge_report(report, &part);
}

static void judge_rails(const struct rp_rails *rails, struct rp_report *report)
{
	const struct rp_rail *first = rails->list.at;
	struct rp_report part = { 0 };

	RP_EACH(rail, rails->list) {
		rp_judge_rail(rail, rails->is_survey, &part);
		rp_merge_report(report, &part);
	}
	judge_our_index_there(rails, report);
	judge_port_named_there(rails, report);
	rp_judge_job(rails, first->here.host, report);
	if (first->there.host) {
		rp_judge_job(rails, first->there.host, &part);
		merge_other_end(first, report, &part);
	}
	rp_judge_job_pair(rails, report);
	rp_add_end_notes(rails, report);
	rp_add_rail_notes(rails, report);
	rp_add_job_notes(rails, report);
}

/* Only a run through verbs needs the library and rdma_cm. The notes are doctor's alone. */
static void judge_for_live_run(const struct rp_evidence *ev, struct rp_report *report)
{
	size_t notes = report->notes.count;

	apply_end_rules(&ev->here, report);
	if (ev->by_verbs && !rp_report_finding(report, RP_CAUSE_NO_CAPABILITY) &&
	    !rp_rule_no_provider(&ev->here, report))
		rp_rule_no_rdma_cm(&ev->here, report);
	report->notes.count = notes;
}

RP_RULE(rp_judge_hosts)
{
	if (ev->rails.list.count)
		judge_rails(&ev->rails, report);
	else if (ev->here.host)
		judge_for_live_run(ev, report);
	return report->findings.count > 0;
}
