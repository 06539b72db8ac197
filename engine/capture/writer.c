#include "capture/writer.h"

#include <pcap/pcap.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define SNAP_BYTES 65535

struct rp_capture_writer {
	pcap_dumper_t *dumper;
	const char *path;
	int write_errno;
};

int rp_capture_create(const char *path, struct rp_capture_writer **writer, struct rp_error *err)
{
	FILE *file = fopen(path, "we");
	pcap_dumper_t *dumper;
	pcap_t *format;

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

void rp_capture_write(struct rp_capture_writer *writer, const uint8_t *frame, uint32_t bytes)
{
	struct pcap_pkthdr record = { .caplen = bytes, .len = bytes };
	FILE *file = pcap_dump_file(writer->dumper);
	struct timespec now;

	flockfile(file);
	clock_gettime(CLOCK_REALTIME, &now);
	record.ts.tv_sec = now.tv_sec;
	record.ts.tv_usec = now.tv_nsec;
	if (!writer->write_errno) {
		pcap_dump((u_char *)writer->dumper, &record, frame);
		writer->write_errno = ferror(file) ? errno : 0;
	}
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
