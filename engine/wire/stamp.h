/*
 * What two rdmapkts write at the start of a raw frame's payload. To perftest it is noise like the
 * rest. docs/protocol.md describes the exchange.
 */
#pragma once

#include "wire/bytes.h"
#include "wire/packet.h"

#define RP_STAMP_BYTES	 12
#define RP_STAMP_KIND_AT 3
#define RP_TALLY_BYTES	 (RP_STAMP_BYTES + 56)
#define RP_STAMP_MAGIC	 0x72706bu /* "rpk" */

/* The UDP port of raw frames that have to cross a router. */
#define RP_RAW_UDP_PORT 14791

enum rp_stamp_kind {
	RP_STAMP_DATA = 1, /* count this */
	RP_STAMP_PROBE,	   /* count this and send it back */
	RP_STAMP_ECHO,
	RP_STAMP_ASK, /* tell me what you counted */
	RP_STAMP_BYE, /* the same, and I am done */
	RP_STAMP_TALLY,
};

/* Frames of a warm-up or a margin have this run, and are not counted. */
#define RP_RUN_UNCOUNTED 0

/* A client that sends from several cores has a run for each. They differ only in these bits. */
#define RP_RUN_LANE_MASK 0xffu

/* One of those bits marks the background load of a latency test. */
#define RP_RUN_BACKGROUND 0x80u

/* After the stamp of an ECHO: how long the server held the frame, or 0 if it did not time that. */
#define RP_HELD_BYTES 4

static inline uint32_t rp_run_lane(uint32_t run)
{
	return run & RP_RUN_LANE_MASK & ~RP_RUN_BACKGROUND;
}

struct rp_stamp {
	enum rp_stamp_kind kind;
	uint32_t run;
	uint32_t sequence;
};

/* Follows the stamp of an ASK, a BYE and a TALLY. */
struct rp_tally {
	struct rp_mac target; /* who is asked; a first ASK goes to the broadcast address */
	uint16_t frame_bytes; /* in an ASK: of the run's frames */
	uint64_t received, reordered, duplicated;
	uint64_t rx_dropped; /* by the answering port, since it was opened */
	uint64_t echoed;     /* of those received */
	uint64_t elapsed_ns; /* in the last ASK of a run: how long the client took */
};

static RP_ALWAYS_INLINE void rp_stamp_write(uint8_t *payload, struct rp_stamp stamp)
{
	rp_store_be(payload, 8, (uint64_t)(RP_STAMP_MAGIC << 8 | stamp.kind) << 32 | stamp.run);
	rp_store_be(payload + 8, 4, stamp.sequence);
}

static RP_ALWAYS_INLINE bool rp_stamp_read(const struct rp_packet *pkt, struct rp_stamp *stamp)
{
	if (pkt->payload_bytes < RP_STAMP_BYTES || rp_packet_has(pkt, RP_BTH) ||
	    rp_load_be(pkt->payload, 4) >> 8 != RP_STAMP_MAGIC)
		return false;
	stamp->kind = pkt->payload[RP_STAMP_KIND_AT];
	stamp->run = (uint32_t)rp_load_be(pkt->payload + 4, 4);
	stamp->sequence = (uint32_t)rp_load_be(pkt->payload + 8, 4);
	return true;
}

void rp_tally_write(uint8_t payload[RP_TALLY_BYTES], struct rp_stamp stamp,
		    const struct rp_tally *tally);
bool rp_tally_read(const struct rp_packet *pkt, struct rp_tally *tally);
