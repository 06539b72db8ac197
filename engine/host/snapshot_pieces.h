/* A snapshot on its way from 'rdmapkt serve' to diag: compressed, and in pieces. */
#pragma once

#include "evidence/host.h"
#include "wire/path_probe.h"

#define RP_SNAPSHOT_PIECES_MAX 8192

/* All zeros is an empty one. */
struct rp_snapshot_pieces {
	uint32_t total_bytes;
	uint8_t bytes[RP_SNAPSHOT_PIECES_MAX][RP_SNAPSHOT_PIECE_BYTES];

	/* At the receiver. */
	uint32_t arrived_count;
	uint8_t arrived[RP_SNAPSHOT_PIECES_MAX / 8];
};

/* False if it does not fit. */
bool rp_snapshot_pack(const struct rp_host *host, struct rp_snapshot_pieces *pieces);

/* Keeps piece @index of a snapshot that is ready. One of another size starts afresh. */
void rp_snapshot_pieces_add(struct rp_snapshot_pieces *pieces, uint32_t index,
			    const struct rp_snapshot_piece *piece);

/* False unless the pieces hold a valid snapshot. Free @host in any case. */
bool rp_snapshot_unpack(const struct rp_snapshot_pieces *pieces, struct rp_host *host);

static inline uint32_t rp_snapshot_piece_count(const struct rp_snapshot_pieces *pieces)
{
	return (pieces->total_bytes + RP_SNAPSHOT_PIECE_BYTES - 1) / RP_SNAPSHOT_PIECE_BYTES;
}

static inline bool rp_snapshot_pieces_are_complete(const struct rp_snapshot_pieces *pieces)
{
	return pieces->total_bytes && pieces->arrived_count == rp_snapshot_piece_count(pieces);
}
