/* A peer's snapshot as diag gets it. Each piece is its number, the size of the whole, and bytes. */
#include "fuzz.h"
#include "host/snapshot_pieces.h"
#include "wire/bytes.h"

#define HEAD_BYTES 6
#define STEP_BYTES (HEAD_BYTES + RP_SNAPSHOT_PIECE_BYTES)

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct rp_snapshot_pieces *pieces = calloc(1, sizeof(*pieces));
	struct rp_host host = { 0 };

	require(pieces);
	for (; size >= STEP_BYTES; data += STEP_BYTES, size -= STEP_BYTES) {
		struct rp_snapshot_piece piece = { .state = RP_SNAPSHOT_READY };

		piece.total_bytes = (uint32_t)rp_load_be(data + 2, 4);
		memcpy(piece.bytes, data + HEAD_BYTES, sizeof(piece.bytes));
		rp_snapshot_pieces_add(pieces, (uint32_t)rp_load_be(data, 2), &piece);
		require(pieces->total_bytes <= sizeof(pieces->bytes));
		require(pieces->arrived_count <= rp_snapshot_piece_count(pieces));
	}
	if (rp_snapshot_pieces_are_complete(pieces) && rp_snapshot_unpack(pieces, &host))
		require_tidy(host.name);
	rp_host_free(&host);
	free(pieces);
	return 0;
}
