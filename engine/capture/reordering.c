#include "capture/reordering.h"

#include <stdlib.h>

#include "capture/ledger.h"

#define RECORDS_MAX 2048 /* beyond that, a flow's NAKs and resends all count as loss */

#define TIMEOUT_NS (16 * RP_MS) /* no packet is this late, and few timeouts are shorter */

/* One late packet can draw two NAKs: its own, and that of the first packet which overtook it. */
#define REWINDS_FOR_EACH_LATE 2

/*
 * NAKs for requests that passed the capture point in order, each before the requester had recovered
 * from the one before. Only the responder's next answers can tell whether a request was late.
 */
struct doubt {
	int64_t first_at, at;
	uint32_t naks;
	int64_t flight_end; /* the requester had sent all below this when the latest NAK came */
	uint64_t ns;	    /* of the latest NAK, and then of its resend */
	bool is_open;	    /* the requester has repeated only what those NAKs asked for */
	bool is_resent, is_passed;
	bool has_late; /* at least one of those requests was late */
};

struct rp_reordering {
	struct rp_reordering *next;
	struct rp_flow_state *requester;
	struct rp_ledger *requests, *responses; /* the latter only once a response has had a gap */
	int64_t last_request, next_request, acked;
	uint64_t last_ns;
	uint64_t jumps; /* over PSNs, in first passes and in resends */
	uint64_t repeated_answers;
	uint32_t owed_passes; /* for NAKs that the requester has not acted on yet */
	uint8_t last_syndrome;
	struct doubt doubt;
};

static struct rp_ledger_packet packet_of(const struct rp_frame *frame)
{
	const struct rp_packet *pkt = &frame->pkt;
	struct rp_ledger_packet packet = { .at = frame->position,
					   .psns = 1,
					   .frame = frame->number };
	uint32_t pmtu = rp_flow_pmtu(frame->requester);

	if (!pmtu)
		pmtu = RP_PMTU_MAX;
	if (rp_packet_has(pkt, RP_IPV4))
		packet.id = pkt->ip.id;
	if (pkt->bth.opcode == RP_READ_REQUEST && rp_packet_has(pkt, RP_RETH))
		packet.psns = rp_min(rp_packets_for(pkt->reth.length, pmtu), RP_LEDGER_PSNS);
	return packet;
}

/* It holds the requests before @frame, which have come in order as far as the tracker knows. */
static struct rp_ledger *create_request_ledger(const struct rp_flow_state *s,
					       const struct rp_frame *frame)
{
	struct rp_ledger *ledger;

	if (frame->marks & RP_BIT(RP_MARK_GAP))
		return rp_ledger_create(frame->position - frame->skipped, frame->number);
	if (rp_flow_pmtu(&s->flow) || s->flow.requests.read_spacings != 1 || s->answer_ns)
		return rp_ledger_create(s->high, frame->number);
	/* Without the path MTU, a READ that overtakes others can pass for the second one. */
	ledger = rp_ledger_create(1, frame->number);
	if (ledger)
		rp_ledger_take(ledger,
			       &(struct rp_ledger_packet){ s->read_at, 1, 0, frame->number });
	return ledger;
}

static struct rp_reordering *add_record(struct rp_reorderings *all, struct rp_flow_state *s,
					const struct rp_frame *frame)
{
	struct rp_reordering *record;

	if (all->count == RECORDS_MAX)
		return NULL;
	record = calloc(1, sizeof(*record));
	if (!record)
		return NULL;
	*record = (struct rp_reordering){
		.next = all->first,
		.requester = s,
		.requests = create_request_ledger(s, frame),
		.acked = s->acked,
		.last_ns = frame->record.time_ns,
	};
	if (!record->requests) {
		free(record);
		return NULL;
	}
	record->next_request = record->requests->high;
	record->last_request = record->next_request - 1;
	all->first = record;
	all->count++;
	return record;
}

static void go_back(struct rp_reordering *record, const struct rp_frame *frame)
{
	int64_t at = frame->position;
	bool is_too_far = at < record->doubt.at && !rp_ledger_was_asked(record->requests, at);

	if (is_too_far || !record->owed_passes)
		record->doubt.is_open = false;
	if (record->owed_passes)
		record->owed_passes--;
	if (record->responses && frame->pkt.bth.opcode == RP_READ_REQUEST && at < record->acked) {
		rp_ledger_ask(record->responses, at, frame->number);
		rp_ledger_mark_restart(record->requests, at);
	}
}

static void take_request(struct rp_reordering *record, const struct rp_frame *frame)
{
	struct rp_ledger_packet packet = packet_of(frame);
	struct doubt *doubt = &record->doubt;
	bool has_waited = rp_since(record->last_ns, frame->record.time_ns) >= TIMEOUT_NS;

	if (has_waited && packet.at < record->requests->high) {
		rp_ledger_mark_restart(record->requests, record->acked);
		record->owed_passes = 0;
	}
	rp_ledger_take(record->requests, &packet);
	if (packet.at <= record->last_request)
		go_back(record, frame);
	else if (packet.at > record->next_request)
		record->jumps++;
	record->last_request = packet.at;
	record->next_request = packet.at + packet.psns;
	if (packet.at == doubt->at && !doubt->is_resent) {
		doubt->is_resent = true;
		doubt->ns = frame->record.time_ns;
	}
}

/* One of the requests was late. Among many NAKs, that does not tell which. */
static void resolve_doubt(struct rp_reordering *record)
{
	struct doubt *doubt = &record->doubt;

	rp_ledger_mark_unclear(record->requests, doubt->first_at, doubt->at);
	doubt->has_late = true;
	if (doubt->naks > REWINDS_FOR_EACH_LATE)
		return;
	rp_ledger_mark_suspect(record->requests, doubt->first_at);
	rp_ledger_mark_suspect(record->requests, doubt->at);
}

/* True if the responder has got past the request long before a resend could have reached it. */
static bool passes_too_soon(struct rp_reordering *record, const struct rp_frame *frame)
{
	const struct rp_flow_state *s = record->requester;
	struct doubt *doubt = &record->doubt;

	if (!doubt->is_open || doubt->is_passed || s->acked <= doubt->at)
		return false;
	doubt->is_passed = true;
	return rp_since(doubt->ns, frame->record.time_ns) < s->flow.requests.ack_min_ns / 2;
}

/* A responder answers twice only if it has got both the request and the resend. */
static bool answers_again(const struct rp_reordering *record, const struct rp_frame *frame)
{
	const struct doubt *doubt = &record->doubt;
	int64_t at = frame->position;

	if (!doubt->is_open || at < doubt->first_at || at >= record->acked)
		return false;
	if (rp_since(doubt->ns, frame->record.time_ns) >= TIMEOUT_NS)
		return false;
	if (frame->pkt.bth.opcode != RP_ACK)
		return true;
	/* An ACK with other credits is an update, and one with an older PSN was overtaken. */
	return at + 1 == record->acked && frame->pkt.aeth.syndrome == record->last_syndrome;
}

static void add_doubt(struct rp_reordering *record, const struct rp_frame *frame)
{
	struct doubt *doubt = &record->doubt;
	int64_t at = frame->position;

	if (at >= doubt->flight_end)
		*doubt = (struct doubt){ .first_at = at };
	doubt->naks++;
	doubt->at = at;
	doubt->flight_end = record->requester->high;
	doubt->ns = frame->record.time_ns;
	doubt->is_open = true;
	doubt->is_resent = false;
	doubt->is_passed = false;
	if (doubt->has_late)
		rp_ledger_mark_unclear(record->requests, at, at);
}

static void take_nak(struct rp_reordering *record, const struct rp_frame *frame)
{
	const struct rp_flow_state *s = record->requester;
	int64_t at = frame->position;
	bool is_explained;

	if (s->had_rnr && at == s->recovery->rnr_at)
		return;
	if (!rp_ledger_was_asked(record->requests, at))
		record->owed_passes++;
	is_explained = rp_ledger_ask(record->requests, at, frame->number);
	/* The responder has dropped this one, because it came before the late one. */
	if (passes_too_soon(record, frame)) {
		resolve_doubt(record);
		rp_ledger_mark_suspect(record->requests, record->doubt.at);
		rp_ledger_mark_suspect(record->requests, at);
	}
	if (!is_explained)
		add_doubt(record, frame);
}

static void take_response(struct rp_reordering *record, const struct rp_frame *frame)
{
	struct rp_ledger_packet packet = packet_of(frame);
	int64_t gap_at = frame->position - frame->skipped;

	if (!record->responses && frame->skipped)
		record->responses = rp_ledger_create(gap_at, frame->number);
	if (record->responses)
		rp_ledger_take(record->responses, &packet);
}

static void take_ack(struct rp_reordering *record, const struct rp_frame *frame)
{
	bool is_repeated = answers_again(record, frame);

	if (is_repeated)
		record->repeated_answers++;
	if (passes_too_soon(record, frame) || is_repeated)
		resolve_doubt(record);
	if (rp_opcodes[frame->pkt.bth.opcode].verb == RP_VERB_READ_RESPONSE) {
		take_response(record, frame);
		return;
	}
	record->last_syndrome = frame->pkt.aeth.syndrome;
	if (record->responses)
		rp_ledger_skip_to(record->responses, frame->position + 1);
}

void rp_reorderings_take(struct rp_reorderings *all, const struct rp_frame *frame)
{
	struct rp_flow_state *s = rp_flow_state_of(frame->requester);
	enum rp_answer answer = rp_frame_answer(frame);
	struct rp_reordering *record;

	if (s->flow.kind != RP_FLOW_RC || s->flow.trouble->probes.count)
		return;
	if (!s->recovery->reordering)
		s->recovery->reordering = add_record(all, s, frame);
	record = s->recovery->reordering;
	if (!record)
		return;
	if (rp_opcode_is_request(&rp_opcodes[frame->pkt.bth.opcode]))
		take_request(record, frame);
	else if (answer == RP_NAK_SEQUENCE)
		take_nak(record, frame);
	else if (answer == RP_ANSWER_ACK)
		take_ack(record, frame);
	record->last_ns = frame->record.time_ns;
	record->acked = s->acked;
	rp_ledger_skip_to(record->requests, s->acked);
}

/* Takes up to @excuses from @tally, but leaves it @proven. */
static void excuse(struct rp_sightings *tally, uint64_t excuses, uint64_t proven)
{
	tally->count = rp_max(rp_excess(tally->count, excuses), rp_min(tally->count, proven));
}

/* Returns the NAKs for requests that were late beyond the capture point. */
static uint64_t excuse_naks(struct rp_reordering *record)
{
	const struct rp_ledger *ledger = record->requests;
	struct rp_flow_state *s = record->requester;
	/* The resend of each such request is a duplicate, which the responder answers again. */
	uint64_t most = REWINDS_FOR_EACH_LATE * record->repeated_answers;
	uint64_t suspects = rp_min(ledger->asked_suspects, most);
	uint64_t unclear = rp_min(ledger->asked_unclear, most - suspects);
	uint64_t excused = ledger->asked_late + suspects + unclear;
	struct rp_sightings *naks;

	if (!s->flow.partner)
		return 0;
	naks = &s->flow.partner->trouble->naks.requests_lost;
	excuse(naks, rp_excess(excused, s->recovery->withdrawn_naks), 0);
	s->flow.trouble->unclear_naks = unclear;
	return rp_max(suspects, rp_min(unclear, 1));
}

static void excuse_rewinds(const struct rp_reordering *record, uint64_t late)
{
	struct rp_trouble *trouble = record->requester->flow.trouble;
	uint64_t excuses = REWINDS_FOR_EACH_LATE * late, lost_responses = 0;

	if (record->responses)
		lost_responses = record->responses->asked_lost;
	excuse(&trouble->outages, late, 0);
	excuse(&trouble->timeouts, excuses, 0);
	/* The tracker takes the packet that follows a jump for the start of a resend. */
	excuses += record->jumps;
	excuse(&trouble->refilled, excuses, 0);
	excuse(&trouble->answers_lost, excuses, lost_responses);
	excuse(&trouble->early, excuses, 0);
	excuse(&trouble->unexplained, excuses, 0);
}

/* Where copies are missing more often than they seem late, the counts are too rough for that. */
static void close_ledger(struct rp_ledger *ledger)
{
	rp_ledger_close(ledger);
	if (ledger->lone_gaps + ledger->holes < ledger->late.count)
		return;
	ledger->late.count = 0;
	ledger->asked_late = 0;
}

static void finish(struct rp_reordering *record)
{
	struct rp_trouble *trouble = record->requester->flow.trouble;
	struct rp_ledger *ledger = record->requests;
	struct rp_sightings late;

	close_ledger(ledger);
	late = (struct rp_sightings){ excuse_naks(record), ledger->first_frame };
	rp_sightings_merge(&late, &ledger->late);
	if (record->responses) {
		close_ledger(record->responses);
		rp_sightings_merge(&late, &record->responses->late);
	}
	if (!late.count)
		return;
	trouble->resent_for_order = late.count;
	if (late.count > trouble->reordered.count)
		trouble->reordered = late;
	excuse_rewinds(record, late.count);
	/* Where the capture misses packets, a missing copy proves nothing. */
	if (ledger->late.count && !ledger->holes && ledger->lone_gaps > trouble->refilled.count)
		trouble->refilled = (struct rp_sightings){ ledger->lone_gaps, ledger->first_frame };
}

void rp_reorderings_finish(struct rp_reorderings *all)
{
	for (struct rp_reordering *record = all->first; record; record = record->next)
		finish(record);
}

void rp_reorderings_free(struct rp_reorderings *all)
{
	for (struct rp_reordering *record = all->first, *next; record; record = next) {
		next = record->next;
		free(record->requests);
		free(record->responses);
		free(record);
	}
}
