/* The requests of diag, whose PSNs and source ports are experiments. */
#include "capture/flow_state.h"

#define DIAG_IDLE_NS (10 * RP_SECOND) /* longer than diag leaves its QP alone */

/* How far @psn is ahead of the PSNs that diag has used on this QP. */
static int64_t probed_distance(const struct rp_flow_state *s, uint32_t psn)
{
	if (!s->begun)
		return rp_psn_offset(s->recovery->first_probe_psn, psn);
	return rp_flow_state_position(s, psn) - s->high;
}

/* diag changes its source port at will, so only the PSN tells its requests from the next user's. */
static bool continues_probing(const struct rp_flow_state *s, const struct rp_packet *pkt)
{
	int64_t ahead = probed_distance(s, pkt->bth.psn);

	if (ahead < -RP_PSNS_RUN_MAX || ahead > RP_PSNS_RUN_MAX)
		return false;
	return rp_packet_is_probe(pkt) || s->flow.sport_varies || !s->begun || !ahead;
}

bool rp_flow_state_probing_has_ended(const struct rp_flow_state *s, const struct rp_frame *frame)
{
	const struct rp_packet *pkt = &frame->pkt;
	bool new_port = rp_packet_has(pkt, RP_UDP) && pkt->udp.sport != s->recovery->probe_sport;
	uint64_t idle_ns = rp_since(s->request_ns, frame->record.time_ns);

	if (!rp_opcode_is_request(&rp_opcodes[pkt->bth.opcode]))
		return false;
	if (new_port && !continues_probing(s, pkt))
		return idle_ns >= RP_RECONNECT_NS;
	return idle_ns >= DIAG_IDLE_NS;
}

bool rp_flow_state_take_probe(struct rp_flow_state *s, struct rp_frame *frame)
{
	const struct rp_packet *pkt = &frame->pkt;
	struct rp_trouble *trouble = s->flow.trouble;
	int64_t at = rp_flow_state_position(s, pkt->bth.psn);

	s->request_ns = frame->record.time_ns;
	s->recovery->probe_sport = rp_packet_has(pkt, RP_UDP) ? pkt->udp.sport : 0;
	if (pkt->bth.ackreq || pkt->bth.opcode == RP_READ_REQUEST)
		trouble->questions++;
	if (rp_packet_is_probe(pkt)) {
		if (!trouble->probes.count)
			s->recovery->first_probe_psn = pkt->bth.psn;
		if (probed_distance(s, pkt->bth.psn) > RP_PSNS_AHEAD_MAX)
			trouble->early_probes++;
		frame->marks |= RP_BIT(RP_MARK_PROBE);
		rp_sightings_add(&trouble->probes, frame->number);
		s->flow.hosts->memory.prober = &s->flow;
	} else if (rp_flow_state_is_near(s, at) && at < s->high) {
		frame->marks |= RP_BIT(RP_MARK_RESEND);
		rp_sightings_add(&trouble->resends, frame->number);
	} else {
		return false;
	}
	s->timed.value = 0;
	return true;
}
