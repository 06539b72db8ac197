/* The datagrams that the tasks of fabric send to each other: docs/protocol.md. */
#pragma once

#include "wire/path_probe.h"

#define RP_FABRIC_PAYLOAD_MIN 64

enum rp_fabric_probe_kind {
	RP_FABRIC_PROBE = 1,
	RP_FABRIC_TIMED_PROBE, /* it also asks for an echo */
	RP_FABRIC_ECHO,
	RP_FABRIC_HOP_PROBE,
};

/* An echo repeats its probe, but for the kind, the QPN and @held_ns. */
struct rp_fabric_probe {
	enum rp_fabric_probe_kind kind;
	uint64_t run;
	uint32_t round;
	uint16_t slot;	       /* in which the receiver counts it */
	uint16_t trial;	       /* by which the sender knows it */
	uint8_t number;	       /* within its trial */
	uint8_t traffic_class; /* in which it was sent */
	uint32_t qpn;	       /* of the sender */
	uint32_t held_ns;      /* from the arrival of the probe until its echo left */
	uint64_t sent_ns;      /* by the sender's clock */
};

/* @bytes is the length of the whole payload, of which it reads less than RP_PATH_PROBE_BYTES. */
bool rp_fabric_probe_read(const void *data, size_t bytes, struct rp_fabric_probe *probe);

/*
 * Starts @pkt afresh as a UD SEND of @probe, with the headers of a path probe. @payload has
 * @payload_bytes, at least RP_FABRIC_PAYLOAD_MIN, and is filled in.
 */
void rp_fabric_probe_packet(const struct rp_path *path, uint32_t dqpn,
			    const struct rp_fabric_probe *probe, uint8_t *payload,
			    uint32_t payload_bytes, struct rp_packet *pkt);
