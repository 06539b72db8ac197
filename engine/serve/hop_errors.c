#include "serve/hop_errors.h"

#define OVERLAP_NS (1500 * RP_MS) /* a trace asks again within this time */

void rp_hop_errors_expect(struct rp_hop_errors *errors, const struct rp_path *back, uint32_t run,
			  uint64_t now_ns)
{
	if (errors->latest_ns && run != errors->latest_run &&
	    now_ns < errors->latest_ns + OVERLAP_NS)
		errors->overlap_ns = now_ns;
	errors->latest_run = run;
	errors->latest_ns = now_ns;
	errors->ports[back->sport % RP_TRACED_PORTS] = (struct rp_traced_port){
		.client = back->dgid, .run = run, .port = back->sport, .sent_ns = now_ns
	};
}

void rp_hop_errors_take(struct rp_hop_errors *errors, const struct rp_roce_error *error,
			uint64_t now_ns)
{
	const struct rp_traced_port *sent = &errors->ports[error->sport % RP_TRACED_PORTS];
	struct rp_hop_error *entry = &errors->kept[errors->count % RP_HOP_ERRORS];

	if (sent->port != error->sport || !rp_gid_equal(&sent->client, &error->dgid))
		return;
	entry->run = sent->run;
	entry->error = *error;
	entry->error.rtt_ns = now_ns - sent->sent_ns;
	errors->count++;
}

void rp_hop_errors_answer(const struct rp_hop_errors *errors, const struct rp_gid *client,
			  struct rp_path_probe *probe, uint64_t now_ns)
{
	uint16_t next = probe->window_first;

	if ((uint16_t)(errors->count - next) > RP_HOP_ERRORS)
		next = (uint16_t)(errors->count - RP_HOP_ERRORS);
	probe->kind = RP_PATH_ERROR_ANSWER;
	probe->has_other_tracer = errors->overlap_ns && now_ns < errors->overlap_ns + OVERLAP_NS;
	while (next != errors->count && !probe->error.icmp.reason) {
		const struct rp_hop_error *entry = &errors->kept[next % RP_HOP_ERRORS];

		if (entry->run == probe->run && rp_gid_equal(&entry->error.dgid, client))
			probe->error = entry->error;
		next++;
	}
	probe->window_first = next;
}
