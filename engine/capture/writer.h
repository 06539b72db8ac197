/* Writes frames to a pcap file with nanosecond times. */
#pragma once

#include <stdio.h>

#include "base/error.h"
#include "capture/record.h"

struct rp_capture_writer;

int rp_capture_create(const char *path, struct rp_capture_writer **writer, struct rp_error *err);

/* The same on an open file, which it takes over. Messages call it @path. NULL without memory. */
struct rp_capture_writer *rp_capture_begin(FILE *file, const char *path);

/* Stamps the frame with the time of day. Any thread may call it. */
void rp_capture_write(struct rp_capture_writer *writer, const uint8_t *frame, uint32_t bytes);

/* The same with the record's own time and lengths. It must be of an Ethernet frame. */
void rp_capture_write_record(struct rp_capture_writer *writer, const struct rp_record *record);

/* From then on it keeps nothing more. */
bool rp_capture_has_failed(const struct rp_capture_writer *writer);

/* Frees @writer. Fails if any frame could not be written; a file then ends with a whole one. */
int rp_capture_close(struct rp_capture_writer *writer, struct rp_error *err);
