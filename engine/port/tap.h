/*
 * Copies of everything on a port, in both directions. It sends nothing, and takes nothing from the
 * kernel. Only a port that the kernel does not have needs DPDK.
 */
#pragma once

#include "capture/record.h"
#include "port/port.h"

struct pcap;
struct rp_sniffer;

struct rp_tap_config {
	bool promiscuous;
	bool even_if_busy;    /* a sniffer */
	bool even_if_blocked; /* the kernel's copies, although the NIC keeps RoCE from it */
	const char *eal_args;
};

struct rp_tap {
	struct rp_device device; /* the caller's to fill */
	const char *way;	 /* for people */

	/* Private. */
	struct pcap *pcap;
	struct rp_sniffer *sniffer;
	struct rp_cores cores;
	struct rp_port port;
	void (*take)(void *context, const struct rp_record *record);
	void *context;
	uint64_t taken;
};

/* A failure leaves a message in @err, or else evidence. Close it in any case. */
int rp_tap_open(struct rp_tap *tap, const struct rp_tap_config *config,
		struct rp_evidence *evidence, struct rp_error *err);

/*
 * Gives @take some frames, and returns how many; it may wait a moment. -ENETDOWN if the kernel says
 * that the port is gone. A sniffer and DPDK only stop giving frames.
 */
int rp_tap_poll(struct rp_tap *tap, void (*take)(void *context, const struct rp_record *record),
		void *context);

/* It asks the kernel or the driver, so call it seldom. */
bool rp_tap_link_up(const struct rp_tap *tap);

uint64_t rp_tap_dropped(struct rp_tap *tap);
void rp_tap_close(struct rp_tap *tap);
