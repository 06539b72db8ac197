#include "peer/raw_client.h"

#include "base/stop.h"
#include "host/process.h"
#include "port/queue.h"
#include "wire/field.h"

#define QUESTION_INTERVAL_NS   (20 * RP_MS)
#define AFTER_STOP_PATIENCE_NS (200 * RP_MS)
#define INTRODUCTION_NS	       (300 * RP_MS)
#define FINAL_QUESTION	       0

uint32_t rp_raw_new_run(void)
{
	return ((uint32_t)rp_process_entropy() | (RP_RUN_LANE_MASK + 1)) & ~RP_RUN_LANE_MASK;
}

void rp_raw_client_begin(struct rp_raw_client *client, uint32_t frame_bytes, uint32_t run)
{
	client->stamp_at = rp_raw_template(&client->flow, frame_bytes, &client->frame);
	client->run = run;
	if (run != RP_RUN_UNCOUNTED)
		client->run |= client->via->queue->index;
	client->echoes = (struct rp_sequence){ 0 };
	client->unstamped = client->elapsed_ns = 0;
	client->tallied = false;
	client->patience_ns = RP_RAW_TALLY_PATIENCE_NS;
}

void rp_raw_client_fill(const struct rp_raw_client *client, struct rp_burst *burst, uint64_t first,
			uint32_t reply_every)
{
	struct rp_stamp stamp = { reply_every ? RP_STAMP_PROBE : RP_STAMP_DATA, client->run,
				  (uint32_t)first };
	uint32_t stamp_at = client->stamp_at, count = burst->count;

	for (unsigned int i = 0; i < count; i++, stamp.sequence++) {
		uint8_t *frame = rp_burst_fill(burst, i, &client->frame);

		if (rp_unlikely(reply_every > 1))
			stamp.kind = (first + i + 1) % reply_every ? RP_STAMP_DATA : RP_STAMP_PROBE;
		if (stamp_at)
			rp_stamp_write(frame + stamp_at, stamp);
	}
	for (unsigned int i = 0; rp_raw_headers_varies(&client->flow) && i < count; i++)
		rp_raw_vary(&client->flow, first + i, rp_burst_frame(burst, i));
}

uint32_t rp_raw_client_control_bytes(const struct rp_raw_client *client)
{
	return rp_headers_bytes(client->flow.headers.headers) + RP_TALLY_BYTES;
}

static enum rp_raw_arrival sort_stamped(struct rp_raw_client *client, const struct rp_packet *pkt,
					struct rp_stamp stamp)
{
	bool current = stamp.run == client->run;

	if (stamp.kind == RP_STAMP_TALLY) {
		client->peer_counts = true;
		client->tallies++;
		if (current && rp_tally_read(pkt, &client->tally)) {
			client->tallied = true;
			client->tally_number = stamp.sequence;
		}
	} else if (stamp.kind == RP_STAMP_ECHO && current) {
		client->peer_counts = true;
		if (rp_sequence_take(&client->echoes, stamp.sequence))
			return RP_RAW_ECHO;
	}
	return RP_RAW_OTHER;
}

enum rp_raw_arrival rp_raw_client_sort(struct rp_raw_client *client, struct rp_burst *burst,
				       unsigned int i, uint32_t *sequence)
{
	const uint8_t *frame = rp_burst_frame(burst, i);
	struct rp_stamp stamp;
	struct rp_packet pkt;
	enum rp_parse_result parsed = rp_frame_parse(frame, rp_burst_bytes(burst, i), &pkt);
	bool ours = rp_raw_is_for(&client->flow, &pkt);

	if (ours && client->stamp_at && rp_stamp_read(&pkt, &stamp)) {
		if (rp_iface_hand_over(client->via, rp_run_lane(stamp.run), burst, i))
			return RP_RAW_OTHER;
		*sequence = stamp.sequence;
		return sort_stamped(client, &pkt, stamp);
	}
	if (ours && !client->peer_counts &&
	    rp_raw_answers(&client->flow, client->frame.bytes, &pkt)) {
		client->unstamped++;
		return RP_RAW_UNSTAMPED;
	}
	if (!parsed)
		rp_iface_sort(client->via, frame, &pkt);
	return RP_RAW_OTHER;
}

void rp_raw_client_poll(struct rp_raw_client *client)
{
	struct rp_burst burst;
	uint32_t sequence;

	rp_queue_receive(client->via->queue, &burst);
	for (unsigned int i = 0; i < burst.count; i++)
		rp_raw_client_sort(client, &burst, i, &sequence);
	rp_burst_free(&burst);
}

static void send_question(struct rp_raw_client *client, enum rp_stamp_kind kind, uint32_t number,
			  uint64_t sent)
{
	struct rp_tally ours = {
		.target = client->flow.headers.eth.dst,
		.frame_bytes = (uint16_t)client->frame.bytes,
		.received = sent,
		.elapsed_ns = client->elapsed_ns,
	};
	uint8_t payload[RP_TALLY_BYTES];
	struct rp_packet pkt;

	rp_tally_write(payload, (struct rp_stamp){ kind, client->run, number }, &ours);
	rp_raw_packet(&client->flow, rp_raw_client_control_bytes(client), &pkt);
	pkt.payload = payload;
	/* perftest counts every frame to its MAC, so an unknown server is asked by broadcast. */
	if (!client->peer_counts && !client->asks_directly)
		pkt.eth.dst = RP_MAC_BROADCAST;
	rp_queue_send_packet(client->via->queue, &pkt);
}

void rp_raw_client_ask(struct rp_raw_client *client, uint32_t number, uint64_t sent)
{
	if (client->peer_counts)
		send_question(client, RP_STAMP_ASK, number, sent);
}

/* Repeats a question until it draws a tally. */
static bool ask_until_tallied(struct rp_raw_client *client, enum rp_stamp_kind kind, uint64_t sent,
			      uint64_t patience_ns)
{
	uint64_t now = rp_now(), deadline = now + patience_ns, next_question = now;

	for (client->tallied = false; client->stamp_at && now < deadline; now = rp_now()) {
		if (rp_stop_requested())
			deadline = rp_min(deadline, now + AFTER_STOP_PATIENCE_NS);
		if (now >= next_question) {
			client->via->queue->yields |= rp_core_is_contested();
			send_question(client, kind, FINAL_QUESTION, sent);
			next_question = now + QUESTION_INTERVAL_NS;
		}
		rp_raw_client_poll(client);
		if (client->tallied && client->tally_number == FINAL_QUESTION)
			return true;
	}
	return false;
}

bool rp_raw_client_greet(struct rp_raw_client *client, uint64_t wait_ns)
{
	if (client->peer_counts)
		return true;
	return ask_until_tallied(client, RP_STAMP_ASK, 0, wait_ns);
}

bool rp_raw_client_tally(struct rp_raw_client *client, uint64_t sent)
{
	uint64_t deadline = rp_now() + INTRODUCTION_NS;

	/* Behind a router, the server knows of us only through the run itself. */
	while (!client->peer_counts && (client->flow.headers.headers & RP_IP_HEADERS) &&
	       rp_now() < deadline)
		rp_raw_client_poll(client);
	if (!client->peer_counts)
		return false;
	return ask_until_tallied(client, RP_STAMP_ASK, sent, client->patience_ns);
}

uint32_t rp_raw_client_try_small(struct rp_raw_client *client, uint32_t count)
{
	uint64_t deadline = rp_now() + RP_RAW_TALLY_PATIENCE_NS;

	client->run = RP_RUN_UNCOUNTED;
	client->tallies = 0;
	for (uint32_t i = 0; i < count; i++)
		send_question(client, RP_STAMP_ASK, FINAL_QUESTION, 0);
	while (client->tallies < count && rp_now() < deadline && !rp_stop_requested())
		rp_raw_client_poll(client);
	return (uint32_t)rp_min(client->tallies, count);
}

void rp_raw_client_leave(struct rp_raw_client *client)
{
	client->run = RP_RUN_UNCOUNTED;
	if (client->peer_counts)
		ask_until_tallied(client, RP_STAMP_BYE, 0, AFTER_STOP_PATIENCE_NS);
}
