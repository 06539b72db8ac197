/* Text from outside within an SVG document. */
#pragma once

#include <stdio.h>

/* Prints the first @bytes of @text, so that they stay text between two tags. */
void svg_print_text(FILE *out, const char *text, size_t bytes);
