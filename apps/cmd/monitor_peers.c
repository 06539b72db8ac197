#include "cmd/monitor_peers.h"

#include <bsd/string.h>
#include <stdlib.h>

#include "base/background.h"
#include "base/utf8.h"
#include "cli/signals.h"

#define CLOSING_NS (100 * RP_MS)

struct monitor_peers {
	const struct options *opt;
	struct rp_watch *watch;
	struct monitor_log *log;
	size_t count;
	struct rp_background reader; /* DNS may take minutes for a long list */

	/* These belong to the reader while it runs. */
	struct options fresh;
	int failure;
	struct rp_error err;
};

static bool give_to_watch(struct monitor_peers *peers, const struct ping_options *listed)
{
	struct rp_listed_peer *list = calloc(listed->peers.count, sizeof(*list));

	if (!list)
		return false;
	for (size_t i = 0; i < listed->peers.count; i++) {
		strlcpy(list[i].name, listed->names.at[i].text, sizeof(list[i].name));
		rp_utf8_tidy(list[i].name);
		list[i].address = listed->peers.at[i];
	}
	rp_watch_list_peers(peers->watch, list, listed->peers.count);
	peers->count = listed->peers.count;
	free(list);
	return true;
}

struct monitor_peers *monitor_peers_open(const struct options *opt, struct rp_watch *watch,
					 struct monitor_log *log)
{
	struct monitor_peers *peers = calloc(1, sizeof(*peers));

	if (!peers)
		return NULL;
	peers->opt = opt;
	peers->watch = watch;
	peers->log = log;
	if (!options_list_peers(opt) || give_to_watch(peers, &opt->ping))
		return peers;
	free(peers);
	return NULL;
}

/* The NICs take part with an address of the kind that the first list had. */
static int check_scope(const struct rp_gid *fresh, const struct rp_gid *first, struct rp_error *err)
{
	if (rp_gid_same_scope(fresh, first))
		return 0;
	return rp_fail(
		err, EINVAL,
		"Each new peer is %s, and each old one is %s. Restart monitor to change that.",
		rp_gid_scope_name(fresh), rp_gid_scope_name(first));
}

static void read_peers(void *context)
{
	struct monitor_peers *peers = context;
	struct options *fresh = &peers->fresh;

	*fresh = *peers->opt;
	fresh->ping = (struct ping_options){ .hosts_file = peers->opt->ping.hosts_file };
	fresh->address.dgid = (struct rp_gid){ 0 };
	peers->failure = options_settle_hosts(fresh, &peers->err);
	if (!peers->failure)
		peers->failure =
			check_scope(fresh->ping.peers.at, peers->opt->ping.peers.at, &peers->err);
}

static void free_fresh_list(struct monitor_peers *peers)
{
	rp_list_free(&peers->fresh.ping.peers.any);
	rp_list_free(&peers->fresh.ping.names.any);
}

static void note_failure(const struct monitor_peers *peers, const char *reason)
{
	monitor_log_note(peers->log, "reload-failed",
			 "The hosts file was not reloaded, so the old list of %s stays. %s",
			 rp_phrase_count(peers->count, "peer").s, reason);
}

static void start_reload(struct monitor_peers *peers)
{
	const char *path = peers->opt->ping.hosts_file;

	if (!path || !strcmp(path, "-"))
		monitor_log_note(
			peers->log, "reload-failed",
			"SIGHUP has changed nothing, because there is no hosts file to read "
			"again. To stop monitor, send SIGTERM.");
	else if (!rp_background_start(&peers->reader, "rdmapkt-reload", read_peers, peers))
		note_failure(peers, "No thread could be started. Free some memory, and try again.");
}

static void finish_reload(struct monitor_peers *peers)
{
	if (peers->failure)
		note_failure(peers, peers->err.text);
	else if (!give_to_watch(peers, &peers->fresh.ping))
		note_failure(peers, "Memory ran out. Free some, and try again.");
	else
		monitor_log_note(peers->log, "reload",
				 "The hosts file was reloaded. The list now has %s.",
				 rp_phrase_count(peers->count, "peer").s);
	free_fresh_list(peers);
}

void monitor_peers_tend(struct monitor_peers *peers)
{
	if (peers->reader.is_started && rp_background_finish(&peers->reader, 0))
		finish_reload(peers);
	if (!peers->reader.is_started && signals_take_reload())
		start_reload(peers);
}

/* A reader that waits for DNS keeps this memory. */
void monitor_peers_close(struct monitor_peers *peers)
{
	if (!peers || !rp_background_finish(&peers->reader, CLOSING_NS))
		return;
	free_fresh_list(peers);
	free(peers);
}
