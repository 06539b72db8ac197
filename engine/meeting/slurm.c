#include "meeting/slurm.h"

#include <stdlib.h>
#include <string.h>

#include "base/number.h"
#include "meeting/node_list.h"

/* The IDs above it stand for the batch script, the interactive shell and the like. */
#define STEP_ID_MAX 0xfffffff0

static bool starts_with(const char *text, const char *start)
{
	return text && strncmp(text, start, strlen(start)) == 0;
}

bool rp_slurm_is_task(void)
{
	const char *step = getenv("SLURM_STEP_ID");
	uint64_t id;

	if (!getenv("SLURM_PROCID"))
		return false;
	if (!step)
		return getenv("SLURM_STEP_NODELIST") != NULL;
	return rp_parse_integer(step, &id) && id <= STEP_ID_MAX;
}

bool rp_slurm_provides_pmi(void)
{
	if (!rp_slurm_is_task())
		return false;
	return getenv("PMI_JOBID") || starts_with(getenv("PMIX_NAMESPACE"), "slurm.pmix.");
}

/* With --distribution=arbitrary, rank 0 need not be on the first node. */
static bool is_placed_by_hand(void)
{
	return starts_with(getenv("SLURM_DISTRIBUTION"), "arbitrary");
}

static bool find_node(uint32_t rank, unsigned long *node)
{
	const char *counts = getenv("SLURM_STEP_TASKS_PER_NODE");
	const char *distribution = getenv("SLURM_DISTRIBUTION");

	if (!counts)
		return false;
	if (!distribution || starts_with(distribution, "block") || starts_with(distribution, "*"))
		return rp_node_of_block_rank(counts, rank, node);
	if (starts_with(distribution, "cyclic"))
		return rp_node_of_cyclic_rank(counts, rank, node);
	return false;
}

bool rp_slurm_host_of(uint32_t rank, char name[RP_HOST_NAME_BYTES])
{
	unsigned long node = 0;

	if (is_placed_by_hand())
		return false;
	if (rank > 0 && !find_node(rank, &node))
		return false;
	return rp_node_list_at(getenv("SLURM_STEP_NODELIST"), node, name);
}
