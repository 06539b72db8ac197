#include "serve/loopback.h"

#include <stdlib.h>

#include "port/eal.h"

#define FAR_QPN	  0x11
#define FAR_RKEY  0x1234
#define FAR_ADDR  0x10000000
#define FAR_READS 16

int rp_loopback_open(struct rp_loopback *loopback, const struct rp_device *device, bool shares_core,
		     const struct rp_faults *faults, struct rp_error *err)
{
	const struct rp_port_config config = { .shares_core = shares_core };

	loopback->ep = (struct rp_endpoint){
		.port = &loopback->port,
		.queue = loopback->port.queues,
		.answers_neighbours = true,
	};
	rp_server_init(&loopback->server, &loopback->ep, faults);
	return rp_port_open(&loopback->port, device, &config, err);
}

static struct rp_path reversed(const struct rp_path *path)
{
	struct rp_path back = *path;

	back.src_mac = path->dst_mac;
	back.dst_mac = path->src_mac;
	back.sgid = path->dgid;
	back.dgid = path->sgid;
	return back;
}

void rp_loopback_face(struct rp_loopback *loopback, const struct rp_path *near)
{
	loopback->ep.path = reversed(near);
	loopback->ep.address_mac = near->dst_mac;
}

int rp_loopback_connect(struct rp_loopback *loopback, struct rp_qp *qp, uint32_t memory_bytes,
			struct rp_error *err)
{
	struct rp_qp far;

	loopback->memory = calloc(1, rp_max(memory_bytes, RP_PMTU_MAX));
	if (!loopback->memory)
		return rp_fail(err, ENOMEM, "no memory for a message of %u bytes; use a smaller -s",
			       memory_bytes);
	qp->remote_qpn = FAR_QPN;
	qp->rkey = FAR_RKEY;
	qp->addr = FAR_ADDR;
	qp->max_reads = FAR_READS;

	far = *qp;
	far.path = reversed(&qp->path);
	far.path.sport = rp_roce_source_port(qp->path.flow_label, qp->local_qpn, qp->remote_qpn);
	far.local_qpn = qp->remote_qpn;
	far.remote_qpn = qp->local_qpn;
	rp_responder_init(&loopback->responder, &far, loopback->memory,
			  rp_max(memory_bytes, RP_PMTU_MAX));
	loopback->responder.refusal = loopback->server.faults.nak;
	loopback->server.responders = &loopback->responder;
	loopback->server.responder_count = 1;
	return 0;
}

/* It outlasts a stop request, so that the client can still ask what arrived. */
static int serve(void *context)
{
	struct rp_loopback *loopback = context;

	while (!atomic_load_explicit(&loopback->finished, memory_order_relaxed))
		rp_server_poll(&loopback->server);
	return 0;
}

void rp_loopback_start(struct rp_loopback *loopback, unsigned int core_index)
{
	loopback->core_index = core_index;
	rp_eal_launch(core_index, serve, loopback);
}

void rp_loopback_close(struct rp_loopback *loopback)
{
	atomic_store(&loopback->finished, true);
	if (loopback->core_index)
		rp_eal_join(loopback->core_index);
	rp_port_close(&loopback->port);
	free(loopback->memory);
}
