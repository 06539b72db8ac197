#include "host/snapshot_file.h"
#include "base/phrase.h"

#include <stdlib.h>

#include "host/snapshot_json.h"
#include "host/text_file.h"

#define FORMAT	       "rdmapkt-host"
#define VERSION	       1
#define FILE_BYTES_MAX (32u << 20)
#define SAVE_AGAIN     "save it again with 'rdmapkt doctor --save FILE'"

json_t *rp_snapshot_json(const struct rp_host *host)
{
	return rp_keys_write(rp_snapshot_keys, host,
			     json_pack("{ss si}", "format", FORMAT, "version", VERSION));
}

void rp_snapshot_tidy(struct rp_host *host)
{
	rp_keys_tidy(rp_snapshot_keys, host);
}

int rp_snapshot_save(const struct rp_host *host, const char *path, struct rp_error *err)
{
	json_t *document = rp_snapshot_json(host);
	char *text = json_dumps(document, JSON_INDENT(2));
	int result = text ? rp_text_file_write(path, text) : -ENOMEM;

	free(text);
	json_decref(document);
	if (result)
		return rp_fail(err, -result,
			       "cannot write %.200s: %s; give --save a path that you may write to",
			       path, strerror(-result));
	return 0;
}

static int read_document(struct rp_host *host, const json_t *document, const char *name,
			 struct rp_error *err)
{
	const json_t *inner = json_object_get(document, "host"), *top = inner ? inner : document;
	const char *format = json_string_value(json_object_get(top, "format"));
	double version = json_number_value(json_object_get(top, "version"));
	struct rp_error why;

	if (!format || strcmp(format, FORMAT) != 0 || version < 1)
		return rp_fail(
			err, EINVAL,
			"%.200s is JSON, but no host snapshot; make one with 'rdmapkt doctor "
			"--save FILE'",
			name);
	if (version > VERSION)
		return rp_fail(
			err, ENOTSUP,
			"%.200s has format version %g, and this rdmapkt reads up to %d; use a "
			"newer one",
			name, version, VERSION);
	if (rp_keys_read(rp_snapshot_keys, top, host, "", &why))
		return rp_fail(err, EINVAL, "%.120s: %.200s; " SAVE_AGAIN, name, why.text);
	rp_snapshot_tidy(host);
	return 0;
}

int rp_snapshot_load(struct rp_host *host, const char *path, struct rp_error *err)
{
	const char *name = strcmp(path, "-") != 0 ? path : "standard input";
	json_error_t syntax;
	json_t *document;
	char *text;
	int result = rp_text_file_read(path, FILE_BYTES_MAX, &text);

	if (result == -EFBIG || result == -EILSEQ)
		return rp_fail(err, -result, "%.200s is %s, so it is no host snapshot; " SAVE_AGAIN,
			       name, result == -EFBIG ? "larger than 32 MiB" : "not text");
	if (result)
		return rp_fail(err, -result,
			       "cannot read %.200s: %s; name a file from 'rdmapkt doctor --save'",
			       name, strerror(-result));
	document = json_loads(text, JSON_REJECT_DUPLICATES, &syntax);
	if (!text[strspn(text, " \t\r\n")])
		result = rp_fail(err, EINVAL, "%.200s is empty; " SAVE_AGAIN, name);
	else if (!document)
		result = rp_fail(err, EINVAL, "%.120s:%d:%d: not JSON (%s); " SAVE_AGAIN, name,
				 syntax.line, syntax.column, rp_phrase_quote(syntax.text).s);
	else
		result = read_document(host, document, name, err);
	json_decref(document);
	free(text);
	return result;
}
