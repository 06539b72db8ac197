/* Text and numbers within the page of fabric. */
#include <inttypes.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include "base/utf8.h"
#include "render/fabric_html.h"
#include "render/trace_routes.h"

static void print_escaped(FILE *out, const char *text)
{
	while (*text) {
		size_t plain = strcspn(text, "<>&'\"");

		fwrite(text, 1, plain, out);
		text += plain;
		if (*text)
			fprintf(out, "&#%d;", *text++);
	}
}

RP_PRINTF(2, 0) static void print_text(struct page *page, const char *format, va_list args)
{
	char *text;

	if (vasprintf(&text, format, args) < 0) {
		page->lacks_memory = true;
		return;
	}
	rp_utf8_tidy(text);
	print_escaped(page->out, text);
	free(text);
}

void html_text(struct page *page, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	print_text(page, format, args);
	va_end(args);
}

void html_element(struct page *page, const char *tag, const char *format, ...)
{
	va_list args;

	fprintf(page->out, "<%s>", tag);
	va_start(args, format);
	print_text(page, format, args);
	va_end(args);
	fprintf(page->out, "</%.*s>", (int)strcspn(tag, " "), tag);
}

void html_open_section(struct page *page, const char *id, const char *heading)
{
	fprintf(page->out, "<section id='%s'><h2>%s</h2>\n", id, heading);
}

void html_open_table(struct page *page, const char *headings)
{
	fputs("<table><thead><tr>", page->out);
	for (bool has_more = true; has_more;) {
		const char *tag = "th";
		size_t bytes;

		if (*headings == '>') {
			tag = "th class='n'";
			headings++;
		}
		bytes = strcspn(headings, "|");
		html_element(page, tag, "%.*s", (int)bytes, headings);
		has_more = headings[bytes] == '|';
		headings += bytes + 1;
	}
	fputs("</tr></thead><tbody>\n", page->out);
}

void html_close_table(struct page *page)
{
	fputs("</tbody></table>\n", page->out);
}

void html_badge(struct page *page, size_t finding)
{
	if (finding != NO_ITEM)
		fprintf(page->out, "<a class='badge' href='#finding-%zu'>%zu</a>", finding + 1,
			finding + 1);
}

void html_nic_list(struct page *page, const json_t *indexes, size_t most)
{
	size_t count = json_array_size(indexes);

	for (size_t i = 0; i < rp_min(count, most); i++) {
		size_t nic = index_into(page->nics, json_array_get(indexes, i));

		if (i)
			html_text(page, ", ");
		html_text(page, "%s", text_at(json_array_get(page->nics, nic), "label"));
	}
	if (count > most)
		html_text(page, " and %s more", html_number(count - most).s);
}

struct rp_phrase html_number(uint64_t number)
{
	struct rp_phrase groups = { 0 };

	for (; number >= 1000; number /= 1000)
		groups = rp_phrase(",%03" PRIu64 "%s", number % 1000, groups.s);
	return rp_phrase("%" PRIu64 "%s", number, groups.s);
}

struct rp_phrase html_count(uint64_t count, const char *noun)
{
	return rp_phrase("%s %s%s", html_number(count).s, noun, count == 1 ? "" : "s");
}

struct rp_phrase html_percent(uint64_t part, uint64_t whole)
{
	double percent = 100 * rp_ratio(part, whole);

	if (part && percent < 0.001)
		return rp_phrase("<0.001%%");
	if (part < whole && percent > 99)
		return rp_phrase(">99%%");
	if (percent < 10)
		return rp_phrase("%.2g%%", percent);
	return rp_phrase("%.0f%%", percent);
}

struct rp_phrase html_loss(const json_t *counts)
{
	uint64_t sent = count_at(counts, "sent");
	uint64_t lost = count_at(counts, "lost");

	if (!lost)
		return rp_phrase("0 of %s", html_number(sent).s);
	return rp_phrase("%s of %s (%s)", html_number(lost).s, html_number(sent).s,
			 html_percent(lost, sent).s);
}

/* Skips whole characters of @text, up to a width of @columns. */
static const char *skip_columns(const char *text, size_t columns)
{
	for (; *text && byte_columns((uint8_t)*text) <= columns; text++)
		columns -= byte_columns((uint8_t)*text);
	return text;
}

static struct rp_phrase without_middle(const char *text, size_t columns)
{
	size_t width = text_columns(text);
	size_t head_columns = (columns - 1) / 2;
	size_t tail_columns = columns - 1 - head_columns;
	const char *tail;

	if (width <= columns)
		return rp_phrase("%s", text);
	tail = skip_columns(text, width - tail_columns);
	if (text_columns(tail) > tail_columns)
		tail = skip_columns(tail, 2);
	return rp_phrase("%.*s\u2026%s", (int)(skip_columns(text, head_columns) - text), text,
			 tail);
}

size_t html_shared_start(const json_t *items)
{
	const char *first = text_at(json_array_get(items, 0), "label");
	size_t bytes = strlen(first);
	const json_t *item;
	size_t i;

	if (json_array_size(items) < 2)
		return 0;
	json_array_foreach(items, i, item) {
		const char *label = text_at(item, "label");
		size_t same = 0;

		while (same < bytes && label[same] == first[same])
			same++;
		bytes = same;
	}
	while (bytes && !strchr("-_.:", first[bytes - 1]))
		bytes--;
	return bytes;
}

struct rp_phrase html_shorten(const char *text, size_t shared_bytes, size_t columns)
{
	if (text_columns(text) <= columns || !shared_bytes)
		return without_middle(text, columns);
	text += strnlen(text, shared_bytes);
	return rp_phrase("\u2026%s", without_middle(text, columns - 1).s);
}

struct rp_phrase html_cause(const json_t *finding)
{
	if (!text_at(finding, "cause")[0])
		return rp_phrase("%s", text_at(finding, "layer"));
	return rp_phrase("%s/%s", text_at(finding, "layer"), text_at(finding, "cause"));
}
