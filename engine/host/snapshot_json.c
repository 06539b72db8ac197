#include "host/snapshot_json.h"

#include <bsd/string.h>

#include "base/phrase.h"

/* The tables nest only as deep as they are written. */
/* NOLINTBEGIN(misc-no-recursion) */

static json_t *number(uint64_t value)
{
	return json_integer((json_int_t)rp_min(value, INT64_MAX));
}

static json_t *write_list(const struct rp_key *key, const struct rp_list *list)
{
	json_t *array = json_array();

	for (size_t i = 0; i < list->count; i++)
		json_array_append_new(array,
				      rp_keys_write(key->keys, (char *)list->items + i * key->bytes,
						    json_object()));
	return array;
}

static json_t *write_value(const struct rp_key *key, const void *member)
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
		return maybe->set ? number(maybe->value) : json_null();
	case RP_KEY_GID:
		return rp_gid_is_zero(member) ? json_null() : json_string(rp_gid_text(member).s);
	case RP_KEY_WORD:
		return json_string(key->words[*(const unsigned int *)member]);
	case RP_KEY_OBJECT:
		return rp_keys_write(key->keys, member, json_object());
	default:
		return write_list(key, member);
	}
}

json_t *rp_keys_write(const struct rp_key *keys, const void *from, json_t *object)
{
	for (const struct rp_key *key = keys; key->name; key++)
		json_object_set_new(object, key->name,
				    write_value(key, (const char *)from + key->offset));
	return object;
}

/* Some JSON tools write 1500 as 1500.0. */
static bool read_number(const json_t *value, uint64_t most, uint64_t *into)
{
	double real = json_number_value(value);

	if (!json_is_number(value) || real < 0 || real > (double)most)
		return false;
	*into = json_is_integer(value) ? (uint64_t)json_integer_value(value) : (uint64_t)real;
	return json_is_integer(value) || (double)*into == real;
}

static bool read_word(const char *const *words, const char *text, unsigned int *into)
{
	for (*into = 0; text && words[*into]; ++*into)
		if (!strcasecmp(words[*into], text))
			return true;
	*into = 0;
	return false;
}

static bool read_plain(const struct rp_key *key, const json_t *value, void *member)
{
	const char *text = json_string_value(value);
	struct rp_maybe *maybe = member;
	uint64_t count = 0;

	switch (key->type) {
	case RP_KEY_TEXT:
		return json_is_null(value) ||
		       (text && strlcpy(member, text, key->bytes) < key->bytes);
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
		maybe->set = !json_is_null(value);
		return !maybe->set || read_number(value, INT64_MAX, &maybe->value);
	case RP_KEY_GID:
		return json_is_null(value) || (text && rp_gid_parse(text, member));
	default:
		return read_word(key->words, text, member);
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
		return rp_phrase("a text of under %zu bytes", key->bytes);
	if (key->type != RP_KEY_WORD)
		return rp_phrase("%s", kinds[key->type]);
	for (const char *const *word = key->words; *word; word++)
		rp_phrase_add(&words, "%s", *word);
	return rp_phrase("one of %s", words.s);
}

static int read_list(const struct rp_key *key, const json_t *array, struct rp_list *list,
		     const char *place, struct rp_error *err)
{
	for (size_t i = 0; i < json_array_size(array); i++) {
		void *item = rp_list_append(list, key->bytes);

		if (!item)
			return rp_fail(err, ENOMEM, "%s%s does not fit in memory", place,
				       key->name);
		if (rp_keys_read(key->keys, json_array_get(array, i), item,
				 rp_phrase("%s%s[%zu].", place, key->name, i).s, err))
			return -EINVAL;
	}
	return 0;
}

static int read_value(const struct rp_key *key, const json_t *value, void *member,
		      const char *place, struct rp_error *err)
{
	char shown[61] = "";

	if (!value)
		return rp_fail(err, EINVAL, "%s%s is missing", place, key->name);
	if (key->type == RP_KEY_LIST && json_is_array(value))
		return read_list(key, value, member, place, err);
	if (key->type == RP_KEY_OBJECT && json_is_object(value))
		return rp_keys_read(key->keys, value, member,
				    rp_phrase("%s%s.", place, key->name).s, err);
	if (key->type < RP_KEY_OBJECT && read_plain(key, value, member))
		return 0;
	json_dumpb(value, shown, sizeof(shown) - 1, JSON_ENCODE_ANY | JSON_ENSURE_ASCII);
	return rp_fail(err, EINVAL, "%s%s is %s, and should be %s", place, key->name,
		       strlen(shown) > 1 || json_is_integer(value) ? rp_phrase_quote(shown).s
								   : "too long",
		       wanted(key).s);
}

int rp_keys_read(const struct rp_key *keys, const json_t *object, void *into, const char *place,
		 struct rp_error *err)
{
	for (const struct rp_key *key = keys; key->name; key++)
		if (read_value(key, json_object_get(object, key->name), (char *)into + key->offset,
			       place, err))
			return -EINVAL;
	return 0;
}

void rp_keys_tidy(const struct rp_key *keys, void *item)
{
	for (const struct rp_key *key = keys; key->name; key++) {
		void *member = (char *)item + key->offset;
		const struct rp_list *list = member;

		for (char *c = member; key->type == RP_KEY_TEXT && *c; c++)
			if (*c < ' ' || *c > '~')
				*c = '?';
		for (size_t i = 0; key->type == RP_KEY_LIST && i < list->count; i++)
			rp_keys_tidy(key->keys, (char *)list->items + i * key->bytes);
		if (key->type == RP_KEY_OBJECT)
			rp_keys_tidy(key->keys, member);
	}
}

/* NOLINTEND(misc-no-recursion) */
