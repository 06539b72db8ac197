/* The frames of hop probes. The server sends those of the way back. */
#include "peer/cm_client.h"
#include "trace/state.h"
#include "wire/path_probe.h"

static struct rp_path path_to_peer(const struct rp_tracer *tracer, uint16_t flow, bool is_marked)
{
	const struct rp_conditions conditions = { .port[RP_THERE] = flow, .is_marked = is_marked };

	return rp_scope_path(tracer->setup.scope, &conditions);
}

static struct rp_path working_path(const struct rp_tracer *tracer)
{
	const struct rp_conditions *working = &tracer->setup.working;

	return path_to_peer(tracer, working->port[RP_THERE], working->is_marked);
}

/* Its answer would take the way back that works. */
static struct rp_path_probe blank_question(const struct rp_tracer *tracer, uint32_t id)
{
	struct rp_path working = working_path(tracer);

	return (struct rp_path_probe){
		.kind = RP_PATH_QUESTION,
		.run = tracer->run,
		.id = (uint16_t)id,
		.return_port = rp_flow_port(tracer, RP_BACK, tracer->setup.working.port[RP_BACK]),
		.qpn = tracer->setup.channel->own_qpn,
		.traffic_class = rp_path_traffic_class(&working),
	};
}

/* Without a server it goes to a QP that does not exist, in case it reaches the peer. */
static int send_question(const struct rp_tracer *tracer, const struct rp_path *path,
			 const struct rp_path_probe *question, bool is_large)
{
	const struct rp_tracer_setup *setup = &tracer->setup;
	uint32_t payload_bytes = is_large ? setup->pmtu : RP_PATH_PROBE_BYTES;
	uint32_t qpn = setup->server_qpn ? setup->server_qpn : rp_unused_qpns(1);
	uint8_t payload[RP_PMTU_MAX];
	struct rp_packet pkt;

	rp_path_probe_packet(path, qpn, question, payload, payload_bytes, &pkt);
	return setup->channel->ops->send(setup->channel, &pkt);
}

static int send_there(const struct rp_tracer *tracer, uint32_t id)
{
	const struct rp_hop_probe *probe = &tracer->probes[id];
	struct rp_path path = path_to_peer(tracer, probe->flow, probe->form.is_marked);
	struct rp_path_probe question = blank_question(tracer, id);

	path.hop_limit = probe->hop;
	if (tracer->setup.server_qpn || probe->form.is_large)
		return send_question(tracer, &path, &question, probe->form.is_large);
	return rp_channel_send_request(tracer->setup.channel, &path,
				       (uint64_t)tracer->run << 32 | id);
}

static int send_back(const struct rp_tracer *tracer, uint32_t id)
{
	const struct rp_hop_probe *probe = &tracer->probes[id];
	struct rp_path in_its_class = path_to_peer(tracer, 0, probe->form.is_marked);
	struct rp_path_probe question = blank_question(tracer, id);
	struct rp_path path = working_path(tracer);

	question.return_port = rp_flow_port(tracer, RP_BACK, probe->flow);
	question.traffic_class = rp_path_traffic_class(&in_its_class);
	question.hop_limit = probe->hop;
	return send_question(tracer, &path, &question, probe->form.is_large);
}

void rp_ask_server_for_error(struct rp_tracer *tracer)
{
	uint32_t id = RP_HOP_PROBES_MAX | tracer->server_questions++;
	struct rp_path_probe question = blank_question(tracer, id);
	struct rp_path path = working_path(tracer);

	question.kind = RP_PATH_ERROR_QUESTION;
	question.window_first = tracer->next_server_error;
	tracer->server_asked_ns = rp_now();
	send_question(tracer, &path, &question, false);
}

int rp_send_hop_probe(const struct rp_tracer *tracer, uint32_t id)
{
	if (tracer->probes[id].way == RP_THERE)
		return send_there(tracer, id);
	return send_back(tracer, id);
}
