/* Lists of hosts, as MPI, Slurm, PBS and people write them. The names are not resolved here. */
#pragma once

#include <stdio.h>

#include "base/error.h"
#include "base/list.h"

#define RP_HOSTS_MAX		8192
#define RP_HOSTS_FILE_BYTES_MAX (16u << 20)
#define RP_HOST_NAME_BYTES	256

struct rp_host_name {
	char text[RP_HOST_NAME_BYTES];
	unsigned int line; /* 0 unless it comes from a file */
};

/* All zeros is an empty list. A name is kept once. Free it with rp_list_free(). */
struct rp_host_list {
	RP_LIST(struct rp_host_name) names;

	/* Private. */
	uint16_t by_name[RP_HOSTS_MAX]; /* the indexes of the names, in the order of strcmp() */
	unsigned int range_numbers;	/* that all ranges have yielded so far */
};

/* Adds the hosts that one line or argument names. The error tells only the cause. */
int rp_host_list_add(struct rp_host_list *list, const char *text, unsigned int line,
		     struct rp_error *err);

/* Adds all lines of @file. The error begins with @file_name and the line. */
int rp_host_list_read(struct rp_host_list *list, FILE *file, const char *file_name,
		      struct rp_error *err);
