#include <sodium.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/stop.h"
#include "base/time.h"
#include "meeting/hub_state.h"

#define CLOSING_NS RP_SECOND

bool rp_hub_watch(struct rp_hub *hub, int operation, int fd, uint32_t events, uint32_t what)
{
	struct epoll_event event = { .events = events, .data.u32 = what };

	return epoll_ctl(hub->epoll_fd, operation, fd, &event) == 0;
}

static int fail_to_open(struct rp_error *err)
{
	rp_error_set(
		err,
		"Rank 0 cannot set up its connections: %s. Check the free memory and the limit "
		"of open files (ulimit -n).",
		strerror(errno));
	return -ENOMEM;
}

int rp_hub_connect_own_task(struct rp_hub *hub, struct rp_member **own, struct rp_error *err)
{
	struct rp_cipher to_hub = { 0 }, to_member = { 0 };
	struct rp_hub_task *task = &hub->tasks[0];
	int fds[2];

	*own = NULL;
	if (task->is_connected)
		return rp_fail(err, EISCONN, "Rank 0's own task is still connected.");
	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0, fds))
		return fail_to_open(err);
	if (rp_hub_watch(hub, EPOLL_CTL_ADD, fds[0], EPOLLIN, 0))
		*own = malloc(sizeof(**own));
	if (!*own) {
		close(fds[0]);
		close(fds[1]);
		return fail_to_open(err);
	}
	randombytes_buf(to_hub.key, sizeof(to_hub.key));
	randombytes_buf(to_member.key, sizeof(to_member.key));
	rp_connection_init(&task->connection, fds[0], &to_member, &to_hub);
	rp_connection_init(&(*own)->connection, fds[1], &to_hub, &to_member);
	task->has_joined = true;
	task->is_connected = true;
	return 0;
}

static int set_up(struct rp_hub *hub, struct rp_member **own, struct rp_error *err)
{
	int result = 0;

	hub->epoll_fd = epoll_create1(EPOLL_CLOEXEC);
	if (hub->epoll_fd < 0)
		return fail_to_open(err);
	hub->tasks = calloc(hub->launch.ranks, sizeof(*hub->tasks));
	if (!hub->tasks)
		return fail_to_open(err);
	if (hub->launch.ranks > 1)
		result = rp_hub_listen(hub, err);
	if (result)
		return result;
	return rp_hub_connect_own_task(hub, own, err);
}

struct rp_hub *rp_hub_open(const struct rp_launch *launch, const struct rp_secret *secret,
			   struct rp_member **own, struct rp_error *err)
{
	struct rp_hub *hub;

	*own = NULL;
	if (rp_meeting_start_sodium(err))
		return NULL;
	hub = calloc(1, sizeof(*hub));
	if (!hub) {
		fail_to_open(err);
		return NULL;
	}
	hub->launch = *launch;
	hub->secret = *secret;
	hub->listener_fd = -1;
	hub->is_admitting = true;
	TAILQ_INIT(&hub->unused);
	TAILQ_INIT(&hub->silent);
	TAILQ_INIT(&hub->greeted);
	if (set_up(hub, own, err)) {
		rp_hub_close(hub);
		return NULL;
	}
	return hub;
}

static bool is_connected(const struct rp_hub *hub, uint32_t rank)
{
	return rank < hub->launch.ranks && hub->tasks[rank].is_connected;
}

/* A broken connection is left to the reader, so that the task's last messages still count. */
static void flush(struct rp_hub *hub, uint32_t rank)
{
	struct rp_hub_task *task = &hub->tasks[rank];
	bool awaits_room = rp_connection_flush(&task->connection) == -EAGAIN;
	uint32_t events = EPOLLIN;

	if (awaits_room == task->awaits_room)
		return;
	if (awaits_room)
		events |= EPOLLOUT;
	task->awaits_room = awaits_room;
	rp_hub_watch(hub, EPOLL_CTL_MOD, task->connection.fd, events, rank);
}

static struct rp_hub_event serve_task(struct rp_hub *hub, uint32_t rank)
{
	struct rp_hub_event event = { .rank = rank };
	int result;

	flush(hub, rank);
	result = rp_connection_read(&hub->tasks[rank].connection, &event.message);
	if (result == 0) {
		event.kind = RP_HUB_MESSAGE;
	} else if (result != -EAGAIN) {
		rp_hub_drop(hub, rank);
		event.kind = RP_HUB_LEFT;
	}
	return event;
}

/* One at a time, so that none is stale after a drop. epoll takes the ready sockets in turn. */
static struct rp_hub_event serve_next(struct rp_hub *hub, uint64_t deadline_ns)
{
	struct rp_hub_event nothing = { .kind = RP_HUB_NOTHING };
	struct epoll_event ready;
	uint32_t what;

	if (epoll_wait(hub->epoll_fd, &ready, 1, rp_meeting_poll_ms(deadline_ns)) != 1)
		return nothing;
	what = ready.data.u32;
	if (what < RP_WATCH_LISTENER)
		return serve_task(hub, what);
	if (what == RP_WATCH_LISTENER)
		rp_hub_accept(hub);
	else
		rp_hub_serve_applicant(hub, &hub->applicants[what - RP_WATCH_FIRST_APPLICANT]);
	return nothing;
}

struct rp_hub_event rp_hub_wait(struct rp_hub *hub, uint64_t deadline_ns)
{
	struct rp_hub_event event = { .kind = RP_HUB_NOTHING };

	while (event.kind == RP_HUB_NOTHING && !rp_stop_requested()) {
		event = serve_next(hub, deadline_ns);
		rp_hub_check_timers(hub);
		if (rp_time_ns(CLOCK_MONOTONIC) >= deadline_ns)
			break;
	}
	return event;
}

void rp_hub_send(struct rp_hub *hub, uint32_t rank, const struct rp_message *message)
{
	struct rp_connection *connection;

	if (!is_connected(hub, rank))
		return;
	connection = &hub->tasks[rank].connection;
	if (rp_connection_queue(connection, message))
		shutdown(connection->fd, SHUT_RDWR);
	flush(hub, rank);
}

void rp_hub_stop_admitting(struct rp_hub *hub)
{
	hub->is_admitting = false;
}

void rp_hub_drop(struct rp_hub *hub, uint32_t rank)
{
	struct rp_hub_task *task;

	if (!is_connected(hub, rank))
		return;
	task = &hub->tasks[rank];
	rp_hub_watch(hub, EPOLL_CTL_DEL, task->connection.fd, 0, 0);
	rp_connection_close(&task->connection);
	task->is_connected = false;
	task->awaits_room = false;
}

struct rp_refusals rp_hub_refusals(const struct rp_hub *hub)
{
	return hub->refusals;
}

/* It goes on after a stop request, since the last message tells the tasks to end. */
static void finish_sending(struct rp_hub *hub)
{
	uint64_t deadline_ns = rp_time_ns(CLOCK_MONOTONIC) + CLOSING_NS;

	for (uint32_t rank = 0; rank < hub->launch.ranks; rank++)
		if (!hub->tasks[rank].awaits_room)
			rp_hub_drop(hub, rank);
	for (uint32_t rank = 0; rank < hub->launch.ranks; rank++) {
		while (hub->tasks[rank].awaits_room && rp_time_ns(CLOCK_MONOTONIC) < deadline_ns)
			free(serve_next(hub, deadline_ns).message.data);
		rp_hub_drop(hub, rank);
	}
}

void rp_hub_close(struct rp_hub *hub)
{
	if (!hub)
		return;
	rp_hub_stop_listening(hub);
	if (hub->tasks)
		finish_sending(hub);
	if (hub->epoll_fd >= 0)
		close(hub->epoll_fd);
	free(hub->tasks);
	sodium_memzero(&hub->secret, sizeof(hub->secret));
	free(hub);
}
