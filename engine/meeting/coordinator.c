#include "meeting/coordinator.h"

#include <bsd/string.h>
#include <ctype.h>
#include <stdlib.h>

#include "base/number.h"
#include "meeting/node_list.h"
#include "meeting/slurm.h"

/* An IPv6 address needs brackets only before a port. */
bool rp_coordinator_parse(const char *text, struct rp_launch *launch)
{
	const char *rest = strchrnul(text, ':');
	size_t length;
	uint64_t port;

	if (strchr(text, ':') != strrchr(text, ':'))
		rest = strchr(text, '\0');
	length = (size_t)(rest - text);
	if (text[0] == '[') {
		length = strcspn(++text, "]");
		if (!text[length])
			return false;
		rest = text + length + 1;
	}
	if (length >= sizeof(launch->coordinator) || (length == 0 && !*rest))
		return false;
	for (size_t i = 0; i < length; i++)
		if (!isalnum((unsigned char)text[i]) && !strchr(".-_:%", text[i]))
			return false;
	memcpy(launch->coordinator, text, length);
	if (!*rest)
		return true;
	if (*rest != ':' || !rp_parse_integer(rest + 1, &port) || port == 0 || port > UINT16_MAX)
		return false;
	launch->port = (uint16_t)port;
	return true;
}

static void add_guess(struct rp_launch *launch, const char *host, size_t length)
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

static void guess_node(struct rp_launch *launch, const char *list, unsigned long index)
{
	char name[RP_HOST_NAME_BYTES];

	if (rp_node_list_at(list, index, name))
		add_guess(launch, name, strlen(name));
}

/* MASTER_PORT is of no use, because torchrun itself listens there. */
void rp_coordinator_of_torchrun(struct rp_launch *launch)
{
	const char *master = getenv("MASTER_ADDR");

	if (master)
		strlcpy(launch->coordinator, master, sizeof(launch->coordinator));
}

void rp_coordinator_of_srun(struct rp_launch *launch)
{
	if (rp_slurm_host_of(0, launch->coordinator))
		return;
	launch->coordinator[0] = '\0';
	for (unsigned long index = 0; index < RP_GUESSES_MAX; index++)
		guess_node(launch, getenv("SLURM_STEP_NODELIST"), index);
}

void rp_coordinator_of_allocation(struct rp_launch *launch)
{
	guess_node(launch, getenv("SLURM_JOB_NODELIST"), 0);
}

/*
 * Version 4 lists the hosts of its daemons, with mpirun's own first. Rank 0 is there if that host
 * runs tasks, and else on the second. The tasks on mpirun's host do not get the list.
 */
static void guess_from_daemons(struct rp_launch *launch)
{
	const char *daemons = getenv("OMPI_MCA_orte_node_regex");
	const char *hosts_with_tasks = getenv("OMPI_MCA_orte_num_nodes");
	char spare[RP_HOST_NAME_BYTES];
	uint64_t count;

	if (hosts_with_tasks && rp_parse_integer(hosts_with_tasks, &count) &&
	    rp_node_list_at(daemons, count, spare))
		guess_node(launch, daemons, 1);
	guess_node(launch, daemons, 0);
	guess_node(launch, daemons, 1);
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
	at += strlen("tcp://");
	for (;;) {
		size_t length = strcspn(at, ",:;");

		add_guess(launch, at, length);
		if (at[length] != ',')
			return;
		at += length + 1;
	}
}

/* Version 5 names a job by mpirun's program, host and PID, as in "prterun-node-1-4711@1". */
static void guess_from_job_name(struct rp_launch *launch)
{
	const char *name = getenv("PMIX_NAMESPACE");
	const char *host, *pid;

	if (!name || !strchr(name, '@') || !strchr(name, '-'))
		return;
	host = strchr(name, '-') + 1;
	pid = strrchr(host, '-');
	if (pid)
		add_guess(launch, host, (size_t)(pid - host));
}

void rp_coordinator_of_open_mpi(struct rp_launch *launch)
{
	guess_from_daemons(launch);
	guess_from_job_name(launch);
	rp_coordinator_of_allocation(launch);
	guess_from_uri(launch);
}
