/* PSN over time. Which connection is worth drawing is known only at the end, so all are sampled. */
#include <inttypes.h>
#include <stdlib.h>

#include "render/analyze.h"
#include "render/chart.h"

#define KEPT  (1 << 17)
#define DRAWN 4000

enum event {
	REQUEST,
	RESEND,
	NAK,
	CNP,
	EVENTS,
};

/* When it is full, it keeps every second frame from then on, and of those that it has. */
struct sample {
	struct entry {
		const struct rp_flow *flow;
		uint64_t time_ns;
		int64_t position;
		uint32_t hash;
	} entries[KEPT];
	size_t count;
	uint32_t halvings;
};

struct psn_plot {
	struct sample samples[EVENTS];
};

/* It takes 16 MiB. If it were static, the commands that lock their memory would pay for it. */
struct psn_plot *psn_plot_create(void)
{
	return calloc(1, sizeof(struct psn_plot));
}

static bool is_kept(const struct sample *sample, uint32_t hash)
{
	return !sample->halvings || !(hash >> (32 - sample->halvings));
}

static void add(struct sample *sample, const struct rp_frame *frame, const struct rp_flow *flow)
{
	uint32_t hash = (uint32_t)(frame->number * UINT64_C(0x9e3779b97f4a7c15) >> 32);

	while (sample->count == KEPT && sample->halvings < 32) {
		sample->halvings++;
		sample->count = 0;
		for (size_t i = 0; i < KEPT; i++)
			if (is_kept(sample, sample->entries[i].hash))
				sample->entries[sample->count++] = sample->entries[i];
	}
	if (sample->count < KEPT && is_kept(sample, hash))
		sample->entries[sample->count++] =
			(struct entry){ flow, frame->record.time_ns, frame->position, hash };
}

void psn_plot_take(struct psn_plot *plot, const struct rp_frame *frame)
{
	struct sample *samples = plot->samples;
	bool is_request = frame->requester == frame->flow;

	if (!frame->requester)
		return;
	if (frame->pkt.bth.opcode == RP_CNP)
		add(&samples[CNP], frame, frame->requester);
	else if (rp_frame_answer(frame) != RP_ANSWER_ACK)
		add(&samples[NAK], frame, frame->requester);
	else if (is_request && frame->marks & RP_BIT(RP_MARK_RESEND))
		add(&samples[RESEND], frame, frame->requester);
	else if (is_request)
		add(&samples[REQUEST], frame, frame->requester);
}

/* Returns true if it had to leave some out. */
static bool fill_curve(struct curve *curve, struct point *points, const struct sample *sample,
		       const struct rp_flow *flow, uint64_t unit_ns)
{
	size_t count = 0, seen = 0, stride;

	for (size_t i = 0; i < sample->count; i++)
		if (sample->entries[i].flow == flow)
			count++;
	stride = count / DRAWN + 1;
	curve->outside = points;
	for (size_t i = 0; i < sample->count; i++) {
		const struct entry *entry = &sample->entries[i];

		if (entry->flow != flow)
			continue;
		if (seen % stride == 0) {
			points[curve->count].x =
				rp_ratio(rp_since(flow->first_ns, entry->time_ns), unit_ns);
			points[curve->count].y = (double)entry->position;
			curve->count++;
		}
		seen++;
	}
	return count && (sample->halvings || count >= DRAWN);
}

/* Of the first connection that has PSNs, the direction with more resends, or else the first. */
static const struct rp_flow *choose(const struct analysis *analysis)
{
	RP_EACH(entry, analysis->flows) {
		const struct rp_flow *flow = *entry, *back = flow->partner;

		if (!rp_flow_is_connected(flow) || !flow->requests.packets)
			continue;
		if (back && back->trouble->resends.count > flow->trouble->resends.count)
			return back;
		return flow;
	}
	return NULL;
}

/* Returns true if it had to leave some points out. */
static bool fill_chart(struct chart *chart, const struct psn_plot *plot, const struct rp_flow *flow)
{
	static struct point points[EVENTS][DRAWN];
	uint64_t unit_ns = RP_MS;
	bool sampled = false;

	if (rp_since(flow->first_ns, flow->last_ns) > 5 * RP_SECOND) {
		chart->x.label = "seconds";
		unit_ns = RP_SECOND;
	}
	for (int event = 0; event < EVENTS; event++)
		sampled |= fill_curve(&chart->curves[event], points[event], &plot->samples[event],
				      flow, unit_ns);
	return sampled;
}

static struct rp_phrase verdict_text(enum rp_cause cause)
{
	if (!rp_cause_name(cause))
		return rp_phrase("Verdict: %s", rp_cause_layer(cause));
	return rp_phrase("Verdict: %s/%s", rp_cause_layer(cause), rp_cause_name(cause));
}

void psn_plot_draw(const struct psn_plot *plot, FILE *out, const struct analysis *analysis)
{
	static struct chart chart = {
		.title = "PSN over time",
		.x = { "milliseconds", SCALE_LINEAR },
		.y = { "PSNs after the first", SCALE_LINEAR },
		.curves = { [REQUEST] = { .name = "request", .stroke = STROKE_SPOTS },
			    [RESEND] = { .name = "resend", .stroke = STROKE_RINGS },
			    [NAK] = { .name = "NAK", .stroke = STROKE_CROSSES },
			    [CNP] = { .name = "CNP", .stroke = STROKE_TRIANGLES } },
	};
	struct rp_phrase verdict = verdict_text(analysis->report->verdict.cause);
	const struct rp_flow *flow = choose(analysis);
	struct rp_phrase heading, figures;
	const char *remark = "";
	bool sampled;

	if (!flow) {
		charts_draw(out, "No connection has PSNs to draw", verdict.s, &chart, 1);
		return;
	}
	sampled = fill_chart(&chart, plot, flow);
	if (sampled)
		remark = ". Only a sample is drawn. Use --host for a denser one.";
	heading = rp_phrase("%s to %s, QP 0x%06x", rp_gid_text(&flow->hosts->src).s,
			    rp_gid_text(&flow->hosts->dst).s, flow->qpn);
	figures = rp_phrase(
		"%s. %" PRIu64 " packets from PSN %u, %" PRIu64 " resends, %" PRIu64 " NAKs%s",
		verdict.s, flow->requests.packets, flow->requests.first_psn,
		flow->trouble->resends.count, rp_naks_total(rp_flow_naks(flow)), remark);
	charts_draw(out, heading.s, figures.s, &chart, 1);
}
