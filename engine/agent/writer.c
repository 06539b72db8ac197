#include "agent/writer.h"

#include <bsd/string.h>
#include <stdlib.h>

#include "peer/verbs_qp.h"

#define PACKETS 2

enum stage {
	MADE,
	CONNECTED,
	WRITING,
	ENDED,
};

struct rp_writer {
	struct rp_verbs_qp own;
	struct rp_qp qp;
	enum stage stage;
	struct rp_error err; /* why no WRITE has succeeded; empty once one has */
};

static void fill_result(const struct rp_writer *writer, const char *error,
			struct rp_write_result *result)
{
	result->ours = (struct rp_write_end){
		.qpn = writer->own.qp->qp_num,
		.rkey = writer->own.mr->rkey,
		.addr = (uintptr_t)writer->own.memory,
	};
	strlcpy(result->error, error, sizeof(result->error));
}

struct rp_writer *rp_writer_open(struct ibv_context *context, const struct rp_nic *nic,
				 struct rp_write_result *result)
{
	struct rp_writer *writer = calloc(1, sizeof(*writer));

	*result = (struct rp_write_result){ 0 };
	if (!writer) {
		strlcpy(result->error, "There is no memory for a QP.", sizeof(result->error));
		return NULL;
	}
	writer->own = (struct rp_verbs_qp){
		.port = (uint8_t)nic->port,
		.gid_index = (uint8_t)nic->gid_index.value,
		.accepts_writes = true,
		.resends = true,
	};
	if (rp_verbs_qp_create(&writer->own, context, PACKETS * RP_PMTU_MAX, &writer->err)) {
		strlcpy(result->error, writer->err.text, sizeof(result->error));
		rp_writer_close(writer);
		return NULL;
	}
	rp_error_set(&writer->err, "The QP was never connected.");
	fill_result(writer, "", result);
	return writer;
}

void rp_writer_close(struct rp_writer *writer)
{
	if (!writer)
		return;
	rp_verbs_qp_destroy(&writer->own);
	free(writer);
}

static int connect_qp(struct rp_writer *writer)
{
	struct rp_addr_text peer = rp_gid_text(&writer->qp.path.dgid);
	int failure;

	if (!rp_pmtu_valid(writer->qp.pmtu))
		return rp_fail(&writer->err, EINVAL, "%u is not a RoCE MTU.", writer->qp.pmtu);
	failure = rp_verbs_qp_start(&writer->own, &writer->qp, 0);
	if (failure == -ETIMEDOUT)
		return rp_fail(&writer->err, ETIMEDOUT,
			       "The QP could not be connected, because the next hop to %s did not "
			       "give its MAC address.",
			       peer.s);
	if (failure)
		return rp_fail(&writer->err, EIO, "The QP could not be connected to %s (%s).",
			       peer.s, strerror(-failure));
	return 0;
}

void rp_writer_connect(struct rp_writer *writer, const struct rp_write_order *order,
		       uint8_t traffic_class, struct rp_write_result *result)
{
	writer->qp = (struct rp_qp){
		.path = { .dgid = order->peer,
			  .flow_label = order->flow_label,
			  .dscp = traffic_class >> 2,
			  .ecn = traffic_class & 3,
			  .hop_limit = RP_HOP_LIMIT },
		.remote_qpn = order->theirs.qpn,
		.pmtu = order->roce_mtu,
		.rkey = order->theirs.rkey,
		.addr = order->theirs.addr,
	};
	if (connect_qp(writer)) {
		writer->stage = ENDED;
		fill_result(writer, writer->err.text, result);
		return;
	}
	writer->stage = CONNECTED;
	rp_error_set(&writer->err, "The WRITE was never started.");
	fill_result(writer, "", result);
}

void rp_writer_start(struct rp_writer *writer)
{
	int failure;

	if (writer->stage != CONNECTED)
		return;
	failure = rp_verbs_qp_post(&writer->own, &writer->qp, RP_VERB_WRITE,
				   PACKETS * writer->qp.pmtu);
	if (failure) {
		writer->stage = ENDED;
		rp_error_set(&writer->err, "The device did not take the WRITE (%s).",
			     strerror(-failure));
		return;
	}
	writer->stage = WRITING;
	rp_error_set(&writer->err, "The WRITE was not acknowledged in time.");
}

static void take_completion(struct rp_writer *writer)
{
	struct ibv_wc done = { 0 };
	int count = ibv_poll_cq(writer->own.cq, 1, &done);

	if (!count)
		return;
	writer->stage = ENDED;
	if (count < 0)
		rp_error_set(&writer->err, "The completion queue could not be read.");
	else if (done.status == IBV_WC_SUCCESS)
		writer->err.text[0] = '\0';
	else
		rp_error_set(&writer->err, "The WRITE ended with '%s'.",
			     ibv_wc_status_str(done.status));
}

bool rp_writer_poll(struct rp_writer *writer, struct rp_write_result *result)
{
	if (writer->stage == WRITING)
		take_completion(writer);
	fill_result(writer, writer->err.text, result);
	return writer->stage != WRITING;
}
