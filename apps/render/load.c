/* The background load of lat --load. */
#include <inttypes.h>

#include "render/columns.h"
#include "render/json.h"
#include "render/results.h"

static double gbps(const struct rp_load_result *load, uint64_t count)
{
	return rp_ratio(count, load->elapsed_ns) * load->bytes * 8;
}

static bool has_dscp(const struct results *all)
{
	return !options_raw(all->opt) || all->headers.headers.headers & RP_IP_HEADERS;
}

struct rp_phrase load_phrase(const struct results *all, const struct rp_result *result)
{
	const struct rp_load_result *load = &result->load;
	struct rp_phrase phrase = rp_phrase("%.3g Gb/s in %s of %u bytes", gbps(load, load->sent),
					    result->roce ? "messages" : "frames", load->bytes);

	if (has_dscp(all))
		rp_phrase_add(&phrase, "DSCP %u", all->load_dscp);
	if (all->opt->load.pcp.set)
		rp_phrase_add(&phrase, "priority %" PRIu64, all->opt->load.pcp.value);
	if (result->roce)
		rp_phrase_add(&phrase, "%s", rp_phrase_count(load->resends, "resend").s);
	else if (load->received.set)
		rp_phrase_add(
			&phrase, "%.3g%% lost",
			100 * rp_ratio(rp_excess(load->sent, load->received.value), load->sent));
	return phrase;
}

static json_t *load_json(const struct results *all, const struct rp_result *result)
{
	const struct rp_load_result *load = &result->load;
	json_t *received_gbps = json_null();

	if (!load->bytes)
		return json_null();
	if (load->received.set)
		received_gbps = json_real(gbps(load, load->received.value));
	return json_pack("{so so so so so sf so so so}", "bytes", json_count(load->bytes), "dscp",
			 json_maybe((struct rp_maybe){ has_dscp(all), all->load_dscp }), "pcp",
			 json_maybe(all->opt->load.pcp), "sent", json_count(load->sent), "received",
			 json_maybe(load->received), "offered_gbps", gbps(load, load->sent),
			 "received_gbps", received_gbps, "resends",
			 json_maybe((struct rp_maybe){ result->roce, load->resends }), "rate_cuts",
			 json_maybe((struct rp_maybe){ result->roce, load->rate_cuts }));
}

void load_add_json(json_t *object, const struct results *all, const struct rp_result *result)
{
	const struct rp_idle_result *idle = &result->idle;

	json_object_set_new(object, "load", load_json(all, result));
	json_object_set_new(object, "idle",
			    json_pack("{so so so so}", "sent", json_count(idle->sent), "lost",
				      json_count(idle->lost), "samples",
				      json_count(idle->rtt_ns.samples), "rtt_ns",
				      json_times(&idle->rtt_ns, false)));
	clocks_add_json(json_object_get(object, "idle"), &idle->nic);
}
