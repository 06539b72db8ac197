/* The figures that are compared, and where a result has them. */
#include <math.h>
#include <string.h>

#include "render/baseline.h"

#define VALUE_MAX	1e19
#define P99_SAMPLES_MIN 100

#define FIGURE(key_, label_, part_, path_, unit_, use_)                                            \
	{                                                                                          \
		.key = (key_), .label = (label_), .part = (part_), .path = (path_),                \
		.unit = (unit_), .use = (use_)                                                     \
	}
#define SHARE(key_, label_, part_, path_, whole_)                                                  \
	{                                                                                          \
		.key = (key_), .label = (label_), .part = (part_), .path = (path_),                \
		.share_of = (whole_), .unit = UNIT_PERCENT                                         \
	}

/* clang-format off */
const struct figure_spec figure_specs[] = {
	FIGURE("rtt_p50", "round trip p50", PART_IDLE, "rtt_ns.p50", UNIT_NS, USE_JUDGED),
	FIGURE("rtt_p99", "round trip p99", PART_IDLE, "rtt_ns.p99", UNIT_NS, USE_JUDGED),
	FIGURE("rtt_p999", "round trip p99.9", PART_IDLE, "rtt_ns.p999", UNIT_NS, USE_SHOWN),
	FIGURE("rtt_max", "round trip max", PART_IDLE, "rtt_ns.max", UNIT_NS, USE_SHOWN),
	FIGURE("nic_rtt_p50", "NIC round trip p50", PART_IDLE, "nic_rtt_ns.p50", UNIT_NS, USE_SHOWN_IF_BOTH),
	FIGURE("nic_rtt_p99", "NIC round trip p99", PART_IDLE, "nic_rtt_ns.p99", UNIT_NS, USE_SHOWN_IF_BOTH),
	FIGURE("peer_held_p50", "held by the peer p50", PART_IDLE, "peer_held_ns.p50", UNIT_NS, USE_SHOWN_IF_BOTH),
	SHARE("probe_loss", "loss", PART_IDLE, "lost", "sent"),
	SHARE("probe_resends", "resends", PART_IDLE, "resends", "packets"),

	FIGURE("loaded_rtt_p50", "p50 under load", PART_LOADED, "rtt_ns.p50", UNIT_NS, USE_JUDGED),
	FIGURE("loaded_rtt_p99", "p99 under load", PART_LOADED, "rtt_ns.p99", UNIT_NS, USE_JUDGED),
	FIGURE("loaded_rtt_max", "max under load", PART_LOADED, "rtt_ns.max", UNIT_NS, USE_SHOWN),
	FIGURE("loaded_nic_rtt_p50", "NIC round trip p50 under load", PART_LOADED, "nic_rtt_ns.p50", UNIT_NS, USE_SHOWN_IF_BOTH),
	FIGURE("loaded_nic_rtt_p99", "NIC round trip p99 under load", PART_LOADED, "nic_rtt_ns.p99", UNIT_NS, USE_SHOWN_IF_BOTH),
	SHARE("loaded_loss", "loss under load", PART_LOADED, "lost", "sent"),
	FIGURE("load_gbps", "the load", PART_LOADED, "load.offered_gbps", UNIT_GBPS, USE_SHOWN),

	/* The rate in Mpps is judged, because empty messages have no Gb/s. */
	FIGURE("offered_mpps", "offered rate", PART_STREAM, "offered_mpps", UNIT_MPPS, USE_JUDGED_IF_UNCOUNTED),
	FIGURE("received_mpps", "received rate", PART_STREAM, "received_mpps", UNIT_MPPS, USE_JUDGED),
	FIGURE("received_gbps", "throughput", PART_STREAM, "received_gbps", UNIT_GBPS, USE_SHOWN),
	FIGURE("reverse_goodput_gbps", "goodput back", PART_STREAM, "reverse_goodput_gbps", UNIT_GBPS, USE_JUDGED_IF_MEASURED),
	SHARE("loss", "loss", PART_STREAM, "lost", "sent"),
	SHARE("resends", "resends", PART_STREAM, "resends", "packets"),

	FIGURE("lossless_mpps", "lossless rate", PART_SEARCH, "lossless_mpps", UNIT_MPPS, USE_JUDGED),
	FIGURE("lossless_gbps", "lossless throughput", PART_SEARCH, "lossless_gbps", UNIT_GBPS, USE_SHOWN),
	FIGURE("lossless_rtt_p50", "p50 at that rate", PART_SEARCH, "rtt_ns.p50", UNIT_NS, USE_SHOWN),
	FIGURE("lossless_rtt_p99", "p99 at that rate", PART_SEARCH, "rtt_ns.p99", UNIT_NS, USE_SHOWN),
};
/* clang-format on */

json_t *json_at(const json_t *object, const char *path)
{
	size_t bytes = strcspn(path, ".");
	json_t *value = json_object_get(object, rp_phrase("%.*s", (int)bytes, path).s);

	while (path[bytes]) {
		path += bytes + 1;
		bytes = strcspn(path, ".");
		value = json_object_get(value, rp_phrase("%.*s", (int)bytes, path).s);
	}
	return value;
}

static bool is_absent(const json_t *value)
{
	return !value || json_is_null(value);
}

/* Returns false if something else than a count or a measure stands at @path. */
static bool read_value(const json_t *object, const char *path, struct figure_value *figure)
{
	const json_t *first =
		json_object_get(object, rp_phrase("%.*s", (int)strcspn(path, "."), path).s);
	const json_t *value = json_at(object, path);

	*figure = (struct figure_value){ json_is_number(value), json_number_value(value) };
	if (is_absent(value))
		return is_absent(first) || json_is_object(first);
	return figure->is_known && figure->value >= 0 && figure->value <= VALUE_MAX;
}

static const char *read_figure(const json_t *object, const struct figure_spec *spec,
			       struct figure_value *figure)
{
	struct figure_value whole;

	if (!read_value(object, spec->path, figure))
		return spec->path;
	if (!spec->share_of)
		return NULL;
	if (!read_value(object, spec->share_of, &whole))
		return spec->share_of;
	if (whole.value >= 1)
		figure->value *= 100 / whole.value;
	else
		figure->is_known = false;
	return NULL;
}

static unsigned int parts_of(const json_t *result, bool is_lat)
{
	if (is_lat && json_object_get(result, "idle"))
		return RP_BIT(PART_IDLE) | RP_BIT(PART_LOADED);
	if (is_lat)
		return RP_BIT(PART_IDLE);
	if (json_object_get(result, "lossless_mpps"))
		return RP_BIT(PART_SEARCH);
	return RP_BIT(PART_STREAM);
}

static bool has_few_samples(const json_t *result)
{
	double samples = json_number_value(json_object_get(result, "samples"));

	return samples > 0 && samples < P99_SAMPLES_MIN;
}

const char *figures_read(const json_t *result, bool is_lat, struct figures *figures)
{
	const json_t *idle = json_object_get(result, "idle");
	bool is_raw = !json_object_get(result, "packets");
	struct figure_value bytes;

	if (!read_value(result, "bytes", &bytes) || !bytes.is_known)
		return "bytes";
	if (bytes.value > UINT32_MAX || bytes.value > floor(bytes.value))
		return "bytes";
	if (idle && !json_is_object(idle))
		return "idle";
	*figures = (struct figures){
		.bytes = (uint32_t)bytes.value,
		.parts = parts_of(result, is_lat),
		.is_uncounted = is_raw && json_is_null(json_object_get(result, "received_mpps")),
		.has_few_samples = is_lat && has_few_samples(result),
		.results = 1,
	};
	for (unsigned int i = 0; i < FIGURE_COUNT; i++) {
		const struct figure_spec *spec = &figure_specs[i];
		const json_t *object = spec->part == PART_IDLE && idle ? idle : result;
		const char *wrong = NULL;

		if (figures->parts & RP_BIT(spec->part))
			wrong = read_figure(object, spec, &figures->of[i]);
		if (wrong)
			return wrong;
	}
	return NULL;
}
