/*
 * The responder of a reliable connection, as a state machine: a request goes in, its replies come
 * out. It checks in the order of Linux's Soft-RoCE: PSN, opcode sequence, resources, length, key.
 */
#pragma once

#include "rc/qp.h"
#include "wire/aeth.h"
#include "wire/successors.h"

#define RP_ATOMICS_KEPT 16

/* Ways in which a healthy NIC may answer otherwise than Soft-RoCE. */
enum rp_trait {
	RP_TRAIT_NO_SEQUENCE_NAK, /* a gap draws silence */
	RP_TRAIT_DUPLICATE_PSN,	  /* the ACK of a duplicate has the duplicate's PSN */
	RP_TRAIT_STRICT, /* it checks the right and the key first, even of an empty request */
	RP_TRAITS,
};

struct rp_responder_counters {
	uint64_t packets; /* executed */
	uint64_t messages;
	uint64_t bytes;
	uint64_t duplicates;
	uint64_t answers[RP_ANSWER_COUNT];
};

struct rp_responder {
	struct rp_qp qp;
	uint8_t *memory; /* what qp.addr and qp.rkey grant; not owned */
	uint64_t memory_bytes;

	/* An injected fault: if not 0, the NAK for every request that moves data. */
	uint8_t refusal;
	uint8_t traits;	      /* RP_BIT() of each */
	uint8_t denied_verbs; /* RP_BIT() of each that it has no right, or no receives, for */

	uint32_t msn;
	uint32_t message_bytes; /* of the latest message that is complete */
	bool gap_reported;
	bool failed; /* in the error state, where it answers nothing */

	struct { /* the message that has had its first packet but not its last */
		enum rp_verb verb;
		uint64_t offset;
		uint32_t bytes, bytes_left;
	} open;

	struct { /* the replies that are due */
		uint32_t packets, index;
		uint32_t psn;
		uint8_t syndrome;
		bool read, atomic;
		uint64_t original;
		uint64_t offset;
		uint32_t bytes_left;
	} due;

	struct rp_responder_counters counters;

	struct rp_atomic_result { /* a duplicate gets the same answer, and is not executed again */
		uint64_t original;
		uint32_t psn;
		bool kept;
	} atomics[RP_ATOMICS_KEPT];
	unsigned int next_atomic;
};

void rp_responder_init(struct rp_responder *rs, const struct rp_qp *qp, uint8_t *memory,
		       uint64_t memory_bytes);

/*
 * Takes a packet that rp_qp_owns() and whose ICRC is good. WRITEs and atomics go to the memory,
 * SENDs are counted and dropped. Fetch all replies before the next call.
 */
void rp_responder_receive(struct rp_responder *rs, const struct rp_packet *pkt);

static inline bool rp_responder_takes_successors(const struct rp_packet *first)
{
	return first->bth.opcode == RP_WRITE_ONLY || first->bth.opcode == RP_WRITE_MIDDLE;
}

/*
 * Executes the @count successors of such a packet, which it has just executed. It stops before any
 * that it would refuse, and returns how many it has taken. None of them draws a reply.
 */
unsigned int rp_responder_receive_successors(struct rp_responder *rs, const struct rp_packet *first,
					     const struct rp_frame_ref *frames, unsigned int count);

static inline bool rp_responder_has_reply(const struct rp_responder *rs)
{
	return rs->due.index < rs->due.packets;
}

/* Fills in the next reply. The payload of a READ response points into the memory. */
void rp_responder_reply(struct rp_responder *rs, struct rp_packet *reply);
