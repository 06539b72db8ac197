/* What the fabric does to the DSCP and ECN of frames that arrive, and its signs of congestion. */
#include "verdict/links.h"
#include "verdict/patterns.h"

#define MARKS_FOR_A_CNP 12 /* a receiver that has seen so many has had time to send one */

#define REMARK_REMEDY                                                                              \
	"On each switch port, trust DSCP and remove any policy that sets DSCP or ECN. A tunnel "   \
	"must copy both to its outer header and back."

struct rp_finding *rp_add_remarked(const struct rp_rewrite *rewrite, enum rp_confidence confidence,
				   const char *where, struct rp_report *report)
{
	struct rp_phrase summary =
		rp_phrase("A switch clears ECN %s, so congestion control cannot work.", where);
	struct rp_finding *finding;

	if (rewrite->sent_dscp && rp_rewrite_changes_dscp(rewrite))
		summary =
			rp_phrase("A switch changes DSCP %u to %u%s %s, so RoCE leaves its class.",
				  rewrite->sent_dscp, rewrite->arrived_dscp,
				  rp_rewrite_clears_ecn(rewrite) ? " and clears ECN" : "", where);
	finding = rp_report_add_finding(report, RP_CAUSE_REMARKED, confidence, "%s", summary.s);
	finding->rewrite = *rewrite;
	finding->direction = RP_FORWARD;
	rp_finding_advise(finding, REMARK_REMEDY);
	return finding;
}

/* One policy often changes the DSCP and clears ECN together. */
static bool ecn_goes_with_dscp(const struct rp_class_arrivals *arrivals)
{
	const struct rp_rewrites *dscp = &arrivals->of[RP_DSCP_CHANGED];

	return dscp->first.sent_dscp && rp_rewrite_clears_ecn(&dscp->first) &&
	       dscp->count == arrivals->of[RP_ECN_CLEARED].count;
}

/* The rewrites of that kind, if they are a fault; or NULL. */
static const struct rp_rewrites *harmful_rewrites(const struct rp_evidence *ev, enum rp_way way,
						  enum rp_rewrite_kind kind)
{
	const struct rp_class_arrivals *arrivals = &ev->experiments.arrivals[way];
	const struct rp_rewrites *rewrites = &arrivals->of[kind];

	if (rewrites->count < RP_LOSS_THRESHOLD)
		return NULL;
	/* A CM that does not copy the class into its answers gives the same one on every path. */
	if (arrivals->by == RP_BY_QP1 && !rewrites->ports.count)
		return NULL;
	if (kind == RP_DSCP_CHANGED)
		return rewrites->first.sent_dscp ? rewrites : NULL;
	return ecn_goes_with_dscp(arrivals) ? NULL : rewrites;
}

/* Leaves out a change of the other field, if that has a finding of its own. */
static struct rp_rewrite rewrite_of_kind(const struct rp_evidence *ev, enum rp_way way,
					 enum rp_rewrite_kind kind)
{
	const struct rp_class_arrivals *arrivals = &ev->experiments.arrivals[way];
	struct rp_rewrite rewrite = arrivals->of[kind].first;

	if (kind == RP_ECN_CLEARED)
		rewrite.arrived_dscp = rewrite.sent_dscp;
	else if (!ecn_goes_with_dscp(arrivals))
		rewrite.arrived_ecn = rewrite.sent_ecn;
	return rewrite;
}

static void cite_rewrites(const struct rp_evidence *ev, enum rp_way way, enum rp_rewrite_kind kind,
			  struct rp_finding *finding)
{
	const struct rp_class_arrivals *arrivals = &ev->experiments.arrivals[way];
	const struct rp_rewrites *rewrites = harmful_rewrites(ev, way, kind);
	struct rp_rewrite rewrite = rewrite_of_kind(ev, way, kind);
	const char *place = way == RP_THERE ? "at the peer" : "back here";

	if (!rewrites)
		return;
	if (arrivals->by != RP_BY_SERVE)
		place = "back here";
	rp_finding_cite(finding,
			"Probes left with DSCP %u and ECN %u. %u of %u arrived %s with DSCP %u and "
			"ECN %u.",
			rewrite.sent_dscp, rewrite.sent_ecn, rewrites->count, arrivals->seen, place,
			rewrite.arrived_dscp, rewrite.arrived_ecn);
	if (!rewrites->ports.count)
		return;
	rp_finding_cite(finding, "That happens on only %u of %s %u UDP source ports: %s.",
			rewrites->ports.count, way == RP_BACK ? "the peer's" : "our",
			rewrites->ports_seen, rp_port_list_text(&rewrites->ports).s);
	if (way == RP_THERE)
		finding->ports = rewrites->ports;
	else
		finding->return_ports = rewrites->ports;
}

static bool explain_rewritten_probes(const struct rp_evidence *ev, enum rp_rewrite_kind kind,
				     struct rp_report *report)
{
	bool there = harmful_rewrites(ev, RP_THERE, kind),
	     back = harmful_rewrites(ev, RP_BACK, kind);
	struct rp_rewrite rewrite = rewrite_of_kind(ev, there ? RP_THERE : RP_BACK, kind);
	bool is_by_serve = ev->experiments.arrivals[RP_THERE].by == RP_BY_SERVE;
	enum rp_direction direction = rp_loss_direction(there, back);
	struct rp_finding *finding;

	if (!there && !back)
		return false;
	if (!is_by_serve)
		direction = RP_DIRECTION_UNKNOWN;
	finding = rp_add_remarked(&rewrite, rp_proven_if(is_by_serve), rp_direction_text(direction),
				  report);
	finding->direction = direction;
	cite_rewrites(ev, RP_THERE, kind, finding);
	cite_rewrites(ev, RP_BACK, kind, finding);
	if (!is_by_serve)
		rp_finding_cite(finding, "The peer's answers repeat the DSCP that it received. "
					 "'rdmapkt serve' there can prove the change.");
	if (ev->by_verbs)
		rp_finding_cite(finding,
				"The probes went through the kernel, so a mangle rule on the "
				"sending host would look the same.");
	if (finding->ports.count || finding->return_ports.count)
		rp_finding_advise(finding, "%s %s", rp_link_advice(ev, finding).s, REMARK_REMEDY);
	return true;
}

/* A server that answers no probes still reports the last packet of its QP. */
static bool explain_rewritten_request(const struct rp_evidence *ev, struct rp_report *report)
{
	const struct rp_arrivals *arrivals = &ev->cm.arrivals;
	const struct rp_rewrite rewrite = { ev->path.dscp, ev->path.ecn, arrivals->dscp,
					    arrivals->ecn };
	struct rp_finding *finding;

	if (!arrivals->packets || !rp_rewrite_is_harmful(&rewrite))
		return false;
	finding = rp_add_remarked(&rewrite, RP_PROVEN, rp_direction_text(RP_FORWARD), report);
	rp_finding_cite(
		finding,
		"Our last request left with DSCP %u and ECN %u, and arrived with DSCP %u and "
		"ECN %u.",
		rewrite.sent_dscp, rewrite.sent_ecn, rewrite.arrived_dscp, rewrite.arrived_ecn);
	return true;
}

static bool explain_rewritten_control(const struct rp_evidence *ev, struct rp_report *report)
{
	const struct rp_rewrite *quote = &ev->control.quote;
	struct rp_finding *finding;

	if (!ev->control.has_quote || !rp_rewrite_is_harmful(quote))
		return false;
	finding = rp_add_remarked(quote, RP_LIKELY, rp_direction_text(RP_FORWARD), report);
	rp_finding_cite(
		finding,
		"A UDP packet left with DSCP %u and ECN %u. The peer's ICMP error shows that "
		"it arrived with DSCP %u and ECN %u.",
		quote->sent_dscp, quote->sent_ecn, quote->arrived_dscp, quote->arrived_ecn);
	rp_finding_cite(finding, "That packet was not RoCE, which a switch may treat otherwise. To "
				 "be sure, start 'rdmapkt serve' on the peer and repeat.");
	return true;
}

RP_RULE(rp_rule_remarked)
{
	bool is_found = false;

	for (enum rp_rewrite_kind kind = 0; kind < RP_REWRITE_KINDS; kind++)
		is_found |= explain_rewritten_probes(ev, kind, report);
	if (is_found || !ev->experiments.count || rp_experiment_by(&ev->experiments, RP_BY_SERVE))
		return is_found;
	if (ev->cm.reported)
		return explain_rewritten_request(ev, report);
	return explain_rewritten_control(ev, report);
}

static bool is_heavily_marked(const struct rp_class_arrivals *arrivals)
{
	return rp_signals_are_heavy(arrivals->ce_marks, arrivals->seen);
}

static void cite_marks(const struct rp_evidence *ev, struct rp_finding *finding)
{
	const struct rp_class_arrivals *there = &ev->experiments.arrivals[RP_THERE];
	const struct rp_class_arrivals *back = &ev->experiments.arrivals[RP_BACK];
	const struct rp_arrivals *at_qp = &ev->cm.arrivals;

	if (back->seen)
		rp_finding_cite(finding,
				"Of %u single probes, %u reached the peer with a CE mark, and %u "
				"answers came back with one.",
				there->seen, there->ce_marks, back->ce_marks);
	else
		rp_finding_cite(finding, "We sent %" PRIu64 " single probes, and %s had a CE mark.",
				ev->stream.sent, rp_phrase_count(ev->stream.ce_marks, "answer").s);
	if (at_qp->ce_marks)
		rp_finding_cite(finding,
				"%" PRIu64 " of %" PRIu64
				" packets reached the peer's QP with a CE mark.",
				at_qp->ce_marks, at_qp->packets);
}

/* Only a QP sends CNPs, and only our own frames show them. */
static bool lacks_cnps(const struct rp_evidence *ev)
{
	const struct rp_experiment_summary *by_qp = rp_experiment_by(&ev->experiments, RP_BY_QP);
	const struct rp_class_arrivals *there = &ev->experiments.arrivals[RP_THERE];
	double marks = (double)ev->cm.arrivals.ce_marks;

	if (ev->by_verbs || ev->heard.cnps || !by_qp)
		return false;
	if (!ev->cm.reported)
		marks = by_qp->bounds.probes * rp_ratio(there->ce_marks, there->seen);
	return marks >= MARKS_FOR_A_CNP;
}

static void explain_no_cnp(const struct rp_evidence *ev, struct rp_report *report)
{
	struct rp_finding *finding = rp_report_add_finding(
		report, RP_CAUSE_NO_CNP, rp_proven_if(ev->cm.reported),
		"Frames reach the peer marked as congested, but no CNP comes back, so no sender "
		"would slow down.");

	rp_finding_count(finding, ev->stream.sent, ev->stream.unanswered);
	finding->cnps = rp_some(0);
	cite_marks(ev, finding);
	rp_finding_cite(finding, "Either the peer's NIC sends no CNPs, or the fabric drops them. "
				 "Soft-RoCE never sends any.");
	rp_finding_advise(finding,
			  "Check that ECN is enabled for this priority on the peer's NIC, and that "
			  "its count of sent CNPs rises ('rdma statistic'). If it does, check that "
			  "the switches pass the class of CNPs, which is usually DSCP 48.");
}

/* The counts of signals include the probes that a pattern of loss leaves out of the stream. */
static uint64_t count_probes(const struct rp_evidence *ev)
{
	uint64_t probes = 0;

	for (unsigned int i = 0; i < ev->experiments.count; i++)
		if (ev->experiments.of[i].by != RP_BY_ECHO)
			probes += ev->experiments.of[i].sent;
	return rp_max(probes, ev->stream.sent);
}

RP_RULE(rp_rule_ecn)
{
	const struct rp_stream_evidence *stream = &ev->stream;
	const struct rp_experiment_summary *by_qp = rp_experiment_by(&ev->experiments, RP_BY_QP);
	uint64_t probes = count_probes(ev), requests = by_qp ? by_qp->sent : probes;
	bool marked_there = is_heavily_marked(&ev->experiments.arrivals[RP_THERE]) ||
			    rp_signals_are_heavy(ev->cm.arrivals.ce_marks, ev->cm.arrivals.packets);
	bool marked_back = is_heavily_marked(&ev->experiments.arrivals[RP_BACK]) ||
			   (!ev->experiments.arrivals[RP_BACK].seen &&
			    rp_signals_are_heavy(stream->ce_marks, probes));
	bool has_many_cnps = rp_signals_are_heavy(stream->cnps, requests);
	struct rp_finding *finding;

	if (ev->path.ecn == RP_ECN_CE || !stream->sent)
		return false;
	if (marked_there && lacks_cnps(ev)) {
		explain_no_cnp(ev, report);
		return true;
	}
	if (!marked_there && !marked_back && !has_many_cnps)
		return false;
	if (marked_there || marked_back)
		finding = rp_report_add_finding(report, RP_CAUSE_ECN, RP_PROVEN,
						"Even a slow stream is marked as congested.");
	else
		finding = rp_report_add_finding(report, RP_CAUSE_ECN, RP_LIKELY,
						"The peer sends CNPs even for a slow stream.");
	rp_finding_count(finding, stream->sent, stream->unanswered);
	cite_marks(ev, finding);
	if (!ev->by_verbs)
		finding->cnps = rp_some(stream->cnps);
	if (stream->cnps)
		rp_finding_cite(finding, "%s came back, which would make a NIC slow down.",
				rp_phrase_count(stream->cnps, "CNP").s);
	else if (marked_there)
		rp_finding_cite(finding, "This run could not see whether the peer sends CNPs.");
	if (!marked_there && !marked_back)
		rp_finding_cite(finding, "Some NICs send CNPs even when no packet is marked.");
	rp_finding_advise(finding, RP_ECN_REMEDY);
	return true;
}

RP_RULE(rp_rule_pause)
{
	struct rp_finding *finding;

	if (!rp_signals_are_heavy(ev->stream.pauses, count_probes(ev)))
		return false;
	finding = rp_report_add_finding(
		report, RP_CAUSE_PAUSE, RP_LIKELY,
		"The switch keeps pausing this port, even under a slow stream.");
	rp_finding_count(finding, ev->stream.sent, ev->stream.unanswered);
	rp_finding_cite(finding, "%" PRIu64 " pause or PFC frames arrived while we sent %s.",
			ev->stream.pauses, rp_phrase_count(count_probes(ev), "request").s);
	rp_finding_cite(
		finding,
		"They may be meant for another priority, or for other traffic of this host.");
	rp_finding_advise(finding, RP_PAUSE_REMEDY);
	return true;
}
