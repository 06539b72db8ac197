/* One WRITE each way between the RDMA engines of two NICs, on an RC QP. */
#pragma once

#include "cluster/orders.h"
#include "host/verbs.h"

struct rp_writer;

/* Makes a QP and its memory. NULL after a failure, which @result then explains. */
struct rp_writer *rp_writer_open(struct ibv_context *context, const struct rp_nic *nic,
				 struct rp_write_result *result);

/* @writer may be NULL. */
void rp_writer_close(struct rp_writer *writer);

void rp_writer_connect(struct rp_writer *writer, const struct rp_write_order *order,
		       uint8_t traffic_class, struct rp_write_result *result);

/* Begins a WRITE of two full packets. */
void rp_writer_start(struct rp_writer *writer);

/* Never waits. True once the WRITE has ended; until then, @result says that it has not. */
bool rp_writer_poll(struct rp_writer *writer, struct rp_write_result *result);
