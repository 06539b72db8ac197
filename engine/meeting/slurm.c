#include "meeting/slurm.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "base/number.h"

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

static bool take_number(const char **text, unsigned long *number)
{
	char *end;

	if (!isdigit((unsigned char)**text))
		return false;
	*number = strtoul(*text, &end, 10);
	*text = end;
	return *number <= UINT32_MAX;
}

static bool take_text(const char **text, const char *expected)
{
	if (!starts_with(*text, expected))
		return false;
	*text += strlen(expected);
	return true;
}

/*
 * It counts through the ranges, and does not expand them as a struct rp_host_list does. That
 * holds fewer hosts than a job may have, and is too slow to build again for each missing task.
 */
bool rp_slurm_node_at(const char *list, unsigned long index, char name[RP_HOST_NAME_BYTES])
{
	while (list && *list) {
		const char *prefix = list;
		int length = (int)strcspn(list, "[,");

		list += length;
		if (*list != '[' && index-- == 0)
			return snprintf(name, RP_HOST_NAME_BYTES, "%.*s", length, prefix) <
			       RP_HOST_NAME_BYTES;
		for (bool more = take_text(&list, "["); more; more = !take_text(&list, "]")) {
			int width = (int)strspn(list, "0123456789");
			unsigned long first, last;
			const char *suffix;

			if (!take_number(&list, &first))
				return false;
			last = first;
			if (take_text(&list, "-") && (!take_number(&list, &last) || last < first))
				return false;
			take_text(&list, ",");
			if (index > last - first) {
				index -= last - first + 1;
				continue;
			}
			suffix = strchr(list, ']');
			if (!suffix || (suffix[1] && suffix[1] != ','))
				return false;
			return snprintf(name, RP_HOST_NAME_BYTES, "%.*s%0*lu", length, prefix,
					width, first + index) < RP_HOST_NAME_BYTES;
		}
		if (!take_text(&list, ","))
			return false;
	}
	return false;
}

/* One item of a list of task counts, such as "2(x3),1". */
struct node_group {
	unsigned long tasks_each, nodes;
};

static bool take_group(const char **text, struct node_group *group)
{
	group->nodes = 1;
	if (!take_number(text, &group->tasks_each) || group->tasks_each == 0)
		return false;
	if (take_text(text, "(x") && (!take_number(text, &group->nodes) || !take_text(text, ")")))
		return false;
	take_text(text, ",");
	return true;
}

/* Each node has consecutive ranks. */
static bool find_in_blocks(const char *counts, unsigned long rank, unsigned long *node)
{
	struct node_group group;

	for (*node = 0; take_group(&counts, &group); *node += group.nodes) {
		if (rank < group.tasks_each * group.nodes) {
			*node += rank / group.tasks_each;
			return true;
		}
		rank -= group.tasks_each * group.nodes;
	}
	return false;
}

/* Each round gives one rank to every node that is not full yet. */
static bool find_in_rounds(const char *counts, unsigned long rank, unsigned long *node)
{
	for (unsigned long round = 0; round < RP_RANKS_MAX; round++) {
		const char *text = counts;
		struct node_group group;

		for (*node = 0; take_group(&text, &group); *node += group.nodes) {
			if (group.tasks_each <= round)
				continue;
			if (rank < group.nodes) {
				*node += rank;
				return true;
			}
			rank -= group.nodes;
		}
	}
	return false;
}

static bool find_node(uint32_t rank, unsigned long *node)
{
	const char *counts = getenv("SLURM_STEP_TASKS_PER_NODE");
	const char *distribution = getenv("SLURM_DISTRIBUTION");

	if (!counts)
		return false;
	if (!distribution || starts_with(distribution, "block") || starts_with(distribution, "*"))
		return find_in_blocks(counts, rank, node);
	if (starts_with(distribution, "cyclic"))
		return find_in_rounds(counts, rank, node);
	return false;
}

bool rp_slurm_host_of(uint32_t rank, char name[RP_HOST_NAME_BYTES])
{
	unsigned long node = 0;

	if (rank > 0 && !find_node(rank, &node))
		return false;
	return rp_slurm_node_at(getenv("SLURM_STEP_NODELIST"), node, name);
}
