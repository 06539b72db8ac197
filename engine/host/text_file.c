#include "host/text_file.h"

#include <errno.h>
#include <inttypes.h>
#include <libgen.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/sudo.h"
#include "host/process.h"

#define FIRST_BYTES 16384
#define LINKS_MAX   40 /* as in Linux */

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

/* A terminal or /dev/null can take two outputs without harm. */
bool rp_file_is_stdout(const char *path)
{
	struct stat file, out;

	if (!strcmp(path, "-"))
		return true;
	if (stat(path, &file) || S_ISCHR(file.st_mode))
		return false;
	return !fstat(STDOUT_FILENO, &out) && is_same_inode(&file, &out);
}

/* Where the links from @path end. No file need be there. */
static void follow_links(const char *path, char end[PATH_MAX])
{
	char directory[PATH_MAX], target[PATH_MAX];

	snprintf(end, PATH_MAX, "%s", path);
	for (unsigned int links = 0; links < LINKS_MAX; links++) {
		ssize_t bytes = readlink(end, target, sizeof(target));

		if (bytes <= 0)
			return;
		directory_of(end, directory);
		if (target[0] == '/')
			snprintf(end, PATH_MAX, "%.*s", (int)bytes, target);
		else
			snprintf(end, PATH_MAX, "%s/%.*s", directory, (int)bytes, target);
	}
}

int rp_file_check_writable(const char *path)
{
	char end[PATH_MAX], directory[PATH_MAX];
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
	follow_links(path, end);
	directory_of(end, directory);
	if (access(directory, W_OK))
		return -errno;
	return 0;
}

static int write_and_close(FILE *file, const void *content, size_t bytes)
{
	int result = 0;

	if (fwrite(content, 1, bytes, file) != bytes)
		result = -errno;
	if (fclose(file) != 0 && !result)
		result = -errno;
	return result;
}

/* Only root can give a file away. Anybody else keeps it, and the mode still holds. */
static void copy_rights(FILE *file, const struct stat *earlier)
{
	if (fchown(fileno(file), earlier->st_uid, earlier->st_gid))
		errno = 0;
	fchmod(fileno(file), earlier->st_mode & ACCESSPERMS);
}

/* Writes a draft beside the file and renames it. @earlier is NULL if there is no file yet. */
static int replace(const char *path, const struct stat *earlier, const void *content, size_t bytes)
{
	char end[PATH_MAX], directory[PATH_MAX], draft[PATH_MAX + 32];
	FILE *file;
	int result;

	follow_links(path, end);
	directory_of(end, directory);
	snprintf(draft, sizeof(draft), "%s/rdmapkt-%016" PRIx64 ".new", directory,
		 rp_process_entropy());
	file = fopen(draft, "wxe");
	if (!file)
		return -errno;
	if (earlier)
		copy_rights(file, earlier);
	else
		rp_give_to_sudo_user(fileno(file), draft);
	result = write_and_close(file, content, bytes);
	if (!result && rename(draft, end) != 0)
		result = -errno;
	if (result)
		unlink(draft);
	return result;
}

int rp_file_write(const char *path, const void *content, size_t bytes)
{
	struct stat earlier;
	FILE *file;

	if (rp_file_is_stdout(path)) {
		if (fwrite(content, 1, bytes, stdout) != bytes)
			return -errno;
		return 0;
	}
	if (stat(path, &earlier) != 0)
		return errno == ENOENT ? replace(path, NULL, content, bytes) : -errno;
	if (S_ISREG(earlier.st_mode) && earlier.st_nlink && access(path, W_OK) == 0)
		return replace(path, &earlier, content, bytes);
	file = fopen(path, "we");
	if (!file)
		return -errno;
	return write_and_close(file, content, bytes);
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
