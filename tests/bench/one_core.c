/*
 * The engine's own cost, without a link between cores. It prints nanoseconds for each packet:
 *
 *   one_core write BYTES       a WRITE is sent, verified, executed and acknowledged
 *   one_core raw BYTES         a raw frame of that length, with its FCS, is sent and counted
 *   one_core serve BYTES       only the server's part of such a WRITE
 *   one_core hand-over BYTES   the first core's part of a WRITE that a second core executes
 */
#include <stdlib.h>

#include "peer/qp_set.h"
#include "peer/raw_client.h"
#include "port/queue.h"
#include "ring.h"
#include "serve/cores.h"

#define RUN_NS	  (RP_SECOND / 2)
#define FIRST_QPN 0x10

static struct rp_port port;
static struct rp_iface iface = {
	.port = &port,
	.path = { .sgid = RP_GID_IPV4(192, 0, 2, 1), .dgid = RP_GID_IPV4(192, 0, 2, 1) },
};
static struct rp_peer peer;
static struct rp_iface_queue via;
static struct rp_server server;
static struct rp_responder responders[2];
static struct rp_transfer transfer;

struct cost {
	uint64_t packets;
	uint64_t ns, server_ns;
};

static void poll_server(struct cost *cost)
{
	uint64_t start = rp_now();

	rp_server_poll(&server);
	cost->server_ns += rp_now() - start;
}

/* The QP with index 1 belongs to the second core, if there is one. */
static void connect_qp(uint32_t bytes)
{
	static uint8_t memory[RP_PMTU_MAX];
	struct rp_qp qp = { .path = iface.path, .pmtu = RP_PMTU_MAX };
	const struct rp_work work = { .verb = RP_VERB_WRITE,
				      .message_bytes = bytes,
				      .depth = RP_BURST,
				      .window = RP_BURST,
				      .timeout_ns = RP_SECOND };

	for (uint32_t i = 0; i < RP_COUNT(responders); i++) {
		qp.local_qpn = FIRST_QPN + i;
		qp.remote_qpn = FIRST_QPN + i;
		rp_responder_init(&responders[i], &qp, memory, sizeof(memory));
	}
	server.responders = responders;
	server.responder_count = RP_COUNT(responders);
	rp_transfer_init(&transfer, &via, &qp, &work);
}

static struct cost run_writes(void)
{
	struct rp_qp_set qps = rp_qp_set_of_one(&transfer);
	uint64_t start = rp_now(), now = start;
	struct cost cost = { 0 };

	for (; now - start < RUN_NS; now = rp_now()) {
		rp_requester_post(&transfer.requester, RP_BURST);
		rp_transfer_send(&transfer, now, RP_BURST);
		poll_server(&cost);
		rp_server_settle(&server);
		rp_qp_set_poll(&qps);
	}
	cost.packets = rp_requester_completed(&transfer.requester);
	cost.ns = now - start;
	return cost;
}

static struct cost run_raw(uint32_t bytes)
{
	static struct rp_raw_client client;
	uint64_t start = rp_now(), now = start;
	struct cost cost = { 0 };
	struct rp_burst burst;

	client.via = &via;
	rp_path_ethernet(&iface.path, &client.flow.headers);
	rp_raw_client_begin(&client, bytes - RP_FCS_BYTES, rp_raw_new_run());
	for (uint64_t sent = 0; now - start < RUN_NS; now = rp_now()) {
		if (!rp_queue_take(via.queue, &burst, RP_BURST))
			break;
		rp_raw_client_fill(&client, &burst, sent, 0);
		sent += rp_queue_send(via.queue, &burst);
		poll_server(&cost);
		rp_raw_client_poll(&client);
	}
	cost.packets = server.reflector.runs[0].frames.received;
	cost.ns = now - start;
	return cost;
}

int main(int argc, char **argv)
{
	struct rp_error err = { "usage: one_core write|raw|serve|hand-over BYTES, up to 4096" };
	unsigned long bytes = argc == 3 ? strtoul(argv[2], NULL, 10) : 0;
	const char *mode = argc == 3 ? argv[1] : "";
	bool hands_over = !strcmp(mode, "hand-over");
	struct cost cost;

	if (bytes < 64 || bytes > RP_PMTU_MAX || open_ring(&port, hands_over ? 2 : 1, &err)) {
		fprintf(stderr, "%s\n", err.text);
		return EXIT_FAILURE;
	}
	peer.path = iface.path;
	via = rp_iface_queue(&iface, 0, &peer);
	rp_server_init(&server, &via, &(struct rp_faults){ 0 });
	connect_qp((uint32_t)bytes);
	if (rp_server_start_cores(&server, &err))
		return EXIT_FAILURE;
	cost = !strcmp(mode, "raw") ? run_raw((uint32_t)bytes) : run_writes();
	rp_server_stop_cores(&server);
	if (hands_over || !strcmp(mode, "serve"))
		cost.ns = cost.server_ns;
	printf("%f\n", rp_ratio(cost.ns, cost.packets));
	return cost.packets ? EXIT_SUCCESS : EXIT_FAILURE;
}
