/* The suspects of one route, summed up by whether a flow has any. Private to verdict/. */
#pragma once

#include "verdict/transit_rules.h"

struct rp_flow_group {
	const struct rp_transit_flow *worst;
	uint64_t flows, matched, matched_large, dscps;
	uint32_t largest_matched_bytes;
	bool has_other_resends;
	struct rp_port_list ports;
};

/* Which of the suspects count. */
enum rp_size_choice {
	RP_ALL_SIZES,
	RP_ONLY_OVERSIZE, /* on the flows that seem to have a size limit */
	RP_NO_OVERSIZE,
};

struct rp_route_losses {
	const struct rp_transit_route *route;
	enum rp_loss_sign sign;
	struct rp_flow_group lossy, clean;
	struct rp_suspects lost;
	uint64_t sent;
	uint64_t missed;	/* by the second capture, on any route */
	double expected_misses; /* among the suspects, if it misses frames at random */
};

struct rp_route_losses rp_sum_losses(const struct rp_transit *transit,
				     const struct rp_transit_route *route, enum rp_loss_sign sign,
				     enum rp_size_choice sizes);

/* False if the gaps of the second capture may explain them. */
bool rp_losses_are_real(const struct rp_route_losses *losses);
enum rp_confidence rp_losses_confidence(const struct rp_route_losses *losses);
