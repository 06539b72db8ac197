/* The results of bw. */
#include <inttypes.h>

#include "render/json.h"
#include "render/results.h"

static double mpps(const struct rp_result *result, uint64_t count)
{
	return rp_result_per_second(result, count) / 1e6;
}

static double gbps(const struct rp_result *result, uint64_t bytes)
{
	return rp_result_per_second(result, bytes) * 8 / 1e9;
}

static void print_heading(bool has_resends)
{
	printf("%52s%-19s%-19s%s\n", "", "       offered", "      received", " goodput");
	printf("%8s %12s %12s %8s %8s%10s %8s%10s %8s %8s", "bytes", "sent", "received", "lost",
	       "seconds", "Mpps", "Gb/s", "Mpps", "Gb/s", "Gb/s");
	if (has_resends)
		printf(" %8s", "resends");
	putchar('\n');
}

/* Rates count raw frames with their FCS, and RoCE messages without their headers. */
static void print_rate(const struct rp_result *result, uint64_t count)
{
	printf(" %9.4f %8.3f", mpps(result, count), gbps(result, count * result->bytes));
}

static void print_delivery(const struct rp_result *result, struct rp_maybe count,
			   uint64_t payload_bytes)
{
	if (!count.set) {
		printf(" %9s %8s %8s", "-", "-", "-");
		return;
	}
	print_rate(result, count.value);
	printf(" %8.3f", gbps(result, payload_bytes));
}

static void print_reverse_row(const struct rp_result *result)
{
	struct rp_maybe received = { result->reverse_is_counted, result->reverse_received };
	struct rp_phrase count = rp_phrase("-");

	if (received.set)
		count = rp_phrase("%" PRIu64, received.value);
	printf("%8s %12s %12s %36s", "back", "", count.s, "");
	print_delivery(result, received, result->reverse_payload_bytes);
	putchar('\n');
}

static void print_row(const struct results *all, const struct rp_result *result)
{
	/* Lines for each second may stand between two rows. */
	if (!all->count || result->elapsed_ns >= RP_SECOND)
		print_heading(result->roce);
	printf("%8u %12" PRIu64, result->bytes, result->sent);
	if (result->received.set)
		printf(" %12" PRIu64 " %8" PRIu64, result->received.value, rp_result_lost(result));
	else
		printf(" %12s %8s", "-", "-");
	printf(" %8.*f", result->elapsed_ns < RP_SECOND ? 6 : 2,
	       rp_ratio(result->elapsed_ns, RP_SECOND));
	print_rate(result, result->sent);
	print_delivery(result, result->received, result->payload_bytes);
	if (result->roce)
		printf(" %8" PRIu64, result->rc.resends);
	putchar('\n');
	if (all->opt->run.both_ways && !all->opt->address.serving)
		print_reverse_row(result);
}

void bw_add_json(json_t *object, const struct rp_result *result)
{
	uint64_t received = result->received.value;
	const struct rate {
		const char *key;
		double value;
		bool unknown;
	} * rate, rates[] = {
		{ "tx_mpps", mpps(result, result->tx_frames), false },
		{ "tx_gbps", gbps(result, result->tx_bytes), false },
		{ "rx_mpps", mpps(result, result->rx_frames), false },
		{ "rx_gbps", gbps(result, result->rx_bytes), false },
		{ "offered_mpps", mpps(result, result->sent), false },
		{ "offered_gbps", gbps(result, result->sent * result->bytes), false },
		{ "received_mpps", mpps(result, received), !result->received.set },
		{ "received_gbps", gbps(result, received * result->bytes), !result->received.set },
		{ "goodput_gbps", gbps(result, result->payload_bytes), !result->received.set },
		{ "reverse_goodput_gbps", gbps(result, result->reverse_payload_bytes),
		  !result->reverse_is_counted },
	};

	RP_FOR_EACH(rate, rates)
		json_object_set_new(object, rate->key,
				    rate->unknown ? json_null() : json_real(rate->value));
	json_object_set_new(object, "reverse_received", json_count(result->reverse_received));
	json_object_set_new(object, "rate_over_time", rate_over_time_json(result));
}

const struct view bw_view = { .row = print_row, .end = totals_print };
