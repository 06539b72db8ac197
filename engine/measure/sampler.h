/* Times the round trip of one packet at a time, within a stream that does not wait for it. */
#pragma once

#include "base/histogram.h"

#define RP_SAMPLE_INTERVAL_NS (500 * RP_US)
#define RP_SAMPLE_TIMEOUT_NS  (250 * RP_MS)
#define RP_SAMPLE_SPACING     128 /* packets, so that echoes add less than 1% to the traffic */

struct rp_sampler {
	struct rp_histogram *rtt; /* NULL: it takes no samples */
	uint64_t packet;	  /* the number of the one that is timed */
	uint64_t sent_ns;	  /* 0 if there is none */
	uint64_t next_packet, next_ns;
};

/* Call it just before @packet is sent. Returns true if that one is to be timed. */
static inline bool rp_sampler_begin(struct rp_sampler *sampler, uint64_t packet, uint64_t now_ns)
{
	if (now_ns < sampler->next_ns || packet < sampler->next_packet)
		return false;
	sampler->packet = packet;
	sampler->sent_ns = now_ns;
	sampler->next_packet = packet + RP_SAMPLE_SPACING;
	sampler->next_ns = now_ns + RP_SAMPLE_TIMEOUT_NS;
	return true;
}

/* True if the timed packet is among those before number @answered. */
static inline bool rp_sampler_is_answered(const struct rp_sampler *sampler, uint64_t answered)
{
	return sampler->sent_ns && answered > sampler->packet;
}

static inline void rp_sampler_end(struct rp_sampler *sampler, uint64_t now_ns)
{
	rp_histogram_add(sampler->rtt, now_ns - sampler->sent_ns);
	sampler->next_ns = sampler->sent_ns + RP_SAMPLE_INTERVAL_NS;
	sampler->sent_ns = 0;
}
