#include "meeting/node_list.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#define DIGITS		   "0123456789"
#define TASKS_PER_NODE_MAX 16384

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
	if (strncmp(*text, expected, strlen(expected)) != 0)
		return false;
	*text += strlen(expected);
	return true;
}

enum search {
	SEARCH_GOES_ON,
	SEARCH_FOUND,
	SEARCH_FAILED,
};

struct number {
	unsigned long value;
	int width;
};

/* Counts *@index down through the ranges, up to the closing bracket. */
static enum search search_ranges(const char **text, unsigned long *index, struct number *found)
{
	unsigned long width = 0;

	if ((*text)[strspn(*text, DIGITS)] == ':') {
		if (!take_number(text, &width) || width >= RP_HOST_NAME_BYTES)
			return SEARCH_FAILED;
		take_text(text, ":");
	}
	do {
		unsigned long first, last;

		found->width = (int)rp_max(width, strspn(*text, DIGITS));
		if (!take_number(text, &first))
			return SEARCH_FAILED;
		last = first;
		if (take_text(text, "-") && (!take_number(text, &last) || last < first))
			return SEARCH_FAILED;
		if (*index <= last - first) {
			found->value = first + *index;
			return SEARCH_FOUND;
		}
		*index -= last - first + 1;
	} while (take_text(text, ","));
	return SEARCH_GOES_ON;
}

/* An item is a name, or has one pair of brackets. */
static enum search search_item(const char **text, unsigned long *index,
			       char name[RP_HOST_NAME_BYTES])
{
	const char *prefix = *text, *suffix;
	int prefix_length = (int)strcspn(prefix, "[,@");
	struct number number = { 0 };
	int suffix_length, length;
	enum search search;

	*text += prefix_length;
	if (take_text(text, "[")) {
		search = search_ranges(text, index, &number);
		*text = strchrnul(*text, ']');
		if (!take_text(text, "]"))
			return SEARCH_FAILED;
	} else if (*index > 0) {
		search = SEARCH_GOES_ON;
		--*index;
	} else {
		search = SEARCH_FOUND;
	}
	suffix = *text;
	suffix_length = (int)strcspn(suffix, "[,@");
	*text += suffix_length;
	if (**text == '[')
		return SEARCH_FAILED;
	if (search != SEARCH_FOUND)
		return search;
	/* With a precision of 0, as for a plain name, the number 0 prints nothing. */
	length = snprintf(name, RP_HOST_NAME_BYTES, "%.*s%.*lu%.*s", prefix_length, prefix,
			  number.width, number.value, suffix_length, suffix);
	if (length <= 0 || length >= RP_HOST_NAME_BYTES)
		return SEARCH_FAILED;
	return SEARCH_FOUND;
}

bool rp_node_list_at(const char *list, unsigned long index, char name[RP_HOST_NAME_BYTES])
{
	enum search search;

	if (!list)
		return false;
	do
		search = search_item(&list, &index, name);
	while (search == SEARCH_GOES_ON && take_text(&list, ","));
	return search == SEARCH_FOUND;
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
	return group->nodes > 0;
}

/* Each node has consecutive ranks. */
bool rp_node_of_block_rank(const char *counts, unsigned long rank, unsigned long *node)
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
bool rp_node_of_cyclic_rank(const char *counts, unsigned long rank, unsigned long *node)
{
	for (unsigned long round = 0; round < TASKS_PER_NODE_MAX; round++) {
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
