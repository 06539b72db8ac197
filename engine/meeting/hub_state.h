/* What the two halves of the hub share: the admission of tasks, and their messages. */
#pragma once

#include <sys/queue.h>

#include "meeting/connection.h"

/* An epoll event carries a rank, or one of these. */
#define RP_WATCH_LISTENER	 RP_RANKS_MAX
#define RP_WATCH_FIRST_APPLICANT (RP_RANKS_MAX + 1)

/* A connection that has not proven the secret yet. */
struct rp_applicant {
	TAILQ_ENTRY(rp_applicant) link;
	struct rp_applicant_queue *queue;
	int fd;
	uint64_t deadline_ns;
	struct rp_handshake handshake;
};

TAILQ_HEAD(rp_applicant_queue, rp_applicant);

struct rp_hub_task {
	bool has_joined, is_connected, awaits_room;
	struct rp_connection connection;
};

struct rp_hub {
	struct rp_launch launch;
	struct rp_secret secret;
	int epoll_fd, listener_fd;
	uint64_t listener_resumes_ns; /* 0 unless it pauses for lack of descriptors */
	bool is_admitting;
	struct rp_refusals refusals;
	struct rp_hub_task *tasks;

	/* Each applicant is in one queue, with the oldest first. A task of fabric uses one up. */
	struct rp_applicant *applicants;
	struct rp_applicant_queue unused, silent, greeted;
};

bool rp_hub_watch(struct rp_hub *hub, int operation, int fd, uint32_t events, uint32_t what);

int rp_hub_listen(struct rp_hub *hub, struct rp_error *err);
void rp_hub_accept(struct rp_hub *hub);
void rp_hub_serve_applicant(struct rp_hub *hub, struct rp_applicant *applicant);
void rp_hub_check_timers(struct rp_hub *hub);
void rp_hub_stop_listening(struct rp_hub *hub);
