/* What an interface and its peers have counted, as evidence. */
#include "base/stop.h"
#include "peer/iface.h"

struct rp_stream_mark rp_stream_mark(struct rp_iface_queue *via)
{
	return (struct rp_stream_mark){
		.rx_dropped = rp_port_drops(via->iface->port).rx,
		.pauses = via->iface->pauses,
		.peer = via->peer->counters,
		.counters = rp_port_read_counters(via->iface->port),
	};
}

void rp_stream_since(struct rp_iface_queue *via, struct rp_stream_mark mark,
		     struct rp_stream_evidence *stream)
{
	struct rp_iface *iface = via->iface;
	struct rp_counters risen = rp_port_read_counters(iface->port);

	rp_counters_subtract(&risen, &mark.counters);
	stream->rx_dropped = rp_port_drops(iface->port).rx - mark.rx_dropped;
	stream->cnps = via->peer->counters.cnps - mark.peer.cnps;
	stream->ce_marks = via->peer->counters.ce_marks - mark.peer.ce_marks;
	stream->pauses = rp_max(iface->pauses - mark.pauses, rp_counters_pauses(&risen));
	rp_list_free(&risen.list.any);
	rp_list_free(&mark.counters.list.any);
}

void rp_iface_queue_gather(struct rp_iface_queue *into, struct rp_iface_queue *from)
{
	into->peer->counters.bad_icrc += from->peer->counters.bad_icrc;
	into->peer->counters.ce_marks += from->peer->counters.ce_marks;
	into->peer->counters.cnps += from->peer->counters.cnps;
	into->queue->stalled |= from->queue->stalled;
	from->peer->counters = (struct rp_heard){ 0 };
}

void rp_peer_collect_evidence(const struct rp_peer *peer, struct rp_evidence *evidence)
{
	evidence->path = peer->path;
	evidence->heard = peer->counters;
}

void rp_iface_collect_evidence(struct rp_iface_queue *via, struct rp_evidence *evidence)
{
	const struct rp_iface *iface = via->iface;
	const struct rp_netdev *link = &iface->port->device.link;

	rp_port_collect_evidence(iface->port, evidence);
	if (via->queue->stalled && !rp_stop_requested())
		evidence->port.stalled = true;
	evidence->port.filters_our_vlan =
		link->index && rp_netdev_filters_vlan(link, iface->path.vlan);
	evidence->path = iface->path;
	if (via->peer)
		rp_peer_collect_evidence(via->peer, evidence);
	evidence->heard.pauses = iface->pauses;
	evidence->interrupted = rp_stop_requested();
}
