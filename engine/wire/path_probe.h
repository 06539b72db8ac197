/* The datagrams by which diag, trace and 'rdmapkt serve' test many paths: docs/protocol.md. */
#pragma once

#include "wire/cm.h"
#include "wire/icmp.h"

#define RP_PATH_PROBE_BYTES RP_CM_PRIVATE_BYTES
#define RP_PATH_PROBE_QKEY  UINT32_C(0x72706b74) /* "rpkt" */

/* A probe that does not know the server's QPN yet travels in a CM request to this port. */
#define RP_HELLO_PORT 14792

#define RP_PATH_PROBE_IDS    32768 /* the server does not record a higher ID */
#define RP_PATH_PROBE_WINDOW 192

enum rp_path_probe_kind {
	RP_PATH_QUESTION = 1,
	RP_PATH_ANSWER,
	RP_PATH_ERROR_QUESTION, /* for the next ICMP error that an answer has drawn */
	RP_PATH_ERROR_ANSWER,
	RP_PATH_SNAPSHOT_QUESTION, /* for one piece of the snapshot of the server's host */
	RP_PATH_SNAPSHOT_ANSWER,
};

#define RP_SNAPSHOT_PIECE_BYTES 32

enum rp_snapshot_state {
	RP_SNAPSHOT_NOT_SHARED,
	RP_SNAPSHOT_BEING_TAKEN,
	RP_SNAPSHOT_READY,
	RP_SNAPSHOT_FAILED,
};

struct rp_snapshot_piece {
	enum rp_snapshot_state state;
	uint32_t total_bytes;
	uint8_t bytes[RP_SNAPSHOT_PIECE_BYTES];
};

struct rp_path_probe {
	enum rp_path_probe_kind kind;
	uint32_t run;
	uint16_t id;
	uint16_t window_first; /* for errors: the place in the server's record to go on from */
	uint16_t return_port;
	uint32_t qpn;	       /* of the sender */
	uint8_t traffic_class; /* question: that of the answer. Answer: that of the question */
	uint8_t hop_limit;     /* question: that of the answer, or 0 for the usual one */

	/* Only in an answer about errors. Its reason is RP_ICMP_NONE if there is no further one. */
	struct rp_roce_error error;
	bool has_other_tracer; /* the server has lately sent such answers for another run */

	/* Only in an answer about the snapshot. The ID is the number of the piece. */
	struct rp_snapshot_piece piece;

	/* Only in a plain answer. */
	uint32_t pmtu;
	uint32_t epoch;	  /* it changes if the server has forgotten the run */
	uint16_t unsent;  /* answers that the server's own kernel refused */
	uint32_t damaged; /* probes with a bad ICRC */
	uint8_t window[RP_PATH_PROBE_WINDOW / 8]; /* a bit for each ID that has arrived */
};

void rp_path_probe_write(const struct rp_path_probe *probe, uint8_t data[RP_PATH_PROBE_BYTES]);
bool rp_path_probe_read(const void *data, size_t bytes, struct rp_path_probe *probe);

/* Starts @pkt afresh as a UD SEND of @probe. @payload has @payload_bytes, and is filled in. */
void rp_path_probe_packet(const struct rp_path *path, uint32_t dqpn,
			  const struct rp_path_probe *probe, uint8_t *payload,
			  uint32_t payload_bytes, struct rp_packet *pkt);

/* The length of such a frame. */
uint32_t rp_path_probe_frame_bytes(const struct rp_path *path, uint32_t payload_bytes);

/* True if the headers are those of such a frame. */
bool rp_packet_is_path_probe(const struct rp_packet *pkt);

static inline bool rp_bit_is_set(const uint8_t *bits, uint32_t index)
{
	return bits[index / 8] & (0x80 >> index % 8);
}

static inline void rp_bit_set(uint8_t *bits, uint32_t index)
{
	bits[index / 8] |= 0x80 >> index % 8;
}
