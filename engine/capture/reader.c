#include "capture/formats.h"

#define FILE_HEADER_BYTES 24
#define RECORD_MAX	  (1u << 19)
#define LINK_TYPE_MASK	  0xffff /* the bits above tell of an FCS, which IP's length skips anyway */

static const struct pcap_kind {
	uint32_t magic;
	uint8_t resolution, record_header_bytes;
} pcap_kinds[] = {
	{ 0xa1b2c3d4, 6, 16 },
	{ 0xa1b23c4d, 9, 16 },
	{ 0xa1b2cd34, 6, 24 }, /* from a patched tcpdump */
};

#define CONVERT "convert it with 'editcap -F pcapng'"

static const struct stranger {
	const char *start, *what, *remedy;
} strangers[] = {
	{ "\x28\xb5\x2f\xfd", "compressed with zstd", "pipe it in: zstdcat FILE | rdmapkt ... -" },
	{ "\xfd"
	  "7zX",
	  "compressed with xz", "pipe it in: xzcat FILE | rdmapkt ... -" },
	{ "BZh", "compressed with bzip2", "pipe it in: bzcat FILE | rdmapkt ... -" },
	{ "\x04\x22\x4d\x18", "compressed with lz4", "pipe it in: lz4cat FILE | rdmapkt ... -" },
	{ "PK\x03\x04", "a zip archive", "unpack it" },
	{ "TRSN", "in the DOS Sniffer's format, not pcap", CONVERT },
	{ "snoo", "in snoop's format, not pcap", CONVERT },
	{ "GMBU", "in Network Monitor's format, not pcap", CONVERT },
};

static int refuse(struct rp_reader *reader, const uint8_t *start, const char *name,
		  struct rp_error *err)
{
	const struct stranger *stranger;

	if (reader->in.damage)
		return rp_fail(err, EIO, "cannot read %s: %s; give a whole pcap or pcapng file",
			       name, reader->in.damage);
	if (!rp_input_peek(&reader->in, 1))
		return rp_fail(err, ENODATA, "%s is empty; record a capture with 'tcpdump -w'",
			       name);
	RP_FOR_EACH(stranger, strangers)
		if (start && !memcmp(start, stranger->start, strlen(stranger->start)))
			return rp_fail(err, EINVAL, "%s is %s; %s", name, stranger->what,
				       stranger->remedy);
	return rp_fail(err, EINVAL,
		       "%s is neither pcap nor pcapng; tcpdump needs -w to write one, and 'editcap "
		       "-F pcapng' converts other formats",
		       name);
}

static int begin_pcap(struct rp_reader *reader, const struct pcap_kind *kind, const char *name,
		      struct rp_error *err)
{
	const uint8_t *header = rp_input_peek(&reader->in, FILE_HEADER_BYTES);
	struct rp_interface *only = rp_list_add(&reader->interfaces);

	if (!only)
		return rp_fail(err, ENOMEM, "out of memory while opening %s", name);
	if (!header)
		return rp_fail(err, EINVAL, "%s is cut off within its header; copy it again", name);
	only->resolution = kind->resolution;
	only->link_type = rp_reader_load(reader, header + 20, 4) & LINK_TYPE_MASK;
	reader->record_header_bytes = kind->record_header_bytes;
	rp_input_skip(&reader->in, FILE_HEADER_BYTES);
	return 0;
}

int rp_reader_begin(struct rp_reader *reader, const char *name, struct rp_error *err)
{
	const uint8_t *start = rp_input_peek(&reader->in, 4);
	uint32_t magic = start ? (uint32_t)rp_load_be(start, 4) : 0;
	const struct pcap_kind *kind;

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

	if (reader->pcapng)
		return rp_pcapng_next(reader, record);
	header = rp_input_peek(&reader->in, header_bytes);
	if (!header)
		return rp_reader_finish(reader);
	*record = (struct rp_record){
		.time_ns =
			rp_reader_load(reader, header, 4) * RP_SECOND +
			rp_reader_load(reader, header + 4, 4) * (only->resolution == 9 ? 1 : RP_US),
		.kept = (uint32_t)rp_reader_load(reader, header + 8, 4),
		.length = (uint32_t)rp_reader_load(reader, header + 12, 4),
		.link_type = only->link_type,
	};
	if (record->kept > RECORD_MAX)
		return rp_reader_fail(reader, RP_DAMAGED);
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
