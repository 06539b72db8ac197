#include "host/snapshot_json.h"

#include <bsd/string.h>

#include "base/phrase.h"
#include "base/utf8.h"

#define SHOWN_BYTES_MAX 60

/* The tables nest only as deep as they are written. */
/* NOLINTBEGIN(misc-no-recursion) */

static json_t *number(uint64_t value)
{
	return json_integer((json_int_t)rp_min(value, INT64_MAX));
}

static json_t *write_list(const struct rp_key *key, const struct rp_list *list,
			  unsigned int version)
{
	json_t *array = json_array();

	for (size_t i = 0; i < list->count; i++)
		json_array_append_new(array,
				      rp_keys_write(key->keys, (char *)list->items + i * key->bytes,
						    version, json_object()));
	return array;
}

static json_t *write_value(const struct rp_key *key, const void *member, unsigned int version)
{
	const struct rp_maybe *maybe = member;

	switch (key->type) {
	case RP_KEY_TEXT:
		return json_string(member);
	case RP_KEY_BOOL:
		return json_boolean(*(const bool *)member);
	case RP_KEY_U32:
		return number(*(const uint32_t *)member);
	case RP_KEY_U64:
		return number(*(const uint64_t *)member);
	case RP_KEY_MAYBE:
		if (!maybe->set)
			return json_null();
		return number(maybe->value);
	case RP_KEY_GID:
		if (rp_gid_is_zero(member))
			return json_null();
		return json_string(rp_gid_text(member).s);
	case RP_KEY_WORD:
		return json_string(key->words[*(const unsigned int *)member]);
	case RP_KEY_OBJECT:
		return rp_keys_write(key->keys, member, version, json_object());
	default:
		return write_list(key, member, version);
	}
}

static bool is_left_out(const struct rp_key *key, const void *from)
{
	const void *member = (const char *)from + key->offset;

	if (!key->is_optional)
		return false;
	switch (key->type) {
	case RP_KEY_BOOL:
		return !*(const bool *)member;
	case RP_KEY_U32:
	case RP_KEY_WORD:
		return !*(const unsigned int *)member;
	case RP_KEY_MAYBE:
		return !((const struct rp_maybe *)member)->set;
	case RP_KEY_GID:
		return rp_gid_is_zero(member);
	default:
		return false;
	}
}

json_t *rp_keys_write(const struct rp_key *keys, const void *from, unsigned int version,
		      json_t *object)
{
	for (const struct rp_key *key = keys; key->name; key++)
		if (key->since <= version && !is_left_out(key, from))
			json_object_set_new(
				object, key->name,
				write_value(key, (const char *)from + key->offset, version));
	return object;
}

static bool is_key(struct rp_document *document, const yaml_node_pair_t *pair, const char *name)
{
	const yaml_node_t *key = yaml_document_get_node(&document->yaml, pair->key);

	return key->type == YAML_SCALAR_NODE && key->data.scalar.length == strlen(name) &&
	       !strcmp((const char *)key->data.scalar.value, name);
}

const yaml_node_t *rp_keys_find(struct rp_document *document, const yaml_node_t *object,
				const char *name)
{
	if (object->type != YAML_MAPPING_NODE)
		return NULL;
	for (const yaml_node_pair_t *pair = object->data.mapping.pairs.start;
	     pair < object->data.mapping.pairs.top; pair++)
		if (is_key(document, pair, name))
			return yaml_document_get_node(&document->yaml, pair->value);
	return NULL;
}

int rp_keys_check_unique(struct rp_document *document, const yaml_node_t *object, const char *name,
			 const char *place)
{
	bool seen = false;

	if (object->type != YAML_MAPPING_NODE)
		return 0;
	for (const yaml_node_pair_t *pair = object->data.mapping.pairs.start;
	     pair < object->data.mapping.pairs.top; pair++) {
		const yaml_node_t *key = yaml_document_get_node(&document->yaml, pair->key);

		if (!is_key(document, pair, name))
			continue;
		if (seen)
			return rp_document_fail(document, key->start_mark,
						"%s%s is given twice. " RP_SAVE_AGAIN, place, name);
		seen = true;
	}
	return 0;
}

/* libyaml gives every scalar as text. Only its quotes tell "null" from null, and "1" from 1. */
json_t *rp_keys_scalar(const yaml_node_t *node)
{
	const char *text;

	if (!node || node->type != YAML_SCALAR_NODE)
		return NULL;
	text = (const char *)node->data.scalar.value;
	if (strlen(text) != node->data.scalar.length)
		return NULL;
	if (node->data.scalar.style == YAML_PLAIN_SCALAR_STYLE)
		return json_loads(text, JSON_DECODE_ANY, NULL);
	return json_string(text);
}

/* Some JSON tools write 1500 as 1500.0. */
static bool read_number(const json_t *value, uint64_t most, uint64_t *into)
{
	double real = json_number_value(value);

	if (!json_is_number(value) || real < 0 || real > (double)most)
		return false;
	if (json_is_integer(value)) {
		*into = (uint64_t)json_integer_value(value);
		return true;
	}
	*into = (uint64_t)real;
	return (double)*into == real;
}

static bool read_word(const char *const *words, const char *text, unsigned int *into)
{
	for (unsigned int i = 0; words[i]; i++) {
		if (!strcasecmp(words[i], text)) {
			*into = i;
			return true;
		}
	}
	return false;
}

static bool read_plain(const struct rp_key *key, const json_t *value, void *member)
{
	const char *text = json_string_value(value);
	struct rp_maybe *maybe = member;
	uint64_t count = 0;

	switch (key->type) {
	case RP_KEY_TEXT:
		if (!text)
			return json_is_null(value);
		return strlcpy(member, text, key->bytes) < key->bytes;
	case RP_KEY_BOOL:
		*(bool *)member = json_is_true(value);
		return json_is_boolean(value);
	case RP_KEY_U32:
		if (!read_number(value, UINT32_MAX, &count))
			return false;
		*(uint32_t *)member = (uint32_t)count;
		return true;
	case RP_KEY_U64:
		return read_number(value, INT64_MAX, member);
	case RP_KEY_MAYBE:
		if (json_is_null(value))
			return true;
		maybe->set = true;
		return read_number(value, INT64_MAX, &maybe->value);
	case RP_KEY_GID:
		if (!text)
			return json_is_null(value);
		return rp_gid_parse(text, member);
	case RP_KEY_WORD:
		if (!text)
			return false;
		return read_word(key->words, text, member);
	default:
		return false;
	}
}

static struct rp_phrase wanted(const struct rp_key *key)
{
	static const char *const kinds[] = {
		[RP_KEY_BOOL] = "true or false",
		[RP_KEY_U32] = "a whole number below 2^32",
		[RP_KEY_U64] = "a whole number",
		[RP_KEY_MAYBE] = "a whole number or null",
		[RP_KEY_GID] = "an IP address or null",
		[RP_KEY_OBJECT] = "an object",
		[RP_KEY_LIST] = "a list",
	};
	struct rp_phrase words = { "" };

	if (key->type == RP_KEY_TEXT)
		return rp_phrase("a quoted string of under %zu bytes", key->bytes);
	if (key->type != RP_KEY_WORD)
		return rp_phrase("%s", kinds[key->type]);
	for (const char *const *word = key->words; *word; word++)
		rp_phrase_add(&words, "%s", *word);
	return rp_phrase("one of %s", words.s);
}

/* A value as a message shows it. */
static struct rp_phrase shown(const yaml_node_t *node)
{
	char text[4 * SHOWN_BYTES_MAX + 1];

	if (node->type == YAML_SEQUENCE_NODE)
		return rp_phrase("a list");
	if (node->type == YAML_MAPPING_NODE)
		return rp_phrase("an object");
	if (node->data.scalar.length > SHOWN_BYTES_MAX)
		return rp_phrase("too long");
	if (strlen((const char *)node->data.scalar.value) != node->data.scalar.length)
		return rp_phrase("a string with a NUL character");
	strlcpy(text, rp_phrase_quote((const char *)node->data.scalar.value).s, sizeof(text));
	if (node->data.scalar.style != YAML_PLAIN_SCALAR_STYLE)
		return rp_phrase("\"%s\"", text);
	return rp_phrase("%s", text[0] ? text : "empty");
}

static int read_list(struct rp_document *document, unsigned int version, const struct rp_key *key,
		     const yaml_node_t *array, struct rp_list *list, const char *place)
{
	const yaml_node_item_t *items = array->data.sequence.items.start;
	size_t count = (size_t)(array->data.sequence.items.top - items);

	for (size_t i = 0; i < count; i++) {
		const yaml_node_t *object = yaml_document_get_node(&document->yaml, items[i]);
		void *item = rp_list_append(list, key->bytes);

		if (!item)
			return rp_document_fail(
				document, object->start_mark,
				"%s%s does not fit in memory. Free some and try again.", place,
				key->name);
		if (rp_keys_read(document, version, key->keys, object, item,
				 rp_phrase("%s%s[%zu].", place, key->name, i).s))
			return -EINVAL;
	}
	return 0;
}

static bool read_scalar(const struct rp_key *key, const yaml_node_t *node, void *member)
{
	json_t *value = rp_keys_scalar(node);
	bool valid = read_plain(key, value, member);

	json_decref(value);
	return valid;
}

static int read_value(struct rp_document *document, unsigned int version, const struct rp_key *key,
		      const yaml_node_t *node, void *member, const char *place)
{
	if (key->type == RP_KEY_LIST && node->type == YAML_SEQUENCE_NODE)
		return read_list(document, version, key, node, member, place);
	if (key->type == RP_KEY_OBJECT && node->type == YAML_MAPPING_NODE)
		return rp_keys_read(document, version, key->keys, node, member,
				    rp_phrase("%s%s.", place, key->name).s);
	if (read_scalar(key, node, member))
		return 0;
	return rp_document_fail(document, node->start_mark,
				"%s%s is %s, but it should be %s. " RP_SAVE_AGAIN, place, key->name,
				shown(node).s, wanted(key).s);
}

int rp_keys_read(struct rp_document *document, unsigned int version, const struct rp_key *keys,
		 const yaml_node_t *object, void *into, const char *place)
{
	for (const struct rp_key *key = keys; key->name; key++) {
		const yaml_node_t *node = rp_keys_find(document, object, key->name);

		if (key->since > version || (!node && key->is_optional))
			continue;
		if (!node)
			return rp_document_fail(document, object->start_mark,
						"%s%s is missing. " RP_SAVE_AGAIN, place,
						key->name);
		if (rp_keys_check_unique(document, object, key->name, place))
			return -EINVAL;
		if (read_value(document, version, key, node, (char *)into + key->offset, place))
			return -EINVAL;
	}
	return 0;
}

void rp_keys_tidy(const struct rp_key *keys, void *item)
{
	for (const struct rp_key *key = keys; key->name; key++) {
		void *member = (char *)item + key->offset;
		const struct rp_list *list = member;

		if (key->type == RP_KEY_TEXT) {
			rp_utf8_tidy(member);
		} else if (key->type == RP_KEY_OBJECT) {
			rp_keys_tidy(key->keys, member);
		} else if (key->type == RP_KEY_LIST) {
			for (size_t i = 0; i < list->count; i++)
				rp_keys_tidy(key->keys, (char *)list->items + i * key->bytes);
		}
	}
}

/* NOLINTEND(misc-no-recursion) */
