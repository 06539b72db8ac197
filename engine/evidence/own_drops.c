#include "evidence/own_drops.h"

static bool own_drops_explain_outages(const struct rp_evidence *evidence)
{
	const struct rp_outages *outages = &evidence->experiments.outages;
	const struct rp_stream_evidence *stream = &evidence->stream;
	uint64_t lost = outages->lost + rp_excess(stream->unanswered, stream->forward);

	if (!outages->count || outages->last_is_open || outages->lost_there)
		return false;
	if (rp_has_down_paths(&evidence->experiments.down_paths))
		return false;
	return stream->rx_dropped && rp_excess(lost, stream->rx_dropped) < RP_LOSS_THRESHOLD;
}

void rp_withdraw_own_outages(struct rp_evidence *evidence)
{
	struct rp_outages *outages = &evidence->experiments.outages;

	if (!own_drops_explain_outages(evidence))
		return;
	evidence->stream.sent += outages->lost;
	evidence->stream.unanswered += outages->lost;
	evidence->stream.reverse += outages->lost_back;
	*outages = (struct rp_outages){ .lost_in_stalls = outages->lost_in_stalls };
}
