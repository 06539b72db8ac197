#include "rc/responder.h"

#include "wire/layout.h"

#define PKEY_MEMBERSHIP 0x8000
#define ATOMIC_BYTES	8

void rp_responder_init(struct rp_responder *rs, const struct rp_qp *qp, uint8_t *memory,
		       uint64_t memory_bytes)
{
	*rs = (struct rp_responder){ .qp = *qp, .memory_bytes = memory_bytes };
	rs->memory = memory;
}

static void acknowledge(struct rp_responder *rs, uint32_t psn, uint8_t syndrome)
{
	enum rp_answer answer = rp_syndrome_answer(syndrome);

	rs->due.packets = 1;
	rs->due.psn = psn;
	rs->due.syndrome = syndrome;
	rs->due.read = rs->due.atomic = false;
	rs->counters.answers[answer]++;
	rs->failed = rp_answer_is_fatal(answer);
}

static bool holds(const struct rp_responder *rs, uint32_t rkey, uint64_t addr, uint32_t bytes)
{
	uint64_t offset = addr - rs->qp.addr;

	return rkey == rs->qp.rkey && offset <= rs->memory_bytes &&
	       bytes <= rs->memory_bytes - offset;
}

static bool has_trait(const struct rp_responder *rs, enum rp_trait trait)
{
	return rs->traits & RP_BIT(trait);
}

/* An empty request touches no memory, so it needs no key. */
static bool grants(const struct rp_responder *rs, const struct rp_packet *pkt)
{
	if (!pkt->reth.length && !has_trait(rs, RP_TRAIT_STRICT))
		return true;
	return holds(rs, pkt->reth.rkey, pkt->reth.addr, pkt->reth.length);
}

static void answer_atomic(struct rp_responder *rs, const struct rp_atomic_result *result)
{
	acknowledge(rs, result->psn, RP_SYNDROME_ACK);
	rs->due.atomic = true;
	rs->due.original = result->original;
}

static void replay_atomic(struct rp_responder *rs, uint32_t psn)
{
	const struct rp_atomic_result *result;

	RP_FOR_EACH(result, rs->atomics)
		if (result->kept && result->psn == psn)
			answer_atomic(rs, result);
}

static void execute_atomic(struct rp_responder *rs, const struct rp_packet *pkt)
{
	struct rp_atomic_result *result = &rs->atomics[rs->next_atomic++ % RP_ATOMICS_KEPT];
	uint8_t *word = rs->memory + (pkt->atomic.addr - rs->qp.addr);
	uint64_t value;

	memcpy(&value, word, sizeof(value));
	*result = (struct rp_atomic_result){ value, pkt->bth.psn, true };
	if (pkt->bth.opcode == RP_FETCH_ADD)
		value += pkt->atomic.swap_add;
	else if (value == pkt->atomic.compare)
		value = pkt->atomic.swap_add;
	memcpy(word, &value, sizeof(value));
	answer_atomic(rs, result);
}

static uint8_t judge_atomic(const struct rp_responder *rs, const struct rp_packet *pkt)
{
	if (!rp_packet_has(pkt, RP_ATOMIC_ETH) || pkt->payload_bytes ||
	    pkt->atomic.addr % ATOMIC_BYTES)
		return RP_SYNDROME_INVALID_REQUEST;
	if (rs->refusal)
		return rs->refusal;
	if (!holds(rs, pkt->atomic.rkey, pkt->atomic.addr, ATOMIC_BYTES))
		return RP_SYNDROME_REMOTE_ACCESS;
	return RP_SYNDROME_ACK;
}

static void start_read(struct rp_responder *rs, const struct rp_packet *pkt)
{
	rs->due.packets = rp_qp_packets(&rs->qp, pkt->reth.length);
	rs->due.psn = pkt->bth.psn;
	rs->due.syndrome = RP_SYNDROME_ACK;
	rs->due.read = true;
	rs->due.atomic = false;
	rs->due.offset = 0;
	if (pkt->reth.length)
		rs->due.offset = pkt->reth.addr - rs->qp.addr;
	rs->due.bytes_left = pkt->reth.length;
}

/* A READ may be repeated if it is allowed, and asks only for PSNs that are used up already. */
static bool may_repeat_read(const struct rp_responder *rs, const struct rp_packet *pkt)
{
	if (rs->denied_verbs & RP_BIT(RP_VERB_READ) || !grants(rs, pkt))
		return false;
	return rp_qp_packets(&rs->qp, pkt->reth.length) <=
	       rp_psn_distance(pkt->bth.psn, rs->qp.psn);
}

static void receive_duplicate(struct rp_responder *rs, const struct rp_packet *pkt)
{
	uint32_t acked_psn = rp_psn_before(rs->qp.psn);

	if (has_trait(rs, RP_TRAIT_DUPLICATE_PSN))
		acked_psn = pkt->bth.psn;
	rs->counters.duplicates++;
	if (rp_packet_has(pkt, RP_ATOMIC_ETH))
		replay_atomic(rs, pkt->bth.psn);
	else if (pkt->bth.opcode != RP_READ_REQUEST)
		acknowledge(rs, acked_psn, RP_SYNDROME_ACK);
	else if (may_repeat_read(rs, pkt))
		start_read(rs, pkt);
}

static void receive_out_of_order(struct rp_responder *rs, const struct rp_packet *pkt,
				 const struct rp_opcode *opcode)
{
	bool checks_access = has_trait(rs, RP_TRAIT_STRICT) && rp_packet_has(pkt, RP_RETH);

	if (checks_access && (rs->denied_verbs & RP_BIT(opcode->verb) || !grants(rs, pkt))) {
		acknowledge(rs, pkt->bth.psn, RP_SYNDROME_REMOTE_ACCESS);
	} else if (!rp_psn_after(pkt->bth.psn, rs->qp.psn)) {
		receive_duplicate(rs, pkt);
	} else if (!rs->gap_reported && !has_trait(rs, RP_TRAIT_NO_SEQUENCE_NAK)) {
		rs->gap_reported = true;
		acknowledge(rs, rs->qp.psn, RP_SYNDROME_SEQUENCE);
	}
}

static bool length_fits(const struct rp_responder *rs, const struct rp_packet *pkt,
			const struct rp_opcode *opcode)
{
	bool last = opcode->place & RP_LAST;
	uint32_t left;

	if (last && pkt->payload_bytes > rs->qp.pmtu)
		return false;
	if (!last && pkt->payload_bytes != rs->qp.pmtu)
		return false;
	if (opcode->verb != RP_VERB_WRITE)
		return opcode->verb == RP_VERB_SEND || !pkt->payload_bytes;
	left = opcode->place & RP_FIRST ? pkt->reth.length : rs->open.bytes_left;
	if (last)
		return pkt->payload_bytes == left;
	return pkt->payload_bytes < left;
}

/* The syndrome that an in-order request deserves. */
static uint8_t judge(const struct rp_responder *rs, const struct rp_packet *pkt,
		     const struct rp_opcode *opcode)
{
	bool has_reth = rp_packet_has(pkt, RP_RETH);
	enum rp_verb must_be_open = opcode->place & RP_FIRST ? RP_VERB_NONE : opcode->verb;

	if (rs->open.verb != must_be_open || opcode->verb == RP_VERB_FLUSH)
		return RP_SYNDROME_INVALID_REQUEST;
	if (rp_unlikely(rs->denied_verbs & RP_BIT(opcode->verb))) {
		if (opcode->verb == RP_VERB_SEND)
			return RP_SYNDROME_RNR | RP_RNR_TIMER;
		return RP_SYNDROME_INVALID_REQUEST;
	}
	if (rp_unlikely(opcode->verb == RP_VERB_ATOMIC))
		return judge_atomic(rs, pkt);
	if (rs->refusal && (pkt->payload_bytes || (has_reth && pkt->reth.length)))
		return rs->refusal;
	if (!length_fits(rs, pkt, opcode))
		return RP_SYNDROME_INVALID_REQUEST;
	if (has_reth && !grants(rs, pkt))
		return RP_SYNDROME_REMOTE_ACCESS;
	return RP_SYNDROME_ACK;
}

static void write_memory(struct rp_responder *rs, const struct rp_packet *pkt)
{
	if (rp_packet_has(pkt, RP_RETH)) {
		rs->open.offset = pkt->reth.addr - rs->qp.addr;
		rs->open.bytes_left = pkt->reth.length;
	}
	if (pkt->payload_bytes)
		memcpy(rs->memory + rs->open.offset, pkt->payload, pkt->payload_bytes);
	rs->open.offset += pkt->payload_bytes;
	rs->open.bytes_left -= pkt->payload_bytes;
}

static void execute(struct rp_responder *rs, const struct rp_packet *pkt,
		    const struct rp_opcode *opcode)
{
	bool last = opcode->place & RP_LAST, read = opcode->verb == RP_VERB_READ;
	uint32_t bytes = read ? pkt->reth.length : pkt->payload_bytes;

	if (read)
		start_read(rs, pkt);
	else if (opcode->verb == RP_VERB_ATOMIC)
		execute_atomic(rs, pkt);
	else if (pkt->bth.ackreq)
		acknowledge(rs, pkt->bth.psn, RP_SYNDROME_ACK);
	if (opcode->verb == RP_VERB_WRITE)
		write_memory(rs, pkt);

	if (opcode->place & RP_FIRST)
		rs->open.bytes = 0;
	rs->open.bytes += bytes;
	rs->open.verb = opcode->verb;
	if (last) {
		rs->open.verb = RP_VERB_NONE;
		rs->message_bytes = rs->open.bytes;
		rs->msn = rp_psn_add(rs->msn, 1);
		rs->counters.messages++;
	}
	rs->qp.psn = rp_psn_add(rs->qp.psn, read ? rs->due.packets : 1);
	rs->counters.packets++;
	rs->counters.bytes += bytes;
}

void rp_responder_receive(struct rp_responder *rs, const struct rp_packet *pkt)
{
	const struct rp_opcode *opcode = &rp_opcodes[pkt->bth.opcode];
	uint8_t syndrome;

	rs->due.packets = rs->due.index = 0;
	if (rs->failed || (pkt->bth.opcode & RP_TRANSPORT_MASK) != RP_RC ||
	    !rp_opcode_is_request(opcode) || pkt->bth.version ||
	    (pkt->bth.pkey | PKEY_MEMBERSHIP) != RP_DEFAULT_PKEY)
		return;

	if (rp_unlikely(pkt->bth.psn != rs->qp.psn)) {
		receive_out_of_order(rs, pkt, opcode);
		return;
	}
	rs->gap_reported = false;
	syndrome = judge(rs, pkt, opcode);
	if (syndrome == RP_SYNDROME_ACK)
		execute(rs, pkt, opcode);
	else
		acknowledge(rs, pkt->bth.psn, syndrome);
}

static unsigned int write_messages(struct rp_responder *rs, const struct rp_packet *first,
				   const struct rp_frame_ref *frames, unsigned int count)
{
	size_t payload_at = (size_t)(first->payload - frames[0].at);
	uint32_t bytes = first->payload_bytes;
	struct rp_packet pkt = { 0 };
	unsigned int taken = 0;

	for (; taken < count; taken++) {
		const uint8_t *payload = frames[taken + 1].at + payload_at;

		rp_header_load(RP_RETH, &pkt, payload - rp_layouts[RP_RETH].bytes);
		if (pkt.reth.length != bytes || !holds(rs, pkt.reth.rkey, pkt.reth.addr, bytes))
			break;
		memcpy(rs->memory + (pkt.reth.addr - rs->qp.addr), payload, bytes);
	}
	rs->msn = rp_psn_add(rs->msn, taken);
	rs->counters.messages += taken;
	return taken;
}

static unsigned int write_middles(struct rp_responder *rs, const struct rp_packet *first,
				  const struct rp_frame_ref *frames, unsigned int count)
{
	size_t payload_at = (size_t)(first->payload - frames[0].at);
	uint32_t bytes = first->payload_bytes;
	unsigned int taken = 0;

	for (; taken < count && bytes < rs->open.bytes_left; taken++) {
		memcpy(rs->memory + rs->open.offset, frames[taken + 1].at + payload_at, bytes);
		rs->open.offset += bytes;
		rs->open.bytes += bytes;
		rs->open.bytes_left -= bytes;
	}
	return taken;
}

unsigned int rp_responder_receive_successors(struct rp_responder *rs, const struct rp_packet *first,
					     const struct rp_frame_ref *frames, unsigned int count)
{
	unsigned int taken;

	if (first->bth.opcode == RP_WRITE_ONLY)
		taken = write_messages(rs, first, frames, count);
	else
		taken = write_middles(rs, first, frames, count);
	rs->qp.psn = rp_psn_add(rs->qp.psn, taken);
	rs->counters.packets += taken;
	rs->counters.bytes += (uint64_t)taken * first->payload_bytes;
	return taken;
}

void rp_responder_reply(struct rp_responder *rs, struct rp_packet *reply)
{
	enum rp_place place = rp_place_of(rs->due.index, rs->due.packets);
	uint8_t opcode = RP_ACK;

	if (rs->due.read)
		opcode = rp_opcode_for(RP_VERB_READ_RESPONSE, place);
	else if (rs->due.atomic)
		opcode = RP_ATOMIC_ACK;
	rp_qp_packet(&rs->qp, opcode, rp_psn_add(rs->due.psn, rs->due.index), reply);
	rs->due.index++;
	reply->aeth.syndrome = rs->due.syndrome;
	reply->aeth.msn = rs->msn;
	reply->atomic.original = rs->due.original;
	if (!rs->due.read)
		return;
	reply->payload = rs->memory + rs->due.offset;
	reply->payload_bytes = (uint32_t)rp_min(rs->due.bytes_left, rs->qp.pmtu);
	rs->due.offset += reply->payload_bytes;
	rs->due.bytes_left -= reply->payload_bytes;
}
