#include "render/text.h"

#include <inttypes.h>
#include <stdarg.h>
#include <unistd.h>

#define LABEL_WIDTH 11
#define MARK_WIDTH  6

void text_label(FILE *out, const char *label)
{
	fprintf(out, "%-*s", LABEL_WIDTH, label);
}

void text_line(FILE *out, const char *label, const char *format, ...)
{
	char text[2 * RP_SENTENCE_BYTES];
	va_list args;

	va_start(args, format);
	vsnprintf(text, sizeof(text), format, args);
	va_end(args);
	text_label(out, label);
	text_wrap(out, LABEL_WIDTH, text);
}

void text_step(FILE *out, const struct rp_step_result *result)
{
	static const char *const labels[] = {
		[RP_STEP_HOST] = "Host",       [RP_STEP_NEIGHBOUR] = "Neighbour",
		[RP_STEP_CONTROL] = "Control", [RP_STEP_QP1] = "QP1",
		[RP_STEP_CONNECT] = "Connect", [RP_STEP_QP] = "QP",
		[RP_STEP_CLASS] = "Class",     [RP_STEP_PATHS] = "Paths",
		[RP_STEP_SIZE] = "Size",       [RP_STEP_STREAM] = "Sustained",
		[RP_STEP_BURSTS] = "Bursts",   [RP_STEP_OPERATION] = "Operation",
	};
	static const char *const marks[] = {
		[RP_STEP_PASSED] = "ok",
		[RP_STEP_FAILED] = "FAIL",
		[RP_STEP_UNDECIDED] = "?",
	};

	fprintf(out, "%-*s%-*s", LABEL_WIDTH, labels[result->step], MARK_WIDTH,
		marks[result->outcome]);
	text_wrap(out, LABEL_WIDTH + MARK_WIDTH, result->summary.s);
}

/* Where there is only one peer, naming it would only lengthen the line. */
static struct rp_phrase peer_suffix(const struct rp_report *report, const struct rp_gid *peer)
{
	if (!report->has_several_peers || rp_gid_is_zero(peer))
		return (struct rp_phrase){ "" };
	return rp_phrase(" for %s", rp_gid_text(peer).s);
}

static void print_finding(FILE *out, const char *label, const struct rp_report *report,
			  const struct rp_finding *finding)
{
	const char *layer = rp_cause_layer(finding->cause), *cause = rp_cause_name(finding->cause);
	bool bold = isatty(fileno(out));

	fputc('\n', out);
	if (bold)
		fputs("\033[1m", out);
	if (cause)
		text_line(out, label, "%s/%s (%s)%s: %s", layer, cause,
			  rp_confidence_name(finding->confidence),
			  peer_suffix(report, &finding->peer).s, finding->summary);
	else
		text_line(out, label, "%s: %s", layer, finding->summary);
	if (bold)
		fputs("\033[0m", out);
	for (unsigned int i = 0; i < finding->evidence_count; i++) {
		fprintf(out, "%-*s- ", LABEL_WIDTH, i ? "" : "Evidence");
		text_wrap(out, LABEL_WIDTH + 2, finding->evidence[i]);
	}
	text_line(out, "Next step", "%s", finding->next_step);
}

void text_notes(FILE *out, const struct rp_report *report)
{
	if (report->notes.count)
		fputc('\n', out);
	RP_EACH(note, report->notes) {
		if (rp_gid_is_zero(&note->peer))
			text_line(out, "Note", "%s", note->summary);
		else
			text_line(out, "Note", "%s: %s", rp_gid_text(&note->peer).s, note->summary);
	}
}

void text_findings(FILE *out, const struct rp_report *report, bool verdict)
{
	const char *label = verdict ? "Verdict" : "Finding";

	if (verdict && !report->findings.count)
		print_finding(out, label, report, &report->verdict);
	RP_EACH(finding, report->findings) {
		print_finding(out, label, report, finding);
		if (!report->has_several_peers)
			label = "Also";
	}
}

void text_report(FILE *out, const struct rp_report *report, bool verdict)
{
	text_notes(out, report);
	text_findings(out, report, verdict);
}

void text_answers(FILE *out, const char *label, const uint64_t answers[RP_ANSWER_COUNT],
		  uint64_t cnps)
{
	struct rp_phrase kinds = { "" };
	uint64_t naks = 0;

	for (int answer = 0; answer < RP_ANSWER_COUNT; answer++) {
		if (answer == RP_ANSWER_ACK || !answers[answer])
			continue;
		rp_phrase_add(&kinds, "%" PRIu64 " %s", answers[answer], rp_answer_name(answer));
		naks += answers[answer];
	}
	if (naks)
		kinds = rp_phrase(" (%s)", kinds.s);
	text_line(out, label, "%" PRIu64 " ACKs, %" PRIu64 " NAKs%s, %" PRIu64 " CNPs",
		  answers[RP_ANSWER_ACK], naks, kinds.s, cnps);
}

void text_arrivals(FILE *out, const struct rp_cm_evidence *cm, bool with_hold)
{
	const struct rp_arrivals *got = &cm->arrivals;

	if (cm->reported && (got->packets || got->bad_icrc))
		text_line(out, "Peer got",
			  "%" PRIu64 " packets, the last with DSCP %u, ECN %u and TTL %u; %" PRIu64
			  " bad ICRCs, %" PRIu64 " CE marks",
			  got->packets, got->dscp, got->ecn, got->hop_limit, got->bad_icrc,
			  got->ce_marks);
	if (cm->reported && got->held_ns && with_hold)
		text_line(out, "Peer held",
			  "It held a request for %s before it answered (the median).",
			  rp_phrase_time(got->held_ns).s);
}
