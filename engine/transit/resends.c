/*
 * A sender goes back, and repeats all that follows. So a resend shows that a missing frame was lost
 * only if nothing else accounts for it. Something else does if a frame has passed both points in
 * vain: nothing before it was missing, and yet it had to be sent again.
 */
#include "transit/resends.h"

#include "transit/state.h"
#include "wire/psn.h"

#define UNASKED_MAX	64	     /* packets in a row that ask for no answer */
#define ANSWER_BURST_NS (50 * RP_MS) /* one round of resends may draw equal ACKs for so long */

static bool has_psn_order(const struct rp_held_frame *frame)
{
	return frame->role < RP_STREAMS;
}

static struct rp_stream *stream_of(const struct rp_held_frame *frame, enum rp_point point)
{
	return &frame->flow->at[point].streams[frame->role];
}

/* Only progress after the frame counts. Responses that are merely repeated show none. */
static bool was_delivered(const struct rp_held_frame *frame, enum rp_point point)
{
	const struct rp_stream *stream;

	if (!has_psn_order(frame))
		return false;
	stream = stream_of(frame, point);
	return stream->delivered_frame > frame->number &&
	       !rp_psn_after(frame->psn, stream->delivered_psn);
}

/* The ACK for a resend may be due to an earlier copy that arrived, and then it says nothing. */
bool rp_was_acknowledged(const struct rp_held_frame *frame, enum rp_point point)
{
	if (rp_is_resent(frame))
		return frame->was_answered;
	return was_delivered(frame, point) && (!frame->is_resend || frame->follows_loss);
}

/* A packet that asks for no answer is also resent if the end of its message is lost. */
static bool has_failed(const struct rp_held_frame *frame)
{
	if (!rp_is_resent(frame))
		return false;
	if (frame->role == RP_IS_READ_RESPONSE && frame->next_alike->opcode != frame->opcode)
		return true;
	return frame->expects_answer || frame->was_refused;
}

static void follow_pass(struct rp_stream *stream, const struct rp_held_frame *frame)
{
	if (!rp_psn_after(frame->psn, stream->latest_psn))
		stream->pass_lacks_frame = false;
	stream->latest_psn = frame->psn;
}

static void stall(struct rp_stream *stream, const struct rp_held_frame *frame, enum rp_point point)
{
	frame->flow->flow.has_other_resends[point] = true;
	if (stream->is_stalled)
		return;
	stream->is_stalled = true;
	stream->stall_psn = frame->psn;
}

static bool ends_stall(const struct rp_stream *stream, const struct rp_held_frame *frame,
		       enum rp_point point)
{
	if (rp_is_resent(frame) || rp_psn_after(stream->stall_psn, frame->psn))
		return false;
	return !frame->is_resend || was_delivered(frame, point);
}

void rp_follow_matched(const struct rp_held_frame *frame, enum rp_point point)
{
	struct rp_stream *stream;

	if (frame->next_alike)
		frame->next_alike->has_passed = true;
	if (!has_psn_order(frame))
		return;
	stream = stream_of(frame, point);
	follow_pass(stream, frame);
	if (ends_stall(stream, frame, point))
		stream->is_stalled = false;
	if (!stream->pass_lacks_frame && has_failed(frame) && !frame->has_lost_answer)
		stall(stream, frame, point);
}

/* The first frame like @like that is not yet matched, and comes after that frame number. */
static const struct rp_held_frame *find_later(struct rp_window *window,
					      const struct rp_held_frame *like, uint64_t number)
{
	const struct rp_held_frame *copy = rp_window_find(window, like);

	for (int i = 0; copy && i < RP_CANDIDATES_MAX; i++, copy = copy->next_alike)
		if (!copy->is_matched && copy->number > number)
			return copy;
	return NULL;
}

/* Does the next copy of @frame that reaches the other point fail as well? */
static bool will_pass_in_vain(const struct rp_held_frame *frame, struct rp_window *other)
{
	const struct rp_held_frame *copy = find_later(other, frame, 0);
	struct rp_held_frame next = *frame;
	uint64_t next_pass;

	if (!copy || !rp_is_resent(copy))
		return false;
	next_pass = copy->next_alike->number;
	for (int i = 0; i < UNASKED_MAX; i++) {
		if (has_failed(copy))
			return !copy->was_answered || copy->was_refused;
		next.psn = rp_psn_add(next.psn, 1);
		copy = find_later(other, &next, copy->number);
		if (!copy || copy->number > next_pass)
			return false;
	}
	return true;
}

/* An ACK or a NAK is repeated for each resend, so any copy that passes should end the matter. */
static bool is_needless_answer(const struct rp_held_frame *frame, struct rp_window *other)
{
	const struct rp_held_frame *first = find_later(other, frame, 0), *copy = first;

	if (frame->has_passed)
		return true;
	for (int i = 0; copy && i < RP_CANDIDATES_MAX; i++, copy = copy->next_alike)
		if (rp_since(first->time_ns, copy->time_ns) >= ANSWER_BURST_NS)
			return true;
	return false;
}

bool rp_follow_missing(const struct rp_held_frame *frame, enum rp_point point,
		       struct rp_window *other)
{
	struct rp_stream *stream;

	if (frame->role >= RP_IS_UNRELIABLE)
		return false;
	if (frame->next_alike)
		frame->next_alike->has_passed = frame->has_passed;
	if (!has_psn_order(frame))
		return is_needless_answer(frame, other);
	stream = stream_of(frame, point);
	follow_pass(stream, frame);
	if (rp_was_acknowledged(frame, point))
		return false;
	/* This frame holds up the others, and its earlier copies were out of sight. */
	if (!frame->has_passed && rp_psn_after(stream->stall_psn, frame->psn))
		stream->is_stalled = false;
	if (!stream->is_stalled && !stream->pass_lacks_frame && rp_is_resent(frame) &&
	    will_pass_in_vain(frame, other))
		stall(stream, frame, point);
	stream->pass_lacks_frame = true;
	if (stream->is_stalled)
		return true;
	return frame->has_passed && !frame->follows_loss && !rp_is_resent(frame);
}
