#include "peer/cm_client.h"

#include <stdlib.h>

#include "base/stop.h"
#include "host/process.h"

#define AT_ONCE	     16 /* a kernel's QP1 has few receive buffers */
#define OUR_READS    16
#define UNUSED_QPNS  0xc00000u
#define LOCAL_GUID   (UINT64_C(0x02) << 56)
#define GUID_UNIQUES (UINT64_MAX >> 8)

uint64_t rp_cm_own_guid(void)
{
	return LOCAL_GUID | (rp_process_entropy() & GUID_UNIQUES);
}

uint32_t rp_unused_qpns(unsigned int count)
{
	return UNUSED_QPNS + (uint32_t)(rp_process_entropy() % (RP_QPN_MASK - UNUSED_QPNS - count));
}

static void send_due_messages(struct rp_cm_client *client, struct rp_cm *cm)
{
	struct rp_cm_message message;

	while (rp_cm_next(cm, rp_now(), &message))
		rp_iface_send_cm(client->via, &client->via->peer->path, &message);
}

/* The interface calls this from any poll loop, since a lost RTU brings the REP again. */
static void receive(void *context, const struct rp_packet *pkt)
{
	struct rp_cm_client *client = context;
	struct rp_cm_message message;
	uint32_t index;

	if (!rp_cm_read(pkt, &message))
		return;
	if (!rp_gid_equal(&pkt->ip.src, &client->via->peer->path.dgid))
		return;
	index = (uint32_t)message.remote_id - client->first_id;
	if (index >= client->count)
		return;
	if (rp_cm_receive(&client->connections[index], &message, rp_now()))
		send_due_messages(client, &client->connections[index]);
}

/* Until none of those from @first on waits for an answer. An ICMP error ends an attempt to open. */
static void await_answers(struct rp_cm_client *client, unsigned int first, bool opening)
{
	unsigned int end = (unsigned int)rp_min(first + AT_ONCE, client->count);
	uint64_t start_ns = rp_now();

	for (bool waiting = true; waiting; rp_iface_wait(client->via, start_ns)) {
		waiting = false;
		for (unsigned int i = first; i < end; i++) {
			if (opening && client->connections[i].state == RP_CM_CONNECTING &&
			    (rp_stop_requested() || rp_peer_refuses_roce(client->via->peer)))
				rp_cm_close(&client->connections[i]);
			send_due_messages(client, &client->connections[i]);
			waiting |= rp_cm_is_waiting(&client->connections[i]);
		}
	}
}

static void request(struct rp_cm_client *client, unsigned int i, const struct rp_qp *qp,
		    struct rp_cm_params params)
{
	struct rp_cm_message message =
		rp_cm_request(&client->via->peer->path, params.port, qp->pmtu);

	if (i > 0) /* a background load has a class of its own */
		message.traffic_class = rp_path_traffic_class(&qp->path);
	message.transaction = rp_process_entropy();
	message.local_id = client->first_id + i;
	message.guid = rp_cm_own_guid();
	message.qpn = qp->local_qpn;
	message.psn = qp->psn;
	message.reads_in = 1;
	message.reads_out = OUR_READS;
	rp_offer_write(
		&(struct rp_offer){ .memory_bytes = params.memory_bytes, .verbs = params.verbs },
		message.private_data);
	rp_cm_connect(&client->connections[i], &message);
}

static bool take_reply(const struct rp_cm *cm, struct rp_qp *qp, struct rp_cm_evidence *evidence)
{
	evidence->requests = cm->sent;
	evidence->asked_to_wait = cm->asked_to_wait;
	evidence->reason = (uint16_t)cm->theirs.reason;
	evidence->by_rdmapkt =
		rp_offer_read(cm->theirs.private_data, RP_CM_PRIVATE_BYTES, &evidence->offer);
	if (cm->state != RP_CM_CONNECTED) {
		bool rejected = cm->state == RP_CM_REJECTED;

		evidence->outcome = rejected ? RP_CONNECTION_REJECTED : RP_CONNECTION_UNANSWERED;
		return false;
	}
	evidence->outcome = RP_CONNECTION_MADE;
	qp->remote_qpn = (uint32_t)cm->theirs.qpn;
	qp->psn = (uint32_t)cm->theirs.psn; /* to Linux, it is what the REP's sender expects */
	qp->max_reads = (uint32_t)rp_max(cm->theirs.reads_in, 1);
	qp->rkey = evidence->offer.rkey;
	qp->addr = evidence->offer.addr;
	evidence->connected++;
	return true;
}

static bool connect_all(struct rp_cm_client *client, struct rp_cm_params params, struct rp_qp *qps,
			struct rp_cm_evidence *evidence)
{
	client->first_id = (uint32_t)(rp_process_entropy() >> 33) + 1;
	for (unsigned int first = 0; first < client->count; first += AT_ONCE) {
		unsigned int end = (unsigned int)rp_min(first + AT_ONCE, client->count);

		for (unsigned int i = first; i < end; i++)
			request(client, i, &qps[i], params);
		await_answers(client, first, true);
		for (unsigned int i = first; i < end; i++)
			if (!take_reply(&client->connections[i], &qps[i], evidence))
				return false;
	}
	return true;
}

bool rp_cm_client_open(struct rp_cm_client *client, struct rp_iface_queue *via,
		       struct rp_cm_params params, struct rp_connections *connections,
		       struct rp_cm_evidence *evidence)
{
	struct rp_qp *qps = connections->out;

	free(client->connections);
	*client = (struct rp_cm_client){ .via = via };
	client->connections = calloc(connections->count, sizeof(*client->connections));
	if (!client->connections)
		return false;
	client->count = connections->count;
	via->on_cm = receive;
	via->on_cm_context = client;
	evidence->port = params.port;
	evidence->wanted_bytes = params.memory_bytes;
	if (connect_all(client, params, qps, evidence))
		return true;
	if (params.pmtu_is_fixed || evidence->connected || !rp_pmtu_valid(evidence->offer.pmtu) ||
	    evidence->offer.pmtu >= qps->pmtu)
		return false;
	for (unsigned int i = 0; i < client->count; i++)
		qps[i].pmtu = evidence->offer.pmtu;
	return connect_all(client, params, qps, evidence);
}

/* The first QP that had packets gives the class and the time, since a load may have others. */
static void add_arrivals(const struct rp_cm *cm, uint64_t earlier_packets,
			 struct rp_evidence *evidence)
{
	struct rp_arrivals sum = evidence->cm.arrivals, *latest = &evidence->cm.arrivals;
	struct rp_offer offer;

	if (cm->theirs.kind != RP_CM_DREP ||
	    !rp_offer_read(cm->theirs.private_data, RP_CM_PRIVATE_BYTES, &offer))
		return;
	if (offer.arrivals.packets && sum.packets == earlier_packets)
		*latest = offer.arrivals;
	latest->packets = sum.packets + offer.arrivals.packets;
	latest->bad_icrc = sum.bad_icrc + offer.arrivals.bad_icrc;
	latest->ce_marks = sum.ce_marks + offer.arrivals.ce_marks;
	latest->rx_dropped = rp_max(sum.rx_dropped, offer.arrivals.rx_dropped); /* it is one port */
	latest->busy_ms = rp_max(sum.busy_ms, offer.arrivals.busy_ms);
	evidence->stream.peer_rx_dropped = latest->rx_dropped;
	evidence->cm.reported = true;
}

void rp_cm_client_close(struct rp_cm_client *client, struct rp_evidence *evidence)
{
	struct rp_arrivals *arrivals = &evidence->cm.arrivals;
	uint64_t earlier_packets = arrivals->packets;
	bool answers = true;

	for (unsigned int i = 0; i < client->count; i++) {
		evidence->cm.hung_up |= client->connections[i].hung_up;
		rp_cm_close(&client->connections[i]);
	}
	for (unsigned int i = 0; i < client->count; i++) {
		struct rp_cm *cm = &client->connections[i];
		bool closing = cm->state == RP_CM_CLOSING;

		/* Once a peer has let one go unanswered, the rest get a single DREQ each. */
		if (answers && closing)
			await_answers(client, i, false);
		send_due_messages(client, cm);
		if (closing && cm->sent >= cm->tries)
			answers = false;
		add_arrivals(cm, earlier_packets, evidence);
	}
	arrivals->packets = rp_excess(arrivals->packets, client->uncounted_packets);
	arrivals->ce_marks = rp_excess(arrivals->ce_marks, client->uncounted_marks);
	if (client->via)
		client->via->on_cm = NULL;
	free(client->connections);
	*client = (struct rp_cm_client){ 0 };
}
