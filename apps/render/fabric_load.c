/* Reads a saved result of fabric, and says what is wrong with a file that is not one. */
#include <ctype.h>
#include <iconv.h>
#include <stdlib.h>

#include "base/utf8.h"
#include "host/text_file.h"
#include "render/fabric_json.h"

/* A result of 16,384 NICs has about 30 MiB and 1.5 million values. Each takes up to 250 bytes. */
#define BYTES_MAX  (UINT64_C(128) << 20)
#define VALUES_MAX 4000000
#define DEPTH_MAX  16

#define QUOTED_BYTES 24
#define UTF8_BOM     "\xef\xbb\xbf"

struct text {
	uint8_t *at;
	size_t bytes;
};

static int read_file(const char *path, const char *name, struct text *text, struct rp_error *err)
{
	int result = rp_text_file_read(path, BYTES_MAX, &text->at, &text->bytes);

	if (result == -EFBIG)
		return rp_fail(err, EFBIG,
			       "%s has more than %s, which is the limit for a result. %s", name,
			       rp_phrase_bytes(BYTES_MAX).s, FABRIC_SAVE_AGAIN);
	if (result)
		return rp_fail(err, -result,
			       "Cannot read %s: %s. Give --from the path of a result.", name,
			       strerror(-result));
	return 0;
}

/* PowerShell's '>' writes it. */
static bool is_utf16(const struct text *text)
{
	return text->bytes >= 2 &&
	       (!memcmp(text->at, "\xff\xfe", 2) || !memcmp(text->at, "\xfe\xff", 2));
}

static int convert_utf16(const char *name, struct text *text, struct rp_error *err)
{
	iconv_t converter = iconv_open("UTF-8", "UTF-16");
	size_t room = text->bytes / 2 * 3, left = room;
	char *in = (char *)text->at, *converted, *out;
	size_t result = (size_t)-1;

	if ((intptr_t)converter == -1)
		return rp_fail(err, EINVAL, "%s is in UTF-16. Save it as UTF-8.", name);
	converted = malloc(room);
	out = converted;
	if (converted)
		result = iconv(converter, &in, &text->bytes, &out, &left);
	iconv_close(converter);
	free(text->at);
	*text = (struct text){ (uint8_t *)converted, room - left };
	if (result == (size_t)-1)
		return rp_fail(err, EINVAL, "%s begins like UTF-16, but cannot be read as that. %s",
			       name, FABRIC_SAVE_AGAIN);
	return 0;
}

/* jansson has no limit of its own. Commas within strings count too, but are few. */
static size_t count_values(const struct text *text)
{
	size_t count = 0;

	for (size_t i = 0; i < text->bytes; i++)
		if (text->at[i] == ',' || text->at[i] == '{' || text->at[i] == '[')
			count++;
	return count;
}

static const uint8_t *skip_spaces(const uint8_t *at, const uint8_t *end)
{
	while (at < end && isspace(*at))
		at++;
	return at;
}

/* jansson blames the token if the text ends within one. */
static bool is_cut_short(const struct text *text, const json_error_t *error)
{
	const uint8_t *end = text->at + text->bytes;
	const uint8_t *rest = text->at + rp_min((size_t)error->position, text->bytes);

	if (json_error_code(error) == json_error_premature_end_of_input)
		return true;
	return rest > text->at && rest[-1] != '}' && skip_spaces(rest, end) == end;
}

static struct rp_phrase first_line(const uint8_t *at, const uint8_t *end)
{
	struct rp_phrase line =
		rp_phrase("%.*s", (int)rp_min((size_t)(end - at), QUOTED_BYTES), at);

	line.s[strcspn(line.s, "\r\n")] = '\0';
	return rp_phrase_quote(line.s);
}

static void refuse_syntax(const char *name, const struct text *text, const json_error_t *error,
			  struct rp_error *err)
{
	const uint8_t *end = text->at + text->bytes;
	const uint8_t *first = skip_spaces(text->at, end);
	enum json_error_code code = json_error_code(error);

	if (first == end)
		rp_error_set(err, "%s is empty. Only rank 0 prints the result. %s", name,
			     FABRIC_SAVE_AGAIN);
	else if (code == json_error_out_of_memory)
		rp_error_set(err, "There is not enough memory to read %s. Free some and try again.",
			     name);
	else if (memchr(text->at, 0, text->bytes))
		rp_error_set(
			err,
			"%s has zero bytes, so it is compressed or not UTF-8 text. Unpack it, or "
			"save it as UTF-8.",
			name);
	else if (*first != '{')
		rp_error_set(
			err,
			"%s begins with '%s', and not with the '{' of JSON. %s Leave out stderr, "
			"and the launcher's labels.",
			name, first_line(first, end).s, FABRIC_SAVE_AGAIN);
	else if (code == json_error_end_of_input_expected)
		rp_error_set(err, "%s:%d:%d: More text follows the result. Remove it.", name,
			     error->line, error->column);
	else if (is_cut_short(text, error))
		rp_error_set(
			err,
			"%s is cut short at line %d. Copy the whole file, or repeat the check.",
			name, error->line);
	else
		rp_error_set(err, "%s:%d:%d: This is not JSON (%s). %s", name, error->line,
			     error->column, rp_phrase_quote(error->text).s, FABRIC_SAVE_AGAIN);
}

static json_t *parse(const char *name, struct text text, struct rp_error *err)
{
	json_error_t error;
	json_t *document;

	if (text.bytes >= strlen(UTF8_BOM) && !memcmp(text.at, UTF8_BOM, strlen(UTF8_BOM))) {
		text.at += strlen(UTF8_BOM);
		text.bytes -= strlen(UTF8_BOM);
	}
	if (count_values(&text) > VALUES_MAX) {
		rp_error_set(err, "%s has more than %d values, which is the limit for a result. %s",
			     name, VALUES_MAX, FABRIC_SAVE_AGAIN);
		return NULL;
	}
	document = json_loadb((const char *)text.at, text.bytes, JSON_REJECT_DUPLICATES, &error);
	if (!document)
		refuse_syntax(name, &text, &error, err);
	return document;
}

static int check_format(const json_t *document, const char *name, struct rp_error *err)
{
	const char *format = json_string_value(json_object_get(document, "format"));
	const char *command = json_string_value(json_object_get(document, "command"));
	json_int_t version = json_integer_value(json_object_get(document, "format_version"));

	if (!format && command && strcmp(command, "fabric") != 0)
		return rp_fail(err, EINVAL, "%s is a result of '%.40s', and not of fabric. %s",
			       name, rp_phrase_quote(command).s, FABRIC_SAVE_AGAIN);
	if (format && strcmp(format, FABRIC_FORMAT) != 0)
		return rp_fail(err, EINVAL, "%s has the format '%.40s', and not '%s'. %s", name,
			       rp_phrase_quote(format).s, FABRIC_FORMAT, FABRIC_SAVE_AGAIN);
	if (!format || version < 1)
		return rp_fail(
			err, EINVAL,
			"%s is not a result of fabric, which has a 'format' and a whole number "
			"as its 'format_version'. %s",
			name, FABRIC_SAVE_AGAIN);
	if (version > FABRIC_FORMAT_VERSION)
		return rp_fail(
			err, EINVAL,
			"%s has format version %lld, and this rdmapkt reads only version %d. "
			"Use a newer rdmapkt.",
			name, (long long)version, FABRIC_FORMAT_VERSION);
	return 0;
}

static bool tidy_string(json_t *string)
{
	char *text = strdup(json_string_value(string));
	bool is_done = text;

	if (text)
		rp_utf8_tidy(text);
	if (text && strcmp(text, json_string_value(string)) != 0)
		is_done = json_string_set(string, text) == 0;
	free(text);
	return is_done;
}

static bool is_tidy_key(const char *key)
{
	return !strcmp(key, rp_phrase_quote(key).s);
}

/* With --json the document is printed again, so this covers the keys that we do not know too. */
/* NOLINTNEXTLINE(misc-no-recursion) */
static bool tidy_all(json_t *value, unsigned int depth)
{
	const char *key;
	json_t *member;
	void *next;
	size_t index;

	if (json_is_string(value))
		return tidy_string(value);
	if (depth > DEPTH_MAX)
		return false;
	json_array_foreach(value, index, member)
		if (!tidy_all(member, depth + 1))
			return false;
	json_object_foreach_safe(value, next, key, member)
	{
		if (!is_tidy_key(key))
			json_object_del(value, key);
		else if (!tidy_all(member, depth + 1))
			return false;
	}
	return true;
}

static int check_document(json_t *document, const char *name, struct rp_error *err)
{
	int result = check_format(document, name, err);

	if (result)
		return result;
	if (!tidy_all(document, 0))
		return rp_fail(err, EINVAL, "%s is nested more than %d deep. %s", name, DEPTH_MAX,
			       FABRIC_SAVE_AGAIN);
	return fabric_check_keys(document, name, err);
}

json_t *fabric_load(const char *path, struct rp_error *err)
{
	struct rp_phrase name = rp_phrase("%.200s", path);
	json_t *document = NULL;
	struct text text;

	if (!strcmp(path, "-"))
		name = rp_phrase("stdin");
	rp_utf8_tidy(name.s);
	if (read_file(path, name.s, &text, err))
		return NULL;
	if (!is_utf16(&text) || !convert_utf16(name.s, &text, err))
		document = parse(name.s, text, err);
	free(text.at);
	if (document && check_document(document, name.s, err)) {
		json_decref(document);
		return NULL;
	}
	return document;
}
