#include "flow/script.h"

#include <ctype.h>
#include <strings.h>

#include "base/document.h"
#include "base/number.h"

#define STEPS_MAX  1000
#define FRAMES_MAX 100000
#define TIME_MAX   (60 * RP_SECOND)

static const struct rp_document_kind flow_kind = {
	.language = "valid YAML",
	.allows_aliases = true,
	.tag_characters_max = 256,
	.syntax_remedy = "Check the indentation (spaces, no tabs), the colons and the brackets.",
	.encoding_remedy = "Save the flow as UTF-8.",
	.empty_remedy = "A flow needs 'version: 1' and 'steps:'.",
	.alias_remedy = "Use 'repeat' instead.",
	.structure_remedy = "Keep one flow in a file, with at most 4 levels.",
};

static const char *const need_names[RP_NEEDS] = {
	[RP_NEED_WRITE] = "write",
	[RP_NEED_SEND] = "send",
	[RP_NEED_READ] = "read",
	[RP_NEED_ATOMIC] = "atomic",
	[RP_NEED_EMPTY_WRITE] = "empty-write",
	[RP_NEED_NO_RECEIVE] = "no-receive",
	[RP_NEED_NO_READ] = "no-read",
	[RP_NEED_LISTENER] = "listener",
};

/* The keys of a step are its four actions, and then these. */
enum step_key {
	WITHIN = RP_WAIT + 1,
	FEATURE,
	REPEAT,
	STEP_KEYS
};

static const char *const step_keys[STEP_KEYS] = {
	[RP_SEND] = "send",  [RP_EXPECT] = "expect", [RP_SILENCE] = "silence", [RP_WAIT] = "wait",
	[WITHIN] = "within", [FEATURE] = "feature",  [REPEAT] = "repeat",
};

enum top_key {
	VERSION,
	ABOUT,
	FATAL,
	NEEDS,
	FIRST_PSN,
	STEPS,
	TOP_KEYS
};

static const char *const top_keys[TOP_KEYS] = {
	[VERSION] = "version", [ABOUT] = "about",	  [FATAL] = "fatal",
	[NEEDS] = "needs",     [FIRST_PSN] = "first_psn", [STEPS] = "steps",
};

const char *rp_need_name(enum rp_need need)
{
	return need_names[need];
}

static unsigned int line_of(const yaml_node_t *node)
{
	return (unsigned int)node->start_mark.line + 1;
}

static int read_time(const struct rp_document *document, const yaml_node_t *node,
		     struct rp_maybe *ns)
{
	const char *text = rp_document_text(document, node, "a time");
	char lower[32] = "";
	bool parsed;

	if (!text)
		return -EINVAL;
	for (size_t i = 0; text[i] && i + 1 < sizeof(lower); i++)
		lower[i] = (char)tolower((unsigned char)text[i]);
	ns->set = true;
	parsed = strlen(text) < sizeof(lower) && rp_parse_time(lower, 0, &ns->value);
	if (parsed && ns->value > 0 && ns->value <= TIME_MAX)
		return 0;
	return rp_document_fail(
		document, node->start_mark,
		"'%s' is not a time of up to 60 s. Write it like 5us, 100 ms or 2s.",
		rp_phrase_quote(text).s);
}

/* It is shown to people, so control characters become spaces. libyaml has checked the UTF-8. */
static int read_sentence(const struct rp_document *document, const yaml_node_t *node, char *to,
			 size_t size)
{
	size_t bytes;

	if (node->type != YAML_SCALAR_NODE)
		return rp_document_fail(document, node->start_mark,
					"This must be a line of text. Put it in quotes.");
	bytes = rp_min(node->data.scalar.length, size - 1);
	while (bytes && (node->data.scalar.value[bytes] & 0xc0) == 0x80)
		bytes--;
	memcpy(to, node->data.scalar.value, bytes);
	for (uint8_t *at = (uint8_t *)to; at < (uint8_t *)to + bytes; at++) {
		if (at[0] == 0xc2 && at[1] < 0xa0)
			at[0] = at[1] = ' ';
		else if (at[0] < ' ' || at[0] == 0x7f)
			at[0] = ' ';
	}
	while (bytes && to[bytes - 1] == ' ')
		to[--bytes] = '\0';
	return 0;
}

static int read_field(const struct rp_document *document, const char *name, yaml_mark_t name_at,
		      const yaml_node_t *value, struct rp_recipe *recipe)
{
	const char *text = rp_document_text(document, value, "the value of a field");
	struct rp_error why;
	int result;

	if (strchr(name, ':'))
		return rp_document_fail(document, name_at,
					"'%s' is read as one word. Put a space after the colon.",
					rp_phrase_quote(name).s);
	if (!text)
		return -EINVAL;
	result = rp_recipe_set(recipe, name, text, line_of(value), &why);
	if (!result)
		return 0;
	return rp_document_fail(document, result == -ENOENT ? name_at : value->start_mark, "%s",
				why.text);
}

/* Reads either the fields that decide the frame's headers, or all the others. */
static int read_fields(struct rp_document *document, const yaml_node_t *node, bool shaping,
		       struct rp_recipe *recipe)
{
	for (const yaml_node_pair_t *pair = node->data.mapping.pairs.start;
	     pair < node->data.mapping.pairs.top; pair++) {
		const yaml_node_t *key = yaml_document_get_node(&document->yaml, pair->key);
		const yaml_node_t *value = yaml_document_get_node(&document->yaml, pair->value);
		const char *name = rp_document_text(document, key, "the name of a field");

		if (!name)
			return -EINVAL;
		if (rp_recipe_is_shaped_by(name) != shaping)
			continue;
		if (read_field(document, name, key->start_mark, value, recipe))
			return -EINVAL;
	}
	return 0;
}

static int read_recipe(struct rp_document *document, const yaml_node_t *node,
		       struct rp_recipe *recipe)
{
	if (node->type != YAML_MAPPING_NODE)
		return rp_document_fail(
			document, node->start_mark,
			"A frame is made of fields. Write them like '{ opcode: rc-ack, psn: 0 }'.");
	if (read_fields(document, node, true, recipe))
		return -EINVAL;
	return read_fields(document, node, false, recipe);
}

static bool has_frame(const struct rp_script_step *step)
{
	return step->action == RP_SEND || step->action == RP_EXPECT;
}

static bool can_fail(const struct rp_script_step *step)
{
	return step->action == RP_EXPECT || step->action == RP_SILENCE;
}

static int read_action(const struct rp_document *document, const yaml_node_t *node,
		       const yaml_node_t *const *values, struct rp_script_step *step)
{
	static const enum rp_action actions[] = { RP_SEND, RP_EXPECT, RP_SILENCE, RP_WAIT };
	unsigned int count = 0;

	for (size_t i = 0; i < RP_COUNT(actions); i++) {
		if (values[actions[i]]) {
			step->action = actions[i];
			count++;
		}
	}
	if (count != 1)
		return rp_document_fail(document, node->start_mark,
					"A step must be exactly one of send, expect, silence and "
					"wait. Begin each step with '- '.");
	if (values[WITHIN] && step->action != RP_EXPECT)
		return rp_document_fail(document, node->start_mark,
					"'within' goes only with expect. Move it to such a step.");
	if (values[REPEAT] && !has_frame(step))
		return rp_document_fail(
			document, node->start_mark,
			"'repeat' goes only with send or expect. Move it to such a step.");
	if (values[FEATURE] && !can_fail(step))
		return rp_document_fail(
			document, node->start_mark,
			"'feature' goes only with expect or silence. Move it to such a step.");
	return 0;
}

static int read_step(struct rp_document *document, const yaml_node_t *node,
		     struct rp_script_step *step)
{
	const yaml_node_t *values[STEP_KEYS] = { 0 };

	if (rp_document_keys(document, node, "a step", step_keys, STEP_KEYS, values))
		return -EINVAL;
	if (read_action(document, node, values, step))
		return -EINVAL;
	step->line = line_of(node);
	step->recipe =
		(struct rp_recipe){ .expected = step->action != RP_SEND, .opcode = RP_WRITE_ONLY };
	if (values[FEATURE] &&
	    read_sentence(document, values[FEATURE], step->feature, sizeof(step->feature)))
		return -EINVAL;
	if (values[WITHIN] && read_time(document, values[WITHIN], &step->time_ns))
		return -EINVAL;
	if (!has_frame(step))
		return read_time(document, values[step->action], &step->time_ns);
	if (read_recipe(document, values[step->action], &step->recipe))
		return -EINVAL;
	if (!values[REPEAT])
		return 0;
	return read_field(document, "repeat", values[REPEAT]->start_mark, values[REPEAT],
			  &step->recipe);
}

static int read_steps(struct rp_document *document, const yaml_node_t *node,
		      struct rp_script *script)
{
	bool checks = false;
	uint64_t frames = 0;

	if (node->type != YAML_SEQUENCE_NODE)
		return rp_document_fail(document, node->start_mark,
					"The steps must be a list. Begin each step with '- '.");
	for (const yaml_node_item_t *item = node->data.sequence.items.start;
	     item < node->data.sequence.items.top; item++) {
		const yaml_node_t *each = yaml_document_get_node(&document->yaml, *item);
		struct rp_script_step *step = NULL;

		if (script->steps.count < STEPS_MAX)
			step = rp_list_add(&script->steps);
		if (!step)
			return rp_document_fail(
				document, each->start_mark,
				"The flow has more than %d steps. Use 'repeat' instead.",
				STEPS_MAX);
		if (read_step(document, each, step))
			return -EINVAL;
		if (can_fail(step))
			checks = true;
		frames += rp_recipe_count(&step->recipe);
		if (frames > FRAMES_MAX)
			return rp_document_fail(document, each->start_mark,
						"The flow has more than %d frames. Use 'rdmapkt "
						"bw' to generate load.",
						FRAMES_MAX);
	}
	if (!checks)
		return rp_document_fail(document, node->start_mark,
					"The flow expects nothing, so it could never fail. Add an "
					"expect or a silence step.");
	return 0;
}

static int read_need(const struct rp_document *document, const yaml_node_t *node,
		     unsigned int *needs)
{
	int need = rp_document_choice(document, node, "a need", need_names, RP_NEEDS);

	if (need < 0)
		return need;
	*needs |= RP_BIT(need);
	return 0;
}

static int read_needs(struct rp_document *document, const yaml_node_t *node, unsigned int *needs)
{
	if (node->type != YAML_SEQUENCE_NODE)
		return read_need(document, node, needs);
	for (const yaml_node_item_t *item = node->data.sequence.items.start;
	     item < node->data.sequence.items.top; item++)
		if (read_need(document, yaml_document_get_node(&document->yaml, *item), needs))
			return -EINVAL;
	return 0;
}

static int read_constant(const struct rp_document *document, const yaml_node_t *node, uint64_t max,
			 uint64_t *number)
{
	const char *text = rp_document_text(document, node, "the value");
	struct rp_value value;
	struct rp_error why;

	if (!text)
		return -EINVAL;
	if (rp_value_parse(text, &value, &why) || !rp_value_is_constant(&value) ||
	    value.constant > max)
		return rp_document_fail(document, node->start_mark,
					"'%s' is not valid here. Give a number from 0 to 0x%jx.",
					rp_phrase_quote(text).s, (uintmax_t)max);
	*number = value.constant;
	return 0;
}

/* A later version may have other keys, so this is looked at before they are. */
static int check_version(struct rp_document *document, const yaml_node_t *root)
{
	uint64_t version = RP_SCRIPT_VERSION;

	if (root->type != YAML_MAPPING_NODE)
		return 0;
	for (const yaml_node_pair_t *pair = root->data.mapping.pairs.start;
	     pair < root->data.mapping.pairs.top; pair++) {
		const yaml_node_t *key = yaml_document_get_node(&document->yaml, pair->key);
		const yaml_node_t *value = yaml_document_get_node(&document->yaml, pair->value);

		if (key->type != YAML_SCALAR_NODE ||
		    strcasecmp((const char *)key->data.scalar.value, top_keys[VERSION]) != 0)
			continue;
		if (read_constant(document, value, UINT16_MAX, &version))
			return -EINVAL;
		if (version != RP_SCRIPT_VERSION)
			return rp_document_fail(document, value->start_mark,
						"This rdmapkt reads flows of version %d, not %ju. "
						"Use a newer rdmapkt.",
						RP_SCRIPT_VERSION, (uintmax_t)version);
	}
	return 0;
}

static int read_truth(const struct rp_document *document, const yaml_node_t *node, bool *truth)
{
	static const char *const words[] = { "false", "true", "no", "yes" };
	int place = rp_document_choice(document, node, "true or false", words, RP_COUNT(words));

	if (place < 0)
		return place;
	*truth = !strcmp(words[place], "true") || !strcmp(words[place], "yes");
	return 0;
}

static int read_root(struct rp_document *document, struct rp_script *script)
{
	const yaml_node_t *root = yaml_document_get_root_node(&document->yaml);
	const yaml_node_t *values[TOP_KEYS] = { 0 };

	if (check_version(document, root))
		return -EINVAL;
	if (rp_document_keys(document, root, "a flow", top_keys, TOP_KEYS, values))
		return -EINVAL;
	if (!values[STEPS])
		return rp_document_fail(document, root->start_mark,
					"The flow has no steps. Add 'steps:'.");
	if (!values[VERSION])
		return rp_document_fail(document, root->start_mark,
					"The flow has no version. Add 'version: 1'.");
	if (values[FATAL] && read_truth(document, values[FATAL], &script->fatal))
		return -EINVAL;
	if (values[ABOUT] &&
	    read_sentence(document, values[ABOUT], script->about, sizeof(script->about)))
		return -EINVAL;
	if (values[NEEDS] && read_needs(document, values[NEEDS], &script->needs))
		return -EINVAL;
	if (values[FIRST_PSN]) {
		script->first_psn.set = true;
		if (read_constant(document, values[FIRST_PSN], RP_PSN_MASK,
				  &script->first_psn.value))
			return -EINVAL;
	}
	if (read_steps(document, values[STEPS], script))
		return -EINVAL;
	if (values[FIRST_PSN] && !rp_script_needs_qp(script))
		return rp_document_fail(
			document, values[FIRST_PSN]->start_mark,
			"This flow is given no QP, so it has no first PSN. Leave first_psn out.");
	return 0;
}

int rp_script_read(struct rp_script *script, const char *name, const uint8_t *text, size_t bytes,
		   struct rp_error *err)
{
	struct rp_document document = { .kind = &flow_kind, .name = name, .err = err };
	int result;

	*script = (struct rp_script){ 0 };
	if (bytes > RP_SCRIPT_BYTES_MAX)
		return rp_fail(err, EFBIG,
			       "%s is larger than %d KiB. Use 'repeat', or split the flow.", name,
			       RP_SCRIPT_BYTES_MAX >> 10);
	if (rp_document_load(&document, text, bytes))
		return -EINVAL;
	result = read_root(&document, script);
	yaml_document_delete(&document.yaml);
	return result;
}

void rp_script_free(struct rp_script *script)
{
	RP_EACH(step, script->steps)
		rp_recipe_free(&step->recipe);
	rp_list_free(&script->steps.any);
}

bool rp_script_needs_qp(const struct rp_script *script)
{
	if (script->needs & RP_BIT(RP_NEED_LISTENER))
		return false;
	RP_EACH(step, script->steps)
		if (has_frame(step) && step->recipe.kind == RP_RECIPE_ROCE)
			return true;
	return script->needs;
}
