/* A snapshot of a host, as plain data, and the look-ups that the rules share. */
#pragma once

#include "evidence/counters.h"
#include "wire/addr.h"

#define RP_NETDEV_NAME_BYTES 16
#define RP_RDMA_NAME_BYTES   64
#define RP_PCI_NAME_BYTES    20
#define RP_MAIN_TABLE	     254
#define RP_RDMA_CM_FILE	     "/dev/infiniband/rdma_cm"
#define RP_SETTING_BYTES     1024

/* Of the file format. Version 1 has no rules, lookups, rp_filter, GUIDs or job settings. */
#define RP_SNAPSHOT_VERSION 2

enum rp_fabric {
	RP_ROCE,
	RP_IWARP,
	RP_INFINIBAND,
	RP_OTHER_FABRIC, /* such as EFA or usNIC */
};

/* Whether the process that took the snapshot could use the device through verbs. */
enum rp_access {
	RP_ACCESS_OK,
	RP_ACCESS_NO_MODULE, /* the kernel offers no character device for it */
	RP_ACCESS_NO_FILE,   /* it does, and /dev lacks it */
	RP_ACCESS_DENIED,
	RP_ACCESS_NO_PROVIDER, /* libibverbs does not know the driver */
};

enum rp_trust {
	RP_TRUST_UNKNOWN,
	RP_TRUST_PCP,
	RP_TRUST_DSCP,
};

enum rp_route_type {
	RP_ROUTE_UNICAST,
	RP_ROUTE_THROW,	 /* the lookup goes on with the next rule */
	RP_ROUTE_REJECT, /* a blackhole, unreachable or prohibit route */
};

enum rp_rule_action {
	RP_ACTION_LOOKUP,
	RP_ACTION_LOOKUP_VRF, /* in the table of the interface's VRF */
	RP_ACTION_GOTO,
	RP_ACTION_NOTHING,
	RP_ACTION_REJECT,
};

/* Whether a job has a network, or files, apart from those of the process that looks at it. */
enum rp_job_view {
	RP_VIEW_SHARED,
	RP_VIEW_SEEN,	/* it has, and the snapshot shows the job's */
	RP_VIEW_HIDDEN, /* it has, and the snapshot shows the others */
};

/* The values of the sysctl rp_filter. */
enum rp_reverse_filter {
	RP_FILTER_OFF,
	RP_FILTER_STRICT,
	RP_FILTER_LOOSE,
};

/* Each ends with NULL. These words are part of the file format. */
extern const char *const rp_fabric_names[], *const rp_access_names[], *const rp_trust_names[];
extern const char *const rp_route_type_names[], *const rp_rule_action_names[];
extern const char *const rp_job_view_names[];

struct rp_host_gid {
	uint32_t index;
	struct rp_gid gid;
	uint32_t version;
	char netdev[RP_NETDEV_NAME_BYTES]; /* empty: it is in another network namespace */
};

struct rp_host_port {
	char device[RP_RDMA_NAME_BYTES];
	uint32_t number;
	char netdev[RP_NETDEV_NAME_BYTES];
	char pci[RP_PCI_NAME_BYTES];
	char auxiliary[32]; /* of a subfunction */
	struct rp_maybe sf_number;
	char driver[32], firmware[64];
	char node_guid[24]; /* as sysfs has it; empty if it is not known */
	enum rp_fabric fabric;
	char state[16]; /* as ibv_devinfo has it, without PORT_ */
	uint32_t active_mtu;
	bool mtu_derived; /* from the netdev's, since verbs could not be asked */
	enum rp_access access;
	char device_file[64];
	uint32_t gid_slots; /* 0: it takes raw packet QPs only */
	RP_LIST(struct rp_host_gid) gids;
};

struct rp_host_address {
	struct rp_gid ip;
	uint32_t prefix;
};

struct rp_host_dscp {
	uint32_t dscp, priority;
};

struct rp_host_netdev {
	char name[RP_NETDEV_NAME_BYTES];
	char kind[32];			   /* "vlan", "bond" and so on; empty for a NIC */
	char parent[RP_NETDEV_NAME_BYTES]; /* of a VLAN */
	char master[RP_NETDEV_NAME_BYTES];
	struct rp_maybe vlan;
	char pci[RP_PCI_NAME_BYTES], driver[32];
	char port_name[32], switch_id[72]; /* in an embedded switch */
	uint32_t mtu;
	bool up, carrier;
	bool answers_any_arp; /* for any address of the host, as Linux does by default */
	struct rp_maybe pfc;  /* bit p: priority p is lossless */
	enum rp_trust trust;
	RP_LIST(struct rp_host_dscp) dscp_map;
	uint32_t rp_filter;	   /* as it takes effect: the larger of its own and that of "all" */
	struct rp_maybe vrf_table; /* if it is a VRF */
	uint32_t group;
	RP_LIST(struct rp_host_address) addresses;
};

struct rp_host_route {
	struct rp_host_address to;
	struct rp_host_address from; /* the only sources that may use it; with prefix 0: any */
	struct rp_gid gateway, source;
	char netdev[RP_NETDEV_NAME_BYTES];
	uint32_t table; /* 0: the kernel's own answer for that one address, rules and all */
	uint32_t metric;
	enum rp_route_type type;
	bool multipath; /* it is one of a route's next hops */
};

/* A policy rule, as 'ip rule' lists them. */
struct rp_host_rule {
	uint32_t priority;
	bool ipv6;
	struct rp_host_address from, to; /* with prefix 0: any */
	char in_netdev[RP_NETDEV_NAME_BYTES], out_netdev[RP_NETDEV_NAME_BYTES];
	bool other_traffic; /* it asks for a mark, class, protocol, port or user that RDMA lacks */
	bool inverted;
	enum rp_rule_action action;
	uint32_t target; /* the table, or the priority to go to */
	struct rp_maybe suppress_prefix, suppress_group;
};

/* What a route is looked up by. */
struct rp_route_key {
	struct rp_gid to, from;
	char netdev[RP_NETDEV_NAME_BYTES]; /* to which the sender is bound; may be empty */
};

/* The kernel's own answer. Its route has no netdev if there is none. */
struct rp_host_lookup {
	struct rp_route_key key;
	struct rp_host_route route;
};

struct rp_host_qp {
	char device[RP_RDMA_NAME_BYTES];
	uint32_t port, qpn;
	char type[16], state[16];
	struct rp_maybe peer_qpn, send_psn, receive_psn;
};

/* The only variables that are read from a job's environment. Each is empty if it is not set. */
struct rp_job_settings {
	bool unreadable;
	char nccl_hca[RP_SETTING_BYTES], nccl_gid_index[32], nccl_tc[32];
	char ucx_devices[RP_SETTING_BYTES];
};

/* The job that was asked about, or else the process that took the snapshot. */
struct rp_host_process {
	struct rp_maybe pid; /* of that job */
	char name[16];
	bool net_raw, ipc_lock;
	bool other_network;   /* its network namespace is not the snapshot's */
	bool network_entered; /* the snapshot was taken in that namespace, from another */
	enum rp_job_view files;
	struct rp_maybe memlock_bytes; /* not set: no limit */
	uint64_t pinned_bytes;
	bool qps_listed;
	RP_LIST(struct rp_host_qp) qps;
	struct rp_job_settings settings;
};

/* What the user wants to know. Each part may be left out. */
struct rp_question {
	char device[RP_RDMA_NAME_BYTES]; /* an RDMA device, a netdev or a PCI address */
	struct rp_maybe port, gid_index;
	struct rp_gid peer;
};

struct rp_host {
	unsigned int version; /* of the format that it came in */
	char name[72], kernel[72], taken[48];
	struct rp_question question;
	struct rp_host_process process;
	RP_LIST(struct rp_host_port) ports;
	RP_LIST(struct rp_host_netdev) netdevs;
	RP_LIST(struct rp_host_route) routes;
	RP_LIST(struct rp_host_rule) rules; /* in the kernel's order; none if they are not known */
	RP_LIST(struct rp_host_lookup) lookups;
	enum rp_access rdma_cm; /* to the file /dev/infiniband/rdma_cm */
	uint64_t watched_ns;
	uint32_t counters_watched;
	struct rp_counters counters; /* what rose in that time */
};

void rp_host_free(struct rp_host *host);

/* Frees only its netdevs, routes and rules. */
void rp_host_forget_network(struct rp_host *host);

/* A netdev that the snapshot lacks comes back as one of zeros, with an empty name. */
const struct rp_host_netdev *rp_host_netdev(const struct rp_host *host, const char *name);

/* The netdev that has @ip, or NULL. */
const struct rp_host_netdev *rp_host_owner(const struct rp_host *host, const struct rp_gid *ip);

/* The port that carries @netdev, one with GIDs if there are several; or NULL. */
const struct rp_host_port *rp_host_carrier(const struct rp_host *host, const char *netdev);

/* True if RDMA to an address on @netdev would run on @port. */
bool rp_port_carries(const struct rp_host_port *port, const struct rp_host_netdev *netdev);

/* The VRF that @netdev is in, or NULL. */
const struct rp_host_netdev *rp_host_vrf(const struct rp_host *host, const char *netdev);

/* The netdev that has the PFC settings of @port: of a bond, its first member. */
const struct rp_host_netdev *rp_host_nic(const struct rp_host *host,
					 const struct rp_host_port *port);

/* The bond that @port is on, or NULL. */
const struct rp_host_netdev *rp_host_bond(const struct rp_host *host,
					  const struct rp_host_port *port);

/* If @port is a bond's standby member: the port that has the bond's GIDs. Else NULL. */
const struct rp_host_port *rp_host_active_member(const struct rp_host *host,
						 const struct rp_host_port *port);

/* False for a link-local address of either family, which an interface gives itself. */
bool rp_gid_is_configured(const struct rp_gid *gid);

/* True if it has a GID in this network namespace that comes from a configured address. */
bool rp_port_has_address(const struct rp_host_port *port);

/* True if neither its interface nor any of its GIDs is in this network namespace. */
bool rp_port_is_elsewhere(const struct rp_host_port *port);

/* The entry at @index of its GID table, or NULL. */
const struct rp_host_gid *rp_port_gid_at(const struct rp_host_port *port, uint64_t index);

/* True for the device of an embedded switch's manager, which has ports for its representors. */
bool rp_host_is_switch_manager(const struct rp_host *host, const struct rp_host_port *port);

/* @port_name is a phys_port_name: "p0" for an uplink; "pf0", "pf0vf1" or "c1pf0sf2" for these. */
bool rp_names_a_representor(const char *port_name);

bool rp_subnet_holds(const struct rp_host_address *subnet, const struct rp_gid *ip);

static inline bool rp_host_port_active(const struct rp_host_port *port)
{
	return !strcasecmp(port->state, "ACTIVE");
}
