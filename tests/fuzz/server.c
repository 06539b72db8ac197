/*
 * The loop of serve against any frames: ARP, ND, ICMP, the CM, RC requests, probes, stamps and
 * tallies. Each is two bytes of flags and length, and then the frame. The port is stood in for.
 */
#include "serve/server.h"
#include "fuzz.h"
#include "peer/cm_client.h"
#include "port/queue.h"
#include "serve/cores.h"
#include "serve/listener.h"
#include "wire/build.h"
#include "wire/icrc.h"

#define MTU	     1500
#define FIRST_QPN    0x22
#define MEMORY_BYTES 4096

enum {
	LENGTH_MASK = 0x7ff,
	ENDS_BURST = 0x4000,
	KEEPS_ICRC = 0x8000, /* else it is made right, so that a changed frame is not dropped */
};

static const uint8_t *input, *input_end;
static uint64_t now_ns;

uint64_t rp_now(void)
{
	return now_ns;
}

struct rp_port_drops rp_port_drops(struct rp_port *port)
{
	(void)port;
	return (struct rp_port_drops){ 0 };
}

uint64_t rp_cm_own_guid(void)
{
	return 1;
}

/* These are only for several cores, injected faults, --pcap and a full ring. */
/* NOLINTBEGIN(misc-unused-parameters) */
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wunused-parameter"
bool rp_server_hand_over(struct rp_server *first, struct rp_burst *in, unsigned int i,
			 const struct rp_packet *pkt)
{
	abort();
}

void rp_server_deliver(struct rp_server *first)
{
	abort();
}

void rp_burst_copy(struct rp_burst *to, const struct rp_burst *from, unsigned int i)
{
	abort();
}

void rp_queue_record(struct rp_queue *queue, const struct rp_burst *burst, bool is_sent)
{
	abort();
}

unsigned int rp_queue_send_rest(struct rp_queue *queue, struct rp_burst *burst, unsigned int sent)
{
	abort();
}
#pragma GCC diagnostic pop
/* NOLINTEND(misc-unused-parameters) */

/* It is no longer than the frame, so that a read past the end shows. */
static struct rte_mbuf *make_buffer(const uint8_t *frame, size_t bytes)
{
	struct rte_mbuf *buffer = aligned_alloc(RTE_CACHE_LINE_SIZE, sizeof(*buffer));

	require(buffer);
	*buffer = (struct rte_mbuf){ .buf_addr = malloc(bytes), .data_len = (uint16_t)bytes };
	require(buffer->buf_addr);
	memcpy(buffer->buf_addr, frame, bytes);
	return buffer;
}

void rte_pktmbuf_free_bulk(struct rte_mbuf **mbufs, unsigned int count)
{
	for (unsigned int i = 0; i < count; i++) {
		if (mbufs[i])
			free(mbufs[i]->buf_addr);
		free(mbufs[i]);
	}
}

static void seal(uint8_t *frame, uint32_t bytes)
{
	struct rp_packet pkt;

	if (!rp_frame_parse(frame, bytes, &pkt) && rp_packet_has(&pkt, RP_BTH))
		rp_store_le32(frame + pkt.icrc_at, rp_icrc_compute(frame, &pkt));
}

unsigned int rp_queue_gather(struct rp_queue *queue, struct rp_burst *burst)
{
	uint64_t head = 0;

	(void)queue;
	burst->count = 0;
	while (input_end - input > 2 && burst->count < RP_BURST && !(head & ENDS_BURST)) {
		size_t bytes;

		head = rp_load_be(input, 2);
		input += 2;
		bytes = rp_min(head & LENGTH_MASK, (size_t)(input_end - input));
		bytes = rp_min(bytes, MTU + RP_ETH_BYTES);
		burst->buffers[burst->count] = make_buffer(input, bytes);
		input += bytes;
		if (!(head & KEEPS_ICRC))
			seal(rp_burst_frame(burst, burst->count), (uint32_t)bytes);
		burst->count++;
	}
	return burst->count;
}

unsigned int rp_queue_send_socket(struct rp_queue *queue, struct rp_burst *burst)
{
	unsigned int count = burst->count;

	(void)queue;
	rp_burst_free(burst);
	return count;
}

/* Whatever the server builds must fit the port, and be a frame that it would accept itself. */
void rp_queue_append(struct rp_queue *queue, struct rp_burst *burst, struct rp_packet *pkt)
{
	uint8_t frame[RP_FRAME_MAX_BYTES];
	uint32_t bytes = rp_frame_build(pkt, frame, sizeof(frame));
	struct rp_packet again;

	require(bytes > 0 && bytes <= MTU + RP_ETH_BYTES + RP_VLAN_BYTES);
	if (rp_packet_has(pkt, RP_BTH))
		require(!rp_frame_parse(frame, bytes, &again) && rp_icrc_valid(frame, &again));
	if (burst->count == RP_BURST)
		rp_queue_send_socket(queue, burst);
	burst->buffers[burst->count++] = make_buffer(frame, bytes);
}

void rp_queue_send_padded(struct rp_queue *queue, struct rp_packet *pkt, uint32_t frame_bytes)
{
	struct rp_burst burst = { .count = 0 };

	(void)frame_bytes;
	rp_queue_append(queue, &burst, pkt);
	rp_queue_send_socket(queue, &burst);
}

/* A QP whose key the input can know. */
static void add_qp(struct rp_clients *clients, const struct rp_path *path)
{
	struct rp_qp qp = { .path = *path, .remote_qpn = 0x11, .pmtu = 256, .rkey = 0x1234 };

	require(rp_clients_add(clients, RP_VISITOR_BY_HAND, &qp, MEMORY_BYTES) == 0);
}

static struct rp_path our_path(bool is_ipv6)
{
	struct rp_path path = { .src_mac = { { 2, 0, 0, 0, 0, 2 } },
				.sgid = RP_GID_IPV4(192, 0, 2, 2),
				.dgid = RP_GID_IPV4(192, 0, 2, 1),
				.hop_limit = RP_HOP_LIMIT };

	if (is_ipv6)
		require(rp_gid_parse("::2", &path.sgid) && rp_gid_parse("::1", &path.dgid));
	return path;
}

/* The first byte chooses the IP version, and whether it answers perftest's raw frames. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static struct rp_port port = { .mtu = MTU };
	static struct rp_clients clients;
	static struct rp_server server;
	/* With these two set, the inline functions call the stand-ins, and not a driver. */
	struct rp_queue queue = { .gathers = true, .socket = (void *)&port, .count = 1 };
	struct rp_iface iface = { .port = &port,
				  .answers_neighbours = true,
				  .answers_echoes = true };
	struct rp_iface_queue via = { .iface = &iface, .queue = &queue };

	if (!size)
		return 0;
	input = data + 1;
	input_end = data + size;
	now_ns = RP_SECOND;
	iface.path = our_path(data[0] & 1);
	iface.address_mac = iface.path.src_mac;
	rp_server_init(&server, &via, &(struct rp_faults){ 0 });
	rp_clients_init(&clients, &via, FIRST_QPN,
			&(struct rp_hosting){ .memory_bytes = MEMORY_BYTES });
	server.clients = &clients;
	server.responders = clients.responders;
	server.responder_count = RP_CLIENTS_MAX;
	server.answers_cm = true;
	server.reflector.perftest = (struct rp_perftest_service){ .enabled = data[0] & 2,
								  .frame_bytes = 64,
								  .reply_every = 1 };
	add_qp(&clients, &iface.path);
	while (rp_server_poll(&server))
		now_ns += 100 * RP_MS;
	rp_listener_tick(&clients, now_ns + RP_CLIENT_IDLE_NS);
	for (unsigned int i = 0; i < RP_CLIENTS_MAX; i++)
		rp_clients_remove(&clients, i);
	require(!clients.memory_in_use);
	return 0;
}
