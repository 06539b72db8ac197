/* The frames of one capture that have been read and not yet judged. Private to transit/. */
#pragma once

#include "capture/frame.h"
#include "transit/flows.h"

#ifndef RP_WINDOW_FRAMES /* the fuzzer has one that its inputs can fill */
#define RP_WINDOW_FRAMES (1 << 18)
#endif

/* For captures of different snap lengths: digests of the first 16, 32 and 64 bytes. */
#define RP_HEAD_DIGESTS	     3
#define RP_HEAD_BYTES(index) (16u << (index))

/* The first RP_STREAMS have PSNs in order. */
enum rp_frame_role {
	RP_IS_REQUEST,
	RP_IS_READ_RESPONSE,
	RP_IS_ACK,
	RP_IS_NAK,
	RP_IS_UNRELIABLE, /* nobody sends it again, or not with the same PSN */
	RP_IS_NOT_ROCE,
};

/* A frame and its resends have the same flow, role and PSN. */
struct rp_held_frame {
	struct rp_tracked_flow *flow;
	uint32_t psn;
	uint8_t role;

	uint8_t opcode, dscp, ecn, pcp, hop_limit;
	uint16_t ip_id, sport, vlan;
	uint16_t digest_bytes; /* after the BTH */
	uint16_t head_digests[RP_HEAD_DIGESTS];
	uint32_t digest, bytes;
	uint64_t number, time_ns;
	bool has_good_icrc : 1, has_bad_icrc : 1;
	bool expects_answer : 1; /* or it ends the response to a READ */
	bool has_passed : 1;	 /* both points have an earlier copy */
	bool is_matched, is_resend, follows_loss;
	bool follows_its_ack; /* although the capture has no earlier copy */
	bool was_answered;    /* before it was resent */
	bool was_refused;     /* likewise: a NAK has named it */
	bool has_lost_answer; /* only the other point has seen that in time */

	/* Private. Only the oldest of those with one key has the last two. */
	struct rp_held_frame *next_alike, *last_alike, *next_in_bucket;
};

/* A queue. All zeros but for the seed is an empty one. */
struct rp_window {
	uint64_t seed;
	uint64_t added, removed;
	struct rp_held_frame frames[RP_WINDOW_FRAMES];
	struct rp_held_frame *buckets[RP_WINDOW_FRAMES];
};

/* In held_frame.c: fills in all but the flow. False for a frame that is not matched. */
bool rp_hold_frame(const struct rp_frame *frame, struct rp_held_frame *held);

/* Likewise: do two frames differ in what the ICRC covers, as far as both were kept? */
bool rp_held_contents_differ(const struct rp_held_frame *a, const struct rp_held_frame *b);
bool rp_held_are_equal(const struct rp_held_frame *a, const struct rp_held_frame *b);

/* It must not be full. */
void rp_window_add(struct rp_window *window, const struct rp_held_frame *frame);
void rp_window_remove_oldest(struct rp_window *window);

/* The oldest frame with the flow, role and PSN of @like, or NULL. */
struct rp_held_frame *rp_window_find(struct rp_window *window, const struct rp_held_frame *like);

static inline uint64_t rp_window_count(const struct rp_window *window)
{
	return window->added - window->removed;
}

/* The oldest has the place 0. */
static inline struct rp_held_frame *rp_window_at(struct rp_window *window, uint64_t place)
{
	return &window->frames[(window->removed + place) % RP_WINDOW_FRAMES];
}

static inline uint64_t rp_window_place(const struct rp_window *window,
				       const struct rp_held_frame *frame)
{
	return ((uint64_t)(frame - window->frames) - window->removed) % RP_WINDOW_FRAMES;
}
