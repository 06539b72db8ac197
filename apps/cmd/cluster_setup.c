#include "cmd/cluster_setup.h"

#include <sys/stat.h>

#include "base/utf8.h"
#include "cmd/fabric_survey.h"
#include "host/process.h"

int cluster_read_launch(const struct options *opt, struct rp_launch *launch, struct rp_error *err)
{
	const struct rp_launch_options given = { .rank = opt->fabric.rank,
						 .ranks = opt->fabric.ranks,
						 .coordinator = opt->fabric.coordinator,
						 .is_monitor = opt->command == MONITOR };

	if (!options_list_peers(opt))
		return rp_launch_read(&given, launch, err);
	*launch = (struct rp_launch){ .ranks = 1, .is_monitor = given.is_monitor };
	return 0;
}

static const char *reusable_names_file(const struct options *opt)
{
	const char *path = opt->trace.names_file;
	struct stat file;

	if (!path || stat(path, &file) || !S_ISREG(file.st_mode))
		return NULL;
	return path;
}

struct rp_cluster_settings cluster_settings(const struct options *opt, uint32_t usual_rate)
{
	const struct rp_addressing *address = &opt->address;

	return (struct rp_cluster_settings){
		.from_one_host = options_list_peers(opt),
		.all_pairs = opt->fabric.all_pairs,
		.names_dscp = address->dscp.set,
		.traffic_class =
			(uint8_t)(address->dscp.value << 2 | rp_or(address->ecn, RP_ECN_ECT0)),
		.probes_per_second = (uint32_t)rp_or(opt->fabric.rate, usual_rate),
		.seed = rp_process_entropy(),
		.names_file = reusable_names_file(opt),
	};
}

int cluster_survey(const struct options *opt, struct rp_task_report *report)
{
	const char *devices[RP_TASK_NICS_MAX];
	struct survey_question question = { .devices = devices,
					    .device_count = opt->fabric.device_count,
					    .gid_index = opt->address.gid_index,
					    .prefers_ipv6 = opt->fabric.ipv6 };

	for (unsigned int i = 0; i < question.device_count; i++)
		devices[i] = opt->fabric.devices[i];
	if (opt->ping.peers.count)
		question.prefers_ipv6 = !rp_gid_is_ipv4(opt->ping.peers.at);
	return survey_host(&question, report);
}

int cluster_add_ranks(struct rp_cluster *cluster, const struct rp_launch *launch,
		      struct rp_error *err)
{
	for (uint32_t rank = 0; rank < launch->ranks; rank++) {
		struct rp_cluster_host *host = rp_list_add(&cluster->hosts);

		if (!host)
			return lack_memory(err);
		host->state = RP_TASK_NEVER_JOINED;
	}
	return 0;
}

void cluster_name_absent_hosts(struct rp_cluster *cluster, const struct rp_launch *launch)
{
	for (uint32_t rank = 0; rank < launch->ranks; rank++) {
		char *name = cluster->hosts.at[rank].report.name;

		if (!name[0] && rp_launch_host_of(launch, rank, name))
			rp_utf8_tidy(name);
	}
}

struct rp_hub *cluster_open_hub(const struct rp_launch *launch, struct rp_member **own,
				struct rp_error *err)
{
	struct rp_secret secret = { 0 };
	struct rp_hub *hub;

	if (launch->ranks > 1 && rp_secret_read(&secret, err))
		return NULL;
	hub = rp_hub_open(launch, &secret, own, err);
	explicit_bzero(&secret, sizeof(secret));
	return hub;
}

static void note_refusal(struct rp_report *report, uint32_t count, const char *reason)
{
	if (count)
		rp_report_note(report, "refused", "Rank 0 turned away %s %s",
			       rp_phrase_count(count, "connection").s, reason);
}

void cluster_note_refusals(const struct rp_refusals *refusals, struct rp_report *report)
{
	note_refusal(report, refusals->wrong_secret,
		     "with another secret. If the hosts share no home directory, set RDMAPKT_TOKEN "
		     "to the same value for every task.");
	note_refusal(report, refusals->other_version,
		     "from another version of rdmapkt. Run the same version on all hosts.");
	note_refusal(report, refusals->other_job,
		     "from another job. Give each job its own port with --coordinator.");
	note_refusal(report, refusals->taken_rank,
		     "whose rank was taken. Give each task its own rank.");
	note_refusal(report, refusals->too_late,
		     "that came too late. Allow more time with --wait.");
}

void cluster_complain(const struct rp_launch *launch, const char *text)
{
	fprintf(stderr, "rdmapkt: rank %u: %s\n", launch->rank, text);
}

/* A launcher may kill the job when a task fails, and then rank 0 could not report that task. */
enum status cluster_failed_status(const struct rp_launch *launch)
{
	if (launch->launcher)
		return STATUS_OK;
	return STATUS_CANNOT_RUN;
}
