/*
 * A ConnectX with RoCE on gives those frames to its RDMA engine alone. A verbs flow of type
 * "sniffer" copies everything that the port sends and receives, those included. Private to port/.
 */
#pragma once

#include "base/error.h"
#include "host/rdma.h"
#include "port/timestamps.h"

#define RP_SNIFFER_BUFFERS	2048
#define RP_SNIFFER_BUFFER_BYTES 10240 /* a frame that does not fit would put the QP in error */
#define RP_SNIFFER_LOCKED_BYTES ((size_t)RP_SNIFFER_BUFFERS * RP_SNIFFER_BUFFER_BYTES)

struct rp_sniffer;

struct rp_sniffer_config {
	bool even_if_busy;
	bool wants_timestamps; /* it runs without them if the NIC has none */
	bool is_paused;	       /* it copies nothing until rp_sniffer_resume() */
};

/* NULL if it is refused, or the port is too busy. @roce_rx tells the outcome. */
struct rp_sniffer *rp_sniffer_start(const struct rp_device *device, struct rp_sniffer_config config,
				    struct rp_roce_rx_evidence *roce_rx);
void rp_sniffer_close(struct rp_sniffer *sniffer);

/* These end and begin the copying. False, with errno set, if the NIC refuses. */
void rp_sniffer_pause(struct rp_sniffer *sniffer);
bool rp_sniffer_resume(struct rp_sniffer *sniffer);

/* Whether its copies have timestamps, and from which @clock. */
enum rp_timestamps_status rp_sniffer_clock(const struct rp_sniffer *sniffer,
					   struct rp_nic_clock *clock);

/* Each poll shows the copies to @observer from now on, unless that is zero. */
void rp_sniffer_observe(struct rp_sniffer *sniffer, struct rp_frame_observer observer);

/* From now on it keeps the frames for these QPs, and looks out for ours to their peer. */
void rp_sniffer_follow(struct rp_sniffer *sniffer, const struct rp_roce_listener *qps);

/* Or it keeps every frame. */
void rp_sniffer_follow_all(struct rp_sniffer *sniffer);

/* Looks through up to @most copies, and returns how many. Any @keep gets those for our QPs. */
unsigned int rp_sniffer_poll(struct rp_sniffer *sniffer, unsigned int most,
			     void (*keep)(void *context, const uint8_t *frame, uint32_t bytes),
			     void *context);

bool rp_sniffer_was_full(const struct rp_sniffer *sniffer);

struct rp_sniffer_record {
	uint64_t own, incoming; /* frames of ours that it saw leave; any that it saw come in */
	uint64_t dropped;
};

struct rp_sniffer_record rp_sniffer_record(const struct rp_sniffer *sniffer);
