/*
 * The parts of the mock ConnectX, which stands in for libibverbs, libmlx5 and all below them.
 *
 * DPDK's driver makes its queues through DevX where it can (devx.c). With the quirk "no-devx" it
 * cannot, and makes them through verbs (mlx5dv.c). Either way they are the rings of rings.c.
 */
#pragma once

#include <infiniband/mlx5dv.h>

#include "card.h"
#include "host/netdev.h"

/* objects.c: what a program has made on the NIC. */

enum card_kind {
	CARD_OTHER,
	CARD_REGION,	  /* struct ibv_mr */
	CARD_UMEM,	  /* the memory of a DevX ring */
	CARD_COMPLETIONS, /* struct card_ring, as are the next two */
	CARD_SENDS,
	CARD_RECEIVES,
	CARD_RECEIVE_TABLE,
};

/* Zeroed. It must be destroyed before the exit, unless @owner is NULL or DPDK's driver. */
void *card_create(const struct ibv_context *owner, enum card_kind kind, size_t bytes);
int card_destroy(void *object);

/* Each object has a number, which is never used again. card_find() may return NULL. */
uint32_t card_number(const void *object);
void *card_find(enum card_kind kind, uint32_t number);

/* Counts memory against RLIMIT_MEMLOCK. Over the limit, it destroys @object and sets errno. */
bool card_pin(void *object, size_t bytes);

/* verbs.c */

struct card_cq {
	union {
		struct ibv_cq cq;
		struct ibv_cq_ex extended;
	};
	struct card_ring *ring; /* NULL unless it is the driver's */
};

struct card_qp {
	struct ibv_qp qp;
	struct card_ring *sends;    /* NULL unless the driver sends through it */
	struct card_ring *receives; /* NULL unless rules can steer to it */
};

struct ibv_context *card_open_for_driver(struct ibv_device *device);
void card_count_out_of_buffer(const char *device, unsigned int frames);

/* driver.c: the one function that DPDK's driver has probed. */

struct card_function {
	struct ibv_context *context;
	struct rp_netdev netdev;
	bool devx, roce;
	bool probing; /* until the port is started */
	int wire;
};

extern struct card_function card_function;

/* True once, for the ibv_open_device() with which the driver follows a refusal of DevX. */
bool card_driver_is_opening(void);

/* rings.c */

struct card_ring {
	uint8_t *entries;
	uint32_t size, entry_bytes;
	__be32 *doorbells; /* the record: how far the program has come */
	uint32_t done;	   /* how far the NIC has come */
	struct card_ring *completions;
	bool ready;
};

void card_ring_set_ready(struct card_ring *ring, bool ready);
void card_ring_destroy(struct card_ring *ring);

/* Sends what the doorbell records announce. Any thread may call it. */
void card_transmit(void);

/* Takes in the frames that have arrived, under the present rules. For one thread at a time. */
void card_deliver(void);
uint32_t card_frames_without_buffer(void);

/* mlx5dv.c. These return NULL with errno set. */
struct card_ring *card_make_completions(uint32_t least);
struct card_ring *card_make_sends(const struct ibv_qp_init_attr *attributes);
void card_free_ring(struct card_ring *ring);
void card_offer_work_queues(struct verbs_context *verbs);

/* devx.c */
struct card_ring *card_receives_of_tir(const struct mlx5dv_devx_obj *tir);

/* clock.c */
void card_clock_describe(struct ibv_device_attr_ex *attributes);
void card_clock_start(void);

/* What the clock showed when @pkt, of @bytes, was on the wire. */
uint64_t card_clock_stamp(const struct rp_packet *pkt, uint32_t bytes, struct card_arrival arrival);

/* sniffer.c */
void card_offer_sniffer(struct verbs_context *verbs);

/* steering.c. False if the frame stays with the kernel; *@receives is NULL if it is dropped. */
bool card_steer(const struct rp_packet *pkt, struct card_ring **receives);
