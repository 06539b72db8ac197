/* Real requesters and responders that share one simulated switch port, which marks. */
#include <math.h>

#include "base/random.h"
#include "rc/requester.h"
#include "rc/responder.h"
#include "unit.h"

#define SENDERS_MAX 8
#define TICK_NS	    80
#define PMTU	    4096
#define SLOTS	    8192
#define LEAST_RATE  (10 * RP_MBIT_PER_SECOND)

/* The port marks as the paper's switches do: none up to 5 KB, 1% at 200 KB, and all above. */
#define MARK_FROM_BYTES 5e3
#define MARK_ALL_BYTES	200e3
#define MARK_SHARE	0.01

struct pipe {
	struct flight {
		struct rp_packet pkt;
		uint64_t arrival_ns;
	} flights[SLOTS];
	uint64_t head, tail;
};

struct scenario {
	unsigned int senders;
	enum rp_verb verb;
	double gbps; /* of the port, and of each sender's link */
	uint64_t delay_ns;
	uint64_t stagger_ns; /* between the starts of two senders */
	double least_rate;
	bool marks_all;
	uint64_t seed;
};

static struct {
	struct scenario is;
	uint64_t now_ns, random;
	struct rp_requester requesters[SENDERS_MAX];
	struct rp_responder responders[SENDERS_MAX];
	uint64_t link_free_ns[SENDERS_MAX];
	uint64_t port_free_ns;
	struct pipe there, back;
	double queued_bytes, arrivals; /* summed over the packets that came to the port */
} net;

static uint64_t wire_ns(const struct rp_packet *pkt)
{
	return (uint64_t)((pkt->payload_bytes + 78) * 8 / net.is.gbps);
}

static void put(struct pipe *pipe, const struct rp_packet *pkt, uint64_t leaves_ns)
{
	assert_true(pipe->tail - pipe->head < SLOTS);
	pipe->flights[pipe->tail++ % SLOTS] = (struct flight){ *pkt, leaves_ns + net.is.delay_ns };
}

static const struct rp_packet *take(struct pipe *pipe)
{
	if (pipe->head == pipe->tail || pipe->flights[pipe->head % SLOTS].arrival_ns > net.now_ns)
		return NULL;
	return &pipe->flights[pipe->head++ % SLOTS].pkt;
}

static void pass_port(struct pipe *pipe, struct rp_packet *pkt)
{
	double queued = (double)rp_excess(net.port_free_ns, net.now_ns) * net.is.gbps / 8;
	double share = MARK_SHARE * (queued - MARK_FROM_BYTES) / (MARK_ALL_BYTES - MARK_FROM_BYTES);

	if (net.is.marks_all || queued > MARK_ALL_BYTES ||
	    rp_random_chance(&net.random, fmax(share, 0)))
		pkt->ip.ecn = RP_ECN_CE;
	net.queued_bytes += queued;
	net.arrivals++;
	net.port_free_ns = rp_max(net.port_free_ns, net.now_ns) + wire_ns(pkt);
	put(pipe, pkt, net.port_free_ns);
}

static void send_from(unsigned int i)
{
	static const uint8_t zeros[PMTU];
	struct rp_requester *rq = &net.requesters[i];
	struct rp_request request;
	struct rp_packet pkt;

	if (net.now_ns < net.link_free_ns[i] || !rp_requester_next(rq, net.now_ns, &request, 1))
		return;
	rp_requester_packet(rq, &request, &pkt);
	pkt.payload = zeros;
	net.link_free_ns[i] = rp_max(net.link_free_ns[i], net.now_ns - TICK_NS) + wire_ns(&pkt);
	if (net.is.verb == RP_VERB_READ)
		put(&net.there, &pkt, net.now_ns);
	else
		pass_port(&net.there, &pkt);
}

static void respond(const struct rp_packet *request)
{
	struct rp_responder *rs = &net.responders[request->bth.dqpn];
	struct rp_packet pkt;

	if (request->ip.ecn == RP_ECN_CE) {
		rp_qp_cnp(&rs->qp, &pkt);
		put(&net.back, &pkt, net.now_ns);
	}
	rp_responder_receive(rs, request);
	while (rp_responder_has_reply(rs)) {
		rp_responder_reply(rs, &pkt);
		if (net.is.verb == RP_VERB_READ)
			pass_port(&net.back, &pkt);
		else
			put(&net.back, &pkt, net.now_ns);
	}
}

static void start(struct scenario scenario)
{
	static uint8_t memory[4 * PMTU];
	const struct rp_work work = {
		.verb = scenario.verb,
		.message_bytes = sizeof(memory),
		.depth = 128,
		.window = 512,
		.timeout_ns = 67 * RP_MS,
		.retry_count = 7,
		.least_rate = scenario.least_rate,
	};

	memset(&net, 0, sizeof(net));
	net.is = scenario;
	net.random = scenario.seed;
	net.now_ns = RP_SECOND;
	for (unsigned int i = 0; i < scenario.senders; i++) {
		struct rp_qp qp = test_qp(0, PMTU);

		qp.local_qpn = i;
		qp.remote_qpn = i;
		qp.max_reads = 16;
		rp_requester_init(&net.requesters[i], &qp, &work);
		rp_requester_post(&net.requesters[i], UINT32_MAX);
		rp_responder_init(&net.responders[i], &qp, memory, sizeof(memory));
		net.link_free_ns[i] = net.now_ns + i * scenario.stagger_ns;
	}
}

struct shares {
	double least_gbps, most_gbps, total_gbps; /* of payload */
	double queued_bytes;			  /* the mean */
};

static struct shares run_for(uint64_t ns)
{
	struct shares shares = { .least_gbps = INFINITY };
	uint64_t before[SENDERS_MAX] = { 0 };
	const struct rp_packet *pkt;

	net.queued_bytes = 0;
	net.arrivals = 0;
	for (unsigned int i = 0; i < net.is.senders; i++)
		before[i] = net.requesters[i].acked;
	for (uint64_t end = net.now_ns + ns; net.now_ns < end; net.now_ns += TICK_NS) {
		for (unsigned int i = 0; i < net.is.senders; i++)
			send_from(i);
		while ((pkt = take(&net.there)))
			respond(pkt);
		while ((pkt = take(&net.back)))
			rp_requester_receive(&net.requesters[pkt->bth.dqpn], pkt, net.now_ns);
	}
	for (unsigned int i = 0; i < net.is.senders; i++) {
		double gbps = rp_ratio((net.requesters[i].acked - before[i]) * PMTU * 8, ns);

		assert_int_equal(net.requesters[i].status, RP_RC_OK);
		shares.least_gbps = fmin(shares.least_gbps, gbps);
		shares.most_gbps = fmax(shares.most_gbps, gbps);
		shares.total_gbps += gbps;
	}
	shares.queued_bytes = net.queued_bytes / net.arrivals;
	return shares;
}

static struct scenario usual(unsigned int senders)
{
	return (struct scenario){ .senders = senders,
				  .verb = RP_VERB_WRITE,
				  .gbps = 40,
				  .delay_ns = 2 * RP_US,
				  .stagger_ns = 5 * RP_MS,
				  .least_rate = LEAST_RATE,
				  .seed = 1 };
}

/* Each sender starts while the earlier ones fill the port. The window alone would queue 2 MB each.
 */
static void assert_fair(struct scenario scenario)
{
	double fair_gbps;
	struct shares shares;

	start(scenario);
	run_for(scenario.senders * scenario.stagger_ns + 100 * RP_MS);
	shares = run_for(300 * RP_MS);
	fair_gbps = shares.total_gbps / scenario.senders;
	print_message(
		"%u senders, %g Gb/s: shares of %.3f to %.3f, %.1f Gb/s in all, %.0f KB queued\n",
		scenario.senders, scenario.gbps, shares.least_gbps / fair_gbps,
		shares.most_gbps / fair_gbps, shares.total_gbps, shares.queued_bytes / 1e3);
	assert_true(shares.least_gbps > 0.9 * fair_gbps);
	assert_true(shares.most_gbps < 1.1 * fair_gbps);
	assert_true(shares.total_gbps > 0.85 * scenario.gbps);
	assert_true(shares.queued_bytes < 1.25 * MARK_ALL_BYTES);
}

TEST(two_and_eight_senders_get_fair_shares)
{
	static const double speeds[] = { 25, 100 };
	const double *gbps;

	RP_FOR_EACH(gbps, speeds) {
		for (unsigned int senders = 2; senders <= SENDERS_MAX; senders *= 4) {
			struct scenario scenario = usual(senders);

			scenario.gbps = *gbps;
			assert_fair(scenario);
		}
	}
}

TEST(readers_slow_down_for_marked_responses)
{
	struct scenario scenario = usual(4);

	scenario.verb = RP_VERB_READ;
	assert_fair(scenario);
}

TEST(without_dcqcn_the_queue_holds_every_window)
{
	struct scenario scenario = usual(2);

	scenario.least_rate = 0;
	start(scenario);
	run_for(20 * RP_MS);
	assert_true(run_for(10 * RP_MS).queued_bytes > 3e6);
	assert_int_equal(net.requesters[0].counters.rate_cuts, 0);
	assert_true(net.requesters[0].counters.cnps > 1000);
}

TEST(endless_marks_leave_the_least_rate_and_then_it_recovers)
{
	struct scenario scenario = usual(1);

	start(scenario);
	assert_true(run_for(5 * RP_MS).total_gbps > 38);
	assert_int_equal(net.requesters[0].counters.rate_cuts, 0);
	net.is.marks_all = true;
	run_for(100 * RP_MS);
	assert_true(run_for(100 * RP_MS).total_gbps < 0.02);
	assert_true(net.requesters[0].counters.lowest_rate == LEAST_RATE);
	net.is.marks_all = false;
	run_for(200 * RP_MS);
	assert_true(run_for(5 * RP_MS).total_gbps > 38);
	assert_false(rp_dcqcn_has_limit(&net.requesters[0].dcqcn));
}

TEST(the_first_cut_halves_the_rate_at_which_it_was_sending)
{
	struct rp_dcqcn dcqcn = rp_dcqcn_start(LEAST_RATE);
	uint64_t now = RP_SECOND;

	for (int i = 0; i < 2500; i++, now += RP_US)
		rp_dcqcn_count(&dcqcn, now, 1000);
	assert_true(rp_dcqcn_notify(&dcqcn, now));
	assert_true(fabs(dcqcn.rate - 0.5) < 0.001);
	assert_false(rp_dcqcn_notify(&dcqcn, now + RP_CNP_INTERVAL_NS - 1));
	assert_true(rp_dcqcn_advance(&dcqcn, now + RP_CNP_INTERVAL_NS));
	assert_true(fabs(dcqcn.rate - 0.25) < 0.001);
}

/* A READ of 8 MiB at a low rate takes far longer than all retries. */
TEST(a_resend_that_is_kept_back_does_not_time_out)
{
	const struct rp_work work = { .verb = RP_VERB_READ,
				      .message_bytes = 8u << 20,
				      .depth = 1,
				      .window = 512,
				      .timeout_ns = 100 * RP_US,
				      .retry_count = 7,
				      .least_rate = LEAST_RATE };
	struct rp_qp qp = test_qp(0, PMTU);
	struct rp_request request;
	struct rp_requester rq;
	struct rp_packet cnp;
	uint64_t now = RP_SECOND;

	rp_requester_init(&rq, &qp, &work);
	rp_requester_post(&rq, 1);
	rp_qp_cnp(&qp, &cnp);
	rp_requester_receive(&rq, &cnp, now);
	assert_int_equal(rp_requester_next(&rq, now, &request, 1), 1);
	while (now < 20 * RP_SECOND && !rp_requester_next(&rq, now, &request, 1))
		now += 100 * RP_US;
	assert_int_equal(rq.status, RP_RC_OK);
	assert_int_equal(rq.counters.resends, 1);
	assert_true(now > RP_SECOND + 10 * RP_MS);
}

RUN_TESTS(CASE(two_and_eight_senders_get_fair_shares), CASE(readers_slow_down_for_marked_responses),
	  CASE(without_dcqcn_the_queue_holds_every_window),
	  CASE(endless_marks_leave_the_least_rate_and_then_it_recovers),
	  CASE(the_first_cut_halves_the_rate_at_which_it_was_sending),
	  CASE(a_resend_that_is_kept_back_does_not_time_out))
