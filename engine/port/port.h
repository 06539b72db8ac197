/* A DPDK port: opening it, and what it can say about itself. Frames move through port/queue.h. */
#pragma once

#include "host/cores.h"
#include "port/device.h"

struct rp_af_packet;
struct rp_shared;
struct rp_sniffed;
struct rte_mempool;
struct rte_ring;

/* It is shown every frame, in both directions, by the thread of the frame's queue. */
struct rp_recorder {
	void (*record)(void *context, const uint8_t *frame, uint32_t bytes, bool is_sent);
	void *context;
};

/* One receive and one transmit queue, for the use of one thread. */
struct rp_queue {
	_Alignas(64) uint16_t port_id;
	uint16_t index;
	bool yields;  /* it shares its core, and lets the other loop run when idle */
	bool stalled; /* the driver has stopped taking frames */
	struct rte_mempool *rx_pool, *tx_pool;
	const struct rp_recorder *recorder;
	struct rp_af_packet *socket; /* NULL with any other driver */
	uint64_t tx_dropped;
	uint64_t waited_ns;	/* for the driver to take frames */
	uint64_t single_frames; /* sent one by one, outside the burst loops */

	/* With several queues, the first receives from all, and the others from their inboxes. */
	bool gathers; /* from more than one place */
	uint16_t count, next_rx;
	struct rte_ring *inbox;
	struct rp_shared *shared;
	struct rp_sniffed *sniffed;
};

struct rp_port_drops {
	uint64_t rx; /* frames that reached the port and found no room */
	uint64_t tx; /* frames that it was given and did not send */
};

struct rp_port {
	struct rp_device device;
	struct rp_mac mac;
	uint32_t mtu;
	struct rp_queue queues[RP_CORES_MAX]; /* device.queues of them */

	struct rp_roce_rx_evidence roce_rx;
	struct rp_counters marks; /* as they were at the start */

	/* Private. */
	struct rp_shared *shared;   /* NULL unless it steers */
	struct rp_sniffed *sniffed; /* NULL while no sniffer runs */
	uint16_t id;
	bool attached;
	bool wants_timestamps;
};

struct rp_port_config {
	bool shares_core;
	bool wants_timestamps;		    /* from the sniffer that rp_port_sniff() may start */
	const struct rp_recorder *recorder; /* may be NULL */
};

/* Needs rp_eal_start(). It changes no kernel interface. Close it after a failure too. */
int rp_port_open(struct rp_port *port, const struct rp_device *device,
		 const struct rp_port_config *config, struct rp_error *err);
void rp_port_close(struct rp_port *port);

/* Faults in all that a poll loop on @port can touch. Returns whether that is locked as well. */
bool rp_port_lock_memory(const struct rp_port *port);

/* What its buffers will take of EAL's memory. */
size_t rp_port_memory_bytes(const struct rp_device *device);

/* What its driver must lock in memory, which counts against ulimit -l. */
size_t rp_port_locked_bytes(const struct rp_device *device);

/* From now on we want the frames for @mac, for the port's own MAC, and for the @group if any. */
int rp_port_listen(struct rp_port *port, const struct rp_mac *mac, const struct rp_mac *group,
		   struct rp_error *err);

/* The user has asked for the frames to every MAC. That ends when the port is closed. */
void rp_port_listen_to_all(struct rp_port *port);

/*
 * The answers to frames like @sent are ours; its source port may count up through @ports values.
 * A port that steers gets no others but ARP, ICMP, and those that another rdmapkt has stamped.
 */
void rp_port_expect(struct rp_port *port, const struct rp_packet *sent, uint32_t ports);

/* Our QPs. What is not yet known of the peer is zero. */
struct rp_roce_listener {
	struct rp_path path;
	uint32_t first_qpn, count;
	uint32_t remote_qpn; /* of the first */
};

void rp_port_expect_roce(struct rp_port *port, const struct rp_roce_listener *qps);

/*
 * Starts a sniffer if the port needs one to receive RoCE and can have one. port->roce_rx tells the
 * outcome. False if all that stands in the way is the other traffic on the port.
 */
bool rp_port_sniff(struct rp_port *port, const struct rp_path *path, bool even_if_busy);

/* With a sniffer, replaces *@first_qpn by the first of @count that the NIC holds for us. */
int rp_port_reserve_qpns(struct rp_port *port, unsigned int count, uint32_t *first_qpn,
			 struct rp_error *err);

bool rp_port_link_up(const struct rp_port *port);

/* Since the port was opened. */
struct rp_port_drops rp_port_drops(struct rp_port *port);

/* The NIC's error counters as they stand. The caller frees the list. */
struct rp_counters rp_port_read_counters(const struct rp_port *port);

/* What the NIC's counters do from now on is evidence. */
void rp_port_mark_counters(struct rp_port *port);

/* Adds what the port has seen. The caller frees evidence->counters. */
void rp_port_collect_evidence(struct rp_port *port, struct rp_evidence *evidence);
