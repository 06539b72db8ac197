/*
 * The baseline for lat: the least that a DPDK program can do to time a round trip.
 *
 *   pingpong EAL-ARGS -- client COUNT    prints p50 and p99 in nanoseconds
 *   pingpong EAL-ARGS -- server          sends frames back until it is killed, or for a minute
 */
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include <rte_ethdev.h>

#define BURST	    32
#define FRAME_BYTES 60
#define WARMUP	    5000
#define MARK_AT	    14
#define MARK	    0xa5

static struct rte_mempool *start_port(void)
{
	struct rte_mempool *pool = rte_pktmbuf_pool_create(
		"pool", 8191, 256, 0, RTE_MBUF_DEFAULT_BUF_SIZE, SOCKET_ID_ANY);

	if (!pool || rte_eth_dev_configure(0, 1, 1, &(struct rte_eth_conf){ 0 }) ||
	    rte_eth_rx_queue_setup(0, 0, 2048, 0, NULL, pool) ||
	    rte_eth_tx_queue_setup(0, 0, 2048, 0, NULL) || rte_eth_dev_start(0))
		rte_exit(EXIT_FAILURE, "cannot start the port\n");
	return pool;
}

static void serve(void)
{
	uint64_t end = rte_rdtsc() + 60 * rte_get_tsc_hz();
	struct rte_mbuf *frames[BURST];

	puts("ready");
	fflush(stdout);
	for (unsigned int polls = 1; polls % 4096 || rte_rdtsc() < end; polls++) {
		uint16_t count = rte_eth_rx_burst(0, 0, frames, BURST), sent;

		if (!count)
			continue;
		for (uint16_t i = 0; i < count; i++) {
			struct rte_ether_hdr *header =
				rte_pktmbuf_mtod(frames[i], struct rte_ether_hdr *);
			struct rte_ether_addr source = header->src_addr;

			header->src_addr = header->dst_addr;
			header->dst_addr = source;
		}
		sent = rte_eth_tx_burst(0, 0, frames, count);
		rte_pktmbuf_free_bulk(frames + sent, count - sent);
	}
}

/* In ticks; 0 if the frame does not come back. */
static uint64_t round_trip(struct rte_mempool *pool)
{
	static const uint8_t bytes[FRAME_BYTES] = {
		2, 0, 0, 0, 0, 2, 2, 0, 0, 0, 0, 1, 0, 46, MARK
	};
	struct rte_mbuf *frames[BURST], *probe = rte_pktmbuf_alloc(pool);
	uint64_t start;

	memcpy(rte_pktmbuf_append(probe, sizeof(bytes)), bytes, sizeof(bytes));
	start = rte_rdtsc();
	if (!rte_eth_tx_burst(0, 0, &probe, 1))
		rte_pktmbuf_free(probe);
	for (int polls = 0; polls < 20000000; polls++) {
		uint16_t count = rte_eth_rx_burst(0, 0, frames, BURST);
		uint64_t ticks = count ? rte_rdtsc() - start : 0;
		bool ours = false;

		if (!count)
			continue;
		for (uint16_t i = 0; i < count; i++)
			ours |= *rte_pktmbuf_mtod_offset(frames[i], uint8_t *, MARK_AT) == MARK;
		rte_pktmbuf_free_bulk(frames, count);
		if (ours)
			return ticks;
	}
	return 0;
}

static int ascending(const void *a, const void *b)
{
	uint64_t x = *(const uint64_t *)a, y = *(const uint64_t *)b;

	return (x > y) - (x < y);
}

static void measure(struct rte_mempool *pool, size_t count)
{
	uint64_t *ticks = calloc(WARMUP + count, sizeof(*ticks));
	double ns_per_tick = 1e9 / (double)rte_get_tsc_hz();
	size_t p50 = WARMUP + count / 2, p99 = WARMUP + count * 99 / 100;
	int misses = 0;

	for (size_t i = 0; i < WARMUP + count; i += ticks[i] != 0) {
		ticks[i] = round_trip(pool);
		if (!ticks[i] && ++misses == 20)
			rte_exit(EXIT_FAILURE, "no answer\n");
	}
	qsort(ticks + WARMUP, count, sizeof(*ticks), ascending);
	printf("%f %f\n", (double)ticks[p50] * ns_per_tick, (double)ticks[p99] * ns_per_tick);
	free(ticks);
}

int main(int argc, char **argv)
{
	int used = rte_eal_init(argc, argv);

	if (used < 0 || used + 1 >= argc)
		return EXIT_FAILURE;
	if (used + 2 < argc) {
		measure(start_port(), strtoul(argv[used + 2], NULL, 10));
	} else {
		start_port();
		serve();
	}
	return EXIT_SUCCESS;
}
