#include "agent/pinger.h"

#include <errno.h>
#include <sys/epoll.h>

#include "base/time.h"

#define LAST_REPLY_NS (500 * RP_MS)

static bool open_socket(struct rp_pinger *pinger, unsigned int index)
{
	struct epoll_event event = { .events = EPOLLIN, .data.u32 = pinger->tag };
	struct rp_echo echo;

	if (!rp_echo_open(&echo, &pinger->path, pinger->netdev_index))
		return false;
	if (epoll_ctl(pinger->epoll_fd, EPOLL_CTL_ADD, echo.fd, &event)) {
		rp_echo_close(&echo);
		return false;
	}
	if (index < pinger->count)
		rp_echo_close(&pinger->sockets[index]);
	else
		pinger->count++;
	pinger->sockets[index] = echo;
	pinger->current = index;
	return true;
}

bool rp_pinger_open(struct rp_pinger *pinger)
{
	return pinger->count || open_socket(pinger, 0);
}

void rp_pinger_close(struct rp_pinger *pinger)
{
	for (unsigned int i = 0; i < pinger->count; i++)
		rp_echo_close(&pinger->sockets[i]);
	pinger->count = 0;
}

static bool change_socket(struct rp_pinger *pinger)
{
	unsigned int next = (pinger->current + 1) % RP_PINGER_SOCKETS;
	uint64_t now_ns = rp_time_ns(CLOCK_MONOTONIC);

	if (next < pinger->count && now_ns < pinger->last_sends_ns[next] + LAST_REPLY_NS)
		return false;
	pinger->last_sends_ns[pinger->current] = now_ns;
	return open_socket(pinger, next);
}

int rp_pinger_send(struct rp_pinger *pinger, const struct rp_gid *peer, uint32_t id,
		   uint32_t frame_bytes)
{
	int failure = rp_echo_send_to(&pinger->sockets[pinger->current], peer, id, frame_bytes);

	if (failure != -EAGAIN || !change_socket(pinger))
		return failure;
	return rp_echo_send_to(&pinger->sockets[pinger->current], peer, id, frame_bytes);
}

bool rp_pinger_receive(const struct rp_pinger *pinger, uint32_t *id)
{
	for (unsigned int i = 0; i < pinger->count; i++)
		if (rp_echo_receive(&pinger->sockets[i], id))
			return true;
	return false;
}
