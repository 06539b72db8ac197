/* What the reader of a measurement needs to know before trusting its figures. */
#include "base/stop.h"
#include "cmd/measurement.h"

#define COARSE_TICK_NS	5 /* as on some arm64 CPUs */
#define BEHIND_SCHEDULE 0.9

static void note_shared_core(struct session *s)
{
	for (unsigned int i = 0; i < s->local.device.queues; i++) {
		unsigned int core = s->local.cores.ids[i];

		if (rp_core_is_isolated(core))
			continue;
		rp_report_note(&s->outcome.report, "not-isolated",
			       "Core %u is not isolated (isolcpus), so the slowest samples may "
			       "come from other work on this host.",
			       core);
		return;
	}
}

static void note_host_noise(struct measurement *m)
{
	struct session *s = &m->session;

	if (s->opt->command == LAT)
		note_shared_core(s);
	if (s->opt->command == LAT && 1 / rp_clock_ticks_per_ns() > COARSE_TICK_NS)
		rp_report_note(&s->outcome.report, "coarse-clock",
			       "This CPU's clock ticks every %.0f ns, so no time is more precise "
			       "than that.",
			       1 / rp_clock_ticks_per_ns());
	if (m->results.total.preemptions)
		rp_report_note(&s->outcome.report, "preempted",
			       "Other work on this host preempted a poll loop %s. The figures "
			       "include that delay.",
			       rp_phrase_count(m->results.total.preemptions, "time").s);
}

static void note_doubts(struct measurement *m)
{
	const struct rp_result *first = m->results.first;
	struct rp_plan plan = measurement_plan(m, first->bytes);
	double rate = rp_result_per_second(first, first->sent * plan.reply_every);
	bool is_lat_client = m->session.opt->command == LAT && !m->session.opt->address.serving;

	if (!is_lat_client || rp_stop_requested())
		return;
	if (!first->rtt_ns.samples && first->received.value) {
		rp_report_note(&m->session.outcome.report, "no-samples",
			       "Finding the server and warming up used all of -n, so nothing was "
			       "measured. Raise -n at both ends.");
		m->failed = true;
	}
	if (rate < BEHIND_SCHEDULE * plan.rate && !rp_result_lost(first))
		rp_report_note(&m->session.outcome.report, "behind-schedule",
			       "The probes could not be sent as fast as --rate_limit asks. The "
			       "figures include the time that they waited.");
}

void measurement_add_notes(struct measurement *m)
{
	note_doubts(m);
	note_host_noise(m);
}
