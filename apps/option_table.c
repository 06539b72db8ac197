/* Every option of every command, in the order of the help. */
#include "option_spec.h"
#include "rc/qp.h"

#define MEASURING (LAT | BW)
#define ASKING	  (LAT | BW | DIAG)
#define ALL	  (LAT | BW | DIAG | SERVE)

#define MESSAGE_MAX (UINT64_C(1) << 31)
#define TIME_MAX    (UINT64_C(1) << 62)

/* clang-format off */
#define OURS(name_, letter_, commands_) .name = (name_), .letter = (letter_), .commands = (commands_)
#define PERFTEST(name_, letter_, commands_) OURS(name_, letter_, commands_), .perftest = true
#define INTO(reader, path) .read = (reader), .member = offsetof(struct options, path)
#define FLAG(path) INTO(read_flag, path)
#define VALUE(reader, path, word) INTO(reader, path), .argument = (word)
#define RANGE(reader, path, word, min_, max_) VALUE(reader, path, word), .min = (min_), .max = (max_)
#define NUMBER(path, min_, max_) RANGE(read_integer, path, "N", min_, max_)

const struct option_spec option_table[] = {
	{ .heading = "Port" },
	{ PERFTEST("ib-dev", 'd', ALL), VALUE(read_text, port.device, "DEV"),
	  .help = "netdev, RDMA device or PCI address (default: the route to PEER)" },
	{ OURS("loopback", 0, ASKING), FLAG(port.loopback),
	  .help = "no port: run against a server in this process; needs no root" },
	{ OURS("inject", 0, ALL), VALUE(read_fault, port, "KEY=VALUE"),
	  .help = "give that server a fault: mtu=1500, loss=5%, reverse-loss=5%, cnp=1%, "
		  "nak=remote-access|invalid-request|remote-operation|rnr" },
	{ OURS("cores", 0, ALL), VALUE(read_cores, port.cores, "LIST"),
	  .help = "cores to poll on, like 2,4-6 (default: free ones near the NIC)" },
	{ OURS("driver", 0, ALL), VALUE(read_choice, port.driver, "auto|native|af_packet|af_xdp"),
	  .help = "auto is native for a function bound to vfio-pci, else af_packet" },
	{ PERFTEST("ib-port", 'i', ALL), NUMBER(port.ib_port, 1, 255),
	  .help = "port of the RDMA device (1)" },
	{ OURS("vdev", 0, ALL), VALUE(read_text, port.vdev, "SPEC"),
	  .help = "a DPDK virtual device instead of -d, like net_null0" },
	{ OURS("eal", 0, ALL), VALUE(read_text, port.eal, "ARGS"),
	  .help = "more arguments for DPDK's EAL" },

	{ .heading = "Frames" },
	{ OURS("op", 0, ASKING), VALUE(read_choice, run.op, "raw|write|send|read"),
	  .help = "write if there is a peer's QP, else raw Ethernet frames" },
	{ PERFTEST("size", 's', ASKING), RANGE(read_size, run.size, "BYTES", 0, MESSAGE_MAX),
	  .help = "the message; or the raw frame, with its FCS" },
	{ PERFTEST("size", 's', SERVE), RANGE(read_size, run.size, "BYTES", 0, MESSAGE_MAX),
	  .help = "the memory behind the QP (8M)" },
	{ PERFTEST("mtu", 'm', ALL), RANGE(read_size, run.mtu, "BYTES", 64, RP_FRAME_MAX_BYTES),
	  .help = "the path MTU (the largest that fits the port); or a cap on raw frames" },
	{ PERFTEST("client", 'P', MEASURING), INTO(read_constant, run.role), .min = ROLE_CLIENT,
	  .help = "send raw frames" },
	{ PERFTEST("server", 'Z', MEASURING), INTO(read_constant, run.role), .min = ROLE_SERVER,
	  .help = "be the far end for one such client" },

	{ .heading = "Run" },
	{ PERFTEST("iters", 'n', MEASURING), NUMBER(run.iterations, 1, UINT64_C(1) << 40),
	  .help = "frames or messages (1000; 5000 for bw with WRITEs)" },
	{ PERFTEST("iters", 'n', DIAG), NUMBER(run.iterations, 1, 1000000),
	  .help = "the -n of ib_send_bw, so that it can finish (1000)" },
	{ PERFTEST("duration", 'D', MEASURING | SERVE),
	  RANGE(read_seconds, run.duration_ns, "SECONDS", 1, TIME_MAX),
	  .help = "run for this long" },
	{ PERFTEST("margin", 'f', MEASURING), RANGE(read_seconds, run.margin_ns, "SECONDS", 0, TIME_MAX),
	  .help = "what -D leaves out at each end (a quarter, in whole seconds)" },
	{ OURS("warmup", 0, MEASURING), NUMBER(run.warmup, 0, UINT32_MAX),
	  .help = "uncounted frames or messages before each size" },
	{ PERFTEST("rate_limit", 0, MEASURING), VALUE(read_decimal, run.rate, "RATE"),
	  .help = "send at this rate; lat then measures from the scheduled time" },
	{ PERFTEST("rate_units", 0, MEASURING), VALUE(read_choice, run.rate_unit, "g|M|p"),
	  .help = "Gbit/s (default), MiB/s, or frames or messages a second" },
	{ PERFTEST("burst_size", 0, BW), NUMBER(run.burst, 1, 65536),
	  .help = "how many go together at that rate (1)" },
	{ OURS("open-loop", 0, BW), FLAG(run.open_loop),
	  .help = "send WRITEs or SENDs without waiting for ACKs, and never resend" },
	{ OURS("timeout", 0, LAT), RANGE(read_time, run.timeout_ns, "TIME", 1, TIME_MAX),
	  .help = "after which a raw probe is given up (100ms)" },
	{ OURS("wait", 0, MEASURING), RANGE(read_seconds, run.wait_ns, "TIME", 0, TIME_MAX),
	  .help = "for the other end of raw frames to start (3s; 60s for a server)" },

	{ .heading = "The peer's QP" },
	{ OURS("peer", 0, ASKING), VALUE(read_peer, qp, "perftest[:PORT]"),
	  .help = "get it from a stock ib_write_bw, ib_read_bw or ib_send_bw, as --op says" },
	{ OURS("peer-host", 0, ASKING), VALUE(read_host, qp.host, "HOST"),
	  .help = "where that server listens, if not at PEER" },
	{ PERFTEST("port", 'p', ASKING), NUMBER(qp.tcp_port, 1, UINT16_MAX),
	  .help = "its TCP port (18515)" },
	{ OURS("dqpn", 0, ALL), NUMBER(qp.dqpn, 2, RP_QPN_MASK),
	  .help = "name it by hand; needs --force" },
	{ OURS("sqpn", 0, ALL), NUMBER(qp.sqpn, 2, RP_QPN_MASK),
	  .help = "our QPN, as that QP knows it (the same as --dqpn)" },
	{ OURS("psn", 0, ALL), NUMBER(qp.psn, 0, RP_PSN_MASK),
	  .help = "the first PSN (random; 0 by hand)" },
	{ OURS("rkey", 0, ALL), NUMBER(qp.rkey, 0, UINT32_MAX),
	  .help = "the key of the memory; overrides what a peer announces" },
	{ OURS("addr", 0, ALL), NUMBER(qp.addr, 0, UINT64_MAX),
	  .help = "its address, likewise" },
	{ OURS("force", 0, ALL), FLAG(force),
	  .help = "allow what can harm a peer's application or the fabric" },
	{ PERFTEST("qp-timeout", 'u', ASKING), NUMBER(qp.timeout_code, 1, 24),
	  .help = "resend after 4.096 us * 2^N (14, which is 67 ms)" },
	{ PERFTEST("retry_count", 0, ASKING), NUMBER(qp.retry_count, 0, 7),
	  .help = "resends without progress before giving up (7)" },
	{ PERFTEST("tx-depth", 't', MEASURING), NUMBER(qp.depth, 1, 15000),
	  .help = "messages in flight (128)" },
	{ PERFTEST("outs", 'o', MEASURING), NUMBER(qp.reads, 1, 255),
	  .help = "READs in flight (16, or the peer's limit; 1 by hand)" },
	{ OURS("window", 0, ASKING), NUMBER(qp.window, 1, 65536),
	  .help = "packets in flight (512)" },

	{ .heading = "Addresses (those left out come from the kernel, or from ARP and ND)" },
	{ PERFTEST("source_mac", 'B', ALL), VALUE(read_mac, address.src_mac, "MAC"),
	  .help = "our MAC" },
	{ PERFTEST("dest_mac", 'E', ASKING), VALUE(read_mac, address.dst_mac, "MAC"),
	  .help = "the peer's MAC, or the gateway's" },
	{ OURS("sgid", 0, ALL), VALUE(read_gid, address.sgid, "GID"),
	  .help = "our IP address; if the kernel lacks it, we answer ARP and ND for it" },
	{ PERFTEST("gid-index", 'x', ALL), NUMBER(address.gid_index, 0, 1023),
	  .help = "take it, and the RoCE version, from the device's GID table" },
	{ OURS("dgid", 0, ALL), VALUE(read_host, address.dgid, "GID"),
	  .help = "the peer's IP address, like PEER" },
	{ OURS("gateway", 0, ASKING), VALUE(read_gid, address.gateway, "IP"),
	  .help = "the router to the peer, where the kernel has no route" },
	{ OURS("vlan", 0, ALL), NUMBER(address.vlan, 0, 4094), .help = "add an 802.1Q tag" },
	{ OURS("pcp", 0, ALL), NUMBER(address.pcp, 0, 7), .help = "its priority (0)" },
	{ OURS("dscp", 0, ALL), NUMBER(address.dscp, 0, 63), .help = "the DSCP (0)" },
	{ OURS("ecn", 0, ALL), NUMBER(address.ecn, 0, 3),
	  .help = "0 for none, 1 for ECT(1), 2 for ECT(0) (default), 3 for CE" },
	{ PERFTEST("tclass", 0, ALL), NUMBER(tclass, 0, 255), .help = "both in one byte" },
	{ PERFTEST("hop_limit", 'L', ALL), NUMBER(address.hop_limit, 0, 255),
	  .help = "the TTL or hop limit (64)" },
	{ OURS("sport", 0, ALL), NUMBER(address.sport, 0, UINT16_MAX),
	  .help = "the UDP source port (as Linux derives it)" },
	{ PERFTEST("flow_label", 0, ALL), NUMBER(address.flow_label, 0, 0xfffff),
	  .help = "the IPv6 flow label, from which that port then follows" },
	{ OURS("rocev1", 0, ALL), FLAG(address.rocev1), .help = "send RoCEv1 instead of v2" },

	{ .heading = "Output" },
	{ OURS("json", 0, ALL), FLAG(output.json),
	  .help = "one JSON document on stdout, and progress on stderr" },
	{ OURS("pcap", 0, ALL), VALUE(read_text, output.pcap, "FILE"),
	  .help = "keep every frame; this slows the run" },
	{ OURS("verbose", 0, ALL), FLAG(output.verbose), .help = "show DPDK's log" },
	{ PERFTEST("help", 'h', ALL), FLAG(output.help), .help = "show this help" },
	{ PERFTEST("version", 'V', ALL), FLAG(output.version) },
};
/* clang-format on */

const size_t option_count = RP_COUNT(option_table);
