/* Writes Prometheus's text format, version 0.0.4, into memory. */
#pragma once

#include "base/util.h"

#define EXPOSITION_CONTENT_TYPE "text/plain; version=0.0.4; charset=utf-8"

/* All zeros is an empty one. The caller frees @text, which has no final NUL. */
struct exposition {
	char *text;
	size_t bytes, capacity;
	bool lacks_memory; /* so @text is incomplete */
};

/* The labels of a series, without the braces. All zeros is none. */
struct exposition_labels {
	char text[2048];
	size_t bytes;
};

/* Escapes @value, which must be UTF-8. A label that does not fit is left out. */
void exposition_label(struct exposition_labels *labels, const char *name, const char *value);

/* All samples of the family must follow before the next family. @help is not escaped. */
void exposition_family(struct exposition *out, const char *name, const char *type,
		       const char *help);

/* @labels may be NULL. */
void exposition_count(struct exposition *out, const char *name,
		      const struct exposition_labels *labels, uint64_t value);
void exposition_seconds(struct exposition *out, const char *name,
			const struct exposition_labels *labels, double seconds);
