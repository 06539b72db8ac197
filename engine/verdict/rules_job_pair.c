/* Whether each port that a job names has a counterpart on the other host. */
#include "evidence/job.h"
#include "evidence/routing.h"
#include "verdict/host_rules.h"

/* One host, and what one library selects there. */
struct job {
	const struct rp_host *host;
	struct rp_device_list list;
};

static bool may_use(const struct job *job, const struct rp_host_port *port)
{
	if (!rp_port_could_be_rail(job->host, port))
		return false;
	return !job->list.is_in_use || rp_device_list_selects(&job->list, port);
}

static struct rp_phrase working_ports(const struct job *job)
{
	struct rp_phrase ports = { "" };

	RP_EACH(port, job->host->ports)
		if (may_use(job, port) && rp_port_is_working(port))
			rp_phrase_add(&ports, "%s", rp_host_port_text(port).s);
	return ports;
}

static bool has_partner(const struct rp_rails *rails, const struct job *job,
			const struct rp_host_port *port, const struct job *other)
{
	RP_EACH(rail, rails->list)
		if (rp_rail_end(rail, job->host)->port == port)
			return may_use(other, rp_rail_end(rail, other->host)->port);
	return false;
}

static bool reaches(const struct job *job, const struct rp_host_port *port, const struct job *other)
{
	RP_EACH(theirs, other->host->ports) {
		if (!may_use(other, theirs))
			continue;
		RP_EACH(entry, theirs->gids)
			if (entry->netdev[0] && rp_gid_is_configured(&entry->gid) &&
			    rp_route_through(job->host, &entry->gid, port))
				return true;
	}
	return false;
}

static const struct rp_host_port *namesake(const struct rp_host *host,
					   const struct rp_host_port *port)
{
	RP_EACH(one, host->ports)
		if (!strcmp(one->device, port->device) && one->number == port->number)
			return one;
	return NULL;
}

static void cite_job(struct rp_finding *finding, const struct job *job)
{
	if (job->list.value[0])
		rp_finding_cite(finding, "On %s, the job has %s=%.200s.", job->host->name,
				job->list.variable, job->list.value);
}

static void explain_missing(const struct job *job, const struct rp_host_port *port,
			    const struct job *other, struct rp_report *report)
{
	struct rp_finding *finding = rp_report_add_finding(
		report, RP_CAUSE_NOT_ROCE, RP_LIKELY, "Both jobs name %s, but %s has no such port.",
		rp_host_port_text(port).s, other->host->name);

	cite_job(finding, job);
	cite_job(finding, other);
	rp_finding_cite(finding, "The job on %s goes on without that rail, and uses %s.",
			other->host->name, working_ports(other).s);
	rp_finding_advise(
		finding,
		"On %s, look for the NIC with 'rdma link' and in the kernel's log. If it has "
		"another name there, correct %s. Or leave the port out on both hosts.",
		other->host->name, job->list.variable);
}

static void explain_unreached(const struct job *job, const struct rp_host_port *port,
			      const struct job *other, struct rp_report *report)
{
	struct rp_finding *finding = rp_report_add_finding(
		report, RP_CAUSE_ROUTE_NOT_RDMA, RP_LIKELY,
		"The job on %s names %s, which has no route to any port that a job on %s would "
		"use.",
		job->host->name, rp_host_port_text(port).s, other->host->name);

	cite_job(finding, job);
	cite_job(finding, other);
	rp_finding_cite(finding, "A job on %s would use %s.", other->host->name,
			working_ports(other).s);
	rp_finding_cite(finding, "This is harmless if that port talks only to other hosts.");
	rp_finding_advise(finding, "Set %s to the same rails on both hosts.", job->list.variable);
}

static void judge_named_ports(const struct rp_rails *rails, const struct job *job,
			      const struct job *other, struct rp_report *report)
{
	if (!job->list.is_in_use || !working_ports(other).s[0])
		return;
	RP_EACH(port, job->host->ports) {
		const struct rp_host_port *theirs = namesake(other->host, port);
		bool both_name_it = rp_device_list_names(&other->list, port);

		if (!rp_device_list_names(&job->list, port) || !may_use(job, port))
			continue;
		if (!rp_port_is_working(port) || has_partner(rails, job, port, other))
			continue;
		/* Such a port has a finding of its own. */
		if (both_name_it && theirs && theirs->fabric == RP_ROCE &&
		    !rp_port_is_working(theirs))
			continue;
		if (both_name_it && !theirs)
			explain_missing(job, port, other, report);
		else if (!reaches(job, port, other))
			explain_unreached(job, port, other, report);
	}
}

void rp_judge_job_pair(const struct rp_rails *rails, struct rp_report *report)
{
	const struct rp_rail *first = rails->list.at;

	if (!rails->is_survey || !first->there.port || !first->here.port)
		return;
	/* No ports were paired, and a finding has said why. */
	if (!first->there.is_rail && report->findings.count)
		return;
	for (int library = 0; library < RP_LIBRARY_COUNT; library++) {
		struct job ours = { first->here.host, rp_job_devices(first->here.host, library) };
		struct job theirs = { first->there.host,
				      rp_job_devices(first->there.host, library) };

		/* UCX often serves storage, whose peers are other hosts. */
		if (library == RP_UCX && (!ours.list.is_in_use || !theirs.list.is_in_use))
			continue;
		judge_named_ports(rails, &ours, &theirs, report);
		judge_named_ports(rails, &theirs, &ours, report);
	}
}
