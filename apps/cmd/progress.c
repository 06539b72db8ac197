#include "cmd/progress.h"

#include <inttypes.h>
#include <time.h>
#include <unistd.h>

#define ERASE_LINE "\r\033[K"

/* Just after each full second, by when the peer's count for it has arrived. */
#define FIRST_LOOK_NS	     (200 * RP_MS)
#define TERMINAL_INTERVAL_NS (500 * RP_MS)

static void print_rate(FILE *out, const char *label, uint64_t count, uint32_t bytes)
{
	fprintf(out, "   %s %10.6f Mpps %9.3f Gb/s", label, (double)count / 1e6,
		(double)count * bytes * 8 / 1e9);
}

/* False if a lane has not got to the end of that second yet. */
static bool print_second(struct progress *progress)
{
	const struct rp_lane *lanes = progress->m->lanes;
	FILE *out = progress->m->session.outcome.progress;
	uint64_t sent = 0, received = 0;

	for (unsigned int i = 0; i < rp_measuring_lanes(lanes); i++) {
		const struct rp_tick *tick =
			&lanes[i].meter.ticks[progress->seconds_printed % RP_METER_TICKS];
		uint64_t counted;

		if (lanes[i].meter.tick_count <= progress->seconds_printed)
			return false;
		counted = tick->received;
		sent += tick->sent;
		if (counted == RP_NEVER)
			received = RP_NEVER;
		else if (received != RP_NEVER)
			received += counted;
	}
	progress->seconds_printed++;
	fprintf(out, "%6" PRIu64 " s", progress->seconds_printed);
	print_rate(out, "offered", sent - progress->sent, progress->plan.bytes);
	if (received != RP_NEVER && progress->received != RP_NEVER)
		print_rate(out, "received", received - progress->received, progress->plan.bytes);
	fputc('\n', out);
	progress->sent = sent;
	progress->received = received;
	return true;
}

static void print_finished_seconds(struct progress *progress)
{
	bool printed = true;

	while (printed)
		printed = print_second(progress);
}

static void print_status(const struct progress *progress, uint64_t elapsed_ns)
{
	const struct rp_plan *plan = &progress->plan;
	const struct rp_lane *lanes = progress->m->lanes;
	uint64_t done = 0;
	double share;

	for (unsigned int i = 0; i < rp_measuring_lanes(lanes); i++)
		done += lanes[i].meter.done;
	if (plan->count == RP_NEVER)
		share = rp_ratio(elapsed_ns, plan->duration_ns);
	else
		share = rp_ratio(done, plan->count) / options_queues(progress->m->session.opt);
	fprintf(stderr, "%s %u bytes: %" PRIu64 " done, %.0f%%",
		plan->counted ? "Measuring" : "Uncounted,", plan->bytes, done, 100 * share);
}

static void *watch(void *context)
{
	struct progress *progress = context;
	uint64_t interval = progress->on_terminal ? TERMINAL_INTERVAL_NS : RP_SECOND;
	struct timespec start;
	bool stopped = false;

	clock_gettime(CLOCK_MONOTONIC, &start);
	for (uint64_t elapsed = FIRST_LOOK_NS + interval; !stopped; elapsed += interval) {
		uint64_t ns = (uint64_t)start.tv_nsec + elapsed;
		struct timespec until = { start.tv_sec + (time_t)(ns / RP_SECOND),
					  (long)(ns % RP_SECOND) };

		stopped = !sem_clockwait(&progress->stop, CLOCK_MONOTONIC, &until);
		if (progress->on_terminal)
			fputs(ERASE_LINE, stderr);
		if (progress->each_second)
			print_finished_seconds(progress);
		if (progress->on_terminal && !stopped)
			print_status(progress, elapsed);
	}
	return NULL;
}

void progress_start(struct progress *progress, const struct measurement *m,
		    const struct rp_plan *plan)
{
	const struct options *opt = m->session.opt;
	cpu_set_t elsewhere = rp_cores_others(&m->session.local.cores);
	pthread_attr_t attributes;

	*progress = (struct progress){
		.m = m,
		.plan = *plan,
		.each_second = opt->command == BW && plan->counted && !plan->is_trial &&
			       !options_perftest_layout(opt),
		.on_terminal = isatty(STDERR_FILENO) && !options_perftest_layout(opt),
	};
	if (!progress->each_second && !progress->on_terminal)
		return;
	sem_init(&progress->stop, 0, 0);
	pthread_attr_init(&attributes);
	pthread_attr_setaffinity_np(&attributes, sizeof(elsewhere), &elsewhere);
	progress->running = pthread_create(&progress->thread, &attributes, watch, progress) == 0;
	if (!progress->running) /* a cpuset may hold none of the other cores */
		progress->running = pthread_create(&progress->thread, NULL, watch, progress) == 0;
	pthread_attr_destroy(&attributes);
	usleep(200); /* so that it has gone to sleep before the run begins */
}

void progress_stop(struct progress *progress)
{
	if (!progress->running)
		return;
	sem_post(&progress->stop);
	pthread_join(progress->thread, NULL);
	sem_destroy(&progress->stop);
}
