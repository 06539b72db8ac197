#include "host/sysfs.h"

#include <bsd/string.h>
#include <dirent.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define FORMAT_PATH(path, format)                                                                  \
	do {                                                                                       \
		va_list args;                                                                      \
		va_start(args, format);                                                            \
		vsnprintf(path, sizeof(path), format, args);                                       \
		va_end(args);                                                                      \
	} while (0)

bool rp_sysfs_read(char *text, size_t size, const char *format, ...)
{
	char path[PATH_MAX];
	FILE *file;
	bool read;

	FORMAT_PATH(path, format);
	file = fopen(path, "re");
	read = file && fgets(text, (int)size, file);
	if (file)
		fclose(file);
	text[read ? strcspn(text, "\n") : 0] = '\0';
	return read;
}

bool rp_sysfs_link_name(char *name, size_t size, const char *format, ...)
{
	char path[PATH_MAX], target[PATH_MAX] = "";
	bool found;

	FORMAT_PATH(path, format);
	found = readlink(path, target, sizeof(target) - 1) > 0;
	strlcpy(name, basename(target), size);
	return found;
}

static int is_visible(const struct dirent *entry)
{
	return entry->d_name[0] != '.';
}

bool rp_sysfs_entry(char *name, size_t size, unsigned int index, const char *format, ...)
{
	char path[PATH_MAX];
	struct dirent **entries;
	int count;

	FORMAT_PATH(path, format);
	name[0] = '\0';
	count = scandir(path, &entries, is_visible, versionsort);
	if (count < 0)
		return false;
	if (index < (unsigned int)count)
		strlcpy(name, entries[index]->d_name, size);
	while (count--)
		free(entries[count]);
	free(entries);
	return name[0];
}

bool rp_sysfs_exists(const char *format, ...)
{
	char path[PATH_MAX];

	FORMAT_PATH(path, format);
	return !access(path, F_OK);
}
