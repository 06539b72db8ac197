/* The findings of fabric about hosts and their NICs. */
#include "cluster_verdict.h"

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

RUN_TESTS(ON_MODEL(missing_tasks_by_name_or_rank), ON_MODEL(one_cause_on_many_hosts_is_one_finding),
	  ON_MODEL(nics_that_most_hosts_have), ON_MODEL(errors_and_addresses_of_nics),
	  ON_MODEL(busy_hosts_at_their_thresholds), ON_MODEL(failed_writes_are_reported_once),
	  ON_MODEL(differences_are_within_a_rail), ON_MODEL(a_nic_without_a_write_is_undetermined),
	  ON_MODEL(a_host_without_rdma_among_hosts_with_it),
	  ON_MODEL(a_shared_subnet_explains_the_losses_of_its_nics))
