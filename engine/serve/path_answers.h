/* The server's answers to diag's probes of many paths, and its record of those that arrived. */
#pragma once

#include "host/shared_snapshot.h"
#include "serve/hop_errors.h"

#define RP_PATH_RUNS 64

/* All zeros is an empty record. A new run takes the place of the one that was used longest ago. */
struct rp_path_answers {
	uint64_t probes;
	struct rp_path_run {
		struct rp_gid client;
		uint32_t run, epoch, damaged, unsent;
		uint64_t used_at; /* the count of probes at its latest */
		uint8_t arrived[RP_PATH_PROBE_IDS / 8];
	} runs[RP_PATH_RUNS];
	struct rp_hop_errors errors;
	struct rp_shared_snapshot *snapshot; /* NULL unless clients may have one */
};

struct rp_path_question {
	const uint8_t *payload; /* only its first RP_PATH_PROBE_BYTES are read */
	uint32_t payload_bytes;
	uint8_t traffic_class; /* as it arrived */
	struct rp_path back;   /* with the addresses for the answer */
	uint32_t our_qpn, our_pmtu;
	uint64_t now_ns;
};

/*
 * Makes @answer, which is never longer than the question, with its payload in @payload. Returns
 * false if there is none to send.
 */
bool rp_path_answer(struct rp_path_answers *answers, const struct rp_path_question *question,
		    uint8_t payload[RP_PMTU_MAX], struct rp_packet *answer);

/* Counts a probe with a bad ICRC for the runs of that client. */
void rp_path_answers_count_damage(struct rp_path_answers *answers, const struct rp_gid *client);

/* Counts the latest answer as one that could not be sent. */
void rp_path_answers_count_unsent(struct rp_path_answers *answers);
