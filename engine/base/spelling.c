#include "base/spelling.h"

#include <bsd/string.h>
#include <ctype.h>

#define COMPARED 63

static int plain(char letter)
{
	if (letter == '_')
		return '-';
	return tolower((unsigned char)letter);
}

bool rp_spelt_alike(const char *typed, const char *name)
{
	while (*typed && plain(*typed) == plain(*name)) {
		typed++;
		name++;
	}
	return !*typed && !*name;
}

/* The fewest letters to add, drop, change or swap with their neighbour. */
static unsigned int distance(const char *a, const char *b)
{
	size_t a_bytes = strnlen(a, COMPARED), b_bytes = strnlen(b, COMPARED);
	uint8_t cost[COMPARED + 1][COMPARED + 1] = { 0 };

	for (size_t i = 0; i <= a_bytes; i++) {
		for (size_t j = 0; j <= b_bytes; j++) {
			uint64_t best = i + j;

			if (i && j)
				best = rp_min(rp_min(cost[i - 1][j], cost[i][j - 1]) + 1,
					      cost[i - 1][j - 1] +
						      (plain(a[i - 1]) != plain(b[j - 1])));
			if (i > 1 && j > 1 && plain(a[i - 1]) == plain(b[j - 2]) &&
			    plain(a[i - 2]) == plain(b[j - 1]))
				best = rp_min(best, cost[i - 2][j - 2] + 1u);
			cost[i][j] = (uint8_t)best;
		}
	}
	return cost[a_bytes][b_bytes];
}

bool rp_spelling_is(struct rp_spelling *spelling, const char *name)
{
	unsigned int apart;

	if (rp_spelt_alike(spelling->typed, name))
		return true;
	apart = distance(spelling->typed, name);
	if (!spelling->nearest[0] || apart < spelling->distance) {
		strlcpy(spelling->nearest, name, sizeof(spelling->nearest));
		spelling->distance = apart;
	}
	return false;
}

bool rp_spelling_is_close(const struct rp_spelling *spelling)
{
	size_t mistakes_allowed = rp_min(strlen(spelling->typed) / 3, 2);

	return spelling->nearest[0] && spelling->distance <= mistakes_allowed;
}
