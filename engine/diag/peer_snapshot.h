/* The snapshot of the peer's host, which 'rdmapkt serve --share-snapshot' hands out. */
#pragma once

#include "evidence/host.h"

enum rp_fetch_result {
	RP_FETCH_NOT_TRIED, /* the run ended before that */
	RP_FETCH_NO_SERVER,
	RP_FETCH_NOT_SHARED,
	RP_FETCH_FAILED_AT_PEER,
	RP_FETCH_INCOMPLETE,
	RP_FETCH_INVALID,
	RP_FETCH_DONE,
};

struct rp_peer_snapshot {
	enum rp_fetch_result result;
	struct rp_host host; /* the owner frees it, whatever the result */
};

struct rp_diag_state;

/* It takes up to 20 s, and leaves the evidence as it is. */
void rp_fetch_peer_snapshot(struct rp_diag_state *state, struct rp_peer_snapshot *snapshot);
