#include "host/snapshot.h"

#include <bsd/string.h>
#include <inttypes.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "base/stop.h"
#include "base/time.h"
#include "host/counters.h"
#include "host/job_namespaces.h"
#include "host/job_settings.h"
#include "host/process.h"
#include "host/rdma_netlink.h"
#include "host/snapshot_file.h"

#define WATCH_STEP_NS (20 * RP_MS)

static void identify(struct rp_host *host)
{
	struct utsname system = { 0 };
	time_t now = time(NULL);
	struct tm utc;

	host->version = RP_SNAPSHOT_VERSION;
	uname(&system);
	strlcpy(host->name, system.nodename, sizeof(host->name));
	strlcpy(host->kernel, system.release, sizeof(host->kernel));
	strftime(host->taken, sizeof(host->taken), "%FT%TZ", gmtime_r(&now, &utc));
}

static int read_parts(struct rp_host *host)
{
	int result = rp_snapshot_network(host);

	host->rdma_cm = rp_rdma_cm_access();
	if (!result)
		result = rp_snapshot_ports(host);
	if (!result)
		result = rp_snapshot_lookups(host);
	return result;
}

static void check_files_under(const char *root, struct rp_host *host)
{
	RP_EACH(port, host->ports)
		if (port->device_file[0])
			port->access =
				rp_process_access(rp_phrase("%s%s", root, port->device_file).s);
	if (host->rdma_cm != RP_ACCESS_NO_MODULE)
		host->rdma_cm = rp_process_access(rp_phrase("%s" RP_RDMA_CM_FILE, root).s);
}

struct visit {
	struct rp_host *host;
	int result;
};

static void *visit_job(void *context)
{
	struct visit *visit = context;
	struct rp_host_process *process = &visit->host->process;
	struct rp_job_user user = rp_job_user(process->pid.value);
	struct rp_job_place place = { 0 };

	rp_job_enter_network(process->pid.value, &place);
	/* This needs our /proc, because the job's may number its threads in another way. */
	process->qps_listed = rp_rdma_netlink_qps(process) == 0;
	rp_job_enter_files(process->pid.value, &place);
	process->other_network = place.network == RP_VIEW_HIDDEN;
	process->network_entered = place.network == RP_VIEW_SEEN;
	process->files = place.files;
	visit->result = read_parts(visit->host);
	/* A job with QPs has opened its files, though perhaps with rights that it has since given
	 * up. */
	if (!place.root.s[0] && place.files != RP_VIEW_HIDDEN && !process->qps.count)
		rp_job_assume_user(&user);
	check_files_under(place.root.s, visit->host);
	rp_list_free(&user.groups.any);
	return NULL;
}

static int read_parts_as_job(struct rp_host *host)
{
	struct visit visit = { .host = host };
	int failure = rp_run_apart(visit_job, &visit);

	if (failure)
		return failure;
	return visit.result;
}

int rp_snapshot_take(struct rp_host *host, struct rp_error *err)
{
	struct rp_host_process *process = &host->process;
	int result;

	identify(host);
	if (!rp_process_describe(process))
		return rp_fail(
			err, ESRCH,
			"There is no process %" PRIu64
			" that this user may see. 'rdma res show qp' lists the PIDs that have QPs.",
			process->pid.value);
	rp_job_settings_read(&process->settings, process->pid);
	if (process->pid.set)
		result = read_parts_as_job(host);
	else
		result = read_parts(host);
	if (result)
		return rp_fail(err, -result,
			       "This host's interfaces cannot be read (%s). Allow netlink sockets, "
			       "or use --from to check a saved snapshot.",
			       strerror(-result));
	rp_snapshot_verbs(host);
	rp_snapshot_tidy(host);
	return 0;
}

static struct rp_counters read_counters(const struct rp_host *host, const struct rp_host_port *only)
{
	struct rp_counters counters = { 0 };

	RP_EACH(port, host->ports) {
		struct rp_rdma_port rdma = { .number = port->number };

		if (only && port != only)
			continue;
		strlcpy(rdma.device, port->device, sizeof(rdma.device));
		rp_counters_read_rdma(&counters, &rdma);
		if (only || port == rp_host_carrier(host, port->netdev))
			rp_counters_read_netdev(&counters, port->netdev);
	}
	return counters;
}

static void watch(struct rp_host *host, const struct rp_host_port *port, uint64_t ns)
{
	struct rp_counters before = read_counters(host, port);
	uint64_t start = rp_time_ns(CLOCK_MONOTONIC);

	while (host->watched_ns < ns && !rp_stop_requested()) {
		usleep((useconds_t)(rp_min(ns - host->watched_ns, WATCH_STEP_NS) / RP_US));
		host->watched_ns = rp_time_ns(CLOCK_MONOTONIC) - start;
	}
	host->counters = read_counters(host, port);
	host->counters_watched = (uint32_t)host->counters.list.count;
	rp_counters_subtract(&host->counters, &before);
	rp_list_free(&before.list.any);
	rp_snapshot_tidy(host);
}

struct job_watch {
	struct rp_host *host;
	const struct rp_host_port *port;
	uint64_t ns;
};

static void *watch_as_job(void *context)
{
	const struct job_watch *asked = context;
	struct rp_job_place place = { 0 };

	rp_job_enter_network(asked->host->process.pid.value, &place);
	rp_job_enter_files(asked->host->process.pid.value, &place);
	watch(asked->host, asked->port, asked->ns);
	return NULL;
}

void rp_snapshot_watch(struct rp_host *host, const struct rp_host_port *port, uint64_t ns)
{
	if (host->process.network_entered)
		rp_run_apart(watch_as_job, &(struct job_watch){ host, port, ns });
	else
		watch(host, port, ns);
}
