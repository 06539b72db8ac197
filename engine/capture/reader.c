#include "capture/formats.h"

#define FILE_HEADER_BYTES 24
#define RECORD_MAX	  (1u << 19)
#define LINK_TYPE_MASK	  0xffff /* the bits above tell of an FCS, which IP's length skips anyway */
#define TAR_MAGIC	  "ustar"
#define TAR_MAGIC_AT	  257

static const struct pcap_kind {
	uint32_t magic;
	uint8_t resolution, record_header_bytes;
} pcap_kinds[] = {
	{ 0xa1b2c3d4, 6, 16 },
	{ 0xa1b23c4d, 9, 16 },
	{ 0xa1b2cd34, 6, 24 }, /* from a patched tcpdump */
};

#define CONVERT		 "Convert it with 'editcap -F pcapng'."
#define PIPE_IN(program) "Pipe it in with '" program " FILE | rdmapkt ... -'."

static const struct other_format {
	const char *start, *what, *remedy;
} other_formats[] = {
	{ "\x28\xb5\x2f\xfd", "compressed with zstd", PIPE_IN("zstdcat") },
	{ "\xfd"
	  "7zX",
	  "compressed with xz", PIPE_IN("xzcat") },
	{ "BZh", "compressed with bzip2", PIPE_IN("bzcat") },
	{ "\x04\x22\x4d\x18", "compressed with lz4", PIPE_IN("lz4cat") },
	{ "PK\x03\x04", "a zip archive", "Unpack it first." },
	{ "TRSN", "in the DOS Sniffer's format, not pcap", CONVERT },
	{ "snoo", "in snoop's format, not pcap", CONVERT },
	{ "GMBU", "in Network Monitor's format, not pcap", CONVERT },
};

static bool is_tar(struct rp_reader *reader)
{
	const uint8_t *header = rp_input_peek(&reader->in, TAR_MAGIC_AT + strlen(TAR_MAGIC));

	return header && !memcmp(header + TAR_MAGIC_AT, TAR_MAGIC, strlen(TAR_MAGIC));
}

static int refuse(struct rp_reader *reader, const uint8_t *start, const char *name,
		  struct rp_error *err)
{
	const struct other_format *format;

	if (reader->in.damage)
		return rp_fail(err, EIO, "Cannot read %s: %s. Give a complete pcap or pcapng file.",
			       name, reader->in.damage);
	if (!rp_input_peek(&reader->in, 1))
		return rp_fail(err, ENODATA, "%s is empty. Record a capture with 'tcpdump -w'.",
			       name);
	RP_FOR_EACH(format, other_formats)
		if (start && !memcmp(start, format->start, strlen(format->start)))
			return rp_fail(err, EINVAL, "%s is %s. %s", name, format->what,
				       format->remedy);
	if (is_tar(reader))
		return rp_fail(
			err, EINVAL,
			"%s is a tar archive. Unpack it with 'tar -xf', and give the capture "
			"in it.",
			name);
	return rp_fail(err, EINVAL,
		       "%s is neither pcap nor pcapng. Record a capture with 'tcpdump -w', or "
		       "convert another format with 'editcap -F pcapng'.",
		       name);
}

static int begin_pcap(struct rp_reader *reader, const struct pcap_kind *kind, const char *name,
		      struct rp_error *err)
{
	const uint8_t *header = rp_input_peek(&reader->in, FILE_HEADER_BYTES);
	struct rp_interface *only = rp_list_add(&reader->interfaces);

	if (!only)
		return rp_fail(
			err, ENOMEM,
			"There is not enough memory to open %s. Free some memory and try again.",
			name);
	if (!header)
		return rp_fail(err, EINVAL, "%s is cut off within its header. Copy the file again.",
			       name);
	only->resolution = kind->resolution;
	only->link_type = rp_reader_load(reader, header + 20, 4) & LINK_TYPE_MASK;
	reader->record_header_bytes = kind->record_header_bytes;
	rp_input_skip(&reader->in, FILE_HEADER_BYTES);
	return 0;
}

int rp_reader_begin(struct rp_reader *reader, const char *name, struct rp_error *err)
{
	const uint8_t *start = rp_input_peek(&reader->in, 4);
	const struct pcap_kind *kind;
	uint32_t magic = 0;

	if (start)
		magic = (uint32_t)rp_load_be(start, 4);
	reader->pcapng = magic == RP_PCAPNG_SECTION;
	if (reader->pcapng)
		return 0;
	RP_FOR_EACH(kind, pcap_kinds) {
		reader->big_endian = magic == kind->magic;
		if (reader->big_endian || __builtin_bswap32(magic) == kind->magic)
			return begin_pcap(reader, kind, name, err);
	}
	return refuse(reader, start, name, err);
}

bool rp_reader_next(struct rp_reader *reader, struct rp_record *record)
{
	uint32_t header_bytes = reader->record_header_bytes;
	const struct rp_interface *only = reader->interfaces.at;
	const uint8_t *header;
	uint64_t tick_ns;

	if (reader->pcapng)
		return rp_pcapng_next(reader, record);
	header = rp_input_peek(&reader->in, header_bytes);
	if (!header)
		return rp_reader_finish(reader);
	tick_ns = only->resolution == 9 ? 1 : RP_US;
	*record = (struct rp_record){
		.time_ns = rp_reader_load(reader, header, 4) * RP_SECOND +
			   rp_reader_load(reader, header + 4, 4) * tick_ns,
		.kept = (uint32_t)rp_reader_load(reader, header + 8, 4),
		.length = (uint32_t)rp_reader_load(reader, header + 12, 4),
		.link_type = only->link_type,
	};
	if (record->kept > RECORD_MAX)
		return rp_reader_fail(reader, RP_TOO_LONG("512 KiB"));
	header = rp_input_peek(&reader->in, header_bytes + record->kept);
	if (!header)
		return rp_reader_fail(reader, RP_CUT_OFF);
	record->bytes = header + header_bytes;
	return rp_input_skip(&reader->in, header_bytes + record->kept);
}

uint64_t rp_reader_dropped(const struct rp_reader *reader)
{
	uint64_t dropped = 0;

	RP_EACH(interface, reader->interfaces)
		dropped += rp_max(interface->dropped_in_all, interface->dropped_between_frames);
	return dropped;
}

void rp_reader_end(struct rp_reader *reader)
{
	rp_input_end(&reader->in);
	rp_list_free(&reader->interfaces.any);
}
