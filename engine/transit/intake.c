/* Frames enter the windows, with what the answers before them have shown, and leave them. */
#include "transit/state.h"
#include "wire/psn.h"

static bool is_delivered(const struct rp_stream *stream, uint32_t psn)
{
	return stream->delivered_frame && !rp_psn_after(psn, stream->delivered_psn);
}

static void raise_delivered(struct rp_stream *stream, uint32_t psn, uint64_t frame)
{
	if (is_delivered(stream, psn))
		return;
	stream->delivered_psn = psn;
	stream->delivered_frame = frame;
}

/* A responder that lacks a receive then NAKs the packets behind that one as out of sequence. */
static void note_nak(struct rp_flow_at_point *at, const struct rp_held_frame *nak, bool is_rnr)
{
	if (!is_rnr && at->nak_is_rnr && at->nak_psn == nak->psn)
		return;
	at->nak_frame = nak->number;
	at->nak_psn = nak->psn;
	at->nak_is_rnr = is_rnr;
}

/* An answer covers the requests up to its PSN. A requester asks again for a response it lacks. */
static void note_answer(struct rp_matcher *matcher, enum rp_point point,
			const struct rp_frame *frame, const struct rp_held_frame *held)
{
	uint32_t psn = held->psn;
	struct rp_tracked_flow *requests;

	if (held->role == RP_IS_READ_RESPONSE)
		raise_delivered(&held->flow->at[point].streams[RP_IS_READ_RESPONSE],
				rp_psn_before(psn), held->number);
	if (!frame->requester || frame->requester->qpn == RP_QPN_UNKNOWN)
		return;
	if (held->role == RP_IS_NAK)
		psn = rp_psn_before(psn);
	requests = rp_flow_table_get(&matcher->table, &frame->pkt.ip.dst, &frame->pkt.ip.src,
				     frame->requester->qpn);
	if (!requests)
		return;
	raise_delivered(&requests->at[point].streams[RP_IS_REQUEST], psn, held->number);
	if (held->role == RP_IS_NAK)
		note_nak(&requests->at[point], held, rp_frame_answer(frame) == RP_NAK_RNR);
}

/* A request may be sent again although it has arrived: after an RNR NAK, or if its ACK is late. */
static void note_request(struct rp_window *window, struct rp_held_frame *request,
			 enum rp_point point)
{
	const struct rp_flow_at_point *at = &request->flow->at[point];
	const struct rp_stream *stream = &at->streams[RP_IS_REQUEST];
	bool has_ack = is_delivered(stream, request->psn);
	struct rp_held_frame *first = rp_window_find(window, request), *previous;

	if (!first) {
		request->follows_its_ack = has_ack;
		return;
	}
	previous = first->last_alike;
	if (at->nak_frame > previous->number && at->nak_psn == request->psn) {
		previous->was_refused = true;
		previous->was_answered = at->nak_is_rnr;
	}
	if (previous == first && has_ack && stream->delivered_frame > previous->number)
		previous->was_answered = true;
}

static void describe_flow(const struct rp_frame *frame, const struct rp_held_frame *held)
{
	struct rp_transit_flow *flow = &held->flow->flow;

	if (!flow->sport)
		flow->sport = held->sport;
	flow->has_requests |= rp_opcode_is_request(&rp_opcodes[held->opcode]);
	if (!frame->flow)
		return;
	flow->is_chosen |= frame->flow->chosen;
	if (frame->flow->partner && frame->flow->partner->qpn != RP_QPN_UNKNOWN)
		flow->source_qpn = frame->flow->partner->qpn;
}

static void take(struct rp_matcher *matcher, enum rp_point point, const struct rp_frame *frame)
{
	const struct rp_packet *pkt = &frame->pkt;
	bool is_roce = frame->kind == RP_FRAME_ROCE;
	struct rp_held_frame held;

	if (frame->marks & RP_BIT(RP_MARK_COPY) || !rp_hold_frame(frame, &held))
		return;
	held.flow = rp_flow_table_get(&matcher->table, &pkt->ip.src, &pkt->ip.dst,
				      is_roce ? pkt->bth.dqpn : RP_NO_QPN);
	if (!held.flow) {
		matcher->transit.untracked += is_roce;
		return;
	}
	held.flow->at[point].unmatched++;
	if (is_roce)
		describe_flow(frame, &held);
	if (held.role >= RP_IS_READ_RESPONSE && held.role <= RP_IS_NAK)
		note_answer(matcher, point, frame, &held);
	if (held.role == RP_IS_REQUEST)
		note_request(&matcher->sides[point].window, &held, point);
	rp_window_add(&matcher->sides[point].window, &held);
}

/* Reads one frame. False if the window is full, or the capture has ended. */
static bool read_frame(struct rp_matcher *matcher, enum rp_point point)
{
	struct rp_side *side = &matcher->sides[point];
	const struct rp_frame *frame;

	if (side->has_ended || rp_window_count(&side->window) == RP_WINDOW_FRAMES)
		return false;
	frame = matcher->supply(matcher->context, point);
	if (!frame) {
		side->has_ended = true;
		return false;
	}
	if (!side->has_frames)
		side->first_ns = frame->record.time_ns;
	side->has_frames = true;
	side->last_ns = frame->record.time_ns;
	take(matcher, point, frame);
	return true;
}

/* They take turns, since one writer may feed two pipes. */
void rp_fill_windows(struct rp_matcher *matcher)
{
	for (bool has_read = true; has_read;) {
		has_read = read_frame(matcher, RP_POINT_A);
		has_read |= read_frame(matcher, RP_POINT_B);
	}
}

void rp_drop_oldest(struct rp_window *window, enum rp_point point)
{
	const struct rp_held_frame *frame = rp_window_at(window, 0);

	if (!frame->is_matched)
		frame->flow->at[point].unmatched--;
	rp_window_remove_oldest(window);
}

void rp_skip_oldest(struct rp_matcher *matcher, enum rp_point point)
{
	struct rp_window *window = &matcher->sides[point].window;

	matcher->transit.outside[point] += rp_window_at(window, 0)->role != RP_IS_NOT_ROCE;
	rp_drop_oldest(window, point);
}
