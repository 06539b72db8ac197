/* From the faults that the localiser has placed to findings. Private to verdict/. */
#pragma once

#include "verdict/cluster_rules.h"

/* What becomes one finding. */
struct rp_wire_fault {
	const struct rp_cluster_fault *there; /* on a NIC's cable, the frames that leave it first */
	const struct rp_cluster_fault *back;  /* the other direction of the same cable; or NULL */
	bool clears_ecn_too;		      /* beside the change of DSCP */
};

/* What the flows of an RP_AT_FLOWS fault share. Each part is empty or NULL if it adds nothing. */
struct rp_flow_pattern {
	struct rp_phrase place; /* such as "on rail 1" */
	const char *effect;
	struct rp_phrase evidence, remedy;
};

/* Where it lies. */
struct rp_wire_place {
	uint32_t nic; /* whose cable it is; or RP_NO_INDEX */
	enum rp_direction direction;
	struct rp_phrase text; /* such as "on the link from A to B" */
	struct rp_flow_pattern pattern;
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

struct rp_flow_pattern rp_flow_pattern(struct rp_judging *judging,
				       const struct rp_cluster_fault *fault);

/* The sender, or the receiver, of all bad flows of @fault; or RP_NO_INDEX. */
uint32_t rp_only_nic_at_end(const struct rp_cluster *cluster, const struct rp_cluster_fault *fault,
			    bool of_senders);

/* The probes that were sent before the place became a suspect. */
struct rp_counts rp_first_counts(const struct rp_wire_fault *fault);

/* The later probes were many, and lost far less than the first. */
bool rp_loss_has_stopped(const struct rp_wire_fault *fault);

/* A NIC receives, but nothing shows that a frame has left it. */
bool rp_may_lack_route(const struct rp_cluster *cluster, const struct rp_wire_fault *fault);

/* If the NIC of @finding is dead: a dead NIC of its host on another rail. Or RP_NO_INDEX. */
uint32_t rp_swapped_with(const struct rp_cluster *cluster,
			 const struct rp_cluster_finding *finding);

/* For a fault of all paths with --hosts: the NIC that has sent every probe. Or RP_NO_INDEX. */
uint32_t rp_only_own_nic(const struct rp_cluster *cluster,
			 const struct rp_cluster_finding *finding);

/* Such a fault gets no finding. Its probes become evidence for host/shared-subnet. */
bool rp_follows_from_shared_subnet(const struct rp_cluster *cluster,
				   const struct rp_cluster_fault *fault);
void rp_cite_shared_subnet_losses(struct rp_judging *judging, struct rp_counts probes);

struct rp_wire_place rp_wire_place(struct rp_judging *judging, const struct rp_wire_fault *fault);

/* Gives @finding its NIC, links, switch and alternatives. */
void rp_place_finding(struct rp_judging *judging, const struct rp_wire_fault *fault,
		      struct rp_cluster_finding *finding);

/* "n1 mlx5_0 (10.0.0.2)", "spine3 (10.128.3.2)", or words for an unknown one. */
struct rp_phrase rp_end_text(const struct rp_judging *judging, const struct rp_link_end *end);

/* Such as "10.1.0.1 (the leaf of n2 and n3)". */
struct rp_phrase rp_router_text(const struct rp_judging *judging, uint32_t index);

/* Such as "the link from A to B". @site is that of @fault, or one of its rivals. */
struct rp_phrase rp_cluster_link_text(const struct rp_judging *judging,
				      const struct rp_cluster_link *link, bool is_both_ways);
struct rp_phrase rp_site_text(const struct rp_judging *judging,
			      const struct rp_cluster_fault *fault, struct rp_site site);

void rp_cite_wire_fault(const struct rp_judging *judging, const struct rp_wire_fault *fault,
			const struct rp_flow_pattern *pattern, struct rp_cluster_finding *finding);
void rp_advise_on_wire_fault(const struct rp_cluster *cluster, const struct rp_wire_fault *fault,
			     const struct rp_flow_pattern *pattern,
			     struct rp_cluster_finding *finding);
void rp_report_wire_fault(struct rp_judging *judging, const struct rp_wire_fault *fault);
