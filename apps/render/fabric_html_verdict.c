/* The verdict on the page of fabric, and what it rests on. */
#include <inttypes.h>
#include <string.h>

#include "render/fabric_html.h"

#define LISTED_FINDINGS 6

static void print_summaries(struct page *page)
{
	size_t count = json_array_size(page->findings);

	for (size_t i = 0; i < rp_min(count, LISTED_FINDINGS); i++) {
		fputs("<p class='item'>", page->out);
		html_badge(page, i);
		html_element(page, "span", "%s",
			     text_at(json_array_get(page->findings, i), "summary"));
		fputs("</p>\n", page->out);
	}
	if (count > LISTED_FINDINGS)
		html_element(page, "p", "The list below has %s more.",
			     html_number(count - LISTED_FINDINGS).s);
}

static void print_tile(struct page *page, struct rp_phrase figure, const char *caption)
{
	fputs("<div>", page->out);
	html_element(page, "b", "%s", figure.s);
	html_element(page, "span", "%s", caption);
	fputs("</div>", page->out);
}

static struct rp_phrase part_of(const json_t *object, const char *part, const char *whole)
{
	return rp_phrase("%s of %s", html_number(count_at(object, part)).s,
			 html_number(count_at(object, whole)).s);
}

static void print_tiles(struct page *page, const json_t *coverage)
{
	const json_t *writes = json_object_get(coverage, "writes");
	uint64_t probes = count_at(coverage, "probes");

	fputs("<div class='tiles'>", page->out);
	print_tile(page, part_of(coverage, "working_hosts", "hosts"), "hosts took part");
	print_tile(page, part_of(coverage, "probed_nics", "nics"), "NICs were probed");
	print_tile(page, html_number(count_at(coverage, "links")), "one-way links");
	if (probes)
		print_tile(page, html_percent(count_at(coverage, "lost"), probes),
			   rp_phrase("of %s lost", html_count(probes, "probe").s).s);
	if (count_at(writes, "tried"))
		print_tile(page, part_of(writes, "worked", "tried"), "NICs passed RC WRITEs");
	else
		print_tile(page, rp_phrase("Not tried"), "RC WRITEs");
	fputs("</div>\n", page->out);
}

void html_verdict(struct page *page)
{
	const json_t *verdict = json_object_get(page->document, "verdict");
	const json_t *coverage = json_object_get(page->document, "coverage");
	size_t count = json_array_size(page->findings);

	if (count) {
		fputs("<section id='verdict' class='faulty'>", page->out);
		html_element(page, "h2", "The check found %s", html_count(count, "fault").s);
		print_summaries(page);
	} else {
		if (strcmp(text_at(verdict, "layer"), "ok") == 0)
			fputs("<section id='verdict' class='ok'><h2>The check found no fault</h2>",
			      page->out);
		else
			fputs("<section id='verdict' class='undetermined'>"
			      "<h2>The result is undetermined</h2>",
			      page->out);
		html_element(page, "p", "%s", text_at(verdict, "summary"));
		html_list(page, json_object_get(verdict, "evidence"));
		html_next_step(page, verdict);
	}
	if (flag_at(coverage, "interrupted"))
		html_element(page, "p", "The check was stopped early, so it is incomplete.");
	fputs("</section>\n", page->out);
	print_tiles(page, coverage);
}

static void print_probes(struct page *page, const json_t *coverage, const json_t *settings)
{
	fputs("<dt>Probes</dt><dd>", page->out);
	html_text(page, "%s with DSCP %" PRIu64 " and ECN %" PRIu64 ". ",
		  html_count(count_at(coverage, "probes"), "probe").s, count_at(settings, "dscp"),
		  count_at(settings, "ecn"));
	if (flag_at(settings, "from_one_host"))
		html_text(page, "They are small CM requests from one host, which test the way "
				"there and the way back together.");
	else
		html_text(page, "They are RoCEv2 frames of full size, which the receiver counts, "
				"so each direction is tested by itself.");
	fputs("</dd><dt>Background loss</dt>", page->out);
	html_element(page, "dd", "%s probes that cross no fault were lost.",
		     html_loss(json_object_get(coverage, "background")).s);
}

static void print_paths(struct page *page, const json_t *coverage, const json_t *settings)
{
	fputs("<dt>Paths</dt><dd>", page->out);
	html_text(page, "%s, of which %s had the whole path traced. ",
		  html_count(count_at(coverage, "flows"), "flow").s,
		  html_number(count_at(coverage, "traced_flows")).s);
	html_text(page, "A flow is a sender, a receiver and a UDP source port.");
	if (flag_at(settings, "all_pairs"))
		html_text(page, " All pairs of NICs were asked for.");
	fputs("</dd><dt>Fabric</dt>", page->out);
	html_element(page, "dd", "%s, %s and %s. A link is one direction of one cable.",
		     html_count(count_at(coverage, "rails"), "rail").s,
		     html_count(count_at(coverage, "routers"), "router").s,
		     html_count(count_at(coverage, "links"), "link").s);
}

static void print_load(struct page *page, const json_t *coverage)
{
	const json_t *load = json_object_get(coverage, "load");

	fputs("<dt>Load</dt>", page->out);
	html_element(
		page, "dd",
		"At most %s a second for each NIC, which is %.3g Mbit/s. The check took %.1f s. "
		"It does not test the fabric under heavy load.",
		html_count(count_at(load, "probes_per_second"), "probe").s,
		json_number_value(json_object_get(load, "mbps")),
		json_number_value(json_object_get(coverage, "seconds")));
}

static void print_command(struct page *page)
{
	if (!text_at(page->document, "command_line")[0])
		return;
	fputs("<dt>Command</dt><dd>", page->out);
	html_element(page, "code", "%s", text_at(page->document, "command_line"));
	fputs("</dd>", page->out);
}

void html_coverage(struct page *page)
{
	const json_t *coverage = json_object_get(page->document, "coverage");
	const json_t *settings = json_object_get(page->document, "settings");

	html_open_section(page, "coverage", "What was tested");
	fputs("<dl>", page->out);
	print_probes(page, coverage, settings);
	print_paths(page, coverage, settings);
	print_load(page, coverage);
	print_command(page);
	fputs("</dl></section>\n", page->out);
}

void html_notes(struct page *page)
{
	const json_t *notes = json_object_get(page->document, "notes");
	const json_t *note;
	size_t i;

	if (!json_array_size(notes))
		return;
	html_open_section(page, "notes", "Notes");
	fputs("<ul>", page->out);
	json_array_foreach(notes, i, note)
		html_element(page, "li", "%s", text_at(note, "summary"));
	fputs("</ul></section>\n", page->out);
}
