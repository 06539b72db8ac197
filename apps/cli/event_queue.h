/* Texts of any length for stdout. A thread writes them, so whoever adds one never waits. */
#pragma once

#include "base/util.h"

#define EVENT_QUEUE_BYTES (4u << 20)

struct event_queue;

/* NULL without memory. */
struct event_queue *event_queue_open(void);

/* Copies @text. False if it is left out whole, because the reader is too far behind. */
bool event_queue_add(struct event_queue *queue, const char *text, size_t bytes);

/* The texts whose write has failed since the last call. The first is explained on stderr. */
uint64_t event_queue_take_failures(struct event_queue *queue);

/* True once stdout is closed for good. */
bool event_queue_has_lost_reader(struct event_queue *queue);

/*
 * Waits until all is written, but only briefly after a stop request. False if a text was not
 * written. @queue may be NULL.
 */
bool event_queue_close(struct event_queue *queue);
