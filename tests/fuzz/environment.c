/*
 * The variables of launchers, NCCL and UCX, and the secret. Each line of the input is NAME=VALUE.
 * COORDINATOR stands for the option of that name.
 */
#include <unistd.h>

#include "evidence/job.h"
#include "fuzz.h"
#include "host/job_settings.h"
#include "meeting/launcher.h"

#define VARIABLES_MAX 64

static void read_launch(void)
{
	const struct rp_launch_options options = { .coordinator = getenv("COORDINATOR") };
	char name[RP_HOST_NAME_BYTES];
	struct rp_launch launch;
	struct rp_error err;

	if (rp_launch_read(&options, &launch, &err)) {
		require_printable(err.text, strlen(err.text));
		return;
	}
	require(launch.rank < launch.ranks && launch.ranks <= RP_RANKS_MAX && launch.port);
	require(launch.coordinator[0] || launch.ranks == 1);
	require(launch.guess_count <= RP_GUESSES_MAX);
	if (rp_launch_host_of(&launch, launch.rank, name))
		require(name[0] && strlen(name) < sizeof(name));
}

/* Without the variable it would make a file in the home directory. */
static void read_secret(void)
{
	struct rp_secret secret;
	struct rp_error err;

	if (getenv("RDMAPKT_TOKEN") && rp_secret_read(&secret, &err))
		require_printable(err.text, strlen(err.text));
}

static void read_job_settings(void)
{
	const struct rp_host_port port = { .device = "mlx5_1", .number = 1 };
	struct rp_host host = { 0 };

	rp_job_settings_read(&host.process.settings, (struct rp_maybe){ 0 });
	for (int library = 0; library < RP_LIBRARY_COUNT; library++) {
		struct rp_device_list list = rp_job_devices(&host, library);

		if (rp_device_list_names(&list, &port))
			require(rp_device_list_selects(&list, &port));
	}
	require(rp_nccl_number(host.process.settings.nccl_gid_index).value <= INT64_MAX);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	char *text = strndup((const char *)data, size);
	char *variables[VARIABLES_MAX + 1] = { 0 };
	char **own = environ;
	char *rest = text;

	require(text);
	/* Each has a block of its own, so that a read past its end shows. */
	for (size_t i = 0; i < VARIABLES_MAX && rest; i++)
		variables[i] = strdup(strsep(&rest, "\n"));
	environ = variables;
	read_launch();
	read_secret();
	read_job_settings();
	environ = own;
	for (size_t i = 0; variables[i]; i++)
		free(variables[i]);
	free(text);
	return 0;
}
