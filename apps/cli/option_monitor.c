/* The options that monitor has beyond those of fabric. */
#include <arpa/inet.h>
#include <stdlib.h>

#include "cli/option_spec.h"

#define METRICS_PORT 9791

static bool parse_port(const char *text, uint16_t *port)
{
	size_t digits = strspn(text, "0123456789");
	unsigned long value = strtoul(text, NULL, 10);

	*port = (uint16_t)value;
	return !text[digits] && value && value <= UINT16_MAX;
}

static bool parse_address(const char *text, size_t bytes, struct rp_gid *address)
{
	char bare[INET6_ADDRSTRLEN];

	if (bytes >= sizeof(bare))
		return false;
	if (bytes > 2 && text[0] == '[' && text[bytes - 1] == ']') {
		snprintf(bare, sizeof(bare), "%.*s", (int)bytes - 2, text + 1);
		return inet_pton(AF_INET6, bare, address->bytes) == 1;
	}
	snprintf(bare, sizeof(bare), "%.*s", (int)bytes, text);
	*address = RP_GID_IPV4(0, 0, 0, 0);
	return inet_pton(AF_INET, bare, address->bytes + RP_GID_IPV4_AT) == 1;
}

OPTION_READER(read_listen)
{
	struct listen_option *listen = member;
	const char *colon = strrchr(text, ':');

	(void)spec;
	*listen = (struct listen_option){ .is_given = true, .is_off = !strcmp(text, "none") };
	if (listen->is_off)
		return 0;
	if (!colon || !parse_address(text, (size_t)(colon - text), &listen->address))
		return rp_fail(err, EINVAL,
			       "This is not an IP address with a port. Write it like 127.0.0.1:%d, "
			       "0.0.0.0:%d or [::1]:%d, or write none.",
			       METRICS_PORT, METRICS_PORT, METRICS_PORT);
	if (!parse_port(colon + 1, &listen->port))
		return rp_fail(err, EINVAL, "Use a port from 1 to 65535.");
	return 0;
}

int options_settle_monitor(struct options *opt, struct rp_error *err)
{
	const char *option_of_tasks = options_needing_tasks(&opt->fabric);

	if (!opt->listen.is_given) {
		opt->listen.address = RP_GID_IPV4(127, 0, 0, 1);
		opt->listen.port = METRICS_PORT;
	}
	if (!options_list_peers(opt))
		return 0;
	if (option_of_tasks)
		return rp_fail(
			err, EINVAL,
			"%s is for tasks on many hosts, and a PEER or --hosts is probed from "
			"this host alone. Leave out one of them.",
			option_of_tasks);
	return options_settle_hosts(opt, err);
}
