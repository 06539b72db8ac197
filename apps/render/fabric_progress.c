/* Whole lines only, since a launcher passes no terminal on. */
#include "render/fabric_progress.h"

#include "render/text.h"

#define FIRST_WORD_S 3
#define WORD_EVERY_S 10

void fabric_show_joining(void *context, uint32_t joined, uint64_t waited_ns)
{
	const struct fabric_progress *progress = context;
	uint64_t seconds = waited_ns / RP_SECOND;

	if (joined < progress->ranks && seconds % WORD_EVERY_S == FIRST_WORD_S)
		text_line(progress->out, "Waiting", "%u of %u tasks have joined after %u s.",
			  joined, progress->ranks, (unsigned int)seconds);
}

void fabric_show_joined(void *context, uint32_t joined)
{
	const struct fabric_progress *progress = context;

	if (!progress->cluster->settings.from_one_host)
		text_line(progress->out, "Tasks", "%u of %u have joined.", joined, progress->ranks);
}

static void show_probes(const struct fabric_progress *progress, const struct rp_check_step *step)
{
	struct rp_phrase probes = rp_phrase_count(step->items, "probe");

	if (step->stage == RP_STAGE_RAILS)
		text_line(progress->out, "Rails",
			  "Sending %s to find which rails reach each other.", probes.s);
	else if (step->stage == RP_STAGE_SIZES)
		text_line(progress->out, "Sizes",
			  "Sending %s of smaller sizes where none has arrived.", probes.s);
	else if (step->pass)
		text_line(progress->out, "Follow-up",
			  "Sending %s on doubtful or little-tested paths.", probes.s);
	else
		text_line(progress->out, "Probes", "Sending %s, at most %u a second from each NIC.",
			  probes.s, progress->cluster->settings.probes_per_second);
}

void fabric_show_step(void *context, const struct rp_check_step *step)
{
	const struct fabric_progress *progress = context;

	if (step->kind == RP_ORDER_SEND)
		show_probes(progress, step);
	else if (step->kind == RP_ORDER_TRACE)
		text_line(progress->out, "Paths", "Tracing %s.",
			  rp_phrase_count(step->items, "flow").s);
	else if (step->kind == RP_ORDER_MAKE_QP)
		text_line(progress->out, "WRITEs", "Connecting %s by RC QPs.",
			  rp_phrase_count(step->items, "NIC").s);
}
