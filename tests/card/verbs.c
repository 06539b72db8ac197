/* libibverbs: a device for each one in sysfs, and the objects that every user of it makes. */
#include <bsd/string.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "base/phrase.h"
#include "connectx.h"
#include "host/rdma.h"
#include "host/sysfs.h"

#pragma GCC diagnostic ignored "-Wunused-parameter"
/* NOLINTBEGIN(misc-unused-parameters) */

/* The header wraps these in macros; we are the functions behind them. */
#undef ibv_query_port
#undef ibv_reg_mr

#define DEVICES 16

/* The real libmlx5 finds no provider of its own here, and refuses the calls that we lack. */
static struct {
	struct ibv_device device;
	void *provider[8];
} devices[DEVICES];

struct ibv_device **ibv_get_device_list(int *num_devices)
{
	static struct ibv_device *listed[DEVICES + 1];
	char name[IBV_SYSFS_NAME_MAX] = "";
	int count = 0;

	for (; count < DEVICES && rp_sysfs_next(name, sizeof(name), RP_RDMA_DEVICES); count++) {
		struct ibv_device *device = &devices[count].device;

		strlcpy(device->name, name, sizeof(device->name));
		snprintf(device->ibdev_path, sizeof(device->ibdev_path), RP_RDMA_DEVICES "/%s",
			 name);
		listed[count] = device;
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

int ibv_query_device(struct ibv_context *context, struct ibv_device_attr *device_attr)
{
	*device_attr = (struct ibv_device_attr){
		.max_qp = 1 << 17,
		.max_cq = 1 << 24,
		.max_qp_wr = 1 << 15,
		.max_sge = 30,
		.phys_port_cnt = 1,
	};
	return 0;
}

static int query_device(struct ibv_context *context, const struct ibv_query_device_ex_input *input,
			struct ibv_device_attr_ex *attributes, size_t bytes)
{
	memset(attributes, 0, bytes);
	attributes->rss_caps.max_rwq_indirection_table_size = 2048;
	card_clock_describe(attributes);
	return ibv_query_device(context, &attributes->orig_attr);
}

static struct ibv_context *create_context(struct ibv_device *device, int fd, bool for_driver)
{
	static const struct ibv_context anyone;
	struct verbs_context *verbs =
		card_create(for_driver ? NULL : &anyone, CARD_OTHER, sizeof(*verbs));

	verbs->sz = sizeof(*verbs);
	verbs->query_device_ex = query_device;
	verbs->context.device = device;
	verbs->context.cmd_fd = fd;
	verbs->context.async_fd = eventfd(0, EFD_CLOEXEC);
	verbs->context.abi_compat = __VERBS_ABI_IS_EXTENDED; /* NOLINT(performance-no-int-to-ptr) */
	card_offer_sniffer(verbs);
	card_offer_work_queues(verbs);
	return &verbs->context;
}

struct ibv_context *card_open_for_driver(struct ibv_device *device)
{
	card_function.context = create_context(device, eventfd(0, EFD_CLOEXEC), true);
	return card_function.context;
}

struct ibv_context *ibv_open_device(struct ibv_device *device)
{
	if (card_driver_is_opening())
		return card_open_for_driver(device);
	return create_context(device, eventfd(0, EFD_CLOEXEC), false);
}

/* Newer drivers keep a second context, for what the ports of one NIC share. */
struct ibv_context *ibv_import_device(int cmd_fd)
{
	return create_context(card_function.context->device, cmd_fd, true);
}

int ibv_close_device(struct ibv_context *context)
{
	if (context == card_function.context)
		card_function.context = NULL;
	close(context->cmd_fd);
	close(context->async_fd);
	return card_destroy(verbs_get_ctx(context));
}

int ibv_query_port(struct ibv_context *context, uint8_t port_num,
		   struct _compat_ibv_port_attr *port_attr)
{
	struct ibv_port_attr *attributes = (void *)port_attr;
	struct rp_rdma_port port = { .number = port_num };
	struct rp_netdev netdev = { 0 };
	char name[IF_NAMESIZE];

	strlcpy(port.device, context->device->name, sizeof(port.device));
	if (rp_rdma_netdev(&port, name))
		rp_netdev_get(if_nametoindex(name), &netdev);
	attributes->state = IBV_PORT_ACTIVE;
	attributes->link_layer = IBV_LINK_LAYER_ETHERNET;
	attributes->active_mtu = netdev.mtu >= 4192 ? IBV_MTU_4096 : IBV_MTU_1024;
	return 0;
}

void card_count_out_of_buffer(const char *device, unsigned int frames)
{
	struct rp_phrase path = rp_phrase(RP_RDMA_PORT "/hw_counters/out_of_buffer", device, 1);
	uint64_t before = rp_or(rp_sysfs_number("%s", path.s), 0);
	FILE *file = fopen(path.s, "we");

	if (!file)
		abort();
	fprintf(file, "%" PRIu64 "\n", before + frames);
	fclose(file);
}

struct ibv_pd *ibv_alloc_pd(struct ibv_context *context)
{
	struct ibv_pd *pd = card_create(context, CARD_OTHER, sizeof(*pd));

	pd->context = context;
	return pd;
}

int ibv_dealloc_pd(struct ibv_pd *pd)
{
	return card_destroy(pd);
}

struct ibv_mr *ibv_reg_mr(struct ibv_pd *pd, void *addr, size_t length, int access)
{
	struct ibv_mr *mr = card_create(pd->context, CARD_REGION, sizeof(*mr));

	if (!card_pin(mr, length))
		return NULL;
	mr->context = pd->context;
	mr->pd = pd;
	mr->addr = addr;
	mr->length = length;
	mr->lkey = card_number(mr);
	return mr;
}

struct ibv_mr *ibv_reg_mr_iova2(struct ibv_pd *pd, void *addr, size_t length, uint64_t iova,
				unsigned int access)
{
	return ibv_reg_mr(pd, addr, length, (int)access);
}

int ibv_dereg_mr(struct ibv_mr *mr)
{
	return card_destroy(mr);
}

/* The real function would crash on a context of ours. */
struct ibv_comp_channel *ibv_create_comp_channel(struct ibv_context *context)
{
	(void)context;
	errno = EOPNOTSUPP;
	return NULL;
}

struct ibv_cq *ibv_create_cq(struct ibv_context *context, int cqe, void *cq_context,
			     struct ibv_comp_channel *channel, int comp_vector)
{
	struct card_ring *ring = NULL;
	struct card_cq *made;

	if (context == card_function.context) {
		ring = card_make_completions((uint32_t)cqe);
		if (!ring)
			return NULL;
	}
	made = card_create(context, CARD_OTHER, sizeof(*made));
	made->cq.context = context;
	made->cq.cqe = cqe;
	made->ring = ring;
	return &made->cq;
}

int ibv_destroy_cq(struct ibv_cq *cq)
{
	card_free_ring(((struct card_cq *)cq)->ring);
	return card_destroy(cq);
}

/* Other applications hold some QPNs, so the first few that we get are not in a row. */
static uint32_t next_qpn(void)
{
	static uint32_t qpn = 0x100;

	qpn += qpn < 0x110 ? 3 : 1;
	return qpn;
}

struct ibv_qp *ibv_create_qp(struct ibv_pd *pd, struct ibv_qp_init_attr *qp_init_attr)
{
	struct card_ring *sends = NULL;
	const struct card_cq *receives = (const struct card_cq *)qp_init_attr->recv_cq;
	struct card_qp *made;

	/* The kernel refuses the QP, and not the CQ, if the NIC keeps only the time of day. */
	if (card_has_quirk("real-time-only") && receives && receives->extended.read_completion_ts) {
		errno = EOPNOTSUPP;
		return NULL;
	}
	if (pd->context == card_function.context) {
		sends = card_make_sends(qp_init_attr);
		if (!sends)
			return NULL;
	}
	made = card_create(pd->context, CARD_OTHER, sizeof(*made));
	made->qp.context = pd->context;
	made->qp.recv_cq = qp_init_attr->recv_cq;
	made->qp.qp_type = qp_init_attr->qp_type;
	made->qp.qp_num = sends ? card_number(sends) : next_qpn();
	made->sends = sends;
	if (made->qp.qp_type == IBV_QPT_RC)
		card_log("held %u", made->qp.qp_num);
	return &made->qp;
}

int ibv_modify_qp(struct ibv_qp *qp, struct ibv_qp_attr *attr, int attr_mask)
{
	struct card_ring *sends = ((struct card_qp *)qp)->sends;

	if (attr->qp_state != qp->state + 1 ||
	    (attr->qp_state == IBV_QPS_INIT) != !!(attr_mask & IBV_QP_PORT))
		return -card_violation(EINVAL, "qp-transition");
	qp->state = attr->qp_state;
	if (sends)
		card_ring_set_ready(sends, qp->state == IBV_QPS_RTS);
	return 0;
}

int ibv_destroy_qp(struct ibv_qp *qp)
{
	card_free_ring(((struct card_qp *)qp)->sends);
	return card_destroy(qp);
}

/* NOLINTEND(misc-unused-parameters) */
