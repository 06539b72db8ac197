/* Raw frames, laid out as perftest's raw_ethernet tools lay them out. */
#pragma once

#include "wire/packet.h"

/*
 * The headers of one direction. With neither IP nor an eth.type, the type field holds the length
 * of the payload.
 */
struct rp_raw_flow {
	struct rp_packet headers;
};

/* The shortest frame that holds the flow's headers. */
uint32_t rp_raw_min_bytes(const struct rp_raw_flow *flow);

/* Fills in a frame of @frame_bytes, at least rp_raw_min_bytes(), with a payload of zeros. */
void rp_raw_packet(const struct rp_raw_flow *flow, uint32_t frame_bytes, struct rp_packet *pkt);

/* The flow on which the answers to @pkt travel, from @our_mac. */
struct rp_raw_flow rp_raw_flow_back(const struct rp_packet *pkt, const struct rp_mac *our_mac);

/*
 * True if @pkt, which has no stamp, may be perftest's answer to a frame of @flow and @frame_bytes.
 * It is stricter than perftest's own filter, which would pass the kernel's traffic to that MAC.
 */
bool rp_raw_answers(const struct rp_raw_flow *flow, uint32_t frame_bytes,
		    const struct rp_packet *pkt);

/* Swaps the addresses and ports in @frame, of which @pkt is the parse. Checksums stay right. */
void rp_raw_turn_round(uint8_t *frame, const struct rp_packet *pkt);
