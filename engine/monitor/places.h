/* Where a fault is, by names and addresses. Private to monitor/. */
#pragma once

#include "evidence/cluster_report.h"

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

struct rp_fault_place rp_place_of_nic(const struct rp_cluster *cluster, uint32_t nic);
struct rp_fault_place rp_place_of_link(const struct rp_cluster_link *link);

/* Like that, but a router is the same under any of its addresses. @own is that of @finding. */
bool rp_is_at_place(const struct rp_cluster *cluster, const struct rp_cluster_finding *finding,
		    const struct rp_fault_place *own, const struct rp_fault_place *place);

/* True for a link or a NIC's cable that ends at @router. */
bool rp_is_at_router(const struct rp_cluster *cluster, const struct rp_fault_place *place,
		     uint32_t router);

/* False for a NIC, a listed peer or a link that is no longer probed. */
bool rp_is_watched(const struct rp_cluster *cluster, const struct rp_fault_place *place);
