/* Reads a saved result of fabric, and says what is wrong with a file that is not one. */
#include "render/fabric_json.h"
#include "render/saved_json.h"

static const struct saved_advice advice = {
	.option = "--from",
	.save_again = FABRIC_SAVE_AGAIN,
	.if_empty = "Only rank 0 prints the result.",
	.if_mixed = "Leave out stderr, and the launcher's labels.",
	.repeat = "repeat the check",
};

static int check_format(const json_t *document, const char *name, struct rp_error *err)
{
	const char *format = json_string_value(json_object_get(document, "format"));
	const char *command = json_string_value(json_object_get(document, "command"));
	json_int_t version = json_integer_value(json_object_get(document, "format_version"));

	if (!format && command && strcmp(command, "fabric") != 0)
		return rp_fail(err, EINVAL, "%s is a result of '%.40s', and not of fabric. %s",
			       name, rp_phrase_quote(command).s, FABRIC_SAVE_AGAIN);
	if (format && strcmp(format, FABRIC_FORMAT) != 0)
		return rp_fail(err, EINVAL, "%s has the format '%.40s', and not '%s'. %s", name,
			       rp_phrase_quote(format).s, FABRIC_FORMAT, FABRIC_SAVE_AGAIN);
	if (!format || version < 1)
		return rp_fail(
			err, EINVAL,
			"%s is not a result of fabric, which has a 'format' and a whole number "
			"as its 'format_version'. %s",
			name, FABRIC_SAVE_AGAIN);
	if (version > FABRIC_FORMAT_VERSION)
		return rp_fail(
			err, EINVAL,
			"%s has format version %lld, and this rdmapkt reads only version %d. "
			"Use a newer rdmapkt.",
			name, (long long)version, FABRIC_FORMAT_VERSION);
	return 0;
}

static int check_document(json_t *document, const char *name, struct rp_error *err)
{
	int result = check_format(document, name, err);

	if (result)
		return result;
	result = saved_json_tidy(document, name, &advice, err);
	if (result)
		return result;
	return fabric_check_keys(document, name, err);
}

json_t *fabric_load(const char *path, struct rp_error *err)
{
	json_t *document = saved_json_load(path, &advice, err);

	if (document && check_document(document, saved_json_name(path).s, err)) {
		json_decref(document);
		return NULL;
	}
	return document;
}
