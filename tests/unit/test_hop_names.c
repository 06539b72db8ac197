/* The names of hops. This program has its own getnameinfo(), so nothing is asked of a network. */
#include <arpa/inet.h>
#include <netdb.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/stop.h"
#include "host/hop_names.h"
#include "host/name_file.h"
#include "unit.h"

#define HANGING	 "198.51.100."
#define NAMELESS "192.0.2.99"
#define HOSTILE	 "192.0.2.66"

static atomic_uint lookups;
static atomic_bool took_signals;
static atomic_int resolver_cores;
static sem_t hanging;

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name) */
int getnameinfo(const struct sockaddr *address, socklen_t bytes, char *host, socklen_t host_bytes,
		char *service, /* NOLINT(readability-non-const-parameter) */
		socklen_t service_bytes, int flags)
{
	const void *ip = &((const struct sockaddr_in *)address)->sin_addr;
	char text[INET6_ADDRSTRLEN];
	sigset_t blocked;
	cpu_set_t cores;

	if (service || service_bytes || !(flags & NI_NAMEREQD))
		return EAI_BADFLAGS;
	if (bytes == sizeof(struct sockaddr_in6))
		ip = &((const struct sockaddr_in6 *)address)->sin6_addr;
	inet_ntop(address->sa_family, ip, text, sizeof(text));
	lookups++;
	pthread_sigmask(SIG_BLOCK, NULL, &blocked);
	if (!sigismember(&blocked, SIGINT) || !sigismember(&blocked, SIGTERM))
		took_signals = true;
	sched_getaffinity(0, sizeof(cores), &cores);
	resolver_cores = CPU_COUNT(&cores);
	if (strncmp(text, HANGING, strlen(HANGING)) == 0) {
		sem_post(&hanging);
		pause();
	}
	if (strcmp(text, NAMELESS) == 0)
		return EAI_NONAME;
	snprintf(host, host_bytes, "dns-%s", text);
	if (strcmp(text, HOSTILE) == 0)
		snprintf(host, host_bytes, "a\033[2J\xff\n");
	return 0;
}

static struct rp_error err;
static struct rp_hop_names names;

static int open_bytes(struct rp_name_finder **finder, const char *text, size_t bytes, bool uses_dns)
{
	int file = memfd_create("names", 0);
	int result;

	assert_int_equal(write(file, text, bytes), bytes);
	result = rp_name_finder_open(finder, rp_phrase("/proc/self/fd/%d", file).s, uses_dns, &err);
	close(file);
	return result;
}

static struct rp_name_finder *open_text(const char *text, bool uses_dns)
{
	struct rp_name_finder *finder;

	lookups = 0;
	rp_list_free(&names.list.any);
	assert_int_equal(open_bytes(&finder, text, strlen(text), uses_dns), 0);
	return finder;
}

static struct rp_gid ask(struct rp_name_finder *finder, const char *text)
{
	struct rp_gid address;

	assert_true(rp_gid_parse(text, &address));
	rp_name_finder_ask(finder, &address);
	return address;
}

/* Empty if it has none. */
static const char *name_of(struct rp_name_finder *finder, const char *text)
{
	struct rp_gid address = ask(finder, text);
	const char *name;

	rp_name_finder_collect(finder, RP_NEVER, &names);
	name = rp_hop_name(&names, &address);
	return name ? name : "";
}

TEST(files_are_read_as_people_save_them)
{
	static const char *const forms[] = {
		"10.0.0.1 spine1\nfd00::1 leaf1\n",
		"# routers\n\n  10.0.0.1\tspine1 s1 # rack 2\nFD00:0::0001 leaf1#x",
		"\ufeff10.0.0.1 spine1\r\n\ufefffd00::1 leaf1\r\n",
		"10.0.0.1 spine1\rfd00::1 leaf1\r",
		"10.0.0.1\xc2\xa0spine1\xc2\xa0\nfd00::1 leaf1\n",
		"\"10.0.0.1\",\"spine1\"\n,,\nfd00::1;leaf1;\n",
		"10.0.0.1/31 spine1\nfd00::1%eth0 leaf1\n",
		"10.0.0.1\n::ffff:10.0.0.1 spine1\nfd00::1 leaf1\n10.0.0.1 later\n",
	};
	const char *const *form;

	RP_FOR_EACH(form, forms) {
		struct rp_name_finder *finder = open_text(*form, false);

		assert_string_equal(name_of(finder, "10.0.0.1"), "spine1");
		assert_string_equal(name_of(finder, "fd00::1"), "leaf1");
		assert_string_equal(name_of(finder, "10.0.0.2"), "");
		assert_int_equal(lookups, 0);
		rp_name_finder_close(finder);
	}
}

TEST(a_cell_of_a_spreadsheet_may_have_spaces)
{
	struct rp_name_finder *finder = open_text(
		"10.0.0.1,Spine 1,rack 2\n10.0.0.2; Spine 2 \n10.0.0.3 spine3 s3, x\n", false);

	assert_string_equal(name_of(finder, "10.0.0.1"), "Spine 1");
	assert_string_equal(name_of(finder, "10.0.0.2"), "Spine 2");
	assert_string_equal(name_of(finder, "10.0.0.3"), "spine3");
	rp_name_finder_close(finder);
}

static void assert_refused(const char *text, size_t bytes, const char *words)
{
	struct rp_name_finder *finder;

	assert_true(open_bytes(&finder, text, bytes, false) < 0);
	assert_null(finder);
	if (!strstr(err.text, words))
		fail_msg("%s", err.text);
}

TEST(a_bad_file_is_refused_with_its_line_and_cause)
{
	static const char *const cases[][2] = {
		{ "10.0.0.1 a\r\n\r\n10.0.0.256 b\r\n", ":3: '10.0.0.256' is not an IPv4 or IPv6" },
		{ "# 10.0.0.1 a\n", "has no names" },
		{ "spine1 10.0.0.1\n", ":1: 'spine1' stands before the address" },
		{ "\033[2J a\n", ":1: '\\033[2J' is not" },
	};
	struct rp_name_finder *finder;

	for (size_t i = 0; i < RP_COUNT(cases); i++)
		assert_refused(cases[i][0], strlen(cases[i][0]), cases[i][1]);
	assert_refused("\xff\xfe#\0\n\0", 6, "UTF-16");
	assert_int_equal(rp_name_finder_open(&finder, "/dev/zero", false, &err), -E2BIG);
	assert_non_null(strstr(err.text, "larger than 16 MiB"));
	assert_int_equal(rp_name_finder_open(&finder, "/", false, &err), -EISDIR);
	rp_name_finder_close(finder);
}

TEST(names_stay_text)
{
	struct rp_phrase text = rp_phrase("10.0.0.1 a\033[2J\xe9\n10.0.0.2 x");
	struct rp_name_finder *finder;
	const char *name;

	for (int i = 0; i < 100; i++)
		text = rp_phrase("%s\xc3\xa9", text.s);
	finder = open_text(text.s, true);
	assert_string_equal(name_of(finder, "10.0.0.1"), "a?[2J?");
	assert_string_equal(name_of(finder, HOSTILE), "a?[2J??");
	name = name_of(finder, "10.0.0.2");
	assert_string_equal(name + 121, "\xc3\xa9...");
	rp_name_finder_close(finder);
}

TEST(dns_is_asked_once_for_what_the_file_lacks)
{
	struct rp_name_finder *finder = open_text("192.0.2.1 spine1\n", true);

	for (int i = 0; i < 200; i++)
		ask(finder, rp_phrase("203.0.113.%d", i % 100).s);
	assert_string_equal(name_of(finder, "192.0.2.1"), "spine1");
	assert_string_equal(name_of(finder, "203.0.113.99"), "dns-203.0.113.99");
	assert_string_equal(name_of(finder, "2001:db8::1"), "dns-2001:db8::1");
	assert_string_equal(name_of(finder, NAMELESS), "");
	assert_string_equal(name_of(finder, "::"), "");
	assert_int_equal(lookups, 102);
	assert_int_equal(names.list.count, 102);
	assert_false(took_signals);
	rp_name_finder_close(finder);
}

TEST(the_resolver_does_not_inherit_a_pinned_core)
{
	struct rp_name_finder *finder;
	cpu_set_t before, one;

	sched_getaffinity(0, sizeof(before), &before);
	CPU_ZERO(&one);
	CPU_SET(sched_getcpu(), &one);
	assert_int_equal(sched_setaffinity(0, sizeof(one), &one), 0);
	finder = open_text("::1 localhost\n", true);
	assert_string_equal(name_of(finder, "192.0.2.1"), "dns-192.0.2.1");
	sched_setaffinity(0, sizeof(before), &before);
	assert_true(resolver_cores >= CPU_COUNT(&before));
	rp_name_finder_close(finder);
}

/* Its threads still hang when this program exits. */
TEST(a_resolver_that_hangs_holds_up_nothing)
{
	struct rp_name_finder *finder = open_text("192.0.2.1 spine1\n", true);

	sem_init(&hanging, 0, 0);
	for (int i = 0; i < 50; i++)
		ask(finder, rp_phrase(HANGING "%d", i).s);
	ask(finder, "192.0.2.1");
	for (int i = 0; i < RP_RESOLVER_THREADS_MAX; i++)
		sem_wait(&hanging);
	rp_name_finder_collect(finder, 5 * RP_MS, &names);
	assert_int_equal(names.list.count, 1);
	assert_int_equal(lookups, RP_RESOLVER_THREADS_MAX);
	rp_stop_request();
	assert_string_equal(name_of(finder, "192.0.2.1"), "spine1");
	rp_name_finder_close(finder);
}

RUN_TESTS(CASE(files_are_read_as_people_save_them), CASE(a_cell_of_a_spreadsheet_may_have_spaces),
	  CASE(a_bad_file_is_refused_with_its_line_and_cause), CASE(names_stay_text),
	  CASE(dns_is_asked_once_for_what_the_file_lacks),
	  CASE(the_resolver_does_not_inherit_a_pinned_core),
	  CASE(a_resolver_that_hangs_holds_up_nothing))
