#include "serve/listener.h"

#include "host/process.h"
#include "peer/cm_client.h"

#define OUR_READS	16
#define CROWDED_IDLE_NS (5 * RP_SECOND) /* when there is no room, so long a silence is enough */

static void send_due_messages(struct rp_clients *clients, unsigned int index, uint64_t now_ns)
{
	struct rp_client *client = &clients->of[index];
	struct rp_cm_message message;

	/* Data shows that our REP arrived, whatever became of the RTU. */
	if (client->cm.state == RP_CM_ACCEPTING && rp_client_packets(client))
		client->cm.state = RP_CM_CONNECTED;
	if (client->kind == RP_VISITOR_BY_CM && rp_cm_has_ended(&client->cm))
		rp_clients_remove(clients, index);
	while (rp_cm_next(&client->cm, now_ns, &message)) {
		if (message.kind == RP_CM_DREP)
			rp_offer_write(&(struct rp_offer){ .arrivals = client->arrivals },
				       message.private_data);
		rp_iface_send_cm(clients->via, &client->cm_path, &message);
	}
}

static void disconnect_idle(struct rp_clients *clients, uint64_t now_ns, uint64_t idle_ns)
{
	for (unsigned int i = 0; i < RP_CLIENTS_MAX; i++) {
		bool present = clients->of[i].kind == RP_VISITOR_BY_CM;

		/* The DREQ is repeated for as long as nobody needs the slot. */
		if (!present && !rp_cm_is_waiting(&clients->of[i].cm))
			continue;
		if (present && rp_clients_idle_ns(clients, i, now_ns) >= idle_ns) {
			rp_cm_close(&clients->of[i].cm);
			rp_clients_remove(clients, i);
		}
		send_due_messages(clients, i, now_ns);
	}
}

static struct rp_qp qp_for(const struct rp_iface_queue *via, const struct rp_path *back,
			   const struct rp_cm_message *request)
{
	struct rp_qp qp = {
		.path = *back,
		.remote_qpn = (uint32_t)request->qpn,
		.pmtu = rp_cm_pmtu(request),
		.psn = (uint32_t)request->psn,
		.max_reads = OUR_READS,
	};

	qp.path.dscp = (uint8_t)(request->traffic_class >> 2);
	qp.path.ecn = via->iface->path.ecn;
	qp.path.flow_label = (uint32_t)request->flow_label;
	return qp;
}

/* Returns the reason to reject it, and in @limits what we could do; or 0 once it is accepted. */
static enum rp_cm_reason admit(struct rp_clients *clients, const struct rp_path *back,
			       const struct rp_cm_message *request, struct rp_offer *limits)
{
	struct rp_offer offer = { .memory_bytes = rp_memory_for(request->private_data,
								RP_CM_PRIVATE_BYTES) };
	struct rp_cm_message reply = rp_cm_answer(request, RP_CM_REP);
	uint32_t fits = rp_path_pmtu_within(back, clients->via->iface->port->mtu);
	struct rp_qp qp = qp_for(clients->via, back, request);
	struct rp_offer params;
	int index;

	*limits = (struct rp_offer){ .memory_bytes = clients->hosting.memory_bytes };
	if (request->transport)
		return RP_REJ_BAD_TRANSPORT;
	if (!rp_pmtu_valid(qp.pmtu) || qp.pmtu > fits) {
		limits->pmtu = fits;
		return RP_REJ_BAD_MTU;
	}
	if (offer.memory_bytes > rp_max(limits->memory_bytes, RP_PMTU_MAX))
		return RP_REJ_CONSUMER;
	index = rp_clients_add(clients, RP_VISITOR_BY_CM, &qp, offer.memory_bytes);
	if (index < 0) {
		disconnect_idle(clients, rp_now(), CROWDED_IDLE_NS);
		index = rp_clients_add(clients, RP_VISITOR_BY_CM, &qp, offer.memory_bytes);
	}
	if (index < 0)
		return RP_REJ_NO_RESOURCES;
	rp_offer_read(request->private_data, RP_CM_PRIVATE_BYTES, &params);
	offer.verbs = params.verbs & RP_SERVED_VERBS;
	if (!offer.verbs)
		offer.verbs = RP_SERVED_VERBS;
	clients->responders[index].denied_verbs = RP_SERVED_VERBS & ~offer.verbs;
	reply.local_id = (uint32_t)rp_process_entropy() | 1;
	reply.guid = rp_cm_own_guid();
	reply.qpn = qp.local_qpn;
	reply.psn = qp.psn; /* their own, so it does not matter whose first PSN they take it for */
	reply.reads_in = rp_min(request->reads_out, OUR_READS);
	reply.rnr_retries = 7;
	offer.rkey = qp.rkey;
	offer.addr = qp.addr;
	rp_offer_write(&offer, reply.private_data);
	clients->of[index].cm_path = *back;
	rp_cm_accept(&clients->of[index].cm, request, &reply);
	send_due_messages(clients, (unsigned int)index, rp_now());
	return 0;
}

static bool take_for_client(struct rp_clients *clients, const struct rp_path *back,
			    const struct rp_cm_message *message)
{
	for (unsigned int i = 0; i < RP_CLIENTS_MAX; i++) {
		struct rp_client *client = &clients->of[i];

		if (client->cm.state == RP_CM_IDLE ||
		    !rp_gid_equal(&client->cm_path.dgid, &back->dgid))
			continue;
		if (rp_cm_receive(&client->cm, message, rp_now())) {
			client->cm_path = *back;
			send_due_messages(clients, i, rp_now());
			return true;
		}
	}
	return false;
}

void rp_listener_take(struct rp_iface_queue *via, struct rp_clients *clients,
		      const struct rp_packet *pkt)
{
	struct rp_cm_message message, answer;
	struct rp_path back = rp_path_back(pkt);
	struct rp_offer limits;

	back.hop_limit = via->iface->path.hop_limit;
	if (!rp_cm_read(pkt, &message))
		return;
	if (clients && take_for_client(clients, &back, &message))
		return;
	if (!rp_cm_turn_away(&message, &answer))
		return;
	if (clients && message.kind == RP_CM_REQ && rp_cm_is_for_port(&message, RP_SERVE_PORT)) {
		answer.reason = admit(clients, &back, &message, &limits);
		if (!answer.reason)
			return;
		rp_offer_write(&limits, answer.private_data);
	}
	rp_iface_send_cm(via, &back, &answer);
}

void rp_listener_tick(struct rp_clients *clients, uint64_t now_ns)
{
	disconnect_idle(clients, now_ns, RP_CLIENT_IDLE_NS);
}

bool rp_listener_close(struct rp_clients *clients)
{
	bool waiting = false;

	for (unsigned int i = 0; i < RP_CLIENTS_MAX; i++) {
		if (clients->of[i].kind != RP_VISITOR_BY_CM)
			continue;
		rp_cm_close(&clients->of[i].cm);
		send_due_messages(clients, i, rp_now());
		waiting |= rp_cm_is_waiting(&clients->of[i].cm);
	}
	return waiting;
}
