/* The findings of fabric about links, switches and flows. */
#include "cluster_verdict.h"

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

TEST(the_next_command_keeps_the_names_and_tells_hosts_apart)
{
	cluster->settings.names_file = "my switches";
	for (size_t i = 0; i < cluster->hosts.count; i++)
		strcpy(cluster->hosts.at[i].report.name, "pod");
	lose(model_uplink(&model, 1, 0) + 1, 100);
	assert_int_equal(judge(), 1);
	assert_says("verdict.next_step", " --names my\\ switches ");
	assert_says("verdict.next_step", "' on the host with 10.");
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

RUN_TESTS(ON_MODEL(a_link_between_routers),
	  ON_MODEL(the_next_command_keeps_the_names_and_tells_hosts_apart),
	  ON_MODEL(a_cable_of_a_nic), ON_MODEL(only_one_symptom_on_one_cable_is_joined),
	  ON_MODEL(links_with_unknown_ends_are_joined_only_as_bundles),
	  ON_MODEL(a_rival_on_the_same_path_widens_the_link),
	  ON_MODEL(a_switch_some_flows_or_the_whole_fabric),
	  ON_MODEL(no_cable_is_blamed_where_nothing_passes),
	  ON_MODEL(the_size_is_named_only_where_small_frames_show_it),
	  ON_MODEL(small_mtus_and_rewrites), ON_MODEL(from_one_host_nothing_is_proven),
	  ON_MODEL(a_dead_rail_or_leaves_that_are_cut_off), ON_MODEL(what_bad_flows_share),
	  ON_MODEL(a_missing_route_or_swapped_cables), ON_MODEL(loss_that_has_stopped),
	  ON_MODEL(leaves_are_named_by_their_hosts),
	  ON_MODEL(from_one_nic_its_own_cable_is_the_first_suspect),
	  ON_MODEL(a_leaf_with_fewer_uplinks), ON_MODEL(an_alternative_is_cited_once))
