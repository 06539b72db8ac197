/* The other end of a live command: the peer's MAC, and the QPs between us. */
#pragma once

#include "cmd/local_end.h"
#include "peer/cm_client.h"
#include "peer/next_hop.h"
#include "peer/perftest.h"
#include "rc/requester.h"

#define MADE_UP_QPN 0x11

struct connection {
	const struct options *opt;
	struct outcome *outcome;
	struct local_end *local;

	struct rp_peer peer;
	struct rp_iface_queue via; /* all zeros through verbs */
	struct rp_connections connections;
	struct rp_qp *qp; /* the first of them */

	/* The command may set these before it opens the connection. */
	struct connection_params {
		struct rp_maybe psn;
		uint32_t memory_bytes;
		uint8_t verbs;
		bool verifies_mac; /* by ARP or ND, even if it was given */
		bool sends_few;	   /* fewer messages than a perftest server waits for */
	} params;

	struct rp_cm_client cm;
	struct rp_perftest perftest;
	struct rp_perftest_report perftest_report;
	bool exchange_closed;
};

enum status connection_begin(struct connection *conn, struct local_end *local);

/* Takes over the addresses of the local end, once that has them. */
void connection_attach(struct connection *conn);

/* Finds the peer's MAC and, for RoCE, completes the QPs for messages of up to @message_bytes. */
enum status connection_open(struct connection *conn, uint32_t message_bytes);

/* Gives the peer's QPs back. Another connection_open() may follow. */
void connection_close(struct connection *conn);

/* The parts of opening by CM: our half of the QPs; the same and the peer's MAC; and the request. */
enum status connection_offer(struct connection *conn);
enum status connection_approach(struct connection *conn);
enum status connection_ask_cm(struct connection *conn, uint32_t message_bytes);

/* Closes QPs that came by CM, so that the peer says what arrived, and opens them on the same paths.
 */
enum status connection_renew(struct connection *conn, uint32_t message_bytes);

/* Through verbs: the local end and a QP of ours; and then the peer's QP. */
enum status connection_prepare_verbs(struct connection *conn, uint32_t message_bytes);
enum status connection_open_verbs(struct connection *conn);

/* With --loopback, starts a far end that takes connections by CM. Otherwise it does nothing. */
enum status connection_host_loopback(struct connection *conn);

/* A listener other than rdmapkt announces no memory, so only empty WRITEs and READs can go to it.
 */
bool connection_lacks_memory(const struct connection *conn);
enum status connection_check_memory(struct connection *conn, uint32_t message_bytes);

/* The rest is in connection_qps.c. */

/* Gives conn->qp the path MTU that the options and the port allow. */
enum status connection_choose_pmtu(struct connection *conn);

/* Our half of each QP, for the peer to complete; and then what the options override. */
enum status connection_offer_qps(struct connection *conn);
void connection_finish_qps(struct connection *conn);

/* Has the port pass on what comes for our QPs, as far as they are known. */
void connection_expect_roce(struct connection *conn);

uint8_t connection_timeout_code(const struct connection *conn);
struct rp_work connection_work(const struct connection *conn, uint32_t message_bytes);
