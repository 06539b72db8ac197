/* Writes frames to a pcap file with nanosecond times. */
#pragma once

#include "base/error.h"

struct rp_capture_writer;

int rp_capture_create(const char *path, struct rp_capture_writer **writer, struct rp_error *err);

/* Stamps the frame with the time of day. Any thread may call it. */
void rp_capture_write(struct rp_capture_writer *writer, const uint8_t *frame, uint32_t bytes);

/* Frees @writer. Fails if any frame could not be written. */
int rp_capture_close(struct rp_capture_writer *writer, struct rp_error *err);
