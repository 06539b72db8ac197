/* A task above rank 0. It joins again and again, until rank 0 dismisses it. */
#include <poll.h>

#include "base/random.h"
#include "base/stop.h"
#include "base/time.h"
#include "cmd/monitor.h"
#include "host/process.h"
#include "ranks/watcher.h"

#define JOINING_NS   (30 * RP_SECOND) /* after so long, it says what is in the way */
#define PAUSE_NS_MIN (250 * RP_MS)
#define PAUSE_NS_MAX (4 * RP_SECOND)
#define STEADY_NS    (10 * RP_SECOND)  /* a connection that has lasted so long resets the pause */
#define ALONE_NS     (120 * RP_SECOND) /* in a job whose rank 0 cannot come back */
#define NAP_MS	     50

struct task {
	const struct rp_launch *launch;
	uint64_t end_ns;
	uint64_t alone_since_ns;
	struct rp_secret secret;
	struct rp_watcher watcher;
	uint64_t pause_ns, random;
	struct rp_error complaint; /* the last one since it has joined; or empty */
};

static bool may_go_on(const struct task *task)
{
	return !rp_stop_requested() && rp_time_ns(CLOCK_MONOTONIC) < task->end_ns;
}

static void complain(struct task *task, const struct rp_error *err)
{
	if (rp_stop_requested() || !strcmp(err->text, task->complaint.text))
		return;
	task->complaint = *err;
	cluster_complain(task->launch, err->text);
}

/* Tasks that have lost rank 0 together must not come back together. */
static void back_off(struct task *task)
{
	uint64_t spread_ns = rp_random(&task->random) % (task->pause_ns / 2);
	uint64_t end_ns = rp_time_ns(CLOCK_MONOTONIC) + task->pause_ns - spread_ns;

	while (may_go_on(task) && rp_time_ns(CLOCK_MONOTONIC) < end_ns)
		poll(NULL, 0, NAP_MS);
	task->pause_ns = rp_min(2 * task->pause_ns, PAUSE_NS_MAX);
}

static struct rp_member *join(struct task *task)
{
	uint64_t deadline_ns = rp_min(rp_time_ns(CLOCK_MONOTONIC) + JOINING_NS, task->end_ns);
	struct rp_error err;
	struct rp_member *member = rp_member_join(task->launch, &task->secret, deadline_ns, &err);

	if (!member) {
		complain(task, &err);
		return NULL;
	}
	if (task->complaint.text[0])
		cluster_complain(task->launch, "This task has joined rank 0.");
	task->complaint.text[0] = '\0';
	return member;
}

/* True if rank 0 has dismissed it, or a stop is requested. */
static bool join_and_work(struct task *task)
{
	struct rp_member *member = join(task);
	uint64_t joined_ns = rp_time_ns(CLOCK_MONOTONIC);
	struct rp_error err;
	int failure;

	if (!member)
		return false;
	failure = rp_watcher_work(&task->watcher, member, &err);
	rp_member_leave(member);
	task->alone_since_ns = rp_time_ns(CLOCK_MONOTONIC);
	if (!failure)
		return true;
	if (failure == -ECONNRESET || failure == -ETIMEDOUT)
		rp_error_set(&err, "The connection to rank 0 has ended. This task keeps trying to "
				   "join again.");
	complain(task, &err);
	if (rp_time_ns(CLOCK_MONOTONIC) >= joined_ns + STEADY_NS)
		task->pause_ns = PAUSE_NS_MIN;
	return false;
}

/* It would hold the job's hosts for ever. */
static bool waits_in_vain(const struct task *task)
{
	return !task->launch->restarts_tasks &&
	       rp_time_ns(CLOCK_MONOTONIC) >= task->alone_since_ns + ALONE_NS;
}

/* Its own -D counts only while it has no connection, so that it does not leave before rank 0. */
static enum status keep_working(struct task *task)
{
	while (may_go_on(task)) {
		if (join_and_work(task))
			return STATUS_OK;
		if (waits_in_vain(task)) {
			cluster_complain(
				task->launch,
				"This task ends, because it has been without rank 0 for 2 minutes. "
				"Read the output of rank 0, and start the job again.");
			break;
		}
		back_off(task);
	}
	if (rp_stop_requested())
		return STATUS_OK;
	return cluster_failed_status(task->launch);
}

enum status monitor_as_other_rank(const struct rp_launch *launch, struct rp_survey survey,
				  uint64_t end_ns)
{
	struct task task = { .launch = launch,
			     .end_ns = end_ns,
			     .alone_since_ns = rp_time_ns(CLOCK_MONOTONIC),
			     .pause_ns = PAUSE_NS_MIN,
			     .random = rp_process_entropy() };
	enum status status = cluster_failed_status(launch);
	struct rp_error err;
	int failure = rp_secret_read(&task.secret, &err);

	if (!failure && !rp_watcher_open(&task.watcher, survey))
		failure = lack_memory(&err);
	if (failure)
		cluster_complain(launch, err.text);
	else
		status = keep_working(&task);
	rp_watcher_close(&task.watcher);
	explicit_bzero(&task.secret, sizeof(task.secret));
	return status;
}
