/*
 * The NIC's timestamps of the frames that a port sends and receives. They come with a sniffer's
 * copies, because that is the one place where a ConnectX stamps both directions for us.
 */
#pragma once

#include "port/nic_clock.h"
#include "port/port.h"

struct rp_sniffer;

/* It is told of every frame, on the thread that receives. */
struct rp_frame_observer {
	void (*see)(void *context, const struct rp_packet *pkt, uint64_t ticks);
	void *context;
};

struct rp_timestamps {
	enum rp_timestamps_status status;
	struct rp_nic_clock clock;
	struct rp_roce_rx_evidence attempt; /* to start a sniffer: why it was refused, or busy */
	bool has_own_sniffer;		    /* otherwise the answers arrive through the same one */

	/* Private. */
	struct rp_sniffer *sniffer;
};

/* Sets ->status. Nothing is copied yet. Close it before the port. */
void rp_timestamps_open(struct rp_timestamps *timestamps, const struct rp_port *port,
			bool even_if_busy);
void rp_timestamps_close(struct rp_timestamps *timestamps);

/* For these, the status must be ON. Both make system calls. A refusal changes the status. */
void rp_timestamps_start(struct rp_timestamps *timestamps, struct rp_frame_observer observer);
void rp_timestamps_stop(struct rp_timestamps *timestamps);

/*
 * Shows the observer up to @most waiting frames, and returns how many. Without a sniffer of its
 * own there are none, since the observer sees them as the port receives.
 */
unsigned int rp_timestamps_poll(struct rp_timestamps *timestamps, unsigned int most);

/* True if the sniffer has had all its buffers in use, so that it may have missed frames. */
bool rp_timestamps_overflowed(const struct rp_timestamps *timestamps);
