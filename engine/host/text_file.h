/* Whole text files. "-" is stdin or stdout. Both return 0 or a negative errno. */
#pragma once

#include "base/util.h"

/*
 * Reads UTF-8, with or without a byte order mark, or the UTF-16 that PowerShell makes of a pipe.
 * The caller frees *@text. -EFBIG: it has more than @most bytes. -EILSEQ: it is not text.
 */
int rp_text_file_read(const char *path, size_t most, char **text);

/* Writes @text and a newline. A regular file is replaced in one step, or not at all. */
int rp_text_file_write(const char *path, const char *text);
