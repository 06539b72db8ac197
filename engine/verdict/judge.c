#include "verdict/judge.h"

#include <bsd/string.h>

#include "verdict/rules.h"

/*
 * For each host that was looked at. Once a final rule has explained why there is no way to the
 * peer, only those that hold in any case are still applied.
 */
static const struct end_rule {
	RP_END_RULE((*apply));
	bool final, always;
} end_rules[] = {
	{ .apply = rp_rule_no_device, .final = true },
	{ .apply = rp_rule_route, .final = true },
	{ .apply = rp_rule_no_gid_table, .final = true },
	{ .apply = rp_rule_shared_subnet },
	{ .apply = rp_rule_not_roce, .final = true },
	{ .apply = rp_rule_port_down, .final = true },
	{ .apply = rp_rule_no_gid, .final = true },
	{ .apply = rp_rule_unfit_gid },
	{ .apply = rp_rule_no_access, .always = true },
	{ .apply = rp_rule_memlock, .always = true },
};

static void judge_end(const struct rp_end *end, struct rp_report *report)
{
	const struct end_rule *rule;
	bool explained = false;

	RP_FOR_EACH(rule, end_rules)
		if (end->host && (rule->always || !explained) && rule->apply(end, report))
			explained |= rule->final;
}

static RP_RULE(judge_here)
{
	judge_end(&ev->here, report);
	return report->finding_count;
}

/* Its notes are for whoever runs doctor there. */
static RP_RULE(judge_there)
{
	unsigned int first = report->finding_count, notes = report->note_count;

	judge_end(&ev->there, report);
	report->note_count = notes;
	for (unsigned int i = first; i < report->finding_count; i++) {
		char *summary = report->findings[i].summary;

		strlcpy(summary,
			rp_phrase("at the other end, %s: %s", ev->there.host->name, summary).s,
			RP_SENTENCE_BYTES);
	}
	return report->finding_count > first;
}

/*
 * From the most fundamental cause to the least. A symptom is not a cause: once a final rule has
 * explained why nothing gets through, those below it would only describe the same silence again.
 */
static const struct rule {
	RP_RULE((*apply));
	bool final;
} rules[] = {
	{ .apply = judge_here },
	{ .apply = judge_there },
	{ .apply = rp_rule_pair_gids },
	{ .apply = rp_rule_pair_mtu },
	{ .apply = rp_rule_no_capability, .final = true },
	{ .apply = rp_rule_port_memlock, .final = true },
	{ .apply = rp_rule_link_down, .final = true },
	{ .apply = rp_rule_local_mtu, .final = true },
	{ .apply = rp_rule_vlan_filter, .final = true },
	{ .apply = rp_rule_no_neighbour, .final = true },
	{ .apply = rp_rule_gid_mismatch, .final = true },
	{ .apply = rp_rule_exchange, .final = true },
	{ .apply = rp_rule_icmp, .final = true },
	{ .apply = rp_rule_rx_blind, .final = true },
	{ .apply = rp_rule_wrong_mac, .final = true },
	{ .apply = rp_rule_bad_icrc, .final = true },
	{ .apply = rp_rule_psn_mismatch, .final = true },
	{ .apply = rp_rule_sniffer_overrun, .final = true },
	{ .apply = rp_rule_raw_mtu, .final = true },
	{ .apply = rp_rule_no_raw_peer, .final = true },
	{ .apply = rp_rule_path_mtu },
	{ .apply = rp_rule_pmtu_mismatch },
	{ .apply = rp_rule_refused },
	{ .apply = rp_rule_rnr },
	{ .apply = rp_rule_qp_silent },
	{ .apply = rp_rule_rx_overrun },
	{ .apply = rp_rule_tx_drop },
	{ .apply = rp_rule_corruption },
	{ .apply = rp_rule_loss },
	{ .apply = rp_rule_burst_loss },
};

static void declare_ok(const struct rp_evidence *ev, struct rp_report *report)
{
	const struct rp_path *path = &ev->path;
	const char *way = ev->size.direction == RP_FORWARD ? "to the peer" : "from the peer";
	struct rp_finding *ok =
		rp_report_find(report, RP_CAUSE_OK, RP_PROVEN,
			       "RoCE%s works between %s and %s, with packets of %u bytes %s",
			       path->rocev1 ? "v1" : "v2", rp_gid_text(&path->sgid).s,
			       rp_gid_text(&path->dgid).s, ev->size.fitting_payload, way);

	rp_finding_cite(ok,
			"frames of %u bytes pass %s; only small ones went the other way, which "
			"--op %s tests",
			ev->size.fitting_frame, way,
			ev->size.direction == RP_FORWARD ? "read" : "write");
	if (ev->size.fitting_payload < ev->pmtu)
		rp_finding_cite(ok,
				"-s kept the packets below the path MTU of %u, which is untested",
				ev->pmtu);
	rp_finding_cite(ok, "%" PRIu64 " of %" PRIu64 " requests were answered",
			ev->stream.sent - ev->stream.unanswered, ev->stream.sent);
	rp_finding_cite(ok, "a %s of %u bytes completed%s", rp_verb_name(ev->operation.verb),
			ev->operation.bytes,
			ev->operation.bytes ? "" : "; being empty, it tested no key");
	rp_finding_cite(ok,
			"this covers DSCP %u, hop limit %u and UDP source port %u, and bypassed "
			"this host's RDMA stack",
			path->dscp, path->hop_limit, path->sport);
	rp_finding_advise(ok,
			  "If an application still fails, it differs in one of these. Repeat with "
			  "its --sgid, -m, --dscp, -L and --op, and from the other host.");
}

static void declare_undetermined(const struct rp_evidence *ev, struct rp_report *report)
{
	struct rp_finding *open =
		rp_report_find(report, RP_CAUSE_UNDETERMINED, RP_LIKELY, "%s",
			       ev->interrupted ? "stopped before the last step"
					       : "the evidence fits no single cause");

	if (ev->operation.outcome == RP_OPERATION_TIMED_OUT)
		rp_finding_cite(open, "a %s of %u bytes ran out of retries, yet the QP answers",
				rp_verb_name(ev->operation.verb), ev->operation.bytes);
	if (ev->qp.psn_doubtful)
		rp_finding_cite(open,
				"the QP acknowledges duplicates, yet executes no request with PSN "
				"0x%06x and does not say which it expects",
				ev->qp.our_psn);
	if (ev->out_of_sends) {
		rp_finding_cite(open, "the probes used up the SENDs that the peer waits for");
		rp_finding_advise(open, "Give both ends -n 1000.");
		return;
	}
	rp_finding_cite(open, "the steps that ran found no fault");
	rp_finding_advise(open, "%s",
			  ev->interrupted ? "Let it run to the end."
					  : "Repeat with a longer timeout (-u 18) and --pcap FILE, "
					    "and compare with a capture at the peer.");
}

static void demote_loss(struct rp_report *report)
{
	unsigned int kept = 0;

	for (unsigned int i = 0; i < report->finding_count; i++) {
		const struct rp_finding *finding = &report->findings[i];

		if (finding->cause == RP_CAUSE_LOSS || finding->cause == RP_CAUSE_RX_OVERRUN)
			rp_report_note(report, rp_cause_name(finding->cause), "%.150s: %.200s",
				       finding->summary, finding->evidence[0]);
		else
			report->findings[kept++] = *finding;
	}
	report->finding_count = kept;
}

void rp_judge(const struct rp_evidence *evidence, struct rp_report *report)
{
	const struct rule *rule;

	RP_FOR_EACH(rule, rules)
		if (rule->apply(evidence, report) && rule->final)
			break;
	if (evidence->loss_is_a_result && evidence->operation.outcome != RP_OPERATION_TIMED_OUT &&
	    !evidence->qp.silent)
		demote_loss(report);
	rp_add_notes(evidence, report);
	rp_add_hearing_notes(evidence, report);
	if (evidence->here.host)
		rp_add_end_notes(evidence, report);
	rp_add_counters(evidence, report);
	if (report->finding_count)
		report->verdict = report->findings[0];
	else if (evidence->here.gid && (evidence->there.gid || !evidence->there.host))
		rp_declare_end_ok(evidence, report);
	else if (evidence->complete)
		declare_ok(evidence, report);
	else
		declare_undetermined(evidence, report);
}
