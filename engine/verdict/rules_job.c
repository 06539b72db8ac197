/* Whether the ports that a job's variables select can carry its traffic. */
#include "evidence/job.h"
#include "verdict/host_rules.h"

static struct rp_phrase active_ports(const struct rp_host *host)
{
	struct rp_phrase ports = { "" };

	RP_EACH(port, host->ports)
		if (rp_host_port_active(port))
			rp_phrase_add(&ports, "%s:%u", port->device, port->number);
	return ports;
}

/* UCX takes the name of an interface to mean TCP on it, which may well be intended. */
static bool names_an_interface(const struct rp_host *host, const struct rp_device_list *list)
{
	struct rp_device_entry entry;

	for (const char *at = list->entries; rp_device_list_next(&at, &entry);)
		if (rp_host_netdev(host, entry.name)->name[0])
			return true;
	return false;
}

/* A port that is named and is down gets a finding of its own. */
static bool selects_nothing(const struct rp_host *host, const struct rp_device_list *list)
{
	RP_EACH(port, host->ports) {
		if (rp_device_list_names(list, port))
			return false;
		if (rp_device_list_selects(list, port) && rp_host_port_active(port))
			return false;
	}
	return true;
}

static void judge_selection(const struct rp_host *host, enum rp_library library,
			    struct rp_report *report)
{
	struct rp_device_list list = rp_job_devices(host, library);
	struct rp_phrase active = active_ports(host);
	struct rp_finding *finding;

	if (!active.s[0] || !selects_nothing(host, &list))
		return;
	if (library == RP_UCX && (list.excludes || names_an_interface(host, &list))) {
		rp_report_note(report, "job-settings",
			       "UCX_NET_DEVICES=%.200s selects no RDMA port, so UCX uses TCP.",
			       list.value);
		return;
	}
	finding = rp_report_add_finding(report, RP_CAUSE_NOT_ROCE, RP_PROVEN,
					"%s=%.200s selects no active RDMA port of this host.",
					list.variable, list.value);
	rp_finding_cite(finding, "The active ports are %s.", active.s);
	if (library == RP_NCCL)
		rp_finding_cite(finding,
				"NCCL then says 'NET/IB : No device found', and uses TCP.");
	else
		rp_finding_cite(finding, "UCX then says that the network device is not available.");
	rp_finding_advise(finding, "Set %s to some of those ports.", list.variable);
}

/* The libraries pass over a port that is down or closed to them, which matters if it was named. */
static bool would_use(const struct rp_device_list *list, const struct rp_host_port *port)
{
	if (port->fabric != RP_ROCE || !rp_device_list_selects(list, port))
		return false;
	if (rp_device_list_names(list, port))
		return true;
	return rp_host_port_active(port) && port->access == RP_ACCESS_OK;
}

static void judge_port(const struct rp_host *host, const struct rp_host_port *port,
		       const struct rp_device_list *list, struct rp_report *report)
{
	struct rp_end end = rp_end_on(host, port);
	struct rp_report part = { 0 };
	struct rp_error unused;

	end.port = port;
	rp_end_take_jobs_index(&end);
	if (rp_end_choose(&end, &unused))
		return;
	rp_judge_end(&end, true, &part);
	rp_list_free(&part.notes.any);
	RP_EACH(finding, part.findings) {
		if (list->value[0])
			rp_finding_cite(finding, "%s=%.200s selects this port.", list->variable,
					list->value);
		else
			rp_finding_cite(finding, "Without %s, the job takes every active port.",
					list->variable);
	}
	rp_merge_report(report, &part);
}

struct rp_phrase rp_job_ports_without_roce(const struct rp_host *host)
{
	struct rp_phrase ports = { "" };

	RP_EACH(port, host->ports) {
		if (port->fabric == RP_ROCE || !rp_host_port_active(port))
			continue;
		if (rp_job_selects(host, port))
			rp_phrase_add(&ports, "%s (%s)", port->device,
				      rp_fabric_names[port->fabric]);
	}
	return ports;
}

/* An ok for the host's RoCE ports would say nothing of such a job. */
static void judge_fabric(const struct rp_host *host, struct rp_report *report)
{
	struct rp_device_list list = rp_job_main_devices(host);
	struct rp_finding *finding;

	if (!rp_job_avoids_roce(host) || !rp_host_best_gid(host, NULL, NULL))
		return;
	finding = rp_report_add_finding(report, RP_CAUSE_NOT_ROCE, RP_PROVEN,
					"The job does not use RoCE. It selects only %s.",
					rp_job_ports_without_roce(host).s);
	rp_finding_cite(finding, "The job has %s=%.200s.", list.variable, list.value);
	rp_finding_cite(finding,
			"That is no fault if the job is meant for that fabric, but rdmapkt "
			"cannot judge it.");
	rp_finding_advise(finding,
			  "Check those ports with that fabric's tools (for InfiniBand, ibstat and "
			  "ibdiagnet). To judge a RoCE port of this host, name it with -d.");
}

static bool user_named_a_port(const struct rp_rails *rails, const struct rp_host *host)
{
	return !rails->is_survey && host->question.device[0];
}

void rp_judge_job(const struct rp_rails *rails, const struct rp_host *host,
		  struct rp_report *report)
{
	if (rails->is_survey)
		judge_fabric(host, report);
	for (int library = 0; library < RP_LIBRARY_COUNT; library++) {
		struct rp_device_list list = rp_job_devices(host, library);

		if (!list.is_in_use)
			continue;
		judge_selection(host, library, report);
		if (user_named_a_port(rails, host))
			continue;
		RP_EACH(port, host->ports)
			if (would_use(&list, port) && !rp_rails_have(rails, port))
				judge_port(host, port, &list, report);
	}
}
