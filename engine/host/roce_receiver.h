/* RoCE that comes to UDP port 4791 of this host. That works only where no RDMA device takes it. */
#pragma once

#include "base/error.h"
#include "wire/path.h"

struct rp_roce_receiver {
	struct rp_path path; /* to the peer that it listens to; with a zero GID, to all */
	int fd, lock_fd;
	uint8_t frame[RP_FRAME_MAX_BYTES]; /* of the last packet, as if its IPv4 ID were 0 */
	uint64_t arrived_ns;		   /* of the last packet, by CLOCK_REALTIME */
};

/* Returns 0 or a negative errno, which is -EBUSY if another receiver has that address. */
int rp_roce_receiver_open(struct rp_roce_receiver *receiver, const struct rp_path *path,
			  unsigned int netdev_index, struct rp_error *err);
void rp_roce_receiver_close(struct rp_roce_receiver *receiver);

/*
 * False if nothing waits. @pkt has no headers unless it is RoCE from the peer, and is valid until
 * the next call. A socket does not show the IPv4 ID, so the ICRC fits only if that was 0.
 */
bool rp_roce_receiver_receive(struct rp_roce_receiver *receiver, struct rp_packet *pkt);

/* The datagrams for which it had no room. */
uint64_t rp_roce_receiver_drops(const struct rp_roce_receiver *receiver);
