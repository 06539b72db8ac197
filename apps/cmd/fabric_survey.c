#include "cmd/fabric_survey.h"

#include <bsd/string.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "base/shell.h"
#include "base/utf8.h"
#include "evidence/candidates.h"
#include "host/snapshot.h"
#include "host/sysfs.h"
#include "verdict/judge.h"

struct survey {
	struct rp_host host;
	struct rp_candidates candidates;
	struct rp_evidence evidence;
	struct rp_report found; /* not yet among the faults */
	struct rp_task_report *report;
	bool lacks_memory;
};

static void copy_text(char *to, const char *from, size_t size)
{
	strlcpy(to, from, size);
	rp_utf8_tidy(to);
}

static void identify(const struct rp_host *host, struct rp_task_report *report)
{
	struct stat network = { 0 };
	char boot[48];

	if (!rp_sysfs_read(boot, sizeof(boot), "/proc/sys/kernel/random/boot_id"))
		strlcpy(boot, host->name, sizeof(boot));
	stat("/proc/self/ns/net", &network);
	copy_text(report->name, host->name, sizeof(report->name));
	copy_text(report->identity, rp_phrase("%s:%ju", boot, (uintmax_t)network.st_ino).s,
		  sizeof(report->identity));
}

/* A finding that several NICs draw in the same words is one fault of the host. */
static void add_fault(struct survey *survey, const struct rp_finding *finding, uint32_t nic)
{
	struct rp_task_fault fault = { finding->cause, finding->confidence, .nic = nic };
	struct rp_task_fault *added;

	if (finding->cause == RP_CAUSE_MEMLOCK)
		fault.nic = RP_NO_INDEX;
	copy_text(fault.summary, finding->summary, sizeof(fault.summary));
	copy_text(fault.next_step, finding->next_step, sizeof(fault.next_step));
	RP_EACH(known, survey->report->faults) {
		if (strcmp(known->summary, fault.summary) != 0)
			continue;
		if (known->nic != nic)
			known->nic = RP_NO_INDEX;
		return;
	}
	if (survey->report->faults.count == RP_TASK_FAULTS_MAX)
		return;
	added = rp_list_add(&survey->report->faults);
	if (added)
		*added = fault;
	else
		survey->lacks_memory = true;
}

static void keep_findings(struct survey *survey, uint32_t nic)
{
	RP_EACH(finding, survey->found.findings)
		add_fault(survey, finding, nic);
	survey->lacks_memory |= survey->found.is_incomplete;
	rp_report_free(&survey->found);
}

/* Returns whether doctor has found a fault of the port itself. */
static bool ask_doctor(struct survey *survey, const struct rp_end *end)
{
	struct rp_rails *rails = &survey->evidence.rails;
	struct rp_rail *rail = rp_list_add(&rails->list);

	if (!rail) {
		survey->lacks_memory = true;
		return false;
	}
	rail->here = *end;
	rails->is_survey = true;
	survey->evidence.hosts_only = true;
	rp_judge(&survey->evidence, &survey->found);
	rp_rails_free(rails);
	RP_EACH(finding, survey->found.findings)
		if (finding->cause != RP_CAUSE_MEMLOCK)
			return true;
	return false;
}

static void explain_no_link(const struct rp_host_netdev *netdev, struct rp_report *found)
{
	struct rp_finding *finding;

	if (!netdev->up) {
		finding = rp_report_add_finding(found, RP_CAUSE_LINK_DOWN, RP_PROVEN,
						"%s is switched off.", netdev->name);
		rp_finding_advise(finding, "Bring the interface up with 'ip link set %s up'.",
				  rp_shell_word(netdev->name).s);
		return;
	}
	finding = rp_report_add_finding(found, RP_CAUSE_LINK_DOWN, RP_PROVEN, "%s has no carrier.",
					netdev->name);
	rp_finding_advise(
		finding,
		"Check the cable, the optic and the switch port. 'ethtool %s' may name the reason.",
		rp_shell_word(netdev->name).s);
}

static void explain_no_address(const struct rp_candidate *candidate, const struct rp_nic *nic,
			       struct rp_report *found)
{
	const struct rp_end *end = &candidate->end;
	struct rp_finding *finding;

	if (end->port && rp_port_has_address(end->port)) {
		finding = rp_report_add_finding(found, RP_CAUSE_NO_GID, RP_PROVEN,
						"fabric needs a RoCEv2 GID with a configured "
						"address, and found none on %s.",
						rp_host_port_text(end->port).s);
		rp_finding_advise(finding,
				  "Run 'rdmapkt doctor' on that host to list the GIDs. Then "
				  "give another index with -x, or other NICs with -d.");
		return;
	}
	finding = rp_report_add_finding(found, RP_CAUSE_NO_GID, RP_PROVEN,
					"%s has no configured address.", rp_nic_name(nic));
	rp_finding_advise(finding,
			  "Give the interface an address with 'ip address add ADDRESS/PREFIX dev "
			  "%s'. A link-local address is not enough.",
			  rp_shell_word(nic->netdev).s);
}

/* For what doctor accepts, or does not look at. */
static void explain_unusable(const struct rp_candidate *candidate, const struct rp_nic *nic,
			     struct rp_report *found)
{
	struct rp_finding *finding;

	if (!candidate->end.port && !candidate->netdev->carrier) {
		explain_no_link(candidate->netdev, found);
		return;
	}
	if (rp_gid_is_zero(&nic->address)) {
		explain_no_address(candidate, nic, found);
		return;
	}
	finding = rp_report_add_finding(found, RP_CAUSE_LOCAL_MTU, RP_PROVEN,
					"%s has an MTU of %u, which is too small for RoCE.",
					nic->netdev, nic->mtu);
	rp_finding_advise(finding,
			  "Give it the MTU of the other hosts with 'ip link set %s mtu N'.",
			  rp_shell_word(nic->netdev).s);
}

static void explain_shared_subnet(const struct rp_candidate *candidate, struct rp_report *found)
{
	const struct rp_host_netdev *other = rp_candidate_arp_rival(candidate);
	struct rp_finding *finding;

	if (!other)
		return;
	finding = rp_report_add_finding(found, RP_CAUSE_SHARED_SUBNET, RP_LIKELY,
					"%s is in the same subnet as %s, which answers ARP for %s "
					"too. So peers may send to the wrong NIC.",
					candidate->netdev->name, other->name,
					rp_gid_text(&candidate->address).s);
	rp_finding_advise(finding,
			  "Give each interface a subnet of its own. Or run 'sysctl "
			  "net.ipv4.conf.all.arp_ignore=1 net.ipv4.conf.all.arp_announce=2', and "
			  "give each address its own routing table ('ip rule add from ...').");
}

static void judge_nic(struct survey *survey, uint32_t index)
{
	const struct rp_candidate *candidate = &survey->candidates.list.at[index];
	const struct rp_nic *nic = &survey->report->nics.at[index];
	bool is_explained = false;

	if (candidate->end.port)
		is_explained = ask_doctor(survey, &candidate->end);
	if (!nic->is_usable && !is_explained)
		explain_unusable(candidate, nic, &survey->found);
	if (nic->is_usable)
		explain_shared_subnet(candidate, &survey->found);
	keep_findings(survey, index);
}

/* A spare port without a cable or an address is no fault, unless the host has nothing else. */
static void judge_nics(struct survey *survey)
{
	bool any_is_in_service = false;

	RP_EACH(candidate, survey->candidates.list)
		any_is_in_service |= rp_candidate_is_in_service(candidate);
	for (uint32_t i = 0; i < survey->report->nics.count; i++) {
		const struct rp_candidate *candidate = &survey->candidates.list.at[i];

		if (candidate->is_named || rp_candidate_is_in_service(candidate) ||
		    !any_is_in_service)
			judge_nic(survey, i);
	}
}

static void explain_no_nic(struct survey *survey)
{
	struct rp_end end = { .host = &survey->host };
	struct rp_finding *finding;
	struct rp_error unused;

	rp_end_choose(&end, &unused);
	if (rp_host_has_roce(&survey->host) && ask_doctor(survey, &end))
		return;
	finding = rp_report_add_finding(
		&survey->found, RP_CAUSE_NO_GID, RP_PROVEN,
		"This host has no RoCE port, and no Ethernet interface with an address.");
	rp_finding_advise(finding, "Run 'rdmapkt doctor' on that host. To use another kind of "
				   "interface, name it with -d.");
}

static void explain_unknown_name(struct survey *survey, const char *name)
{
	struct rp_candidates all = { .host = &survey->host };
	struct rp_phrase names = { "" };
	struct rp_finding *finding;

	if (rp_candidates_add_all(&all))
		survey->lacks_memory = true;
	RP_EACH(candidate, all.list) {
		struct rp_nic nic = rp_candidate_nic(candidate);

		if (nic.port > 1)
			rp_phrase_add(&names, "%s:%u", nic.device, nic.port);
		else
			rp_phrase_add(&names, "%s", rp_nic_name(&nic));
	}
	rp_list_free(&all.list.any);
	finding = rp_report_add_finding(
		&survey->found, RP_CAUSE_NOT_ROCE, RP_PROVEN,
		"This host has no RDMA device, interface or PCI address '%.80s'.", name);
	if (names.s[0])
		rp_finding_advise(finding,
				  "Check the name, and that the NIC and its driver are there. The "
				  "host has these NICs: %s.",
				  names.s);
	else
		rp_finding_advise(finding, "The host has no other NIC with an address either. Run "
					   "'rdmapkt doctor' there.");
}

/* A host with many virtual functions has more ports than a report holds, but uses few. */
static void limit_candidates(struct survey *survey)
{
	struct rp_candidates *candidates = &survey->candidates;
	struct rp_finding *finding;
	size_t kept = 0;

	if (candidates->list.count <= RP_TASK_NICS_MAX)
		return;
	RP_EACH(candidate, candidates->list)
		if (candidate->is_named || rp_candidate_is_in_service(candidate))
			candidates->list.at[kept++] = *candidate;
	candidates->list.count = rp_min(kept, RP_TASK_NICS_MAX);
	if (kept <= RP_TASK_NICS_MAX)
		return;
	finding = rp_report_add_finding(&survey->found, RP_CAUSE_NO_CAPABILITY, RP_PROVEN,
					"This host has %zu NICs, and only the first %d take part.",
					kept, RP_TASK_NICS_MAX);
	rp_finding_advise(finding, "Name at most %d NICs with -d.", RP_TASK_NICS_MAX);
}

static int choose_candidates(struct survey *survey, const struct survey_question *question)
{
	survey->candidates = (struct rp_candidates){
		.host = &survey->host,
		.gid_index = question->gid_index,
		.prefers_ipv6 = question->prefers_ipv6,
	};
	if (!question->device_count && rp_candidates_add_all(&survey->candidates))
		return -ENOMEM;
	for (unsigned int i = 0; i < question->device_count; i++) {
		int failure = rp_candidates_add_named(&survey->candidates, question->devices[i]);

		if (failure == -ENOMEM)
			return failure;
		if (failure)
			explain_unknown_name(survey, question->devices[i]);
	}
	limit_candidates(survey);
	if (!question->device_count && !survey->candidates.list.count)
		explain_no_nic(survey);
	keep_findings(survey, RP_NO_INDEX);
	return 0;
}

static int examine(struct survey *survey, const struct survey_question *question)
{
	struct rp_error err;
	int failure = rp_snapshot_take(&survey->host, &err);

	identify(&survey->host, survey->report);
	if (failure == -ENOMEM)
		return failure;
	if (failure) {
		struct rp_finding *finding = rp_report_add_finding(
			&survey->found, RP_CAUSE_NO_CAPABILITY, RP_PROVEN,
			"This host's interfaces cannot be read (%s).", strerror(-failure));

		rp_finding_advise(finding, "Allow the task to use netlink sockets and /proc.");
		keep_findings(survey, RP_NO_INDEX);
		return 0;
	}
	/* Only -d and -x choose. A variable in a site's profile must not hide a NIC from the check.
	 */
	survey->host.process.settings = (struct rp_job_settings){ 0 };
	if (choose_candidates(survey, question))
		return -ENOMEM;
	RP_EACH(candidate, survey->candidates.list) {
		struct rp_nic *nic = rp_list_add(&survey->report->nics);

		if (!nic)
			return -ENOMEM;
		*nic = rp_candidate_nic(candidate);
	}
	judge_nics(survey);
	return 0;
}

int survey_host(const struct survey_question *question, struct rp_task_report *report)
{
	struct survey *survey = calloc(1, sizeof(*survey));
	int failure;

	*report = (struct rp_task_report){ 0 };
	if (!survey)
		return -ENOMEM;
	survey->report = report;
	failure = examine(survey, question);
	if (survey->lacks_memory)
		failure = -ENOMEM;
	rp_report_free(&survey->found);
	rp_list_free(&survey->candidates.list.any);
	rp_host_free(&survey->host);
	free(survey);
	return failure;
}
