/* Reading sysfs and procfs. Paths are printf formats. */
#pragma once

#include "base/util.h"

/* The file's first line, without its newline. False, and empty, if it cannot be read. */
bool rp_sysfs_read(char *text, size_t size, const char *format, ...) RP_PRINTF(3, 4);

/* The last component of what a symbolic link points to. */
bool rp_sysfs_link_name(char *name, size_t size, const char *format, ...) RP_PRINTF(3, 4);

/* The @index-th name in a directory, in version order (eth2 before eth10). */
bool rp_sysfs_entry(char *name, size_t size, unsigned int index, const char *format, ...)
	RP_PRINTF(4, 5);

bool rp_sysfs_exists(const char *format, ...) RP_PRINTF(1, 2);
