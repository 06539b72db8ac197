/* Answers diag's probes of many paths: it receives on a UD QP, and sends by UDP socket. */
#pragma once

#include "host/socket_pool.h"
#include "peer/datagram_qp.h"
#include "serve/path_answers.h"

#define RP_VERBS_ADDRESSES 32

struct rp_verbs_path_answers {
	struct rp_datagram_qp own; /* without a QP, nothing is answered */
	struct rp_roce_socket socket;
	struct rp_socket_pool *pool; /* while a client traces; otherwise NULL */
	uint64_t traced_ns;
	uint32_t pmtu;
	struct rp_served_address {
		struct rp_gid gid;
		unsigned int netdev_index;
	} addresses[RP_VERBS_ADDRESSES];
	unsigned int address_count;
	struct rp_path_answers record;
};

/* Answers a probe that has come in a CM request, or in a datagram. */
void rp_verbs_path_answer(struct rp_verbs_path_answers *answers,
			  const struct rp_datagram *datagram);

/* Answers the datagrams that wait. Call it when the QP's channel is readable. */
void rp_verbs_path_answer_waiting(struct rp_verbs_path_answers *answers);

/* Records the ICMP errors that wait, and gives the pool's ports back once a trace has ended. */
void rp_verbs_path_answers_take_errors(struct rp_verbs_path_answers *answers);
