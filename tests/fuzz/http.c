/* A request to the metrics server, over a pair of sockets. The first byte cuts it into pieces. */
#include <netinet/in.h>
#include <sys/socket.h>
#include <unistd.h>

#include "cmd/metrics_http.h"
#include "fuzz.h"

#define TURNS_TO_CLOSE 8

static void send_in_pieces(struct MHD_Daemon *daemon, int fd, const uint8_t *data, size_t size)
{
	size_t piece_bytes = 1 + 64u * data[0];

	for (size_t at = 1; at < size; at += piece_bytes) {
		if (send(fd, data + at, rp_min(piece_bytes, size - at), MSG_NOSIGNAL) < 0)
			return;
		MHD_run(daemon);
	}
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	const struct sockaddr_in from = { .sin_family = AF_INET };
	struct metrics_http http = { .bodies.newest = 0 };
	const struct metrics_client *client;
	struct MHD_Daemon *daemon;
	char answer[7];
	int ends[2];

	if (!size)
		return 0;
	require(metrics_bodies_publish(&http.bodies, &(struct rp_figures){ 0 }));
	daemon = metrics_http_start(&http);
	require(daemon && !socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends));
	require(MHD_add_connection(daemon, ends[0], (const struct sockaddr *)&from, sizeof(from)));
	send_in_pieces(daemon, ends[1], data, size);
	for (int turn = 0; turn < TURNS_TO_CLOSE; turn++)
		MHD_run(daemon);
	if (recv(ends[1], answer, sizeof(answer), 0) == sizeof(answer))
		require(!memcmp(answer, "HTTP/1.", sizeof(answer)));
	close(ends[1]);
	MHD_stop_daemon(daemon);
	RP_FOR_EACH(client, http.clients.all)
		require(!client->is_open);
	require(!http.bodies.bodies[0].readers && !http.bodies.bodies[1].readers);
	metrics_bodies_free(&http.bodies);
	return 0;
}
