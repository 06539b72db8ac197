/* From the patterns of loss that an experiment has found to findings. Private to verdict/. */
#pragma once

#include "evidence/placement.h"
#include "verdict/rules.h"

/* A format that takes the time of day. */
#define RP_LOG_REMEDY                                                                              \
	"Search the logs of both hosts ('dmesg -T') and of the switches between them for a link "  \
	"that went down or a route that changed at %s."

/* Of all that were found; or NULL. */
const struct rp_size_limit *rp_lowest_size_limit(const struct rp_evidence *ev);

/* One fault. It has a second pattern if it was found in the other direction too. */
struct rp_fault {
	const struct rp_pattern *patterns[2];
	unsigned int count;
	enum rp_direction direction;
	bool has_ports;
};

/* Steps @index, from 0, through the faults with that cause. False after the last. */
bool rp_next_fault(const struct rp_evidence *ev, enum rp_cause cause, unsigned int *index,
		   struct rp_fault *fault);

/* Proven if every comparison is decided, and the probes were RoCE that only the path can drop. */
enum rp_confidence rp_fault_confidence(const struct rp_evidence *ev, const struct rp_fault *fault);

/* Gives @finding the direction and the ports, and cites the ports with their controls. */
void rp_describe_fault(const struct rp_evidence *ev, const struct rp_fault *fault,
		       struct rp_finding *finding);

/* "None of 12", "3 of 12" or "All 12". */
struct rp_phrase rp_lost_text(struct rp_tries tries);

/* "on the way to the peer", and so on; or "on the path". */
const char *rp_where_lost(enum rp_direction direction);

/* Where a trace has placed @finding; or NULL. */
const struct rp_placement *rp_known_placement(const struct rp_evidence *ev,
					      const struct rp_finding *finding);

/* How to find the link that the ports of @finding take. */
struct rp_phrase rp_link_advice(const struct rp_evidence *ev, const struct rp_finding *finding);
struct rp_phrase rp_placement_advice(const struct rp_evidence *ev,
				     const struct rp_placement *placement);
