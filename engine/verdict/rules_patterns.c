/* Loss that hits only some frames: by their path, class, size, or place in a burst. */
#include "verdict/patterns.h"

#define DEAD_SHARE 0.995

#define QP1_DOUBT                                                                                  \
	"The probes were CM requests, so the peer's kernel may have dropped them itself. To be "   \
	"sure, start 'rdmapkt serve' on the peer and repeat."

struct rp_phrase rp_class_text(uint8_t dscp, uint8_t pcp)
{
	if (pcp)
		return rp_phrase("DSCP %u and priority %u", dscp, pcp);
	return rp_phrase("DSCP %u", dscp);
}

/* The probes under the conditions of the fault. */
static struct rp_tries affected_probes(const struct rp_fault *fault)
{
	struct rp_tries sum = { 0 };

	for (unsigned int i = 0; i < fault->count; i++) {
		const struct rp_pattern *pattern = fault->patterns[i];

		if (pattern->episode.inside.asked)
			return pattern->episode.inside;
		if (pattern->on_ports.asked)
			rp_tries_add(&sum, pattern->on_ports);
		else if (rp_depends(&pattern->port))
			rp_tries_add(&sum, pattern->port.suspects);
		else if (rp_depends(&pattern->class))
			rp_tries_add(&sum, pattern->class.suspects);
		else if (rp_depends(&pattern->size))
			rp_tries_add(&sum, pattern->size.suspects);
		else
			rp_tries_add(&sum, pattern->burst.suspects);
	}
	return sum;
}

static struct rp_phrase share_text(struct rp_tries tries)
{
	double share = rp_ratio(rp_tries_lost(tries), tries.asked);

	if (share >= DEAD_SHARE)
		return rp_phrase("all");
	return rp_phrase("%.2g%% of", 100 * share);
}

static void count_affected(const struct rp_fault *fault, struct rp_finding *finding)
{
	struct rp_tries affected = affected_probes(fault);

	rp_finding_count(finding, affected.asked, rp_tries_lost(affected));
}

static void cite_sizes(const struct rp_pattern *pattern, struct rp_finding *finding)
{
	if (!rp_depends(&pattern->size))
		return;
	finding->depends_on_size = true;
	rp_finding_cite(
		finding,
		"We lost %s probes of %u bytes. In the same period, we lost %s probes of %u "
		"bytes.",
		rp_lost_text(pattern->size.suspects).s, pattern->frame_bytes,
		rp_lost_text(pattern->size.controls).s, pattern->small_frame_bytes);
}

static void cite_doubt(const struct rp_fault *fault, struct rp_finding *finding)
{
	enum rp_probe_kind by = fault->patterns[0]->by;

	if (by == RP_BY_QP1)
		rp_finding_cite(finding, QP1_DOUBT);
	else if (by == RP_BY_ECHO)
		rp_finding_cite(
			finding,
			"The probes were ICMP echoes, so a rate limit on ICMP would look the "
			"same. To be sure, start 'rdmapkt serve' on the peer and repeat.");
	else if (finding->confidence == RP_LIKELY)
		rp_finding_cite(finding, "The losses were too few, or too close to the limits of "
					 "this host, to prove it. Repeat the test to be sure.");
}

static void explain_class_drop(const struct rp_evidence *ev, const struct rp_fault *fault,
			       struct rp_report *report)
{
	const struct rp_pattern *pattern = fault->patterns[0];
	struct rp_finding *finding =
		rp_report_add_finding(report, RP_CAUSE_CLASS_DROP, rp_fault_confidence(ev, fault),
				      "%s %s frames with %s %s, while class 0 passes.",
				      fault->has_ports ? "Some paths lose" : "The path loses",
				      share_text(affected_probes(fault)).s,
				      rp_class_text(ev->asked_dscp, ev->asked_pcp).s,
				      rp_direction_text(fault->direction));

	count_affected(fault, finding);
	rp_finding_cite(
		finding,
		"We lost %s probes in that class. In the same period, we lost %s in class 0.",
		rp_lost_text(pattern->class.suspects).s, rp_lost_text(pattern->class.controls).s);
	rp_describe_fault(ev, fault, finding);
	cite_sizes(pattern, finding);
	cite_doubt(fault, finding);
	if (fault->has_ports)
		rp_finding_advise(finding, "%s %s", rp_link_advice(ev, finding).s, RP_CLASS_REMEDY);
	else
		rp_finding_advise(finding, RP_CLASS_REMEDY);
}

static struct rp_phrase bad_path_summary(const struct rp_fault *fault)
{
	const struct rp_pattern *pattern = fault->patterns[0];
	const struct rp_period *period = &pattern->episode.period;
	struct rp_phrase start = rp_time_of_day_text(period->start_unix_ns);
	struct rp_phrase loss = rp_phrase("%s %sframes %s", share_text(affected_probes(fault)).s,
					  rp_depends(&pattern->size) ? "large " : "",
					  rp_direction_text(fault->direction));

	if (!period->start_unix_ns)
		return rp_phrase("Some paths lose %s, so some QPs fail while others work.", loss.s);
	if (period->is_open)
		return rp_phrase("Since %s, some paths lose %s.", start.s, loss.s);
	return rp_phrase("For %.2f s from %s on, some paths lost %s.",
			 rp_ratio(period->ns, RP_SECOND), start.s, loss.s);
}

static void cite_icmp_error(const struct rp_icmp_error *icmp, struct rp_finding *finding)
{
	if (icmp->reason == RP_ICMP_NONE || icmp->reason == RP_ICMP_TOO_BIG)
		return;
	rp_finding_cite(finding, "%s answered a probe with ICMP %u/%u (%s).",
			rp_gid_text(&icmp->from).s, icmp->type, icmp->code,
			rp_icmp_reason_name(icmp->reason));
}

static const char *what_to_check_on_link(const struct rp_evidence *ev)
{
	enum rp_icmp_reason reason = ev->heard.icmp_on_any_path.reason;

	if (reason == RP_ICMP_NO_ROUTE || reason == RP_ICMP_PROHIBITED ||
	    reason == RP_ICMP_HOP_LIMIT)
		return "Start with the routes and the ACLs of the router that sent the ICMP error.";
	if (rp_damaged(ev) >= RP_LOSS_THRESHOLD)
		return "Then look for a device on that path that changes frames.";
	return "Then read that link's state and its FCS and discard counters.";
}

static void explain_bad_path(const struct rp_evidence *ev, const struct rp_fault *fault,
			     struct rp_report *report)
{
	const struct rp_pattern *pattern = fault->patterns[0];
	struct rp_finding *finding =
		rp_report_add_finding(report, RP_CAUSE_BAD_PATH, rp_fault_confidence(ev, fault),
				      "%s", bad_path_summary(fault).s);
	const char *somewhere = "At least one link of an ECMP group or a bond is at fault. ";

	finding->period = pattern->episode.period;
	count_affected(fault, finding);
	rp_describe_fault(ev, fault, finding);
	cite_icmp_error(&ev->heard.icmp_on_any_path, finding);
	cite_sizes(pattern, finding);
	cite_doubt(fault, finding);
	if (rp_known_placement(ev, finding))
		somewhere = "";
	rp_finding_advise(finding, "%s%s %s", somewhere, rp_link_advice(ev, finding).s,
			  what_to_check_on_link(ev));
}

static void explain_size_loss(const struct rp_evidence *ev, const struct rp_fault *fault,
			      struct rp_report *report)
{
	const struct rp_stream_evidence *rest = &ev->stream;
	struct rp_finding *finding = rp_report_add_finding(
		report, RP_CAUSE_LOSS, rp_fault_confidence(ev, fault),
		"The path loses %s large frames %s, so the loss depends on the size.",
		share_text(affected_probes(fault)).s, rp_direction_text(fault->direction));

	count_affected(fault, finding);
	rp_describe_fault(ev, fault, finding);
	cite_sizes(fault->patterns[0], finding);
	if (rp_lost_on_wire(ev) >= RP_LOSS_THRESHOLD)
		rp_finding_cite(finding,
				"Of all %" PRIu64 " small probes, %" PRIu64 " were lost %s.",
				rest->sent, rest->unanswered,
				rp_direction_text(rp_loss_direction(rest->forward, rest->reverse)));
	cite_doubt(fault, finding);
	rp_finding_advise(finding,
			  "Bit errors and policers hit large frames most. " RP_LOSS_REMEDY);
}

static void explain_full_ring(const struct rp_fault *fault, uint64_t dropped,
			      struct rp_report *report)
{
	struct rp_finding *finding =
		rp_report_add_finding(report, RP_CAUSE_RX_OVERRUN, RP_LIKELY,
				      "Frames in bursts arrived, but a host had no room for them.");

	count_affected(fault, finding);
	rp_finding_cite(finding, "We lost %s frames in bursts, while the hosts' ports dropped %s.",
			rp_lost_text(affected_probes(fault)).s,
			rp_phrase_count(dropped, "frame").s);
	rp_finding_advise(finding,
			  "Check the receive rings ('ethtool -g') and the NICs' PCIe links "
			  "('lspci -vv') on both hosts.");
}

static void cite_burst_paths(const struct rp_pattern *pattern, struct rp_finding *finding)
{
	bool is_back = pattern->direction == RP_REVERSE;

	if (pattern->lossy_burst_paths == pattern->burst_paths || pattern->by == RP_BY_ECHO)
		return;
	rp_finding_cite(
		finding,
		"Bursts lost frames on %u of %u paths. One of them has %s UDP source port %u.",
		pattern->lossy_burst_paths, pattern->burst_paths, is_back ? "the peer's" : "our",
		pattern->burst_port[is_back ? RP_BACK : RP_THERE]);
}

static void explain_burst_loss(const struct rp_evidence *ev, const struct rp_fault *fault,
			       struct rp_report *report)
{
	const struct rp_pattern *pattern = fault->patterns[0];
	uint64_t dropped = ev->stream.peer_rx_dropped + ev->port.tx_dropped;
	struct rp_finding *finding;

	if (fault->direction != RP_FORWARD)
		dropped += ev->stream.rx_dropped + rp_nic_discards(ev);
	if (ev->experiments.unsent_by_peer >= rp_tries_lost(pattern->burst.suspects))
		return;
	if (dropped >= rp_tries_lost(pattern->burst.suspects)) {
		explain_full_ring(fault, dropped, report);
		return;
	}
	finding = rp_report_add_finding(report, RP_CAUSE_BURST_LOSS, rp_fault_confidence(ev, fault),
					"Single frames pass, but short bursts lose frames %s.",
					rp_direction_text(fault->direction));
	count_affected(fault, finding);
	rp_describe_fault(ev, fault, finding);
	rp_finding_cite(
		finding,
		"In %u bursts of %u frames of %u bytes, we lost %s frames. The earliest loss "
		"was frame %u of its burst.",
		pattern->bursts, pattern->burst_frames, pattern->frame_bytes,
		rp_lost_text(pattern->burst.suspects).s, pattern->first_lost_place);
	rp_finding_cite(finding,
			"Between those bursts, we lost %s single frames on the same paths.",
			rp_lost_text(pattern->burst.controls).s);
	cite_burst_paths(pattern, finding);
	cite_doubt(fault, finding);
	rp_finding_advise(finding,
			  "Every large message is such a burst. Look for the port whose discard "
			  "counter rises. Give its queue for DSCP %u more buffer, turn PFC on for "
			  "that class, or remove its policer.",
			  ev->path.dscp);
}

static bool explain_each(const struct rp_evidence *ev, enum rp_cause cause,
			 void (*explain)(const struct rp_evidence *, const struct rp_fault *,
					 struct rp_report *),
			 struct rp_report *report)
{
	size_t before = report->findings.count;
	unsigned int index = 0;
	struct rp_fault fault;

	while (rp_next_fault(ev, cause, &index, &fault))
		explain(ev, &fault, report);
	return report->findings.count > before;
}

RP_RULE(rp_rule_class_drop)
{
	return explain_each(ev, RP_CAUSE_CLASS_DROP, explain_class_drop, report);
}

RP_RULE(rp_rule_bad_path)
{
	return explain_each(ev, RP_CAUSE_BAD_PATH, explain_bad_path, report);
}

RP_RULE(rp_rule_size_loss)
{
	return explain_each(ev, RP_CAUSE_LOSS, explain_size_loss, report);
}

RP_RULE(rp_rule_burst_loss)
{
	return explain_each(ev, RP_CAUSE_BURST_LOSS, explain_burst_loss, report);
}
