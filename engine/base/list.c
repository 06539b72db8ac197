#include "base/list.h"

#include <stdlib.h>
#include <string.h>

void *rp_list_append(struct rp_list *list, size_t item_bytes)
{
	char *items = list->items;

	/* It is full whenever its length is a power of two. */
	if (!(list->count & (list->count - 1)))
		items = reallocarray(items, rp_max(2 * list->count, 1), item_bytes);
	if (!items)
		return NULL;
	list->items = items;
	return memset(items + list->count++ * item_bytes, 0, item_bytes);
}

void rp_list_free(struct rp_list *list)
{
	free(list->items);
	*list = (struct rp_list){ 0 };
}
