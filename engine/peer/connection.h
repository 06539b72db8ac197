/* The RC connections of one run. */
#pragma once

#include "rc/qp.h"

struct rp_connections {
	unsigned int count;
	struct rp_qp *out; /* for our requests; their local QPNs are consecutive */
	struct rp_qp *in;  /* the same QPs, for the peer's requests; NULL if it makes none */
};
