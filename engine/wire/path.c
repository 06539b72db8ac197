#include "wire/path.h"

#include "wire/build.h"
#include "wire/opcode.h"

void rp_path_ethernet(const struct rp_path *path, struct rp_packet *pkt)
{
	*pkt = (struct rp_packet){
		.headers = RP_ETHERNET | (path->tagged ? RP_BIT(RP_VLAN) : 0),
		.eth = { .dst = path->dst_mac, .src = path->src_mac },
		.vlan = { .id = path->vlan, .pcp = path->pcp },
	};
}

static void start_network(const struct rp_path *path, enum rp_header header, struct rp_packet *pkt)
{
	rp_path_ethernet(path, pkt);
	pkt->headers |= RP_BIT(header);
	pkt->ip.src = path->sgid;
	pkt->ip.dst = path->dgid;
	pkt->ip.dscp = path->dscp;
	pkt->ip.ecn = path->ecn;
	pkt->ip.flow_label = path->flow_label;
	pkt->ip.hop_limit = path->hop_limit;
	pkt->ip.df = 1;
}

void rp_path_ip(const struct rp_path *path, struct rp_packet *pkt)
{
	start_network(path, rp_gid_is_ipv4(&path->sgid) ? RP_IPV4 : RP_IPV6, pkt);
}

void rp_path_bth(const struct rp_path *path, uint8_t opcode, struct rp_packet *pkt)
{
	if (path->rocev1) {
		start_network(path, RP_GRH, pkt);
	} else {
		rp_path_ip(path, pkt);
		pkt->headers |= RP_BIT(RP_UDP);
		pkt->udp.sport = path->sport;
		pkt->udp.dport = RP_ROCE_UDP_PORT;
	}
	pkt->headers |= RP_BIT(RP_BTH) | rp_opcodes[opcode].headers;
	pkt->bth.opcode = opcode;
	pkt->bth.pkey = RP_DEFAULT_PKEY;
	pkt->bth.migreq = 1; /* as from an mlx5 QP, which starts out migrated */
}

uint32_t rp_path_frame_bytes(const struct rp_path *path, uint8_t opcode, uint32_t payload_bytes)
{
	struct rp_packet pkt;

	rp_path_bth(path, opcode, &pkt);
	pkt.payload_bytes = payload_bytes;
	return rp_frame_bytes(&pkt);
}

uint32_t rp_path_mtu_needed(const struct rp_path *path, uint32_t pmtu)
{
	return rp_path_frame_bytes(path, RP_WRITE_ONLY_IMM, pmtu) - rp_path_ethernet_bytes(path);
}

uint32_t rp_path_pmtu_within(const struct rp_path *path, uint32_t mtu)
{
	for (uint32_t pmtu = RP_PMTU_MAX; pmtu >= RP_PMTU_MIN; pmtu /= 2)
		if (rp_path_mtu_needed(path, pmtu) <= mtu)
			return pmtu;
	return 0;
}

uint16_t rp_roce_source_port(uint32_t flow_label, uint32_t qpn_a, uint32_t qpn_b)
{
	if (!flow_label) {
		uint64_t product = (uint64_t)qpn_a * qpn_b;

		product ^= product >> 20;
		flow_label = (product ^ product >> 40) & 0xfffff;
	}
	return (uint16_t)(0xc000 | ((flow_label & 0x3fff) ^ flow_label >> 14));
}

struct rp_path rp_path_back(const struct rp_packet *pkt)
{
	bool tagged = rp_packet_has(pkt, RP_VLAN);

	return (struct rp_path){
		.src_mac = pkt->eth.dst,
		.dst_mac = pkt->eth.src,
		.sgid = pkt->ip.dst,
		.dgid = pkt->ip.src,
		.tagged = tagged,
		.rocev1 = rp_packet_has(pkt, RP_GRH),
		.vlan = tagged ? pkt->vlan.id : 0,
		.pcp = tagged ? pkt->vlan.pcp : 0,
		.sport = rp_packet_has(pkt, RP_UDP) ? pkt->udp.sport : 0,
		.dscp = pkt->ip.dscp,
		.hop_limit = RP_HOP_LIMIT,
	};
}
