/* What rdmapkt makes through sudo in the user's own directory belongs to that user. */
#pragma once

#include <stdbool.h>
#include <stdio.h>

bool rp_runs_through_sudo(void);

/* @fd is the file or directory that has just been made at @path. */
void rp_give_to_sudo_user(int fd, const char *path);

/* Opens @path for writing, as fopen() does. A file that was there keeps its owner. */
FILE *rp_create_file(const char *path);
