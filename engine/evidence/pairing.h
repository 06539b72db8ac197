/* Which port of one host is on the same rail as which port of another. */
#pragma once

#include "evidence/host.h"

struct rp_port_choice {
	const struct rp_host_port *port;
	const struct rp_host_port *partner; /* NULL if it has none */
	bool stands_apart; /* it is unlike the rails, and has a purpose of its own */
};

struct rp_port_set {
	const struct rp_host *host;
	RP_LIST(struct rp_port_choice) list;
	bool is_jobs_choice;
};

/* Sets the partners in both. Addresses and routes decide, and names only where those do not. */
void rp_pair_ports(struct rp_port_set *ours, struct rp_port_set *theirs);
