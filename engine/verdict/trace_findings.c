/* The findings in which trace differs from diag. */
#include "verdict/links.h"
#include "verdict/patterns.h"

/* The peer's QP derives the same source port as ours. */
static void keep_directions_of_flow(uint16_t port, struct rp_finding *finding)
{
	if (finding->direction != RP_BOTH)
		return;
	if (!rp_port_list_has(&finding->ports, port)) {
		finding->direction = RP_REVERSE;
		finding->ports.count = 0;
	} else if (!rp_port_list_has(&finding->return_ports, RP_FIRST_SOURCE_PORT | port)) {
		finding->direction = RP_FORWARD;
		finding->return_ports.count = 0;
	}
}

void rp_keep_faults_of_flow(const struct rp_evidence *ev, struct rp_report *report)
{
	uint16_t port = ev->asked_sport;
	size_t kept = 0;

	if (!ev->trace || !ev->trace->is_of_one_flow)
		return;
	RP_EACH(finding, report->findings) {
		bool has_ports = finding->ports.count || finding->return_ports.count;
		bool has_flow =
			rp_port_list_has(&finding->ports, port) ||
			rp_port_list_has(&finding->return_ports, RP_FIRST_SOURCE_PORT | port);

		if (has_ports && !has_flow) {
			rp_report_note(
				report, "other-flows",
				"Other flows have a fault. %.300s Leave out --sport to place it.",
				finding->summary);
			continue;
		}
		if (has_ports)
			keep_directions_of_flow(port, finding);
		report->findings.at[kept++] = *finding;
	}
	report->findings.count = kept;
}

static struct rp_finding *add_small_mtu(const struct rp_evidence *ev,
					const struct rp_placement *placement,
					struct rp_report *report)
{
	uint32_t mtu = placement->icmp.mtu;
	struct rp_finding *finding = rp_report_add_finding(
		report, RP_CAUSE_PATH_MTU, RP_PROVEN,
		"A link on the way to the peer has MTU %u, but path MTU %u needs larger frames.",
		mtu, ev->pmtu);

	finding->largest_frame_bytes = mtu + rp_path_ethernet_bytes(&ev->path);
	finding->roce_mtu = rp_some(rp_path_pmtu_within(&ev->path, mtu));
	rp_finding_advise(finding, "Raise the MTU at both ends of that link to %u or more.",
			  rp_path_mtu_needed(&ev->path, ev->pmtu));
	return finding;
}

static struct rp_finding *add_rewrite(const struct rp_placement *placement,
				      struct rp_report *report)
{
	const struct rp_rewrite *rewrite = &placement->rewrite;
	struct rp_finding *finding =
		rp_add_remarked(rewrite, RP_PROVEN, rp_direction_text(RP_FORWARD), report);

	rp_finding_cite(
		finding,
		"Frames left with DSCP %u and ECN %u. A router's ICMP error shows that they "
		"reached it with DSCP %u and ECN %u.",
		rewrite->sent_dscp, rewrite->sent_ecn, rewrite->arrived_dscp, rewrite->arrived_ecn);
	return finding;
}

static struct rp_finding *add_wrong_route(struct rp_report *report)
{
	struct rp_finding *finding = rp_report_add_finding(report, RP_CAUSE_BAD_PATH, RP_PROVEN,
							   "Some paths do not lead to the peer.");

	rp_finding_advise(finding, "Check the routes and the ACLs of that router.");
	return finding;
}

void rp_add_router_finding(const struct rp_evidence *ev, const struct rp_placement *placement,
			   struct rp_report *report)
{
	struct rp_finding *finding;

	if (placement->cause == RP_CAUSE_PATH_MTU)
		finding = add_small_mtu(ev, placement, report);
	else if (placement->cause == RP_CAUSE_REMARKED)
		finding = add_rewrite(placement, report);
	else
		finding = add_wrong_route(report);
	finding->direction = RP_FORWARD;
	finding->ports = placement->ports;
	rp_finding_cite(finding, "The flow from UDP source port %u shows this.",
			placement->ports.at[0]);
}
