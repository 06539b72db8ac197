/* What the options say of the peer, and of the way to get its QP. */
#include <inttypes.h>

#include "cli/option_spec.h"

#define TIMEOUT_CODE_MAX 24

/* perftest's raw tools take a host name and do nothing with it. */
static bool peer_is_unused(const struct options *opt)
{
	bool knows_mac = opt->address.serving || !rp_mac_is_zero(&opt->address.dst_mac);

	return opt->persona != AS_RDMAPKT || (opt->run.role.set && knows_mac && opt->port.device);
}

int options_settle_peer(struct options *opt, struct rp_error *err)
{
	struct rp_gid *dgid = &opt->address.dgid, peer;
	struct rp_error why;

	if (opt->command == PING)
		return options_settle_hosts(opt, err);
	if (opt->operand_count && !peer_is_unused(opt)) {
		if (read_host(NULL, opt->operands[0], &peer, &why))
			return rp_fail(err, EINVAL, "PEER '%.80s': %.280s", opt->operands[0],
				       why.text);
		if (rp_gid_is_zero(dgid))
			*dgid = peer;
		/* As for perftest's own client, PEER may be only the way to the server. */
		if (opt->qp.perftest && rp_gid_is_zero(&opt->qp.host))
			opt->qp.host = peer;
		else if (!rp_gid_equal(dgid, &peer))
			return rp_fail(err, EINVAL,
				       "PEER is %s, but --dgid is %s. Give only one of them.",
				       opt->operands[0], rp_gid_text(dgid).s);
	}
	if (!opt->qp.perftest && !rp_gid_is_zero(&opt->qp.host))
		return rp_fail(err, EINVAL,
			       "--peer-host names a perftest server. Add '--peer perftest'.");
	if (rp_gid_is_zero(&opt->qp.host))
		opt->qp.host = *dgid;
	opt->address.peer_announces = opt->qp.perftest;
	if (opt->qp.perftest && opt->address.ipv6 && rp_gid_is_ipv4(dgid))
		*dgid = (struct rp_gid){ 0 };
	return 0;
}

static int check_qp_attributes(const struct options *opt, struct rp_error *err)
{
	const struct qp_options *qp = &opt->qp;

	if (qp->connection && strcmp(qp->connection, "RC") != 0)
		return rp_fail(err, ENOTSUP,
			       "-c %.20s is not supported, because rdmapkt measures only reliable "
			       "connections. Use '-c RC'.",
			       qp->connection);
	if (qp->pkey_index.value)
		return rp_fail(err, ENOTSUP,
			       "--pkey_index %" PRIu64
			       " does not exist, because RoCE has only one P_Key. Use index 0.",
			       qp->pkey_index.value);
	if (qp->timeout_code.set &&
	    (!qp->timeout_code.value || qp->timeout_code.value > TIMEOUT_CODE_MAX))
		return rp_fail(err, EINVAL,
			       "-u %" PRIu64 " would wait for ever, or nearly so. Use 1 to %d.",
			       qp->timeout_code.value, TIMEOUT_CODE_MAX);
	if (qp->dqpn.set && (options_queues(opt) > 1 || opt->run.both_ways))
		return rp_fail(err, EINVAL,
			       "--dqpn names one QP for one direction. Leave out -q and -b.");
	if (opt->run.both_ways && (opt->run.open_loop || (opt->run.all_sizes && qp->perftest)))
		return rp_fail(err, ENOTSUP,
			       "-b cannot be used with --open-loop, or with -a against a perftest "
			       "server. Leave one of them out.");
	if (opt->command == LAT && (opt->run.burst.set || opt->run.reply_every.set))
		return rp_fail(err, EINVAL,
			       "--burst_size and --reply_every apply only to raw frames. For RoCE, "
			       "leave them out.");
	return 0;
}

/* trace sends by socket. diag chooses the port of a QP, and a flow label can give it only these. */
static bool verbs_can_use_sport(const struct options *opt)
{
	if (opt->command == TRACE)
		return true;
	return opt->command == DIAG && opt->address.sport.value >= RP_FIRST_SOURCE_PORT;
}

const char *options_needing_dpdk(const struct options *opt)
{
	const struct rp_addressing *address = &opt->address;
	const struct {
		bool given;
		const char *name;
	} * option, options[] = {
		{ !rp_mac_is_zero(&address->src_mac), "-B" },
		{ !rp_mac_is_zero(&address->dst_mac), "-E" },
		{ !rp_gid_is_zero(&address->gateway), "--gateway" },
		{ address->vlan.set || address->pcp.set, "--vlan or --pcp" },
		{ address->sport.set && !verbs_can_use_sport(opt), "--sport" },
		{ address->rocev1, "--rocev1" },
		{ opt->qp.dqpn.set || opt->qp.sqpn.set, "a QP named by hand" },
		{ opt->qp.serves_perftest.set, "--perftest" },
		{ opt->run.mtu.set && !opt->qp.perftest && opt->command != TRACE,
		  "-m without --peer perftest" },
		{ opt->trailers, "--trailers" },
		{ opt->output.pcap, "--pcap" },
		{ opt->port.injects, "--inject" },
		{ opt->port.eal || opt->port.sniffer, "--eal or --sniffer" },
		{ opt->command & (LAT | BW), "lat or bw" },
		{ opt->command & (SEND | RUN), "send or run" },
	};

	RP_FOR_EACH(option, options)
		if (option->given)
			return option->name;
	return NULL;
}

static enum qp_source source_of(const struct options *opt)
{
	const struct qp_options *qp = &opt->qp;
	bool needs_no_peer = opt->run.open_loop || (opt->command == SEND && !opt->operand_count);

	/* The far end of send and run takes connections by CM, so that they can be made again. */
	if (opt->command & (SEND | RUN) && opt->port.loopback)
		return QP_CM;
	if (qp->perftest)
		return QP_PERFTEST;
	if (opt->port.loopback)
		return QP_LOOPBACK;
	if (qp->automatic || qp->cm_port.set)
		return QP_CM;
	if (qp->dqpn.set)
		return QP_BY_HAND;
	if (needs_no_peer && opt->port.vdev)
		return QP_MADE_UP;
	return QP_CM;
}

int options_settle_qp(struct options *opt, struct rp_error *err)
{
	struct qp_options *qp = &opt->qp;
	bool raw_test = options_raw(opt) && opt->command != SERVE;
	bool on_a_device = !opt->port.vdev && !opt->port.loopback;

	if (opt->port.driver.value == RP_DRIVER_VERBS && options_needing_dpdk(opt))
		return rp_fail(err, ENOTSUP,
			       "--driver verbs cannot be used with %s. Leave one of them out.",
			       options_needing_dpdk(opt));
	if (raw_test && (opt->address.gid_index.set || qp->reads.set))
		return rp_fail(err, EINVAL,
			       "%s applies only to RoCE. For raw frames, leave it out.",
			       qp->reads.set ? "-o (--outs)" : "-x (--gid-index)");
	if (raw_test && opt->port.sniffer && (opt->command != LAT || opt->address.serving))
		return rp_fail(
			err, EINVAL,
			"--sniffer is only needed to receive RoCE. For raw frames, leave it out.");
	if (raw_test && opt->run.ignores_cnps)
		return rp_fail(err, EINVAL,
			       "--no-dcqcn applies only to RoCE. For raw frames, leave it out.");
	if (options_raw(opt))
		return 0;
	if (check_qp_attributes(opt, err))
		return -EINVAL;
	qp->source = source_of(opt);
	if (options_need_no_port(opt))
		return 0;
	if (qp->dqpn.set && !opt->force)
		return rp_fail(err, EPERM,
			       "--dqpn 0x%" PRIx64
			       " needs --force. If an application uses that QP, our packets use up "
			       "its PSNs, and its next packets are silently skipped.",
			       qp->dqpn.value);
	if (qp->perftest && rp_gid_is_zero(&qp->host))
		return rp_fail(err, EINVAL,
			       "--peer perftest needs the server's address. Add it as PEER.");
	if (qp->source == QP_CM && rp_gid_is_zero(&opt->address.dgid) && on_a_device)
		return rp_fail(err, EINVAL,
			       "RoCE needs the address of the other end. Add it as PEER.");
	if (qp->source == QP_CM && opt->run.both_ways)
		return rp_fail(err, ENOTSUP,
			       "-b needs a peer that sends too. Start 'ib_write_bw -b' there, and "
			       "add '--peer perftest' here.");
	return 0;
}
