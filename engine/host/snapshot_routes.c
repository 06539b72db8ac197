/* The routes of a snapshot, and the kernel's own answers for its peer. */
#include <bsd/string.h>
#include <linux/rtnetlink.h>
#include <netinet/in.h>

#include "host/netdev.h"
#include "host/netlink.h"
#include "host/next_hop_object.h"
#include "host/snapshot.h"

/* Of a larger table, a snapshot keeps only the first routes and the routes to the peer. */
#define ROUTES_MAX 16384

/* The address that the kernel would send from, where the route does not say. */
static struct rp_gid source_on(const struct rp_host_netdev *netdev,
			       const struct rp_host_route *route)
{
	const struct rp_gid *hop =
		rp_gid_is_zero(&route->gateway) ? &route->to.ip : &route->gateway;

	RP_EACH(address, netdev->addresses)
		if (rp_subnet_holds(address, hop) && !rp_gid_is_link_local(hop))
			return address->ip;
	return (struct rp_gid){ 0 };
}

static int add_route(struct rp_host *host, struct rp_host_route route, unsigned int netdev_index)
{
	bool has_netdev = if_indextoname(netdev_index, route.netdev) != NULL;
	bool needs_netdev = route.table && route.type == RP_ROUTE_UNICAST;
	struct rp_host_route *kept;

	if ((needs_netdev && !has_netdev) || host->routes.count >= ROUTES_MAX)
		return MNL_CB_OK;
	if (rp_gid_is_zero(&route.source))
		route.source = source_on(rp_host_netdev(host, route.netdev), &route);
	kept = rp_list_add(&host->routes);
	if (!kept)
		return MNL_CB_ERROR;
	*kept = route;
	return MNL_CB_OK;
}

static int add_next_hops(struct rp_host *host, struct rp_host_route route, const struct nlattr *all)
{
	const struct rtnexthop *hop = mnl_attr_get_payload(all);
	int left = mnl_attr_get_payload_len(all), state = MNL_CB_OK;

	route.multipath = true;
	while (state == MNL_CB_OK && left >= (int)sizeof(*hop) && RTNH_OK(hop, left)) {
		struct rp_netlink_attrs attrs =
			rp_netlink_attrs_at(RTNH_DATA(hop), hop->rtnh_len - sizeof(*hop));

		route.gateway = rp_route_gateway(&attrs);
		if (!(hop->rtnh_flags & RTNH_F_DEAD))
			state = add_route(host, route, (unsigned int)hop->rtnh_ifindex);
		left -= RTNH_ALIGN(hop->rtnh_len);
		hop = RTNH_NEXT(hop);
	}
	return state;
}

/* With net.ipv4.nexthop_compat_mode=0, a route has nothing but the number. */
static int add_next_hop_object(struct rp_host *host, struct rp_host_route route, uint32_t id)
{
	struct rp_next_hop_object object = rp_next_hop_object(id);
	int state = MNL_CB_OK;

	route.gateway = object.gateway;
	if (!object.member_count)
		return add_route(host, route, object.netdev_index);
	route.multipath = true;
	for (size_t i = 0; i < object.member_count && state == MNL_CB_OK; i++) {
		struct rp_next_hop_object member = rp_next_hop_object(object.members[i]);

		route.gateway = member.gateway;
		state = add_route(host, route, member.netdev_index);
	}
	return state;
}

static struct rp_host_route route_of(const struct rtmsg *header,
				     const struct rp_netlink_attrs *attrs)
{
	struct rp_host_route route = {
		.to = { rp_netlink_gid(attrs->of[RTA_DST]), header->rtm_dst_len },
		.gateway = rp_route_gateway(attrs),
		.source = rp_netlink_gid(attrs->of[RTA_PREFSRC]),
		.table =
			(uint32_t)rp_or(rp_netlink_number(attrs->of[RTA_TABLE]), header->rtm_table),
		.metric = (uint32_t)rp_netlink_number(attrs->of[RTA_PRIORITY]).value,
	};

	if (header->rtm_family == AF_INET && !attrs->of[RTA_DST])
		route.to.ip = RP_GID_IPV4(0, 0, 0, 0);
	return route;
}

static int read_route(const struct nlmsghdr *message, void *host)
{
	const struct rtmsg *header = mnl_nlmsg_get_payload(message);
	struct rp_netlink_attrs attrs = rp_netlink_attrs(message, sizeof(*header));
	struct rp_host_route route;

	if (header->rtm_family != AF_INET && header->rtm_family != AF_INET6)
		return MNL_CB_OK;
	route = route_of(header, &attrs);
	route.from =
		(struct rp_host_address){ rp_netlink_gid(attrs.of[RTA_SRC]), header->rtm_src_len };
	/* The RDMA stack's lookup has no class. */
	if (rp_gid_is_link_local(&route.to.ip) || header->rtm_tos)
		return MNL_CB_OK;
	switch (header->rtm_type) {
	case RTN_UNICAST:
		break;
	case RTN_THROW:
		route.type = RP_ROUTE_THROW;
		return add_route(host, route, 0);
	case RTN_BLACKHOLE:
	case RTN_UNREACHABLE:
	case RTN_PROHIBIT:
		route.type = RP_ROUTE_REJECT;
		return add_route(host, route, 0);
	default:
		return MNL_CB_OK;
	}
	if (attrs.of[RTA_MULTIPATH])
		return add_next_hops(host, route, attrs.of[RTA_MULTIPATH]);
	/* With ignore_routes_with_linkdown, a route without a carrier is passed over. */
	if (header->rtm_flags & RTNH_F_DEAD)
		return MNL_CB_OK;
	if (attrs.of[RTA_NH_ID] && !attrs.of[RTA_OIF])
		return add_next_hop_object(host, route, mnl_attr_get_u32(attrs.of[RTA_NH_ID]));
	return add_route(host, route, (unsigned int)rp_netlink_number(attrs.of[RTA_OIF]).value);
}

static int read_next_hop(const struct nlmsghdr *message, void *context)
{
	struct rp_netlink_attrs attrs = rp_netlink_attrs(message, sizeof(struct rtmsg));
	struct rp_host_route *route = context;

	route->gateway = rp_route_gateway(&attrs);
	if (!route->table)
		route->source = rp_netlink_gid(attrs.of[RTA_PREFSRC]);
	if_indextoname((unsigned int)rp_netlink_number(attrs.of[RTA_OIF]).value, route->netdev);
	return MNL_CB_OK;
}

static int look_up(const struct rp_route_key *key, unsigned int flags, mnl_cb_t read,
		   struct rp_host_route *route)
{
	struct rp_netlink_request request;
	struct nlmsghdr *message =
		rp_netlink_start(&request, RTM_GETROUTE, 0, sizeof(struct rtmsg));
	struct rtmsg *header = mnl_nlmsg_get_payload(message);

	header->rtm_family = rp_netlink_put_gid(message, RTA_DST, &key->to);
	header->rtm_dst_len = rp_gid_is_ipv4(&key->to) ? 32 : 128;
	if (!rp_gid_is_zero(&key->from)) {
		rp_netlink_put_gid(message, RTA_SRC, &key->from);
		header->rtm_src_len = header->rtm_dst_len;
	}
	/* The RDMA stack names no protocol. Here IPv4 would assume UDP, and it refuses 0. */
	if (header->rtm_family == AF_INET)
		mnl_attr_put_u8(message, RTA_IP_PROTO, IPPROTO_ICMP);
	header->rtm_flags = flags;
	if (flags && header->rtm_family == AF_INET)
		header->rtm_flags |= RTM_F_LOOKUP_TABLE;
	if (key->netdev[0])
		mnl_attr_put_u32(message, RTA_OIF, if_nametoindex(key->netdev));
	mnl_attr_put_u32(message, RTA_UID, 0); /* the RDMA stack asks as root, whoever uses it */
	return rp_netlink_ask(NETLINK_ROUTE, message, read, route);
}

/* Only the kernel knows what its rules make of one address. */
static void ask_route(struct rp_host *host)
{
	const struct rp_gid *peer = &host->question.peer;
	struct rp_host_route route = { .to = { *peer, rp_gid_is_ipv4(peer) ? 32 : 128 } };
	struct rp_route answer;

	if (rp_gid_is_zero(peer) || rp_gid_is_link_local(peer))
		return;
	if (rp_route_get(peer, 0, &answer) == 0 && answer.local) {
		route.source = answer.source;
		add_route(host, route, rp_host_address_owner(peer));
		return;
	}
	/* A refusal, as by a blackhole, is kept without a netdev. */
	look_up(&(struct rp_route_key){ .to = *peer }, 0, read_next_hop, &route);
	add_route(host, route, if_nametoindex(route.netdev));
}

int rp_snapshot_routes(struct rp_host *host)
{
	ask_route(host);
	return rp_netlink_dump(RTM_GETROUTE, sizeof(struct rtmsg), read_route, host);
}

static int read_match(const struct nlmsghdr *message, void *route)
{
	struct rp_netlink_attrs attrs = rp_netlink_attrs(message, sizeof(struct rtmsg));

	*(struct rp_host_route *)route = route_of(mnl_nlmsg_get_payload(message), &attrs);
	return MNL_CB_OK;
}

static int add_lookup(struct rp_host *host, const struct rp_gid *from, const char *netdev)
{
	struct rp_host_lookup *lookup = rp_list_add(&host->lookups);

	if (!lookup)
		return -ENOMEM;
	lookup->key = (struct rp_route_key){ .to = host->question.peer, .from = *from };
	strlcpy(lookup->key.netdev, netdev, sizeof(lookup->key.netdev));
	/* Without a match, a plain IPv4 lookup would assume that the peer is on the link. */
	if (look_up(&lookup->key, RTM_F_FIB_MATCH, read_match, &lookup->route))
		return 0;
	look_up(&lookup->key, 0, read_next_hop, &lookup->route);
	if (rp_gid_is_zero(&lookup->route.source))
		lookup->route.source =
			source_on(rp_host_netdev(host, lookup->route.netdev), &lookup->route);
	return 0;
}

static int add_lookups(struct rp_host *host, const struct rp_host_netdev *netdev)
{
	RP_EACH(address, netdev->addresses) {
		if (rp_gid_is_ipv4(&address->ip) != rp_gid_is_ipv4(&host->question.peer) ||
		    rp_gid_is_link_local(&address->ip))
			continue;
		if (add_lookup(host, &address->ip, netdev->name))
			return -ENOMEM;
		if (netdev->rp_filter && add_lookup(host, &address->ip, ""))
			return -ENOMEM;
	}
	return 0;
}

int rp_snapshot_lookups(struct rp_host *host)
{
	const struct rp_gid *peer = &host->question.peer;

	if (rp_gid_is_zero(peer) || rp_gid_is_link_local(peer) || rp_host_owner(host, peer))
		return 0;
	RP_EACH(netdev, host->netdevs)
		if (rp_host_carrier(host, netdev->name) && add_lookups(host, netdev))
			return -ENOMEM;
	return 0;
}
