/* Loading YAML or JSON within limits, and messages that name a place in it. */
#pragma once

#include <yaml.h>

#include "base/error.h"

/* What differs between the kinds of file. Each remedy is a whole sentence. */
struct rp_document_kind {
	const char *language; /* "YAML" or "JSON" */
	bool allows_aliases;
	size_t tag_characters_max; /* in all of its %TAG lines */
	const char *syntax_remedy;
	const char *encoding_remedy;
	const char *empty_remedy;
	const char *alias_remedy;
	const char *structure_remedy; /* for too many levels, values or documents */
};

struct rp_document {
	const struct rp_document_kind *kind;
	const char *name;
	struct rp_error *err;
	yaml_document_t yaml;
};

/*
 * libyaml reads @text as UTF-8, or as UTF-16 if it starts with that byte order mark. On success
 * there is a root node, and the caller deletes document->yaml.
 */
int rp_document_load(struct rp_document *document, const uint8_t *text, size_t bytes);

/* Fills the error with "name:line:column: ...", and returns -EINVAL. */
int rp_document_fail(const struct rp_document *document, yaml_mark_t at, const char *format, ...)
	RP_PRINTF(3, 4);

/* NULL, with a message about @what, unless it is a scalar. */
const char *rp_document_text(const struct rp_document *document, const yaml_node_t *node,
			     const char *what);

/* The place of @node's text in @names, of which some may be NULL; or -EINVAL and the nearest. */
int rp_document_choice(const struct rp_document *document, const yaml_node_t *node,
		       const char *what, const char *const *names, size_t count);

/* Puts the value of each key of a mapping at that key's place in @names. */
int rp_document_keys(struct rp_document *document, const yaml_node_t *node, const char *what,
		     const char *const *names, size_t count, const yaml_node_t **values);
