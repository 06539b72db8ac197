/*
 * The compressed lists in launchers' variables. Unlike a struct rp_host_list they are not expanded,
 * since a job may have more hosts than that holds, and rank 0 asks about each missing task.
 */
#pragma once

#include "host/host_list.h"

/* In Slurm's "a[01-04,9],b" or Open MPI's "a[2:1-4,9],b@0(6)". @list may be NULL. */
bool rp_node_list_at(const char *list, unsigned long index, char name[RP_HOST_NAME_BYTES]);

/* In Slurm's counts of tasks, such as "2(x3),1": the index of the node that has @rank. */
bool rp_node_of_block_rank(const char *counts, unsigned long rank, unsigned long *node);
bool rp_node_of_cyclic_rank(const char *counts, unsigned long rank, unsigned long *node);
