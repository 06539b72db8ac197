/* Included before every engine file of the simulation, so that rp_now() reads the simulated time.
 */
#pragma once

#include <rte_config.h>

#include <rte_cycles.h>

extern uint64_t simulated_ns;

#define rte_rdtsc() simulated_ns
