/* Whether our port could have received an answer. If not, silence says nothing about the peer. */
#include "base/shell.h"
#include "evidence/advice.h"
#include "verdict/rules.h"

#define USE_VERBS "For ping and diag, use --driver verbs. "

static void advise_blocked(const struct rp_evidence *ev, struct rp_finding *finding)
{
	const struct rp_nic_names *nic = &ev->port.nic;
	bool sniffer_untried = ev->roce_rx.way == RP_ROCE_RX_BLOCKED && !ev->raw.looks_like_roce;
	const char *sniffer_advice = "";

	if (sniffer_untried)
		sniffer_advice =
			"To use a sniffer, name the NIC's own interface and leave --driver out. ";
	if (ev->roce_rx.way == RP_ROCE_RX_BLOCKED_BUSY)
		rp_finding_advise(finding,
				  USE_VERBS "Otherwise, add --sniffer to accept the load of a "
					    "sniffer, or wait until the port is quiet.");
	else if (rp_nic_is_mlx5(nic))
		rp_finding_advise(
			finding,
			USE_VERBS
			"%sOtherwise, use a spare function, and switch RoCE off on it with '%s'. "
			"That ends all RDMA on %s until you switch it on again.",
			sniffer_advice, rp_roce_switch_commands(nic->pci, nic->auxiliary, false).s,
			nic->rdma_device);
	else if (nic->pci[0])
		rp_finding_advise(finding,
				  USE_VERBS "Otherwise, give DPDK a spare VF, or this function. %s",
				  rp_binding_advice(nic).s);
	else
		rp_finding_advise(finding, USE_VERBS "Otherwise, use a port without RoCE.");
}

/* What is wrong with the sniffer; or NULL if none runs, or if it works. */
static const char *sniffer_fault(const struct rp_roce_rx_evidence *roce_rx)
{
	if (roce_rx->way != RP_ROCE_RX_SNIFFER)
		return NULL;
	if (!roce_rx->saw_own)
		return "The sniffer saw none of our own requests leave. Either the sniffer does "
		       "not work, or the NIC does not send them.";
	if (roce_rx->missed_incoming)
		return "The sniffer saw our requests leave, but it saw none of the frames that "
		       "came in for the kernel.";
	return NULL;
}

void rp_cite_roce_rx(const struct rp_evidence *ev, struct rp_finding *finding)
{
	if (ev->roce_rx.way == RP_ROCE_RX_SNIFFER)
		rp_finding_cite(finding, "The sniffer saw our requests leave.");
	if (ev->roce_rx.way == RP_ROCE_RX_UNCONFIRMED)
		rp_finding_cite(finding, RP_UNCONFIRMED_DRIVER);
}

#define SILENCE_PROVES_NOTHING                                                                     \
	"The peer may have answered, so this silence says nothing about the peer or the path."

RP_RULE(rp_rule_vlan_filter)
{
	const char *netdev = ev->port.nic.netdev;
	bool expected_answer = ev->neighbour.asked || rp_no_roce_received(ev) || ev->raw.nobody;
	bool got_answer = ev->neighbour.answered || ev->qp1.calls.answered || ev->qp.answered ||
			  ev->operation.completed;
	struct rp_finding *finding;

	if (!ev->port.filters_our_vlan || !expected_answer || got_answer)
		return false;
	finding =
		rp_report_add_finding(report, RP_CAUSE_RX_BLIND, RP_LIKELY,
				      "%s drops frames of VLAN %u, so we cannot receive an answer.",
				      netdev, ev->path.vlan);
	rp_finding_cite(
		finding,
		"Its rx-vlan-filter is on, and the kernel has no such VLAN on that interface.");
	rp_finding_cite(finding, SILENCE_PROVES_NOTHING);
	rp_finding_advise(finding,
			  "Open the filter with 'ip link add vlan%u link %s up type vlan id %u'.",
			  ev->path.vlan, rp_shell_word(netdev).s, ev->path.vlan);
	return true;
}

static bool cannot_receive_roce(const struct rp_evidence *ev)
{
	bool waited_in_vain = ev->roce_rx.in_vain || (ev->raw.nobody && ev->raw.looks_like_roce);

	if (rp_roce_rx_is_blocked(ev->roce_rx.way))
		return rp_no_roce_received(ev) || waited_in_vain;
	return rp_no_roce_received(ev) && sniffer_fault(&ev->roce_rx);
}

RP_RULE(rp_rule_rx_blind)
{
	const struct rp_roce_rx_evidence *roce_rx = &ev->roce_rx;
	const char *fault = sniffer_fault(roce_rx);
	struct rp_finding *finding;

	if (!cannot_receive_roce(ev))
		return false;
	finding = rp_report_add_finding(
		report, RP_CAUSE_RX_BLIND, RP_LIKELY,
		"%s keeps RoCE frames for its RDMA engine, so we cannot receive them on %s.",
		ev->port.nic.rdma_device, ev->port.name);
	rp_count_roce_requests(ev, finding);
	if (fault)
		rp_finding_cite(finding, "%s", fault);
	else if (roce_rx->way == RP_ROCE_RX_BLOCKED_REFUSED)
		rp_finding_cite(
			finding,
			"A sniffer could copy those frames, but the device refused one: %s.",
			roce_rx->refusal);
	else if (roce_rx->way == RP_ROCE_RX_BLOCKED_BUSY)
		rp_finding_cite(finding,
				"A sniffer could copy those frames, but it would also copy all "
				"other traffic. The port carries %" PRIu64
				" frames a second. Above %d, rdmapkt starts a sniffer only if you "
				"ask for one.",
				roce_rx->frames_per_second, RP_BUSY_FRAMES_PER_SECOND);
	if (rp_roce_requests(ev))
		rp_finding_cite(finding, "We received no answer to %s.",
				rp_phrase_count(rp_roce_requests(ev), "request").s);
	if (roce_rx->way != RP_ROCE_RX_BLOCKED_BUSY)
		rp_finding_cite(finding, SILENCE_PROVES_NOTHING);
	advise_blocked(ev, finding);
	return true;
}

RP_RULE(rp_rule_sniffer_overrun)
{
	const struct rp_operation_evidence *op = &ev->operation;
	bool ended_with_nak =
		op->outcome == RP_OPERATION_REFUSED || op->outcome == RP_OPERATION_NOT_READY;
	bool answers_are_missing = ev->qp.silent || op->resends > op->rnr_naks ||
				   op->outcome == RP_OPERATION_TIMED_OUT;
	struct rp_finding *finding;

	if (!ev->roce_rx.dropped || ended_with_nak || !answers_are_missing)
		return false;
	/* If the unanswered frames were counted, rp_rule_rx_overrun() judges them. */
	if (ev->stream.unanswered)
		return false;
	finding = rp_report_add_finding(report, RP_CAUSE_RX_OVERRUN, RP_LIKELY,
					"Answers are missing, and the sniffer could not keep up.");
	rp_finding_cite(finding,
			"The sniffer dropped %s. It copies all traffic on the port, so this count "
			"includes other traffic.",
			rp_phrase_count(ev->roce_rx.dropped, "frame").s);
	rp_finding_cite(finding, "Loss on the wire would look the same. A test on a quiet port "
				 "tells the two apart.");
	rp_finding_advise(finding, "Lower the rate, or repeat when the port is quieter.");
	return true;
}

void rp_add_roce_rx_notes(const struct rp_evidence *ev, struct rp_report *report)
{
	if (ev->roce_rx.way == RP_ROCE_RX_SNIFFER)
		rp_report_note(report, "sniffer",
			       "Answers were received through a sniffer on %s. Every time and rate "
			       "shown includes the cost of its copying.",
			       ev->port.nic.rdma_device);
	if (ev->roce_rx.unsteered)
		rp_report_note(
			report, "unsteered",
			"The NIC did not steer %" PRIu64
			" of our frames to DPDK. They came through the kernel, which is slower.",
			ev->roce_rx.unsteered);
}
