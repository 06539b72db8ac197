/* What one turn's findings say, by the thing that each is about. Private to monitor/. */
#pragma once

#include "monitor/figures.h"
#include "monitor/places.h"

struct rp_sighting {
	struct rp_subject subject;
	struct rp_fault_place place;
	const struct rp_cluster_finding *finding;
	struct rp_fault_history history; /* of both directions */
	uint64_t return_episode;
	double loss;	  /* 0 for a fault of a host */
	bool is_in_doubt; /* another place fits too, or no trace has crossed the link */
};

struct rp_sightings {
	RP_LIST(struct rp_sighting);
};

/* False without memory. The sightings point into @report. */
bool rp_list_sightings(const struct rp_cluster *cluster, const struct rp_cluster_report *report,
		       uint64_t now_ns, struct rp_sightings *sightings);

/* These write the names that the metrics have. */
void rp_name_nic(const struct rp_cluster *cluster, uint32_t nic, char host[RP_LABEL_BYTES],
		 char name[RP_LABEL_BYTES]);
void rp_name_link(const struct rp_cluster *cluster, const struct rp_cluster_report *report,
		  const struct rp_cluster_link *link, const char *arrow,
		  char name[2 * RP_LABEL_BYTES]);
