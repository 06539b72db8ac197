/*
 * The exchange follows CPace: Diffie-Hellman in ristretto255, on a generator that is hashed from
 * the secret. So no packet lets anyone test guesses of the secret offline.
 */
#include "meeting/handshake.h"

#include <sodium.h>
#include <string.h>

#include "wire/bytes.h"

#define MAGIC_BYTES  6
#define MEMBER_MAGIC "rpktfm"
#define HUB_MAGIC    "rpktfh"
#define POINT_BYTES  crypto_core_ristretto255_BYTES
#define PROOF_BYTES  32

struct preamble {
	uint8_t magic[MAGIC_BYTES], version[2];
};

struct hello {
	struct preamble preamble;
	uint8_t job[16], rank[4], nonce[16], share[POINT_BYTES];
};

struct reply {
	struct preamble preamble;
	uint8_t admission, share[POINT_BYTES];
};

struct decision {
	uint8_t admission, proof[PROOF_BYTES];
};

_Static_assert(sizeof(struct hello) == RP_HANDSHAKE_PACKET_BYTES_MAX, "the largest packet");

enum subkey {
	SUBKEY_TO_HUB,
	SUBKEY_TO_MEMBER,
	SUBKEY_MEMBER_PROOF,
	SUBKEY_HUB_PROOF, /* plus the admission, which it thereby signs */
};

static void derive(const struct rp_handshake *handshake, uint64_t subkey, uint8_t key[RP_KEY_BYTES])
{
	crypto_kdf_derive_from_key(key, RP_KEY_BYTES, subkey, "rdmapkt.", handshake->session_key);
}

static bool proves(const struct rp_handshake *handshake, uint64_t subkey, const uint8_t *proof)
{
	uint8_t expected[PROOF_BYTES];

	derive(handshake, subkey, expected);
	return crypto_verify_32(expected, proof) == 0;
}

static bool make_share(const struct rp_handshake *handshake, uint8_t share[POINT_BYTES])
{
	uint8_t hash[crypto_core_ristretto255_HASHBYTES];
	uint8_t generator[POINT_BYTES];

	crypto_generichash(hash, sizeof(hash), handshake->hello, offsetof(struct hello, share),
			   handshake->secret->key, sizeof(handshake->secret->key));
	crypto_core_ristretto255_from_hash(generator, hash);
	return crypto_scalarmult_ristretto255(share, handshake->scalar, generator) == 0;
}

/* False if the other end's share is no point, or the neutral one. */
static bool make_session_key(struct rp_handshake *handshake, const uint8_t *other_share,
			     const struct reply *reply)
{
	crypto_generichash_state hash;
	uint8_t common[POINT_BYTES];

	if (crypto_scalarmult_ristretto255(common, handshake->scalar, other_share))
		return false;
	crypto_generichash_init(&hash, common, sizeof(common), RP_KEY_BYTES);
	crypto_generichash_update(&hash, handshake->hello, sizeof(struct hello));
	crypto_generichash_update(&hash, (const uint8_t *)reply, sizeof(*reply));
	crypto_generichash_final(&hash, handshake->session_key, RP_KEY_BYTES);
	sodium_memzero(handshake->scalar, sizeof(handshake->scalar));
	sodium_memzero(common, sizeof(common));
	return true;
}

static struct preamble make_preamble(const char *magic)
{
	struct preamble preamble;

	memcpy(preamble.magic, magic, MAGIC_BYTES);
	rp_store_be(preamble.version, sizeof(preamble.version), RP_MEETING_VERSION);
	return preamble;
}

static enum rp_admission check_preamble(const struct rp_handshake *handshake, const char *magic)
{
	const struct preamble *preamble = (const struct preamble *)handshake->in;

	if (memcmp(preamble->magic, magic, MAGIC_BYTES) != 0)
		return RP_ADMISSION_STRANGER;
	if (rp_load_be(preamble->version, sizeof(preamble->version)) != RP_MEETING_VERSION)
		return RP_ADMISSION_OTHER_VERSION;
	return RP_ADMISSION_PENDING;
}

static void put_out(struct rp_handshake *handshake, const void *packet, size_t bytes)
{
	memcpy(handshake->out, packet, bytes);
	handshake->out_bytes = bytes;
}

static void await_packet(struct rp_handshake *handshake, enum rp_handshake_step step)
{
	handshake->step = step;
	handshake->in_bytes = 0;
}

void rp_handshake_start_hub(struct rp_handshake *handshake, const struct rp_launch *launch,
			    const struct rp_secret *secret,
			    const struct rp_handshake_entropy *entropy)
{
	*handshake = (struct rp_handshake){ .launch = launch, .secret = secret };
	crypto_core_ristretto255_scalar_reduce(handshake->scalar, entropy->scalar);
	await_packet(handshake, RP_AWAIT_HELLO_VERSION);
}

void rp_handshake_start_member(struct rp_handshake *handshake, const struct rp_launch *launch,
			       const struct rp_secret *secret,
			       const struct rp_handshake_entropy *entropy)
{
	struct hello *hello = (struct hello *)handshake->hello;

	*handshake = (struct rp_handshake){ .launch = launch, .secret = secret };
	handshake->rank = launch->rank;
	crypto_core_ristretto255_scalar_reduce(handshake->scalar, entropy->scalar);
	hello->preamble = make_preamble(MEMBER_MAGIC);
	memcpy(hello->job, launch->job, sizeof(hello->job));
	rp_store_be(hello->rank, sizeof(hello->rank), launch->rank);
	memcpy(hello->nonce, entropy->nonce, sizeof(hello->nonce));
	if (!make_share(handshake, hello->share))
		handshake->admission = RP_ADMISSION_STRANGER;
	put_out(handshake, hello, sizeof(*hello));
	await_packet(handshake, RP_AWAIT_REPLY_VERSION);
}

static enum rp_admission refuse_hello(struct rp_handshake *handshake, enum rp_admission admission)
{
	struct reply reply = { .preamble = make_preamble(HUB_MAGIC), .admission = admission };

	put_out(handshake, &reply, sizeof(reply));
	return admission;
}

static enum rp_admission take_hello_version(struct rp_handshake *handshake)
{
	enum rp_admission admission = check_preamble(handshake, MEMBER_MAGIC);

	if (admission == RP_ADMISSION_OTHER_VERSION)
		return refuse_hello(handshake, admission);
	handshake->step = RP_AWAIT_HELLO;
	return admission;
}

static enum rp_admission take_hello(struct rp_handshake *handshake)
{
	const struct hello *hello = (const struct hello *)handshake->hello;
	struct reply reply = { .preamble = make_preamble(HUB_MAGIC) };

	memcpy(handshake->hello, handshake->in, sizeof(*hello));
	handshake->rank = (uint32_t)rp_load_be(hello->rank, sizeof(hello->rank));
	if (memcmp(hello->job, handshake->launch->job, sizeof(hello->job)) != 0 ||
	    handshake->rank >= handshake->launch->ranks)
		return refuse_hello(handshake, RP_ADMISSION_OTHER_JOB);
	if (!make_share(handshake, reply.share))
		return RP_ADMISSION_STRANGER;
	if (!make_session_key(handshake, hello->share, &reply))
		return RP_ADMISSION_STRANGER;
	put_out(handshake, &reply, sizeof(reply));
	await_packet(handshake, RP_AWAIT_PROOF);
	return RP_ADMISSION_PENDING;
}

static enum rp_admission take_proof(struct rp_handshake *handshake)
{
	struct decision refusal = { .admission = RP_ADMISSION_WRONG_SECRET };

	if (!proves(handshake, SUBKEY_MEMBER_PROOF, handshake->in)) {
		put_out(handshake, &refusal, sizeof(refusal));
		return RP_ADMISSION_WRONG_SECRET;
	}
	derive(handshake, SUBKEY_TO_MEMBER, handshake->sending.key);
	derive(handshake, SUBKEY_TO_HUB, handshake->receiving.key);
	return RP_ADMISSION_PROVEN;
}

void rp_handshake_decide(struct rp_handshake *handshake, enum rp_admission admission)
{
	struct decision decision = { .admission = admission };

	derive(handshake, SUBKEY_HUB_PROOF + decision.admission, decision.proof);
	put_out(handshake, &decision, sizeof(decision));
	handshake->admission = admission;
}

static enum rp_admission take_reply_version(struct rp_handshake *handshake)
{
	handshake->step = RP_AWAIT_REPLY;
	return check_preamble(handshake, HUB_MAGIC);
}

static enum rp_admission take_reply(struct rp_handshake *handshake)
{
	const struct reply *reply = (const struct reply *)handshake->in;
	uint8_t proof[PROOF_BYTES];

	if (reply->admission == RP_ADMISSION_OTHER_JOB)
		return RP_ADMISSION_OTHER_JOB;
	if (reply->admission != RP_ADMISSION_PENDING)
		return RP_ADMISSION_STRANGER;
	if (!make_session_key(handshake, reply->share, reply))
		return RP_ADMISSION_STRANGER;
	derive(handshake, SUBKEY_MEMBER_PROOF, proof);
	put_out(handshake, proof, sizeof(proof));
	await_packet(handshake, RP_AWAIT_DECISION);
	return RP_ADMISSION_PENDING;
}

static enum rp_admission take_decision(struct rp_handshake *handshake)
{
	const struct decision *decision = (const struct decision *)handshake->in;

	if (!proves(handshake, SUBKEY_HUB_PROOF + decision->admission, decision->proof))
		return RP_ADMISSION_WRONG_SECRET;
	if (decision->admission == RP_ADMISSION_TAKEN_RANK ||
	    decision->admission == RP_ADMISSION_TOO_LATE)
		return decision->admission;
	if (decision->admission != RP_ADMISSION_GRANTED)
		return RP_ADMISSION_STRANGER;
	derive(handshake, SUBKEY_TO_HUB, handshake->sending.key);
	derive(handshake, SUBKEY_TO_MEMBER, handshake->receiving.key);
	return RP_ADMISSION_GRANTED;
}

/* The version is checked first, since the packets of another version may be shorter. */
static const struct step {
	size_t bytes;
	enum rp_admission (*take)(struct rp_handshake *handshake);
} steps[] = {
	[RP_AWAIT_HELLO_VERSION] = { sizeof(struct preamble), take_hello_version },
	[RP_AWAIT_HELLO] = { sizeof(struct hello), take_hello },
	[RP_AWAIT_PROOF] = { PROOF_BYTES, take_proof },
	[RP_AWAIT_REPLY_VERSION] = { sizeof(struct preamble), take_reply_version },
	[RP_AWAIT_REPLY] = { sizeof(struct reply), take_reply },
	[RP_AWAIT_DECISION] = { sizeof(struct decision), take_decision },
};

size_t rp_handshake_room(struct rp_handshake *handshake, uint8_t **room)
{
	*room = handshake->in + handshake->in_bytes;
	return steps[handshake->step].bytes - handshake->in_bytes;
}

void rp_handshake_advance(struct rp_handshake *handshake, size_t bytes)
{
	const struct step *step = &steps[handshake->step];

	handshake->in_bytes += bytes;
	if (handshake->in_bytes == step->bytes)
		handshake->admission = step->take(handshake);
}
