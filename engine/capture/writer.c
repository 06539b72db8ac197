#include "capture/writer.h"

#include <pcap/pcap.h>
#include <stdlib.h>
#include <string.h>

#define SNAP_BYTES 65535

struct rp_capture_writer {
	pcap_dumper_t *dumper;
	const char *path;
	int write_errno;
};

int rp_capture_create(const char *path, struct rp_capture_writer **writer, struct rp_error *err)
{
	pcap_dumper_t *dumper;
	pcap_t *format;
	FILE *file;

	if (!strcmp(path, "-"))
		return rp_fail(err, EINVAL,
			       "standard output carries the report; give --pcap a file or a FIFO");
	file = fopen(path, "we");
	if (!file)
		return rp_fail(err, EIO,
			       "cannot create %s: %s; give --pcap a path you may write to", path,
			       strerror(errno));
	format = pcap_open_dead_with_tstamp_precision(DLT_EN10MB, SNAP_BYTES,
						      PCAP_TSTAMP_PRECISION_NANO);
	dumper = format ? pcap_dump_fopen(format, file) : NULL;
	if (format)
		pcap_close(format);
	*writer = dumper ? calloc(1, sizeof(**writer)) : NULL;
	if (!*writer) {
		fclose(file);
		return rp_fail(err, ENOMEM, "out of memory while creating %s", path);
	}
	(*writer)->dumper = dumper;
	(*writer)->path = path;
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
	writer->write_errno = ferror(pcap_dump_file(writer->dumper)) ? errno : 0;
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
	int cause = writer->write_errno, result = 0;

	if (!cause && pcap_dump_flush(writer->dumper))
		cause = errno;
	if (cause)
		result =
			rp_fail(err, EIO, "%s is incomplete: %s; give --pcap a path with more room",
				writer->path, strerror(cause));
	pcap_dump_close(writer->dumper);
	free(writer);
	return result;
}
