/* The cause, the summary and the next step of a fault of the wire. */
#include <ctype.h>

#include "verdict/cluster_wire.h"
#include "wire/path.h"

#define ECN_MASK 3

static bool is_dead(const struct rp_wire_fault *fault)
{
	return rp_loses_all(fault->there) || rp_loses_all(fault->back);
}

static enum rp_cause cause_of(const struct rp_wire_fault *fault, const struct rp_wire_place *place)
{
	if (rp_is_rewrite(fault->there))
		return RP_CAUSE_REMARKED;
	if (fault->there->symptom == RP_LOSES_LARGE_FRAMES)
		return RP_CAUSE_PATH_MTU;
	if (place->nic == RP_NO_INDEX && fault->there->site.kind != RP_EVERYWHERE)
		return RP_CAUSE_BAD_PATH;
	if (is_dead(fault))
		return RP_CAUSE_UNREACHABLE;
	return RP_CAUSE_LOSS;
}

static enum rp_confidence confidence_of(const struct rp_cluster *cluster,
					const struct rp_wire_fault *fault)
{
	if (cluster->settings.from_one_host)
		return RP_LIKELY;
	if (fault->there->site.kind == RP_EVERYWHERE && is_dead(fault) &&
	    fault->there->symptom == RP_LOSES_FRAMES)
		return RP_LIKELY;
	if (fault->there->is_proven || (fault->back && fault->back->is_proven))
		return RP_PROVEN;
	return RP_LIKELY;
}

static struct rp_counts counts_of(const struct rp_wire_fault *fault)
{
	struct rp_counts counts = fault->there->probes;

	if (fault->back) {
		counts.sent += fault->back->probes.sent;
		counts.lost += fault->back->probes.lost;
	}
	return counts;
}

static uint32_t passing_roce_mtu(const struct rp_wire_fault *fault)
{
	if (fault->back)
		return (uint32_t)rp_min(fault->there->roce_mtu, fault->back->roce_mtu);
	return fault->there->roce_mtu;
}

static struct rp_rewrite rewrite_of(const struct rp_cluster *cluster,
				    const struct rp_wire_fault *fault)
{
	uint8_t dscp = cluster->settings.traffic_class >> 2;
	uint8_t ecn = cluster->settings.traffic_class & ECN_MASK;
	struct rp_rewrite rewrite = { dscp, ecn, dscp, ecn };

	if (fault->there->symptom == RP_CHANGES_DSCP)
		rewrite.arrived_dscp = fault->there->arrived_class >> 2;
	if (fault->there->symptom == RP_CLEARS_ECN || fault->clears_ecn_too)
		rewrite.arrived_ecn = 0;
	return rewrite;
}

static struct rp_phrase loss_text(struct rp_counts counts)
{
	return rp_share_text(rp_ratio(counts.lost, counts.sent));
}

/* The two directions of a cable differ too much for one figure. */
static bool is_lopsided(const struct rp_wire_fault *fault)
{
	double there, back;

	if (!fault->back || fault->there->symptom != RP_LOSES_FRAMES)
		return false;
	there = rp_ratio(fault->there->probes.lost, fault->there->probes.sent);
	back = rp_ratio(fault->back->probes.lost, fault->back->probes.sent);
	return there > 2 * back || back > 2 * there ||
	       rp_loses_all(fault->there) != rp_loses_all(fault->back);
}

static struct rp_phrase symptom_text(const struct rp_cluster *cluster,
				     const struct rp_wire_fault *fault)
{
	struct rp_rewrite rewrite = rewrite_of(cluster, fault);
	struct rp_counts counts = counts_of(fault);

	switch (fault->there->symptom) {
	case RP_LOSES_LARGE_FRAMES:
		if (!passing_roce_mtu(fault))
			return rp_phrase("Large frames vanish");
		return rp_phrase("Frames above RoCE MTU %u vanish", passing_roce_mtu(fault));
	case RP_CHANGES_DSCP:
		return rp_phrase("DSCP %u becomes %u%s", rewrite.sent_dscp, rewrite.arrived_dscp,
				 fault->clears_ecn_too ? " and ECN is cleared" : "");
	case RP_CLEARS_ECN:
		return rp_phrase("ECN is cleared");
	default:
		break;
	}
	if (is_lopsided(fault))
		return rp_phrase("%s of frames in one direction, and %s in the other, are lost",
				 loss_text(fault->there->probes).s,
				 loss_text(fault->back->probes).s);
	if (counts.lost == counts.sent)
		return rp_phrase("All frames are lost");
	return rp_phrase("%s of frames are lost", loss_text(counts).s);
}

static const char *direction_text(const struct rp_wire_fault *fault,
				  const struct rp_wire_place *place)
{
	if (is_lopsided(fault) || place->direction == RP_DIRECTION_UNKNOWN)
		return "";
	if (place->direction == RP_BOTH)
		return ", in both directions";
	if (place->nic == RP_NO_INDEX)
		return "";
	if (place->direction == RP_FORWARD)
		return ", on their way from the NIC";
	return ", on their way to the NIC";
}

static const char *effect_text(enum rp_cause cause, const struct rp_cluster_fault *fault)
{
	if (cause == RP_CAUSE_BAD_PATH)
		return " So some QPs fail or slow down, while others work.";
	if (fault->symptom == RP_CHANGES_DSCP)
		return " So RoCE leaves its class.";
	if (fault->symptom == RP_CLEARS_ECN)
		return " So congestion control cannot work.";
	return "";
}

/* The worst flow, or NULL. */
static const struct rp_cluster_flow *worst_flow(const struct rp_cluster *cluster,
						const struct rp_cluster_fault *fault)
{
	if (!fault->sample_count)
		return NULL;
	return &cluster->flows.at[fault->sample[0]];
}

/* How to look at the worst flow alone, as in "run 'rdmapkt trace ...' on n1". */
static struct rp_phrase command_text(const struct rp_cluster *cluster,
				     const struct rp_cluster_fault *fault, const char *command)
{
	const struct rp_cluster_flow *flow = worst_flow(cluster, fault);
	unsigned int dscp = cluster->settings.traffic_class >> 2;
	struct rp_phrase options = { "" };
	struct rp_nic_words sender;

	if (!flow)
		return rp_phrase("run 'rdmapkt %s' between two of the hosts", command);
	sender = rp_nic_words(cluster, flow->from);
	if (dscp)
		options = rp_phrase(" --dscp %u", dscp);
	if (flow->sport)
		options = rp_phrase("%s --sport %u", options.s, flow->sport);
	return rp_phrase("start 'rdmapkt serve' on %s, and run 'rdmapkt %s -d %s%s %s' on %s",
			 rp_host_label(cluster, cluster->nics.at[flow->to].host).s, command,
			 sender.device.s, options.s,
			 rp_gid_text(&cluster->nics.at[flow->to].is.address).s, sender.host.s);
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
	if (finding->is.cause == RP_CAUSE_PATH_MTU)
		return rp_phrase("Raise the MTU of %s to %u or more.", ports,
				 needed_mtu(cluster, fault));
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

static void advise(const struct rp_cluster *cluster, struct rp_cluster_finding *finding)
{
	const struct rp_cluster_fault *fault = finding->fault;
	const struct rp_cluster_link *link = rp_fault_link(cluster, fault);
	struct rp_phrase remedy = remedy_text(cluster, finding);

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

static void list_ports(const struct rp_cluster *cluster, const struct rp_cluster_fault *fault,
		       struct rp_port_list *ports)
{
	for (unsigned int i = 0; fault && i < fault->sample_count; i++)
		if (cluster->flows.at[fault->sample[i]].sport)
			rp_port_list_add(ports, cluster->flows.at[fault->sample[i]].sport);
}

void rp_report_wire_fault(struct rp_judging *judging, const struct rp_wire_fault *fault)
{
	const struct rp_cluster *cluster = judging->cluster;
	struct rp_wire_place place = rp_wire_place(judging, fault);
	enum rp_cause cause = cause_of(fault, &place);
	struct rp_counts counts = counts_of(fault);
	struct rp_cluster_finding *finding =
		rp_cluster_add(judging, cause, confidence_of(cluster, fault), "%s %s%s.%s",
			       symptom_text(cluster, fault).s, place.text.s,
			       direction_text(fault, &place), effect_text(cause, fault->there));

	finding->is.summary[0] = (char)toupper((unsigned char)finding->is.summary[0]);
	finding->is.direction = place.direction;
	rp_finding_count(&finding->is, counts.sent, counts.lost);
	list_ports(cluster, fault->there, &finding->is.ports);
	list_ports(cluster, fault->back, &finding->is.ports);
	if (cause == RP_CAUSE_PATH_MTU)
		finding->is.roce_mtu = rp_some(passing_roce_mtu(fault));
	if (cause == RP_CAUSE_REMARKED)
		finding->is.rewrite = rewrite_of(cluster, fault);
	rp_place_finding(judging, fault, finding);
	rp_cite_wire_fault(judging, fault, finding);
	advise(cluster, finding);
}
