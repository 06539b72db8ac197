/*
 * A verbs device with raw packet QPs, carried over AF_PACKET. Preloaded, it lets perftest's stock
 * raw_ethernet tools run on the netdev that STANDIN_NETDEV names, which is also the device's name.
 *
 * Like a NIC, it delivers only frames that match a flow rule, and completes a receive with an error
 * if the frame is longer than the buffer.
 */
#include <arpa/inet.h>
#include <infiniband/verbs.h>
#include <linux/if_packet.h>
#include <net/ethernet.h>
#include <net/if.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "wire/parse.h"

#pragma GCC diagnostic ignored "-Wunused-parameter"
/* NOLINTBEGIN(misc-unused-parameters) */

/* The header wraps these in macros; we are the functions behind them. */
#undef ibv_query_port
#undef ibv_reg_mr

#define DEPTH	  32768
#define RULES_MAX 64

struct work {
	uint64_t id;
	struct ibv_sge buffer;
};

struct completion_queue {
	struct ibv_cq cq;
	struct work pending[DEPTH]; /* sends that are done, or receives that wait for a frame */
	unsigned int head, tail;
	bool receives;
};

static struct ibv_device adapter = { .node_type = IBV_NODE_CA, .transport_type = IBV_TRANSPORT_IB };
static struct verbs_context verbs;
static struct ibv_flow_attr *rules[RULES_MAX];
static unsigned int rule_count;
static int fd;

static bool masked_equal(const void *have, const void *want, const void *mask, size_t bytes)
{
	for (size_t i = 0; i < bytes; i++)
		if ((((const uint8_t *)have)[i] ^ ((const uint8_t *)want)[i]) &
		    ((const uint8_t *)mask)[i])
			return false;
	return true;
}

#define MATCHES(have, spec, member)                                                                \
	masked_equal(have, &(spec).val.member, &(spec).mask.member, sizeof((spec).val.member))

static bool spec_matches(const struct ibv_flow_spec *spec, const struct rp_packet *pkt)
{
	bool tcp = spec->hdr.type == IBV_FLOW_SPEC_TCP;
	uint16_t type = htons(pkt->eth.type), sport = htons(tcp ? pkt->tcp.sport : pkt->udp.sport),
		 dport = htons(tcp ? pkt->tcp.dport : pkt->udp.dport);

	switch (spec->hdr.type) {
	case IBV_FLOW_SPEC_ETH:
		return MATCHES(&pkt->eth.dst, spec->eth, dst_mac) &&
		       MATCHES(&type, spec->eth, ether_type);
	case IBV_FLOW_SPEC_IPV4:
	case IBV_FLOW_SPEC_IPV4_EXT:
		return rp_packet_has(pkt, RP_IPV4) &&
		       (spec->hdr.type == IBV_FLOW_SPEC_IPV4
				? MATCHES(pkt->ip.src.bytes + RP_GID_IPV4_AT, spec->ipv4, src_ip) &&
					  MATCHES(pkt->ip.dst.bytes + RP_GID_IPV4_AT, spec->ipv4,
						  dst_ip)
				: MATCHES(pkt->ip.src.bytes + RP_GID_IPV4_AT, spec->ipv4_ext,
					  src_ip) &&
					  MATCHES(pkt->ip.dst.bytes + RP_GID_IPV4_AT,
						  spec->ipv4_ext, dst_ip));
	case IBV_FLOW_SPEC_IPV6:
		return rp_packet_has(pkt, RP_IPV6) && MATCHES(&pkt->ip.src, spec->ipv6, src_ip) &&
		       MATCHES(&pkt->ip.dst, spec->ipv6, dst_ip);
	default:
		return rp_packet_has(pkt, tcp ? RP_TCP : RP_UDP) &&
		       MATCHES(&sport, spec->tcp_udp, src_port) &&
		       MATCHES(&dport, spec->tcp_udp, dst_port);
	}
}

static bool is_steered_here(const uint8_t *frame, size_t bytes)
{
	struct rp_packet pkt = { 0 };

	rp_frame_parse(frame, bytes, &pkt);
	for (unsigned int i = 0; i < rule_count; i++) {
		const char *at = (const char *)(rules[i] + 1);
		unsigned int left = rules[i]->num_of_specs;

		for (; left && spec_matches((const void *)at, &pkt); left--)
			at += ((const struct ibv_flow_spec *)(const void *)at)->hdr.size;
		if (!left)
			return true;
	}
	return false;
}

static void *address_of(const struct ibv_sge *buffer)
{
	return (void *)(uintptr_t)buffer->addr; /* NOLINT(performance-no-int-to-ptr) */
}

static void enqueue(struct ibv_cq *cq, uint64_t id, const struct ibv_sge *buffer, bool receives)
{
	struct completion_queue *queue = (struct completion_queue *)cq;

	queue->pending[queue->tail++ % DEPTH] = (struct work){ id, *buffer };
	queue->receives = receives;
}

static int post_send(struct ibv_qp *qp, struct ibv_send_wr *wr, struct ibv_send_wr **bad)
{
	for (; wr; wr = wr->next) {
		send(fd, address_of(wr->sg_list), wr->sg_list->length, 0);
		if (wr->send_flags & IBV_SEND_SIGNALED)
			enqueue(qp->send_cq, wr->wr_id, wr->sg_list, false);
	}
	return 0;
}

static int post_recv(struct ibv_qp *qp, struct ibv_recv_wr *wr, struct ibv_recv_wr **bad)
{
	for (; wr; wr = wr->next)
		enqueue(qp->recv_cq, wr->wr_id, wr->sg_list, true);
	return 0;
}

static bool receive(const struct ibv_sge *buffer, struct ibv_wc *wc)
{
	ssize_t bytes;

	do {
		bytes = recv(fd, address_of(buffer), buffer->length, MSG_DONTWAIT | MSG_TRUNC);
		if (bytes < 0)
			return false;
	} while (!is_steered_here(address_of(buffer), rp_min((size_t)bytes, buffer->length)));
	wc->opcode = IBV_WC_RECV;
	wc->byte_len = (uint32_t)bytes;
	wc->status = wc->byte_len > buffer->length ? IBV_WC_LOC_LEN_ERR : IBV_WC_SUCCESS;
	return true;
}

/* One receive at a time: looking for a second would cost a latency test a system call. */
static int poll_cq(struct ibv_cq *cq, int room, struct ibv_wc *wc)
{
	struct completion_queue *queue = (struct completion_queue *)cq;
	int count = 0;

	for (; count < (queue->receives ? 1 : room) && queue->head != queue->tail; count++) {
		const struct work *work = &queue->pending[queue->head % DEPTH];

		wc[count] = (struct ibv_wc){ .wr_id = work->id };
		if (queue->receives && !receive(&work->buffer, &wc[count]))
			break;
		queue->head++;
	}
	return count;
}

static struct ibv_flow *create_flow(struct ibv_qp *qp, struct ibv_flow_attr *attr)
{
	static struct ibv_flow flow = { .context = &verbs.context };
	size_t bytes = (size_t)rp_max(attr->size, sizeof(*attr));

	if (rule_count == RULES_MAX)
		return NULL;
	rules[rule_count++] = memcpy(malloc(bytes), attr, bytes);
	return &flow;
}

static int destroy_flow(struct ibv_flow *flow)
{
	return 0;
}

struct ibv_device **ibv_get_device_list(int *num_devices)
{
	static struct ibv_device *list[] = { &adapter, NULL };
	const char *netdev = getenv("STANDIN_NETDEV");

	snprintf(adapter.name, sizeof(adapter.name), "%s", netdev ? netdev : "");
	if (num_devices)
		*num_devices = 1;
	return list;
}

struct ibv_context *ibv_open_device(struct ibv_device *device)
{
	struct sockaddr_ll name = {
		.sll_family = AF_PACKET,
		.sll_protocol = htons(ETH_P_ALL),
		.sll_ifindex = (int)if_nametoindex(adapter.name),
	};
	int on = 1, buffer_bytes = 64 << 20;

	fd = socket(AF_PACKET, SOCK_RAW, 0);
	if (!name.sll_ifindex || bind(fd, (struct sockaddr *)&name, sizeof(name)))
		return NULL;
	setsockopt(fd, SOL_PACKET, PACKET_QDISC_BYPASS, &on, sizeof(on));
	setsockopt(fd, SOL_PACKET, PACKET_IGNORE_OUTGOING, &on, sizeof(on));
	setsockopt(fd, SOL_SOCKET, SO_RCVBUFFORCE, &buffer_bytes, sizeof(buffer_bytes));
	verbs = (struct verbs_context){
		.ibv_create_flow = create_flow,
		.ibv_destroy_flow = destroy_flow,
		.sz = sizeof(verbs),
		.context.device = &adapter,
		.context.ops = { .poll_cq = poll_cq,
				 .post_send = post_send,
				 .post_recv = post_recv },
		.context.abi_compat =
			__VERBS_ABI_IS_EXTENDED, /* NOLINT(performance-no-int-to-ptr) */
	};
	return &verbs.context;
}

struct ibv_context *mlx5dv_open_device(struct ibv_device *device, void *attr);
struct ibv_context *mlx5dv_open_device(struct ibv_device *device, void *attr)
{
	return ibv_open_device(device);
}

int ibv_query_device(struct ibv_context *context, struct ibv_device_attr *attr)
{
	*attr = (struct ibv_device_attr){ .max_qp_wr = DEPTH,
					  .max_cqe = DEPTH,
					  .phys_port_cnt = 1 };
	return 0;
}

int ibv_query_port(struct ibv_context *context, uint8_t port_num,
		   struct _compat_ibv_port_attr *port_attr)
{
	struct ibv_port_attr *attr = (struct ibv_port_attr *)port_attr;

	attr->state = IBV_PORT_ACTIVE;
	attr->active_mtu = attr->max_mtu = IBV_MTU_1024;
	attr->link_layer = IBV_LINK_LAYER_ETHERNET;
	return 0;
}

struct ibv_pd *ibv_alloc_pd(struct ibv_context *context)
{
	static struct ibv_pd pd = { .context = &verbs.context };

	return &pd;
}

struct ibv_mr *ibv_reg_mr(struct ibv_pd *pd, void *addr, size_t length, int access)
{
	static struct ibv_mr mr;

	return &mr;
}

struct ibv_mr *ibv_reg_mr_iova2(struct ibv_pd *pd, void *addr, size_t length, uint64_t iova,
				unsigned int access)
{
	return ibv_reg_mr(pd, addr, length, 0);
}

struct ibv_cq *ibv_create_cq(struct ibv_context *context, int cqe, void *cq_context,
			     struct ibv_comp_channel *channel, int comp_vector)
{
	struct completion_queue *queue = calloc(1, sizeof(*queue));

	queue->cq.context = context;
	return &queue->cq;
}

struct ibv_qp *ibv_create_qp(struct ibv_pd *pd, struct ibv_qp_init_attr *qp_init_attr)
{
	struct ibv_qp *qp = malloc(sizeof(*qp));

	*qp = (struct ibv_qp){
		.context = pd->context,
		.send_cq = qp_init_attr->send_cq,
		.recv_cq = qp_init_attr->recv_cq,
	};
	return qp;
}

#define SUCCEEDS(function, ...)                                                                    \
	int function(__VA_ARGS__)                                                                  \
	{                                                                                          \
		return 0;                                                                          \
	}

SUCCEEDS(ibv_modify_qp, struct ibv_qp *qp, struct ibv_qp_attr *attr, int attr_mask)
SUCCEEDS(ibv_query_qp, struct ibv_qp *qp, struct ibv_qp_attr *attr, int attr_mask,
	 struct ibv_qp_init_attr *init_attr)
SUCCEEDS(ibv_destroy_qp, struct ibv_qp *qp)
SUCCEEDS(ibv_destroy_cq, struct ibv_cq *cq)
SUCCEEDS(ibv_dereg_mr, struct ibv_mr *mr)
SUCCEEDS(ibv_dealloc_pd, struct ibv_pd *pd)
SUCCEEDS(ibv_close_device, struct ibv_context *context)

/* NOLINTEND(misc-unused-parameters) */
