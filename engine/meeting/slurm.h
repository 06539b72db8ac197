/* What Slurm's variables say. */
#pragma once

#include "meeting/launcher.h"

/* False in a batch script and in salloc's shell, though they may have SLURM_PROCID too. */
bool rp_slurm_is_task(void);

/* Whether the variables of PMI or PMIx come from srun itself. */
bool rp_slurm_provides_pmi(void);

bool rp_slurm_host_of(uint32_t rank, char name[RP_HOST_NAME_BYTES]);
