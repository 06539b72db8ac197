/* The server against any probes. Each is a byte that gives its sender and length, and its start. */
#include "fuzz.h"
#include "serve/path_answers.h"

/* Each client's errors come from its own address, so that it shows if another gets them. */
static void expire(struct rp_path_answers *answers, const struct rp_packet *answer)
{
	const struct rp_roce_error error = {
		.icmp = { .reason = RP_ICMP_HOP_LIMIT,
			  .from = answer->ip.dst,
			  .type = RP_ICMP_TIME_EXCEEDED },
		.dgid = answer->ip.dst,
		.sport = answer->udp.sport,
	};

	rp_hop_errors_take(&answers->errors, &error, 0);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static struct rp_path_answers answers;
	uint8_t payload[RP_PMTU_MAX];
	struct rp_path_probe probe;
	struct rp_packet answer;

	for (; size > RP_PATH_PROBE_BYTES; size -= 1 + RP_PATH_PROBE_BYTES) {
		const struct rp_path_question question = {
			.payload = data + 1,
			.payload_bytes = data[0] * 20u,
			.back = { .sgid = RP_GID_IPV4(192, 0, 2, 2),
				  .dgid = RP_GID_IPV4(192, 0, 2, data[0] & 3),
				  .hop_limit = RP_HOP_LIMIT },
			.our_qpn = 0x11,
			.our_pmtu = RP_PMTU_MAX,
		};

		data += 1 + RP_PATH_PROBE_BYTES;
		if (!rp_path_answer(&answers, &question, payload, &answer))
			continue;
		require(answer.payload_bytes <= question.payload_bytes);
		require(answer.bth.dqpn > RP_CM_QPN && answer.udp.sport >= RP_FIRST_SOURCE_PORT);
		require(rp_path_probe_read(answer.payload, answer.payload_bytes, &probe));
		require(probe.kind == RP_PATH_ANSWER || probe.kind == RP_PATH_ERROR_ANSWER ||
			probe.kind == RP_PATH_SNAPSHOT_ANSWER);
		require(probe.piece.state == RP_SNAPSHOT_NOT_SHARED);
		require(answer.ip.hop_limit <= RP_HOP_LIMIT);
		if (probe.error.icmp.reason)
			require(rp_gid_equal(&probe.error.icmp.from, &question.back.dgid));
		expire(&answers, &answer);
	}
	return 0;
}
