/*
 * A saved result of fabric: loaded, and shown as text and as a page. Changed bytes seldom leave a
 * valid document, so the input may end in a zero byte and edits, which change its values.
 */
#include <sys/mman.h>
#include <unistd.h>

#include "base/phrase.h"
#include "fuzz.h"
#include "host/text_file.h"
#include "render/fabric.h"

/* It must reach the page only in its escaped form. */
#define MARKUP "<fuzz a=\"'&"

struct edit {
	uint8_t place[2], choice;
};

struct values {
	RP_LIST(json_t *) list;
};

/* NOLINTNEXTLINE(misc-no-recursion) */
static void collect(json_t *value, struct values *values)
{
	json_t **kept = rp_list_add(&values->list); /* NOLINT(bugprone-sizeof-expression) */
	const char *key;
	json_t *member;
	size_t index;

	require(kept);
	*kept = json_incref(value);
	json_array_foreach(value, index, member)
		collect(member, values);
	json_object_foreach(value, key, member) collect(member, values);
}

static void change(json_t *value, uint8_t choice)
{
	static const json_int_t large[] = { 255, 65536, INT32_MAX, UINT32_MAX, INT64_MAX };
	static const char *const texts[] = { "", MARKUP, "ok", "wire", "\033[2J", "\xc3\xa9" };
	void *member = json_object_iter(value);

	if (json_is_integer(value) && choice >= 128)
		json_integer_set(value, large[choice % RP_COUNT(large)]);
	else if (json_is_integer(value))
		json_integer_set(value, choice % 20);
	else if (json_is_real(value))
		json_real_set(value, choice * choice);
	else if (json_is_string(value))
		json_string_set(value, texts[choice % RP_COUNT(texts)]);
	else if (json_is_array(value) && choice >= 192)
		json_array_clear(value);
	else if (json_is_array(value))
		json_array_append(value, json_array_get(value, choice % 4));
	for (size_t i = 0; member && i < choice % json_object_size(value); i++)
		member = json_object_iter_next(value, member);
	if (json_is_boolean(json_object_iter_value(member)))
		json_object_iter_set_new(value, member, json_boolean(choice >= 128));
	else if (member)
		json_object_iter_set_new(value, member, json_null());
}

static void write_edited(int file, json_t *document, const struct edit *edits, size_t count)
{
	struct values values = { 0 };
	char *text;

	collect(document, &values);
	for (size_t i = 0; i < count; i++) {
		size_t place = edits[i].place[0] * 256u + edits[i].place[1];

		change(values.list.at[place % values.list.count], edits[i].choice);
	}
	text = json_dumps(document, JSON_COMPACT);
	require(text && dprintf(file, "%s", text) > 0);
	free(text);
	RP_EACH(value, values.list)
		json_decref(*value);
	rp_list_free(&values.list.any);
}

static void write_input(int file, const uint8_t *data, size_t size)
{
	const uint8_t *zero = memchr(data, 0, size);
	json_t *document = NULL;

	if (zero)
		document = json_loadb((const char *)data, (size_t)(zero - data), 0, NULL);
	if (document)
		write_edited(file, document, (const struct edit *)(zero + 1),
			     (size_t)(data + size - zero - 1) / sizeof(struct edit));
	else
		require(write(file, data, size) == (ssize_t)size);
	json_decref(document);
}

size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t room);
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t room, unsigned int seed);

/* Three changes of four go to the edits, though they are a small part of the input. */
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t room, unsigned int seed)
{
	size_t kept = strnlen((const char *)data, size) + 1;

	if (seed % 4 == 0 || kept >= size || size > room)
		kept = 0;
	return kept + LLVMFuzzerMutate(data + kept, size - kept, room - kept);
}

static void check_text(const json_t *document)
{
	char *text = NULL;
	size_t bytes = 0;
	FILE *out = open_memstream(&text, &bytes);

	require(out);
	fabric_print(out, document);
	fclose(out);
	require(bytes > 0);
	require_tidy_lines(text);
	free(text);
}

static void check_page(const json_t *document)
{
	int file = memfd_create("page", 0);
	struct rp_phrase path = rp_phrase("/proc/self/fd/%d", file);
	uint8_t *page;
	size_t bytes;

	require(file >= 0 && fabric_write_html(document, path.s) == 0);
	require(rp_text_file_read(path.s, INT32_MAX, &page, &bytes) == 0);
	require(!memmem(page, bytes, "<fuzz", strlen("<fuzz")) && !memchr(page, '\033', bytes));
	free(page);
	close(file);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	int file = memfd_create("result", 0);
	struct rp_error err;
	json_t *document;

	require(file >= 0);
	write_input(file, data, size);
	document = fabric_load(rp_phrase("/proc/self/fd/%d", file).s, &err);
	close(file);
	if (!document) {
		require_printable(err.text, strlen(err.text));
		return 0;
	}
	check_text(document);
	check_page(document);
	json_decref(document);
	return 0;
}
