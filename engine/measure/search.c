#include "measure/search.h"

#include <math.h>

#define RESOLUTION 1.01
#define FIRST_STEP 0.02
#define STEP_MAX   0.5

/* Lengths, as multiples of a long trial. */
#define SHORT_LENGTH   0.1
#define DRAIN_LENGTH   0.4
#define CONTROL_LENGTH 0.2
#define SEARCH_LENGTH  11

#define CLIMB_FACTOR   4 /* it asks for up to so many times what it has ever sent */
#define CLEAR_FACTOR   1.25
#define DRAIN_FACTOR   2
#define CONTROL_FACTOR 4
#define STEADY_FACTOR  3 /* a control that delivers so many times the result has met no limit */

static void plan(struct rp_search *search, enum rp_trial_kind kind, double rate, double length)
{
	search->next = (struct rp_rate_trial){ .kind = kind,
					       .rate = rate,
					       .duration_ns = (uint64_t)(length *
									 (double)search->long_ns) };
}

void rp_search_init(struct rp_search *search, double least_rate, double most_rate, double tolerance,
		    uint64_t long_ns)
{
	*search = (struct rp_search){ .least_rate = least_rate,
				      .most_rate = most_rate,
				      .tolerance = tolerance,
				      .long_ns = long_ns };
	plan(search, RP_TRIAL_FIRST, most_rate, 1);
}

static bool is_resolved(const struct rp_search *search)
{
	return search->failing <= RESOLUTION * search->passing;
}

static bool has_time_for_long_trial(const struct rp_search *search)
{
	double length = rp_ratio(search->spent_ns, search->long_ns) + DRAIN_LENGTH + 1;

	return length + CONTROL_LENGTH <= SEARCH_LENGTH;
}

static double between(const struct rp_search *search)
{
	return sqrt(search->passing * search->failing);
}

/* A policer saves up credit while the rate is below its own, which would let too much pass. */
static void plan_long_trial(struct rp_search *search, double rate, bool has_just_lost)
{
	double overload = DRAIN_FACTOR * rate;

	search->candidate = rate;
	if (search->most_rate > 0)
		overload = fmin(overload, search->most_rate);
	if (has_just_lost || search->failing == 0)
		plan(search, RP_TRIAL_LONG, rate, 1);
	else
		plan(search, RP_TRIAL_DRAIN, overload, DRAIN_LENGTH);
}

static void plan_control(struct rp_search *search)
{
	double rate = CONTROL_FACTOR * search->passing;
	bool is_allowed = search->most_rate == 0 || rate <= search->most_rate;

	search->is_out_of_time = !is_resolved(search);
	if (search->failing > 0 && search->limit == RP_LIMIT_NETWORK && is_allowed)
		plan(search, RP_TRIAL_CONTROL, rate, CONTROL_LENGTH);
	else
		search->is_over = true;
}

static void record_failure(struct rp_search *search, const struct rp_rate_trial *trial)
{
	search->failing = trial->rate;
	search->limit = trial->limit;
	search->has_lost_above = true;
}

static void confirm(struct rp_search *search, const struct rp_rate_trial *trial)
{
	search->confirmed = search->count;
	search->passing = trial->rate;
	/* Without pacing, the first trial may have lost at a rate that passes with it. */
	if (search->failing == 0 && search->trials[0].offered <= CLEAR_FACTOR * trial->offered) {
		search->limit = trial->limit;
		search->has_lost_above = false;
	}
}

/* What got through is a good first guess. */
static void after_first(struct rp_search *search, const struct rp_rate_trial *trial, bool passed)
{
	double guess = fmax(trial->delivered, search->least_rate);

	if (passed) {
		confirm(search, trial);
		search->is_over = true;
		return;
	}
	record_failure(search, trial);
	if (search->most_rate > 0)
		guess = fmin(guess, search->most_rate / RESOLUTION);
	plan(search, RP_TRIAL_SHORT, guess, SHORT_LENGTH);
}

static void after_short(struct rp_search *search, const struct rp_rate_trial *trial, bool passed)
{
	bool can_go_faster = trial->rate < CLIMB_FACTOR * search->fastest;

	if (passed)
		search->passing = trial->rate;
	else
		record_failure(search, trial);

	if (search->failing == 0 && can_go_faster)
		plan(search, RP_TRIAL_SHORT, 2 * trial->rate, SHORT_LENGTH);
	else if (search->passing == 0 && trial->rate <= search->least_rate)
		search->is_over = true;
	else if (search->passing == 0)
		plan(search, RP_TRIAL_SHORT, fmax(trial->rate / 2, search->least_rate),
		     SHORT_LENGTH);
	else if (!is_resolved(search))
		plan(search, RP_TRIAL_SHORT, between(search), SHORT_LENGTH);
	else
		plan_long_trial(search, search->passing, !passed);
}

/* The short trials were wrong, and it is not known by how much. So the steps grow. */
static void step_down(struct rp_search *search)
{
	bool is_hopeless = search->step == STEP_MAX && !has_time_for_long_trial(search);

	if (search->failing <= search->least_rate || is_hopeless) {
		search->is_over = true;
		return;
	}
	search->step = fmin(fmax(2 * search->step, FIRST_STEP), STEP_MAX);
	if (!has_time_for_long_trial(search))
		search->step = STEP_MAX;
	plan_long_trial(search, fmax(search->failing * (1 - search->step), search->least_rate),
			true);
}

static void after_long(struct rp_search *search, const struct rp_rate_trial *trial, bool passed)
{
	if (passed)
		confirm(search, trial);
	else
		record_failure(search, trial);

	if (!passed && search->confirmed)
		search->passing = rp_search_result(search)->rate;
	if (!search->confirmed)
		step_down(search);
	else if (search->failing == 0 && trial->offered > trial->rate / 2 &&
		 has_time_for_long_trial(search))
		plan(search, RP_TRIAL_SHORT, 2 * trial->rate, SHORT_LENGTH);
	else if (!is_resolved(search) && has_time_for_long_trial(search))
		plan_long_trial(search, between(search), !passed);
	else
		plan_control(search);
}

bool rp_search_take(struct rp_search *search, const struct rp_rate_trial *trial)
{
	bool passed = rp_trial_has_passed(search, trial);

	search->trials[search->count++] = *trial;
	search->fastest = fmax(search->fastest, trial->offered);
	search->spent_ns += trial->elapsed_ns;
	switch (trial->kind) {
	case RP_TRIAL_FIRST:
		after_first(search, trial, passed);
		break;
	case RP_TRIAL_SHORT:
		after_short(search, trial, passed);
		break;
	case RP_TRIAL_DRAIN:
		plan(search, RP_TRIAL_LONG, search->candidate, 1);
		break;
	case RP_TRIAL_LONG:
		after_long(search, trial, passed);
		break;
	case RP_TRIAL_CONTROL:
		search->is_loss_steady =
			trial->delivered > STEADY_FACTOR * rp_search_result(search)->rate;
		search->is_over = true;
		break;
	}
	if (search->count == RP_SEARCH_TRIALS_MAX)
		search->is_over = true;
	return search->confirmed == search->count;
}
