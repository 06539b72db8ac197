/*
 * The four packets by which a member and the hub prove the secret and agree on keys. They are
 * described in docs/launching.md. This file does no I/O, and its caller brings the entropy.
 */
#pragma once

#include "meeting/framing.h"

/* Raise it with any change to the handshake, the frames or the messages in them. */
#define RP_MEETING_VERSION 2

#define RP_HANDSHAKE_PACKET_BYTES_MAX 76

/* The values up to RP_ADMISSION_TOO_LATE are sent, and no version may change the first three. */
enum rp_admission {
	RP_ADMISSION_PENDING,
	RP_ADMISSION_GRANTED,
	RP_ADMISSION_OTHER_VERSION,
	RP_ADMISSION_OTHER_JOB,
	RP_ADMISSION_WRONG_SECRET,
	RP_ADMISSION_TAKEN_RANK,
	RP_ADMISSION_TOO_LATE,
	RP_ADMISSION_STRANGER, /* the other end does not follow the protocol */
	RP_ADMISSION_PROVEN,   /* the hub must now call rp_handshake_decide() */
};

enum rp_handshake_step {
	RP_AWAIT_HELLO_VERSION,
	RP_AWAIT_HELLO,
	RP_AWAIT_PROOF,
	RP_AWAIT_REPLY_VERSION,
	RP_AWAIT_REPLY,
	RP_AWAIT_DECISION,
};

struct rp_handshake_entropy {
	uint8_t scalar[64], nonce[16];
};

struct rp_handshake {
	enum rp_admission admission;
	uint32_t rank;			     /* the member's */
	struct rp_cipher sending, receiving; /* for the frames that follow */

	/* After each call, the caller sends these and sets the count to 0. */
	uint8_t out[RP_HANDSHAKE_PACKET_BYTES_MAX];
	size_t out_bytes;

	enum rp_handshake_step step;
	const struct rp_launch *launch;
	const struct rp_secret *secret;
	uint8_t in[RP_HANDSHAKE_PACKET_BYTES_MAX];
	size_t in_bytes;
	uint8_t hello[RP_HANDSHAKE_PACKET_BYTES_MAX];
	uint8_t scalar[32], session_key[RP_KEY_BYTES];
};

/* @launch and @secret must outlive the handshake. */
void rp_handshake_start_member(struct rp_handshake *handshake, const struct rp_launch *launch,
			       const struct rp_secret *secret,
			       const struct rp_handshake_entropy *entropy);
void rp_handshake_start_hub(struct rp_handshake *handshake, const struct rp_launch *launch,
			    const struct rp_secret *secret,
			    const struct rp_handshake_entropy *entropy);

/* While the admission is pending: where the next bytes belong, and how many. */
size_t rp_handshake_room(struct rp_handshake *handshake, uint8_t **room);
void rp_handshake_advance(struct rp_handshake *handshake, size_t bytes);

void rp_handshake_decide(struct rp_handshake *handshake, enum rp_admission admission);
