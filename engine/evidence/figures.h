/* The figures that evidence and findings have in common. */
#pragma once

#include "base/phrase.h"

struct rp_tries {
	uint32_t asked, answered;
};

static inline void rp_tries_count(struct rp_tries *tries, bool is_answered)
{
	tries->asked++;
	if (is_answered)
		tries->answered++;
}

static inline void rp_tries_add(struct rp_tries *sum, struct rp_tries more)
{
	sum->asked += more.asked;
	sum->answered += more.answered;
}

static inline uint32_t rp_tries_lost(struct rp_tries tries)
{
	return tries.asked - tries.answered;
}

enum rp_direction {
	RP_DIRECTION_NONE,
	RP_FORWARD, /* towards the peer */
	RP_REVERSE,
	RP_BOTH,
	RP_DIRECTION_UNKNOWN,
};

#define RP_PORTS_MAX 512

/* UDP source ports, in rising order. */
struct rp_port_list {
	uint16_t at[RP_PORTS_MAX];
	unsigned int count;
};

/* A port that the list has already, or has no room for, is left out. */
void rp_port_list_add(struct rp_port_list *list, uint16_t port);

bool rp_port_list_has(const struct rp_port_list *list, uint16_t port);

/* The first few, as in "49152, 49160, 49168 and 61 more". */
struct rp_phrase rp_port_list_text(const struct rp_port_list *list);

struct rp_period {
	uint64_t start_unix_ns; /* 0 if there is no period */
	uint64_t ns;
	bool is_open; /* it had not ended when the run did */
};

/* The local time of day, as in "03:14:15.926 CET". */
struct rp_phrase rp_time_of_day_text(uint64_t unix_ns);

/* The class in which frames were sent, and the one in which they arrived. */
struct rp_rewrite {
	uint8_t sent_dscp, sent_ecn, arrived_dscp, arrived_ecn;
};

static inline bool rp_rewrite_changes_dscp(const struct rp_rewrite *rewrite)
{
	return rewrite->arrived_dscp != rewrite->sent_dscp;
}

static inline bool rp_rewrite_clears_ecn(const struct rp_rewrite *rewrite)
{
	return rewrite->sent_ecn && !rewrite->arrived_ecn;
}

/* Where the user asks for no class, a switch may choose one on purpose. */
static inline bool rp_rewrite_is_harmful(const struct rp_rewrite *rewrite)
{
	return rp_rewrite_clears_ecn(rewrite) ||
	       (rewrite->sent_dscp && rp_rewrite_changes_dscp(rewrite));
}

/* What a test has covered. */
struct rp_bounds {
	uint32_t probes, lost; /* 0 probes: there are no bounds */
	uint32_t full_size_probes;
	uint32_t source_ports, return_ports; /* 1 where the port could not be varied */
	uint32_t full_size_source_ports;
	uint32_t smallest_frame_bytes;
	uint32_t largest_frame_bytes, largest_return_frame_bytes;
	uint32_t probes_per_second;
	uint32_t bursts, burst_frames;
	double burst_gbps; /* at which this host sent the frames of a burst */

	/* With 95% confidence, a smaller share of all frames is lost, and of full-size ones. */
	double loss_ruled_out, full_size_loss_ruled_out;
};
