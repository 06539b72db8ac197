#include "capture/formats.h"

#define BYTE_ORDER_MAGIC 0x1a2b3c4d
#define FRAMING_BYTES	 12 /* the type, and the length before and after the body */
#define INTERFACES_MAX	 65536
#define MICROSECONDS	 6
#define BINARY		 0x80 /* in a resolution: a power of two, not of ten */

enum block_type {
	INTERFACE = 1,
	OLD_PACKET,
	SIMPLE_PACKET,
	STATISTICS = 5,
	PACKET,
};

enum option {
	PACKET_DROPS = 4,
	INTERFACE_DROPS = 5,
	SYSTEM_DROPS = 7,
	RESOLUTION = 9,
	TIME_OFFSET = 14,
};

struct block {
	struct rp_reader *reader;
	const uint8_t *body;
	size_t bytes;
};

static RP_ALWAYS_INLINE uint32_t word(const struct block *block, size_t at)
{
	return (uint32_t)rp_reader_load(block->reader, block->body + at, 4);
}

/* The value of an option of 1 or 8 bytes, among those that start at @at. */
static uint64_t option(const struct block *block, size_t at, enum option wanted, uint64_t fallback)
{
	while (at + 4 <= block->bytes) {
		uint64_t code = rp_reader_load(block->reader, block->body + at, 2);
		uint64_t bytes = rp_reader_load(block->reader, block->body + at + 2, 2);

		at += 4;
		if (!code || bytes > block->bytes - at)
			break;
		if (code == wanted && bytes == 1)
			return block->body[at];
		if (code == wanted && bytes == 8)
			return rp_reader_load(block->reader, block->body + at, 8);
		at += (bytes + 3) & ~3u;
	}
	return fallback;
}

static struct rp_interface *interface_of(const struct rp_reader *reader, uint32_t id)
{
	size_t index = reader->section_start + id;

	if (index >= reader->interfaces.count)
		return NULL;
	return &reader->interfaces.at[index];
}

static bool add_interface(const struct block *block)
{
	struct rp_reader *reader = block->reader;
	struct rp_interface *interface = NULL;

	if (block->bytes >= 8 && reader->interfaces.count < INTERFACES_MAX)
		interface = rp_list_add(&reader->interfaces);
	if (!interface)
		return rp_reader_fail(
			reader,
			"the file has a damaged interface block, or more than 65536 interfaces");
	interface->link_type = (uint32_t)rp_reader_load(reader, block->body, 2);
	interface->snap_bytes = word(block, 4);
	interface->resolution = (uint8_t)option(block, 8, RESOLUTION, MICROSECONDS);
	interface->offset_ns = option(block, 8, TIME_OFFSET, 0) * RP_SECOND;
	return true;
}

static void take_statistics(const struct block *block)
{
	struct rp_interface *interface;

	if (block->bytes < 12)
		return;
	interface = interface_of(block->reader, word(block, 0));
	if (interface)
		interface->dropped_in_all =
			option(block, 12, INTERFACE_DROPS, 0) + option(block, 12, SYSTEM_DROPS, 0);
}

static uint64_t nanoseconds(uint64_t ticks, uint8_t resolution)
{
	if (resolution & BINARY)
		return (uint64_t)(__extension__(unsigned __int128) ticks * RP_SECOND >>
				  (resolution & ~BINARY));
	for (; resolution < 9; resolution++)
		ticks *= 10;
	for (; resolution > 9; resolution--)
		ticks /= 10;
	return ticks;
}

static bool take_packet(const struct block *block, enum block_type type, struct rp_record *record)
{
	struct rp_reader *reader = block->reader;
	size_t data_at = type == SIMPLE_PACKET ? 4 : 20;
	struct rp_interface *interface;

	if (block->bytes < data_at)
		return rp_reader_fail(reader, RP_DAMAGED);
	if (type == PACKET)
		record->interface = word(block, 0);
	else if (type == OLD_PACKET)
		record->interface = (uint32_t)rp_reader_load(reader, block->body, 2);
	else
		record->interface = 0;
	interface = interface_of(reader, record->interface);
	if (!interface)
		return rp_reader_fail(reader, "the next record names an unknown interface");
	record->has_siblings = reader->interfaces.count > 1;
	record->link_type = interface->link_type;
	record->bytes = block->body + data_at;
	record->length = word(block, data_at - 4);
	if (type == SIMPLE_PACKET) {
		record->kept = (uint32_t)rp_min(record->length, block->bytes - data_at);
		if (interface->snap_bytes && record->kept > interface->snap_bytes)
			record->kept = interface->snap_bytes;
		record->time_ns = reader->last_ns;
		return true;
	}
	record->kept = word(block, 12);
	if (record->kept > block->bytes - data_at)
		return rp_reader_fail(reader, RP_DAMAGED);
	record->time_ns =
		interface->offset_ns +
		nanoseconds((uint64_t)word(block, 4) << 32 | word(block, 8), interface->resolution);
	reader->last_ns = record->time_ns;
	interface->dropped_between_frames +=
		option(block, data_at + ((record->kept + 3) & ~3u), PACKET_DROPS, 0);
	return true;
}

bool rp_pcapng_next(struct rp_reader *reader, struct rp_record *record)
{
	for (;;) {
		const uint8_t *at = rp_input_peek(&reader->in, FRAMING_BYTES);
		struct block block = { reader, NULL, 0 };
		uint64_t type, bytes;
		bool packet, wanted;

		if (!at)
			return rp_reader_finish(reader);
		type = rp_reader_load(reader, at, 4);
		packet = type == PACKET || type == OLD_PACKET || type == SIMPLE_PACKET;
		wanted = packet || type == INTERFACE || type == STATISTICS;
		if (type == RP_PCAPNG_SECTION) {
			reader->big_endian = rp_load_be(at + 8, 4) == BYTE_ORDER_MAGIC;
			reader->section_start = reader->interfaces.count;
		}
		bytes = rp_reader_load(reader, at + 4, 4);
		if (bytes < FRAMING_BYTES || bytes % 4)
			return rp_reader_fail(reader, RP_DAMAGED);
		if (wanted && bytes > RP_INPUT_PEEK_MAX)
			return rp_reader_fail(reader, RP_TOO_LONG("1 MiB"));
		if (wanted)
			at = rp_input_peek(&reader->in, bytes);
		if (!at)
			return rp_reader_fail(reader, RP_CUT_OFF);
		if (!rp_input_skip(&reader->in, bytes))
			return rp_reader_fail(reader, RP_CUT_OFF);
		block.body = at + 8;
		block.bytes = bytes - FRAMING_BYTES;
		if (wanted && word(&block, block.bytes) != bytes)
			return rp_reader_fail(reader, RP_DAMAGED);
		if (packet)
			return take_packet(&block, (enum block_type)type, record);
		if (type == STATISTICS)
			take_statistics(&block);
		if (type != INTERFACE)
			continue;
		if (!add_interface(&block))
			return false;
	}
}
