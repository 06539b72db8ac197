#include "host/process.h"

#include <bsd/stdlib.h>
#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/phrase.h"
#include "base/time.h"
#include "host/sysfs.h"

bool rp_process_has_capability(unsigned int capability)
{
	struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = { 0 };

	if (syscall(SYS_capget, &header, sets))
		return false;
	return (sets[capability / 32].effective >> (capability % 32)) & 1;
}

bool rp_process_is_elevated(void)
{
	return getauxval(AT_SECURE);
}

/* Only the first user namespace maps every ID; capabilities in any other do not lift limits. */
static bool in_first_user_namespace(const char *process)
{
	char map[64];

	if (!rp_sysfs_read(map, sizeof(map), "%s/uid_map", process))
		return true;
	return strstr(map, "4294967295");
}

enum rp_access rp_process_access(const char *file)
{
	if (!faccessat(AT_FDCWD, file, R_OK | W_OK, AT_EACCESS))
		return RP_ACCESS_OK;
	return errno == ENOENT ? RP_ACCESS_NO_FILE : RP_ACCESS_DENIED;
}

bool rp_process_describe(struct rp_host_process *process)
{
	struct rp_phrase at = rp_phrase("/proc/self");
	char text[128];
	uint64_t capabilities;

	if (process->pid.set)
		at = rp_phrase("/proc/%" PRIu64, process->pid.value);
	if (!rp_sysfs_field(text, sizeof(text), "CapEff:", "%s/status", at.s))
		return !process->pid.set;
	capabilities = strtoull(text, NULL, 16);
	process->net_raw = capabilities >> CAP_NET_RAW & 1;
	process->ipc_lock = (capabilities >> CAP_IPC_LOCK & 1) && in_first_user_namespace(at.s);
	rp_sysfs_read(process->name, sizeof(process->name), "%s/comm", at.s);
	rp_sysfs_field(text, sizeof(text), "VmPin:", "%s/status", at.s);
	process->pinned_bytes = strtoull(text, NULL, 10) << 10;
	rp_sysfs_field(text, sizeof(text), "Max locked memory", "%s/limits", at.s);
	if (isdigit((unsigned char)text[0]))
		process->memlock_bytes = rp_some(strtoull(text, NULL, 10));
	return true;
}

uint64_t rp_process_lockable_bytes(void)
{
	struct rlimit limit;

	if (rp_process_has_capability(CAP_IPC_LOCK) && in_first_user_namespace("/proc/self"))
		return UINT64_MAX;
	if (getrlimit(RLIMIT_MEMLOCK, &limit) || limit.rlim_cur == RLIM_INFINITY)
		return UINT64_MAX;
	return limit.rlim_cur;
}

struct rp_thread_usage rp_thread_usage(void)
{
	struct rusage usage = { 0 };

	getrusage(RUSAGE_THREAD, &usage);
	return (struct rp_thread_usage){
		.cpu_ns = rp_time_ns(CLOCK_THREAD_CPUTIME_ID),
		.preemptions = (uint64_t)usage.ru_nivcsw,
	};
}

uint64_t rp_process_entropy(void)
{
	return (uint64_t)arc4random() << 32 | arc4random();
}
