#include <netdb.h>
#include <poll.h>
#include <sodium.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/phrase.h"
#include "base/stop.h"
#include "base/time.h"
#include "meeting/connection.h"

/* One silent address must leave time for the others. Later rounds are more patient. */
#define CONNECT_NS_MIN (500 * RP_MS)
#define CONNECT_NS_MAX (4 * RP_SECOND)
#define REPLY_NS       (10 * RP_SECOND)
#define PAUSE_NS_MIN   (10 * RP_MS)
#define PAUSE_NS_MAX   RP_SECOND

struct joining {
	const struct rp_launch *launch;
	const struct rp_secret *secret;
	uint64_t deadline_ns, connect_ns;
	const char *host;
	struct rp_handshake handshake;
	int fd;
	char obstacle[200]; /* a sentence about the last attempt that failed */
};

/* With a negative @fd it only waits. */
static int await(int fd, short events, uint64_t deadline_ns)
{
	struct pollfd watch = { .fd = fd, .events = events };

	while (!rp_stop_requested()) {
		if (rp_time_ns(CLOCK_MONOTONIC) >= deadline_ns)
			return -ETIMEDOUT;
		if (poll(&watch, 1, rp_meeting_poll_ms(deadline_ns)) > 0)
			return 0;
	}
	return -EINTR;
}

static uint64_t deadline_after(const struct joining *joining, uint64_t ns)
{
	return rp_min(joining->deadline_ns, rp_time_ns(CLOCK_MONOTONIC) + ns);
}

static bool may_go_on(const struct joining *joining)
{
	return !rp_stop_requested() && rp_time_ns(CLOCK_MONOTONIC) < joining->deadline_ns;
}

static int connect_to(struct joining *joining, const struct addrinfo *address)
{
	socklen_t bytes = sizeof(int);
	int failure = 0;
	int result;

	joining->fd = socket(address->ai_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
	if (joining->fd < 0)
		return -errno;
	rp_meeting_tune_socket(joining->fd);
	if (connect(joining->fd, address->ai_addr, address->ai_addrlen) && errno != EINPROGRESS)
		return -errno;
	result = await(joining->fd, POLLOUT, deadline_after(joining, joining->connect_ns));
	if (result)
		return result;
	getsockopt(joining->fd, SOL_SOCKET, SO_ERROR, &failure, &bytes);
	return -failure;
}

static int shake_hands(struct joining *joining)
{
	uint64_t deadline_ns = deadline_after(joining, REPLY_NS);
	struct rp_handshake_entropy entropy;

	randombytes_buf(&entropy, sizeof(entropy));
	rp_handshake_start_member(&joining->handshake, joining->launch, joining->secret, &entropy);
	sodium_memzero(&entropy, sizeof(entropy));
	for (;;) {
		int result = rp_handshake_exchange(&joining->handshake, joining->fd);

		if (result != -EAGAIN)
			return result;
		/* The hub may have admitted us by now, and would refuse a second attempt. */
		if (joining->handshake.step == RP_AWAIT_DECISION)
			deadline_ns = joining->deadline_ns;
		result = await(joining->fd, POLLIN, deadline_ns);
		if (result)
			return result;
	}
}

static void note_obstacle(struct joining *joining, const struct addrinfo *address, const char *what)
{
	char number[NI_MAXHOST] = "";

	/* An attempt that the deadline has cut short tells less than the one before it. */
	if (joining->obstacle[0] && !may_go_on(joining))
		return;
	getnameinfo(address->ai_addr, address->ai_addrlen, number, sizeof(number), NULL, 0,
		    NI_NUMERICHOST);
	snprintf(joining->obstacle, sizeof(joining->obstacle),
		 "The last attempt, at %s, ended: %s.", number, what);
}

/* These return true once a hub has admitted or refused this task. */
static bool try_address(struct joining *joining, const struct addrinfo *address)
{
	int result = connect_to(joining, address);
	enum rp_admission admission;

	if (!result)
		result = shake_hands(joining);
	admission = joining->handshake.admission;
	if (result)
		note_obstacle(joining, address, strerror(-result));
	else if (admission == RP_ADMISSION_STRANGER)
		note_obstacle(joining, address, "Another program has that port");
	else if (admission == RP_ADMISSION_OTHER_JOB && joining->launch->guess_count > 1)
		note_obstacle(joining, address, "Another job has that port");
	else
		return true;
	if (joining->fd >= 0)
		close(joining->fd);
	return false;
}

static bool try_host(struct joining *joining, const char *host)
{
	struct addrinfo hints = { .ai_socktype = SOCK_STREAM, .ai_flags = AI_NUMERICSERV };
	struct addrinfo *addresses;
	bool is_answered = false;
	int failure;

	joining->host = host;
	failure = getaddrinfo(host, rp_phrase("%u", joining->launch->port).s, &hints, &addresses);
	if (failure) {
		snprintf(joining->obstacle, sizeof(joining->obstacle),
			 "The name %.80s does not resolve: %s.", host, gai_strerror(failure));
		return false;
	}
	for (const struct addrinfo *at = addresses; at && !is_answered; at = at->ai_next)
		is_answered = try_address(joining, at);
	freeaddrinfo(addresses);
	return is_answered;
}

static bool try_all_hosts(struct joining *joining)
{
	const struct rp_launch *launch = joining->launch;

	if (try_host(joining, launch->coordinator))
		return true;
	for (unsigned int i = 1; i < launch->guess_count && may_go_on(joining); i++)
		if (try_host(joining, launch->guesses[i]))
			return true;
	return false;
}

static bool keep_trying(struct joining *joining)
{
	uint64_t pause_ns = PAUSE_NS_MIN;

	while (!try_all_hosts(joining)) {
		/* Thousands of tasks that began together must not come back together. */
		uint64_t spread_ns = randombytes_uniform((uint32_t)pause_ns / 2);

		await(-1, 0, deadline_after(joining, pause_ns - spread_ns));
		if (!may_go_on(joining))
			return false;
		pause_ns = rp_min(2 * pause_ns, PAUSE_NS_MAX);
		joining->connect_ns = rp_min(2 * joining->connect_ns, CONNECT_NS_MAX);
	}
	return true;
}

static void explain_silence(const struct joining *joining, struct rp_error *err)
{
	const struct rp_launch *launch = joining->launch;

	if (rp_stop_requested())
		rp_error_set(err, "Rank %u was stopped before it had reached rank 0.",
			     launch->rank);
	else if (launch->guess_count)
		rp_error_set(err,
			     "Rank %u did not find rank 0 in time. %s does not say where rank 0 "
			     "runs, and %.80s port %u was a guess. %s Name the host of rank 0 with "
			     "--coordinator HOST.",
			     launch->rank, launch->launcher, launch->coordinator, launch->port,
			     joining->obstacle);
	else
		rp_error_set(err,
			     "Rank %u did not reach rank 0 at %.80s port %u in time. %s Check that "
			     "rank 0 runs there and that no firewall blocks this TCP port, or give "
			     "--coordinator HOST[:PORT].",
			     launch->rank, launch->coordinator, launch->port, joining->obstacle);
}

static const char *const refusals[] = {
	[RP_ADMISSION_OTHER_VERSION] =
		"the two run different versions of rdmapkt. Install the same version on all hosts.",
	[RP_ADMISSION_OTHER_JOB] =
		"the two belong to different jobs, or have different numbers of ranks. Give all "
		"tasks the same "
		"--ranks, and give each job its own port with --coordinator HOST:PORT.",
	[RP_ADMISSION_WRONG_SECRET] =
		"the two have different secrets. If the hosts do not share a home directory, set "
		"RDMAPKT_TOKEN to the same value for all tasks. sudo changes the home, and drops "
		"that variable.",
	[RP_ADMISSION_TAKEN_RANK] =
		"another task has already joined with that rank. Give each task its own rank.",
	[RP_ADMISSION_TOO_LATE] = "that task came too late, and the check has begun without it. "
				  "Give a longer --wait.",
};

static struct rp_member *finish_joining(const struct joining *joining, struct rp_error *err)
{
	const struct rp_handshake *handshake = &joining->handshake;
	struct rp_member *member;

	if (handshake->admission != RP_ADMISSION_GRANTED) {
		rp_error_set(err, "Rank 0 at %.80s port %u refused rank %u, because %s",
			     joining->host, joining->launch->port, joining->launch->rank,
			     refusals[handshake->admission]);
		return NULL;
	}
	member = malloc(sizeof(*member));
	if (!member) {
		rp_error_set(err, "There is no memory for the connection to rank 0. Free some.");
		return NULL;
	}
	rp_connection_init(&member->connection, joining->fd, &handshake->sending,
			   &handshake->receiving);
	return member;
}

struct rp_member *rp_member_join(const struct rp_launch *launch, const struct rp_secret *secret,
				 uint64_t deadline_ns, struct rp_error *err)
{
	struct joining joining = {
		.launch = launch,
		.secret = secret,
		.deadline_ns = deadline_ns,
		.connect_ns = CONNECT_NS_MIN,
	};
	struct rp_member *member;

	if (rp_meeting_start_sodium(err))
		return NULL;
	if (!keep_trying(&joining)) {
		explain_silence(&joining, err);
		return NULL;
	}
	member = finish_joining(&joining, err);
	if (!member)
		close(joining.fd);
	sodium_memzero(&joining.handshake, sizeof(joining.handshake));
	return member;
}

int rp_member_fd(const struct rp_member *member)
{
	return member->connection.fd;
}

int rp_member_send(struct rp_member *member, const struct rp_message *message, uint64_t deadline_ns)
{
	int result = rp_connection_queue(&member->connection, message);

	while (!result) {
		result = rp_connection_flush(&member->connection);
		if (result != -EAGAIN)
			break;
		result = await(member->connection.fd, POLLOUT, deadline_ns);
	}
	return result;
}

int rp_member_receive(struct rp_member *member, struct rp_message *message, uint64_t deadline_ns)
{
	int result = 0;

	while (!result) {
		result = rp_connection_read(&member->connection, message);
		if (result != -EAGAIN)
			break;
		result = await(member->connection.fd, POLLIN, deadline_ns);
	}
	return result;
}

void rp_member_leave(struct rp_member *member)
{
	if (!member)
		return;
	rp_connection_close(&member->connection);
	free(member);
}
