/* Our half of a connection's QPs, and what the options change in the peer's. */
#include <math.h>

#include "cmd/connection.h"
#include "host/process.h"

#define DEFAULT_TIMEOUT_CODE 14
#define DEFAULT_RETRIES	     7
#define DEFAULT_WINDOW	     512
#define WINDOW_MIN	     4
#define DEFAULT_READS	     16

/* DCQCN leaves all QPs together the first rate, and each of them at least the second. */
#define LEAST_RATE	 (100 * RP_MBIT_PER_SECOND)
#define LEAST_RATE_OF_QP RP_MBIT_PER_SECOND

#define OUR_ADDR 0x10000000

uint8_t connection_timeout_code(const struct connection *conn)
{
	return (uint8_t)rp_or(conn->opt->qp.timeout_code, DEFAULT_TIMEOUT_CODE);
}

static double least_rate(const struct options *opt)
{
	if (!options_use_dcqcn(opt))
		return 0;
	return fmax(LEAST_RATE / options_queues(opt), LEAST_RATE_OF_QP);
}

struct rp_work connection_work(const struct connection *conn, uint32_t message_bytes)
{
	const struct qp_options *qp = &conn->opt->qp;

	return (struct rp_work){
		.verb = options_verb(conn->opt),
		.message_bytes = message_bytes,
		.depth = options_depth(conn->opt),
		.window = (uint32_t)rp_or(
			qp->window, rp_max(DEFAULT_WINDOW / conn->connections.count, WINDOW_MIN)),
		.timeout_ns = rp_timeout_ns(connection_timeout_code(conn)),
		.retry_count = (uint32_t)rp_or(qp->retry_count, DEFAULT_RETRIES),
		.least_rate = least_rate(conn->opt),
	};
}

enum status connection_choose_pmtu(struct connection *conn)
{
	uint32_t fits = rp_path_pmtu_within(&conn->peer.path, conn->local->port.mtu);
	uint32_t wanted = (uint32_t)rp_or(conn->opt->run.mtu, rp_max(fits, RP_PMTU_MIN));
	uint32_t needed = rp_path_mtu_needed(&conn->peer.path, wanted);

	conn->qp->pmtu = wanted;
	conn->outcome->evidence.pmtu = wanted;
	if (wanted <= fits)
		return STATUS_OK;
	if (conn->outcome->gives_verdict) {
		conn->outcome->evidence.port.pmtu_refused = wanted;
		return STATUS_SEE_EVIDENCE;
	}
	if (!fits)
		return outcome_fail(
			conn->outcome,
			"%s has MTU %u, which is too small for RoCE. Raise it to %u or more.",
			conn->local->device.name, conn->local->port.mtu, needed);
	return outcome_fail(
		conn->outcome,
		"-m %u needs an MTU of %u, but %s has %u. Use -m %u, or raise that MTU.", wanted,
		needed, conn->local->device.name, conn->local->port.mtu, fits);
}

static bool is_negotiated(const struct qp_options *given)
{
	return given->source == QP_PERFTEST || given->source == QP_LOOPBACK ||
	       given->source == QP_CM;
}

void connection_expect_roce(struct connection *conn)
{
	const struct rp_roce_listener qps = {
		.path = conn->peer.path,
		.first_qpn = conn->qp->local_qpn,
		.count = conn->connections.count,
		.remote_qpn = conn->qp->remote_qpn,
	};

	rp_port_expect_roce(&conn->local->port, &qps);
}

static uint32_t first_psn(const struct connection *conn)
{
	const struct qp_options *given = &conn->opt->qp;

	if (given->psn.set)
		return (uint32_t)given->psn.value;
	if (!is_negotiated(given))
		return 0;
	return (uint32_t)rp_or(conn->params.psn, rp_process_entropy() & RP_PSN_MASK);
}

/* A background load takes the path of the probes, in a class of its own. */
static void give_load_its_path(struct connection *conn)
{
	const struct load_options *load = &conn->opt->load;
	struct rp_path *path;

	if (!options_have_load(conn->opt))
		return;
	path = &conn->qp[conn->connections.count - 1].path;
	*path = conn->qp->path;
	path->dscp = (uint8_t)rp_or(load->dscp, path->dscp);
	path->pcp = (uint8_t)rp_or(load->pcp, path->pcp);
}

enum status connection_offer_qps(struct connection *conn)
{
	const struct qp_options *given = &conn->opt->qp;
	uint32_t remote_qpn = (uint32_t)rp_or(given->dqpn, MADE_UP_QPN), pmtu = conn->qp->pmtu;
	uint32_t our_qpn = rp_unused_qpns(conn->connections.count);
	uint32_t local_qpn =
		(uint32_t)rp_or(given->sqpn, is_negotiated(given) ? our_qpn : remote_qpn);

	if (is_negotiated(given) && !given->sqpn.set &&
	    rp_port_reserve_qpns(&conn->local->port, conn->connections.count, &local_qpn,
				 &conn->outcome->err))
		return STATUS_CANNOT_RUN;
	for (unsigned int i = 0; i < conn->connections.count; i++) {
		struct rp_qp *qp = &conn->connections.out[i], *in = conn->connections.in;

		*qp = (struct rp_qp){
			.path = conn->peer.path,
			.local_qpn = (local_qpn + i) & RP_QPN_MASK,
			.remote_qpn = remote_qpn + i,
			.pmtu = pmtu,
			.psn = first_psn(conn),
			.max_reads = (uint32_t)rp_or(given->reads, 1),
		};
		if (!in)
			continue;
		in[i] = *qp;
		in[i].rkey = (uint32_t)rp_process_entropy();
		in[i].addr = OUR_ADDR;
		in[i].max_reads = (uint32_t)rp_or(given->reads, DEFAULT_READS);
	}
	give_load_its_path(conn);
	connection_expect_roce(conn); /* with -b, the peer starts as soon as it knows them */
	return STATUS_OK;
}

/* Applies what the user has set over what the peer has announced. */
static void finish_qp(struct connection *conn, unsigned int i)
{
	const struct qp_options *given = &conn->opt->qp;
	struct rp_qp *qp = &conn->connections.out[i], *in = conn->connections.in;

	if (is_negotiated(given))
		qp->max_reads = (uint32_t)rp_min(qp->max_reads, rp_or(given->reads, DEFAULT_READS));
	qp->remote_qpn = (uint32_t)rp_or(given->dqpn, qp->remote_qpn);
	qp->rkey = (uint32_t)rp_or(given->rkey, qp->rkey);
	qp->addr = rp_or(given->addr, qp->addr);
	qp->path = conn->peer.path;
	if (given->source == QP_CM)
		qp->psn = (uint32_t)rp_or(given->psn, qp->psn);
	/* By CM, the first keeps the port that the connection was made from. */
	if (!conn->opt->address.sport.set && (i || given->source != QP_CM))
		qp->path.sport =
			rp_roce_source_port(qp->path.flow_label, qp->local_qpn, qp->remote_qpn);
	if (!in)
		return;
	in[i].path = qp->path;
	in[i].remote_qpn = qp->remote_qpn;
	in[i].pmtu = qp->pmtu;
}

/* ib_send_bw announces a key, but its memory region allows no WRITE. */
static bool has_key(const struct connection *conn)
{
	const struct qp_options *given = &conn->opt->qp;

	if (given->source == QP_PERFTEST && options_verb(conn->opt) == RP_VERB_SEND)
		return false;
	return conn->outcome->evidence.operation.announced_rkey.set || given->rkey.set;
}

void connection_finish_qps(struct connection *conn)
{
	const struct qp_options *given = &conn->opt->qp;

	if (is_negotiated(given) &&
	    (given->source != QP_CM || conn->outcome->evidence.cm.by_rdmapkt)) {
		conn->outcome->evidence.operation.announced_rkey = rp_some(conn->qp->rkey);
		conn->outcome->evidence.operation.announced_addr = rp_some(conn->qp->addr);
	}
	conn->outcome->evidence.operation.has_no_key = !has_key(conn);
	for (unsigned int i = 0; i < conn->connections.count; i++)
		finish_qp(conn, i);
	give_load_its_path(conn);
	conn->peer.path.sport = conn->qp->path.sport;
	connection_expect_roce(conn);
	conn->outcome->evidence.pmtu = conn->qp->pmtu;
	conn->outcome->evidence.qp.qpn = conn->qp->remote_qpn;
	conn->outcome->evidence.qp.by_hand = given->source == QP_BY_HAND;
}
