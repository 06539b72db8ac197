#include "measure/raw_result.h"

#include "wire/field.h"

bool rp_raw_result_tally(struct rp_raw_client *client, struct rp_result *result)
{
	const struct rp_tally *tally = &client->tally;
	uint64_t asked_ns = rp_now();

	client->elapsed_ns = result->elapsed_ns;
	result->tallied = rp_raw_client_tally(client, result->tx_frames);
	if (!result->tallied)
		return false;
	result->drained_ns = rp_now() - asked_ns;
	result->lost_forward = rp_excess(result->tx_frames, tally->received);
	/* What happens to a frame on the way there shows in its echo too. */
	result->duplicated = rp_max(tally->duplicated, client->echoes.duplicated);
	result->reordered = rp_max(tally->reordered, client->echoes.reordered);
	result->peer_rx_dropped = tally->rx_dropped;
	return true;
}

void rp_raw_result_volume(const struct rp_raw_client *client, struct rp_result *result)
{
	uint32_t payload = client->frame.bytes - rp_headers_bytes(client->flow.headers.headers);

	result->tx_bytes = result->tx_frames * result->bytes;
	result->rx_bytes = result->rx_frames * result->bytes;
	result->reverse_payload_bytes = result->reverse_received * payload;
	result->payload_bytes = rp_or(result->received, 0) * payload;
}
