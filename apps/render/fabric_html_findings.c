/* The findings on the page of fabric. */
#include <inttypes.h>
#include <string.h>

#include "render/fabric_html.h"

#define LISTED_NAMES 32

void html_list(struct page *page, const json_t *lines)
{
	const json_t *line;
	size_t i;

	fputs("<ul>", page->out);
	json_array_foreach(lines, i, line)
		if (json_is_string(line))
			html_element(page, "li", "%s", json_string_value(line));
	fputs("</ul>\n", page->out);
}

void html_next_step(struct page *page, const json_t *finding)
{
	if (!text_at(finding, "next_step")[0])
		return;
	fputs("<p class='next'><b>Next step</b> ", page->out);
	html_element(page, "span", "%s", text_at(finding, "next_step"));
	fputs("</p>\n", page->out);
}

/* One end of a link or a flow, where @end is "from" or "to". */
static void html_link_end(struct page *page, const json_t *link, const char *end)
{
	const json_t *node = item_at(page->nics, link, rp_phrase("%s_nic", end).s);
	const char *address = text_at(link, end);
	const char *label;

	if (!node)
		node = item_at(page->routers, link, rp_phrase("%s_router", end).s);
	label = text_at(node, "label");
	if (!label[0] && !address[0])
		html_text(page, "an unknown end");
	else if (!label[0])
		html_element(page, "code", "%s", address);
	else if (!address[0] || strcmp(label, address) == 0)
		html_element(page, "code", "%s", label);
	else if (json_is_null(json_object_get(node, "name")))
		html_element(page, "code", "%s of switch %s", address, label);
	else
		html_element(page, "code", "%s (%s)", label, address);
}

/* The item of "links" that has the ends of a finding's link, since that one names them. */
static const json_t *find_link(const struct page *page, size_t finding, const json_t *wanted)
{
	RP_EACH(link, page->bad_links) {
		if (link->finding != finding)
			continue;
		if (strcmp(text_at(link->is, "from"), text_at(wanted, "from")) == 0 &&
		    strcmp(text_at(link->is, "to"), text_at(wanted, "to")) == 0)
			return link->is;
	}
	return wanted;
}

static void print_link(struct page *page, const char *term, size_t finding, const char *key)
{
	const json_t *link = json_object_get(json_array_get(page->findings, finding), key);

	if (!json_is_object(link))
		return;
	link = find_link(page, finding, link);
	fprintf(page->out, "<dt>%s</dt><dd>", term);
	html_link_end(page, link, "from");
	html_text(page, "%s", lacks_direction(page, finding) ? " \u2013 " : " \u2192 ");
	html_link_end(page, link, "to");
	fputs("</dd>", page->out);
}

/* Leaves the description open. */
static void open_names(struct page *page, const char *term, const json_t *items, const char *key)
{
	size_t count = json_array_size(items);

	fprintf(page->out, "<dt>%s%s</dt><dd>", term, count == 1 ? "" : "s");
	for (size_t i = 0; i < rp_min(count, LISTED_NAMES); i++) {
		const json_t *item = json_array_get(items, i);

		if (i)
			html_text(page, ", ");
		if (text_at(item, key)[0])
			html_element(page, "code", "%s", text_at(item, key));
		else
			html_text(page, "rank %" PRIu64, count_at(item, "rank"));
	}
	if (count > LISTED_NAMES)
		html_text(page, " and %s more", html_number(count - LISTED_NAMES).s);
}

static void print_detail(struct page *page, const json_t *object, const char *key, const char *name)
{
	if (text_at(object, key)[0])
		html_text(page, ", %s %s", name, text_at(object, key));
}

static void print_nics(struct page *page, const json_t *nics)
{
	const json_t *nic = item_at(page->nics, json_array_get(nics, 0), "index");

	open_names(page, "NIC", nics, "label");
	if (json_array_size(nics) == 1) {
		print_detail(page, nic, "netdev", "interface");
		print_detail(page, nic, "address", "address");
		print_detail(page, json_object_get(nic, "settings"), "driver", "driver");
		print_detail(page, json_object_get(nic, "settings"), "firmware", "firmware");
	}
	fputs("</dd>", page->out);
}

static void print_switch(struct page *page, const json_t *router)
{
	const json_t *addresses = json_object_get(router, "addresses");
	size_t count = json_array_size(addresses);

	fputs("<dt>Switch</dt><dd>", page->out);
	html_element(page, "code", "%s", text_at(router, "label"));
	html_text(page, " in tier %" PRIu64, count_at(router, "tier"));
	for (size_t i = 0; i < rp_min(count, LISTED_NAMES); i++) {
		const json_t *address = json_array_get(addresses, i);

		html_text(page, "%s", i ? ", " : ", which answers from ");
		if (json_is_string(address))
			html_text(page, "%s", json_string_value(address));
	}
	if (count > LISTED_NAMES)
		html_text(page, " and %s more", html_number(count - LISTED_NAMES).s);
	fputs("</dd>", page->out);
}

static void print_place(struct page *page, size_t index, const json_t *finding)
{
	const json_t *router = item_at(page->routers, json_object_get(finding, "switch"), "index");
	const json_t *nics = json_object_get(finding, "nics");
	const json_t *hosts = json_object_get(finding, "hosts");

	if (json_array_size(nics)) {
		print_nics(page, nics);
	} else if (json_array_size(hosts)) {
		open_names(page, "Host", hosts, "name");
		fputs("</dd>", page->out);
	}
	if (router)
		print_switch(page, router);
	print_link(page, "Link", index, "link");
	print_link(page, "Link back", index, "return_link");
}

static void print_alternatives(struct page *page, const json_t *alternatives)
{
	const json_t *alternative;
	size_t i;

	if (!json_array_size(alternatives))
		return;
	fputs("<dt>Also possible</dt><dd><ul>", page->out);
	json_array_foreach(alternatives, i, alternative)
		html_element(page, "li", "%s", text_at(alternative, "summary"));
	fputs("</ul></dd>", page->out);
}

static void print_flows(struct page *page, const json_t *finding)
{
	const json_t *flows = json_object_get(finding, "flows");
	const json_t *flow;
	size_t i;

	if (!json_array_size(flows))
		return;
	fputs("<details>", page->out);
	html_element(page, "summary", "The worst flows that meet this fault (%zu)",
		     json_array_size(flows));
	if (strcmp(text_at(finding, "cause"), "remarked") == 0)
		html_open_table(page, "From|To|>UDP source port|>Probes rewritten");
	else
		html_open_table(page, "From|To|>UDP source port|>Probes lost");
	json_array_foreach(flows, i, flow) {
		fputs("<tr><td>", page->out);
		html_link_end(page, flow, "from");
		fputs("</td><td>", page->out);
		html_link_end(page, flow, "to");
		fputs("</td>", page->out);
		if (count_at(flow, "source_port"))
			html_element(page, "td class='n'", "%" PRIu64,
				     count_at(flow, "source_port"));
		else
			html_element(page, "td class='n'", "ICMP echo");
		html_element(page, "td class='n'", "%s", html_loss(flow).s);
		fputs("</tr>\n", page->out);
	}
	html_close_table(page);
	fputs("</details>", page->out);
}

static void print_finding(struct page *page, size_t index, const json_t *finding)
{
	fprintf(page->out, "<article id='finding-%zu'><h3>", index + 1);
	html_badge(page, index);
	html_element(page, "code", "%s", html_cause(finding).s);
	html_element(page, "small", "%s", text_at(finding, "confidence"));
	fputs("</h3>", page->out);
	html_element(page, "p class='summary'", "%s", text_at(finding, "summary"));
	fputs("<dl>", page->out);
	print_place(page, index, finding);
	if (json_array_size(json_object_get(finding, "evidence"))) {
		fputs("<dt>Evidence</dt><dd>", page->out);
		html_list(page, json_object_get(finding, "evidence"));
		fputs("</dd>", page->out);
	}
	print_alternatives(page, json_object_get(finding, "alternatives"));
	fputs("</dl>", page->out);
	html_next_step(page, finding);
	print_flows(page, finding);
	fputs("</article>\n", page->out);
}

void html_findings(struct page *page)
{
	const json_t *finding;
	size_t i;

	if (!json_array_size(page->findings))
		return;
	html_open_section(page, "findings", "Findings");
	html_element(page, "p class='hint'",
		     "The most serious one comes first. A finding is proven if a control rules out "
		     "the other causes, and likely if others fit too.");
	json_array_foreach(page->findings, i, finding)
		print_finding(page, i, finding);
	fputs("</section>\n", page->out);
}

void html_bad_links(struct page *page)
{
	if (!page->bad_links.count)
		return;
	html_open_table(page, "Finding|Bad link from|To|Cause|>Flows over it");
	RP_EACH(link, page->bad_links) {
		const json_t *finding = json_array_get(page->findings, link->finding);

		fputs("<tr><td>", page->out);
		html_badge(page, link->finding);
		fputs("</td><td>", page->out);
		html_link_end(page, link->is, "from");
		fputs("</td><td>", page->out);
		html_link_end(page, link->is, "to");
		if (lacks_direction(page, link->finding))
			html_text(page, ", or the way back");
		fputs("</td>", page->out);
		html_element(page, "td", "%s (%s)", html_cause(finding).s,
			     text_at(finding, "confidence"));
		html_element(page, "td class='n'", "%s",
			     html_number(count_at(link->is, "flows")).s);
		fputs("</tr>\n", page->out);
	}
	html_close_table(page);
}
