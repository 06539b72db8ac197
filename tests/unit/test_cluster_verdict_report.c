/* The result of fabric as a whole: its bounds, its screen and its saved form. */
#include "cluster_verdict.h"

TEST(ok_states_its_bounds)
{
	cluster->nics.at[5].in.sent = 300;
	assert_no_finding("ok");
	assert_says("verdict.evidence.0", "0 of 300 probes, which rules out a loss above 0.99%");
	assert_says("verdict.evidence.0", "0 of 512 probes, which rules out a loss above 0.58%");
	assert_length("notes", 0);
	assert_number("coverage.probes", 16 * 8 * MODEL_PROBES);
	assert_number("coverage.writes.worked", 16);
	assert_in_range(json_real_value(at("coverage.load.mbps")) * 10, 82, 84);
}

TEST(too_little_evidence_is_undetermined)
{
	cluster->was_interrupted = true;
	cluster->hosts.at[3].state = RP_TASK_DIED;
	assert_no_finding("undetermined");
	assert_true(has_note("interrupted") && has_note("task-missing"));

	set_up(NULL);
	cluster->lacked_memory = true;
	assert_no_finding("undetermined");

	set_up(NULL);
	cluster->nics.at[5].in.sent = 3;
	assert_no_finding("undetermined");
	assert_says("verdict.summary", "n5 mlx5_0");

	build((struct model){ .leaves = 1, .hosts_per_leaf = 1, .rails = 2 });
	assert_no_finding("undetermined");
	assert_true(has_note("unprobed"));

	tear_down(NULL);
	*cluster = (struct rp_cluster){ 0 };
	assert_no_finding("undetermined");
}

TEST(names_from_other_hosts_stay_text)
{
	struct rp_cluster_nic *nic = &cluster->nics.at[0];

	memset(cluster->hosts.at[0].report.name, 'x', RP_TASK_NAME_BYTES - 1);
	memcpy(cluster->hosts.at[0].report.name, "\033[2J\n\xff", 6);
	strcpy(nic->is.device, "$(x);\033");
	strcpy(nic->is.netdev, "a'b");
	strcpy(nic->is.firmware, "\033]0;\xc2\x9b");
	lose(model_cable(0), 100);
	lose(model_uplink(&model, 0, 0), 50);
	assert_int_equal(judge(), 2);
	assert_says("findings.0.next_step", "'ethtool -S a\\'b'");
	assert_says("findings.1.next_step", "-d \\$\\(x\\)\\;\\? ");
	assert_text("nics.0.settings.firmware", "?]0;??");
}

TEST(many_findings_fit_one_screen)
{
	for (uint32_t link = 0; link < cluster->links.count; link++)
		lose(link, 10 + link);
	cluster->thin_routers = 2;
	cluster->naming = RP_NAMES_UNRELATED;
	cluster->traced_flows = 3;
	assert_int_equal(judge(), 24);
	assert_non_null(strstr(screen, "leaves out 15 findings"));
	assert_true(has_note("few-flows") && has_note("router-addresses"));
	assert_true(has_note("silent-routers"));
}

static void check_matrix(const char *grouping, size_t rows)
{
	json_int_t sent = 0;
	size_t index, nics = 0;
	json_t *item;

	judge();
	assert_text("matrix.grouping", grouping);
	assert_length("matrix.rows", rows);
	json_array_foreach(at("matrix.rows"), index, item) {
		assert_true(json_is_integer(json_object_get(item, "rail")));
		nics += json_array_size(json_object_get(item, "nics"));
	}
	json_array_foreach(at("matrix.cells"), index, item)
		sent += json_integer_value(json_object_get(item, "sent"));
	assert_int_equal(nics, cluster->nics.count);
	assert_number("coverage.probes", sent);
}

TEST(the_matrix_has_at_most_128_rows)
{
	build((struct model){
		.leaves = 8, .spines = 1, .hosts_per_leaf = 8, .rails = 2, .flows_per_nic = 1 });
	check_matrix("nic", 128);
	assert_text("matrix.rows.64.label", "n0 mlx5_1");

	build((struct model){
		.leaves = 1, .spines = 1, .hosts_per_leaf = 65, .rails = 2, .flows_per_nic = 3 });
	check_matrix("leaf", 2);
	assert_number("matrix.cells.1.from", 1);
	assert_number("matrix.cells.1.rtt_ns", 21000);
	RP_EACH(nic, cluster->nics)
		nic->router = RP_NO_INDEX;
	check_matrix("nics", 66);

	build((struct model){
		.leaves = 43, .spines = 1, .hosts_per_leaf = 1, .rails = 3, .flows_per_nic = 1 });
	check_matrix("leaves", 66);
	assert_text("matrix.rows.0.label", "leaf0 to leaf1");
}

static void check_refusal(const char *place)
{
	struct rp_error err;

	assert_null(save_and_load(document, &err));
	if (!strstr(err.text, rp_phrase("'%s' must", place).s))
		fail_msg("%s: %s", place, err.text);
}

/* Gives each value below @value a wrong type in turn. Of a long list, it takes the first items. */
/* NOLINTNEXTLINE(misc-no-recursion) */
static void spoil_each_value(json_t *value, const char *place)
{
	const char *key;
	json_t *member;

	for (size_t i = 0; i < rp_min(json_array_size(value), 3); i++)
		spoil_each_value(json_array_get(value, i), rp_phrase("%s[%zu]", place, i).s);
	json_object_foreach(value, key, member)
	{
		struct rp_phrase inner = rp_phrase("%s.%s", place, key);

		if (!strncmp(inner.s, ".format", strlen(".format")))
			continue;
		json_incref(member);
		json_object_set_new(value, key, json_integer(-1));
		check_refusal(inner.s);
		json_object_set_new(value, key, member);
		spoil_each_value(member, inner.s);
	}
}

TEST(the_loader_checks_every_key_that_is_written)
{
	struct rp_cluster_fault *fault;

	build((struct model){
		.leaves = 2, .spines = 1, .hosts_per_leaf = 1, .rails = 1, .flows_per_nic = 1 });
	strcpy(cluster->nics.at[1].is.firmware, "22.1");
	cluster->hosts.at[1].longest_stall_ns = 9 * RP_SECOND;
	fault = lose(model_cable(0), 100);
	fault->small = fault->probes;
	add_rival(fault, RP_AT_ROUTER, 0);
	lose(model_cable(0) + 1, 100);
	model_fault(&model, RP_CLEARS_ECN, RP_AT_ROUTER, 1, 1000);
	assert_int_equal(judge(), 3);

	spoil_each_value(document, "");
}

RUN_TESTS(ON_MODEL(ok_states_its_bounds), ON_MODEL(too_little_evidence_is_undetermined),
	  ON_MODEL(names_from_other_hosts_stay_text), ON_MODEL(many_findings_fit_one_screen),
	  ON_MODEL(the_matrix_has_at_most_128_rows),
	  ON_MODEL(the_loader_checks_every_key_that_is_written))
