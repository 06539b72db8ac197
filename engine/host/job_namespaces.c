#include "host/job_namespaces.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/fsuid.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "host/sysfs.h"

int rp_run_apart(void *(*look)(void *context), void *context)
{
	pthread_t thread;
	int failure = pthread_create(&thread, NULL, look, context);

	if (failure)
		return -failure;
	return -pthread_join(thread, NULL);
}

/* Anyone may look at these files, and each namespace has its own. /proc/PID/ns is private. */
static bool has_other_network(uint64_t pid)
{
	struct stat theirs, ours;

	if (stat(rp_phrase("/proc/%" PRIu64 "/net/dev", pid).s, &theirs))
		return false;
	if (stat("/proc/self/net/dev", &ours))
		return false;
	return theirs.st_ino != ours.st_ino;
}

/* A line starts with the ID of its mount, which is in one namespace only. */
static bool has_other_files(uint64_t pid)
{
	char theirs[256], ours[256];

	rp_sysfs_read(theirs, sizeof(theirs), "/proc/%" PRIu64 "/mountinfo", pid);
	rp_sysfs_read(ours, sizeof(ours), "/proc/self/mountinfo");
	return theirs[0] && strcmp(theirs, ours) != 0;
}

void rp_job_enter_network(uint64_t pid, struct rp_job_place *place)
{
	int network;

	if (!has_other_network(pid))
		return;
	place->network = RP_VIEW_HIDDEN;
	network = open(rp_phrase("/proc/%" PRIu64 "/ns/net", pid).s, O_RDONLY | O_CLOEXEC);
	if (network < 0)
		return;
	if (setns(network, CLONE_NEWNET) == 0)
		place->network = RP_VIEW_SEEN;
	close(network);
}

static bool change_root(const char *root)
{
	if (unshare(CLONE_FS))
		return false;
	if (chdir(root))
		return false;
	return chroot(".") == 0;
}

void rp_job_enter_files(uint64_t pid, struct rp_job_place *place)
{
	struct rp_phrase root = rp_phrase("/proc/%" PRIu64 "/root", pid);
	struct stat unused;

	if (!has_other_files(pid))
		return;
	place->files = RP_VIEW_HIDDEN;
	if (stat(root.s, &unused))
		return;
	place->files = RP_VIEW_SEEN;
	/* The job's /sys has the interfaces of the job's network, so it is of no use in ours. */
	if (place->network == RP_VIEW_HIDDEN || !change_root(root.s))
		place->root = root;
}

/* The line has the real, effective, saved and file system's ID. */
static struct rp_maybe file_system_id(const char *line)
{
	const char *last = strrchr(line, '\t');

	if (!last)
		return (struct rp_maybe){ 0 };
	return rp_some(strtoull(last, NULL, 10));
}

static void read_groups(const char *at, struct rp_job_user *user)
{
	for (char *end;; at = end) {
		unsigned long number = strtoul(at, &end, 10);
		uint32_t *group;

		if (end == at)
			return;
		group = rp_list_add(&user->groups);
		if (!group) {
			user->uid.set = false;
			return;
		}
		*group = (uint32_t)number;
	}
}

struct rp_job_user rp_job_user(uint64_t pid)
{
	FILE *status = fopen(rp_phrase("/proc/%" PRIu64 "/status", pid).s, "re");
	struct rp_job_user user = { 0 };
	char *line = NULL;
	size_t size = 0;

	if (!status)
		return user;
	while (getline(&line, &size, status) > 0) {
		if (!strncmp(line, "Uid:", strlen("Uid:")))
			user.uid = file_system_id(line);
		else if (!strncmp(line, "Gid:", strlen("Gid:")))
			user.gid = file_system_id(line);
		else if (!strncmp(line, "Groups:", strlen("Groups:")))
			read_groups(line + strlen("Groups:"), &user);
	}
	free(line);
	fclose(status);
	return user;
}

void rp_job_assume_user(const struct rp_job_user *user)
{
	if (!user->uid.set || !user->gid.set)
		return;
	/* libc's setgroups() would change every thread. */
	if (syscall(SYS_setgroups, user->groups.count, user->groups.at))
		return;
	setfsgid((gid_t)user->gid.value);
	setfsuid((uid_t)user->uid.value);
}
