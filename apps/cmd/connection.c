#include "cmd/connection.h"

#include <stdlib.h>

#include "base/stop.h"
#include "diag/diag.h"
#include "host/process.h"

#define NEEDS_MEMORY                                                                               \
	"A %s of %u bytes needs the peer's memory. Add --rkey and --addr, or use '-s 0'."

enum status connection_begin(struct connection *conn, struct local_end *local)
{
	unsigned int count = options_all_queues(local->opt);

	conn->opt = local->opt;
	conn->outcome = local->outcome;
	conn->local = local;
	conn->qp = calloc(2 * (size_t)count, sizeof(*conn->qp));
	if (!conn->qp)
		return outcome_fail(conn->outcome,
				    "There is no memory for -q %u. Use fewer queues.", count);
	conn->connections.count = count;
	conn->connections.out = conn->qp;
	if (conn->opt->run.both_ways)
		conn->connections.in = conn->qp + count;
	return STATUS_OK;
}

void connection_attach(struct connection *conn)
{
	struct rp_iface *iface = &conn->local->iface;

	conn->peer.path = iface->path;
	if (iface->port)
		conn->via = rp_iface_queue(iface, 0, &conn->peer);
}

static enum status resolve(struct connection *conn)
{
	struct rp_evidence *evidence = &conn->outcome->evidence;

	if (!rp_next_hop_resolve(&conn->via, &conn->opt->address, evidence))
		return STATUS_SEE_EVIDENCE;
	if (conn->params.verifies_mac)
		rp_next_hop_verify(&conn->via, evidence);
	return STATUS_OK;
}

static enum status check_qp_source(struct connection *conn, uint32_t message_bytes)
{
	const struct options *opt = conn->opt;
	const struct qp_options *qp = &opt->qp;
	bool closed = conn->local->device.profile->closed;
	bool needs_memory = !closed && message_bytes && options_verb(opt) != RP_VERB_SEND;

	if (qp->source == QP_MADE_UP && !closed)
		return outcome_fail(conn->outcome,
				    "%s leads to a network, so RoCE needs a real QP there. Add "
				    "PEER and '--peer auto'.",
				    conn->local->device.name);
	if (qp->source == QP_BY_HAND && rp_gid_is_zero(&conn->peer.path.dgid))
		return outcome_fail(conn->outcome,
				    "--dqpn needs the address of the QP's host. Add it as PEER.");
	if (qp->source == QP_BY_HAND && needs_memory && !(qp->rkey.set && qp->addr.set))
		return outcome_fail(conn->outcome, NEEDS_MEMORY, rp_verb_name(options_verb(opt)),
				    message_bytes);
	if (qp->source == QP_PERFTEST && conn->local->device.profile->sharing == RP_SHARE_TAKES &&
	    rp_gid_equal(&qp->host, &conn->peer.path.dgid))
		return outcome_fail(conn->outcome,
				    "af_xdp keeps perftest's TCP connection from reaching the "
				    "kernel. Give --peer-host an address of the server on another "
				    "port, or use '--driver af_packet'.");
	return STATUS_OK;
}

static enum status ask_perftest(struct connection *conn)
{
	struct rp_exchange_evidence *exchange = &conn->outcome->evidence.exchange;
	struct rp_gid *dgid = &conn->peer.path.dgid;
	const struct rp_perftest_test test = {
		.verb = options_verb(conn->opt),
		.both_ways = conn->opt->run.both_ways,
		.all_sizes = conn->opt->run.all_sizes && !conn->opt->run.searches,
		.timed = conn->opt->run.duration_ns.set && !conn->opt->run.searches,
	};

	conn->exchange_closed = false;
	exchange->host = conn->opt->qp.host;
	exchange->port = (uint16_t)rp_or(conn->opt->qp.tcp_port, RP_PERFTEST_PORT);
	if (!rp_perftest_open(&conn->perftest, conn->local->by_verbs ? NULL : &conn->via, test,
			      &conn->connections, exchange))
		return STATUS_SEE_EVIDENCE;
	conn->outcome->evidence.pmtu = conn->qp->pmtu;
	if (conn->qp->pmtu < rp_or(conn->opt->run.mtu, 0))
		rp_report_note(&conn->outcome->report, "pmtu",
			       "The peer has path MTU %u, so both ends use that.", conn->qp->pmtu);
	if (rp_gid_equal(dgid, &conn->qp->path.dgid))
		return STATUS_OK;
	if (!rp_gid_is_zero(dgid))
		rp_report_note(&conn->outcome->report, "peer-gid",
			       "The peer's QP is on %s, not on %s.",
			       rp_gid_text(&conn->qp->path.dgid).s, rp_gid_text(dgid).s);
	*dgid = conn->qp->path.dgid;
	if (conn->local->by_verbs)
		return STATUS_OK;
	return resolve(conn);
}

/* Over IPv6, a port that a finding names must lead to the same path when the user repeats it. */
static void choose_source_port(struct rp_path *path, bool label_follows_port)
{
	path->sport = rp_roce_source_port(path->flow_label, rp_unused_qpns(1), RP_CM_QPN);
	if (label_follows_port && !rp_gid_is_ipv4(&path->sgid))
		rp_path_set_port(path, path->sport);
}

enum status connection_offer(struct connection *conn)
{
	enum status status = connection_choose_pmtu(conn);

	if (!conn->opt->address.sport.set)
		choose_source_port(&conn->peer.path, conn->opt->address.label_follows_port);
	if (status)
		return status;
	return connection_offer_qps(conn);
}

enum status connection_approach(struct connection *conn)
{
	enum status status = connection_offer(conn);

	if (!status)
		status = resolve(conn);
	connection_expect_roce(conn);
	return status;
}

enum status connection_ask_cm(struct connection *conn, uint32_t message_bytes)
{
	const struct rp_cm_params params = {
		.port = (uint16_t)rp_or(conn->opt->qp.cm_port, RP_SERVE_PORT),
		.memory_bytes = (uint32_t)rp_max(message_bytes, conn->params.memory_bytes),
		.verbs = conn->params.verbs,
		.pmtu_is_fixed = conn->opt->run.mtu.set,
	};
	uint32_t our_pmtu = conn->qp->pmtu;

	if (!rp_cm_client_open(&conn->cm, &conn->via, params, &conn->connections,
			       &conn->outcome->evidence.cm))
		return STATUS_SEE_EVIDENCE;
	if (conn->qp->pmtu < our_pmtu)
		rp_report_note(&conn->outcome->report, "pmtu",
			       "The peer's port takes path MTU %u and ours %u, so both ends use "
			       "the smaller. An application on rdma_cm would not do that.",
			       conn->qp->pmtu, our_pmtu);
	connection_finish_qps(conn);
	return STATUS_OK;
}

enum status connection_renew(struct connection *conn, uint32_t message_bytes)
{
	unsigned int count = conn->connections.count;
	struct rp_qp *earlier = conn->qp + count; /* by CM there are no QPs for the way in */
	enum status status;

	memcpy(earlier, conn->qp, count * sizeof(*earlier));
	rp_cm_client_close(&conn->cm, &conn->outcome->evidence);
	status = connection_ask_cm(conn, message_bytes);
	for (unsigned int i = 0; i < count; i++)
		conn->qp[i].path = earlier[i].path;
	return status;
}

enum status connection_prepare_verbs(struct connection *conn, uint32_t message_bytes)
{
	enum status status = local_end_find_verbs(conn->local);
	uint32_t wanted;

	if (status)
		return status;
	connection_attach(conn);
	conn->qp->path = conn->peer.path;
	conn->qp->pmtu = conn->outcome->evidence.pmtu;
	wanted = (uint32_t)rp_or(conn->opt->run.mtu, conn->qp->pmtu);
	if (wanted > conn->qp->pmtu) {
		conn->outcome->evidence.port.pmtu_refused = wanted;
		return STATUS_SEE_EVIDENCE;
	}
	conn->qp->pmtu = wanted;
	conn->outcome->evidence.pmtu = wanted;
	if (rp_verbs_cm_open(&conn->local->verbs, &conn->outcome->evidence.here, message_bytes,
			     &conn->outcome->err))
		return STATUS_CANNOT_RUN;
	conn->qp->local_qpn = conn->local->verbs.own.qp->qp_num;
	conn->qp->psn = (uint32_t)rp_or(conn->opt->qp.psn, rp_process_entropy() & RP_PSN_MASK);
	return STATUS_OK;
}

enum status connection_open_verbs(struct connection *conn)
{
	const struct qp_options *given = &conn->opt->qp;
	uint16_t port = (uint16_t)rp_or(given->cm_port, RP_SERVE_PORT);
	bool connected;

	conn->qp->path = conn->peer.path;
	if (given->source == QP_PERFTEST)
		connected = ask_perftest(conn) == STATUS_OK;
	else
		connected = rp_verbs_cm_connect(&conn->local->verbs, port, conn->qp,
						&conn->outcome->evidence.cm);
	if (!connected)
		return STATUS_SEE_EVIDENCE;
	connection_finish_qps(conn);
	return STATUS_OK;
}

bool connection_lacks_memory(const struct connection *conn)
{
	const struct qp_options *given = &conn->opt->qp;

	return conn->outcome->evidence.cm.connected && !conn->outcome->evidence.cm.by_rdmapkt &&
	       !(given->rkey.set && given->addr.set);
}

enum status connection_check_memory(struct connection *conn, uint32_t message_bytes)
{
	if (!message_bytes || options_verb(conn->opt) == RP_VERB_SEND ||
	    !connection_lacks_memory(conn))
		return STATUS_OK;
	return outcome_fail(conn->outcome, NEEDS_MEMORY, rp_verb_name(options_verb(conn->opt)),
			    message_bytes);
}

static enum status connect_by_cm(struct connection *conn, uint32_t message_bytes)
{
	struct rp_diag diag = { .via = &conn->via, .evidence = &conn->outcome->evidence };
	enum status status = connection_approach(conn);

	if (!status)
		status = connection_ask_cm(conn, message_bytes);
	if (conn->outcome->evidence.cm.outcome == RP_CONNECTION_UNANSWERED &&
	    !rp_stop_requested()) {
		fprintf(conn->outcome->progress,
			"The peer does not answer. Looking for the cause.\n");
		rp_next_hop_verify(&conn->via, &conn->outcome->evidence);
		diag.qp = *conn->qp;
		rp_diag_explain_silence(&diag);
	}
	if (status)
		return status;
	return connection_check_memory(conn, message_bytes);
}

static enum status obtain_qps(struct connection *conn, uint32_t message_bytes)
{
	const struct qp_options *given = &conn->opt->qp;
	struct rp_work work = connection_work(conn, message_bytes);

	if (connection_offer_qps(conn))
		return STATUS_CANNOT_RUN;
	if (given->source == QP_PERFTEST && ask_perftest(conn))
		return STATUS_SEE_EVIDENCE;
	if (given->source == QP_LOOPBACK &&
	    rp_loopback_connect(&conn->local->loopback, &conn->connections, &work,
				&conn->outcome->err))
		return STATUS_CANNOT_RUN;
	connection_finish_qps(conn);
	return STATUS_OK;
}

enum status connection_open(struct connection *conn, uint32_t message_bytes)
{
	const struct options *opt = conn->opt;
	bool roce = !options_raw(opt), unnamed = rp_gid_is_zero(&conn->peer.path.dgid);
	enum status status = STATUS_OK;

	if (roce)
		status = check_qp_source(conn, message_bytes);
	if (!status && opt->qp.source == QP_CM)
		return connect_by_cm(conn, message_bytes);
	if (!status && roce)
		status = connection_choose_pmtu(conn);
	if (status)
		return status;
	if (!roce && unnamed && rp_mac_is_zero(&opt->address.dst_mac) &&
	    !conn->local->device.profile->closed)
		return outcome_fail(
			conn->outcome,
			"Raw frames need the server's MAC. Give it with -E, or add PEER.");

	if (opt->port.loopback) {
		rp_next_hop_assume(&conn->peer);
		rp_loopback_face(&conn->local->loopback, &conn->peer.path);
	} else if (!(roce && unnamed)) { /* else the peer is about to tell us its GID */
		status = resolve(conn);
	}
	if (!status && roce)
		status = obtain_qps(conn, message_bytes);
	if (!status && roce)
		local_end_start_loopback(conn->local);
	return status;
}

enum status connection_host_loopback(struct connection *conn)
{
	if (!conn->opt->port.loopback)
		return STATUS_OK;
	rp_next_hop_assume(&conn->peer);
	rp_loopback_face(&conn->local->loopback, &conn->peer.path);
	if (rp_loopback_host(&conn->local->loopback, conn->params.memory_bytes,
			     &conn->outcome->err))
		return STATUS_CANNOT_RUN;
	local_end_start_loopback(conn->local);
	return STATUS_OK;
}

void connection_close(struct connection *conn)
{
	struct rp_exchange_evidence *exchange = &conn->outcome->evidence.exchange;

	if (exchange->connected && !conn->exchange_closed)
		rp_perftest_close(&conn->perftest, &conn->perftest_report);
	if (conn->params.sends_few)
		exchange->unsettled = false;
	conn->exchange_closed = true;
	rp_cm_client_close(&conn->cm, &conn->outcome->evidence);
}
