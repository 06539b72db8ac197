/* Faults of this host and its port. They are never blamed on the wire. */
#include "verdict/rules.h"

RP_RULE(rp_rule_no_capability)
{
	struct rp_finding *finding;

	if (!ev->port.lacks_net_raw)
		return false;
	finding = rp_report_find(report, RP_CAUSE_NO_CAPABILITY, RP_PROVEN,
				 "opening %s needs CAP_NET_RAW", ev->port.name);
	rp_finding_cite(finding, "this process does not have that capability");
	rp_finding_advise(finding, "Run it with sudo, or try it without a port: --loopback.");
	return true;
}

RP_RULE(rp_rule_link_down)
{
	struct rp_finding *finding;

	if (!ev->port.link_down)
		return false;
	finding = rp_report_find(report, RP_CAUSE_LINK_DOWN, RP_PROVEN, "%s has no link",
				 ev->port.name);
	rp_finding_cite(finding, "the port is down or has no carrier");
	rp_finding_advise(
		finding, "Bring it up (ip link set %s up), then check the cable and the other end.",
		ev->port.name);
	return true;
}

RP_RULE(rp_rule_gid_mismatch)
{
	const struct rp_exchange_evidence *exchange = &ev->exchange;
	struct rp_finding *finding;

	if (exchange->outcome != RP_EXCHANGE_GID_FAMILY)
		return false;
	finding = rp_report_find(report, RP_CAUSE_GID_MISMATCH, RP_PROVEN,
				 "we use an %s GID and the peer's QP an %s one",
				 rp_gid_family_name(&ev->path.sgid),
				 rp_gid_family_name(&exchange->peer_gid));
	rp_finding_cite(finding, "ours is %s; %s announced %s", rp_gid_text(&ev->path.sgid).s,
			exchange->server, rp_gid_text(&exchange->peer_gid).s);
	rp_finding_advise(finding,
			  "Start %s with -x and the index of %s, or aim at its GID with --dgid %s.",
			  exchange->server, rp_gid_text(&ev->path.dgid).s,
			  rp_gid_text(&exchange->peer_gid).s);
	return true;
}

RP_RULE(rp_rule_rx_blind)
{
	struct rp_finding *finding;

	if (!ev->port.deaf_to_roce || !rp_qp_never_answered(ev))
		return false;
	finding = rp_report_find(
		report, RP_CAUSE_RX_BLIND, RP_LIKELY,
		"%s is an RDMA NIC, which keeps incoming RoCE frames from software", ev->port.name);
	rp_finding_cite(finding, "none of %u requests drew an answer that we could hear",
			ev->qp.asked);
	rp_finding_cite(finding, "the peer may well have answered; silence here shows nothing");
	rp_finding_advise(finding, "Run from a port without RoCE: another NIC, or a function whose "
				   "devlink parameter enable_roce is false.");
	return true;
}

RP_RULE(rp_rule_rx_overrun)
{
	const struct rp_stream_evidence *stream = &ev->stream;
	struct rp_finding *finding;

	if (!stream->unanswered || !(stream->rx_dropped || stream->peer_rx_dropped))
		return false;
	finding =
		rp_report_find(report, RP_CAUSE_RX_OVERRUN, ev->port.shared ? RP_LIKELY : RP_PROVEN,
			       "frames arrived, and found a receive ring full");
	rp_finding_cite(finding,
			"the client's port dropped %" PRIu64 " frames and the server's %" PRIu64
			", and %" PRIu64 " are missing",
			stream->rx_dropped, stream->peer_rx_dropped, stream->unanswered);
	if (ev->port.shared)
		rp_finding_cite(finding,
				"the kernel's own traffic to that MAC counts among those drops");
	rp_finding_advise(finding, "Give that end an idle core (--cores), or lower the rate.");
	return true;
}

RP_RULE(rp_rule_tx_drop)
{
	struct rp_finding *finding;

	if (!ev->port.stalled && !(ev->port.tx_dropped && ev->stream.unanswered))
		return false;
	finding = rp_report_find(report, RP_CAUSE_TX_DROP, RP_PROVEN,
				 "%s did not send all that it was given", ev->port.name);
	rp_finding_cite(finding, "%" PRIu64 " frames never left this host", ev->port.tx_dropped);
	if (ev->port.stalled)
		rp_finding_cite(finding, "its transmit ring stayed full for a second");
	rp_finding_advise(finding, "Look for a pause storm (ethtool -S) or a link that flaps; on a "
				   "virtual port, check that its other end is running.");
	return true;
}
