/*
 * Usage: publisher ADDRESS PORT TASKS PEERS [NAME]
 * Runs monitor's metrics server on made-up figures, with NAME in every name. Each line of its input
 * is a number of open findings: it then publishes the next turn, and prints that turn's number.
 */
#include <netdb.h>
#include <stdio.h>
#include <stdlib.h>

#include "cmd/metrics_server.h"
#include "evidence/finding.h"

static void *added(void *item)
{
	if (!item)
		abort();
	return item;
}

static struct rp_nic_figures *add_nic(struct rp_figures *figures, const char *name)
{
	size_t index = figures->nics.count;
	struct rp_nic_figures *nic = added(rp_list_add(&figures->nics));

	snprintf(nic->host, sizeof(nic->host), "%s%zu", name, index);
	nic->address = RP_GID_IPV4(198, 18, (uint8_t)(index >> 8), (uint8_t)index);
	nic->in = (struct rp_counts){ .sent = 2000, .lost = 20 };
	return nic;
}

static void add_round_trips(struct rp_nic_figures *nic)
{
	for (size_t i = 0; i < RP_COUNT(nic->rtt.counts); i++)
		nic->rtt.counts[i] = i + 1;
	nic->rtt.sum_seconds = 1234567.000125;
}

/* The first has no round trip, and only one counter. */
static void add_task(struct rp_figures *figures, const char *name)
{
	struct rp_nic_figures *nic = add_nic(figures, name);

	snprintf(nic->nic, sizeof(nic->nic), "%s", name);
	nic->out = (struct rp_counts){ .sent = UINT64_MAX, .lost = 10 };
	nic->counters[RP_COUNTED_FCS] = rp_some(0);
	figures->working_tasks++;
	if (figures->working_tasks == 1)
		return;
	add_round_trips(nic);
	for (size_t kind = 0; kind < RP_COUNTED_KINDS; kind++)
		nic->counters[kind] = rp_some(100 + kind);
}

static void add_peer(struct rp_figures *figures, const char *name)
{
	struct rp_nic_figures *nic = add_nic(figures, name);

	nic->is_listed_peer = true;
	add_round_trips(nic);
}

static void add_link(struct rp_figures *figures, const char *name)
{
	struct rp_link_figures *link = added(rp_list_add(&figures->links));

	rp_gid_parse("2001:db8::1", &link->from);
	rp_gid_parse("2001:db8::2", &link->to);
	snprintf(link->name, sizeof(link->name), "%s -> %s", name, name);
	link->probes = (struct rp_counts){ .sent = 3000, .lost = 30 };
}

/* The first is about a link, and the others have every label. */
static void add_finding(struct rp_figures *figures, const char *name)
{
	size_t index = figures->open_findings.count;
	struct rp_subject *subject = added(rp_list_add(&figures->open_findings));

	figures->started_findings++;
	subject->cause = RP_CAUSE_BAD_PATH;
	snprintf(subject->link, sizeof(subject->link), "%s -> %s", name, name);
	if (!index)
		return;
	subject->cause = RP_CAUSE_UNDETERMINED + (index - 1) % (RP_CAUSE_COUNT - 1);
	snprintf(subject->host, sizeof(subject->host), "%s%zu", name, index);
	snprintf(subject->nic, sizeof(subject->nic), "%s", name);
	snprintf(subject->router, sizeof(subject->router), "%s", name);
}

static void publish_turns(struct metrics_server *server, struct rp_figures *figures,
			  const char *name)
{
	char line[32];

	while (fgets(line, sizeof(line), stdin)) {
		rp_list_free(&figures->open_findings.any);
		for (size_t left = strtoul(line, NULL, 10); left; left--)
			add_finding(figures, name);
		figures->turns++;
		metrics_server_publish(server, figures);
		printf("%lu\n", (unsigned long)figures->turns);
	}
}

int main(int argc, char **argv)
{
	const struct addrinfo numeric = { .ai_flags = AI_NUMERICHOST | AI_NUMERICSERV };
	const char *name = argc > 5 ? argv[5] : "node";
	struct rp_figures figures = { .missing_tasks = 1 };
	struct metrics_server *server;
	struct addrinfo *address;
	struct rp_error err;

	if (argc < 5 || getaddrinfo(argv[1], argv[2], &numeric, &address))
		return 3;
	server = metrics_server_open(address->ai_addr, address->ai_addrlen, &err);
	freeaddrinfo(address);
	if (!server) {
		fprintf(stderr, "%s\n", err.text);
		return 2;
	}
	for (size_t left = strtoul(argv[3], NULL, 10); left; left--)
		add_task(&figures, name);
	for (size_t left = strtoul(argv[4], NULL, 10); left; left--)
		add_peer(&figures, name);
	add_link(&figures, name);
	setvbuf(stdout, NULL, _IOLBF, 0);
	puts("0");
	publish_turns(server, &figures, name);
	metrics_server_close(server);
	rp_figures_free(&figures);
	return 0;
}
