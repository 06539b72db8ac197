/* Reading sysfs and procfs. Paths are printf formats. */
#pragma once

#include "base/util.h"

/* The file's first line, without its newline. False, and empty, if it cannot be read. */
bool rp_sysfs_read(char *text, size_t size, const char *format, ...) RP_PRINTF(3, 4);

/* The last component of what a symbolic link points to. */
bool rp_sysfs_link_name(char *name, size_t size, const char *format, ...) RP_PRINTF(3, 4);

/* A file that holds one number; not set if it cannot be read. */
struct rp_maybe rp_sysfs_number(const char *format, ...) RP_PRINTF(1, 2);

/* What follows @label on the first line that starts with it, without the blanks in front. */
bool rp_sysfs_field(char *text, size_t size, const char *label, const char *format, ...)
	RP_PRINTF(4, 5);

/* Steps @name, empty at first, through a directory in version order (eth2 before eth10). */
bool rp_sysfs_next(char *name, size_t size, const char *format, ...) RP_PRINTF(3, 4);

/* The first name in a directory that matches the shell @pattern. */
bool rp_sysfs_find(char *name, size_t size, const char *pattern, const char *format, ...)
	RP_PRINTF(4, 5);

bool rp_sysfs_exists(const char *format, ...) RP_PRINTF(1, 2);
