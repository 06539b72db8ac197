/* The cause and the summary of a fault of the wire. */
#include <ctype.h>

#include "verdict/cluster_wire.h"

#define ECN_MASK 3

static bool is_dead(const struct rp_wire_fault *fault)
{
	return rp_loses_all(fault->there) || rp_loses_all(fault->back);
}

static bool passes_echoes(const struct rp_cluster *cluster)
{
	struct rp_counts echoes = rp_echo_counts(cluster);

	return echoes.lost < echoes.sent;
}

static enum rp_cause cause_of(const struct rp_cluster *cluster, const struct rp_wire_fault *fault,
			      const struct rp_wire_place *place)
{
	if (rp_is_rewrite(fault->there))
		return RP_CAUSE_REMARKED;
	if (fault->there->symptom == RP_LOSES_LARGE_FRAMES)
		return RP_CAUSE_PATH_MTU;
	if (place->nic == RP_NO_INDEX && fault->there->site.kind != RP_EVERYWHERE)
		return RP_CAUSE_BAD_PATH;
	if (is_dead(fault) && place->nic == RP_NO_INDEX && passes_echoes(cluster))
		return RP_CAUSE_ROCE_FILTERED;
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
	if (rp_loss_has_stopped(fault))
		return rp_phrase("For a time, %s of frames were lost",
				 loss_text(rp_first_counts(fault)).s);
	if (is_lopsided(fault))
		return rp_phrase("%s of frames in one direction, and %s in the other, are lost",
				 loss_text(fault->there->probes).s,
				 loss_text(fault->back->probes).s);
	if (counts.lost == counts.sent)
		return rp_phrase("All RoCE frames are lost");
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

static const char *effect_text(enum rp_cause cause, const struct rp_wire_fault *fault,
			       const struct rp_wire_place *place)
{
	if (rp_loss_has_stopped(fault))
		return " The loss was temporary.";
	if (place->pattern.effect)
		return place->pattern.effect;
	if (cause == RP_CAUSE_BAD_PATH)
		return " So some QPs fail or slow down, while others work.";
	if (fault->there->symptom == RP_CHANGES_DSCP)
		return " So RoCE leaves its class.";
	if (fault->there->symptom == RP_CLEARS_ECN)
		return " So congestion control cannot work.";
	return "";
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
	enum rp_cause cause = cause_of(cluster, fault, &place);
	struct rp_counts counts = counts_of(fault);
	struct rp_cluster_finding *finding =
		rp_cluster_add(judging, cause, confidence_of(cluster, fault), "%s %s%s.%s",
			       symptom_text(cluster, fault).s, place.text.s,
			       direction_text(fault, &place), effect_text(cause, fault, &place));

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
	rp_cite_wire_fault(judging, fault, &place.pattern, finding);
	rp_advise_on_wire_fault(cluster, fault, &place.pattern, finding);
}
