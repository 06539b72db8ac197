#include "serve/verbs_path_answers.h"

#include <errno.h>

#include "host/process.h"
#include "port/clock.h"

#define OTHER_PORT_TRIES 4
#define POOL_IDLE_NS	 (2 * RP_SECOND)

static unsigned int netdev_of(const struct rp_verbs_path_answers *answers, const struct rp_gid *gid)
{
	for (unsigned int i = 0; i < answers->address_count; i++)
		if (rp_gid_equal(&answers->addresses[i].gid, gid))
			return answers->addresses[i].netdev_index;
	return 0;
}

/* Another port would take another path, so the client gets no answer if this one is taken. */
static void send_traced_answer(struct rp_verbs_path_answers *answers, struct rp_packet *answer,
			       unsigned int netdev_index)
{
	rp_roce_socket_close(&answers->socket);
	if (!answers->pool)
		answers->pool = rp_socket_pool_open(false);
	if (answers->pool)
		rp_socket_pool_send(answers->pool, answer, netdev_index);
	answers->traced_ns = rp_now();
}

static int send_once(struct rp_verbs_path_answers *answers, struct rp_packet *answer,
		     unsigned int netdev_index)
{
	if (answers->pool && rp_socket_pool_holds(answers->pool, answer))
		return rp_socket_pool_send(answers->pool, answer, netdev_index);
	return rp_roce_socket_send(&answers->socket, answer, netdev_index);
}

/* Silence would pass for a bad path, so a port that another program has is replaced. */
static void send_answer(struct rp_verbs_path_answers *answers, struct rp_packet *answer,
			unsigned int netdev_index)
{
	int failure = send_once(answers, answer, netdev_index);

	for (int i = 0; i < OTHER_PORT_TRIES && failure == -EADDRINUSE; i++) {
		answer->udp.sport = (uint16_t)(RP_FIRST_SOURCE_PORT | rp_process_entropy());
		failure = send_once(answers, answer, netdev_index);
	}
	if (failure && !rp_roce_socket_path_is_down(failure))
		rp_path_answers_count_unsent(&answers->record);
}

static void answer_one(struct rp_verbs_path_answers *answers, const struct rp_datagram *datagram)
{
	unsigned int netdev_index = netdev_of(answers, &datagram->dst);
	struct rp_path_question question = {
		.payload = datagram->payload,
		.payload_bytes = datagram->payload_bytes,
		.traffic_class = datagram->traffic_class,
		.back = { .sgid = datagram->dst, .dgid = datagram->src, .hop_limit = RP_HOP_LIMIT },
		.our_pmtu = answers->pmtu,
		.now_ns = rp_now(),
	};
	uint8_t payload[RP_PMTU_MAX];
	struct rp_packet answer;

	if (!answers->own.verbs.qp || !netdev_index)
		return;
	question.our_qpn = answers->own.verbs.qp->qp_num;
	if (!rp_path_answer(&answers->record, &question, payload, &answer))
		return;
	if (answer.ip.hop_limit < RP_HOP_LIMIT)
		send_traced_answer(answers, &answer, netdev_index);
	else
		send_answer(answers, &answer, netdev_index);
}

void rp_verbs_path_answer(struct rp_verbs_path_answers *answers, const struct rp_datagram *datagram)
{
	answer_one(answers, datagram);
	rp_roce_socket_close(&answers->socket);
}

void rp_verbs_path_answer_waiting(struct rp_verbs_path_answers *answers)
{
	struct rp_datagram datagram;

	rp_datagram_qp_take_event(&answers->own);
	for (uint32_t i = 0; i < answers->own.receives; i++) {
		if (!rp_datagram_qp_receive(&answers->own, &datagram))
			break;
		answer_one(answers, &datagram);
	}
	rp_roce_socket_close(&answers->socket);
}

void rp_verbs_path_answers_take_errors(struct rp_verbs_path_answers *answers)
{
	struct rp_roce_error error;

	if (!answers->pool)
		return;
	for (int i = 0; i < RP_HOP_ERRORS && rp_socket_pool_next_error(answers->pool, &error); i++)
		rp_hop_errors_take(&answers->record.errors, &error, rp_now());
	if (rp_now() < answers->traced_ns + POOL_IDLE_NS)
		return;
	rp_socket_pool_close(answers->pool);
	answers->pool = NULL;
}
