/* One reader for each kind of value that an option takes. */
#include <bsd/string.h>
#include <inttypes.h>

#include "base/number.h"
#include "base/phrase.h"
#include "cli/option_advice.h"
#include "cli/option_spec.h"
#include "host/socket.h"
#include "host/text_file.h"
#include "peer/perftest_protocol.h"

/* Most readers need only some of the common arguments. */
#pragma GCC diagnostic ignored "-Wunused-parameter"
/* NOLINTBEGIN(misc-unused-parameters) */

OPTION_READER(read_flag)
{
	*(bool *)member = true;
	return 0;
}

OPTION_READER(read_text)
{
	*(const char **)member = text;
	if (!*text)
		return rp_fail(err, EINVAL, "The value is empty. Give the %s.", spec->argument);
	if (!strncmp(spec->argument, "FILE", strlen("FILE")) && !strncmp(text, "--", 2))
		return rp_fail(err, EINVAL,
			       "That is an option. Put the name of the file before it.");
	return 0;
}

OPTION_READER(read_out_file)
{
	if (rp_file_is_stdout(text))
		return rp_fail(
			err, EINVAL,
			"This is standard output, where the report goes. Give a file or a FIFO.");
	return read_text(spec, text, member, err);
}

OPTION_READER(read_constant)
{
	*(struct rp_maybe *)member = rp_some(spec->min);
	return 0;
}

static bool is_in_range(const struct option_spec *spec, uint64_t value)
{
	return value >= spec->min && value <= spec->max;
}

OPTION_READER(read_integer)
{
	uint64_t value;

	if (!rp_parse_integer(text, &value) || !is_in_range(spec, value))
		return rp_fail(err, EINVAL, "Use a whole number from %" PRIu64 " to %" PRIu64 ".",
			       spec->min, spec->max);
	*(struct rp_maybe *)member = rp_some(value);
	return 0;
}

OPTION_READER(read_size)
{
	uint64_t value;

	if (!rp_parse_size(text, &value) || !is_in_range(spec, value))
		return rp_fail(err, EINVAL,
			       "Use a size from %" PRIu64 " to %" PRIu64
			       " bytes, like 64, 4K or 1M.",
			       spec->min, spec->max);
	*(struct rp_maybe *)member = rp_some(value);
	return 0;
}

static int store_time(const struct option_spec *spec, const char *text, uint64_t bare_unit_ns,
		      void *member, struct rp_error *err)
{
	uint64_t value;

	if (!rp_parse_time(text, bare_unit_ns, &value) || (!value && spec->min == 1))
		return rp_fail(err, EINVAL, "Use a time%s with its unit, like 5us, 200ms or 10s.",
			       spec->min ? " above zero" : "");
	if (value < spec->min)
		return rp_fail(err, EINVAL, "Use a time of at least %s.",
			       rp_phrase_time(spec->min).s);
	if (value > spec->max)
		return rp_fail(err, EINVAL, "Use a time of at most %s.",
			       rp_phrase_time(spec->max).s);
	*(struct rp_maybe *)member = rp_some(value);
	return 0;
}

OPTION_READER(read_time)
{
	return store_time(spec, text, 0, member, err);
}

OPTION_READER(read_seconds)
{
	return store_time(spec, text, RP_SECOND, member, err);
}

/* The place of @text among the words of "one|two", or -1. */
static int place_in(const char *words, const char *text)
{
	for (int place = 0; *words; place++) {
		size_t bytes = strcspn(words, "|");

		if (strlen(text) == bytes && !strncmp(words, text, bytes))
			return place;
		words += bytes;
		if (*words == '|')
			words++;
	}
	return -1;
}

OPTION_READER(read_choice)
{
	int place = place_in(spec->argument, text);

	if (place < 0)
		return rp_fail(err, EINVAL, "Use one of %s.", spec->argument);
	*(struct rp_maybe *)member = rp_some(spec->min + (uint64_t)place);
	return 0;
}

OPTION_READER(read_ignored)
{
	return 0;
}

OPTION_READER(read_refused)
{
	return rp_fail(err, ENOTSUP,
		       "rdmapkt cannot do that, and ignoring the option would measure something "
		       "else. Leave it out.");
}

OPTION_READER(read_only)
{
	if (place_in(spec->only, text) < 0)
		return rp_fail(err, ENOTSUP, "rdmapkt cannot do that. Use %s.", spec->only);
	return 0;
}

OPTION_READER(read_share)
{
	struct share *share = member;

	share->set = true;
	if (!rp_parse_share(text, &share->value))
		return rp_fail(err, EINVAL, "Use a percentage up to 100%%, like 0.1%%.");
	return 0;
}

/* A plain 1 may mean 1% or all, and a limit of 100% would let every run pass. */
OPTION_READER(read_increase)
{
	struct share *share = member;

	share->set = true;
	if (rp_parse_percent(text, &share->value))
		return 0;
	if (rp_parse_decimal(text, &share->value) && share->value == 0)
		return 0;
	return rp_fail(err, EINVAL, "Use a percentage with its sign, like 0.1%% or 10%%.");
}

OPTION_READER(read_loss)
{
	if (read_increase(spec, text, member, err))
		return -EINVAL;
	return read_share(spec, text, member, err);
}

OPTION_READER(read_ip)
{
	if (!rp_gid_parse(text, member))
		return rp_fail(
			err, EINVAL,
			"This is not an IP address. Write it like 192.0.2.1 or 2001:db8::1.");
	return 0;
}

OPTION_READER(read_decimal)
{
	if (rp_parse_decimal(text, member) && *(double *)member >= 1e-6)
		return 0;
	return rp_fail(err, EINVAL, "Use a number above zero without a unit, like 2.5.");
}

OPTION_READER(read_mac)
{
	if (!rp_mac_parse(text, member))
		return rp_fail(err, EINVAL,
			       "This is not a MAC address. Write it like 02:00:00:00:00:01.");
	if (rp_mac_is_zero(member))
		return rp_fail(err, EINVAL, "No port has a MAC of all zeros. Give a real one.");
	return 0;
}

static int check_unicast(const struct rp_gid *gid, struct rp_error *err)
{
	if (rp_gid_is_zero(gid) || rp_gid_equal(gid, &RP_GID_IPV4(0, 0, 0, 0)) ||
	    rp_gid_is_multicast(gid))
		return rp_fail(err, EINVAL,
			       "No host can have that address. Give a unicast address.");
	return 0;
}

OPTION_READER(read_gid)
{
	struct rp_phrase advice;

	if (rp_gid_parse(text, member))
		return check_unicast(member, err);
	advice = advice_for_address(text);
	if (advice.s[0])
		return rp_fail(err, EINVAL, "%s", advice.s);
	return rp_fail(err, EINVAL,
		       "This is not a GID. Write it like 192.0.2.1, 2001:db8::1, or as show_gids "
		       "prints it.");
}

OPTION_READER(read_host)
{
	struct rp_phrase advice;

	if (rp_host_resolve(text, member))
		return check_unicast(member, err);
	advice = advice_for_host(text);
	if (advice.s[0])
		return rp_fail(err, EINVAL, "%s", advice.s);
	return rp_fail(err, EINVAL,
		       "This is neither a GID nor a known host name. Write it like 192.0.2.2, "
		       "2001:db8::2, or as show_gids prints it.");
}

OPTION_READER(read_cores)
{
	return rp_cores_parse(text, member, err);
}

OPTION_READER(read_fault)
{
	struct port_options *port = member;

	port->injects = true;
	return rp_faults_parse(text, &port->faults, err);
}

static bool parse_port(const char *text, struct rp_maybe *port)
{
	port->set = true;
	return rp_parse_integer(text, &port->value) && port->value && port->value <= UINT16_MAX;
}

OPTION_READER(read_tcp_port)
{
	*(struct rp_maybe *)member = rp_some(RP_PERFTEST_PORT);
	if (text && !parse_port(text, member))
		return rp_fail(err, EINVAL, "Use a port from 1 to 65535.");
	return 0;
}

static bool parse_peer(const char *text, struct qp_options *qp)
{
	qp->automatic = !strcmp(text, "auto");
	qp->perftest = !strcmp(text, "perftest");
	qp->cm_port = (struct rp_maybe){ 0 };
	qp->peer_port = (struct rp_maybe){ 0 };
	if (!strncmp(text, "perftest:", strlen("perftest:"))) {
		qp->perftest = true;
		return parse_port(text + strlen("perftest:"), &qp->peer_port);
	}
	if (!strncmp(text, "cm:", strlen("cm:")))
		return parse_port(text + strlen("cm:"), &qp->cm_port);
	return qp->automatic || qp->perftest;
}

OPTION_READER(read_peer)
{
	if (!parse_peer(text, member))
		return rp_fail(
			err, EINVAL,
			"Use auto, cm:PORT, perftest or perftest:PORT, with a port up to 65535.");
	return 0;
}

OPTION_READER(read_filter_host)
{
	struct rp_filter *filter = member;

	if (filter->host_count == RP_FILTER_VALUES)
		return rp_fail(err, E2BIG, "There are too many hosts. Give at most %d.",
			       RP_FILTER_VALUES);
	return read_host(spec, text, &filter->hosts[filter->host_count++], err);
}

OPTION_READER(read_filter_qp)
{
	struct rp_filter *filter = member;
	uint64_t qpn;

	if (filter->qpn_count == RP_FILTER_VALUES)
		return rp_fail(err, E2BIG, "There are too many QPs. Give at most %d.",
			       RP_FILTER_VALUES);
	if (!rp_parse_integer(text, &qpn) || qpn > RP_QPN_MASK)
		return rp_fail(err, EINVAL, "Use a QPN of up to 24 bits, like 17 or 0x11.");
	filter->qpns[filter->qpn_count++] = (uint32_t)qpn;
	return 0;
}

OPTION_READER(read_filter_opcodes)
{
	return rp_filter_add_opcodes(member, text, err);
}

/* NOLINTEND(misc-unused-parameters) */
