/* The steps of the ladder. Each fills its part of the evidence, and returns whether to go on. */
#pragma once

#include "probe/prober.h"

/* Does the QP answer at all? Sets the prober's patience from the time that it takes. */
bool rp_step_qp(struct rp_prober *prober);

/* Does it execute an empty request with our PSN? This must precede the other steps. */
bool rp_step_psn(struct rp_prober *prober, enum rp_verb verb);

/* The largest payload up to @max_bytes that passes: to the peer, or from it for a READ. */
bool rp_step_size(struct rp_prober *prober, enum rp_verb verb, uint32_t max_bytes);

/* Up to @requests of @bytes: how many are lost, and which way? */
bool rp_step_stream(struct rp_prober *prober, enum rp_verb verb, uint32_t bytes, uint32_t requests);

/* The length of the frame that carries the payload of such a request. */
uint32_t rp_probe_frame_bytes(const struct rp_qp *qp, enum rp_verb verb, uint32_t bytes);
