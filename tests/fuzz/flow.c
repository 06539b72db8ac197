/* A flow file: read, and each of its frames composed and held against its own recipe. */
#include "flow/script.h"
#include "fuzz.h"

static void try_recipe(const struct rp_recipe *recipe)
{
	static const struct rp_scene scene = {
		.qp = { .path = { .sgid = { { [10] = 0xff, 0xff } } }, .pmtu = 1024 },
		.call.kind = RP_CM_REQ,
	};
	uint8_t bytes[RP_FRAME_MAX_BYTES];
	struct rp_mismatch mismatch;
	struct rp_record record;
	struct rp_frame frame;
	struct rp_error err;

	record = rp_record_now(
		bytes, rp_recipe_compose(recipe, &scene, rp_recipe_count(recipe) - 1, bytes, &err));
	rp_frame_read(&frame, &record, 1);
	rp_recipe_phrase(recipe, &scene, 0);
	if (record.length && !rp_recipe_matches(recipe, &scene, 0, &frame, &mismatch))
		require(mismatch.field && mismatch.wanted.s[0] && mismatch.got.s[0]);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct rp_script script;
	struct rp_error err;

	if (rp_script_read(&script, "it", data, size, &err)) {
		require(!strncmp(err.text, "it", 2) && !strchr(err.text, '\n'));
		require_printable(err.text, strlen(err.text));
	} else {
		require(!strpbrk(script.about, "\n\033\177"));
		RP_EACH(step, script.steps)
			try_recipe(&step->recipe);
	}
	rp_script_free(&script);
	return 0;
}
