/* One open NIC. It sends by UDP socket, and receives on a UD QP or else on UDP port 4791. */
#pragma once

#include "agent/job.h"
#include "agent/pace.h"
#include "agent/pinger.h"
#include "base/wall_clock.h"
#include "host/roce_receiver.h"
#include "host/socket_pool.h"
#include "peer/datagram_qp.h"

#define RP_ENDPOINT_JOBS 2

/* An event of epoll has the NIC's index times RP_SOURCES, plus one of these. */
enum rp_source {
	RP_SOURCE_DATAGRAMS,
	RP_SOURCE_ERRORS,
	RP_SOURCE_PINGS,
	RP_SOURCES,
};

struct rp_endpoint {
	const struct rp_nic *nic;
	uint32_t index, qpn;
	unsigned int netdev_index;
	uint8_t traffic_class;
	uint64_t random;

	struct ibv_context *context; /* NULL for a plain interface */
	struct rp_datagram_qp datagrams;
	struct rp_roce_receiver *receiver; /* only for a plain interface */
	struct rp_socket_pool *pool;
	struct rp_pinger pinger;
	struct rp_writer *writer;

	struct rp_tallies tallies;
	struct rp_wall_clock clock;
	bool passes_kernel; /* its frames do, unlike those of a NIC with an RDMA engine */
	bool has_overrun;
	bool has_woken_late; /* so what its RDMA device has now received cannot be timed */
	uint64_t drops;	     /* on this host, when the last round ended */
	uint64_t rejects;    /* of the device, when they were last counted */
	uint16_t echo_port;
	bool has_link;
	uint64_t link_checked_ns;

	struct {
		struct rp_job *at[RP_ENDPOINT_JOBS];
		unsigned int count;
	} jobs;
	struct rp_pace pace; /* which the jobs share */
	uint64_t paced_frames;
};

/* It keeps at most @sockets for sending. NULL after a failure, which @state then explains. */
struct rp_endpoint *rp_endpoint_open(const struct rp_nic *nic, int epoll_fd, uint32_t sockets,
				     struct rp_nic_state *state);

/* @end may be NULL. */
void rp_endpoint_close(struct rp_endpoint *end);

/* True if its interface has been removed or made anew, or its UD QP has failed. */
bool rp_endpoint_is_broken(const struct rp_endpoint *end);

/* Takes all that waits there, and gives the jobs their answers. */
void rp_endpoint_take_event(struct rp_endpoint *end, enum rp_source source);

/* All frames so far for which this host has had no room. */
uint64_t rp_endpoint_drops(const struct rp_endpoint *end);

/* Ends the round, and adds the NIC's state and tallies to @reply. Returns 0 or -ENOMEM. */
int rp_endpoint_collect(struct rp_endpoint *end, uint32_t round, struct rp_reply *reply);

/* Adds a counter to @reply for each kind that the NIC has. Returns 0 or -ENOMEM. */
int rp_endpoint_read_counters(const struct rp_endpoint *end, struct rp_reply *reply);

struct rp_path rp_endpoint_path(const struct rp_endpoint *end, const struct rp_gid *peer,
				uint16_t sport);

/* Opens the socket for @path now, so that this is no part of a round trip. */
void rp_endpoint_prepare(struct rp_endpoint *end, const struct rp_path *path);

/*
 * These return 0 or a negative errno, which is -EADDRINUSE if another program has the source port.
 * A frame that finds no route or no link counts as sent. The first fills in what @probe says of
 * the run and the sender, and the second sends a CM request.
 */
int rp_endpoint_send_probe(struct rp_endpoint *end, const struct rp_path *path, uint32_t dqpn,
			   struct rp_fabric_probe probe, uint32_t payload_bytes, uint16_t psn);
int rp_endpoint_send_request(struct rp_endpoint *end, const struct rp_path *path,
			     uint64_t transaction);
int rp_endpoint_send_ping(struct rp_endpoint *end, const struct rp_gid *peer, uint32_t id,
			  uint32_t payload_bytes);

/* A job has used its turn to send. */
void rp_endpoint_keep_pace(struct rp_endpoint *end);

/* The REJs that its RDMA device has received since the last call; not set if it cannot tell. */
struct rp_maybe rp_endpoint_new_rejects(struct rp_endpoint *end);
