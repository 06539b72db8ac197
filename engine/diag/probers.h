/* The kinds of probe that diag can use. Each opens with NULL if it cannot work. Private to diag/.
 */
#pragma once

#include "diag/qp_tester.h"
#include "diag/state.h"
#include "diag/verbs_tester.h"
#include "probe/table.h"

/* It greets the peer on many paths, and opens only if 'rdmapkt serve' answers on one. */
struct rp_prober *rp_serve_prober_open(struct rp_diag_state *state);

uint32_t rp_serve_prober_qpn(const struct rp_prober *prober);

/* CM requests or echoes, as our own frames. */
struct rp_prober *rp_frames_prober_open(struct rp_diag_state *state, struct rp_probe_table *table,
					enum rp_probe_kind kind);

/* Requests to a QP, as our own frames. */
struct rp_prober *rp_qp_prober_open(struct rp_diag_state *state, struct rp_qp_tester *tester);

/* Through this host's RDMA stack and its sockets. */
struct rp_prober *rp_verbs_qp1_prober_open(struct rp_diag_state *state);
struct rp_prober *rp_verbs_qp_prober_open(struct rp_diag_state *state,
					  struct rp_verbs_tester *tester);
struct rp_prober *rp_echo_prober_open(struct rp_diag_state *state);
bool rp_echo_passes(struct rp_diag_state *state, uint32_t frame_bytes);

/* CM requests through the state's channel. */
struct rp_prober *rp_socket_qp1_prober_open(struct rp_diag_state *state);

/* A Linux host has send buffer for only about 16 large echo replies. */
#define RP_ECHO_BURST_FRAMES 12

static inline uint32_t rp_ports_on(const struct rp_path *path)
{
	return path->rocev1 ? 1 : RP_PORTS_MAX;
}

/* Echoes are as long as the WRITEs that they stand for. */
static inline struct rp_prober rp_echo_prober(const struct rp_diag_state *state,
					      const struct rp_prober_ops *ops)
{
	return (struct rp_prober){
		.ops = ops,
		.kind = RP_BY_ECHO,
		.ports = { 1, 1 },
		.smallest_frame_bytes = rp_verb_frame_bytes(state->path, RP_VERB_WRITE, 0),
		.largest_frame_bytes =
			rp_verb_frame_bytes(state->path, RP_VERB_WRITE, state->evidence->pmtu),
		.size_direction = RP_BOTH,
		.burst_frames = RP_ECHO_BURST_FRAMES,
		.gap_ns = RP_PROBE_GAP_NS,
		.rtt_ns = state->evidence->control.rtt_ns,
	};
}

/* For requests of @verb to a QP, with payloads of up to @largest_bytes. */
static inline struct rp_prober rp_request_prober(const struct rp_diag_state *state,
						 const struct rp_prober_ops *ops, enum rp_verb verb,
						 uint32_t largest_bytes)
{
	return (struct rp_prober){
		.ops = ops,
		.kind = RP_BY_QP,
		.ports = { 1, 1 },
		.smallest_frame_bytes = rp_verb_frame_bytes(state->path, verb, 0),
		.largest_frame_bytes = rp_verb_frame_bytes(state->path, verb, largest_bytes),
		.size_direction = verb == RP_VERB_READ ? RP_REVERSE : RP_FORWARD,
		.gap_ns = RP_PROBE_GAP_NS,
		.rtt_ns = state->evidence->qp.rtt_ns,
		.is_serial = true,
		.may_be_refused = true,
	};
}
