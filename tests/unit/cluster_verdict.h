/* What the tests of fabric's findings share. Every result is also saved, loaded and printed. */
#pragma once

#include <errno.h>
#include <stdlib.h>

#include "cluster_model.h"
#include "render/fabric.h"
#include "unit.h"
#include "verdict/cluster_judge.h"

#define SCREEN_COLUMNS 100
#define SCREEN_LINES   60

static struct model model;
static struct rp_cluster *const cluster = &model.cluster;
static json_t *document;
static char *screen;

static inline int tear_down(void **state __attribute__((unused)))
{
	rp_cluster_free(cluster);
	json_decref(document);
	free(screen);
	document = NULL;
	screen = NULL;
	return 0;
}

static inline void build(struct model shape)
{
	tear_down(NULL);
	model = shape;
	model_build(&model);
}

/* 16 hosts with one NIC each. */
static inline int set_up(void **state __attribute__((unused)))
{
	build((struct model){
		.leaves = 4, .spines = 2, .hosts_per_leaf = 4, .rails = 1, .flows_per_nic = 8 });
	return 0;
}

static inline void check_screen(void)
{
	size_t lines = 0, column = 0;

	for (const char *at = screen; *at; at++) {
		assert_true(*at == '\n' || (unsigned char)*at >= ' ');
		if (*at == '\n') {
			lines++;
			column = 0;
		} else {
			column++;
		}
		assert_in_range(column, 0, SCREEN_COLUMNS);
	}
	assert_in_range(lines, 1, SCREEN_LINES);
}

static inline json_t *save_and_load(const json_t *made, struct rp_error *err)
{
	FILE *file = tmpfile();
	json_t *loaded;

	assert_int_equal(json_dumpf(made, file, 0), 0);
	fflush(file);
	loaded = fabric_load(rp_phrase("/proc/self/fd/%d", fileno(file)).s, err);
	fclose(file);
	return loaded;
}

/* Returns the number of findings. */
static inline size_t judge(void)
{
	struct rp_cluster_report report = { 0 };
	struct rp_error err;
	size_t bytes;
	json_t *made;
	FILE *out;

	json_decref(document);
	free(screen);
	rp_judge_cluster(cluster, &report);
	made = fabric_json(cluster, &report);
	rp_cluster_report_free(&report);
	document = save_and_load(made, &err);
	if (!document)
		fail_msg("%s", err.text);
	assert_true(json_equal(made, document));
	json_decref(made);
	out = open_memstream(&screen, &bytes);
	fabric_print(out, document);
	fclose(out);

	check_screen();
	return json_array_size(json_object_get(document, "findings"));
}

/* @path is like "findings.0.nic". NULL if there is no such key. */
static inline json_t *at(const char *path)
{
	struct rp_phrase copy = rp_phrase("%s", path);
	json_t *value = document;
	char *rest = copy.s;

	while (rest) {
		const char *key = strsep(&rest, ".");

		if (json_is_array(value))
			value = json_array_get(value, strtoul(key, NULL, 10));
		else
			value = json_object_get(value, key);
	}
	return value;
}

static inline const char *text(const char *path)
{
	if (!json_is_string(at(path)))
		return "(no text)";
	return json_string_value(at(path));
}

static inline json_int_t number(const char *path)
{
	if (!json_is_integer(at(path)))
		return -1;
	return json_integer_value(at(path));
}

static inline bool has_note(const char *topic)
{
	json_t *note;
	size_t index;

	json_array_foreach(at("notes"), index, note)
		if (!strcmp(json_string_value(json_object_get(note, "topic")), topic))
			return true;
	return false;
}

#define assert_text(path, wanted)   assert_string_equal(text(path), wanted)
#define assert_says(path, part)	    assert_non_null(strstr(text(path), part))
#define assert_number(path, wanted) assert_int_equal(number(path), wanted)
#define assert_length(path, wanted) assert_int_equal(json_array_size(at(path)), wanted)

#define assert_only(cause, confidence)                                                             \
	do {                                                                                       \
		assert_int_equal(judge(), 1);                                                      \
		assert_text("verdict.cause", cause);                                               \
		assert_text("verdict.confidence", confidence);                                     \
	} while (0)

#define assert_no_finding(layer)                                                                   \
	do {                                                                                       \
		assert_int_equal(judge(), 0);                                                      \
		assert_text("verdict.layer", layer);                                               \
	} while (0)

static inline struct rp_cluster_fault *lose(uint32_t link, uint64_t lost)
{
	return model_fault(&model, RP_LOSES_FRAMES, RP_AT_LINK, link, lost);
}

static inline void add_rival(struct rp_cluster_fault *fault, enum rp_site_kind kind, uint32_t index)
{
	fault->is_proven = false;
	fault->rivals[fault->rival_count++] = (struct rp_site){ kind, index };
}

static inline void leave_out(uint32_t index)
{
	struct rp_cluster_nic *nic = &cluster->nics.at[index];

	nic->is.is_usable = false;
	nic->rail = RP_NO_INDEX;
	nic->in = nic->out = (struct rp_counts){ 0 };
	nic->write_from = nic->write_to = RP_WRITE_NOT_TRIED;
	cluster->hosts.at[nic->host].report.nics.at[nic->index_on_host] = nic->is;
	for (size_t i = cluster->flows.count; i-- > 0;)
		if (cluster->flows.at[i].from == index || cluster->flows.at[i].to == index)
			cluster->flows.at[i] = cluster->flows.at[--cluster->flows.count];
}

static inline void add_doctor_fault(uint32_t host, enum rp_cause cause, uint32_t nic)
{
	struct rp_task_fault *fault = rp_list_add(&cluster->hosts.at[host].report.faults);

	*fault = (struct rp_task_fault){ cause, RP_PROVEN, nic, "rail0 has no carrier.",
					 "Check the cable." };
}

static inline void probe_from_one_host(void)
{
	cluster->settings.from_one_host = true;
	RP_EACH(nic, cluster->nics) {
		nic->write_from = nic->write_to = RP_WRITE_NOT_TRIED;
		if (!nic->host) {
			nic->in.sent = 0;
			continue;
		}
		nic->is = (struct rp_nic){ .address = nic->is.address };
		nic->out.sent = 0;
		cluster->hosts.at[nic->host].state = RP_TASK_NOT_NEEDED;
	}
}

static inline bool cites(const char *part)
{
	json_t *line;
	size_t index;

	json_array_foreach(at("verdict.evidence"), index, line)
		if (strstr(json_string_value(line), part))
			return true;
	return false;
}

#define ON_MODEL(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)
