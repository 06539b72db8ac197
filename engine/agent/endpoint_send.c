#include "agent/endpoint.h"
#include "base/time.h"
#include "host/netdev.h"
#include "peer/channel.h"

#define LINK_CHECK_NS (100 * RP_MS)

struct rp_path rp_endpoint_path(const struct rp_endpoint *end, const struct rp_gid *peer,
				uint16_t sport)
{
	struct rp_path path = { .sgid = end->nic->address,
				.dgid = *peer,
				.dscp = end->traffic_class >> 2,
				.ecn = end->traffic_class & RP_ECN_CE,
				.hop_limit = RP_HOP_LIMIT };

	rp_path_set_port(&path, sport);
	return path;
}

void rp_endpoint_prepare(struct rp_endpoint *end, const struct rp_path *path)
{
	struct rp_packet pkt = { 0 };

	rp_path_bth(path, RP_UD | RP_SEND_ONLY, &pkt);
	rp_socket_pool_prepare(end->pool, &pkt, end->netdev_index);
}

static bool has_link(struct rp_endpoint *end)
{
	uint64_t now_ns = rp_time_ns(CLOCK_MONOTONIC);

	if (now_ns >= end->link_checked_ns + LINK_CHECK_NS) {
		end->has_link = rp_netdev_has_link(end->netdev_index);
		end->link_checked_ns = now_ns;
	}
	return end->has_link;
}

/* An interface that goes down loses its IPv6 address, and its queue refuses frames. */
static int own_failure(struct rp_endpoint *end, int failure)
{
	bool may_be_link = failure == -EADDRNOTAVAIL || failure == -EINVAL || failure == -ENODEV ||
			   failure == -ENOBUFS;

	if (rp_roce_socket_path_is_down(failure))
		return 0;
	if (may_be_link && !has_link(end))
		return 0;
	return failure;
}

static int send_packet(struct rp_endpoint *end, struct rp_packet *pkt)
{
	return own_failure(end, rp_socket_pool_send(end->pool, pkt, end->netdev_index));
}

static uint32_t possible_payload(uint32_t bytes)
{
	return (uint32_t)rp_min(rp_max(bytes, RP_FABRIC_PAYLOAD_MIN), RP_PMTU_MAX);
}

int rp_endpoint_send_probe(struct rp_endpoint *end, const struct rp_path *path, uint32_t dqpn,
			   struct rp_fabric_probe probe, uint32_t payload_bytes, uint16_t psn)
{
	uint8_t payload[RP_PMTU_MAX];
	struct rp_packet pkt;

	probe.run = end->tallies.run;
	probe.qpn = end->qpn;
	rp_fabric_probe_packet(path, dqpn, &probe, payload, possible_payload(payload_bytes), &pkt);
	pkt.bth.psn = psn;
	return send_packet(end, &pkt);
}

int rp_endpoint_send_request(struct rp_endpoint *end, const struct rp_path *path,
			     uint64_t transaction)
{
	uint8_t mad[RP_MAD_BYTES];
	struct rp_packet pkt;

	rp_channel_make_request(path, transaction, mad, &pkt);
	return send_packet(end, &pkt);
}

int rp_endpoint_send_ping(struct rp_endpoint *end, const struct rp_gid *peer, uint32_t id,
			  uint32_t payload_bytes)
{
	struct rp_path path = rp_endpoint_path(end, peer, 0);
	uint32_t frame_bytes = rp_path_probe_frame_bytes(&path, possible_payload(payload_bytes));

	return own_failure(end, rp_pinger_send(&end->pinger, peer, id, frame_bytes));
}

void rp_endpoint_keep_pace(struct rp_endpoint *end)
{
	rp_pace_advance(&end->pace, rp_time_ns(CLOCK_MONOTONIC));
	end->paced_frames++;
}
