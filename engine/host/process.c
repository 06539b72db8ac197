#include "host/process.h"

#include <bsd/stdlib.h>
#include <stdio.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "host/sysfs.h"

#define FAULT_IN_MAX_BYTES (256u << 20)

bool rp_process_has_capability(unsigned int capability)
{
	struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = { 0 };

	return !syscall(SYS_capget, &header, sets) &&
	       (sets[capability / 32].effective >> capability % 32 & 1);
}

bool rp_process_is_elevated(void)
{
	return getauxval(AT_SECURE);
}

/* Only the first user namespace maps every ID; capabilities in any other do not lift limits. */
static bool in_first_user_namespace(void)
{
	char map[64];

	return !rp_sysfs_read(map, sizeof(map), "/proc/self/uid_map") || strstr(map, "4294967295");
}

uint64_t rp_process_lockable_bytes(void)
{
	struct rlimit limit;

	if ((rp_process_has_capability(CAP_IPC_LOCK) && in_first_user_namespace()) ||
	    getrlimit(RLIMIT_MEMLOCK, &limit) || limit.rlim_cur == RLIM_INFINITY)
		return UINT64_MAX;
	return limit.rlim_cur;
}

/* Where a limit forbids locking, the small writable mappings can still be faulted in. */
static void fault_in(void)
{
	FILE *maps = fopen("/proc/self/maps", "re");
	char line[512], *at;

	while (maps && fgets(line, sizeof(line), maps)) {
		uintptr_t start = strtoull(line, &at, 16), end = strtoull(at + 1, &at, 16);

		if (!strncmp(at, " rw", 3) && end - start <= FAULT_IN_MAX_BYTES)
			syscall(SYS_madvise, start, end - start, MADV_POPULATE_WRITE);
	}
	if (maps)
		fclose(maps);
}

bool rp_process_lock_memory(void)
{
	if (rp_process_lockable_bytes() == UINT64_MAX && !mlockall(MCL_CURRENT))
		return true;
	fault_in();
	return false;
}

struct rp_thread_usage rp_thread_usage(void)
{
	struct rusage usage = { 0 };
	struct timespec cpu = { 0 };

	getrusage(RUSAGE_THREAD, &usage);
	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &cpu);
	return (struct rp_thread_usage){
		.cpu_ns = (uint64_t)cpu.tv_sec * RP_SECOND + (uint64_t)cpu.tv_nsec,
		.preemptions = (uint64_t)usage.ru_nivcsw,
	};
}

uint64_t rp_process_entropy(void)
{
	return (uint64_t)arc4random() << 32 | arc4random();
}
