/* docs/monitor.md has the keys. They are public. */
#include <bsd/string.h>

#include "base/time.h"
#include "base/utf8.h"
#include "render/fabric_json.h"
#include "render/monitor.h"
#include "render/schema.h"

/* A watch that lost so many probes, and such a share, is never ok. */
#define LOST_PROBES_MIN 10
#define LOST_SHARE_MIN	0.002

static json_t *json_event(const char *kind, uint64_t unix_ns)
{
	return json_pack("{so ss si}", "time", json_timestamp(unix_ns), "event", kind, "schema",
			 JSON_SCHEMA);
}

/* Frees @keys, and returns @event. */
static json_t *with_keys(json_t *event, json_t *keys)
{
	if (!json_object_update_new(event, keys))
		return event;
	json_decref(event);
	return NULL;
}

static json_t *json_summary(const char *summary)
{
	char tidy[2 * RP_SENTENCE_BYTES];

	strlcpy(tidy, summary, sizeof(tidy));
	rp_utf8_tidy(tidy);
	return json_string(tidy);
}

static json_t *json_seconds(uint64_t ns)
{
	uint64_t ms = ns / RP_MS;

	return json_real(rp_ratio(ms, 1000));
}

json_t *monitor_json_opening(const struct monitor_opening *opening)
{
	const struct rp_cluster_settings *settings = opening->settings;
	json_t *event = json_event("monitor-starts", rp_time_ns(CLOCK_REALTIME));

	event = with_keys(event, json_document("monitor"));
	return with_keys(event, json_pack("{so so so so ss?}", "tasks", json_count(opening->tasks),
					  "peers", json_count(opening->peers), "probes_per_second",
					  json_count(settings->probes_per_second), "dscp",
					  json_count(settings->traffic_class >> 2), "metrics",
					  opening->metrics_url));
}

/* The keys that a fault has wherever it appears. */
static json_t *json_fault(uint64_t number, const struct rp_subject *subject, const char *summary,
			  uint64_t first_seen_unix_ns)
{
	return json_pack("{so ss ss? so so so so so so}", "number", json_count(number), "layer",
			 rp_cause_layer(subject->cause), "cause", rp_cause_name(subject->cause),
			 "host", json_tidy_text(subject->host), "nic", json_tidy_text(subject->nic),
			 "link", json_tidy_text(subject->link), "switch",
			 json_tidy_text(subject->router), "summary", json_summary(summary),
			 "first_seen", json_timestamp(first_seen_unix_ns));
}

/* They are places in the lists of fabric's document, which an event does not have. */
static void remove_indexes(json_t *finding)
{
	json_t *item;
	size_t place;

	json_object_del(json_object_get(finding, "nic"), "index");
	json_object_del(json_object_get(finding, "switch"), "index");
	json_array_foreach(json_object_get(finding, "alternatives"), place, item)
		json_object_del(json_object_get(item, "switch"), "index");
	json_array_foreach(json_object_get(finding, "flows"), place, item) {
		json_object_del(item, "from_nic");
		json_object_del(item, "to_nic");
	}
}

/* Each of several hosts or NICs has its own event, so no event lists them all. */
static json_t *json_event_finding(const struct rp_event *event)
{
	struct rp_cluster_finding finding = *event->finding;
	json_t *object;

	if (finding.nics.count > 1)
		finding.nics.count = 0;
	if (finding.hosts.count > 1)
		finding.hosts.count = 0;
	object = json_cluster_finding(event->cluster, event->report, &finding, 0);
	json_object_del(object, "nics");
	json_object_del(object, "hosts");
	remove_indexes(object);
	return object;
}

static void add_end(json_t *fault, const struct rp_event *event, uint64_t now_ns)
{
	uint64_t lasted_ns = rp_excess(event->first_seen_ago_ns, event->last_seen_ago_ns);

	json_object_set_new(fault, "last_seen",
			    json_timestamp(rp_excess(now_ns, event->last_seen_ago_ns)));
	json_object_set_new(fault, "seconds", json_seconds(lasted_ns));
	json_object_set_new(fault, "returns", json_count(event->returns));
	json_object_set_new(fault, "unwatched", json_boolean(event->is_unwatched));
}

json_t *monitor_json_fault(const struct rp_event *event)
{
	static const char *const kinds[] = {
		[RP_FAULT_STARTS] = "fault-starts",
		[RP_FAULT_CHANGES] = "fault-changes",
		[RP_FAULT_ENDS] = "fault-ends",
	};
	uint64_t now_ns = rp_time_ns(CLOCK_REALTIME);
	json_t *fault = json_fault(event->number, event->subject, event->summary,
				   rp_excess(now_ns, event->first_seen_ago_ns));

	if (event->kind == RP_FAULT_ENDS)
		add_end(fault, event, now_ns);
	else
		json_object_set_new(fault, "finding", json_event_finding(event));
	return with_keys(json_event(kinds[event->kind], now_ns), fault);
}

json_t *monitor_json_note(const char *topic, const char *summary)
{
	return with_keys(json_event("note", rp_time_ns(CLOCK_REALTIME)),
			 json_pack("{ss so}", "topic", topic, "summary", json_summary(summary)));
}

/* Loss shows a few turns before it gives a suspect. */
static bool may_hide_fault(const struct monitor_totals *totals)
{
	const struct rp_counts *probes = &totals->probes;

	if (totals->suspects)
		return true;
	return probes->lost >= LOST_PROBES_MIN &&
	       rp_ratio(probes->lost, probes->sent) >= LOST_SHARE_MIN;
}

enum monitor_result monitor_result_of(const struct monitor_totals *totals)
{
	if (totals->started_faults)
		return MONITOR_FAULTS;
	if (totals->probes.sent <= totals->probes.lost || totals->missing_tasks)
		return MONITOR_UNDETERMINED;
	if (may_hide_fault(totals))
		return MONITOR_UNDETERMINED;
	return MONITOR_OK;
}

static json_t *json_open_faults(const struct monitor_totals *totals, uint64_t unix_ns)
{
	uint64_t now_ns = rp_time_ns(CLOCK_MONOTONIC);
	json_t *faults = json_array();

	RP_EACH(fault, totals->open_faults) {
		uint64_t first_seen_ns = rp_excess(unix_ns, now_ns - fault->first_seen_ns);

		json_array_append_new(faults, json_fault(fault->number, &fault->subject,
							 fault->summary, first_seen_ns));
	}
	return faults;
}

json_t *monitor_json_closing(const struct monitor_totals *totals)
{
	static const char *const results[] = {
		[MONITOR_OK] = "ok",
		[MONITOR_FAULTS] = "faults",
		[MONITOR_UNDETERMINED] = "undetermined",
	};
	uint64_t now_ns = rp_time_ns(CLOCK_REALTIME);

	return with_keys(
		json_event("monitor-ends", now_ns),
		json_pack("{ss so so so so so so so}", "result", results[monitor_result_of(totals)],
			  "seconds", json_seconds(totals->duration_ns), "sent",
			  json_count(totals->probes.sent), "lost", json_count(totals->probes.lost),
			  "working_tasks", json_count(totals->working_tasks), "missing_tasks",
			  json_count(totals->missing_tasks), "faults",
			  json_count(totals->started_faults), "open_faults",
			  json_open_faults(totals, now_ns)));
}

void monitor_print_json(FILE *out, const json_t *event)
{
	json_dumpf(event, out, JSON_REAL_PRECISION(12));
	fputc('\n', out);
}
