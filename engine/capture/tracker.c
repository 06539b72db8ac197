#include "capture/tracker.h"

#include <stdlib.h>

#include "capture/addresses.h"
#include "capture/duplicates.h"
#include "capture/handshakes.h"
#include "capture/pairing.h"
#include "capture/reads.h"
#include "capture/reordering.h"
#include "wire/icrc.h"
#include "wire/path_probe.h"

#define FIRST_DYNAMIC_PORT 0xc000
#define SPORT_SEARCHES	   4

struct rp_tracker {
	struct rp_capture_summary summary;
	struct rp_directory directory;
	struct rp_addresses addresses;
	struct rp_pairing pairing;
	struct rp_handshakes handshakes;
	struct rp_duplicates duplicates;
	struct rp_reorderings reorderings;
	struct rp_read_log reads;
};

struct rp_tracker *rp_tracker_create(uint64_t max_connections, uint64_t seed)
{
	struct rp_tracker *tracker = calloc(1, sizeof(*tracker));

	if (!tracker)
		return NULL;
	tracker->summary.max_connections = max_connections;
	tracker->directory.summary = &tracker->summary;
	tracker->directory.seed = seed;
	tracker->addresses.summary = &tracker->summary;
	tracker->addresses.seed = seed;
	return tracker;
}

void rp_tracker_free(struct rp_tracker *tracker)
{
	if (!tracker)
		return;
	rp_reorderings_free(&tracker->reorderings);
	rp_addresses_free(&tracker->addresses);
	rp_directory_free(&tracker->directory);
	free(tracker);
}

/* A time of zero ends a pause. */
static void take_pause(struct rp_capture_summary *summary, const struct rp_frame *frame)
{
	const struct rp_packet *pkt = &frame->pkt;
	unsigned int paused = 0;

	if (rp_packet_has(pkt, RP_PAUSE) && pkt->pause.quanta)
		paused = UINT8_MAX;
	for (unsigned int i = 0; rp_packet_has(pkt, RP_PFC) && i < RP_PRIORITIES; i++)
		if (rp_packet_pfc_quanta(pkt, i))
			paused |= pkt->pause.priorities & 1u << i;
	summary->paused_priorities |= paused;
	if (paused)
		rp_sightings_add(&summary->pauses, frame->number);
}

static void take_echo(struct rp_directory *directory, const struct rp_packet *pkt)
{
	struct rp_hosts *hosts = rp_directory_hosts(directory, &pkt->ip.src, &pkt->ip.dst, false);
	uint32_t tag;

	if (!hosts)
		return;
	if (rp_icmp_is_echo(pkt))
		hosts->echoes++;
	if (rp_icmp_echo_reply_read(pkt, &tag))
		hosts->back->echoes_answered++;
}

/* The first byte of a BTH is the opcode. A short quote lacks it. */
static bool is_about_hop_probe(const struct rp_hosts *hosts, const struct rp_icmp_error *error,
			       const struct rp_packet *quoted)
{
	if (!hosts->memory.is_traced || error->reason != RP_ICMP_HOP_LIMIT)
		return false;
	return !quoted->payload_bytes || quoted->payload[0] == (RP_UD | RP_SEND_ONLY) ||
	       quoted->payload[0] == (RP_UD | RP_SEND_ONLY_IMM);
}

static void take_icmp_error(struct rp_directory *directory, const struct rp_frame *frame)
{
	struct rp_icmp_error error;
	struct rp_packet quoted;
	struct rp_hosts *hosts;

	if (!rp_frame_icmp_error(frame, &error, &quoted))
		return;
	hosts = rp_directory_hosts(directory, &quoted.ip.src, &quoted.ip.dst, true);
	if (!hosts || is_about_hop_probe(hosts, &error, &quoted))
		return;
	/* The rules look only at flows, so hosts without frames of their own need one. */
	if (!hosts->frames) {
		struct rp_flow_state *s = rp_directory_flow(directory, hosts, RP_CM_QPN, true);

		if (!s)
			return;
	}
	if (!hosts->icmp_errors.count)
		hosts->icmp = error;
	rp_sightings_add(&hosts->icmp_errors, frame->number);
}

static void take_other(struct rp_tracker *tracker, const struct rp_frame *frame)
{
	struct rp_capture_summary *summary = &tracker->summary;

	if (frame->kind == RP_FRAME_MALFORMED)
		rp_sightings_add(&summary->flaws[frame->flaw], frame->number);
	else if (frame->kind == RP_FRAME_FOREIGN)
		summary->foreign_link = frame->record.link_type;
	else if (rp_packet_has(&frame->pkt, RP_TCP))
		rp_sightings_add(&summary->tcp, frame->number);
	else if (rp_packet_has(&frame->pkt, RP_CONTROL))
		take_pause(summary, frame);
	else if (rp_packet_has(&frame->pkt, RP_ARP) || rp_packet_has(&frame->pkt, RP_ND))
		rp_addresses_take(&tracker->addresses, frame);
	else if (rp_packet_has(&frame->pkt, RP_ICMP))
		take_echo(&tracker->directory, &frame->pkt);
	take_icmp_error(&tracker->directory, frame);
}

static void count_oddities(struct rp_capture_summary *summary, const struct rp_frame *frame)
{
	const struct rp_packet *pkt = &frame->pkt;

	if (frame->icrc == RP_ICRC_TRUNCATED) {
		if (frame->record.kept < frame->record.length)
			rp_sightings_add(&summary->truncated, frame->number);
		else
			rp_sightings_add(&summary->hidden_cuts, frame->number);
	}
	if (rp_packet_has(pkt, RP_UDP) && pkt->udp.sport < FIRST_DYNAMIC_PORT &&
	    pkt->bth.opcode != RP_CNP) {
		if (!summary->low_sports.count)
			summary->low_sport = pkt->udp.sport;
		rp_sightings_add(&summary->low_sports, frame->number);
	}
	if (!rp_opcodes[pkt->bth.opcode].name) {
		if (!summary->unknown_opcodes.count)
			summary->unknown_opcode = pkt->bth.opcode;
		rp_sightings_add(&summary->unknown_opcodes, frame->number);
	}
}

static bool is_answer(const struct rp_opcode *opcode)
{
	return opcode->verb == RP_VERB_ACK || opcode->verb == RP_VERB_READ_RESPONSE;
}

static void count_bad_icrc(struct rp_icrc_record *icrc, const struct rp_frame *frame)
{
	const struct rp_packet *pkt = &frame->pkt;
	struct rp_maybe fitting;

	rp_sightings_add(&icrc->bad, frame->number);
	if (pkt->bth.pad)
		icrc->padded_bad++;
	if (pkt->bth.opcode == RP_CNP)
		icrc->bad_cnps++;
	else if (!is_answer(&rp_opcodes[pkt->bth.opcode]))
		icrc->bad_requests++;
	if (icrc->tried == SPORT_SEARCHES)
		return;
	fitting = rp_icrc_fitting_sport(frame->bytes, pkt);
	if (fitting.set)
		icrc->by_sport++;
	icrc->tried++;
	if (icrc->tried > 1)
		return;
	icrc->got = frame->icrc_got;
	icrc->wanted = frame->icrc_wanted;
	if (fitting.set)
		icrc->sport = pkt->udp.sport;
	icrc->fitting_sport = (uint16_t)fitting.value;
}

static void count_icrc(struct rp_icrc_record *icrc, const struct rp_frame *frame)
{
	if (frame->icrc == RP_ICRC_TRUNCATED)
		return;
	icrc->checked++;
	if (frame->pkt.bth.pad)
		icrc->padded++;
	if (frame->icrc == RP_ICRC_BAD)
		count_bad_icrc(icrc, frame);
}

/* Where all such frames of a sender are bad, their headers are still what it meant. */
static bool is_damaged(const struct rp_icrc_record *icrc, const struct rp_frame *frame)
{
	bool all_padded = frame->pkt.bth.pad && icrc->padded_bad == icrc->padded;

	return frame->icrc == RP_ICRC_BAD && icrc->bad.count < icrc->checked && !all_padded;
}

static enum rp_flow_kind kind_of(const struct rp_packet *pkt)
{
	unsigned int transport = pkt->bth.opcode & RP_TRANSPORT_MASK;

	if (!rp_opcodes[pkt->bth.opcode].name)
		return RP_FLOW_UNKNOWN;
	if (transport == RP_UD && pkt->bth.dqpn == RP_CM_QPN)
		return RP_FLOW_CM;
	if (transport == RP_UD)
		return RP_FLOW_UD;
	if (transport == RP_UC)
		return RP_FLOW_UC;
	return RP_FLOW_RC;
}

/* A CNP has a class and a port of its own. */
static void describe(struct rp_flow *flow, const struct rp_frame *frame)
{
	const struct rp_packet *pkt = &frame->pkt;
	const struct rp_opcode *opcode = &rp_opcodes[pkt->bth.opcode];

	flow->rocev1 = rp_packet_has(pkt, RP_GRH);
	if (pkt->bth.opcode == RP_CNP)
		return;
	if (!flow->dscps || flow->kind == RP_FLOW_UNKNOWN) {
		flow->kind = kind_of(pkt);
		flow->sport = flow->rocev1 ? 0 : pkt->udp.sport;
		flow->flow_label = rp_packet_has(pkt, RP_IPV6) ? pkt->ip.flow_label : 0;
	}
	if (!flow->rocev1 && pkt->udp.sport != flow->sport)
		flow->sport_varies = true;
	rp_flow_take_macs(flow, frame);
	flow->tagged = rp_packet_has(pkt, RP_VLAN);
	if (flow->tagged) {
		flow->vlan = pkt->vlan.id;
		flow->pcp = pkt->vlan.pcp;
	} else {
		flow->vlan = 0;
		flow->pcp = 0;
	}
	flow->dscp = pkt->ip.dscp;
	flow->dscps |= UINT64_C(1) << pkt->ip.dscp;
	flow->hop_limit = pkt->ip.hop_limit;
	if (opcode->name && !(opcode->place & RP_LAST) && rp_pmtu_valid(frame->payload_bytes))
		flow->pmtu = (uint16_t)frame->payload_bytes;
}

static void count_data_mark(struct rp_flow *flow, const struct rp_frame *frame)
{
	enum rp_flow_kind kind = kind_of(&frame->pkt);
	enum rp_verb verb = rp_opcodes[frame->pkt.bth.opcode].verb;
	struct rp_hosts *hosts = flow->hosts;

	if (kind != RP_FLOW_RC && kind != RP_FLOW_UC)
		return;
	if (verb == RP_VERB_ACK || verb == RP_VERB_CNP || rp_packet_has(&frame->pkt, RP_GRH))
		return;
	if (!hosts->data_marks)
		hosts->first_data_mark_ns = frame->record.time_ns;
	hosts->data_marks++;
	flow->data_marks++;
}

static void count_frame(struct rp_flow *flow, const struct rp_frame *frame)
{
	flow->frames++;
	if (flow->frames == 1) {
		flow->first_frame = frame->number;
		flow->first_ns = frame->record.time_ns;
	}
	flow->last_frame = frame->number;
	flow->last_ns = rp_max(flow->last_ns, frame->record.time_ns);
	flow->hosts->last_ns = rp_max(flow->hosts->last_ns, frame->record.time_ns);
	if (frame->pkt.ip.ecn == RP_ECN_CE) {
		rp_sightings_add(&flow->ce_marks, frame->number);
		count_data_mark(flow, frame);
	}
	if (frame->pkt.bth.opcode == RP_CNP) {
		rp_sightings_add(&flow->cnps, frame->number);
		flow->hosts->cnps++;
	}
	if (frame->icrc == RP_ICRC_BAD)
		rp_sightings_add(&flow->trouble->bad_icrcs, frame->number);
}

static void take_answer(struct rp_tracker *tracker, struct rp_flow_state *s, struct rp_frame *frame)
{
	if (!s->flow.partner) {
		struct rp_flow_state *requester = rp_pairing_find(&tracker->pairing, s, frame);

		if (requester)
			rp_pairing_join(s, requester);
	}
	/* Without its syndrome, it may be an ACK or any NAK. */
	if (!rp_packet_has(&frame->pkt, RP_AETH) && frame->pkt.bth.opcode == RP_ACK)
		return;
	s->flow.hosts->answer_frame = frame->number;
	rp_flow_state_answer(s, frame);
	if (frame->requester)
		rp_flow_confirm_mac(frame->requester, frame->number);
}

/* A trace has a run of its own. Its probes are meant to expire, in one direction or the other. */
static bool belongs_to_trace(struct rp_hosts *hosts, const struct rp_packet *pkt)
{
	struct rp_path_probe probe;

	if (!rp_path_probe_read(pkt->payload, pkt->payload_bytes, &probe))
		return false;
	if (probe.hop_limit || 2 * pkt->ip.hop_limit < hosts->memory.probe_hops)
		hosts->memory.traced_run = probe.run;
	return probe.run == hosts->memory.traced_run || probe.run == hosts->back->memory.traced_run;
}

static void take_datagram(struct rp_flow *flow, struct rp_frame *frame)
{
	flow->requests.packets++;
	flow->requests.messages++;
	flow->requests.bytes += frame->payload_bytes;
	if (!rp_packet_is_probe(&frame->pkt))
		return;
	frame->marks |= RP_BIT(RP_MARK_PROBE);
	rp_sightings_add(&flow->trouble->probes, frame->number);
	if (!belongs_to_trace(flow->hosts, &frame->pkt))
		flow->hosts->datagram_probes++;
}

/* trace sends its first probes with the usual hop limit, and then some with a far smaller one. */
static void notice_trace(struct rp_hosts *hosts, const struct rp_packet *pkt)
{
	struct rp_hosts_memory *memory = &hosts->memory;

	if (!rp_packet_has(pkt, RP_DETH) || !(hosts->pings || hosts->datagram_probes))
		return;
	memory->is_traced |= 2 * pkt->ip.hop_limit < memory->probe_hops;
	memory->probe_hops = (uint8_t)rp_max(memory->probe_hops, pkt->ip.hop_limit);
}

static void follow(struct rp_tracker *tracker, struct rp_flow_state *s, struct rp_frame *frame)
{
	const struct rp_opcode *opcode = &rp_opcodes[frame->pkt.bth.opcode];
	enum rp_flow_kind kind = kind_of(&frame->pkt);

	describe(&s->flow, frame);
	notice_trace(s->flow.hosts, &frame->pkt);
	if (frame->cm.kind) {
		rp_handshakes_take(&tracker->handshakes, &tracker->directory, s, frame);
	} else if (kind != s->flow.kind || kind == RP_FLOW_CM || kind == RP_FLOW_UNKNOWN) {
		return;
	} else if (kind == RP_FLOW_UD) {
		take_datagram(&s->flow, frame);
	} else if (is_answer(opcode)) {
		take_answer(tracker, s, frame);
	} else if (opcode->verb == RP_VERB_CNP && s->flow.partner) {
		frame->requester = s->flow.partner;
		frame->position = rp_flow_state_of(s->flow.partner)->last;
	} else if (rp_opcode_is_request(opcode)) {
		rp_flow_state_request(s, &tracker->reads, frame);
		if (!s->flow.partner && kind == RP_FLOW_RC)
			rp_pairing_offer(&tracker->pairing, s);
	}
}

/* The PSN may be damaged, so it is used only if it lies in the expected range. */
static void follow_damaged(struct rp_tracker *tracker, struct rp_flow_state *s,
			   struct rp_frame *frame)
{
	const struct rp_opcode *opcode = &rp_opcodes[frame->pkt.bth.opcode];
	int64_t at = rp_flow_state_position(s, frame->pkt.bth.psn);

	if (!rp_flow_is_connected(&s->flow))
		return;
	if (!s->begun || !rp_opcode_is_request(opcode))
		rp_flow_state_damaged_answer(s, frame);
	else if (at >= s->lowest && at <= s->high)
		rp_flow_state_request(s, &tracker->reads, frame);
	else if (!s->recovery->damaged.value)
		s->recovery->damaged = (struct rp_awaited){ s->high, frame->number };
}

/* A damaged QPN may be any number, so it opens a flow only if the next damaged frame follows on. */
static struct rp_flow_state *flow_for(struct rp_tracker *tracker, struct rp_hosts *hosts,
				      const struct rp_frame *frame, bool damaged)
{
	struct rp_hosts_memory *memory = &hosts->memory;
	uint32_t qpn = frame->pkt.bth.dqpn, psn = frame->pkt.bth.psn;
	bool follows = qpn == memory->damaged_qpn && rp_psn_distance(memory->damaged_psn, psn) <= 1;

	if (damaged) {
		memory->damaged_qpn = qpn;
		memory->damaged_psn = psn;
	}
	if (frame->pkt.bth.opcode == (RP_UD | RP_PROBE_OPCODE) && rp_packet_is_probe(&frame->pkt))
		qpn |= RP_DATAGRAM_PROBES;
	return rp_directory_flow(&tracker->directory, hosts, qpn, !damaged || follows);
}

static void count_copy(struct rp_capture_summary *summary, struct rp_flow_state *s,
		       struct rp_frame *frame)
{
	frame->flow = &s->flow;
	frame->marks |= RP_BIT(RP_MARK_COPY);
	rp_sightings_add(&summary->copies, frame->number);
	s->flow.hosts->copies++;
	if (frame->pkt.ip.ecn != RP_ECN_CE)
		return;
	rp_sightings_add(&s->recovery->copied_marks, frame->number);
	if (s->recovery->copied_marks.count > s->flow.ce_marks.count)
		count_data_mark(&s->flow, frame);
}

static void take_roce(struct rp_tracker *tracker, struct rp_frame *frame)
{
	const struct rp_packet *pkt = &frame->pkt;
	struct rp_hosts *hosts =
		rp_directory_hosts(&tracker->directory, &pkt->ip.src, &pkt->ip.dst, true);
	struct rp_flow_state *s;
	bool damaged;

	if (!hosts) {
		rp_sightings_add(&tracker->summary.untracked, frame->number);
		return;
	}
	damaged = is_damaged(&hosts->icrc, frame);
	s = flow_for(tracker, hosts, frame, damaged);
	if (s) {
		bool is_copy = rp_duplicates_take(&tracker->duplicates, s, frame);

		if (is_copy) {
			count_copy(&tracker->summary, s, frame);
			return;
		}
	}
	if (s && !damaged && rp_flow_state_is_over(s, frame)) {
		rp_directory_retire(&tracker->directory, s);
		s = rp_directory_flow(&tracker->directory, hosts, pkt->bth.dqpn, true);
	}
	if (!s && !damaged) {
		rp_sightings_add(&tracker->summary.untracked, frame->number);
		return;
	}
	hosts->frames++;
	count_icrc(&hosts->icrc, frame);
	if (!s) {
		hosts->icrc.unplaced++;
		return;
	}
	frame->flow = &s->flow;
	count_frame(&s->flow, frame);
	if (damaged && s->flow.trouble->bad_icrcs.count < s->flow.frames) {
		follow_damaged(tracker, s, frame);
		return;
	}
	count_oddities(&tracker->summary, frame);
	follow(tracker, s, frame);
	if (rp_reorderings_want(frame) && pkt->bth.opcode != RP_CNP)
		rp_reorderings_take(&tracker->reorderings, frame);
}

/* A gap or a late packet is no error, since the capture itself may be the cause. */
static void time_error(const struct rp_frame *frame)
{
	const unsigned int marks = RP_BIT(RP_MARK_RESEND) | RP_BIT(RP_MARK_REUSED);
	struct rp_flow *flow = frame->flow;

	if (!flow || frame->marks & RP_BIT(RP_MARK_COPY))
		return;
	if (!(frame->marks & marks) && rp_frame_answer(frame) == RP_ANSWER_ACK &&
	    frame->icrc != RP_ICRC_BAD)
		return;
	rp_flow_note_error(flow, frame);
}

void rp_tracker_take(struct rp_tracker *tracker, struct rp_frame *frame)
{
	struct rp_capture_summary *summary = &tracker->summary;
	uint64_t now = frame->record.time_ns;

	if (!summary->frames || now < summary->first_ns)
		summary->first_ns = now;
	summary->frames++;
	summary->last_ns = rp_max(summary->last_ns, now);
	rp_sightings_add(&summary->kinds[frame->kind], frame->number);
	if (frame->kind != RP_FRAME_ROCE) {
		take_other(tracker, frame);
		return;
	}
	take_roce(tracker, frame);
	time_error(frame);
}

void rp_tracker_warm(const struct rp_tracker *tracker)
{
	rp_duplicates_warm(&tracker->duplicates);
	rp_directory_warm(&tracker->directory);
}

/* Answers that fit no request are those of a QP that expects another PSN, or all that we see. */
static void find_requester(struct rp_tracker *tracker, struct rp_flow_state *responder)
{
	struct rp_flow_state *requester = rp_pairing_find_by_port(&tracker->pairing, responder);
	struct rp_hosts *hosts = responder->flow.hosts;

	if (!requester || !rp_flow_is_stuck(&requester->flow)) {
		requester = rp_directory_add_unlisted(&tracker->directory, hosts->back);
		if (responder->flow.answers.first_frame && hosts != hosts->back)
			hosts->has_unpaired_answers = true;
	}
	if (requester)
		rp_pairing_join(requester, responder);
}

struct rp_capture_summary *rp_tracker_finish(struct rp_tracker *tracker)
{
	struct rp_capture_summary *summary = &tracker->summary;

	for (struct rp_flow *flow = summary->flows; flow; flow = flow->next) {
		rp_flow_state_finish(rp_flow_state_of(flow));
		if (flow->qpn == RP_CM_QPN && !flow->frames)
			flow->kind = RP_FLOW_CM;
		if (!flow->partner && (flow->answers.first_frame || flow->cnps.count))
			find_requester(tracker, rp_flow_state_of(flow));
	}
	rp_reorderings_finish(&tracker->reorderings);
	rp_addresses_finish(&tracker->addresses);
	return summary;
}
