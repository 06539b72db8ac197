/* The card's rte_flow. What a rule takes, the kernel no longer gets: nftables sees to that. */
#include <bsd/string.h>
#include <spawn.h>
#include <sys/wait.h>

#include <ethdev_driver.h>
#include <rte_flow_driver.h>

#include "base/phrase.h"
#include "card.h"

#define RULES_MAX 1024

/* The fields that a rule may test, in network order. */
struct key {
	uint8_t dst_mac[6], src_mac[6], type[2], src[16], dst[16], protocol[1], port[2], tagged;
};

struct rte_flow {
	struct key value, mask;
};

static struct rte_flow rules[RULES_MAX];
static unsigned int rule_count;
static bool isolated;

bool card_isolated(void)
{
	return isolated;
}

static void nft(const char *command)
{
	char *const argv[] = { "nft", (char *)command, NULL }, *const nothing[] = { NULL };
	int status = -1;
	pid_t child;

	if (posix_spawn(&child, "/usr/sbin/nft", NULL, NULL, argv, nothing) ||
	    waitpid(child, &status, 0) < 0 || status)
		abort();
}

void card_flush_rules(void)
{
	if (rule_count)
		nft("flush chain bridge card steered");
	rule_count = 0;
}

static bool matches(const struct rte_flow *rule, const struct key *key)
{
	const uint8_t *have = (const void *)key, *value = (const void *)&rule->value;
	const uint8_t *mask = (const void *)&rule->mask;

	for (size_t i = 0; i < sizeof(*key); i++)
		if ((have[i] ^ value[i]) & mask[i])
			return false;
	return true;
}

bool card_steers(const struct rp_packet *pkt)
{
	bool udp = rp_packet_has(pkt, RP_UDP), tcp = rp_packet_has(pkt, RP_TCP);
	uint16_t type = htons(pkt->eth.type), port = htons(udp ? pkt->udp.dport : pkt->tcp.dport);
	struct key key = { 0 };

	memcpy(key.dst_mac, &pkt->eth.dst, sizeof(key.dst_mac));
	memcpy(key.src_mac, &pkt->eth.src, sizeof(key.src_mac));
	memcpy(key.type, &type, sizeof(type));
	key.tagged = rp_packet_has(pkt, RP_VLAN);
	if (rp_packet_has(pkt, RP_IPV4) || rp_packet_has(pkt, RP_IPV6)) {
		memcpy(key.src, &pkt->ip.src, sizeof(key.src));
		memcpy(key.dst, &pkt->ip.dst, sizeof(key.dst));
		key.protocol[0] = pkt->ip.protocol;
	}
	if (udp || tcp)
		memcpy(key.port, &port, sizeof(port));
	for (unsigned int i = 0; i < rule_count; i++)
		if (matches(&rules[i], &key))
			return true;
	return false;
}

#define COPY(to, from) memcpy(to, &(from), sizeof(from))

static bool read_item(enum rte_flow_item_type type, const void *from, struct key *key)
{
	const struct rte_ether_hdr *eth = from;
	const struct rte_ipv4_hdr *ipv4 = from;
	const struct rte_ipv6_hdr *ipv6 = from;
	const struct rte_udp_hdr *ports = from;

	if (!from)
		return true;
	if (type == RTE_FLOW_ITEM_TYPE_ETH) {
		memcpy(key, eth, sizeof(*eth));
	} else if (type == RTE_FLOW_ITEM_TYPE_VLAN) {
		COPY(key->type, ((const struct rte_vlan_hdr *)from)->eth_proto);
	} else if (type == RTE_FLOW_ITEM_TYPE_IPV4) {
		COPY(key->src + RP_GID_IPV4_AT, ipv4->src_addr);
		COPY(key->dst + RP_GID_IPV4_AT, ipv4->dst_addr);
		COPY(key->protocol, ipv4->next_proto_id);
	} else if (type == RTE_FLOW_ITEM_TYPE_IPV6) {
		COPY(key->src, ipv6->src_addr);
		COPY(key->dst, ipv6->dst_addr);
		COPY(key->protocol, ipv6->proto);
	} else if (type == RTE_FLOW_ITEM_TYPE_UDP || type == RTE_FLOW_ITEM_TYPE_TCP) {
		COPY(key->port, ports->dst_port);
	} else {
		return false;
	}
	return true;
}

static unsigned int number(const uint8_t bytes[2])
{
	return bytes[0] * 256u + bytes[1];
}

/* What mlx5 makes of an item beyond its fields. */
static void add_implied(enum rte_flow_item_type item, struct rte_flow *rule)
{
	uint16_t ip = htons(item == RTE_FLOW_ITEM_TYPE_IPV4 ? RP_TYPE_IPV4 : RP_TYPE_IPV6);

	if (item == RTE_FLOW_ITEM_TYPE_ETH)
		rule->mask.tagged = number(rule->mask.type) == UINT16_MAX;
	if (item == RTE_FLOW_ITEM_TYPE_VLAN)
		rule->mask.tagged = rule->value.tagged = 1;
	if (item == RTE_FLOW_ITEM_TYPE_IPV4 || item == RTE_FLOW_ITEM_TYPE_IPV6) {
		COPY(rule->value.type, ip);
		memset(rule->mask.type, 0xff, sizeof(rule->mask.type));
	}
}

static const char *fault_of(const struct rte_flow *rule)
{
	static const uint8_t whole[12] = { [0 ... 11] = 0xff };
	unsigned int type = number(rule->value.type), mask = number(rule->mask.type);
	uint8_t protocol = rule->value.protocol[0];
	bool ip = !((type ^ RP_TYPE_IPV4) & mask) || !((type ^ RP_TYPE_IPV6) & mask);

	if (memcmp(&rule->mask, whole, sizeof(whole)) != 0)
		return "rule-without-both-macs";
	if (!((type ^ RP_TYPE_ARP) & mask) ||
	    (ip &&
	     (!rule->mask.protocol[0] || protocol == RP_PROTO_ICMP || protocol == RP_PROTO_ICMPV6)))
		return "rule-takes-arp-or-icmp";
	if (ip && (protocol == RP_PROTO_UDP || protocol == RP_PROTO_TCP) &&
	    !number(rule->mask.port))
		return "rule-without-ports";
	return NULL;
}

static struct rp_phrase nft_match(const struct rte_flow *rule)
{
	const struct key *value = &rule->value, *mask = &rule->mask;
	struct rp_phrase match =
		rp_phrase("ether daddr %s ether saddr %s meta protocol & 0x%04x == 0x%04x",
			  rp_mac_text((const void *)value->dst_mac).s,
			  rp_mac_text((const void *)value->src_mac).s, number(mask->type),
			  number(value->type));

	if (mask->tagged)
		match = rp_phrase("%s @ll,96,16 %s 0x8100", match.s, value->tagged ? "==" : "!=");
	if (mask->protocol[0])
		match = rp_phrase("%s meta l4proto %u", match.s, value->protocol[0]);
	if (number(mask->port))
		match = rp_phrase("%s th dport & 0x%04x == %u", match.s, number(mask->port),
				  number(value->port));
	return match;
}

static struct rte_flow *create(struct rte_eth_dev *dev, const struct rte_flow_attr *attributes,
			       const struct rte_flow_item *items,
			       const struct rte_flow_action *actions, struct rte_flow_error *error)
{
	struct rte_flow rule = { 0 };
	const char *fault = NULL;

	for (const struct rte_flow_item *item = items; item->type; item++) {
		if (!read_item(item->type, item->spec, &rule.value) ||
		    !read_item(item->type, item->mask, &rule.mask) || item->last)
			fault = "rule-with-an-item-that-group-0-lacks";
		add_implied(item->type, &rule);
	}
	if (!dev->data->dev_started)
		fault = "rule-before-start";
	else if (attributes->group || !attributes->ingress ||
		 actions->type != RTE_FLOW_ACTION_TYPE_QUEUE || rule_count == RULES_MAX)
		fault = "rule-that-a-vf-may-not-make";
	else if (!fault)
		fault = fault_of(&rule);
	if (fault || card_has_quirk("no-steering")) {
		rte_flow_error_set(error, fault ? -card_violation(EINVAL, fault) : ENOTSUP,
				   RTE_FLOW_ERROR_TYPE_UNSPECIFIED, NULL, fault);
		return NULL;
	}
	card_log("rule %s", nft_match(&rule).s);
	nft(rp_phrase("add rule bridge card steered %s drop", nft_match(&rule).s).s);
	card_drain();
	rules[rule_count] = rule;
	return &rules[rule_count++];
}

static int isolate(struct rte_eth_dev *dev, int set, struct rte_flow_error *error)
{
	(void)error;
	if (dev->data->dev_started)
		return card_violation(EBUSY, "isolate-after-start");
	isolated = set;
	return 0;
}

const struct rte_flow_ops card_flow_ops = { .create = create, .isolate = isolate };
