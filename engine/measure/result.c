#include "measure/result.h"

#include <math.h>

void rp_result_add(struct rp_result *sum, const struct rp_result *more)
{
	bool first = !sum->sent && !sum->received.set;

	sum->bytes = more->bytes;
	sum->has_ended_early |= more->has_ended_early;
	sum->sent += more->sent;
	sum->received.set = more->received.set && (first || sum->received.set);
	sum->received.value += more->received.value;
	sum->elapsed_ns = rp_max(sum->elapsed_ns, more->elapsed_ns);
	sum->tx_frames += more->tx_frames;
	sum->tx_bytes += more->tx_bytes;
	sum->rx_frames += more->rx_frames;
	sum->rx_bytes += more->rx_bytes;
	sum->payload_bytes += more->payload_bytes;
	sum->reverse_received += more->reverse_received;
	sum->reverse_payload_bytes += more->reverse_payload_bytes;
	sum->reverse_is_counted |= more->reverse_is_counted;
	rp_series_add(&sum->series, more->series);
	sum->rx_dropped += more->rx_dropped;
	sum->preemptions += more->preemptions;
	sum->waited_ns = rp_max(sum->waited_ns, more->waited_ns);
	sum->roce = more->roce;
	rp_rc_counters_add(&sum->rc, &more->rc);
	sum->tallied = more->tallied && (first || sum->tallied);
	sum->lost_forward += more->lost_forward;
	sum->lost_reverse += more->lost_reverse;
	sum->drained_ns = rp_max(sum->drained_ns, more->drained_ns);
	sum->late += more->late;
	sum->duplicated += more->duplicated;
	sum->reordered += more->reordered;
	sum->peer_rx_dropped += more->peer_rx_dropped;
}

double rp_result_loss_share(const struct rp_result *result)
{
	uint64_t lost = rp_result_lost(result);
	double share;

	if (result->reverse_is_counted)
		lost += result->lost_reverse;
	share = rp_ratio(lost, result->sent);
	if (!result->rc.resends)
		return share;
	return fmax(share, rp_ratio(result->rc.resends, result->rc.packets));
}
