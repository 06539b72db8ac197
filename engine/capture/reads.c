#include "capture/reads.h"

#define BAD_ICRCS_OF_A_MIRROR 3 /* so many, and no good one, are not damage */
#define SHORT_PAUSE_NS	      (500 * RP_MS)
#define LONG_PAUSE_NS	      (30 * RP_SECOND)
#define OUTSTANDING_MAX	      255 /* READs of one QP */

static bool may_be_damaged(const struct rp_flow *flow, const struct rp_frame *frame)
{
	const struct rp_icrc_record *icrc = &flow->hosts->icrc;

	return frame->icrc == RP_ICRC_BAD &&
	       (icrc->bad.count < icrc->checked || icrc->checked < BAD_ICRCS_OF_A_MIRROR);
}

/* After a lost response, a requester asks for the rest of its READ, with that response's PSN. */
static bool may_resume(const struct rp_sent_read *read, const struct rp_packet *pkt, uint64_t psns)
{
	if (pkt->bth.opcode != RP_READ_REQUEST)
		return false;
	if (!rp_packet_has(pkt, RP_RETH))
		return true;
	if (pkt->reth.addr - read->addr > read->bytes)
		return false;
	if (!psns)
		return true;
	for (uint32_t pmtu = RP_PMTU_MIN; pmtu <= RP_PMTU_MAX; pmtu *= 2) {
		uint64_t done = psns * pmtu;

		if (done >= read->bytes)
			return false;
		if (pkt->reth.addr == read->addr + done || pkt->reth.length == read->bytes - done)
			return true;
	}
	return false;
}

/* True if @one leaves fewer PSNs for each byte than @other. */
static bool is_tighter(const struct rp_read_spacing *one, const struct rp_read_spacing *other)
{
	if (!other->frame)
		return true;
	return (uint64_t)one->read_bytes * other->psns > (uint64_t)other->read_bytes * one->psns ||
	       (!one->psns && other->psns);
}

/* The path MTU may show only later, so the spacing that needs the largest one is kept. */
static bool take_spacing(struct rp_flow_state *s, const struct rp_sent_read *read,
			 const struct rp_frame *frame, int64_t at)
{
	struct rp_read_spacing *kept = &s->flow.requests.tightest_read;
	uint64_t pause_ns = rp_since(read->time_ns, frame->record.time_ns);
	struct rp_read_spacing spacing;

	/* After a pause it may be a new connection with the same QPNs, above all at the first PSN.
	 */
	if (at < read->at || at < 0 || pause_ns > (at ? LONG_PAUSE_NS : SHORT_PAUSE_NS))
		return false;
	spacing = (struct rp_read_spacing){
		.read_frame = read->frame,
		.frame = frame->number,
		.read_bytes = read->bytes,
		.psn = frame->pkt.bth.psn,
		.psns = (uint32_t)(at - read->at),
		.opcode = frame->pkt.bth.opcode,
		.is_next = read->frame == s->previous_read.frame,
	};
	if (may_resume(read, &frame->pkt, spacing.psns))
		return false;
	if (!rp_flow_reuses_psn(&s->flow) && is_tighter(&spacing, kept))
		*kept = spacing;
	return spacing.psns < rp_flow_psns_of_read(&s->flow, read->bytes);
}

/* NULL if it has been overwritten. The numbers count from 1. */
static struct rp_logged_read *logged_read(struct rp_read_log *log, uint64_t number)
{
	if (!number || log->added - number >= RP_READS_KEPT)
		return NULL;
	return &log->entries[number % RP_READS_KEPT];
}

/* The number of the flow's last READ that begins at @at or before, or 0. */
static uint64_t find_read(const struct rp_flow_state *s, struct rp_read_log *log, int64_t at)
{
	uint64_t number = s->logged_read;

	for (int i = 0; i < OUTSTANDING_MAX; i++) {
		const struct rp_logged_read *entry = logged_read(log, number);

		if (!entry)
			break;
		if (entry->read.at <= at)
			return number;
		number = entry->earlier;
	}
	return 0;
}

/* A new connection with the same QPNs may go over the old PSNs with other requests. */
static bool may_begin_anew(const struct rp_flow_state *s, const struct rp_frame *frame, int64_t at)
{
	uint64_t now = frame->record.time_ns;

	if (at < 0 || rp_since(s->request_ns, now) > SHORT_PAUSE_NS)
		return true;
	return !at && rp_since(s->flow.first_ns, now) > SHORT_PAUSE_NS;
}

/* The requester has gone back. True if this request is not the one that had its PSN before. */
static bool replaces_read(struct rp_flow_state *s, struct rp_read_log *log,
			  const struct rp_frame *frame, int64_t at)
{
	const struct rp_logged_read *entry;

	if (may_begin_anew(s, frame, at))
		s->logged_read = 0;
	entry = logged_read(log, find_read(s, log, at));
	if (!entry || at >= entry->end)
		return false;
	return take_spacing(s, &entry->read, frame, at);
}

/* The log follows the requester's own count, so a new request ends the READs in its way. */
static void log_new_request(struct rp_flow_state *s, struct rp_read_log *log, int64_t at)
{
	struct rp_logged_read *entry;

	s->logged_read = find_read(s, log, at - 1);
	entry = logged_read(log, s->logged_read);
	if (entry && entry->end > at)
		entry->end = at;
	if (!s->previous_read.frame)
		return;
	log->added++;
	*logged_read(log, log->added) = (struct rp_logged_read){
		.read = s->previous_read,
		.end = INT64_MAX,
		.earlier = s->logged_read,
	};
	s->logged_read = log->added;
}

static void remember_request(struct rp_flow_state *s, const struct rp_frame *frame, int64_t at)
{
	const struct rp_packet *pkt = &frame->pkt;

	s->previous_read.frame = 0;
	if (pkt->bth.opcode == RP_READ_REQUEST && rp_packet_has(pkt, RP_RETH))
		s->previous_read = (struct rp_sent_read){
			.frame = frame->number,
			.time_ns = frame->record.time_ns,
			.at = at,
			.addr = pkt->reth.addr,
			.bytes = pkt->reth.length,
		};
}

bool rp_flow_state_follow_reads(struct rp_flow_state *s, struct rp_read_log *log,
				const struct rp_frame *frame, int64_t at)
{
	bool follows_newest = s->previous_read.frame == s->latest.frame;
	bool is_reused = false;

	if (!s->previous_read.frame && !s->logged_read && frame->pkt.bth.opcode != RP_READ_REQUEST)
		return false;
	if (s->flow.kind != RP_FLOW_RC || may_be_damaged(&s->flow, frame)) {
		s->previous_read.frame = 0;
		s->logged_read = 0;
		return false;
	}
	if (s->previous_read.frame)
		is_reused = take_spacing(s, &s->previous_read, frame, at) && follows_newest;
	if (!is_reused && at < s->high)
		is_reused = replaces_read(s, log, frame, at);
	remember_request(s, frame, at);
	if (is_reused || at >= s->high)
		log_new_request(s, log, at);
	return is_reused;
}
