#include "render/transcript.h"

#include <stdlib.h>

/* A stream that has failed keeps its own error, and the copy goes on. */
static ssize_t write_both(void *cookie, const char *text, size_t bytes)
{
	struct transcript *transcript = cookie;

	fwrite(text, 1, bytes, transcript->stream);
	fwrite(text, 1, bytes, transcript->copy);
	return (ssize_t)bytes;
}

bool transcript_open(struct transcript *transcript, FILE *stream)
{
	transcript->stream = stream;
	transcript->copy = open_memstream(&transcript->text, &transcript->bytes);
	transcript->both =
		fopencookie(transcript, "w", (cookie_io_functions_t){ .write = write_both });
	if (!transcript->copy || !transcript->both)
		return false;
	setvbuf(transcript->both, NULL, _IOLBF, 0);
	return true;
}

void transcript_close(struct transcript *transcript)
{
	if (transcript->both)
		fclose(transcript->both);
	if (transcript->copy)
		fclose(transcript->copy);
	free(transcript->text);
}
