/* A copy in memory of the text that goes to a stream. */
#pragma once

#include <stdbool.h>
#include <stdio.h>

struct transcript {
	FILE *both; /* what is printed here goes to the stream and to the copy */
	FILE *copy; /* and what is printed here, only to the copy */
	FILE *stream;

	/* Valid once the copy has been flushed. */
	char *text;
	size_t bytes;
};

/* @transcript must stay where it is. False without memory. Close it in any case. */
bool transcript_open(struct transcript *transcript, FILE *stream);
void transcript_close(struct transcript *transcript);
