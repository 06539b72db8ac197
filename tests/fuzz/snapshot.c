/* A host snapshot: loaded, judged alone and against itself, and written again. */
#include <sys/mman.h>
#include <unistd.h>

#include "base/phrase.h"
#include "fuzz.h"
#include "host/snapshot_file.h"
#include "verdict/usable.h"

static void judge(const struct rp_host *host, bool against_itself)
{
	static struct rp_report report;
	struct rp_evidence evidence = { .hosts_only = true, .counters = host->counters };
	struct rp_rail asked = { .here = { .host = host, .question = host->question } };
	struct rp_rails usable = { 0 };
	struct rp_error err;

	if (against_itself)
		asked.there = asked.here;
	if (rp_rails_choose(&evidence.rails, &asked, &err) == 0) {
		rp_report_free(&report);
		rp_judge(&evidence, &report);
		require(report.verdict.summary[0]);
		require_tidy(report.verdict.summary);
		rp_find_usable_rails(&evidence.rails, &usable);
	}
	RP_EACH(rail, usable.list)
		require(rail->here.gid && (rail->there.gid || !against_itself));
	rp_rails_free(&usable);
	rp_rails_free(&evidence.rails);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	int file = memfd_create("snapshot", 0);
	struct rp_host host = { 0 };
	struct rp_error err;

	require(file >= 0 && write(file, data, size) == (ssize_t)size);
	if (rp_snapshot_load(&host, rp_phrase("/proc/self/fd/%d", file).s, &err)) {
		require_printable(err.text, strlen(err.text));
	} else {
		json_t *document = rp_snapshot_json(&host);

		require(document);
		json_decref(document);
		judge(&host, false);
		judge(&host, true);
	}
	rp_host_free(&host);
	close(file);
	return 0;
}
