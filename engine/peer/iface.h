/*
 * Our side of one port: its addresses, its neighbours and its peers. A loop that waits calls
 * rp_iface_poll(). A burst loop receives by itself, and passes each frame to rp_iface_sort().
 */
#pragma once

#include "peer/peers.h"
#include "port/burst.h"
#include "port/clock.h"
#include "wire/parse.h"

#define RP_IFACE_ALIASES 16

struct rp_arrival {
	const uint8_t *frame;
	uint32_t bytes;
	uint64_t ns;
	struct rp_packet pkt; /* without headers if the frame is malformed */
	bool is_roce;	      /* intact, and to our address */
};

/* Something that waits for frames. rp_iface_poll() shows it every one. */
struct rp_receiver {
	void (*take)(void *context, const struct rp_arrival *arrival);
	void *context;
	struct rp_receiver *next; /* private */
};

struct rp_iface {
	struct rp_port *port;
	struct rp_path path; /* our addresses, VLAN and class, from which each peer's path starts */
	const char *sgid_origin; /* in words for the user; NULL if we have no IP address */

	/* What our IP address resolves to: the kernel's MAC, if that address is the kernel's. */
	struct rp_mac address_mac;
	bool answers_neighbours, answers_echoes; /* the kernel will not do it for us */

	/* The kernel's other addresses on the port, at which we receive too. */
	struct rp_gid aliases[RP_IFACE_ALIASES];
	unsigned int alias_count;

	/* Only the thread of the first queue uses the rest. */
	struct rp_neighbour_table neighbours;
	struct rp_peer_table peers;
	struct rp_receiver *receivers;
	uint64_t pauses;
	bool is_tracing; /* so ICMP errors are meant, and say nothing about a peer */
};

/* One thread's queue of an interface, and the peer that it works with. */
struct rp_iface_queue {
	struct rp_iface *iface;
	struct rp_queue *queue;
	struct rp_peer *peer; /* it need not be in the table; NULL if there is none, or many */

	/* If set, it gets what comes for QP1, in a burst loop too. */
	void (*on_cm)(void *context, const struct rp_packet *pkt);
	void *on_cm_context;
};

static inline struct rp_iface_queue rp_iface_queue(struct rp_iface *iface, unsigned int index,
						   struct rp_peer *peer)
{
	return (struct rp_iface_queue){ .iface = iface,
					.queue = &iface->port->queues[index],
					.peer = peer };
}

static inline bool rp_iface_is_for_us(const struct rp_iface *iface, const struct rp_packet *pkt)
{
	return rp_mac_equal(&pkt->eth.dst, &iface->path.src_mac) ||
	       rp_mac_equal(&pkt->eth.dst, &iface->address_mac);
}

bool rp_iface_has_address(const struct rp_iface *iface, const struct rp_gid *ip);

/*
 * Takes a frame and its parse. Returns true for intact RoCE to our address, which the caller must
 * handle. It answers ARP and ND, and credits ICMP errors, marks and damage to their peer.
 */
bool rp_iface_sort(struct rp_iface_queue *via, const uint8_t *frame, const struct rp_packet *pkt);

/* If the frame belongs to another queue's loop than ours, passes it there and returns true. */
static inline bool rp_iface_hand_over(struct rp_iface_queue *via, uint32_t owner,
				      struct rp_burst *burst, unsigned int i)
{
	const struct rp_queue *queue = via->queue;

	if (queue->count == 1 || queue->index != 0 || owner % queue->count == 0)
		return false;
	rp_queue_hand_over(&via->iface->port->queues[owner % queue->count], burst, i);
	return true;
}

/* Adds to @into what another thread's queue has counted. That thread must have finished. */
void rp_iface_queue_gather(struct rp_iface_queue *into, struct rp_iface_queue *from);

void rp_iface_add_receiver(struct rp_iface *iface, struct rp_receiver *receiver);
void rp_iface_remove_receiver(struct rp_iface *iface, const struct rp_receiver *receiver);

/* Handles one burst, and sends the ARP and ND questions that are due. Returns the number of frames.
 */
unsigned int rp_iface_poll(struct rp_iface_queue *via);

/* The same within a wait, which pauses if nothing has come. */
void rp_iface_wait(struct rp_iface_queue *via, uint64_t waiting_since_ns);

/* Handles all that is waiting, and pauses if that is nothing. */
void rp_iface_drain(struct rp_iface_queue *via);

/* Asks who has @ip, for up to @patience_ns. */
struct rp_neighbour_evidence rp_iface_ask(struct rp_iface_queue *via, const struct rp_gid *ip,
					  uint64_t patience_ns);

void rp_iface_send_cm(struct rp_iface_queue *via, const struct rp_path *path,
		      const struct rp_cm_message *message);

/* What our port dropped and what else came in, from a mark until now. Use each mark once. */
struct rp_stream_mark {
	uint64_t rx_dropped, pauses;
	struct rp_heard peer;
	struct rp_counters counters;
};

struct rp_stream_mark rp_stream_mark(struct rp_iface_queue *via);
void rp_stream_since(struct rp_iface_queue *via, struct rp_stream_mark mark,
		     struct rp_stream_evidence *stream);

/* Adds what has been seen of the port, and of the peer if there is one. */
void rp_iface_collect_evidence(struct rp_iface_queue *via, struct rp_evidence *evidence);
void rp_peer_collect_evidence(const struct rp_peer *peer, struct rp_evidence *evidence);
