#include "meeting/launcher.h"

#include <bsd/string.h>
#include <sodium.h>
#include <stdlib.h>

#include "base/phrase.h"
#include "meeting/coordinator.h"
#include "meeting/slurm.h"

#define SLURM		   "Slurm"
#define DECIMAL_DIGITS_MAX 18

struct launcher {
	const char *name;
	bool (*is_present)(void); /* NULL: its variable for the rank is enough */
	const char *rank_variable, *ranks_variable;
	void (*find_coordinator)(struct rp_launch *launch);
	const char *job_variables[4]; /* each is the same for all tasks of a job */
	bool restarts_tasks;
};

static bool is_torchrun(void)
{
	return getenv("TORCHELASTIC_RUN_ID") && getenv("RANK");
}

static bool is_like_torchrun(void)
{
	return getenv("RANK") && (getenv("WORLD_SIZE") || getenv("MASTER_ADDR"));
}

static bool is_pmi(void)
{
	return getenv("PMI_RANK") && !rp_slurm_provides_pmi();
}

static bool is_pmix(void)
{
	return getenv("PMIX_RANK") && !rp_slurm_provides_pmi();
}

/*
 * A launcher comes before those that may have started it, whose variables its tasks inherit. A
 * RANK without torchrun comes after Slurm, since batch scripts export one for all their tasks.
 */
static const struct launcher launchers[] = {
	{
		.name = "torchrun",
		.is_present = is_torchrun,
		.rank_variable = "RANK",
		.ranks_variable = "WORLD_SIZE",
		.find_coordinator = rp_coordinator_of_torchrun,
		.job_variables = { "TORCHELASTIC_RUN_ID", "MASTER_PORT" },
	},
	{
		.name = "Open MPI",
		.rank_variable = "OMPI_COMM_WORLD_RANK",
		.ranks_variable = "OMPI_COMM_WORLD_SIZE",
		.find_coordinator = rp_coordinator_of_open_mpi,
		.job_variables = { "PMIX_NAMESPACE", "OMPI_MCA_orte_precondition_transports" },
	},
	{
		.name = "MPICH or Intel MPI",
		.is_present = is_pmi,
		.rank_variable = "PMI_RANK",
		.ranks_variable = "PMI_SIZE",
		.find_coordinator = rp_coordinator_of_allocation,
		.job_variables = { "SLURM_JOB_ID" },
	},
	{
		.name = "PMIx",
		.is_present = is_pmix,
		.rank_variable = "PMIX_RANK",
		.find_coordinator = rp_coordinator_of_allocation,
		.job_variables = { "PMIX_NAMESPACE" },
	},
	{
		.name = SLURM,
		.is_present = rp_slurm_is_task,
		.rank_variable = "SLURM_PROCID",
		.ranks_variable = "SLURM_NTASKS",
		.find_coordinator = rp_coordinator_of_srun,
		.job_variables = { "SLURM_JOB_ID", "SLURM_STEP_ID" },
	},
	{
		.name = "torchrun",
		.is_present = is_like_torchrun,
		.rank_variable = "RANK",
		.ranks_variable = "WORLD_SIZE",
		.find_coordinator = rp_coordinator_of_torchrun,
		.job_variables = { "MASTER_PORT" },
	},
	{
		.name = "Kubernetes",
		.rank_variable = "JOB_COMPLETION_INDEX",
		.restarts_tasks = true,
	},
};

static const struct launcher by_options = { .restarts_tasks = true };

static const struct launcher *find_launcher(const struct rp_launch_options *options)
{
	const struct launcher *launcher;

	if (options->rank.set)
		return &by_options;
	RP_FOR_EACH(launcher, launchers) {
		if (launcher->is_present && !launcher->is_present())
			continue;
		if (getenv(launcher->rank_variable))
			return launcher;
	}
	return NULL;
}

static int refuse_no_launcher(const struct rp_launch *launch, struct rp_error *err)
{
	const char *command = launch->is_monitor ? "monitor" : "fabric";
	const char *cause = "No launcher has given this task a rank.";

	if (getenv("SLURM_JOB_ID"))
		cause = "This command runs in a Slurm job, but srun did not start it.";
	return rp_fail(err, EINVAL,
		       "%s Start one task on each host with 'srun -N 8 rdmapkt %s' or 'mpirun "
		       "--map-by node -n 8 rdmapkt %s', or by hand with --rank N --ranks N "
		       "--coordinator HOST. To probe from this host alone, give --hosts FILE.",
		       cause, command, command);
}

/* Not rp_parse_integer(), for which a leading 0 means octal. */
static bool parse_decimal(const char *text, uint64_t *value)
{
	size_t digits = strspn(text, "0123456789");

	if (digits == 0 || digits > DECIMAL_DIGITS_MAX || text[digits])
		return false;
	*value = strtoull(text, NULL, 10);
	return true;
}

struct setting {
	const char *source; /* an option or a variable */
	uint64_t value;
};

static int read_setting(const char *option, struct rp_maybe given, const char *variable,
			struct setting *setting, struct rp_error *err)
{
	const char *text = NULL;

	*setting = (struct setting){ .source = option, .value = given.value };
	if (given.set)
		return 0;
	if (variable)
		text = getenv(variable);
	if (variable && !text)
		return rp_fail(err, EINVAL,
			       "This task has a rank, but %s is not set. Give the number of tasks "
			       "with %s N.",
			       variable, option);
	if (!text)
		return rp_fail(err, EINVAL,
			       "This task has a rank, but the number of tasks is unknown. Give it "
			       "with %s N.",
			       option);
	setting->source = variable;
	if (!parse_decimal(text, &setting->value))
		return rp_fail(err, EINVAL,
			       "%s is '%s', which is not a whole number. Correct it, or give %s N.",
			       variable, rp_phrase_quote(text).s, option);
	return 0;
}

static int read_ranks(const struct launcher *launcher, const struct rp_launch_options *options,
		      struct rp_launch *launch, struct rp_error *err)
{
	struct setting rank, ranks;

	if (read_setting("--rank", options->rank, launcher->rank_variable, &rank, err))
		return -EINVAL;
	if (read_setting("--ranks", options->ranks, launcher->ranks_variable, &ranks, err))
		return -EINVAL;
	if (ranks.value == 0 || ranks.value > RP_RANKS_MAX)
		return rp_fail(
			err, EINVAL,
			"%s is %llu, but a check has 1 to %d tasks. Start one for each host.",
			ranks.source, (unsigned long long)ranks.value, RP_RANKS_MAX);
	if (rank.value >= ranks.value)
		return rp_fail(
			err, EINVAL, "%s is %llu, but %s is %llu. Number the tasks from 0 to %llu.",
			rank.source, (unsigned long long)rank.value, ranks.source,
			(unsigned long long)ranks.value, (unsigned long long)ranks.value - 1);
	launch->rank = (uint32_t)rank.value;
	launch->ranks = (uint32_t)ranks.value;
	return 0;
}

static uint16_t usual_port(const struct rp_launch *launch)
{
	if (launch->is_monitor)
		return RP_MONITOR_MEETING_PORT;
	return RP_MEETING_PORT;
}

static int read_coordinator(const struct launcher *launcher, const char *option,
			    struct rp_launch *launch, struct rp_error *err)
{
	if (option && !rp_coordinator_parse(option, launch))
		return rp_fail(err, EINVAL,
			       "--coordinator '%s' is not HOST or HOST:PORT. Write it as in node1, "
			       "node1:%d or [fd00::1]:%d.",
			       rp_phrase_quote(option).s, usual_port(launch), usual_port(launch));
	if (!launch->coordinator[0] && launcher->find_coordinator)
		launcher->find_coordinator(launch);
	if (launch->guess_count)
		strlcpy(launch->coordinator, launch->guesses[0], sizeof(launch->coordinator));
	if (launch->coordinator[0] || launch->ranks == 1)
		return 0;
	if (launcher->name)
		return rp_fail(
			err, EINVAL,
			"%s does not say where rank 0 runs. Name its host with --coordinator "
			"HOST.",
			launcher->name);
	if (launch->rank == 0)
		return 0;
	return rp_fail(
		err, EINVAL,
		"Rank %u must know where rank 0 runs. Name its host with --coordinator HOST.",
		launch->rank);
}

static void identify_job(const struct launcher *launcher, struct rp_launch *launch)
{
	struct rp_phrase ranks = rp_phrase("%u", launch->ranks);
	crypto_generichash_state hash;

	crypto_generichash_init(&hash, NULL, 0, sizeof(launch->job));
	if (launch->is_monitor)
		crypto_generichash_update(&hash, (const uint8_t *)"monitor", sizeof("monitor"));
	crypto_generichash_update(&hash, (const uint8_t *)ranks.s, strlen(ranks.s) + 1);
	for (const char *const *variable = launcher->job_variables; *variable; variable++) {
		const char *value = getenv(*variable);

		if (value)
			crypto_generichash_update(&hash, (const uint8_t *)value, strlen(value) + 1);
	}
	crypto_generichash_final(&hash, launch->job, sizeof(launch->job));
}

int rp_launch_read(const struct rp_launch_options *options, struct rp_launch *launch,
		   struct rp_error *err)
{
	const struct launcher *launcher = find_launcher(options);
	int result;

	*launch = (struct rp_launch){ .is_monitor = options->is_monitor };
	launch->port = usual_port(launch);
	if (!launcher)
		return refuse_no_launcher(launch, err);
	launch->launcher = launcher->name;
	launch->restarts_tasks = launcher->restarts_tasks;
	result = read_ranks(launcher, options, launch, err);
	if (!result)
		result = read_coordinator(launcher, options->coordinator, launch, err);
	if (!result)
		result = rp_meeting_start_sodium(err);
	if (!result)
		identify_job(launcher, launch);
	return result;
}

bool rp_launch_host_of(const struct rp_launch *launch, uint32_t rank, char name[RP_HOST_NAME_BYTES])
{
	if (!launch->launcher || strcmp(launch->launcher, SLURM) != 0 || rank >= launch->ranks)
		return false;
	return rp_slurm_host_of(rank, name);
}
