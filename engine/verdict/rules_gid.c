/* Whether one end has a GID, and whether that is the right one. */
#include "base/shell.h"
#include "evidence/routing.h"
#include "verdict/host_rules.h"

#define ADDRESS_REMEDY "Give the interface an address with 'ip address add ADDRESS/PREFIX dev %s'."

RP_END_RULE(rp_rule_standby)
{
	const struct rp_host_port *active;
	const struct rp_host_gid *entry;
	struct rp_finding *finding;

	if (!end->port || end->port->fabric != RP_ROCE)
		return false;
	active = rp_host_active_member(end->host, end->port);
	if (!active)
		return false;
	entry = rp_host_best_gid(end->host, active, NULL);
	if (!entry)
		return false;
	finding = rp_report_add_finding(
		report, RP_CAUSE_NO_GID, RP_PROVEN,
		"%s is a standby member of the bond %s, so it has no GID for the bond's address.",
		rp_host_port_text(end->port).s, rp_host_bond(end->host, end->port)->name);
	rp_finding_cite(finding, "%s has the GID %s.", rp_host_port_text(active).s,
			rp_host_gid_text(entry).s);
	rp_finding_cite(finding, "The kernel gives a bond's GIDs only to its active member, and "
				 "moves them when the bond fails over.");
	rp_finding_advise(finding, "Use %s, with '-d %s -i %u -x %u'.", active->device,
			  rp_shell_word(active->device).s, active->number, entry->index);
	return true;
}

/* A port without an address is judged as a rail only if something is going to use it. */
RP_END_RULE(rp_rule_no_address)
{
	const struct rp_host_port *port = end->port;
	const struct rp_host_gid *best;
	struct rp_finding *finding;
	const char *netdev;

	if (!end->is_rail || !port || !rp_port_could_be_rail(end->host, port))
		return false;
	if (!rp_host_port_active(port) || rp_port_has_address(port) ||
	    !rp_host_has_address(end->host))
		return false;
	best = rp_host_best_gid(end->host, port, NULL);
	netdev = best ? best->netdev : port->netdev;
	finding = rp_report_add_finding(report, RP_CAUSE_NO_GID, RP_LIKELY,
					"%s is active, but its interface %s has no address.",
					rp_host_port_text(port).s, netdev);
	if (best)
		rp_finding_cite(finding, "Its best GID is the link-local %s.",
				rp_gid_text(&best->gid).s);
	rp_finding_cite(finding, "A QP on this port cannot reach a peer's configured address. This "
				 "is harmless if no job uses the port.");
	rp_finding_advise(finding, ADDRESS_REMEDY " Or leave the port out of the job's devices.",
			  rp_shell_word(netdev).s);
	return true;
}

static void advise_index(const struct rp_end *end, const struct rp_host_gid *better,
			 struct rp_finding *finding)
{
	const char *remark = "";

	if (end->index_is_jobs || end->is_rail)
		remark = " If no index is right on every rail, unset NCCL_IB_GID_INDEX. From "
			 "version 2.21 on, NCCL then finds the GID of each port itself.";
	rp_finding_advise(finding, "On %s, use %s.%s", rp_host_port_text(end->port).s,
			  rp_host_gid_text(better).s, remark);
}

static struct rp_phrase wanted_gid_text(const struct rp_end *end, const char *netdev)
{
	if (end->question.gid_index.set)
		return rp_phrase("GID at index %" PRIu64, end->question.gid_index.value);
	if (rp_end_has_peer(end))
		return rp_phrase("%s GID on %s", rp_gid_scope_name(&end->question.peer), netdev);
	return rp_phrase("GID");
}

RP_END_RULE(rp_rule_no_gid)
{
	const struct rp_host_gid *best;
	struct rp_finding *finding;
	const char *netdev;

	if (!end->port || end->gid || end->port->fabric != RP_ROCE)
		return false;
	best = rp_host_best_gid(end->host, end->port, NULL);
	netdev = end->port->netdev;
	if (end->own_route)
		netdev = end->own_route->netdev;
	else if (best && !netdev[0])
		netdev = best->netdev;
	finding = rp_report_add_finding(report, RP_CAUSE_NO_GID, RP_PROVEN, "%s has no %s.",
					rp_host_port_text(end->port).s,
					wanted_gid_text(end, netdev).s);
	if (best)
		rp_finding_cite(finding, "Its best GID is %s.", rp_host_gid_text(best).s);
	if (end->question.gid_index.set && rp_port_gid_at(end->port, end->question.gid_index.value))
		rp_finding_cite(finding,
				"The GID at that index belongs to another network namespace.");
	rp_finding_cite(finding, "Each IP address of the interface becomes a GID. The indexes "
				 "change when addresses are added or removed.");
	if (end->question.gid_index.set && rp_end_default_gid(end))
		advise_index(end, rp_end_default_gid(end), finding);
	else
		rp_finding_advise(finding, ADDRESS_REMEDY, rp_shell_word(netdev).s);
	return true;
}

/* Why the chosen GID cannot reach the peer. The text is empty if it can. */
static struct rp_phrase why_gid_is_unfit(const struct rp_end *end)
{
	const struct rp_host_route *route = end->own_route;
	const struct rp_host_gid *entry = end->gid;

	if (!rp_gid_same_scope(&entry->gid, &end->question.peer))
		return rp_phrase("The peer's address is %s.",
				 rp_gid_scope_name(&end->question.peer));
	if (route && strcmp(entry->netdev, route->netdev) != 0)
		return rp_phrase("The GID is on %s, but the route takes %s.", entry->netdev,
				 route->netdev);
	if (route && !rp_route_from(end->host, &end->question.peer, &entry->gid, entry->netdev))
		return rp_phrase("The policy rules give that source address no route to the peer.");
	if (route && entry->version == 1 && !rp_gid_is_zero(&route->gateway))
		return rp_phrase("RoCEv1 cannot cross the router %s.",
				 rp_gid_text(&route->gateway).s);
	return (struct rp_phrase){ "" };
}

RP_END_RULE(rp_rule_unfit_gid)
{
	const struct rp_host_gid *better;
	struct rp_finding *finding;
	struct rp_phrase why;

	if (!end->gid || !rp_end_has_peer(end))
		return false;
	why = why_gid_is_unfit(end);
	if (!why.s[0])
		return false;
	finding = rp_report_add_finding(report, RP_CAUSE_GID_MISMATCH, RP_PROVEN,
					"The GID %s cannot reach %s.", rp_host_gid_text(end->gid).s,
					rp_gid_text(&end->question.peer).s);
	rp_finding_cite(finding, "%s", why.s);
	better = rp_end_default_gid(end);
	if (better && better != end->gid)
		advise_index(end, better, finding);
	else
		rp_finding_advise(finding,
				  "%s needs a RoCEv2 GID of the same kind as the peer's. Add such "
				  "an address to %s.",
				  end->port->device, end->gid->netdev);
	return true;
}

/* Another rail on which the same index is a better kind of GID, which @end has elsewhere. */
static const struct rp_host_port *find_better_rail(const struct rp_end *end,
						   const struct rp_host_gid *best)
{
	RP_EACH(port, end->host->ports) {
		const struct rp_host_gid *entry = rp_port_gid_at(port, end->gid->index);

		if (entry && entry->netdev[0] && rp_host_port_active(port) &&
		    rp_gid_rank(entry) == rp_gid_rank(best))
			return port;
	}
	return NULL;
}

/* Why a GID may not work where @best does; or NULL. */
static const char *drawback(const struct rp_host_gid *entry, const struct rp_host_gid *best)
{
	if (!rp_gid_is_configured(&entry->gid) && rp_gid_is_configured(&best->gid))
		return "A link-local GID cannot cross a router, or reach a peer's configured "
		       "address.";
	if (entry->version < best->version)
		return "RoCEv1 cannot cross a router, or reach a peer that uses RoCEv2.";
	return NULL;
}

RP_END_RULE(rp_rule_wrong_index)
{
	const struct rp_host_port *other = NULL;
	const struct rp_host_gid *best;
	struct rp_finding *finding;
	const char *why = NULL;

	if (!end->gid || !end->question.gid_index.set)
		return false;
	best = rp_host_best_gid(end->host, end->port, NULL);
	if (rp_gid_rank(end->gid) >= rp_gid_rank(best))
		return false;
	if (end->is_rail)
		other = find_better_rail(end, best);
	/* With a peer, the route has shown whether this GID reaches it. */
	if (other || !rp_end_has_peer(end) || (end->index_is_jobs && !end->is_rail))
		why = drawback(end->gid, best);
	if (!other && !why)
		return false;
	finding = rp_report_add_finding(report, RP_CAUSE_GID_MISMATCH, RP_LIKELY,
					"On %s, index %u is not the %s RoCEv%u GID.",
					rp_host_port_text(end->port).s, end->gid->index,
					rp_gid_scope_name(&best->gid), best->version);
	rp_finding_cite(finding, "That GID is %s.", rp_host_gid_text(end->gid).s);
	if (other)
		rp_finding_cite(finding, "%s has %s.", rp_host_port_text(other).s,
				rp_host_gid_text(rp_port_gid_at(other, end->gid->index)).s);
	if (why)
		rp_finding_cite(finding, "%s", why);
	rp_finding_cite(finding, "This is harmless only if every peer uses the same kind of GID, "
				 "and the fabric carries it.");
	advise_index(end, best, finding);
	return true;
}
