/* Reading a recipe's names and values. */
#include "flow/recipe.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>

#include "base/spelling.h"
#include "wire/field.h"

#define LINK	  (RP_ETHERNET | RP_BIT(RP_VLAN))
#define NETWORK	  (RP_BIT(RP_IPV4) | RP_BIT(RP_IPV6) | RP_BIT(RP_UDP))
#define TRANSPORT (RP_BELOW(RP_HEADER_COUNT) & ~RP_BELOW(RP_BTH))

static const struct extra {
	const char *name;
	enum rp_setting_kind kind;
	uint64_t max;
} extras[] = {
	{ "cm", RP_SET_CM, UINT8_MAX },
	{ "payload", RP_SET_PAYLOAD, 0 },
	{ "payload_bytes", RP_SET_PAYLOAD_BYTES, RP_FRAME_MAX_BYTES },
	{ "frame_bytes", RP_SET_FRAME_BYTES, RP_FRAME_MAX_BYTES },
	{ "icrc", RP_SET_ICRC, UINT32_MAX },
	{ "repeat", RP_SET_REPEAT, RP_REPEAT_MAX },
};

/* Below the BTH, only these go without their header's name. */
static const char *const short_names[] = { "ip.dscp", "ip.ecn", "ip.hop_limit", "udp.sport" };

static const struct word {
	const char *field, *word;
	uint8_t value, ignored;
} words[] = {
	{ "aeth.syndrome", "ack", RP_SYNDROME_ACK, 0x1f },
	{ "aeth.syndrome", "rnr", RP_SYNDROME_RNR | RP_RNR_TIMER, 0x1f },
	{ "aeth.syndrome", "sequence", RP_SYNDROME_SEQUENCE, 0 },
	{ "aeth.syndrome", "invalid-request", RP_SYNDROME_INVALID_REQUEST, 0 },
	{ "aeth.syndrome", "remote-access", RP_SYNDROME_REMOTE_ACCESS, 0 },
	{ "aeth.syndrome", "remote-operation", RP_SYNDROME_REMOTE_OPERATION, 0 },
	{ "ip.ecn", "not-ect", RP_ECN_NONE, 0 },
	{ "ip.ecn", "ect1", RP_ECN_ECT1, 0 },
	{ "ip.ecn", "ect0", RP_ECN_ECT0, 0 },
	{ "ip.ecn", "ce", RP_ECN_CE, 0 },
	{ "icrc", "ok", RP_ICRC_OK, 0 },
	{ "icrc", "bad", RP_ICRC_BAD, 0 },
};

bool rp_recipe_is_shaped_by(const char *name)
{
	return rp_spelt_alike(name, "opcode") || rp_spelt_alike(name, "bth.opcode") ||
	       rp_spelt_alike(name, "cm") || rp_spelt_alike(name, "eth.type");
}

const struct rp_setting *rp_recipe_find(const struct rp_recipe *recipe, const char *name)
{
	RP_EACH(setting, recipe->settings)
		if (!strcmp(setting->name, name))
			return setting;
	return NULL;
}

static uint32_t headers_of(const struct rp_recipe *recipe)
{
	if (recipe->kind == RP_RECIPE_RAW)
		return LINK;
	if (recipe->expected && !recipe->names_opcode && !recipe->cm)
		return LINK | NETWORK | TRANSPORT;
	return LINK | NETWORK | RP_BIT(RP_BTH) | rp_opcodes[recipe->opcode].headers;
}

static bool has_short_name(const struct rp_field *field, enum rp_header header)
{
	for (size_t i = 0; i < RP_COUNT(short_names); i++)
		if (!strcmp(field->name, short_names[i]))
			return true;
	return header >= RP_BTH;
}

static const struct rp_field *find_field(uint32_t headers, struct rp_spelling *spelling)
{
	for (; headers; headers &= headers - 1) {
		enum rp_header header = __builtin_ctz(headers);
		const struct rp_layout *layout = rp_header_layout(header);

		for (const struct rp_field *field = layout->fields;
		     field && field < layout->fields + layout->field_count; field++)
			if (rp_spelling_is(spelling, field->name) ||
			    (has_short_name(field, header) &&
			     rp_spelling_is(spelling, strchr(field->name, '.') + 1)))
				return field;
	}
	return NULL;
}

static bool find_cm_field(enum rp_cm_kind kind, struct rp_spelling *spelling,
			  struct rp_setting *setting)
{
	struct rp_cm_message message = { .kind = kind };
	unsigned int index = 0, bits;
	uint64_t unused;

	while (kind && rp_cm_next_field(&message, &index, &setting->name, &unused)) {
		if (!rp_spelling_is(spelling, setting->name) &&
		    !rp_spelling_is(spelling, setting->name + strlen("cm.")))
			continue;
		rp_cm_find_field(&message, setting->name, &bits);
		setting->kind = RP_SET_CM_FIELD;
		setting->mask = UINT64_MAX >> (64 - bits);
		return true;
	}
	return false;
}

static int refuse_name(const struct rp_recipe *recipe, const struct rp_spelling *spelling,
		       struct rp_error *err)
{
	struct rp_spelling anywhere = { .typed = spelling->typed };
	const struct rp_field *field = find_field(LINK | NETWORK | TRANSPORT, &anywhere);
	const char *opcode = rp_opcodes[recipe->opcode].name;

	if (field)
		return rp_fail(err, ENOENT, "%s has no %s; name an opcode that does",
			       recipe->kind == RP_RECIPE_RAW ? "a raw frame"
			       : opcode			     ? opcode
							     : "that opcode",
			       field->name);
	if (rp_spelt_alike(spelling->typed, "within") || rp_spelt_alike(spelling->typed, "feature"))
		return rp_fail(
			err, ENOENT,
			"'%s' belongs to the step; put it after the braces, on a line of its own",
			spelling->typed);
	if (!recipe->cm && !strncasecmp(spelling->typed, "cm.", 3))
		return rp_fail(err, ENOENT, "'%s' is for a CM message; name one, like cm: REQ",
			       rp_phrase_quote(spelling->typed).s);
	return rp_fail(err, ENOENT, "'%s' is no field of this frame; did you mean '%s'?",
		       rp_phrase_quote(spelling->typed).s,
		       rp_spelt_alike(spelling->typed, "size") ? "payload_bytes"
							       : spelling->nearest);
}

/* Sets the name, kind and mask; and *@field for a field of the table. */
static int identify(const struct rp_recipe *recipe, const char *name, struct rp_setting *setting,
		    const struct rp_field **field, struct rp_error *err)
{
	struct rp_spelling spelling = { .typed = name };
	const struct extra *extra;

	*field =
		find_field(headers_of(recipe) | (rp_recipe_is_shaped_by(name) ? RP_BIT(RP_BTH) : 0),
			   &spelling);
	if (*field) {
		setting->name = (*field)->name;
		setting->kind = rp_field_is_number(*field) ? RP_SET_NUMBER : RP_SET_ADDRESS;
		setting->mask = rp_field_is_number(*field) ? rp_field_max(*field) : 0;
		return 0;
	}
	RP_FOR_EACH(extra, extras) {
		if (!rp_spelling_is(&spelling, extra->name))
			continue;
		*setting = (struct rp_setting){ .kind = extra->kind,
						.name = extra->name,
						.mask = extra->max,
						.line = setting->line };
		return 0;
	}
	return find_cm_field(recipe->cm, &spelling, setting) ? 0
							     : refuse_name(recipe, &spelling, err);
}

bool rp_recipe_knows(const char *name)
{
	const struct rp_field *field;
	struct rp_setting setting = { 0 };
	struct rp_error unused;

	return !identify(&(struct rp_recipe){ .expected = true }, name, &setting, &field, &unused);
}

/* The prefix "rc-" may be left out, and a NAK may have "nak-". */
static bool find_word(struct rp_setting *setting, struct rp_spelling *spelling)
{
	const struct word *word;

	for (unsigned int opcode = 0; !strcmp(setting->name, "bth.opcode") && opcode < 256;
	     opcode++) {
		const char *name = rp_opcodes[opcode].name;

		setting->value.constant = opcode;
		if (name && (rp_spelling_is(spelling, name) ||
			     (opcode < RP_UC && rp_spelling_is(spelling, name + strlen("rc-")))))
			return true;
	}
	for (int kind = RP_CM_REQ; setting->kind == RP_SET_CM && kind <= RP_CM_DREP; kind++) {
		setting->value.constant = (uint64_t)kind;
		if (rp_spelling_is(spelling, rp_cm_kind_name(kind)))
			return true;
	}
	RP_FOR_EACH(word, words) {
		if (strcmp(word->field, setting->name) != 0 ||
		    !(rp_spelling_is(spelling, word->word) ||
		      (word->value > RP_SYNDROME_ACK &&
		       rp_spelt_alike(spelling->typed, rp_phrase("nak-%s", word->word).s))))
			continue;
		setting->value.constant = word->value;
		setting->mask &= ~(uint64_t)word->ignored;
		return true;
	}
	if (setting->mask != 1)
		return false;
	setting->value.constant =
		rp_spelling_is(spelling, "true") || rp_spelling_is(spelling, "yes");
	return setting->value.constant || rp_spelling_is(spelling, "false") ||
	       rp_spelling_is(spelling, "no");
}

static int read_number(const struct rp_recipe *recipe, struct rp_setting *setting, const char *text,
		       struct rp_error *err)
{
	struct rp_spelling spelling = { .typed = text };
	struct rp_value *value = &setting->value;
	bool is_psn = !strcmp(setting->name, "bth.psn"), absolute = is_psn && *text == '=';
	bool signed_psn = is_psn && (*text == '+' || *text == '-');
	uint64_t least = setting->kind == RP_SET_REPEAT	       ? 1
			 : setting->kind == RP_SET_FRAME_BYTES ? RP_ETH_BYTES
							       : 0;

	if (find_word(setting, &spelling))
		return 0;
	if (!strcmp(setting->name, "aeth.syndrome") && rp_spelt_alike(text, "nak"))
		return rp_fail(err, EINVAL,
			       "there are several NAKs; use rnr, sequence, invalid-request, "
			       "remote-access or remote-operation");
	if (spelling.nearest[0] && (!isdigit((unsigned char)*text) || setting->kind == RP_SET_CM))
		return rp_fail(err, EINVAL, "'%s' is no value of %s; did you mean '%s'?",
			       rp_phrase_quote(text).s, setting->name, spelling.nearest);
	if (rp_value_parse(text + absolute, value, err))
		return -EINVAL;
	if (setting->kind == RP_SET_ICRC)
		setting->kind = RP_SET_ICRC_VALUE;
	if (!rp_value_is_constant(value) &&
	    (setting->kind == RP_SET_REPEAT || rp_recipe_is_shaped_by(setting->name)))
		return rp_fail(err, EINVAL, "%s cannot depend on the connection; give a number",
			       setting->name);
	if (rp_value_is_constant(value) &&
	    (value->constant < least ||
	     (is_psn && *text == '-' ? -value->constant : value->constant) > setting->mask))
		return rp_fail(err, EINVAL, "%s does not fit %s; use %" PRIu64 " to %" PRIu64,
			       rp_phrase_quote(text).s, setting->name, least, setting->mask);
	if (is_psn && !absolute && !value->times[RP_SYMBOL_PSN] &&
	    (signed_psn || !recipe->absolute_psns))
		value->times[RP_SYMBOL_PSN] = 1;
	if (setting->kind != RP_SET_NUMBER && setting->kind != RP_SET_CM_FIELD)
		setting->mask = UINT32_MAX;
	return 0;
}

static int read_address(const struct rp_field *field, struct rp_setting *setting, const char *text,
			struct rp_error *err)
{
	struct rp_mac mac;
	struct rp_gid gid;

	if (field->kind == RP_FIELD_GID && rp_spelt_alike(text, "unused_gid"))
		setting->kind = RP_SET_UNUSED_GID;
	else if (field->kind == RP_FIELD_GID && rp_gid_parse(text, &gid))
		setting->address = rp_gid_text(&gid);
	else if (field->kind == RP_FIELD_MAC && rp_mac_parse(text, &mac))
		setting->address = rp_mac_text(&mac);
	else
		return rp_fail(err, EINVAL, "'%s' is no value of %s; write it like %s",
			       rp_phrase_quote(text).s, field->name,
			       field->kind == RP_FIELD_MAC
				       ? "02:00:00:00:00:01"
				       : "192.0.2.1, 2001:db8::1 or unused_gid");
	return 0;
}

static int read_payload(struct rp_recipe *recipe, const char *text, struct rp_error *err)
{
	const char *at = text + (strncasecmp(text, "0x", 2) ? 0 : 2);

	free(recipe->payload);
	recipe->payload = malloc(strlen(text) / 2 + 1);
	recipe->pattern_bytes = 0;
	for (; recipe->payload && isxdigit((unsigned char)at[0]) && isxdigit((unsigned char)at[1]);
	     at += strspn(at, " :\n")) {
		recipe->payload[recipe->pattern_bytes++] =
			(uint8_t)strtoul((char[]){ at[0], at[1], 0 }, NULL, 16);
		at += 2;
	}
	if (*at || !recipe->pattern_bytes || recipe->pattern_bytes > RP_FRAME_MAX_BYTES)
		return rp_fail(err, EINVAL,
			       "the payload is up to %d pairs of hex digits, like c0ffee; its "
			       "length is payload_bytes",
			       RP_FRAME_MAX_BYTES);
	return 0;
}

static int shape(struct rp_recipe *recipe, const struct rp_setting *setting, struct rp_error *err)
{
	if (setting->kind == RP_SET_REPEAT) {
		recipe->repeat = (uint32_t)setting->value.constant;
	} else if (setting->kind == RP_SET_CM) {
		recipe->cm = (enum rp_cm_kind)setting->value.constant;
	} else if (!strcmp(setting->name, "bth.opcode")) {
		recipe->names_opcode = true;
		recipe->opcode = (uint8_t)setting->value.constant;
	}
	if (recipe->cm && recipe->names_opcode && recipe->opcode != (RP_UD | RP_SEND_ONLY))
		return rp_fail(err, ENOENT, "a CM message is a ud-send-only; leave the opcode out");
	if (recipe->cm && !recipe->expected &&
	    (setting->kind == RP_SET_PAYLOAD || setting->kind == RP_SET_PAYLOAD_BYTES))
		return rp_fail(err, ENOENT,
			       "a CM message is its own payload; set its cm. fields, or "
			       "frame_bytes for a trailer");
	recipe->opcode = recipe->cm ? RP_UD | RP_SEND_ONLY : recipe->opcode;
	recipe->kind = recipe->cm ? RP_RECIPE_CM
		       : !recipe->names_opcode && rp_recipe_find(recipe, "eth.type")
			       ? RP_RECIPE_RAW
			       : RP_RECIPE_ROCE;
	if (recipe->kind == RP_RECIPE_RAW && !strcmp(setting->name, "icrc"))
		return rp_fail(err, ENOENT, "a raw frame has no ICRC; name an opcode");
	return 0;
}

int rp_recipe_set(struct rp_recipe *recipe, const char *name, const char *text, unsigned int line,
		  struct rp_error *err)
{
	struct rp_setting setting = { .line = line }, *kept;
	const struct rp_field *field;
	int result = identify(recipe, name, &setting, &field, err);

	if (result)
		return result;
	if (rp_recipe_find(recipe, setting.name))
		return rp_fail(err, ENOENT, "%s is given twice; leave one out", setting.name);
	if (field && setting.kind == RP_SET_ADDRESS)
		result = read_address(field, &setting, text, err);
	else if (setting.kind == RP_SET_PAYLOAD)
		result = read_payload(recipe, text, err);
	else
		result = read_number(recipe, &setting, text, err);
	if (result)
		return result;
	kept = rp_list_add(&recipe->settings);
	if (!kept)
		return rp_fail(err, ENOMEM, "out of memory; free some");
	*kept = setting;
	return shape(recipe, kept, err);
}

void rp_recipe_free(struct rp_recipe *recipe)
{
	rp_list_free(&recipe->settings.any);
	free(recipe->payload);
	recipe->payload = NULL;
}
