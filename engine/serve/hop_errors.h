/* The ICMP errors that the server's answers with small hop limits have drawn, until trace asks. */
#pragma once

#include "wire/path_probe.h"

#define RP_HOP_ERRORS	256
#define RP_TRACED_PORTS 512

/* All zeros is an empty record. The newest entries take the place of the oldest. */
struct rp_hop_errors {
	struct rp_traced_port {
		struct rp_gid client;
		uint32_t run;
		uint16_t port;
		uint64_t sent_ns;
	} ports[RP_TRACED_PORTS];

	struct rp_hop_error {
		uint32_t run;
		struct rp_roce_error error;
	} kept[RP_HOP_ERRORS];
	uint16_t count; /* it wraps */

	uint32_t latest_run;
	uint64_t latest_ns, overlap_ns; /* the second: when two runs last took turns */
};

/* An answer of @run is about to leave on @back. */
void rp_hop_errors_expect(struct rp_hop_errors *errors, const struct rp_path *back, uint32_t run,
			  uint64_t now_ns);

/* Keeps @error if it is about such an answer. */
void rp_hop_errors_take(struct rp_hop_errors *errors, const struct rp_roce_error *error,
			uint64_t now_ns);

/* Turns a question of @client about errors into its answer. */
void rp_hop_errors_answer(const struct rp_hop_errors *errors, const struct rp_gid *client,
			  struct rp_path_probe *probe, uint64_t now_ns);
