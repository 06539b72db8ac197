/* The findings of fabric. Every result is also saved, loaded and printed. */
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

static int tear_down(void **state __attribute__((unused)))
{
	rp_cluster_free(cluster);
	json_decref(document);
	free(screen);
	document = NULL;
	screen = NULL;
	return 0;
}

static void build(struct model shape)
{
	tear_down(NULL);
	model = shape;
	model_build(&model);
}

/* 16 hosts with one NIC each. */
static int set_up(void **state __attribute__((unused)))
{
	build((struct model){
		.leaves = 4, .spines = 2, .hosts_per_leaf = 4, .rails = 1, .flows_per_nic = 8 });
	return 0;
}

static void check_screen(void)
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

static json_t *save_and_load(const json_t *made, struct rp_error *err)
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
static size_t judge(void)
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
static json_t *at(const char *path)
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

static const char *text(const char *path)
{
	if (!json_is_string(at(path)))
		return "(no text)";
	return json_string_value(at(path));
}

static json_int_t number(const char *path)
{
	if (!json_is_integer(at(path)))
		return -1;
	return json_integer_value(at(path));
}

static bool has_note(const char *topic)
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

static struct rp_cluster_fault *lose(uint32_t link, uint64_t lost)
{
	return model_fault(&model, RP_LOSES_FRAMES, RP_AT_LINK, link, lost);
}

static void add_rival(struct rp_cluster_fault *fault, enum rp_site_kind kind, uint32_t index)
{
	fault->is_proven = false;
	fault->rivals[fault->rival_count++] = (struct rp_site){ kind, index };
}

static void leave_out(uint32_t index)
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

static void add_doctor_fault(uint32_t host, enum rp_cause cause, uint32_t nic)
{
	struct rp_task_fault *fault = rp_list_add(&cluster->hosts.at[host].report.faults);

	*fault = (struct rp_task_fault){ cause, RP_PROVEN, nic, "rail0 has no carrier.",
					 "Check the cable." };
}

static void probe_from_one_host(void)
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

TEST(a_link_between_routers)
{
	uint32_t link = model_uplink(&model, 1, 0) + 1;

	lose(link, 100);
	assert_only("bad-path", "proven");
	assert_says(
		"verdict.summary",
		"from spine0 (100.0.0.5) to leaf1 (100.0.0.2, the leaf of n4 and 3 more hosts)");
	assert_text("verdict.link.from", "100.0.0.5");
	assert_number("verdict.link.from_hop", 2);
	assert_number("verdict.link.to_hop", 3);
	assert_number("verdict.flows.1.source_port", 49154);
	assert_number(rp_phrase("links.%u.finding", link).s, 0);
	assert_true(json_is_null(at(rp_phrase("links.%u.finding", link - 1).s)));
	assert_null(at("verdict.nic"));
	assert_null(at("verdict.return_link"));
}

TEST(a_cable_of_a_nic)
{
	lose(model_cable(6) + 1, 30);
	assert_only("loss", "proven");
	assert_text("verdict.direction", "reverse");
	assert_text("verdict.nic.host", "n6");
	assert_text("verdict.link.to", "10.0.0.7");
	assert_number("nics.6.finding", 0);

	lose(model_cable(6), 1000);
	assert_only("unreachable", "proven");
	assert_text("verdict.direction", "both");
	assert_text("verdict.link.from", "10.0.0.7");
	assert_text("verdict.return_link.to", "10.0.0.7");
	assert_text("verdict.return_link.direction", "reverse");
	assert_number("verdict.lost", 1030);
}

TEST(only_one_symptom_on_one_cable_is_joined)
{
	lose(model_uplink(&model, 0, 0), 10);
	lose(model_uplink(&model, 0, 1) + 1, 500);
	lose(model_uplink(&model, 0, 0) + 1, 20);
	model_fault(&model, RP_CLEARS_ECN, RP_AT_LINK, model_uplink(&model, 0, 1), 1000);
	assert_int_equal(judge(), 3);
	assert_number("findings.0.lost", 500);
	assert_null(at("findings.0.return_link"));
	assert_text("findings.1.return_link.from", "100.0.0.5");
	assert_text("findings.2.cause", "remarked");
}

TEST(links_with_unknown_ends_are_joined_only_as_bundles)
{
	const struct rp_link_end unknown = { .nic = RP_NO_INDEX, .router = RP_NO_INDEX, .hop = 2 };
	struct rp_cluster_link *up = &cluster->links.at[model_uplink(&model, 2, 0)];

	up[0].to = up[1].from = unknown;
	up[0].is_unseen = up[1].is_unseen = true;
	lose(model_uplink(&model, 2, 0), 1000)->is_proven = false;
	lose(model_uplink(&model, 2, 0) + 1, 1000)->is_proven = false;
	assert_int_equal(judge(), 2);
	assert_true(json_is_null(at("verdict.link.to")));

	up[0].is_bundle = up[1].is_bundle = cluster->is_sprayed = true;
	assert_only("bad-path", "likely");
	assert_says("verdict.summary", "one of the uplinks of leaf2");
	assert_true(has_note("spraying"));
}

TEST(a_rival_on_the_same_path_widens_the_link)
{
	struct rp_cluster_fault *fault = lose(model_uplink(&model, 0, 1), 100);

	add_rival(fault, RP_AT_LINK, model_uplink(&model, 0, 1) + 1);
	add_rival(fault, RP_AT_ROUTER, model_spine(&model, 1));
	assert_only("bad-path", "likely");
	assert_number("verdict.link.to_hop", 2);
	assert_text("verdict.alternatives.1.switch.name", "spine1");

	add_rival(fault, RP_AT_LINK, model_uplink(&model, 3, 1) + 1);
	assert_only("bad-path", "likely");
	assert_number("verdict.link.from_hop", 1);
	assert_number("verdict.link.to_hop", 3);
	assert_text("verdict.link.to", "100.0.0.4");
	assert_says("verdict.next_step",
		    "'rdmapkt trace -d mlx5_0 --dscp 26 --sport 49153 10.0.0.2'");
	assert_says("verdict.next_step", "'rdmapkt serve --driver verbs --sgid 10.0.0.2'");

	fault->site.index = model_uplink(&model, 3, 1) + 1;
	fault->rival_count = 0;
	add_rival(fault, RP_AT_LINK, model_uplink(&model, 0, 1));
	assert_only("bad-path", "likely");
	assert_number("verdict.link.from_hop", 1);
	assert_text("verdict.link.from", "100.0.0.1");
}

TEST(a_switch_some_flows_or_the_whole_fabric)
{
	struct rp_cluster_fault *fault =
		model_fault(&model, RP_LOSES_FRAMES, RP_AT_ROUTER, model_spine(&model, 1), 50);

	assert_only("bad-path", "proven");
	assert_text("verdict.switch.addresses.0", "100.0.0.6");
	assert_number("routers.5.finding", 0);

	fault->site.kind = RP_AT_FLOWS;
	fault->is_proven = false;
	fault->sample[1] = 9;
	assert_only("bad-path", "likely");
	assert_says("verdict.summary", "some paths from the NICs on leaf0 (100.0.0.1, the leaf of");
	assert_says("verdict.next_step", "--sport 49153");
	assert_length("verdict.source_ports", 2);

	fault->site.kind = RP_EVERYWHERE;
	assert_only("loss", "likely");
	fault->probes.lost = fault->probes.sent;
	assert_only("unreachable", "likely");
	assert_non_null(strstr(screen, "roce-filtered"));
}

TEST(no_cable_is_blamed_where_nothing_passes)
{
	lose(model_cable(3) + 1, 1000);
	lose(model_cable(4) + 1, 1000);
	assert_int_equal(judge(), 2);
	RP_EACH(flow, cluster->flows)
		flow->probes.lost = flow->probes.sent;
	assert_only("unreachable", "likely");
	assert_null(at("verdict.nic"));

	probe_from_one_host();
	cluster->flows.at[0].sport = 0;
	cluster->flows.at[0].probes.lost = 0;
	assert_only("roce-filtered", "likely");

	/* The traces have shown where the frames end. */
	cluster->faults.at[0].site.index = model_uplink(&model, 0, 0);
	assert_int_equal(judge(), 2);
	assert_text("verdict.cause", "bad-path");
}

TEST(the_size_is_named_only_where_small_frames_show_it)
{
	struct rp_cluster_fault *fault = lose(model_cable(2), 100);

	fault->small = (struct rp_counts){ 8, 0 };
	judge();
	assert_null(at("verdict.depends_on_size"));
	fault->small = (struct rp_counts){ 1000, 2 };
	judge();
	assert_true(json_is_true(at("verdict.depends_on_size")));
	fault->small = (struct rp_counts){ 1000, 0 };
	judge();
	assert_says("verdict.evidence.1", "None of 1000 small probes");
	fault->small = (struct rp_counts){ 1000, 95 };
	judge();
	assert_true(json_is_false(at("verdict.depends_on_size")));
}

TEST(small_mtus_and_rewrites)
{
	uint32_t link = model_uplink(&model, 1, 1);

	model_fault(&model, RP_LOSES_LARGE_FRAMES, RP_AT_LINK, link, 1000)->roce_mtu = 1024;
	assert_only("path-mtu", "proven");
	assert_number("verdict.roce_mtu", 1024);
	assert_null(at("verdict.largest_frame_bytes"));
	assert_says("verdict.next_step", "4160 or more");

	rp_list_free(&cluster->faults.any);
	model_fault(&model, RP_CHANGES_DSCP, RP_AT_LINK, link, 1000)->arrived_class = 8 << 2;
	model_fault(&model, RP_CLEARS_ECN, RP_AT_LINK, link, 1000)->arrived_class = 8 << 2;
	assert_only("remarked", "proven");
	assert_number("verdict.sent_dscp", 26);
	assert_number("verdict.arrived_dscp", 8);
	assert_number("verdict.arrived_ecn", 0);
}

TEST(from_one_host_nothing_is_proven)
{
	probe_from_one_host();
	assert_no_finding("ok");
	assert_true(has_note("one-host"));

	lose(model_cable(9) + 1, 1000);
	assert_only("unreachable", "likely");
	assert_text("verdict.direction", "unknown");
	assert_text("verdict.link.confidence", "likely");

	rp_list_free(&cluster->faults.any);
	leave_out(9);
	assert_true(rp_gid_parse("fd00::9", &cluster->nics.at[9].is.address));
	assert_only("gid-mismatch", "proven");
}

TEST(missing_tasks_by_name_or_rank)
{
	cluster->hosts.at[2].state = RP_TASK_NEVER_JOINED;
	cluster->hosts.at[2].report.name[0] = '\0';
	cluster->hosts.at[7].state = cluster->hosts.at[9].state = RP_TASK_HUNG;
	cluster->hosts.at[9].longest_stall_ns = 30 * RP_SECOND;
	cluster->nics.at[9].write_to = RP_WRITE_FAILS;
	assert_int_equal(judge(), 2);
	assert_text("findings.0.summary", "The task of rank 2 never joined.");
	assert_true(json_is_null(at("findings.0.host.name")));
	assert_text("findings.1.cause", "task-missing");
	assert_text("findings.1.hosts.1.name", "n9");
	assert_says("findings.1.next_step", "--coordinator on the management network");
	assert_number("coverage.working_hosts", 13);
}

TEST(one_cause_on_many_hosts_is_one_finding)
{
	for (uint32_t host = 3; host < 13; host++) {
		leave_out(host);
		add_doctor_fault(host, RP_CAUSE_LINK_DOWN, 0);
	}
	add_doctor_fault(1, RP_CAUSE_MEMLOCK, RP_NO_INDEX);
	add_doctor_fault(15, RP_CAUSE_MEMLOCK, RP_NO_INDEX);
	cluster->hosts.at[15].state = RP_TASK_IS_SPARE;
	assert_int_equal(judge(), 2);
	assert_length("findings.0.hosts", 10);
	assert_number("findings.0.nics.9.index", 12);
	assert_length("findings.1.hosts", 1);
	assert_null(at("findings.1.nic"));
	assert_true(has_note("spare-tasks"));
}

TEST(nics_that_most_hosts_have)
{
	build((struct model){
		.leaves = 2, .spines = 1, .hosts_per_leaf = 2, .rails = 4, .flows_per_nic = 4 });
	for (uint32_t host = 0; host < 4; host++)
		leave_out(4 * host + 3);
	assert_no_finding("ok");

	leave_out(5);
	assert_only("link-down", "likely");
	assert_text("verdict.nic.label", "n1 mlx5_1");
	add_doctor_fault(1, RP_CAUSE_NO_GID, 1);
	assert_only("no-gid", "proven");

	cluster->hosts.at[2].report.nics.count = 3;
	assert_int_equal(judge(), 2);
	assert_text("findings.1.host.name", "n2");
	cluster->hosts.at[2].report.nics.count = 2;
	assert_int_equal(judge(), 1);
	assert_true(has_note("fewer-nics"));
}

TEST(errors_and_addresses_of_nics)
{
	struct rp_cluster_nic *nics = cluster->nics.at;

	strcpy(nics[1].error, "The device refuses a QP.");
	assert_true(rp_gid_parse("fd00::3", &nics[3].is.address));
	nics[8].is.address = nics[4].is.address;
	nics[4].twin = 8;
	nics[8].twin = 4;
	assert_int_equal(judge(), 3);
	assert_says("findings.0.evidence.0", "n1 mlx5_0: The device refuses a QP.");
	assert_text("findings.1.cause", "gid-mismatch");
	assert_length("findings.1.nics", 1);
	assert_text("findings.2.cause", "duplicate-address");
	assert_length("findings.2.nics", 2);

	nics[4].is.device[0] = nics[8].is.device[0] = '\0';
	assert_int_equal(judge(), 3);
	assert_text("findings.2.cause", "duplicate-address");

	/* An address that three plain interfaces have is taken to be private to each host. */
	nics[9].is.device[0] = '\0';
	nics[9].is.address = nics[4].is.address;
	nics[9].twin = 4;
	assert_int_equal(judge(), 2);
	assert_true(has_note("duplicate-address") && has_note("plain-interfaces"));
}

TEST(busy_hosts_at_their_thresholds)
{
	struct rp_cluster_nic *nic = &cluster->nics.at[4];

	nic->overrun_rounds = 2;
	nic->unsent = 5;
	cluster->hosts.at[4].longest_stall_ns = 2 * RP_SECOND - 1;
	assert_no_finding("ok");
	assert_true(has_note("overrun"));

	nic->overrun_rounds = 3;
	nic->unsent = 6;
	nic->send_error = EPERM;
	cluster->hosts.at[4].longest_stall_ns++;
	assert_int_equal(judge(), 3);
	assert_text("findings.0.cause", "tx-drop");
	assert_text("findings.1.cause", "rx-overrun");
	assert_text("findings.2.cause", "stalled");
	assert_number("findings.2.host.rank", 4);

	RP_EACH(host, cluster->hosts)
		host->longest_stall_ns += RP_SECOND;
	assert_int_equal(judge(), 2);
}

TEST(failed_writes_are_reported_once)
{
	struct rp_cluster_nic *nic = &cluster->nics.at[5];

	nic->write_from = RP_WRITE_FAILS;
	strcpy(nic->write_error, "No ACK came.");
	assert_only("qp-silent", "likely");
	nic->write_partners = 2;
	assert_only("qp-silent", "proven");
	assert_text("nics.5.write_from", "fails");

	/* The cable of its neighbour does not explain it, and an uplink of its leaf does. */
	lose(model_cable(4), 500);
	assert_int_equal(judge(), 2);
	cluster->faults.at[0].site.index = model_uplink(&model, 1, 0);
	assert_only("bad-path", "proven");
	assert_true(has_note("writes"));
	cluster->faults.at[0].site.index = model_cable(5) + 1;
	assert_only("loss", "proven");
}

TEST(differences_are_within_a_rail)
{
	struct rp_cluster_nic *nics;

	build((struct model){
		.leaves = 2, .spines = 1, .hosts_per_leaf = 2, .rails = 2, .flows_per_nic = 4 });
	nics = cluster->nics.at;
	cluster->rail_reaches[0] = 1;
	cluster->rail_reaches[1] = 2;
	for (uint32_t host = 0; host < 4; host++)
		strcpy(nics[2 * host + 1].is.firmware, "22.1");
	nics[0].is.pfc.set = false;
	assert_no_finding("ok");
	assert_length("differences", 0);
	assert_true(has_note("rails"));

	nics[0].is.mtu = 4200;
	nics[3].is.pfc = rp_some(0);
	assert_no_finding("ok");
	assert_text("differences.0.value", "4200");
	assert_text("differences.1.usual", "on for priority 3");
	assert_number("differences.1.nics.0", 3);

	/* Where two values are equally common, the smaller MTU is the fault. */
	nics[0].is.mtu = nics[2].is.mtu = 1500;
	nics[0].is.roce_mtu = nics[2].is.roce_mtu = 1024;
	assert_int_equal(judge(), 2);
	assert_text("findings.1.cause", "pmtu-mismatch");
	assert_number("findings.1.nic.index", 2);
	assert_says("findings.1.next_step", "'ip link set rail0 mtu 9000' on n1");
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

static bool cites(const char *part)
{
	json_t *line;
	size_t index;

	json_array_foreach(at("verdict.evidence"), index, line)
		if (strstr(json_string_value(line), part))
			return true;
	return false;
}

TEST(a_nic_without_a_write_is_undetermined)
{
	cluster->nics.at[5].write_to = RP_WRITE_NOT_TRIED;
	assert_no_finding("undetermined");
	assert_says("verdict.summary", "RC WRITE");
	cluster->nics.at[5].is.device[0] = '\0';
	assert_no_finding("ok");
}

TEST(a_host_without_rdma_among_hosts_with_it)
{
	cluster->hosts.at[3].lacks_rdma = true;
	cluster->hosts.at[3].report.nics.count = 0;
	assert_only("not-roce", "proven");
	assert_text("verdict.host.name", "n3");
}

TEST(a_shared_subnet_explains_the_losses_of_its_nics)
{
	struct rp_cluster_fault *fault =
		model_fault(&model, RP_LOSES_LARGE_FRAMES, RP_AT_FLOWS, 0, 1000);

	add_doctor_fault(1, RP_CAUSE_SHARED_SUBNET, 0);
	assert_int_equal(judge(), 1);
	assert_text("verdict.cause", "path-mtu");
	add_doctor_fault(cluster->flows.at[fault->sample[1]].to, RP_CAUSE_SHARED_SUBNET, 0);
	lose(model_cable(1) + 1, 500);
	assert_only("shared-subnet", "proven");
	assert_true(cites("1500 of 2000 probes were lost"));

	lose(model_cable(2), 500);
	lose(model_uplink(&model, 0, 0), 500);
	assert_int_equal(judge(), 3);
}

/* Makes the only fault, of the flows that are picked. Each loses @lost probes. */
static void lose_flows(bool (*is_picked)(uint32_t from, uint32_t to), uint32_t lost)
{
	struct rp_cluster_fault *fault;

	rp_list_free(&cluster->faults.any);
	fault = rp_list_add(&cluster->faults);
	*fault = (struct rp_cluster_fault){ .symptom = RP_LOSES_FRAMES, .site.kind = RP_AT_FLOWS };
	for (uint32_t index = 0; index < cluster->flows.count; index++) {
		struct rp_cluster_flow *flow = &cluster->flows.at[index];

		flow->probes.lost = 0;
		if (!is_picked(flow->from, flow->to))
			continue;
		flow->probes.lost = lost;
		fault->flows++;
		fault->bad_flows++;
		rp_counts_add(&fault->probes, flow->probes);
		if (fault->sample_count < RP_SAMPLE_FLOWS)
			fault->sample[fault->sample_count++] = index;
	}
	assert_only("bad-path", "likely");
}

static bool is_on_rail_1(uint32_t from, uint32_t to)
{
	return cluster->nics.at[from].rail == 1 && cluster->nics.at[to].rail == 1;
}

static bool leaves_its_leaf(uint32_t from, uint32_t to)
{
	return from / 4 != to / 4;
}

static bool crosses_the_middle(uint32_t from, uint32_t to)
{
	return from / 8 != to / 8;
}

static bool crosses_the_middle_upwards(uint32_t from, uint32_t to)
{
	return from < 8 && to >= 8;
}

static bool goes_to_nic_5(uint32_t from, uint32_t to)
{
	return from != 5 && to == 5;
}

static bool comes_from_nic_5(uint32_t from, uint32_t to)
{
	return from == 5 && to != 5;
}

static bool is_scattered(uint32_t from, uint32_t to)
{
	return (from + 2 * to) % 3;
}

TEST(a_dead_rail_or_leaves_that_are_cut_off)
{
	lose_flows(leaves_its_leaf, MODEL_PROBES);
	assert_says("verdict.summary", "No leaf reaches another.");
	RP_EACH(nic, cluster->nics)
		nic->router = RP_NO_INDEX;
	lose_flows(leaves_its_leaf, MODEL_PROBES);
	assert_says("verdict.summary", "between 4 groups of hosts");

	build((struct model){
		.leaves = 2, .spines = 1, .hosts_per_leaf = 2, .rails = 2, .flows_per_nic = 4 });
	lose_flows(is_on_rail_1, MODEL_PROBES);
	assert_says("verdict.summary", "on rail 1. No NIC of that rail reaches another.");
	assert_says("verdict.next_step", "the switches of that rail");
	lose_flows(is_on_rail_1, 10);
	assert_null(strstr(screen, "reaches another"));
}

TEST(what_bad_flows_share)
{
	lose_flows(goes_to_nic_5, MODEL_PROBES);
	assert_true(cites("one receiver, n5 mlx5_0"));
	assert_says("verdict.next_step", "blackhole route to 10.0.0.6");
	lose_flows(goes_to_nic_5, 10);
	assert_null(strstr(screen, "blackhole"));
	lose_flows(comes_from_nic_5, 10);
	assert_true(cites("one sender, n5 mlx5_0"));

	lose_flows(crosses_the_middle, MODEL_PROBES);
	assert_says("verdict.summary", "between two groups of hosts");
	lose_flows(crosses_the_middle_upwards, 10);
	assert_true(cites("The other is n8 mlx5_0, n9 mlx5_0, n10 mlx5_0 and 5 more NICs."));
	assert_says("verdict.next_step", "layer-2 trunk");

	/* The sample is full after the first four senders. */
	build((struct model){
		.leaves = 4, .spines = 2, .hosts_per_leaf = 4, .rails = 1, .flows_per_nic = 30 });
	lose_flows(is_scattered, 10);
	assert_says("verdict.summary", "on some paths.");
}

TEST(a_missing_route_or_swapped_cables)
{
	lose(model_cable(0), 1000)->is_proven = false;
	assert_only("unreachable", "likely");
	assert_true(cites("missing route"));
	assert_says("verdict.next_step", "On n0, run 'ip route get 10.0.0.2 from 10.0.0.1'");
	cluster->faults.at[0].is_proven = true;
	judge();
	assert_false(cites("missing route"));

	build((struct model){
		.leaves = 2, .spines = 1, .hosts_per_leaf = 2, .rails = 2, .flows_per_nic = 4 });
	for (uint32_t index = 1; index <= 3; index++) {
		struct rp_cluster_nic *nic = &cluster->nics.at[4 - index];

		nic->in.lost = nic->in.sent;
		nic->out.lost = nic->out.sent;
		lose(model_cable(4 - index), 1000);
		lose(model_cable(4 - index) + 1, 1000);
		assert_int_equal(judge(), index);
		assert_int_equal(cites("may be swapped"), index > 1);
	}
	assert_says("findings.0.next_step", "n1 mlx5_1 and n1 mlx5_0 are not swapped");
	assert_null(strstr(text("findings.2.next_step"), "swapped"));
}

TEST(loss_that_has_stopped)
{
	struct rp_cluster_fault *fault = lose(model_cable(3), 400);

	fault->fresh = (struct rp_counts){ 200, 0 };
	judge();
	assert_says("verdict.summary", "For a time, 50% of frames were lost");
	assert_says("verdict.next_step", "flap counter");
	assert_null(strstr(screen, "replace"));

	fault->fresh = (struct rp_counts){ 200, 60 };
	judge();
	assert_says("verdict.summary", "40% of frames are lost");
	fault->fresh = (struct rp_counts){ 8, 0 };
	judge();
	assert_says("verdict.summary", "40% of frames are lost");
}

TEST(leaves_are_named_by_their_hosts)
{
	struct rp_cluster_fault *fault;

	build((struct model){
		.leaves = 2, .spines = 1, .hosts_per_leaf = 2, .rails = 1, .flows_per_nic = 4 });
	rp_list_free(&cluster->names.list.any);
	fault = lose(model_uplink(&model, 1, 0), 1000);
	fault->is_proven = false;
	cluster->links.at[fault->site.index].is_unseen = true;
	judge();
	assert_says("verdict.summary", "from 100.0.0.2 (the leaf of n2 and n3) to 100.0.0.3.");
	assert_true(cites("need not be the ports"));

	cluster->routers.at[1].addresses.count = cluster->routers.at[2].addresses.count = 0;
	fault->site = (struct rp_site){ RP_AT_ROUTER, 1 };
	judge();
	assert_says("verdict.summary", "lost in the leaf of n2 and n3.");
	fault->site.index = 2;
	judge();
	assert_says("verdict.summary", "lost in a silent router of tier 2.");
}

TEST(from_one_nic_its_own_cable_is_the_first_suspect)
{
	probe_from_one_host();
	model_fault(&model, RP_LOSES_FRAMES, RP_EVERYWHERE, 0, 100);
	judge();
	assert_false(cites("first suspects"));
	cluster->flows.count = model.flows_per_nic;
	assert_only("loss", "likely");
	assert_true(cites("the cable of n0 mlx5_0 and its leaf"));
	assert_says("verdict.next_step", "'ethtool -S rail0' here");
}

static bool notes_uplinks(void)
{
	judge();
	return has_note("fewer-uplinks");
}

TEST(a_leaf_with_fewer_uplinks)
{
	cluster->links.at[model_uplink(&model, 1, 0)].flows = 0;
	assert_false(notes_uplinks());
	cluster->links.at[model_uplink(&model, 1, 1)].flows = 40;
	assert_true(notes_uplinks());
	assert_says("notes.0.summary",
		    "the leaf of n4 and 3 more hosts) took 1 uplink, while most");
	cluster->thin_routers = 1;
	assert_false(notes_uplinks());
	cluster->thin_routers = 0;
	lose(model_uplink(&model, 1, 0) + 1, 1000);
	assert_false(notes_uplinks());

	/* The second uplink of the other leaves is only inferred. */
	rp_list_free(&cluster->faults.any);
	for (uint32_t leaf = 0; leaf < model.leaves; leaf++)
		cluster->links.at[model_uplink(&model, leaf, 0)].is_unseen = true;
	assert_false(notes_uplinks());
}

TEST(an_alternative_is_cited_once)
{
	add_rival(lose(model_cable(1), 100), RP_AT_LINK, model_cable(0) + 1);
	add_rival(lose(model_cable(1) + 1, 100), RP_AT_LINK, model_cable(0));
	assert_only("loss", "likely");
	assert_true(cites("a fault of the cable between n0"));
	assert_false(cites(", or "));
}

#define ON_MODEL(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

RUN_TESTS(ON_MODEL(ok_states_its_bounds), ON_MODEL(too_little_evidence_is_undetermined),
	  ON_MODEL(a_link_between_routers), ON_MODEL(a_cable_of_a_nic),
	  ON_MODEL(only_one_symptom_on_one_cable_is_joined),
	  ON_MODEL(links_with_unknown_ends_are_joined_only_as_bundles),
	  ON_MODEL(a_rival_on_the_same_path_widens_the_link),
	  ON_MODEL(a_switch_some_flows_or_the_whole_fabric),
	  ON_MODEL(the_size_is_named_only_where_small_frames_show_it),
	  ON_MODEL(no_cable_is_blamed_where_nothing_passes), ON_MODEL(small_mtus_and_rewrites),
	  ON_MODEL(from_one_host_nothing_is_proven), ON_MODEL(missing_tasks_by_name_or_rank),
	  ON_MODEL(one_cause_on_many_hosts_is_one_finding), ON_MODEL(nics_that_most_hosts_have),
	  ON_MODEL(errors_and_addresses_of_nics), ON_MODEL(busy_hosts_at_their_thresholds),
	  ON_MODEL(failed_writes_are_reported_once), ON_MODEL(differences_are_within_a_rail),
	  ON_MODEL(names_from_other_hosts_stay_text), ON_MODEL(many_findings_fit_one_screen),
	  ON_MODEL(a_nic_without_a_write_is_undetermined),
	  ON_MODEL(a_host_without_rdma_among_hosts_with_it),
	  ON_MODEL(a_shared_subnet_explains_the_losses_of_its_nics),
	  ON_MODEL(a_dead_rail_or_leaves_that_are_cut_off), ON_MODEL(what_bad_flows_share),
	  ON_MODEL(a_missing_route_or_swapped_cables), ON_MODEL(loss_that_has_stopped),
	  ON_MODEL(leaves_are_named_by_their_hosts),
	  ON_MODEL(from_one_nic_its_own_cable_is_the_first_suspect),
	  ON_MODEL(a_leaf_with_fewer_uplinks), ON_MODEL(an_alternative_is_cited_once),
	  ON_MODEL(the_matrix_has_at_most_128_rows),
	  ON_MODEL(the_loader_checks_every_key_that_is_written))
