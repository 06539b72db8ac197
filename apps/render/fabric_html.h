/*
 * The parts of the page of fabric.
 *
 * A string of the document reaches the page only through html_text() and html_element(), and never
 * becomes part of a tag.
 */
#pragma once

#include <jansson.h>
#include <stdio.h>
#include <string.h>

#include "base/list.h"
#include "base/phrase.h"

#define NO_ITEM SIZE_MAX

struct bad_link {
	const json_t *is;
	size_t index, finding;
};

struct page {
	FILE *out;
	const json_t *document;
	const json_t *findings, *hosts, *nics, *routers, *links;
	RP_LIST(struct bad_link) bad_links; /* in the order of their findings */
	bool lacks_memory;
};

/* Returns "" if it is null or absent. */
static inline const char *text_at(const json_t *object, const char *key)
{
	const char *text = json_string_value(json_object_get(object, key));

	return text ? text : "";
}

/* Returns 0 if it is null or absent. */
static inline uint64_t count_at(const json_t *object, const char *key)
{
	json_int_t count = json_integer_value(json_object_get(object, key));

	return count > 0 ? (uint64_t)count : 0;
}

static inline bool flag_at(const json_t *object, const char *key)
{
	return json_is_true(json_object_get(object, key));
}

/* Returns NO_ITEM unless @value is a place in @array. */
static inline size_t index_into(const json_t *array, const json_t *value)
{
	size_t index = (size_t)json_integer_value(value);

	if (!json_is_integer(value) || index >= json_array_size(array))
		return NO_ITEM;
	return index;
}

/* The item of @array whose index is at @key; or NULL. */
static inline const json_t *item_at(const json_t *array, const json_t *object, const char *key)
{
	return json_array_get(array, index_into(array, json_object_get(object, key)));
}

/* The finding that blames a host, NIC, router or link; or NO_ITEM. */
static inline size_t finding_of(const struct page *page, const json_t *object)
{
	return index_into(page->findings, json_object_get(object, "finding"));
}

/* Round trips cannot tell in which direction a cable loses frames. */
static inline bool lacks_direction(const struct page *page, size_t finding)
{
	return strcmp(text_at(json_array_get(page->findings, finding), "direction"), "unknown") ==
	       0;
}

static inline int compare_counts(uint64_t a, uint64_t b)
{
	return (a > b) - (a < b);
}

/* Of the key "rtt_ns" of the items that have one; or 0. */
uint64_t html_rtt_percentile(struct page *page, const json_t *items, unsigned int percent);

/* fabric_html_text.c */

void html_text(struct page *page, const char *format, ...) RP_PRINTF(2, 3);

/* An element with a text in it. @tag may have attributes, as in "td class='number'". */
void html_element(struct page *page, const char *tag, const char *format, ...) RP_PRINTF(3, 4);

void html_open_section(struct page *page, const char *id, const char *heading);

/* @headings are parted by '|'. One that starts with '>' is aligned to the right. */
void html_open_table(struct page *page, const char *headings);
void html_close_table(struct page *page);

/* The number of a finding, as a link to it. It prints nothing for NO_ITEM. */
void html_badge(struct page *page, size_t finding);

/* The labels of the first @most NICs of an array of indexes, and the number of the others. */
void html_nic_list(struct page *page, const json_t *indexes, size_t most);

/* "16,384", and "16,384 NICs". */
struct rp_phrase html_number(uint64_t number);
struct rp_phrase html_count(uint64_t count, const char *noun);

/* It is "0%" only for none, and "100%" only for all. */
struct rp_phrase html_percent(uint64_t part, uint64_t whole);

/* "3 of 1,000 (0.3%)", from the keys "lost" and "sent". */
struct rp_phrase html_loss(const json_t *counts);

/* The bytes of the whole words with which the "label" of each item begins. */
size_t html_shared_start(const json_t *items);

/* A text that is wider than @columns loses its first @shared_bytes, and then its middle. */
struct rp_phrase html_shorten(const char *text, size_t shared_bytes, size_t columns);

/* "wire/loss", or "ok". */
struct rp_phrase html_cause(const json_t *finding);

/* The sections. */

extern const char html_style[];

void html_verdict(struct page *page);
void html_findings(struct page *page);
void html_notes(struct page *page);
void html_coverage(struct page *page);
void html_topology(struct page *page);
void html_matrices(struct page *page);
void html_missing_tasks(struct page *page);
void html_differences(struct page *page);
void html_nics(struct page *page);

/* fabric_html_findings.c */

void html_bad_links(struct page *page);
void html_list(struct page *page, const json_t *lines);
void html_next_step(struct page *page, const json_t *finding);
