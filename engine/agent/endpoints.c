#include "agent/endpoints.h"

#include <fcntl.h>
#include <sys/resource.h>
#include <unistd.h>

#define SPARE_DESCRIPTORS     32
#define DESCRIPTORS_PER_NIC   8 /* beside its sockets for sending */
#define DESCRIPTORS_WANTED    65536
#define SENDING_SOCKETS_LEAST 4

/* Descriptors are given out from 0 up, so the first free one tells how many are in use. */
static uint32_t sockets_for_each(int epoll_fd, size_t nics)
{
	int first_free = fcntl(epoll_fd, F_DUPFD_CLOEXEC, 0);
	struct rlimit limit = { 0 };
	uint64_t share;

	if (first_free >= 0)
		close(first_free);
	else
		first_free = DESCRIPTORS_WANTED;
	getrlimit(RLIMIT_NOFILE, &limit);
	limit.rlim_cur = rp_max(limit.rlim_cur, rp_min(limit.rlim_max, DESCRIPTORS_WANTED));
	if (setrlimit(RLIMIT_NOFILE, &limit))
		getrlimit(RLIMIT_NOFILE, &limit);
	share = rp_excess(limit.rlim_cur, (uint64_t)first_free + SPARE_DESCRIPTORS) /
		rp_max(nics, 1);
	share = rp_max(rp_excess(share, DESCRIPTORS_PER_NIC), SENDING_SOCKETS_LEAST);
	return (uint32_t)rp_min(share, DESCRIPTORS_WANTED);
}

static void close_unwanted(struct rp_endpoints *nics)
{
	size_t kept = 0;

	RP_EACH(end, nics->open) {
		if (nics->is_wanted[(*end)->index]) {
			nics->open.at[kept++] = *end;
			continue;
		}
		nics->by_index[(*end)->index] = NULL;
		rp_endpoint_close(*end);
	}
	nics->open.count = kept;
}

static void open_nic(struct rp_endpoints *nics, uint32_t sockets, struct rp_nic_state *state)
{
	struct rp_endpoint *end = nics->by_index[state->nic];

	if (!end) {
		end = rp_endpoint_open(&nics->report->nics.at[state->nic], nics->epoll_fd, sockets,
				       state);
		if (!end)
			return;
		nics->open.at[nics->open.count++] = end;
		nics->by_index[state->nic] = end;
	}
	state->qpn = end->qpn;
}

int rp_endpoints_open(struct rp_endpoints *nics, const struct rp_order *order,
		      struct rp_reply *reply)
{
	uint32_t sockets;

	memset(nics->is_wanted, 0, sizeof(nics->is_wanted));
	RP_EACH(index, order->nics) {
		if (*index >= rp_min(nics->report->nics.count, RP_TASK_NICS_MAX))
			return -EINVAL;
		nics->is_wanted[*index] = true;
	}
	close_unwanted(nics);
	sockets = sockets_for_each(nics->epoll_fd, order->nics.count);
	RP_EACH(index, order->nics) {
		struct rp_nic_state *state = rp_list_add(&reply->nics);

		if (!state)
			return -ENOMEM;
		state->nic = *index;
		open_nic(nics, sockets, state);
	}
	return 0;
}

static bool can_open(const struct rp_endpoints *nics, uint32_t index)
{
	struct rp_nic_state state = { .nic = index };
	struct rp_endpoint *end = rp_endpoint_open(&nics->report->nics.at[index], nics->epoll_fd,
						   SENDING_SOCKETS_LEAST, &state);

	if (!end)
		return false;
	rp_endpoint_close(end);
	return true;
}

bool rp_endpoints_need_reopening(const struct rp_endpoints *nics)
{
	for (uint32_t index = 0; index < RP_TASK_NICS_MAX; index++) {
		const struct rp_endpoint *end = nics->by_index[index];

		if (end && rp_endpoint_is_broken(end))
			return true;
		if (!end && nics->is_wanted[index] && can_open(nics, index))
			return true;
	}
	return false;
}
