#include "verdict/judge.h"

#include "verdict/capture_rules.h"
#include "verdict/host_rules.h"
#include "verdict/links.h"

/*
 * From the most fundamental cause to the least. A symptom is not a cause: once a final rule has
 * explained why nothing gets through, those below it would only describe the same silence again.
 */
static const struct rule {
	RP_RULE((*apply));
	bool final;
} rules[] = {
	{ .apply = rp_judge_hosts },
	{ .apply = rp_rule_no_capability, .final = true },
	{ .apply = rp_rule_port_memlock, .final = true },
	{ .apply = rp_rule_link_down, .final = true },
	{ .apply = rp_rule_local_mtu, .final = true },
	{ .apply = rp_rule_duplicate_address, .final = true },
	{ .apply = rp_rule_own_peer, .final = true },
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
	{ .apply = rp_rule_roce_silent, .final = true },
	{ .apply = rp_rule_raw_mtu, .final = true },
	{ .apply = rp_rule_no_raw_peer, .final = true },
	{ .apply = rp_rule_outage },
	{ .apply = rp_rule_class_drop },
	{ .apply = rp_rule_bad_path },
	{ .apply = rp_rule_cm_unanswered },
	{ .apply = rp_rule_cm_rejected },
	{ .apply = rp_rule_path_mtu },
	{ .apply = rp_rule_pmtu_mismatch },
	{ .apply = rp_rule_refused },
	{ .apply = rp_rule_rnr },
	{ .apply = rp_rule_qp_silent },
	{ .apply = rp_rule_rx_overrun },
	{ .apply = rp_rule_unsent_probes },
	{ .apply = rp_rule_tx_drop },
	{ .apply = rp_rule_corruption },
	{ .apply = rp_rule_size_loss },
	{ .apply = rp_rule_loss },
	{ .apply = rp_rule_burst_loss },
	{ .apply = rp_rule_operation_gaps },
	{ .apply = rp_rule_listener_silent },
	{ .apply = rp_rule_remarked },
	{ .apply = rp_rule_ecn },
	{ .apply = rp_rule_pause },
};

/* bw looks for the limit, so the effects of overload are its result, and not a fault. */
static bool is_a_result(const struct rp_evidence *evidence, const struct rp_finding *finding)
{
	bool has_failed = evidence->operation.outcome == RP_OPERATION_TIMED_OUT ||
			  evidence->qp.silent || evidence->qp1.alone;

	if (!evidence->loss_is_a_result || has_failed)
		return false;
	switch (finding->cause) {
	case RP_CAUSE_LOSS:
	case RP_CAUSE_BURST_LOSS:
	case RP_CAUSE_RX_OVERRUN:
	case RP_CAUSE_ECN:
	case RP_CAUSE_PAUSE:
		return true;
	case RP_CAUSE_CLASS_DROP:
		return finding->lost.value < finding->sent.value;
	default:
		return false;
	}
}

static void keep_only_faults(const struct rp_evidence *evidence, struct rp_report *report)
{
	size_t kept = 0;

	RP_EACH(finding, report->findings) {
		if (is_a_result(evidence, finding))
			rp_report_note(report, rp_cause_name(finding->cause), "%.250s %.300s",
				       finding->summary, finding->evidence[0]);
		else if (!rp_is_provoked(evidence, finding->cause))
			report->findings.at[kept++] = *finding;
	}
	report->findings.count = kept;
}

static bool is_about_this_host(enum rp_cause cause)
{
	return !strcmp(rp_cause_layer(cause), "host") || cause == RP_CAUSE_LOCAL_MTU;
}

static void name_the_peer(const struct rp_evidence *evidence, struct rp_report *report)
{
	RP_EACH(finding, report->findings)
		if (rp_gid_is_zero(&finding->peer) && !is_about_this_host(finding->cause))
			finding->peer = evidence->path.dgid;
}

static void declare_verdict(const struct rp_evidence *evidence, struct rp_report *report)
{
	if (report->findings.count) {
		report->verdict = report->findings.at[0];
		return;
	}
	if (evidence->hosts_only && rp_rails_have_gids(&evidence->rails))
		rp_declare_rails_ok(&evidence->rails, report);
	else if (rp_is_trace_command(evidence))
		rp_declare_trace_verdict(evidence, report);
	else if (rp_all_has_passed(evidence) && !report->is_incomplete)
		rp_declare_ok(evidence, report);
	else
		rp_declare_undetermined(evidence, report);
	report->verdict.peer = evidence->path.dgid;
	if (evidence->stream.sent)
		rp_finding_count(&report->verdict, evidence->stream.sent,
				 evidence->stream.unanswered);
}

void rp_judge(const struct rp_evidence *evidence, struct rp_report *report)
{
	const struct rule *rule;

	if (evidence->capture_summary) {
		rp_judge_capture(evidence, report);
		return;
	}
	RP_FOR_EACH(rule, rules) {
		bool found = rule->apply(evidence, report);

		if (found && rule->final)
			break;
	}
	rp_judge_ping(evidence, report);
	rp_suspect_duplicate_address(evidence, report);
	keep_only_faults(evidence, report);
	rp_keep_faults_of_flow(evidence, report);
	rp_add_links(evidence, report);
	name_the_peer(evidence, report);
	rp_add_trace_notes(evidence, report);
	rp_add_notes(evidence, report);
	rp_add_roce_rx_notes(evidence, report);
	rp_add_counters(evidence, report);
	declare_verdict(evidence, report);
}
