#include "host/text_file.h"

#include <errno.h>
#include <libgen.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define FIRST_BYTES 16384

/* Reads up to one byte more than @most. */
static int read_all(FILE *file, size_t most, uint8_t **text, size_t *bytes)
{
	size_t room = FIRST_BYTES;

	do {
		uint8_t *larger = realloc(*text, room);

		if (!larger)
			return -ENOMEM;
		*text = larger;
		*bytes += fread(*text + *bytes, 1, room - *bytes, file);
		if (ferror(file))
			return -errno;
		if (*bytes > most)
			return -EFBIG;
		room = rp_min(2 * room, most + 1);
	} while (!feof(file));
	return 0;
}

int rp_text_file_read(const char *path, size_t most, uint8_t **text, size_t *bytes)
{
	FILE *file = stdin;
	int result;

	if (strcmp(path, "-") != 0)
		file = fopen(path, "re");
	if (!file)
		return -errno;
	*text = NULL;
	*bytes = 0;
	result = read_all(file, most, text, bytes);
	if (file != stdin)
		fclose(file);
	if (result)
		free(*text);
	return result;
}

static bool is_same_inode(const struct stat *one, const struct stat *other)
{
	return one->st_dev == other->st_dev && one->st_ino == other->st_ino;
}

static void directory_of(const char *path, char directory[PATH_MAX])
{
	char copy[PATH_MAX];

	snprintf(copy, sizeof(copy), "%s", path);
	snprintf(directory, PATH_MAX, "%s", dirname(copy));
}

static const char *name_of(const char *path)
{
	const char *slash = strrchr(path, '/');

	return slash ? slash + 1 : path;
}

static bool lead_to_one_inode(const char *one, const char *other)
{
	struct stat first, second;

	return !stat(one, &first) && !stat(other, &second) && is_same_inode(&first, &second);
}

bool rp_same_file(const char *one, const char *other)
{
	char first[PATH_MAX], second[PATH_MAX];

	if (!one || !other || !strcmp(one, "-") || !strcmp(other, "-"))
		return false;
	if (lead_to_one_inode(one, other))
		return true;
	directory_of(one, first);
	directory_of(other, second);
	return !strcmp(name_of(one), name_of(other)) && lead_to_one_inode(first, second);
}

bool rp_file_is_stdout(const char *path)
{
	struct stat file, out;

	if (!strcmp(path, "-"))
		return true;
	return !stat(path, &file) && !fstat(STDOUT_FILENO, &out) && is_same_inode(&file, &out);
}

int rp_file_check_writable(const char *path)
{
	char directory[PATH_MAX];
	struct stat status;

	if (stat(path, &status) == 0) {
		if (S_ISDIR(status.st_mode))
			return -EISDIR;
		if (access(path, W_OK))
			return -errno;
		if (!S_ISREG(status.st_mode))
			return 0;
	} else if (errno != ENOENT || path[strlen(path) - 1] == '/') {
		return -errno;
	}
	directory_of(path, directory);
	if (access(directory, W_OK))
		return -errno;
	return 0;
}

static int write_into(const char *path, const char *mode, const void *content, size_t bytes)
{
	FILE *file = fopen(path, mode);
	int result = 0;

	if (!file)
		return -errno;
	if (fwrite(content, 1, bytes, file) != bytes)
		result = -errno;
	if (fclose(file) != 0 && !result)
		result = -errno;
	return result;
}

/* Only root can give a file away. Anybody else keeps it, and the mode still holds. */
static void copy_rights(const char *path, const struct stat *earlier)
{
	if (lchown(path, earlier->st_uid, earlier->st_gid))
		errno = 0;
	chmod(path, earlier->st_mode & ACCESSPERMS);
}

/* Writes a draft beside @path and renames it. @earlier is NULL if there is no such file yet. */
static int replace(const char *path, const struct stat *earlier, const void *content, size_t bytes)
{
	char directory[PATH_MAX], draft[PATH_MAX + 32];
	int result;

	directory_of(path, directory);
	snprintf(draft, sizeof(draft), "%s/rdmapkt-%d.new", directory, getpid());
	result = write_into(draft, "wxe", content, bytes);
	if (!result) {
		if (earlier)
			copy_rights(draft, earlier);
		if (rename(draft, path) != 0)
			result = -errno;
	}
	if (result && result != -EEXIST)
		unlink(draft);
	return result;
}

int rp_file_write(const char *path, const void *content, size_t bytes)
{
	char real[PATH_MAX];
	struct stat earlier;

	if (rp_file_is_stdout(path)) {
		if (fwrite(content, 1, bytes, stdout) != bytes)
			return -errno;
		return 0;
	}
	if (lstat(path, &earlier) != 0)
		return replace(path, NULL, content, bytes);
	if (!realpath(path, real) || stat(real, &earlier) != 0)
		return write_into(path, "we", content, bytes);
	if (!S_ISREG(earlier.st_mode) || access(path, W_OK) != 0)
		return write_into(path, "we", content, bytes);
	return replace(real, &earlier, content, bytes);
}

int rp_text_file_write(const char *path, const char *text)
{
	char *line;
	int bytes = asprintf(&line, "%s\n", text), result;

	if (bytes < 0)
		return -ENOMEM;
	result = rp_file_write(path, line, (size_t)bytes);
	free(line);
	return result;
}
