#include "peer/verbs_cm.h"

#include <poll.h>
#include <unistd.h>

#include "base/stop.h"
#include "host/netdev.h"
#include "host/socket.h"
#include "port/clock.h"

#define CONNECT_NS    (700 * RP_MS)
#define CONNECT_TRIES 6 /* the kernel would wait four seconds before it tried again */
#define CLOSE_NS      (500 * RP_MS)
#define RENEW_NS      (50 * RP_MS) /* the kernel goes on repeating our DREQ after that */

struct answer {
	enum rdma_cm_event_type event;
	int status;
	bool by_rdmapkt;
	struct rp_offer offer;
};

struct rdma_event_channel *rp_verbs_cm_channel(void)
{
	/* The library's own errno for a missing file is "no such device". */
	if (access(RP_RDMA_CM_FILE, R_OK | W_OK))
		return NULL;
	return rdma_create_event_channel();
}

bool rp_verbs_cm_available(void)
{
	struct rdma_event_channel *channel = rp_verbs_cm_channel();

	if (channel)
		rdma_destroy_event_channel(channel);
	return channel;
}

struct rdma_cm_event *rp_verbs_cm_next_event(struct rp_verbs_cm *cm, int wait_ms)
{
	struct pollfd watch = { .fd = cm->channel->fd, .events = POLLIN };
	struct rdma_cm_event *event;

	if (poll(&watch, 1, wait_ms) <= 0 || rdma_get_cm_event(cm->channel, &event))
		return NULL;
	if (event->id == cm->id && event->event == RDMA_CM_EVENT_DISCONNECTED)
		cm->is_disconnected = true;
	return event;
}

/* The next event of @id. Silence comes back as the kernel's own giving up would. */
static struct answer await(struct rp_verbs_cm *cm, struct rdma_cm_id *id, uint64_t ns)
{
	struct answer answer = { .event = RDMA_CM_EVENT_UNREACHABLE };
	uint64_t deadline = rp_now() + ns;
	struct rdma_cm_event *event;

	for (bool ours = false, overdue = false; !ours && !overdue;) {
		overdue = rp_now() >= deadline || (rp_stop_requested() && !cm->connected);
		event = rp_verbs_cm_next_event(cm, overdue ? 0 : 1);
		if (!event)
			continue;
		ours = event->id == id;
		if (ours) {
			answer = (struct answer){ .event = event->event, .status = event->status };
			answer.by_rdmapkt =
				rp_offer_read(event->param.conn.private_data,
					      event->param.conn.private_data_len, &answer.offer);
		}
		rdma_ack_cm_event(event);
	}
	return answer;
}

static int resolution(struct rp_verbs_cm *cm, struct rdma_cm_id *id, enum rdma_cm_event_type wanted)
{
	struct answer answer = await(cm, id, 2 * RP_MS * RP_VERBS_RESOLVE_MS);

	if (answer.event == wanted)
		return 0;
	return answer.status < 0 ? answer.status : -ETIMEDOUT;
}

int rp_verbs_cm_begin(struct rp_verbs_cm *cm, const struct rp_path *path, uint16_t port,
		      struct rdma_cm_id **id)
{
	uint8_t traffic_class = rp_path_traffic_class(path);
	struct sockaddr_storage from, to;

	rp_gid_to_sockaddr(&path->sgid, port ? cm->own_port : 0, cm->netdev_index, &from);
	rp_gid_to_sockaddr(&path->dgid, port, cm->netdev_index, &to);
	*id = NULL;
	if (rdma_create_id(cm->channel, id, NULL, RDMA_PS_TCP))
		return -errno;
	rdma_set_option(*id, RDMA_OPTION_ID, RDMA_OPTION_ID_TOS, &traffic_class,
			sizeof(traffic_class));
	if (rdma_resolve_addr(*id, (struct sockaddr *)&from, (struct sockaddr *)&to,
			      RP_VERBS_RESOLVE_MS))
		return -errno;
	return 0;
}

const char *rp_verbs_cm_fault(int failure)
{
	if (!failure || failure == -ETIMEDOUT || failure == -EHOSTUNREACH)
		return NULL;
	return strerror(-failure);
}

static int await_route(struct rp_verbs_cm *cm, struct rdma_cm_id *id)
{
	int failure = resolution(cm, id, RDMA_CM_EVENT_ADDR_RESOLVED);

	if (failure)
		return failure;
	if (rdma_resolve_route(id, RP_VERBS_RESOLVE_MS))
		return -errno;
	return resolution(cm, id, RDMA_CM_EVENT_ROUTE_RESOLVED);
}

static struct rdma_cm_id *resolve_once(struct rp_verbs_cm *cm, const struct rp_path *path,
				       uint16_t port)
{
	struct rdma_cm_id *id;
	int failure = rp_verbs_cm_begin(cm, path, port, &id);

	if (!failure)
		failure = await_route(cm, id);
	cm->error = rp_verbs_cm_fault(failure);
	if (!failure)
		return id;
	if (id)
		rdma_destroy_id(id);
	return NULL;
}

/* An ID with a route to @port, or NULL. */
static struct rdma_cm_id *resolve(struct rp_verbs_cm *cm, const struct rp_path *path, uint16_t port)
{
	struct rdma_cm_id *id = NULL;

	for (int i = 0; !id && i < RP_VERBS_RESOLVE_TRIES && !rp_stop_requested(); i++)
		id = resolve_once(cm, path, port);
	return id;
}

int rp_verbs_cm_open(struct rp_verbs_cm *cm, const struct rp_end *end, uint32_t memory_bytes,
		     struct rp_error *err)
{
	*cm = (struct rp_verbs_cm){ .channel = rp_verbs_cm_channel(),
				    .netdev_index = if_nametoindex(end->gid->netdev) };
	if (!cm->channel)
		return rp_fail(err, ENODEV, RP_NO_RDMA_CM, strerror(errno));
	cm->context = rp_verbs_open(end->port->device);
	cm->own.port = (uint8_t)end->port->number;
	cm->own.gid_index = (uint8_t)end->gid->index;
	if (!cm->context)
		return rp_fail(err, ENODEV,
			       "%s cannot be opened (%s). Install its verbs provider, which is in "
			       "the package ibverbs-providers.",
			       end->port->device, strerror(errno));
	if (rp_verbs_qp_create(&cm->own, cm->context, memory_bytes, err))
		return -EIO;
	return rp_verbs_qp_create(&cm->spare, cm->context, 0, err);
}

static void disconnect(struct rp_verbs_cm *cm, uint64_t patience_ns)
{
	if (cm->connected && !rdma_disconnect(cm->id) && !cm->is_disconnected)
		await(cm, cm->id, patience_ns);
	if (cm->id)
		rdma_destroy_id(cm->id);
	cm->id = NULL;
	cm->connected = false;
	cm->is_disconnected = false;
}

int rp_verbs_cm_renew(struct rp_verbs_cm *cm)
{
	await(cm, cm->id, 0);
	cm->peer_hung_up = cm->is_disconnected;
	disconnect(cm, RENEW_NS);
	return rp_verbs_qp_renew(&cm->own);
}

void rp_verbs_cm_close(struct rp_verbs_cm *cm)
{
	disconnect(cm, CLOSE_NS);
	rp_verbs_qp_destroy(&cm->own);
	rp_verbs_qp_destroy(&cm->spare);
	if (cm->context)
		ibv_close_device(cm->context);
	if (cm->channel)
		rdma_destroy_event_channel(cm->channel);
	*cm = (struct rp_verbs_cm){ 0 };
}

bool rp_verbs_cm_resolve(struct rp_verbs_cm *cm, const struct rp_path *path)
{
	struct rdma_cm_id *id = resolve(cm, path, 0);

	if (id)
		rdma_destroy_id(id);
	return id;
}

uint64_t rp_verbs_cm_ping(struct rp_verbs_cm *cm, const struct rp_path *path, uint64_t patience_ns)
{
	struct rdma_conn_param request = { .qp_num = cm->spare.qp->qp_num };
	struct rdma_cm_id *id = resolve(cm, path, 0);
	uint64_t start = rp_now(), rtt_ns = 0;

	if (!id)
		return 0;
	if (!rdma_connect(id, &request)) {
		struct answer answer = await(cm, id, patience_ns);

		if (answer.event == RDMA_CM_EVENT_REJECTED)
			rtt_ns = rp_now() - start;
	}
	rdma_destroy_id(id);
	return rtt_ns;
}

static bool establish(struct rp_verbs_cm *cm, const struct answer *answer, struct rp_qp *qp)
{
	struct ibv_qp_attr receive = { .qp_state = IBV_QPS_RTR },
			   send = { .qp_state = IBV_QPS_RTS };
	int unused;

	if (rdma_init_qp_attr(cm->id, &receive, &unused))
		return false;
	if (rdma_init_qp_attr(cm->id, &send, &unused))
		return false;
	if (rdma_establish(cm->id))
		return false;
	cm->own_port = ntohs(rdma_get_src_port(cm->id));
	qp->local_qpn = cm->own.qp->qp_num;
	qp->remote_qpn = receive.dest_qp_num;
	qp->pmtu = rp_pmtu_of_code(receive.path_mtu);
	qp->psn = send.sq_psn;
	qp->rkey = answer->offer.rkey;
	qp->addr = answer->offer.addr;
	return true;
}

bool rp_verbs_cm_connect(struct rp_verbs_cm *cm, uint16_t port, struct rp_qp *qp,
			 struct rp_cm_evidence *evidence)
{
	uint8_t private_data[RP_CM_PRIVATE_BYTES];
	struct rdma_conn_param request = {
		.private_data = private_data,
		.private_data_len = sizeof(private_data),
		.responder_resources = 1,
		.initiator_depth = 1,
		.retry_count = 7,
		.rnr_retry_count = 7,
		.qp_num = cm->own.qp->qp_num,
	};
	struct answer answer = { .event = RDMA_CM_EVENT_UNREACHABLE };

	evidence->port = port;
	evidence->requests = 0;
	evidence->wanted_bytes = cm->own.memory_bytes;
	rp_offer_write(&(struct rp_offer){ .memory_bytes = cm->own.memory_bytes }, private_data);
	while (answer.event == RDMA_CM_EVENT_UNREACHABLE && evidence->requests < CONNECT_TRIES &&
	       !rp_stop_requested()) {
		evidence->requests++;
		if (cm->id)
			rdma_destroy_id(cm->id);
		cm->id = resolve(cm, &qp->path, port);
		if (cm->id && !rdma_connect(cm->id, &request))
			answer = await(cm, cm->id, CONNECT_NS);
	}
	cm->connected = false;
	if (answer.event == RDMA_CM_EVENT_CONNECT_RESPONSE)
		cm->connected = establish(cm, &answer, qp);
	if (cm->connected)
		evidence->outcome = RP_CONNECTION_MADE;
	else if (answer.event == RDMA_CM_EVENT_REJECTED)
		evidence->outcome = RP_CONNECTION_REJECTED;
	else
		evidence->outcome = RP_CONNECTION_UNANSWERED;
	evidence->connected = cm->connected;
	evidence->reason = (uint16_t)answer.status;
	evidence->by_rdmapkt = answer.by_rdmapkt;
	evidence->offer = answer.offer;
	return cm->connected;
}
