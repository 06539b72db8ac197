/* Link layers, tags and tunnels. Private to frame.c. */
#pragma once

#include "capture/frame.h"
#include "wire/parse.h"

/*
 * Parses the innermost frame of frame->record, and sets what describes it and its wrappers. For a
 * link that has no Ethernet or IP, it sets the kind instead.
 */
enum rp_parse_result rp_unwrap(struct rp_frame *frame);
