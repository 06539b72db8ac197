/*
 * ISA-L is tuned for long buffers. On a packet of 128 bytes, it spends most of its time in a chain
 * of multiplies that each wait for the one before. Where the CPU has VPCLMULQDQ, we multiply every
 * 16 bytes straight by the power of x for their distance from the end, and add the products. Those
 * multiplies are independent, and so are the ones of the next packet in the burst.
 *
 * Polynomials are bit-reflected, as in Intel's "Fast CRC Computation for Generic Polynomials Using
 * PCLMULQDQ Instruction".
 */
#include "wire/crc.h"

#include <isa-l/crc.h>

#if defined(__x86_64__)

#include <immintrin.h>

#define WITH_VPCLMUL __attribute__((target("avx2,pclmul,vpclmulqdq")))

#define LANE_BYTES   16
#define BLOCK_BYTES  32
#define STRIDE_BYTES 128
#define TAIL_BYTES   256 /* of so many at the end, each block has its own power */
#define ISAL_BYTES   512 /* from here on, ISA-L's code for AVX-512 is faster */

#define FULL_POLYNOMIAL 0x1db710641
#define BARRETT_FACTOR	0x1f7011641 /* x^64 divided by the polynomial */

/* The factors for the two halves of a lane, and those for the two lanes of a block. */
struct lane_power {
	uint64_t first, second;
};

struct block_power {
	_Alignas(BLOCK_BYTES) struct lane_power lanes[2];
};

static struct block_power to_end[TAIL_BYTES]; /* by the number of bytes after the block */
static struct block_power over_stride;
static uint64_t over_64_bits;
static size_t folded_bytes_max; /* 0 if this CPU cannot */

static uint32_t times_power_of_x(uint32_t value, unsigned int exponent)
{
	while (exponent--)
		value = value >> 1 ^ (value & 1 ? RP_CRC_POLYNOMIAL : 0);
	return value;
}

/* A reflected product comes out one bit too high, so each factor has one power less. */
static uint64_t factor_for(unsigned int bits)
{
	const uint32_t one = 1u << 31;

	return (uint64_t)times_power_of_x(one, bits - 1) << 32;
}

static struct lane_power lane_power_for(unsigned int bits)
{
	return (struct lane_power){ factor_for(bits + 64), factor_for(bits) };
}

static uint64_t one_byte_further(uint64_t factor)
{
	return (uint64_t)times_power_of_x((uint32_t)(factor >> 32), 8) << 32;
}

__attribute__((constructor)) static void tabulate(void)
{
	const unsigned int crc_bits = 32;

	__builtin_cpu_init();
	if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("vpclmulqdq"))
		return;
	folded_bytes_max = __builtin_cpu_supports("avx512f") ? ISAL_BYTES : SIZE_MAX;
	over_64_bits = factor_for(64);
	over_stride.lanes[0] = lane_power_for(8 * STRIDE_BYTES);
	over_stride.lanes[1] = over_stride.lanes[0];
	to_end[0].lanes[0] = lane_power_for(8 * LANE_BYTES + crc_bits);
	to_end[0].lanes[1] = lane_power_for(crc_bits);
	for (int after = 1; after < TAIL_BYTES; after++) {
		for (int lane = 0; lane < 2; lane++) {
			struct lane_power nearer = to_end[after - 1].lanes[lane];

			to_end[after].lanes[lane].first = one_byte_further(nearer.first);
			to_end[after].lanes[lane].second = one_byte_further(nearer.second);
		}
	}
}

static WITH_VPCLMUL inline __m256i load(const void *at)
{
	return _mm256_loadu_si256(at);
}

static WITH_VPCLMUL inline __m256i multiply(__m256i block, const struct block_power *power)
{
	return _mm256_clmulepi64_epi128(block, load(power), 0x00) ^
	       _mm256_clmulepi64_epi128(block, load(power), 0x11);
}

/* The block that ends at @end, with zeros in place of all but its last @bytes. */
static WITH_VPCLMUL inline __m256i load_last(const uint8_t *end, size_t bytes)
{
	static const uint64_t zeros_then_ones[] = {
		0, 0, 0, 0, UINT64_MAX, UINT64_MAX, UINT64_MAX, UINT64_MAX
	};

	return load(end - BLOCK_BYTES) & load((const uint8_t *)zeros_then_ones + bytes);
}

/* The remainder of @sum, each of whose lanes has at most 96 bits. */
static WITH_VPCLMUL inline uint32_t reduce(__m256i sum)
{
	const __m128i barrett = _mm_set_epi64x(FULL_POLYNOMIAL, BARRETT_FACTOR);
	const __m128i first_32_bits = _mm_cvtsi32_si128(-1);
	__m128i value = _mm256_castsi256_si128(sum) ^ _mm256_extracti128_si256(sum, 1);
	__m128i quotient;

	value ^= _mm_clmulepi64_si128(value, _mm_cvtsi64_si128((long long)over_64_bits), 0x00);
	value = _mm_srli_si128(value, 8);
	quotient = _mm_clmulepi64_si128(value & first_32_bits, barrett, 0x00) & first_32_bits;
	value ^= _mm_clmulepi64_si128(quotient, barrett, 0x10);
	return (uint32_t)_mm_extract_epi32(value, 1);
}

/*
 * Takes whole strides from *@at until at most a tail is left. Returns their sum, multiplied up to
 * @end. @first stands for the first block.
 */
static WITH_VPCLMUL inline __m256i fold_strides(__m256i first, const uint8_t **at,
						const uint8_t *end)
{
	__m256i blocks[STRIDE_BYTES / BLOCK_BYTES] = { first };
	__m256i sum = _mm256_setzero_si256();
	const uint8_t *stride = *at;

	for (size_t i = 1; i < RP_COUNT(blocks); i++)
		blocks[i] = load(stride + i * BLOCK_BYTES);
	while (end - stride > TAIL_BYTES) {
		stride += STRIDE_BYTES;
		for (size_t i = 0; i < RP_COUNT(blocks); i++)
			blocks[i] =
				multiply(blocks[i], &over_stride) ^ load(stride + i * BLOCK_BYTES);
	}
	for (size_t i = 0; i < RP_COUNT(blocks); i++) {
		stride += BLOCK_BYTES;
		sum ^= multiply(blocks[i], &to_end[end - stride]);
	}
	*at = stride;
	return sum;
}

static WITH_VPCLMUL uint32_t fold(uint32_t crc, const uint8_t *at, size_t bytes)
{
	const uint8_t *end = at + bytes;
	__m256i first = load(at) ^ _mm256_zextsi128_si256(_mm_cvtsi32_si128((int)~crc));
	__m256i sum;

	if (bytes > TAIL_BYTES) {
		sum = fold_strides(first, &at, end);
	} else {
		at += BLOCK_BYTES;
		sum = multiply(first, &to_end[end - at]);
	}
	for (; end - at >= BLOCK_BYTES; at += BLOCK_BYTES)
		sum ^= multiply(load(at), &to_end[end - at - BLOCK_BYTES]);
	if (at < end)
		sum ^= multiply(load_last(end, (size_t)(end - at)), &to_end[0]);
	return ~reduce(sum);
}

uint32_t rp_crc32(uint32_t crc, const uint8_t *data, size_t bytes)
{
	if (bytes >= BLOCK_BYTES && bytes <= folded_bytes_max)
		return fold(crc, data, bytes);
	return crc32_gzip_refl(crc, data, bytes);
}

#else

uint32_t rp_crc32(uint32_t crc, const uint8_t *data, size_t bytes)
{
	return crc32_gzip_refl(crc, data, bytes);
}

#endif
