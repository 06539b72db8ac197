/* The page of fabric: one file without scripts, which loads nothing. */
#include "render/fabric_html.h"

#include <errno.h>
#include <sodium.h>
#include <stdlib.h>
#include <string.h>

#include "host/text_file.h"
#include "render/fabric.h"

/* The policy allows the one style sheet by its hash, and nothing else. */
static void print_policy(FILE *out)
{
	uint8_t hash[crypto_hash_sha256_BYTES];
	char text[sodium_base64_ENCODED_LEN(sizeof(hash), sodium_base64_VARIANT_ORIGINAL)];

	crypto_hash_sha256(hash, (const uint8_t *)html_style, strlen(html_style));
	sodium_bin2base64(text, sizeof(text), hash, sizeof(hash), sodium_base64_VARIANT_ORIGINAL);
	fprintf(out,
		"<meta http-equiv='Content-Security-Policy' content=\"default-src 'none'; "
		"style-src 'sha256-%s'; base-uri 'none'; form-action 'none'\">\n",
		text);
}

static void print_head(struct page *page)
{
	const json_t *coverage = json_object_get(page->document, "coverage");

	fputs("<!DOCTYPE html>\n<html lang='en'><head><meta charset='utf-8'>\n", page->out);
	print_policy(page->out);
	fputs("<meta name='viewport' content='width=device-width,initial-scale=1'>\n", page->out);
	html_element(page, "title", "RoCE fabric check, %.10s: %s", text_at(coverage, "started_at"),
		     html_cause(json_object_get(page->document, "verdict")).s);
	fprintf(page->out, "\n<style>%s</style></head>\n", html_style);
}

static void print_header(struct page *page)
{
	const char *time = text_at(json_object_get(page->document, "coverage"), "started_at");
	const char *host = text_at(page->document, "host");

	fputs("<header><h1>RoCE fabric check</h1><p>", page->out);
	if (strlen(time) >= strlen("2000-01-01T00:00:00"))
		html_text(page, "%.10s %.8s UTC, ", time, time + strlen("2000-01-01T"));
	html_text(page, "rdmapkt %s", text_at(page->document, "version"));
	if (host[0])
		html_text(page, " on %s", host);
	fputs("</p><nav><a href='#topology'>Topology</a> <a href='#matrices'>Loss and latency</a> "
	      "<a href='#coverage'>Coverage</a> <a href='#differences'>Differences</a> "
	      "<a href='#nics'>NICs</a></nav></header>\n",
	      page->out);
}

static int compare_bad_links(const void *left, const void *right)
{
	const struct bad_link *a = left;
	const struct bad_link *b = right;

	if (a->finding != b->finding)
		return compare_counts(a->finding, b->finding);
	return compare_counts(a->index, b->index);
}

static void find_bad_links(struct page *page)
{
	const json_t *link;
	size_t i;

	json_array_foreach(page->links, i, link) {
		size_t finding = finding_of(page, link);
		struct bad_link *bad;

		if (finding == NO_ITEM)
			continue;
		bad = rp_list_add(&page->bad_links);
		if (!bad) {
			page->lacks_memory = true;
			return;
		}
		*bad = (struct bad_link){ .is = link, .index = i, .finding = finding };
	}
	if (page->bad_links.count)
		qsort(page->bad_links.at, page->bad_links.count, sizeof(struct bad_link),
		      compare_bad_links);
}

static void print_page(struct page *page)
{
	print_head(page);
	fputs("<body>\n", page->out);
	print_header(page);
	fputs("<main>\n", page->out);
	html_verdict(page);
	html_findings(page);
	html_missing_tasks(page);
	html_topology(page);
	html_matrices(page);
	html_coverage(page);
	html_notes(page);
	html_differences(page);
	html_nics(page);
	fputs("</main></body></html>", page->out);
}

int fabric_write_html(const json_t *document, const char *path)
{
	struct page page = {
		.document = document,
		.findings = json_object_get(document, "findings"),
		.hosts = json_object_get(document, "hosts"),
		.nics = json_object_get(document, "nics"),
		.routers = json_object_get(document, "routers"),
		.links = json_object_get(document, "links"),
	};
	int result = -ENOMEM;
	char *text = NULL;
	size_t bytes = 0;

	page.out = open_memstream(&text, &bytes);
	if (!page.out)
		return -ENOMEM;
	find_bad_links(&page);
	print_page(&page);
	rp_list_free(&page.bad_links.any);
	if (ferror(page.out))
		page.lacks_memory = true;
	if (fclose(page.out) == 0 && text && !page.lacks_memory)
		result = rp_text_file_write(path, text);
	free(text);
	return result;
}
