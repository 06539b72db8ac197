/* A .tar.gz with one directory of files, made in memory. */
#pragma once

#include <stdio.h>
#include <time.h>

#include "base/phrase.h"

struct tarball {
	/* Once it is finished. The owner frees it in any case. */
	char *content;
	size_t bytes;
	bool has_failed; /* the owner may set it too */

	/* Private. */
	struct archive *archive;
	FILE *file;
	struct rp_phrase directory;
	time_t time;
};

/* @tarball must stay where it is. A failure shows at the end, and so does a NULL @content. */
void tarball_begin(struct tarball *tarball, const char *directory);
void tarball_add(struct tarball *tarball, const char *name, const void *content, size_t bytes);

/* False if memory ran out. */
bool tarball_finish(struct tarball *tarball);
