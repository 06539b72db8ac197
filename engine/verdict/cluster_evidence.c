/* The evidence for a fault of the wire, and what else could explain it. */
#include <math.h>

#include "base/statistics.h"
#include "verdict/cluster_wire.h"

#define FLOWS_CITED	  3
#define LOG_ODDS_MIN	  6.9 /* 1000 to 1 */
#define SHARE_MAX	  0.99
#define SMALL_LOSS_FACTOR 4 /* by which loss that depends on the size is lower for small frames */

static struct rp_phrase counts_text(struct rp_counts counts)
{
	return rp_phrase("%" PRIu64 " of %" PRIu64, counts.lost, counts.sent);
}

static struct rp_phrase few_text(struct rp_counts counts)
{
	if (!counts.lost)
		return rp_phrase("None of %" PRIu64, counts.sent);
	return rp_phrase("Only %s", counts_text(counts).s);
}

static const char *fate_text(const struct rp_cluster_fault *fault)
{
	if (rp_is_rewrite(fault))
		return "rewritten";
	return "lost";
}

static struct rp_phrase way_text(const struct rp_judging *judging,
				 const struct rp_cluster_fault *fault, bool names_direction)
{
	const struct rp_cluster *cluster = judging->cluster;
	const struct rp_cluster_link *link = rp_fault_link(cluster, fault);

	if (fault->site.kind == RP_EVERYWHERE)
		return rp_phrase("in all");
	if (fault->site.kind == RP_AT_ROUTER)
		return rp_phrase("through that switch");
	if (!link)
		return rp_phrase("on those paths");
	if (!names_direction)
		return rp_phrase("that went that way");
	if (link->from.nic != RP_NO_INDEX)
		return rp_phrase("from the NIC");
	if (link->to.nic != RP_NO_INDEX)
		return rp_phrase("to the NIC");
	if (link->from.router == RP_NO_INDEX)
		return rp_phrase("to %s", rp_end_text(judging, &link->to).s);
	return rp_phrase("from %s", rp_end_text(judging, &link->from).s);
}

static struct rp_phrase loss_text(const struct rp_judging *judging,
				  const struct rp_cluster_fault *fault, bool names_direction)
{
	struct rp_phrase fresh = { "" };

	if (fault->fresh.sent && !rp_loses_all(fault))
		fresh = rp_phrase(" In a second test, %s were.", counts_text(fault->fresh).s);
	return rp_phrase("%s probes %s were %s, on %u of %s.%s", counts_text(fault->probes).s,
			 way_text(judging, fault, names_direction).s, fate_text(fault),
			 fault->bad_flows, rp_phrase_count(fault->flows, "flow").s, fresh.s);
}

static void cite_counts(const struct rp_judging *judging, const struct rp_wire_fault *fault,
			struct rp_finding *finding)
{
	const struct rp_cluster *cluster = judging->cluster;
	struct rp_phrase elsewhere = { "" };

	if (fault->there->site.kind == RP_AT_FLOWS && !rp_is_rewrite(fault->there))
		elsewhere = rp_phrase(" On all paths, %s were lost.",
				      counts_text(rp_cluster_totals(cluster).probes).s);
	else if (cluster->background.sent && !rp_is_rewrite(fault->there) &&
		 fault->there->site.kind != RP_EVERYWHERE)
		elsewhere =
			rp_phrase(" Elsewhere, %s were lost.", counts_text(cluster->background).s);
	if (!fault->back) {
		rp_finding_cite(finding, "%s%s", loss_text(judging, fault->there, false).s,
				elsewhere.s);
		return;
	}
	rp_finding_cite(finding, "%s", loss_text(judging, fault->there, true).s);
	rp_finding_cite(finding, "%s%s", loss_text(judging, fault->back, true).s, elsewhere.s);
}

static bool spares_small_frames(struct rp_counts large, struct rp_counts small)
{
	double share = rp_ratio(large.sent, large.sent + small.sent);

	if (2 * rp_ratio(small.lost, small.sent) > rp_ratio(large.lost, large.sent))
		return false;
	return rp_log_evidence_of_excess(large.lost, small.lost, share) > LOG_ODDS_MIN;
}

static bool hits_small_frames(struct rp_counts large, struct rp_counts small)
{
	double rate = fmin(rp_ratio(large.lost, large.sent), SHARE_MAX);

	if (!large.lost)
		return false;
	return rp_log_likelihood_ratio(small.lost, small.sent - small.lost, rate,
				       rate / SMALL_LOSS_FACTOR) > LOG_ODDS_MIN;
}

/* The first probes made the place a suspect, so chance may have inflated their loss. */
static struct rp_counts unbiased_counts(const struct rp_cluster_fault *fault)
{
	if (fault->fresh.sent)
		return fault->fresh;
	return fault->probes;
}

static void cite_sizes(const struct rp_wire_fault *fault, struct rp_cluster_finding *finding)
{
	const struct rp_cluster_fault *measured = fault->there;
	struct rp_counts large, small;

	if (fault->back && fault->back->small.sent > measured->small.sent)
		measured = fault->back;
	large = unbiased_counts(measured);
	small = measured->small;
	if (!small.sent || rp_is_rewrite(measured))
		return;
	if (measured->symptom == RP_LOSES_LARGE_FRAMES) {
		rp_finding_cite(&finding->is,
				"On the same flows, %" PRIu64 " of %" PRIu64
				" small probes arrived.",
				small.sent - small.lost, small.sent);
	} else if (spares_small_frames(large, small)) {
		finding->has_compared_sizes = true;
		finding->is.depends_on_size = true;
		rp_finding_cite(&finding->is,
				"%s small probes were lost. Bit errors hit large frames more "
				"often, so suspect a cable or an optic.",
				few_text(small).s);
	} else if (hits_small_frames(large, small)) {
		finding->has_compared_sizes = true;
		rp_finding_cite(&finding->is,
				"The size does not matter: %s small probes were lost.",
				counts_text(small).s);
	}
}

static void cite_flows(const struct rp_cluster *cluster, const struct rp_cluster_fault *fault,
		       struct rp_finding *finding)
{
	struct rp_phrase flows = { "" };

	for (unsigned int i = 0; i < rp_min(fault->sample_count, FLOWS_CITED); i++) {
		const struct rp_cluster_flow *flow = &cluster->flows.at[fault->sample[i]];
		struct rp_phrase port = rp_phrase("source port %u", flow->sport);

		if (!flow->sport)
			port = rp_phrase("ICMP echoes");
		rp_phrase_add(&flows, "%s to %s (%s)", rp_nic_label(cluster, flow->from).s,
			      rp_nic_label(cluster, flow->to).s, port.s);
	}
	if (flows.s[0])
		rp_finding_cite(finding, "The worst flows are %s.", flows.s);
}

/* The two directions of a cable have the same words. */
static bool repeats_words(const struct rp_cluster_finding *finding,
			  const struct rp_alternative *alternative)
{
	for (const struct rp_alternative *other = finding->alternatives.at; other < alternative;
	     other++)
		if (!strcmp(other->summary.s, alternative->summary.s))
			return true;
	return false;
}

static void cite_alternatives(struct rp_cluster_finding *finding)
{
	struct rp_phrase places = { "" };

	RP_EACH(alternative, finding->alternatives) {
		if (repeats_words(finding, alternative))
			continue;
		if (places.s[0])
			rp_phrase_add(&places, "or %s", alternative->summary.s);
		else
			places = alternative->summary;
	}
	if (places.s[0])
		rp_finding_cite(&finding->is, "The counts fit about as well with a fault of %s.",
				places.s);
}

static const char *doubt_about_site(const struct rp_cluster *cluster,
				    const struct rp_cluster_fault *fault)
{
	const struct rp_cluster_link *link = rp_fault_link(cluster, fault);

	if (fault->site.kind == RP_AT_FLOWS)
		return "The routers' answers do not show which link those flows share.";
	if (link && link->is_bundle)
		return "The frames of one flow take many paths, so the single link cannot be "
		       "named.";
	if (link && link->is_unseen && rp_link_nic(link) == RP_NO_INDEX)
		return "No trace has crossed that link, so its far end is not certain. The "
		       "addresses name the two routers, and need not be the ports of that cable.";
	if (fault->site.kind == RP_EVERYWHERE && rp_loses_all(fault))
		return NULL;
	if (fault->site.kind == RP_EVERYWHERE)
		return "The flows are all about equally affected, so no single link explains it.";
	if (link && fault->symptom == RP_LOSES_FRAMES && !cluster->settings.from_one_host &&
	    rp_may_be_firewall(cluster, link))
		return "A firewall on that host would look the same, because the NIC has no RDMA "
		       "device.";
	if (!fault->is_proven && !fault->rival_count && !cluster->settings.from_one_host)
		return "That place fits best, but the counts and traces do not rule out every "
		       "other.";
	return NULL;
}

static const char *doubt_from_one_host(const struct rp_cluster *cluster,
				       const struct rp_cluster_fault *fault)
{
	const struct rp_cluster_link *link = rp_fault_link(cluster, fault);

	if (fault->symptom == RP_LOSES_LARGE_FRAMES)
		return "The large probes were ICMP echoes. A filter on those, a small MTU on the "
		       "peer, or one on the way back would look the same.";
	if (link && link->to.nic != RP_NO_INDEX && rp_loses_all(fault))
		return "A peer that is down or has no RoCE stack would look the same. So would a "
		       "fault on the one path that its answers take.";
	return "The probes were round trips. Each peer answers on one unknown path, so that way "
	       "back is a suspect too.";
}

static void cite_total_loss(const struct rp_cluster *cluster, struct rp_finding *finding)
{
	struct rp_counts echoes = rp_echo_counts(cluster);

	if (finding->cause == RP_CAUSE_UNREACHABLE)
		rp_finding_cite(finding,
				"Missing routes would look like this, and so would a filter on UDP "
				"port 4791 (wire/roce-filtered).");
	if (finding->cause == RP_CAUSE_ROCE_FILTERED)
		rp_finding_cite(
			finding,
			"%" PRIu64 " of %" PRIu64
			" ICMP echoes were answered, so plain IP passes. Peers without a RoCE "
			"stack would look the same as a filter, and so would a fault on the way "
			"back.",
			echoes.sent - echoes.lost, echoes.sent);
}

/* Returns whether there is a first suspect. */
static bool cite_suspect(const struct rp_cluster *cluster, const struct rp_wire_fault *fault,
			 struct rp_cluster_finding *finding)
{
	uint32_t swapped = rp_swapped_with(cluster, finding);
	uint32_t own = rp_only_own_nic(cluster, finding);

	if (swapped != RP_NO_INDEX)
		rp_finding_cite(
			&finding->is,
			"%s, which is on another rail, is dead too. The two cables may be swapped.",
			rp_nic_label(cluster, swapped).s);
	else if (own != RP_NO_INDEX)
		rp_finding_cite(&finding->is,
				"Every probe crossed the cable of %s and its leaf, so those are "
				"the first suspects.",
				rp_nic_label(cluster, own).s);
	else if (rp_may_lack_route(cluster, fault))
		rp_finding_cite(&finding->is, "Nothing shows that a frame has left that NIC, so a "
					      "missing route on its host is the first suspect.");
	else
		return false;
	return true;
}

void rp_cite_wire_fault(const struct rp_judging *judging, const struct rp_wire_fault *fault,
			const struct rp_flow_pattern *pattern, struct rp_cluster_finding *finding)
{
	const struct rp_cluster *cluster = judging->cluster;
	const char *doubt = doubt_about_site(cluster, fault->there);
	bool has_suspect;

	cite_counts(judging, fault, &finding->is);
	has_suspect = cite_suspect(cluster, fault, finding);
	if (pattern->evidence.s[0])
		rp_finding_cite(&finding->is, "%s", pattern->evidence.s);
	if (fault->there->site.kind == RP_AT_FLOWS)
		cite_flows(cluster, fault->there, &finding->is);
	/* The small probes come late, so they say nothing about a loss that has stopped. */
	if (!cluster->settings.from_one_host && !rp_loss_has_stopped(fault))
		cite_sizes(fault, finding);
	cite_alternatives(finding);
	if (doubt && !has_suspect && finding->is.confidence == RP_LIKELY)
		rp_finding_cite(&finding->is, "%s", doubt);
	if (cluster->settings.from_one_host && finding->is.cause != RP_CAUSE_ROCE_FILTERED)
		rp_finding_cite(&finding->is, "%s", doubt_from_one_host(cluster, fault->there));
	if (fault->there->site.kind == RP_EVERYWHERE)
		cite_total_loss(cluster, &finding->is);
}
