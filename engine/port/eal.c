#include "port/eal.h"

#include <bsd/string.h>
#include <dlfcn.h>
#include <fcntl.h>
#include <signal.h>
#include <stdarg.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include <rte_eal.h>
#include <rte_errno.h>
#include <rte_launch.h>
#include <rte_log.h>

#include "host/memory.h"
#include "host/sysfs.h"
#include "port/clock.h"
#include "port/port.h"
#include "port/portable.h"

#define BASE_MB 16

/* af_packet and memif keep their rings outside DPDK's heap. */
#define LEAN_BASE_MB 2

/* A NIC's driver has tables and rings in DPDK's heap, and bnxt its firmware's memory too. */
#define DRIVER_MB 64

#define VFIO_MAPPINGS_FILE    "/sys/module/vfio_iommu_type1/parameters/dma_entry_limit"
#define VFIO_MAPPINGS_DEFAULT 65535

struct arguments {
	int count;
	char *values[96];
	char text[4096];
	size_t used;
	bool overflowed;
};

static FILE *user_log;
static bool verbose_sets_log;
static char first_logged[200];

static void add(struct arguments *args, const char *format, ...) RP_PRINTF(2, 3);
static void add(struct arguments *args, const char *format, ...)
{
	size_t room = sizeof(args->text) - args->used, bytes;
	va_list values;

	va_start(values, format);
	bytes = (size_t)vsnprintf(args->text + args->used, room, format, values);
	va_end(values);
	if (bytes + 1 >= room || args->count + 1 == RP_COUNT(args->values)) {
		args->overflowed = true;
		return;
	}
	args->values[args->count++] = args->text + args->used;
	args->used += bytes + 1;
}

static void add_words(struct arguments *args, const char *words)
{
	words += strspn(words, " \t");
	while (*words) {
		int bytes = (int)strcspn(words, " \t");

		add(args, "%.*s", bytes, words);
		words += bytes;
		words += strspn(words, " \t");
	}
}

/* For a driver, which EAL loads later, the first level that matches wins over the user's own. */
static void add_log_level(struct arguments *args, const struct rp_eal_config *config)
{
	if (!config->log)
		add(args, "--log-level=*:error");
	else if (!config->extra_args || !strstr(config->extra_args, "--log-level"))
		add(args, "--log-level=*:info");
}

/* Logical core N is the N-th of the list, so that one core may serve twice. */
static void add_cores(struct arguments *args, const struct rp_cores *cores)
{
	char map[RP_CORES_MAX * 12] = "", one[24];

	for (unsigned int i = 0; i < cores->count; i++) {
		if (i > 0)
			strlcat(map, ",", sizeof(map));
		snprintf(one, sizeof(one), "%u@%u", i, cores->ids[i]);
		strlcat(map, one, sizeof(map));
	}
	add(args, "--lcores=%s", map);
}

/* Maps the pages, because counting the free ones would miss a cgroup's limit or a permission. */
static bool hugepages_available(size_t megabytes)
{
	void *pages = mmap(NULL, megabytes << 20, PROT_READ | PROT_WRITE,
			   MAP_PRIVATE | MAP_ANONYMOUS | MAP_HUGETLB, -1, 0);

	if (pages == MAP_FAILED)
		return false;
	/* Only whole pages can be unmapped, and their size is anything from 2 MiB to 16 GiB. */
	for (size_t page = 2u << 20; page; page *= 2)
		if (!munmap(pages, RTE_ALIGN_CEIL(megabytes << 20, page)))
			break;
	return true;
}

static size_t heap_megabytes(const struct rp_device *device, unsigned int ports)
{
	size_t buffers = RTE_ALIGN_CEIL(ports * rp_port_memory_bytes(device), 2u << 20) >> 20;

	if (device->profile == &rp_profile_af_packet || device->profile == &rp_profile_memif)
		return LEAN_BASE_MB + buffers;
	return BASE_MB + buffers + (device->profile->on_a_bus ? DRIVER_MB : 0);
}

size_t rp_eal_heap_bytes(const struct rp_device *device)
{
	return heap_megabytes(device, 1) << 20;
}

bool rp_eal_pins_its_heap(const struct rp_device *device)
{
	return !strcmp(device->function.driver, "vfio-pci");
}

/* From 23.11, DPDK gives VFIO each page of its heap alone, and the kernel takes only so many. */
static int check_vfio_limit(const struct rp_device *device, struct rp_error *err)
{
	uint64_t pages = rp_or(rp_sysfs_number(VFIO_MAPPINGS_FILE), VFIO_MAPPINGS_DEFAULT);
	size_t limit = pages * (size_t)getpagesize() >> 20, needed = heap_megabytes(device, 1);
	struct rp_device fewer = *device;
	struct rp_phrase remedy;

	if (!rp_eal_pins_its_heap(device) || needed <= limit)
		return 0;
	while (fewer.queues && heap_megabytes(&fewer, 1) > limit)
		fewer.queues--;
	remedy = rp_phrase("Reserve hugepages with 'dpdk-hugepages.py --setup %zuG'",
			   needed / 1024 + 1);
	if (fewer.queues)
		remedy = rp_phrase("%s, or name at most %u with --cores", remedy.s, fewer.queues);
	return rp_fail(
		err, ENOMEM,
		"%s needs %zu MiB on %s, but without hugepages vfio-pci maps only %zu MiB. %s.",
		device->name, needed, rp_phrase_count(device->queues, "core").s, limit, remedy.s);
}

/* Neither way leaves a file behind or shares one, so any number of instances can run. */
static int add_memory(struct arguments *args, const struct rp_eal_config *config,
		      struct rp_error *err)
{
	size_t megabytes = heap_megabytes(config->device, config->ports);
	bool declined = config->extra_args && strstr(config->extra_args, "--no-huge");

	if (!declined && rp_sysfs_exists("/sys/kernel/mm/hugepages") &&
	    hugepages_available(megabytes)) {
		add(args, "--in-memory");
		return 0;
	}
	add_words(args, "--no-huge --no-shconf -m");
	add(args, "%zu", megabytes);
	return check_vfio_limit(config->device, err);
}

/* Left to itself, EAL probes every NIC that it finds, and each bus has a list of its own. */
static void add_devices(struct arguments *args, const struct rp_device *device)
{
	bool subfunction = device->profile->on_a_bus && device->function.auxiliary[0];

	if (subfunction)
		add(args, "--allow=auxiliary:%s%s", device->eal_name, device->eal_args);
	else if (device->profile->on_a_bus)
		add(args, "--allow=%s%s", device->eal_name, device->eal_args);
	if (!device->profile->on_a_bus || subfunction)
		add(args, "--no-pci");
	if (!subfunction && rp_host_has_subfunctions())
		add(args, "--allow=auxiliary:");
	if (device->profile == &rp_profile_mlx5)
		add(args, "--iova-mode=va");
}

static ssize_t take_log(void *cookie, const char *text, size_t bytes)
{
	size_t line = strnlen(text, bytes);

	(void)cookie;
	if (user_log)
		return (ssize_t)fwrite(text, 1, bytes, user_log);
	if (memchr(text, '\n', line))
		line = strcspn(text, "\n");
	/* The first line of a panic names only the function. The cause follows. */
	if (!first_logged[0] && !memmem(text, line, "PANIC in ", strlen("PANIC in ")))
		snprintf(first_logged, sizeof(first_logged), "%.*s", (int)line, text);
	return (ssize_t)bytes;
}

const char *rp_eal_log_advice(void)
{
	if (verbose_sets_log)
		return "Add --verbose to see DPDK's log.";
	return "'rdmapkt serve' and 'rdmapkt lat' show DPDK's log with --verbose.";
}

void rp_eal_forget_complaint(void)
{
	first_logged[0] = '\0';
}

struct rp_phrase rp_eal_complaint(int code)
{
	struct rp_phrase taken = rp_phrase("%s", first_logged);

	if (!first_logged[0])
		taken = rp_phrase("%s", strerror(code));
	rp_eal_forget_complaint();
	return taken;
}

/* The af_xdp driver brings two libraries that print on their own. */
static void silence_library(const char *file, const char *setter)
{
	void *library = dlopen(file, RTLD_NOW | RTLD_NOLOAD);
	void *(*set_print)(void *) = NULL;

	if (library)
		*(void **)&set_print = dlsym(library, setter);
	if (set_print)
		set_print(NULL);
}

/* Whether the arguments from @first_extra on set that option of ours, which takes one value. */
static bool is_overridden(const struct arguments *args, int first_extra, const char *option)
{
	if (option[0] != '-' || strstr(option, "--allow=") || strstr(option, "--log-level="))
		return false;
	for (int i = first_extra; i < args->count; i++)
		if (!strncmp(args->values[i], option, strcspn(option, "=")))
			return true;
	return false;
}

/* From 25.11, EAL refuses an option that comes twice. Before, it took the later one. */
static void add_extra(struct arguments *args, const char *words)
{
	int first_extra = args->count, kept = 0;

	add_words(args, words);
	for (int i = 0; i < args->count; i++) {
		if (i >= first_extra || !is_overridden(args, first_extra, args->values[i]))
			args->values[kept++] = args->values[i];
		else if (!strcmp(args->values[i], "-m"))
			i++; /* its value */
	}
	args->count = kept;
	args->values[kept] = NULL;
}

static int fail_to_start(const struct rp_eal_config *config, int code, struct rp_error *err)
{
	const char *remedy = "";

	if (config->extra_args)
		remedy = "Check the arguments of --eal. ";
	else if (code == ENOMEM)
		remedy = "Check the limits on memory, threads and files with 'ulimit -a'. ";
	return rp_fail(err, EIO, "DPDK did not start (%s). %s%s", rp_eal_complaint(code).s, remedy,
		       rp_eal_log_advice());
}

static struct {
	const struct rp_eal_config *config; /* set only during rte_eal_init() */
	int errors;			    /* the real stderr */
	void (*give_up)(const struct rp_error *err);
} starting;

void rp_eal_on_fatal_error(void (*give_up)(const struct rp_error *err))
{
	starting.give_up = give_up;
}

static void explain_fatal_error(int code)
{
	struct rp_error err;

	if (!starting.config || !starting.give_up)
		return;
	dup2(starting.errors, STDERR_FILENO);
	fail_to_start(starting.config, code, &err);
	starting.give_up(&err);
}

/* From 25.11, EAL calls exit() on a bad argument. */
static void explain_exit(int status, void *unused)
{
	(void)unused;
	if (status)
		explain_fatal_error(EINVAL);
}

/* EAL calls abort() when it cannot make a thread or a pipe. */
static void explain_abort(int unused)
{
	(void)unused;
	explain_fatal_error(ENOMEM);
}

/* On a bad argument, EAL prints its whole usage past its own log. */
static int init_quietly(struct arguments *args, const struct rp_eal_config *config)
{
	int nowhere = open("/dev/null", O_WRONLY | O_CLOEXEC);
	int out = dup(STDOUT_FILENO), errors = dup(STDERR_FILENO);
	int output = user_log ? errors : nowhere;
	struct sigaction on_abort = { .sa_handler = explain_abort }, earlier;
	int result;

	for (int i = 0; i < args->count; i++)
		if (!strcmp(args->values[i], "-h") || !strcmp(args->values[i], "--help"))
			output = errors;
	fflush(stdout);
	dup2(output, STDOUT_FILENO);
	dup2(output, STDERR_FILENO);
	starting.config = config;
	starting.errors = errors;
	on_exit(explain_exit, NULL);
	sigaction(SIGABRT, &on_abort, &earlier);
	result = rte_eal_init(args->count, args->values);
	sigaction(SIGABRT, &earlier, NULL);
	starting.config = NULL;
	fflush(stdout);
	dup2(out, STDOUT_FILENO);
	dup2(errors, STDERR_FILENO);
	close(errors);
	close(out);
	close(nowhere);
	return result;
}

int rp_eal_start(const struct rp_eal_config *config, struct rp_error *err)
{
	static struct arguments args; /* EAL keeps pointers into them */
	struct rp_clock_mark before = rp_clock_mark();

	add_words(&args, "rdmapkt --no-telemetry");
	add_log_level(&args, config);
	add_cores(&args, config->cores);
	if (add_memory(&args, config, err))
		return -ENOMEM;
	add_devices(&args, config->device);
	add_extra(&args, config->extra_args ? config->extra_args : "");
	if (args.overflowed)
		return rp_fail(err, E2BIG,
			       "--eal is too long. Keep it under 3000 bytes and 80 words.");

	rp_memory_limit_stacks();
	user_log = config->log;
	verbose_sets_log = config->verbose_sets_log;
	rte_openlog_stream(fopencookie(NULL, "w", (cookie_io_functions_t){ .write = take_log }));
	if (rp_portable_prepare_driver(config->device, err))
		return -ENOENT;
	if (init_quietly(&args, config) < 0)
		return fail_to_start(config, rte_errno, err);
	if (!config->device->profile->on_a_bus)
		rp_eal_forget_complaint();
	if (!config->log) {
		silence_library("libbpf.so.1", "libbpf_set_print");
		silence_library("libxdp.so.1", "libxdp_set_print");
	}
	rp_clock_calibrate(before);
	return 0;
}

bool rp_eal_has_hugepages(void)
{
	return rte_eal_has_hugepages();
}

void rp_eal_launch(unsigned int index, int (*work)(void *), void *argument)
{
	rte_eal_remote_launch(work, argument, index);
}

void rp_eal_join(unsigned int index)
{
	rte_eal_wait_lcore(index);
}
