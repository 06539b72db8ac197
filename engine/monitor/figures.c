#include "monitor/figures.h"

const uint64_t rp_rtt_bounds_ns[RP_RTT_BOUNDS] = {
	5 * RP_US, 10 * RP_US, 20 * RP_US, 50 * RP_US, 100 * RP_US, 200 * RP_US, 500 * RP_US,
	1 * RP_MS, 2 * RP_MS,  5 * RP_MS,  10 * RP_MS, 20 * RP_MS,  50 * RP_MS,	 200 * RP_MS,
};

static bool copy_items(struct rp_list *copy, const struct rp_list *list, size_t item_bytes)
{
	*copy = (struct rp_list){ 0 };
	for (size_t i = 0; i < list->count; i++) {
		void *item = rp_list_append(copy, item_bytes);

		if (!item)
			return false;
		memcpy(item, (const char *)list->items + i * item_bytes, item_bytes);
	}
	return true;
}

#define COPY(to, from) copy_items(&(to).any, &(from).any, sizeof(*(from).at))

bool rp_figures_copy(struct rp_figures *copy, const struct rp_figures *figures)
{
	bool has_memory = true;

	*copy = *figures;
	has_memory &= COPY(copy->nics, figures->nics);
	has_memory &= COPY(copy->links, figures->links);
	has_memory &= COPY(copy->open_findings, figures->open_findings);
	if (!has_memory)
		rp_figures_free(copy);
	return has_memory;
}

void rp_figures_free(struct rp_figures *figures)
{
	rp_list_free(&figures->nics.any);
	rp_list_free(&figures->links.any);
	rp_list_free(&figures->open_findings.any);
	*figures = (struct rp_figures){ 0 };
}
