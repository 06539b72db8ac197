/* The invariant CRC that ends every RoCE frame. */
#pragma once

#include "wire/packet.h"

/* What the ICRC of @frame should be. @pkt is that frame parsed, and has a BTH. */
uint32_t rp_icrc_compute(const uint8_t *frame, const struct rp_packet *pkt);

/* The CRC of the part before AckReq and the PSN, which rp_crc32() can continue to the ICRC. */
uint32_t rp_icrc_of_headers(const uint8_t *frame, const struct rp_packet *pkt);

bool rp_icrc_valid(const uint8_t *frame, const struct rp_packet *pkt);

/*
 * The UDP source port with which a bad ICRC would be right, if there is one. Chance gives one for
 * 1 in 65,536 damaged frames. It takes some microseconds.
 */
struct rp_maybe rp_icrc_fitting_sport(const uint8_t *frame, const struct rp_packet *pkt);
