/* The card's verbs: one device for each in sysfs, idle RC QPs, and a raw packet QP to sniff with.
 */
#include <bsd/string.h>
#include <infiniband/verbs.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/phrase.h"
#include "card.h"
#include "host/netdev.h"
#include "host/rdma.h"
#include "host/sysfs.h"

#pragma GCC diagnostic ignored "-Wunused-parameter"
/* NOLINTBEGIN(misc-unused-parameters) */

/* The header wraps these in macros; we are the functions behind them. */
#undef ibv_query_port
#undef ibv_reg_mr

#define DEVICES	    16
#define DEPTH	    8192
#define FLOOD_EVERY 50 /* RoCE frames */

static struct ibv_device devices[DEVICES], *listed[DEVICES + 1];
static unsigned int open_objects;

static struct {
	int fd;
	bool running;
	const char *device;
	struct ibv_sge buffers[DEPTH];
	struct ibv_wc done[DEPTH];
	unsigned int posted, filled, polled, roce_frames;
	uint64_t out_of_buffer;
} sniffer;

__attribute__((destructor)) static void check_for_leftovers(void)
{
	if (open_objects)
		card_log("violation verbs-objects-left");
}

static void *create(size_t bytes)
{
	void *object = calloc(1, bytes);

	if (!object)
		abort();
	open_objects++;
	return object;
}

static int destroy(void *object)
{
	open_objects--;
	free(object);
	return 0;
}

static void copy_to_sniffer(const uint8_t *frame, uint32_t bytes)
{
	unsigned int at = sniffer.filled % DEPTH;

	if (sniffer.filled == sniffer.posted) {
		sniffer.out_of_buffer++;
		return;
	}
	if (bytes > sniffer.buffers[at].length)
		sniffer.done[at].status = IBV_WC_LOC_LEN_ERR;
	else /* NOLINTNEXTLINE(performance-no-int-to-ptr) */
		memcpy((void *)(uintptr_t)sniffer.buffers[at].addr, frame, bytes);
	sniffer.done[at].byte_len = bytes;
	sniffer.filled++;
}

static void publish_drops(void)
{
	FILE *file = fopen(
		rp_phrase(RP_RDMA_PORT "/hw_counters/out_of_buffer", sniffer.device, 1).s, "we");

	if (!file)
		abort();
	fprintf(file, "%" PRIu64 "\n", sniffer.out_of_buffer);
	fclose(file);
}

static void sniff(void)
{
	static const uint8_t other_traffic[RP_FRAME_MIN_BYTES] = { 2, [6] = 2, [11] = 9 };
	uint64_t drops = sniffer.out_of_buffer;
	uint8_t frame[65536];
	struct rp_packet pkt;
	bool outgoing;

	for (uint32_t bytes, i = 0;
	     i < DEPTH && (bytes = card_receive(sniffer.fd, frame, sizeof(frame), &outgoing));
	     i++) {
		if (card_has_quirk("sniffer-mute") ||
		    (card_has_quirk("sniffer-tx-only") && !outgoing))
			continue;
		if (card_has_quirk("flooded") && !outgoing && !rp_frame_parse(frame, bytes, &pkt) &&
		    rp_packet_has(&pkt, RP_BTH) && !(++sniffer.roce_frames % FLOOD_EVERY))
			while (sniffer.filled != sniffer.posted)
				copy_to_sniffer(other_traffic, sizeof(other_traffic));
		copy_to_sniffer(frame, bytes);
	}
	if (drops != sniffer.out_of_buffer)
		publish_drops();
}

static int poll_cq(struct ibv_cq *cq, int most, struct ibv_wc *done)
{
	int count = 0;

	if (sniffer.running && sniffer.polled == sniffer.filled)
		sniff();
	while (count < most && sniffer.polled != sniffer.filled)
		done[count++] = sniffer.done[sniffer.polled++ % DEPTH];
	return count;
}

static int post_recv(struct ibv_qp *qp, struct ibv_recv_wr *request, struct ibv_recv_wr **bad)
{
	if (qp->state == IBV_QPS_RESET ||
	    sniffer.posted - sniffer.polled == (unsigned int)qp->recv_cq->cqe)
		return -card_violation(EINVAL, "receive-that-the-qp-cannot-take");
	sniffer.buffers[sniffer.posted % DEPTH] = *request->sg_list;
	sniffer.done[sniffer.posted++ % DEPTH] = (struct ibv_wc){ .wr_id = request->wr_id };
	return 0;
}

static struct ibv_flow *create_flow(struct ibv_qp *qp, struct ibv_flow_attr *attributes)
{
	struct ibv_flow *flow;

	errno = card_has_quirk("sniffer-refused") ? EOPNOTSUPP : 0;
	if (qp->qp_type != IBV_QPT_RAW_PACKET || qp->state != IBV_QPS_RTR)
		errno = -card_violation(EINVAL, "flow-without-a-ready-raw-qp");
	if (attributes->type != IBV_FLOW_ATTR_SNIFFER || attributes->num_of_specs ||
	    attributes->port != 1)
		errno = -card_violation(EINVAL, "flow-that-is-no-sniffer");
	if (errno)
		return NULL;
	card_log("sniffer %s", qp->context->device->name);
	sniffer.device = qp->context->device->name;
	sniffer.fd = card_open_wire();
	sniffer.running = true;
	flow = create(sizeof(*flow));
	flow->context = qp->context;
	return flow;
}

static int destroy_flow(struct ibv_flow *flow)
{
	sniffer.running = false;
	close(sniffer.fd);
	return destroy(flow);
}

struct ibv_device **ibv_get_device_list(int *num_devices)
{
	char name[IBV_SYSFS_NAME_MAX] = "";
	int count = 0;

	for (; count < DEVICES && rp_sysfs_next(name, sizeof(name), RP_RDMA_DEVICES); count++) {
		listed[count] = &devices[count];
		strlcpy(devices[count].name, name, sizeof(name));
	}
	if (num_devices)
		*num_devices = count;
	return listed;
}

void ibv_free_device_list(struct ibv_device **list)
{
}

const char *ibv_get_device_name(struct ibv_device *device)
{
	return device->name;
}

struct ibv_context *ibv_open_device(struct ibv_device *device)
{
	struct verbs_context *verbs = create(sizeof(*verbs));

	*verbs = (struct verbs_context){
		.sz = sizeof(*verbs),
		.ibv_create_flow = create_flow,
		.ibv_destroy_flow = destroy_flow,
		.context = { .device = device,
			     .abi_compat =
				     __VERBS_ABI_IS_EXTENDED, /* NOLINT(performance-no-int-to-ptr)
							       */
			     .ops = { .poll_cq = poll_cq, .post_recv = post_recv } },
	};
	return &verbs->context;
}

int ibv_close_device(struct ibv_context *context)
{
	return destroy(verbs_get_ctx(context));
}

int ibv_query_port(struct ibv_context *context, uint8_t port_num,
		   struct _compat_ibv_port_attr *port_attr)
{
	struct ibv_port_attr *attributes = (void *)port_attr;
	struct rp_rdma_port port = { .number = port_num };
	struct rp_netdev netdev;
	char name[IF_NAMESIZE];

	strlcpy(port.device, context->device->name, sizeof(port.device));
	rp_rdma_netdev(&port, name);
	rp_netdev_get(if_nametoindex(name), &netdev);
	attributes->active_mtu = netdev.mtu >= 4192 ? IBV_MTU_4096 : IBV_MTU_1024;
	return 0;
}

struct ibv_pd *ibv_alloc_pd(struct ibv_context *context)
{
	struct ibv_pd *pd = create(sizeof(*pd));

	pd->context = context;
	return pd;
}

struct ibv_mr *ibv_reg_mr(struct ibv_pd *pd, void *addr, size_t length, int access)
{
	return create(sizeof(struct ibv_mr));
}

struct ibv_cq *ibv_create_cq(struct ibv_context *context, int cqe, void *cq_context,
			     struct ibv_comp_channel *channel, int comp_vector)
{
	struct ibv_cq *cq = create(sizeof(*cq));

	*cq = (struct ibv_cq){ .context = context, .cqe = cqe };
	return cq;
}

/* Other applications hold some QPNs, so the first few that we get are not in a row. */
struct ibv_qp *ibv_create_qp(struct ibv_pd *pd, struct ibv_qp_init_attr *qp_init_attr)
{
	static uint32_t qpn = 0x100;
	struct ibv_qp *qp = create(sizeof(*qp));

	*qp = (struct ibv_qp){ .context = pd->context,
			       .recv_cq = qp_init_attr->recv_cq,
			       .qp_type = qp_init_attr->qp_type,
			       .qp_num = qpn += qpn < 0x110 ? 3 : 1 };
	if (qp->qp_type == IBV_QPT_RC)
		card_log("held %u", qp->qp_num);
	return qp;
}

int ibv_modify_qp(struct ibv_qp *qp, struct ibv_qp_attr *attr, int attr_mask)
{
	if (attr->qp_state != qp->state + 1 ||
	    (attr->qp_state == IBV_QPS_INIT) != !!(attr_mask & IBV_QP_PORT))
		return -card_violation(EINVAL, "qp-transition");
	qp->state = attr->qp_state;
	return 0;
}

int ibv_destroy_qp(struct ibv_qp *qp)
{
	return destroy(qp);
}

int ibv_destroy_cq(struct ibv_cq *cq)
{
	return destroy(cq);
}

int ibv_dereg_mr(struct ibv_mr *mr)
{
	return destroy(mr);
}

int ibv_dealloc_pd(struct ibv_pd *pd)
{
	return destroy(pd);
}

/* NOLINTEND(misc-unused-parameters) */
