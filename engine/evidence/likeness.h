/* Tells a front-end or storage NIC from a rail, where no address or route does. */
#pragma once

#include "evidence/pairing.h"

/* Sets stands_apart on the free ports of @set that are unlike those with a partner. */
void rp_mark_ports_apart(struct rp_port_set *set);
