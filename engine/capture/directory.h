/* The flows and hosts of a trace, by address and QPN. Private to capture/. */
#pragma once

#include "capture/flow_pool.h"

/* diag's datagrams may go to the number of an RC QP. With this bit, a QPN names their own flow. */
#define RP_DATAGRAM_PROBES (UINT32_C(1) << 31)

#define RP_DIRECTORY_BUCKETS (1 << 18)

struct rp_host_pair;

/* All zeros but for the first two. */
struct rp_directory {
	struct rp_capture_summary *summary;
	uint64_t seed; /* so that no sender can choose what collides */
	struct rp_flow_pool pool;
	struct rp_hosts *latest_hosts; /* that were looked up; may be NULL */
	struct rp_flow *last;
	uint64_t flow_count, pair_count;
	struct rp_flow_state *flows[RP_DIRECTORY_BUCKETS];
	struct rp_host_pair *pairs[RP_DIRECTORY_BUCKETS], *all_pairs;
};

uint64_t rp_directory_hash_gid(uint64_t seed, const struct rp_gid *gid);

/* With @create these return NULL only beyond the trace's limit, or without memory. */
struct rp_hosts *rp_directory_hosts(struct rp_directory *directory, const struct rp_gid *src,
				    const struct rp_gid *dst, bool create);
struct rp_flow_state *rp_directory_flow(struct rp_directory *directory, struct rp_hosts *hosts,
					uint32_t qpn, bool create);

/* One that is in the trace and cannot be looked up. It does not count against the limit. */
struct rp_flow_state *rp_directory_add_unlisted(struct rp_directory *directory,
						struct rp_hosts *hosts);

/* Its QPN, and its partner's, now belong to a new connection. It stays in the trace. */
void rp_directory_retire(struct rp_directory *directory, struct rp_flow_state *s);

/* Brings the flows and their hosts into this core's cache, if they are few. */
void rp_directory_warm(const struct rp_directory *directory);

void rp_directory_free(struct rp_directory *directory);
