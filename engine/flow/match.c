/* Holding a frame against the recipe of what was expected. */
#include <inttypes.h>

#include "flow/recipe.h"
#include "wire/field.h"

static struct rp_phrase psn_phrase(uint64_t psn, const struct rp_scene *scene)
{
	return rp_phrase("%+d", rp_psn_offset(scene->qp.psn, (uint32_t)psn));
}

static struct rp_phrase opcode_phrase(uint64_t opcode)
{
	const char *name = rp_opcodes[(uint8_t)opcode].name;

	return name ? rp_phrase("%s", name) : rp_phrase("opcode 0x%02" PRIx64, opcode);
}

static struct rp_phrase number_phrase(const struct rp_setting *setting, uint64_t value, bool whole,
				      const struct rp_scene *scene)
{
	if (!strcmp(setting->name, "bth.psn"))
		return rp_phrase("%s (%" PRIu64 ")", psn_phrase(value, scene).s, value);
	if (!strcmp(setting->name, "bth.opcode"))
		return opcode_phrase(value);
	if (!strcmp(setting->name, "aeth.syndrome"))
		return rp_phrase("%s%s", rp_answer_name(rp_syndrome_answer((uint8_t)value)),
				 whole ? rp_phrase(" (0x%02" PRIx64 ")", value).s : "");
	if (setting->kind == RP_SET_ICRC)
		return rp_phrase("%s", rp_icrc_state_name((enum rp_icrc_state)value));
	if (setting->kind == RP_SET_CM)
		return rp_phrase("%s", rp_cm_kind_name((enum rp_cm_kind)value));
	return value <= UINT16_MAX ? rp_phrase("%" PRIu64, value) : rp_phrase("0x%" PRIx64, value);
}

struct rp_phrase rp_frame_phrase(const struct rp_frame *frame, const struct rp_scene *scene)
{
	const struct rp_packet *pkt = &frame->pkt;

	if (frame->kind != RP_FRAME_ROCE)
		return rp_phrase("a frame of EtherType 0x%04x", pkt->eth.type);
	if (frame->cm.kind == RP_CM_REJ)
		return rp_phrase("CM REJ (%s)", rp_cm_reason_name(frame->cm.reason));
	if (frame->cm.kind)
		return rp_phrase("CM %s", rp_cm_kind_name(frame->cm.kind));
	return rp_phrase("%s%s for PSN %s", opcode_phrase(pkt->bth.opcode).s,
			 rp_frame_answer(frame)
				 ? rp_phrase(" (%s NAK)", rp_answer_name(rp_frame_answer(frame))).s
				 : "",
			 psn_phrase(pkt->bth.psn, scene).s);
}

struct rp_phrase rp_recipe_phrase(const struct rp_recipe *recipe, const struct rp_scene *scene,
				  uint32_t index)
{
	const struct rp_setting *psn = rp_recipe_find(recipe, "bth.psn");
	const struct rp_setting *syndrome = rp_recipe_find(recipe, "aeth.syndrome");

	if (recipe->cm)
		return rp_phrase("CM %s", rp_cm_kind_name(recipe->cm));
	return rp_phrase(
		"%s%s%s", recipe->names_opcode ? opcode_phrase(recipe->opcode).s : "an answer",
		syndrome ? rp_phrase(" (%s)",
				     number_phrase(syndrome,
						   rp_setting_value(syndrome, recipe, scene, index),
						   false, scene)
					     .s)
				   .s
			 : "",
		psn ? rp_phrase(" for PSN %s",
				psn_phrase(rp_setting_value(psn, recipe, scene, index), scene).s)
				.s
		    : "");
}

/* Unset if the frame has no such thing. */
static struct rp_maybe number_in(const struct rp_frame *frame, const struct rp_setting *setting)
{
	const struct rp_field *field = rp_field_find(frame->pkt.headers, setting->name);
	struct rp_cm_message message = frame->cm;
	bool roce = frame->kind == RP_FRAME_ROCE;
	const uint64_t *member;
	unsigned int bits;

	switch (setting->kind) {
	case RP_SET_CM:
		return (struct rp_maybe){ message.kind, message.kind };
	case RP_SET_CM_FIELD:
		member = message.kind ? rp_cm_find_field(&message, setting->name, &bits) : NULL;
		return (struct rp_maybe){ member, member ? *member : 0 };
	case RP_SET_PAYLOAD_BYTES:
		return rp_some(roce ? frame->payload_bytes : frame->pkt.payload_bytes);
	case RP_SET_FRAME_BYTES:
		return rp_some(frame->record.length);
	case RP_SET_ICRC:
		return (struct rp_maybe){ roce, roce ? frame->icrc : 0 };
	case RP_SET_ICRC_VALUE:
		return (struct rp_maybe){ roce && frame->icrc != RP_ICRC_TRUNCATED,
					  roce ? frame->icrc_got : 0 };
	default:
		return (struct rp_maybe){ field, field ? rp_field_get(field, &frame->pkt) : 0 };
	}
}

/* The pattern must fill the payload; and be there whole, unless a length is given. */
static bool payload_matches(const struct rp_recipe *recipe, const struct rp_packet *pkt,
			    struct rp_mismatch *mismatch)
{
	uint64_t bytes = rp_recipe_find(recipe, "payload_bytes") ? pkt->payload_bytes
			 : recipe->kind == RP_RECIPE_RAW
				 ? recipe->pattern_bytes /* it may be padded */
				 : rp_max(pkt->payload_bytes, recipe->pattern_bytes);

	for (uint32_t i = 0; i < bytes; i++) {
		uint8_t wanted = recipe->payload[i % recipe->pattern_bytes];

		if (i < pkt->payload_bytes && pkt->payload[i] == wanted)
			continue;
		mismatch->wanted = rp_phrase("0x%02x at byte %u", wanted, i);
		mismatch->got = i < pkt->payload_bytes ? rp_phrase("0x%02x", pkt->payload[i])
						       : rp_phrase("its end");
		return false;
	}
	return true;
}

static bool setting_matches(const struct rp_setting *setting, const struct rp_recipe *recipe,
			    const struct rp_scene *scene, uint32_t index,
			    const struct rp_frame *frame, struct rp_mismatch *mismatch)
{
	const struct rp_field *field = rp_field_find(frame->pkt.headers, setting->name);
	uint64_t wanted = rp_setting_value(setting, recipe, scene, index);
	struct rp_maybe got;

	if (setting->kind == RP_SET_REPEAT)
		return true;
	if (setting->kind == RP_SET_PAYLOAD)
		return payload_matches(recipe, &frame->pkt, mismatch);
	if (setting->kind == RP_SET_ADDRESS || setting->kind == RP_SET_UNUSED_GID) {
		mismatch->wanted = rp_phrase("%s", rp_setting_address(setting, &frame->pkt).s);
		mismatch->got =
			rp_phrase("%s", field ? rp_field_text(field, &frame->pkt).s : "none");
		return !strcmp(mismatch->wanted.s, mismatch->got.s);
	}
	got = number_in(frame, setting);
	if (got.set && !((got.value ^ wanted) & setting->mask))
		return true;
	mismatch->wanted =
		number_phrase(setting, wanted & (setting->mask | 0x1f), setting->mask & 1, scene);
	if (got.set && !rp_recipe_is_shaped_by(setting->name))
		mismatch->got = number_phrase(setting, got.value, true, scene);
	else
		mismatch->got = rp_frame_phrase(frame, scene);
	return false;
}

bool rp_recipe_matches(const struct rp_recipe *recipe, const struct rp_scene *scene, uint32_t index,
		       const struct rp_frame *frame, struct rp_mismatch *mismatch)
{
	if (frame->kind == RP_FRAME_ROCE && frame->icrc != RP_ICRC_OK &&
	    !rp_recipe_find(recipe, "icrc")) {
		*mismatch = (struct rp_mismatch){ .field = "icrc", .wanted = { "ok" } };
		mismatch->got = rp_phrase("%s", rp_icrc_state_name(frame->icrc));
		return false;
	}
	RP_EACH(setting, recipe->settings) {
		mismatch->line = setting->line;
		mismatch->field = setting->name;
		if (!setting_matches(setting, recipe, scene, index, frame, mismatch))
			return false;
	}
	return true;
}
