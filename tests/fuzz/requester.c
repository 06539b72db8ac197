/* The requester against any answers. The first byte chooses its work, and five more each answer. */
#include "rc/requester.h"
#include "fuzz.h"

#define MESSAGES 20
#define ROOM	 8

struct answer {
	uint8_t opcode, psn, syndrome, size, twists;
};

static void let_send(struct rp_requester *rq, uint64_t now_ns)
{
	struct rp_request requests[ROOM];
	unsigned int count = rp_requester_next(rq, now_ns, requests, ROOM);
	struct rp_packet pkt;

	for (unsigned int i = 0; i < count; i++) {
		rp_requester_packet(rq, &requests[i], &pkt);
		require(pkt.payload_bytes <= rq->qp.pmtu);
		require(pkt.reth.length <= rq->work.message_bytes);
	}
	require(rq->acked <= rq->next && rq->next <= rq->high && rq->high <= rq->posted);
}

static void take(struct rp_requester *rq, const struct answer *answer, uint64_t now_ns)
{
	uint32_t psn = rp_psn_add(rp_requester_psn(rq), (uint64_t)(int8_t)answer->psn);
	struct rp_packet pkt;

	rp_qp_packet(&rq->qp, answer->opcode, psn, &pkt);
	pkt.aeth.syndrome = answer->syndrome;
	pkt.payload_bytes = 4u * answer->size;
	pkt.ip.ecn = answer->twists & 3;
	rp_requester_receive(rq, &pkt, now_ns);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static const enum rp_verb verbs[] = { RP_VERB_WRITE, RP_VERB_SEND, RP_VERB_READ };
	const struct rp_qp qp = { .path.sgid = RP_GID_IPV4(192, 0, 2, 1),
				  .pmtu = 256,
				  .psn = RP_PSN_MASK - 9,
				  .max_reads = 2 };
	struct rp_work work = { .depth = 4, .window = 16, .timeout_ns = RP_MS, .retry_count = 7 };
	struct rp_requester rq;
	struct answer answer;
	uint64_t now_ns = RP_SECOND;

	if (!size)
		return 0;
	work.verb = verbs[data[0] % RP_COUNT(verbs)];
	work.message_bytes = 128u * (data[0] >> 4);
	work.least_rate = data[0] & 8;
	rp_requester_init(&rq, &qp, &work);
	rp_requester_post(&rq, MESSAGES);
	for (size_t at = 1; at + sizeof(answer) <= size; at += sizeof(answer)) {
		memcpy(&answer, data + at, sizeof(answer));
		let_send(&rq, now_ns);
		now_ns += UINT64_C(1) << (answer.twists >> 3);
		take(&rq, &answer, now_ns);
	}
	let_send(&rq, now_ns);
	return 0;
}
