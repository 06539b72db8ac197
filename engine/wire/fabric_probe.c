#include "wire/fabric_probe.h"

#include "wire/bytes.h"

#define MAGIC	"rpkf"
#define VERSION 1

static void write_probe(const struct rp_fabric_probe *probe, uint8_t data[RP_PATH_PROBE_BYTES])
{
	memset(data, 0, RP_PATH_PROBE_BYTES);
	memcpy(data, MAGIC, sizeof(MAGIC));
	data[4] = VERSION;
	data[5] = (uint8_t)probe->kind;
	data[6] = probe->number;
	data[7] = probe->traffic_class;
	rp_store_be(data + 8, 8, probe->run);
	rp_store_be(data + 16, 4, probe->round);
	rp_store_be(data + 20, 2, probe->slot);
	rp_store_be(data + 22, 2, probe->trial);
	rp_store_be(data + 24, 3, probe->qpn);
	rp_store_be(data + 28, 4, probe->held_ns);
	rp_store_be(data + 32, 8, probe->sent_ns);
}

bool rp_fabric_probe_read(const void *data, size_t bytes, struct rp_fabric_probe *probe)
{
	const uint8_t *at = data;

	if (!at || bytes < RP_FABRIC_PAYLOAD_MIN || memcmp(at, MAGIC, strlen(MAGIC)) != 0)
		return false;
	if (at[4] < VERSION || at[5] < RP_FABRIC_PROBE || at[5] > RP_FABRIC_HOP_PROBE)
		return false;
	*probe = (struct rp_fabric_probe){
		.kind = at[5],
		.number = at[6],
		.traffic_class = at[7],
		.run = rp_load_be(at + 8, 8),
		.round = (uint32_t)rp_load_be(at + 16, 4),
		.slot = (uint16_t)rp_load_be(at + 20, 2),
		.trial = (uint16_t)rp_load_be(at + 22, 2),
		.qpn = (uint32_t)rp_load_be(at + 24, 3),
		.held_ns = (uint32_t)rp_load_be(at + 28, 4),
		.sent_ns = rp_load_be(at + 32, 8),
	};
	return true;
}

void rp_fabric_probe_packet(const struct rp_path *path, uint32_t dqpn,
			    const struct rp_fabric_probe *probe, uint8_t *payload,
			    uint32_t payload_bytes, struct rp_packet *pkt)
{
	const struct rp_path_probe headers = { .id = probe->number, .qpn = probe->qpn };

	rp_path_probe_packet(path, dqpn, &headers, payload, payload_bytes, pkt);
	write_probe(probe, payload);
}
