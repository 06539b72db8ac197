/* The handshake and the frames on a socket. Nothing here waits: -EAGAIN means "poll, and repeat".
 */
#pragma once

#include "meeting/handshake.h"

struct rp_connection {
	int fd;
	struct rp_frame_reader reader;
	struct rp_cipher sending;
	uint8_t *queue; /* of sealed frames; NULL if all are sent */
	size_t queued_bytes, sent_bytes;
};

struct rp_member {
	struct rp_connection connection;
};

/* A timeout for poll(). It is short, because a stop request may be made in another thread. */
int rp_meeting_poll_ms(uint64_t deadline_ns);

void rp_meeting_tune_socket(int fd);

/* Returns 0 once the admission is no longer pending, -EAGAIN or -ECONNRESET. */
int rp_handshake_exchange(struct rp_handshake *handshake, int fd);

/* Discards what has arrived first, since unread bytes make close() drop the unsent ones. */
void rp_meeting_close_socket(int fd);

void rp_connection_init(struct rp_connection *connection, int fd, const struct rp_cipher *sending,
			const struct rp_cipher *receiving);

/* Returns 0, -EMSGSIZE, or -ENOBUFS if the other end has left too much unread. */
int rp_connection_queue(struct rp_connection *connection, const struct rp_message *message);

/* Returns 0 when the queue is empty, -EAGAIN or -ECONNRESET. */
int rp_connection_flush(struct rp_connection *connection);

/* Returns 0 with a message, -EAGAIN, -EBADMSG or -ECONNRESET. */
int rp_connection_read(struct rp_connection *connection, struct rp_message *message);

void rp_connection_close(struct rp_connection *connection);
