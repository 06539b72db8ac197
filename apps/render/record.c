#include "render/record.h"

#include <ctype.h>
#include <limits.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "render/schema.h"

#define PLAIN_PUNCTUATION "%+,-./:=@_"

static struct {
	time_t time;
	int argc;
	char *const *argv;
} start;

void record_begin(int argc, char *const *argv)
{
	start.time = time(NULL);
	start.argc = argc;
	start.argv = argv;
}

static bool is_plain(const char *word)
{
	for (const char *c = word; *c; c++)
		if (!isalnum((unsigned char)*c) && !strchr(PLAIN_PUNCTUATION, *c))
			return false;
	return word[0] != '\0';
}

static bool fits_single_quotes(const char *word)
{
	for (const char *c = word; *c; c++)
		if (!isprint((unsigned char)*c) || *c == '\'')
			return false;
	return true;
}

/* An argument may hold any bytes, and JSON only text, so the last form spells them out. */
static void print_word(FILE *out, const char *word)
{
	if (is_plain(word)) {
		fputs(word, out);
	} else if (fits_single_quotes(word)) {
		fprintf(out, "'%s'", word);
	} else {
		fputs("$'", out);
		for (const unsigned char *c = (const unsigned char *)word; *c; c++) {
			if (isprint(*c) && *c != '\'' && *c != '\\')
				fputc(*c, out);
			else
				fprintf(out, "\\%03o", *c);
		}
		fputc('\'', out);
	}
}

/* An option may be abbreviated. @options ends with NULL. */
static bool is_among(const char *word, size_t name_bytes, const char *const *options)
{
	for (; *options; options++)
		if (name_bytes > strlen("--") && !strncmp(word, *options, name_bytes))
			return true;
	return false;
}

void record_print_arguments(FILE *out, const char *const *options)
{
	for (int i = 1; i < start.argc; i++) {
		const char *word = start.argv[i];
		size_t name_bytes = strcspn(word, "=");

		if (!is_among(word, name_bytes, options)) {
			fputc(' ', out);
			print_word(out, word);
		} else if (!word[name_bytes]) {
			i++; /* its value */
		}
	}
}

static json_t *command_line(void)
{
	char *text = NULL;
	size_t bytes = 0;
	FILE *out = open_memstream(&text, &bytes);
	json_t *line;

	if (!out)
		return NULL;
	for (int i = 0; i < start.argc; i++) {
		if (i > 0)
			fputc(' ', out);
		print_word(out, start.argv[i]);
	}
	fclose(out);
	line = json_string(text);
	free(text);
	return line;
}

json_t *json_document(const char *command)
{
	char started_at[sizeof("2000-01-01T00:00:00Z")] = "";
	char host[HOST_NAME_MAX + 1] = "";
	struct tm utc;

	if (gmtime_r(&start.time, &utc))
		strftime(started_at, sizeof(started_at), "%Y-%m-%dT%H:%M:%SZ", &utc);
	gethostname(host, sizeof(host));
	return json_pack("{si ss ss so? ss so?}", "schema", JSON_SCHEMA, "command", command,
			 "started_at", started_at, "host", json_string(host), "version",
			 RDMAPKT_VERSION, "command_line", command_line());
}
