#include "cmd/source.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sched.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/stop.h"
#include "base/time.h"
#include "capture/two_threads.h"
#include "cli/signals.h"
#include "host/process.h"
#include "render/json.h"
#include "render/text.h"
#include "verdict/judge.h"
#include "wire/bytes.h"

#define FRAMES_PER_CLOCK_READING 1024
#define LINK_CHECK_NS		 (100 * RP_MS)
#define DRAIN_NS		 (500 * RP_MS)
#define TWO_THREADS_BYTES	 (1 << 20) /* a smaller file is done before a second thread can help */

static bool is_live(const struct options *opt)
{
	return opt->port.device || opt->port.vdev;
}

static bool is_full(const struct source *source)
{
	return source->frames >= rp_or(source->opt->capture.count, UINT64_MAX);
}

static bool is_stopped(void)
{
	return rp_stop_requested() || ferror_unlocked(stdout);
}

/* While nothing comes, what has been decoded should be seen. */
static bool keep_waiting(void *context)
{
	const struct source *source = context;

	fflush(stdout);
	return !is_stopped() && rp_time_ns(CLOCK_MONOTONIC) < source->deadline_ns;
}

static bool stdin_is_file_or_pipe(void)
{
	struct stat status;

	if (fstat(STDIN_FILENO, &status))
		return false;
	return !S_ISCHR(status.st_mode);
}

static int open_file(struct source *source)
{
	const char *path = "-";
	struct rp_input *in = &source->reader.in;

	if (source->opt->operand_count)
		path = source->opt->operands[source->operand];
	else if (!stdin_is_file_or_pipe())
		return rp_fail(&source->err, EINVAL,
			       "No capture is named. Give a FILE, or - to read a pipe, or -d DEV "
			       "to listen on a port.");
	if (!strcmp(path, "-")) {
		source->name = "standard input";
		if (isatty(STDIN_FILENO))
			return rp_fail(&source->err, EINVAL,
				       "Standard input is a terminal. Pipe a capture into it, such "
				       "as that of 'tcpdump -U -w -'.");
	} else {
		source->name = path;
		/* Without a writer, a FIFO would keep us here in spite of -D and Ctrl-C. */
		in->fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
		if (in->fd < 0)
			return rp_fail(&source->err, EIO, "Cannot open %.200s: %s. Check the path.",
				       path, strerror(errno));
	}
	in->keep_waiting = keep_waiting;
	in->context = source;
	return rp_reader_begin(&source->reader, source->name, &source->err);
}

static int open_port(struct source *source)
{
	const struct options *opt = source->opt;
	const struct rp_lookup lookup = {
		.name = opt->port.device,
		.ib_port = (unsigned int)rp_or(opt->port.ib_port, 1),
		.driver = opt->port.driver.value,
	};
	const struct rp_tap_config config = {
		.promiscuous = opt->capture.promiscuous,
		.even_if_busy = opt->port.sniffer,
		.even_if_blocked = opt->port.driver.value == RP_DRIVER_AF_PACKET,
		.eal_args = opt->port.eal,
	};
	struct rp_device *device = &source->tap.device;
	int result;

	source->name = device->name;
	if (opt->port.vdev)
		result = rp_device_from_vdev(opt->port.vdev, device, &source->err);
	else
		result = rp_device_find(&lookup, device, &source->err);
	if (result)
		return -ENODEV;
	return rp_tap_open(&source->tap, &config, &source->evidence, &source->err);
}

static enum status refuse(struct source *source)
{
	const struct options *opt = source->opt;
	json_t *document;

	if (source->err.text[0])
		return refuse_with(&source->err);
	rp_judge(&source->evidence, &source->report);
	if (opt->command == DECODE) {
		text_report(stderr, &source->report, true);
		return STATUS_CANNOT_RUN;
	}
	if (!opt->output.json) {
		text_report(stdout, &source->report, true);
		return STATUS_CANNOT_RUN;
	}
	document = json_document("analyze");
	json_add_report(document, &source->report, true);
	json_emit(document);
	return STATUS_CANNOT_RUN;
}

static bool is_same_file(int fd, const char *path)
{
	struct stat opened, named;

	if (fstat(fd, &opened))
		return false;
	if (stat(path, &named))
		return false;
	return opened.st_dev == named.st_dev && opened.st_ino == named.st_ino;
}

int source_check_output(struct source *source, const char *option, const char *path)
{
	if (is_live(source->opt) || !is_same_file(source->reader.in.fd, path))
		return 0;
	return rp_fail(&source->err, EINVAL,
		       "%s %.200s would overwrite the capture. Name another file.", option, path);
}

static void start_clock(struct source *source)
{
	struct rp_maybe duration_ns = source->opt->run.duration_ns;

	source->deadline_ns = RP_NEVER;
	if (duration_ns.set)
		source->deadline_ns = rp_time_ns(CLOCK_MONOTONIC) + duration_ns.value;
}

static int open_input(struct source *source)
{
	if (is_live(source->opt))
		return open_port(source);
	return open_file(source);
}

static int open_pcap(struct source *source)
{
	const char *path = source->opt->output.pcap;

	if (!path)
		return 0;
	if (source_check_output(source, "--pcap", path))
		return -EINVAL;
	return rp_capture_create(path, &source->writer, &source->err);
}

enum status source_open(struct source *source, const struct options *opt)
{
	source->opt = opt;
	start_clock(source);
	if (open_input(source))
		return refuse(source);
	if (open_pcap(source))
		return refuse(source);
	source->tracker = rp_tracker_create(rp_or(opt->capture.max_connections, RP_CONNECTIONS_MAX),
					    rp_process_entropy());
	if (source->tracker)
		return STATUS_OK;
	rp_error_set(&source->err,
		     "There is not enough memory. Free some memory, or raise 'ulimit -v'.");
	return refuse(source);
}

/* The file is one of Ethernet, so a frame from another kind of link gets a header without MACs. */
static void keep(struct source *source, const struct rp_frame *frame)
{
	static uint8_t bytes[RP_ETH_BYTES + UINT16_MAX];
	const struct rp_packet *pkt = &frame->pkt;
	struct rp_record record = frame->record;

	if (record.link_type != RP_LINK_ETHERNET) {
		if (!rp_packet_has(pkt, RP_ETHERTYPE))
			return;
		record.kept = RP_ETH_BYTES + (uint32_t)rp_min(frame->kept - pkt->ip_at, UINT16_MAX);
		record.length =
			record.kept + (uint32_t)rp_since(frame->record.kept, frame->record.length);
		rp_store_be(bytes + RP_ETH_BYTES - 2, 2, pkt->eth.type);
		memcpy(bytes + RP_ETH_BYTES, frame->bytes + pkt->ip_at, record.kept - RP_ETH_BYTES);
		record.bytes = bytes;
	}
	rp_capture_write_record(source->writer, &record);
}

/* False if the frame is not wanted. */
static bool track(struct source *source, struct rp_frame *frame)
{
	if (!source->frames)
		source->first_ns = frame->record.time_ns;
	source->frames++;
	if (!rp_filter_has_host(&source->opt->capture.filter, frame))
		return false;
	rp_tracker_take(source->tracker, frame);
	return true;
}

static void pass_on(struct source *source, struct rp_frame *frame)
{
	bool wanted = source->take(source, frame);

	if (wanted && source->writer)
		keep(source, frame);
}

static void take_record(void *context, const struct rp_record *record)
{
	struct source *source = context;
	struct rp_frame frame;

	if (is_full(source))
		return;
	rp_frame_read(&frame, record, source->frames + 1);
	if (track(source, &frame))
		pass_on(source, &frame);
}

static bool is_out_of_time(const struct source *source)
{
	return source->frames && !(source->frames % FRAMES_PER_CLOCK_READING) &&
	       rp_time_ns(CLOCK_MONOTONIC) >= source->deadline_ns;
}

bool source_next(struct source *source, struct rp_frame *frame)
{
	struct rp_record record;

	while (!is_full(source) && !is_stopped() && !is_out_of_time(source)) {
		if (!rp_reader_next(&source->reader, &record))
			break;
		rp_frame_read(frame, &record, source->frames + 1);
		if (track(source, frame))
			return true;
	}
	return false;
}

static bool is_large_file(const struct source *source)
{
	struct stat status;

	if (fstat(source->reader.in.fd, &status))
		return false;
	return S_ISREG(status.st_mode) && status.st_size >= TWO_THREADS_BYTES;
}

static bool has_several_cores(void)
{
	cpu_set_t allowed;

	if (sched_getaffinity(0, sizeof(allowed), &allowed))
		return false;
	return CPU_COUNT(&allowed) > 1;
}

/* A batch would read past -c or -D, and a write that fails could not stop it at its frame. */
static bool may_use_two_threads(const struct source *source)
{
	const struct options *opt = source->opt;

	if (opt->capture.count.set || opt->run.duration_ns.set)
		return false;
	if (!source->is_silent || source->writer)
		return false;
	return is_large_file(source) && has_several_cores();
}

static void take_batch(void *context, struct rp_frame *frames, uint32_t count)
{
	struct source *source = context;

	rp_tracker_warm(source->tracker);
	for (uint32_t i = 0; i < count; i++) {
		if (track(source, &frames[i]))
			pass_on(source, &frames[i]);
	}
}

static const char *read_file(struct source *source)
{
	struct rp_frame frame;

	if (may_use_two_threads(source)) {
		if (rp_read_on_two_threads(&source->reader, take_batch, source))
			return source->reader.damage;
	}
	while (source_next(source, &frame))
		pass_on(source, &frame);
	return source->reader.damage;
}

/* The capture goes on, since what follows a flap may be what the user is after. */
static void watch_link(struct source *source)
{
	uint64_t now_ns = rp_time_ns(CLOCK_MONOTONIC);
	bool up;

	if (now_ns < source->link_check_ns)
		return;
	source->link_check_ns = now_ns + LINK_CHECK_NS;
	up = rp_tap_link_up(&source->tap);
	if (source->had_link && !up) {
		source->evidence.port.link_down = true;
		fprintf(stderr,
			"rdmapkt: warning: %s has lost its link, after frame %" PRIu64 ".\n",
			source->name, source->frames);
	}
	source->had_link = up;
}

static void announce_listening(const struct source *source)
{
	struct rp_maybe duration_ns = source->opt->run.duration_ns;
	struct rp_phrase how_long = rp_phrase("until Ctrl-C");

	if (duration_ns.set)
		how_long = rp_phrase("for %s", rp_phrase_time(duration_ns.value).s);
	fprintf(stderr, "Listening on %s through %s, %s.\n", source->name, source->tap.way,
		how_long.s);
}

static bool pcap_has_failed(const struct source *source)
{
	return source->writer && rp_capture_has_failed(source->writer);
}

/* Takes the frames that came before the end. Returns false if the port has gone down. */
static bool drain_port(struct source *source)
{
	uint64_t end_ns = rp_time_ns(CLOCK_MONOTONIC) + DRAIN_NS;

	while (!is_full(source) && rp_time_ns(CLOCK_MONOTONIC) < end_ns) {
		int taken = rp_tap_poll(&source->tap, take_record, source);

		if (taken <= 0)
			return taken == 0;
	}
	return true;
}

/* Returns why the capture ended early, or NULL. */
static const char *read_port(struct source *source)
{
	static const char gone_down[] = "the port has gone down";

	watch_link(source);
	announce_listening(source);
	start_clock(source);
	while (!is_full(source)) {
		int taken;

		if (!keep_waiting(source))
			break;
		if (pcap_has_failed(source))
			break;
		taken = rp_tap_poll(&source->tap, take_record, source);
		watch_link(source);
		if (taken < 0) {
			source->evidence.port.link_down = true;
			return gone_down;
		}
	}
	if (!drain_port(source))
		return gone_down;
	return NULL;
}

/* For a pipe or a port, Ctrl-C is the usual end. */
static bool is_regular_file(const struct source *source)
{
	struct stat status;

	if (is_live(source->opt))
		return false;
	if (fstat(source->reader.in.fd, &status))
		return false;
	return S_ISREG(status.st_mode);
}

bool source_can_be_read_again(const struct source *source)
{
	return source->reader.in.fd != STDIN_FILENO && is_regular_file(source);
}

bool source_is_same(const struct source *source, const struct source *other)
{
	return is_same_file(source->reader.in.fd, other->name);
}

void source_read(struct source *source)
{
	signals_catch();
	if (is_live(source->opt))
		source_finish(source, read_port(source));
	else
		source_finish(source, read_file(source));
}

void source_finish(struct source *source, const char *damage)
{
	const struct rp_filter *filter = &source->opt->capture.filter;
	struct rp_capture_summary *summary = rp_tracker_finish(source->tracker);
	bool live = is_live(source->opt);

	summary->damage = damage;
	if (live)
		summary->dropped = rp_tap_dropped(&source->tap);
	else
		summary->dropped = rp_reader_dropped(&source->reader);
	summary->filtered = filter->qpn_count || filter->by_opcode;
	summary->passed_over = source->frames - summary->frames;
	summary->abandoned = rp_stop_requested() && is_regular_file(source);
	source->evidence.capture_summary = summary;
	if (!live && rp_stop_requested())
		rp_report_note(&source->report, "interrupted",
			       "rdmapkt was stopped early. This report covers only the frames read "
			       "so far.");
	rp_judge(&source->evidence, &source->report);
}

enum status source_close(struct source *source, enum status status)
{
	rp_report_free(&source->report);
	rp_tracker_free(source->tracker);
	rp_tap_close(&source->tap);
	rp_reader_end(&source->reader);
	if (source->reader.in.fd > STDIN_FILENO)
		close(source->reader.in.fd);
	if (!source->writer)
		return status;
	if (rp_capture_close(source->writer, &source->err))
		return refuse_with(&source->err);
	return status;
}

void *source_allocate(size_t bytes)
{
	void *room = aligned_alloc(_Alignof(struct source), bytes);
	struct rp_error err;

	if (room)
		return memset(room, 0, bytes);
	rp_error_set(&err, "There is no memory to read a capture. Free some.");
	refuse_with(&err);
	return NULL;
}
