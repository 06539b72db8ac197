/* An array that grows. All zeros is an empty one. */
#pragma once

#include "base/util.h"

struct rp_list {
	void *items;
	size_t count;
};

#define RP_LIST(type)                                                                              \
	union {                                                                                    \
		struct {                                                                           \
			type *at; /* NOLINT(bugprone-macro-parentheses) */                         \
			size_t count;                                                              \
		};                                                                                 \
		struct rp_list any;                                                                \
	}

/* Appends an item of zeros and returns it, or NULL without memory. Earlier items may move. */
void *rp_list_append(struct rp_list *list, size_t item_bytes);
#define rp_list_add(list) rp_list_append(&(list)->any, sizeof(*(list)->at))

void rp_list_free(struct rp_list *list);

/* Declares @item, and points it at each in turn. */
/* NOLINTBEGIN(bugprone-macro-parentheses) */
#define RP_EACH(item, list)                                                                        \
	for (__typeof__(*(list).at) *item = (list).at; item && item < (list).at + (list).count;    \
	     item++)
/* NOLINTEND(bugprone-macro-parentheses) */
