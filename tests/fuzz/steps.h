/* Six bytes that become a well-formed frame of one of a few connections. */
#pragma once

#include "fuzz.h"
#include "wire/build.h"
#include "wire/icmp.h"
#include "wire/offer.h"
#include "wire/probe.h"

#define FIRST_CM_OPCODE 0xf9 /* from here on, a step's opcode stands for a CM message */
#define ECHO_OPCODE	0xf8

struct step {
	uint8_t route, opcode, psn, size, syndrome, twists;
};

static inline struct rp_path path_of(const struct step *step)
{
	uint8_t from = step->route & 1, to = step->route & 2 ? from : !from;

	return (struct rp_path){
		.sgid = RP_GID_IPV4(192, 0, 2, from),
		.dgid = RP_GID_IPV4(192, 0, 2, to),
		.sport = step->route >> 4 & 1,
		.dscp = step->route >> 5 & 1,
		.hop_limit = step->route & 64 ? 1 : 64,
		.ecn = step->route & 128 ? RP_ECN_CE : RP_ECN_ECT0,
	};
}

static inline uint32_t build_cm(const struct step *step, uint8_t *frame, size_t room)
{
	static const uint16_t ports[] = { 0, 1, RP_SERVE_PORT };
	struct rp_path path = path_of(step);
	struct rp_cm_message message = rp_cm_request(&path, ports[(step->size >> 3) % 3], 1024);
	uint8_t mad[RP_MAD_BYTES];
	struct rp_packet pkt;

	message.kind = RP_CM_REQ + step->opcode - FIRST_CM_OPCODE;
	message.transaction = step->psn & 3;
	message.qpn = 2 + (step->size & 3);
	message.reason = step->syndrome;
	rp_cm_packet(&path, &message, mad, &pkt);
	return rp_frame_build(&pkt, frame, room);
}

static inline uint32_t build_echo(const struct step *step, uint8_t *frame, size_t room)
{
	struct rp_path path = path_of(step);
	struct rp_packet request, reply;

	rp_icmp_echo(&path, step->psn, 0, &request);
	require(rp_icmp_echo_answer(&request, &reply));
	return rp_frame_build(step->size & 1 ? &reply : &request, frame, room);
}

static inline uint32_t build(const struct step *step, uint8_t *frame, size_t room)
{
	static const uint32_t sizes[] = { 0, 33, 256, 1024, 4096, 4400, 100000, UINT32_MAX };
	struct rp_path path = path_of(step);
	struct rp_packet pkt;

	if (step->opcode >= FIRST_CM_OPCODE)
		return build_cm(step, frame, room);
	if (step->opcode == ECHO_OPCODE)
		return build_echo(step, frame, room);
	rp_path_bth(&path, step->opcode, &pkt);
	pkt.bth.dqpn = 2 + (step->route >> 2 & 3);
	pkt.bth.psn = (step->psn - 8u) << (step->twists & 1 ? step->size >> 3 : 0);
	pkt.bth.ackreq = step->twists >> 1 & 1;
	pkt.aeth.syndrome = step->syndrome;
	pkt.payload_bytes = sizes[step->size % 5];
	pkt.reth.addr = step->twists & 64 ? RP_PROBE_ADDR : 0;
	pkt.immdt.data = step->twists & 64 ? RP_PROBE_IMMEDIATE : 0;
	pkt.reth.length = sizes[step->size % 8];
	return rp_frame_build(&pkt, frame, room);
}

/* @record is the previous one, and @bytes its buffer of RP_FRAME_MAX_BYTES. */
static inline void record_step(const struct step *step, uint8_t *bytes, struct rp_record *record)
{
	static const int64_t waits_ns[] = { RP_US, 67 * RP_MS, 2 * RP_SECOND, -(int64_t)RP_MS };

	record->bytes = bytes;
	record->link_type = RP_LINK_ETHERNET;
	record->length = build(step, bytes, RP_FRAME_MAX_BYTES);
	record->kept = step->twists & 4 ? 56 : record->length;
	record->interface = step->twists >> 3 & 1;
	record->time_ns += (uint64_t)waits_ns[step->twists >> 4 & 3];
	bytes[record->length - 5] ^= step->twists >> 7;
}
