/* Faults of this host and its port. They are never blamed on the wire. */
#include "base/shell.h"
#include "verdict/rules.h"

static void explain_net_raw(const struct rp_port_evidence *port, struct rp_report *report)
{
	struct rp_finding *finding =
		rp_report_add_finding(report, RP_CAUSE_NO_CAPABILITY, RP_PROVEN,
				      "Opening %s needs CAP_NET_RAW.", port->name);
	const char *alternative = "--loopback needs no port and no privileges.";

	rp_finding_cite(finding, "This process does not have that capability.");
	if (port->nic.rdma_device[0]) {
		rp_finding_cite(finding, "ping and RC QPs work without it, but raw_ethernet_lat "
					 "fails with 'Unable to create QP'.");
		alternative = "For ping, diag and serve, --driver verbs needs no privileges.";
	}
	rp_finding_advise(finding,
			  "Run rdmapkt with sudo, by its full path if sudo does not find it. In a "
			  "container, add '--cap-add NET_RAW'. %s",
			  alternative);
}

RP_RULE(rp_rule_no_capability)
{
	if (ev->port.lacks_net_raw) {
		explain_net_raw(&ev->port, report);
		return true;
	}
	if (ev->port.access == RP_ACCESS_OK)
		return false;
	rp_explain_access(ev->port.access, ev->port.name, ev->port.device_file, report);
	return true;
}

RP_RULE(rp_rule_port_memlock)
{
	struct rp_finding *finding;

	if (ev->port.must_lock_bytes <= ev->port.may_lock_bytes)
		return false;
	finding = rp_report_add_finding(report, RP_CAUSE_MEMLOCK, RP_PROVEN,
					"%s needs %s of locked memory.", ev->port.name,
					rp_phrase_bytes(ev->port.must_lock_bytes).s);
	rp_finding_cite(finding,
			"This process may lock only %s (ulimit -l), and lacks CAP_IPC_LOCK.",
			rp_phrase_bytes(ev->port.may_lock_bytes).s);
	rp_finding_advise(finding, RP_MEMLOCK_REMEDY);
	return true;
}

static struct rp_phrase link_up_commands(const struct rp_port_evidence *port)
{
	bool is_vlan = strcmp(port->nic.netdev, port->name) != 0;

	if (is_vlan)
		return rp_phrase("ip link set %s up; ip link set %s up",
				 rp_shell_word(port->nic.netdev).s, rp_shell_word(port->name).s);
	return rp_phrase("ip link set %s up", rp_shell_word(port->name).s);
}

RP_RULE(rp_rule_link_down)
{
	struct rp_finding *finding;

	if (!ev->port.link_down)
		return false;
	if (ev->capture_summary) {
		finding = rp_report_add_finding(report, RP_CAUSE_LINK_DOWN, RP_PROVEN,
						"%s lost its link during the capture.",
						ev->port.name);
		rp_finding_cite(finding, "The port was down or had no carrier.");
	} else {
		finding = rp_report_add_finding(report, RP_CAUSE_LINK_DOWN, RP_PROVEN,
						"%s has no link.", ev->port.name);
		rp_finding_cite(finding, "The port is down or has no carrier.");
	}
	if (ev->port.nic.netdev[0])
		rp_finding_advise(
			finding,
			"Bring the port up with '%s'. Then check the cable and the other end.",
			link_up_commands(&ev->port).s);
	else
		rp_finding_advise(finding, "Check the cable and the other end.");
	return true;
}

RP_RULE(rp_rule_gid_mismatch)
{
	const struct rp_exchange_evidence *exchange = &ev->exchange;
	struct rp_finding *finding;

	if (exchange->outcome != RP_EXCHANGE_GID_FAMILY)
		return false;
	finding = rp_report_add_finding(report, RP_CAUSE_GID_MISMATCH, RP_PROVEN,
					"We use an %s GID, but the peer's QP uses an %s GID.",
					rp_gid_family_name(&ev->path.sgid),
					rp_gid_family_name(&exchange->peer_gid));
	rp_finding_cite(finding, "Our GID is %s, and %s announced %s.",
			rp_gid_text(&ev->path.sgid).s, exchange->server,
			rp_gid_text(&exchange->peer_gid).s);
	rp_finding_advise(finding,
			  "Start %s with -x and the GID index of %s. Or use the GID that it "
			  "announced, with '--dgid %s'.",
			  exchange->server, rp_gid_text(&ev->path.dgid).s,
			  rp_gid_text(&exchange->peer_gid).s);
	return true;
}

#define SNIFFER_DROPS                                                                              \
	"The sniffer copies all traffic on the port, so those drops may include other traffic."

static void explain_full_ring(const struct rp_evidence *ev, struct rp_report *report)
{
	const struct rp_stream_evidence *stream = &ev->stream;
	bool only_our_frames = !ev->port.shared && !ev->roce_rx.dropped;
	struct rp_finding *finding = rp_report_add_finding(
		report, RP_CAUSE_RX_OVERRUN, rp_proven_if(only_our_frames),
		"Frames arrived, but were dropped because a receive ring was full.");

	rp_finding_count(finding, stream->sent, stream->unanswered);
	rp_finding_cite(finding,
			"The client's port dropped %s, and the server's port dropped %" PRIu64
			". The test lost %s.",
			rp_phrase_count(stream->rx_dropped, "frame").s, stream->peer_rx_dropped,
			rp_phrase_count(stream->unanswered, "frame").s);
	if (ev->roce_rx.dropped)
		rp_finding_cite(finding, SNIFFER_DROPS);
	else if (ev->port.shared)
		rp_finding_cite(finding,
				"Those drops may include the kernel's own traffic to that MAC.");
	rp_finding_advise(
		finding,
		"Give the end that drops frames an idle core (--cores), or lower the rate.");
}

static void explain_full_nic(const struct rp_evidence *ev, struct rp_report *report)
{
	struct rp_finding *finding = rp_report_add_finding(
		report, RP_CAUSE_RX_OVERRUN, RP_LIKELY,
		"Frames arrived, but were dropped because our NIC's buffer was full.");

	rp_finding_count(finding, ev->stream.sent, ev->stream.unanswered);
	rp_finding_cite(finding, "The test lost %s.",
			rp_phrase_count(ev->stream.unanswered, "frame").s);
	if (ev->roce_rx.dropped)
		rp_finding_cite(finding, SNIFFER_DROPS);
	else
		rp_finding_cite(finding, "The NIC's drops may include other traffic on that port.");
	rp_finding_advise(finding, "Check the NIC's PCIe link ('lspci -vv') and PFC for this "
				   "class, or lower the rate.");
}

RP_RULE(rp_rule_rx_overrun)
{
	const struct rp_stream_evidence *stream = &ev->stream;
	bool lost_towards_us = ev->raw.serving || stream->unanswered > stream->forward;

	if (!stream->unanswered)
		return false;
	if (stream->rx_dropped || stream->peer_rx_dropped) {
		explain_full_ring(ev, report);
		return true;
	}
	if (lost_towards_us && 2 * rp_nic_discards(ev) >= stream->unanswered) {
		explain_full_nic(ev, report);
		return true;
	}
	return false;
}

RP_RULE(rp_rule_unsent_probes)
{
	const struct rp_experiment_evidence *experiments = &ev->experiments;
	uint32_t unsent = experiments->unsent + experiments->unsent_by_peer;
	struct rp_finding *finding;

	if (unsent < RP_LOSS_THRESHOLD)
		return false;
	finding = rp_report_add_finding(report, RP_CAUSE_TX_DROP, RP_PROVEN,
					"%s kernel did not send all the probes that it was given, "
					"so the test is incomplete.",
					experiments->unsent ? "This host's" : "The peer's");
	rp_finding_count(finding, experiments->of->sent, unsent);
	if (experiments->unsent)
		rp_finding_cite(finding, "Our UDP socket refused %s (%s).",
				rp_phrase_count(experiments->unsent, "probe").s,
				strerror(experiments->send_error));
	if (experiments->unsent_by_peer)
		rp_finding_cite(finding, "The server's UDP socket refused %s.",
				rp_phrase_count(experiments->unsent_by_peer, "answer").s);
	rp_finding_cite(finding,
			"RDMA bypasses the kernel, so applications may not have this fault.");
	rp_finding_advise(
		finding,
		"On that host, check the firewall, the size of the conntrack table, and the "
		"drops that 'tc -s qdisc' shows.");
	return true;
}

RP_RULE(rp_rule_tx_drop)
{
	bool explains_loss = ev->port.tx_dropped && ev->stream.unanswered;
	struct rp_finding *finding;

	if (!ev->port.stalled && !explains_loss)
		return false;
	finding = rp_report_add_finding(report, RP_CAUSE_TX_DROP, RP_PROVEN,
					"%s did not send all the frames that it was given.",
					ev->port.name);
	if (explains_loss)
		rp_finding_count(finding, ev->stream.sent,
				 rp_min(ev->port.tx_dropped, ev->stream.unanswered));
	rp_finding_cite(finding, "%s never left this host.",
			rp_phrase_count(ev->port.tx_dropped, "frame").s);
	if (ev->port.stalled)
		rp_finding_cite(finding, "The port's transmit ring stayed full for a second.");
	rp_finding_advise(finding, "Look for a pause storm ('ethtool -S') or a link that flaps. On "
				   "a virtual port, check that the other end is running.");
	return true;
}
