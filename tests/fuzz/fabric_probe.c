/* A task of fabric against any probes. Each is a byte that gives its length, and its start. */
#include "agent/tallies.h"
#include "fuzz.h"

#define RUN 7

static void check_rewriting(const struct rp_fabric_probe *probe)
{
	const struct rp_path path = { .sgid = RP_GID_IPV4(192, 0, 2, 1) };
	uint8_t first[RP_FABRIC_PAYLOAD_MIN], second[RP_FABRIC_PAYLOAD_MIN];
	struct rp_fabric_probe again;
	struct rp_packet pkt;

	rp_fabric_probe_packet(&path, 0x11, probe, first, sizeof(first), &pkt);
	require(rp_fabric_probe_read(first, sizeof(first), &again));
	rp_fabric_probe_packet(&path, 0x11, &again, second, sizeof(second), &pkt);
	require(!memcmp(first, second, sizeof(first)));
}

static void check_tallies(struct rp_tallies *tallies, int counted)
{
	struct rp_reply reply = { 0 };

	require(!rp_tallies_collect(tallies, tallies->round, 0, &reply));
	RP_EACH(tally, reply.tallies) {
		int arrived = __builtin_popcountll(tally->arrived);

		require(tally->slot < RP_SLOTS_MAX);
		require(tally->dscp_changes <= arrived && tally->ecn_clearings <= arrived);
		counted -= arrived;
	}
	require(!counted);
	rp_reply_free(&reply);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct rp_tallies tallies = { .run = RUN, .echo_gap_ns = RP_MS };
	int counted = 0, echoes = 0;
	uint32_t round = 0;

	for (; size > RP_PATH_PROBE_BYTES; size -= 1 + RP_PATH_PROBE_BYTES) {
		struct rp_probe_arrival arrival = { .traffic_class = data[0],
						    .hop_limit = data[0] };
		uint32_t payload_bytes = data[0] * 20u;
		bool is_probe = rp_fabric_probe_read(data + 1, payload_bytes, &arrival.probe);

		data += 1 + RP_PATH_PROBE_BYTES;
		if (!is_probe)
			continue;
		check_rewriting(&arrival.probe);
		if (!rp_tallies_count(&tallies, &arrival))
			continue;
		if (arrival.probe.round != round)
			counted = 0;
		round = arrival.probe.round;
		counted++;
		require(arrival.probe.run == RUN);
		if (!rp_tallies_grant_echo(&tallies, &arrival, RP_SECOND))
			continue;
		echoes++;
		require(payload_bytes >= RP_FABRIC_PAYLOAD_MIN && arrival.probe.qpn > RP_CM_QPN);
		require(echoes <= 32);
	}
	check_tallies(&tallies, counted);
	return 0;
}
