/* The command line, as data. option_table.c says how each member is spelt. */
#pragma once

#include "host/cores.h"
#include "peer/address.h"
#include "serve/faults.h"

enum command_id {
	LAT = 1 << 0,
	BW = 1 << 1,
	DIAG = 1 << 2,
	SERVE = 1 << 3,
};

enum op {
	OP_RAW,
	OP_WRITE,
	OP_SEND,
	OP_READ,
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
	QP_PERFTEST,
	QP_BY_HAND,
	QP_MADE_UP, /* an open loop into a port that leads nowhere */
};

struct port_options {
	const char *device, *vdev, *eal;
	struct rp_maybe driver, ib_port;
	struct rp_cores cores;
	bool loopback;
	bool injects;
	struct rp_faults faults;
};

struct qp_options {
	bool perftest;
	struct rp_maybe tcp_port, peer_port; /* from -p, and from --peer */
	struct rp_gid host;
	struct rp_maybe dqpn, sqpn, psn, rkey, addr;
	struct rp_maybe timeout_code, retry_count, depth, reads, window;
	enum qp_source source; /* worked out by options_settle() */
};

struct run_options {
	struct rp_maybe op, role;
	struct rp_maybe size, mtu;
	struct rp_maybe iterations, duration_ns, margin_ns, warmup;
	struct rp_maybe timeout_ns, wait_ns;
	double rate;
	struct rp_maybe rate_unit, burst;
	bool open_loop;
};

struct output_options {
	bool json, verbose, help, version;
	const char *pcap;
};

struct options {
	enum command_id command;
	const char *peer; /* as typed */
	bool force;
	struct port_options port;
	struct rp_addressing address;
	struct rp_maybe tclass;
	struct qp_options qp;
	struct run_options run;
	struct output_options output;
};

/* Reads the arguments that follow the command's name. */
int options_parse(int argc, char **argv, struct options *opt, struct rp_error *err);

/* Checks the options against each other, and works out what follows from them. */
int options_settle(struct options *opt, struct rp_error *err);

static inline bool options_raw(const struct options *opt)
{
	return opt->run.op.value == OP_RAW;
}

static inline enum rp_verb options_verb(const struct options *opt)
{
	enum op op = opt->run.op.value;

	return op == OP_SEND ? RP_VERB_SEND : op == OP_READ ? RP_VERB_READ : RP_VERB_WRITE;
}
