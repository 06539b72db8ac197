/* The message in which perftest's tools describe a QP to each other. */
#pragma once

#include "wire/addr.h"

#define RP_PERFTEST_KEY_BYTES 108

struct rp_perftest_key {
	uint32_t max_reads;
	uint32_t qpn;
	uint32_t psn; /* the first that its sender will send */
	uint32_t rkey;
	uint64_t addr;
	struct rp_gid gid;
};

void rp_perftest_key_write(const struct rp_perftest_key *key, char text[RP_PERFTEST_KEY_BYTES]);
bool rp_perftest_key_read(const char text[RP_PERFTEST_KEY_BYTES], struct rp_perftest_key *key);
