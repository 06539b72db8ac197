#include "peer/raw_client.h"

#include "base/stop.h"
#include "host/process.h"
#include "wire/field.h"

#define CALL_INTERVAL_NS       (20 * RP_MS)
#define AFTER_STOP_PATIENCE_NS (200 * RP_MS)
#define UDP_CHECKSUM_BACK      2 /* from the payload */

void rp_raw_client_begin(struct rp_raw_client *client, uint32_t frame_bytes, bool counted)
{
	uint32_t header_bytes = rp_headers_bytes(client->flow.headers.headers);
	struct rp_packet pkt;

	rp_raw_packet(&client->flow, frame_bytes, &pkt);
	rp_template_build(&client->frame, &pkt);
	/* A stamp would spoil the checksum that UDP has over IPv6. perftest sends none either. */
	if (rp_packet_has(&pkt, RP_UDP))
		rp_store_be(client->frame.frame + header_bytes - UDP_CHECKSUM_BACK, 2, 0);
	client->stamp_at = pkt.payload_bytes >= RP_STAMP_BYTES ? header_bytes : 0;
	client->run = counted ? (uint32_t)rp_process_entropy() | 1 : RP_RUN_UNCOUNTED;
	client->echoes = (struct rp_sequence){ 0 };
	client->tallied = false;
}

uint32_t rp_raw_client_control_bytes(const struct rp_raw_client *client)
{
	return rp_headers_bytes(client->flow.headers.headers) + RP_TALLY_BYTES;
}

enum rp_raw_arrival rp_raw_client_sort(struct rp_raw_client *client, const struct rp_burst *burst,
				       unsigned int i, uint32_t *sequence)
{
	const uint8_t *frame = rp_burst_frame(burst, i);
	struct rp_stamp stamp;
	struct rp_packet pkt;
	enum rp_parse_result parsed = rp_frame_parse(frame, rp_burst_bytes(burst, i), &pkt);
	/* perftest's IPv6 frames claim a length that they do not have. */
	bool ours = (!parsed || parsed == RP_PARSE_TRUNCATED) &&
		    rp_mac_equal(&pkt.eth.dst, &client->flow.headers.eth.src);

	if (ours && rp_stamp_read(&pkt, &stamp)) {
		if (stamp.kind == RP_STAMP_TALLY) {
			client->peer_counts = client->peer_heard = true;
			if (stamp.run == client->run && rp_tally_read(&pkt, &client->tally))
				client->tallied = true;
		} else if (stamp.kind == RP_STAMP_ECHO && stamp.run == client->run) {
			client->peer_counts = client->peer_heard = true;
			*sequence = stamp.sequence;
			if (rp_sequence_take(&client->echoes, stamp.sequence))
				return RP_RAW_ECHO;
		}
	} else if (ours && !(client->peer_counts && client->stamp_at) &&
		   rp_raw_answers(&client->flow, client->frame.bytes, &pkt)) {
		client->peer_heard = true;
		return RP_RAW_UNSTAMPED;
	} else if (!parsed) {
		rp_endpoint_sort(client->ep, frame, &pkt);
	}
	return RP_RAW_OTHER;
}

unsigned int rp_raw_client_poll(struct rp_raw_client *client)
{
	unsigned int unstamped = 0;
	struct rp_burst burst;
	uint32_t sequence;

	rp_queue_receive(client->ep->queue, &burst);
	for (unsigned int i = 0; i < burst.count; i++)
		unstamped += rp_raw_client_sort(client, &burst, i, &sequence) == RP_RAW_UNSTAMPED;
	rp_burst_free(&burst);
	return unstamped;
}

/* Repeats a question until it draws a tally. */
static bool call(struct rp_raw_client *client, enum rp_stamp_kind kind, uint64_t sent,
		 uint64_t patience_ns)
{
	struct rp_tally ours = { .target = client->flow.headers.eth.dst, .received = sent };
	uint64_t now = rp_now(), deadline = now + patience_ns, next_call = now;
	uint8_t payload[RP_TALLY_BYTES];
	struct rp_packet pkt;

	rp_tally_write(payload, (struct rp_stamp){ .kind = kind, .run = client->run }, &ours);
	rp_raw_packet(&client->flow, rp_raw_client_control_bytes(client), &pkt);
	pkt.payload = payload;
	/* perftest counts every frame to its MAC, so a stranger is called by broadcast. */
	if (!client->peer_counts)
		pkt.eth.dst = RP_MAC_BROADCAST;

	for (client->tallied = false; !client->tallied && now < deadline; now = rp_now()) {
		if (rp_stop_requested())
			deadline = rp_min(deadline, now + AFTER_STOP_PATIENCE_NS);
		if (now >= next_call) {
			rp_queue_send_packet(client->ep->queue, &pkt);
			next_call = now + CALL_INTERVAL_NS;
		}
		rp_raw_client_poll(client);
	}
	return client->tallied;
}

bool rp_raw_client_greet(struct rp_raw_client *client, uint64_t wait_ns)
{
	return client->peer_counts || call(client, RP_STAMP_ASK, 0, wait_ns);
}

bool rp_raw_client_tally(struct rp_raw_client *client, uint64_t sent)
{
	return client->peer_counts && client->stamp_at &&
	       call(client, RP_STAMP_ASK, sent, RP_RAW_TALLY_PATIENCE_NS);
}

void rp_raw_client_leave(struct rp_raw_client *client)
{
	client->run = RP_RUN_UNCOUNTED;
	if (client->peer_counts)
		call(client, RP_STAMP_BYE, 0, AFTER_STOP_PATIENCE_NS);
}
