/* Names for addresses, from a file in the form of /etc/hosts. */
#pragma once

#include "base/error.h"
#include "base/list.h"
#include "wire/addr.h"

#define RP_NAME_FILE_BYTES_MAX (16u << 20)

struct rp_name_entry {
	struct rp_gid address;
	const char *name; /* as the file has it, so not yet safe to print */
};

/* All zeros is a file without names. */
struct rp_name_file {
	char *text;
	RP_LIST(struct rp_name_entry) entries; /* in the order of their addresses */
};

/* "-" is stdin. After a failure of either, there is nothing to free. */
int rp_name_file_read(struct rp_name_file *file, const char *path, struct rp_error *err);
int rp_name_file_parse(struct rp_name_file *file, const uint8_t *text, size_t bytes,
		       const char *path, struct rp_error *err);

/* The first name on the first line that has @address, or NULL. */
const char *rp_name_file_find(const struct rp_name_file *file, const struct rp_gid *address);

void rp_name_file_free(struct rp_name_file *file);
