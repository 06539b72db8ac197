/* The client's side of the TCP exchange of ib_write_bw, ib_read_bw and ib_send_bw. */
#pragma once

#include "peer/perftest_key.h"
#include "peer/stream.h"
#include "rc/qp.h"

#define RP_PERFTEST_PORT 18515

struct rp_perftest {
	struct rp_stream stream;
	enum rp_verb verb;
	char key[RP_PERFTEST_KEY_BYTES]; /* ours; every later synchronisation repeats it */
	struct rp_exchange_evidence *evidence;
};

/* What the server prints as its own result. */
struct rp_perftest_report {
	uint64_t bytes, iterations;
	double mib_per_second, mpps;
};

/*
 * Offers @qp's local half to the server at evidence->host and ->port, and completes @qp with the
 * answer. On success the server's QP is ready; on failure @evidence says why.
 */
bool rp_perftest_open(struct rp_perftest *session, struct rp_endpoint *ep, enum rp_verb verb,
		      struct rp_qp *qp, struct rp_exchange_evidence *evidence);

/* Lets the server print @report and exit cleanly. */
void rp_perftest_close(struct rp_perftest *session, const struct rp_perftest_report *report);
