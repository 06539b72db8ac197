/* Whether a process can use an RDMA device from where it runs, which is often a container. */
#include "base/shell.h"
#include "verdict/host_rules.h"

#define MEMLOCK_TINY  (UINT64_C(1) << 20) /* below this, not even perftest starts */
#define MEMLOCK_AMPLE (UINT64_C(1) << 30) /* jobs that move real data register more */

/* The device that a pod was given, if its network namespace has the interface of none. */
static const struct rp_host_port *only_port_elsewhere(const struct rp_host *host)
{
	const struct rp_host_port *found = NULL;

	RP_EACH(port, host->ports) {
		if (port->fabric != RP_ROCE)
			continue;
		if (!rp_port_is_elsewhere(port))
			return NULL;
		if (!found || found->access != RP_ACCESS_OK)
			found = port;
	}
	return found;
}

RP_END_RULE(rp_rule_other_namespace)
{
	const struct rp_host_port *port = end->port;
	struct rp_finding *finding;

	if (!port)
		port = only_port_elsewhere(end->host);
	if (!port || !rp_port_is_elsewhere(port) || !rp_host_port_active(port))
		return false;
	finding = rp_report_add_finding(
		report, RP_CAUSE_NO_GID, RP_PROVEN,
		"%s has no GID here, because its interface is in another network namespace.",
		rp_host_port_text(port).s);
	rp_finding_cite(finding, "A process can use only the GIDs of its own namespace's "
				 "interfaces. An interface of the same name here is another one.");
	rp_finding_advise(finding, "Give the container that interface, a VF or a macvlan on it, or "
				   "the host's network.");
	return true;
}

static void explain_file(enum rp_access access, const char *file, struct rp_finding *finding)
{
	if (access == RP_ACCESS_NO_MODULE) {
		rp_finding_cite(finding, "The kernel has no verbs device for it.");
		rp_finding_advise(finding, "Load the module with 'modprobe ib_uverbs'.");
	} else if (access == RP_ACCESS_NO_FILE) {
		rp_finding_cite(finding, "sysfs shows the device, but %s is missing.", file);
		rp_finding_advise(finding, "In a container, pass the file in with '--device %s'.",
				  rp_shell_word(file).s);
	} else {
		rp_finding_cite(finding, "The process has no permission to read and write %s.",
				file);
		rp_finding_advise(
			finding, "Use sudo, or give this user access to that file. In a container, "
				 "pass the file in with --device instead of mounting it.");
	}
}

static struct rp_finding *add_no_access(const char *who, const char *device,
					struct rp_report *report)
{
	return rp_report_add_finding(report, RP_CAUSE_NO_CAPABILITY, RP_PROVEN,
				     "%s cannot open %s.", who, device);
}

void rp_explain_access(enum rp_access access, const char *device, const char *file,
		       struct rp_report *report)
{
	explain_file(access, file, add_no_access("This process", device, report));
}

/* Rails with the same fault get the same summary, and so one finding. */
static struct rp_phrase devices_like(const struct rp_end *end)
{
	struct rp_phrase devices = { "" };

	RP_EACH(port, end->host->ports) {
		bool is_alike = end->is_rail && port->number == 1 &&
				port->access == end->port->access && rp_port_has_address(port);

		if (port == end->port || is_alike)
			rp_phrase_add(&devices, "%s", port->device);
	}
	return devices;
}

RP_END_RULE(rp_rule_no_access)
{
	const struct rp_host_port *port = end->port;
	const char *who = "This process";

	if (!port || port->access == RP_ACCESS_OK || port->access == RP_ACCESS_NO_PROVIDER)
		return false;
	if (end->host->process.files == RP_VIEW_SEEN)
		who = "The job";
	explain_file(port->access, port->device_file,
		     add_no_access(who, devices_like(end).s, report));
	return true;
}

static const char *provider_of(const struct rp_host_port *port)
{
	static const struct provider {
		const char *driver, *name;
	} providers[] = {
		{ "mlx5_core", "mlx5" }, { "mlx4_core", "mlx4" }, { "bnxt_en", "bnxt_re" },
		{ "ice", "irdma" },	 { "qede", "qedr" },
	};
	const struct provider *row;

	RP_FOR_EACH(row, providers)
		if (!strncmp(port->driver, row->driver, strlen(row->driver)))
			return row->name;
	return port->driver;
}

RP_END_RULE(rp_rule_no_provider)
{
	const struct rp_host_process *process = &end->host->process;
	const struct rp_host_port *port = end->port;
	struct rp_finding *finding;

	if (!port || port->access != RP_ACCESS_NO_PROVIDER)
		return false;
	if (process->qps.count) {
		rp_report_note(report, "no-provider",
			       "This libibverbs has no provider for %s. The job has QPs, so it "
			       "brings a library of its own.",
			       devices_like(end).s);
		return false;
	}
	finding = rp_report_add_finding(
		report, RP_CAUSE_NO_CAPABILITY, RP_LIKELY,
		"libibverbs cannot open %s, because it lacks the provider %s.", devices_like(end).s,
		provider_of(port));
	rp_finding_cite(finding,
			"The device and its file are there, but ibv_devinfo finds no device.");
	rp_finding_cite(finding, "This is harmless for a job that brings a libibverbs of its own.");
	rp_finding_advise(finding,
			  "Install the package ibverbs-providers (on RHEL, libibverbs), inside the "
			  "container if there is one. /etc/libibverbs.d must then have %s.driver.",
			  provider_of(port));
	return true;
}

const char *rp_rdma_cm_remedy(enum rp_access access)
{
	if (access == RP_ACCESS_NO_MODULE)
		return "Load the module with 'modprobe rdma_ucm'. In a container, also pass the "
		       "file "
		       "in with '--device " RP_RDMA_CM_FILE "'.";
	if (access == RP_ACCESS_NO_FILE)
		return "In a container, pass the file in with '--device " RP_RDMA_CM_FILE "'.";
	return "Use sudo, or give this user access to that file.";
}

RP_END_RULE(rp_rule_no_rdma_cm)
{
	struct rp_finding *finding;

	if (end->host->rdma_cm == RP_ACCESS_OK || !end->gid)
		return false;
	finding = rp_report_add_finding(report, RP_CAUSE_NO_CAPABILITY, RP_PROVEN,
					"This process cannot open " RP_RDMA_CM_FILE ".");
	rp_finding_cite(finding, "Through verbs, this command needs rdma_cm, as rping does.");
	rp_finding_advise(finding, "%s", rp_rdma_cm_remedy(end->host->rdma_cm));
	return true;
}

static bool is_limited_below(const struct rp_host_process *process, uint64_t bytes)
{
	uint64_t limit = rp_or(process->memlock_bytes, UINT64_MAX);
	bool is_nearly_used_up = process->pinned_bytes > limit - limit / 10;

	if (process->ipc_lock)
		return false;
	return limit < bytes || is_nearly_used_up;
}

RP_END_RULE(rp_rule_memlock)
{
	const struct rp_host_process *process = &end->host->process;
	struct rp_phrase limit = rp_phrase_bytes(process->memlock_bytes.value);
	struct rp_phrase job = { "A job started from here" };
	struct rp_finding *finding;

	if (!is_limited_below(process, MEMLOCK_AMPLE))
		return false;
	if (!process->pid.set && !is_limited_below(process, MEMLOCK_TINY)) {
		rp_report_note(report, "memlock",
			       "Jobs started from here may register only %s (ulimit -l). That is "
			       "enough for perftest, but too little for most jobs. Use --pid to "
			       "check a running job.",
			       limit.s);
		return false;
	}
	if (process->pid.set)
		job = rp_phrase("%s (PID %" PRIu64 ")", process->name, process->pid.value);
	finding = rp_report_add_finding(report, RP_CAUSE_MEMLOCK, RP_LIKELY,
					"%s may register only %s.", job.s, limit.s);
	rp_finding_cite(finding,
			"That is the job's RLIMIT_MEMLOCK, and the job lacks CAP_IPC_LOCK.");
	if (process->pid.set)
		rp_finding_cite(finding, "The job has pinned %s so far.",
				rp_phrase_bytes(process->pinned_bytes).s);
	rp_finding_cite(finding, "Beyond the limit, ibv_reg_mr fails with 'Cannot allocate "
				 "memory'. A job that fails in another way has another fault.");
	rp_finding_advise(finding, RP_MEMLOCK_REMEDY);
	return true;
}
