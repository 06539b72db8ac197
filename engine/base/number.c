#include "base/number.h"

#include <ctype.h>
#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

/* These two return what follows the number, or NULL if there is no number. */
static const char *take_integer(const char *text, uint64_t *value)
{
	char *end;

	if (!isdigit((unsigned char)*text))
		return NULL;
	errno = 0;
	*value = strtoull(text, &end, 0);
	return errno ? NULL : end;
}

static const char *take_decimal(const char *text, double *value)
{
	char *end;

	if (!isdigit((unsigned char)*text) && *text != '.')
		return NULL;
	*value = strtod(text, &end);
	if (end == text || !isfinite(*value))
		return NULL;
	return end + strspn(end, " ");
}

bool rp_parse_integer(const char *text, uint64_t *value)
{
	const char *rest = take_integer(text, value);

	return rest && !*rest;
}

bool rp_parse_size(const char *text, uint64_t *bytes)
{
	static const char prefixes[] = "KMG";
	const char *rest = take_integer(text, bytes), *prefix;
	long shift;

	if (!rest || !*rest)
		return rest;
	prefix = strchr(prefixes, toupper((unsigned char)*rest));
	if (!prefix ||
	    (rest[1] && strcasecmp(rest + 1, "B") != 0 && strcasecmp(rest + 1, "iB") != 0))
		return false;
	shift = 10 * (prefix - prefixes + 1);
	if (*bytes > UINT64_MAX >> shift)
		return false;
	*bytes <<= shift;
	return true;
}

bool rp_parse_time(const char *text, uint64_t bare_unit_ns, uint64_t *ns)
{
	const struct unit {
		const char *name;
		uint64_t ns;
	} * unit, units[] = {
		{ "", bare_unit_ns },	   { "ns", 1 },
		{ "us", RP_US },	   { "ms", RP_MS },
		{ "s", RP_SECOND },	   { "m", 60 * RP_SECOND },
		{ "h", 3600 * RP_SECOND }, { "d", 86400 * RP_SECOND },
	};
	double value;
	const char *rest = take_decimal(text, &value);

	RP_FOR_EACH(unit, units) {
		if (rest && unit->ns && !strcmp(rest, unit->name) &&
		    value * (double)unit->ns < 0x1p62) {
			*ns = (uint64_t)llround(value * (double)unit->ns);
			return true;
		}
	}
	return false;
}

bool rp_parse_decimal(const char *text, double *value)
{
	const char *rest = take_decimal(text, value);

	return rest && !*rest;
}

bool rp_parse_percent(const char *text, double *share)
{
	const char *rest = take_decimal(text, share);

	if (!rest || strcmp(rest, "%") != 0)
		return false;
	*share /= 100;
	return true;
}

bool rp_parse_share(const char *text, double *share)
{
	const char *rest = take_decimal(text, share);

	if (!rest || (*rest && strcmp(rest, "%") != 0))
		return false;
	if (*rest)
		*share /= 100;
	return *share <= 1;
}
