/* CM requests through the kernel. Each has an rdma_cm ID, and all share one event channel. */
#include <bsd/sys/queue.h>
#include <stdlib.h>

#include "peer/verbs_cm.h"
#include "peer/wait.h"
#include "probe/backend.h"

#define IN_FLIGHT_MAX 16384
#define POLL_MS	      1

struct request {
	struct rp_probe probe;
	struct rdma_cm_id *id;
	unsigned int resolutions;
	bool has_left;
	TAILQ_ENTRY(request) link;
};

TAILQ_HEAD(request_list, request);

struct verbs_backend {
	struct rp_backend base;
	struct rp_verbs_cm *cm;
	struct request_list resolving, waiting; /* each in the order of its deadlines */
};

static struct request_list *list_of(struct verbs_backend *verbs, const struct request *request)
{
	return request->has_left ? &verbs->waiting : &verbs->resolving;
}

static void discard(struct verbs_backend *verbs, struct request *request)
{
	TAILQ_REMOVE(list_of(verbs, request), request, link);
	if (request->id)
		rdma_destroy_id(request->id);
	free(request);
}

static void finish(struct verbs_backend *verbs, struct request *request, enum rp_probe_state state)
{
	struct rp_probe probe = request->probe;

	discard(verbs, request);
	probe.state = state;
	rp_backend_finish(&verbs->base, &probe);
}

/* @failure is a negative errno. */
static void fail(struct verbs_backend *verbs, struct request *request, int failure)
{
	request->probe.reply.stack_error = rp_verbs_cm_fault(failure);
	finish(verbs, request, RP_PROBE_NOT_SENT);
}

static void resolve_address(struct verbs_backend *verbs, struct request *request)
{
	int failure;

	if (request->id)
		rdma_destroy_id(request->id);
	request->resolutions++;
	request->probe.deadline_ns = rp_now() + 2 * RP_MS * RP_VERBS_RESOLVE_MS;
	TAILQ_REMOVE(&verbs->resolving, request, link);
	TAILQ_INSERT_TAIL(&verbs->resolving, request, link);
	failure = rp_verbs_cm_begin(verbs->cm, &request->probe.path, 0, &request->id);
	if (failure || !request->id)
		fail(verbs, request, failure);
	else
		request->id->context = request;
}

static void resolve_again(struct verbs_backend *verbs, struct request *request, int failure)
{
	if (request->resolutions < RP_VERBS_RESOLVE_TRIES)
		resolve_address(verbs, request);
	else
		fail(verbs, request, failure < 0 ? failure : -ETIMEDOUT);
}

static void send_request(struct verbs_backend *verbs, struct request *request)
{
	struct rdma_conn_param params = { .qp_num = verbs->cm->spare.qp->qp_num };

	request->probe.sent_ns = rp_now();
	if (rdma_connect(request->id, &params)) {
		fail(verbs, request, -errno);
		return;
	}
	TAILQ_REMOVE(&verbs->resolving, request, link);
	TAILQ_INSERT_TAIL(&verbs->waiting, request, link);
	request->has_left = true;
	rp_backend_start(&verbs->base, &request->probe);
}

static void advance(struct verbs_backend *verbs, struct request *request,
		    enum rdma_cm_event_type event, int status)
{
	if (event == RDMA_CM_EVENT_REJECTED) {
		request->probe.rtt_ns = rp_now() - request->probe.sent_ns;
		finish(verbs, request, RP_PROBE_ANSWERED);
	} else if (request->has_left) {
		finish(verbs, request, RP_PROBE_TIMED_OUT);
	} else if (event == RDMA_CM_EVENT_ADDR_RESOLVED) {
		if (rdma_resolve_route(request->id, RP_VERBS_RESOLVE_MS))
			fail(verbs, request, -errno);
	} else if (event == RDMA_CM_EVENT_ROUTE_RESOLVED) {
		send_request(verbs, request);
	} else {
		resolve_again(verbs, request, status);
	}
}

/* False if no event came within @wait_ms. */
static bool take_event(struct verbs_backend *verbs, int wait_ms)
{
	struct rdma_cm_event *event = rp_verbs_cm_next_event(verbs->cm, wait_ms);
	struct rdma_cm_event copy;

	if (!event)
		return false;
	copy = *event;
	rdma_ack_cm_event(event);
	if (copy.id->context)
		advance(verbs, copy.id->context, copy.event, copy.status);
	return true;
}

static struct request *first_overdue(const struct request_list *list, uint64_t until_ns)
{
	struct request *request = TAILQ_FIRST(list);

	if (!request || request->probe.deadline_ns > until_ns)
		return NULL;
	return request;
}

static void poll_events(struct rp_backend *backend)
{
	struct verbs_backend *verbs = (struct verbs_backend *)backend;
	uint64_t until_ns = rp_backend_begin_poll(backend);
	bool has_just_sent = rp_now() < backend->sent_ns + RP_BUSY_WAIT_NS;
	bool has_more = take_event(verbs, has_just_sent ? 0 : POLL_MS);
	struct request *request;

	while (has_more)
		has_more = take_event(verbs, 0);
	request = first_overdue(&verbs->waiting, until_ns);
	if (request)
		finish(verbs, request, RP_PROBE_TIMED_OUT);
	request = first_overdue(&verbs->resolving, until_ns);
	if (request)
		resolve_again(verbs, request, -ETIMEDOUT);
}

/* The kernel finds the MAC anew for each request. */
static int resolve(struct rp_backend *backend, struct rp_peer *peer)
{
	(void)backend;
	(void)peer;
	return 0;
}

static int send_probe(struct rp_backend *backend, const struct rp_probe *probe)
{
	struct verbs_backend *verbs = (struct verbs_backend *)backend;
	struct request *request;

	if (backend->in_flight == IN_FLIGHT_MAX)
		return -EAGAIN;
	request = calloc(1, sizeof(*request));
	if (!request)
		return -EAGAIN;
	request->probe = *probe;
	TAILQ_INSERT_TAIL(&verbs->resolving, request, link);
	backend->in_flight++;
	backend->sent_ns = rp_now();
	resolve_address(verbs, request);
	return 0;
}

static void discard_all(struct verbs_backend *verbs, struct request_list *list)
{
	struct request *request, *next;

	for (request = TAILQ_FIRST(list); request; request = next) {
		next = TAILQ_NEXT(request, link);
		discard(verbs, request);
	}
}

static void close_verbs(struct rp_backend *backend)
{
	struct verbs_backend *verbs = (struct verbs_backend *)backend;

	discard_all(verbs, &verbs->resolving);
	discard_all(verbs, &verbs->waiting);
	free(verbs);
}

struct rp_backend *rp_verbs_backend_open(struct rp_verbs_cm *cm)
{
	static const struct rp_backend_ops ops = {
		.resolve = resolve,
		.send = send_probe,
		.poll = poll_events,
		.close = close_verbs,
	};
	struct verbs_backend *verbs = calloc(1, sizeof(*verbs));

	if (!verbs)
		return NULL;
	verbs->base.ops = &ops;
	verbs->cm = cm;
	TAILQ_INIT(&verbs->resolving);
	TAILQ_INIT(&verbs->waiting);
	return &verbs->base;
}
