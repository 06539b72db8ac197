/*
 * Reads pcap and pcapng. libpcap will not do: it refuses a pcapng whose interfaces differ in link
 * type or snap length, and tells neither a frame's interface nor what the capture dropped.
 */
#pragma once

#include "base/error.h"
#include "base/list.h"
#include "capture/input.h"
#include "capture/record.h"

struct rp_interface {
	uint32_t link_type, snap_bytes;
	uint8_t resolution; /* of its times, as pcapng has it */
	uint64_t offset_ns;
	uint64_t dropped_in_all, dropped_between_frames;
};

/* Large; all zeros but for the public members of @in. */
struct rp_reader {
	struct rp_input in;
	const char *damage; /* why it ended early, or NULL */

	/* Private. */
	bool pcapng, big_endian;
	uint32_t record_header_bytes;
	RP_LIST(struct rp_interface) interfaces;
	size_t section_start;
	uint64_t last_ns;
};

/* @name is for the message if it is no capture. */
int rp_reader_begin(struct rp_reader *reader, const char *name, struct rp_error *err);

/* False at the end. The record's bytes last until the next call. */
bool rp_reader_next(struct rp_reader *reader, struct rp_record *record);

/* The frames that the file says were dropped while it was made. */
uint64_t rp_reader_dropped(const struct rp_reader *reader);

void rp_reader_end(struct rp_reader *reader);
