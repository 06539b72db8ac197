#include "serve/verbs_server.h"

#include <poll.h>

#include "host/netdev.h"
#include "host/socket.h"
#include "port/clock.h"

#define RECEIVES 512
#define LOOK_MS	 50

static void tell(const struct rp_verbs_server *server, const struct rp_verbs_client *client,
		 bool over)
{
	server->hosting.tell(
		&(struct rp_visit){ .kind = RP_VISITOR_BY_VERBS, .over = over, .qp = client->qp });
}

static void release(struct rp_verbs_server *server, struct rp_verbs_client *client)
{
	if (client->id->qp)
		rdma_destroy_qp(client->id);
	server->memory_in_use -= client->own.memory_bytes;
	rp_verbs_qp_destroy(&client->own);
	client->id = NULL;
}

static void disconnect(struct rp_verbs_server *server, struct rp_verbs_client *client)
{
	struct rdma_cm_id *id = client->id;

	rdma_disconnect(id);
	tell(server, client, true);
	release(server, client);
	rdma_destroy_id(id);
}

static int post_receive(struct rp_verbs_client *client)
{
	struct ibv_sge buffer = { (uintptr_t)client->own.memory, client->own.memory_bytes,
				  client->own.mr->lkey };
	struct ibv_recv_wr request = { .sg_list = &buffer, .num_sge = 1 }, *bad;

	return ibv_post_recv(client->id->qp, &request, &bad);
}

static void replace_receives(struct rp_verbs_client *client)
{
	struct ibv_wc done;
	struct ibv_cq *cq;
	void *unused;

	if (ibv_get_cq_event(client->own.channel, &cq, &unused))
		return;
	ibv_ack_cq_events(cq, 1);
	ibv_req_notify_cq(cq, 0);
	for (int i = 0; i <= RECEIVES && ibv_poll_cq(cq, 1, &done) > 0; i++)
		if (!done.status)
			post_receive(client);
}

static bool has_memory(const struct rp_verbs_server *server, uint32_t memory_bytes)
{
	return server->memory_in_use + memory_bytes <= RP_SERVED_MEMORY_MAX;
}

/* The NIC does not tell us of WRITEs, so the one that came first gives way, once it is old. */
static struct rp_verbs_client *find_room(struct rp_verbs_server *server, uint32_t memory_bytes)
{
	struct rp_verbs_client *client, *spare = NULL, *oldest = NULL;

	RP_FOR_EACH(client, server->clients) {
		if (!client->id)
			spare = client;
		else if (!oldest || client->since_ns < oldest->since_ns)
			oldest = client;
	}
	if (spare && has_memory(server, memory_bytes))
		return spare;
	if (!oldest || rp_now() - oldest->since_ns < RP_CLIENT_IDLE_NS)
		return NULL;
	disconnect(server, oldest);
	return has_memory(server, memory_bytes) ? oldest : NULL;
}

/* Each has a protection domain of its own, so its key opens no other's buffer. */
static bool accept_into(struct rp_verbs_server *server, struct rp_verbs_client *client,
			const struct rdma_conn_param *request, uint32_t memory_bytes)
{
	uint8_t private_data[RP_CM_PRIVATE_BYTES];
	struct rdma_conn_param reply = { .private_data = private_data,
					 .private_data_len = sizeof(private_data),
					 .responder_resources =
						 (uint8_t)rp_min(request->responder_resources, 16),
					 .rnr_retry_count = 7 };
	struct ibv_qp_init_attr init;
	struct rp_error unused;
	int failure = rp_verbs_qp_prepare(&client->own, client->id->verbs, memory_bytes, RECEIVES,
					  &init, &unused);

	server->memory_in_use += client->own.memory_bytes;
	if (failure)
		return false;
	if (rdma_create_qp(client->id, client->own.pd, &init))
		return false;
	if (ibv_req_notify_cq(client->own.cq, 0))
		return false;
	for (int i = 0; i < RECEIVES; i++)
		post_receive(client);
	client->qp.local_qpn = client->id->qp->qp_num;
	client->qp.remote_qpn = request->qp_num;
	rp_offer_write(&(struct rp_offer){ .memory_bytes = memory_bytes,
					   .rkey = client->own.mr->rkey,
					   .addr = (uintptr_t)client->own.memory },
		       private_data);
	return !rdma_accept(client->id, &reply);
}

/* The kernel's CM takes any path MTU, and leaves it to the QP to fail. */
static uint32_t largest_pmtu(const struct rdma_cm_id *id)
{
	struct ibv_port_attr port = { .active_mtu = IBV_MTU_4096 };

	ibv_query_port(id->verbs, id->port_num, &port);
	return rp_pmtu_of_code(port.active_mtu);
}

static bool admit(struct rp_verbs_server *server, struct rdma_cm_id *id,
		  const struct rdma_conn_param *request)
{
	uint32_t memory_bytes = rp_memory_for(request->private_data, request->private_data_len);
	struct rp_offer limits = { .memory_bytes = server->hosting.memory_bytes };
	struct ibv_qp_attr wanted = { .qp_state = IBV_QPS_RTR };
	uint8_t private_data[RP_CM_PRIVATE_BYTES];
	struct rp_verbs_client *client = NULL;
	int unused;

	rdma_init_qp_attr(id, &wanted, &unused);
	if (rp_pmtu_of_code(wanted.path_mtu) > largest_pmtu(id))
		limits.pmtu = largest_pmtu(id);
	else if (memory_bytes <= rp_max(limits.memory_bytes, RP_PMTU_MAX))
		client = find_room(server, memory_bytes);
	if (client) {
		*client = (struct rp_verbs_client){ .id = id,
						    .since_ns = rp_now(),
						    .qp.pmtu = rp_pmtu_of_code(wanted.path_mtu) };
		rp_gid_from_sockaddr(rdma_get_peer_addr(id), &client->qp.path.dgid);
		if (accept_into(server, client, request, memory_bytes)) {
			server->served++;
			tell(server, client, false);
			return true;
		}
		release(server, client);
	}
	rp_offer_write(&limits, private_data);
	rdma_reject(id, private_data, sizeof(private_data));
	return false;
}

/* A hello asks for no connection. Its answer is a datagram, which can take any path. */
static void answer_hello(struct rp_verbs_server *server, struct rdma_cm_id *id,
			 const struct rdma_conn_param *request)
{
	struct rp_datagram hello = { .payload_bytes = RP_PATH_PROBE_BYTES };

	if (request->private_data && request->private_data_len >= RP_PATH_PROBE_BYTES) {
		memcpy(hello.payload, request->private_data, RP_PATH_PROBE_BYTES);
		rp_gid_from_sockaddr(rdma_get_peer_addr(id), &hello.src);
		rp_gid_from_sockaddr(rdma_get_local_addr(id), &hello.dst);
		server->paths.pmtu = largest_pmtu(id);
		rp_verbs_path_answer(&server->paths, &hello);
	}
	rdma_reject(id, NULL, 0);
}

/* True if the request has become a connection. */
static bool take_request(struct rp_verbs_server *server, const struct rdma_cm_event *event)
{
	if (ntohs(rdma_get_src_port(event->listen_id)) == RP_SERVE_PORT)
		return admit(server, event->id, &event->param.conn);
	answer_hello(server, event->id, &event->param.conn);
	return false;
}

static void take_event(struct rp_verbs_server *server)
{
	struct rp_verbs_client *client;
	struct rdma_cm_event *event;
	enum rdma_cm_event_type type;
	struct rdma_cm_id *id;
	bool refused = false;

	if (rdma_get_cm_event(server->channel, &event))
		return;
	id = event->id;
	type = event->event;
	if (type == RDMA_CM_EVENT_CONNECT_REQUEST)
		refused = !take_request(server, event);
	rdma_ack_cm_event(event);
	if (refused)
		rdma_destroy_id(id);
	if (type == RDMA_CM_EVENT_CONNECT_REQUEST || type == RDMA_CM_EVENT_ESTABLISHED)
		return;
	RP_FOR_EACH(client, server->clients)
		if (client->id == id)
			disconnect(server, client);
}

/* The descriptors that the thread waits for. Those of the clients come first. */
enum watch {
	WATCH_CM = RP_VERBS_CLIENTS,
	WATCH_PROBES,
	WATCH_ERRORS,
	WATCHES,
};

static void fill_watches(const struct rp_verbs_server *server, struct pollfd watches[WATCHES])
{
	for (int i = 0; i < WATCHES; i++)
		watches[i] = (struct pollfd){ .fd = -1, .events = POLLIN };
	for (int i = 0; i < RP_VERBS_CLIENTS; i++)
		if (server->clients[i].id)
			watches[i].fd = server->clients[i].own.channel->fd;
	watches[WATCH_CM].fd = server->channel->fd;
	if (server->paths.own.verbs.qp)
		watches[WATCH_PROBES].fd = server->paths.own.verbs.channel->fd;
	if (server->paths.pool)
		watches[WATCH_ERRORS].fd = rp_socket_pool_fd(server->paths.pool);
}

static void *serve(void *context)
{
	struct rp_verbs_server *server = context;
	struct pollfd watches[WATCHES];

	while (!atomic_load(&server->finished)) {
		rp_verbs_path_answers_take_errors(&server->paths);
		fill_watches(server, watches);
		if (poll(watches, WATCHES, LOOK_MS) <= 0)
			continue;
		if (watches[WATCH_PROBES].revents)
			rp_verbs_path_answer_waiting(&server->paths);
		for (int i = 0; i < RP_VERBS_CLIENTS; i++)
			if (watches[i].revents)
				replace_receives(&server->clients[i]);
		if (watches[WATCH_CM].revents)
			take_event(server);
	}
	return NULL;
}

/* Returns 0 or an errno. */
static int listen_on_port(struct rp_verbs_server *server, const struct rp_served_address *address,
			  uint16_t port)
{
	struct sockaddr_storage name;
	struct rdma_cm_id *id;
	int failure;

	rp_gid_to_sockaddr(&address->gid, port, address->netdev_index, &name);
	if (rdma_create_id(server->channel, &id, NULL, RDMA_PS_TCP))
		return errno;
	failure = rdma_bind_addr(id, (struct sockaddr *)&name);
	if (!failure)
		failure = rdma_listen(id, RP_VERBS_CLIENTS);
	if (failure) {
		failure = errno;
		rdma_destroy_id(id);
		return failure;
	}
	server->listeners[server->listener_count++] = id;
	return 0;
}

/* Likewise. */
static int listen_at(struct rp_verbs_server *server, const struct rp_host_gid *entry)
{
	const struct rp_served_address address = { entry->gid, if_nametoindex(entry->netdev) };
	struct rp_verbs_path_answers *paths = &server->paths;
	int failure;

	for (unsigned int i = 0; i < paths->address_count; i++)
		if (rp_gid_equal(&paths->addresses[i].gid, &entry->gid))
			return 0;
	failure = listen_on_port(server, &address, RP_SERVE_PORT);
	if (failure)
		return failure;
	paths->addresses[paths->address_count++] = address;
	return listen_on_port(server, &address, RP_HELLO_PORT);
}

/* Returns the last errno, or 0. */
static int listen_at_all(struct rp_verbs_server *server, const struct rp_rdma_port *port)
{
	int failure = EADDRNOTAVAIL;
	struct rp_host_gid entry;

	for (unsigned int i = 0; i <= UINT8_MAX && failure != EADDRINUSE; i++) {
		if (server->paths.address_count == RP_VERBS_ADDRESSES)
			break;
		if (rp_rdma_gid(port, i, &entry) && rp_rdma_gid_holder(port, i))
			failure = listen_at(server, &entry);
	}
	return failure;
}

/* The caller may be pinned to a core that it polls on. */
static int start_anywhere(struct rp_verbs_server *server)
{
	int failure = pthread_create(&server->thread, NULL, serve, server);
	cpu_set_t any;

	memset(&any, 0xff, sizeof(any));
	if (!failure)
		pthread_setaffinity_np(server->thread, sizeof(any), &any);
	server->running = !failure;
	return failure;
}

static int refuse_listening(const struct rp_rdma_port *port, int failure, struct rp_error *err)
{
	const char *remedy = "Run 'rdmapkt doctor' to check this host.";

	if (failure == EADDRINUSE)
		remedy = "Stop the other 'rdmapkt serve' first.";
	return rp_fail(err, failure, "The server cannot listen on ports %d and %d of %s (%s). %s",
		       RP_SERVE_PORT, RP_HELLO_PORT, port->device, strerror(failure), remedy);
}

int rp_verbs_server_start(struct rp_verbs_server *server, const struct rp_rdma_port *port,
			  const struct rp_hosting *hosting, struct rp_error *err)
{
	const struct rdma_cm_id *first;
	int failure;

	server->hosting = *hosting;
	server->channel = rp_verbs_cm_channel();
	if (!server->channel)
		return rp_fail(err, ENODEV, RP_NO_RDMA_CM, strerror(errno));
	failure = listen_at_all(server, port);
	if (failure == EADDRINUSE || !server->listener_count)
		return refuse_listening(port, failure, err);
	first = server->listeners[0];
	/* Without this QP, connections still work, and diag tests with those. */
	if (first->verbs)
		rp_datagram_qp_open(&server->paths.own, first->verbs, first->port_num);
	failure = start_anywhere(server);
	if (failure)
		return refuse_listening(port, failure, err);
	return 0;
}

void rp_verbs_server_close(struct rp_verbs_server *server)
{
	struct rp_verbs_client *client;

	atomic_store(&server->finished, true);
	if (server->running)
		pthread_join(server->thread, NULL);
	RP_FOR_EACH(client, server->clients)
		if (client->id)
			disconnect(server, client);
	rp_datagram_qp_close(&server->paths.own);
	rp_socket_pool_close(server->paths.pool);
	while (server->listener_count)
		rdma_destroy_id(server->listeners[--server->listener_count]);
	if (server->channel)
		rdma_destroy_event_channel(server->channel);
}
