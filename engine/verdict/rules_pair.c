/* Whether two ends that could each do RoCE agree with one another. */
#include "base/shell.h"
#include "verdict/host_rules.h"

/* The GID that an end has chosen; or else the one that an application there would end up with. */
struct offer {
	const char *host;
	const struct rp_host_port *port;
	const struct rp_host_gid *entry;
	const struct rp_host_netdev *netdev;
};

static struct offer offer_of(const struct rp_end *end)
{
	struct offer offer = { end->host->name, end->port, end->gid, NULL };
	const struct rp_host_port *port = end->port;

	/* Behind an embedded switch, RDMA is the subfunction's job. */
	if (port && !port->gid_slots)
		port = rp_subfunction_of(end->host, port);
	if (!offer.entry)
		offer.entry = rp_host_best_gid(end->host, port, &offer.port);
	if (offer.entry)
		offer.netdev = rp_host_netdev(end->host, offer.entry->netdev);
	return offer;
}

struct pair {
	struct offer ours, theirs;
	struct rp_phrase prefix;
};

static void cite_offer(struct rp_finding *finding, const char *which, const struct offer *offer)
{
	rp_finding_cite(finding, "%s, %s, has %s on %s.", which, offer->host,
			rp_host_gid_text(offer->entry).s, rp_host_port_text(offer->port).s);
}

/* Among several rails, a summary must say which one it is about. */
static struct rp_phrase rail_prefix(const struct rp_rail *rail)
{
	if (!rail->here.is_rail)
		return (struct rp_phrase){ "" };
	return rp_phrase("On the rail of %s: ", rp_host_port_text(rail->here.port).s);
}

static struct rp_finding *add_mismatch(struct rp_report *report, enum rp_confidence confidence,
				       const struct pair *pair, struct rp_phrase summary)
{
	struct rp_finding *finding = rp_report_add_finding(
		report, RP_CAUSE_GID_MISMATCH, confidence, "%s%s", pair->prefix.s, summary.s);

	cite_offer(finding, "This end", &pair->ours);
	cite_offer(finding, "The other end", &pair->theirs);
	return finding;
}

static void explain_scopes(const struct pair *pair, struct rp_report *report)
{
	const struct rp_gid *ours = &pair->ours.entry->gid;
	const struct rp_gid *theirs = &pair->theirs.entry->gid;
	const struct offer *to_change = &pair->ours;
	const struct offer *to_keep = &pair->theirs;
	struct rp_phrase summary = rp_phrase("This end's GID is %s, but the other end's is %s.",
					     rp_gid_scope_name(ours), rp_gid_scope_name(theirs));
	struct rp_finding *finding = add_mismatch(report, RP_PROVEN, pair, summary);

	if (rp_gid_is_link_local(theirs)) {
		to_change = &pair->theirs;
		to_keep = &pair->ours;
	}
	rp_finding_cite(finding, "A QP needs two GIDs of the same kind. perftest reports this as "
				 "'Incompatibility issue with GID types'.");
	rp_finding_advise(finding,
			  "On %s, use an %s GID. If %s has none, give %s such an address. On %s, "
			  "keep '-d %s -x %u'.",
			  to_change->host, rp_gid_scope_name(&to_keep->entry->gid),
			  to_change->port->device, to_change->entry->netdev, to_keep->host,
			  rp_shell_word(to_keep->port->device).s, to_keep->entry->index);
}

static void explain_versions(const struct pair *pair, struct rp_report *report)
{
	struct rp_phrase summary =
		rp_phrase("This end uses RoCEv%u, but the other end uses RoCEv%u.",
			  pair->ours.entry->version, pair->theirs.entry->version);
	struct rp_finding *finding = add_mismatch(report, RP_PROVEN, pair, summary);

	rp_finding_advise(finding, "Choose a GID of the same version at both ends. Prefer RoCEv2 "
				   "if both devices have it.");
}

static struct rp_phrase vlan_text(const struct rp_host_netdev *netdev)
{
	if (netdev->vlan.set)
		return rp_phrase("on VLAN %" PRIu64, netdev->vlan.value);
	return rp_phrase("untagged");
}

static bool vlans_differ(const struct rp_rail *rail, const struct pair *pair)
{
	const struct rp_host_route *route = rail->here.own_route;
	bool is_routed = route && !rp_gid_is_zero(&route->gateway);

	if (!rail->here.gid || !rail->there.gid || is_routed)
		return false;
	return pair->ours.netdev->vlan.value != pair->theirs.netdev->vlan.value;
}

static void explain_vlans(const struct pair *pair, struct rp_report *report)
{
	struct rp_phrase summary = rp_phrase(
		"This end is %s, and the other end is %s. There is no router between them.",
		vlan_text(pair->ours.netdev).s, vlan_text(pair->theirs.netdev).s);
	struct rp_finding *finding = add_mismatch(report, RP_LIKELY, pair, summary);

	rp_finding_cite(finding, "This is harmless if a switch adds or translates the tag. In that "
				 "case, ping works between these two addresses.");
	rp_finding_advise(finding, "Put both addresses on the same VLAN.");
}

/* The user has named the peer by an address that is not on its RDMA interface. */
static bool peer_address_is_wrong(const struct rp_rail *rail)
{
	const struct rp_gid *peer = &rail->here.question.peer;
	const struct rp_host_netdev *owner = rp_host_owner(rail->there.host, peer);

	if (!owner || !rail->there.gid || rp_gid_equal(peer, &rail->there.gid->gid))
		return false;
	return strcmp(owner->name, rail->there.gid->netdev) != 0;
}

static void explain_peer_address(const struct rp_rail *rail, const struct pair *pair,
				 struct rp_report *report)
{
	const struct rp_gid *peer = &rail->here.question.peer;
	const struct rp_host_netdev *owner = rp_host_owner(rail->there.host, peer);
	struct rp_phrase summary =
		rp_phrase("The other end has %s on %s, but its RDMA traffic to us uses %s.",
			  rp_gid_text(peer).s, owner->name, rail->there.gid->netdev);
	struct rp_finding *finding = add_mismatch(report, RP_PROVEN, pair, summary);

	rp_finding_advise(finding, "Use %s as the peer's address.",
			  rp_gid_text(&rail->there.gid->gid).s);
}

/* A host may be compared with its own snapshot. */
static bool have_one_address(const struct pair *pair)
{
	const struct rp_gid *ours = &pair->ours.entry->gid;

	return rp_gid_is_configured(ours) && rp_gid_equal(ours, &pair->theirs.entry->gid) &&
	       strcmp(pair->ours.host, pair->theirs.host) != 0;
}

static void explain_one_address(const struct pair *pair, struct rp_report *report)
{
	struct rp_finding *finding = rp_report_add_finding(
		report, RP_CAUSE_DUPLICATE_ADDRESS, RP_PROVEN, "%sBoth ends have the address %s.",
		pair->prefix.s, rp_gid_text(&pair->ours.entry->gid).s);

	cite_offer(finding, "This end", &pair->ours);
	cite_offer(finding, "The other end", &pair->theirs);
	rp_finding_advise(finding, "Give one of the two hosts another address.");
}

RP_RAIL_RULE(rp_rule_pair_gids)
{
	struct pair pair;

	if (rp_report_finding(report, RP_CAUSE_GID_MISMATCH))
		return false;
	pair.prefix = rail_prefix(rail);
	pair.ours = offer_of(&rail->here);
	pair.theirs = offer_of(&rail->there);
	if (!pair.ours.entry || !pair.theirs.entry)
		return false;
	if (have_one_address(&pair))
		explain_one_address(&pair, report);
	else if (!rp_gid_same_scope(&pair.ours.entry->gid, &pair.theirs.entry->gid))
		explain_scopes(&pair, report);
	else if (pair.ours.entry->version != pair.theirs.entry->version)
		explain_versions(&pair, report);
	else if (peer_address_is_wrong(rail))
		explain_peer_address(rail, &pair, report);
	else if (vlans_differ(rail, &pair))
		explain_vlans(&pair, report);
	else
		return false;
	return true;
}

/* A pod sees only its macvlan, and not the port's own interface. */
static const struct rp_host_netdev *netdev_of(const struct rp_end *end)
{
	if (end->port->netdev[0])
		return rp_host_netdev(end->host, end->port->netdev);
	return rp_host_netdev(end->host, end->gid->netdev);
}

RP_RAIL_RULE(rp_rule_pair_mtu)
{
	const struct rp_host_port *ours = rail->here.port;
	const struct rp_host_port *theirs = rail->there.port;
	const struct rp_host_netdev *our_netdev, *their_netdev;
	struct rp_finding *finding;

	if (!rail->here.gid || !rail->there.gid)
		return false;
	if (!ours->active_mtu || !theirs->active_mtu || ours->active_mtu == theirs->active_mtu)
		return false;
	our_netdev = netdev_of(&rail->here);
	their_netdev = netdev_of(&rail->there);
	finding = rp_report_add_finding(report, RP_CAUSE_PMTU_MISMATCH, RP_LIKELY,
					"%sThis end's RoCE MTU is %u, but the other end's is %u.",
					rail_prefix(rail).s, ours->active_mtu, theirs->active_mtu);
	rp_finding_cite(finding, "At this end, %s has MTU %u. At the other end, %s has MTU %u.",
			our_netdev->name, our_netdev->mtu, their_netdev->name, their_netdev->mtu);
	rp_finding_cite(finding,
			"perftest uses the smaller MTU at both ends, so it works. An application "
			"that uses each end's own MTU fails on its first large message.");
	rp_finding_advise(
		finding,
		"Give both interfaces the same MTU, or make the application use path MTU %" PRIu64
		" at both ends.",
		rp_min(ours->active_mtu, theirs->active_mtu));
	return true;
}
