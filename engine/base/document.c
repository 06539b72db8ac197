#include "base/document.h"

#include <stdarg.h>

#include "base/phrase.h"
#include "base/spelling.h"

#define DEPTH_MAX   8
#define ALIASES_MAX 100 /* and as many anchors, which libyaml searches one by one */

/* A node takes up to 280 bytes of memory. A saved snapshot of 32 MiB has under 3 million. */
#define NODES_MAX 4000000

struct counts {
	unsigned int depth, nodes, aliases, anchors, documents;
};

int rp_document_fail(const struct rp_document *document, yaml_mark_t at, const char *format, ...)
{
	char text[sizeof(document->err->text)];
	va_list args;

	va_start(args, format);
	vsnprintf(text, sizeof(text), format, args);
	va_end(args);
	return rp_fail(document->err, EINVAL, "%s:%zu:%zu: %s", document->name, at.line + 1,
		       at.column + 1, text);
}

/* For bytes that are not text, libyaml gives only an offset. */
static yaml_mark_t mark_at(const uint8_t *text, size_t offset)
{
	yaml_mark_t at = { 0 };

	for (size_t i = 0; i < offset; i++) {
		if (text[i] == '\n') {
			at.line++;
			at.column = 0;
		} else {
			at.column++;
		}
	}
	return at;
}

static int refuse_memory(const struct rp_document *document)
{
	return rp_fail(document->err, ENOMEM,
		       "There is not enough memory to read %s. Free some and try again.",
		       document->name);
}

static int refuse_unparsed(const struct rp_document *document, const yaml_parser_t *parser,
			   const uint8_t *text, size_t bytes)
{
	const struct rp_document_kind *kind = document->kind;
	struct rp_phrase context = { "" };

	if (!parser->problem)
		return refuse_memory(document);
	if (parser->error == YAML_READER_ERROR)
		return rp_document_fail(
			document, mark_at(text, rp_min(parser->problem_offset, bytes)),
			"This is not text (%s). %s", parser->problem, kind->encoding_remedy);
	if (parser->context)
		context = rp_phrase(" %s at line %zu", parser->context,
				    parser->context_mark.line + 1);
	return rp_document_fail(document, parser->problem_mark, "This is not %s (%s%s). %s",
				kind->language, parser->problem, context.s, kind->syntax_remedy);
}

static void count_node(struct counts *counts, const yaml_char_t *anchor)
{
	counts->nodes++;
	if (anchor)
		counts->anchors++;
}

static void count_event(struct counts *counts, const yaml_event_t *event)
{
	switch (event->type) {
	case YAML_DOCUMENT_START_EVENT:
		counts->documents++;
		break;
	case YAML_ALIAS_EVENT:
		counts->aliases++;
		break;
	case YAML_SCALAR_EVENT:
		count_node(counts, event->data.scalar.anchor);
		break;
	case YAML_SEQUENCE_START_EVENT:
		count_node(counts, event->data.sequence_start.anchor);
		counts->depth++;
		break;
	case YAML_MAPPING_START_EVENT:
		count_node(counts, event->data.mapping_start.anchor);
		counts->depth++;
		break;
	case YAML_SEQUENCE_END_EVENT:
	case YAML_MAPPING_END_EVENT:
		counts->depth--;
		break;
	default:
		break;
	}
}

static int depth_change(yaml_token_type_t type)
{
	switch (type) {
	case YAML_BLOCK_SEQUENCE_START_TOKEN:
	case YAML_BLOCK_MAPPING_START_TOKEN:
	case YAML_FLOW_SEQUENCE_START_TOKEN:
	case YAML_FLOW_MAPPING_START_TOKEN:
		return 1;
	case YAML_BLOCK_END_TOKEN:
	case YAML_FLOW_SEQUENCE_END_TOKEN:
	case YAML_FLOW_MAPPING_END_TOKEN:
		return -1;
	default:
		return 0;
	}
}

static int check_counts(const struct rp_document *document, const struct counts *counts,
			yaml_mark_t at)
{
	const struct rp_document_kind *kind = document->kind;

	if (counts->depth > DEPTH_MAX)
		return rp_document_fail(document, at, "The file is nested more than %d deep. %s",
					DEPTH_MAX, kind->structure_remedy);
	if (counts->nodes > NODES_MAX)
		return rp_document_fail(document, at,
					"The file has more than %d keys and values. %s", NODES_MAX,
					kind->structure_remedy);
	if (counts->aliases && !kind->allows_aliases)
		return rp_document_fail(document, at,
					"This is an alias, which %s does not have. %s",
					kind->language, kind->alias_remedy);
	if (counts->aliases > ALIASES_MAX || counts->anchors > ALIASES_MAX)
		return rp_document_fail(document, at,
					"The file has more than %d aliases or anchors. %s",
					ALIASES_MAX, kind->alias_remedy);
	if (counts->documents > 1)
		return rp_document_fail(document, at, "A second document begins here. %s",
					kind->structure_remedy);
	return 0;
}

/*
 * libyaml compares each %TAG with all earlier ones, and copies its text into every node that uses
 * it, before it yields an event. Only the tokens show one in time. What else is wrong with them is
 * left to check_limits().
 */
static int check_directives(struct rp_document *document, yaml_parser_t *parser)
{
	size_t tag_characters = 0;
	yaml_token_t token;
	int depth = 0;

	while (depth >= 0 && depth <= DEPTH_MAX && yaml_parser_scan(parser, &token)) {
		yaml_token_type_t type = token.type;
		yaml_mark_t at = token.start_mark;

		if (type == YAML_TAG_DIRECTIVE_TOKEN)
			tag_characters += token.end_mark.index - at.index;
		yaml_token_delete(&token);
		if (type == YAML_STREAM_END_TOKEN)
			break;
		if (tag_characters > document->kind->tag_characters_max)
			return rp_document_fail(
				document, at,
				"The %%TAG lines may have at most %zu characters. Remove this one.",
				document->kind->tag_characters_max);
		depth += depth_change(type);
	}
	return 0;
}

/* The loader has no limits of its own, so the events are counted first. */
static int check_limits(struct rp_document *document, yaml_parser_t *parser)
{
	struct counts counts = { 0 };
	bool ended = false;

	while (!ended) {
		yaml_event_t event;
		yaml_mark_t at;

		if (!yaml_parser_parse(parser, &event))
			return refuse_memory(document);
		at = event.start_mark;
		ended = event.type == YAML_STREAM_END_EVENT;
		count_event(&counts, &event);
		yaml_event_delete(&event);
		if (check_counts(document, &counts, at))
			return -EINVAL;
	}
	if (!counts.documents)
		return rp_document_fail(document, (yaml_mark_t){ 0 }, "The file is empty. %s",
					document->kind->empty_remedy);
	return 0;
}

static int load_nodes(struct rp_document *document, yaml_parser_t *parser)
{
	if (!yaml_parser_load(parser, &document->yaml))
		return refuse_memory(document);
	return 0;
}

/* Runs @pass with a new parser. If that names an error, its message replaces that of @pass. */
static int parse(struct rp_document *document, const uint8_t *text, size_t bytes,
		 int (*pass)(struct rp_document *document, yaml_parser_t *parser))
{
	yaml_parser_t parser;
	int result;

	if (!yaml_parser_initialize(&parser))
		return refuse_memory(document);
	yaml_parser_set_input_string(&parser, text, bytes);
	result = pass(document, &parser);
	if (parser.error)
		result = refuse_unparsed(document, &parser, text, bytes);
	yaml_parser_delete(&parser);
	return result;
}

int rp_document_load(struct rp_document *document, const uint8_t *text, size_t bytes)
{
	int result = 0;

	if (memchr(text, '%', bytes))
		result = parse(document, text, bytes, check_directives);
	if (!result)
		result = parse(document, text, bytes, check_limits);
	if (result)
		return result;
	return parse(document, text, bytes, load_nodes);
}

const char *rp_document_text(const struct rp_document *document, const yaml_node_t *node,
			     const char *what)
{
	if (node->type == YAML_SCALAR_NODE && node->data.scalar.length &&
	    strlen((const char *)node->data.scalar.value) == node->data.scalar.length)
		return (const char *)node->data.scalar.value;
	rp_document_fail(document, node->start_mark, "Write %s here, as one word or number.", what);
	return NULL;
}

int rp_document_choice(const struct rp_document *document, const yaml_node_t *node,
		       const char *what, const char *const *names, size_t count)
{
	struct rp_spelling spelling = { .typed = rp_document_text(document, node, what) };

	if (!spelling.typed)
		return -EINVAL;
	for (size_t i = 0; i < count; i++)
		if (names[i] && rp_spelling_is(&spelling, names[i]))
			return (int)i;
	return rp_document_fail(document, node->start_mark, "'%s' is not %s. Did you mean '%s'?",
				rp_phrase_quote(spelling.typed).s, what, spelling.nearest);
}

int rp_document_keys(struct rp_document *document, const yaml_node_t *node, const char *what,
		     const char *const *names, size_t count, const yaml_node_t **values)
{
	if (node->type != YAML_MAPPING_NODE)
		return rp_document_fail(document, node->start_mark,
					"The keys of %s are expected here. Write them like '%s: "
					"...', with a space after the colon.",
					what, names[0]);
	for (const yaml_node_pair_t *pair = node->data.mapping.pairs.start;
	     pair < node->data.mapping.pairs.top; pair++) {
		const yaml_node_t *key = yaml_document_get_node(&document->yaml, pair->key);
		int place = rp_document_choice(document, key, rp_phrase("a key of %s", what).s,
					       names, count);

		if (place < 0)
			return place;
		if (values[place])
			return rp_document_fail(document, key->start_mark,
						"'%s' is given twice. Leave one out, or begin a "
						"new step with '- '.",
						names[place]);
		values[place] = yaml_document_get_node(&document->yaml, pair->value);
	}
	return 0;
}
