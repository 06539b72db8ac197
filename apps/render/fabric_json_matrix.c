/* The loss and latency between NICs, or between groups of them, in a square of bounded size. */
#include <stdlib.h>

#include "render/fabric_json.h"

#define ROWS_MAX FABRIC_MATRIX_ROWS_MAX

struct member {
	uint32_t rail;
	uint32_t leaf; /* the first NIC on the same router; RP_NO_INDEX without a router */
	uint32_t nic;
	uint32_t row;
};

struct cell {
	uint32_t flows;
	struct rp_counts probes;
	uint32_t rtt_ns;
};

struct matrix {
	const struct rp_cluster *cluster;
	const struct rp_cluster_report *report;
	struct member *members; /* the NICs that have a rail, sorted */
	size_t count;
	bool is_by_leaf;
	size_t units_per_row; /* leaves or NICs */

	uint32_t *first_nics; /* of each router */
	uint32_t *rows;	      /* of each NIC, or RP_NO_INDEX */
	struct cell *cells;
	uint64_t *times; /* each is the number of a cell, and below it the round trip of a flow */
};

static int compare(uint64_t a, uint64_t b)
{
	return (a > b) - (a < b);
}

static int compare_members(const void *a, const void *b)
{
	const struct member *first = a, *second = b;

	if (first->rail != second->rail)
		return compare(first->rail, second->rail);
	if (first->leaf != second->leaf)
		return compare(first->leaf, second->leaf);
	return compare(first->nic, second->nic);
}

static void sort_members(struct matrix *matrix)
{
	const struct rp_cluster *cluster = matrix->cluster;
	size_t on_leaves = 0;

	for (uint32_t nic = (uint32_t)cluster->nics.count; nic--;)
		if (cluster->nics.at[nic].router != RP_NO_INDEX)
			matrix->first_nics[cluster->nics.at[nic].router] = nic;
	for (uint32_t index = 0; index < cluster->nics.count; index++) {
		const struct rp_cluster_nic *nic = &cluster->nics.at[index];
		struct member member = { .rail = nic->rail, .leaf = RP_NO_INDEX, .nic = index };

		matrix->rows[index] = RP_NO_INDEX;
		if (nic->rail == RP_NO_INDEX)
			continue;
		if (nic->router != RP_NO_INDEX) {
			member.leaf = matrix->first_nics[nic->router];
			on_leaves++;
		}
		matrix->members[matrix->count++] = member;
	}
	qsort(matrix->members, matrix->count, sizeof(*matrix->members), compare_members);
	matrix->is_by_leaf = matrix->count > ROWS_MAX && 2 * on_leaves > matrix->count;
}

/* Each rail begins a row if @splits_rails. Returns the number of rows. */
static size_t fill_rows(struct matrix *matrix, bool splits_rails)
{
	size_t rows = 0, units = 0;

	for (size_t i = 0; i < matrix->count; i++) {
		struct member *member = &matrix->members[i];
		bool begins_rail = !i || member->rail != member[-1].rail;

		if (begins_rail || !matrix->is_by_leaf || member->leaf != member[-1].leaf)
			units++;
		if (!i || units > matrix->units_per_row || (begins_rail && splits_rails)) {
			rows++;
			units = 1;
		}
		member->row = (uint32_t)rows - 1;
	}
	return rows;
}

static void group_members(struct matrix *matrix)
{
	bool splits_rails = matrix->cluster->rails <= ROWS_MAX / 2;
	size_t units;

	matrix->units_per_row = 1;
	units = fill_rows(matrix, splits_rails);
	matrix->units_per_row = rp_max(units / ROWS_MAX, 1);
	while (fill_rows(matrix, splits_rails) > ROWS_MAX)
		matrix->units_per_row += 1 + matrix->units_per_row / 16;
	for (size_t i = 0; i < matrix->count; i++)
		matrix->rows[matrix->members[i].nic] = matrix->members[i].row;
}

static const char *grouping_name(const struct matrix *matrix)
{
	if (matrix->is_by_leaf)
		return matrix->units_per_row > 1 ? "leaves" : "leaf";
	return matrix->units_per_row > 1 ? "nics" : "nic";
}

static struct rp_phrase unit_label(const struct matrix *matrix, const struct member *member)
{
	const struct rp_cluster *cluster = matrix->cluster;

	if (!matrix->is_by_leaf)
		return rp_nic_label(cluster, member->nic);
	if (member->leaf == RP_NO_INDEX)
		return rp_phrase("unknown leaf");
	return rp_router_label(cluster, matrix->report, cluster->nics.at[member->nic].router);
}

static json_t *json_row(const struct matrix *matrix, const struct member *first,
			const struct member *last)
{
	struct rp_phrase label = unit_label(matrix, first);
	json_t *nics = json_array();
	uint32_t rail = RP_NO_INDEX;

	if (first != last && (!matrix->is_by_leaf || first->leaf != last->leaf))
		label = rp_phrase("%s to %s", label.s, unit_label(matrix, last).s);
	if (first->rail == last->rail)
		rail = first->rail;
	for (const struct member *member = first; member <= last; member++)
		json_array_append_new(nics, json_count(member->nic));
	return json_pack("{so so so}", "label", json_tidy_text(label.s), "rail", json_index(rail),
			 "nics", nics);
}

static json_t *json_rows(const struct matrix *matrix)
{
	json_t *rows = json_array();

	for (size_t start = 0, end = 0; start < matrix->count; start = end) {
		while (end < matrix->count &&
		       matrix->members[end].row == matrix->members[start].row)
			end++;
		json_array_append_new(
			rows, json_row(matrix, &matrix->members[start], &matrix->members[end - 1]));
	}
	return rows;
}

static int compare_times(const void *a, const void *b)
{
	return compare(*(const uint64_t *)a, *(const uint64_t *)b);
}

static void fill_cells(struct matrix *matrix)
{
	uint64_t *times = matrix->times;
	size_t timed = 0;

	RP_EACH(flow, matrix->cluster->flows) {
		uint32_t from = matrix->rows[flow->from], to = matrix->rows[flow->to];
		uint64_t number = (uint64_t)from * ROWS_MAX + to;

		if (from == RP_NO_INDEX || to == RP_NO_INDEX || !flow->probes.sent)
			continue;
		matrix->cells[number].flows++;
		rp_counts_add(&matrix->cells[number].probes, flow->probes);
		if (flow->rtt_ns)
			times[timed++] = number << 32 | flow->rtt_ns;
	}
	qsort(times, timed, sizeof(*times), compare_times);
	for (size_t start = 0, end = 0; start < timed; start = end) {
		while (end < timed && times[end] >> 32 == times[start] >> 32)
			end++;
		matrix->cells[times[start] >> 32].rtt_ns = (uint32_t)times[(start + end - 1) / 2];
	}
}

static json_t *json_cells(const struct matrix *matrix)
{
	json_t *cells = json_array();

	for (unsigned int number = 0; number < ROWS_MAX * ROWS_MAX; number++) {
		const struct cell *cell = &matrix->cells[number];

		if (!cell->flows)
			continue;
		json_array_append_new(cells, json_pack("{so so so so so so}", "from",
						       json_count(number / ROWS_MAX), "to",
						       json_count(number % ROWS_MAX), "flows",
						       json_count(cell->flows), "sent",
						       json_count(cell->probes.sent), "lost",
						       json_count(cell->probes.lost), "rtt_ns",
						       json_count_or_null(cell->rtt_ns)));
	}
	return cells;
}

json_t *json_matrix(const struct rp_cluster *cluster, const struct rp_cluster_report *report)
{
	struct matrix matrix = {
		.cluster = cluster,
		.report = report,
		.members = calloc(cluster->nics.count + 1, sizeof(*matrix.members)),
		.first_nics = calloc(cluster->routers.count + 1, sizeof(*matrix.first_nics)),
		.rows = calloc(cluster->nics.count + 1, sizeof(*matrix.rows)),
		.cells = calloc(ROWS_MAX * ROWS_MAX, sizeof(*matrix.cells)),
		.times = calloc(cluster->flows.count + 1, sizeof(*matrix.times)),
	};
	json_t *object = json_pack("{ss s[] s[]}", "grouping", "nic", "rows", "cells");

	/* Without memory for a matrix, the findings are still worth printing. */
	if (matrix.members && matrix.first_nics && matrix.rows && matrix.cells && matrix.times) {
		sort_members(&matrix);
		group_members(&matrix);
		fill_cells(&matrix);
		json_object_set_new(object, "grouping", json_string(grouping_name(&matrix)));
		json_object_set_new(object, "rows", json_rows(&matrix));
		json_object_set_new(object, "cells", json_cells(&matrix));
	}
	free(matrix.members);
	free(matrix.first_nics);
	free(matrix.rows);
	free(matrix.cells);
	free(matrix.times);
	return object;
}
