#include "port/sniffer_cq.h"

/* A slower clock could not time a round trip, and no NIC has a faster one. */
#define KHZ_MIN 1000
#define KHZ_MAX 10000000

enum rp_timestamps_status rp_sniffer_cq_find_clock(struct ibv_context *context,
						   struct rp_nic_clock *clock)
{
	struct ibv_device_attr_ex device;

	if (ibv_query_device_ex(context, NULL, &device) || !device.completion_timestamp_mask)
		return RP_TIMESTAMPS_NOT_OFFERED;
	clock->khz = device.hca_core_clock;
	clock->mask = device.completion_timestamp_mask;
	if (clock->khz < KHZ_MIN || clock->khz > KHZ_MAX)
		return RP_TIMESTAMPS_NO_RATE;
	return RP_TIMESTAMPS_ON;
}

bool rp_sniffer_cq_create(struct rp_sniffer_cq *cq, struct ibv_context *context,
			  unsigned int entries, bool with_timestamps)
{
	/* These come from the free-running counter, which PTP neither steps nor slews. */
	struct ibv_cq_init_attr_ex wanted = {
		.cqe = entries,
		.wc_flags = IBV_WC_EX_WITH_BYTE_LEN | IBV_WC_EX_WITH_COMPLETION_TIMESTAMP,
	};

	*cq = (struct rp_sniffer_cq){ 0 };
	if (with_timestamps) {
		cq->extended = ibv_create_cq_ex(context, &wanted);
		cq->plain = ibv_cq_ex_to_cq(cq->extended);
	} else {
		cq->plain = ibv_create_cq(context, (int)entries, NULL, NULL, 0);
	}
	return cq->plain != NULL;
}

void rp_sniffer_cq_destroy(struct rp_sniffer_cq *cq)
{
	if (cq->plain)
		ibv_destroy_cq(cq->plain);
	*cq = (struct rp_sniffer_cq){ 0 };
}

static unsigned int poll_plain(struct ibv_cq *cq, struct rp_completion *done, unsigned int most)
{
	struct ibv_wc polled[RP_SNIFFER_POLL_MAX];
	int count = ibv_poll_cq(cq, (int)most, polled);

	if (count <= 0)
		return 0;
	for (int i = 0; i < count; i++) {
		done[i] = (struct rp_completion){ .buffer = polled[i].wr_id };
		if (polled[i].status != IBV_WC_SUCCESS)
			continue;
		done[i].is_good = true;
		done[i].bytes = polled[i].byte_len;
	}
	return (unsigned int)count;
}

static struct rp_completion read_current(struct ibv_cq_ex *cq)
{
	struct rp_completion current = { .buffer = cq->wr_id };

	if (cq->status != IBV_WC_SUCCESS)
		return current;
	current.is_good = true;
	current.bytes = ibv_wc_read_byte_len(cq);
	current.ticks = ibv_wc_read_completion_ts(cq);
	return current;
}

static unsigned int poll_extended(struct ibv_cq_ex *cq, struct rp_completion *done,
				  unsigned int most)
{
	struct ibv_poll_cq_attr none = { 0 };
	unsigned int count = 0;

	if (ibv_start_poll(cq, &none))
		return 0;
	do {
		done[count] = read_current(cq);
		count++;
	} while (count < most && !ibv_next_poll(cq));
	ibv_end_poll(cq);
	return count;
}

unsigned int rp_sniffer_cq_poll(struct rp_sniffer_cq *cq, struct rp_completion *done,
				unsigned int most)
{
	if (cq->extended)
		return poll_extended(cq->extended, done, most);
	return poll_plain(cq->plain, done, most);
}
