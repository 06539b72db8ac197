/* The file of --plot. It is created before the run, so that a bad path costs no result. */
#pragma once

#include <stdio.h>
#include <string.h>

#include "base/error.h"
#include "base/sudo.h"

/* NULL, with a message, if it cannot. */
static inline FILE *plot_file_create(const char *path, struct rp_error *err)
{
	FILE *file = rp_create_file(path);

	if (!file)
		rp_error_set(err, "Cannot create %s: %s. Give --plot a path that you can write to.",
			     path, strerror(errno));
	return file;
}

static inline int plot_file_close(FILE *file, const char *path, struct rp_error *err)
{
	bool write_failed = ferror(file);
	bool close_failed = fclose(file);

	if (write_failed || close_failed)
		return rp_fail(err, EIO,
			       "%s is incomplete. Give --plot a path with more free space.", path);
	return 0;
}
