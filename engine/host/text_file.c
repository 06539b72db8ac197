#include "host/text_file.h"

#include <errno.h>
#include <iconv.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define FIRST_BYTES 16384
#define UTF8_MARK   "\xef\xbb\xbf"

static int from_utf16(char **text, size_t *bytes)
{
	size_t size = 2 * *bytes, room = size, left = *bytes;
	iconv_t converter = iconv_open("UTF-8", "UTF-16");
	char *utf8 = calloc(1, size + 1), *from = *text, *to = utf8;
	bool opened = (intptr_t)converter != -1;
	bool done = utf8 && opened && iconv(converter, &from, &left, &to, &room) != (size_t)-1;

	if (opened)
		iconv_close(converter);
	free(*text);
	*text = utf8;
	*bytes = size - room;
	return done ? 0 : -EILSEQ;
}

static int decode(char **text, size_t bytes)
{
	if ((!strncmp(*text, "\xff\xfe", 2) || !strncmp(*text, "\xfe\xff", 2)) &&
	    from_utf16(text, &bytes))
		return -EILSEQ;
	if (strlen(*text) != bytes)
		return -EILSEQ;
	if (!strncmp(*text, UTF8_MARK, strlen(UTF8_MARK)))
		memmove(*text, *text + strlen(UTF8_MARK), bytes + 1 - strlen(UTF8_MARK));
	return 0;
}

/* Reads up to one byte more than @most, and ends the text with two zeros. */
static int read_all(FILE *file, size_t most, char **text, size_t *bytes)
{
	for (size_t room = FIRST_BYTES; !*text || (!feof(file) && *bytes <= most); room *= 2) {
		char *larger = realloc(*text, room + 2);

		if (!larger)
			return -ENOMEM;
		*text = larger;
		*bytes += fread(*text + *bytes, 1, rp_min(room, most + 1) - *bytes, file);
		memset(*text + *bytes, 0, 2);
		if (ferror(file))
			return -errno;
	}
	return *bytes > most ? -EFBIG : 0;
}

int rp_text_file_read(const char *path, size_t most, char **text)
{
	FILE *file = strcmp(path, "-") != 0 ? fopen(path, "re") : stdin;
	size_t bytes = 0;
	int result;

	if (!file)
		return -errno;
	*text = NULL;
	result = read_all(file, most, text, &bytes);
	if (!result)
		result = decode(text, bytes);
	if (file != stdin)
		fclose(file);
	if (result)
		free(*text);
	return result;
}

static int write_into(const char *path, const char *mode, const char *text)
{
	FILE *file = fopen(path, mode);
	int result;

	if (!file)
		return -errno;
	result = fprintf(file, "%s\n", text) < 0 ? -errno : 0;
	return fclose(file) && !result ? -errno : result;
}

int rp_text_file_write(const char *path, const char *text)
{
	char real[PATH_MAX], draft[PATH_MAX + 32];
	struct stat earlier;
	bool exists = !stat(path, &earlier);
	int result;

	if (!strcmp(path, "-"))
		return puts(text) < 0 ? -errno : 0;
	if (exists && (!S_ISREG(earlier.st_mode) || !realpath(path, real) || access(path, W_OK)))
		return write_into(path, "we", text);
	snprintf(draft, sizeof(draft), "%s.%d.new", exists ? real : path, getpid());
	result = write_into(draft, "wxe", text);
	if (!result && exists)
		chmod(draft, earlier.st_mode & ACCESSPERMS);
	if (!result && rename(draft, exists ? real : path))
		result = -errno;
	if (result && result != -EEXIST)
		unlink(draft);
	return result;
}
