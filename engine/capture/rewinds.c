/* Why a requester goes back, and how it fares with the packet that it goes back to. */
#include "capture/flow_state.h"

#define TIMEOUT_NS    RP_MS	  /* NICs resend sooner than this without a timeout */
#define PROMPT_NS     (4 * RP_MS) /* sooner than the timeouts that applications set */
#define OUTAGE_PASSES 3

/* Where to count a timeout whose resends have been answered. */
static struct rp_sightings *timeout_reason(struct rp_flow_state *s)
{
	struct rp_trouble *trouble = s->flow.trouble;

	/* If every resend got an extra ACK, the originals had all been answered, only late. */
	if (s->surplus >= rp_max(s->recovery->owed, 1))
		return &trouble->early;
	if (s->surplus)
		return &trouble->answers_lost;
	return &trouble->timeouts;
}

void rp_flow_state_settle_timeout(struct rp_flow_state *s)
{
	struct rp_requests *requests = &s->flow.requests;
	struct rp_trouble *trouble = s->flow.trouble;

	if (!s->recovery->timeout_frame)
		return;
	if (trouble->stall.answered)
		rp_sightings_add(timeout_reason(s), s->recovery->timeout_frame);
	else if (!requests->answer_frame)
		rp_sightings_add(&trouble->unexplained, s->recovery->timeout_frame);
	s->recovery->timeout_frame = 0;
}

void rp_flow_state_blame_damage(struct rp_flow_state *s, int64_t at, uint64_t frame)
{
	struct rp_hosts *sender;

	if (s->recovery->damaged.value && at <= s->recovery->damaged.at)
		sender = s->flow.hosts;
	else if (s->recovery->damaged_answer.value && at <= s->recovery->damaged_answer.at)
		sender = s->flow.hosts->back;
	else
		return;
	rp_sightings_add(&sender->icrc.then_resent, frame);
	s->flow.trouble->after_damage++;
	s->recovery->damaged.value = 0;
	s->recovery->damaged_answer.value = 0;
}

static void explain_rewind(struct rp_flow_state *s, const struct rp_frame *frame, int64_t at,
			   bool lacked)
{
	struct rp_requests *requests = &s->flow.requests;
	struct rp_trouble *trouble = s->flow.trouble;
	uint64_t idle_ns = rp_since(s->request_ns, frame->record.time_ns);
	uint64_t answered_ns = rp_since(s->answer_ns, frame->record.time_ns);
	bool is_read = frame->pkt.bth.opcode == RP_READ_REQUEST;

	if (trouble->stall.not_ready || s->nak_open)
		return;
	rp_flow_state_blame_damage(s, at, frame->number);
	if (lacked)
		rp_sightings_add(&trouble->refilled, frame->number);
	else if (!requests->answer_frame && idle_ns < TIMEOUT_NS)
		rp_sightings_add(&trouble->unexplained, frame->number);
	/* A requester asks again at once when it gets a later READ response. */
	else if (at < s->acked && (is_read || answered_ns >= rp_max(TIMEOUT_NS, idle_ns / 2)))
		rp_sightings_add(&trouble->answers_lost, frame->number);
	else if (at < s->acked || idle_ns < TIMEOUT_NS)
		rp_sightings_add(&trouble->early, frame->number);
	else
		s->recovery->timeout_frame = frame->number;
}

static void begin_stall(struct rp_flow_state *s, const struct rp_frame *frame, int64_t at,
			bool lacked)
{
	const struct rp_packet *pkt = &frame->pkt;
	struct rp_stall *stall = &s->flow.trouble->stall;
	bool has_nak = s->recovery->nak_frame && s->recovery->nak_at <= at &&
		       s->recovery->nak_at >= s->acked;
	uint64_t silent_ns = rp_max(s->flight_ns, s->answer_ns);

	/* Whatever answers the capture has, the requester has taken none. */
	if (at <= 0)
		silent_ns = s->flow.first_ns;
	rp_flow_state_settle_timeout(s);
	if (!stall->passes)
		s->flow.trouble->first_stall_ns = rp_min(s->request_ns, silent_ns);
	s->recovery->stall_at = at;
	s->recovery->owed = 0;
	s->surplus = 0;
	*stall = (struct rp_stall){
		.psn = rp_psn_add(s->flow.requests.first_psn, (uint64_t)at),
		.first_frame = frame->number,
		.began_ns = s->request_ns,
		.silent_ns = silent_ns,
		.frame_bytes = frame->frame_bytes,
		.smallest_bytes = frame->frame_bytes,
		.starts_message = rp_opcodes[pkt->bth.opcode].place & RP_FIRST,
		.not_ready = s->had_rnr && at <= s->recovery->rnr_at,
	};
	if (pkt->bth.opcode == RP_READ_REQUEST)
		stall->read_bytes = rp_read_length(pkt);
	if (s->largest_response_at < at)
		stall->taken_bytes = s->flow.requests.largest_response;
	if (has_nak) {
		stall->nak_frame = s->recovery->nak_frame;
		stall->unseen =
			s->recovery->nak_at < at && rp_flow_state_lacks(s, s->recovery->nak_at);
	}
	explain_rewind(s, frame, at, lacked);
}

void rp_flow_state_rewind(struct rp_flow_state *s, const struct rp_frame *frame, int64_t at,
			  bool lacked)
{
	struct rp_stall *stall = &s->flow.trouble->stall;

	if (!stall->passes || at != s->recovery->stall_at)
		begin_stall(s, frame, at, lacked);
	s->may_restart = !at && s->acked >= s->high &&
			 rp_since(s->request_ns, frame->record.time_ns) >= RP_RECONNECT_NS;
	stall->passes++;
	if (stall->passes == OUTAGE_PASSES && !stall->not_ready)
		rp_sightings_add(&s->flow.trouble->outages, stall->first_frame);
	if (s->flow.hosts->answered_ns > stall->silent_ns)
		stall->others_went_on = true;
	if (stall->answered)
		stall->ignored_answers++;
	if (s->response_ns && rp_since(s->response_ns, frame->record.time_ns) < PROMPT_NS)
		stall->prompted++;
	stall->answered = false;
	stall->moved_on = false;
	stall->last_frame = frame->number;
	stall->last_ns = frame->record.time_ns;
	s->nak_open = false;
	s->timed.value = 0;
	s->resending = true;
}
