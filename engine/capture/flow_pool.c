/*
 * Half of a flow's state stays zero while the flow is healthy. Those halves lie together in pages
 * of their own, and the kernel gives a page memory only when it is first written. So a healthy flow
 * is small, and yet recording a fault needs no allocation that could fail.
 */
#include "capture/flow_pool.h"

#include <sys/mman.h>

#define BLOCK_FLOWS 4096

struct rp_flow_block {
	struct rp_flow_block *older;
	size_t taken;
	struct rp_flow_state states[BLOCK_FLOWS];
	struct {
		struct rp_trouble trouble;
		struct rp_recovery recovery;
	} rarely_written[BLOCK_FLOWS];
};

static bool add_block(struct rp_flow_pool *pool)
{
	struct rp_flow_block *block = mmap(NULL, sizeof(*block), PROT_READ | PROT_WRITE,
					   MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (block == MAP_FAILED)
		return false;
	/* With huge pages, one store would take the memory of thousands of flows. */
	madvise(block, sizeof(*block), MADV_NOHUGEPAGE);
	block->older = pool->newest;
	pool->newest = block;
	return true;
}

struct rp_flow_state *rp_flow_pool_take(struct rp_flow_pool *pool)
{
	struct rp_flow_block *block;
	struct rp_flow_state *s;

	if (!pool->newest || pool->newest->taken == BLOCK_FLOWS) {
		if (!add_block(pool))
			return NULL;
	}
	block = pool->newest;
	s = &block->states[block->taken];
	s->flow.trouble = &block->rarely_written[block->taken].trouble;
	s->recovery = &block->rarely_written[block->taken].recovery;
	block->taken++;
	return s;
}

void rp_flow_pool_free(struct rp_flow_pool *pool)
{
	for (struct rp_flow_block *block = pool->newest, *older; block; block = older) {
		older = block->older;
		munmap(block, sizeof(*block));
	}
	pool->newest = NULL;
}
