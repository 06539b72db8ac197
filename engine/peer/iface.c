#include "peer/iface.h"

#include "base/stop.h"
#include "peer/wait.h"
#include "port/queue.h"
#include "wire/build.h"
#include "wire/icrc.h"

#define DRAIN_BURSTS_MAX 64 /* on a busy port, the ring is never empty */

/* ARP and ND in our name must not move the kernel's address to another MAC. */
static struct rp_path neighbour_path(const struct rp_iface *iface)
{
	struct rp_path path = iface->path;

	path.src_mac = iface->address_mac;
	return path;
}

static bool is_on_our_vlan(const struct rp_iface *iface, const struct rp_packet *pkt)
{
	if (!rp_packet_has(pkt, RP_VLAN))
		return iface->path.vlan == 0;
	return iface->path.vlan == pkt->vlan.id;
}

bool rp_iface_has_address(const struct rp_iface *iface, const struct rp_gid *ip)
{
	if (rp_gid_equal(ip, &iface->path.sgid))
		return true;
	for (unsigned int i = 0; i < iface->alias_count; i++)
		if (rp_gid_equal(ip, &iface->aliases[i]))
			return true;
	return false;
}

static struct rp_peer *find_peer(struct rp_iface_queue *via, const struct rp_gid *gid)
{
	if (via->peer && rp_gid_equal(gid, &via->peer->path.dgid))
		return via->peer;
	if (via->queue->index != 0)
		return NULL;
	return rp_peers_find(&via->iface->peers, gid);
}

static void answer_echo(struct rp_iface_queue *via, const struct rp_packet *pkt)
{
	const struct rp_iface *iface = via->iface;
	uint32_t longest_bytes = iface->port->mtu + rp_path_ethernet_bytes(&iface->path);
	struct rp_packet reply;

	if (!rp_iface_is_for_us(iface, pkt) || !rp_gid_equal(&pkt->ip.dst, &iface->path.sgid))
		return;
	rp_icmp_echo_answer(pkt, &reply);
	if (rp_frame_bytes(&reply) <= longest_bytes)
		rp_queue_send_packet(via->queue, &reply);
}

/* An error about another source port may not hold for the path in use, unless it gives an MTU. */
static void credit_icmp_error(struct rp_iface_queue *via, const struct rp_packet *pkt)
{
	struct rp_packet quoted = { 0 };
	struct rp_icmp_error error;
	struct rp_peer *peer;

	if (!rp_icmp_error_parse(pkt, &error, &quoted) || quoted.udp.dport != RP_ROCE_UDP_PORT)
		return;
	peer = find_peer(via, &quoted.ip.dst);
	if (!peer)
		return;
	peer->counters.icmp_on_any_path = error;
	if (quoted.udp.sport == peer->path.sport ||
	    (error.reason == RP_ICMP_TOO_BIG && !rp_peer_refuses_roce(peer)))
		peer->counters.icmp = error;
}

static void handle_non_roce(struct rp_iface_queue *via, const struct rp_packet *pkt)
{
	struct rp_iface *iface = via->iface;
	struct rp_path path = neighbour_path(iface);
	struct rp_neighbour neighbour;
	struct rp_packet reply;

	if (rp_packet_has(pkt, RP_CONTROL)) {
		iface->pauses++;
		return;
	}
	if (!is_on_our_vlan(iface, pkt))
		return;
	if (iface->answers_neighbours && rp_neighbour_answer(&path, pkt, &reply))
		rp_queue_send_packet(via->queue, &reply);
	else if (rp_neighbour_learn(pkt, &neighbour))
		rp_neighbours_learn(&iface->neighbours, &neighbour, rp_now());
	else if (iface->answers_echoes && rp_icmp_is_echo(pkt))
		answer_echo(via, pkt);
	else if (!iface->is_tracing)
		credit_icmp_error(via, pkt);
}

static void credit_bad_icrc(struct rp_iface_queue *via, const struct rp_packet *pkt)
{
	struct rp_peer *peer = find_peer(via, &pkt->ip.src);

	if (peer)
		peer->counters.bad_icrc++;
}

static void credit_congestion(struct rp_iface_queue *via, const struct rp_packet *pkt)
{
	struct rp_peer *peer = find_peer(via, &pkt->ip.src);

	if (!peer) /* a switch may send CNPs from an address of its own */
		peer = via->peer;
	if (!peer)
		return;
	if (pkt->ip.ecn == RP_ECN_CE)
		peer->counters.ce_marks++;
	if (pkt->bth.opcode == RP_CNP)
		peer->counters.cnps++;
}

bool rp_iface_sort(struct rp_iface_queue *via, const uint8_t *frame, const struct rp_packet *pkt)
{
	const struct rp_iface *iface = via->iface;

	if (!rp_packet_has(pkt, RP_BTH)) {
		if (pkt->headers & (RP_BIT(RP_ARP) | RP_BIT(RP_ICMP) | RP_BIT(RP_CONTROL)))
			handle_non_roce(via, pkt);
		return false;
	}
	if (!rp_iface_is_for_us(iface, pkt) || !rp_iface_has_address(iface, &pkt->ip.dst) ||
	    !is_on_our_vlan(iface, pkt))
		return false;
	if (rp_unlikely(!rp_icrc_valid(frame, pkt))) {
		credit_bad_icrc(via, pkt);
		return false;
	}
	if (rp_unlikely(pkt->ip.ecn == RP_ECN_CE || pkt->bth.opcode == RP_CNP))
		credit_congestion(via, pkt);
	if (rp_unlikely(pkt->bth.dqpn == RP_CM_QPN) && via->on_cm)
		via->on_cm(via->on_cm_context, pkt);
	return true;
}

void rp_iface_add_receiver(struct rp_iface *iface, struct rp_receiver *receiver)
{
	receiver->next = iface->receivers;
	iface->receivers = receiver;
}

void rp_iface_remove_receiver(struct rp_iface *iface, const struct rp_receiver *receiver)
{
	struct rp_receiver **link = &iface->receivers;

	while (*link && *link != receiver)
		link = &(*link)->next;
	if (*link)
		*link = receiver->next;
}

static void send_question(struct rp_iface_queue *via, const struct rp_gid *ip)
{
	struct rp_path path = neighbour_path(via->iface);
	struct rp_packet question;

	rp_neighbour_question(&path, ip, &question);
	rp_queue_send_packet(via->queue, &question);
}

static void send_due_questions(struct rp_iface_queue *via, uint64_t now_ns)
{
	struct rp_neighbour_table *neighbours = &via->iface->neighbours;
	const struct rp_neighbour_entry *entry = rp_neighbours_next_question(neighbours, now_ns);

	while (entry) {
		send_question(via, &entry->ip);
		entry = rp_neighbours_next_question(neighbours, now_ns);
	}
}

static void deliver(struct rp_iface_queue *via, struct rp_arrival *arrival)
{
	if (rp_frame_parse(arrival->frame, arrival->bytes, &arrival->pkt))
		arrival->pkt.headers = 0;
	arrival->is_roce = rp_iface_sort(via, arrival->frame, &arrival->pkt);
	for (struct rp_receiver *receiver = via->iface->receivers; receiver;
	     receiver = receiver->next)
		receiver->take(receiver->context, arrival);
}

unsigned int rp_iface_poll(struct rp_iface_queue *via)
{
	uint64_t before_ns = rp_now();
	struct rp_arrival arrival;
	struct rp_burst burst;
	unsigned int count = rp_queue_receive(via->queue, &burst);

	arrival.ns = rp_now();
	for (unsigned int i = 0; i < count; i++) {
		arrival.frame = rp_burst_frame(&burst, i);
		arrival.bytes = rp_burst_bytes(&burst, i);
		deliver(via, &arrival);
	}
	rp_burst_free(&burst);
	if (via->iface->neighbours.asking_count)
		send_due_questions(via, before_ns);
	return count;
}

void rp_iface_wait(struct rp_iface_queue *via, uint64_t waiting_since_ns)
{
	if (rp_iface_poll(via) == 0)
		rp_wait_pause(waiting_since_ns);
}

void rp_iface_drain(struct rp_iface_queue *via)
{
	unsigned int bursts = 0;

	while (bursts < DRAIN_BURSTS_MAX && rp_iface_poll(via) > 0)
		bursts++;
	if (bursts == 0)
		rp_wait_pause(0);
}

struct rp_neighbour_evidence rp_iface_ask(struct rp_iface_queue *via, const struct rp_gid *ip,
					  uint64_t patience_ns)
{
	struct rp_neighbour_entry *entry = rp_neighbours_get(&via->iface->neighbours, ip);
	uint64_t start_ns = rp_now();

	if (!entry)
		return (struct rp_neighbour_evidence){ .ip = *ip };
	rp_neighbours_ask(&via->iface->neighbours, entry, patience_ns, start_ns);
	while (entry->is_asking && !rp_stop_requested())
		rp_iface_wait(via, start_ns);
	return rp_neighbour_evidence(entry);
}

void rp_iface_send_cm(struct rp_iface_queue *via, const struct rp_path *path,
		      const struct rp_cm_message *message)
{
	uint8_t mad[RP_MAD_BYTES];
	struct rp_packet pkt;

	rp_cm_packet(path, message, mad, &pkt);
	rp_queue_send_packet(via->queue, &pkt);
}
