/* The syndrome byte of an acknowledgement. */
#pragma once

#include "base/util.h"

#define RP_RNR_TIMER 12 /* what our responders ask for: 640 us */

enum rp_syndrome {
	RP_SYNDROME_ACK = 0x1f, /* with no credit information */
	RP_SYNDROME_RNR = 0x20, /* plus a timer code */
	RP_SYNDROME_SEQUENCE = 0x60,
	RP_SYNDROME_INVALID_REQUEST,
	RP_SYNDROME_REMOTE_ACCESS,
	RP_SYNDROME_REMOTE_OPERATION,
};

enum rp_answer {
	RP_ANSWER_ACK,
	RP_NAK_RNR,
	RP_NAK_SEQUENCE,
	RP_NAK_INVALID_REQUEST, /* this and the later ones put the QP in error */
	RP_NAK_REMOTE_ACCESS,
	RP_NAK_REMOTE_OPERATION,
	RP_NAK_OTHER,
	RP_ANSWER_COUNT,
};

enum rp_answer rp_syndrome_answer(uint8_t syndrome);

/* "ack", "rnr", "sequence", "remote-access" and so on. */
const char *rp_answer_name(enum rp_answer answer);

/* How long an RNR NAK asks the requester to wait. */
uint64_t rp_syndrome_rnr_ns(uint8_t syndrome);

static inline bool rp_answer_is_fatal(enum rp_answer answer)
{
	return answer >= RP_NAK_INVALID_REQUEST;
}
