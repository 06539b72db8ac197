#include "base/error.h"

#include <ctype.h>
#include <stdarg.h>
#include <stdio.h>

void rp_error_set(struct rp_error *err, const char *format, ...)
{
	int saved_errno = errno;
	va_list args;

	va_start(args, format);
	vsnprintf(err->text, sizeof(err->text), format, args);
	va_end(args);

	/* Messages quote their input, which must neither break the line nor drive the terminal. */
	for (char *c = err->text; *c; c++)
		if (iscntrl((unsigned char)*c))
			*c = '?';
	errno = saved_errno;
}
