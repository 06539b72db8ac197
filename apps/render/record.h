/* What makes a JSON document fit for a record: when, where and how it was made. */
#pragma once

#include <jansson.h>
#include <stdio.h>

/* Call it first of all. @argv must stay as it is. */
void record_begin(int argc, char *const *argv);

/* Prints the arguments for a shell, each after a space. It leaves out @options and their values. */
void record_print_arguments(FILE *out, const char *const *options);

/* A new document, with "schema", "command", "started_at", "host", "version" and "command_line". */
json_t *json_document(const char *command);
