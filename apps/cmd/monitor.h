/* The two roles of a task of monitor. @end_ns is on CLOCK_MONOTONIC, and RP_NEVER without -D. */
#pragma once

#include "cmd/cluster_setup.h"
#include "ranks/surveyor.h"

enum status monitor_as_rank_0(const struct options *opt, const struct rp_launch *launch,
			      struct rp_survey survey, uint64_t end_ns);
enum status monitor_as_other_rank(const struct rp_launch *launch, struct rp_survey survey,
				  uint64_t end_ns);
