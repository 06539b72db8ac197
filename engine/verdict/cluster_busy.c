/* Hosts that drop probes themselves, or whose task does not get to run. */
#include <errno.h>
#include <stdlib.h>

#include "verdict/cluster_rules.h"

#define UNSENT_SHARE_MAX   0.01
#define OVERRUN_ROUNDS_MIN 2
#define STALL_MIN_NS	   (2 * RP_SECOND)
#define STALL_FACTOR	   4 /* times that of the median host */

static uint64_t tried_probes(const struct rp_cluster_nic *nic)
{
	return nic->out.sent + nic->unsent;
}

static bool drops_probes(const struct rp_cluster *cluster, const struct rp_cluster_nic *nic)
{
	return rp_host_works(cluster, nic->host) &&
	       rp_ratio(nic->unsent, tried_probes(nic)) > UNSENT_SHARE_MAX;
}

static const char *send_remedy(int error)
{
	switch (error) {
	case ENETDOWN:
	case ENETUNREACH:
	case EHOSTUNREACH:
	case EADDRNOTAVAIL:
		return "check the link, the address and the routes";
	case EMSGSIZE:
		return "check the MTU of the interface and of its routes";
	case EPERM:
	case EACCES:
		return "check the firewall and the size of the conntrack table";
	default:
		return "check the firewall, and the drops that 'tc -s qdisc' shows";
	}
}

static void report_unsent(struct rp_judging *judging, const struct rp_indexes *nics)
{
	const struct rp_cluster *cluster = judging->cluster;
	struct rp_nic_words words = rp_nic_words(cluster, nics->at[0]);
	struct rp_cluster_finding *finding =
		rp_cluster_add(judging, RP_CAUSE_TX_DROP, RP_PROVEN,
			       "The host's own kernel refused to send probes from %s.",
			       rp_nics_text(cluster, nics).s);
	struct rp_counts sum = { 0 };

	rp_list_nics(judging, finding, nics);
	RP_EACH(index, *nics) {
		const struct rp_cluster_nic *nic = &cluster->nics.at[*index];

		sum.sent += tried_probes(nic);
		sum.lost += nic->unsent;
		if (finding->is.evidence_count < RP_CITED_MAX)
			rp_finding_cite(&finding->is,
					"%" PRIu64 " of %" PRIu64 " probes never left %s (%s).",
					nic->unsent, tried_probes(nic),
					rp_nic_label(cluster, *index).s, strerror(nic->send_error));
	}
	rp_finding_count(&finding->is, sum.sent, sum.lost);
	rp_finding_advise(&finding->is, "On %s, run 'rdmapkt doctor -d %s', and %s.%s",
			  words.host.s, words.device.s,
			  send_remedy(cluster->nics.at[nics->at[0]].send_error),
			  rp_likewise_text(finding));
}

static bool often_overruns(const struct rp_cluster *cluster, const struct rp_cluster_nic *nic)
{
	return rp_host_works(cluster, nic->host) && nic->overrun_rounds >= OVERRUN_ROUNDS_MIN &&
	       2 * nic->overrun_rounds >= nic->rounds;
}

static bool seldom_overruns(const struct rp_cluster *cluster, const struct rp_cluster_nic *nic)
{
	return nic->overrun_rounds && !often_overruns(cluster, nic);
}

static void report_overruns(struct rp_judging *judging, const struct rp_indexes *nics)
{
	const struct rp_cluster *cluster = judging->cluster;
	struct rp_cluster_finding *finding = rp_cluster_add(
		judging, RP_CAUSE_RX_OVERRUN, RP_PROVEN,
		"The host was too busy to receive all probes on %s. That is no fault of the wire.",
		rp_nics_text(cluster, nics).s);

	rp_list_nics(judging, finding, nics);
	for (size_t i = 0; i < rp_min(nics->count, RP_CITED_MAX); i++) {
		const struct rp_cluster_nic *nic = &cluster->nics.at[nics->at[i]];

		rp_finding_cite(
			&finding->is,
			"%s ran out of receive buffers in %u of %u rounds. The probes to it "
			"in those rounds do not count.",
			rp_nic_label(cluster, nics->at[i]).s, nic->overrun_rounds, nic->rounds);
	}
	rp_finding_advise(&finding->is,
			  "Look at the load of %s with 'top'. Give the task a core of its own, or "
			  "use a lower --rate.",
			  rp_hosts_text(cluster, &finding->hosts).s);
}

static void note_overruns(struct rp_judging *judging, const struct rp_indexes *nics)
{
	rp_report_note(&judging->report->report, "overrun",
		       "In a few rounds, the host was too busy to receive all probes on %s. Those "
		       "probes do not count.",
		       rp_nics_text(judging->cluster, nics).s);
}

static int compare_times(const void *a, const void *b)
{
	uint64_t first = *(const uint64_t *)a, second = *(const uint64_t *)b;

	return (first > second) - (first < second);
}

/* The lower one of two, so that one stalled host of two stands out. */
static uint64_t median_stall_ns(struct rp_judging *judging)
{
	const struct rp_cluster *cluster = judging->cluster;
	uint64_t *stalls = rp_judging_calloc(judging, cluster->hosts.count, sizeof(*stalls));
	uint64_t median;
	size_t count = 0;

	if (!stalls)
		return RP_NEVER;
	RP_EACH(host, cluster->hosts)
		if (host->state == RP_TASK_WORKS)
			stalls[count++] = host->longest_stall_ns;
	qsort(stalls, count, sizeof(*stalls), compare_times);
	median = stalls[rp_excess(count, 1) / 2];
	free(stalls);
	return median;
}

static void report_stalls(struct rp_judging *judging, const struct rp_indexes *hosts,
			  uint64_t median_ns)
{
	const struct rp_cluster *cluster = judging->cluster;
	struct rp_cluster_finding *finding = rp_cluster_add(
		judging, RP_CAUSE_STALLED, RP_PROVEN,
		"rdmapkt did not get to run for seconds on %s. A job would stall there too.",
		rp_hosts_text(cluster, hosts).s);

	RP_EACH(host, *hosts) {
		rp_list_host(judging, finding, *host);
		if (finding->is.evidence_count < RP_CITED_MAX)
			rp_finding_cite(
				&finding->is,
				"The longest stall was %s on %s, and %s on the median host.",
				rp_phrase_time(cluster->hosts.at[*host].longest_stall_ns).s,
				rp_host_label(cluster, *host).s, rp_phrase_time(median_ns).s);
	}
	rp_finding_advise(&finding->is,
			  "On %s, read 'top', 'vmstat 1' and 'dmesg -T'. Look for other work, "
			  "swapping, or a CPU limit on the job.%s",
			  rp_host_label(cluster, hosts->at[0]).s, rp_likewise_text(finding));
}

static void judge_stalls(struct rp_judging *judging)
{
	const struct rp_cluster *cluster = judging->cluster;
	uint64_t median_ns = median_stall_ns(judging);
	struct rp_indexes stalled = { 0 }, slow = { 0 };

	for (uint32_t host = 0; host < cluster->hosts.count; host++) {
		uint64_t stall_ns = cluster->hosts.at[host].longest_stall_ns;

		if (!rp_host_works(cluster, host) || stall_ns < STALL_MIN_NS)
			continue;
		if (stall_ns / STALL_FACTOR >= median_ns)
			rp_indexes_add(judging, &stalled, host);
		else
			rp_indexes_add(judging, &slow, host);
	}
	if (stalled.count)
		report_stalls(judging, &stalled, median_ns);
	if (slow.count)
		rp_report_note(&judging->report->report, "stalls",
			       "rdmapkt did not get to run for %s or more on %s. The median host "
			       "stalled for %s, so that is usual here.",
			       rp_phrase_time(STALL_MIN_NS).s, rp_hosts_text(cluster, &slow).s,
			       rp_phrase_time(median_ns).s);
	rp_list_free(&stalled.any);
	rp_list_free(&slow.any);
}

void rp_judge_busy_hosts(struct rp_judging *judging)
{
	rp_judge_nics(judging, drops_probes, report_unsent);
	rp_judge_nics(judging, often_overruns, report_overruns);
	rp_judge_nics(judging, seldom_overruns, note_overruns);
	judge_stalls(judging);
}
