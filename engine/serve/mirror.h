/* Load for the way back: for each message that a responder completes, one like it goes out. */
#pragma once

#include "peer/transfer.h"
#include "rc/responder.h"

struct rp_mirror {
	struct rp_transfer transfer;
	uint64_t messages; /* of the responder, that have been answered in kind */
};

/* Posts and sends what is due. */
void rp_mirror_run(struct rp_mirror *mirror, const struct rp_responder *responder);
