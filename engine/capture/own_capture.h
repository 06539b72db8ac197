/* A capture in memory, of the frames that we send and of the answers to them. One thread uses it.
 */
#pragma once

#include "capture/own_frames.h"
#include "capture/writer.h"

#define RP_OWN_CAPTURE_BYTES_MAX (64u << 20)

struct rp_own_capture {
	struct rp_own_frames own;
	uint64_t frames;
	int fd; /* of the pcap file */

	/* Private. */
	struct rp_capture_writer *writer;
	uint64_t bytes;
};

/* NULL if it cannot be made. */
struct rp_own_capture *rp_own_capture_open(void);

void rp_own_capture_add(struct rp_own_capture *capture, const uint8_t *frame, uint32_t bytes,
			bool is_sent);

/* Completes the file. False if frames are missing at its end. */
bool rp_own_capture_finish(struct rp_own_capture *capture);

void rp_own_capture_free(struct rp_own_capture *capture);
