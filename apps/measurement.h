/* What lat and bw have in common, which is all but the columns. */
#pragma once

#include "measure/plan.h"
#include "session.h"

/* How a command shows its results. */
struct presentation {
	void (*print_heading)(void);
	void (*print_row)(const struct rp_result *result);
	void (*add_json)(json_t *object, const struct rp_result *result);
};

struct measurement {
	struct session session;
	const struct presentation *presentation;
	struct rp_histogram rtt;
	struct rp_result total; /* the counters of all results so far */
	unsigned int result_count;
};

enum status measurement_run(const struct command *command, const struct options *opt,
			    const struct presentation *presentation);

/* The three ways to run one. The session is open, and not yet connected. */
enum status measure_roce(struct measurement *m);
enum status measure_raw_client(struct measurement *m);
enum status measure_raw_server(struct measurement *m);

/* Runs one plan. Returns false if there is no point in running another. */
typedef bool phase_runner(struct measurement *m, const struct rp_plan *plan,
			  struct rp_result *result);

/* Runs the warm-up, the counted run and the margins of one size, and shows the result. */
bool measurement_of_size(struct measurement *m, uint32_t bytes, phase_runner *run_phase);

void measurement_show(struct measurement *m, const struct rp_result *result);

/* The -n in force. */
uint64_t measurement_iterations(const struct options *opt);
