/* The far end of raw frames: counts them, sends probes back, and says what it has counted. */
#pragma once

#include "base/histogram.h"
#include "base/sequence.h"
#include "peer/iface.h"
#include "wire/raw.h"
#include "wire/stamp.h"

#define RP_REFLECTOR_RUNS 256 /* a further run takes the place of the oldest */

struct rp_reflector_run {
	uint32_t id;
	uint32_t frame_bytes, payload_bytes;
	struct rp_sequence frames;
	uint64_t echoed;
	struct rp_maybe sent; /* as its client says */
	uint64_t sending_ns;  /* likewise */
	uint64_t first_ns, last_ns;
	uint64_t frames_at_first; /* that had come by first_ns, in one burst */
	uint64_t rx_dropped_before, rx_dropped;
	struct rp_distribution intervals_ns;
};

/* What to do with frames that have no stamp, as from perftest's clients. */
struct rp_perftest_service {
	bool enabled;
	uint32_t frame_bytes;
	uint32_t reply_every; /* 0: only count them */
	bool swaps_macs_only; /* of any frame at all, as --mac_fwd does */
};

#define RP_EXPECTED_BYTES 96 /* up to the sequence number, behind a VLAN tag, IPv6 and TCP */

/* The start of the last probe that came alone, and of its echo. The next will have the same. */
struct rp_expected_probe {
	uint32_t frame_bytes; /* 0 if none is expected */
	uint32_t sequence_at;
	bool has_ip;
	bool is_counted; /* in the current run */
	uint8_t probe[RP_EXPECTED_BYTES], echo[RP_EXPECTED_BYTES];
};

struct rp_reflector {
	struct rp_iface_queue *via;
	struct rp_raw_headers
		flow; /* on which we would answer; for a stamped frame only its MACs count */
	struct rp_perftest_service perftest;
	struct rp_histogram *intervals; /* between a run's frames; NULL: do not measure */

	struct rp_expected_probe expected;
	uint8_t *held_field; /* in the latest echo, until that is sent; NULL if it has no room */
	struct rp_reflector_run *current;
	struct rp_reflector_run *background; /* the latest such run. It never becomes current */
	uint64_t frames, echoes;
	uint64_t last_received_ns;
	_Atomic uint64_t rx_dropped; /* by the port, when any core last looked */
	struct rp_reflector *first;  /* of the first core, which keeps that count; NULL there */
	bool unclocked;		     /* the current run has frames whose time is not noted yet */
	bool client_left;
	uint64_t run_count;
	struct rp_reflector_run perftest_run, runs[RP_REFLECTOR_RUNS];
};

/*
 * Takes frame @i of @in, parsed as @pkt, if it is raw and for us, and returns whether it was.
 * Answers are appended to @out, which must have room for two; an echo moves the frame there.
 */
bool rp_reflector_take(struct rp_reflector *reflector, struct rp_burst *in, unsigned int i,
		       const struct rp_packet *pkt, struct rp_burst *out);

/*
 * If @in is just the expected probe, sends it back before it counts it, and returns true. With an
 * @arrival_ns other than 0, the echo says how long it was held.
 */
bool rp_reflector_echo_expected(struct rp_reflector *reflector, struct rp_burst *in,
				uint64_t arrival_ns);

/* Call it just before the answers are sent. 0 means that the burst was not timed. */
void rp_reflector_state_hold(struct rp_reflector *reflector, uint64_t held_ns);

/* Notes the time of the frames just taken. Call it once their answers are on their way. */
void rp_reflector_clock(struct rp_reflector *reflector, uint64_t now_ns);

/* Brings the current run's intervals_ns and rx_dropped up to date. */
void rp_reflector_summarise(struct rp_reflector *reflector);

/* Counts the frames without a stamp from zero again. */
void rp_reflector_restart_perftest(struct rp_reflector *reflector);
