/* Open MPI has no variable for the host of rank 0, but some of its private ones give hints. */
#pragma once

#include "meeting/launcher.h"

void rp_open_mpi_guess_coordinator(struct rp_launch *launch);

/* Adds the first @length characters of @host, if they are a new guess and there is room. */
void rp_launch_add_guess(struct rp_launch *launch, const char *host, size_t length);
