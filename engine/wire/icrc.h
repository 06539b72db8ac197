/* The invariant CRC that ends every RoCE frame. */
#pragma once

#include "wire/packet.h"

/* What the ICRC of @frame should be. @pkt is that frame parsed, and has a BTH. */
uint32_t rp_icrc_compute(const uint8_t *frame, const struct rp_packet *pkt);

bool rp_icrc_valid(const uint8_t *frame, const struct rp_packet *pkt);
