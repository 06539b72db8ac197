/* Pairing the NIC's timestamps with probes, on clocks that no mock could keep exact. */
#include "measure/nic_matcher.h"
#include "measure/probe_frames.h"
#include "unit.h"
#include "wire/psn.h"

#define KHZ	250000 /* 4 ns a tick */
#define NIC_NS	3000
#define HOST_NS 1000
#define WIDE	(UINT64_MAX >> 1)
#define NARROW	0x1ffff /* wraps every 524 us */

static struct rp_nic_matcher matcher;
static struct rp_histogram rtt, host;

static void begin(uint64_t reported_khz, uint64_t mask)
{
	if (!rtt.buckets) {
		assert_true(rp_histogram_init(&rtt, RP_HISTOGRAM_FINE));
		assert_true(rp_histogram_init(&host, RP_HISTOGRAM_FINE));
	}
	rp_nic_matcher_init(&matcher, (struct rp_nic_clock){ reported_khz, mask }, &rtt, &host);
}

static uint64_t from_ns(uint64_t probe)
{
	return 5000 * probe;
}

/* The clock wraps during the first round trip. */
static uint64_t ticks_at(uint64_t ns)
{
	return (ns / 4 - 500) & matcher.clock.mask;
}

static void leave(uint64_t probe)
{
	rp_nic_matcher_sent(&matcher, probe, ticks_at(from_ns(probe) + HOST_NS / 2));
}

static void answer(uint64_t probe, uint64_t nic_ns)
{
	rp_nic_matcher_answered(&matcher, probe, ticks_at(from_ns(probe) + HOST_NS / 2 + nic_ns));
}

static void time_it(uint64_t probe, uint64_t nic_ns)
{
	rp_nic_matcher_timed(&matcher, probe, from_ns(probe), from_ns(probe) + nic_ns + HOST_NS);
}

static void run(uint64_t first, uint64_t count)
{
	for (uint64_t probe = first; probe < first + count; probe++) {
		time_it(probe, NIC_NS);
		leave(probe);
		answer(probe, NIC_NS);
	}
}

static void assert_exact(uint64_t samples)
{
	assert_int_equal(matcher.fault, RP_CLOCK_PLAUSIBLE);
	assert_int_equal(rtt.count, samples);
	assert_int_equal(rtt.min_ns, NIC_NS);
	assert_int_equal(rtt.max_ns, NIC_NS);
	assert_int_equal(host.min_ns, HOST_NS);
	assert_int_equal(host.max_ns, HOST_NS);
}

TEST(the_times_are_exact_however_often_the_clock_wraps)
{
	const uint64_t masks[] = { UINT64_MAX, WIDE, NARROW };

	for (size_t i = 0; i < RP_COUNT(masks); i++) {
		begin(KHZ, masks[i]);
		run(0, 10000);
		assert_exact(10000);
	}
}

TEST(a_round_trip_longer_than_the_wrap_is_left_out)
{
	begin(KHZ, NARROW);
	leave(0);
	answer(0, RP_MS);
	time_it(0, RP_MS);
	run(1, 9);
	assert_exact(9);
	assert_int_equal(matcher.too_long, 1);
}

TEST(only_whole_probes_count_and_each_once)
{
	begin(KHZ, WIDE);
	leave(0);
	leave(1);
	time_it(2, NIC_NS);
	answer(2, NIC_NS);
	run(3, 1);
	answer(3, RP_MS);
	leave(3);
	time_it(3, NIC_NS);
	answer(1, NIC_NS);
	answer(1, RP_MS);
	time_it(1, NIC_NS);
	assert_exact(2);
}

TEST(a_very_late_answer_is_not_given_to_a_later_probe)
{
	begin(KHZ, WIDE);
	leave(0);
	leave(RP_NIC_MATCHER_SLOTS);
	answer(0, 8);
	answer(RP_NIC_MATCHER_SLOTS, NIC_NS);
	time_it(RP_NIC_MATCHER_SLOTS, NIC_NS);
	assert_exact(1);
}

TEST(a_rate_that_is_wrong_by_two_percent_is_noticed_either_way)
{
	begin(KHZ * 98 / 100, WIDE);
	run(0, 1000);
	assert_int_equal(matcher.fault, RP_CLOCK_TOO_FAST);
	begin(KHZ * 102 / 100, WIDE);
	run(0, 1000);
	assert_int_equal(matcher.fault, RP_CLOCK_TOO_SLOW);
	begin(KHZ / 2, WIDE);
	run(0, 1);
	assert_int_equal(matcher.fault, RP_CLOCK_TOO_FAST);
}

TEST(drift_over_a_long_round_trip_is_no_fault_and_never_exceeds_the_software_time)
{
	begin(KHZ - KHZ / 10000, WIDE);
	leave(0);
	answer(0, RP_SECOND);
	time_it(0, RP_SECOND);
	assert_int_equal(matcher.fault, RP_CLOCK_PLAUSIBLE);
	assert_int_equal(rtt.max_ns, RP_SECOND + HOST_NS);
}

static uint64_t number_of(const struct rp_probe_frames *frames, enum rp_frame_role role,
			  uint32_t sequence, uint64_t begun)
{
	return rp_or(rp_probe_frames_number(frames, role, sequence, begun), RP_NEVER);
}

TEST(numbers_are_right_where_psns_and_sequence_numbers_wrap)
{
	struct rp_requester rq = { .qp = test_qp(RP_PSN_MASK - 3, 1024), .message_packets = 3 };
	struct rp_probe_frames roce = { .requester = &rq };
	static const struct rp_raw_client client;
	struct rp_probe_frames raw = { .raw = &client, .reply_every = 4 };
	const uint64_t many = UINT64_C(1) << 30;

	assert_int_equal(number_of(&roce, RP_ROLE_PROBE, RP_PSN_MASK, 2), 1);
	assert_int_equal(number_of(&roce, RP_ROLE_ANSWER, 1, 2), 1);
	assert_int_equal(number_of(&roce, RP_ROLE_ANSWER, 0, 2), RP_NEVER);
	assert_int_equal(number_of(&roce, RP_ROLE_ANSWER, 4, 2), RP_NEVER);
	assert_int_equal(number_of(&roce, RP_ROLE_ANSWER, RP_PSN_MASK - 4, 2), RP_NEVER);
	assert_int_equal(number_of(&raw, RP_ROLE_ANSWER, UINT32_MAX, many + 1), many - 1);
	assert_int_equal(number_of(&raw, RP_ROLE_ANSWER, 3, many + 1), many);
}

static enum rp_frame_role role_of(const struct rp_requester *rq, const struct rp_qp *sender,
				  uint8_t opcode, uint8_t syndrome)
{
	struct rp_packet pkt;
	uint32_t psn;

	rp_qp_packet(sender, opcode, 0, &pkt);
	pkt.aeth.syndrome = syndrome;
	return rp_probe_frames_role(&(struct rp_probe_frames){ .requester = rq }, &pkt, &psn);
}

TEST(other_qps_and_hosts_and_naks_are_no_answers)
{
	struct rp_requester rq = { .qp = test_qp(0, 1024), .work.verb = RP_VERB_WRITE };
	struct rp_qp peer = rq.qp;

	peer.path.sgid = rq.qp.path.dgid;
	peer.path.dgid = rq.qp.path.sgid;
	assert_int_equal(role_of(&rq, &peer, RP_ACK, RP_SYNDROME_ACK), RP_ROLE_ANSWER);
	assert_int_equal(role_of(&rq, &peer, RP_ACK, RP_SYNDROME_RNR), RP_ROLE_OURS);
	assert_int_equal(role_of(&rq, &rq.qp, RP_ACK, RP_SYNDROME_ACK), RP_ROLE_OURS);
	peer.remote_qpn++;
	assert_int_equal(role_of(&rq, &peer, RP_ACK, RP_SYNDROME_ACK), RP_ROLE_OURS);
	peer.remote_qpn--;
	peer.path.sgid = RP_GID_IPV4(192, 0, 2, 3);
	assert_int_equal(role_of(&rq, &peer, RP_ACK, RP_SYNDROME_ACK), RP_ROLE_FOREIGN);
}

RUN_TESTS(CASE(the_times_are_exact_however_often_the_clock_wraps),
	  CASE(a_round_trip_longer_than_the_wrap_is_left_out),
	  CASE(only_whole_probes_count_and_each_once),
	  CASE(a_very_late_answer_is_not_given_to_a_later_probe),
	  CASE(a_rate_that_is_wrong_by_two_percent_is_noticed_either_way),
	  CASE(drift_over_a_long_round_trip_is_no_fault_and_never_exceeds_the_software_time),
	  CASE(numbers_are_right_where_psns_and_sequence_numbers_wrap),
	  CASE(other_qps_and_hosts_and_naks_are_no_answers))
