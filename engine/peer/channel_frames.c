/* The channel of our own frames. */
#include <stdlib.h>

#include "peer/channel.h"

struct frames_channel {
	struct rp_channel base;
	struct rp_iface_queue *via;
	struct rp_receiver receiver;
};

static struct frames_channel *frames_of(struct rp_channel *channel)
{
	return (struct frames_channel *)channel;
}

static void take_frame(void *context, const struct rp_arrival *arrival)
{
	const struct frames_channel *frames = context;
	struct rp_roce_error error;

	if (arrival->is_roce)
		rp_channel_take_packet(&frames->base, &arrival->pkt);
	else if (frames->via->iface->is_tracing && rp_roce_error_parse(&arrival->pkt, &error))
		rp_channel_take_error(&frames->base, &error);
}

static int send_frame(struct rp_channel *channel, struct rp_packet *pkt)
{
	rp_queue_send_packet(frames_of(channel)->via->queue, pkt);
	return 0;
}

static void poll_frames(struct rp_channel *channel)
{
	rp_iface_drain(frames_of(channel)->via);
}

static void hear_errors(struct rp_channel *channel, bool is_on)
{
	frames_of(channel)->via->iface->is_tracing = is_on;
}

static void close_channel(struct rp_channel *channel)
{
	struct frames_channel *frames = frames_of(channel);

	rp_iface_remove_receiver(frames->via->iface, &frames->receiver);
	free(frames);
}

struct rp_channel *rp_frames_channel_open(struct rp_iface_queue *via, uint32_t own_qpn)
{
	static const struct rp_channel_ops ops = {
		.send = send_frame,
		.poll = poll_frames,
		.hear_errors = hear_errors,
		.close = close_channel,
	};
	struct frames_channel *frames = calloc(1, sizeof(*frames));

	if (!frames)
		return NULL;
	frames->base = (struct rp_channel){ .ops = &ops, .own_qpn = own_qpn };
	frames->via = via;
	frames->receiver = (struct rp_receiver){ .take = take_frame, .context = frames };
	rp_iface_add_receiver(via->iface, &frames->receiver);
	return &frames->base;
}
