#include "wire/path_probe.h"

#include "wire/bytes.h"
#include "wire/probe.h"

#define MAGIC	  "rpku"
#define VERSION	  1
#define OPCODE	  (RP_UD | RP_SEND_ONLY_IMM)
#define WINDOW_AT 32

#define HAS_PSN	  1
#define HAS_CLASS 2

static void write_answer(const struct rp_path_probe *probe, uint8_t *data)
{
	rp_store_be(data + 20, 2, probe->pmtu);
	rp_store_be(data + 22, 2, probe->unsent);
	rp_store_be(data + 24, 4, probe->epoch);
	rp_store_be(data + 28, 4, probe->damaged);
	memcpy(data + WINDOW_AT, probe->window, sizeof(probe->window));
}

static void read_answer(const uint8_t *data, struct rp_path_probe *probe)
{
	probe->pmtu = (uint32_t)rp_load_be(data + 20, 2);
	probe->unsent = (uint16_t)rp_load_be(data + 22, 2);
	probe->epoch = (uint32_t)rp_load_be(data + 24, 4);
	probe->damaged = (uint32_t)rp_load_be(data + 28, 4);
	memcpy(probe->window, data + WINDOW_AT, sizeof(probe->window));
}

static void write_error(const struct rp_roce_error *error, uint8_t *data)
{
	if (!error->icmp.reason)
		return;
	data[20] = error->icmp.type;
	data[21] = error->icmp.code;
	if (error->psn.set)
		data[22] |= HAS_PSN;
	if (error->traffic_class.set)
		data[22] |= HAS_CLASS;
	data[23] = (uint8_t)error->traffic_class.value;
	rp_store_be(data + 24, 2, error->sport);
	rp_store_be(data + 26, 2, (uint16_t)error->psn.value);
	rp_store_be(data + 28, 4, rp_min(error->rtt_ns, UINT32_MAX));
	memcpy(data + 32, &error->icmp.from, sizeof(error->icmp.from));
	rp_store_be(data + 48, 4, error->icmp.mtu);
}

static void read_error(const uint8_t *data, struct rp_roce_error *error)
{
	struct rp_icmp_error *icmp = &error->icmp;

	memcpy(&icmp->from, data + 32, sizeof(icmp->from));
	icmp->type = data[20];
	icmp->code = data[21];
	icmp->reason = rp_icmp_reason_of(rp_gid_is_ipv4(&icmp->from), icmp->type, icmp->code);
	icmp->mtu = (uint32_t)rp_load_be(data + 48, 4);
	error->sport = (uint16_t)rp_load_be(data + 24, 2);
	error->rtt_ns = rp_load_be(data + 28, 4);
	if (data[22] & HAS_PSN)
		error->psn = rp_some(rp_load_be(data + 26, 2));
	if (data[22] & HAS_CLASS)
		error->traffic_class = rp_some(data[23]);
}

static void write_piece(const struct rp_snapshot_piece *piece, uint8_t *data)
{
	data[20] = (uint8_t)piece->state;
	rp_store_be(data + 21, 3, piece->total_bytes);
	memcpy(data + 24, piece->bytes, sizeof(piece->bytes));
}

static void read_piece(const uint8_t *data, struct rp_snapshot_piece *piece)
{
	piece->state = (enum rp_snapshot_state)rp_min(data[20], RP_SNAPSHOT_FAILED);
	piece->total_bytes = (uint32_t)rp_load_be(data + 21, 3);
	memcpy(piece->bytes, data + 24, sizeof(piece->bytes));
}

void rp_path_probe_write(const struct rp_path_probe *probe, uint8_t data[RP_PATH_PROBE_BYTES])
{
	memset(data, 0, RP_PATH_PROBE_BYTES);
	memcpy(data, MAGIC, sizeof(MAGIC));
	data[4] = VERSION;
	data[5] = (uint8_t)probe->kind;
	rp_store_be(data + 6, 2, probe->id);
	rp_store_be(data + 8, 4, probe->run);
	rp_store_be(data + 12, 2, probe->window_first);
	rp_store_be(data + 14, 2, probe->return_port);
	rp_store_be(data + 16, 3, probe->qpn);
	data[19] = probe->traffic_class;
	if (probe->kind == RP_PATH_QUESTION)
		data[20] = probe->hop_limit;
	else if (probe->kind == RP_PATH_ANSWER)
		write_answer(probe, data);
	else if (probe->kind == RP_PATH_ERROR_ANSWER)
		write_error(&probe->error, data);
	else if (probe->kind == RP_PATH_SNAPSHOT_ANSWER)
		write_piece(&probe->piece, data);
	if (probe->kind == RP_PATH_ERROR_ANSWER)
		data[52] = probe->has_other_tracer;
}

bool rp_path_probe_read(const void *data, size_t bytes, struct rp_path_probe *probe)
{
	const uint8_t *at = data;

	if (!at || bytes < RP_PATH_PROBE_BYTES || memcmp(at, MAGIC, strlen(MAGIC)) != 0)
		return false;
	if (at[4] < VERSION || at[5] < RP_PATH_QUESTION || at[5] > RP_PATH_SNAPSHOT_ANSWER)
		return false;
	*probe = (struct rp_path_probe){
		.kind = at[5],
		.id = (uint16_t)rp_load_be(at + 6, 2),
		.run = (uint32_t)rp_load_be(at + 8, 4),
		.window_first = (uint16_t)rp_load_be(at + 12, 2),
		.return_port = (uint16_t)rp_load_be(at + 14, 2),
		.qpn = (uint32_t)rp_load_be(at + 16, 3),
		.traffic_class = at[19],
	};
	if (probe->kind == RP_PATH_QUESTION)
		probe->hop_limit = at[20];
	else if (probe->kind == RP_PATH_ANSWER)
		read_answer(at, probe);
	else if (probe->kind == RP_PATH_ERROR_ANSWER)
		read_error(at, &probe->error);
	else if (probe->kind == RP_PATH_SNAPSHOT_ANSWER)
		read_piece(at, &probe->piece);
	probe->has_other_tracer = probe->kind == RP_PATH_ERROR_ANSWER && at[52];
	return true;
}

void rp_path_probe_packet(const struct rp_path *path, uint32_t dqpn,
			  const struct rp_path_probe *probe, uint8_t *payload,
			  uint32_t payload_bytes, struct rp_packet *pkt)
{
	memset(payload, 0, payload_bytes);
	rp_path_probe_write(probe, payload);
	rp_path_bth(path, OPCODE, pkt);
	pkt->bth.dqpn = dqpn;
	pkt->bth.psn = probe->id;
	pkt->deth.qkey = RP_PATH_PROBE_QKEY;
	pkt->deth.sqpn = probe->qpn;
	pkt->immdt.data = RP_PROBE_IMMEDIATE;
	pkt->payload = payload;
	pkt->payload_bytes = payload_bytes;
}

uint32_t rp_path_probe_frame_bytes(const struct rp_path *path, uint32_t payload_bytes)
{
	return rp_path_frame_bytes(path, OPCODE, payload_bytes);
}

bool rp_packet_is_path_probe(const struct rp_packet *pkt)
{
	return pkt->bth.opcode == OPCODE && rp_packet_has(pkt, RP_DETH) &&
	       pkt->deth.qkey == RP_PATH_PROBE_QKEY;
}
