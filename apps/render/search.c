/* The results of bw --search. */
#include "render/columns.h"
#include "render/json.h"
#include "render/results.h"
#include "render/text.h"

static const char *const kind_names[] = {
	[RP_TRIAL_FIRST] = "first", [RP_TRIAL_SHORT] = "short",	    [RP_TRIAL_DRAIN] = "drain",
	[RP_TRIAL_LONG] = "long",   [RP_TRIAL_CONTROL] = "control",
};

static const char *const limit_names[] = {
	[RP_LIMIT_NETWORK] = "network",
	[RP_LIMIT_SENDER] = "sender",
	[RP_LIMIT_RECEIVER] = "receiver",
};

static double gbps(double per_second, uint32_t bytes)
{
	return per_second * bytes * 8 / 1e9;
}

void search_print_trial(FILE *out, const struct rp_search *search, uint32_t bytes,
			const struct rp_rate_trial *trial)
{
	struct rp_phrase outcome = rp_phrase("nothing lost"), asked = rp_phrase("full speed");

	if (trial->loss > 0)
		outcome = rp_phrase("%.3g%% %s", 100 * trial->loss,
				    rp_trial_has_passed(search, trial) ? "lost, which passes"
								       : "lost");
	if (trial->has_filled_queue)
		outcome = rp_phrase("a queue kept growing");
	if (trial->rate > 0)
		asked = rp_phrase("%.6f Mpps", trial->rate / 1e6);
	fprintf(out, "%5u bytes  %-7s  at %15s  sent %10.6f Mpps in %5.2f s  %s\n", bytes,
		kind_names[trial->kind], asked.s, trial->offered / 1e6,
		rp_ratio(trial->elapsed_ns, RP_SECOND), outcome.s);
	fflush(out);
}

static const char *explanation_of(const struct rp_search *search, const struct rp_result *result)
{
	bool lost_above = search->has_lost_above;

	if (search->limit == RP_LIMIT_RECEIVER && lost_above)
		return "The receiver. At a higher rate, its port drops frames for lack of room. "
		       "Give "
		       "it more cores, or an isolated one.";
	if (search->limit == RP_LIMIT_RECEIVER)
		return "The receiver. It loses nothing, but takes frames no faster. Give it more "
		       "cores.";
	if (search->limit == RP_LIMIT_NETWORK && lost_above)
		return "The network. At a higher rate, frames are lost or pile up between the two "
		       "ports.";
	if (search->limit == RP_LIMIT_NETWORK && result->rc.rate_cuts)
		return "The network. It loses nothing, because its marks make DCQCN slow down.";
	if (search->limit == RP_LIMIT_NETWORK && result->roce)
		return "The network. It loses nothing, but the answers come no faster. On a long "
		       "path, "
		       "raise -t and --window.";
	if (search->limit == RP_LIMIT_NETWORK)
		return "The network. It loses nothing, but our port takes no more. Its link is "
		       "full or "
		       "paused.";
	if (lost_above)
		return "The sender. At a higher rate, our own port drops frames.";
	if (search->most_rate > 0 && rp_search_result(search)->offered > 0.9 * search->most_rate)
		return "The sender, which keeps to --rate_limit. The network may carry more.";
	return "The sender, which can send no faster. The network may carry more. Use -q to send "
	       "from more cores.";
}

static struct rp_phrase time_of(const struct rp_distribution *rtt, uint64_t ns)
{
	return rtt->samples ? rp_phrase_time(ns) : rp_phrase("-");
}

static void print_row(const struct results *all, const struct rp_result *result)
{
	const struct rp_rate_trial *found = rp_search_result(&all->search);
	const struct rp_distribution *rtt = &result->rtt_ns;

	putchar('\n');
	if (!found) {
		text_line(stdout, "Lossless", "No rate was confirmed for %u bytes.", result->bytes);
		return;
	}
	text_line(stdout, "Lossless", "%.6g Mpps, or %.4g Gb/s, with %u bytes",
		  found->offered / 1e6, gbps(found->offered, result->bytes), result->bytes);
	if (rtt->samples)
		text_line(stdout, "Latency",
			  "At that rate, the round trip has p50 %s, p99 %s and max %s.",
			  rp_phrase_time(rtt->p50).s, rp_phrase_time(rtt->p99).s,
			  rp_phrase_time(rtt->max).s);
	text_line(stdout, "Limit", "%s", explanation_of(&all->search, result));
	if (all->sweeps)
		putchar('\n');
}

static void print_table(const struct results *all)
{
	printf("%8s %23s %32s\n%8s %12s %10s %10s %10s %10s  %s\n", "", "lossless", "round trip",
	       "bytes", "Mpps", "Gb/s", "p50", "p99", "max", "limit");
	for (uint64_t i = 0; i < rp_min(all->count, RESULTS_MAX); i++) {
		const struct rp_result *result = &all->first[i];
		const struct rp_distribution *rtt = &result->rtt_ns;
		double rate = rp_result_per_second(result, result->sent);

		if (!result->sent) {
			printf("%8u %12s\n", result->bytes, "-");
			continue;
		}
		printf("%8u %12.6f %10.3f %10s %10s %10s  %s\n", result->bytes, rate / 1e6,
		       gbps(rate, result->bytes), time_of(rtt, rtt->p50).s,
		       time_of(rtt, rtt->p99).s, time_of(rtt, rtt->max).s,
		       limit_names[result->limit]);
	}
}

static void print_end(const struct results *all)
{
	if (all->sweeps)
		print_table(all);
	congestion_print(all);
	thresholds_print(all);
}

static json_t *trials_json(const struct rp_search *search, uint32_t bytes)
{
	json_t *trials = json_array();

	for (unsigned int i = 0; i < search->count; i++) {
		const struct rp_rate_trial *trial = &search->trials[i];
		json_t *asked = trial->rate > 0 ? json_real(trial->rate / 1e6) : json_null();

		json_array_append_new(trials,
				      json_pack("{ss so sf sf sf sf sb}", "kind",
						kind_names[trial->kind], "asked_mpps", asked,
						"seconds", rp_ratio(trial->elapsed_ns, RP_SECOND),
						"offered_mpps", trial->offered / 1e6,
						"offered_gbps", gbps(trial->offered, bytes),
						"loss_percent", 100 * trial->loss, "passed",
						rp_trial_has_passed(search, trial)));
	}
	return trials;
}

void search_add_json(json_t *object, const struct results *all, const struct rp_result *result)
{
	const struct rp_rate_trial *found = rp_search_result(&all->search);
	json_t *keys = json_pack("{sn sn sn}", "lossless_mpps", "lossless_gbps", "limit");

	if (found) {
		json_object_set_new(keys, "lossless_mpps", json_real(found->offered / 1e6));
		json_object_set_new(keys, "lossless_gbps",
				    json_real(gbps(found->offered, result->bytes)));
		json_object_set_new(keys, "limit", json_string(limit_names[result->limit]));
	}
	json_object_update_new(object, keys);
	json_object_set_new(object, "samples", json_count(result->rtt_ns.samples));
	json_object_set_new(object, "rtt_ns", json_times(&result->rtt_ns, false));
	json_object_set_new(object, "trials", trials_json(&all->search, result->bytes));
}

const struct view search_view = { .row = print_row, .end = print_end };
