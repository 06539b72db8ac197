#include "host/host_list.h"

#include <bsd/string.h>
#include <ctype.h>
#include <stdlib.h>

#include "base/phrase.h"

#define SEPARATORS	 " \t,;\""
#define DIGITS		 "0123456789"
#define RANGE_DIGITS_MAX 9
#define WORD_BYTES	 65536 /* Slurm's list of a fragmented job is one long word */
#define UTF8_BOM	 "\xef\xbb\xbf"

/* Ranges that overlap can name few hosts very many times. */
#define RANGE_NUMBERS_MAX 100000

struct reading {
	struct rp_host_list *list;
	const char *word;
	unsigned int line;
	struct rp_error *err;
};

/* If @name is new, *@place is where it belongs in list->by_name. */
static bool find_name(const struct rp_host_list *list, const char *name, size_t *place)
{
	size_t end = list->names.count;

	*place = 0;
	while (*place < end) {
		size_t middle = (*place + end) / 2;
		int order = strcmp(name, list->names.at[list->by_name[middle]].text);

		if (order == 0)
			return true;
		if (order < 0)
			end = middle;
		else
			*place = middle + 1;
	}
	return false;
}

static int refuse_too_many(struct reading *reading)
{
	return rp_fail(reading->err, E2BIG, "'%s' makes more than %d hosts. Split the list.",
		       rp_phrase_quote(reading->word).s, RP_HOSTS_MAX);
}

static int add_name(struct reading *reading, const char *name)
{
	struct rp_host_list *list = reading->list;
	size_t count = list->names.count;
	struct rp_host_name *added;
	size_t place;

	if (find_name(list, name, &place))
		return 0;
	if (count == RP_HOSTS_MAX)
		return refuse_too_many(reading);
	added = rp_list_add(&list->names);
	if (!added)
		return rp_fail(reading->err, ENOMEM,
			       "There is no memory for the list of hosts. Free some.");
	strlcpy(added->text, name, sizeof(added->text));
	added->line = reading->line;
	memmove(list->by_name + place + 1, list->by_name + place,
		(count - place) * sizeof(*list->by_name));
	list->by_name[place] = (uint16_t)count;
	return 0;
}

struct range {
	unsigned long first, last;
	int width; /* as in 01-16, the first number sets it */
};

/* Returns the end of the number, or NULL. */
static const char *read_number(const char *text, unsigned long *number)
{
	size_t digits = strspn(text, DIGITS);

	if (digits == 0 || digits > RANGE_DIGITS_MAX)
		return NULL;
	*number = strtoul(text, NULL, 10);
	return text + digits;
}

/* Returns the comma or the bracket that ends the range, or NULL. */
static const char *read_range(const char *text, struct range *range)
{
	const char *end = read_number(text, &range->first);

	if (!end)
		return NULL;
	range->width = (int)(end - text);
	range->last = range->first;
	if (*end == '-')
		end = read_number(end + 1, &range->last);
	if (!end || range->last < range->first || (*end != ',' && *end != ']'))
		return NULL;
	return end;
}

static int refuse_long_name(struct reading *reading)
{
	return rp_fail(reading->err, EINVAL,
		       "'%s' is too long for a host name, which has at most %d characters.",
		       rp_phrase_quote(reading->word).s, RP_HOST_NAME_BYTES - 1);
}

static int refuse_range(struct reading *reading)
{
	return rp_fail(reading->err, EINVAL,
		       "'%s' has a bad range. Write rising numbers, as in node[01-16,20].",
		       rp_phrase_quote(reading->word).s);
}

static int refuse_repeats(struct reading *reading)
{
	return rp_fail(reading->err, E2BIG,
		       "With '%s', the ranges have more than %d numbers in all, which is the "
		       "limit. Name each host only once.",
		       rp_phrase_quote(reading->word).s, RANGE_NUMBERS_MAX);
}

/* Adds every name that begins with @start and goes on as @rest says. Each level lengthens it. */
/* NOLINTNEXTLINE(misc-no-recursion) */
static int expand(struct reading *reading, const char *start, const char *rest)
{
	int plain = (int)strcspn(rest, "[]");
	const char *at = rest + plain;
	const char *close = strchr(at, ']');
	char name[RP_HOST_NAME_BYTES];
	struct range range;

	if (snprintf(name, sizeof(name), "%s%.*s", start, plain, rest) >= (int)sizeof(name))
		return refuse_long_name(reading);
	if (!*at)
		return add_name(reading, name);
	if (*at != '[' || !close)
		return refuse_range(reading);
	while (at != close) {
		at = read_range(at + 1, &range);
		if (!at)
			return refuse_range(reading);
		for (unsigned long number = range.first; number <= range.last; number++) {
			struct rp_phrase longer = rp_phrase("%s%0*lu", name, range.width, number);
			int result;

			reading->list->range_numbers++;
			if (reading->list->range_numbers > RANGE_NUMBERS_MAX)
				return refuse_repeats(reading);
			result = expand(reading, longer.s, close + 1);
			if (result)
				return result;
		}
	}
	return 0;
}

/* MPICH writes "node1:8". An IPv6 address has more than one colon. */
static void cut_slot_count(char *word)
{
	char *colon = strchr(word, ':');

	if (colon && colon != word && colon[1] && !colon[1 + strspn(colon + 1, DIGITS)])
		*colon = '\0';
}

static int add_word(struct reading *reading, char *word, bool is_first)
{
	reading->word = word;
	if (strchr(word, '=') && !is_first) /* a setting, such as slots=8 */
		return 0;
	for (const char *c = word; *c; c++)
		if (!isascii(*c) || !isgraph(*c))
			return rp_fail(reading->err, EINVAL,
				       "'%s' has a control character, or one that is not plain "
				       "ASCII. Type it again.",
				       rp_phrase_quote(word).s);
	cut_slot_count(word);
	return expand(reading, "", word);
}

/* A comma within brackets belongs to the word. */
static size_t word_length(const char *text)
{
	bool in_brackets = false;
	size_t length = 0;

	for (; text[length] && text[length] != '#'; length++) {
		bool is_in_range = in_brackets && text[length] == ',';

		if (strchr(SEPARATORS, text[length]) && !is_in_range)
			break;
		if (text[length] == '[' || text[length] == ']')
			in_brackets = text[length] == '[';
	}
	return length;
}

int rp_host_list_add(struct rp_host_list *list, const char *text, unsigned int line,
		     struct rp_error *err)
{
	struct reading reading = { .list = list, .word = text, .line = line, .err = err };
	bool is_first = true;
	int result = 0;

	text += strspn(text, SEPARATORS);
	while (!result && *text && *text != '#') {
		size_t length = word_length(text);
		char word[WORD_BYTES];

		if (length >= sizeof(word)) {
			reading.word = text;
			return refuse_long_name(&reading);
		}
		memcpy(word, text, length);
		word[length] = '\0';
		result = add_word(&reading, word, is_first);
		is_first = false;
		text += length;
		text += strspn(text, SEPARATORS);
	}
	return result;
}

static int add_lines(struct rp_host_list *list, char *text, const char *file_name,
		     struct rp_error *err)
{
	struct rp_error why;

	if (strncmp(text, UTF8_BOM, strlen(UTF8_BOM)) == 0)
		text += strlen(UTF8_BOM);
	for (unsigned int line = 1; *text; line++) {
		char *end = text + strcspn(text, "\r\n");
		char *next = end;

		if (*next == '\r')
			next++;
		if (*next == '\n')
			next++;
		*end = '\0';
		if (rp_host_list_add(list, text, line, &why))
			return rp_fail(err, EINVAL, "%.120s:%u: %.370s", file_name, line, why.text);
		text = next;
	}
	return 0;
}

static int read_text(FILE *file, char *text, const char *file_name, struct rp_error *err)
{
	size_t bytes = fread(text, 1, RP_HOSTS_FILE_BYTES_MAX + 1, file);

	if (ferror(file))
		return rp_fail(err, EIO, "%.200s cannot be read: %s. Check the path.", file_name,
			       strerror(errno));
	if (memchr(text, '\0', bytes))
		return rp_fail(err, EINVAL,
			       "%.200s has zero bytes, so it is UTF-16 or not text at all. Save it "
			       "as UTF-8.",
			       file_name);
	if (bytes > RP_HOSTS_FILE_BYTES_MAX)
		return rp_fail(err, E2BIG,
			       "%.200s is larger than %s, which is the limit for a hosts file. "
			       "Check the path.",
			       file_name, rp_phrase_bytes(RP_HOSTS_FILE_BYTES_MAX).s);
	text[bytes] = '\0';
	return 0;
}

int rp_host_list_read(struct rp_host_list *list, FILE *file, const char *file_name,
		      struct rp_error *err)
{
	char *text = malloc(RP_HOSTS_FILE_BYTES_MAX + 1);
	int result;

	if (!text)
		return rp_fail(err, ENOMEM, "There is no memory to read %.200s. Free some.",
			       file_name);
	result = read_text(file, text, file_name, err);
	if (!result)
		result = add_lines(list, text, file_name, err);
	free(text);
	return result;
}
