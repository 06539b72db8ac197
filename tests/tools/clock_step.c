/*
 * Preloaded, it sets the wall clock of one process ahead by a second for each byte of the file
 * that CLOCK_STEP_FILE names. The kernel's time stamps stay as they are.
 */
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name) */
__attribute__((visibility("default"))) int clock_gettime(clockid_t clock, struct timespec *now)
{
	int result = (int)syscall(SYS_clock_gettime, clock, now);
	const char *path;
	struct stat file;

	if (result || clock != CLOCK_REALTIME)
		return result;
	path = getenv("CLOCK_STEP_FILE");
	if (path && !stat(path, &file))
		now->tv_sec += file.st_size;
	return 0;
}
