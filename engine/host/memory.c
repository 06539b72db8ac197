#include "host/memory.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "host/process.h"

#define STACK_BYTES	   (1u << 20)
#define FAULT_IN_MAX_BYTES (256u << 20) /* a sanitizer reserves terabytes */

/* A line of /proc/self/maps. */
struct mapping {
	uint8_t *start;
	size_t bytes;
	bool is_readable, is_writable;
	dev_t device;
	ino_t inode; /* 0 if it has no file */
};

static struct mapping parse_mapping(const char *line)
{
	struct mapping mapping;
	unsigned long major_number, minor_number;
	char *at;
	uintptr_t start = strtoull(line, &at, 16);

	mapping.start = (uint8_t *)start; /* NOLINT(performance-no-int-to-ptr) */
	mapping.bytes = strtoull(at + 1, &at, 16) - start;
	mapping.is_readable = at[1] == 'r';
	mapping.is_writable = at[2] == 'w';
	at = strchr(at + 1, ' '); /* the offset */
	at = strchr(at + 1, ' ');
	major_number = strtoul(at, &at, 16);
	minor_number = strtoul(at + 1, &at, 16);
	mapping.device = makedev((unsigned int)major_number, (unsigned int)minor_number);
	mapping.inode = strtoull(at, NULL, 10);
	return mapping;
}

static bool next_mapping(FILE *maps, struct mapping *mapping)
{
	char *line = NULL;
	size_t room = 0;
	bool has_line = getline(&line, &room, maps) > 0;

	if (has_line)
		*mapping = parse_mapping(line);
	free(line);
	return has_line;
}

void rp_memory_limit_stacks(void)
{
	pthread_attr_t attributes;

	if (pthread_getattr_default_np(&attributes))
		return;
	if (!pthread_attr_setstacksize(&attributes, STACK_BYTES))
		pthread_setattr_default_np(&attributes);
	pthread_attr_destroy(&attributes);
}

/* Locking a range faults it in, also on kernels before 5.14, which lack this advice. */
static void fault_in(const struct mapping *mapping, bool may_lock)
{
	int advice = mapping->is_writable ? MADV_POPULATE_WRITE : MADV_POPULATE_READ;

	if (may_lock)
		mlock(mapping->start, mapping->bytes);
	else if (mapping->bytes <= FAULT_IN_MAX_BYTES)
		syscall(SYS_madvise, mapping->start, mapping->bytes, advice);
}

static bool is_unused(const struct mapping *mapping, const struct rp_libraries *used)
{
	return mapping->inode && rp_libraries_exclude(used, mapping->start);
}

static bool fault_in_used(const struct rp_libraries *used, bool may_lock)
{
	FILE *maps = fopen("/proc/self/maps", "re");
	struct mapping mapping;

	if (!maps)
		return false;
	while (next_mapping(maps, &mapping))
		if (mapping.is_readable && !is_unused(&mapping, used))
			fault_in(&mapping, may_lock);
	fclose(maps);
	return true;
}

/* Only pages that the process has not changed, since those can be read from the file again. */
static void release_unused(const struct rp_libraries *used)
{
	static const char changed[] = "Anonymous:";
	FILE *smaps = fopen("/proc/self/smaps", "re");
	struct mapping mapping = { 0 };
	char *line = NULL;
	size_t room = 0;

	if (!smaps)
		return;
	while (getline(&line, &room, smaps) > 0) {
		if (line[strspn(line, "0123456789abcdef")] == '-')
			mapping = parse_mapping(line);
		if (strncmp(line, changed, strlen(changed)) != 0)
			continue;
		if (mapping.is_writable || strtoull(line + strlen(changed), NULL, 10) > 0)
			continue;
		if (is_unused(&mapping, used))
			madvise(mapping.start, mapping.bytes, MADV_DONTNEED);
	}
	free(line);
	fclose(smaps);
}

bool rp_memory_lock(const struct rp_libraries *used)
{
	bool is_locked = false;

	release_unused(used);
	if (rp_process_lockable_bytes() == UINT64_MAX)
		is_locked = !mlockall(MCL_CURRENT | MCL_ONFAULT);
	if (!fault_in_used(used, is_locked) && is_locked)
		return !mlockall(MCL_CURRENT);
	return is_locked;
}

void *rp_memory_find_mapping(int fd, size_t bytes)
{
	struct mapping mapping;
	struct stat file;
	void *found = NULL;
	FILE *maps;

	if (fstat(fd, &file))
		return NULL;
	maps = fopen("/proc/self/maps", "re");
	if (!maps)
		return NULL;
	while (!found && next_mapping(maps, &mapping))
		if (mapping.device == file.st_dev && mapping.inode == file.st_ino &&
		    mapping.bytes == bytes)
			found = mapping.start;
	fclose(maps);
	return found;
}
