/* The reports, orders and replies as bytes. docs/protocol.md has the format. */
#pragma once

#include "cluster/orders.h"

#define RP_MESSAGE_VERSION 2

/* The caller frees the data. It is NULL without memory. */
struct rp_bytes {
	uint8_t *data;
	size_t count;
};

/* These tidy the texts of the message, and fail for a number that is out of its range. */
struct rp_bytes rp_report_encode(struct rp_task_report *report);
struct rp_bytes rp_order_encode(struct rp_order *order);
struct rp_bytes rp_reply_encode(struct rp_reply *reply);

/*
 * False unless the bytes are one whole message of that kind and of our version, with every number
 * in its range. Its texts are made valid UTF-8 without control characters. Free it in any case.
 */
bool rp_report_decode(const uint8_t *data, size_t bytes, struct rp_task_report *report);
bool rp_order_decode(const uint8_t *data, size_t bytes, struct rp_order *order);
bool rp_reply_decode(const uint8_t *data, size_t bytes, struct rp_reply *reply);
