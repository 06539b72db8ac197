/* The recent rises of the NICs' error counters, as evidence for a fault. Private to monitor/. */
#pragma once

#include "cluster/orders.h"
#include "evidence/cluster_report.h"

struct rp_counter_rise {
	uint32_t nic; /* in the cluster's list */
	enum rp_counted kind;
	uint64_t count;
	uint64_t seen_ns;
};

/* All zeros is an empty one. */
struct rp_nic_errors {
	RP_LIST(struct rp_counter_rise);
};

/* @before is the counter's last reading. False without memory. */
bool rp_nic_errors_add(struct rp_nic_errors *errors, const struct rp_nic_counter *counter,
		       struct rp_maybe before, uint64_t now_ns);
void rp_nic_errors_expire(struct rp_nic_errors *errors, uint64_t now_ns);

/* Adds a line of evidence for each kind to the findings about a NIC's cable. */
void rp_nic_errors_cite(const struct rp_nic_errors *errors, const struct rp_cluster *cluster,
			struct rp_cluster_report *report);
