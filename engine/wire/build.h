/* Fields to bytes. */
#pragma once

#include "wire/packet.h"

/* The length of the frame that @pkt makes, padded to Ethernet's minimum. */
uint32_t rp_frame_bytes(const struct rp_packet *pkt);

/*
 * Writes the frame and returns its length, or 0 if it needs more than @room.
 *
 * It works out the derived fields and leaves them in @pkt, as the parser would: the headers that
 * the opcode calls for, lengths, checksums, the pad and the ICRC. An EtherType or IP protocol is
 * derived where a header that we know follows it, and is otherwise taken as given.
 */
uint32_t rp_frame_build(struct rp_packet *pkt, uint8_t *frame, size_t room);

/*
 * After rp_frame_build(), writes the headers again as @pkt has them now, derived fields included,
 * and gives them a good ICRC. With @keep_checksum, the IPv4 header's is taken from @pkt too.
 */
void rp_frame_overwrite(struct rp_packet *pkt, uint8_t *frame, bool keep_checksum);
