/* The far end's loop: a reflector for raw frames, and responders for RC. */
#pragma once

#include "rc/responder.h"
#include "serve/faults.h"
#include "serve/mirror.h"
#include "serve/path_answers.h"
#include "serve/perftest_server.h"
#include "serve/reflector.h"
#include "wire/predictor.h"

struct rp_server_core;

/* When to stop, besides at the user's request. RP_NEVER turns each off. */
struct rp_server_limits {
	uint64_t duration_ns;
	uint64_t wait_ns;	       /* for the first raw frame */
	uint64_t silence_ns;	       /* after the latest */
	uint64_t perftest_frames;      /* perftest's client does not say when it is done ... */
	uint64_t perftest_duration_ns; /* ... so we are told how long it takes */
	bool ends_with_run;	       /* also when a client starts another run */
	bool one_client;	       /* stop when it leaves */
};

enum rp_server_end {
	RP_SERVER_DONE,
	RP_SERVER_NO_CLIENT,
	RP_SERVER_CLIENT_GONE,
};

struct rp_server {
	struct rp_iface_queue *via;
	struct rp_reflector reflector;
	struct rp_responder *responders; /* with consecutive local QPNs */
	struct rp_mirror *mirrors;	 /* one for each of them, or NULL */
	unsigned int responder_count;
	struct rp_clients *clients; /* that those responders belong to; NULL if they are fixed */
	struct rp_perftest_server *perftest; /* may be NULL */
	bool answers_cm;		     /* no kernel does that for our address */
	uint64_t ticked_ns;
	struct rp_faults faults;
	bool has_faults; /* of the link */
	uint64_t random;
	uint64_t cnps_sent;
	struct rp_path_answers path_answers; /* at the QPN of the first responder */

	struct rp_server_core *others; /* the cores that this one hands frames to: serve/cores.h */
	unsigned int other_count;
	uint64_t frames; /* that this core has handled itself */
	uint64_t looked_ns;

	uint64_t bursts;
	uint64_t arrival_ns;	    /* of the current burst; 0 if it is not timed */
	uint64_t busy_until_ns;	    /* the end of the last burst; 0 after an empty poll */
	struct rp_client *answered; /* the latest that has an answer waiting to be sent */
	struct rp_predictor predictor;
};

/* @via must have its addresses. */
void rp_server_init(struct rp_server *server, struct rp_iface_queue *via,
		    const struct rp_faults *faults);

/* Handles one burst, and returns the number of its frames. */
unsigned int rp_server_poll(struct rp_server *server);

/* Gives it QPs that come and go. */
void rp_server_host(struct rp_server *server, struct rp_clients *clients);

/* Runs their timers and perftest's sockets, if that is due. rp_server_run() does it too. */
void rp_server_tick(struct rp_server *server, uint64_t now_ns);

/* Stops the other cores, and disconnects all clients. */
void rp_server_close(struct rp_server *server);

enum rp_server_end rp_server_run(struct rp_server *server, const struct rp_server_limits *limits);
