/* Finds the probes of one run of lat, and their answers, among all the frames of a port. */
#pragma once

#include "peer/raw_client.h"
#include "rc/requester.h"

enum rp_frame_role {
	RP_ROLE_FOREIGN,
	RP_ROLE_OURS,	      /* but it neither begins nor ends a round trip */
	RP_ROLE_PROBE,	      /* a raw probe, or the first packet of a message */
	RP_ROLE_ANSWER,	      /* an echo, an ACK, or the last response to a READ */
	RP_ROLE_PLAIN_ANSWER, /* from perftest, which does not say what it answers */
};

/* One of the two pointers is set. */
struct rp_probe_frames {
	const struct rp_raw_client *raw;
	uint32_t reply_every;
	const struct rp_requester *requester;
};

/* For a PROBE and an ANSWER, sets @sequence to the frame's sequence number or PSN. */
enum rp_frame_role rp_probe_frames_role(const struct rp_probe_frames *frames,
					const struct rp_packet *pkt, uint32_t *sequence);

/*
 * The number of the probe that such a frame belongs to, when @begun probes have been sent in whole
 * or in part. Unset if there is none, as for an ACK in the middle of a message.
 */
struct rp_maybe rp_probe_frames_number(const struct rp_probe_frames *frames,
				       enum rp_frame_role role, uint32_t sequence, uint64_t begun);
