/* What one turn's findings say, by the thing that each is about. Private to monitor/. */
#pragma once

#include "evidence/cluster_report.h"
#include "monitor/figures.h"

enum rp_fault_place_kind {
	RP_PLACE_ALL,	/* all paths, or the cluster as a whole */
	RP_PLACE_FLOWS, /* some paths */
	RP_PLACE_HOST,
	RP_PLACE_NIC,
	RP_PLACE_LINK,
	RP_PLACE_ROUTER,
};

/* It stays the same when the lists of the cluster are made afresh. */
struct rp_fault_place {
	enum rp_fault_place_kind kind;
	uint32_t rank;		      /* of a host, or of the task that has a NIC */
	char nic[RP_RDMA_NAME_BYTES]; /* empty for a listed peer */
	uint32_t port;
	struct rp_gid
		addresses[2]; /* of a link, the lower first; or of a router or a listed peer */
};

struct rp_sighting {
	struct rp_subject subject;
	struct rp_fault_place place;
	const struct rp_cluster_finding *finding;
	struct rp_fault_history history; /* of both directions */
	uint64_t return_episode;
	bool is_in_doubt; /* another place fits too, or no trace has crossed the link */
};

struct rp_sightings {
	RP_LIST(struct rp_sighting);
};

/* False without memory. The sightings point into @report. */
bool rp_list_sightings(const struct rp_cluster *cluster, const struct rp_cluster_report *report,
		       uint64_t now_ns, struct rp_sightings *sightings);

/* Like a comparison of both, but a router is the same under any of its addresses. */
bool rp_is_at_place(const struct rp_cluster *cluster, const struct rp_sighting *sighting,
		    const struct rp_fault_place *place);
bool rp_is_same_place(const struct rp_fault_place *a, const struct rp_fault_place *b);

/* False if it is a NIC or a listed peer that is no longer probed. */
bool rp_is_watched(const struct rp_cluster *cluster, const struct rp_fault_place *place);

/* These write the names that the metrics have. */
void rp_name_nic(const struct rp_cluster *cluster, uint32_t nic, char host[RP_LABEL_BYTES],
		 char name[RP_LABEL_BYTES]);
void rp_name_link(const struct rp_cluster *cluster, const struct rp_cluster_report *report,
		  const struct rp_cluster_link *link, const char *arrow,
		  char name[2 * RP_LABEL_BYTES]);
