#include "wire/successors.h"

#include <isa-l/crc.h>

#include "wire/bytes.h"
#include "wire/crc.h"
#include "wire/icrc.h"
#include "wire/psn.h"
#include "wire/same_headers.h"

#define PLAIN_IHL      5
#define FROM_ID_TO_PSN 32 /* bytes, without IP options */

/* What flipping these bits of each byte of the IPv4 ID does to the CRC of the headers. */
static uint32_t id_change[2][256];

__attribute__((constructor)) static void tabulate(void)
{
	uint8_t bytes[FROM_ID_TO_PSN] = { 0 };
	uint32_t of_zeros = crc32_gzip_refl(0, bytes, sizeof(bytes));

	for (size_t at = 0; at < RP_COUNT(id_change); at++) {
		for (int bits = UINT8_MAX; bits >= 0; bits--) {
			bytes[at] = (uint8_t)bits;
			id_change[at][bits] = crc32_gzip_refl(0, bytes, sizeof(bytes)) ^ of_zeros;
		}
	}
}

static unsigned int count_alike(const struct rp_packet *first, const struct rp_frame_ref *frames,
				unsigned int count)
{
	const uint8_t *ignored = rp_ignored_bytes(first);
	size_t sequence_at = rp_compared_bytes(first);

	for (unsigned int i = 1; i <= count; i++) {
		if (frames[i].bytes != frames[0].bytes)
			return i - 1;
		if (rp_load_be(frames[i].at + sequence_at, 4) != rp_psn_add(first->bth.psn, i))
			return i - 1;
		if (!rp_same_headers(frames[i].at, frames[0].at, ignored, sequence_at))
			return i - 1;
	}
	return count;
}

/* Their headers are the same, so only the IPv4 ID and what follows the headers is new to the CRC.
 */
static unsigned int count_intact(const struct rp_packet *first, const struct rp_frame_ref *frames,
				 unsigned int count)
{
	uint32_t of_headers = rp_icrc_of_headers(frames[0].at, first);
	size_t sequence_at = rp_compared_bytes(first), icrc_at = first->icrc_at;
	size_t id_at = (size_t)first->ip_at + RP_IPV4_ID_AT;
	const uint8_t *first_id = frames[0].at + id_at;

	for (unsigned int i = 1; i <= count; i++) {
		const uint8_t *frame = frames[i].at;
		uint32_t crc = of_headers ^ id_change[0][frame[id_at] ^ first_id[0]] ^
			       id_change[1][frame[id_at + 1] ^ first_id[1]];

		crc = rp_crc32(crc, frame + sequence_at, icrc_at - sequence_at);
		if (crc != rp_load_le32(frame + icrc_at))
			return i - 1;
	}
	return count;
}

unsigned int rp_count_successors(const struct rp_packet *first, const struct rp_frame_ref *frames,
				 unsigned int count)
{
	if (rp_packet_has(first, RP_IPV4) && first->ip.ihl != PLAIN_IHL)
		return 0;
	count = count_alike(first, frames, count);
	if (!count)
		return 0;
	return count_intact(first, frames, count);
}
