#include "cli/event_queue.h"

#include <errno.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/queue.h>
#include <unistd.h>

#include "base/background.h"
#include "base/stop.h"

#define CLOSING_NS RP_SECOND

struct text {
	STAILQ_ENTRY(text) link;
	size_t bytes;
	char at[];
};

struct event_queue {
	struct rp_background writer;
	_Atomic uint64_t failures;
	atomic_bool has_failed, has_lost_reader;
	bool is_within_line; /* a failed write has left half of one */

	pthread_mutex_t lock; /* of all that follows */
	pthread_cond_t changed;
	STAILQ_HEAD(, text) texts;
	size_t bytes;
	bool is_closing;
};

/* Returns 0 or an errno. */
static int write_all(struct event_queue *queue, const char *at, size_t bytes)
{
	struct pollfd room = { .fd = STDOUT_FILENO, .events = POLLOUT };

	while (bytes) {
		ssize_t written = write(STDOUT_FILENO, at, bytes);

		if (written < 0 && errno != EAGAIN)
			return errno;
		if (written < 0) {
			poll(&room, 1, -1);
			continue;
		}
		at += written;
		bytes -= (size_t)written;
		queue->is_within_line = written && at[-1] != '\n';
	}
	return 0;
}

static void take_failure(struct event_queue *queue, int error)
{
	bool is_for_good = error == EPIPE || error == ECONNRESET || error == EBADF;

	/* A terminal that has hung up gives EIO, and so may a disk. */
	if (error == EIO && lseek(STDOUT_FILENO, 0, SEEK_CUR) < 0)
		is_for_good = true;
	if (is_for_good && !queue->has_lost_reader)
		fprintf(stderr,
			"rdmapkt: monitor stops, because its output is closed (%s). To keep only "
			"the metrics, send the output to /dev/null.\n",
			strerror(error));
	if (!is_for_good && !queue->has_failed)
		fprintf(stderr,
			"rdmapkt: An event could not be written (%s). The probes and the metrics "
			"go "
			"on. Check the disk that the output goes to.\n",
			strerror(error));
	if (is_for_good)
		queue->has_lost_reader = true;
	queue->has_failed = true;
	queue->failures++;
}

/* NULL once the queue is closing and empty. */
static struct text *await_text(struct event_queue *queue)
{
	struct text *text;

	pthread_mutex_lock(&queue->lock);
	while (STAILQ_EMPTY(&queue->texts) && !queue->is_closing)
		pthread_cond_wait(&queue->changed, &queue->lock);
	text = STAILQ_FIRST(&queue->texts);
	if (text) {
		STAILQ_REMOVE_HEAD(&queue->texts, link);
		queue->bytes -= text->bytes;
	}
	pthread_mutex_unlock(&queue->lock);
	return text;
}

static void write_texts(void *context)
{
	struct event_queue *queue = context;

	for (struct text *text = await_text(queue); text; text = await_text(queue)) {
		int error = 0;

		if (queue->is_within_line)
			error = write_all(queue, "\n", 1);
		if (!error)
			error = write_all(queue, text->at, text->bytes);
		if (error)
			take_failure(queue, error);
		free(text);
	}
}

static void free_queue(struct event_queue *queue)
{
	pthread_cond_destroy(&queue->changed);
	pthread_mutex_destroy(&queue->lock);
	free(queue);
}

struct event_queue *event_queue_open(void)
{
	struct event_queue *queue = calloc(1, sizeof(*queue));

	if (!queue)
		return NULL;
	pthread_mutex_init(&queue->lock, NULL);
	pthread_cond_init(&queue->changed, NULL);
	STAILQ_INIT(&queue->texts);
	if (rp_background_start(&queue->writer, "rdmapkt-events", write_texts, queue))
		return queue;
	free_queue(queue);
	return NULL;
}

bool event_queue_add(struct event_queue *queue, const char *text, size_t bytes)
{
	struct text *copy = NULL;

	pthread_mutex_lock(&queue->lock);
	if (queue->bytes + bytes <= EVENT_QUEUE_BYTES)
		copy = malloc(sizeof(*copy) + bytes);
	if (copy) {
		copy->bytes = bytes;
		memcpy(copy->at, text, bytes);
		STAILQ_INSERT_TAIL(&queue->texts, copy, link);
		queue->bytes += bytes;
		pthread_cond_signal(&queue->changed);
	}
	pthread_mutex_unlock(&queue->lock);
	return copy != NULL;
}

uint64_t event_queue_take_failures(struct event_queue *queue)
{
	return atomic_exchange(&queue->failures, 0);
}

bool event_queue_has_lost_reader(struct event_queue *queue)
{
	return queue->has_lost_reader;
}

/* stderr often goes to the same reader. */
static void explain_unread_events(void)
{
	struct pollfd room = { .fd = STDERR_FILENO, .events = POLLOUT };

	if (poll(&room, 1, 0) > 0)
		fprintf(stderr, "rdmapkt: The last events were not written, because nothing reads "
				"the output. Send it to a file or to the journal.\n");
}

/* A writer that is stuck keeps this memory. */
bool event_queue_close(struct event_queue *queue)
{
	bool has_failed;

	if (!queue)
		return true;
	pthread_mutex_lock(&queue->lock);
	queue->is_closing = true;
	pthread_cond_signal(&queue->changed);
	pthread_mutex_unlock(&queue->lock);
	while (!rp_background_finish(&queue->writer, CLOSING_NS)) {
		if (rp_stop_requested()) {
			explain_unread_events();
			return false;
		}
	}
	has_failed = queue->has_failed;
	free_queue(queue);
	return !has_failed;
}
