#include "probe/runner.h"

#include "base/stop.h"

#define CHECK_TRIES 4

static enum rp_channel channel_for(const struct rp_recipe *recipe)
{
	if (recipe->kind != RP_RECIPE_ROCE)
		return recipe->kind == RP_RECIPE_CM ? RP_CHANNEL_CM : RP_CHANNEL_OTHER;
	return recipe->names_opcode && recipe->opcode == RP_CNP ? RP_CHANNEL_CNP : RP_CHANNEL_QP;
}

static struct rp_phrase nothing(const struct rp_dialogue *dialogue, uint64_t ns)
{
	const struct rp_icmp_error *icmp = &dialogue->ep->heard.icmp;

	if (dialogue->unread_lost)
		return rp_phrase("more answers than can wait unread");
	return rp_phrase("nothing in %s%s", rp_phrase_time(ns).s,
			 icmp->reason ? rp_phrase(" but ICMP '%s' from %s",
						  rp_icmp_reason_name(icmp->reason),
						  rp_gid_text(&icmp->from).s)
						.s
				      : "");
}

/* A listener may ask for patience before it answers. */
static const struct rp_frame *next_for(struct rp_dialogue *dialogue, const struct rp_recipe *recipe,
				       uint64_t ns)
{
	const struct rp_frame *frame = rp_dialogue_next(dialogue, RP_BIT(channel_for(recipe)), ns);

	if (frame && frame->cm.kind == RP_CM_MRA && recipe->cm != RP_CM_MRA)
		return rp_dialogue_next(dialogue, RP_BIT(RP_CHANNEL_CM), ns);
	return frame;
}

static bool expect(struct rp_dialogue *dialogue, const struct rp_recipe *recipe, uint64_t ns,
		   struct rp_mismatch *mismatch)
{
	for (uint32_t i = 0; i < rp_recipe_count(recipe); i++) {
		const struct rp_frame *frame = next_for(dialogue, recipe, ns);

		if (!frame)
			*mismatch = (struct rp_mismatch){ .field = "frame",
							  .wanted = rp_recipe_phrase(
								  recipe, &dialogue->scene, i),
							  .got = nothing(dialogue, ns) };
		if (!frame || !rp_recipe_matches(recipe, &dialogue->scene, i, frame, mismatch))
			return false;
	}
	return true;
}

/* A congested fabric has CNPs at any time. */
static bool expect_silence(struct rp_dialogue *dialogue, uint64_t ns, struct rp_mismatch *mismatch)
{
	const struct rp_frame *frame = rp_dialogue_next(dialogue, ~RP_BIT(RP_CHANNEL_CNP), ns);

	if (frame)
		*mismatch = (struct rp_mismatch){ .field = "silence",
						  .wanted = rp_phrase("nothing for %s",
								      rp_phrase_time(ns).s),
						  .got = rp_frame_phrase(frame, &dialogue->scene) };
	return !frame;
}

static enum rp_outcome take_step(struct rp_dialogue *dialogue, const struct rp_script_step *step,
				 uint64_t patience_ns, struct rp_flow_result *result)
{
	uint64_t ns = rp_or(step->time_ns, patience_ns);
	struct rp_error err;

	for (uint32_t i = 0; step->action == RP_SEND && i < rp_recipe_count(&step->recipe); i++) {
		if (rp_dialogue_send(dialogue, &step->recipe, i, &err)) {
			result->reason = rp_phrase("line %u: %s", step->line, err.text);
			return RP_FLOW_SKIPPED;
		}
	}
	if (step->action == RP_WAIT)
		rp_dialogue_next(dialogue, 0, ns);
	if ((step->action != RP_EXPECT || expect(dialogue, &step->recipe, ns, &result->mismatch)) &&
	    (step->action != RP_SILENCE || expect_silence(dialogue, ns, &result->mismatch)))
		return RP_FLOW_PASSED;
	result->mismatch.line = result->mismatch.line ? result->mismatch.line : step->line;
	result->reason = rp_phrase("%s", step->feature);
	return step->feature[0] ? RP_FLOW_UNSUPPORTED : RP_FLOW_FAILED;
}

void rp_runner_run(struct rp_dialogue *dialogue, const struct rp_script *script,
		   uint64_t patience_ns, struct rp_flow_result *result)
{
	RP_EACH(step, script->steps) {
		result->outcome = take_step(dialogue, step, patience_ns, result);
		if (rp_stop_requested())
			*result = (struct rp_flow_result){ .reason = { "interrupted" } };
		if (result->outcome != RP_FLOW_PASSED)
			break;
	}
	if (result->outcome == RP_FLOW_PASSED || result->outcome == RP_FLOW_SKIPPED)
		result->mismatch = (struct rp_mismatch){ 0 };
}

bool rp_runner_check_qp(struct rp_dialogue *dialogue, enum rp_verb verb, uint64_t patience_ns)
{
	const struct rp_recipe probe = { .opcode = verb == RP_VERB_READ	    ? RP_READ_REQUEST
						   : verb == RP_VERB_ATOMIC ? RP_FETCH_ADD
									    : RP_WRITE_ONLY };
	uint32_t *psn = &dialogue->scene.qp.psn;
	struct rp_error unused;

	/* Where we have the wrong PSN, the answer has the right one. */
	for (int i = 0; i < CHECK_TRIES; i++) {
		const struct rp_frame *frame;
		uint64_t deadline = rp_now() + patience_ns / 2;

		while (rp_dialogue_next(dialogue, RP_BIT(RP_CHANNEL_QP), 0) && rp_now() < deadline)
			continue;
		*psn = dialogue->next_psn;
		if (rp_dialogue_send(dialogue, &probe, 0, &unused))
			return false;
		do
			frame = rp_dialogue_next(dialogue, RP_BIT(RP_CHANNEL_QP),
						 rp_since(rp_now(), deadline));
		while (frame && dialogue->next_psn == *psn && !rp_frame_answer(frame) &&
		       rp_now() < deadline);
		if (frame && rp_answer_is_fatal(rp_frame_answer(frame)))
			return false;
		if (frame && rp_frame_answer(frame) == RP_NAK_SEQUENCE)
			dialogue->next_psn = frame->pkt.bth.psn;
		else if (frame && !rp_frame_answer(frame) &&
			 dialogue->next_psn == rp_psn_add(*psn, 1))
			return true;
	}
	return false;
}
