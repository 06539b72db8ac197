#include "meeting/open_mpi.h"

#include <stdlib.h>
#include <string.h>

void rp_launch_add_guess(struct rp_launch *launch, const char *host, size_t length)
{
	char *guess;

	if (launch->guess_count == RP_GUESSES_MAX || length == 0 || length >= RP_HOST_NAME_BYTES)
		return;
	guess = launch->guesses[launch->guess_count];
	snprintf(guess, RP_HOST_NAME_BYTES, "%.*s", (int)length, host);
	for (unsigned int i = 0; i < launch->guess_count; i++)
		if (strcmp(launch->guesses[i], guess) == 0)
			return;
	launch->guess_count++;
}

/* Version 4 gives mpirun's addresses, as in "27983872.0;tcp://10.0.0.1,10.1.0.1:49805". */
static void guess_from_uri(struct rp_launch *launch)
{
	const char *uri = getenv("OMPI_MCA_orte_hnp_uri");
	const char *at;

	if (!uri)
		return;
	at = strstr(uri, "tcp://");
	if (!at)
		return;
	at += strlen("tcp:/");
	do {
		size_t length = strcspn(++at, ",:;");

		rp_launch_add_guess(launch, at, length);
		at += length;
	} while (*at == ',');
}

void rp_open_mpi_guess_coordinator(struct rp_launch *launch)
{
	guess_from_uri(launch);
}
