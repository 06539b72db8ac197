#include "port/timestamps.h"

#include <stdio.h>

#include "host/process.h"
#include "port/sniffed.h"

#define RINGS_BYTES (4u << 20) /* ample for the queues of the driver and the sniffer */
#define DRAIN_BATCH 64

/* The driver registers its transmit buffers only when it first sends them, so leave it the room. */
static bool can_lock_a_sniffer(const struct rp_device *device)
{
	uint64_t needed = rp_port_locked_bytes(device) + RP_SNIFFER_LOCKED_BYTES + RINGS_BYTES;

	return needed <= rp_process_lockable_bytes();
}

static enum rp_timestamps_status start_own_sniffer(struct rp_timestamps *timestamps,
						   const struct rp_device *device,
						   bool even_if_busy)
{
	struct rp_sniffer_config config = { .even_if_busy = even_if_busy,
					    .wants_timestamps = true,
					    .is_paused = true };

	if (!can_lock_a_sniffer(device))
		return RP_TIMESTAMPS_MEMLOCK;
	timestamps->sniffer = rp_sniffer_start(device, config, &timestamps->attempt);
	if (timestamps->attempt.way == RP_ROCE_RX_BLOCKED_BUSY)
		return RP_TIMESTAMPS_BUSY;
	if (!timestamps->sniffer)
		return RP_TIMESTAMPS_REFUSED;
	timestamps->has_own_sniffer = true;
	return rp_sniffer_clock(timestamps->sniffer, &timestamps->clock);
}

void rp_timestamps_open(struct rp_timestamps *timestamps, const struct rp_port *port,
			bool even_if_busy)
{
	*timestamps = (struct rp_timestamps){ .status = RP_TIMESTAMPS_NO_SNIFFER };
	if (port->sniffed) {
		timestamps->sniffer = port->sniffed->sniffer;
		timestamps->status = rp_sniffer_clock(timestamps->sniffer, &timestamps->clock);
	} else if (port->device.has_sniffer) {
		timestamps->status = start_own_sniffer(timestamps, &port->device, even_if_busy);
	}
	if (timestamps->status != RP_TIMESTAMPS_ON)
		rp_timestamps_close(timestamps);
}

void rp_timestamps_close(struct rp_timestamps *timestamps)
{
	if (timestamps->has_own_sniffer)
		rp_sniffer_close(timestamps->sniffer);
	timestamps->sniffer = NULL;
}

void rp_timestamps_start(struct rp_timestamps *timestamps, struct rp_frame_observer observer)
{
	if (timestamps->has_own_sniffer && !rp_sniffer_resume(timestamps->sniffer)) {
		timestamps->status = RP_TIMESTAMPS_REFUSED;
		snprintf(timestamps->attempt.refusal, sizeof(timestamps->attempt.refusal),
			 "creating the flow failed (%s)", strerror(errno));
		return;
	}
	rp_sniffer_observe(timestamps->sniffer, observer);
}

void rp_timestamps_stop(struct rp_timestamps *timestamps)
{
	rp_sniffer_observe(timestamps->sniffer, (struct rp_frame_observer){ 0 });
	if (!timestamps->has_own_sniffer)
		return;
	rp_sniffer_pause(timestamps->sniffer);
	for (unsigned int i = 0; i < RP_SNIFFER_BUFFERS / DRAIN_BATCH; i++)
		rp_timestamps_poll(timestamps, DRAIN_BATCH);
}

unsigned int rp_timestamps_poll(struct rp_timestamps *timestamps, unsigned int most)
{
	if (!timestamps->has_own_sniffer)
		return 0;
	return rp_sniffer_poll(timestamps->sniffer, most, NULL, NULL);
}

bool rp_timestamps_overflowed(const struct rp_timestamps *timestamps)
{
	return timestamps->sniffer && rp_sniffer_was_full(timestamps->sniffer);
}
