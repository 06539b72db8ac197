/* The rules, on evidence that the lab cannot easily produce. */
#include "evidence/own_drops.h"
#include "unit.h"
#include "verdict/judge.h"

static struct rp_report report;

static struct rp_evidence healthy(void)
{
	return (struct rp_evidence){
		.path = test_qp(0, 0).path,
		.pmtu = 4096,
		.complete = true,
		.qp = { .asked = 3, .answered = 3 },
		.experiments = { .count = 1,
				 .of[0] = { .by = RP_BY_QP,
					    .size_direction = RP_FORWARD,
					    .is_complete = true,
					    .bounds = { .probes = 1000,
							.full_size_probes = 750,
							.largest_frame_bytes = 4170,
							.loss_ruled_out = 0.003 } } },
		.stream = { .sent = 1000 },
		.operation = { .outcome = RP_OPERATION_DONE, .completed = 1 },
	};
}

static struct rp_evidence silent(void)
{
	return (struct rp_evidence){ .qp = { .asked = 20, .silent = true } };
}

static enum rp_cause judge(const struct rp_evidence *evidence, unsigned int findings)
{
	rp_report_free(&report);
	rp_judge(evidence, &report);
	assert_int_equal(report.findings.count, findings);
	assert_true(report.verdict.summary[0] && report.verdict.evidence_count &&
		    report.verdict.next_step[0]);
	return report.verdict.cause;
}

TEST(ok_needs_every_step)
{
	struct rp_evidence ev = healthy();

	assert_int_equal(judge(&ev, 0), RP_CAUSE_OK);
	ev.complete = false;
	assert_int_equal(judge(&ev, 0), RP_CAUSE_UNDETERMINED);

	ev = healthy();
	ev.experiments.of->is_complete = false;
	assert_int_equal(judge(&ev, 0), RP_CAUSE_UNDETERMINED);

	ev = healthy();
	ev.experiments.of->by = RP_BY_QP1;
	assert_int_equal(judge(&ev, 0), RP_CAUSE_UNDETERMINED);

	ev = healthy();
	ev.experiments.of->bounds.loss_ruled_out = 0.011;
	assert_int_equal(judge(&ev, 0), RP_CAUSE_UNDETERMINED);
	assert_non_null(strstr(report.verdict.summary, "Too few probes"));
}

TEST(a_failure_of_our_own_stack_is_not_the_wire)
{
	struct rp_evidence ev = { .by_verbs = true, .neighbour.asked = 1 };

	assert_int_equal(judge(&ev, 1), RP_CAUSE_UNREACHABLE);
	ev.stack_error = "No such device";
	assert_int_equal(judge(&ev, 0), RP_CAUSE_UNDETERMINED);
}

TEST(requests_that_lacked_a_mac_are_not_loss_on_the_wire)
{
	struct rp_evidence ev = { .neighbour.asked = 4, .stream = { .sent = 1, .unanswered = 1 } };

	assert_int_equal(judge(&ev, 1), RP_CAUSE_UNREACHABLE);
	assert_true(report.verdict.sent.value == 4 && report.verdict.lost.value == 4);
	assert_int_equal(report.notes.count, 0);

	ev.stream = (struct rp_stream_evidence){ .sent = 5, .unanswered = 5 };
	assert_int_equal(judge(&ev, 1), RP_CAUSE_UNREACHABLE);
	ev.interrupted = true;
	assert_int_equal(judge(&ev, 1), RP_CAUSE_UNREACHABLE);
	ev.stack_error = "No such device";
	assert_int_equal(judge(&ev, 0), RP_CAUSE_UNDETERMINED);
}

TEST(what_healthy_fabrics_have_is_a_note)
{
	struct rp_evidence ev = healthy();

	ev.heard = (struct rp_heard){ .cnps = 5, .ce_marks = 5, .pauses = 2, .bad_icrc = 1 };
	ev.stream.unanswered = ev.stream.forward = 1;
	assert_int_equal(judge(&ev, 0), RP_CAUSE_OK);
	assert_int_equal(report.notes.count, 4);
}

TEST(our_own_drops_are_not_the_wires)
{
	struct rp_evidence ev = healthy();

	ev.stream.unanswered = ev.stream.reverse = ev.stream.rx_dropped = 50;
	assert_int_equal(judge(&ev, 1), RP_CAUSE_RX_OVERRUN);
	ev.stream.rx_dropped = 0;
	ev.port.tx_dropped = 50;
	assert_int_equal(judge(&ev, 1), RP_CAUSE_TX_DROP);
	ev.port.tx_dropped = 10;
	assert_int_equal(judge(&ev, 2), RP_CAUSE_TX_DROP);
	assert_int_equal(report.findings.at[1].cause, RP_CAUSE_LOSS);
}

TEST(a_full_ring_here_does_not_hide_loss_on_the_way_there)
{
	struct rp_evidence ev = healthy();

	ev.stream.unanswered = ev.stream.forward = 40;
	ev.stream.rx_dropped = 5000;
	judge(&ev, 2);
	assert_int_equal(report.findings.at[1].cause, RP_CAUSE_LOSS);
}

TEST(gaps_in_the_operation_are_not_ok)
{
	struct rp_evidence ev = healthy();

	ev.operation.gaps = 30;
	ev.operation.packets = 256;
	assert_int_equal(judge(&ev, 1), RP_CAUSE_LOSS);
	assert_int_equal(report.verdict.confidence, RP_LIKELY);
}

TEST(silence_on_a_blocked_port_says_nothing_of_the_peer)
{
	struct rp_evidence ev = silent();

	assert_int_equal(judge(&ev, 1), RP_CAUSE_QP_SILENT);
	assert_int_equal(report.verdict.confidence, RP_LIKELY);
	ev.roce_rx.way = RP_ROCE_RX_BLOCKED;
	assert_int_equal(judge(&ev, 1), RP_CAUSE_RX_BLIND);
	ev.port.link_down = true;
	assert_int_equal(judge(&ev, 1), RP_CAUSE_LINK_DOWN);
}

TEST(silence_with_an_explanation_is_reported_once)
{
	struct rp_evidence ev = silent();

	ev.heard.icmp.reason = RP_ICMP_PORT_CLOSED;
	assert_int_equal(judge(&ev, 1), RP_CAUSE_NO_ROCE_STACK);
	ev.heard.icmp.reason = RP_ICMP_PROHIBITED;
	assert_int_equal(judge(&ev, 1), RP_CAUSE_ROCE_FILTERED);
	ev.heard = (struct rp_heard){ .bad_icrc = 20 };
	assert_int_equal(judge(&ev, 1), RP_CAUSE_BAD_ICRC);
}

TEST(loss_without_a_direction_is_only_likely)
{
	struct rp_evidence ev = healthy();

	ev.stream.unanswered = 40;
	assert_int_equal(judge(&ev, 1), RP_CAUSE_LOSS);
	assert_true(report.verdict.direction == RP_DIRECTION_UNKNOWN &&
		    report.verdict.confidence == RP_LIKELY);
	ev.loss_is_a_result = true;
	judge(&ev, 0);
	assert_string_equal(report.notes.at[0].topic, "loss");
}

static enum rp_cause judge_outage(uint64_t rx_dropped, uint32_t lost_there, unsigned int findings)
{
	struct rp_evidence ev = healthy();

	ev.stream.unanswered = 70;
	ev.stream.rx_dropped = rx_dropped;
	ev.experiments.outages =
		(struct rp_outages){ .count = 2, .lost = 28, .lost_there = lost_there };
	rp_withdraw_own_outages(&ev);
	return judge(&ev, findings);
}

TEST(our_own_drops_are_no_outage)
{
	assert_int_equal(judge_outage(98, 0, 1), RP_CAUSE_RX_OVERRUN);
	assert_int_equal(report.verdict.lost.value, 98);
	assert_int_equal(judge_outage(70, 0, 2), RP_CAUSE_OUTAGE);
	assert_int_equal(judge_outage(98, 28, 2), RP_CAUSE_OUTAGE);
}

TEST(a_path_too_small_for_any_roce_mtu)
{
	struct rp_evidence ev = healthy();

	ev.experiments.pattern_count = 1;
	ev.experiments.patterns->limit.fitting_frame_bytes = 298;
	ev.experiments.patterns->limit.vanished_frame_bytes = 302;
	assert_int_equal(judge(&ev, 1), RP_CAUSE_PATH_MTU);
	assert_true(report.verdict.roce_mtu.set && report.verdict.roce_mtu.value == 0);
}

RUN_TESTS(CASE(ok_needs_every_step), CASE(a_failure_of_our_own_stack_is_not_the_wire),
	  CASE(requests_that_lacked_a_mac_are_not_loss_on_the_wire),
	  CASE(what_healthy_fabrics_have_is_a_note), CASE(our_own_drops_are_not_the_wires),
	  CASE(a_full_ring_here_does_not_hide_loss_on_the_way_there),
	  CASE(our_own_drops_are_no_outage), CASE(gaps_in_the_operation_are_not_ok),
	  CASE(silence_on_a_blocked_port_says_nothing_of_the_peer),
	  CASE(silence_with_an_explanation_is_reported_once),
	  CASE(loss_without_a_direction_is_only_likely), CASE(a_path_too_small_for_any_roce_mtu))
