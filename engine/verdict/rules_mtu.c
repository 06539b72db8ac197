/* Frames that are too large for our port, for the path, or for the peer's QP. */
#include "base/shell.h"
#include "verdict/patterns.h"

#define CLEAN_STREAM_REQUESTS 20

RP_RULE(rp_rule_local_mtu)
{
	uint32_t pmtu = ev->port.pmtu_refused;
	struct rp_finding *finding;
	uint32_t needed;

	if (!pmtu)
		return false;
	needed = rp_path_mtu_needed(&ev->path, pmtu);
	finding = rp_report_add_finding(report, RP_CAUSE_LOCAL_MTU, RP_PROVEN,
					"Path MTU %u does not fit our own port.", pmtu);
	rp_finding_cite(finding, "That path MTU needs an MTU of %u, but %s has %u.", needed,
			ev->port.name, ev->port.mtu);
	if (ev->port.nic.netdev[0])
		rp_finding_advise(
			finding,
			"Leave -m out, or raise the port's MTU with 'ip link set %s mtu %u'.",
			rp_shell_word(ev->port.name).s, needed);
	else
		rp_finding_advise(finding,
				  "Leave -m out. The port's driver cannot carry larger frames.");
	return true;
}

/* What else could have stopped large probes of that kind, or NULL. */
static const char *size_doubt(enum rp_probe_kind kind)
{
	if (kind == RP_BY_QP1)
		return "The frames were CM requests with an Ethernet trailer. A smaller MTU on the "
		       "peer's own port, or a NIC that drops trailers, would look the same. To be "
		       "sure, start 'rdmapkt serve' on the peer and repeat.";
	if (kind == RP_BY_ECHO)
		return "The frames were ICMP echoes. A filter on large echoes, or a smaller MTU on "
		       "the peer's own port, would look the same. To be sure, start 'rdmapkt "
		       "serve' on the peer and repeat.";
	return NULL;
}

/* Without echoes to search for the limit, the only evidence is the request that ended the QP. */
static bool explain_lost_large_frame(const struct rp_evidence *ev, struct rp_report *report)
{
	const struct rp_qp_evidence *qp = &ev->qp;
	bool small_ones_pass = ev->stream.sent >= CLEAN_STREAM_REQUESTS && !ev->stream.unanswered;
	bool largest_was_lost =
		qp->ended && qp->answered && qp->lost_frame_bytes > qp->passed_frame_bytes;
	struct rp_finding *finding;

	if (!largest_was_lost || !small_ones_pass || rp_experiment_by(&ev->experiments, RP_BY_ECHO))
		return false;
	finding = rp_report_add_finding(
		report, RP_CAUSE_PATH_MTU, RP_LIKELY,
		"A frame of %u bytes vanished, while frames of up to %u bytes pass.",
		qp->lost_frame_bytes, qp->passed_frame_bytes);
	rp_finding_count(finding, 1, 1);
	finding->direction = RP_DIRECTION_UNKNOWN;
	rp_finding_cite(finding, "All %" PRIu64 " smaller frames were answered.", ev->stream.sent);
	rp_finding_cite(finding,
			"Loss by chance would look the same. To be sure, and to find the exact "
			"limit, start 'rdmapkt serve' on the peer and repeat.");
	rp_finding_advise(
		finding,
		"Check that every switch and router port on the path has an MTU of %u or more.",
		rp_path_mtu_needed(&ev->path, ev->pmtu));
	return true;
}

static void advise_path_mtu(const struct rp_evidence *ev, const struct rp_fault *fault,
			    struct rp_finding *finding)
{
	uint32_t needed = rp_path_mtu_needed(&ev->path, ev->pmtu);
	uint32_t fitting_pmtu = (uint32_t)finding->roce_mtu.value;
	struct rp_phrase raise =
		rp_phrase("Raise the MTU of every switch and router port on the path");
	struct rp_phrase otherwise = rp_phrase(". No RoCE MTU fits the path as it is.");

	if (fault->has_ports)
		raise = rp_phrase("%s Raise the MTU at both ends of that link",
				  rp_link_advice(ev, finding).s);
	if (fitting_pmtu)
		otherwise = rp_phrase(", or use path MTU %u on both hosts (-m %u).", fitting_pmtu,
				      fitting_pmtu);
	rp_finding_advise(finding, "%s to %u or more%s", raise.s, needed, otherwise.s);
}

static const struct rp_pattern *smallest_limit(const struct rp_fault *fault)
{
	const struct rp_pattern *const *patterns = fault->patterns;

	if (fault->count > 1 &&
	    patterns[1]->limit.fitting_frame_bytes < patterns[0]->limit.fitting_frame_bytes)
		return patterns[1];
	return patterns[0];
}

static void explain_size_limit(const struct rp_evidence *ev, const struct rp_fault *fault,
			       struct rp_report *report)
{
	const struct rp_pattern *pattern = smallest_limit(fault);
	const struct rp_size_limit *limit = &pattern->limit;
	const struct rp_comparison *probes = &limit->comparison;
	const struct rp_icmp_error *icmp = &ev->heard.icmp;
	uint32_t fitting_mtu =
		rp_lowest_size_limit(ev)->fitting_frame_bytes - rp_path_ethernet_bytes(&ev->path);
	const char *doubt = size_doubt(pattern->by);
	struct rp_finding *finding = rp_report_add_finding(
		report, RP_CAUSE_PATH_MTU, rp_fault_confidence(ev, fault),
		"%s above %u bytes vanish %s, but path MTU %u needs larger frames.",
		fault->has_ports ? "On some paths, frames" : "Frames", limit->fitting_frame_bytes,
		rp_where_lost(fault->direction), ev->pmtu);

	rp_finding_count(finding, probes->suspects.asked, rp_tries_lost(probes->suspects));
	finding->largest_frame_bytes = limit->fitting_frame_bytes;
	finding->roce_mtu = rp_some(rp_path_pmtu_within(&ev->path, fitting_mtu));
	rp_finding_cite(
		finding,
		"None of %u frames of %u bytes arrived. In the same period, %u of %u frames "
		"of %u bytes did.",
		probes->suspects.asked, limit->vanished_frame_bytes, probes->controls.answered,
		probes->controls.asked, limit->fitting_frame_bytes);
	if (rp_depends(&pattern->class))
		rp_finding_cite(finding,
				"Large frames of class 0 pass, so the limit is for %s only.",
				rp_class_text(ev->asked_dscp, ev->asked_pcp).s);
	if (fault->direction == RP_FORWARD && !fault->has_ports)
		rp_finding_cite(finding, "Larger frames are untested on the way back.");
	if (doubt)
		rp_finding_cite(finding, "%s", doubt);
	if (icmp->reason == RP_ICMP_TOO_BIG)
		rp_finding_cite(finding, "%s reported a next hop with MTU %u.",
				rp_gid_text(&icmp->from).s, icmp->mtu);
	rp_describe_fault(ev, fault, finding);
	advise_path_mtu(ev, fault, finding);
}

RP_RULE(rp_rule_path_mtu)
{
	unsigned int index = 0;
	struct rp_fault fault;

	while (rp_next_fault(ev, RP_CAUSE_PATH_MTU, &index, &fault))
		explain_size_limit(ev, &fault, report);
	if (rp_report_finding(report, RP_CAUSE_PATH_MTU))
		return true;
	return explain_lost_large_frame(ev, report);
}

RP_RULE(rp_rule_raw_mtu)
{
	const struct rp_raw_evidence *raw = &ev->raw;
	bool is_proven =
		raw->controls_answered == raw->controls && raw->vanished_tries >= raw->controls;
	struct rp_finding *finding;

	if (!raw->vanished_frame)
		return false;
	finding = rp_report_add_finding(
		report, RP_CAUSE_PATH_MTU, rp_proven_if(is_proven),
		"Frames of %u bytes vanish %s, while frames of %u bytes pass.",
		raw->vanished_frame + RP_FCS_BYTES, rp_where_lost(raw->direction),
		raw->fitting_frame + RP_FCS_BYTES);
	rp_finding_count(finding, raw->vanished_tries, raw->vanished_tries);
	finding->direction = raw->direction;
	rp_finding_cite(finding,
			"0 of %" PRIu64
			" frames of that size got through. The size includes the FCS.",
			raw->vanished_tries);
	rp_finding_cite(finding, "Afterwards, %u of %u small frames were answered.",
			raw->controls_answered, raw->controls);
	if (!is_proven)
		rp_finding_cite(
			finding,
			"Heavy loss could look the same. To be sure, repeat with a larger -n.");
	rp_finding_advise(finding,
			  "Raise the MTU of every port on the path, including the peer's, to %u or "
			  "more. Or use a smaller -s.",
			  raw->vanished_frame - rp_path_ethernet_bytes(&ev->path));
	return true;
}

/* A QP that has executed WRITEs with a payload refuses a longer one only for its length. */
static bool was_refused_for_length(const struct rp_evidence *ev)
{
	const struct rp_operation_evidence *op = &ev->operation;
	bool was_invalid =
		op->outcome == RP_OPERATION_REFUSED && op->syndrome == RP_SYNDROME_INVALID_REQUEST;
	uint32_t executed = ev->qp.executed_bytes;

	if (!was_invalid || op->verb != RP_VERB_WRITE)
		return false;
	if (op->bytes <= executed)
		return false;
	if (op->bytes <= ev->pmtu)
		return executed >= RP_PMTU_MIN;
	return executed >= ev->pmtu;
}

static void explain_refused_length(const struct rp_evidence *ev, struct rp_report *report)
{
	const struct rp_operation_evidence *op = &ev->operation;
	uint32_t executed = ev->qp.executed_bytes;
	bool is_one_packet = op->bytes <= ev->pmtu;
	const char *comparison = "smaller";
	const char *split = "";
	struct rp_finding *finding;

	if (!is_one_packet) {
		comparison = "larger";
		split = ", split at our path MTU,";
	}
	finding = rp_report_add_finding(report, RP_CAUSE_PMTU_MISMATCH, RP_PROVEN,
					"The peer's QP has a %s path MTU than our %u.", comparison,
					ev->pmtu);
	rp_finding_cite(finding, "The QP executed a WRITE of %u bytes in one packet.", executed);
	rp_finding_cite(
		finding,
		"A WRITE of %u bytes%s got NAK 0x61 (invalid request), which puts the QP in error.",
		op->bytes, split);
	if (is_one_packet && rp_pmtu_valid(executed) && op->bytes <= 2 * executed)
		rp_finding_advise(finding,
				  "Give both QPs the same path MTU (-m). The peer's is %u.",
				  executed);
	else
		rp_finding_advise(finding, "Give both QPs the same path MTU (-m).");
}

RP_RULE(rp_rule_pmtu_mismatch)
{
	const struct rp_operation_evidence *op = &ev->operation;
	struct rp_finding *finding;

	if (was_refused_for_length(ev)) {
		explain_refused_length(ev, report);
		return true;
	}
	if (op->outcome != RP_OPERATION_BAD_LENGTH)
		return false;
	finding = rp_report_add_finding(report, RP_CAUSE_PMTU_MISMATCH, RP_PROVEN,
					"The peer's QP does not use our path MTU of %u.", ev->pmtu);
	rp_finding_cite(finding, "A READ of %u bytes got a response packet of %u bytes.", op->bytes,
			op->response_bytes);
	rp_finding_advise(finding, "Give both QPs the same path MTU (-m).");
	return true;
}
