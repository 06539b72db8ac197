/*
 * Mock NICs, in one library to preload. The ConnectX (connectx.h) stands in for libibverbs and
 * libmlx5, under DPDK's own mlx5 driver. The Broadcom NIC (bnxt.c) stands in for DPDK's driver.
 * Both log a "violation" for each rule that their user breaks. They follow the drivers' sources,
 * and say nothing of what real hardware does beyond that.
 *
 *   CARD_WIRE    the netdev that stands for the cable
 *   CARD_LOG     the file for what happens, a line for each event
 *   CARD_QUIRKS  words that make it misbehave
 *   CARD_CLOCK   "RATE REPORTED BITS": the ConnectX's clock in kHz, what it says that is, its width
 *   CARD_RISING  "name=step ...": counters, for ethtool and xstats, that rise with every reading
 */
#pragma once

#include "wire/parse.h"

#define CARD_FRAME_ROOM 16384

void card_log(const char *format, ...) RP_PRINTF(1, 2);

/* Logs the broken rule, and yields the negative errno. */
#define card_violation(code, rule) (card_log("violation %s", rule), -(code))

bool card_has_quirk(const char *word);

/* A packet socket on the wire. It sees both directions, apart from what it sends itself. */
int card_open_wire(void);

struct card_arrival {
	bool outgoing;
	uint64_t ns; /* the time of day at which it was on the wire; 0 if the kernel took none */
};

/* Returns the length of the next frame, with its VLAN tag, or 0. */
uint32_t card_receive(int fd, uint8_t *frame, uint32_t room, struct card_arrival *arrival);

/* The @index-th of CARD_RISING after @readings. False if there is none. */
bool card_counter(unsigned int index, uint64_t readings, char *name, size_t size, uint64_t *value);
