#include "cmd/metrics_server.h"

#include <poll.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "base/background.h"
#include "base/time.h"
#include "cmd/metrics_http.h"
#include "cmd/metrics_socket.h"

#define LONGEST_WAIT_NS (60 * RP_SECOND)
#define ACCEPT_PAUSE_NS (100 * RP_MS)

struct metrics_server {
	struct metrics_http http;
	struct MHD_Daemon *daemon;
	int listening_fd, stop_fd;
	uint64_t accept_again_ns;
	struct rp_background thread;
};

/* The waiting connection keeps the socket readable, so trying again at once would spin. */
static void pause_accepting(struct metrics_server *server)
{
	server->accept_again_ns = rp_time_ns(CLOCK_MONOTONIC) + ACCEPT_PAUSE_NS;
}

static bool make_room(struct metrics_server *server)
{
	if (metrics_clients_have_room(&server->http.clients))
		return true;
	metrics_clients_drop_one(&server->http.clients);
	MHD_run(server->daemon);
	return metrics_clients_have_room(&server->http.clients);
}

/* It takes only one, so that a flood of connections leaves turns for those that are open. */
static void accept_one(struct metrics_server *server)
{
	struct sockaddr_storage address;
	socklen_t bytes = sizeof(address);
	int fd;

	if (!make_room(server)) {
		pause_accepting(server);
		return;
	}
	fd = accept4(server->listening_fd, (struct sockaddr *)&address, &bytes,
		     SOCK_NONBLOCK | SOCK_CLOEXEC);
	if (fd >= 0)
		MHD_add_connection(server->daemon, fd, (struct sockaddr *)&address, bytes);
	else if (errno != EAGAIN && errno != ECONNABORTED)
		pause_accepting(server);
}

static int wait_ms(struct metrics_server *server, uint64_t now_ns, uint64_t until_ns)
{
	uint64_t wait_ns = rp_min(rp_excess(until_ns, now_ns), LONGEST_WAIT_NS);
	uint64_t ms = (wait_ns + RP_MS - 1) / RP_MS;
	MHD_UNSIGNED_LONG_LONG library_ms;

	if (MHD_get_timeout(server->daemon, &library_ms) == MHD_YES)
		ms = rp_min(ms, library_ms);
	return (int)ms;
}

/* False when the server is to stop. */
static bool serve_once(struct metrics_server *server, int epoll_fd)
{
	enum {
		STOP,
		LISTENING,
		CONNECTIONS
	};
	struct pollfd fds[] = {
		[STOP] = { .fd = server->stop_fd, .events = POLLIN },
		[LISTENING] = { .fd = server->listening_fd, .events = POLLIN },
		[CONNECTIONS] = { .fd = epoll_fd, .events = POLLIN },
	};
	uint64_t now_ns = rp_time_ns(CLOCK_MONOTONIC);
	uint64_t until_ns = metrics_clients_drop_late(&server->http.clients, now_ns);

	if (now_ns < server->accept_again_ns) {
		fds[LISTENING].fd = -1;
		until_ns = rp_min(until_ns, server->accept_again_ns);
	}
	poll(fds, RP_COUNT(fds), wait_ms(server, now_ns, until_ns));
	if (fds[STOP].revents)
		return false;
	if (fds[LISTENING].revents)
		accept_one(server);
	MHD_run(server->daemon);
	return true;
}

static void serve(void *context)
{
	struct metrics_server *server = context;
	int epoll_fd = MHD_get_daemon_info(server->daemon, MHD_DAEMON_INFO_EPOLL_FD)->epoll_fd;

	while (serve_once(server, epoll_fd))
		continue;
}

static bool start(struct metrics_server *server)
{
	if (!metrics_bodies_publish(&server->http.bodies, &(struct rp_figures){ 0 }))
		return false;
	server->stop_fd = eventfd(0, EFD_CLOEXEC);
	if (server->stop_fd < 0)
		return false;
	server->daemon = metrics_http_start(&server->http);
	if (!server->daemon)
		return false;
	return rp_background_start(&server->thread, "metrics", serve, server);
}

static void free_server(struct metrics_server *server)
{
	if (server->daemon)
		MHD_stop_daemon(server->daemon);
	if (server->stop_fd >= 0)
		close(server->stop_fd);
	if (server->listening_fd >= 0)
		close(server->listening_fd);
	metrics_bodies_free(&server->http.bodies);
	free(server);
}

static void explain_shortage(struct rp_error *err)
{
	rp_error_set(err, "cannot start the server for the metrics, for lack of memory, open files "
			  "or threads; raise the limits that 'ulimit -a' shows");
}

struct metrics_server *metrics_server_open(const struct sockaddr *address, socklen_t bytes,
					   struct rp_error *err)
{
	struct metrics_server *server = calloc(1, sizeof(*server));

	if (!server) {
		explain_shortage(err);
		return NULL;
	}
	server->stop_fd = -1;
	server->listening_fd = metrics_socket_listen(address, bytes, err);
	if (server->listening_fd < 0) {
		free_server(server);
		return NULL;
	}
	if (!start(server)) {
		explain_shortage(err);
		free_server(server);
		return NULL;
	}
	return server;
}

void metrics_server_publish(struct metrics_server *server, const struct rp_figures *figures)
{
	metrics_bodies_publish(&server->http.bodies, figures);
}

void metrics_server_close(struct metrics_server *server)
{
	if (!server)
		return;
	eventfd_write(server->stop_fd, 1);
	rp_background_finish(&server->thread, RP_NEVER);
	free_server(server);
}
