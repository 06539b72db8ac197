/* The search for the lossless rate, against models of what limits it. */
#include <math.h>

#include "base/random.h"
#include "measure/search.h"
#include "unit.h"

#define LONG_NS	   (5 * RP_SECOND)
#define GAP_S	   0.01 /* between two trials */
#define NOTICING_S 0.05 /* from a loss to the end of its trial */

struct path {
	double sender; /* the most that it can send */
	double policer, bucket;
	double credit;
	double random_loss;
	uint64_t stalled_trials; /* a bit for each, in which it sends only a tenth */
	uint64_t random;
};

static uint64_t count_random_losses(struct path *path, double frames)
{
	uint64_t lost = 0;

	for (uint64_t i = 0; path->random_loss > 0 && i < (uint64_t)frames; i++)
		lost += rp_random_chance(&path->random, path->random_loss);
	return lost;
}

static void run_trial(struct path *path, const struct rp_search *search,
		      struct rp_rate_trial *trial)
{
	double rate = trial->rate > 0 ? fmin(trial->rate, path->sender) : path->sender;
	double seconds = rp_ratio(trial->duration_ns, RP_SECOND);
	double tolerated = search->tolerance * rate * seconds;
	double lost;

	if (path->stalled_trials >> search->count & 1)
		rate /= 10;
	path->credit = fmin(path->credit + GAP_S * path->policer, path->bucket);
	if (rate > path->policer && trial->kind != RP_TRIAL_CONTROL)
		seconds = fmin(seconds,
			       (path->credit + tolerated) / (rate - path->policer) + NOTICING_S);
	path->credit += (path->policer - rate) * seconds;
	lost = fmax(-path->credit, 0) + (double)count_random_losses(path, rate * seconds);
	path->credit = fmin(fmax(path->credit, 0), path->bucket);

	trial->elapsed_ns = (uint64_t)((seconds + GAP_S) * RP_SECOND);
	trial->offered = rate;
	trial->delivered = rate - lost / seconds;
	trial->loss = lost / (rate * seconds);
	trial->limit = rp_trial_has_passed(search, trial) ? RP_LIMIT_SENDER : RP_LIMIT_NETWORK;
}

static struct rp_search search_on(struct path path, double most_rate, double tolerance)
{
	struct rp_search search;

	path.credit = path.bucket;
	rp_search_init(&search, 20, most_rate, tolerance, LONG_NS);
	while (!search.is_over) {
		struct rp_rate_trial trial = search.next;

		assert_true(most_rate == 0 || (trial.rate > 0 && trial.rate <= most_rate));
		run_trial(&path, &search, &trial);
		rp_search_take(&search, &trial);
	}
	assert_true(search.spent_ns < 60 * RP_SECOND);
	return search;
}

static void assert_found(const struct rp_search *search, double rate, enum rp_limit limit)
{
	assert_non_null(rp_search_result(search));
	assert_true(fabs(rp_search_result(search)->offered / rate - 1) < 0.05);
	assert_int_equal(search->limit, limit);
	assert_false(search->is_loss_steady);
}

TEST(it_finds_any_policer_whatever_its_bucket)
{
	static const double bucket_seconds[] = { 0, 0.001, 0.02, 0.1, 0.5, 1, 2 };
	const double *seconds;

	for (int step = 0; step < 200; step++) {
		double rate = 100 * pow(1.07, step);

		RP_FOR_EACH(seconds, bucket_seconds) {
			struct path path = { .sender = 2e8,
					     .policer = rate,
					     .bucket = rate * *seconds };
			struct rp_search search = search_on(path, 0, 0);

			assert_found(&search, rate, RP_LIMIT_NETWORK);
		}
	}
}

TEST(stalls_on_the_way_up_do_not_make_the_sender_the_limit)
{
	for (unsigned int first = 1; first < 4; first++) {
		struct path path = { .sender = 1e7, .policer = 1e5, .stalled_trials = 1u << first };
		struct rp_search search = search_on(path, 0, 0);

		assert_non_null(rp_search_result(&search));
		assert_int_equal(search.limit, RP_LIMIT_NETWORK);
		assert_true(fabs(rp_search_result(&search)->offered / 1e5 - 1) < 0.05);
	}
}

TEST(a_tolerance_lets_it_go_higher)
{
	struct rp_search search = search_on((struct path){ .sender = 1e7, .policer = 1e5 }, 0, 0.2);

	assert_found(&search, 1e5 / 0.8, RP_LIMIT_NETWORK);
}

TEST(without_loss_one_trial_is_enough)
{
	struct path path = { .sender = 1e6, .policer = 1e7 };
	struct rp_search search = search_on(path, 0, 0);

	assert_found(&search, 1e6, RP_LIMIT_SENDER);
	assert_int_equal(search.count, 1);
	search = search_on(path, 5e5, 0);
	assert_found(&search, 5e5, RP_LIMIT_SENDER);
}

TEST(no_trial_is_faster_than_the_users_limit)
{
	struct path path = { .sender = 1e7, .policer = 1e5, .bucket = 1e4 };
	struct rp_search search = search_on(path, 1.5e5, 0);

	assert_found(&search, 1e5, RP_LIMIT_NETWORK);
}

TEST(loss_at_any_rate_is_not_taken_for_a_limit)
{
	for (uint64_t seed = 1; seed <= 30; seed++) {
		struct path path = {
			.sender = 2e4, .policer = 1e9, .random_loss = 0.002, .random = seed
		};
		struct rp_search search = search_on(path, 0, 0);

		assert_true(search.is_loss_steady || !rp_search_result(&search));
		search = search_on(path, 0, 0.01);
		assert_found(&search, 2e4, RP_LIMIT_SENDER);
	}
}

TEST(a_path_that_passes_almost_nothing_has_no_result)
{
	struct rp_search search = search_on((struct path){ .sender = 1e6, .policer = 5 }, 0, 0);

	assert_null(rp_search_result(&search));
}

RUN_TESTS(CASE(stalls_on_the_way_up_do_not_make_the_sender_the_limit),
	  CASE(it_finds_any_policer_whatever_its_bucket), CASE(a_tolerance_lets_it_go_higher),
	  CASE(without_loss_one_trial_is_enough), CASE(no_trial_is_faster_than_the_users_limit),
	  CASE(loss_at_any_rate_is_not_taken_for_a_limit),
	  CASE(a_path_that_passes_almost_nothing_has_no_result))
