#include "cmd/metrics_socket.h"

#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#define BACKLOG 1024

/* These bound what the kernel keeps for a client that does not read, also after the close. */
#define SEND_BUFFER_BYTES (128 << 10)
#define UNREAD_MS	  30000

static void describe(const struct sockaddr *address, socklen_t bytes, char *text, size_t text_bytes)
{
	char host[NI_MAXHOST] = "?", port[NI_MAXSERV] = "?";

	getnameinfo(address, bytes, host, sizeof(host), port, sizeof(port),
		    NI_NUMERICHOST | NI_NUMERICSERV);
	if (address->sa_family == AF_INET6)
		snprintf(text, text_bytes, "[%s]:%s", host, port);
	else
		snprintf(text, text_bytes, "%s:%s", host, port);
}

static int explain(const struct sockaddr *address, socklen_t bytes, int code, struct rp_error *err)
{
	char place[96];

	describe(address, bytes, place, sizeof(place));
	switch (code) {
	case EADDRINUSE:
		return rp_fail(err, code,
			       "cannot serve metrics on %s, because that port is in use; end the "
			       "program that 'ss -ltnp' shows there, or choose another port with "
			       "--listen ADDRESS:PORT",
			       place);
	case EADDRNOTAVAIL:
	case EAFNOSUPPORT:
		return rp_fail(err, code,
			       "cannot serve metrics on %s, because this host does not have that "
			       "address; give --listen one that 'ip address' shows, or 0.0.0.0 for "
			       "all",
			       place);
	case EACCES:
		return rp_fail(err, code,
			       "cannot serve metrics on %s, because this user may not use that "
			       "port; give --listen a port of 1024 or above",
			       place);
	default:
		return rp_fail(err, code,
			       "cannot serve metrics on %s: %s; try another --listen ADDRESS:PORT",
			       place, strerror(code));
	}
}

static void set_option(int fd, int level, int name, int value)
{
	setsockopt(fd, level, name, &value, sizeof(value));
}

int metrics_socket_listen(const struct sockaddr *address, socklen_t bytes, struct rp_error *err)
{
	int fd = socket(address->sa_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
	int code;

	if (fd < 0)
		return explain(address, bytes, errno, err);
	set_option(fd, SOL_SOCKET, SO_REUSEADDR, 1);
	if (address->sa_family == AF_INET6)
		set_option(fd, IPPROTO_IPV6, IPV6_V6ONLY, 0);
	/* Each connection inherits them. */
	set_option(fd, SOL_SOCKET, SO_SNDBUF, SEND_BUFFER_BYTES);
	set_option(fd, IPPROTO_TCP, TCP_USER_TIMEOUT, UNREAD_MS);
	if (!bind(fd, address, bytes) && !listen(fd, BACKLOG))
		return fd;
	code = errno;
	close(fd);
	return explain(address, bytes, code, err);
}
