/* Tells the answers to our own frames from whatever else arrives on a port. It is pure. */
#pragma once

#include "rc/qp.h"

#define RP_OWN_FRAMES_REMEMBERED 16384
#define RP_OWN_QUOTE_BYTES	 48 /* to the end of a CM message's local ID */

enum rp_own_kind {
	RP_OWN_OTHER,
	RP_OWN_NEIGHBOUR_QUESTION,
	RP_OWN_ECHO,
	RP_OWN_CM,
	RP_OWN_PATH_PROBE,
	RP_OWN_REQUEST,
};

/* All zeros is one that has seen no frame. */
struct rp_own_frames {
	const struct rp_qp *qp; /* ours; NULL until there is one */
	bool shares_qpn;	/* the user named it, so an application may have it too */

	/* Private. */
	uint64_t sent_count;
	struct rp_own_frame {
		enum rp_own_kind kind;
		uint32_t number;       /* that an answer repeats: a tag, a CM ID, a run or a PSN */
		uint32_t more_numbers; /* after that one, which the responses to a READ have */
		struct rp_gid to;
		uint16_t ip_id, udp_sport, udp_length;
		uint8_t udp_bytes;
		uint8_t udp_payload[RP_OWN_QUOTE_BYTES];
	} sent[RP_OWN_FRAMES_REMEMBERED];
};

void rp_own_frames_add_sent(struct rp_own_frames *own, const uint8_t *frame, uint32_t bytes);

/*
 * How much of a frame that has arrived may be kept. That is nothing unless it answers one of ours
 * or pauses the port, and only the headers if it carries data from the peer's memory.
 */
uint32_t rp_own_frames_bytes_to_keep(const struct rp_own_frames *own, const uint8_t *frame,
				     uint32_t bytes);
