/* Frames that are too large for something. */
#include "verdict/rules.h"

RP_RULE(rp_rule_local_mtu)
{
	uint32_t pmtu = ev->port.pmtu_refused;
	struct rp_finding *finding;

	if (!pmtu)
		return false;
	finding = rp_report_find(report, RP_CAUSE_LOCAL_MTU, RP_PROVEN,
				 "path MTU %u does not fit our own port", pmtu);
	rp_finding_cite(finding, "it needs an MTU of %u, and %s has %u",
			rp_path_mtu_needed(&ev->path, pmtu), ev->port.name, ev->port.mtu);
	rp_finding_advise(finding, "Leave -m out, or raise the port's MTU: ip link set %s mtu %u.",
			  ev->port.name, rp_path_mtu_needed(&ev->path, pmtu));
	return true;
}

static const char *way(enum rp_direction direction)
{
	if (direction == RP_DIRECTION_UNKNOWN)
		return "on the path";
	return direction == RP_FORWARD ? "on the way to the peer" : "on the way back";
}

RP_RULE(rp_rule_path_mtu)
{
	const struct rp_size_evidence *size = &ev->size;
	const struct rp_icmp_error *icmp = &ev->heard.icmp;
	uint32_t needed = rp_path_mtu_needed(&ev->path, ev->pmtu), fits;
	struct rp_finding *finding;

	if (!size->vanished_frame)
		return false;
	fits = rp_path_pmtu_within(&ev->path,
				   size->fitting_frame - rp_path_ethernet_bytes(&ev->path));
	finding = rp_report_find(report, RP_CAUSE_PATH_MTU, RP_PROVEN,
				 "frames above %u bytes vanish %s, and path MTU %u needs more",
				 size->fitting_frame, way(size->direction), ev->pmtu);
	finding->direction = size->direction;
	finding->largest_frame_bytes = size->fitting_frame;
	finding->roce_mtu = rp_some(fits);
	rp_finding_cite(finding, "0 of %u frames of %u bytes arrived", size->vanished_tries,
			size->vanished_frame);
	rp_finding_cite(finding, "%u of %u frames of %u bytes, sent among them, did",
			size->fitting_arrivals, size->fitting_tries, size->fitting_frame);
	if (icmp->reason == RP_ICMP_TOO_BIG)
		rp_finding_cite(finding, "%s reported a next hop with MTU %u",
				rp_gid_text(&icmp->from).s, icmp->mtu);
	if (fits)
		rp_finding_advise(finding,
				  "Raise the MTU of every switch and router port on the path "
				  "to %u or more, or use path MTU %u at both ends (-m %u).",
				  needed, fits, fits);
	else
		rp_finding_advise(finding,
				  "Raise the MTU of every switch and router port on the path "
				  "to %u or more; no RoCE MTU fits it now.",
				  needed);
	return true;
}

RP_RULE(rp_rule_raw_mtu)
{
	const struct rp_raw_evidence *raw = &ev->raw;
	bool certain =
		raw->controls_answered == raw->controls && raw->vanished_tries >= raw->controls;
	struct rp_finding *finding;

	if (!raw->vanished_frame)
		return false;
	finding = rp_report_find(report, RP_CAUSE_PATH_MTU, certain ? RP_PROVEN : RP_LIKELY,
				 "frames of %u bytes vanish %s, while those of %u pass",
				 raw->vanished_frame + RP_FCS_BYTES, way(raw->direction),
				 raw->fitting_frame + RP_FCS_BYTES);
	finding->direction = raw->direction;
	rp_finding_cite(finding, "0 of %" PRIu64 " of that size, which counts the FCS, got through",
			raw->vanished_tries);
	rp_finding_cite(finding, "%u of %u small frames sent afterwards were answered%s",
			raw->controls_answered, raw->controls,
			certain ? ""
				: "; heavy loss could do that too, and a larger -n would decide");
	rp_finding_advise(finding,
			  "Raise the MTU of every port on the path, the peer's included, to "
			  "%u or more, or use a smaller -s.",
			  raw->vanished_frame - rp_path_ethernet_bytes(&ev->path));
	return true;
}

RP_RULE(rp_rule_pmtu_mismatch)
{
	const struct rp_operation_evidence *op = &ev->operation;
	struct rp_finding *finding;

	if (op->outcome != RP_OPERATION_BAD_LENGTH)
		return false;
	finding = rp_report_find(report, RP_CAUSE_PMTU_MISMATCH, RP_PROVEN,
				 "the peer's QP does not use our path MTU of %u", ev->pmtu);
	rp_finding_cite(finding, "a READ of %u bytes drew a response packet of %u", op->bytes,
			op->response_bytes);
	rp_finding_advise(finding, "Give both QPs the same path MTU (-m).");
	return true;
}
