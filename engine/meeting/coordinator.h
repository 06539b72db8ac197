/*
 * Where rank 0 runs. Each launcher's function sets the coordinator, or adds guesses, or leaves both
 * empty. A wrong guess does no harm, because only the hub of this job passes the handshake.
 */
#pragma once

#include "meeting/launcher.h"

/* HOST, HOST:PORT or :PORT. */
bool rp_coordinator_parse(const char *text, struct rp_launch *launch);

void rp_coordinator_of_torchrun(struct rp_launch *launch);
void rp_coordinator_of_srun(struct rp_launch *launch);
void rp_coordinator_of_open_mpi(struct rp_launch *launch);

/* For a launcher that tells nothing, but may run in a Slurm job. */
void rp_coordinator_of_allocation(struct rp_launch *launch);
