/* Bytes to fields. */
#pragma once

#include "wire/packet.h"

enum rp_parse_result {
	RP_PARSE_OK,
	RP_PARSE_SHORT_HEADER, /* the frame, or the length that it claims, ends inside a header */
	RP_PARSE_TRUNCATED,    /* the headers are whole, but the IP length runs past the frame */
	RP_PARSE_BAD_HEADER,   /* a version, length or pad count that cannot be right */
};

/*
 * Reads as many headers as it knows; the rest is payload, which points into @frame. After a
 * failure, pkt->headers tells which were read. Checks neither checksums nor the ICRC.
 */
enum rp_parse_result rp_frame_parse(const uint8_t *frame, size_t bytes, struct rp_packet *pkt);

/*
 * The same from the network layer on, which starts @at bytes into @frame. The caller has read the
 * link layer: it has set pkt->headers and pkt->eth.type.
 */
enum rp_parse_result rp_network_parse(const uint8_t *frame, size_t at, size_t bytes,
				      struct rp_packet *pkt);

/* Reads the IP and UDP headers that the ICMP error @icmp quotes. False if it quotes no UDP. */
bool rp_icmp_parse_quote(const struct rp_packet *icmp, struct rp_packet *quoted);
