/* The hub and its members, on the loopback of a network namespace that this program makes. */
#include "unit.h"

#include <arpa/inet.h>
#include <net/if.h>
#include <pthread.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/stop.h"
#include "base/time.h"
#include "meeting/hub_state.h"

#define PATIENCE_NS (60 * RP_SECOND)
#define STRANGERS   1100 /* more than the hub has room for */
#define CROWD	    200

static const struct rp_secret secret = { { 1 } };
static const struct rp_message greeting = { (uint8_t *)"hello", 5 };
static struct rp_hub *hub;
static struct rp_member *own;
static struct rp_error err;

static uint64_t after(uint64_t ns)
{
	return rp_time_ns(CLOCK_MONOTONIC) + ns;
}

static struct rp_launch launch_of(uint32_t rank)
{
	return (struct rp_launch){
		.rank = rank,
		.ranks = CROWD,
		.coordinator = "127.0.0.1",
		.port = RP_MEETING_PORT,
	};
}

static void open_hub(void)
{
	struct rp_launch launch = launch_of(0);

	hub = rp_hub_open(&launch, &secret, &own, &err);
	assert_non_null(hub);
}

static void close_hub(void)
{
	rp_member_leave(own);
	rp_hub_close(hub);
}

/* A member blocks, so it joins in a thread while the test's own thread serves the hub. */
struct joiner {
	struct rp_launch launch;
	struct rp_secret secret;
	struct rp_member *member;
	pthread_t thread;
	struct rp_error err;
};

static void *run_joiner(void *argument)
{
	struct joiner *joiner = argument;

	joiner->member =
		rp_member_join(&joiner->launch, &joiner->secret, after(PATIENCE_NS), &joiner->err);
	return NULL;
}

static void start_joiner(struct joiner *joiner, struct rp_launch launch, struct rp_secret known)
{
	*joiner = (struct joiner){ .launch = launch, .secret = known };
	assert_int_equal(pthread_create(&joiner->thread, NULL, run_joiner, joiner), 0);
}

static void serve_until_end_of(pthread_t thread)
{
	while (pthread_tryjoin_np(thread, NULL))
		assert_int_equal(rp_hub_wait(hub, after(RP_MS)).kind, RP_HUB_NOTHING);
}

static struct rp_member *join(struct rp_launch launch, struct rp_secret known)
{
	struct joiner joiner;

	start_joiner(&joiner, launch, known);
	serve_until_end_of(joiner.thread);
	err = joiner.err;
	return joiner.member;
}

static void assert_error_has(const char *words)
{
	if (!strstr(err.text, words))
		fail_msg("'%s' is not in: %s", words, err.text);
}

static void assert_greeting(struct rp_message message)
{
	assert_int_equal(message.bytes, greeting.bytes);
	assert_memory_equal(message.data, greeting.data, greeting.bytes);
	free(message.data);
}

static struct rp_message expect(enum rp_hub_event_kind kind, uint32_t rank)
{
	struct rp_hub_event event = rp_hub_wait(hub, after(PATIENCE_NS));

	assert_int_equal(event.kind, kind);
	assert_int_equal(event.rank, rank);
	return event.message;
}

static void talk(struct rp_member *member, uint32_t rank)
{
	struct rp_message message;

	assert_non_null(member);
	assert_int_equal(rp_member_send(member, &greeting, after(PATIENCE_NS)), 0);
	assert_greeting(expect(RP_HUB_MESSAGE, rank));
	rp_hub_send(hub, rank, &greeting);
	assert_int_equal(rp_member_receive(member, &message, after(PATIENCE_NS)), 0);
	assert_greeting(message);
}

static int connect_stranger(const void *data, size_t bytes)
{
	struct sockaddr_in address = {
		.sin_family = AF_INET,
		.sin_port = htons(RP_MEETING_PORT),
		.sin_addr.s_addr = htonl(INADDR_LOOPBACK),
	};
	int fd = socket(AF_INET, SOCK_STREAM, 0);

	assert_int_equal(connect(fd, (struct sockaddr *)&address, sizeof(address)), 0);
	assert_int_equal(send(fd, data, bytes, 0), bytes);
	return fd;
}

TEST(a_crowd_that_starts_before_rank_0_gets_in)
{
	static struct joiner joiners[CROWD];
	struct rp_message message;

	for (uint32_t rank = 1; rank < CROWD; rank++) {
		struct rp_launch launch = launch_of(rank);

		if (rank % 2)
			strcpy(launch.coordinator, "::1");
		start_joiner(&joiners[rank], launch, secret);
	}
	open_hub();
	talk(own, 0);
	for (uint32_t rank = 1; rank < CROWD; rank++) {
		serve_until_end_of(joiners[rank].thread);
		talk(joiners[rank].member, rank);
		rp_hub_send(hub, rank, &greeting);
	}
	close_hub();
	for (uint32_t rank = 1; rank < CROWD; rank++) {
		struct rp_member *member = joiners[rank].member;

		assert_int_equal(rp_member_receive(member, &message, after(PATIENCE_NS)), 0);
		assert_greeting(message);
		assert_int_equal(rp_member_receive(member, &message, after(PATIENCE_NS)),
				 -ECONNRESET);
		rp_member_leave(member);
	}
}

TEST(a_refused_task_learns_why)
{
	struct rp_refusals expected = { 1, 1, 1, 1, 1, 1 }, refusals;
	struct rp_launch other_job = launch_of(1);
	struct rp_member *member;
	int newer, browser;
	uint8_t reply[9];

	open_hub();
	newer = connect_stranger("rpktfm\xff\xff", 8);
	browser = connect_stranger("GET / HTTP/1.0\r\n\r\n", 18);
	assert_null(join(launch_of(1), (struct rp_secret){ { 2 } }));
	assert_error_has("different secrets");
	other_job.job[15] = 1;
	assert_null(join(other_job, secret));
	assert_error_has("different jobs");
	member = join(launch_of(1), secret);
	assert_null(join(launch_of(1), secret));
	assert_error_has("already joined");
	rp_hub_stop_admitting(hub);
	assert_null(join(launch_of(2), secret));
	assert_error_has("too late");
	talk(member, 1);

	assert_int_equal(recv(newer, reply, sizeof(reply), MSG_WAITALL), sizeof(reply));
	assert_int_equal(reply[8], RP_ADMISSION_OTHER_VERSION);
	assert_true(recv(browser, reply, sizeof(reply), 0) <= 0);
	refusals = rp_hub_refusals(hub);
	assert_memory_equal(&refusals, &expected, sizeof(expected));
	close(newer);
	close(browser);
	rp_member_leave(member);
	close_hub();
}

TEST(silent_strangers_keep_nobody_out)
{
	int strangers[STRANGERS + CROWD];
	struct rp_member *member;

	open_hub();
	for (size_t i = 0; i < RP_COUNT(strangers); i++) {
		strangers[i] = connect_stranger("", 0);
		rp_hub_wait(hub, 0);
	}
	member = join(launch_of(1), secret);
	talk(member, 1);
	assert_true(rp_hub_refusals(hub).strangers > 0);
	for (size_t i = 0; i < RP_COUNT(strangers); i++)
		close(strangers[i]);
	rp_member_leave(member);
	close_hub();
}

TEST(a_task_that_does_not_read_holds_up_nobody)
{
	struct rp_message large = { calloc(1, RP_MESSAGE_BYTES_MAX), RP_MESSAGE_BYTES_MAX },
			  message;
	uint64_t deadline_ns = after(PATIENCE_NS);
	struct rp_member *member;

	open_hub();
	member = join(launch_of(1), secret);
	large.data[large.bytes - 1] = 7;
	rp_hub_send(hub, 1, &large);
	talk(own, 0);
	while (rp_member_receive(member, &message, 0) == -ETIMEDOUT) {
		assert_true(after(0) < deadline_ns);
		rp_hub_wait(hub, 0);
	}
	assert_int_equal(message.bytes, large.bytes);
	assert_int_equal(message.data[large.bytes - 1], 7);
	large.bytes++;
	assert_int_equal(rp_member_send(member, &large, 0), -EMSGSIZE);
	free(message.data);
	free(large.data);
	rp_member_leave(member);
	close_hub();
}

TEST(a_length_beyond_the_limit_takes_no_memory)
{
	struct rp_message large = { calloc(1, RP_MESSAGE_BYTES_MAX + 1), RP_MESSAGE_BYTES_MAX + 1 };
	uint8_t *frame = malloc(large.bytes + RP_FRAME_OVERHEAD_BYTES);
	struct rp_frame_reader reader = { 0 };
	struct rp_cipher cipher = { 0 };
	struct rp_message message;

	rp_frame_seal(&cipher, &large, frame);
	memcpy(reader.head, frame, sizeof(reader.head));
	assert_int_equal(rp_frame_reader_advance(&reader, sizeof(reader.head), &message), -EBADMSG);
	assert_null(reader.body);
	free(frame);
	free(large.data);
}

TEST(a_task_that_ends_or_replays_has_left)
{
	struct rp_member *member;

	open_hub();
	member = join(launch_of(1), secret);
	assert_int_equal(rp_member_send(member, &greeting, after(PATIENCE_NS)), 0);
	rp_member_leave(member);
	for (int i = 0; i < 3; i++)
		rp_hub_send(hub, 1, &greeting);
	assert_greeting(expect(RP_HUB_MESSAGE, 1));
	expect(RP_HUB_LEFT, 1);

	member = join(launch_of(2), secret);
	talk(member, 2);
	member->connection.sending.count = 0;
	assert_int_equal(rp_member_send(member, &greeting, after(PATIENCE_NS)), 0);
	expect(RP_HUB_LEFT, 2);
	rp_member_leave(member);

	rp_hub_drop(hub, 0);
	assert_int_equal(rp_hub_wait(hub, 0).kind, RP_HUB_NOTHING);
	close_hub();
}

TEST(a_wrong_guess_leads_to_the_next_or_to_a_remedy)
{
	struct rp_launch launch = launch_of(1);
	struct rp_member *member;

	launch.launcher = "Open MPI";
	launch.guess_count = 2;
	strcpy(launch.coordinator, "192.0.2.1");
	strcpy(launch.guesses[1], "127.0.1.1");
	assert_null(rp_member_join(&launch, &secret, after(20 * RP_MS), &err));
	assert_error_has("was a guess");
	open_hub();
	member = join(launch, secret);
	talk(member, 1);
	rp_member_leave(member);
	close_hub();
}

static bool low_file_limit_is_explained(void)
{
	struct rlimit low = { 300, 300 };
	struct rp_launch launch = launch_of(0);

	setrlimit(RLIMIT_NOFILE, &low);
	return !rp_hub_open(&launch, &secret, &own, &err) && strstr(err.text, "ulimit -Hn");
}

TEST(rank_0_says_why_it_cannot_listen)
{
	struct rp_launch launch = launch_of(0);
	struct rp_member *second;
	int status;

	if (fork() == 0)
		_exit(!low_file_limit_is_explained());
	wait(&status);
	assert_int_equal(status, 0);
	open_hub();
	assert_null(rp_hub_open(&launch, &secret, &second, &err));
	assert_error_has("--coordinator HOST:PORT");
	close_hub();
}

/* The request cannot be taken back, so this test is the last. */
static size_t room_for_applicants(void)
{
	const struct rp_applicant *applicant;
	size_t count = 0;

	TAILQ_FOREACH(applicant, &hub->unused, link)
	count++;
	return count;
}

TEST(a_rank_of_monitor_is_free_again_once_its_task_has_left)
{
	struct rp_launch launch = launch_of(0);
	struct rp_member *member;
	size_t room;

	launch.is_monitor = true;
	launch.ranks = 2;
	hub = rp_hub_open(&launch, &secret, &own, &err);
	assert_non_null(hub);
	launch.rank = 1;
	room = room_for_applicants();
	for (int i = 0; i < 3; i++) {
		member = join(launch, secret);
		talk(member, 1);
		assert_null(join(launch, secret));
		assert_error_has("already joined");
		rp_member_leave(member);
		expect(RP_HUB_LEFT, 1);
	}
	assert_int_equal(room_for_applicants(), room);
	assert_int_equal(rp_hub_connect_own_task(hub, &member, &err), -EISCONN);
	rp_member_leave(own);
	expect(RP_HUB_LEFT, 0);
	launch.rank = 0;
	assert_null(join(launch, secret));
	assert_int_equal(rp_hub_connect_own_task(hub, &own, &err), 0);
	talk(own, 0);
	close_hub();
}

TEST(a_stop_request_ends_every_wait)
{
	struct rp_launch launch = launch_of(1);
	struct rp_message message;

	open_hub();
	rp_stop_request();
	assert_int_equal(rp_hub_wait(hub, RP_NEVER).kind, RP_HUB_NOTHING);
	assert_int_equal(rp_member_receive(own, &message, RP_NEVER), -EINTR);
	assert_null(rp_member_join(&launch, &secret, RP_NEVER, &err));
	assert_error_has("was stopped");
	close_hub();
}

__attribute__((constructor)) static void enter_own_namespace(void)
{
	struct ifreq loopback = { .ifr_name = "lo", .ifr_flags = IFF_UP };
	int fd;

	if (unshare(CLONE_NEWNET) && unshare(CLONE_NEWUSER | CLONE_NEWNET)) {
		perror("This test cannot make its network namespace");
		exit(77);
	}
	fd = socket(AF_INET, SOCK_DGRAM, 0);
	ioctl(fd, SIOCSIFFLAGS, &loopback);
	close(fd);
}

RUN_TESTS(CASE(a_crowd_that_starts_before_rank_0_gets_in), CASE(a_refused_task_learns_why),
	  CASE(silent_strangers_keep_nobody_out), CASE(a_task_that_does_not_read_holds_up_nobody),
	  CASE(a_length_beyond_the_limit_takes_no_memory),
	  CASE(a_task_that_ends_or_replays_has_left),
	  CASE(a_wrong_guess_leads_to_the_next_or_to_a_remedy),
	  CASE(rank_0_says_why_it_cannot_listen),
	  CASE(a_rank_of_monitor_is_free_again_once_its_task_has_left),
	  CASE(a_stop_request_ends_every_wait))
