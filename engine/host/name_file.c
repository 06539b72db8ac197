#include "host/name_file.h"

#include <stdlib.h>
#include <string.h>

#include "base/phrase.h"
#include "host/text_file.h"

#define SEPARATORS " \t\f\v,;" /* a spreadsheet saves commas or semicolons */
#define CELL_ENDS  "\t,;"
#define EXAMPLE	   "'10.0.0.1 spine1'"

/* Editors and web pages leave these unseen: a BOM, two no-break spaces and a zero-width one. */
static const char *const blanks[] = { "\xef\xbb\xbf", "\xc2\xa0", "\xe2\x80\xaf", "\xe2\x80\x8b" };

static void replace_blanks(char *text)
{
	const char *const *blank;

	for (; *text; text++) {
		if ((uint8_t)*text < 0x80)
			continue;
		RP_FOR_EACH(blank, blanks)
			if (strncmp(text, *blank, strlen(*blank)) == 0)
				memset(text, ' ', strlen(*blank));
	}
}

/* Cuts the next word out of *@rest. It is empty at the end of the line. */
static char *take_word(char **rest, const char *ends)
{
	char *word = *rest + strspn(*rest, SEPARATORS);
	char *end;

	if (*word == '"') {
		ends = "\"";
		word++;
		word += strspn(word, " ");
	}
	end = word + strcspn(word, ends);
	*rest = end;
	if (*end)
		*rest = end + 1;
	while (end > word && end[-1] == ' ')
		end--;
	*end = '\0';
	return word;
}

/* It may have a zone or a prefix length, as in fe80::1%eth0 and 10.0.0.1/31. */
static bool parse_address(const char *word, struct rp_gid *address)
{
	char bare[64];
	size_t bytes = strcspn(word, "%/");

	if (bytes >= sizeof(bare))
		return false;
	memcpy(bare, word, bytes);
	bare[bytes] = '\0';
	return rp_gid_parse(bare, address);
}

static int refuse_address(const char *word, const char *next_word, struct rp_error *err)
{
	struct rp_gid address;

	if (parse_address(next_word, &address))
		return rp_fail(
			err, EINVAL,
			"'%.100s' stands before the address. Put the address first, as in " EXAMPLE
			".",
			rp_phrase_quote(word).s);
	return rp_fail(err, EINVAL,
		       "'%.100s' is not an IPv4 or IPv6 address. Write the line like " EXAMPLE
		       ", or begin it with # to leave it out.",
		       rp_phrase_quote(word).s);
}

/* A spreadsheet does not put quotes around a name with spaces. */
static const char *name_ends(const char *line)
{
	const char *address = line + strspn(line, SEPARATORS);
	char separator = address[strcspn(address, SEPARATORS)];

	if (separator == ',' || separator == ';')
		return CELL_ENDS;
	return SEPARATORS;
}

static int add_line(struct rp_name_file *file, char *line, struct rp_error *err)
{
	struct rp_name_entry *entry;
	struct rp_gid address;
	const char *first;
	const char *name;
	const char *ends;

	line[strcspn(line, "#")] = '\0';
	ends = name_ends(line);
	first = take_word(&line, SEPARATORS);
	name = take_word(&line, ends);
	if (!*first && !*name)
		return 0;
	if (!parse_address(first, &address))
		return refuse_address(first, name, err);
	if (!*name) /* /etc/hosts may have such a line */
		return 0;
	entry = rp_list_add(&file->entries);
	if (!entry)
		return rp_fail(err, ENOMEM, "There is no memory for the names. Free some.");
	entry->address = address;
	entry->name = name;
	return 0;
}

static int add_lines(struct rp_name_file *file, const char *path, struct rp_error *err)
{
	char *text = file->text;
	struct rp_error why;

	for (unsigned int line = 1; *text; line++) {
		char *end = text + strcspn(text, "\r\n");
		char *next = end;
		int result;

		if (*next == '\r')
			next++;
		if (*next == '\n')
			next++;
		*end = '\0';
		result = add_line(file, text, &why);
		if (result)
			return rp_fail(err, -result, "%.200s:%u: %.290s", path, line, why.text);
		text = next;
	}
	if (!file->entries.count)
		return rp_fail(err, EINVAL,
			       "%.200s has no names. Give it a line like " EXAMPLE
			       " for each router.",
			       path);
	return 0;
}

static int compare_addresses(const void *a, const void *b)
{
	const struct rp_name_entry *left = a;
	const struct rp_name_entry *right = b;

	return memcmp(&left->address, &right->address, sizeof(left->address));
}

/* The names lie in the text, so their places give the order of the lines. */
static int compare_entries(const void *a, const void *b)
{
	const struct rp_name_entry *left = a;
	const struct rp_name_entry *right = b;
	int order = compare_addresses(a, b);

	if (order)
		return order;
	return (left->name > right->name) - (left->name < right->name);
}

static void sort_and_drop_repeats(struct rp_name_file *file)
{
	struct rp_name_entry *entries = file->entries.at;
	size_t kept = 1;

	qsort(entries, file->entries.count, sizeof(*entries), compare_entries);
	for (size_t i = 1; i < file->entries.count; i++)
		if (!rp_gid_equal(&entries[i].address, &entries[kept - 1].address))
			entries[kept++] = entries[i];
	file->entries.count = kept;
}

static int refuse_memory(const char *path, struct rp_error *err)
{
	return rp_fail(err, ENOMEM, "There is no memory to read %.200s. Free some.", path);
}

int rp_name_file_parse(struct rp_name_file *file, const uint8_t *text, size_t bytes,
		       const char *path, struct rp_error *err)
{
	int result;

	*file = (struct rp_name_file){ 0 };
	if (memchr(text, '\0', bytes))
		return rp_fail(err, EINVAL,
			       "%.200s has zero bytes, so it is UTF-16 or not text at all. Save it "
			       "as UTF-8.",
			       path);
	file->text = calloc(1, bytes + 1);
	if (!file->text)
		return refuse_memory(path, err);
	memcpy(file->text, text, bytes);
	replace_blanks(file->text);
	result = add_lines(file, path, err);
	if (result) {
		rp_name_file_free(file);
		return result;
	}
	sort_and_drop_repeats(file);
	return 0;
}

int rp_name_file_read(struct rp_name_file *file, const char *path, struct rp_error *err)
{
	uint8_t *text;
	size_t bytes;
	int result = rp_text_file_read(path, RP_NAME_FILE_BYTES_MAX, &text, &bytes);

	if (strcmp(path, "-") == 0)
		path = "stdin";
	if (result == -EFBIG)
		return rp_fail(err, E2BIG,
			       "%.200s is larger than %s, which is the limit for a file of names. "
			       "Keep only the lines of the routers.",
			       path, rp_phrase_bytes(RP_NAME_FILE_BYTES_MAX).s);
	if (result == -ENOMEM)
		return refuse_memory(path, err);
	if (result)
		return rp_fail(err, -result, "%.200s cannot be read: %s. Check the path.", path,
			       strerror(-result));
	result = rp_name_file_parse(file, text, bytes, path, err);
	free(text);
	return result;
}

const char *rp_name_file_find(const struct rp_name_file *file, const struct rp_gid *address)
{
	const struct rp_name_entry wanted = { .address = *address };
	const struct rp_name_entry *entry;

	if (!file->entries.count)
		return NULL;
	entry = bsearch(&wanted, file->entries.at, file->entries.count, sizeof(wanted),
			compare_addresses);
	if (!entry)
		return NULL;
	return entry->name;
}

void rp_name_file_free(struct rp_name_file *file)
{
	rp_list_free(&file->entries.any);
	free(file->text);
	file->text = NULL;
}
