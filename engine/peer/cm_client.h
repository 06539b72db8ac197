/* Getting QPs from a listener of rdma_cm's, or from 'rdmapkt serve', with our own CM messages. */
#pragma once

#include "peer/connection.h"
#include "peer/iface.h"
#include "rc/cm.h"

struct rp_cm_client {
	struct rp_iface_queue *via;
	struct rp_cm *connections;
	unsigned int count;
	uint32_t first_id;

	/* What the peer counts on the first QP, and its report to us is to leave out. */
	uint64_t uncounted_packets, uncounted_marks;
};

struct rp_cm_params {
	uint16_t port;
	uint32_t memory_bytes; /* for each QP, from rdmapkt */
	uint8_t verbs;	       /* likewise, as in struct rp_offer */
	bool pmtu_is_fixed;    /* else a server with a smaller port gets its way */
};

/*
 * Offers our half of the connections, and completes them with the answers. @evidence says how that
 * went. @client starts zeroed. After a failure, close it or try again.
 */
bool rp_cm_client_open(struct rp_cm_client *client, struct rp_iface_queue *via,
		       struct rp_cm_params params, struct rp_connections *connections,
		       struct rp_cm_evidence *evidence);

/* Disconnects, even after a stop request, and adds what an rdmapkt says that it received. */
void rp_cm_client_close(struct rp_cm_client *client, struct rp_evidence *evidence);

/* For a CA GUID. A real device's would make the peer drop that device's connections as stale. */
uint64_t rp_cm_own_guid(void);

/* The first of @count QPNs that no device gives to a QP: they number theirs from the bottom. */
uint32_t rp_unused_qpns(unsigned int count);
