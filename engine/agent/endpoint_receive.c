#include "agent/endpoint.h"
#include "base/time.h"
#include "host/counters.h"
#include "peer/channel.h"
#include "wire/icrc.h"

#define ARRIVALS_MAX 65536     /* more than a buffer holds */
#define ECHO_PORTS   4	       /* so that one dead path does not take all echoes */
#define DRAIN_NS     RP_SECOND /* by then, all that was stamped before a step has been taken */

static void send_echo(struct rp_endpoint *end, const struct rp_probe_arrival *arrival)
{
	struct rp_fabric_probe echo = arrival->probe;
	uint32_t port = end->echo_port + (echo.slot + echo.number) % ECHO_PORTS;
	struct rp_path back =
		rp_endpoint_path(end, &arrival->from, (uint16_t)(RP_FIRST_SOURCE_PORT | port));
	uint64_t recently_ns = rp_excess(rp_time_ns(CLOCK_MONOTONIC), DRAIN_NS);
	uint64_t held_ns;

	rp_endpoint_prepare(end, &back);
	held_ns = rp_excess(rp_time_ns(CLOCK_REALTIME), arrival->at_ns);
	if (rp_wall_clock_has_stepped(&end->clock, recently_ns) || held_ns > UINT32_MAX)
		return;
	echo.kind = RP_FABRIC_ECHO;
	echo.held_ns = (uint32_t)held_ns;
	rp_endpoint_send_probe(end, &back, arrival->probe.qpn, echo, RP_FABRIC_PAYLOAD_MIN,
			       echo.number);
}

static void take_arrival(struct rp_endpoint *end, const struct rp_probe_arrival *arrival)
{
	if (arrival->probe.kind == RP_FABRIC_ECHO && arrival->probe.run == end->tallies.run) {
		RP_EACH(job, end->jobs)
			if ((*job)->ops->take_echo)
				(*job)->ops->take_echo(*job, arrival);
		return;
	}
	if (!rp_tallies_count(&end->tallies, arrival))
		return;
	if (rp_tallies_grant_echo(&end->tallies, arrival, rp_time_ns(CLOCK_MONOTONIC)))
		send_echo(end, arrival);
}

/* A QP that has run out of receives drops datagrams, and counts that nowhere. */
static void drain_device(struct rp_endpoint *end)
{
	struct rp_datagram datagram;
	uint32_t count = 0;

	for (; count < ARRIVALS_MAX && rp_datagram_qp_receive(&end->datagrams, &datagram);
	     count++) {
		struct rp_probe_arrival arrival = { .from = datagram.src,
						    .traffic_class = datagram.traffic_class,
						    .hop_limit = datagram.hop_limit };

		if (!end->has_woken_late)
			arrival.at_ns = rp_time_ns(CLOCK_REALTIME);
		if (rp_fabric_probe_read(datagram.payload, datagram.payload_bytes, &arrival.probe))
			take_arrival(end, &arrival);
	}
	if (count + 1 >= end->datagrams.receives)
		end->has_overrun = true;
}

/* It drops what an RDMA device would: a frame for another QP, and a damaged one. */
static void take_datagram(struct rp_endpoint *end, const struct rp_packet *pkt)
{
	struct rp_probe_arrival arrival = { .from = pkt->ip.src,
					    .traffic_class =
						    (uint8_t)(pkt->ip.dscp << 2 | pkt->ip.ecn),
					    .hop_limit = pkt->ip.hop_limit,
					    .at_ns = end->receiver->arrived_ns };

	if (pkt->bth.dqpn != end->qpn || !rp_icrc_valid(end->receiver->frame, pkt))
		return;
	if (rp_fabric_probe_read(pkt->payload, pkt->payload_bytes, &arrival.probe))
		take_arrival(end, &arrival);
}

static void take_packet(struct rp_endpoint *end, const struct rp_packet *pkt)
{
	struct rp_cm_message message;

	if (rp_packet_is_path_probe(pkt)) {
		take_datagram(end, pkt);
		return;
	}
	if (!rp_cm_read(pkt, &message) || message.kind != RP_CM_REJ)
		return;
	RP_EACH(job, end->jobs)
		if ((*job)->ops->take_reject)
			(*job)->ops->take_reject(*job, message.transaction,
						 end->receiver->arrived_ns);
}

static void drain_receiver(struct rp_endpoint *end)
{
	struct rp_packet pkt;

	for (int i = 0; i < ARRIVALS_MAX && rp_roce_receiver_receive(end->receiver, &pkt); i++)
		if (pkt.headers)
			take_packet(end, &pkt);
}

static void drain_datagrams(struct rp_endpoint *end)
{
	if (end->context)
		drain_device(end);
	else
		drain_receiver(end);
}

static void drain_errors(struct rp_endpoint *end)
{
	struct rp_roce_error error;

	for (int i = 0; i < ARRIVALS_MAX && rp_socket_pool_next_error(end->pool, &error); i++)
		RP_EACH(job, end->jobs)
			if ((*job)->ops->take_error)
				(*job)->ops->take_error(*job, &error);
}

static void drain_pings(struct rp_endpoint *end)
{
	uint32_t id;

	for (int i = 0; i < ARRIVALS_MAX && rp_pinger_receive(&end->pinger, &id); i++)
		RP_EACH(job, end->jobs)
			if ((*job)->ops->take_ping_reply)
				(*job)->ops->take_ping_reply(*job, id);
}

void rp_endpoint_take_event(struct rp_endpoint *end, enum rp_source source)
{
	if (source == RP_SOURCE_ERRORS) {
		drain_errors(end);
	} else if (source == RP_SOURCE_PINGS) {
		drain_pings(end);
	} else {
		if (end->context)
			rp_datagram_qp_take_event(&end->datagrams);
		drain_datagrams(end);
	}
}

uint64_t rp_endpoint_drops(const struct rp_endpoint *end)
{
	uint64_t drops = end->receiver ? rp_roce_receiver_drops(end->receiver) : 0;

	if (end->passes_kernel)
		drops += rp_counters_receive_overruns(end->nic->netdev);
	return drops;
}

static bool has_new_drops(struct rp_endpoint *end)
{
	uint64_t before = end->drops;

	end->drops = rp_endpoint_drops(end);
	return end->drops != before || end->datagrams.has_failed;
}

int rp_endpoint_collect(struct rp_endpoint *end, uint32_t round, struct rp_reply *reply)
{
	struct rp_nic_state *state = rp_list_add(&reply->nics);

	if (!state)
		return -ENOMEM;
	drain_datagrams(end);
	state->nic = end->index;
	state->qpn = end->qpn;
	state->has_overrun = has_new_drops(end) || end->has_overrun || end->tallies.lacked_memory;
	end->has_overrun = false;
	return rp_tallies_collect(&end->tallies, round, end->index, reply);
}

struct rp_maybe rp_endpoint_new_rejects(struct rp_endpoint *end)
{
	struct rp_maybe total = rp_device_rejects(end->nic->device, end->nic->port);
	uint64_t before = end->rejects;

	if (!total.set)
		return total;
	end->rejects = total.value;
	return rp_some(rp_excess(total.value, before));
}
