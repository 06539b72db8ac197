/* What every live command does first and last: port, addresses, the peer's QP, and the report. */
#pragma once

#include <jansson.h>

#include "commands.h"
#include "peer/perftest.h"
#include "rc/requester.h"
#include "serve/loopback.h"
#include "verdict/finding.h"

struct session {
	const struct options *opt;
	FILE *progress;	  /* stdout; stderr under --json; nowhere under perftest's layout */
	json_t *document; /* for the command to add to; printed under --json */

	struct rp_cores cores;
	struct rp_device device, far_device;
	struct rp_capture_writer *capture;
	struct rp_port port;
	struct rp_loopback loopback;
	struct rp_endpoint ep;
	struct rp_origins origins;
	int held_ports[2];
	bool memory_locked;

	struct rp_connections connections;
	struct rp_qp *qp; /* the first of them */
	struct rp_perftest perftest;
	struct rp_perftest_report perftest_report;

	struct rp_host host; /* looked at only to explain a failure */
	struct rp_evidence evidence;
	struct rp_report report;
	struct rp_error err;
};

/*
 * The steps return STATUS_OK to go on. Otherwise they leave a message in s->err, or else evidence
 * from which a finding follows, and the status goes to session_end().
 */

/* Finds the device. DPDK is not started yet, so this is the place to check a size against it. */
enum status session_begin(struct session *s, const struct command *command,
			  const struct options *opt);

enum status session_find_device(struct session *s);

/* Replaces the message in s->err by that finding, if doctor has it for our RDMA device. */
void session_explain(struct session *s, enum rp_cause suspect);

/* The same for whatever keeps a port from opening. */
void session_explain_port(struct session *s);

/* Opens the port, and gives s->ep its own addresses. */
enum status session_open(struct session *s);

/* Finds the peer's MAC and, for RoCE, completes s->qp for messages of up to @message_bytes. */
enum status session_connect(struct session *s, uint32_t message_bytes);

/* Has the port pass on what comes for our QPs, as far as they are known. */
void session_expect_roce(struct session *s);

/* With --loopback, sets the far end going. For RoCE, session_connect() has done that. */
void session_start_far_end(struct session *s);

/* Prints who talks to whom, and where each address came from. */
void session_describe(struct session *s);

/* Closes everything, judges the evidence, prints the report, and returns the exit status. */
enum status session_end(struct session *s, enum status status);

/* The path MTU that the options and the port allow, into s->qp. */
enum status session_choose_pmtu(struct session *s);

struct rp_work session_work(const struct session *s, uint32_t message_bytes);

static inline bool session_sniffs(const struct session *s)
{
	return s->port.hearing.way == RP_HEARS_BY_SNIFFER;
}

#define session_fail(s, ...) (rp_error_set(&(s)->err, __VA_ARGS__), STATUS_CANNOT_RUN)
