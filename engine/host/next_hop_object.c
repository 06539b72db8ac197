#include "host/next_hop_object.h"

#include <linux/nexthop.h>
#include <linux/rtnetlink.h>

#include "host/netlink.h"

static void read_members(const struct nlattr *group, struct rp_next_hop_object *object)
{
	const struct nexthop_grp *members = mnl_attr_get_payload(group);

	object->member_count =
		rp_min(mnl_attr_get_payload_len(group) / sizeof(*members), RP_GROUP_MEMBERS_MAX);
	for (size_t i = 0; i < object->member_count; i++)
		object->members[i] = members[i].id;
}

static int read_object(const struct nlmsghdr *message, void *context)
{
	struct rp_netlink_attrs attrs = rp_netlink_attrs(message, sizeof(struct nhmsg));
	struct rp_next_hop_object *object = context;

	object->gateway = rp_netlink_gid(attrs.of[NHA_GATEWAY]);
	object->netdev_index = (unsigned int)rp_netlink_number(attrs.of[NHA_OIF]).value;
	if (attrs.of[NHA_GROUP])
		read_members(attrs.of[NHA_GROUP], object);
	return MNL_CB_OK;
}

struct rp_next_hop_object rp_next_hop_object(uint32_t id)
{
	struct rp_netlink_request request;
	struct nlmsghdr *message =
		rp_netlink_start(&request, RTM_GETNEXTHOP, 0, sizeof(struct nhmsg));
	struct rp_next_hop_object object = { 0 };

	mnl_attr_put_u32(message, NHA_ID, id);
	rp_netlink_ask(NETLINK_ROUTE, message, read_object, &object);
	return object;
}
