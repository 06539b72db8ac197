/* The sending end of raw frames, and its talk with an rdmapkt or a perftest at the other end. */
#pragma once

#include "base/sequence.h"
#include "peer/endpoint.h"
#include "wire/raw.h"
#include "wire/stamp.h"

#define RP_RAW_TALLY_PATIENCE_NS RP_SECOND

struct rp_raw_client {
	struct rp_endpoint *ep;
	struct rp_raw_flow flow;
	bool peer_counts; /* it is an rdmapkt: it echoes stamps and keeps a tally */
	bool peer_heard;

	uint32_t run;
	uint32_t stamp_at; /* 0 if the frame has no room for a stamp */
	struct rp_template frame;
	struct rp_sequence echoes; /* of this run */

	bool tallied; /* @tally is of this run */
	struct rp_tally tally;
};

enum rp_raw_arrival {
	RP_RAW_OTHER,
	RP_RAW_ECHO,	 /* of this run, and no duplicate */
	RP_RAW_UNSTAMPED /* a reply from perftest */
};

/* Starts a run of frames of @frame_bytes. The server leaves it out unless it is @counted. */
void rp_raw_client_begin(struct rp_raw_client *client, uint32_t frame_bytes, bool counted);

/* Calls for an rdmapkt, for up to @wait_ns. perftest's servers do not see the call. */
bool rp_raw_client_greet(struct rp_raw_client *client, uint64_t wait_ns);

/* Tells the server that this run had @sent frames, and gets its tally. False without one. */
bool rp_raw_client_tally(struct rp_raw_client *client, uint64_t sent);

/* Lets a server that was started with --server finish. */
void rp_raw_client_leave(struct rp_raw_client *client);

/* Handles frame @i of @burst. With RP_RAW_ECHO, sets @sequence. */
enum rp_raw_arrival rp_raw_client_sort(struct rp_raw_client *client, const struct rp_burst *burst,
				       unsigned int i, uint32_t *sequence);

/* Handles one burst. Returns how many of perftest's replies it held. */
unsigned int rp_raw_client_poll(struct rp_raw_client *client);

/* The length of the frames in which tallies travel. */
uint32_t rp_raw_client_control_bytes(const struct rp_raw_client *client);

/* Makes buffer @i of @burst this run's frame number @sequence. */
static RP_ALWAYS_INLINE void rp_raw_client_fill(const struct rp_raw_client *client,
						struct rp_burst *burst, unsigned int i,
						enum rp_stamp_kind kind, uint64_t sequence)
{
	uint8_t *frame = rp_burst_fill(burst, i, &client->frame);

	if (client->stamp_at)
		rp_stamp_write(frame + client->stamp_at,
			       (struct rp_stamp){ kind, client->run, (uint32_t)sequence });
}
