/* The settings in which two runs differ. */
#include <math.h>
#include <string.h>

#include "render/baseline.h"

#define ROUNDING 1e-8 /* JSON is saved with nine digits */

/* Those that change with every run, such as QPNs, PSNs, keys and the choice of cores, are absent.
 */
static const struct setting_spec settings[] = {
	{ .path = "host", .label = "host" },
	{ .path = "version", .label = "rdmapkt version" },
	{ .path = "settings.kernel", .label = "kernel" },
	{ .path = "settings.firmware", .label = "firmware" },
	{ .path = "setup.device", .label = "device" },
	{ .path = "setup.driver", .label = "driver" },
	{ .path = "setup.mtu_bytes", .label = "MTU" },
	{ .path = "setup.qp.pmtu_bytes", .label = "path MTU" },
	{ .path = "setup.qp.roce_version", .label = "RoCE version" },
	{ .path = "setup.sgid", .label = "own address" },
	{ .path = "setup.dgid", .label = "peer" },
	{ .path = "setup.dest_mac", .label = "next hop's MAC" },
	{ .path = "setup.vlan", .label = "VLAN" },
	{ .path = "setup.dscp", .label = "DSCP" },
	{ .path = "setup.hop_limit", .label = "hop limit" },
	{ .path = "setup.hugepages", .label = "hugepages" },
	{ .path = "setup.memory_locked", .label = "locked memory" },
	{ .path = "setup.sniffer", .label = "sniffer" },
	{ .path = "settings.role", .label = "role" },
	{ .path = "settings.op", .label = "operation" },
	{ .path = "settings.peer_qp", .label = "peer's QP" },
	{ .path = "settings.count", .label = "count" },
	{ .path = "settings.seconds", .label = "duration in s" },
	{ .path = "settings.margin_seconds", .label = "margin in s" },
	{ .path = "settings.warmup", .label = "warm-up" },
	{ .path = "settings.endless", .label = "--run_infinitely" },
	{ .path = "settings.queues", .label = "queues" },
	{ .path = "settings.cores", .label = "--cores" },
	{ .path = "settings.rate_limit", .label = "rate limit" },
	{ .path = "settings.rate_units", .label = "rate units" },
	{ .path = "settings.gap_us", .label = "gap in us" },
	{ .path = "settings.burst", .label = "burst size" },
	{ .path = "settings.reply_every", .label = "--reply_every" },
	{ .path = "settings.batch", .label = "batch size" },
	{ .path = "settings.depth", .label = "depth" },
	{ .path = "settings.window", .label = "--window" },
	{ .path = "settings.reads", .label = "outstanding READs" },
	{ .path = "settings.rx_depth", .label = "--rx-depth" },
	{ .path = "settings.qp_timeout", .label = "QP timeout" },
	{ .path = "settings.timeout_ns", .label = "--timeout in ns" },
	{ .path = "settings.both_ways", .label = "both directions" },
	{ .path = "settings.open_loop", .label = "open loop" },
	{ .path = "settings.dcqcn", .label = "DCQCN" },
	{ .path = "settings.search_loss_percent", .label = "search's tolerance in %" },
	{ .path = "settings.pcp", .label = "priority" },
	{ .path = "settings.ecn", .label = "--ecn" },
	{ .path = "settings.sport", .label = "--sport" },
	{ .path = "settings.flow_label", .label = "--flow_label" },
	{ .path = "settings.flows", .label = "--flows" },
	{ .path = "settings.load", .label = "load" },
	{ .path = "settings.load_bytes", .label = "load's size" },
	{ .path = "settings.load_dscp", .label = "load's DSCP" },
	{ .path = "settings.load_pcp", .label = "load's priority" },
	{ .path = "settings.software_clock", .label = "--software-clock" },
	{ .path = "settings.injects", .label = "injected faults" },
	{ .path = "settings.captures", .label = "--pcap" },
};

static bool are_equal(const json_t *before, const json_t *now)
{
	double value = json_number_value(now);

	if (json_is_number(before) && json_is_number(now))
		return fabs(json_number_value(before) - value) <= ROUNDING * fabs(value);
	return json_equal(before, now);
}

/* The first release did not record the operation, but only a run of RoCE has a QP. */
static json_t *guess_operation(const json_t *document, const json_t *now)
{
	const json_t *qp = json_at(document, "setup.qp");
	const char *operation = json_string_value(now);

	if (json_is_null(qp))
		return json_string("raw");
	if (qp && operation && !strcmp(operation, "raw"))
		return json_string("RoCE");
	return NULL;
}

/* Returns a new reference, or NULL if @document does not say. */
static json_t *value_before(const json_t *document, const char *path, const json_t *now)
{
	json_t *value = json_at(document, path);

	if (value)
		return json_incref(value);
	if (!strcmp(path, "settings.op"))
		return guess_operation(document, now);
	if (strstr(path, "setup.qp.") && json_is_null(json_at(document, "setup.qp")))
		return json_null();
	return NULL;
}

static void compare(struct comparison *comparison, const struct setting_spec *setting, json_t *now)
{
	json_t *before = value_before(comparison->baseline.document, setting->path, now);
	struct setting_difference *difference;

	if (are_equal(before, now)) {
		json_decref(before);
		return;
	}
	difference = rp_list_add(&comparison->settings);
	if (!difference) {
		comparison->is_incomplete = true;
		json_decref(before);
		return;
	}
	*difference = (struct setting_difference){ setting, before, json_incref(now) };
}

void comparison_add_settings(struct comparison *comparison, const json_t *document)
{
	const struct setting_spec *setting;

	RP_FOR_EACH(setting, settings) {
		json_t *now = json_at(document, setting->path);

		if (now)
			compare(comparison, setting, now);
	}
}
