#include "wire/field.h"

#include <inttypes.h>
#include <stdio.h>
#include <strings.h>

#include "base/number.h"
#include "wire/layout.h"

const struct rp_layout *rp_header_layout(enum rp_header header)
{
	return &rp_layouts[header];
}

uint32_t rp_headers_bytes(uint32_t headers)
{
	uint32_t bytes = 0;

	for (; headers; headers &= headers - 1)
		bytes += rp_layouts[__builtin_ctz(headers)].bytes;
	return bytes;
}

const struct rp_field *rp_field_find(uint32_t headers, const char *name)
{
	for (; headers; headers &= headers - 1) {
		const struct rp_layout *layout = &rp_layouts[__builtin_ctz(headers)];

		for (unsigned int i = 0; i < layout->field_count; i++)
			if (!strcasecmp(layout->fields[i].name, name))
				return &layout->fields[i];
	}
	return NULL;
}

struct rp_addr_text rp_field_text(const struct rp_field *field, const struct rp_packet *pkt)
{
	const void *member = (const uint8_t *)pkt + field->member;
	struct rp_addr_text text;

	if (field->kind == RP_FIELD_MAC)
		return rp_mac_text(member);
	if (field->kind == RP_FIELD_GID)
		return rp_gid_text(member);
	snprintf(text.s, sizeof(text.s), "%" PRIu64, rp_field_get(field, pkt));
	return text;
}

bool rp_field_parse(const struct rp_field *field, struct rp_packet *pkt, const char *text)
{
	void *member = (uint8_t *)pkt + field->member;
	struct rp_mac mac;
	struct rp_gid gid;
	uint64_t number;

	if (field->kind == RP_FIELD_MAC) {
		if (!rp_mac_parse(text, &mac))
			return false;
		memcpy(member, &mac, sizeof(mac));
	} else if (field->kind == RP_FIELD_GID) {
		if (!rp_gid_parse(text, &gid) || (field->bits == 32 && !rp_gid_is_ipv4(&gid)))
			return false;
		memcpy(member, &gid, sizeof(gid));
	} else {
		if (!rp_parse_integer(text, &number) || number > rp_field_max(field))
			return false;
		rp_field_set(field, pkt, number);
	}
	return true;
}
