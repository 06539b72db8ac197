/* Tasks that are missing, and what doctor has found on the hosts of the others. */

#include "verdict/cluster_wire.h"

static const struct absence {
	enum rp_task_state state;
	const char *what, *evidence, *next_step;
} absences[] = {
	{ RP_TASK_NEVER_JOINED, "never joined",
	  "Its NICs were not tested. A task that cannot start, cannot reach rank 0 or has another "
	  "secret looks the same from here.",
	  "Read the launcher's output for that task. Check that its host has rdmapkt, reaches the "
	  "address of --coordinator, and has the same RDMAPKT_TOKEN or home directory. If tasks "
	  "start slowly, raise --wait." },
	{ RP_TASK_DIED, "ended during the check",
	  "Its connection to rank 0 closed, so its NICs were not tested to the end.",
	  "Read the launcher's output for that task, and 'dmesg -T' on its host. Look for a crash, "
	  "a reboot or a lack of memory. Then repeat the check." },
	{ RP_TASK_HUNG, "stopped answering during the check",
	  "Its reply to rank 0 did not come in time, so its NICs were not tested to the end.",
	  "Check that its host is up and reaches rank 0. Read 'uptime' and 'dmesg -T' there, and "
	  "look for a hung driver. The network to the coordinator is a suspect too, such as a "
	  "small MTU on it. So repeat the check with --coordinator on the management network." },
};

/* The tasks of monitor may join again at any time. */
static const struct absence absences_in_watch[] = {
	{ RP_TASK_NEVER_JOINED, "never joined",
	  "Its NICs are not watched. A task that cannot start, cannot reach rank 0 or has another "
	  "secret looks the same from here.",
	  "Read the output of that task. Check that its host has rdmapkt, reaches the address of "
	  "--coordinator, and has the same RDMAPKT_TOKEN or home directory." },
	{ RP_TASK_DIED, "ended", "Its connection to rank 0 closed, so its NICs are not watched.",
	  "Read the output of that task, and 'dmesg -T' on its host. Look for a crash, a reboot or "
	  "a lack of memory. Then start the task again." },
	{ RP_TASK_HUNG, "stopped answering",
	  "Its reply to rank 0 did not come in time, so its NICs are not watched.",
	  "Check that its host is up and reaches rank 0. Read 'uptime' and 'dmesg -T' there, and "
	  "look for a hung driver. If --coordinator is on the RoCE network, a fault of that "
	  "network "
	  "looks the same, so move it to the management network." },
};

static struct rp_phrase tasks_text(const struct rp_cluster *cluster, const struct rp_indexes *hosts)
{
	uint32_t first = hosts->at[0];

	if (hosts->count > 1)
		return rp_phrase("The tasks of %s", rp_hosts_text(cluster, hosts).s);
	if (!cluster->hosts.at[first].report.name[0])
		return rp_phrase("The task of rank %u", first);
	return rp_phrase("The task of %s (rank %u)", rp_host_label(cluster, first).s, first);
}

#define RANKS_SHOWN 16

static struct rp_phrase ranks_text(const struct rp_indexes *hosts)
{
	struct rp_phrase text = { "" };

	for (size_t i = 0; i < rp_min(hosts->count, RANKS_SHOWN); i++)
		rp_phrase_add(&text, "%u", hosts->at[i]);
	if (hosts->count > RANKS_SHOWN)
		return rp_phrase("%s and %zu more", text.s, hosts->count - RANKS_SHOWN);
	return text;
}

static void report_absence(struct rp_judging *judging, const struct absence *absence,
			   const struct rp_indexes *hosts)
{
	const struct rp_cluster *cluster = judging->cluster;
	struct rp_cluster_finding *finding =
		rp_cluster_add(judging, RP_CAUSE_TASK_MISSING, RP_PROVEN, "%s %s.",
			       tasks_text(cluster, hosts).s, absence->what);

	RP_EACH(host, *hosts)
		rp_list_host(judging, finding, *host);
	if (hosts->count == 1) {
		rp_finding_cite(&finding->is, "That is 1 of %zu tasks. %s", cluster->hosts.count,
				absence->evidence);
		rp_finding_advise(&finding->is, "%s", absence->next_step);
		return;
	}
	rp_finding_cite(&finding->is,
			"Those are %zu of %zu tasks, with the ranks %s. Probes from and to their "
			"NICs are missing.",
			hosts->count, cluster->hosts.count, ranks_text(hosts).s);
	if (cluster->settings.is_endless && hosts->count + 1 == cluster->hosts.count) {
		rp_finding_advise(
			&finding->is,
			"Only the task of rank 0 is left, so begin with its host, %s, and with "
			"the network of --coordinator. If those are fine, read the output of "
			"another task.",
			rp_host_label(cluster, 0).s);
		return;
	}
	rp_finding_advise(&finding->is, "Begin with %s. %s", rp_host_label(cluster, hosts->at[0]).s,
			  absence->next_step);
}

void rp_judge_missing_tasks(struct rp_judging *judging)
{
	const struct rp_cluster *cluster = judging->cluster;
	const struct absence *table = absences;

	if (cluster->settings.is_endless)
		table = absences_in_watch;
	for (const struct absence *absence = table; absence < table + RP_COUNT(absences);
	     absence++) {
		struct rp_indexes hosts = { 0 };

		for (uint32_t host = 0; host < cluster->hosts.count; host++)
			if (cluster->hosts.at[host].state == absence->state)
				rp_indexes_add(judging, &hosts, host);
		/* Ctrl-C reaches the other tasks too, or ends the wait for them. */
		if (hosts.count && cluster->was_interrupted)
			rp_report_note(&judging->report->report, "task-missing",
				       "%s %s, perhaps because of the interruption.",
				       tasks_text(cluster, &hosts).s, absence->what);
		else if (hosts.count)
			report_absence(judging, absence, &hosts);
		rp_list_free(&hosts.any);
	}
}

/* One fault in the report of one host. */
struct surveyed {
	const struct rp_task_fault *fault;
	uint32_t host, nic;
};

struct surveyed_list {
	RP_LIST(struct surveyed);
};

/* @first is the first NIC of @host, if it has any. */
static uint32_t find_nic(const struct rp_cluster *cluster, uint32_t first, uint32_t host,
			 uint32_t index_on_host)
{
	for (uint32_t nic = first; nic < cluster->nics.count; nic++) {
		if (cluster->nics.at[nic].host != host)
			break;
		if (cluster->nics.at[nic].index_on_host == index_on_host)
			return nic;
	}
	return RP_NO_INDEX;
}

static void collect_faults(struct rp_judging *judging, struct surveyed_list of[RP_CAUSE_COUNT])
{
	const struct rp_cluster *cluster = judging->cluster;
	uint32_t first = 0;

	for (uint32_t host = 0; host < cluster->hosts.count; host++) {
		while (first < cluster->nics.count && cluster->nics.at[first].host < host)
			first++;
		if (cluster->hosts.at[host].state == RP_TASK_IS_SPARE)
			continue;
		RP_EACH(fault, cluster->hosts.at[host].report.faults) {
			struct surveyed *added = rp_list_add(&of[fault->cause]);

			if (!added) {
				judging->report->report.is_incomplete = true;
				return;
			}
			added->fault = fault;
			added->host = host;
			added->nic = find_nic(cluster, first, host, fault->nic);
		}
	}
}

static struct rp_indexes hosts_of(struct rp_judging *judging, const struct surveyed_list *faults)
{
	struct rp_indexes hosts = { 0 };

	RP_EACH(surveyed, *faults)
		if (surveyed == faults->at || surveyed[-1].host != surveyed->host)
			rp_indexes_add(judging, &hosts, surveyed->host);
	return hosts;
}

/* The first is in the summary already. Most of the others say the same. */
static void cite_other_faults(const struct rp_cluster *cluster, const struct surveyed_list *faults,
			      struct rp_finding *finding)
{
	const char *cited[RP_CITED_MAX] = { faults->at[0].fault->summary };
	size_t count = 1;

	RP_EACH(surveyed, *faults) {
		bool is_new = count < RP_CITED_MAX;

		for (size_t i = 0; is_new && i < count; i++)
			is_new = strcmp(cited[i], surveyed->fault->summary) != 0;
		if (!is_new)
			continue;
		cited[count++] = surveyed->fault->summary;
		rp_finding_cite(finding, "On %s: %s", rp_host_label(cluster, surveyed->host).s,
				surveyed->fault->summary);
	}
}

static void report_faults(struct rp_judging *judging, const struct surveyed_list *faults)
{
	const struct rp_cluster *cluster = judging->cluster;
	const struct rp_task_fault *first = faults->at[0].fault;
	struct rp_phrase first_host = rp_host_label(cluster, faults->at[0].host);
	struct rp_indexes hosts = hosts_of(judging, faults);
	struct rp_phrase where = rp_phrase("On %s", first_host.s);
	struct rp_cluster_finding *finding;
	const char *others = "";

	if (hosts.count > 1)
		where = rp_phrase("%zu hosts have this fault. On %s", hosts.count, first_host.s);
	finding =
		rp_cluster_add(judging, first->cause, RP_PROVEN, "%s: %s", where.s, first->summary);
	RP_EACH(surveyed, *faults) {
		rp_list_host(judging, finding, surveyed->host);
		if (surveyed->nic != RP_NO_INDEX)
			rp_list_nic(judging, finding, surveyed->nic);
		if (surveyed->fault->confidence == RP_LIKELY)
			finding->is.confidence = RP_LIKELY;
	}
	rp_finding_cite(&finding->is, "It was found on %zu of %u hosts: %s.", hosts.count,
			rp_cluster_totals(cluster).hosts, rp_hosts_text(cluster, &hosts).s);
	cite_other_faults(cluster, faults, &finding->is);
	if (first->cause == RP_CAUSE_SHARED_SUBNET && hosts.count > 1)
		others = rp_likewise_text(finding);
	else if (hosts.count > 1)
		others = " Run 'rdmapkt doctor' on the other hosts for their steps.";
	else if (first->cause != RP_CAUSE_SHARED_SUBNET && faults->count > 1)
		others = " Run 'rdmapkt doctor' there for the other steps.";
	rp_finding_advise(&finding->is, "On %s: %s%s", first_host.s, first->next_step, others);
	rp_list_free(&hosts.any);
}

/* NICs of one subnet do no harm on separate links, so only lost probes make that a finding. */
static bool is_harmless(const struct rp_cluster *cluster, enum rp_cause cause)
{
	if (cause != RP_CAUSE_SHARED_SUBNET)
		return false;
	RP_EACH(fault, cluster->faults)
		if (rp_follows_from_shared_subnet(cluster, fault))
			return false;
	return true;
}

void rp_judge_surveys(struct rp_judging *judging)
{
	struct surveyed_list of[RP_CAUSE_COUNT] = { 0 };

	collect_faults(judging, of);
	for (enum rp_cause cause = 0; cause < RP_CAUSE_COUNT; cause++) {
		if (of[cause].count && is_harmless(judging->cluster, cause))
			rp_report_note(&judging->report->report, "shared-subnet",
				       "On %s, %s No probe was lost by that.",
				       rp_host_label(judging->cluster, of[cause].at[0].host).s,
				       of[cause].at[0].fault->summary);
		else if (of[cause].count && rp_cause_name(cause))
			report_faults(judging, &of[cause]);
		rp_list_free(&of[cause].any);
	}
}
