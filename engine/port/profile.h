/* What we must know about each DPDK driver that its ethdev interface does not tell. */
#pragma once

#include "base/util.h"

/* How the port and the kernel divide an interface's incoming frames. */
enum rp_sharing {
	RP_SHARE_NOTHING, /* the kernel has no part in it */
	RP_SHARE_COPIES,  /* both get every frame */
	RP_SHARE_TAKES,	  /* what we get, the kernel does not */
	RP_SHARE_STEERS,  /* the same, and we get only what our rules ask for */
};

struct rp_profile {
	const char *name;
	enum rp_sharing sharing;
	bool closed;	    /* it leads to no network, so made-up addresses can do no harm */
	bool mute;	    /* no peer can answer */
	bool has_queues;    /* several, so that more than one core can send */
	bool on_a_bus;	    /* a NIC, which EAL probes as it starts */
	bool may_keep_roce; /* nobody has confirmed that UDP 4791 reaches it */
	uint32_t mtu;	    /* the most that it carries, whatever it reports */
	uint16_t rx_descriptors, tx_descriptors;
	uint32_t rx_buffers;
};

extern const struct rp_profile rp_profile_native, rp_profile_mlx5, rp_profile_bnxt,
	rp_profile_af_packet, rp_profile_af_xdp, rp_profile_memif, rp_profile_verbs,
	rp_profile_sockets;

/* The profile for a --vdev argument; a cautious one for a driver that we do not know. */
const struct rp_profile *rp_profile_of_vdev(const char *spec);
