/* One function describes each record, and serves for writing it and for reading it. */
#include "cluster/messages.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/utf8.h"
#include "wire/bytes.h"

#define LIMIT_NS_MAX (3600 * RP_SECOND)
#define COUNTERS_MAX ((size_t)RP_TASK_NICS_MAX * RP_COUNTED_KINDS)

enum message_kind {
	REPORT = 1,
	ORDER,
	REPLY,
};

struct coder {
	FILE *out; /* NULL while reading */
	const uint8_t *in;
	size_t left;
	bool has_failed;
};

static void code_bytes(struct coder *coder, void *bytes, size_t count)
{
	if (coder->out) {
		fwrite(bytes, 1, count, coder->out);
		return;
	}
	if (coder->has_failed || count > coder->left) {
		coder->has_failed = true;
		memset(bytes, 0, count);
		return;
	}
	memcpy(bytes, coder->in, count);
	coder->in += count;
	coder->left -= count;
}

/* It takes as many bytes as @most needs. Returns the number. */
static uint64_t code_number(struct coder *coder, uint64_t value, uint64_t most)
{
	unsigned int width = 8 - (unsigned int)__builtin_clzll(most) / 8;
	uint8_t bytes[8];

	rp_store_be(bytes, width, value);
	code_bytes(coder, bytes, width);
	value = rp_load_be(bytes, width);
	if (value <= most)
		return value;
	coder->has_failed = true;
	return 0;
}

#define CODE(coder, member, most)                                                                  \
	((member) = (__typeof__(member))code_number(coder, (uint64_t)(member), most))

static void code_text(struct coder *coder, char *text, size_t room)
{
	size_t length = code_number(coder, strnlen(text, room - 1), room - 1);

	code_bytes(coder, text, length);
	text[length] = '\0';
	rp_utf8_tidy(text);
}

#define CODE_TEXT(coder, member) code_text(coder, member, sizeof(member))

static void code_maybe(struct coder *coder, struct rp_maybe *maybe)
{
	CODE(coder, maybe->set, true);
	CODE(coder, maybe->value, UINT32_MAX);
}

static void code_list(struct coder *coder, struct rp_list *list, size_t item_bytes, size_t most,
		      void (*code_item)(struct coder *coder, void *item))
{
	size_t count = code_number(coder, list->count, most);

	for (size_t i = 0; i < count && !coder->has_failed; i++) {
		void *item = coder->out ? (char *)list->items + i * item_bytes
					: rp_list_append(list, item_bytes);

		if (item)
			code_item(coder, item);
		else
			coder->has_failed = true;
	}
}

#define CODE_LIST(coder, list, most, code_item)                                                    \
	code_list(coder, &(list).any, sizeof(*(list).at), most, code_item)

static void code_nic(struct coder *coder, void *item)
{
	struct rp_nic *nic = item;

	CODE_TEXT(coder, nic->device);
	CODE(coder, nic->port, UINT32_MAX);
	CODE_TEXT(coder, nic->netdev);
	code_bytes(coder, &nic->address, sizeof(nic->address));
	CODE(coder, nic->is_usable, true);
	CODE(coder, nic->mtu, UINT32_MAX);
	CODE(coder, nic->roce_mtu, RP_PMTU_MAX);
	code_maybe(coder, &nic->gid_index);
	CODE_TEXT(coder, nic->driver);
	CODE_TEXT(coder, nic->firmware);
	code_maybe(coder, &nic->pfc);
	CODE(coder, nic->trust, RP_TRUST_DSCP);
}

static void code_fault(struct coder *coder, void *item)
{
	struct rp_task_fault *fault = item;

	CODE(coder, fault->cause, RP_CAUSE_COUNT - 1);
	CODE(coder, fault->confidence, RP_LIKELY);
	CODE(coder, fault->nic, UINT32_MAX);
	CODE_TEXT(coder, fault->summary);
	CODE_TEXT(coder, fault->next_step);
}

static void code_report(struct coder *coder, void *message)
{
	struct rp_task_report *report = message;

	CODE_TEXT(coder, report->name);
	CODE_TEXT(coder, report->identity);
	CODE_LIST(coder, report->nics, RP_TASK_NICS_MAX, code_nic);
	CODE_LIST(coder, report->faults, RP_TASK_FAULTS_MAX, code_fault);
	RP_EACH(fault, report->faults) {
		if (fault->nic != RP_NO_INDEX && fault->nic >= report->nics.count)
			coder->has_failed = true;
		if (fault->cause <= RP_CAUSE_UNDETERMINED)
			coder->has_failed = true;
	}
}

static void code_index(struct coder *coder, void *item)
{
	uint32_t *index = item;

	CODE(coder, *index, RP_TASK_NICS_MAX - 1);
}

static void code_flow(struct coder *coder, struct rp_flow_key *flow)
{
	code_index(coder, &flow->nic);
	code_bytes(coder, &flow->peer, sizeof(flow->peer));
	CODE(coder, flow->peer_qpn, RP_QPN_MASK);
	CODE(coder, flow->sport, UINT16_MAX);
}

static void code_trial(struct coder *coder, void *item)
{
	struct rp_trial *trial = item;

	code_flow(coder, &trial->flow);
	CODE(coder, trial->slot, RP_SLOTS_MAX - 1);
	CODE(coder, trial->payload_bytes, RP_PMTU_MAX);
	CODE(coder, trial->probes, RP_TRIAL_PROBES_MAX);
}

static void code_trace_order(struct coder *coder, void *item)
{
	struct rp_trace_order *trace = item;

	code_flow(coder, &trace->flow);
	CODE(coder, trace->payload_bytes, RP_PMTU_MAX);
	CODE(coder, trace->wanted_hops, (1u << RP_CLUSTER_HOPS_MAX) - 1);
	CODE(coder, trace->knows_length, true);
	CODE(coder, trace->is_lossy, true);
	CODE(coder, trace->checks_spraying, true);
}

static void code_write_end(struct coder *coder, struct rp_write_end *end)
{
	CODE(coder, end->qpn, RP_QPN_MASK);
	CODE(coder, end->rkey, UINT32_MAX);
	CODE(coder, end->addr, UINT64_MAX);
}

static void code_write_order(struct coder *coder, void *item)
{
	struct rp_write_order *write = item;

	code_index(coder, &write->nic);
	code_bytes(coder, &write->peer, sizeof(write->peer));
	code_write_end(coder, &write->theirs);
	CODE(coder, write->roce_mtu, RP_PMTU_MAX);
	CODE(coder, write->flow_label, RP_SOURCE_PORT_MASK);
}

static void code_order(struct coder *coder, void *message)
{
	struct rp_order *order = message;

	CODE(coder, order->kind, RP_ORDER_END);
	CODE(coder, order->run, UINT64_MAX);
	CODE(coder, order->round, UINT32_MAX);
	CODE(coder, order->traffic_class, UINT8_MAX);
	CODE(coder, order->probes_per_second, RP_PROBES_PER_SECOND_MAX);
	CODE(coder, order->limit_ns, LIMIT_NS_MAX);
	CODE(coder, order->wants_counters, true);
	CODE_LIST(coder, order->nics, RP_TASK_NICS_MAX, code_index);
	CODE_LIST(coder, order->trials, RP_ORDER_ITEMS_MAX, code_trial);
	CODE_LIST(coder, order->traces, RP_ORDER_ITEMS_MAX, code_trace_order);
	CODE_LIST(coder, order->writes, RP_TASK_NICS_MAX, code_write_order);
	if (!order->probes_per_second)
		coder->has_failed = true;
}

static void code_nic_state(struct coder *coder, void *item)
{
	struct rp_nic_state *state = item;

	code_index(coder, &state->nic);
	CODE(coder, state->qpn, RP_QPN_MASK);
	CODE(coder, state->has_overrun, true);
	CODE_TEXT(coder, state->error);
}

static void code_trial_result(struct coder *coder, void *item)
{
	struct rp_trial_result *result = item;

	CODE(coder, result->sent, UINT64_MAX);
	CODE(coder, result->unsent, UINT64_MAX);
	CODE(coder, result->answered, UINT64_MAX);
	CODE(coder, result->rtt_ns, UINT32_MAX);
	CODE(coder, result->error, UINT16_MAX);
}

static void code_tally(struct coder *coder, void *item)
{
	struct rp_slot_tally *tally = item;

	code_index(coder, &tally->nic);
	CODE(coder, tally->slot, RP_SLOTS_MAX - 1);
	CODE(coder, tally->arrived, UINT64_MAX);
	CODE(coder, tally->dscp_changes, UINT8_MAX);
	CODE(coder, tally->ecn_clearings, UINT8_MAX);
	CODE(coder, tally->arrived_class, UINT8_MAX);
	CODE(coder, tally->hops, UINT8_MAX);
}

static void code_trace_result(struct coder *coder, void *item)
{
	struct rp_trace_result *result = item;

	code_bytes(coder, result->hops, sizeof(result->hops));
	CODE(coder, result->has_ended, true);
	CODE(coder, result->is_sprayed, true);
	CODE(coder, result->knows_length, true);
	CODE(coder, result->length, UINT8_MAX);
}

static void code_write_result(struct coder *coder, void *item)
{
	struct rp_write_result *result = item;

	code_write_end(coder, &result->ours);
	CODE_TEXT(coder, result->error);
}

static void code_counter(struct coder *coder, void *item)
{
	struct rp_nic_counter *counter = item;

	code_index(coder, &counter->nic);
	CODE(coder, counter->kind, RP_COUNTED_KINDS - 1);
	CODE(coder, counter->value, UINT64_MAX);
}

static void code_reply(struct coder *coder, void *message)
{
	struct rp_reply *reply = message;

	CODE(coder, reply->kind, RP_ORDER_END);
	CODE(coder, reply->longest_stall_ns, INT64_MAX);
	CODE_LIST(coder, reply->nics, RP_TASK_NICS_MAX, code_nic_state);
	CODE_LIST(coder, reply->trials, RP_ORDER_ITEMS_MAX, code_trial_result);
	CODE_LIST(coder, reply->tallies, RP_ORDER_ITEMS_MAX, code_tally);
	CODE_LIST(coder, reply->traces, RP_ORDER_ITEMS_MAX, code_trace_result);
	CODE_LIST(coder, reply->writes, RP_TASK_NICS_MAX, code_write_result);
	CODE_LIST(coder, reply->counters, COUNTERS_MAX, code_counter);
}

static void code_header(struct coder *coder, enum message_kind kind)
{
	if (code_number(coder, RP_MESSAGE_VERSION, UINT8_MAX) != RP_MESSAGE_VERSION)
		coder->has_failed = true;
	if (code_number(coder, kind, UINT8_MAX) != kind)
		coder->has_failed = true;
}

static struct rp_bytes encode(enum message_kind kind, void (*code)(struct coder *, void *),
			      void *message)
{
	struct rp_bytes bytes = { 0 };
	char *data = NULL;
	struct coder coder = { .out = open_memstream(&data, &bytes.count) };

	if (!coder.out)
		return bytes;
	code_header(&coder, kind);
	code(&coder, message);
	coder.has_failed |= ferror(coder.out) != 0;
	if (fclose(coder.out) || coder.has_failed)
		free(data);
	else
		bytes.data = (uint8_t *)data;
	return bytes;
}

static bool decode(const uint8_t *data, size_t bytes, enum message_kind kind,
		   void (*code)(struct coder *, void *), void *message)
{
	struct coder coder = { .in = data, .left = bytes };

	code_header(&coder, kind);
	code(&coder, message);
	return !coder.has_failed && !coder.left;
}

struct rp_bytes rp_report_encode(struct rp_task_report *report)
{
	return encode(REPORT, code_report, report);
}

struct rp_bytes rp_order_encode(struct rp_order *order)
{
	return encode(ORDER, code_order, order);
}

struct rp_bytes rp_reply_encode(struct rp_reply *reply)
{
	return encode(REPLY, code_reply, reply);
}

bool rp_report_decode(const uint8_t *data, size_t bytes, struct rp_task_report *report)
{
	*report = (struct rp_task_report){ 0 };
	return decode(data, bytes, REPORT, code_report, report);
}

bool rp_order_decode(const uint8_t *data, size_t bytes, struct rp_order *order)
{
	*order = (struct rp_order){ 0 };
	return decode(data, bytes, ORDER, code_order, order);
}

bool rp_reply_decode(const uint8_t *data, size_t bytes, struct rp_reply *reply)
{
	*reply = (struct rp_reply){ 0 };
	return decode(data, bytes, REPLY, code_reply, reply);
}
