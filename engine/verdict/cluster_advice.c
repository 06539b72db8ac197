/* The next step for a fault of the wire. */
#include "base/shell.h"
#include "verdict/cluster_wire.h"
#include "wire/path.h"

#define NAMES_PATH_MAX 64 /* a longer one would push the end out of the sentence */

/* The worst flow, or NULL. */
static const struct rp_cluster_flow *worst_flow(const struct rp_cluster *cluster,
						const struct rp_cluster_fault *fault)
{
	if (!fault->sample_count)
		return NULL;
	return &cluster->flows.at[fault->sample[0]];
}

/* The options with which serve opens @nic. On an RDMA device, it then needs no root. */
static struct rp_phrase serve_options(const struct rp_cluster *cluster, uint32_t nic)
{
	const struct rp_nic *it = &cluster->nics.at[nic].is;

	if (it->netdev[0] && !it->device[0])
		return rp_phrase("-d %s", rp_nic_words(cluster, nic).netdev.s);
	return rp_phrase("--driver verbs --sgid %s", rp_gid_text(&it->address).s);
}

/* Containers may all have one host name, and then the address tells them apart. */
static struct rp_phrase place_of(const struct rp_cluster *cluster, uint32_t nic, uint32_t other)
{
	const struct rp_cluster_nic *it = &cluster->nics.at[nic];
	uint32_t other_host = cluster->nics.at[other].host;
	struct rp_phrase name = rp_host_label(cluster, it->host);

	if (it->host != other_host && !strcmp(name.s, rp_host_label(cluster, other_host).s))
		return rp_phrase("the host with %s", rp_gid_text(&it->is.address).s);
	return name;
}

/* How to look at the worst flow alone, as in "run 'rdmapkt trace ...' on n1". */
static struct rp_phrase command_text(const struct rp_cluster *cluster,
				     const struct rp_cluster_fault *fault, const char *command)
{
	const struct rp_cluster_flow *flow = worst_flow(cluster, fault);
	unsigned int dscp = cluster->settings.traffic_class >> 2;
	const char *names = cluster->settings.names_file;
	struct rp_phrase options = { "" };
	struct rp_nic_words sender;

	if (!flow)
		return rp_phrase("run 'rdmapkt %s' between two of the hosts", command);
	sender = rp_nic_words(cluster, flow->from);
	if (dscp)
		options = rp_phrase(" --dscp %u", dscp);
	if (names && strlen(rp_shell_word(names).s) <= NAMES_PATH_MAX)
		options = rp_phrase("%s --names %s", options.s, rp_shell_word(names).s);
	if (flow->sport)
		options = rp_phrase("%s --sport %u", options.s, flow->sport);
	return rp_phrase("start 'rdmapkt serve %s' on %s, and run 'rdmapkt %s -d %s%s %s' on %s",
			 serve_options(cluster, flow->to).s,
			 place_of(cluster, flow->to, flow->from).s, command, sender.device.s,
			 options.s, rp_gid_text(&cluster->nics.at[flow->to].is.address).s,
			 place_of(cluster, flow->from, flow->to).s);
}

static uint32_t needed_mtu(const struct rp_cluster *cluster, const struct rp_cluster_fault *fault)
{
	const struct rp_cluster_flow *flow = worst_flow(cluster, fault);
	const struct rp_cluster_nic *sender;
	uint32_t roce_mtu = 0;

	if (!flow)
		return rp_mtu_for(&(struct rp_gid){ 0 }, RP_PMTU_MAX);
	for (unsigned int i = 0; i < fault->sample_count; i++) {
		sender = &cluster->nics.at[cluster->flows.at[fault->sample[i]].from];
		roce_mtu = (uint32_t)rp_max(roce_mtu, sender->is.roce_mtu);
	}
	sender = &cluster->nics.at[flow->from];
	return rp_mtu_for(&sender->is.address, roce_mtu);
}

static const char *ports_text(const struct rp_cluster *cluster,
			      const struct rp_cluster_finding *finding)
{
	const struct rp_cluster_link *link = rp_fault_link(cluster, finding->fault);

	if (finding->router != RP_NO_INDEX)
		return "the ports of that switch";
	if (!link)
		return "the switch ports on the path";
	if (link->is_bundle || finding->links.count > 1u + (finding->return_fault != NULL))
		return "both ends of those links";
	if (finding->nic != RP_NO_INDEX)
		return "that NIC's switch port";
	return "both ends of that link";
}

static struct rp_phrase cable_remedy(const struct rp_cluster *cluster,
				     const struct rp_cluster_finding *finding)
{
	struct rp_nic_words words = rp_nic_words(cluster, finding->nic);

	if (finding->is.cause == RP_CAUSE_UNREACHABLE &&
	    !rp_nic_name(&cluster->nics.at[finding->nic].is)[0])
		return rp_phrase(
			"Check that %s is up, and run 'rdmapkt doctor' there. Then check the "
			"state, VLAN and ACLs of its switch port.",
			words.host.s);
	if (finding->is.cause == RP_CAUSE_UNREACHABLE)
		return rp_phrase("On %s, read 'ethtool %s', and check the routes and the firewall. "
				 "Then check the cable, and the state, VLAN and ACLs of its switch "
				 "port.",
				 words.host.s, words.netdev.s);
	return rp_phrase("Read the FCS and discard counters with 'ethtool -S %s' on %s, and on its "
			 "switch port. If FCS errors rise, reseat or replace the cable.",
			 words.netdev.s, words.host.s);
}

static struct rp_phrase remedy_text(const struct rp_cluster *cluster,
				    const struct rp_cluster_finding *finding)
{
	const struct rp_cluster_fault *fault = finding->fault;
	const char *ports = ports_text(cluster, finding);

	if (finding->is.cause == RP_CAUSE_REMARKED)
		return rp_phrase("On %s, trust DSCP and remove any policy that sets DSCP or ECN.",
				 ports);
	/* A watch knows the MTU of a NIC only from the last report of its task. */
	if (finding->is.cause == RP_CAUSE_PATH_MTU && finding->nic != RP_NO_INDEX &&
	    cluster->settings.is_endless && !cluster->settings.from_one_host)
		return rp_phrase(
			"The NIC and its switch port both need an MTU of %u or more. Raise "
			"the one that is too small.",
			needed_mtu(cluster, fault));
	if (finding->is.cause == RP_CAUSE_PATH_MTU)
		return rp_phrase("Raise the MTU of %s to %u or more.", ports,
				 needed_mtu(cluster, fault));
	if (finding->is.cause == RP_CAUSE_ROCE_FILTERED)
		return rp_phrase("Run 'rdmapkt doctor' on a peer. Then allow UDP port 4791 in both "
				 "directions.");
	if (finding->nic != RP_NO_INDEX)
		return cable_remedy(cluster, finding);
	if (finding->is.cause == RP_CAUSE_UNREACHABLE)
		return rp_phrase(
			"Check the routes between the NICs, and allow UDP port 4791 on the "
			"hosts and switches.");
	if (finding->router != RP_NO_INDEX)
		return rp_phrase(
			"Read the log of that switch, and the discard counters of its ports. "
			"Take it out of the routes until it is repaired.");
	if (rp_loses_all(fault) || rp_loses_all(finding->return_fault))
		return rp_phrase("Check the state, the routes and the ACLs at %s.", ports);
	return rp_phrase("Read the state and the FCS and discard counters of %s.", ports);
}

static struct rp_phrase route_step(const struct rp_cluster *cluster,
				   const struct rp_cluster_finding *finding)
{
	const struct rp_cluster_flow *flow = worst_flow(cluster, finding->fault);
	struct rp_nic_words words = rp_nic_words(cluster, finding->nic);

	return rp_phrase("On %s, run 'ip route get %s from %s'. If it shows a route over %s, check "
			 "the firewall there, and then the cable and its switch port.",
			 words.host.s, rp_gid_text(&cluster->nics.at[flow->to].is.address).s,
			 rp_gid_text(&cluster->nics.at[finding->nic].is.address).s, words.netdev.s);
}

static struct rp_phrase flap_step(const struct rp_cluster *cluster,
				  const struct rp_cluster_finding *finding)
{
	struct rp_nic_words words;

	if (finding->nic == RP_NO_INDEX)
		return rp_phrase("Read the flap counters of %s, and the switches' logs for the "
				 "time of the check. Then repeat the check.",
				 ports_text(cluster, finding));
	words = rp_nic_words(cluster, finding->nic);
	return rp_phrase(
		"On %s, read the carrier changes in 'ip -s -s link show %s', and 'dmesg -T'. Read "
		"the flap counter and the log of its switch port too. Then repeat the check.",
		words.host.s, words.netdev.s);
}

/* What to do before the usual remedy; or nothing. */
static struct rp_phrase first_step(const struct rp_cluster *cluster,
				   const struct rp_cluster_finding *finding)
{
	uint32_t swapped = rp_swapped_with(cluster, finding);
	uint32_t own = rp_only_own_nic(cluster, finding);

	if (swapped != RP_NO_INDEX)
		return rp_phrase("Check that the cables of %s and %s are not swapped. ",
				 rp_nic_label(cluster, finding->nic).s,
				 rp_nic_label(cluster, swapped).s);
	if (own != RP_NO_INDEX)
		return rp_phrase("Begin with this host's cable and leaf: read 'ethtool -S %s' "
				 "here, and repeat the check from a host on another leaf. ",
				 rp_nic_words(cluster, own).netdev.s);
	return (struct rp_phrase){ "" };
}

static void advise_by_site(const struct rp_cluster *cluster, struct rp_cluster_finding *finding)
{
	const struct rp_cluster_fault *fault = finding->fault;
	const struct rp_cluster_link *link = rp_fault_link(cluster, fault);
	struct rp_phrase remedy =
		rp_phrase("%s%s", first_step(cluster, finding).s, remedy_text(cluster, finding).s);

	if (fault->site.kind == RP_EVERYWHERE)
		rp_finding_advise(&finding->is, "%s To look at one pair, %s.", remedy.s,
				  command_text(cluster, fault, "diag").s);
	else if (fault->site.kind == RP_AT_FLOWS)
		rp_finding_advise(&finding->is, "To follow the worst flow, %s. %s",
				  command_text(cluster, fault, "trace").s, remedy.s);
	else if (finding->alternatives.count && finding->is.confidence == RP_LIKELY)
		rp_finding_advise(&finding->is, "To tell those places apart, %s. %s",
				  command_text(cluster, fault, "trace").s, remedy.s);
	else if (finding->nic != RP_NO_INDEX && !cluster->settings.from_one_host)
		rp_finding_advise(&finding->is, "%s", remedy.s);
	else if (link && link->is_bundle)
		rp_finding_advise(&finding->is, "%s After the repair, repeat this check.",
				  remedy.s);
	else
		rp_finding_advise(&finding->is, "%s To test it alone, %s.", remedy.s,
				  command_text(cluster, fault, "trace").s);
}

void rp_advise_on_wire_fault(const struct rp_cluster *cluster, const struct rp_wire_fault *fault,
			     const struct rp_flow_pattern *pattern,
			     struct rp_cluster_finding *finding)
{
	if (rp_loss_has_stopped(fault))
		rp_finding_advise(&finding->is, "%s%s", first_step(cluster, finding).s,
				  flap_step(cluster, finding).s);
	else if (rp_may_lack_route(cluster, fault) &&
		 rp_swapped_with(cluster, finding) == RP_NO_INDEX)
		rp_finding_advise(&finding->is, "%s", route_step(cluster, finding).s);
	else if (pattern->remedy.s[0])
		rp_finding_advise(&finding->is, "%s To follow one flow, %s.", pattern->remedy.s,
				  command_text(cluster, fault->there, "trace").s);
	else
		advise_by_site(cluster, finding);
}
