/* The launchers' variables, the options and the secret. */
#include "unit.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/phrase.h"
#include "meeting/launcher.h"

#define SRUN                                                                                       \
	"SLURM_JOB_ID=7 SLURM_STEP_ID=0 SLURM_PROCID=3 SLURM_NTASKS=8 "                            \
	"SLURM_STEP_NODELIST=n[08-11] SLURM_JOB_NODELIST=n[01-20] "
#define MPIRUN "OMPI_COMM_WORLD_RANK=1 OMPI_COMM_WORLD_SIZE=2 "
#define TORCH  "RANK=5 WORLD_SIZE=16 MASTER_ADDR=fd00::1 MASTER_PORT=29500 "
#define RACERS 24

static struct rp_launch launch;
static struct rp_error err;

static void set_environment(const char *settings)
{
	char *copy = strdup(settings), *rest = copy;

	clearenv();
	while (rest && *rest) {
		char *value = strsep(&rest, " ");
		const char *name = strsep(&value, "=");

		setenv(name, value, 1);
	}
	free(copy);
}

static void assert_error_has(const char *words)
{
	if (!strstr(err.text, words))
		fail_msg("'%s' is not in: %s", words, err.text);
}

static int read_launch(const char *settings, struct rp_launch_options options)
{
	set_environment(settings);
	return rp_launch_read(&options, &launch, &err);
}

static const struct {
	const char *settings;
	struct rp_launch_options options;
	const char *expected;
} good[] = {
	{ SRUN, {}, "Slurm 3/8 n08 14793" },
	{ SRUN, { .is_monitor = true }, "Slurm 3/8 n08 14794" },
	{ SRUN, { .coordinator = ":99" }, "Slurm 3/8 n08 99" },
	{ SRUN, { .coordinator = "head" }, "Slurm 3/8 head 14793" },
	{ SRUN, { .coordinator = "fe80::1%eth0" }, "Slurm 3/8 fe80::1%eth0 14793" },
	{ SRUN, { .coordinator = "[fd00::2]:65535" }, "Slurm 3/8 fd00::2 65535" },
	{ SRUN, { .rank = { true, 1 }, .ranks = { true, 2 }, .coordinator = "a:1" }, "options 1/2 a 1" },
	{ SRUN "PMI_RANK=3 PMI_SIZE=8 PMI_JOBID=7.0", {}, "Slurm 3/8 n08 14793" },
	{ SRUN "PMIX_RANK=3 PMIX_NAMESPACE=slurm.pmix.7.0", {}, "Slurm 3/8 n08 14793" },
	{ SRUN "PMI_RANK=9 PMI_SIZE=010", {}, "MPICH or Intel MPI 9/10 n01 14793" },
	{ SRUN MPIRUN, { .coordinator = "a" }, "Open MPI 1/2 a 14793" },
	{ MPIRUN "OMPI_MCA_orte_hnp_uri=1.0;tcp://192.0.2.1,192.0.2.9:4", {}, "Open MPI 1/2 192.0.2.1 14793" },
	{ SRUN TORCH "TORCHELASTIC_RUN_ID=none", {}, "torchrun 5/16 fd00::1 14793" },
	{ SRUN TORCH, {}, "Slurm 3/8 n08 14793" },
	{ TORCH "JOB_COMPLETION_INDEX=0", {}, "torchrun 5/16 fd00::1 14793" },
	{ "PMIX_RANK=2", { .ranks = { true, 4 }, .coordinator = "a" }, "PMIx 2/4 a 14793" },
	{ "JOB_COMPLETION_INDEX=2", { .ranks = { true, 4 }, .coordinator = "j-0.s" }, "Kubernetes 2/4 j-0.s 14793" },
	{ "", { .rank = { true, 0 }, .ranks = { true, 16384 } }, "options 0/16384  14793" },
}, bad[] = {
	{ "", {}, "--hosts FILE" },
	{ "RANK=captain", {}, "No launcher" },
	{ "SLURM_JOB_ID=7 SLURM_PROCID=0 SLURM_NTASKS=8", {}, "srun did not start it" },
	{ SRUN "SLURM_STEP_ID=4294967290", {}, "srun did not start it" },
	{ SRUN "SLURM_PROCID=-1", {}, "SLURM_PROCID is '-1'" },
	{ SRUN "SLURM_NTASKS=", {}, "SLURM_NTASKS is ''" },
	{ SRUN "SLURM_NTASKS=16385", {}, "1 to 16384 tasks" },
	{ SRUN "SLURM_STEP_NODELIST=n[2-1]", {}, "--coordinator HOST" },
	{ SRUN, { .ranks = { true, 3 } }, "SLURM_PROCID is 3, but --ranks is 3" },
	{ SRUN, { .coordinator = "" }, "is not HOST" },
	{ SRUN, { .coordinator = "a:" }, "is not HOST" },
	{ SRUN, { .coordinator = "a:0" }, "is not HOST" },
	{ SRUN, { .coordinator = "a:65536" }, "is not HOST" },
	{ SRUN, { .coordinator = "[::1" }, "is not HOST" },
	{ SRUN, { .coordinator = "tcp://a:1" }, "is not HOST" },
	{ "PMI_RANK=0", {}, "PMI_SIZE is not set" },
	{ "PMI_RANK=0 PMI_SIZE=2", {}, "--coordinator HOST" },
	{ "JOB_COMPLETION_INDEX=0", {}, "--ranks N" },
	{ "JOB_COMPLETION_INDEX=0", { .ranks = { true, 2 } }, "--coordinator HOST" },
	{ "", { .rank = { true, 1 }, .ranks = { true, 2 } }, "--coordinator HOST" },
	{ "", { .rank = { true, 1ull << 32 }, .ranks = { true, 2 }, .coordinator = "a" }, "from 0 to 1" },
};

TEST(the_innermost_launcher_gives_the_rank)
{
	for (size_t i = 0; i < RP_COUNT(good); i++) {
		if (read_launch(good[i].settings, good[i].options))
			fail_msg("%s: %s", good[i].expected, err.text);
		assert_string_equal(rp_phrase("%s %u/%u %s %u", launch.launcher ?: "options",
					      launch.rank, launch.ranks, launch.coordinator,
					      launch.port)
					    .s,
				    good[i].expected);
	}
}

TEST(bad_or_partial_values_are_named)
{
	for (size_t i = 0; i < RP_COUNT(bad); i++) {
		assert_int_equal(read_launch(bad[i].settings, bad[i].options), -EINVAL);
		assert_error_has(bad[i].expected);
	}
}

static void read_srun(const char *more)
{
	assert_int_equal(read_launch(rp_phrase(SRUN "%s", more).s, (struct rp_launch_options){}),
			 0);
}

TEST(only_the_tasks_of_one_step_are_one_job)
{
	struct rp_launch first;

	read_srun("");
	first = launch;
	read_srun("SLURM_PROCID=4");
	assert_memory_equal(first.job, launch.job, sizeof(launch.job));
	read_srun("SLURM_STEP_ID=1");
	assert_memory_not_equal(first.job, launch.job, sizeof(launch.job));
	read_srun("SLURM_NTASKS=9");
	assert_memory_not_equal(first.job, launch.job, sizeof(launch.job));
}

static void assert_hosts(const char *settings, const char *expected)
{
	struct rp_phrase hosts = { "" };

	read_srun(settings);
	for (uint32_t rank = 0; rank < launch.ranks; rank++) {
		char name[RP_HOST_NAME_BYTES];

		if (rp_launch_host_of(&launch, rank, name))
			rp_phrase_add(&hosts, "%s", name);
	}
	assert_string_equal(hosts.s, expected);
}

TEST(slurm_says_where_each_rank_runs)
{
	assert_hosts("SLURM_STEP_TASKS_PER_NODE=3,2(x2),1",
		     "n08, n08, n08, n09, n09, n10, n10, n11");
	assert_hosts("SLURM_STEP_TASKS_PER_NODE=3,1,2(x2) SLURM_DISTRIBUTION=cyclic",
		     "n08, n09, n10, n11, n08, n10, n11, n08");
	assert_hosts(
		"SLURM_STEP_TASKS_PER_NODE=1(x8) SLURM_STEP_NODELIST=a,b[9-10,012],c-1,d[1,3-9]",
		"a, b9, b10, b012, c-1, d1, d3, d4");
	assert_hosts("SLURM_STEP_TASKS_PER_NODE=2(x4) SLURM_DISTRIBUTION=plane", "n08");
	assert_hosts("SLURM_STEP_TASKS_PER_NODE=2(x4) SLURM_DISTRIBUTION=arbitrary", "");
}

static void assert_guesses(const char *settings, const char *expected)
{
	struct rp_phrase guesses = { "" };

	assert_int_equal(read_launch(settings, (struct rp_launch_options){}), 0);
	for (unsigned int i = 0; i < launch.guess_count; i++)
		rp_phrase_add(&guesses, "%s", launch.guesses[i]);
	assert_string_equal(guesses.s, expected);
}

TEST(the_likeliest_host_of_rank_0_is_guessed_first)
{
	assert_guesses(MPIRUN
		       "OMPI_MCA_orte_node_regex=login,n[3:7,1]-ib@0(3) "
		       "OMPI_MCA_orte_num_nodes=2 OMPI_MCA_orte_hnp_uri=1.0;tcp://192.0.2.1:4",
		       "n007-ib, login, 192.0.2.1");
	assert_guesses(MPIRUN "OMPI_MCA_orte_node_regex=n[1:0],b@0(2) OMPI_MCA_orte_num_nodes=2",
		       "n0, b");
	assert_guesses(MPIRUN "PMIX_NAMESPACE=prterun-log-in-4711@1 SLURM_JOB_NODELIST=n[1-2]",
		       "log-in, n1");
	assert_guesses(SRUN "SLURM_DISTRIBUTION=arbitrary", "n08, n09, n10, n11");
	assert_guesses(SRUN, "");
}

static struct rp_secret secret_of(const char *token)
{
	struct rp_secret secret;

	setenv("RDMAPKT_TOKEN", token, 1);
	assert_int_equal(rp_secret_read(&secret, &err), 0);
	unsetenv("RDMAPKT_TOKEN");
	return secret;
}

static void assert_secret_is_refused(const char *words)
{
	struct rp_secret secret;

	assert_true(rp_secret_read(&secret, &err) < 0);
	assert_error_has(words);
}

TEST(a_token_is_read_as_people_paste_it)
{
	assert_memory_equal(secret_of("open sesame").key,
			    secret_of("\xef\xbb\xbf open sesame\r\n").key, 32);
	assert_memory_not_equal(secret_of("open sesame").key, secret_of("open sesamE").key, 32);
	set_environment("RDMAPKT_TOKEN=");
	assert_secret_is_refused("has 0 characters");
	set_environment("RDMAPKT_TOKEN=1234567\n");
	assert_secret_is_refused("has 7 characters");
}

static void race_for_secret(struct rp_secret secrets[RACERS])
{
	int start[2], results[2];

	assert_int_equal(pipe(start) | pipe(results), 0);
	for (int i = 0; i < RACERS; i++) {
		if (fork() != 0)
			continue;
		close(start[1]);
		if (read(start[0], secrets, 1) != 0 || rp_secret_read(secrets, &err))
			_exit(1);
		_exit(write(results[1], secrets, sizeof(*secrets)) < 0);
	}
	close(start[0]);
	close(start[1]);
	close(results[1]);
	for (int i = 0; i < RACERS; i++) {
		assert_int_equal(read(results[0], &secrets[i], sizeof(*secrets)), sizeof(*secrets));
		wait(NULL);
	}
	close(results[0]);
}

TEST(tasks_that_race_make_one_private_file)
{
	char home[] = P_tmpdir "/rdmapkt-XXXXXX", token[100];
	struct rp_secret secrets[RACERS];
	struct rp_phrase path;
	struct stat status;
	FILE *file;

	assert_non_null(mkdtemp(home));
	set_environment(rp_phrase("HOME=%s XDG_CONFIG_HOME=", home).s);
	race_for_secret(secrets);
	path = rp_phrase("%s/.config/rdmapkt/token", home);
	assert_int_equal(stat(path.s, &status), 0);
	assert_int_equal(status.st_mode & ACCESSPERMS, 0600);
	file = fopen(path.s, "r");
	assert_non_null(fgets(token, sizeof(token), file));
	fclose(file);
	for (int i = 0; i < RACERS; i++)
		assert_memory_equal(secrets[i].key, secret_of(token).key, 32);

	set_environment(rp_phrase("HOME=%s", home).s);
	assert_int_equal(truncate(path.s, 4096), 0);
	assert_int_equal(rp_secret_read(secrets, &err), 0);
	assert_int_equal(truncate(path.s, 4097), 0);
	assert_secret_is_refused("at most 4096 bytes");
	assert_int_equal(truncate(path.s, 64), 0);

	chmod(path.s, 0640);
	set_environment(rp_phrase("HOME=%s/none XDG_CONFIG_HOME=%s/.config", home, home).s);
	assert_secret_is_refused(rp_phrase("chmod 600 %s", path.s).s);
	unsetenv("XDG_CONFIG_HOME");
	assert_secret_is_refused("set RDMAPKT_TOKEN");

	/* These fail if a draft is left over. */
	while (strlen(path.s) >= strlen(home)) {
		assert_int_equal(remove(path.s), 0);
		*strrchr(path.s, '/') = '\0';
	}
}

RUN_TESTS(CASE(the_innermost_launcher_gives_the_rank), CASE(bad_or_partial_values_are_named),
	  CASE(only_the_tasks_of_one_step_are_one_job), CASE(slurm_says_where_each_rank_runs),
	  CASE(the_likeliest_host_of_rank_0_is_guessed_first),
	  CASE(a_token_is_read_as_people_paste_it), CASE(tasks_that_race_make_one_private_file))
