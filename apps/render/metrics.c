#include "render/metrics.h"

#include <assert.h>
#include <stdio.h>

#include "evidence/finding.h"

#define ROUND_TRIP "rdmapkt_round_trip_seconds"

/* Escaping can double each name, and the rest is for the labels' own names and fixed values. */
static_assert(sizeof(struct exposition_labels) > 2 * sizeof(struct rp_subject) + 256,
	      "the labels of a finding must fit");

struct family {
	const char *name, *help;
};

enum direction {
	OUTBOUND,
	INBOUND,
};

enum count {
	SENT,
	LOST,
};

static const struct family nic_probe_families[2][2] = {
	[OUTBOUND][SENT] = { "rdmapkt_probes_sent_total", "Probes that this NIC sent." },
	[OUTBOUND][LOST] = { "rdmapkt_probes_lost_total",
			     "Probes that this NIC sent, and that were lost." },
	[INBOUND][SENT] = { "rdmapkt_inbound_probes_total",
			    "Probes that were sent to this NIC or listed peer." },
	[INBOUND][LOST] = { "rdmapkt_inbound_probes_lost_total",
			    "Probes that were sent to this NIC or listed peer, and were lost." },
};

static const struct family link_probe_families[2] = {
	[SENT] = { "rdmapkt_link_probes_total", "Probes whose path crosses this link." },
	[LOST] = { "rdmapkt_link_probes_lost_total",
		   "Probes whose path crosses this link, and that were lost here or elsewhere." },
};

enum counter_group {
	ERRORS,
	PAUSES,
	CONGESTION,
};

static const struct family counter_families[] = {
	[ERRORS] = { "rdmapkt_nic_errors_total",
		     "The NIC's own counts of errors, drops and resends, for all its traffic." },
	[PAUSES] = { "rdmapkt_nic_pause_frames_total",
		     "The NIC's own counts of pause and PFC frames." },
	[CONGESTION] = { "rdmapkt_nic_congestion_signals_total",
			 "The NIC's own counts of CE marks and CNPs." },
};

/* All other kinds are errors. */
static const enum counter_group counter_groups[RP_COUNTED_KINDS] = {
	[RP_COUNTED_PAUSE_IN] = PAUSES,	  [RP_COUNTED_PAUSE_OUT] = PAUSES,
	[RP_COUNTED_PFC_IN] = PAUSES,	  [RP_COUNTED_PFC_OUT] = PAUSES,
	[RP_COUNTED_CE] = CONGESTION,	  [RP_COUNTED_CNP_OUT] = CONGESTION,
	[RP_COUNTED_CNP_IN] = CONGESTION,
};

struct bound_text {
	char s[16];
};

static uint64_t count_of(const struct rp_counts *counts, enum count count)
{
	if (count == LOST)
		return counts->lost;
	return counts->sent;
}

static void label_nic(struct exposition_labels *labels, const struct rp_nic_figures *nic)
{
	labels->bytes = 0;
	exposition_label(labels, "host", nic->host);
	exposition_label(labels, "nic", nic->nic);
	exposition_label(labels, "address", rp_gid_text(&nic->address).s);
}

/* A sample with one more label. */
static void count_with(struct exposition *out, const char *name, struct exposition_labels *labels,
		       const char *label, const char *label_value, uint64_t value)
{
	size_t bytes = labels->bytes;

	exposition_label(labels, label, label_value);
	exposition_count(out, name, labels, value);
	labels->bytes = bytes;
}

static void render_nic_probes(struct exposition *out, const struct rp_figures *figures,
			      enum direction direction, enum count count)
{
	const struct family *family = &nic_probe_families[direction][count];
	struct exposition_labels labels = { 0 };

	exposition_family(out, family->name, "counter", family->help);
	RP_EACH(nic, figures->nics) {
		const struct rp_counts *counts = direction == OUTBOUND ? &nic->out : &nic->in;

		if (direction == OUTBOUND && nic->is_listed_peer)
			continue;
		label_nic(&labels, nic);
		exposition_count(out, family->name, &labels, count_of(counts, count));
	}
}

static void render_histogram(struct exposition *out, const struct rp_nic_figures *nic,
			     const struct bound_text *bounds)
{
	struct exposition_labels labels = { 0 };
	uint64_t samples = 0, so_far = 0;

	for (size_t i = 0; i < RP_COUNT(nic->rtt.counts); i++)
		samples += nic->rtt.counts[i];
	if (!samples)
		return;
	label_nic(&labels, nic);
	for (size_t i = 0; i < RP_RTT_BOUNDS; i++) {
		so_far += nic->rtt.counts[i];
		count_with(out, ROUND_TRIP "_bucket", &labels, "le", bounds[i].s, so_far);
	}
	count_with(out, ROUND_TRIP "_bucket", &labels, "le", "+Inf", samples);
	exposition_seconds(out, ROUND_TRIP "_sum", &labels, nic->rtt.sum_seconds);
	exposition_count(out, ROUND_TRIP "_count", &labels, samples);
}

static void render_round_trips(struct exposition *out, const struct rp_figures *figures)
{
	struct bound_text bounds[RP_RTT_BOUNDS];

	for (size_t i = 0; i < RP_RTT_BOUNDS; i++)
		snprintf(bounds[i].s, sizeof(bounds[i].s), "%g",
			 rp_ratio(rp_rtt_bounds_ns[i], RP_SECOND));
	exposition_family(out, ROUND_TRIP, "histogram",
			  "Round trips of the probes from this NIC, or to this listed peer.");
	RP_EACH(nic, figures->nics)
		render_histogram(out, nic, bounds);
}

static void render_counters(struct exposition *out, const struct rp_figures *figures,
			    enum counter_group group)
{
	const struct family *family = &counter_families[group];
	struct exposition_labels labels = { 0 };

	exposition_family(out, family->name, "counter", family->help);
	RP_EACH(nic, figures->nics) {
		if (nic->is_listed_peer)
			continue;
		label_nic(&labels, nic);
		for (enum rp_counted kind = 0; kind < RP_COUNTED_KINDS; kind++)
			if (nic->counters[kind].set && counter_groups[kind] == group)
				count_with(out, family->name, &labels, "event",
					   rp_counter_meanings[kind].event,
					   nic->counters[kind].value);
	}
}

static void render_link_probes(struct exposition *out, const struct rp_figures *figures,
			       enum count count)
{
	const struct family *family = &link_probe_families[count];

	exposition_family(out, family->name, "counter", family->help);
	RP_EACH(link, figures->links) {
		struct exposition_labels labels = { 0 };

		exposition_label(&labels, "link", link->name);
		exposition_label(&labels, "from", rp_gid_text(&link->from).s);
		exposition_label(&labels, "to", rp_gid_text(&link->to).s);
		exposition_count(out, family->name, &labels, count_of(&link->probes, count));
	}
}

static void render_findings(struct exposition *out, const struct rp_figures *figures)
{
	const char *name = "rdmapkt_finding";

	exposition_family(out, name, "gauge", "1 for each finding that is open.");
	RP_EACH(subject, figures->open_findings) {
		const char *cause = rp_cause_name(subject->cause);
		struct exposition_labels labels = { 0 };

		exposition_label(&labels, "layer", rp_cause_layer(subject->cause));
		exposition_label(&labels, "cause", cause ? cause : "");
		exposition_label(&labels, "host", subject->host);
		exposition_label(&labels, "nic", subject->nic);
		exposition_label(&labels, "link", subject->link);
		exposition_label(&labels, "switch", subject->router);
		exposition_count(out, name, &labels, 1);
	}
}

static void render_tasks(struct exposition *out, const struct rp_figures *figures)
{
	const char *name = "rdmapkt_tasks";
	struct exposition_labels labels = { 0 };

	exposition_family(out, name, "gauge", "Tasks of this monitor, by their state.");
	count_with(out, name, &labels, "state", "working", figures->working_tasks);
	count_with(out, name, &labels, "state", "missing", figures->missing_tasks);
}

static void render_build(struct exposition *out)
{
	const char *name = "rdmapkt_build_info";
	struct exposition_labels labels = { 0 };

	exposition_family(out, name, "gauge", "1, with the version of rdmapkt as a label.");
	count_with(out, name, &labels, "version", RDMAPKT_VERSION, 1);
}

static void render_single(struct exposition *out, const char *name, const char *type,
			  const char *help, uint64_t value)
{
	exposition_family(out, name, type, help);
	exposition_count(out, name, NULL, value);
}

void metrics_render(struct exposition *out, const struct rp_figures *figures)
{
	render_build(out);
	render_single(out, "rdmapkt_turns_total", "counter",
		      "Rounds of probes that were sent and judged.", figures->turns);
	render_tasks(out, figures);

	render_single(out, "rdmapkt_findings_open", "gauge", "Findings that are open.",
		      figures->open_findings.count);
	render_single(out, "rdmapkt_findings_started_total", "counter",
		      "Findings that have started.", figures->started_findings);
	render_findings(out, figures);

	render_nic_probes(out, figures, OUTBOUND, SENT);
	render_nic_probes(out, figures, OUTBOUND, LOST);
	render_nic_probes(out, figures, INBOUND, SENT);
	render_nic_probes(out, figures, INBOUND, LOST);
	render_link_probes(out, figures, SENT);
	render_link_probes(out, figures, LOST);
	render_round_trips(out, figures);

	render_counters(out, figures, ERRORS);
	render_counters(out, figures, PAUSES);
	render_counters(out, figures, CONGESTION);
}
