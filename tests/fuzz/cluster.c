/*
 * The messages of fabric. With an odd first byte, the rest instead decides what the tasks of a
 * small cluster reply, and the check and the judge must come through that.
 */
#include "cluster/check.h"
#include "cluster/messages.h"
#include "fuzz.h"
#include "verdict/cluster_judge.h"

#define STEPS_MAX 500

static void require_same(struct rp_bytes bytes, size_t size)
{
	require(bytes.data && bytes.count == size);
	free(bytes.data);
}

static void decode_each_kind(const uint8_t *data, size_t size)
{
	struct rp_task_report report;
	struct rp_order order;
	struct rp_reply reply;

	if (rp_report_decode(data, size, &report))
		free(rp_report_encode(&report).data);
	if (rp_order_decode(data, size, &order))
		require_same(rp_order_encode(&order), size);
	if (rp_reply_decode(data, size, &reply))
		free(rp_reply_encode(&reply).data);
	rp_task_report_free(&report);
	rp_order_free(&order);
	rp_reply_free(&reply);
}

/* The input, over and over. */
struct choices {
	const uint8_t *data;
	size_t size, used;
};

static uint8_t choose(struct choices *choices)
{
	return choices->data[choices->used++ % choices->size];
}

static uint64_t choose_mask(struct choices *choices)
{
	uint8_t choice = choose(choices);

	return choice < 192 ? UINT64_MAX : (UINT64_C(1) << (choice - 192)) - 1;
}

static void *add(struct rp_list *list, size_t item_bytes)
{
	void *item = rp_list_append(list, item_bytes);

	require(item);
	return item;
}

#define ADD(list) add(&(list).any, sizeof(*(list).at))

static void add_host(struct choices *choices, struct rp_cluster *cluster)
{
	struct rp_cluster_host *host = ADD(cluster->hosts);
	bool is_peer = cluster->settings.from_one_host && cluster->hosts.count > 1;
	unsigned int nics = is_peer ? 1 : choose(choices) % 3;

	host->state = is_peer ? RP_TASK_NOT_NEEDED : RP_TASK_WORKS;
	host->report.identity[0] = (char)(is_peer ? 0 : choose(choices) % 32);
	for (unsigned int i = 0; i < nics; i++) {
		struct rp_nic *nic = ADD(host->report.nics);

		nic->device[0] = (char)(is_peer ? 0 : 'a' + i);
		nic->address = RP_GID_IPV4(10, i, 0, choose(choices));
		nic->is_usable = is_peer || choose(choices) < 240;
		nic->roce_mtu = 256u << choose(choices) % 2;
	}
}

static void fill_trace(struct choices *choices, struct rp_trace_result *result)
{
	uint8_t flags = choose(choices);

	for (unsigned int i = 0; i < RP_CLUSTER_HOPS_MAX; i++)
		if (choose(choices) < 200)
			result->hops[i] = RP_GID_IPV4(10, 9, 0, choose(choices) % 24);
	result->has_ended = flags & 1;
	result->is_sprayed = flags == 255;
	result->knows_length = flags & 2;
	result->length = flags >> 4;
}

/* Each tally is for a slot that the same round has used. */
static void fill_reply(struct choices *choices, const struct rp_cluster *cluster,
		       const struct rp_order *order, uint32_t host, struct rp_reply *tallies,
		       struct rp_reply *reply)
{
	RP_EACH(nic, cluster->nics)
		if (nic->host == host && nic->is.is_usable && nic->twin == RP_NO_INDEX)
			*(struct rp_nic_state *)ADD(reply->nics) =
				(struct rp_nic_state){ nic->index_on_host, 9,
						       .has_overrun = choose(choices) == 254 };
	RP_EACH(trial, order->trials) {
		*(struct rp_trial_result *)ADD(reply->trials) =
			(struct rp_trial_result){ choose_mask(choices), ~choose_mask(choices),
						  ~choose_mask(choices), choose(choices),
						  choose(choices) };
		RP_EACH(nic, cluster->nics)
			if (nic->qpn && rp_gid_equal(&nic->is.address, &trial->flow.peer))
				*(struct rp_slot_tally *)ADD(tallies[nic->host].tallies) =
					(struct rp_slot_tally){ nic->index_on_host, trial->slot,
								choose_mask(choices),
								.ecn_clearings =
									choose(choices) / 250 * 64,
								.hops = choose(choices) % 9 };
	}
	for (size_t i = 0; i < order->traces.count; i++)
		fill_trace(choices, ADD(reply->traces));
	for (size_t i = 0; i < order->writes.count; i++)
		((struct rp_write_result *)ADD(reply->writes))->error[0] =
			choose(choices) > 230 ? 'x' : 0;
	if (order->kind != RP_ORDER_COLLECT)
		return;
	reply->tallies.any = tallies[host].tallies.any;
	tallies[host].tallies.any = (struct rp_list){ 0 };
}

static void run_step(struct choices *choices, struct rp_cluster *cluster, struct rp_check *check,
		     struct rp_reply *tallies)
{
	for (uint32_t host = 0; host < cluster->hosts.count; host++) {
		struct rp_order order;
		struct rp_reply reply = { 0 };

		if (cluster->hosts.at[host].state != RP_TASK_WORKS)
			continue;
		rp_check_order(check, host, &order);
		reply.kind = order.kind;
		fill_reply(choices, cluster, &order, host, tallies, &reply);
		if (choose(choices) == 253 || !rp_check_take(check, host, &reply))
			cluster->hosts.at[host].state = RP_TASK_DIED;
		rp_order_free(&order);
		rp_reply_free(&reply);
	}
}

static void run_check(struct choices *choices)
{
	uint8_t flags = choose(choices);
	struct rp_cluster cluster = { .settings = { .from_one_host = flags & 2,
						    .all_pairs = (flags & 6) == 4,
						    .probes_per_second = 250 } };
	struct rp_cluster_report report = { 0 };
	struct rp_reply tallies[4] = { 0 };
	unsigned int steps = 0, interrupted_after = flags & 8 ? choose(choices) : STEPS_MAX;
	struct rp_check *check;

	for (int i = 0; i <= flags >> 6; i++)
		add_host(choices, &cluster);
	check = rp_check_open(&cluster);
	require(check);
	for (; steps < interrupted_after && rp_check_next(check).kind != RP_ORDER_END; steps++)
		run_step(choices, &cluster, check, tallies);
	require(steps < STEPS_MAX);
	rp_check_finish(check);
	rp_judge_cluster(&cluster, &report);
	require(report.report.verdict.summary[0]);
	rp_cluster_report_free(&report);
	rp_cluster_free(&cluster);
	for (size_t i = 0; i < RP_COUNT(tallies); i++)
		rp_reply_free(&tallies[i]);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	if (!size)
		return 0;
	if (data[0] & 1)
		run_check(&(struct choices){ .data = data, .size = size });
	else
		decode_each_kind(data + 1, size - 1);
	return 0;
}
