/* A saved result of lat or bw: loaded, compared with its own figures reversed, and printed. */
#include <sys/mman.h>
#include <unistd.h>

#include "fuzz.h"
#include "render/baseline.h"

static void compare(struct comparison *comparison)
{
	json_t *document =
		json_pack("{ss s{ss si} s{si s{si}}}", "host", "here", "settings", "op", "write",
			  "count", 9, "setup", "dscp", 26, "qp", "pmtu_bytes", 256);

	RP_EACH(before, comparison->baseline.sizes) {
		struct regression unchanged = comparison_add(comparison, before);
		struct figures other = *before;

		require(!unchanged.is_known || !(unchanged.percent > 0 || unchanged.percent < 0));
		for (unsigned int i = 0; i < FIGURE_COUNT; i++)
			other.of[i].value = before->of[FIGURE_COUNT - 1 - i].value / 100;
		comparison_add(comparison, &other);
		memset(other.of, 0, sizeof(other.of));
		require(!comparison_add(comparison, &other).is_known);
	}
	comparison_add_settings(comparison, document);
	json_decref(document);
}

static void show(const struct comparison *comparison)
{
	json_t *object = comparison_json(comparison);
	struct rp_report report = { 0 };
	char *text = NULL;
	size_t bytes = 0;
	FILE *out = open_memstream(&text, &bytes);

	require(out && json_array_size(json_object_get(object, "figures")));
	comparison_add_notes(comparison, &report);
	comparison_print(out, comparison);
	fclose(out);
	require_tidy_lines(text);
	free(text);
	rp_report_free(&report);
	json_decref(object);
}

static void load_as(const char *path, const char *command, bool searches)
{
	struct comparison comparison = { 0 };
	struct rp_error err;

	if (baseline_load(&comparison.baseline, path, command, searches, &err)) {
		require_printable(err.text, strlen(err.text));
	} else {
		compare(&comparison);
		show(&comparison);
	}
	comparison_free(&comparison);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	int file = memfd_create("baseline", 0);
	struct rp_phrase path = rp_phrase("/proc/self/fd/%d", file);

	require(file >= 0 && write(file, data, size) == (ssize_t)size);
	load_as(path.s, "lat", false);
	load_as(path.s, "bw", false);
	load_as(path.s, "bw", true);
	close(file);
	return 0;
}
