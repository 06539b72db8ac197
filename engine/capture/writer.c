#include "capture/writer.h"

#include <pcap/pcap.h>
#include <stdio_ext.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/sudo.h"

#define SNAP_BYTES	    65535
#define RECORD_HEADER_BYTES 16
#define FLUSH_BYTES	    4096

struct rp_capture_writer {
	pcap_dumper_t *dumper;
	const char *path;
	int write_errno;

	/* Only whole records are flushed, so that a full disk leaves a file that can be read. */
	off_t flushed_bytes;
	char buffer[FLUSH_BYTES + RECORD_HEADER_BYTES + SNAP_BYTES];
};

static void flush(struct rp_capture_writer *writer)
{
	FILE *file = pcap_dump_file(writer->dumper);
	size_t pending = __fpending(file);
	int failed = fflush(file);

	if (!failed && !ferror(file)) {
		writer->flushed_bytes += (off_t)pending;
		return;
	}
	writer->write_errno = errno;
	__fpurge(file);
	if (ftruncate(fileno(file), writer->flushed_bytes))
		clearerr(file); /* a pipe or a device, from which nothing can be taken back */
}

struct rp_capture_writer *rp_capture_begin(FILE *file, const char *path)
{
	struct rp_capture_writer *writer = calloc(1, sizeof(*writer));
	pcap_t *format = pcap_open_dead_with_tstamp_precision(DLT_EN10MB, SNAP_BYTES,
							      PCAP_TSTAMP_PRECISION_NANO);
	pcap_dumper_t *dumper = NULL;

	if (writer && format && !setvbuf(file, writer->buffer, _IOFBF, sizeof(writer->buffer)))
		dumper = pcap_dump_fopen(format, file);
	if (format)
		pcap_close(format);
	if (!dumper) {
		fclose(file);
		free(writer);
		return NULL;
	}
	writer->dumper = dumper;
	writer->path = path;
	flush(writer);
	return writer;
}

int rp_capture_create(const char *path, struct rp_capture_writer **writer, struct rp_error *err)
{
	FILE *file = rp_create_file(path);

	if (!file)
		return rp_fail(err, EIO,
			       "Cannot create %s: %s. Give --pcap a path that you may write to.",
			       path, strerror(errno));
	*writer = rp_capture_begin(file, path);
	if (!*writer)
		return rp_fail(
			err, ENOMEM,
			"There is not enough memory to create %s. Free some memory and try again.",
			path);
	return 0;
}

void rp_capture_write_record(struct rp_capture_writer *writer, const struct rp_record *record)
{
	const struct pcap_pkthdr header = {
		.ts = { (time_t)(record->time_ns / RP_SECOND),
			(suseconds_t)(record->time_ns % RP_SECOND) },
		.caplen = (uint32_t)rp_min(record->kept, SNAP_BYTES),
		.len = record->length,
	};

	if (writer->write_errno)
		return;
	pcap_dump((u_char *)writer->dumper, &header, record->bytes);
	if (__fpending(pcap_dump_file(writer->dumper)) >= FLUSH_BYTES)
		flush(writer);
}

bool rp_capture_has_failed(const struct rp_capture_writer *writer)
{
	return writer->write_errno;
}

void rp_capture_write(struct rp_capture_writer *writer, const uint8_t *frame, uint32_t bytes)
{
	FILE *file = pcap_dump_file(writer->dumper);
	struct rp_record record;

	flockfile(file);
	record = rp_record_now(frame, bytes);
	rp_capture_write_record(writer, &record);
	funlockfile(file);
}

int rp_capture_close(struct rp_capture_writer *writer, struct rp_error *err)
{
	const char *remedy = "Give --pcap a path with more room.";
	int result = 0;

	if (!writer->write_errno)
		flush(writer);
	if (writer->write_errno == EPIPE)
		remedy = "Keep the program that reads it running until the end.";
	if (writer->write_errno)
		result = rp_fail(err, EIO, "%s is incomplete: %s. %s", writer->path,
				 strerror(writer->write_errno), remedy);
	pcap_dump_close(writer->dumper);
	free(writer);
	return result;
}
