/* What the matching keeps of a frame. */
#include <isa-l/crc.h>

#include "transit/window.h"
#include "wire/psn.h"

#define BTH_BYTES 12

static enum rp_frame_role role_of(const struct rp_frame *frame)
{
	const struct rp_opcode *opcode = &rp_opcodes[frame->pkt.bth.opcode];

	if (!opcode->name || (frame->pkt.bth.opcode & RP_TRANSPORT_MASK) != RP_RC)
		return RP_IS_UNRELIABLE;
	if (rp_opcode_is_request(opcode))
		return RP_IS_REQUEST;
	if (opcode->verb == RP_VERB_READ_RESPONSE)
		return RP_IS_READ_RESPONSE;
	return rp_frame_answer(frame) == RP_ANSWER_ACK ? RP_IS_ACK : RP_IS_NAK;
}

static bool expects_answer(const struct rp_packet *pkt)
{
	const struct rp_opcode *opcode = &rp_opcodes[pkt->bth.opcode];

	if (opcode->verb == RP_VERB_READ_RESPONSE)
		return opcode->place & RP_LAST;
	return pkt->bth.ackreq || (opcode->verb != RP_VERB_WRITE && opcode->verb != RP_VERB_SEND);
}

/* The last four bytes that were kept are the ICRC, or may be the FCS of a mirror that cut it. */
static void digest_contents(const struct rp_frame *frame, struct rp_held_frame *held)
{
	const struct rp_packet *pkt = &frame->pkt;
	uint64_t end = rp_min(frame->kept, pkt->ip_at + frame->frame_bytes - RP_ETH_BYTES);
	uint32_t start = pkt->bth_at + BTH_BYTES;

	held->digest_bytes = (uint16_t)rp_excess(end, start + RP_ICRC_BYTES);
	held->digest = crc32_gzip_refl(0, frame->bytes + start, held->digest_bytes);
	for (int i = 0; i < RP_HEAD_DIGESTS && RP_HEAD_BYTES(i) <= held->digest_bytes; i++)
		held->head_digests[i] =
			(uint16_t)crc32_gzip_refl(0, frame->bytes + start, RP_HEAD_BYTES(i));
}

bool rp_held_contents_differ(const struct rp_held_frame *a, const struct rp_held_frame *b)
{
	uint64_t common_bytes = rp_min(a->digest_bytes, b->digest_bytes);

	if (a->bytes != b->bytes || a->ip_id != b->ip_id)
		return true;
	if (a->digest_bytes == b->digest_bytes)
		return a->digest != b->digest;
	for (int i = 0; i < RP_HEAD_DIGESTS && RP_HEAD_BYTES(i) <= common_bytes; i++)
		if (a->head_digests[i] != b->head_digests[i])
			return true;
	return false;
}

static void hold_roce(const struct rp_frame *frame, struct rp_held_frame *held)
{
	const struct rp_packet *pkt = &frame->pkt;

	held->role = role_of(frame);
	held->psn = pkt->bth.psn;
	held->opcode = pkt->bth.opcode;
	held->expects_answer = expects_answer(pkt);
	held->bytes = frame->frame_bytes;
	held->has_good_icrc = frame->icrc == RP_ICRC_OK;
	held->has_bad_icrc = frame->icrc == RP_ICRC_BAD;
	held->dscp = pkt->ip.dscp;
	held->ecn = pkt->ip.ecn;
	if (rp_packet_has(pkt, RP_UDP))
		held->sport = pkt->udp.sport;
	if (rp_packet_has(pkt, RP_VLAN)) {
		held->vlan = pkt->vlan.id;
		held->pcp = pkt->vlan.pcp;
	}
	digest_contents(frame, held);
}

static bool is_echo(const struct rp_packet *pkt)
{
	if (!rp_packet_has(pkt, RP_ICMP))
		return false;
	if (rp_packet_has(pkt, RP_IPV4))
		return pkt->icmp.type == RP_ICMP_ECHO || pkt->icmp.type == RP_ICMP_ECHO_REPLY;
	return pkt->icmp.type == RP_ICMPV6_ECHO || pkt->icmp.type == RP_ICMPV6_ECHO_REPLY;
}

bool rp_hold_frame(const struct rp_frame *frame, struct rp_held_frame *held)
{
	const struct rp_packet *pkt = &frame->pkt;

	*held = (struct rp_held_frame){
		.role = RP_IS_NOT_ROCE,
		.vlan = RP_NO_VLAN,
		.number = frame->number,
		.time_ns = frame->record.time_ns,
	};
	if (frame->kind != RP_FRAME_ROCE && frame->kind != RP_FRAME_OTHER)
		return false;
	if (frame->kind == RP_FRAME_ROCE)
		hold_roce(frame, held);
	else if (rp_packet_has(pkt, RP_TCP))
		held->psn = pkt->tcp.sequence + pkt->tcp.ack;
	else if (is_echo(pkt))
		held->psn = pkt->icmp.rest;
	else
		return false;
	held->hop_limit = pkt->ip.hop_limit;
	if (rp_packet_has(pkt, RP_IPV4))
		held->ip_id = pkt->ip.id;
	return true;
}

bool rp_held_are_equal(const struct rp_held_frame *a, const struct rp_held_frame *b)
{
	return a->opcode == b->opcode && a->sport == b->sport && !rp_held_contents_differ(a, b);
}
