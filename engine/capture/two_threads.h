/* Reads a file on two cores, and still hands over its frames in order. */
#pragma once

#include "capture/frame.h"
#include "capture/reader.h"

/* The frames last for this call. It must not use the reader. */
typedef void rp_batch_taker(void *context, struct rp_frame *frames, uint32_t count);

/*
 * Gives @take the frames of a reader that has just begun, until the file ends or the user asks to
 * stop. The calls come from either thread and never overlap. Frames wait until their batch is full,
 * so this does not suit a pipe. Returns false, with nothing read, if it lacks a thread or memory.
 */
bool rp_read_on_two_threads(struct rp_reader *reader, rp_batch_taker *take, void *context);
