/* A frame, for people and as JSON. Of its own bytes, only printable ASCII ever comes out. */
#pragma once

#include "capture/frame.h"
#include "line.h"

/* Its times count from @start_ns. */
void frame_print_summary(struct line *line, const struct rp_frame *frame, uint64_t start_ns);
void frame_print_fields(struct line *line, const struct rp_frame *frame);
void frame_print_hex(struct line *line, const struct rp_frame *frame);

/* One object, without a newline. */
void frame_print_json(struct line *line, const struct rp_frame *frame, uint64_t start_ns, bool hex);
