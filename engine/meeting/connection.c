#include "meeting/connection.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sodium.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/time.h"

#define POLL_NS_MAX	    (100 * RP_MS)
#define QUEUE_BYTES_MAX	    (4 * (size_t)RP_MESSAGE_BYTES_MAX)
#define DISCARDED_READS_MAX 256

#define KEEPALIVE_IDLE_S     15
#define KEEPALIVE_INTERVAL_S 5
#define SILENCE_MS_MAX	     60000

int rp_meeting_poll_ms(uint64_t deadline_ns)
{
	uint64_t left_ns = rp_excess(deadline_ns, rp_time_ns(CLOCK_MONOTONIC));

	return (int)((rp_min(left_ns, POLL_NS_MAX) + RP_MS - 1) / RP_MS);
}

static void set_option(int fd, int level, int name, int value)
{
	setsockopt(fd, level, name, &value, sizeof(value));
}

void rp_meeting_tune_socket(int fd)
{
	set_option(fd, IPPROTO_TCP, TCP_NODELAY, 1);
	set_option(fd, SOL_SOCKET, SO_KEEPALIVE, 1);
	set_option(fd, IPPROTO_TCP, TCP_KEEPIDLE, KEEPALIVE_IDLE_S);
	set_option(fd, IPPROTO_TCP, TCP_KEEPINTVL, KEEPALIVE_INTERVAL_S);
	/* Keepalive alone does not act while data is unacknowledged. */
	set_option(fd, IPPROTO_TCP, TCP_USER_TIMEOUT, SILENCE_MS_MAX);
}

/* Returns a count above 0, -EAGAIN or -ECONNRESET. */
static ssize_t receive_some(int fd, uint8_t *room, size_t bytes)
{
	ssize_t got = recv(fd, room, bytes, MSG_DONTWAIT);

	if (got > 0)
		return got;
	if (got < 0 && errno == EAGAIN)
		return -EAGAIN;
	return -ECONNRESET;
}

/* The packets are far smaller than a socket's buffer, so a write is whole or fails. */
static bool send_packet(struct rp_handshake *handshake, int fd)
{
	size_t bytes = handshake->out_bytes;

	if (bytes == 0)
		return true;
	handshake->out_bytes = 0;
	return send(fd, handshake->out, bytes, MSG_DONTWAIT | MSG_NOSIGNAL) == (ssize_t)bytes;
}

int rp_handshake_exchange(struct rp_handshake *handshake, int fd)
{
	while (send_packet(handshake, fd)) {
		uint8_t *room;
		size_t bytes;
		ssize_t got;

		if (handshake->admission != RP_ADMISSION_PENDING)
			return 0;
		bytes = rp_handshake_room(handshake, &room);
		got = receive_some(fd, room, bytes);
		if (got < 0)
			return (int)got;
		rp_handshake_advance(handshake, (size_t)got);
	}
	return -ECONNRESET;
}

void rp_meeting_close_socket(int fd)
{
	uint8_t discarded[4096];

	for (int i = 0; i < DISCARDED_READS_MAX; i++)
		if (receive_some(fd, discarded, sizeof(discarded)) < 0)
			break;
	close(fd);
}

void rp_connection_init(struct rp_connection *connection, int fd, const struct rp_cipher *sending,
			const struct rp_cipher *receiving)
{
	*connection = (struct rp_connection){
		.fd = fd,
		.sending = *sending,
		.reader.cipher = *receiving,
	};
}

static void drop_sent_bytes(struct rp_connection *connection)
{
	if (connection->sent_bytes == 0)
		return;
	connection->queued_bytes -= connection->sent_bytes;
	memmove(connection->queue, connection->queue + connection->sent_bytes,
		connection->queued_bytes);
	connection->sent_bytes = 0;
}

static void empty_queue(struct rp_connection *connection)
{
	free(connection->queue);
	connection->queue = NULL;
	connection->queued_bytes = 0;
	connection->sent_bytes = 0;
}

int rp_connection_queue(struct rp_connection *connection, const struct rp_message *message)
{
	uint8_t *queue;
	size_t bytes;

	if (message->bytes > RP_MESSAGE_BYTES_MAX)
		return -EMSGSIZE;
	drop_sent_bytes(connection);
	bytes = connection->queued_bytes + message->bytes + RP_FRAME_OVERHEAD_BYTES;
	if (bytes > QUEUE_BYTES_MAX)
		return -ENOBUFS;
	queue = realloc(connection->queue, bytes);
	if (!queue)
		return -ENOBUFS;
	rp_frame_seal(&connection->sending, message, queue + connection->queued_bytes);
	connection->queue = queue;
	connection->queued_bytes = bytes;
	return 0;
}

int rp_connection_flush(struct rp_connection *connection)
{
	while (connection->sent_bytes < connection->queued_bytes) {
		ssize_t sent = send(connection->fd, connection->queue + connection->sent_bytes,
				    connection->queued_bytes - connection->sent_bytes,
				    MSG_DONTWAIT | MSG_NOSIGNAL);

		if (sent < 0 && errno == EAGAIN)
			return -EAGAIN;
		if (sent <= 0) {
			empty_queue(connection);
			return -ECONNRESET;
		}
		connection->sent_bytes += (size_t)sent;
	}
	empty_queue(connection);
	return 0;
}

int rp_connection_read(struct rp_connection *connection, struct rp_message *message)
{
	int result = -EAGAIN;

	while (result == -EAGAIN) {
		uint8_t *room;
		size_t bytes = rp_frame_reader_room(&connection->reader, &room);
		ssize_t got = receive_some(connection->fd, room, bytes);

		if (got < 0)
			return (int)got;
		result = rp_frame_reader_advance(&connection->reader, (size_t)got, message);
	}
	return result;
}

void rp_connection_close(struct rp_connection *connection)
{
	rp_meeting_close_socket(connection->fd);
	connection->fd = -1;
	empty_queue(connection);
	rp_frame_reader_free(&connection->reader);
	sodium_memzero(&connection->sending, sizeof(connection->sending));
}
