/* This host's end of a live command: a DPDK port with its addresses, or else the RDMA stack. */
#pragma once

#include "capture/own_capture.h"
#include "cmd/outcome.h"
#include "peer/address.h"
#include "peer/verbs_cm.h"
#include "serve/loopback.h"

/* What a command asks of the port, beyond the options. */
struct port_needs {
	bool low_latency;
	bool nic_timestamps;
	bool leaves_kernel_undisturbed; /* so DPDK's mlx5 driver is not the default */
	bool hides_dpdk_log;		/* since --verbose shows frames instead */
};

struct local_end {
	const struct options *opt;
	struct outcome *outcome;
	struct port_needs needs;

	struct rp_cores cores;
	struct rp_device device, far_device;
	struct rp_capture_writer *capture; /* of --pcap */
	struct rp_own_capture
		*own_capture;	     /* the command's, if it sets one before the port opens */
	struct rp_recorder recorder; /* for those two */
	struct rp_port port;
	struct rp_loopback loopback;
	struct rp_iface iface;
	int held_ports[2];
	bool memory_locked;

	bool by_verbs; /* then there is no port, and @iface holds only the path */
	struct rp_verbs_cm verbs;
	bool has_counters;	    /* of that RDMA device, in port.marks */
	bool cannot_ask_neighbours; /* since it may not open a packet socket */
	struct rp_host host;	    /* if it was looked at */
};

/* Finds the device. DPDK is not started yet, so this is the place to check a size against it. */
enum status local_end_begin(struct local_end *local, struct outcome *outcome,
			    struct port_needs needs);
enum status local_end_find_device(struct local_end *local);

/* Opens the port, and gives the interface its addresses. */
enum status local_end_open(struct local_end *local);

/* The two halves of that: the port and its link; and then the addresses and any sniffer. */
enum status local_end_open_port(struct local_end *local);
enum status local_end_use_port(struct local_end *local);
void local_end_close_port(struct local_end *local);

/* Like local_end_open(), but where verbs can do what the port cannot, it sets local->by_verbs. */
enum status local_end_open_or_fall_back(struct local_end *local);

/* Through verbs: chooses the device and the GID. */
enum status local_end_find_verbs(struct local_end *local);
void local_end_close_verbs(struct local_end *local);

/* For trace: the netdev and our address, and local->verbs.context if it has an RDMA device. */
enum status local_end_find_sockets(struct local_end *local);

/* Closes everything. What was seen of the port and of via->peer goes into the evidence. */
enum status local_end_close(struct local_end *local, struct rp_iface_queue *via,
			    enum status status);

/* Records in @evidence if @peer is an address of this host. */
void local_end_check_own_address(const struct local_end *local, const struct rp_gid *peer,
				 struct rp_evidence *evidence);

/* Replaces the error message by that finding, if doctor has it for our RDMA device. */
void local_end_explain(struct local_end *local, enum rp_cause suspect);

/* The same for whatever keeps a port from opening. */
void local_end_explain_port(struct local_end *local);

/* Adds doctor's view of this host to the evidence, if an application would take our route. */
void local_end_survey(struct local_end *local);

/*
 * At the end of a run: whether two MACs answer for a peer's next hop. Name each peer, wait once for
 * them all, and then take each one's evidence. After a failure, an old answer is asked for again.
 */
void local_end_seek_duplicate(struct local_end *local, const struct rp_peer *peer, bool has_failed);
void local_end_await_duplicates(struct local_end *local);
struct rp_duplicate_evidence local_end_duplicate(struct local_end *local,
						 const struct rp_peer *peer);

/* With --loopback, starts the far end. For RoCE, connection_open() has done that. */
void local_end_start_loopback(struct local_end *local);

static inline bool local_end_sniffs(const struct local_end *local)
{
	return local->port.roce_rx.way == RP_ROCE_RX_SNIFFER;
}
