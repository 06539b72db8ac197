#include "render/svg_text.h"

#include <string.h>

#include "base/utf8.h"
#include "evidence/finding.h"

/* U+FFFE and U+FFFF are valid UTF-8, but XML forbids them. */
static bool is_forbidden(const char *text)
{
	return strncmp(text, "\xef\xbf\xbe", 3) == 0 || strncmp(text, "\xef\xbf\xbf", 3) == 0;
}

void svg_print_text(FILE *out, const char *text, size_t bytes)
{
	char tidy[2 * RP_SENTENCE_BYTES];

	snprintf(tidy, sizeof(tidy), "%.*s", (int)bytes, text);
	rp_utf8_tidy(tidy);
	for (char *at = tidy; *at; at++) {
		if (is_forbidden(at))
			memset(at, '?', 3);
		if (*at == '<')
			fputs("&lt;", out);
		else if (*at == '>')
			fputs("&gt;", out);
		else if (*at == '&')
			fputs("&amp;", out);
		else
			fputc(*at, out);
	}
}
