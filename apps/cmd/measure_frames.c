/* The headers and sizes of raw frames, for client and server alike. Sizes count the FCS. */
#include <inttypes.h>

#include "cmd/measurement.h"
#include "wire/field.h"

#define FRAME_MIN (RP_FRAME_MIN_BYTES + RP_FCS_BYTES)

static void add_ports(struct rp_packet *headers, bool tcp, uint64_t source, uint64_t destination)
{
	headers->headers |= RP_BIT(tcp ? RP_TCP : RP_UDP);
	headers->udp.sport = headers->tcp.sport = (uint16_t)source;
	headers->udp.dport = headers->tcp.dport = (uint16_t)destination;
	headers->tcp.window = 8192;
}

/* As perftest builds it: no DF, no ECN, and zeros for an address that was left out. */
static void add_perftest_ip(const struct session *s, struct rp_packet *headers)
{
	const struct flow_options *given = &s->opt->flow;
	struct rp_gid none = { 0 };

	if (given->ipv6) {
		headers->headers |= RP_BIT(RP_IPV6);
		headers->ip.protocol = RP_PROTO_NONE;
	} else {
		headers->headers |= RP_BIT(RP_IPV4);
		headers->ip.protocol = 0;
		none = RP_GID_IPV4(0, 0, 0, 0);
	}
	headers->ip.src = rp_gid_is_zero(&given->local.ip) ? none : given->local.ip;
	headers->ip.dst = rp_gid_is_zero(&given->remote.ip) ? none : given->remote.ip;
	headers->ip.dscp = s->connection.peer.path.dscp;
	headers->ip.ecn = (uint8_t)s->opt->address.ecn.value;
	headers->ip.hop_limit = s->connection.peer.path.hop_limit;
	if (given->local.port.set)
		add_ports(headers, given->tcp, given->local.port.value, given->remote.port.value);
}

/* Only IP gets past a router, and only IP has a DSCP. */
static bool needs_udp(const struct session *s)
{
	const struct options *opt = s->opt;
	bool load_has_a_class =
		options_have_load(opt) && (opt->load.dscp.set || opt->address.dscp.set);

	if (rp_peer_is_routed(&s->connection.peer))
		return true;
	return load_has_a_class && !rp_gid_is_zero(&s->connection.peer.path.dgid);
}

static struct rp_raw_headers make_flow(const struct session *s)
{
	const struct flow_options *given = &s->opt->flow;
	uint16_t ip_type = given->ipv6 ? RP_TYPE_IPV6 : RP_TYPE_IPV4;
	uint16_t type = (uint16_t)given->ethertype.value;
	struct rp_raw_headers flow = {
		.port_pairs = (uint32_t)given->flows.value,
		.pair_burst = 1,
		.steps_pcp = given->vlan_pcp.value == STEP_PCP,
		.promiscuous = given->promiscuous,
	};

	if (s->opt->command != LAT)
		flow.pair_burst = (uint32_t)rp_or(given->flows_burst, 1);
	rp_path_ethernet(&s->connection.peer.path, &flow.headers);
	if (!rp_gid_is_zero(&given->local.ip) || !rp_gid_is_zero(&given->remote.ip)) {
		add_perftest_ip(s, &flow.headers);
		if (type != ip_type)
			flow.forced_type = type;
	} else if (needs_udp(s)) {
		rp_path_ip(&s->connection.peer.path, &flow.headers);
		add_ports(&flow.headers, false, rp_or(s->opt->address.sport, RP_RAW_UDP_PORT),
			  RP_RAW_UDP_PORT);
	} else {
		flow.headers.eth.type = type;
	}
	if (given->multicast && s->opt->address.serving)
		flow.group = s->opt->address.dst_mac;
	return flow;
}

static void add_sweep(struct measurement *m, uint32_t least, uint32_t most)
{
	m->results.sizes[m->results.size_count++] = least;
	for (uint32_t bytes = FRAME_MIN; bytes < most; bytes *= 2)
		if (bytes > least)
			m->results.sizes[m->results.size_count++] = bytes;
	if (most > least)
		m->results.sizes[m->results.size_count++] = most;
}

/* perftest cuts -s to 1518 unless -m says otherwise. Under our own name, only -m cuts it. */
static uint64_t cap_for(const struct options *opt, uint32_t port_most)
{
	if (opt->run.mtu.set || opt->persona != AS_RDMAPKT)
		return rp_or(opt->run.mtu, PERFTEST_CAP);
	if (opt->run.all_sizes)
		return port_most;
	if (opt->run.size.set)
		return RP_NEVER;
	return rp_min(PERFTEST_CAP, port_most);
}

/* RP_NEVER stands for the largest size, and 0 for the smallest. */
static uint64_t size_asked(const struct options *opt)
{
	if (opt->run.all_sizes)
		return RP_NEVER;
	if (opt->command == LAT)
		return rp_or(opt->run.size, 0);
	return rp_or(opt->run.size, RP_NEVER);
}

static enum status refuse_size(struct session *s, uint64_t bytes, uint32_t most)
{
	const char *alternative = "";

	if (most < RP_FRAME_MAX_BYTES)
		alternative = ", or raise the MTU";
	return outcome_fail(
		&s->outcome,
		"Frames of %" PRIu64
		" bytes do not fit %s, whose MTU of %u allows %u bytes. Use -s %u or less%s.",
		bytes, s->local.device.name, s->local.port.mtu, most, most, alternative);
}

static void note_changed_size(struct session *s, uint64_t asked, uint64_t bytes)
{
	const char *reason = "the limit that -m sets";

	if (bytes > asked)
		reason = "the size of the shortest frame";
	rp_report_note(&s->outcome.report, "size",
		       "-s %" PRIu64 " became %" PRIu64 ", which is %s.", asked, bytes, reason);
}

static enum status listen_for_answers(struct measurement *m)
{
	struct session *s = &m->session;
	struct rp_packet sent = m->results.headers.headers;

	/* The kernel gets these frames too, and would answer them if the address is its own. */
	if (rp_packet_has(&sent, RP_UDP))
		s->local.held_ports[1] =
			rp_address_hold_port(s->local.iface.port, &sent.ip.src, sent.udp.sport);
	else if (s->opt->address.serving)
		s->local.held_ports[1] =
			rp_address_hold_port(s->local.iface.port, NULL, RP_RAW_UDP_PORT);
	if (!rp_mac_is_zero(&m->results.headers.group) &&
	    rp_port_listen(&s->local.port, &s->connection.peer.path.src_mac,
			   &m->results.headers.group, &s->outcome.err))
		return STATUS_CANNOT_RUN;
	if (m->results.headers.forced_type) {
		sent.headers &= ~(RP_IP_HEADERS | RP_PORT_HEADERS);
		sent.eth.type = m->results.headers.forced_type;
	}
	rp_port_expect(&s->local.port, &sent, m->results.headers.port_pairs);
	s->outcome.evidence.raw.looks_like_roce =
		sent.eth.type == RP_TYPE_ROCEV1 ||
		(rp_packet_has(&sent, RP_UDP) && sent.udp.sport == RP_ROCE_UDP_PORT);
	return STATUS_OK;
}

struct rp_raw_headers measurement_load_headers(const struct measurement *m)
{
	const struct load_options *load = &m->session.opt->load;
	struct rp_raw_headers flow = m->results.headers;

	flow.headers.ip.dscp = (uint8_t)rp_or(load->dscp, flow.headers.ip.dscp);
	flow.headers.vlan.pcp = (uint8_t)rp_or(load->pcp, flow.headers.vlan.pcp);
	return flow;
}

static enum status shape_load(struct measurement *m, uint32_t most)
{
	struct session *s = &m->session;
	const struct load_options *load = &s->opt->load;
	uint32_t headers = m->results.headers.headers.headers;
	uint64_t least =
		rp_max(FRAME_MIN, rp_headers_bytes(headers) + RP_STAMP_BYTES + RP_FCS_BYTES);
	uint64_t bytes = rp_or(load->size, rp_min(PERFTEST_CAP, most));

	if (load->dscp.set && !(headers & RP_IP_HEADERS))
		return outcome_fail(
			&s->outcome,
			"These frames have no IP header, and so no DSCP. Name the server "
			"as PEER instead of with -E, or use --load-pcp.");
	if (bytes < least || bytes > most)
		return outcome_fail(&s->outcome,
				    "--load-size %" PRIu64
				    " does not fit these headers and the MTU of "
				    "%s. Use %" PRIu64 " to %u.",
				    bytes, s->local.device.name, least, most);
	m->results.load_bytes = (uint32_t)bytes;
	return STATUS_OK;
}

enum status measurement_shape_frames(struct measurement *m)
{
	struct session *s = &m->session;
	const struct options *opt = s->opt;
	uint32_t around = rp_path_ethernet_bytes(&s->connection.peer.path) + RP_FCS_BYTES, least;
	uint32_t most = (uint32_t)rp_min(s->local.port.mtu + around, RP_FRAME_MAX_BYTES);
	uint64_t asked = size_asked(opt), bytes;

	m->results.headers = make_flow(s);
	least = rp_raw_min_bytes(&m->results.headers) + RP_FCS_BYTES;
	if (needs_udp(s) || opt->run.all_sizes)
		least = (uint32_t)rp_max(least,
					 rp_headers_bytes(m->results.headers.headers.headers) +
						 RP_STAMP_BYTES + RP_FCS_BYTES);
	bytes = rp_max(rp_min(asked, cap_for(opt, most)), least);
	if (bytes > most)
		return refuse_size(s, bytes, most);
	if (opt->run.all_sizes)
		add_sweep(m, least, (uint32_t)bytes);
	else
		m->results.sizes[m->results.size_count++] = (uint32_t)bytes;
	if (opt->run.size.set && !opt->run.all_sizes && bytes != asked)
		note_changed_size(s, asked, bytes);
	if (options_have_load(opt) && shape_load(m, most))
		return STATUS_CANNOT_RUN;
	return listen_for_answers(m);
}
