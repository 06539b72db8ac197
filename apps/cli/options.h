/* The command line, as data. option_table.c says how each member is spelt. */
#pragma once

#include "capture/filter.h"
#include "cluster/orders.h"
#include "flow/recipe.h"
#include "host/cores.h"
#include "host/host_list.h"
#include "peer/addressing.h"
#include "port/lookup.h"
#include "serve/faults.h"

#define OPERANDS_MAX RP_HOSTS_MAX
#define FLOWS_MAX    256
#define FIELDS_MAX   64

#define PERFTEST_CAP 1518 /* perftest's -m for raw frames */
#define STEP_PCP     8	  /* the --vlan_pcp that steps through all priorities */

enum command_id {
	LAT = 1 << 0,
	BW = 1 << 1,
	DIAG = 1 << 2,
	SERVE = 1 << 3,
	DOCTOR = 1 << 4,
	PING = 1 << 5,
	DECODE = 1 << 6,
	ANALYZE = 1 << 7,
	SEND = 1 << 8,
	RUN = 1 << 9,
	TRACE = 1 << 10,
	FABRIC = 1 << 11,
	MONITOR = 1 << 12,
};

/* The name that we were started under. */
enum persona {
	AS_RDMAPKT,
	AS_RAW_LAT,
	AS_RAW_BW,
	AS_RAW_BURST_LAT,
};

enum figure {
	FIGURE_LATENCY,
	FIGURE_BANDWIDTH,
	FIGURE_MESSAGE_RATE,
};

enum op {
	OP_RAW,
	OP_WRITE = RP_VERB_WRITE, /* and so on */
	OP_SEND,
	OP_READ,
	OP_ATOMIC,
};

enum role {
	ROLE_CLIENT,
	ROLE_SERVER,
};

enum rate_unit {
	RATE_GBITS,
	RATE_MIB,
	RATE_PACKETS,
};

/* Where the far end's QP comes from. */
enum qp_source {
	QP_NONE,
	QP_LOOPBACK,
	QP_CM,
	QP_PERFTEST,
	QP_BY_HAND,
	QP_MADE_UP, /* an open loop into a port that leads nowhere */
};

struct port_options {
	const char *device, *vdev, *eal;
	struct rp_maybe driver, ib_port, rx_depth;
	struct rp_cores cores;
	bool loopback, sniffer, software_clock;
	bool injects;
	struct rp_faults faults;
};

struct qp_options {
	bool perftest, automatic; /* from --peer, like the next */
	struct rp_maybe cm_port;
	struct rp_maybe serves_perftest;     /* on that TCP port */
	struct rp_maybe tcp_port, peer_port; /* from -p, and from --peer */
	struct rp_gid host;
	struct rp_maybe dqpn, sqpn, psn, rkey, addr;
	struct rp_maybe timeout_code, retry_count, depth, reads, window;
	struct rp_maybe pkey_index;
	const char *connection;
	enum qp_source source; /* worked out by options_settle() */
};

/* One end of a raw flow. */
struct flow_end {
	struct rp_gid ip;
	struct rp_maybe port;
};

/* perftest's options for the headers of raw frames. */
struct flow_options {
	struct flow_end client, server; /* -j -k and -J -K, the same on both command lines */
	struct flow_end local, remote;	/* as given, or worked out from those by options_settle() */
	struct rp_mac local_mac, remote_mac;
	struct rp_maybe ethertype, vlan_pcp, tos, flows, flows_burst;
	bool tcp, ipv6, tagged, multicast, promiscuous, mac_forwarding, reversed;
};

struct run_options {
	struct rp_maybe op, role;
	struct rp_maybe size, mtu;
	struct rp_maybe iterations, duration_ns, margin_ns, warmup;
	struct rp_maybe timeout_ns, wait_ns, gap_us;
	double rate;
	struct rp_maybe rate_unit, burst, reply_every, batch, queues;
	bool open_loop, ignores_cnps, all_sizes, both_ways, endless, warms_up, searches;
};

/* The background load of lat. */
struct load_options {
	double rate; /* in the unit of --rate_units; 0: none */
	struct rp_maybe size, dscp, pcp;
};

struct limit_options {
	struct rp_maybe rtt_p99_ns;
	struct share {
		bool set;
		double value;
	} loss, regression;
	const char *baseline;
	double bandwidth, message_rate; /* in the report's unit, and in Mpps; 0: none */
};

struct ping_options {
	struct rp_maybe count, interval_ns, timeout_ns;
	const char *hosts_file;

	/* From the operands and that file, by options_settle(). Each address is there once. */
	RP_LIST(struct rp_gid) peers;
	RP_LIST(struct rp_host_name) names; /* of those, as the file has them */
	struct rp_gid own_address;	    /* one that the list has, and that was left out */
};

struct trace_options {
	struct share confidence;
	const char *names_file;
	bool is_numeric;
};

struct fabric_options {
	struct rp_maybe rank, ranks, wait_ns, rate;
	const char *coordinator, *from, *html;
	char devices[RP_TASK_NICS_MAX][RP_RDMA_NAME_BYTES];
	unsigned int device_count;
	bool all_pairs, ipv6;
};

/* Where monitor serves its metrics. */
struct listen_option {
	bool is_given, is_off;
	struct rp_gid address; /* these two have their defaults after options_settle() */
	uint16_t port;
};

struct doctor_options {
	struct rp_maybe pid, watch_ns;
	const char *save, *from, *against;
};

struct capture_options {
	struct rp_filter filter;
	struct rp_maybe count, top, max_connections;
	bool promiscuous, time_of_day;
};

/* Of send and run. */
struct craft_options {
	struct field_option {
		char name[48];
		const char *text;
	} fields[FIELDS_MAX];
	unsigned int field_count;
	struct rp_recipe recipe; /* from those, by options_settle() */
	struct rp_maybe patience_ns;
	bool dry_run, list, check, all;
	const char *flows[FLOWS_MAX]; /* the operands but for PEER */
	unsigned int flow_count;
};

struct output_options {
	bool json, hex, verbose, help, version;
	const char *pcap, *plot, *bundle;

	/* perftest's. */
	struct rp_maybe figure, service_level, moderation;
	bool json_file, cycles, sorted, unsorted, cpu_util, gbits, no_peak, srq;
	const char *json_path;
};

struct options {
	enum command_id command;
	enum persona persona;
	const char *operands[OPERANDS_MAX]; /* peers or files, as typed */
	unsigned int operand_count;
	bool force, trailers, shares_snapshot;
	struct port_options port;
	struct rp_addressing address;
	struct rp_maybe tclass;
	struct flow_options flow;
	struct qp_options qp;
	struct run_options run;
	struct load_options load;
	struct limit_options limits;
	struct ping_options ping;
	struct trace_options trace;
	struct fabric_options fabric; /* of monitor too */
	struct listen_option listen;
	struct doctor_options doctor;
	struct capture_options capture;
	struct craft_options craft;
	struct output_options output;
};

/* Reads the arguments that follow the command's name. */
int options_parse(int argc, char **argv, struct options *opt, struct rp_error *err);

/* Checks the options against each other, and works out what follows from them. */
int options_settle(struct options *opt, struct rp_error *err);

/* The part of that which concerns perftest's options for raw frames. */
int options_settle_flow(struct options *opt, struct rp_error *err);
bool options_shape_frames(const struct options *opt);

/* The parts for bw --search and for lat --load. */
int options_settle_search(struct options *opt, struct rp_error *err);
int options_check_load(const struct options *opt, struct rp_error *err);

/* The part for send and run. It comes first, since the frame decides what peer is needed. */
int options_settle_craft(struct options *opt, struct rp_error *err);

static inline bool options_need_no_port(const struct options *opt)
{
	return opt->craft.dry_run || opt->craft.list || opt->craft.check;
}

/* The first option given that verbs cannot honour, or NULL. In option_peer.c, like the next two. */
const char *options_needing_dpdk(const struct options *opt);
int options_settle_peer(struct options *opt, struct rp_error *err);
int options_settle_qp(struct options *opt, struct rp_error *err);

/* Fills opt->ping.peers, and makes the first one the PEER. */
int options_settle_hosts(struct options *opt, struct rp_error *err);

int options_settle_fabric(struct options *opt, struct rp_error *err);
int options_settle_monitor(struct options *opt, struct rp_error *err);

/* The first option given that only tasks under a launcher use, or NULL. */
const char *options_needing_tasks(const struct fabric_options *fabric);

/* True if fabric or monitor probes from this host alone. */
static inline bool options_list_peers(const struct options *opt)
{
	return opt->ping.hosts_file || opt->operand_count;
}

/* The -n in force, for each queue or QP. */
static inline uint64_t options_iterations(const struct options *opt)
{
	bool writes = opt->command == BW && opt->run.op.value == OP_WRITE;

	return rp_or(opt->run.iterations, writes ? 5000 : 1000);
}

static inline uint32_t options_depth(const struct options *opt)
{
	return (uint32_t)rp_or(opt->qp.depth, 128);
}

static inline unsigned int options_queues(const struct options *opt)
{
	return (unsigned int)rp_or(opt->run.queues, 1);
}

static inline bool options_have_load(const struct options *opt)
{
	return opt->load.rate > 0;
}

/* The same with the queue of a background load. */
static inline unsigned int options_all_queues(const struct options *opt)
{
	return options_queues(opt) + (options_have_load(opt) ? 1 : 0);
}

/* Stdout belongs to perftest's layout, or to its one figure. */
static inline bool options_perftest_layout(const struct options *opt)
{
	return (opt->persona != AS_RDMAPKT || opt->output.figure.set) && !opt->output.json;
}

/* True if --peer or --dqpn says where the peer's QP comes from. */
static inline bool options_name_a_qp(const struct options *opt)
{
	const struct qp_options *qp = &opt->qp;

	return qp->perftest || qp->automatic || qp->cm_port.set || qp->dqpn.set;
}

static inline bool options_raw(const struct options *opt)
{
	return opt->run.op.value == OP_RAW;
}

/* True if the QPs of bw, or that of a background load, slow down for CNPs. */
static inline bool options_use_dcqcn(const struct options *opt)
{
	bool sends_a_load = opt->command == BW || options_have_load(opt);

	return sends_a_load && !options_raw(opt) && !opt->run.open_loop && !opt->run.ignores_cnps;
}

static inline enum rp_verb options_verb(const struct options *opt)
{
	if (options_raw(opt))
		return RP_VERB_WRITE;
	return (enum rp_verb)opt->run.op.value;
}
