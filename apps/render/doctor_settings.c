/* The settings that doctor gives for copying. */
#include <stdlib.h>

#include "base/shell.h"
#include "evidence/job.h"
#include "render/doctor.h"
#include "render/table.h"
#include "render/text.h"

enum side {
	HERE,
	THERE,
};

static const struct rp_end *end_of(const struct rp_rail *rail, enum side side)
{
	if (side == HERE)
		return &rail->here;
	return &rail->there;
}

static struct rp_phrase perftest_flags(const struct rp_end *end)
{
	return rp_phrase("-d %s -i %u -x %u", rp_shell_word(end->port->device).s, end->port->number,
			 end->gid->index);
}

static bool nccl_selects(const struct rp_end *end)
{
	struct rp_device_list list;

	if (!end->host)
		return true;
	list = rp_job_devices(end->host, RP_NCCL);
	return rp_device_list_selects(&list, end->port);
}

/* A rail may be judged only because UCX selects it. */
static bool is_for_nccl(const struct rp_rail *rail)
{
	return nccl_selects(&rail->here) && nccl_selects(&rail->there);
}

static bool is_better(const struct rp_rail *rail, const struct rp_rail *best)
{
	if (is_for_nccl(rail) != is_for_nccl(best))
		return is_for_nccl(rail);
	return rp_gid_rank(rail->here.gid) > rp_gid_rank(best->here.gid);
}

/* perftest takes one port, so it gets the first of those with the best GID. */
static const struct rp_rail *best_rail(const struct rp_rails *usable)
{
	const struct rp_rail *best = usable->list.at;

	RP_EACH(rail, usable->list)
		if (is_better(rail, best))
			best = rail;
	return best;
}

/*
 * Without the second '=', NCCL takes mlx5_1 to mean mlx5_10 as well. It uses one address family and
 * one RoCE version on all ports.
 */
static void print_nccl(FILE *out, const struct rp_rails *usable, enum side side)
{
	const struct rp_rail *best = best_rail(usable);
	uint32_t index = end_of(best, side)->gid->index;
	const char *before = "NCCL_IB_HCA==";
	bool index_suits_all = true;

	RP_EACH(rail, usable->list) {
		const struct rp_end *end = end_of(rail, side);

		if (is_better(best, rail))
			continue;
		fprintf(out, "%s%s:%u", before, rp_shell_word(end->port->device).s,
			end->port->number);
		before = ",";
		if (end->gid->index != index)
			index_suits_all = false;
	}
	if (index_suits_all)
		fprintf(out, " NCCL_IB_GID_INDEX=%u", index);
}

static json_t *nccl_json(const struct rp_rails *usable, enum side side)
{
	char *text = NULL;
	size_t bytes = 0;
	FILE *out = open_memstream(&text, &bytes);
	json_t *value;

	if (!out)
		return json_null();
	print_nccl(out, usable, side);
	fclose(out);
	value = json_string(text);
	free(text);
	return value;
}

static json_t *end_json(const struct rp_end *end)
{
	if (!end->host)
		return json_null();
	return json_pack("{ss sI ss sI ss sI sI ss}", "device", end->port->device, "port",
			 (json_int_t)end->port->number, "netdev", end->gid->netdev, "gid_index",
			 (json_int_t)end->gid->index, "gid", rp_gid_text(&end->gid->gid).s,
			 "roce_version", (json_int_t)end->gid->version, "roce_mtu",
			 (json_int_t)end->port->active_mtu, "perftest", perftest_flags(end).s);
}

static json_t *use_json(const struct rp_rails *usable, enum side side)
{
	const struct rp_rail *best = best_rail(usable);
	json_t *use;

	if (!best)
		return json_null();
	use = end_json(end_of(best, side));
	if (rp_job_avoids_roce(end_of(best, side)->host))
		json_object_set_new(use, "nccl", json_null());
	else
		json_object_set_new(use, "nccl", nccl_json(usable, side));
	return use;
}

void doctor_add_settings_json(json_t *document, const struct rp_rails *usable, bool has_other_end)
{
	json_t *rails = json_array();

	json_object_set_new(document, "use", use_json(usable, HERE));
	if (has_other_end)
		json_object_set_new(document, "use_at_other_end", use_json(usable, THERE));
	RP_EACH(rail, usable->list) {
		json_t *one = end_json(&rail->here);

		json_object_set_new(one, "other_end", end_json(&rail->there));
		json_array_append_new(rails, one);
	}
	json_object_set_new(document, "rails", rails);
}

/* The NCCL line is not wrapped, so that it can be pasted. */
static void print_side(const struct rp_rails *usable, enum side side)
{
	const struct rp_rail *best = best_rail(usable);

	if (!best)
		return;
	text_line(stdout, "perftest", "%s", perftest_flags(end_of(best, side)).s);
	/* The line would move the job off its own fabric. */
	if (rp_job_avoids_roce(end_of(best, side)->host))
		return;
	text_label(stdout, "NCCL");
	print_nccl(stdout, usable, side);
	putchar('\n');
}

static struct rp_phrase end_cells(const struct rp_end *end)
{
	if (!end->gid)
		return rp_phrase("%s/%u\t-", end->port->device, end->port->number);
	return rp_phrase("%s/%u\t%s", end->port->device, end->port->number,
			 rp_gid_text(&end->gid->gid).s);
}

static void print_pairs(const struct rp_rails *judged)
{
	struct table table = { 0 };

	table_row(&table, "Rail here\tGID\tOther end\tGID");
	RP_EACH(rail, judged->list)
		table_row(&table, "%s\t%s", end_cells(&rail->here).s, end_cells(&rail->there).s);
	table_print(&table, stdout);
	putchar('\n');
}

void doctor_print_settings(const struct rp_rails *judged, const struct rp_rails *usable)
{
	const struct rp_end *there = &judged->list.at->there;

	if (there->is_rail)
		print_pairs(judged);
	print_side(usable, HERE);
	if (!there->host)
		return;
	text_line(stdout, "Other end", "%s, at %s", there->host->name, there->host->taken);
	print_side(usable, THERE);
}
