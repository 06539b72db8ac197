/* Ethernet's CRC-32, as fast as this CPU can for the lengths of RoCE packets. */
#pragma once

#include "base/util.h"

#define RP_CRC_POLYNOMIAL 0xedb88320u

/* Continues @crc over @data, as zlib's crc32() does. */
uint32_t rp_crc32(uint32_t crc, const uint8_t *data, size_t bytes);
