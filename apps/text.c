#include "text.h"

#include <bsd/string.h>
#include <inttypes.h>
#include <stdarg.h>
#include <unistd.h>

#define WIDTH	    100
#define LABEL_WIDTH 11

void text_wrap(FILE *out, int indent, const char *text)
{
	size_t room = (size_t)(WIDTH - indent);

	while (strlen(text) > room) {
		const char *gap = memrchr(text, ' ', room + 1);

		if (!gap)
			break;
		fprintf(out, "%.*s\n%*s", (int)(gap - text), text, indent, "");
		text = gap + 1;
	}
	fprintf(out, "%s\n", text);
}

void text_line(FILE *out, const char *label, const char *format, ...)
{
	char text[2 * RP_SENTENCE_BYTES];
	va_list args;

	va_start(args, format);
	vsnprintf(text, sizeof(text), format, args);
	va_end(args);
	fprintf(out, "%-*s", LABEL_WIDTH, label);
	text_wrap(out, LABEL_WIDTH, text);
}

static void print_finding(FILE *out, const char *label, const struct rp_finding *finding)
{
	const char *layer = rp_cause_layer(finding->cause), *cause = rp_cause_name(finding->cause);
	bool bold = isatty(fileno(out));

	fprintf(out, "\n%s", bold ? "\033[1m" : "");
	if (cause)
		text_line(out, label, "%s/%s (%s): %s", layer, cause,
			  rp_confidence_name(finding->confidence), finding->summary);
	else
		text_line(out, label, "%s: %s", layer, finding->summary);
	fputs(bold ? "\033[0m" : "", out);
	for (unsigned int i = 0; i < finding->evidence_count; i++) {
		fprintf(out, "%-*s- ", LABEL_WIDTH, i ? "" : "Evidence");
		text_wrap(out, LABEL_WIDTH + 2, finding->evidence[i]);
	}
	text_line(out, "Next step", "%s", finding->next_step);
}

void text_report(FILE *out, const struct rp_report *report, bool verdict)
{
	if (report->note_count)
		fputc('\n', out);
	for (unsigned int i = 0; i < report->note_count; i++)
		text_line(out, "Note", "%s", report->notes[i].summary);
	if (verdict && !report->finding_count)
		print_finding(out, "Verdict", &report->verdict);
	for (unsigned int i = 0; i < report->finding_count; i++)
		print_finding(out,
			      i		? "Also"
			      : verdict ? "Verdict"
					: "Finding",
			      &report->findings[i]);
}

void text_answers(FILE *out, const char *label, const uint64_t answers[RP_ANSWER_COUNT],
		  uint64_t cnps)
{
	char kinds[RP_SENTENCE_BYTES] = "", kind[48];
	uint64_t naks = 0;

	for (int answer = RP_NAK_RNR; answer < RP_ANSWER_COUNT; answer++) {
		if (!answers[answer])
			continue;
		snprintf(kind, sizeof(kind), "%s%" PRIu64 " %s", naks ? ", " : " (",
			 answers[answer], rp_answer_name(answer));
		strlcat(kinds, kind, sizeof(kinds));
		naks += answers[answer];
	}
	text_line(out, label, "%" PRIu64 " ACKs, %" PRIu64 " NAKs%s%s, %" PRIu64 " CNPs",
		  answers[RP_ANSWER_ACK], naks, kinds, naks ? ")" : "", cnps);
}

void text_arrivals(FILE *out, const struct rp_cm_evidence *cm)
{
	const struct rp_arrivals *got = &cm->arrivals;

	if (cm->reported && (got->packets || got->bad_icrc))
		text_line(out, "Peer got",
			  "%" PRIu64 " packets, the last with DSCP %u, ECN %u and TTL %u; %" PRIu64
			  " bad ICRCs, %" PRIu64 " CE marks",
			  got->packets, got->dscp, got->ecn, got->hop_limit, got->bad_icrc,
			  got->ce_marks);
}
