/* What perftest's raw tools print before their table. */
#include <ctype.h>
#include <inttypes.h>

#include "render/perftest_layout.h"

#include "wire/build.h"

#define MODERATED_BYTES	   8192
#define DEFAULT_MODERATION 100

/* A depth of 0 is one that this side has no use for, and does not print. */
struct facts {
	char title[64];
	const char *device;
	bool srq;
	uint64_t post_list, queues, tx_depth, rx_depth, moderation, mtu;
};

static uint64_t moderation_of(const struct options *opt, uint64_t tx_depth)
{
	uint64_t by_default = DEFAULT_MODERATION;

	if (rp_or(opt->run.size, RP_NEVER) > MODERATED_BYTES)
		by_default = 1;
	return rp_min(rp_or(opt->output.moderation, by_default), tx_depth);
}

static const char *device_of(const struct results *all)
{
	if (all->opt->port.device)
		return all->opt->port.device;
	if (all->rdma_device_name[0])
		return all->rdma_device_name;
	return all->device_name;
}

static void set_title(struct facts *facts, const struct options *opt)
{
	const char *direction = "", *posting = "", *kind = "", *forwarding = "";

	if (opt->run.both_ways)
		direction = "Bidirectional ";
	if (facts->post_list > 1)
		posting = "Post List ";
	if (opt->command == BW)
		kind = "BW ";
	else if (!opt->run.burst.set)
		kind = "Latency ";
	if (opt->flow.mac_forwarding)
		forwarding = "forwarding ";
	snprintf(facts->title, sizeof(facts->title), "Send %s%s%s%sTest", direction, posting, kind,
		 forwarding);
}

static void set_depths(struct facts *facts, const struct options *opt)
{
	bool one_way = opt->command == BW && !opt->run.both_ways;
	uint64_t tx = options_depth(opt), rx = rp_or(opt->port.rx_depth, 512);

	if (opt->command == LAT && !opt->run.burst.set)
		tx = rp_or(opt->qp.depth, 1);
	if (!opt->run.duration_ns.set) {
		tx = rp_min(tx, options_iterations(opt));
		rx = rp_min(rx, options_iterations(opt));
	}
	if (!one_way || !opt->address.serving)
		facts->tx_depth = tx;
	if (!one_way || opt->address.serving)
		facts->rx_depth = rx + rx % 2;
	if (opt->command == BW)
		facts->moderation = moderation_of(opt, tx);
}

static struct facts facts_of(const struct results *all)
{
	const struct options *opt = all->opt;
	struct facts facts = {
		.srq = opt->output.srq,
		.post_list = rp_or(opt->run.batch, 1),
		.device = device_of(all),
		.queues = options_queues(opt),
		.mtu = all->path_mtu,
	};

	if (options_raw(opt))
		facts.mtu = rp_or(opt->run.mtu, PERFTEST_CAP);
	set_depths(&facts, opt);
	set_title(&facts, opt);
	return facts;
}

json_t *perftest_test_info(const struct results *all)
{
	struct facts facts = facts_of(all);
	bool raw = options_raw(all->opt);
	char test[sizeof(facts.title)];
	json_t *info;

	snprintf(test, sizeof(test), "%s", facts.title);
	for (char *c = test; *c; c++)
		if (*c == ' ')
			*c = '_';
	info = json_pack("{ss ss ss si ss ss ss ss ss}", "test", test, "Dual_port", "OFF", "Device",
			 facts.device, "Number_of_qps", (int)facts.queues, "Transport_type", "IB",
			 "Connection_type", raw ? "RawEth" : "RC", "Using_SRQ",
			 facts.srq ? "ON" : "OFF", "PCIe_relax_order", "ON", "ibv_wr_API", "OFF");
	if (facts.tx_depth)
		json_object_set_new(info, "TX_depth", json_integer((json_int_t)facts.tx_depth));
	if (facts.rx_depth)
		json_object_set_new(info, "RX_depth", json_integer((json_int_t)facts.rx_depth));
	if (facts.moderation)
		json_object_set_new(info, "CQ_Moderation",
				    json_integer((json_int_t)facts.moderation));
	json_object_update_new(info,
			       json_pack("{si ss si si ss ss}", "Mtu", (int)facts.mtu, "Link_type",
					 "Ethernet", "GID_index",
					 (int)all->opt->address.gid_index.value, "Max_inline_data",
					 0, "rdma_cm_QPs", "OFF", "Data_ex_method", "Ethernet"));
	return info;
}

void perftest_print_notices(const struct results *all)
{
	const struct options *opt = all->opt;
	uint64_t asked = rp_or(opt->run.size, opt->command == LAT ? 2 : 65536),
		 cap = facts_of(all).mtu;

	if (opt->persona == AS_RDMAPKT || opt->run.all_sizes)
		return;
	if (asked < all->sizes[0])
		printf(" Min msg size for RawEth is %uB - changing msg size to %u \n",
		       all->sizes[0], all->sizes[0]);
	else if (asked > cap)
		fprintf(stderr,
			" Max msg size in RawEth is MTU %" PRIu64
			"\n Changing msg size to this MTU\n",
			cap);
}

static void print_facts(const struct facts *facts)
{
	printf(PERFTEST_RULE "                    %s\n", facts->title);
	printf(" Dual-port       : OFF\t\tDevice         : %s\n", facts->device);
	printf(" Number of qps   : %" PRIu64 "\t\tTransport type : IB\n", facts->queues);
	printf(" Connection type : RawEth\t\tUsing SRQ      : %s\n", facts->srq ? "ON" : "OFF");
	printf(" PCIe relax order: ON\n ibv_wr* API     : OFF\n");
	if (facts->tx_depth)
		printf(" TX depth        : %" PRIu64 "\n", facts->tx_depth);
	if (facts->post_list > 1)
		printf(" Post List       : %" PRIu64 "\n", facts->post_list);
	if (facts->rx_depth)
		printf(" RX depth        : %" PRIu64 "\n", facts->rx_depth);
	if (facts->moderation)
		printf(" CQ Moderation   : %" PRIu64 "\n", facts->moderation);
	printf(" Mtu             : %" PRIu64 "[B]\n", facts->mtu);
	printf(" Link type       : Ethernet\n GID index       : 0\n Max inline data : 0[B]\n");
	printf(" rdma_cm QPs\t : OFF\n Data ex. method : Ethernet\n" PERFTEST_RULE);
}

static struct rp_addr_text capitals(const struct rp_mac *mac)
{
	struct rp_addr_text text = rp_mac_text(mac);

	for (char *c = text.s; *c; c++)
		*c = (char)toupper((unsigned char)*c);
	return text;
}

static void print_filter(const struct options *opt, const struct rp_packet *pkt)
{
	bool has_addresses =
		!rp_gid_is_zero(&opt->flow.local.ip) && !rp_gid_is_zero(&opt->flow.remote.ip);
	const char *any = rp_packet_has(pkt, RP_IPV4) ? "0.0.0.0" : "::";

	printf("MAC attached  : %s\n", capitals(&pkt->eth.src).s);
	if (has_addresses && opt->address.serving) {
		printf("spec_info - dst_ip   : %s\n", rp_gid_text(&pkt->ip.src).s);
		printf("spec_info - src_ip   : %s\n", rp_gid_text(&pkt->ip.dst).s);
	} else if (has_addresses) {
		printf("spec_info - dst_ip   : %s\n", any);
		printf("spec_info - src_ip   : %s\n", any);
	}
	if (!(pkt->headers & RP_PORT_HEADERS))
		return;
	printf("spec_info - dst_port : %u\n", rp_packet_ports(pkt).source);
	printf("spec_info - src_port : %u\n", rp_packet_ports(pkt).destination);
}

static void print_rule(char edge, int width)
{
	putchar(edge);
	for (int i = 2; i < width; i++)
		putchar('-');
	printf("%c\n", edge);
}

static const char *type_name(const struct rp_packet *pkt)
{
	if (rp_packet_has(pkt, RP_IPV4))
		return "IPv4";
	if (rp_packet_has(pkt, RP_IPV6))
		return "IPv6";
	return "DEFAULT";
}

static const char *protocol_name(const struct rp_packet *pkt)
{
	if (rp_packet_has(pkt, RP_UDP))
		return "UDP";
	if (rp_packet_has(pkt, RP_TCP))
		return "TCP";
	return "EMPTY";
}

static void print_ethernet(const struct rp_packet *pkt)
{
	const char *type = type_name(pkt);
	bool tagged = rp_packet_has(pkt, RP_VLAN);
	int width = tagged ? 76 : 62;

	printf("**raw ethernet header****************************************\n\n");
	print_rule('-', width);
	printf("| Dest MAC         | Src MAC          |");
	if (tagged)
		printf("    vlan tag    |   Packet Type     |\n");
	else
		printf(" Packet Type          |\n");
	print_rule('|', width);
	printf("| %s| %s|", capitals(&pkt->eth.dst).s, capitals(&pkt->eth.src).s);
	if (tagged)
		printf("   0x8100%04x   |%-19s|\n", pkt->vlan.pcp << 13 | pkt->vlan.id, type);
	else
		printf("%-22s|\n", type);
	print_rule('|', width);
	putchar('\n');
}

static void print_ip(const struct rp_packet *pkt)
{
	const char *protocol = protocol_name(pkt);
	bool ipv4 = rp_packet_has(pkt, RP_IPV4);
	int width = ipv4 ? 12 : 26;

	if (ipv4)
		printf("**IP header**************\n");
	else
		printf("***************IPv6 header*************\n");
	print_rule('|', width + 13);
	printf("|Version   |%-*u|\n", width, pkt->ip.version);
	if (ipv4)
		printf("|Ihl       |%-12u|\n|TOS       |%-12u|\n|TOT LEN   |%-12u|\n|ID        "
		       "|%-12u|\n|Frag      |%-12u|\n",
		       pkt->ip.ihl, pkt->ip.dscp << 2 | pkt->ip.ecn, pkt->ip.length, pkt->ip.id,
		       pkt->ip.fragment_offset);
	printf("|%-10s|%-*u|\n|protocol  |%-*s|\n", ipv4 ? "TTL" : "Hop Limit", width,
	       pkt->ip.hop_limit, width, protocol);
	if (ipv4)
		printf("|Check sum |%-12X|\n", pkt->ip.checksum);
	printf("|Source IP |%-*s|\n", width, rp_gid_text(&pkt->ip.src).s);
	printf("|Dest IP   |%-*s|\n", width, rp_gid_text(&pkt->ip.dst).s);
	print_rule('|', width + 13);
	putchar('\n');
}

static void print_ports(const struct rp_packet *pkt)
{
	bool tcp = rp_packet_has(pkt, RP_TCP);

	printf("**%s header***********\n", protocol_name(pkt));
	print_rule('|', 23);
	printf("|Src  Port |%-10u|\n|Dest Port |%-10u|\n", rp_packet_ports(pkt).source,
	       rp_packet_ports(pkt).destination);
	if (tcp)
		printf("|offset    |%-10u|\n|window    |%-10u|\n", pkt->tcp.offset,
		       pkt->tcp.window);
	else
		printf("|Len       |%-10u|\n|check sum |%-10u|\n", pkt->udp.length, 0);
	print_rule('|', 23);
}

/* The first frame that has this pair of ports. */
static struct rp_packet frame_of(const struct results *all, uint32_t pair)
{
	uint8_t frame[RP_FRAME_MAX_BYTES];
	struct rp_packet pkt;

	rp_raw_packet(&all->headers, all->sizes[0] - RP_FCS_BYTES, &pkt);
	pkt.tcp.sport = pkt.udp.sport = (uint16_t)(pkt.udp.sport + pair);
	pkt.tcp.dport = pkt.udp.dport = (uint16_t)(pkt.udp.dport + pair);
	rp_frame_build(&pkt, frame, sizeof(frame));
	return pkt;
}

void perftest_print_banner(const struct results *all)
{
	uint32_t pairs = (uint32_t)rp_max(all->headers.port_pairs, 1);
	struct facts facts = facts_of(all);
	struct rp_packet pkt;

	print_facts(&facts);
	for (uint32_t pair = 0; facts.rx_depth && pair < pairs; pair++) {
		pkt = frame_of(all, pair);
		print_filter(all->opt, &pkt);
	}
	for (uint64_t box = 0; facts.tx_depth && box < facts.queues * pairs; box++) {
		pkt = frame_of(all, (uint32_t)(box % pairs));
		print_ethernet(&pkt);
		if (pkt.headers & RP_IP_HEADERS)
			print_ip(&pkt);
		if (pkt.headers & RP_PORT_HEADERS)
			print_ports(&pkt);
	}
}
