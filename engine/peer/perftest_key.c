/* Fixed-width hex fields, each with a colon: lid, reads, QPN, PSN, rkey, address, 16 GID bytes,
 * SRQ. */
#include "peer/perftest_key.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "wire/packet.h"
#include "wire/psn.h"

void rp_perftest_key_write(const struct rp_perftest_key *key, char text[RP_PERFTEST_KEY_BYTES])
{
	char *end = text + RP_PERFTEST_KEY_BYTES;

	text += snprintf(text, (size_t)(end - text), "0000:%04x:%06x:%06x:%08x:%016" PRIx64 ":",
			 key->max_reads & 0xffff, key->qpn & RP_QPN_MASK, key->psn & RP_PSN_MASK,
			 key->rkey, key->addr);
	for (size_t i = 0; i < sizeof(key->gid); i++)
		text += snprintf(text, (size_t)(end - text), "%02x:", key->gid.bytes[i]);
	snprintf(text, (size_t)(end - text), "00000000:");
}

/* Reads one field and moves on. After a malformed one, *at is NULL. */
static uint64_t take(const char **at, size_t digits)
{
	const char *field = *at;

	if (!field || strspn(field, "0123456789abcdefABCDEF") != digits || field[digits] != ':') {
		*at = NULL;
		return 0;
	}
	*at += digits + 1;
	return strtoull(field, NULL, 16);
}

bool rp_perftest_key_read(const char text[RP_PERFTEST_KEY_BYTES], struct rp_perftest_key *key)
{
	const char *at = text[RP_PERFTEST_KEY_BYTES - 1] ? NULL : text;

	take(&at, 4);
	key->max_reads = (uint32_t)take(&at, 4);
	key->qpn = (uint32_t)take(&at, 6);
	key->psn = (uint32_t)take(&at, 6);
	key->rkey = (uint32_t)take(&at, 8);
	key->addr = take(&at, 16);
	for (size_t i = 0; i < sizeof(key->gid); i++)
		key->gid.bytes[i] = (uint8_t)take(&at, 2);
	return at;
}
