/* getnameinfo() cannot be interrupted, so detached threads call it, and may outlive the owner. */
#include "host/hop_names.h"

#include <bsd/string.h>
#include <netdb.h>
#include <netinet/in.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>

#include "base/stop.h"
#include "base/time.h"
#include "base/utf8.h"
#include "host/cores.h"
#include "host/name_file.h"

#define POLL_NS (2 * RP_MS)

struct lookup {
	struct rp_hop_name hop; /* its name is empty while there is none */
	bool needs_resolver;
};

struct rp_name_finder {
	struct rp_name_file file;
	bool uses_dns;
	cpu_set_t all_cores;

	pthread_mutex_t lock; /* of all that follows */
	RP_LIST(struct lookup) lookups;
	size_t next; /* the first lookup that no thread has taken */
	unsigned int threads;
	bool is_closed; /* the last thread to end then frees the finder */
};

static void set_name(struct rp_hop_name *hop, const char *name)
{
	size_t end = sizeof(hop->name) - sizeof("...");

	if (strlcpy(hop->name, name, sizeof(hop->name)) >= sizeof(hop->name)) {
		while (end > 0 && ((uint8_t)hop->name[end] & 0xc0) == 0x80)
			end--;
		memcpy(hop->name + end, "...", sizeof("..."));
	}
	rp_utf8_tidy(hop->name);
}

int rp_hop_names_read(struct rp_hop_names *names, const char *hosts_file, struct rp_error *err)
{
	struct rp_name_file file = { 0 };
	int failure = rp_name_file_read(&file, hosts_file, err);

	if (failure)
		return failure;
	RP_EACH(entry, file.entries) {
		struct rp_hop_name *hop = rp_list_add(&names->list);

		if (!hop) {
			failure = rp_fail(err, ENOMEM,
					  "There is no memory for the names. Free some.");
			break;
		}
		hop->address = entry->address;
		set_name(hop, entry->name);
	}
	rp_name_file_free(&file);
	return failure;
}

static void resolve(struct rp_hop_name *hop)
{
	struct sockaddr_in ipv4 = { .sin_family = AF_INET };
	struct sockaddr_in6 ipv6 = { .sin6_family = AF_INET6 };
	const struct sockaddr *address = (const struct sockaddr *)&ipv6;
	socklen_t address_bytes = sizeof(ipv6);
	char name[NI_MAXHOST];

	memcpy(&ipv6.sin6_addr, hop->address.bytes, sizeof(ipv6.sin6_addr));
	if (rp_gid_is_ipv4(&hop->address)) {
		memcpy(&ipv4.sin_addr, hop->address.bytes + RP_GID_IPV4_AT, sizeof(ipv4.sin_addr));
		address = (const struct sockaddr *)&ipv4;
		address_bytes = sizeof(ipv4);
	}
	if (getnameinfo(address, address_bytes, name, sizeof(name), NULL, 0, NI_NAMEREQD) == 0)
		set_name(hop, name);
}

static void unlock_and_free_if_unused(struct rp_name_finder *finder)
{
	bool is_unused = finder->is_closed && !finder->threads;

	pthread_mutex_unlock(&finder->lock);
	if (!is_unused)
		return;
	pthread_mutex_destroy(&finder->lock);
	rp_list_free(&finder->lookups.any);
	free(finder);
}

static void *resolve_all(void *argument)
{
	struct rp_name_finder *finder = argument;

	pthread_mutex_lock(&finder->lock);
	while (!finder->is_closed && finder->next < finder->lookups.count) {
		size_t index = finder->next++;
		struct lookup lookup = finder->lookups.at[index];

		if (!lookup.needs_resolver)
			continue;
		pthread_mutex_unlock(&finder->lock);
		resolve(&lookup.hop);
		pthread_mutex_lock(&finder->lock);
		finder->lookups.at[index].hop = lookup.hop;
	}
	finder->threads--;
	unlock_and_free_if_unused(finder);
	return NULL;
}

/* A thread takes neither the signals that end the run nor the core to which we may be pinned. */
static bool start_thread(struct rp_name_finder *finder)
{
	pthread_attr_t attributes;
	sigset_t all_signals;
	pthread_t thread;
	int failure;

	sigfillset(&all_signals);
	pthread_attr_init(&attributes);
	pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
	pthread_attr_setsigmask_np(&attributes, &all_signals);
	if (CPU_COUNT(&finder->all_cores))
		pthread_attr_setaffinity_np(&attributes, sizeof(cpu_set_t), &finder->all_cores);
	failure = pthread_create(&thread, &attributes, resolve_all, finder);
	if (failure) { /* a sandbox may forbid the choice of cores */
		pthread_attr_setaffinity_np(&attributes, 0, &finder->all_cores);
		failure = pthread_create(&thread, &attributes, resolve_all, finder);
	}
	pthread_attr_destroy(&attributes);
	return failure == 0;
}

int rp_name_finder_open(struct rp_name_finder **finder, const char *hosts_file, bool uses_dns,
			struct rp_error *err)
{
	struct rp_name_finder *opened = calloc(1, sizeof(*opened));
	int result = 0;

	*finder = NULL;
	if (!opened)
		return rp_fail(err, ENOMEM, "There is no memory for the names of hops. Free some.");
	if (hosts_file)
		result = rp_name_file_read(&opened->file, hosts_file, err);
	if (result) {
		free(opened);
		return result;
	}
	opened->uses_dns = uses_dns;
	opened->all_cores = rp_cores_others(&(struct rp_cores){ 0 });
	pthread_mutex_init(&opened->lock, NULL);
	*finder = opened;
	return 0;
}

static bool was_asked(const struct rp_name_finder *finder, const struct rp_gid *address)
{
	RP_EACH(lookup, finder->lookups)
		if (rp_gid_equal(&lookup->hop.address, address))
			return true;
	return false;
}

/* Without memory or threads, a hop is shown by its address. */
static void add_lookup(struct rp_name_finder *finder, const struct rp_gid *address)
{
	const char *name = rp_name_file_find(&finder->file, address);
	struct lookup *lookup = rp_list_add(&finder->lookups);

	if (!lookup)
		return;
	lookup->hop.address = *address;
	if (name) {
		set_name(&lookup->hop, name);
		return;
	}
	lookup->needs_resolver = finder->uses_dns;
	if (!finder->uses_dns || finder->threads == RP_RESOLVER_THREADS_MAX)
		return;
	if (start_thread(finder))
		finder->threads++;
}

void rp_name_finder_ask(struct rp_name_finder *finder, const struct rp_gid *address)
{
	pthread_mutex_lock(&finder->lock);
	if (!rp_gid_is_zero(address) && !was_asked(finder, address))
		add_lookup(finder, address);
	pthread_mutex_unlock(&finder->lock);
}

bool rp_name_finder_is_resolving(struct rp_name_finder *finder)
{
	unsigned int threads;

	pthread_mutex_lock(&finder->lock);
	threads = finder->threads;
	pthread_mutex_unlock(&finder->lock);
	return threads > 0;
}

static void wait_for_answers(struct rp_name_finder *finder, uint64_t wait_ns)
{
	uint64_t start_ns = rp_time_ns(CLOCK_MONOTONIC);
	uint64_t left_ns = wait_ns;

	while (left_ns && rp_name_finder_is_resolving(finder) && !rp_stop_requested()) {
		struct timespec pause = { .tv_nsec = (long)rp_min(left_ns, POLL_NS) };

		nanosleep(&pause, NULL);
		left_ns = rp_excess(wait_ns, rp_time_ns(CLOCK_MONOTONIC) - start_ns);
	}
}

void rp_name_finder_collect(struct rp_name_finder *finder, uint64_t wait_ns,
			    struct rp_hop_names *names)
{
	wait_for_answers(finder, wait_ns);
	pthread_mutex_lock(&finder->lock);
	RP_EACH(lookup, finder->lookups) {
		struct rp_hop_name *added;

		if (!lookup->hop.name[0] || rp_hop_name(names, &lookup->hop.address))
			continue;
		added = rp_list_add(&names->list);
		if (added)
			*added = lookup->hop;
	}
	pthread_mutex_unlock(&finder->lock);
}

void rp_name_finder_close(struct rp_name_finder *finder)
{
	if (!finder)
		return;
	rp_name_file_free(&finder->file);
	pthread_mutex_lock(&finder->lock);
	finder->is_closed = true;
	unlock_and_free_if_unused(finder);
}
