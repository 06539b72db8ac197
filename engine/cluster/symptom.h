/* The search for the faults with one symptom, which several files share. Private to cluster/. */
#pragma once

#include "cluster/localiser.h"
#include "cluster/state.h"

/* Less loss than this is not looked for. */
#define RP_LEAST_LOSS 0.002

/* The background loss is never taken to be less. */
#define RP_BACKGROUND_MIN 1e-5

/* A flow that is less likely than this to have lost nothing at a fault does not cross it. */
#define RP_CHANCE_OF_SPARING 1e-3

struct rp_symptom_search {
	struct rp_check *check;
	struct rp_cluster *cluster;
	enum rp_symptom symptom;
	struct rp_flow_counts *counts; /* of each flow, with the frames that show it as lost */
	struct rp_losses losses;
	struct rp_culprits culprits;
	bool is_uneven[RP_CULPRITS_MAX]; /* some of its flows lose nothing, so it is not proven */
	bool *has_heavy_loss; /* of each flow: it crosses a link that passes few large frames */
	uint16_t *culprit_at; /* for each site, from 1; or 0 */
	struct rp_counts background;
};

/* A watch gives a flow to a listed peer single probes, and then many more if one is lost. */
static inline bool rp_probes_are_uneven(const struct rp_cluster *cluster)
{
	return cluster->settings.is_endless && cluster->settings.from_one_host;
}

/* sites.c */

/* The links and routers of a flow. A site is a link, or from the number of links on a router. */
unsigned int rp_sites_of_flow(const struct rp_check *check, uint32_t flow,
			      uint32_t sites[RP_FLOW_SITES_MAX]);

/* Without those that a frame with the symptom is known to pass. @context is a search. */
unsigned int rp_suspect_sites(const void *context, uint32_t index,
			      uint32_t sites[RP_FLOW_SITES_MAX]);

struct rp_site rp_site_numbered(const struct rp_cluster *cluster, uint32_t site);
uint32_t rp_number_of_site(const struct rp_cluster *cluster, struct rp_site site);

/* Returns how many culprits the flow crosses, and sets *@last to the place of one of them. */
unsigned int rp_culprits_of_flow(const struct rp_symptom_search *search, uint32_t flow,
				 unsigned int *last);

/* evenness.c */
void rp_drop_uneven_culprits(struct rp_symptom_search *search);

/* fault_figures.c */

/* Adds the culprits to the cluster's faults. */
void rp_describe_culprits(struct rp_symptom_search *search);
void rp_add_flow_to_fault(const struct rp_symptom_search *search, struct rp_cluster_fault *fault,
			  uint32_t index);
void rp_keep_fault(struct rp_symptom_search *search, const struct rp_cluster_fault *fault);

/* How much better their own rate explains the counts than the background does. */
double rp_evidence_of_loss(struct rp_counts counts, double background);

/* unplaced.c */
void rp_describe_unplaced(struct rp_symptom_search *search);
