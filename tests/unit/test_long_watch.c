/* What a task needs in order to run for weeks: rounds that wrap, clocks that step, new surveys. */
#include "unit.h"

#include <stdlib.h>

#include "agent/schedule.h"
#include "base/time.h"
#include "cluster/messages.h"
#include "ranks/surveyor.h"

#define RUN 7

static bool count(struct rp_tallies *tallies, uint32_t round, uint16_t slot)
{
	const struct rp_probe_arrival arrival = { .probe = { .kind = RP_FABRIC_PROBE,
							     .run = tallies->run,
							     .round = round,
							     .slot = slot } };

	return rp_tallies_count(tallies, &arrival);
}

static size_t collect(struct rp_tallies *tallies, uint32_t round)
{
	struct rp_reply reply = { 0 };
	size_t slots;

	assert_int_equal(rp_tallies_collect(tallies, round, 0, &reply), 0);
	slots = reply.tallies.count;
	rp_reply_free(&reply);
	return slots;
}

TEST(probes_count_across_the_wrap_of_the_round)
{
	static const uint32_t rounds[] = { UINT32_MAX - 1, UINT32_MAX, 1, 2 };
	struct rp_tallies tallies = { .run = RUN };

	for (size_t i = 0; i < RP_COUNT(rounds); i++) {
		assert_true(count(&tallies, rounds[i], 0));
		if (i)
			assert_false(count(&tallies, rounds[i - 1], 1));
		assert_int_equal(collect(&tallies, rounds[i]), 1);
		assert_false(count(&tallies, rounds[i], 2));
	}
}

TEST(the_late_probes_of_a_paused_task_count_in_no_other_round)
{
	struct rp_tallies tallies = { .run = RUN };

	assert_true(count(&tallies, 40, 5));
	assert_true(count(&tallies, 50, 0));
	assert_false(count(&tallies, 40, 6));
	assert_int_equal(collect(&tallies, 50), 1);
	assert_true(count(&tallies, 51, 0));
	assert_int_equal(collect(&tallies, 52), 0);
}

TEST(another_run_has_its_own_rounds)
{
	struct rp_tallies tallies = { .run = RUN };

	collect(&tallies, 50);
	rp_tallies_set_run(&tallies, RUN);
	assert_false(count(&tallies, 1, 0));
	rp_tallies_set_run(&tallies, RUN + 1);
	assert_true(count(&tallies, 1, 0));
	assert_int_equal(collect(&tallies, 1), 1);
}

static unsigned int timed_probes(uint8_t probes, uint32_t peer_qpn)
{
	const struct rp_trial trial = { .flow.peer_qpn = peer_qpn, .probes = probes };
	unsigned int timed = 0;

	for (uint8_t number = 0; number < probes; number++)
		timed += rp_trial_times_probe(&trial, number);
	return timed;
}

TEST(a_short_trial_times_one_probe)
{
	for (uint8_t probes = 1; probes < 8; probes++) {
		assert_int_equal(timed_probes(probes, 0), 1);
		assert_int_equal(timed_probes(probes, 0x11), 1);
	}
	assert_int_equal(timed_probes(32, 0x11), 3);
}

/* To move what was read last is like moving the clock the other way. */
TEST(a_step_of_the_wall_clock_spoils_only_the_times_that_span_it)
{
	for (int64_t sign = -1; sign <= 1; sign += 2) {
		int64_t step_ns = sign * 3600 * (int64_t)RP_SECOND;
		uint64_t before_ns = rp_time_ns(CLOCK_MONOTONIC);
		struct rp_wall_clock clock = { 0 };

		assert_false(rp_wall_clock_has_stepped(&clock, 0));
		assert_false(rp_wall_clock_has_stepped(&clock, 0));
		clock.least_lead_ns += step_ns;
		clock.most_lead_ns += step_ns;
		assert_true(rp_wall_clock_has_stepped(&clock, before_ns));
		assert_true(rp_wall_clock_has_stepped(&clock, before_ns));
		assert_false(rp_wall_clock_has_stepped(&clock, rp_time_ns(CLOCK_MONOTONIC) + 1));
	}
}

TEST(an_order_can_ask_for_counters)
{
	struct rp_order order = { .kind = RP_ORDER_COLLECT,
				  .round = UINT32_MAX,
				  .probes_per_second = 1,
				  .wants_counters = true };
	struct rp_bytes bytes = rp_order_encode(&order);

	assert_true(rp_order_decode(bytes.data, bytes.count, &order));
	assert_true(order.wants_counters);
	assert_int_equal(order.round, UINT32_MAX);
	free(bytes.data);
}

TEST(a_reply_carries_counters_of_known_kinds)
{
	struct rp_nic_counter counter = { 3, RP_COUNTED_KINDS - 1, UINT64_MAX };
	struct rp_reply sent = { .counters.any = { &counter, 1 } };
	struct rp_bytes bytes = rp_reply_encode(&sent);
	struct rp_reply reply;

	assert_true(rp_reply_decode(bytes.data, bytes.count, &reply));
	assert_int_equal(reply.counters.count, 1);
	assert_memory_equal(reply.counters.at, &counter, sizeof(counter));
	rp_reply_free(&reply);
	bytes.data[bytes.count - sizeof(counter.value) - 1]++;
	assert_false(rp_reply_decode(bytes.data, bytes.count, &reply));
	rp_reply_free(&reply);
	free(bytes.data);
}

static struct rp_nic usable_nic(void)
{
	return (struct rp_nic){ .netdev = "has no link",
				.address = RP_GID_IPV4(192, 0, 2, 1),
				.is_usable = true,
				.mtu = 9000 };
}

static bool is_outdated(struct rp_nic old, struct rp_nic fresh)
{
	return rp_report_is_outdated(&(struct rp_task_report){ .nics.any = { &old, 1 } },
				     &(struct rp_task_report){ .nics.any = { &fresh, 1 } });
}

TEST(a_changed_nic_needs_a_new_report_unless_it_has_lost_its_link)
{
	struct rp_nic down = usable_nic(), moved = usable_nic(), narrow = usable_nic();
	struct rp_nic other = usable_nic(), reindexed = usable_nic();

	down.is_usable = false;
	down.address = (struct rp_gid){ 0 };
	moved.address = RP_GID_IPV4(192, 0, 2, 9);
	narrow.mtu = 1500;
	other.netdev[0] = 'H';
	reindexed.gid_index = rp_some(3);
	assert_false(is_outdated(usable_nic(), usable_nic()));
	assert_false(is_outdated(usable_nic(), down));
	assert_false(is_outdated(down, down));
	assert_true(is_outdated(down, usable_nic()));
	assert_true(is_outdated(usable_nic(), moved));
	assert_true(is_outdated(usable_nic(), narrow));
	assert_true(is_outdated(usable_nic(), other));
	assert_true(is_outdated(usable_nic(), reindexed));
}

TEST(a_fault_that_has_gone_needs_a_new_report)
{
	struct rp_task_fault fault = { .cause = RP_CAUSE_MEMLOCK, .nic = RP_NO_INDEX };
	const struct rp_task_report faulty = { .faults.any = { &fault, 1 } };

	assert_false(rp_report_is_outdated(&faulty, &faulty));
	assert_true(rp_report_is_outdated(&faulty, &(struct rp_task_report){ 0 }));
}

RUN_TESTS(CASE(probes_count_across_the_wrap_of_the_round),
	  CASE(the_late_probes_of_a_paused_task_count_in_no_other_round),
	  CASE(another_run_has_its_own_rounds), CASE(a_short_trial_times_one_probe),
	  CASE(a_step_of_the_wall_clock_spoils_only_the_times_that_span_it),
	  CASE(an_order_can_ask_for_counters), CASE(a_reply_carries_counters_of_known_kinds),
	  CASE(a_changed_nic_needs_a_new_report_unless_it_has_lost_its_link),
	  CASE(a_fault_that_has_gone_needs_a_new_report))
