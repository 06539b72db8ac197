/*
 * The channel of the kernel's UDP sockets. The answers go to port 4791. If an RDMA device has
 * that, datagrams come to a UD QP and REJs can only be counted. Otherwise we listen there.
 */
#include <stdlib.h>

#include "host/roce_receiver.h"
#include "host/socket_pool.h"
#include "host/sysfs.h"
#include "peer/channel.h"
#include "peer/cm_client.h"
#include "peer/datagram_qp.h"
#include "peer/wait.h"

#define ARRIVALS_PER_POLL 1024

struct socket_channel {
	struct rp_channel base;
	struct rp_socket_end end;
	struct rp_roce_socket socket;
	struct rp_socket_pool *pool; /* takes the place of that while errors are heard */
	struct rp_datagram_qp datagrams;
	struct rp_roce_receiver receiver;
};

static struct socket_channel *sockets_of(struct rp_channel *channel)
{
	return (struct socket_channel *)channel;
}

static int send_datagram(struct rp_channel *channel, struct rp_packet *pkt)
{
	struct socket_channel *sockets = sockets_of(channel);

	if (sockets->pool)
		return rp_socket_pool_send(sockets->pool, pkt, sockets->end.netdev_index);
	return rp_roce_socket_send(&sockets->socket, pkt, sockets->end.netdev_index);
}

static bool take_error(struct socket_channel *sockets)
{
	struct rp_roce_error error;

	if (!sockets->pool || !rp_socket_pool_next_error(sockets->pool, &error))
		return false;
	rp_channel_take_error(&sockets->base, &error);
	return true;
}

static bool take_from_device(struct socket_channel *sockets)
{
	struct rp_datagram datagram;

	if (!sockets->datagrams.verbs.qp || !rp_datagram_qp_receive(&sockets->datagrams, &datagram))
		return false;
	rp_channel_take_datagram(&sockets->base, datagram.payload, datagram.payload_bytes,
				 datagram.traffic_class);
	return true;
}

static bool take_from_receiver(struct socket_channel *sockets)
{
	struct rp_packet pkt;

	if (sockets->end.context || !rp_roce_receiver_receive(&sockets->receiver, &pkt))
		return false;
	if (pkt.headers)
		rp_channel_take_packet(&sockets->base, &pkt);
	return true;
}

static void poll_sockets(struct rp_channel *channel)
{
	struct socket_channel *sockets = sockets_of(channel);
	unsigned int count = 0;

	rp_roce_socket_close(&sockets->socket);
	while (count < ARRIVALS_PER_POLL &&
	       (take_error(sockets) || take_from_device(sockets) || take_from_receiver(sockets)))
		count++;
	if (!count)
		rp_wait_pause(0);
}

static void hear_errors(struct rp_channel *channel, bool is_on)
{
	struct socket_channel *sockets = sockets_of(channel);

	rp_roce_socket_close(&sockets->socket);
	rp_socket_pool_close(sockets->pool);
	sockets->pool = NULL;
	if (is_on)
		sockets->pool = rp_socket_pool_open(channel->sends_ipv6_checksum);
}

struct rp_maybe rp_device_rejects(const char *device, uint32_t port)
{
	return rp_sysfs_number("/sys/class/infiniband/%s/ports/%u/cm_rx_msgs/rej", device, port);
}

static uint64_t count_rejects(struct rp_channel *channel)
{
	const struct rp_rdma_port *port = &sockets_of(channel)->end.port;

	return rp_device_rejects(port->device, port->number).value;
}

static uint64_t count_drops(struct rp_channel *channel)
{
	return rp_roce_receiver_drops(&sockets_of(channel)->receiver);
}

static void close_channel(struct rp_channel *channel)
{
	struct socket_channel *sockets = sockets_of(channel);

	hear_errors(channel, false);
	rp_datagram_qp_close(&sockets->datagrams);
	if (!sockets->end.context)
		rp_roce_receiver_close(&sockets->receiver);
	free(sockets);
}

static void receive_by_device(struct socket_channel *sockets)
{
	static const struct rp_channel_ops ops = {
		.send = send_datagram,
		.poll = poll_sockets,
		.hear_errors = hear_errors,
		.close = close_channel,
		.count_rejects = count_rejects,
	};
	const struct rp_socket_end *end = &sockets->end;

	sockets->base.ops = &ops;
	if (!rp_datagram_qp_open(&sockets->datagrams, end->context, (uint8_t)end->port.number))
		sockets->base.own_qpn = sockets->datagrams.verbs.qp->qp_num;
}

static int receive_by_receiver(struct socket_channel *sockets, struct rp_error *err)
{
	static const struct rp_channel_ops ops = {
		.send = send_datagram,
		.poll = poll_sockets,
		.hear_errors = hear_errors,
		.close = close_channel,
		.count_drops = count_drops,
	};
	const struct rp_socket_end *end = &sockets->end;

	sockets->base.ops = &ops;
	sockets->base.own_qpn = rp_unused_qpns(1);
	return rp_roce_receiver_open(&sockets->receiver, &end->path, end->netdev_index, err);
}

struct rp_channel *rp_socket_channel_open(const struct rp_socket_end *end, struct rp_error *err)
{
	struct socket_channel *sockets = calloc(1, sizeof(*sockets));

	if (!sockets) {
		rp_error_set(err, "There is not enough memory. Free some, and run this again.");
		return NULL;
	}
	sockets->end = *end;
	if (end->context) {
		receive_by_device(sockets);
	} else if (receive_by_receiver(sockets, err)) {
		free(sockets);
		return NULL;
	}
	return &sockets->base;
}
