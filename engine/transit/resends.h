/* Is a missing frame the reason for its resend? Private to transit/. */
#pragma once

#include "transit/window.h"

/* Each frame of @point goes to one of these two, in the order of its capture. */
void rp_follow_matched(const struct rp_held_frame *frame, enum rp_point point);

/* True if it would have been resent even had it reached the other point, whose window is @other. */
bool rp_follow_missing(const struct rp_held_frame *frame, enum rp_point point,
		       struct rp_window *other);

/* True if the capture of @point shows that its receiver had this very copy. */
bool rp_was_acknowledged(const struct rp_held_frame *frame, enum rp_point point);

static inline bool rp_is_resent(const struct rp_held_frame *frame)
{
	return frame->next_alike && frame->role < RP_IS_UNRELIABLE;
}
