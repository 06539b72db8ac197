/* The policy rules of a snapshot. */
#include <errno.h>
#include <linux/fib_rules.h>
#include <linux/rtnetlink.h>

#include "host/netlink.h"
#include "host/snapshot.h"

/* Newer than the headers that we build with. */
#define ATTR_DSCP      25
#define ATTR_FLOWLABEL 26

static uint64_t number(const struct rp_netlink_attrs *attrs, int type)
{
	return rp_netlink_number(attrs->of[type]).value;
}

static bool leaves_out_root(const struct nlattr *attr)
{
	const struct fib_rule_uid_range *range;

	if (!attr || mnl_attr_get_payload_len(attr) < sizeof(*range))
		return false;
	range = mnl_attr_get_payload(attr);
	return range->start != 0;
}

/* The RDMA stack looks a route up as root, and with no mark, class, protocol or port. */
static bool is_for_other_traffic(const struct fib_rule_hdr *header,
				 const struct rp_netlink_attrs *attrs)
{
	uint64_t mask = rp_or(rp_netlink_number(attrs->of[FRA_FWMASK]), UINT32_MAX);

	if (header->tos || number(attrs, ATTR_DSCP) || number(attrs, ATTR_FLOWLABEL))
		return true;
	if (number(attrs, FRA_FWMARK) & mask || number(attrs, FRA_IP_PROTO))
		return true;
	if (attrs->of[FRA_SPORT_RANGE] || attrs->of[FRA_DPORT_RANGE] || attrs->of[FRA_TUN_ID])
		return true;
	return leaves_out_root(attrs->of[FRA_UID_RANGE]);
}

static void read_action(const struct fib_rule_hdr *header, const struct rp_netlink_attrs *attrs,
			struct rp_host_rule *rule)
{
	struct rp_maybe suppress = rp_netlink_number(attrs->of[FRA_SUPPRESS_PREFIXLEN]);

	if (number(attrs, FRA_L3MDEV)) {
		rule->action = RP_ACTION_LOOKUP_VRF;
	} else if (header->action == FR_ACT_TO_TBL) {
		rule->action = RP_ACTION_LOOKUP;
		rule->target =
			(uint32_t)rp_or(rp_netlink_number(attrs->of[FRA_TABLE]), header->table);
	} else if (header->action == FR_ACT_GOTO) {
		rule->action = RP_ACTION_GOTO;
		rule->target = (uint32_t)number(attrs, FRA_GOTO);
	} else if (header->action == FR_ACT_NOP) {
		rule->action = RP_ACTION_NOTHING;
	} else {
		rule->action = RP_ACTION_REJECT;
	}
	if (suppress.value != UINT32_MAX)
		rule->suppress_prefix = suppress;
}

static int read_rule(const struct nlmsghdr *message, void *context)
{
	const struct fib_rule_hdr *header = mnl_nlmsg_get_payload(message);
	struct rp_netlink_attrs attrs = rp_netlink_attrs(message, sizeof(*header));
	struct rp_host *host = context;
	struct rp_host_rule *rule;

	if (header->family != AF_INET && header->family != AF_INET6)
		return MNL_CB_OK;
	rule = rp_list_add(&host->rules);
	if (!rule)
		return MNL_CB_ERROR;
	*rule = (struct rp_host_rule){
		.priority = (uint32_t)number(&attrs, FRA_PRIORITY),
		.ipv6 = header->family == AF_INET6,
		.from = { rp_netlink_gid(attrs.of[FRA_SRC]), header->src_len },
		.to = { rp_netlink_gid(attrs.of[FRA_DST]), header->dst_len },
		.other_traffic = is_for_other_traffic(header, &attrs),
		.inverted = header->flags & FIB_RULE_INVERT,
	};
	rp_netlink_text(attrs.of[FRA_IIFNAME], rule->in_netdev, sizeof(rule->in_netdev));
	rp_netlink_text(attrs.of[FRA_OIFNAME], rule->out_netdev, sizeof(rule->out_netdev));
	rule->suppress_group = rp_netlink_number(attrs.of[FRA_SUPPRESS_IFGROUP]);
	read_action(header, &attrs, rule);
	return MNL_CB_OK;
}

int rp_snapshot_rules(struct rp_host *host)
{
	int result = rp_netlink_dump(RTM_GETRULE, sizeof(struct fib_rule_hdr), read_rule, host);

	/* A kernel may be built without policy routing. */
	if (result == -EOPNOTSUPP || result == -EAFNOSUPPORT)
		return 0;
	return result;
}
