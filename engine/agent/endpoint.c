#include "agent/endpoint.h"

#include <net/if.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/epoll.h>

#include "agent/writer.h"
#include "base/random.h"
#include "host/process.h"
#include "host/rdma.h"
#include "peer/cm_client.h"

#define explain(state, ...) snprintf((state)->error, sizeof((state)->error), __VA_ARGS__)

static bool explain_shortage(struct rp_nic_state *state, int error)
{
	explain(state, "Its sockets cannot be opened (%s). Check 'ulimit -n' and the free memory.",
		strerror(error));
	return false;
}

static bool open_device(struct rp_endpoint *end, struct rp_nic_state *state)
{
	int failure;

	end->context = rp_verbs_open(end->nic->device);
	if (!end->context) {
		explain(state,
			"Its RDMA device cannot be opened (%s). Run 'rdmapkt doctor' on that host.",
			strerror(errno));
		return false;
	}
	failure = rp_datagram_qp_open(&end->datagrams, end->context, (uint8_t)end->nic->port);
	if (failure) {
		explain(state, "No UD QP can be made on it (%s). Check 'ulimit -l' on that host.",
			strerror(-failure));
		return false;
	}
	end->qpn = end->datagrams.verbs.qp->qp_num;
	return true;
}

static bool open_receiver(struct rp_endpoint *end, struct rp_nic_state *state)
{
	const struct rp_path to_all = { .sgid = end->nic->address };
	struct rp_roce_receiver *receiver = malloc(sizeof(*receiver));
	struct rp_error unused;
	int failure;

	if (!receiver)
		return explain_shortage(state, ENOMEM);
	failure = rp_roce_receiver_open(receiver, &to_all, end->netdev_index, &unused);
	if (!failure) {
		end->receiver = receiver;
		end->qpn = rp_unused_qpns(1);
		return true;
	}
	free(receiver);
	if (failure == -EMFILE)
		return explain_shortage(state, EMFILE);
	if (failure == -EBUSY)
		explain(state,
			"Another 'rdmapkt fabric', 'monitor' or 'trace' is using its address. "
			"Stop that, or wait until it has ended.");
	else
		explain(state,
			"UDP port 4791 of its address cannot be opened (%s). 'ss -uanp' shows "
			"whether a program has it.",
			strerror(-failure));
	return false;
}

static uint32_t tag_of(const struct rp_endpoint *end, enum rp_source source)
{
	return end->index * RP_SOURCES + source;
}

static bool watch(const struct rp_endpoint *end, int epoll_fd, int fd, enum rp_source source)
{
	struct epoll_event event = { .events = EPOLLIN, .data.u32 = tag_of(end, source) };

	return !epoll_ctl(epoll_fd, EPOLL_CTL_ADD, fd, &event);
}

static bool open_parts(struct rp_endpoint *end, int epoll_fd, uint32_t sockets,
		       struct rp_nic_state *state)
{
	bool has_device = end->nic->device[0];
	int fd;

	end->pool = rp_socket_pool_open_limited(sockets);
	if (!end->pool)
		return explain_shortage(state, errno);
	end->netdev_index = if_nametoindex(end->nic->netdev);
	if (!end->netdev_index || rp_gid_is_zero(&end->nic->address)) {
		explain(state,
			"It has no interface with an address. Run 'rdmapkt doctor' on that host.");
		return false;
	}
	if (has_device && !open_device(end, state))
		return false;
	if (!has_device && !open_receiver(end, state))
		return false;
	end->passes_kernel = !has_device || rp_rdma_has_soft_roce(end->nic->netdev);
	end->drops = rp_endpoint_drops(end);
	fd = has_device ? end->datagrams.verbs.channel->fd : end->receiver->fd;
	if (!watch(end, epoll_fd, fd, RP_SOURCE_DATAGRAMS))
		return explain_shortage(state, errno);
	if (!watch(end, epoll_fd, rp_socket_pool_fd(end->pool), RP_SOURCE_ERRORS))
		return explain_shortage(state, errno);
	return true;
}

struct rp_endpoint *rp_endpoint_open(const struct rp_nic *nic, int epoll_fd, uint32_t sockets,
				     struct rp_nic_state *state)
{
	struct rp_endpoint *end = calloc(1, sizeof(*end));

	if (!end) {
		explain_shortage(state, ENOMEM);
		return NULL;
	}
	end->nic = nic;
	end->index = state->nic;
	end->random = rp_process_entropy();
	end->echo_port = (uint16_t)rp_random(&end->random);
	if (!open_parts(end, epoll_fd, sockets, state)) {
		rp_endpoint_close(end);
		return NULL;
	}
	end->pinger = (struct rp_pinger){ .netdev_index = end->netdev_index,
					  .epoll_fd = epoll_fd,
					  .tag = tag_of(end, RP_SOURCE_PINGS) };
	return end;
}

bool rp_endpoint_is_broken(const struct rp_endpoint *end)
{
	unsigned int index = if_nametoindex(end->nic->netdev);

	/* The look-up needs a descriptor, and its failure says nothing of the interface. */
	if (!index && errno != ENODEV)
		return false;
	return index != end->netdev_index || end->datagrams.has_failed;
}

void rp_endpoint_close(struct rp_endpoint *end)
{
	if (!end)
		return;
	rp_writer_close(end->writer);
	rp_pinger_close(&end->pinger);
	rp_socket_pool_close(end->pool);
	if (end->receiver)
		rp_roce_receiver_close(end->receiver);
	rp_datagram_qp_close(&end->datagrams);
	if (end->context)
		ibv_close_device(end->context);
	rp_list_free(&end->tallies.slots.any);
	free(end->receiver);
	free(end);
}
