#include <netinet/in.h>
#include <sodium.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/time.h"
#include "meeting/hub_state.h"

#define APPLICANT_NS	  (10 * RP_SECOND)
#define LISTENER_PAUSE_NS (100 * RP_MS)
#define ACCEPTS_AT_ONCE	  16

/* Descriptors beyond one for each rank. Strangers get a share of them, and the probes the rest. */
#define SPARE_FILES_MIN	   256
#define SPARE_FILES_WANTED 4096
#define STRANGERS_SHARE	   4

static int raise_file_limit(uint32_t ranks, size_t *spare_files, struct rp_error *err)
{
	struct rlimit limit = { 0 };

	getrlimit(RLIMIT_NOFILE, &limit);
	limit.rlim_cur = rp_max(limit.rlim_cur, rp_min(limit.rlim_max, ranks + SPARE_FILES_WANTED));
	if (limit.rlim_cur < ranks + SPARE_FILES_MIN || setrlimit(RLIMIT_NOFILE, &limit))
		return rp_fail(
			err, EMFILE,
			"Rank 0 needs %u open files for %u tasks, but its hard limit is %llu. "
			"Raise that limit (ulimit -Hn), or start fewer tasks.",
			ranks + SPARE_FILES_MIN, ranks, (unsigned long long)limit.rlim_max);
	*spare_files = rp_min(limit.rlim_cur - ranks, SPARE_FILES_WANTED);
	return 0;
}

static int listen_at(const void *address, socklen_t bytes)
{
	int family = ((const struct sockaddr *)address)->sa_family;
	int fd = socket(family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
	int on = 1, off = 0;

	if (fd < 0)
		return -errno;
	setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &on, sizeof(on));
	if (family == AF_INET6)
		setsockopt(fd, IPPROTO_IPV6, IPV6_V6ONLY, &off, sizeof(off));
	if (bind(fd, address, bytes) || listen(fd, RP_RANKS_MAX)) {
		int failure = errno;

		close(fd);
		return -failure;
	}
	return fd;
}

/* On all addresses, because a host's own name often resolves to 127.0.1.1 on that host. */
static int open_listener(struct rp_hub *hub, struct rp_error *err)
{
	uint16_t port = hub->launch.port;
	struct sockaddr_in6 both = { .sin6_family = AF_INET6, .sin6_port = htons(port) };
	struct sockaddr_in ipv4 = { .sin_family = AF_INET, .sin_port = htons(port) };
	int fd = listen_at(&both, sizeof(both));

	if (fd < 0 && fd != -EADDRINUSE)
		fd = listen_at(&ipv4, sizeof(ipv4));
	if (fd < 0)
		return rp_fail(err, -fd,
			       "Rank 0 cannot listen on TCP port %u: %s. Give all tasks another "
			       "port with --coordinator HOST:PORT.",
			       port, strerror(-fd));
	hub->listener_fd = fd;
	if (!rp_hub_watch(hub, EPOLL_CTL_ADD, fd, EPOLLIN, RP_WATCH_LISTENER))
		return rp_fail(err, ENOMEM, "Rank 0 has no memory to watch its port. Free some.");
	return 0;
}

static void move_to(struct rp_applicant *applicant, struct rp_applicant_queue *queue)
{
	if (applicant->queue)
		TAILQ_REMOVE(applicant->queue, applicant, link);
	applicant->queue = queue;
	if (queue)
		TAILQ_INSERT_TAIL(queue, applicant, link);
}

int rp_hub_listen(struct rp_hub *hub, struct rp_error *err)
{
	size_t spare_files, count;
	int result = raise_file_limit(hub->launch.ranks, &spare_files, err);

	if (result)
		return result;
	count = hub->launch.ranks + spare_files / STRANGERS_SHARE;
	hub->applicants = calloc(count, sizeof(*hub->applicants));
	if (!hub->applicants)
		return rp_fail(err, ENOMEM, "Rank 0 has no memory for its connections. Free some.");
	for (size_t i = 0; i < count; i++)
		move_to(&hub->applicants[i], &hub->unused);
	return open_listener(hub, err);
}

static void count_refusal(struct rp_refusals *refusals, enum rp_admission admission)
{
	switch (admission) {
	case RP_ADMISSION_OTHER_VERSION:
		refusals->other_version++;
		break;
	case RP_ADMISSION_OTHER_JOB:
		refusals->other_job++;
		break;
	case RP_ADMISSION_WRONG_SECRET:
		refusals->wrong_secret++;
		break;
	case RP_ADMISSION_TAKEN_RANK:
		refusals->taken_rank++;
		break;
	case RP_ADMISSION_TOO_LATE:
		refusals->too_late++;
		break;
	case RP_ADMISSION_GRANTED: /* it hung up at the last moment, and may come again */
		break;
	default:
		refusals->strangers++;
	}
}

static void turn_away(struct rp_hub *hub, struct rp_applicant *applicant)
{
	count_refusal(&hub->refusals, applicant->handshake.admission);
	rp_hub_watch(hub, EPOLL_CTL_DEL, applicant->fd, 0, 0);
	rp_meeting_close_socket(applicant->fd);
	sodium_memzero(&applicant->handshake, sizeof(applicant->handshake));
	move_to(applicant, &hub->unused);
}

/* A task greets as soon as it has connected, so the silent go first. */
static bool turn_away_oldest(struct rp_hub *hub)
{
	struct rp_applicant *oldest = TAILQ_FIRST(&hub->silent);

	if (!oldest)
		oldest = TAILQ_FIRST(&hub->greeted);
	if (!oldest)
		return false;
	turn_away(hub, oldest);
	return true;
}

static void admit(struct rp_hub *hub, struct rp_applicant *applicant)
{
	struct rp_handshake *handshake = &applicant->handshake;
	struct rp_hub_task *task = &hub->tasks[handshake->rank];

	rp_connection_init(&task->connection, applicant->fd, &handshake->sending,
			   &handshake->receiving);
	task->has_joined = true;
	task->is_connected = true;
	rp_hub_watch(hub, EPOLL_CTL_MOD, applicant->fd, EPOLLIN, handshake->rank);
	sodium_memzero(handshake, sizeof(*handshake));
	/* A rank of monitor may be taken any number of times. */
	if (hub->launch.is_monitor)
		move_to(applicant, &hub->unused);
	else
		move_to(applicant, NULL);
}

static enum rp_admission decide(const struct rp_hub *hub, uint32_t rank)
{
	const struct rp_hub_task *task = &hub->tasks[rank];
	bool is_free_again = hub->launch.is_monitor && rank && !task->is_connected;

	if (task->has_joined && !is_free_again)
		return RP_ADMISSION_TAKEN_RANK;
	if (!hub->is_admitting)
		return RP_ADMISSION_TOO_LATE;
	return RP_ADMISSION_GRANTED;
}

void rp_hub_serve_applicant(struct rp_hub *hub, struct rp_applicant *applicant)
{
	struct rp_handshake *handshake = &applicant->handshake;
	int result = rp_handshake_exchange(handshake, applicant->fd);

	if (result == -EAGAIN) {
		if (handshake->step == RP_AWAIT_PROOF && applicant->queue == &hub->silent) {
			applicant->deadline_ns = rp_time_ns(CLOCK_MONOTONIC) + APPLICANT_NS;
			move_to(applicant, &hub->greeted);
		}
		return;
	}
	if (handshake->admission == RP_ADMISSION_PROVEN) {
		rp_handshake_decide(handshake, decide(hub, handshake->rank));
		result = rp_handshake_exchange(handshake, applicant->fd);
	}
	if (!result && handshake->admission == RP_ADMISSION_GRANTED)
		admit(hub, applicant);
	else
		turn_away(hub, applicant);
}

static void add_applicant(struct rp_hub *hub, int fd)
{
	struct rp_handshake_entropy entropy;
	struct rp_applicant *applicant;
	uint32_t watch;

	if (TAILQ_EMPTY(&hub->unused))
		turn_away_oldest(hub);
	applicant = TAILQ_FIRST(&hub->unused);
	applicant->fd = fd;
	applicant->deadline_ns = rp_time_ns(CLOCK_MONOTONIC) + APPLICANT_NS;
	move_to(applicant, &hub->silent);
	rp_meeting_tune_socket(fd);
	randombytes_buf(&entropy, sizeof(entropy));
	rp_handshake_start_hub(&applicant->handshake, &hub->launch, &hub->secret, &entropy);
	sodium_memzero(&entropy, sizeof(entropy));
	watch = RP_WATCH_FIRST_APPLICANT + (uint32_t)(applicant - hub->applicants);
	if (rp_hub_watch(hub, EPOLL_CTL_ADD, fd, EPOLLIN, watch))
		rp_hub_serve_applicant(hub, applicant);
	else
		turn_away(hub, applicant);
}

/* The listener stays readable, and would otherwise keep the hub spinning. */
static void pause_listener(struct rp_hub *hub)
{
	rp_hub_watch(hub, EPOLL_CTL_MOD, hub->listener_fd, 0, RP_WATCH_LISTENER);
	hub->listener_resumes_ns = rp_time_ns(CLOCK_MONOTONIC) + LISTENER_PAUSE_NS;
}

void rp_hub_accept(struct rp_hub *hub)
{
	for (int i = 0; i < ACCEPTS_AT_ONCE; i++) {
		int fd = accept4(hub->listener_fd, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);

		if (fd >= 0) {
			add_applicant(hub, fd);
			continue;
		}
		/* Only in the first turn is it certain that a connection waits. */
		if (i > 0 || errno == EAGAIN || errno == ECONNABORTED)
			return;
		if (!turn_away_oldest(hub))
			pause_listener(hub);
	}
}

static void turn_away_overdue(struct rp_hub *hub, struct rp_applicant_queue *queue, uint64_t now_ns)
{
	while (!TAILQ_EMPTY(queue) && TAILQ_FIRST(queue)->deadline_ns <= now_ns)
		turn_away(hub, TAILQ_FIRST(queue));
}

void rp_hub_check_timers(struct rp_hub *hub)
{
	uint64_t now_ns = rp_time_ns(CLOCK_MONOTONIC);

	turn_away_overdue(hub, &hub->silent, now_ns);
	turn_away_overdue(hub, &hub->greeted, now_ns);
	if (hub->listener_resumes_ns && hub->listener_resumes_ns <= now_ns) {
		rp_hub_watch(hub, EPOLL_CTL_MOD, hub->listener_fd, EPOLLIN, RP_WATCH_LISTENER);
		hub->listener_resumes_ns = 0;
	}
}

void rp_hub_stop_listening(struct rp_hub *hub)
{
	turn_away_overdue(hub, &hub->silent, RP_NEVER);
	turn_away_overdue(hub, &hub->greeted, RP_NEVER);
	free(hub->applicants);
	if (hub->listener_fd < 0)
		return;
	rp_hub_watch(hub, EPOLL_CTL_DEL, hub->listener_fd, 0, 0);
	close(hub->listener_fd);
}
