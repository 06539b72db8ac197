#include <inttypes.h>

#include "render/results.h"
#include "render/text.h"

static void print_roce(const struct rp_rc_counters *rc)
{
	text_line(stdout, "Packets",
		  "%" PRIu64 " sent, %" PRIu64 " of them resends; %" PRIu64 " timeouts",
		  rc->packets, rc->resends, rc->timeouts);
	text_answers(stdout, "Answers", rc->answers, rc->cnps);
	if (rc->read_responses)
		text_line(stdout, "Responses", "%" PRIu64 " READ responses, with %" PRIu64 " gaps",
			  rc->read_responses, rc->read_gaps);
}

static void print_loss(const char *label, uint64_t lost, uint64_t ring_drops, const char *whose)
{
	uint64_t in_ring = rp_min(lost, ring_drops);

	if (lost)
		text_line(stdout, label, "%" PRIu64 " on the link, %" PRIu64 " in %s receive ring",
			  lost - in_ring, in_ring, whose);
}

void totals_print(const struct results *all)
{
	const struct rp_result *total = &all->total;

	putchar('\n');
	if (total->roce) {
		print_roce(&total->rc);
		congestion_print(all);
	} else if (total->tallied) {
		text_line(stdout, "Frames",
			  "%" PRIu64 " lost on the way there and %" PRIu64
			  " on the way back, %" PRIu64 " late, %" PRIu64 " duplicated, %" PRIu64
			  " reordered",
			  total->lost_forward, total->lost_reverse, total->late, total->duplicated,
			  total->reordered);
		if (all->opt->address.serving)
			print_loss("Lost there", total->lost_forward, total->rx_dropped, "our own");
		else
			print_loss("Lost there", total->lost_forward, total->peer_rx_dropped,
				   "the server's");
		print_loss("Lost back", total->lost_reverse, total->rx_dropped, "our own");
	} else {
		text_line(stdout, "Frames",
			  "The other end gave no count, so the direction of any loss is unknown.");
	}
	if (all->opt->command == LAT)
		clocks_print(all);
	thresholds_print(all);
}
