/* Reads a document that --json has saved, and says what is wrong with a file that is not JSON. */
#pragma once

#include <jansson.h>

#include "base/error.h"
#include "base/phrase.h"

/* The parts of the messages that depend on the command. */
struct saved_advice {
	const char *option;	/* that names the file */
	const char *save_again; /* a sentence, like the next two */
	const char *if_empty;
	const char *if_mixed; /* other text comes before the JSON */
	const char *repeat;   /* what to do "or" copy the whole file */
};

/* What messages call the file at @path. */
struct rp_phrase saved_json_name(const char *path);

/* "-" is stdin. Returns NULL with @err filled. Its texts are not yet safe to print. */
json_t *saved_json_load(const char *path, const struct saved_advice *advice, struct rp_error *err);

/* Makes every text of @document safe for a terminal. */
int saved_json_tidy(json_t *document, const char *name, const struct saved_advice *advice,
		    struct rp_error *err);
