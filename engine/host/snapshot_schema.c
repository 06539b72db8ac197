/*
 * Users keep these files, so change no key. The reader wants every one of them: a key that is
 * added is optional or takes a new version, and stays zero for the files that lack it.
 */
#include "host/snapshot_schema.h"

/* clang-format off */
#define MEMBER(member) (((struct IN *)NULL)->member)
#define KEY(name_, member, type_) .name = (name_), .type = (type_), .offset = offsetof(struct IN, member)
#define PLAIN(name, member, type, ...) { KEY(name, member, RP_KEY_##type), __VA_ARGS__ }
#define TEXT(name, member, ...) \
	{ KEY(name, member, RP_KEY_TEXT), .bytes = sizeof(MEMBER(member)), __VA_ARGS__ }
#define WORD(name, member, words_, ...) { KEY(name, member, RP_KEY_WORD), .words = (words_), __VA_ARGS__ }
#define OBJECT(name, member, keys_, ...) { KEY(name, member, RP_KEY_OBJECT), .keys = (keys_), __VA_ARGS__ }
#define LIST(name, member, keys_, ...) \
	{ KEY(name, member, RP_KEY_LIST), .keys = (keys_), .bytes = sizeof(*MEMBER(member).at), __VA_ARGS__ }

#define IN rp_host_gid
static const struct rp_key gid[] = {
	PLAIN("index", index, U32),
	PLAIN("gid", gid, GID),
	PLAIN("roce_version", version, U32),
	TEXT("netdev", netdev),
	{ 0 },
};
#undef IN

#define IN rp_host_port
static const struct rp_key port[] = {
	TEXT("device", device),
	PLAIN("port", number, U32),
	TEXT("netdev", netdev),
	TEXT("pci", pci),
	TEXT("auxiliary", auxiliary),
	PLAIN("sf_number", sf_number, MAYBE),
	TEXT("driver", driver),
	TEXT("firmware", firmware),
	TEXT("node_guid", node_guid, .since = 2),
	WORD("fabric", fabric, rp_fabric_names),
	TEXT("state", state),
	PLAIN("active_mtu_bytes", active_mtu, U32),
	PLAIN("mtu_derived", mtu_derived, BOOL),
	WORD("access", access, rp_access_names),
	TEXT("device_file", device_file),
	PLAIN("gid_slots", gid_slots, U32),
	LIST("gids", gids, gid),
	{ 0 },
};
#undef IN

#define IN rp_host_address
static const struct rp_key address[] = {
	PLAIN("ip", ip, GID),
	PLAIN("prefix", prefix, U32),
	{ 0 },
};
#undef IN

#define IN rp_host_dscp
static const struct rp_key dscp[] = {
	PLAIN("dscp", dscp, U32),
	PLAIN("priority", priority, U32),
	{ 0 },
};
#undef IN

#define IN rp_host_netdev
static const struct rp_key netdev[] = {
	TEXT("name", name),
	TEXT("kind", kind),
	TEXT("parent", parent),
	TEXT("master", master),
	PLAIN("vlan", vlan, MAYBE),
	TEXT("pci", pci),
	TEXT("driver", driver),
	TEXT("port_name", port_name),
	TEXT("switch_id", switch_id),
	PLAIN("mtu_bytes", mtu, U32),
	PLAIN("up", up, BOOL),
	PLAIN("carrier", carrier, BOOL),
	PLAIN("answers_any_arp", answers_any_arp, BOOL),
	PLAIN("pfc_mask", pfc, MAYBE),
	WORD("trust", trust, rp_trust_names),
	LIST("dscp_map", dscp_map, dscp, .since = 2),
	PLAIN("rp_filter", rp_filter, U32, .since = 2),
	PLAIN("vrf_table", vrf_table, MAYBE, .since = 2),
	PLAIN("group", group, U32, .since = 2, .is_optional = true),
	LIST("addresses", addresses, address),
	{ 0 },
};
#undef IN

#define IN rp_host_route
static const struct rp_key route[] = {
	OBJECT("to", to, address),
	PLAIN("from", from.ip, GID, .since = 2, .is_optional = true),
	PLAIN("from_prefix", from.prefix, U32, .since = 2, .is_optional = true),
	PLAIN("gateway", gateway, GID),
	PLAIN("source", source, GID),
	TEXT("netdev", netdev),
	PLAIN("table", table, U32),
	PLAIN("metric", metric, U32),
	WORD("type", type, rp_route_type_names, .since = 2),
	PLAIN("multipath", multipath, BOOL, .since = 2),
	{ 0 },
};
#undef IN

#define IN rp_host_rule
static const struct rp_key rule[] = {
	PLAIN("priority", priority, U32),
	PLAIN("ipv6", ipv6, BOOL),
	OBJECT("from", from, address),
	OBJECT("to", to, address),
	TEXT("iif", in_netdev),
	TEXT("oif", out_netdev),
	PLAIN("other_traffic", other_traffic, BOOL),
	PLAIN("inverted", inverted, BOOL),
	WORD("action", action, rp_rule_action_names),
	PLAIN("target", target, U32),
	PLAIN("suppress_prefix", suppress_prefix, MAYBE),
	PLAIN("suppress_group", suppress_group, MAYBE, .is_optional = true),
	{ 0 },
};
#undef IN

#define IN rp_host_lookup
static const struct rp_key lookup[] = {
	PLAIN("to", key.to, GID),
	PLAIN("from", key.from, GID),
	TEXT("oif", key.netdev),
	OBJECT("route", route, route),
	{ 0 },
};
#undef IN

#define IN rp_job_settings
static const struct rp_key settings[] = {
	PLAIN("unreadable", unreadable, BOOL),
	TEXT("NCCL_IB_HCA", nccl_hca),
	TEXT("NCCL_IB_GID_INDEX", nccl_gid_index),
	TEXT("NCCL_IB_TC", nccl_tc),
	TEXT("UCX_NET_DEVICES", ucx_devices),
	{ 0 },
};
#undef IN

#define IN rp_host_qp
static const struct rp_key qp[] = {
	TEXT("device", device),
	PLAIN("port", port, U32),
	PLAIN("qpn", qpn, U32),
	TEXT("type", type),
	TEXT("state", state),
	PLAIN("peer_qpn", peer_qpn, MAYBE),
	PLAIN("send_psn", send_psn, MAYBE),
	PLAIN("receive_psn", receive_psn, MAYBE),
	{ 0 },
};
#undef IN

#define IN rp_host_process
static const struct rp_key process[] = {
	PLAIN("pid", pid, MAYBE),
	TEXT("name", name),
	PLAIN("cap_net_raw", net_raw, BOOL),
	PLAIN("cap_ipc_lock", ipc_lock, BOOL),
	PLAIN("other_network", other_network, BOOL),
	PLAIN("network_entered", network_entered, BOOL, .since = 2, .is_optional = true),
	WORD("files", files, rp_job_view_names, .since = 2, .is_optional = true),
	PLAIN("memlock_bytes", memlock_bytes, MAYBE),
	PLAIN("pinned_bytes", pinned_bytes, U64),
	PLAIN("qps_listed", qps_listed, BOOL),
	LIST("qps", qps, qp),
	OBJECT("settings", settings, settings, .since = 2),
	{ 0 },
};
#undef IN

#define IN rp_question
static const struct rp_key question[] = {
	TEXT("device", device),
	PLAIN("port", port, MAYBE),
	PLAIN("gid_index", gid_index, MAYBE),
	PLAIN("peer", peer, GID),
	{ 0 },
};
#undef IN

#define IN rp_counter
static const struct rp_key counter[] = {
	TEXT("name", name),
	TEXT("owner", owner),
	WORD("source", source, rp_counter_source_names),
	PLAIN("delta", value, U64),
	{ 0 },
};
#undef IN

#define IN rp_host
const struct rp_key rp_snapshot_keys[] = {
	TEXT("name", name),
	TEXT("kernel", kernel),
	TEXT("taken", taken),
	OBJECT("question", question, question),
	OBJECT("process", process, process),
	LIST("ports", ports, port),
	LIST("netdevs", netdevs, netdev),
	LIST("routes", routes, route),
	LIST("rules", rules, rule, .since = 2),
	LIST("lookups", lookups, lookup, .since = 2),
	WORD("rdma_cm", rdma_cm, rp_access_names, .since = 2),
	PLAIN("watched_ns", watched_ns, U64),
	PLAIN("counters_watched", counters_watched, U32),
	LIST("counters", counters.list, counter),
	{ 0 },
};
/* clang-format on */
