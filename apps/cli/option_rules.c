/* What the options mean together. Nothing here opens a port. */
#include <inttypes.h>

#include "cli/option_advice.h"
#include "cli/option_spec.h"
#include "host/process.h"

#define ETHERNET_MTU	  1500
#define ENDLESS_PERIOD_NS (5 * RP_SECOND)
#define ONLY_FOR_BW	  "%s is for throughput tests. Leave it out, or run 'rdmapkt bw'."

/* Two options that set one field must agree. */
static int merge(struct rp_maybe *ours, const char *our_name, struct rp_maybe theirs,
		 const char *their_name, struct rp_error *err)
{
	if (ours->set && theirs.set && ours->value != theirs.value)
		return rp_fail(err, EINVAL,
			       "%s says %" PRIu64 ", but %s says %" PRIu64
			       ". Give only one of them.",
			       our_name, ours->value, their_name, theirs.value);
	if (theirs.set)
		*ours = theirs;
	return 0;
}

static int settle_aliases(struct options *opt, struct rp_error *err)
{
	struct rp_addressing *address = &opt->address;
	struct rp_maybe byte = opt->flow.tos, dscp, ecn;
	struct rp_maybe level = opt->output.service_level;
	const char *name = byte.set ? "-T" : "--tclass";

	/* perftest's raw tools take the class from -T alone, and never set a flow label. */
	if (options_raw(opt) && opt->command != SERVE)
		address->flow_label = (struct rp_maybe){ 0 };
	else if (merge(&byte, "-T", opt->tclass, "--tclass", err))
		return -EINVAL;
	dscp = (struct rp_maybe){ byte.set, byte.value >> 2 };
	ecn = (struct rp_maybe){ byte.set, byte.value & 3 };
	if (merge(&address->dscp, "--dscp", dscp, name, err))
		return -EINVAL;
	if (merge(&address->ecn, "--ecn", ecn, name, err))
		return -EINVAL;
	if (!options_raw(opt) && address->vlan.set && level.set) {
		if (merge(&address->pcp, "--pcp", rp_some(level.value % 8), "-S", err))
			return -EINVAL;
	}
	return merge(&opt->qp.tcp_port, "-p", opt->qp.peer_port, "--peer", err);
}

static int check_faults(const struct options *opt, struct rp_error *err)
{
	const struct port_options *port = &opt->port;

	if (port->injects && !port->loopback && !opt->address.serving)
		return rp_fail(err, EINVAL,
			       "--inject acts on rdmapkt's own server. Add --loopback, or give "
			       "--inject to 'rdmapkt serve'.");
	if (port->faults.nak && opt->command == PING)
		return rp_fail(err, EINVAL,
			       "--inject nak acts on a QP, and ping uses none. Try it with diag.");
	if (port->faults.nak && options_raw(opt) && opt->command != SERVE)
		return rp_fail(
			err, EINVAL,
			"--inject nak acts on a QP, and raw frames use none. Add '--op write'.");
	return 0;
}

static int check_port(const struct options *opt, struct rp_error *err)
{
	const struct port_options *port = &opt->port;
	bool is_virtual = port->vdev || port->loopback;
	bool has_default = !rp_gid_is_zero(&opt->address.dgid) || opt->run.role.set ||
			   port->driver.value == RP_DRIVER_VERBS;
	bool has_other_peer =
		opt->address.serving || opt->qp.perftest || opt->qp.cm_port.set || opt->qp.dqpn.set;

	if (options_need_no_port(opt))
		return 0;
	if ((port->device && is_virtual) || (port->vdev && port->loopback))
		return rp_fail(
			err, EINVAL,
			"-d, --vdev and --loopback each name the port. Give only one of them.");
	if (!port->device && !is_virtual && !has_default)
		return rp_fail(err, EINVAL, "No port is named. Give '-d DEV'%s.",
			       opt->command == SERVE ? "" : " or a PEER, or try --loopback");
	if (port->driver.value != RP_DRIVER_AUTO && is_virtual)
		return rp_fail(err, EINVAL,
			       "--driver does not apply to --vdev or --loopback. Leave it out, or "
			       "name a port with -d.");
	if (check_faults(opt, err))
		return -EINVAL;
	if (port->loopback && has_other_peer)
		return rp_fail(
			err, EINVAL,
			"--loopback has its own peer. Leave out --server, --peer and --dqpn.");
	if (rp_mac_is_multicast(&opt->address.src_mac))
		return rp_fail(err, EINVAL, "-B %s is a multicast MAC. Make its first byte even.",
			       rp_mac_text(&opt->address.src_mac).s);
	return 0;
}

static int refuse_mtu(uint32_t mtu, struct rp_error *err)
{
	const struct rp_path over_ipv6 = { 0 };
	struct rp_phrase advice = { "" };

	if (mtu >= ETHERNET_MTU)
		advice = rp_phrase(" A port with MTU %u carries -m %u.", mtu,
				   rp_path_pmtu_within(&over_ipv6, mtu));
	return rp_fail(err, EINVAL, "-m %u is not a RoCE MTU. Use 256, 512, 1024, 2048 or 4096.%s",
		       mtu, advice.s);
}

static int settle_op(struct options *opt, struct rp_error *err)
{
	struct run_options *run = &opt->run;
	bool names_qp = options_name_a_qp(opt);
	bool describes_qp = names_qp || opt->qp.rkey.set || opt->qp.addr.set || opt->qp.psn.set;
	bool may_be_roce = !run->role.set && opt->persona == AS_RDMAPKT;
	bool roce = names_qp || opt->command & (DIAG | PING | TRACE) || run->open_loop ||
		    (opt->command != SERVE && !rp_gid_is_zero(&opt->address.dgid));

	if (!run->op.set)
		run->op.value = roce && may_be_roce ? OP_WRITE : OP_RAW;
	if (!options_raw(opt) && opt->persona != AS_RDMAPKT)
		return rp_fail(err, EINVAL,
			       "--op cannot choose RoCE when the program runs under a name of "
			       "perftest's. For RoCE, run rdmapkt itself.");
	if (options_raw(opt) && describes_qp && opt->command == SERVE)
		return rp_fail(err, EINVAL,
			       "--rkey, --addr and --psn need a QP. Name the client's QP with PEER "
			       "and --dqpn.");
	if (options_raw(opt) && describes_qp)
		return rp_fail(err, EINVAL,
			       "Raw frames do not go to a QP. For RoCE, use --op write, without "
			       "--client or --server.");
	if (!options_raw(opt) && run->role.set)
		return rp_fail(err, EINVAL,
			       "--client and --server are for raw frames. For RoCE, run 'rdmapkt "
			       "serve' on the peer.");
	if (run->open_loop && run->op.value == OP_READ)
		return rp_fail(err, EINVAL,
			       "--open-loop cannot be used for a READ, which always waits for its "
			       "response. Use '--op write' or '--op send'.");
	if (!options_raw(opt) && run->mtu.set && !rp_pmtu_valid(run->mtu.value))
		return refuse_mtu((uint32_t)run->mtu.value, err);
	return 0;
}

/* What perftest refuses for the kind of test, where the table cannot. */
static int check_kind(const struct options *opt, struct rp_error *err)
{
	const struct run_options *run = &opt->run;
	struct rp_maybe figure = opt->output.figure;
	bool latency = opt->command == LAT;

	if (figure.set && (figure.value == FIGURE_LATENCY) != latency)
		return rp_fail(err, EINVAL,
			       "--output names a figure that this test does not measure. Use %s.",
			       latency ? "latency" : "bandwidth or message_rate");
	if (figure.set && opt->output.json)
		return rp_fail(err, EINVAL,
			       "--output and --json both write to stdout. Give only one of them.");
	if (latency && opt->flow.mac_forwarding)
		return rp_fail(err, EINVAL, ONLY_FOR_BW, "-v (--mac_fwd)");
	if (latency && run->batch.value > 1 && !run->burst.set)
		return rp_fail(err, EINVAL, ONLY_FOR_BW, "-l (--post_list)");
	if (!latency && run->gap_us.value)
		return rp_fail(
			err, EINVAL,
			"--latency_gap is for latency tests. To slow bw down, use --rate_limit.");
	if (run->gap_us.value && run->rate > 0)
		return rp_fail(
			err, EINVAL,
			"--latency_gap and --rate_limit both set the rate. Give only one of them.");
	if (opt->limits.regression.set && !opt->limits.baseline)
		return rp_fail(err, EINVAL,
			       "--max-regression needs an earlier result. Add --baseline FILE.");
	if (run->endless && run->all_sizes)
		return rp_fail(err, EINVAL,
			       "--run_infinitely never gets to a second size. Leave out -a.");
	if (latency && rp_or(run->reply_every, 1) > options_iterations(opt))
		return rp_fail(err, EINVAL,
			       "--reply_every %" PRIu64
			       " would time no frame. Make -n at least as large.",
			       run->reply_every.value);
	return 0;
}

static int settle_run(struct options *opt, struct rp_error *err)
{
	struct run_options *run = &opt->run;

	if (opt->persona == AS_RAW_LAT) {
		run->burst.set = false;
		run->reply_every.set = false;
	}
	if (opt->persona == AS_RAW_BURST_LAT && !run->burst.set)
		run->burst = rp_some(options_depth(opt));
	if (run->endless) {
		run->duration_ns = rp_some(rp_or(run->duration_ns, ENDLESS_PERIOD_NS));
		run->margin_ns = rp_some(0);
	}
	if (check_kind(opt, err))
		return -EINVAL;
	if (run->iterations.set && run->duration_ns.set)
		run->iterations.set = false; /* as in perftest */
	if (!run->duration_ns.set)
		return 0;
	if (!run->margin_ns.set)
		run->margin_ns.value = run->duration_ns.value / 4 / RP_SECOND * RP_SECOND;
	if (2 * run->margin_ns.value >= run->duration_ns.value)
		return rp_fail(
			err, EINVAL,
			"-f %g leaves no time of -D %g to measure. Make -f less than half of -D.",
			rp_ratio(run->margin_ns.value, RP_SECOND),
			rp_ratio(run->duration_ns.value, RP_SECOND));
	return 0;
}

static int settle_role(struct options *opt, struct rp_error *err)
{
	struct rp_maybe *role = &opt->run.role;

	if (opt->persona != AS_RDMAPKT && !role->set && !opt->port.loopback)
		return rp_fail(err, EINVAL, "No role is named. Give --server or --client.");
	if (opt->flow.reversed && role->set)
		role->value = role->value == ROLE_SERVER ? ROLE_CLIENT : ROLE_SERVER;
	if (opt->flow.mac_forwarding && opt->command == BW) {
		*role = rp_some(ROLE_SERVER);
		opt->run.both_ways = true;
	}
	opt->address.serving = opt->command == SERVE || role->value == ROLE_SERVER;
	return 0;
}

static int settle_source(const struct options *opt, struct rp_error *err)
{
	const struct port_options *port = &opt->port;
	bool names_port = port->device || port->vdev;

	if ((port->device && port->vdev) || (names_port && opt->operand_count))
		return rp_fail(err, EINVAL,
			       "FILE, -d and --vdev each name the source. Give only one of them.");
	if (opt->operand_count == 2 && (opt->output.plot || opt->output.pcap))
		return rp_fail(
			err, EINVAL,
			"--plot and --pcap take one capture. Run analyze on each file by itself.");
	if (opt->operand_count == 2 && !strcmp(opt->operands[0], opt->operands[1]))
		return rp_fail(err, EINVAL,
			       "The same capture is named twice. Give one from each point.");
	if (!port->device && (port->sniffer || port->driver.set || opt->capture.promiscuous))
		return rp_fail(err, EINVAL,
			       "--sniffer, --driver and --promiscuous are for a live port. Name "
			       "one with '-d DEV'.");
	return 0;
}

static int check_confidence(const struct options *opt, struct rp_error *err)
{
	const struct share *confidence = &opt->trace.confidence;

	if (confidence->set && (confidence->value < 0.5 || confidence->value >= 1))
		return rp_fail(
			err, EINVAL,
			"--confidence %g%% cannot be used. Give at least 50%% and less than 100%%.",
			100 * confidence->value);
	return 0;
}

static int settle_cluster(struct options *opt, struct rp_error *err)
{
	opt->run.op = rp_some(OP_WRITE);
	if (settle_aliases(opt, err))
		return -EINVAL;
	if (opt->command == MONITOR)
		return options_settle_monitor(opt, err);
	return options_settle_fabric(opt, err);
}

static int check_device(const char *name, struct rp_error *err)
{
	struct rp_phrase advice = advice_for_device(name);

	if (advice.s[0])
		return rp_fail(err, EINVAL, "-d '%.80s': %s", name, advice.s);
	return 0;
}

int options_settle(struct options *opt, struct rp_error *err)
{
	if (opt->port.device && check_device(opt->port.device, err))
		return -EINVAL;
	if ((opt->port.eal || opt->port.vdev) && rp_process_is_elevated())
		return rp_fail(err, EPERM,
			       "--eal and --vdev can load code and open files, so a program with "
			       "file capabilities refuses them. Use sudo instead.");
	if (opt->command & (DECODE | ANALYZE))
		return settle_source(opt, err);
	if (opt->command == DOCTOR)
		return options_settle_peer(opt, err);
	if (opt->command & (FABRIC | MONITOR))
		return settle_cluster(opt, err);
	if (options_settle_craft(opt, err))
		return -EINVAL;
	if (settle_role(opt, err))
		return -EINVAL;
	if (options_settle_flow(opt, err))
		return -EINVAL;
	if (options_settle_peer(opt, err))
		return -EINVAL;
	if (opt->command == TRACE && rp_gid_is_zero(&opt->address.dgid))
		return rp_fail(err, EINVAL,
			       "trace needs the address of the other end. Add it as PEER.");
	if (settle_op(opt, err))
		return -EINVAL;
	if (settle_aliases(opt, err))
		return -EINVAL;
	if (check_port(opt, err))
		return -EINVAL;
	if (options_settle_search(opt, err))
		return -EINVAL;
	if (options_check_load(opt, err))
		return -EINVAL;
	if (settle_run(opt, err))
		return -EINVAL;

	if (!options_raw(opt) && options_shape_frames(opt))
		return rp_fail(err, EINVAL,
			       "Options such as -j, -k and --ethertype apply only to raw frames. "
			       "For RoCE, use --sgid, PEER and --sport.");
	if (opt->address.rocev1 && opt->address.sport.set)
		return rp_fail(err, EINVAL,
			       "RoCEv1 has no UDP header. Leave out --sport or --rocev1.");
	if (check_confidence(opt, err))
		return -EINVAL;
	if (opt->command & (PING | DIAG | TRACE))
		opt->address.label_follows_port = !opt->address.flow_label.set;
	return options_settle_qp(opt, err);
}
