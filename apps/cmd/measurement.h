/* What lat and bw have in common, which is all but their columns. */
#pragma once

#include "cmd/session.h"
#include "measure/lane.h"
#include "render/results.h"

/* What a command brings. */
struct kind {
	const struct command *command;
	const struct view *view;
	void (*add_json)(json_t *object, const struct rp_result *result);
};

/* What lat needs for the NIC's timestamps. */
struct clocks {
	struct rp_nic_timer *timer; /* NULL if they were not tried */
	const char *obstacle;	    /* what in the options stands in their way, or NULL */
	struct rp_histogram idle_rtt, host;
};

struct measurement {
	struct session session;
	const struct kind *kind;
	const struct view *view;
	struct rp_lane *lanes;
	struct results results;
	struct rp_histogram uncounted_rtt, held;
	struct clocks clocks;
	FILE *plot;
	bool failed;	     /* a threshold was missed, or nothing was measured */
	bool lost_when_idle; /* before a background load */
	bool missed_a_size;  /* as the server, we got nothing of one */
};

enum status measurement_run(const struct kind *kind, const struct options *opt);

/* The three ways to run one. The session is open, and not yet connected. */
enum status measure_roce(struct measurement *m);
enum status measure_raw_client(struct measurement *m);
enum status measure_raw_server(struct measurement *m);

/* Sets the headers and the sizes of raw frames in m->results. */
enum status measurement_shape_frames(struct measurement *m);

/* Those of the background load. */
struct rp_raw_headers measurement_load_headers(const struct measurement *m);

/* Has @reflector answer frames without a stamp as perftest's server would, on @flow. */
void measurement_serve_perftest(const struct measurement *m, struct rp_reflector *reflector,
				struct rp_raw_headers flow);

/* Call it when all is set up: locks the memory, and prints what precedes the results. */
void measurement_announce(struct measurement *m);

/* What the options ask of the counted run of one size. */
struct rp_plan measurement_plan(const struct measurement *m, uint32_t bytes);

/* A rate in the unit of --rate_units, as frames or messages of @bytes a second. */
double measurement_per_second(const struct options *opt, double rate, uint32_t bytes);

/* Runs @loop on the lanes, and shows its progress. */
void measurement_drive(struct measurement *m, void (*loop)(struct rp_lane *),
		       const struct rp_plan *plan, struct rp_result *result);

/* Runs one plan. Returns false if there is no point in running another. */
typedef bool phase_runner(struct measurement *m, const struct rp_plan *plan,
			  struct rp_result *result);

/* Runs the warm-up, the counted run and the margins of one size, and shows the result. */
bool measurement_of_size(struct measurement *m, uint32_t bytes, phase_runner *run_phase);

/* The same for bw --search. */
bool measurement_search(struct measurement *m, uint32_t bytes, phase_runner *run_phase);

/* For lat --load: gives the last lane to the load, and sets m->results.load_bytes. */
enum status measurement_prepare_load(struct measurement *m);

/* Runs @plan when idle, and again beside the load. */
bool measurement_beside_load(struct measurement *m, const struct rp_plan *plan,
			     phase_runner *run_phase, struct rp_result *result);

/* The NIC's timestamps for lat. Where there are none, nothing fails, and a note says why. */
void measurement_open_clocks(struct measurement *m);
struct rp_nic_timer *measurement_nic_timer(struct measurement *m, const struct rp_plan *plan);
void measurement_count_clocks(struct measurement *m, const struct rp_result *result);
void measurement_note_clocks(struct measurement *m);
void measurement_close_clocks(struct measurement *m);

void measurement_show(struct measurement *m, const struct rp_result *result);

/* Refuses a RoCE load without congestion control where it could pause a fabric. */
enum status measurement_check_dcqcn(struct session *s);

/* If the run drew CNPs, sets m->results.cnp_delay_ns. */
void measurement_time_cnps(struct measurement *m);

/* Notes what may have disturbed the figures. Call it once there are results. */
void measurement_add_notes(struct measurement *m);

/* Compares @result with the user's thresholds. */
void limits_check(struct measurement *m, const struct rp_result *result);
void limits_check_regression(struct measurement *m, uint32_t bytes, struct regression worst);

/* One element of "results", and the options that shape the figures as "settings". */
json_t *measurement_result_json(const struct measurement *m, const struct rp_result *result);
json_t *measurement_settings_json(const struct measurement *m);

/* For --baseline: before any file is written, for each result, and after the last. */
enum status measurement_load_baseline(struct measurement *m);
void measurement_compare(struct measurement *m, const struct rp_result *result);
void measurement_end_comparison(struct measurement *m);
