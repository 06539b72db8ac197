#include "cmd/metrics_http.h"

#include "base/time.h"
#include "host/socket.h"

/* For the request and the headers of the answer. A proxy may add a long token or cookie. */
#define CONNECTION_BYTES ((size_t)16 << 10)

#define PLAIN_TEXT "text/plain; charset=utf-8"

static struct metrics_client *admit(struct metrics_http *http, struct MHD_Connection *connection)
{
	const union MHD_ConnectionInfo *info;
	struct rp_gid address = { 0 };

	info = MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CLIENT_ADDRESS);
	rp_gid_from_sockaddr(info->client_addr, &address);
	info = MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD);
	return metrics_clients_add(&http->clients, info->connect_fd, &address,
				   rp_time_ns(CLOCK_MONOTONIC));
}

static void on_connection(void *context, struct MHD_Connection *connection, void **socket_context,
			  enum MHD_ConnectionNotificationCode code)
{
	struct metrics_client *client = *socket_context;
	struct metrics_http *http = context;

	if (code == MHD_CONNECTION_NOTIFY_STARTED) {
		*socket_context = admit(http, connection);
		return;
	}
	if (!client)
		return;
	if (client->body)
		metrics_bodies_release(&http->bodies, client->body);
	*client = (struct metrics_client){ 0 };
}

/* A connection gets one answer, so that its deadline is final and it holds at most one body. */
static enum MHD_Result answer(struct MHD_Connection *connection, unsigned int status,
			      const char *type, const char *text, size_t bytes)
{
	struct MHD_Response *response;
	enum MHD_Result result;

	response = MHD_create_response_from_buffer(bytes, (void *)text, MHD_RESPMEM_PERSISTENT);
	if (!response)
		return MHD_NO;
	MHD_add_response_header(response, MHD_HTTP_HEADER_CONTENT_TYPE, type);
	MHD_add_response_header(response, MHD_HTTP_HEADER_CONNECTION, "close");
	if (status == MHD_HTTP_METHOD_NOT_ALLOWED)
		MHD_add_response_header(response, MHD_HTTP_HEADER_ALLOW, "GET, HEAD");
	result = MHD_queue_response(connection, status, response);
	MHD_destroy_response(response);
	return result;
}

static enum MHD_Result answer_line(struct MHD_Connection *connection, unsigned int status,
				   const char *line)
{
	return answer(connection, status, PLAIN_TEXT, line, strlen(line));
}

static enum MHD_Result answer_metrics(struct metrics_http *http, struct MHD_Connection *connection)
{
	const union MHD_ConnectionInfo *info;
	const struct exposition *exposition;
	struct metrics_client *client;

	info = MHD_get_connection_info(connection, MHD_CONNECTION_INFO_SOCKET_CONTEXT);
	client = info->socket_context;
	if (!client || client->body)
		return MHD_NO;
	client->body = metrics_bodies_hold(&http->bodies);
	if (!client->body)
		return answer_line(connection, MHD_HTTP_SERVICE_UNAVAILABLE,
				   "rdmapkt has no memory for the metrics. Raise its limit.\n");
	exposition = &client->body->exposition;
	metrics_client_start_answer(client, exposition->bytes, rp_time_ns(CLOCK_MONOTONIC));
	return answer(connection, MHD_HTTP_OK, EXPOSITION_CONTENT_TYPE, exposition->text,
		      exposition->bytes);
}

/* It answers as soon as the headers are there, so the library reads no upload. */
static enum MHD_Result
on_request(void *context, struct MHD_Connection *connection, const char *path, const char *method,
	   const char *version, const char *upload,
	   size_t *upload_bytes, /* NOLINT(readability-non-const-parameter) */
	   void **request_context)
{
	(void)version;
	(void)upload;
	(void)upload_bytes;
	(void)request_context;
	if (strcmp(method, MHD_HTTP_METHOD_GET) != 0 && strcmp(method, MHD_HTTP_METHOD_HEAD) != 0)
		return answer_line(connection, MHD_HTTP_METHOD_NOT_ALLOWED,
				   "This server answers only GET and HEAD.\n");
	if (!strcmp(path, "/metrics"))
		return answer_metrics(context, connection);
	if (!strcmp(path, "/"))
		return answer_line(connection, MHD_HTTP_OK,
				   "This is rdmapkt monitor. Its metrics are at /metrics.\n");
	return answer_line(connection, MHD_HTTP_NOT_FOUND,
			   "There is no such page. The metrics are at /metrics.\n");
}

/* select() would not do, because rank 0 of a large job has more descriptors than FD_SETSIZE. */
struct MHD_Daemon *metrics_http_start(struct metrics_http *http)
{
	/* clang-format off */
	return MHD_start_daemon(MHD_USE_EPOLL | MHD_USE_NO_LISTEN_SOCKET, 0, NULL, NULL,
				on_request, http,
				MHD_OPTION_NOTIFY_CONNECTION, on_connection, http,
				MHD_OPTION_CONNECTION_LIMIT, (unsigned int)METRICS_CLIENTS_MAX,
				MHD_OPTION_CONNECTION_MEMORY_LIMIT, CONNECTION_BYTES,
				MHD_OPTION_END);
	/* clang-format on */
}
