#include "base/shell.h"

#include <ctype.h>
#include <string.h>

#include "base/utf8.h"

static bool is_plain(unsigned char byte)
{
	return byte >= 0x80 || isalnum(byte) || strchr("_-./:,@+", byte);
}

/*
 * Advice puts a command between single quotes. If those were pasted too, they would undo quotes
 * around the name. Backslashes hold in either case, and also in a sentence that was cut short.
 */
struct rp_phrase rp_shell_word(const char *name)
{
	struct rp_phrase text = rp_phrase("%.*s", (int)sizeof(text.s) / 2 - 1, name);
	struct rp_phrase word = { "" };
	char *out = word.s;

	if (!name[0])
		return rp_phrase("\"\"");
	rp_utf8_tidy(text.s);
	for (const char *at = text.s; *at; at++) {
		if (!is_plain((unsigned char)*at))
			*out++ = '\\';
		*out++ = *at;
	}
	return word;
}
