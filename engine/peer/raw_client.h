/* The sending end of raw frames, and its talk with an rdmapkt or a perftest at the other end. */
#pragma once

#include "base/sequence.h"
#include "peer/iface.h"
#include "wire/raw.h"
#include "wire/stamp.h"

#define RP_RAW_TALLY_PATIENCE_NS RP_SECOND

/* After a load, the question waits behind whatever that has left in the queues. */
#define RP_RAW_QUEUED_PATIENCE_NS (4 * RP_SECOND)

struct rp_raw_client {
	struct rp_iface_queue *via;
	struct rp_raw_headers flow;
	bool peer_counts;   /* it is an rdmapkt: it echoes stamps and keeps a tally */
	bool asks_directly; /* and not by broadcast, even while the peer may be perftest */

	uint32_t run;
	uint32_t stamp_at; /* 0 if the frame cannot carry a stamp */
	struct rp_template frame;
	struct rp_sequence echoes; /* of this run */
	uint64_t unstamped;	   /* frames from perftest, likewise */

	uint64_t elapsed_ns;  /* of this run, once it is over */
	uint64_t patience_ns; /* for its tally */
	uint64_t tallies;
	bool tallied; /* @tally is of this run, and answers the question of that number */
	uint32_t tally_number;
	struct rp_tally tally;
};

enum rp_raw_arrival {
	RP_RAW_OTHER,
	RP_RAW_ECHO,	 /* of this run, and no duplicate */
	RP_RAW_UNSTAMPED /* a reply from perftest */
};

/* A number for a counted run, which all its lanes share. */
uint32_t rp_raw_new_run(void);

/* Starts @run, or RP_RUN_UNCOUNTED, with frames of @frame_bytes. */
void rp_raw_client_begin(struct rp_raw_client *client, uint32_t frame_bytes, uint32_t run);

/* Asks for up to @wait_ns whether the server is rdmapkt. perftest does not see the question. */
bool rp_raw_client_greet(struct rp_raw_client *client, uint64_t wait_ns);

/* Asks an rdmapkt once for its tally of the @sent frames so far, and does not wait. */
void rp_raw_client_ask(struct rp_raw_client *client, uint32_t number, uint64_t sent);

/* Tells the server that this run had @sent frames, and gets its tally. False without one. */
bool rp_raw_client_tally(struct rp_raw_client *client, uint64_t sent);

/* A control: ends the run, sends @count small frames once each, and returns how many are answered.
 */
uint32_t rp_raw_client_try_small(struct rp_raw_client *client, uint32_t count);

/* Lets a server that was started with --server finish. */
void rp_raw_client_leave(struct rp_raw_client *client);

/* Handles frame @i of @burst. With RP_RAW_ECHO, sets @sequence. */
enum rp_raw_arrival rp_raw_client_sort(struct rp_raw_client *client, struct rp_burst *burst,
				       unsigned int i, uint32_t *sequence);

/* Handles one burst. */
void rp_raw_client_poll(struct rp_raw_client *client);

/* The length of the frames in which tallies travel. */
uint32_t rp_raw_client_control_bytes(const struct rp_raw_client *client);

/*
 * Makes @burst this run's frames from number @first on. Each @reply_every-th asks to be sent
 * back; with 0, none does.
 */
void rp_raw_client_fill(const struct rp_raw_client *client, struct rp_burst *burst, uint64_t first,
			uint32_t reply_every);

/* Makes one such frame ask to be sent back. The frames must have room for a stamp. */
static inline void rp_raw_client_make_probe(const struct rp_raw_client *client, uint8_t *frame)
{
	frame[client->stamp_at + RP_STAMP_KIND_AT] = RP_STAMP_PROBE;
}

static inline uint64_t rp_raw_client_answers(const struct rp_raw_client *client)
{
	return client->echoes.received + client->unstamped;
}
