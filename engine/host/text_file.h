/* Whole files. "-" is stdin or stdout. Reading and writing return 0 or a negative errno. */
#pragma once

#include "base/util.h"

/* The caller frees *@text after a success. -EFBIG: the file has more than @most bytes. */
int rp_text_file_read(const char *path, size_t most, uint8_t **text, size_t *bytes);

/* True if both paths are given, and lead to one file, which need not exist yet. */
bool rp_same_file(const char *one, const char *other);

/* True for "-", and for any other name of the file that stdout goes to. */
bool rp_file_is_stdout(const char *path);

/* Tells before a long run whether rp_file_write() has the rights. It makes no file. */
int rp_file_check_writable(const char *path);

/* A regular file is replaced in one step, or not at all. */
int rp_file_write(const char *path, const void *content, size_t bytes);

/* The same for @text and a newline. */
int rp_text_file_write(const char *path, const char *text);
