#include "render/saved_json.h"

#include <ctype.h>
#include <iconv.h>
#include <setjmp.h>
#include <stdlib.h>
#include <string.h>

#include "base/utf8.h"
#include "host/text_file.h"

/* A result of fabric for 16,384 NICs has about 30 MiB and 1.5 million values, of up to 250 bytes
 * each. */
#define BYTES_MAX  (UINT64_C(128) << 20)
#define VALUES_MAX 4000000
#define DEPTH_MAX  16

#define QUOTED_BYTES 24
#define UTF8_BOM     "\xef\xbb\xbf"

struct file {
	const char *name;
	const struct saved_advice *advice;
};

struct text {
	uint8_t *at;
	size_t bytes;
};

static int refuse_memory(const char *name, struct rp_error *err)
{
	return rp_fail(err, ENOMEM,
		       "There is not enough memory to read %s. Free some and try again.", name);
}

static int refuse_depth(const char *name, const struct saved_advice *advice, struct rp_error *err)
{
	return rp_fail(err, EINVAL, "%s is nested more than %d deep. %s", name, DEPTH_MAX,
		       advice->save_again);
}

static int read_file(const char *path, const struct file *file, struct text *text,
		     struct rp_error *err)
{
	int result = rp_text_file_read(path, BYTES_MAX, &text->at, &text->bytes);

	if (result == -EFBIG)
		return rp_fail(err, EFBIG,
			       "%s has more than %s, which is the limit for a result. %s",
			       file->name, rp_phrase_bytes(BYTES_MAX).s, file->advice->save_again);
	if (result == -ENOMEM)
		return refuse_memory(file->name, err);
	if (result)
		return rp_fail(err, -result, "Cannot read %s: %s. Give %s the path of a result.",
			       file->name, strerror(-result), file->advice->option);
	return 0;
}

/* PowerShell's '>' writes it. */
static bool is_utf16(const struct text *text)
{
	return text->bytes >= 2 &&
	       (!memcmp(text->at, "\xff\xfe", 2) || !memcmp(text->at, "\xfe\xff", 2));
}

static int convert_utf16(const struct file *file, struct text *text, struct rp_error *err)
{
	iconv_t converter = iconv_open("UTF-8", "UTF-16");
	size_t room = text->bytes / 2 * 3, left = room;
	char *in = (char *)text->at, *converted, *out;
	size_t result = (size_t)-1;

	if ((intptr_t)converter == -1)
		return rp_fail(err, EINVAL, "%s is in UTF-16. Save it as UTF-8.", file->name);
	converted = malloc(room);
	out = converted;
	if (converted)
		result = iconv(converter, &in, &text->bytes, &out, &left);
	iconv_close(converter);
	free(text->at);
	*text = (struct text){ (uint8_t *)converted, room - left };
	if (!converted)
		return refuse_memory(file->name, err);
	if (result == (size_t)-1)
		return rp_fail(err, EINVAL, "%s begins like UTF-16, but cannot be read as that. %s",
			       file->name, file->advice->save_again);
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

static void refuse_syntax(const struct file *file, const struct text *text,
			  const json_error_t *error, struct rp_error *err)
{
	const uint8_t *end = text->at + text->bytes;
	const uint8_t *first = skip_spaces(text->at, end);
	enum json_error_code code = json_error_code(error);

	if (first == end)
		rp_error_set(err, "%s is empty. %s %s", file->name, file->advice->if_empty,
			     file->advice->save_again);
	else if (code == json_error_stack_overflow)
		refuse_depth(file->name, file->advice, err);
	else if (memchr(text->at, 0, text->bytes))
		rp_error_set(
			err,
			"%s has zero bytes, so it is compressed or not UTF-8 text. Unpack it, or "
			"save it as UTF-8.",
			file->name);
	else if (*first != '{')
		rp_error_set(err, "%s begins with '%s', and not with the '{' of JSON. %s %s",
			     file->name, first_line(first, end).s, file->advice->save_again,
			     file->advice->if_mixed);
	else if (code == json_error_end_of_input_expected)
		rp_error_set(err, "%s:%d:%d: More text follows the result. Remove it.", file->name,
			     error->line, error->column);
	else if (is_cut_short(text, error))
		rp_error_set(err, "%s is cut short at line %d. Copy the whole file, or %s.",
			     file->name, error->line, file->advice->repeat);
	else
		rp_error_set(err, "%s:%d:%d: This is not JSON (%s). %s", file->name, error->line,
			     error->column, rp_phrase_quote(error->text).s,
			     file->advice->save_again);
}

static jmp_buf on_lack_of_memory;

static void *allocate_or_jump(size_t bytes)
{
	void *memory = malloc(bytes);

	if (!memory)
		longjmp(on_lack_of_memory, 1);
	return memory;
}

/*
 * When an allocation fails, jansson's parser blames the syntax, or goes on with a part of the token
 * and may then abort. So it is left at once, and what it has built by then stays allocated.
 */
static json_t *load_or_refuse(const struct file *file, const struct text *text,
			      struct rp_error *err)
{
	json_error_t error;
	json_t *document;

	if (setjmp(on_lack_of_memory)) {
		json_set_alloc_funcs(malloc, free);
		refuse_memory(file->name, err);
		return NULL;
	}
	json_set_alloc_funcs(allocate_or_jump, free);
	document = json_loadb((const char *)text->at, text->bytes, JSON_REJECT_DUPLICATES, &error);
	json_set_alloc_funcs(malloc, free);
	if (!document)
		refuse_syntax(file, text, &error, err);
	return document;
}

static json_t *parse(const struct file *file, struct text text, struct rp_error *err)
{
	if (text.bytes >= strlen(UTF8_BOM) && !memcmp(text.at, UTF8_BOM, strlen(UTF8_BOM))) {
		text.at += strlen(UTF8_BOM);
		text.bytes -= strlen(UTF8_BOM);
	}
	if (count_values(&text) > VALUES_MAX) {
		rp_error_set(err, "%s has more than %d values, which is the limit for a result. %s",
			     file->name, VALUES_MAX, file->advice->save_again);
		return NULL;
	}
	return load_or_refuse(file, &text, err);
}

static int tidy_string(json_t *string)
{
	char *text = strdup(json_string_value(string));
	int result = 0;

	if (!text)
		return -ENOMEM;
	rp_utf8_tidy(text);
	if (strcmp(text, json_string_value(string)) != 0 && json_string_set(string, text) != 0)
		result = -ENOMEM;
	free(text);
	return result;
}

static bool is_tidy_key(const char *key)
{
	return !strcmp(key, rp_phrase_quote(key).s);
}

/* A document may be printed again, so this covers the keys that we do not know too. */
/* NOLINTNEXTLINE(misc-no-recursion) */
static int tidy_all(json_t *value, unsigned int depth)
{
	const char *key;
	json_t *member;
	void *next;
	size_t index;
	int result;

	if (json_is_string(value))
		return tidy_string(value);
	if (depth > DEPTH_MAX)
		return -E2BIG;
	json_array_foreach(value, index, member) {
		result = tidy_all(member, depth + 1);
		if (result)
			return result;
	}
	json_object_foreach_safe(value, next, key, member)
	{
		if (!is_tidy_key(key)) {
			json_object_del(value, key);
			continue;
		}
		result = tidy_all(member, depth + 1);
		if (result)
			return result;
	}
	return 0;
}

int saved_json_tidy(json_t *document, const char *name, const struct saved_advice *advice,
		    struct rp_error *err)
{
	int result = tidy_all(document, 0);

	if (result == -ENOMEM)
		return refuse_memory(name, err);
	if (result)
		return refuse_depth(name, advice, err);
	return 0;
}

struct rp_phrase saved_json_name(const char *path)
{
	struct rp_phrase name = rp_phrase("%.200s", path);

	if (!strcmp(path, "-"))
		name = rp_phrase("stdin");
	rp_utf8_tidy(name.s);
	return name;
}

json_t *saved_json_load(const char *path, const struct saved_advice *advice, struct rp_error *err)
{
	struct rp_phrase name = saved_json_name(path);
	const struct file file = { name.s, advice };
	json_t *document = NULL;
	struct text text;

	if (read_file(path, &file, &text, err))
		return NULL;
	if (!is_utf16(&text) || !convert_utf16(&file, &text, err))
		document = parse(&file, text, err);
	free(text.at);
	return document;
}
