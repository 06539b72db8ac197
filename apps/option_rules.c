/* What the options mean together. Nothing here opens a port. */
#include <inttypes.h>

#include "host/process.h"
#include "option_spec.h"

/* Two options that set one field must agree. */
static int merge(struct rp_maybe *ours, const char *our_name, struct rp_maybe theirs,
		 const char *their_name, struct rp_error *err)
{
	if (ours->set && theirs.set && ours->value != theirs.value)
		return rp_fail(err, EINVAL,
			       "%s says %" PRIu64 " and %s says %" PRIu64 "; give only one",
			       our_name, ours->value, their_name, theirs.value);
	if (theirs.set)
		*ours = theirs;
	return 0;
}

static int settle_aliases(struct options *opt, struct rp_error *err)
{
	struct rp_addressing *address = &opt->address;
	struct rp_maybe dscp = opt->tclass, ecn = opt->tclass;

	dscp.value >>= 2;
	ecn.value &= 3;
	if (merge(&address->dscp, "--dscp", dscp, "--tclass", err) ||
	    merge(&address->ecn, "--ecn", ecn, "--tclass", err))
		return -EINVAL;
	return merge(&opt->qp.tcp_port, "-p", opt->qp.peer_port, "--peer", err);
}

static int settle_peer(struct options *opt, struct rp_error *err)
{
	struct rp_gid *dgid = &opt->address.dgid, peer;
	struct rp_error why;

	if (opt->peer) {
		if (read_host(NULL, opt->peer, &peer, &why))
			return rp_fail(err, EINVAL, "PEER '%.80s': %.280s", opt->peer, why.text);
		if (rp_gid_is_zero(dgid))
			*dgid = peer;
		/* As for perftest's own client, PEER may be only the way to the server. */
		if (opt->qp.perftest && rp_gid_is_zero(&opt->qp.host))
			opt->qp.host = peer;
		else if (!rp_gid_equal(dgid, &peer))
			return rp_fail(err, EINVAL, "PEER is %s and --dgid is %s; give only one",
				       opt->peer, rp_gid_text(dgid).s);
	}
	if (!opt->qp.perftest && !rp_gid_is_zero(&opt->qp.host))
		return rp_fail(err, EINVAL,
			       "--peer-host names a perftest server; add --peer perftest");
	if (rp_gid_is_zero(&opt->qp.host))
		opt->qp.host = *dgid;
	opt->address.peer_announces = opt->qp.perftest;
	return 0;
}

static int settle_port(const struct options *opt, struct rp_error *err)
{
	const struct port_options *port = &opt->port;
	int ways = !!port->device + !!port->vdev + port->loopback;

	if (ways > 1)
		return rp_fail(err, EINVAL,
			       "-d, --vdev and --loopback each name the port; give one");
	if (!ways && rp_gid_is_zero(&opt->address.dgid))
		return rp_fail(err, EINVAL, "no port is named; give -d DEV%s",
			       opt->command == SERVE ? "" : " or a PEER, or try --loopback");
	if (port->driver.value != RP_DRIVER_AUTO && (port->vdev || port->loopback))
		return rp_fail(err, EINVAL, "--driver is for -d; leave it out here");
	if (port->injects && !port->loopback && !opt->address.serving)
		return rp_fail(err, EINVAL,
			       "--inject acts on our own server; add --loopback, or give "
			       "it to 'rdmapkt serve'");
	if (port->loopback && (opt->address.serving || opt->qp.perftest || opt->qp.dqpn.set))
		return rp_fail(err, EINVAL,
			       "--loopback brings its own peer; leave out --server, "
			       "--peer and --dqpn");
	if ((port->eal || port->vdev) && rp_process_is_elevated())
		return rp_fail(err, EPERM,
			       "--eal and --vdev can load code and open files, so a program "
			       "with file capabilities refuses them; use sudo instead");
	if (rp_mac_is_multicast(&opt->address.src_mac))
		return rp_fail(err, EINVAL, "-B %s is a multicast MAC; make its first byte even",
			       rp_mac_text(&opt->address.src_mac).s);
	return 0;
}

static int settle_op(struct options *opt, struct rp_error *err)
{
	struct run_options *run = &opt->run;
	bool names_qp = opt->qp.perftest || opt->qp.dqpn.set;
	bool roce = names_qp || opt->command == DIAG || run->open_loop ||
		    (opt->command != SERVE && !rp_gid_is_zero(&opt->address.dgid));

	if (!run->op.set)
		run->op.value = roce && !run->role.set ? OP_WRITE : OP_RAW;
	if (options_raw(opt) && opt->command == DIAG)
		return rp_fail(err, EINVAL, "--op raw: diag tests RoCE; use write, send or read");
	if (options_raw(opt) &&
	    (names_qp || opt->qp.rkey.set || opt->qp.addr.set || opt->qp.psn.set))
		return rp_fail(err, EINVAL, "raw frames go to no QP; %s",
			       opt->command == SERVE
				       ? "name the client's with PEER and --dqpn"
				       : "use --op write, without --client or --server");
	if (!options_raw(opt) && run->role.set)
		return rp_fail(err, EINVAL,
			       "--client and --server are for raw frames; for RoCE, use "
			       "--peer perftest or --dqpn");
	if (run->open_loop && run->op.value == OP_READ)
		return rp_fail(err, EINVAL,
			       "--open-loop cannot READ, which always waits; use --op "
			       "write or send");
	if (!options_raw(opt) && run->mtu.set && !rp_pmtu_valid(run->mtu.value))
		return rp_fail(err, EINVAL,
			       "-m %" PRIu64 " is not a RoCE MTU; use 256, 512, 1024, 2048 or 4096",
			       run->mtu.value);
	return 0;
}

static int settle_qp(struct options *opt, struct rp_error *err)
{
	struct qp_options *qp = &opt->qp;

	if (options_raw(opt))
		return 0;
	qp->source = opt->port.loopback ? QP_LOOPBACK
		     : qp->perftest	? QP_PERFTEST
		     : qp->dqpn.set	? QP_BY_HAND
					: QP_MADE_UP;
	if (qp->dqpn.set && !opt->force)
		return rp_fail(err, EPERM,
			       "--dqpn 0x%" PRIx64
			       " needs --force: if an application uses that QP, "
			       "our packets take its PSNs, and its next ones are silently skipped",
			       qp->dqpn.value);
	if (qp->perftest && rp_gid_is_zero(&qp->host))
		return rp_fail(err, EINVAL, "--peer perftest needs the server's address; add PEER");
	if (qp->source == QP_MADE_UP && !(opt->run.open_loop && opt->port.vdev))
		return rp_fail(err, EINVAL,
			       "RoCE needs a QP on the peer; start ib_%s_bw there and add --peer "
			       "perftest, or name one with --dqpn",
			       opt->run.op.value == OP_WRITE  ? "write"
			       : opt->run.op.value == OP_SEND ? "send"
							      : "read");
	return 0;
}

static int settle_run(struct options *opt, struct rp_error *err)
{
	struct run_options *run = &opt->run;

	if (run->iterations.set && run->duration_ns.set)
		run->iterations.set = false; /* as in perftest */
	if (!run->duration_ns.set)
		return 0;
	if (!run->margin_ns.set)
		run->margin_ns.value = run->duration_ns.value / 4 / RP_SECOND * RP_SECOND;
	if (2 * run->margin_ns.value >= run->duration_ns.value)
		return rp_fail(err, EINVAL, "-f %g leaves nothing of -D %g; make it less than half",
			       rp_ratio(run->margin_ns.value, RP_SECOND),
			       rp_ratio(run->duration_ns.value, RP_SECOND));
	return 0;
}

int options_settle(struct options *opt, struct rp_error *err)
{
	opt->address.serving = opt->command == SERVE || opt->run.role.value == ROLE_SERVER;
	if (settle_aliases(opt, err) || settle_peer(opt, err) || settle_op(opt, err) ||
	    settle_port(opt, err) || settle_qp(opt, err))
		return -EINVAL;
	return settle_run(opt, err);
}
