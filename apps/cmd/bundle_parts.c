/* The files of a bundle, and the list that says what each holds or why it is missing. */
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/sudo.h"
#include "cli/wrap.h"
#include "cmd/bundle.h"
#include "host/snapshot.h"
#include "host/snapshot_file.h"
#include "render/json.h"
#include "render/trace.h"

#define NAME_COLUMN 15

/* A text that is printed into memory. */
struct page {
	FILE *out; /* NULL without memory */
	char *text;
	size_t bytes;
};

struct packing {
	struct bundle *bundle;
	const struct outcome *outcome;
	struct tarball *tarball;
	struct bundle_contents *contents;
	struct page list;
};

static void add_file(struct packing *packing, const char *name, const void *content, size_t bytes,
		     const char *about)
{
	tarball_add(packing->tarball, name, content, bytes);
	rp_phrase_add(&packing->contents->names, "%s", name);
	fprintf(packing->list.out, "%-*s", NAME_COLUMN, name);
	text_wrap(packing->list.out, NAME_COLUMN, about);
}

static void add_missing(struct packing *packing, const char *part, const char *reason)
{
	struct bundle_contents *contents = packing->contents;

	contents->missing[contents->missing_count++] =
		rp_phrase("It lacks %s, because %s", part, reason);
}

static void add_printed(struct packing *packing, const char *name,
			void (*print)(FILE *out, const void *what), const void *what,
			const char *about)
{
	struct page page = { 0 };

	page.out = open_memstream(&page.text, &page.bytes);
	if (page.out) {
		print(page.out, what);
		fclose(page.out);
	}
	add_file(packing, name, page.text, page.bytes, about);
	free(page.text);
}

static void print_json(FILE *out, const void *document)
{
	json_print(out, document);
}

/* It frees @document. */
static void add_json(struct packing *packing, const char *name, json_t *document, const char *about)
{
	add_printed(packing, name, print_json, document, about);
	json_decref(document);
}

static void print_command(FILE *out, const void *unused)
{
	static const char *const outputs[] = { "--bundle", "--pcap", NULL };

	(void)unused;
	fputs("rdmapkt", out);
	record_print_arguments(out, outputs);
	fputc('\n', out);
}

static void add_verdict(struct packing *packing)
{
	const struct transcript *transcript = &packing->bundle->transcript;

	add_file(packing, "verdict.txt", transcript->text, transcript->bytes,
		 "The steps, the verdict and its evidence. Read this first.");
	add_json(packing, "verdict.json", json_incref(packing->outcome->document),
		 "The same as JSON.");
	add_printed(packing, "command.txt", print_command, NULL,
		    "The command that repeats the test from the same host.");
}

static void add_capture(struct packing *packing)
{
	struct rp_own_capture *capture = packing->bundle->capture;
	bool is_whole = rp_own_capture_finish(capture);
	size_t bytes = (size_t)lseek(capture->fd, 0, SEEK_END);
	void *content = mmap(NULL, bytes, PROT_READ, MAP_PRIVATE, capture->fd, 0);
	struct rp_phrase about = rp_phrase(
		"%s: those that rdmapkt sent, the answers to them, and any pause frames. It has no "
		"frame of another application, and no data from the peer's memory.%s",
		rp_phrase_count(capture->frames, "frame").s,
		is_whole ? "" : " It ends early, because there was no room for more.");

	if (packing->bundle->session->local.by_verbs)
		add_missing(packing, "a capture",
			    "verbs do not show their frames. A capture needs root, and a port on "
			    "which diag can send its own frames.");
	else if (!capture->frames)
		add_missing(packing, "a capture", "no frame was sent.");
	else if (content == MAP_FAILED)
		add_missing(packing, "a capture", "there was no room for it. Check 'ulimit -f'.");
	else
		add_file(packing, "frames.pcap", content, bytes, about.s);
	if (content != MAP_FAILED)
		munmap(content, bytes);
}

static void print_tree(FILE *out, const void *context)
{
	const struct packing *packing = context;

	trace_print(out, packing->bundle->trace, &packing->outcome->report);
}

static void print_picture(FILE *out, const void *context)
{
	const struct packing *packing = context;

	if (!trace_plot_draw(out, packing->bundle->trace, &packing->outcome->report))
		packing->tarball->has_failed = true;
}

static void add_trace(struct packing *packing)
{
	const struct rp_trace *trace = packing->bundle->trace;
	const char *way_back = "";
	json_t *document;

	if (!trace->maps[RP_THERE].is_traced) {
		add_missing(packing, "a trace",
			    packing->outcome->evidence.path.rocev1 ? "RoCEv1 is not routed."
								   : "the run ended before that.");
		return;
	}
	if (!trace->maps[RP_BACK].is_traced)
		way_back = " The way back is missing, because no 'rdmapkt serve' traced it.";
	document = json_document("diag");
	trace_add_json(document, trace);
	add_printed(
		packing, "trace.txt", print_tree, packing,
		rp_phrase("The paths through the routers, with any bad link marked.%s", way_back)
			.s);
	add_json(packing, "trace.json", document, "The same as JSON.");
	add_printed(packing, "trace.svg", print_picture, packing, "The same as a picture.");
}

static void add_counters(struct packing *packing)
{
	json_t *document = json_document("diag");

	json_object_set(document, "at_start", packing->bundle->counters_at_start);
	json_add_counters(document, &packing->outcome->evidence.counters);
	add_json(packing, "counters.json", document,
		 "The error counters of this host's NIC at the start, and those that rose during "
		 "the test. They count the traffic of all applications.");
}

static void add_host(struct packing *packing)
{
	const struct rp_end *judged = &packing->outcome->evidence.here;
	struct rp_host host = { .question.peer = packing->outcome->opt->address.dgid };
	const char *caveat = "";
	struct rp_error unused;

	if (rp_runs_through_sudo())
		caveat = " The limits and variables in it are those of sudo, and not a job's.";
	if (judged->host)
		host.question = judged->question;
	if (rp_snapshot_take(&host, &unused))
		add_missing(packing, "this host's snapshot",
			    "the interfaces cannot be read. 'rdmapkt doctor' says why.");
	else
		add_json(packing, "host.json", rp_snapshot_json(&host),
			 rp_phrase("This host's name, devices, firmware, addresses and routes. "
				   "'rdmapkt doctor --from host.json' judges them.%s",
				   caveat)
				 .s);
	rp_host_free(&host);
}

static void add_peer(struct packing *packing)
{
	static const char *const reasons[] = {
		[RP_FETCH_NOT_TRIED] = "the peer could not be asked.",
		[RP_FETCH_NO_SERVER] = "no 'rdmapkt serve --share-snapshot' answered there.",
		[RP_FETCH_NOT_SHARED] = "'rdmapkt serve' runs there without --share-snapshot.",
		[RP_FETCH_FAILED_AT_PEER] = "the peer could not take it, or it is too large.",
		[RP_FETCH_INCOMPLETE] = "too little of it arrived.",
		[RP_FETCH_INVALID] = "what arrived is not a snapshot that this rdmapkt can read.",
	};
	const struct rp_peer_snapshot *peer = &packing->bundle->peer;

	if (packing->outcome->opt->port.loopback)
		return;
	if (peer->result == RP_FETCH_DONE)
		add_json(packing, "peer.json", rp_snapshot_json(&peer->host),
			 "The same for the peer. 'rdmapkt doctor --from host.json --against "
			 "peer.json' compares the two.");
	else
		add_missing(packing, "the peer's snapshot",
			    rp_phrase("%s 'rdmapkt doctor --save peer.json' on the peer makes one.",
				      reasons[peer->result])
				    .s);
}

static void add_list(struct packing *packing)
{
	struct bundle_contents *contents = packing->contents;
	struct page *list = &packing->list;

	fprintf(list->out, "%-*sThis list.\n", NAME_COLUMN, "contents.txt");
	for (unsigned int i = 0; i < contents->missing_count; i++) {
		fputc('\n', list->out);
		text_wrap(list->out, 0, contents->missing[i].s);
	}
	fclose(list->out);
	tarball_add(packing->tarball, "contents.txt", list->text, list->bytes);
	rp_phrase_add(&contents->names, "contents.txt");
	free(list->text);
}

void bundle_add_parts(struct bundle *bundle, struct tarball *tarball,
		      struct bundle_contents *contents)
{
	struct packing packing = { .bundle = bundle,
				   .outcome = &bundle->session->outcome,
				   .tarball = tarball,
				   .contents = contents };

	packing.list.out = open_memstream(&packing.list.text, &packing.list.bytes);
	if (!packing.list.out) {
		tarball->has_failed = true;
		return;
	}
	fprintf(packing.list.out,
		"This bundle holds one test of a RoCE path, made by rdmapkt %s.\n\n",
		RDMAPKT_VERSION);
	add_verdict(&packing);
	add_capture(&packing);
	add_trace(&packing);
	add_counters(&packing);
	add_host(&packing);
	add_peer(&packing);
	add_list(&packing);
}
