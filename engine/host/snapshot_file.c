#include "host/snapshot_file.h"

#include <stdlib.h>

#include "base/phrase.h"
#include "host/snapshot_json.h"
#include "host/text_file.h"

#define FORMAT	       "rdmapkt-host"
#define FILE_BYTES_MAX (32u << 20)

/* A snapshot is JSON, which libyaml reads as YAML. */
static const struct rp_document_kind snapshot_kind = {
	.language = "JSON",
	.syntax_remedy = RP_SAVE_AGAIN,
	.encoding_remedy = RP_SAVE_AGAIN,
	.empty_remedy = RP_SAVE_AGAIN,
	.alias_remedy = RP_SAVE_AGAIN,
	.structure_remedy = RP_SAVE_AGAIN,
};

json_t *rp_snapshot_json(const struct rp_host *host)
{
	return rp_keys_write(rp_snapshot_keys, host, host->version,
			     json_pack("{ss si}", "format", FORMAT, "version", (int)host->version));
}

void rp_snapshot_tidy(struct rp_host *host)
{
	rp_keys_tidy(rp_snapshot_keys, host);
}

int rp_snapshot_save(const struct rp_host *host, const char *path, struct rp_error *err)
{
	json_t *document = rp_snapshot_json(host);
	char *text = json_dumps(document, JSON_INDENT(2));
	int result = -ENOMEM;

	if (text)
		result = rp_text_file_write(path, text);
	free(text);
	json_decref(document);
	if (result)
		return rp_fail(
			err, -result,
			"%.200s cannot be written (%s). Give --save a path that you may write to.",
			path, strerror(-result));
	return 0;
}

static int read_version(struct rp_host *host, struct rp_document *document, const yaml_node_t *top)
{
	json_t *format = rp_keys_scalar(rp_keys_find(document, top, "format"));
	json_t *number = rp_keys_scalar(rp_keys_find(document, top, "version"));
	bool is_snapshot = json_is_string(format) && !strcmp(json_string_value(format), FORMAT);
	double version = json_number_value(number);

	json_decref(format);
	json_decref(number);
	if (!is_snapshot || version < 1)
		return rp_fail(
			document->err, EINVAL,
			"%s holds no host snapshot. Make one with 'rdmapkt doctor --save FILE'.",
			document->name);
	if (version > RP_SNAPSHOT_VERSION)
		return rp_fail(document->err, ENOTSUP,
			       "%s has format version %g, but this rdmapkt reads only up to "
			       "version %d. Use a newer rdmapkt.",
			       document->name, version, RP_SNAPSHOT_VERSION);
	host->version = (unsigned int)version;
	return 0;
}

static int read_document(struct rp_host *host, struct rp_document *document)
{
	const yaml_node_t *root = yaml_document_get_root_node(&document->yaml);
	/* The output of 'doctor --json' has the snapshot under this key. */
	const yaml_node_t *top = rp_keys_find(document, root, "host");
	int result;

	if (!top)
		top = root;
	if (rp_keys_check_unique(document, root, "host", "") ||
	    rp_keys_check_unique(document, top, "format", "") ||
	    rp_keys_check_unique(document, top, "version", ""))
		return -EINVAL;
	result = read_version(host, document, top);
	if (result)
		return result;
	if (rp_keys_read(document, host->version, rp_snapshot_keys, top, host, ""))
		return -EINVAL;
	rp_snapshot_tidy(host);
	return 0;
}

int rp_snapshot_parse(struct rp_host *host, const char *name, const uint8_t *text, size_t bytes,
		      struct rp_error *err)
{
	struct rp_document document = { .kind = &snapshot_kind, .name = name, .err = err };
	int result = rp_document_load(&document, text, bytes);

	if (result)
		return result;
	result = read_document(host, &document);
	yaml_document_delete(&document.yaml);
	return result;
}

int rp_snapshot_load(struct rp_host *host, const char *path, struct rp_error *err)
{
	/* A long path is cut short, so that a message has room for its remedy. */
	struct rp_phrase name =
		rp_phrase("%.160s", strcmp(path, "-") != 0 ? path : "standard input");
	uint8_t *text;
	size_t bytes;
	int result = rp_text_file_read(path, FILE_BYTES_MAX, &text, &bytes);

	if (result == -EFBIG)
		return rp_fail(err, EFBIG,
			       "%s is larger than 32 MiB, which is the limit for a host "
			       "snapshot. " RP_SAVE_AGAIN,
			       name.s);
	if (result)
		return rp_fail(
			err, -result,
			"%s cannot be read (%s). Name a file that 'rdmapkt doctor --save' wrote.",
			name.s, strerror(-result));
	result = rp_snapshot_parse(host, name.s, text, bytes, err);
	free(text);
	return result;
}
