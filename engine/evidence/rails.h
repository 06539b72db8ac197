/* The rails that doctor judges: each a port of this host, and perhaps its partner on another. */
#pragma once

#include "evidence/end.h"

struct rp_rail {
	struct rp_end here, there; /* there.host is NULL without a second host */
};

struct rp_rails {
	RP_LIST(struct rp_rail) list;
	bool is_survey; /* the question named no device and no peer, so every port counts */
};

/*
 * Answers @asked, of which only the hosts and questions need be set. On success there is at least
 * one rail. Free @rails after a failure too.
 */
int rp_rails_choose(struct rp_rails *rails, const struct rp_rail *asked, struct rp_error *err);

/* Answers the rail's questions again, after they were changed. */
int rp_rail_choose(struct rp_rail *rail, struct rp_error *err);

/* True if one of the rails has @port at either end. */
bool rp_rails_have(const struct rp_rails *rails, const struct rp_host_port *port);

/* An end on @port, as one of several. It is yet to be chosen. */
struct rp_end rp_end_on(const struct rp_host *host, const struct rp_host_port *port);

/* Gives a chosen end the job's NCCL_IB_GID_INDEX, unless it has an index. Choose it again then. */
void rp_end_take_jobs_index(struct rp_end *end);

/* A RoCE port in this network namespace that could have an address, whether or not it has. */
bool rp_port_could_be_rail(const struct rp_host *host, const struct rp_host_port *port);

/* True if it is active and has a configured address. */
bool rp_port_is_working(const struct rp_host_port *port);

/* The end of @rail that is on @host. */
const struct rp_end *rp_rail_end(const struct rp_rail *rail, const struct rp_host *host);

/* The port that the snapshot's own question names with -d, or NULL. */
const struct rp_host_port *rp_host_named_port(const struct rp_host *host);

/* True if NCCL's variables on @host select a working port. UCX's alone leave every rail in. */
bool rp_job_has_chosen(const struct rp_host *host);

static inline void rp_rails_free(struct rp_rails *rails)
{
	rp_list_free(&rails->list.any);
}
