/* A link with faults between two ring ports. Time passes only as the near port is polled. */
#pragma once

#include "serve/server.h"

/* Those with two values have one for the way to the server, and one for the way back. */
struct link_faults {
	uint64_t delay_ns;
	uint64_t hiccup_ns; /* the longest that a busy server keeps frames waiting, now and then */
	double loss[2], damage[2];
	uint32_t largest_frame[2]; /* 0: any */
	double overtaking, duplicates, ce_marks;
	double pauses;	     /* for each frame that goes */
	uint32_t dead_ports; /* one source port in so many; 0: none */
	uint8_t dead_dscp;   /* 0: none */
	bool router;	     /* which strips trailers */
	bool filters_roce, filters_qp1, filters_icmp;
	enum rp_icmp_reason refusal; /* what every RoCE frame draws */
};

/* @tap gets what a capture at the near port would. */
void link_attach(struct rp_port *near, struct rp_server *server,
		 void (*tap)(const uint8_t *frame, uint32_t bytes));

/* Empties the link, and gives it these faults. */
void link_reset(const struct link_faults *faults, uint64_t seed);
