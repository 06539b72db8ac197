/* From the faults that the localiser has placed to findings. Private to verdict/. */
#pragma once

#include "verdict/cluster_rules.h"

/* What becomes one finding. */
struct rp_wire_fault {
	const struct rp_cluster_fault *there; /* on a NIC's cable, the frames that leave it first */
	const struct rp_cluster_fault *back;  /* the other direction of the same cable; or NULL */
	bool clears_ecn_too;		      /* beside the change of DSCP */
};

/* Where it lies. */
struct rp_wire_place {
	uint32_t nic; /* whose cable it is; or RP_NO_INDEX */
	enum rp_direction direction;
	struct rp_phrase text; /* such as "on the link from A to B" */
};

static inline bool rp_end_is_unknown(const struct rp_link_end *end)
{
	return end->nic == RP_NO_INDEX && end->router == RP_NO_INDEX &&
	       rp_gid_is_zero(&end->address);
}

/* The NIC at either end, or RP_NO_INDEX. */
static inline uint32_t rp_link_nic(const struct rp_cluster_link *link)
{
	if (link->from.nic != RP_NO_INDEX)
		return link->from.nic;
	return link->to.nic;
}

/* The link of @fault, or NULL if it has another kind of site. */
static inline const struct rp_cluster_link *rp_fault_link(const struct rp_cluster *cluster,
							  const struct rp_cluster_fault *fault)
{
	if (fault->site.kind != RP_AT_LINK)
		return NULL;
	return &cluster->links.at[fault->site.index];
}

static inline bool rp_loses_all(const struct rp_cluster_fault *fault)
{
	return fault && fault->probes.sent && fault->probes.lost == fault->probes.sent;
}

static inline bool rp_is_rewrite(const struct rp_cluster_fault *fault)
{
	return fault->symptom == RP_CHANGES_DSCP || fault->symptom == RP_CLEARS_ECN;
}

/* True if no RoCE has passed and nothing shows where it ends. @fault then stands for all loss. */
bool rp_find_total_loss(const struct rp_cluster *cluster, struct rp_cluster_fault *fault);

/* Only --hosts sends ICMP echoes. */
struct rp_counts rp_echo_counts(const struct rp_cluster *cluster);

struct rp_wire_place rp_wire_place(const struct rp_judging *judging,
				   const struct rp_wire_fault *fault);

/* Gives @finding its NIC, links, switch and alternatives. */
void rp_place_finding(struct rp_judging *judging, const struct rp_wire_fault *fault,
		      struct rp_cluster_finding *finding);

/* "n1 mlx5_0 (10.0.0.2)", "spine3 (10.128.3.2)", or words for an unknown one. */
struct rp_phrase rp_end_text(const struct rp_judging *judging, const struct rp_link_end *end);

/* Such as "the link from A to B". @site is that of @fault, or one of its rivals. */
struct rp_phrase rp_cluster_link_text(const struct rp_judging *judging,
				      const struct rp_cluster_link *link, bool is_both_ways);
struct rp_phrase rp_site_text(const struct rp_judging *judging,
			      const struct rp_cluster_fault *fault, struct rp_site site);

void rp_cite_wire_fault(const struct rp_judging *judging, const struct rp_wire_fault *fault,
			struct rp_cluster_finding *finding);
void rp_advise_on_wire_fault(const struct rp_cluster *cluster, struct rp_cluster_finding *finding);
void rp_report_wire_fault(struct rp_judging *judging, const struct rp_wire_fault *fault);
