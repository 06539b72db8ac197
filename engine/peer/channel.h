/*
 * Sends single RoCE packets with any source port and hop limit, and hears what they draw. It is
 * either our own frames, or the kernel's UDP sockets.
 */
#pragma once

#include "host/rdma.h"
#include "host/verbs.h"
#include "peer/iface.h"
#include "wire/cm.h"

/* Any of the functions may be NULL. */
struct rp_channel_user {
	/* The start of a datagram of wire/path_probe.h, and the class in which it arrived. */
	void (*take_datagram)(void *context, const void *payload, uint32_t bytes,
			      uint8_t traffic_class);
	void (*take_reject)(void *context, uint64_t transaction);
	void (*take_error)(void *context, const struct rp_roce_error *error);
	void *context;
	struct rp_channel_user *next; /* private */
};

struct rp_channel;

struct rp_channel_ops {
	/* Returns 0 or a negative errno, which is -EADDRINUSE if another program has the port. */
	int (*send)(struct rp_channel *channel, struct rp_packet *pkt);

	/* Gives the users all that waits, and pauses if that is nothing. */
	void (*poll)(struct rp_channel *channel);

	/* Users get ICMP errors only while this is on. Sockets keep their ports for that long. */
	void (*hear_errors)(struct rp_channel *channel, bool is_on);
	void (*close)(struct rp_channel *channel);

	/* Set if an RDMA device keeps the REJs from us. It returns how many that has received. */
	uint64_t (*count_rejects)(struct rp_channel *channel);

	/* Set if the channel has a receive buffer of its own that can overflow. */
	uint64_t (*count_drops)(struct rp_channel *channel);
};

struct rp_channel {
	const struct rp_channel_ops *ops;
	uint32_t own_qpn;	  /* at which it hears datagrams; 0 if it cannot */
	bool sends_ipv6_checksum; /* sockets read this when they begin to hear errors */
	struct rp_channel_user *users;
};

/* NULL without memory. */
struct rp_channel *rp_frames_channel_open(struct rp_iface_queue *via, uint32_t own_qpn);

struct rp_socket_end {
	struct rp_path path;
	unsigned int netdev_index;
	struct ibv_context *context; /* of the RDMA device on that netdev; NULL if it has none */
	struct rp_rdma_port port;
};

/* NULL after a failure. */
struct rp_channel *rp_socket_channel_open(const struct rp_socket_end *end, struct rp_error *err);

void rp_channel_add_user(struct rp_channel *channel, struct rp_channel_user *user);
void rp_channel_remove_user(struct rp_channel *channel, const struct rp_channel_user *user);

/* Sends a CM request to port 0, whose REJ repeats @transaction. Its PSN is the low 16 bits. */
int rp_channel_send_request(struct rp_channel *channel, const struct rp_path *path,
			    uint64_t transaction);

/* Starts @pkt afresh as that request, whose payload is then @mad. */
void rp_channel_make_request(const struct rp_path *path, uint64_t transaction,
			     uint8_t mad[RP_MAD_BYTES], struct rp_packet *pkt);

/* The REJs that a port of an RDMA device has received. It is not set without the module ib_cm. */
struct rp_maybe rp_device_rejects(const char *device, uint32_t port);

/* For the two kinds of channel: these give one arrival to every user. */
void rp_channel_take_packet(const struct rp_channel *channel, const struct rp_packet *pkt);
void rp_channel_take_datagram(const struct rp_channel *channel, const void *payload, uint32_t bytes,
			      uint8_t traffic_class);
void rp_channel_take_error(const struct rp_channel *channel, const struct rp_roce_error *error);
