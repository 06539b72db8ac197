#include <inttypes.h>
#include <stdio_ext.h>
#include <stdlib.h>

#include "cli/output.h"
#include "cmd/source.h"
#include "render/frame_view.h"

static bool take(struct source *source, struct rp_frame *frame)
{
	const struct options *opt = source->opt;
	const struct rp_filter *filter = &opt->capture.filter;
	struct line *line = source->context;

	if (!rp_filter_has_traffic(filter, frame) || (filter->errors && !rp_frame_is_error(frame)))
		return false;
	if (opt->output.json) {
		frame_print_json(line, frame, source->first_ns, opt->output.hex);
		line_text(line, "\n");
	} else if (opt->capture.time_of_day) {
		frame_print_for_log(line, frame, opt->output.verbose, opt->output.hex);
	} else {
		frame_print(line, frame, source->first_ns, opt->output.verbose, opt->output.hex);
	}
	line_flush(line);
	return true;
}

static bool reader_has_left(void)
{
	return !output_was_written() && output_reader_has_left();
}

/* That is how 'decode | head' ends. It is an error only if it cuts the --pcap file short. */
static enum status end_early(struct source *source)
{
	__fpurge(stdout);
	clearerr(stdout);
	if (!source->opt->output.pcap)
		return STATUS_OK;
	rp_error_set(&source->err,
		     "%s ends at frame %" PRIu64 ", because the program that read the output has "
		     "exited. Send the output to /dev/null instead.",
		     source->opt->output.pcap, source->frames);
	return refuse_with(&source->err);
}

static bool has_decoded_something(const struct rp_capture_summary *summary,
				  const struct rp_report *report)
{
	if (summary->kinds[RP_FRAME_ROCE].count || summary->pauses.count)
		return true;
	/* Without a flow, that finding rests on ARP or ND alone. */
	if (report->verdict.cause == RP_CAUSE_UNREACHABLE && !summary->flows)
		return false;
	return report->findings.count;
}

/* The findings are for analyze. Here go only the reasons for which lines may be missing. */
static enum status warn(const struct source *source)
{
	static const char *const topics[] = { "damaged-file", "capture-drops",
					      "too-many-connections", "malformed", "unreadable" };
	const struct rp_capture_summary *summary = source->evidence.capture_summary;
	const struct rp_report *report = &source->report;

	for (unsigned int i = 0; i < report->notes.count; i++)
		for (size_t j = 0; j < RP_COUNT(topics); j++)
			if (!strcmp(report->notes.at[i].topic, topics[j]))
				fprintf(stderr, "rdmapkt: warning: %s\n",
					report->notes.at[i].summary);
	if (summary->abandoned)
		fprintf(stderr,
			"rdmapkt: warning: Decoding stopped at frame %" PRIu64
			", before the end of the file.\n",
			source->frames);
	if (has_decoded_something(summary, report))
		return STATUS_OK;
	fprintf(stderr, "rdmapkt: %s %s\n", report->verdict.summary, report->verdict.next_step);
	return STATUS_UNDETERMINED;
}

static enum status run(const struct options *opt)
{
	static char buffer[1 << 16];
	static struct line line;
	struct source *source = source_allocate(sizeof(*source));
	enum status status;

	if (!source)
		return STATUS_CANNOT_RUN;
	setvbuf(stdout, buffer, _IOFBF, sizeof(buffer));
	line.out = stdout;
	source->take = take;
	source->context = &line;
	status = source_open(source, opt);
	if (!status) {
		source_read(source);
		if (reader_has_left())
			status = end_early(source);
		else
			status = warn(source);
	}
	status = source_close(source, status);
	free(source);
	return status;
}

const struct command decode_command = {
	.name = "decode",
	.id = DECODE,
	.operands = "[FILE]",
	.summary = "Show each frame of a capture or a live port, with its ICRC checked",
	.examples =
		"  rdmapkt decode job.pcap\n"
		"  rdmapkt decode --errors job.pcapng.gz       # NAKs, gaps, resends, bad ICRCs\n"
		"  tcpdump -U -w - -i v0 udp port 4791 | rdmapkt decode -\n"
		"  rdmapkt decode -d v0 -D 10 --qp 0x11 --verbose\n",
	.statuses = "0 if it decoded RoCE; 2 if it could not run; 3 if there was none. It gives no "
		    "verdict.",
	.run = run,
};
