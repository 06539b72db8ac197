/* The result of fabric. Its JSON document is the saved format, and text and HTML are made from it.
 */
#pragma once

#include <jansson.h>
#include <stdio.h>

#include "base/error.h"
#include "evidence/cluster_report.h"

json_t *fabric_json(const struct rp_cluster *cluster, const struct rp_cluster_report *report);

/* Reads and checks a saved document. "-" is stdin. NULL after a failure. */
json_t *fabric_load(const char *path, struct rp_error *err);

void fabric_print(FILE *out, const json_t *document);

/* Its cause, summary, evidence and next step. */
void fabric_print_finding(FILE *out, const char *label, const json_t *finding,
			  size_t evidence_lines);

/* Returns 0 or a negative errno. An earlier file stays as it was unless the new one is complete. */
int fabric_write_html(const json_t *document, const char *path);
