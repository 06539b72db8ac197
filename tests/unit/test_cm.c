/* The two roles of the connection manager, against each other and against silence. */
#include "base/random.h"
#include "rc/cm.h"
#include "unit.h"
#include "wire/build.h"
#include "wire/offer.h"
#include "wire/parse.h"

#define TICK_NS (10 * RP_MS)
#define TICKS	2000

static struct rp_cm client, server;
static uint64_t now;

/* As the other end gets it. */
static struct rp_cm_message over_the_wire(const struct rp_cm_message *sent)
{
	struct rp_path path = test_qp(0, 1024).path;
	uint8_t mad[RP_MAD_BYTES], frame[400];
	struct rp_cm_message got;
	struct rp_packet pkt;
	uint32_t bytes;

	rp_cm_packet(&path, sent, mad, &pkt);
	bytes = rp_frame_build(&pkt, frame, sizeof(frame));
	rp_frame_parse(frame, bytes, &pkt);
	assert_true(rp_cm_read(&pkt, &got));
	return got;
}

static void dial(void)
{
	struct rp_path path = test_qp(0, 1024).path;
	struct rp_cm_message request = rp_cm_request(&path, 7174, 1024);

	request.transaction = 0x1122334455667788;
	request.local_id = 0xc1;
	request.guid = 0xabc;
	request.qpn = 0x123456;
	request.psn = 0xfffffe;
	rp_cm_connect(&client, &request);
	server = (struct rp_cm){ 0 };
	now = 0;
}

static void deliver(struct rp_cm *to, const struct rp_cm_message *sent)
{
	struct rp_cm_message got = over_the_wire(sent), reply = rp_cm_answer(&got, RP_CM_REP);

	if (rp_cm_receive(to, &got, now) || to->state != RP_CM_IDLE || got.kind != RP_CM_REQ)
		return;
	reply.local_id = 0x5e;
	reply.qpn = 0x654321;
	rp_cm_accept(to, &got, &reply);
}

static void converse(uint64_t seed, uint64_t loss_percent)
{
	struct rp_cm_message message;

	for (int i = 0; i < TICKS; i++, now += TICK_NS) {
		while (rp_cm_next(&client, now, &message))
			if (rp_random(&seed) % 100 >= loss_percent)
				deliver(&server, &message);
		while (rp_cm_next(&server, now, &message))
			if (rp_random(&seed) % 100 >= loss_percent)
				deliver(&client, &message);
	}
}

TEST(it_connects_and_disconnects_through_loss)
{
	for (uint64_t seed = 1; seed <= 200; seed++) {
		struct rp_cm *closer = seed % 2 ? &client : &server;

		dial();
		converse(seed, 20);
		assert_int_equal(client.state, RP_CM_CONNECTED);
		assert_int_equal(server.state, RP_CM_CONNECTED);
		assert_int_equal(client.remote_qpn, 0x654321);
		assert_int_equal(server.remote_qpn, 0x123456);
		assert_int_equal(server.theirs.psn, 0xfffffe);
		assert_int_equal(rp_cm_pmtu(&server.theirs), 1024);
		assert_true(rp_cm_is_for_port(&server.theirs, 7174));

		rp_cm_close(closer);
		converse(~seed, 20);
		assert_int_equal(client.state, RP_CM_CLOSED);
		assert_int_equal(server.state, RP_CM_CLOSED);
		assert_int_equal(client.hung_up, closer == &server);
		assert_int_equal(server.hung_up, closer == &client);
	}
}

/* Only the client's messages arrive. Returns when it gave up. */
static uint64_t go_unheard(void)
{
	struct rp_cm_message message;

	for (int i = 0; i < TICKS && rp_cm_is_waiting(&client); i++, now += TICK_NS)
		while (rp_cm_next(&client, now, &message))
			deliver(&server, &message);
	assert_int_equal(client.state, RP_CM_UNANSWERED);
	return now;
}

TEST(giving_up_withdraws_the_request)
{
	dial();
	assert_in_range(go_unheard(), 3 * RP_SECOND, 4 * RP_SECOND);
	assert_int_equal(server.state, RP_CM_REJECTED);
}

TEST(an_mra_buys_time_once)
{
	struct rp_cm_message wait;

	dial();
	wait = rp_cm_answer(&client.ours, RP_CM_MRA);
	wait.cm_timeout = 24;
	deliver(&client, &wait);
	deliver(&client, &wait);
	assert_in_range(go_unheard(), 10 * RP_SECOND, 12 * RP_SECOND);
}

TEST(a_rejection_counts_only_for_its_own_connection)
{
	struct rp_cm_message reject;

	dial();
	assert_true(rp_cm_turn_away(&client.ours, &reject));
	reject.remote_id++;
	deliver(&client, &reject);
	assert_int_equal(client.state, RP_CM_CONNECTING);
	reject.remote_id--;
	deliver(&client, &reject);
	assert_int_equal(client.state, RP_CM_REJECTED);
	assert_int_equal(client.theirs.reason, RP_REJ_NO_LISTENER);
	assert_false(rp_cm_turn_away(&client.theirs, &reject));
}

TEST(an_offer_is_read_back_and_its_counts_saturate)
{
	struct rp_offer offer = { .rkey = 7,
				  .addr = UINT64_MAX - 1,
				  .arrivals = { .packets = UINT64_MAX, .dscp = 46, .ecn = 3 } };
	uint8_t data[RP_CM_PRIVATE_BYTES];

	rp_offer_write(&offer, data);
	assert_false(rp_offer_read(data, sizeof(data) - 1, &offer));
	assert_true(rp_offer_read(data, sizeof(data), &offer));
	assert_int_equal(offer.rkey, 7);
	assert_int_equal(offer.addr, UINT64_MAX - 1);
	assert_int_equal(offer.arrivals.packets, UINT32_MAX);
	assert_int_equal(offer.arrivals.dscp, 46);
	assert_int_equal(offer.arrivals.ecn, 3);
	data[0]++;
	assert_false(rp_offer_read(data, sizeof(data), &offer));
}

RUN_TESTS(CASE(it_connects_and_disconnects_through_loss), CASE(giving_up_withdraws_the_request),
	  CASE(an_mra_buys_time_once), CASE(a_rejection_counts_only_for_its_own_connection),
	  CASE(an_offer_is_read_back_and_its_counts_saturate))
