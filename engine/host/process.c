#include "host/process.h"

#include <bsd/stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "host/sysfs.h"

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

uint64_t rp_process_entropy(void)
{
	return (uint64_t)arc4random() << 32 | arc4random();
}
