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

struct rp_wire_place rp_wire_place(const struct rp_judging *judging,
				   const struct rp_wire_fault *fault);

/* Gives @finding its NIC, links, switch and alternatives. */
void rp_place_finding(struct rp_judging *judging, const struct rp_wire_fault *fault,
		      struct rp_cluster_finding *finding);

/* "n1 mlx5_0 (10.0.0.2)", "spine3 (10.128.3.2)", or words for an unknown one. */
struct rp_phrase rp_end_text(const struct rp_judging *judging, const struct rp_link_end *end);
struct rp_phrase rp_router_text(const struct rp_judging *judging, uint32_t index);

void rp_cite_wire_fault(const struct rp_judging *judging, const struct rp_wire_fault *fault,
			struct rp_cluster_finding *finding);
void rp_report_wire_fault(struct rp_judging *judging, const struct rp_wire_fault *fault);
