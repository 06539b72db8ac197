/* The result of fabric on one screen. */
#include <inttypes.h>
#include <unistd.h>

#include "base/utf8.h"
#include "render/fabric.h"
#include "render/text.h"

#define FULL_FINDINGS	3
#define SHORT_FINDINGS	6
#define NOTES_SHOWN	4
#define LINE_BYTES	89 /* after the label */
#define EVIDENCE_COLUMN 13
#define WORD_BYTES_MAX	80

struct text {
	char s[RP_SENTENCE_BYTES];
};

/* Safe for a terminal, and with no word that is too long to be wrapped. */
static struct text text_of(const json_t *string)
{
	const char *at = json_string_value(string);
	struct text text = { "" };
	size_t length = 0, word_bytes = 0;

	for (; at && *at && length + 2 < sizeof(text.s); at++) {
		bool begins_character = ((unsigned char)*at & 0xc0) != 0x80;

		if (*at == ' ') {
			word_bytes = 0;
		} else if (word_bytes >= WORD_BYTES_MAX && begins_character) {
			text.s[length++] = ' ';
			word_bytes = 0;
		}
		text.s[length++] = *at;
		word_bytes++;
	}
	rp_utf8_tidy(text.s);
	return text;
}

static struct text text_at(const json_t *object, const char *key)
{
	return text_of(json_object_get(object, key));
}

static uint64_t count_at(const json_t *object, const char *key)
{
	return (uint64_t)json_integer_value(json_object_get(object, key));
}

/* "8 hosts", or "7 of 8 hosts". */
static struct rp_phrase part_text(const json_t *coverage, const char *part_key,
				  const char *whole_key, const char *noun)
{
	uint64_t part = count_at(coverage, part_key), whole = count_at(coverage, whole_key);

	if (part == whole)
		return rp_phrase_count(whole, noun);
	return rp_phrase("%" PRIu64 " of %s", part, rp_phrase_count(whole, noun).s);
}

static void print_extent(FILE *out, const json_t *coverage)
{
	struct rp_phrase topology = rp_phrase("No router was seen.");

	if (count_at(coverage, "routers"))
		topology =
			rp_phrase("The traces show %s and %s.",
				  rp_phrase_count(count_at(coverage, "routers"), "router").s,
				  rp_phrase_count(count_at(coverage, "links"), "one-way link").s);
	text_line(out, "Covered", "%s and %s on %s. %s",
		  part_text(coverage, "working_hosts", "hosts", "host").s,
		  part_text(coverage, "probed_nics", "nics", "NIC").s,
		  rp_phrase_count(count_at(coverage, "rails"), "rail").s, topology.s);
}

static void print_probes(FILE *out, const json_t *coverage, const json_t *settings)
{
	const json_t *writes = json_object_get(coverage, "writes");
	const json_t *load = json_object_get(coverage, "load");

	text_line(out, "Probes",
		  "%" PRIu64 " of %s with DSCP %" PRIu64 " were lost. %" PRIu64
		  " of %s were traced.",
		  count_at(coverage, "lost"),
		  rp_phrase_count(count_at(coverage, "probes"), "probe").s,
		  count_at(settings, "dscp"), count_at(coverage, "traced_flows"),
		  rp_phrase_count(count_at(coverage, "flows"), "flow").s);
	if (count_at(writes, "tried"))
		text_line(out, "WRITEs", "RC WRITEs work on %" PRIu64 " of %s.",
			  count_at(writes, "worked"),
			  rp_phrase_count(count_at(writes, "tried"), "NIC").s);
	text_line(out, "Load", "Each NIC sent at most %s a second, or %.1f Mb/s.",
		  rp_phrase_count(count_at(load, "probes_per_second"), "probe").s,
		  json_number_value(json_object_get(load, "mbps")));
}

static void print_time(FILE *out, const json_t *coverage)
{
	double seconds = json_number_value(json_object_get(coverage, "seconds"));

	text_line(out, "Time", "The check began at %s, and took %s.",
		  text_at(coverage, "started_at").s,
		  rp_phrase_time((uint64_t)(seconds * RP_SECOND)).s);
}

static bool is_difference(const json_t *note)
{
	return !strcmp(text_at(note, "topic").s, RP_DIFFERENCE_TOPIC);
}

/* Returns how many it has left out. */
static size_t print_notes(FILE *out, const json_t *notes, bool of_differences, size_t most)
{
	const char *label = of_differences ? "Differs" : "Note";
	size_t index, count = 0;
	const json_t *note;

	json_array_foreach(notes, index, note) {
		if (is_difference(note) != of_differences)
			continue;
		if (!count && !of_differences)
			fputc('\n', out);
		if (count < most)
			text_line(out, label, "%s", text_at(note, "summary").s);
		count++;
	}
	return rp_excess(count, most);
}

static struct rp_phrase cause_text(const json_t *finding)
{
	if (!json_is_string(json_object_get(finding, "cause")))
		return rp_phrase("%.24s", text_at(finding, "layer").s);
	return rp_phrase("%.24s/%.24s (%.10s)", text_at(finding, "layer").s,
			 text_at(finding, "cause").s, text_at(finding, "confidence").s);
}

void fabric_print_finding(FILE *out, const char *label, const json_t *finding,
			  size_t evidence_lines)
{
	const json_t *evidence = json_object_get(finding, "evidence");
	struct rp_phrase cause = cause_text(finding);
	bool is_bold = isatty(fileno(out));

	rp_utf8_tidy(cause.s);
	if (is_bold)
		fputs("\033[1m", out);
	text_line(out, label, "%s: %s", cause.s, text_at(finding, "summary").s);
	if (is_bold)
		fputs("\033[0m", out);
	for (size_t i = 0; i < rp_min(json_array_size(evidence), evidence_lines); i++) {
		text_label(out, i ? "" : "Evidence");
		fputs("- ", out);
		text_wrap(out, EVIDENCE_COLUMN, text_of(json_array_get(evidence, i)).s);
	}
	text_line(out, "Next step", "%s", text_at(finding, "next_step").s);
}

static void print_finding(FILE *out, const char *label, const json_t *finding,
			  size_t evidence_lines)
{
	fputc('\n', out);
	fabric_print_finding(out, label, finding, evidence_lines);
}

/* The name of the router with that address, or else the address. */
static struct text end_text(const json_t *document, const json_t *address)
{
	const json_t *router, *own;
	size_t index, place;

	json_array_foreach(json_object_get(document, "routers"), index, router)
		json_array_foreach(json_object_get(router, "addresses"), place, own)
			if (json_equal(own, address) &&
			    json_is_string(json_object_get(router, "name")))
				return text_at(router, "name");
	return text_of(address);
}

static struct rp_phrase link_text(const json_t *document, const json_t *finding)
{
	const json_t *link = json_object_get(finding, "link");
	struct text from = end_text(document, json_object_get(link, "from"));
	struct text to = end_text(document, json_object_get(link, "to"));

	if (!to.s[0])
		return rp_phrase("a link that leaves %s", from.s);
	if (json_object_get(finding, "return_link"))
		return rp_phrase("between %s and %s", from.s, to.s);
	return rp_phrase("from %s to %s", from.s, to.s);
}

/* What a finding is about, in fewer words than its summary has. */
static struct rp_phrase subject_text(const json_t *document, const json_t *finding)
{
	const json_t *nics = json_object_get(finding, "nics");
	const json_t *link = json_object_get(finding, "link");
	struct text label = text_at(json_array_get(nics, 0), "label");

	if (json_array_size(nics) > 1)
		return rp_phrase("%s and %zu more", label.s, json_array_size(nics) - 1);
	if (label.s[0])
		return rp_phrase("%s", label.s);
	if (json_is_string(json_object_get(link, "from")))
		return link_text(document, finding);
	return rp_phrase("%s", text_at(finding, "summary").s);
}

static void print_short_finding(FILE *out, const char *label, const json_t *document,
				const json_t *finding)
{
	struct rp_phrase line =
		rp_phrase("%s: %s", cause_text(finding).s, subject_text(document, finding).s);
	uint64_t sent = count_at(finding, "sent");

	if (sent)
		line = rp_phrase("%s, for %s of the probes", line.s,
				 rp_share_text(rp_ratio(count_at(finding, "lost"), sent)).s);
	if (strlen(line.s) > LINE_BYTES)
		line = rp_phrase("%.*s...", LINE_BYTES - 3, line.s);
	rp_utf8_tidy(line.s);
	text_line(out, label, "%s", line.s);
}

static void print_rest(FILE *out, size_t findings, size_t notes)
{
	size_t unlisted = rp_excess(findings, FULL_FINDINGS + SHORT_FINDINGS);
	struct rp_phrase left_out = { "" };

	if (findings <= FULL_FINDINGS && !notes)
		return;
	if (unlisted && notes)
		left_out = rp_phrase("This screen leaves out %s and %s. ",
				     rp_phrase_count(unlisted, "finding").s,
				     rp_phrase_count(notes, "note").s);
	else if (unlisted)
		left_out = rp_phrase("This screen leaves out %s. ",
				     rp_phrase_count(unlisted, "finding").s);
	else if (notes)
		left_out =
			rp_phrase("This screen leaves out %s. ", rp_phrase_count(notes, "note").s);
	text_line(out, "More", "%s--json and --html FILE have everything in full.", left_out.s);
}

static void print_findings(FILE *out, const json_t *document)
{
	const json_t *findings = json_object_get(document, "findings");
	size_t count = json_array_size(findings);
	size_t evidence_lines = RP_EVIDENCE_LINES;

	print_finding(out, "Verdict", json_object_get(document, "verdict"), evidence_lines);
	if (count > FULL_FINDINGS)
		evidence_lines = 1;
	for (size_t i = 1; i < rp_min(count, FULL_FINDINGS); i++)
		print_finding(out, "Also", json_array_get(findings, i), evidence_lines);
	if (count > FULL_FINDINGS)
		fputc('\n', out);
	for (size_t i = FULL_FINDINGS; i < rp_min(count, FULL_FINDINGS + SHORT_FINDINGS); i++)
		print_short_finding(out, i == FULL_FINDINGS ? "Also" : "", document,
				    json_array_get(findings, i));
}

void fabric_print(FILE *out, const json_t *document)
{
	const json_t *coverage = json_object_get(document, "coverage");
	const json_t *notes = json_object_get(document, "notes");
	size_t unprinted_notes;

	print_extent(out, coverage);
	print_probes(out, coverage, json_object_get(document, "settings"));
	print_time(out, coverage);
	unprinted_notes = print_notes(out, notes, true, NOTES_SHOWN + 1);
	unprinted_notes += print_notes(out, notes, false, NOTES_SHOWN);
	print_findings(out, document);
	print_rest(out, json_array_size(json_object_get(document, "findings")), unprinted_notes);
}
