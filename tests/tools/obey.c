/*
 * A task of fabric without rank 0: `obey NETDEV ADDRESS [DEVICE]`. It reads an order from each line
 * of stdin and prints the reply, both in JSON. The keys are the members in cluster/orders.h.
 */
#include <bsd/string.h>
#include <jansson.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "agent/agent.h"

static uint64_t number(const json_t *object, const char *key)
{
	return (uint64_t)json_integer_value(json_object_get(object, key));
}

static bool flag(const json_t *object, const char *key)
{
	return json_is_true(json_object_get(object, key));
}

static struct rp_flow_key read_flow(const json_t *item)
{
	struct rp_flow_key flow = { .nic = (uint32_t)number(item, "nic"),
				    .peer_qpn = (uint32_t)number(item, "peer_qpn"),
				    .sport = (uint16_t)number(item, "sport") };

	rp_gid_parse(json_string_value(json_object_get(item, "peer")), &flow.peer);
	return flow;
}

static void read_order(const json_t *object, struct rp_order *order)
{
	const json_t *item;
	size_t index;

	*order = (struct rp_order){
		.kind = (enum rp_order_kind)number(object, "kind"),
		.run = number(object, "run"),
		.round = (uint32_t)number(object, "round"),
		.traffic_class = (uint8_t)number(object, "traffic_class"),
		.probes_per_second = (uint32_t)number(object, "probes_per_second"),
		.limit_ns = number(object, "limit_ns"),
	};
	if (order->kind == RP_ORDER_OPEN)
		rp_list_add(&order->nics);
	json_array_foreach(json_object_get(object, "trials"), index, item)
		*(struct rp_trial *)rp_list_add(&order->trials) = (struct rp_trial){
			.flow = read_flow(item),
			.slot = (uint32_t)number(item, "slot"),
			.payload_bytes = (uint16_t)number(item, "payload_bytes"),
			.probes = (uint8_t)number(item, "probes"),
		};
	json_array_foreach(json_object_get(object, "traces"), index, item)
		*(struct rp_trace_order *)rp_list_add(&order->traces) = (struct rp_trace_order){
			.flow = read_flow(item),
			.payload_bytes = (uint16_t)number(item, "payload_bytes"),
			.wanted_hops = (uint8_t)number(item, "wanted_hops"),
			.knows_length = flag(item, "knows_length"),
			.is_lossy = flag(item, "is_lossy"),
			.checks_spraying = flag(item, "checks_spraying"),
		};
}

static json_t *trace_json(const struct rp_trace_result *trace)
{
	json_t *hops = json_array();
	const struct rp_gid *hop;

	RP_FOR_EACH(hop, trace->hops) {
		if (rp_gid_is_zero(hop))
			json_array_append_new(hops, json_null());
		else
			json_array_append_new(hops, json_string(rp_gid_text(hop).s));
	}
	return json_pack("{so sb sb sb si}", "hops", hops, "has_ended", trace->has_ended,
			 "is_sprayed", trace->is_sprayed, "knows_length", trace->knows_length,
			 "length", trace->length);
}

/* Of each mask of probes, it prints how many bits are set. */
static void print_reply(const struct rp_reply *reply)
{
	json_t *nics = json_array(), *trials = json_array();
	json_t *tallies = json_array(), *traces = json_array();
	json_t *object = json_pack("{sI so so so so}", "longest_stall_ns",
				   (json_int_t)reply->longest_stall_ns, "nics", nics, "trials",
				   trials, "tallies", tallies, "traces", traces);

	RP_EACH(nic, reply->nics)
		json_array_append_new(nics, json_pack("{si sb ss}", "qpn", nic->qpn, "has_overrun",
						      nic->has_overrun, "error", nic->error));
	RP_EACH(trial, reply->trials)
		json_array_append_new(trials,
				      json_pack("{si si si sI si}", "sent",
						__builtin_popcountll(trial->sent), "unsent",
						__builtin_popcountll(trial->unsent), "answered",
						__builtin_popcountll(trial->answered), "rtt_ns",
						(json_int_t)trial->rtt_ns, "error", trial->error));
	RP_EACH(tally, reply->tallies)
		json_array_append_new(
			tallies,
			json_pack("{si si si si si si}", "slot", tally->slot, "arrived",
				  __builtin_popcountll(tally->arrived), "dscp_changes",
				  tally->dscp_changes, "ecn_clearings", tally->ecn_clearings,
				  "arrived_class", tally->arrived_class, "hops", tally->hops));
	RP_EACH(trace, reply->traces)
		json_array_append_new(traces, trace_json(trace));
	json_dumpf(object, stdout, 0);
	puts("");
	fflush(stdout);
	json_decref(object);
}

static bool obey_line(struct rp_agent *agent)
{
	json_t *object = json_loadf(stdin, JSON_DISABLE_EOF_CHECK, NULL);
	struct rp_order order;
	struct rp_reply reply;
	int failure;

	if (!object)
		return false;
	getchar();
	read_order(object, &order);
	failure = rp_agent_carry_out(agent, &order, STDIN_FILENO, &reply);
	if (!failure)
		print_reply(&reply);
	rp_reply_free(&reply);
	rp_order_free(&order);
	json_decref(object);
	return !failure;
}

int main(int argc, char **argv)
{
	struct rp_nic nic = { .port = 1 };
	const struct rp_task_report report = { .nics = { .at = &nic, .count = 1 } };
	struct rp_agent *agent;

	if (argc < 3 || !rp_gid_parse(argv[2], &nic.address))
		return EXIT_FAILURE;
	strlcpy(nic.netdev, argv[1], sizeof(nic.netdev));
	if (argc > 3)
		strlcpy(nic.device, argv[3], sizeof(nic.device));
	agent = rp_agent_open(&report);
	while (agent && rp_agent_wait(agent, STDIN_FILENO, 600 * RP_SECOND) && obey_line(agent))
		continue;
	rp_agent_close(agent);
	return EXIT_SUCCESS;
}
