/*
 * The search for the highest rate without loss, after RFC 2544, as a state machine: it names the
 * next trial, and takes its outcome. docs/search.md has the method. Rates are frames or messages a
 * second, of all queues together.
 */
#pragma once

#include "base/util.h"

#define RP_SEARCH_TRIALS_MAX 64

enum rp_trial_kind {
	RP_TRIAL_FIRST,	  /* at the highest rate, and long enough to be the result */
	RP_TRIAL_SHORT,	  /* narrows the range */
	RP_TRIAL_DRAIN,	  /* uses up the credit that a policer has saved */
	RP_TRIAL_LONG,	  /* confirms a rate */
	RP_TRIAL_CONTROL, /* far above the result, to see whether the loss depends on the rate */
};

enum rp_limit {
	RP_LIMIT_NETWORK,
	RP_LIMIT_SENDER,
	RP_LIMIT_RECEIVER,
};

struct rp_rate_trial {
	enum rp_trial_kind kind;
	double rate; /* 0: as fast as it can */
	uint64_t duration_ns;

	/* Its outcome. */
	uint64_t elapsed_ns;
	double offered, delivered;
	double loss;	       /* as a share */
	bool has_filled_queue; /* it lost nothing only because it ended in time */
	enum rp_limit limit;   /* where it lost, or else what kept it from going faster */
};

struct rp_search {
	double most_rate; /* 0: no limit */
	double least_rate;
	double tolerance;
	uint64_t long_ns;

	bool is_over;
	struct rp_rate_trial next;
	unsigned int count;
	struct rp_rate_trial trials[RP_SEARCH_TRIALS_MAX];

	unsigned int confirmed; /* 1 + the index of the trial that is the result; 0 without one */
	enum rp_limit limit;
	bool has_lost_above; /* the limit is one of loss, and not of speed */
	bool is_out_of_time; /* so the result may be further below the limit than usual */
	bool is_loss_steady; /* the control found that a much higher rate gets through as well */

	double passing, failing; /* the nearest rates on each side; 0 if there is none */

	/* Private. */
	double candidate;
	double fastest; /* that any trial has sent */
	double step;	/* down from a long trial that has failed */
	uint64_t spent_ns;
};

void rp_search_init(struct rp_search *search, double least_rate, double most_rate, double tolerance,
		    uint64_t long_ns);

/* Takes search->next with its outcome filled in. Returns true if that is the result so far. */
bool rp_search_take(struct rp_search *search, const struct rp_rate_trial *trial);

static inline bool rp_trial_has_passed(const struct rp_search *search,
				       const struct rp_rate_trial *trial)
{
	return trial->loss <= search->tolerance && !trial->has_filled_queue;
}

/* NULL if no rate has passed a long trial. */
static inline const struct rp_rate_trial *rp_search_result(const struct rp_search *search)
{
	return search->confirmed ? &search->trials[search->confirmed - 1] : NULL;
}
