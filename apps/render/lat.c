/* The results of lat. */
#include <inttypes.h>
#include <math.h>

#include "render/columns.h"
#include "render/json.h"
#include "render/perftest_layout.h"
#include "render/text.h"

#define HISTOGRAM_ROWS 12
#define BAR_WIDTH      56

static const char *unit_name(const struct results *all)
{
	return all->opt->output.cycles ? "cycles" : "us";
}

static int decimals_for(double value)
{
	if (value < 10)
		return 3;
	if (value < 1000)
		return 2;
	return 0;
}

static void print_time(const struct results *all, double ns, bool known)
{
	double value = perftest_time(all->opt, ns);

	if (known)
		printf(" %7.*f", decimals_for(value), value);
	else
		printf(" %7s", "-");
}

static void print_titles(bool sweep)
{
	struct columns columns = columns_of(&(struct rp_distribution){ 0 });
	const struct column *column;

	RP_FOR_EACH(column, columns.of)
		if (column->in_sweep || !sweep)
			printf(" %7s", column->title);
}

static void print_times(const struct results *all, const struct rp_distribution *rtt, double share,
			bool sweep)
{
	struct columns columns = columns_of(rtt);
	const struct column *column;

	RP_FOR_EACH(column, columns.of)
		if (column->in_sweep || !sweep)
			print_time(all, column->ns * share, rtt->samples);
}

/* Each row is wider than the one before by the same factor, so the body and the tail both show. */
static void print_histogram(const struct results *all)
{
	const struct rp_histogram *rtt = &all->rtt;
	double factor = pow(rp_ratio(rtt->max_ns, rp_max(rtt->min_ns, 1)), 1.0 / HISTOGRAM_ROWS);
	uint64_t counts[HISTOGRAM_ROWS], tops[HISTOGRAM_ROWS], above = rtt->count, most = 0;

	for (int row = 0; row < HISTOGRAM_ROWS; row++) {
		tops[row] = (uint64_t)((double)rtt->min_ns * pow(factor, row + 1));
		if (row + 1 == HISTOGRAM_ROWS)
			tops[row] = rtt->max_ns;
		counts[row] = above - rp_histogram_above(rtt, tops[row]);
		above -= counts[row];
		most = rp_max(most, counts[row]);
	}
	printf("\nRound trips%s by their length in %s\n",
	       options_have_load(all->opt) ? " under load" : "", unit_name(all));
	for (int row = 0; row < HISTOGRAM_ROWS; row++) {
		printf("  up to");
		print_time(all, (double)tops[row], true);
		printf(" %12" PRIu64 "%s", counts[row], counts[row] ? " " : "");
		for (int mark = (int)ceil(BAR_WIDTH * rp_ratio(counts[row], most)); mark; mark--)
			putchar('#');
		putchar('\n');
	}
}

static void print_line(const struct results *all, const char *label,
		       const struct rp_distribution *times)
{
	if (!times->samples)
		return;
	printf("%-17s", label);
	print_times(all, times, 1, false);
	putchar('\n');
}

static void print_one_size(const struct results *all, const struct rp_result *result)
{
	const char *whole = "round trip", *half = "half round trip";

	if (all->opt->address.serving) {
		whole = "probe to probe";
		half = "half of that";
	}
	printf("%u bytes: %" PRIu64 " sent, %" PRIu64 " lost\n\nin %-14s", result->bytes,
	       result->sent, rp_result_lost(result), unit_name(all));
	print_titles(false);
	printf("\n%-17s", whole);
	print_times(all, &result->rtt_ns, 1, false);
	printf("\n%-17s", half);
	print_times(all, &result->rtt_ns, 0.5, false);
	putchar('\n');
	print_line(all, "NIC round trip", &result->nic.rtt_ns);
	print_line(all, "this host's share", &result->nic.host_ns);
	print_line(all, "held by the peer", &result->held_ns);
	if (result->rtt_ns.samples > 1 && result->rtt_ns.samples == all->rtt.count)
		print_histogram(all);
}

static void print_idle_and_loaded(const struct results *all, const struct rp_result *result)
{
	printf("%u bytes when idle: %" PRIu64 " sent, %" PRIu64 " lost\n", result->bytes,
	       result->idle.sent, result->idle.lost);
	if (result->load.bytes) {
		printf("%u bytes under load: %" PRIu64 " sent, %" PRIu64 " lost\n", result->bytes,
		       result->sent, rp_result_lost(result));
		text_line(stdout, "Load", "%s", load_phrase(all, result).s);
	}
	printf("\nin %-14s", unit_name(all));
	print_titles(false);
	putchar('\n');
	print_line(all, "idle round trip", &result->idle.rtt_ns);
	print_line(all, "under load", &result->rtt_ns);
	print_line(all, "NIC, idle", &result->idle.nic.rtt_ns);
	print_line(all, "NIC, under load", &result->nic.rtt_ns);
	print_line(all, "host, idle", &result->idle.nic.host_ns);
	print_line(all, "host, under load", &result->nic.host_ns);
	print_line(all, "held by the peer", &result->held_ns);
	if (all->sweeps)
		putchar('\n');
	else if (result->rtt_ns.samples > 1)
		print_histogram(all);
}

static void print_sweep_titles(const struct results *all)
{
	printf("%34s round trip in %-41s %8s", "", unit_name(all), "half");
	if (all->nic_clock_khz)
		printf(" %7s %7s %7s", "NIC", "NIC", "host");
	printf("\n%8s %12s %10s", "bytes", "sent", "lost");
	print_titles(true);
	printf(" %10s", "p50");
	if (all->nic_clock_khz)
		printf(" %7s %7s %7s", "p50", "p99", "p50");
	putchar('\n');
}

static void print_nic_columns(const struct results *all, const struct rp_nic_times *nic)
{
	print_time(all, (double)nic->rtt_ns.p50, nic->rtt_ns.samples);
	print_time(all, (double)nic->rtt_ns.p99, nic->rtt_ns.samples);
	print_time(all, (double)nic->host_ns.p50, nic->host_ns.samples);
}

static void print_row(const struct results *all, const struct rp_result *result)
{
	perftest_list_samples(all);
	if (options_have_load(all->opt) && !result->uncounted) {
		print_idle_and_loaded(all, result);
		return;
	}
	if (!all->sweeps) {
		print_one_size(all, result);
		return;
	}
	if (!all->count)
		print_sweep_titles(all);
	printf("%8u %12" PRIu64 " %10" PRIu64, result->bytes, result->sent, rp_result_lost(result));
	print_times(all, &result->rtt_ns, 1, true);
	printf("   ");
	print_time(all, (double)result->rtt_ns.p50 / 2, result->rtt_ns.samples);
	if (all->nic_clock_khz)
		print_nic_columns(all, &result->nic);
	putchar('\n');
}

void lat_add_json(json_t *object, const struct rp_result *result)
{
	json_object_set_new(object, "samples", json_count(result->rtt_ns.samples));
	json_object_set_new(object, "rtt_ns", json_times(&result->rtt_ns, false));
	json_object_set_new(object, "half_rtt_ns", json_times(&result->rtt_ns, true));
	json_object_set_new(object, "peer_held_samples", json_count(result->held_ns.samples));
	json_object_set_new(object, "peer_held_ns", json_times(&result->held_ns, false));
	clocks_add_json(object, &result->nic);
}

const struct view lat_view = { .row = print_row, .end = totals_print };
