/* How the reflector sends frames back. Private to serve/. */
#pragma once

#include "serve/reflector.h"

/* Moves frame @i of @in to @out, addressed to its sender. */
void rp_echo_frame(struct rp_reflector *reflector, struct rp_burst *in, unsigned int i,
		   const struct rp_packet *pkt, struct rp_burst *out);

/* The same for a stamped probe. If it came alone, the next is expected to be like it. */
void rp_echo_probe(struct rp_reflector *reflector, struct rp_burst *in, unsigned int i,
		   const struct rp_packet *pkt, struct rp_burst *out);
