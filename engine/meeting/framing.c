#include "meeting/framing.h"

#include <sodium.h>
#include <stdlib.h>
#include <string.h>

#include "wire/bytes.h"

#define LENGTH_BYTES (RP_FRAME_HEAD_BYTES - RP_TAG_BYTES)
#define NONCE_BYTES  crypto_aead_chacha20poly1305_ietf_NPUBBYTES

_Static_assert(RP_TAG_BYTES == crypto_aead_chacha20poly1305_ietf_ABYTES, "the tag's size");
_Static_assert(RP_KEY_BYTES == crypto_aead_chacha20poly1305_ietf_KEYBYTES, "the key's size");

static void seal(struct rp_cipher *cipher, const uint8_t *plain, size_t bytes, uint8_t *sealed)
{
	uint8_t nonce[NONCE_BYTES] = { 0 };

	rp_store_be(nonce, sizeof(cipher->count), cipher->count++);
	crypto_aead_chacha20poly1305_ietf_encrypt(sealed, NULL, plain, bytes, NULL, 0, NULL, nonce,
						  cipher->key);
}

static bool open_in_place(struct rp_cipher *cipher, uint8_t *sealed, size_t bytes)
{
	uint8_t nonce[NONCE_BYTES] = { 0 };

	rp_store_be(nonce, sizeof(cipher->count), cipher->count++);
	return crypto_aead_chacha20poly1305_ietf_decrypt(sealed, NULL, NULL, sealed, bytes, NULL, 0,
							 nonce, cipher->key) == 0;
}

void rp_frame_seal(struct rp_cipher *cipher, const struct rp_message *message, uint8_t *frame)
{
	uint8_t length[LENGTH_BYTES];

	rp_store_be(length, sizeof(length), message->bytes);
	seal(cipher, length, sizeof(length), frame);
	seal(cipher, message->data, message->bytes, frame + RP_FRAME_HEAD_BYTES);
}

size_t rp_frame_reader_room(struct rp_frame_reader *reader, uint8_t **room)
{
	if (reader->body) {
		*room = reader->body + reader->have;
		return reader->body_bytes - reader->have;
	}
	*room = reader->head + reader->have;
	return sizeof(reader->head) - reader->have;
}

static int take_head(struct rp_frame_reader *reader)
{
	size_t bytes;

	if (!open_in_place(&reader->cipher, reader->head, sizeof(reader->head)))
		return -EBADMSG;
	bytes = rp_load_be(reader->head, LENGTH_BYTES);
	if (bytes > RP_MESSAGE_BYTES_MAX)
		return -EBADMSG;
	reader->body_bytes = bytes + RP_TAG_BYTES;
	reader->body = malloc(reader->body_bytes);
	if (!reader->body)
		return -EBADMSG;
	return -EAGAIN;
}

static int take_body(struct rp_frame_reader *reader, struct rp_message *message)
{
	if (!open_in_place(&reader->cipher, reader->body, reader->body_bytes))
		return -EBADMSG;
	message->data = reader->body;
	message->bytes = reader->body_bytes - RP_TAG_BYTES;
	reader->body = NULL;
	return 0;
}

int rp_frame_reader_advance(struct rp_frame_reader *reader, size_t bytes,
			    struct rp_message *message)
{
	uint8_t *room;
	int result;

	if (reader->has_failed)
		return -EBADMSG;
	reader->have += bytes;
	if (rp_frame_reader_room(reader, &room) > 0)
		return -EAGAIN;
	reader->have = 0;
	if (reader->body)
		result = take_body(reader, message);
	else
		result = take_head(reader);
	reader->has_failed = result == -EBADMSG;
	return result;
}

void rp_frame_reader_free(struct rp_frame_reader *reader)
{
	free(reader->body);
	sodium_memzero(reader, sizeof(*reader));
}
