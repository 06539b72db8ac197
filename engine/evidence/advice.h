/* Shell commands that several remedies give. We print them, and never run them. */
#pragma once

#include "base/phrase.h"
#include "evidence/evidence.h"

/* Whole sentences on how to give a function to DPDK, and on what that interrupts. */
struct rp_phrase rp_binding_advice(const struct rp_nic_names *nic);

/* The commands that turn RoCE on or off for an mlx5 function, or its subfunction @auxiliary. */
struct rp_phrase rp_roce_switch_commands(const char *pci, const char *auxiliary, bool on);
