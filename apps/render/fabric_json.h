/* The parts of fabric's document. docs/fabric-result.md has its keys. Private to render/. */
#pragma once

#include "render/fabric.h"
#include "render/json.h"

#define FABRIC_FORMAT	       "rdmapkt-fabric"
#define FABRIC_FORMAT_VERSION  1
#define FABRIC_MATRIX_ROWS_MAX 128

#define FABRIC_SAVE_AGAIN "Save a result with 'rdmapkt fabric --json > FILE'."

static inline json_t *json_index(uint32_t index)
{
	if (index == RP_NO_INDEX)
		return json_null();
	return json_count(index);
}

static inline json_t *json_count_or_null(uint64_t value)
{
	return json_maybe((struct rp_maybe){ value != 0, value });
}

/* Text from another machine, without control characters. It is null for NULL or an empty one. */
json_t *json_tidy_text(const char *text);

json_t *json_router_addresses(const struct rp_cluster_router *router);

/* The keys of a NIC that nics[] and the findings have in common. */
json_t *json_nic_names(const struct rp_cluster *cluster, uint32_t index);

/* @index is its place in the document. A late one lists fewer flows. */
json_t *json_cluster_finding(const struct rp_cluster *cluster,
			     const struct rp_cluster_report *report,
			     const struct rp_cluster_finding *finding, size_t index);

/* Adds "verdict", "findings" and "notes". */
void json_add_cluster_report(json_t *document, const struct rp_cluster *cluster,
			     const struct rp_cluster_report *report);

json_t *json_matrix(const struct rp_cluster *cluster, const struct rp_cluster_report *report);

/* Checks every type and index of a saved document, and sets the keys that may be null. */
int fabric_check_keys(json_t *document, const char *name, struct rp_error *err);
