/* The NIC's data path: it reads work queue entries (WQEs), and writes completions (CQEs). */
#include <endian.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

#include "connectx.h"

#define SEND_RINGS_MAX 64
#define FRAMES_A_TURN  8192
#define SLOW_SEND_US   2000

/* A send WQE is made of segments: one for control, one for Ethernet, and then the data. */
#define SEGMENT_BYTES	   16
#define SEGMENTS_MASK	   0x3f
#define FIRST_DATA_AT	   (2 * SEGMENT_BYTES)
#define OPCODE_MANY_FRAMES 0x29 /* enhanced multi-packet write: each data segment is a frame */
#define INLINE_HEADER_AT   (SEGMENT_BYTES + offsetof(struct mlx5_wqe_eth_seg, inline_hdr_start))
#define COMPLETION_ID_MASK 0xffffff

struct frame {
	uint32_t bytes;
	uint8_t data[CARD_FRAME_ROOM];
};

static struct card_ring *send_rings[SEND_RINGS_MAX];
static pthread_mutex_t sending = PTHREAD_MUTEX_INITIALIZER;
static uint32_t without_buffer;

static void replace_send_ring(const struct card_ring *old, struct card_ring *new)
{
	for (size_t i = 0; i < SEND_RINGS_MAX; i++) {
		if (send_rings[i] == old) {
			send_rings[i] = new;
			return;
		}
	}
	abort();
}

void card_ring_set_ready(struct card_ring *ring, bool ready)
{
	bool sends = card_find(CARD_SENDS, card_number(ring));

	if (sends && ready && !ring->ready)
		replace_send_ring(NULL, ring);
	if (sends && !ready && ring->ready)
		replace_send_ring(ring, NULL);
	ring->ready = ready;
}

void card_ring_destroy(struct card_ring *ring)
{
	card_ring_set_ready(ring, false);
	card_destroy(ring);
}

static uint32_t read_doorbell(const struct card_ring *ring, unsigned int which)
{
	return be32toh(__atomic_load_n(&ring->doorbells[which], __ATOMIC_ACQUIRE));
}

static uint8_t *next_entry(const struct card_ring *ring)
{
	return ring->entries + (size_t)(ring->done % ring->size) * ring->entry_bytes;
}

/* The owner bit flips with each lap, and tells the driver that the entry is new. */
static void complete(const struct card_ring *work, uint8_t opcode, uint32_t bytes)
{
	struct card_ring *ring = work->completions;
	struct mlx5_cqe64 *entry = (struct mlx5_cqe64 *)(next_entry(ring) + ring->entry_bytes) - 1;
	uint32_t unread = (ring->done - read_doorbell(ring, 0)) & COMPLETION_ID_MASK;
	uint8_t owner = ring->done / ring->size % 2;

	if (unread >= ring->size)
		card_log("violation completion-queue-overrun");
	memset(entry, 0, offsetof(struct mlx5_cqe64, op_own));
	entry->byte_cnt = htobe32(bytes);
	entry->wqe_counter = htobe16((uint16_t)work->done);
	__atomic_store_n(&entry->op_own, (uint8_t)(opcode << 4 | owner), __ATOMIC_RELEASE);
	ring->done++;
}

/* The memory that a data segment points at, or NULL if its key does not cover that. */
static uint8_t *registered(const struct mlx5_wqe_data_seg *segment)
{
	const struct ibv_mr *region = card_find(CARD_REGION, be32toh(segment->lkey));
	uint64_t offset = be64toh(segment->addr) - (region ? (uintptr_t)region->addr : 0);

	if (region && offset < region->length &&
	    be32toh(segment->byte_count) <= region->length - offset)
		return (uint8_t *)region->addr + offset;
	card_log("violation memory-not-registered");
	return NULL;
}

static bool fits_the_port(uint32_t frame_bytes)
{
	return frame_bytes <= card_function.netdev.mtu + RP_ETH_BYTES + RP_VLAN_BYTES;
}

static void append(struct frame *frame, const uint8_t *data, uint32_t bytes)
{
	if (bytes > sizeof(frame->data) - frame->bytes)
		abort();
	if (!data)
		return;
	memcpy(frame->data + frame->bytes, data, bytes);
	frame->bytes += bytes;
}

static void emit(struct frame *frame)
{
	if (card_has_quirk("slow-to-send"))
		usleep(SLOW_SEND_US);
	if (fits_the_port(frame->bytes))
		send(card_function.wire, frame->data, frame->bytes, 0);
	else
		card_log("violation frame-above-mtu");
	frame->bytes = 0;
}

static size_t whole_segments(size_t bytes)
{
	return (bytes + SEGMENT_BYTES - 1) / SEGMENT_BYTES * SEGMENT_BYTES;
}

/* A segment holds its data or points at it. Returns how much of the WQE it takes. */
static size_t append_segment(struct frame *frame, const uint8_t *at)
{
	const struct mlx5_wqe_data_seg *segment = (const void *)at;
	uint32_t bytes = be32toh(segment->byte_count);

	if (!(bytes & MLX5_INLINE_SEG)) {
		append(frame, registered(segment), bytes);
		return SEGMENT_BYTES;
	}
	bytes -= MLX5_INLINE_SEG;
	append(frame, at + sizeof(segment->byte_count), bytes);
	return whole_segments(sizeof(segment->byte_count) + bytes);
}

static void send_frames(const uint8_t *wqe, size_t wqe_bytes, uint8_t opcode)
{
	const struct mlx5_wqe_eth_seg *ethernet = (const void *)(wqe + SEGMENT_BYTES);
	uint16_t header_bytes = be16toh(ethernet->inline_hdr_sz);
	size_t at = whole_segments(INLINE_HEADER_AT + header_bytes);
	static struct frame frame;

	append(&frame, wqe + INLINE_HEADER_AT, header_bytes);
	while (at < wqe_bytes) {
		at += append_segment(&frame, wqe + at);
		if (opcode == OPCODE_MANY_FRAMES)
			emit(&frame);
	}
	if (opcode == MLX5_OPCODE_SEND)
		emit(&frame);
}

/* A WQE takes one entry or several, and may wrap around the end of the ring. */
static void send_next(struct card_ring *ring)
{
	const struct mlx5_wqe_ctrl_seg *control = (const void *)next_entry(ring);
	uint32_t first_word = be32toh(control->opmod_idx_opcode);
	uint32_t second_word = be32toh(control->qpn_ds);
	uint32_t bytes = (second_word & SEGMENTS_MASK) * SEGMENT_BYTES;
	uint32_t entries = (bytes + MLX5_SEND_WQE_BB - 1) / MLX5_SEND_WQE_BB;
	_Alignas(MLX5_SEND_WQE_BB) uint8_t wqe[(SEGMENTS_MASK + 1) * SEGMENT_BYTES] = { 0 };
	uint8_t opcode = (uint8_t)first_word;
	struct card_ring cursor = *ring;

	if ((uint16_t)(first_word >> 8) != (uint16_t)ring->done ||
	    second_word >> 8 != card_number(ring) || bytes <= FIRST_DATA_AT ||
	    (opcode != MLX5_OPCODE_SEND && opcode != OPCODE_MANY_FRAMES)) {
		card_log("violation malformed-wqe");
		card_ring_set_ready(ring, false);
		return;
	}
	for (size_t i = 0; i < entries; i++, cursor.done++)
		memcpy(wqe + i * MLX5_SEND_WQE_BB, next_entry(&cursor), MLX5_SEND_WQE_BB);
	send_frames(wqe, bytes, opcode);
	if (control->fm_ce_se & MLX5_WQE_CTRL_CQ_UPDATE)
		complete(ring, MLX5_CQE_REQ, 0);
	ring->done += entries;
}

/* The doorbell records of work queues count in 16 bits. */
static bool has_work(const struct card_ring *ring, unsigned int doorbell)
{
	return ring->ready && (uint16_t)read_doorbell(ring, doorbell) != (uint16_t)ring->done;
}

void card_transmit(void)
{
	pthread_mutex_lock(&sending);
	for (size_t i = 0; i < SEND_RINGS_MAX; i++) {
		struct card_ring *ring = send_rings[i];

		for (uint32_t n = 0; ring && n < ring->size && has_work(ring, MLX5_SND_DBR); n++)
			send_next(ring);
	}
	pthread_mutex_unlock(&sending);
}

static void store(struct card_ring *ring, const uint8_t *frame, uint32_t bytes)
{
	const struct mlx5_wqe_data_seg *segment = (const void *)next_entry(ring);
	uint8_t *buffer;

	if (!has_work(ring, MLX5_RCV_DBR)) {
		without_buffer++;
		return;
	}
	buffer = registered(segment);
	if (!buffer)
		return;
	if (bytes > be32toh(segment->byte_count)) {
		card_log("violation buffer-below-mtu");
		return;
	}
	memcpy(buffer, frame, bytes);
	complete(ring, MLX5_CQE_RESP_SEND, bytes);
	ring->done++;
}

static void take_in(const uint8_t *frame, uint32_t bytes)
{
	struct card_ring *ring = NULL;
	struct rp_packet pkt;

	rp_frame_parse(frame, bytes, &pkt);
	if (!fits_the_port(bytes) || (card_function.roce && rp_packet_has(&pkt, RP_BTH)))
		return;
	if (card_steer(&pkt, &ring) && ring)
		store(ring, frame, bytes);
}

void card_deliver(void)
{
	uint32_t dropped_before = without_buffer;
	uint8_t frame[CARD_FRAME_ROOM];
	struct card_arrival arrival;

	for (unsigned int i = 0; i < FRAMES_A_TURN; i++) {
		uint32_t bytes = card_receive(card_function.wire, frame, sizeof(frame), &arrival);

		if (!bytes)
			break;
		if (!arrival.outgoing)
			take_in(frame, bytes);
	}
	/* A DevX queue has a counter of its own. The others share the kernel's. */
	if (!card_function.devx && without_buffer != dropped_before)
		card_count_out_of_buffer(card_function.context->device->name,
					 without_buffer - dropped_before);
}

uint32_t card_frames_without_buffer(void)
{
	return without_buffer;
}
