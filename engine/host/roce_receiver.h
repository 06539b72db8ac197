/* RoCE that comes to UDP port 4791 of this host. That works only where no RDMA device takes it. */
#pragma once

#include "base/error.h"
#include "wire/path.h"

struct rp_roce_receiver {
	struct rp_path path; /* to the peer that it listens to */
	int fd, lock_fd;
	uint8_t frame[RP_FRAME_MAX_BYTES];
};

/* After a failure there is nothing to close. */
int rp_roce_receiver_open(struct rp_roce_receiver *receiver, const struct rp_path *path,
			  unsigned int netdev_index, struct rp_error *err);
void rp_roce_receiver_close(struct rp_roce_receiver *receiver);

/*
 * False if nothing waits. @pkt has no headers unless it is RoCE from the peer, and is valid until
 * the next call. Its ICRC cannot be checked, because a socket does not show the IPv4 ID.
 */
bool rp_roce_receiver_receive(struct rp_roce_receiver *receiver, struct rp_packet *pkt);

/* The datagrams for which it had no room. */
uint64_t rp_roce_receiver_drops(const struct rp_roce_receiver *receiver);
