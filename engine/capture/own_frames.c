#include "capture/own_frames.h"

#include "wire/aeth.h"
#include "wire/neighbour.h"
#include "wire/parse.h"
#include "wire/path_probe.h"
#include "wire/psn.h"

static bool read_path_probe(const struct rp_packet *pkt, struct rp_path_probe *probe)
{
	return rp_packet_is_path_probe(pkt) &&
	       rp_path_probe_read(pkt->payload, pkt->payload_bytes, probe);
}

static void note_question(const struct rp_packet *pkt, struct rp_own_frame *sent)
{
	struct rp_neighbour_message neighbour;
	struct rp_cm_message message;
	struct rp_path_probe probe;

	if (rp_neighbour_read(pkt, &neighbour) && neighbour.kind == RP_NEIGHBOUR_QUESTION) {
		sent->kind = RP_OWN_NEIGHBOUR_QUESTION;
		sent->to = neighbour.target.ip;
	} else if (rp_icmp_is_echo(pkt)) {
		sent->kind = RP_OWN_ECHO;
		sent->number = pkt->icmp.rest;
	} else if (rp_cm_read(pkt, &message)) {
		sent->kind = RP_OWN_CM;
		sent->number = (uint32_t)message.local_id;
	} else if (read_path_probe(pkt, &probe)) {
		sent->kind = RP_OWN_PATH_PROBE;
		sent->number = probe.run;
	} else if (rp_packet_has(pkt, RP_BTH)) {
		sent->kind = RP_OWN_REQUEST;
		sent->number = pkt->bth.psn;
	}
}

static void note_datagram(const uint8_t *frame, uint32_t bytes, const struct rp_packet *pkt,
			  struct rp_own_frame *sent)
{
	const uint8_t *start = rp_packet_has(pkt, RP_BTH) ? frame + pkt->bth_at : pkt->payload;

	sent->udp_sport = pkt->udp.sport;
	sent->udp_length = pkt->udp.length;
	if (rp_packet_has(pkt, RP_IPV4))
		sent->ip_id = pkt->ip.id;
	sent->udp_bytes = (uint8_t)rp_min((size_t)(frame + bytes - start), RP_OWN_QUOTE_BYTES);
	memcpy(sent->udp_payload, start, sent->udp_bytes);
}

static struct rp_own_frame *add_entry(struct rp_own_frames *own, const struct rp_gid *to)
{
	struct rp_own_frame *sent = &own->sent[own->sent_count++ % RP_OWN_FRAMES_REMEMBERED];

	*sent = (struct rp_own_frame){ .to = *to };
	return sent;
}

/* A hello is a CM request and a probe of paths in one, and either may be answered. */
static void note_hello(struct rp_own_frames *own, const struct rp_packet *pkt)
{
	struct rp_cm_message message;
	struct rp_path_probe probe;
	struct rp_own_frame *sent;

	if (!rp_cm_read(pkt, &message))
		return;
	if (!rp_path_probe_read(message.private_data, sizeof(message.private_data), &probe))
		return;
	sent = add_entry(own, &pkt->ip.dst);
	sent->kind = RP_OWN_PATH_PROBE;
	sent->number = probe.run;
}

void rp_own_frames_add_sent(struct rp_own_frames *own, const uint8_t *frame, uint32_t bytes)
{
	struct rp_packet pkt = { 0 };
	struct rp_own_frame *sent;

	if (rp_frame_parse(frame, bytes, &pkt))
		return;
	note_hello(own, &pkt);
	sent = add_entry(own, &pkt.ip.dst);
	note_question(&pkt, sent);
	if (own->qp && sent->kind == RP_OWN_REQUEST && pkt.bth.opcode == RP_READ_REQUEST)
		sent->more_numbers = (uint32_t)rp_excess(pkt.reth.length, 1) /
				     (uint32_t)rp_max(own->qp->pmtu, RP_PMTU_MIN);
	if (rp_packet_has(&pkt, RP_UDP))
		note_datagram(frame, bytes, &pkt, sent);
}

/* The frame that was sent @age frames before the latest, or NULL. */
static const struct rp_own_frame *sent_before(const struct rp_own_frames *own, uint64_t age)
{
	if (age >= rp_min(own->sent_count, RP_OWN_FRAMES_REMEMBERED))
		return NULL;
	return &own->sent[(own->sent_count - 1 - age) % RP_OWN_FRAMES_REMEMBERED];
}

static bool has_number(const struct rp_own_frame *sent, uint32_t number)
{
	if (sent->kind == RP_OWN_REQUEST)
		return rp_psn_distance(sent->number, number) <= sent->more_numbers;
	return number == sent->number;
}

static bool has_asked(const struct rp_own_frames *own, enum rp_own_kind kind,
		      const struct rp_gid *whom, uint32_t number)
{
	for (uint64_t age = 0; sent_before(own, age); age++) {
		const struct rp_own_frame *sent = sent_before(own, age);

		if (sent->kind == kind && has_number(sent, number) && rp_gid_equal(&sent->to, whom))
			return true;
	}
	return false;
}

/* An application's QP may have one of our source ports, so the quoted payload must agree too. */
static bool is_quote_of(const struct rp_packet *quoted, const struct rp_own_frame *sent)
{
	size_t bytes = rp_min(quoted->payload_bytes, sent->udp_bytes);

	if (quoted->udp.sport != sent->udp_sport || quoted->udp.length != sent->udp_length)
		return false;
	if (rp_packet_has(quoted, RP_IPV4) && quoted->ip.id != sent->ip_id)
		return false;
	return rp_gid_equal(&quoted->ip.dst, &sent->to) &&
	       !memcmp(quoted->payload, sent->udp_payload, bytes);
}

static bool has_sent(const struct rp_own_frames *own, const struct rp_packet *quoted)
{
	for (uint64_t age = 0; sent_before(own, age); age++)
		if (is_quote_of(quoted, sent_before(own, age)))
			return true;
	return false;
}

/* It has the PSN that the peer expects, and not that of the request which has drawn it. */
static bool is_our_sequence_nak(const struct rp_own_frames *own, const struct rp_packet *pkt)
{
	const struct rp_own_frame *latest = sent_before(own, 0);

	if (pkt->bth.opcode != RP_ACK || pkt->aeth.syndrome != RP_SYNDROME_SEQUENCE)
		return false;
	return latest && latest->kind == RP_OWN_REQUEST && rp_gid_equal(&latest->to, &pkt->ip.src);
}

static bool is_for_our_qp(const struct rp_own_frames *own, const struct rp_packet *pkt)
{
	enum rp_verb verb = rp_opcodes[pkt->bth.opcode].verb;

	if (!own->qp || pkt->bth.dqpn != own->qp->local_qpn ||
	    !rp_gid_equal(&pkt->ip.dst, &own->qp->path.sgid))
		return false;
	if (!own->shares_qpn)
		return true;
	if (verb != RP_VERB_ACK && verb != RP_VERB_READ_RESPONSE)
		return false;
	return is_our_sequence_nak(own, pkt) ||
	       has_asked(own, RP_OWN_REQUEST, &pkt->ip.src, pkt->bth.psn);
}

static bool is_answer_without_qp(const struct rp_own_frames *own, const struct rp_packet *pkt)
{
	struct rp_packet quoted = { 0 };
	struct rp_neighbour neighbour;
	struct rp_cm_message message;
	struct rp_icmp_error error;
	struct rp_path_probe probe;
	uint32_t tag;

	if (rp_neighbour_learn(pkt, &neighbour))
		return has_asked(own, RP_OWN_NEIGHBOUR_QUESTION, &neighbour.ip, 0);
	if (rp_icmp_error_parse(pkt, &error, &quoted))
		return has_sent(own, &quoted);
	if (rp_icmp_echo_reply_read(pkt, &tag))
		return has_asked(own, RP_OWN_ECHO, &pkt->ip.src, tag);
	if (rp_cm_read(pkt, &message) && message.kind != RP_CM_REQ)
		return has_asked(own, RP_OWN_CM, &pkt->ip.src, (uint32_t)message.remote_id);
	if (read_path_probe(pkt, &probe))
		return has_asked(own, RP_OWN_PATH_PROBE, &pkt->ip.src, probe.run);
	return false;
}

uint32_t rp_own_frames_bytes_to_keep(const struct rp_own_frames *own, const uint8_t *frame,
				     uint32_t bytes)
{
	struct rp_packet pkt = { 0 };

	if (rp_frame_parse(frame, bytes, &pkt))
		return 0;
	if (rp_packet_has(&pkt, RP_PAUSE) || rp_packet_has(&pkt, RP_PFC))
		return bytes;
	if (!rp_packet_has(&pkt, RP_BTH) || rp_packet_has(&pkt, RP_DETH))
		return is_answer_without_qp(own, &pkt) ? bytes : 0;
	if (!is_for_our_qp(own, &pkt))
		return 0;
	if (pkt.payload_bytes)
		return (uint32_t)(pkt.payload - frame);
	return bytes;
}
