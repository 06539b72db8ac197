#include "cli/option_advice.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/number.h"
#include "base/spelling.h"
#include "wire/cm.h"

#define NO_ADVICE	 ((struct rp_phrase){ "" })
#define TIMEOUT_CODE_MAX 31
#define EF_DSCP		 46

/* The names of RFC 2474, RFC 2597 and RFC 3246. */
static struct rp_maybe dscp_named(const char *text)
{
	for (unsigned int group = 0; group < 8; group++) {
		if (!strcasecmp(text, rp_phrase("cs%u", group).s))
			return rp_some(8 * (uint64_t)group);
		for (unsigned int drop = 1; group >= 1 && group <= 4 && drop <= 3; drop++)
			if (!strcasecmp(text, rp_phrase("af%u%u", group, drop).s))
				return rp_some(8 * (uint64_t)group + 2 * (uint64_t)drop);
	}
	if (!strcasecmp(text, "ef"))
		return rp_some(EF_DSCP);
	return (struct rp_maybe){ 0 };
}

static struct rp_phrase for_dscp(const char *name, const char *text)
{
	struct rp_maybe named = dscp_named(text);
	uint64_t traffic_class;

	if (named.set)
		return rp_phrase("Give the number of that class: --%s %" PRIu64 ".", name,
				 named.value);
	if (!rp_parse_integer(text, &traffic_class) || traffic_class > UINT8_MAX)
		return NO_ADVICE;
	if (strcmp(name, "dscp") != 0)
		return rp_phrase("A DSCP goes from 0 to 63. If this is a traffic class, use its "
				 "DSCP: --%s %" PRIu64 ".",
				 name, traffic_class >> 2);
	return rp_phrase("A DSCP goes from 0 to 63. If this is a traffic class, as in NCCL_IB_TC, "
			 "use --tclass %" PRIu64 ", which has DSCP %" PRIu64 ".",
			 traffic_class, traffic_class >> 2);
}

static struct rp_phrase for_gid_index(const char *name, const char *text)
{
	(void)name;
	if (strcmp(text, "-1") != 0)
		return NO_ADVICE;
	return rp_phrase("Leave this option out, and rdmapkt chooses the GID.");
}

static struct rp_phrase for_timeout_code(const char *name, const char *text)
{
	unsigned int code = 1;
	uint64_t ns;

	(void)name;
	if (!rp_parse_time(text, 0, &ns))
		return NO_ADVICE;
	while (code < TIMEOUT_CODE_MAX && rp_timeout_ns(code) < ns)
		code++;
	return rp_phrase("This option takes an exponent, as verbs do. Use -u %u, which is %s.",
			 code, rp_phrase_time(rp_timeout_ns(code)).s);
}

static struct rp_phrase for_rate(const char *name, const char *text)
{
	static const char prefixes[] = "kmg";
	static const double gigabits[] = { 1e-6, 1e-3, 1 };
	struct rp_phrase advice = { "Write the rate without a unit. It counts Gbit/s, unless "
				    "--rate_units says M for MiB/s or p for packets a second." };
	char *unit;
	double number = strtod(text, &unit);
	const char *prefix = strchr(prefixes, tolower((unsigned char)*unit));

	if (!isalpha((unsigned char)*unit) || !(number > 0))
		return NO_ADVICE;
	if (!prefix || strpbrk(unit, "B") || strcasestr(unit, "pps"))
		return advice;
	return rp_phrase("%s Without --rate_units, %g %cbit/s is --%s %g.", advice.s, number,
			 "kMG"[prefix - prefixes], name, number * gigabits[prefix - prefixes]);
}

static struct rp_phrase for_ib_port(const char *name, const char *text)
{
	(void)name;
	if (!isalpha((unsigned char)text[0]))
		return NO_ADVICE;
	return rp_phrase(
		"This option takes the number of an RDMA port. Name an interface with -d.");
}

static struct rp_phrase for_peer(const char *name, const char *text)
{
	struct rp_gid address;

	if (!rp_gid_parse(text, &address))
		return NO_ADVICE;
	return rp_phrase("Give the peer's address by itself, without --%s.", name);
}

struct rp_phrase advice_for_value(const char *name, const char *text)
{
	static const struct adviser {
		const char *name;
		struct rp_phrase (*advise)(const char *name, const char *text);
	} advisers[] = {
		{ "dscp", for_dscp },		{ "load-dscp", for_dscp },
		{ "gid-index", for_gid_index }, { "qp-timeout", for_timeout_code },
		{ "rate_limit", for_rate },	{ "load", for_rate },
		{ "ib-port", for_ib_port },	{ "peer", for_peer },
	};
	const struct adviser *adviser;

	RP_FOR_EACH(adviser, advisers)
		if (!strcmp(name, adviser->name))
			return adviser->advise(name, text);
	return NO_ADVICE;
}

const char *advice_for_foreign_option(const char *typed)
{
	static const char *const pairs[][2] = {
		{ "tos", "tclass" },	       { "tc", "tclass" },
		{ "traffic-class", "tclass" }, { "ttl", "hop_limit" },
		{ "device", "ib-dev" },	       { "dev", "ib-dev" },
		{ "interface", "ib-dev" },     { "hca", "ib-dev" },
		{ "source", "sgid" },	       { "hostfile", "hosts" },
		{ "source-port", "sport" },
	};

	for (size_t i = 0; i < RP_COUNT(pairs); i++)
		if (rp_spelt_alike(typed, pairs[i][0]))
			return pairs[i][1];
	return NULL;
}

static bool parse_up_to(struct rp_phrase text, const char *ends, struct rp_gid *address)
{
	text.s[strcspn(text.s, ends)] = '\0';
	return rp_gid_parse(text.s, address);
}

/* As ip, ss, ssh, a URL or NCCL's log has it: with a prefix length, a zone, a user or a port. */
static bool find_address(const char *text, struct rp_gid *address)
{
	const char *at = strchr(text, '@');
	struct rp_phrase host = rp_phrase("%s", at ? at + 1 : text + strspn(text, "["));

	return parse_up_to(host, "]/%<", address) || parse_up_to(host, ":", address);
}

struct rp_phrase advice_for_address(const char *text)
{
	struct rp_gid address;

	if (!find_address(text, &address))
		return NO_ADVICE;
	if (strchr(text, '/'))
		return rp_phrase("Give the address of one host, without a prefix length.");
	if (strchr(text, '<'))
		return rp_phrase(
			"In NCCL's log, that is the address of a TCP socket, which is often "
			"not on the RoCE port. Give the address after 'remoteGids', or "
			"one that 'rdmapkt doctor' shows on that host.");
	if (strchr(text, '%'))
		return rp_phrase("Write only the address, %s, and name the interface with -d.",
				 rp_gid_text(&address).s);
	return rp_phrase("Write only the address, %s.", rp_gid_text(&address).s);
}

struct rp_phrase advice_for_host(const char *text)
{
	if (access(text, R_OK) == 0)
		return rp_phrase("This is a file, and not a host. ping, fabric and monitor read a "
				 "file of hosts with --hosts.");
	return advice_for_address(text);
}

struct rp_phrase advice_for_listed_device(const char *text)
{
	if (text[0] == '^')
		return rp_phrase(
			"To NCCL, '^' means the devices to leave out. Name those to test.");
	if (text[0] == '=')
		return rp_phrase("Write the name of the device without '='.");
	return NO_ADVICE;
}

struct rp_phrase advice_for_device(const char *text)
{
	struct rp_phrase advice = advice_for_listed_device(text);
	const char *colon = strchr(text, ':');
	bool is_pci = strspn(text, "0123456789abcdefABCDEF:.") == strlen(text);

	if (advice.s[0])
		return advice;
	if (colon && isdigit((unsigned char)colon[1]) && !is_pci)
		return rp_phrase("Write the name of the device without ':' and the port. Where a "
				 "device has several ports, -i names one.");
	return NO_ADVICE;
}
