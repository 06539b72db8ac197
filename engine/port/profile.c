#include "port/profile.h"

#include <string.h>

#include "port/devargs.h"
#include "wire/packet.h"

#define JUMBO_MTU (RP_FRAME_MAX_BYTES - RP_ETH_BYTES - RP_VLAN_BYTES)
#define RINGS	  .rx_descriptors = 1024, .tx_descriptors = 1024

/* It takes a buffer only when a frame is fetched, and frees one as soon as it is sent. */
#define NO_RINGS .rx_descriptors = 64, .tx_descriptors = 64, .rx_buffers = 1023

#define NIC .on_a_bus = true, .has_queues = true, RINGS, .rx_buffers = 2047

const struct rp_profile rp_profile_native = {
	.name = "native",
	NIC,
	.mtu = JUMBO_MTU,
};

/* The function stays with the kernel's driver, and configuring it sets the kernel's MTU. */
const struct rp_profile rp_profile_mlx5 = {
	.name = "mlx5",
	NIC,
	.sharing = RP_SHARE_STEERS,
	.mtu = JUMBO_MTU,
};

/* It cannot isolate, so it needs a function to itself. Its MTU is fixed once it has started. */
const struct rp_profile rp_profile_bnxt = {
	.name = "bnxt",
	NIC,
	.may_keep_roce = true,
	.mtu = 9574,
};

/* It reports 1518 bytes and carries what its ring slots hold. Setting an MTU sets the kernel's. */
const struct rp_profile rp_profile_af_packet = {
	.name = "af_packet",
	.has_queues = true,
	.sharing = RP_SHARE_COPIES,
	.mtu = JUMBO_MTU,
	NO_RINGS,
};

/* A frame and its headroom must fit one page, and the fill ring holds 4096 buffers. */
const struct rp_profile rp_profile_af_xdp = {
	.name = "af_xdp",
	.sharing = RP_SHARE_TAKES,
	.mtu = 3498,
	.rx_descriptors = 2048,
	.tx_descriptors = 2048,
	.rx_buffers = 8191,
};

/* It reports 1518 bytes too, and carries what its buffers hold. */
const struct rp_profile rp_profile_memif = {
	.name = "memif",
	.has_queues = true,
	.closed = true,
	.mtu = JUMBO_MTU,
	NO_RINGS,
};

/* No driver of DPDK's: the host's own RDMA stack. */
const struct rp_profile rp_profile_verbs = { .name = "verbs" };
const struct rp_profile rp_profile_sockets = { .name = "sockets" };

static const struct rp_profile null = {
	.name = "null",
	.has_queues = true,
	.closed = true,
	.mute = true,
	.mtu = JUMBO_MTU,
	NO_RINGS,
};

static const struct rp_profile ring = {
	.name = "ring",
	.closed = true,
	.mtu = JUMBO_MTU,
	NO_RINGS,
};

static const struct rp_profile pcap_file = {
	.name = "pcap",
	.closed = true,
	.mute = true,
	.mtu = JUMBO_MTU,
	NO_RINGS,
};

static const struct rp_profile pcap_live = {
	.name = "pcap",
	.sharing = RP_SHARE_COPIES,
	.mtu = JUMBO_MTU,
	NO_RINGS,
};

static const struct rp_profile unknown = {
	.name = "vdev",
	.mtu = 1500,
	RINGS,
	.rx_buffers = 4095,
};

static bool pcap_opens_an_interface(const char *args)
{
	static const char *const keys[] = { "iface", "rx_iface", "rx_iface_in", "tx_iface" };

	for (size_t i = 0; i < RP_COUNT(keys); i++)
		if (rp_devargs_has(args, keys[i]))
			return true;
	return false;
}

const struct rp_profile *rp_profile_of_vdev(const char *spec)
{
	static const struct rp_profile *const known[] = {
		&rp_profile_af_packet, &rp_profile_af_xdp, &rp_profile_memif, &null, &ring,
	};

	/* DPDK accepts the older prefix "eth_" for "net_". */
	const char *driver = strlen(spec) > 4 ? spec + 4 : "";
	const char *args = spec + strcspn(spec, ",");

	if (!strncmp(driver, "pcap", 4))
		return pcap_opens_an_interface(args) ? &pcap_live : &pcap_file;
	for (size_t i = 0; i < RP_COUNT(known); i++)
		if (!strncmp(driver, known[i]->name, strlen(known[i]->name)))
			return known[i];
	return &unknown;
}
