#include "host/snapshot_pieces.h"

#include <stdlib.h>
#include <zlib.h>

#include "host/snapshot_file.h"

#define TEXT_BYTES_MAX (8u << 20)

bool rp_snapshot_pack(const struct rp_host *host, struct rp_snapshot_pieces *pieces)
{
	json_t *document = rp_snapshot_json(host);
	char *text = json_dumps(document, JSON_COMPACT);
	uLongf bytes = sizeof(pieces->bytes);
	int result = Z_BUF_ERROR;

	memset(pieces, 0, sizeof(*pieces));
	if (text && strlen(text) <= TEXT_BYTES_MAX)
		result = compress((Bytef *)pieces->bytes, &bytes, (Bytef *)text, strlen(text));
	free(text);
	json_decref(document);
	if (result != Z_OK)
		return false;
	pieces->total_bytes = (uint32_t)bytes;
	return true;
}

void rp_snapshot_pieces_add(struct rp_snapshot_pieces *pieces, uint32_t index,
			    const struct rp_snapshot_piece *piece)
{
	if (piece->total_bytes > sizeof(pieces->bytes))
		return;
	if (piece->total_bytes != pieces->total_bytes) {
		pieces->total_bytes = piece->total_bytes;
		pieces->arrived_count = 0;
		memset(pieces->arrived, 0, sizeof(pieces->arrived));
	}
	if (index >= rp_snapshot_piece_count(pieces) || rp_bit_is_set(pieces->arrived, index))
		return;
	memcpy(pieces->bytes[index], piece->bytes, RP_SNAPSHOT_PIECE_BYTES);
	rp_bit_set(pieces->arrived, index);
	pieces->arrived_count++;
}

bool rp_snapshot_unpack(const struct rp_snapshot_pieces *pieces, struct rp_host *host)
{
	uint8_t *text = malloc(TEXT_BYTES_MAX);
	uLongf bytes = TEXT_BYTES_MAX;
	struct rp_error unused;
	int failure;

	if (!text)
		return false;
	failure = uncompress(text, &bytes, (const Bytef *)pieces->bytes, pieces->total_bytes);
	if (!failure)
		failure = rp_snapshot_parse(host, "the peer's snapshot", text, bytes, &unused);
	free(text);
	return !failure;
}
