#include "capture/pairing.h"

#define BLOCK_BITS 13 /* an answer is within one block of PSNs behind the latest request */
#define BLOCK_MASK (RP_PSN_MASK >> BLOCK_BITS)
#define SCAN_MAX   256
#define PROBE_NS   RP_SECOND

struct search {
	const struct rp_flow_state *responder;
	const struct rp_frame *frame; /* NULL: any PSN will do */
	struct rp_flow_state *found;
	unsigned int fitting, scanned;
};

static size_t bucket(const struct rp_hosts *hosts, uint32_t key)
{
	return (hosts->ordinal * 40503u + key) % RP_PAIRING_BUCKETS;
}

void rp_pairing_withdraw(struct rp_flow_state *s)
{
	if (!s->waits_for_partner)
		return;
	LIST_REMOVE(s, by_sport);
	LIST_REMOVE(s, by_psn);
	s->waits_for_partner = false;
}

void rp_pairing_offer(struct rp_pairing *pairing, struct rp_flow_state *s)
{
	uint32_t block = rp_psn_add(s->flow.requests.first_psn, (uint64_t)s->high) >> BLOCK_BITS;

	if (s->waits_for_partner && block == s->psn_block)
		return;
	rp_pairing_withdraw(s);
	LIST_INSERT_HEAD(&pairing->by_sport[bucket(s->flow.hosts, s->flow.sport)], s, by_sport);
	LIST_INSERT_HEAD(&pairing->by_psn[bucket(s->flow.hosts, block)], s, by_psn);
	s->psn_block = block;
	s->waits_for_partner = true;
}

/* A sequence NAK may ask for a packet that was lost before the first one that we saw. */
static bool has_sent(const struct rp_flow_state *s, const struct rp_frame *frame)
{
	int64_t at = rp_flow_state_position(s, frame->pkt.bth.psn);
	int64_t slack = 0, read = 0;

	if (rp_frame_answer(frame) == RP_NAK_SEQUENCE)
		slack = 1 << BLOCK_BITS;
	if (s->read_open)
		read = s->read_bytes / RP_PMTU_MIN % (1 << BLOCK_BITS);
	return s->begun && at >= s->lowest - slack && at < s->high + read;
}

static void consider(struct search *search, struct rp_flow_state *s, bool fits)
{
	if (fits && s != search->responder &&
	    s->flow.hosts == search->responder->flow.hosts->back &&
	    (!search->frame || has_sent(s, search->frame))) {
		search->found = s;
		search->fitting++;
	}
	search->scanned++;
}

static bool has_failed(const struct search *search)
{
	return search->scanned >= SCAN_MAX || search->fitting > 1;
}

/* Linux and most NICs derive one source port for both directions. */
static struct rp_flow_state *find_by_port(const struct rp_pairing *pairing, struct search search)
{
	const struct rp_flow *flow = &search.responder->flow;
	struct rp_flow_state *s;

	LIST_FOREACH(s, &pairing->by_sport[bucket(flow->hosts->back, flow->sport)], by_sport) {
		consider(&search, s, s->flow.sport == flow->sport);
		if (has_failed(&search))
			return NULL;
	}
	return search.found;
}

/* The answer to a probe names a PSN that need not have been sent. */
static struct rp_flow_state *find_prober(const struct rp_flow *responder,
					 const struct rp_frame *frame)
{
	struct rp_flow *prober = responder->hosts->back->memory.prober;

	if (!prober || prober->partner || prober == responder)
		return NULL;
	if (responder->first_frame <= prober->trouble->probes.first_frame)
		return NULL;
	if (rp_since(prober->last_ns, frame->record.time_ns) >= PROBE_NS)
		return NULL;
	return rp_flow_state_of(prober);
}

struct rp_flow_state *rp_pairing_find(const struct rp_pairing *pairing,
				      const struct rp_flow_state *responder,
				      const struct rp_frame *frame)
{
	struct search search = { .responder = responder, .frame = frame };
	struct rp_flow_state *s = find_by_port(pairing, search);

	if (s)
		return s;
	for (uint32_t i = 0; i < 2; i++) {
		uint32_t block = ((frame->pkt.bth.psn >> BLOCK_BITS) + i) & BLOCK_MASK;

		LIST_FOREACH(s, &pairing->by_psn[bucket(responder->flow.hosts->back, block)],
			     by_psn) {
			consider(&search, s, s->psn_block == block);
			if (has_failed(&search))
				return NULL;
		}
	}
	if (search.found)
		return search.found;
	return find_prober(&responder->flow, frame);
}

struct rp_flow_state *rp_pairing_find_by_port(const struct rp_pairing *pairing,
					      const struct rp_flow_state *responder)
{
	return find_by_port(pairing, (struct search){ .responder = responder });
}

void rp_pairing_join(struct rp_flow_state *one, struct rp_flow_state *other)
{
	rp_pairing_withdraw(one);
	rp_pairing_withdraw(other);
	one->flow.partner = &other->flow;
	other->flow.partner = &one->flow;
}
