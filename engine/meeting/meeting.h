/*
 * The tasks meet over TCP at rank 0. Each message is encrypted, and proves that its sender knows
 * the secret. Every wait ends at its deadline, which is on CLOCK_MONOTONIC, or at a stop request.
 */
#pragma once

#include "meeting/launcher.h"

#define RP_MESSAGE_BYTES_MAX (8u << 20)

struct rp_message {
	uint8_t *data; /* the receiver frees it */
	size_t bytes;
};

/* A task's connection to rank 0. One thread may use it. */
struct rp_member;

/* Tries again while rank 0 is not there yet. NULL after a failure. */
struct rp_member *rp_member_join(const struct rp_launch *launch, const struct rp_secret *secret,
				 uint64_t deadline_ns, struct rp_error *err);

/* It is readable when a message begins to arrive, or the connection has ended. */
int rp_member_fd(const struct rp_member *member);

/*
 * These return 0 or a negative errno: -ETIMEDOUT, -EINTR, -EBADMSG, -EMSGSIZE or -ECONNRESET. After
 * the first two, the next call of the same function goes on with the unfinished message.
 */
int rp_member_send(struct rp_member *member, const struct rp_message *message,
		   uint64_t deadline_ns);
int rp_member_receive(struct rp_member *member, struct rp_message *message, uint64_t deadline_ns);

/* @member may be NULL. */
void rp_member_leave(struct rp_member *member);

/* Rank 0's side of all connections. One thread may use it. */
struct rp_hub;

/*
 * Listens, unless there is only one rank. *@own is the connection of rank 0's own task, which may
 * be used by another thread. NULL after a failure.
 */
struct rp_hub *rp_hub_open(const struct rp_launch *launch, const struct rp_secret *secret,
			   struct rp_member **own, struct rp_error *err);

/* Gives rank 0's own task a new connection. It fails until the hub has seen the last one end. */
int rp_hub_connect_own_task(struct rp_hub *hub, struct rp_member **own, struct rp_error *err);

enum rp_hub_event_kind {
	RP_HUB_NOTHING, /* the deadline has passed, or a stop is requested */
	RP_HUB_MESSAGE,
	RP_HUB_LEFT, /* its connection has ended, or it has sent something that is no message */
};

struct rp_hub_event {
	enum rp_hub_event_kind kind;
	uint32_t rank;
	struct rp_message message;
};

/* Admits tasks and sends what is queued, until there is an event. */
struct rp_hub_event rp_hub_wait(struct rp_hub *hub, uint64_t deadline_ns);

/* Queues a copy, and never waits. A failure shows as RP_HUB_LEFT. */
void rp_hub_send(struct rp_hub *hub, uint32_t rank, const struct rp_message *message);

/* From now on, a task that joins is told that it has come too late. */
void rp_hub_stop_admitting(struct rp_hub *hub);

/* Ends the connection of that rank. No event follows. */
void rp_hub_drop(struct rp_hub *hub, uint32_t rank);

/* Connections that were turned away. */
struct rp_refusals {
	uint32_t wrong_secret, other_version, other_job, taken_rank, too_late, strangers;
};

struct rp_refusals rp_hub_refusals(const struct rp_hub *hub);

/* Sends what is queued, for a second at most. @hub may be NULL. */
void rp_hub_close(struct rp_hub *hub);
