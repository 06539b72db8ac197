/*
 * A pretended ConnectX or Broadcom NIC: a DPDK driver and a verbs device in one library to preload.
 * It follows what those drivers' sources do, and logs a "violation" for each rule that its user
 * breaks. It says nothing of what real hardware does beyond that.
 *
 *   CARD_WIRE    the netdev that stands for the cable
 *   CARD_LOG     the file for what happens, a line for each event
 *   CARD_QUIRKS  words that make it misbehave
 *   CARD_RISING  "name=step ...": counters, for ethtool and xstats, that rise with every reading
 */
#pragma once

#include "wire/parse.h"

void card_log(const char *format, ...) RP_PRINTF(1, 2);

/* Logs the broken rule, and yields the negative errno. */
#define card_violation(code, rule) (card_log("violation %s", rule), -(code))

bool card_has_quirk(const char *word);

/* A packet socket on the wire. It sees both directions, apart from what it sends itself. */
int card_open_wire(void);

/* Returns the length of the next frame, with its VLAN tag, or 0. */
uint32_t card_receive(int fd, uint8_t *frame, uint32_t room, bool *outgoing);

/* The @index-th of CARD_RISING after @readings. False if there is none. */
bool card_counter(unsigned int index, uint64_t readings, char *name, size_t size, uint64_t *value);

/* Steering, in flow.c. */
extern const struct rte_flow_ops card_flow_ops;
bool card_isolated(void);
bool card_steers(const struct rp_packet *pkt);
void card_flush_rules(void);

/* Evaluates the frames that have arrived so far under the present rules. In pmd.c. */
void card_drain(void);
