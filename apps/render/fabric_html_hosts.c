/* The tables of hosts and NICs on the page of fabric. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "render/fabric_html.h"

#define LISTED_NICS 24

/* A NIC stands out if it has this many times the usual loss or round trip. */
#define UNUSUAL_FACTOR 3
#define UNUSUAL_LOSSES 5 /* fewer can be chance */

struct wording {
	const char *key, *words;
};

static const struct wording absences[] = {
	{ "never-joined", "It never joined." },
	{ "hung", "It stopped answering." },
	{ "died", "It ended early." },
	{ 0 },
};

static const struct wording setting_names[] = {
	{ "mtu", "MTU" }, { "gid_index", "GID index" }, { "firmware", "Firmware" },
	{ "pfc", "PFC" }, { "trust", "Trust mode" },	{ 0 },
};

struct unusual_nic {
	size_t index, finding;
	double loss;
	const char *reason;
};

static const char *words_for(const struct wording *table, const char *key, const char *otherwise)
{
	for (; table->key; table++)
		if (strcmp(table->key, key) == 0)
			return table->words;
	return otherwise;
}

static void print_badge_cell(struct page *page, const json_t *object)
{
	fputs("<td>", page->out);
	html_badge(page, finding_of(page, object));
	fputs("</td>", page->out);
}

void html_missing_tasks(struct page *page)
{
	bool is_open = false;
	const json_t *host;
	size_t i;

	json_array_foreach(page->hosts, i, host) {
		const char *absence = words_for(absences, text_at(host, "state"), NULL);

		if (!absence)
			continue;
		if (!is_open) {
			html_open_section(page, "missing", "Missing tasks");
			html_open_table(page, "Finding|Rank|Host|What happened to the task");
		}
		is_open = true;
		fputs("<tr>", page->out);
		print_badge_cell(page, host);
		html_element(page, "td", "%zu", i);
		if (text_at(host, "name")[0])
			html_element(page, "td", "%s", text_at(host, "name"));
		else
			html_element(page, "td class='hint'", "unknown");
		html_element(page, "td", "%s", absence);
		fputs("</tr>\n", page->out);
	}
	if (is_open) {
		html_close_table(page);
		fputs("</section>\n", page->out);
	}
}

static void print_difference(struct page *page, const json_t *difference)
{
	const char *setting = text_at(difference, "setting");

	fputs("<tr>", page->out);
	html_element(page, "td", "%s", words_for(setting_names, setting, setting));
	html_element(page, "td", "%" PRIu64, count_at(difference, "rail"));
	html_element(page, "td", "%s on %s", text_at(difference, "usual"),
		     html_count(count_at(difference, "usual_nics"), "NIC").s);
	html_element(page, "td class='odd'", "%s", text_at(difference, "value"));
	fputs("<td class='wide'>", page->out);
	html_nic_list(page, json_object_get(difference, "nics"), LISTED_NICS);
	fputs("</td></tr>\n", page->out);
}

void html_differences(struct page *page)
{
	const json_t *differences = json_object_get(page->document, "differences");
	const json_t *difference;
	size_t i;

	html_open_section(page, "differences", "Differences between hosts");
	if (json_array_size(differences)) {
		html_open_table(page, "Setting|Rail|Usual value|Other value|NICs that have it");
		json_array_foreach(differences, i, difference)
			print_difference(page, difference);
		html_close_table(page);
	}
	if (flag_at(json_object_get(page->document, "settings"), "from_one_host")) {
		html_element(page, "p",
			     "The check ran on one host, so the settings of the others "
			     "are unknown.");
	} else if (!json_array_size(differences)) {
		html_element(page, "p",
			     "Of the MTU, GID index, firmware, PFC and trust mode that "
			     "could be read, none differs between the NICs of a rail.");
	}
	fputs("</section>\n", page->out);
}

static void print_loss_cell(struct page *page, const json_t *counts)
{
	if (count_at(counts, "sent"))
		html_element(page, "td class='n'", "%s", html_loss(counts).s);
	else
		html_element(page, "td class='n'", "no probes");
}

static bool fails(const json_t *nic, const char *write)
{
	return strcmp(text_at(nic, write), "fails") == 0;
}

static void print_write_cell(struct page *page, const json_t *nic)
{
	bool sends = strcmp(text_at(nic, "write_from"), "works") == 0;
	bool receives = strcmp(text_at(nic, "write_to"), "works") == 0;

	if (fails(nic, "write_from") && fails(nic, "write_to"))
		html_element(page, "td class='odd'", "fails");
	else if (fails(nic, "write_from"))
		html_element(page, "td class='odd'", "fails from it");
	else if (fails(nic, "write_to"))
		html_element(page, "td class='odd'", "fails to it");
	else if (sends && receives)
		html_element(page, "td", "works");
	else if (sends)
		html_element(page, "td", "works from it");
	else if (receives)
		html_element(page, "td", "works to it");
	else
		html_element(page, "td", "not tried");
}

#define NIC_HEADINGS "|NIC|Address|Leaf|>Lost from it|>Lost to it|>Round trip|WRITE"

/* Leaves the row open. */
static void open_nic_row(struct page *page, const json_t *nic)
{
	fputs("<tr>", page->out);
	print_badge_cell(page, nic);
	html_element(page, "td", "%s", text_at(nic, "label"));
	html_element(page, "td", "%s", text_at(nic, "address"));
	html_element(page, "td", "%s", text_at(item_at(page->routers, nic, "router"), "label"));
	print_loss_cell(page, json_object_get(nic, "out"));
	print_loss_cell(page, json_object_get(nic, "in"));
	if (count_at(nic, "rtt_ns"))
		html_element(page, "td class='n'", "%s", rp_phrase_time(count_at(nic, "rtt_ns")).s);
	else
		fputs("<td></td>", page->out);
	print_write_cell(page, nic);
}

static void print_all_nics(struct page *page)
{
	const json_t *nic;
	size_t i;

	fputs("<details id='all-nics'>", page->out);
	html_element(page, "summary", "The table of all NICs (%s)",
		     html_number(json_array_size(page->nics)).s);
	html_open_table(page, NIC_HEADINGS "|MTU|Firmware");
	json_array_foreach(page->nics, i, nic) {
		const json_t *settings = json_object_get(nic, "settings");

		open_nic_row(page, nic);
		if (count_at(settings, "mtu"))
			html_element(page, "td", "%" PRIu64, count_at(settings, "mtu"));
		else
			fputs("<td></td>", page->out);
		html_element(page, "td", "%s", text_at(settings, "firmware"));
		fputs("</tr>\n", page->out);
	}
	html_close_table(page);
	fputs("</details>", page->out);
}

/* The share of the worse direction, or 0 if it has too few losses to say. */
static double loss_of(const json_t *nic)
{
	static const char *const directions[] = { "out", "in" };
	double worst = 0;

	for (size_t i = 0; i < RP_COUNT(directions); i++) {
		const json_t *counts = json_object_get(nic, directions[i]);
		double loss = rp_ratio(count_at(counts, "lost"), count_at(counts, "sent"));

		if (count_at(counts, "lost") >= UNUSUAL_LOSSES && loss > worst)
			worst = loss;
	}
	return worst;
}

/* NULL if it does not stand out. */
static const char *reason_for(const struct page *page, const json_t *nic, uint64_t usual_rtt_ns)
{
	const json_t *coverage = json_object_get(page->document, "coverage");
	double usual_loss = rp_ratio(count_at(coverage, "lost"), count_at(coverage, "probes"));

	if (!flag_at(nic, "usable"))
		return "It took no part.";
	if (finding_of(page, nic) != NO_ITEM)
		return "A finding names it.";
	if (fails(nic, "write_from") || fails(nic, "write_to"))
		return "A WRITE failed.";
	if (loss_of(nic) > UNUSUAL_FACTOR * usual_loss)
		return "Its paths lose more.";
	if (count_at(nic, "rtt_ns") / UNUSUAL_FACTOR > usual_rtt_ns)
		return "It is slower.";
	return NULL;
}

static int compare_unusual(const void *left, const void *right)
{
	const struct unusual_nic *a = left;
	const struct unusual_nic *b = right;

	if (a->finding != b->finding)
		return compare_counts(a->finding, b->finding);
	if (a->loss != b->loss)
		return a->loss > b->loss ? -1 : 1;
	return compare_counts(a->index, b->index);
}

static void print_unusual(struct page *page, const struct unusual_nic *nics, size_t count)
{
	html_element(
		page, "p class='hint'",
		"These NICs have a finding, took no part, failed a WRITE, or have over %d times "
		"the average loss or the median round trip. A good NIC loses probes too if its "
		"paths cross a fault, so only a finding blames one.",
		UNUSUAL_FACTOR);
	html_open_table(page, NIC_HEADINGS "|Why it is listed");
	for (size_t i = 0; i < rp_min(count, LISTED_NICS); i++) {
		open_nic_row(page, json_array_get(page->nics, nics[i].index));
		html_element(page, "td", "%s", nics[i].reason);
		fputs("</tr>\n", page->out);
	}
	html_close_table(page);
	if (count > LISTED_NICS)
		html_element(page, "p", "The table of all NICs has the other %s.",
			     html_number(count - LISTED_NICS).s);
}

void html_nics(struct page *page)
{
	struct unusual_nic *unusual = calloc(json_array_size(page->nics) + 1, sizeof(*unusual));
	uint64_t usual_rtt_ns = html_rtt_percentile(page, page->nics, 50);
	const json_t *nic;
	size_t count = 0;
	size_t i;

	if (!unusual) {
		page->lacks_memory = true;
		return;
	}
	json_array_foreach(page->nics, i, nic) {
		const char *reason = reason_for(page, nic, usual_rtt_ns);

		if (reason)
			unusual[count++] = (struct unusual_nic){ .index = i,
								 .finding = finding_of(page, nic),
								 .loss = loss_of(nic),
								 .reason = reason };
	}
	qsort(unusual, count, sizeof(*unusual), compare_unusual);
	html_open_section(page, "nics", "NICs that stand out");
	if (count)
		print_unusual(page, unusual, count);
	else
		html_element(page, "p", "No NIC stands out from the rest.");
	print_all_nics(page);
	fputs("</section>\n", page->out);
	free(unusual);
}
