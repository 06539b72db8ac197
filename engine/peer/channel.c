#include "peer/channel.h"

#include "host/process.h"
#include "peer/cm_client.h"
#include "wire/path_probe.h"

void rp_channel_add_user(struct rp_channel *channel, struct rp_channel_user *user)
{
	user->next = channel->users;
	channel->users = user;
}

void rp_channel_remove_user(struct rp_channel *channel, const struct rp_channel_user *user)
{
	struct rp_channel_user **link = &channel->users;

	while (*link && *link != user)
		link = &(*link)->next;
	if (*link)
		*link = user->next;
}

void rp_channel_make_request(const struct rp_path *path, uint64_t transaction,
			     uint8_t mad[RP_MAD_BYTES], struct rp_packet *pkt)
{
	struct rp_cm_message request = rp_cm_request(path, 0, RP_PMTU_MIN);

	request.transaction = transaction;
	request.local_id = (uint32_t)(transaction >> 32) + (uint32_t)transaction;
	request.guid = rp_cm_own_guid();
	request.qpn = rp_unused_qpns(1);
	rp_cm_packet(path, &request, mad, pkt);
	pkt->bth.psn = (uint16_t)transaction;
}

int rp_channel_send_request(struct rp_channel *channel, const struct rp_path *path,
			    uint64_t transaction)
{
	uint8_t mad[RP_MAD_BYTES];
	struct rp_packet pkt;

	rp_channel_make_request(path, transaction, mad, &pkt);
	return channel->ops->send(channel, &pkt);
}

void rp_channel_take_datagram(const struct rp_channel *channel, const void *payload, uint32_t bytes,
			      uint8_t traffic_class)
{
	for (const struct rp_channel_user *user = channel->users; user; user = user->next)
		if (user->take_datagram)
			user->take_datagram(user->context, payload, bytes, traffic_class);
}

void rp_channel_take_packet(const struct rp_channel *channel, const struct rp_packet *pkt)
{
	struct rp_cm_message message;

	if (rp_packet_is_path_probe(pkt)) {
		rp_channel_take_datagram(channel, pkt->payload, pkt->payload_bytes,
					 (uint8_t)(pkt->ip.dscp << 2 | pkt->ip.ecn));
		return;
	}
	if (!rp_cm_read(pkt, &message) || message.kind != RP_CM_REJ)
		return;
	for (const struct rp_channel_user *user = channel->users; user; user = user->next)
		if (user->take_reject)
			user->take_reject(user->context, message.transaction);
}

void rp_channel_take_error(const struct rp_channel *channel, const struct rp_roce_error *error)
{
	for (const struct rp_channel_user *user = channel->users; user; user = user->next)
		if (user->take_error)
			user->take_error(user->context, error);
}
