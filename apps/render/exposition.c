#include "render/exposition.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define FIRST_CAPACITY (16 << 10)

void exposition_label(struct exposition_labels *labels, const char *name, const char *value)
{
	size_t most_bytes = strlen(name) + 2 * strlen(value) + sizeof(",=\"\"");
	char *at = labels->text + labels->bytes;

	if (most_bytes > sizeof(labels->text) - labels->bytes)
		return;
	if (labels->bytes)
		*at++ = ',';
	at = stpcpy(at, name);
	at = stpcpy(at, "=\"");
	for (; *value; value++) {
		if (*value == '\n')
			at = stpcpy(at, "\\n");
		else if (*value == '\\')
			at = stpcpy(at, "\\\\");
		else if (*value == '"')
			at = stpcpy(at, "\\\"");
		else
			*at++ = *value;
	}
	*at++ = '"';
	labels->bytes = (size_t)(at - labels->text);
}

static bool make_room(struct exposition *out, size_t bytes)
{
	size_t capacity;
	char *text;

	if (bytes <= out->capacity - out->bytes)
		return true;
	capacity = rp_max(FIRST_CAPACITY, 2 * (out->bytes + bytes));
	text = realloc(out->text, capacity);
	if (!text)
		return false;
	out->text = text;
	out->capacity = capacity;
	return true;
}

static void put_bytes(struct exposition *out, const char *text, size_t bytes)
{
	if (out->lacks_memory || !make_room(out, bytes)) {
		out->lacks_memory = true;
		return;
	}
	memcpy(out->text + out->bytes, text, bytes);
	out->bytes += bytes;
}

static void put(struct exposition *out, const char *text)
{
	put_bytes(out, text, strlen(text));
}

static void put_comment(struct exposition *out, const char *start, const char *name,
			const char *text)
{
	put(out, start);
	put(out, name);
	put(out, " ");
	put(out, text);
	put(out, "\n");
}

void exposition_family(struct exposition *out, const char *name, const char *type, const char *help)
{
	put_comment(out, "# HELP ", name, help);
	put_comment(out, "# TYPE ", name, type);
}

static void put_sample(struct exposition *out, const char *name,
		       const struct exposition_labels *labels, const char *value)
{
	put(out, name);
	if (labels) {
		put(out, "{");
		put_bytes(out, labels->text, labels->bytes);
		put(out, "}");
	}
	put(out, " ");
	put(out, value);
	put(out, "\n");
}

/* snprintf() would take most of the time of a scrape. */
void exposition_count(struct exposition *out, const char *name,
		      const struct exposition_labels *labels, uint64_t value)
{
	char digits[sizeof("18446744073709551615")] = "";
	char *first = &digits[sizeof(digits) - 1];

	do {
		*--first = (char)('0' + value % 10);
		value /= 10;
	} while (value);
	put_sample(out, name, labels, first);
}

void exposition_seconds(struct exposition *out, const char *name,
			const struct exposition_labels *labels, double seconds)
{
	char number[32];

	snprintf(number, sizeof(number), "%.15g", seconds);
	put_sample(out, name, labels, number);
}
