#include "cmd/library.h"

#include <glob.h>
#include <libgen.h>
#include <limits.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/spelling.h"

/* Puts a backslash before each character that glob() would take for a pattern. */
static void escape(const char *path, char escaped[static 2 * PATH_MAX])
{
	for (; *path; path++) {
		if (strchr("\\*?[", *path))
			*escaped++ = '\\';
		*escaped++ = *path;
	}
	*escaped = '\0';
}

static void find_in(const char *root, const char *below, glob_t *found)
{
	char escaped[2 * PATH_MAX], pattern[2 * PATH_MAX + 64];

	escape(root, escaped);
	snprintf(pattern, sizeof(pattern), "%s%s/*.yaml", escaped, below);
	glob(pattern, 0, NULL, found);
}

/* Looks beside the installed program, then in a build directory, then at the configured path. */
static void find_shipped(glob_t *found)
{
	char program[PATH_MAX] = "";
	ssize_t bytes = readlink("/proc/self/exe", program, sizeof(program) - 1);
	const char *root = bytes > 0 ? dirname(dirname(program)) : "";
	const char *const places[][2] = { { root, "/share/rdmapkt/flows" },
					  { root, "/flows" },
					  { RDMAPKT_FLOWS, "" } };

	for (size_t i = 0; i < RP_COUNT(places) && !found->gl_pathc; i++)
		find_in(places[i][0], places[i][1], found);
}

static struct rp_phrase name_of(const char *path)
{
	const char *slash = strrchr(path, '/');
	const char *name = slash ? slash + 1 : path;
	const char *dot = strrchr(name, '.');

	if (dot && dot != name)
		return rp_phrase("%.*s", (int)(dot - name), name);
	return rp_phrase("%.63s", name);
}

/* "-" is stdin. Returns 0 or an errno. */
static int read_file(const char *path, uint8_t *text, size_t room, size_t *bytes)
{
	FILE *file = stdin;
	int cause = 0;

	if (strcmp(path, "-") != 0)
		file = fopen(path, "re");
	if (!file)
		return errno;
	*bytes = fread(text, 1, room, file);
	if (ferror(file))
		cause = errno;
	if (file != stdin)
		fclose(file);
	return cause;
}

static int add(struct library *library, const char *path, bool named, struct rp_error *err)
{
	static uint8_t text[RP_SCRIPT_BYTES_MAX + 1];
	size_t bytes = 0;
	int cause = read_file(path, text, sizeof(text), &bytes);
	struct flow *flow;

	if (cause)
		return rp_fail(err, EIO, "%.200s cannot be read: %s. Check the path.", path,
			       strerror(cause));
	flow = rp_list_add(&library->flows);
	if (flow)
		flow->path = strdup(path);
	if (!flow || !flow->path)
		return rp_fail(
			err, ENOMEM,
			"Memory ran out while reading %.200s. Free some, and run this again.",
			path);
	snprintf(flow->name, sizeof(flow->name), "%s", rp_phrase_quote(name_of(path).s).s);
	flow->named = named;
	return rp_script_read(&flow->script, path, text, bytes, err);
}

static int add_named(struct library *library, const char *word, const glob_t *shipped,
		     struct rp_error *err)
{
	struct rp_spelling spelling = { .typed = word };
	struct rp_phrase advice = { "Give the path of a flow file." };
	struct stat status;

	if (strchr(word, '/') || !strcmp(word, "-") ||
	    (!stat(word, &status) && !S_ISDIR(status.st_mode)))
		return add(library, word, true, err);
	for (size_t i = 0; i < shipped->gl_pathc; i++)
		if (rp_spelling_is(&spelling, name_of(shipped->gl_pathv[i]).s) ||
		    rp_spelt_alike(word, strrchr(shipped->gl_pathv[i], '/') + 1))
			return add(library, shipped->gl_pathv[i], true, err);
	if (strstr(word, ".yaml") || strstr(word, ".yml"))
		return add(library, word, true, err);
	if (spelling.nearest[0])
		advice = rp_phrase("Did you mean '%s'?", spelling.nearest);
	return rp_fail(err, ENOENT,
		       "'%.80s' is neither a file nor a shipped flow. %s If it is a host name, "
		       "give it with --dgid.",
		       word, advice.s);
}

/* To use few QPs, flows that need a certain PSN run first, and flows that break the QP last. */
static int rank(const struct flow *flow)
{
	if (flow->script.fatal)
		return 2;
	if (flow->script.first_psn.set)
		return 0;
	return 1;
}

static int by_rank(const void *one, const void *other)
{
	const struct flow *a = one, *b = other;

	if (rank(a) != rank(b))
		return rank(a) - rank(b);
	return strcmp(a->name, b->name);
}

int library_load(struct library *library, const struct craft_options *craft, struct rp_error *err)
{
	bool all = craft->all || !craft->flow_count;
	glob_t shipped = { 0 };
	int result = 0;

	find_shipped(&shipped);
	if (all && !shipped.gl_pathc)
		result = rp_fail(err, ENOENT,
				 "The shipped flows are neither in ../share/rdmapkt/flows, as seen "
				 "from the program, nor in %s. Install rdmapkt again.",
				 RDMAPKT_FLOWS);
	for (size_t i = 0; all && !result && i < shipped.gl_pathc; i++)
		result = add(library, shipped.gl_pathv[i], false, err);
	if (library->flows.count)
		qsort(library->flows.at, library->flows.count, sizeof(struct flow), by_rank);
	for (unsigned int i = 0; !result && i < craft->flow_count; i++)
		result = add_named(library, craft->flows[i], &shipped, err);
	globfree(&shipped);
	return result;
}

void library_free(struct library *library)
{
	RP_EACH(flow, library->flows) {
		rp_script_free(&flow->script);
		free(flow->path);
	}
	rp_list_free(&library->flows.any);
}
