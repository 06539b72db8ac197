/* Which clocks time the probes of lat, and the notes that say why. */
#include <inttypes.h>
#include <stdlib.h>

#include "cmd/measurement.h"
#include "measure/nic_timer.h"

#define SOFTWARE_ONLY "These times are by the software clock, so they include this host's share."
#define ADD_SNIFFER   "Add --sniffer to accept that."

static double load_frames_per_second(const struct measurement *m)
{
	const struct options *opt = m->session.opt;
	uint32_t bytes = m->results.load_bytes;
	double rate = measurement_per_second(opt, opt->load.rate, bytes);

	if (options_raw(opt))
		return rate;
	return rate * rp_qp_packets(m->session.connection.qp, bytes);
}

/* Why the options rule out the NIC's timestamps, or NULL if they do not. */
static const char *reason_from_options(const struct measurement *m)
{
	const struct options *opt = m->session.opt;
	const struct local_end *local = &m->session.local;
	bool needs_own_sniffer = local->device.has_sniffer && !local_end_sniffs(local);

	if (opt->address.serving)
		return "Only the client of a test uses the NIC's timestamps.";
	if (opt->port.software_clock)
		return "Leave --software-clock out to use the NIC's timestamps where it has them.";
	if (options_perftest_layout(opt))
		return "perftest's layout has no place for the NIC's timestamps. To see them, use "
		       "'rdmapkt lat' without --output.";
	if (needs_own_sniffer && options_have_load(opt) && !opt->port.sniffer &&
	    load_frames_per_second(m) > RP_BUSY_FRAMES_PER_SECOND)
		return "The NIC's timestamps need a sniffer, which would copy the whole load and "
		       "could slow the probes down. " ADD_SNIFFER;
	return NULL;
}

static bool allocate_timer(struct measurement *m)
{
	m->clocks.timer = calloc(1, sizeof(*m->clocks.timer));
	return m->clocks.timer && rp_histogram_init(&m->results.nic_rtt, RP_HISTOGRAM_FINE) &&
	       rp_histogram_init(&m->clocks.idle_rtt, RP_HISTOGRAM_FINE) &&
	       rp_histogram_init(&m->clocks.host, RP_HISTOGRAM_FINE);
}

void measurement_open_clocks(struct measurement *m)
{
	const struct options *opt = m->session.opt;
	struct rp_nic_timer *timer;

	if (opt->command != LAT)
		return;
	m->clocks.obstacle = reason_from_options(m);
	if (m->clocks.obstacle || !m->session.local.device.has_sniffer)
		return;
	if (!allocate_timer(m)) {
		measurement_close_clocks(m);
		m->clocks.obstacle = "There is no memory for the NIC's timestamps. Free some.";
		return;
	}
	timer = m->clocks.timer;
	timer->even_if_busy = opt->port.sniffer;
	timer->host = &m->clocks.host;
	rp_timestamps_open(&timer->timestamps, &m->session.local.port, opt->port.sniffer);
	if (timer->timestamps.status == RP_TIMESTAMPS_ON)
		m->results.nic_clock_khz = timer->timestamps.clock.khz;
}

/* Why the raw probes of @plan could not be told apart in the sniffer's copies, or NULL. */
static const char *reason_from_frames(const struct measurement *m, const struct rp_plan *plan)
{
	const struct rp_raw_client *client = &m->lanes->raw;

	if (!options_raw(m->session.opt))
		return NULL;
	if (!client->stamp_at)
		return "These frames have no room for a sequence number, which the NIC's "
		       "timestamps need. Use a larger -s.";
	if (!client->peer_counts && plan->burst > plan->reply_every)
		return "perftest does not say which probe of a burst it answers. For the NIC's "
		       "timestamps, run 'rdmapkt serve' on the peer.";
	return NULL;
}

struct rp_nic_timer *measurement_nic_timer(struct measurement *m, const struct rp_plan *plan)
{
	struct rp_nic_timer *timer = m->clocks.timer;
	const char *obstacle;

	if (!m->results.nic_clock_khz || !plan->counted)
		return NULL;
	obstacle = reason_from_frames(m, plan);
	if (obstacle) {
		m->clocks.obstacle = obstacle;
		return NULL;
	}
	timer->rtt = &m->results.nic_rtt;
	if (options_have_load(m->session.opt) && !plan->load)
		timer->rtt = &m->clocks.idle_rtt;
	rp_histogram_clear(&m->results.nic_rtt);
	return timer;
}

void measurement_count_clocks(struct measurement *m, const struct rp_result *result)
{
	m->results.samples += result->rtt_ns.samples + result->idle.rtt_ns.samples;
	m->results.nic_samples += result->nic.rtt_ns.samples + result->idle.nic.rtt_ns.samples;
}

static struct rp_phrase reason_from_port(const struct local_end *local)
{
	if (!rp_device_is_physical(&local->device))
		return rp_phrase("%s is a virtual port. A ConnectX or a BlueField would add its "
				 "own timestamps.",
				 local->device.name);
	return rp_phrase("rdmapkt takes timestamps only from a ConnectX or a BlueField that -d "
			 "names directly, with mlx5_ib loaded and without --driver af_xdp.");
}

static struct rp_phrase reason_from_status(const struct rp_timestamps *timestamps,
					   const char *device)
{
	switch (timestamps->status) {
	case RP_TIMESTAMPS_BUSY:
		return rp_phrase("The NIC's timestamps need a sniffer, which would copy all the "
				 "%" PRIu64 " frames a second that %s carries. " ADD_SNIFFER,
				 timestamps->attempt.frames_per_second, device);
	case RP_TIMESTAMPS_MEMLOCK:
		return rp_phrase("The NIC's timestamps need a sniffer, which locks 24 MiB more "
				 "than this process may. Raise 'ulimit -l'.");
	case RP_TIMESTAMPS_REFUSED:
		return rp_phrase("The NIC's timestamps need a sniffer, and %s refused one: %s. Try "
				 "as root, on the physical function.",
				 device, timestamps->attempt.refusal);
	case RP_TIMESTAMPS_NOT_OFFERED:
		return rp_phrase("%s refused a queue with timestamps from its free-running clock. "
				 "Look for completion_timestamp_mask in 'ibv_devinfo -v -d %s', "
				 "and try newer firmware.",
				 device, device);
	default:
		return rp_phrase("%s reports %" PRIu64 " kHz as the rate of its clock, which is of "
				 "no use. Newer firmware may report it as hca_core_clock in "
				 "'ibv_devinfo -v -d %s'.",
				 device, timestamps->clock.khz, device);
	}
}

static struct rp_phrase reason_from_fault(const struct rp_nic_timer *timer, const char *device)
{
	static const char *const symptoms[] = {
		[RP_CLOCK_STANDS_STILL] = "gave a probe and its answer the same timestamp",
		[RP_CLOCK_TOO_FAST] = "showed a longer time than the software clock",
		[RP_CLOCK_TOO_SLOW] = "ran slower than the software clock",
	};

	return rp_phrase("The clock of %s %s, so its timestamps do not count at the %" PRIu64
			 " kHz that it reports. Try newer firmware.",
			 device, symptoms[timer->fault], timer->timestamps.clock.khz);
}

/* The timestamps were on, and some probes or all have none. */
static struct rp_phrase reason_from_run(const struct measurement *m)
{
	const struct rp_nic_timer *timer = m->clocks.timer;
	uint64_t missing = m->results.samples - m->results.nic_samples;

	if (rp_timestamps_overflowed(&timer->timestamps))
		return rp_phrase("The sniffer that brings the NIC's timestamps ran out of buffers, "
				 "which also raises out_of_buffer. Use a lower rate, less load or "
				 "a smaller -s.");
	if (timer->resent >= missing)
		return rp_phrase("Messages that needed resends are left out, because an answer "
				 "does not say which try it belongs to.");
	if (timer->too_long)
		return rp_phrase("The NIC's clock wraps too soon for the longest round trips.");
	return rp_phrase("The sniffer that brings the NIC's timestamps did not see both the probe "
			 "and its answer. Try the physical function.");
}

static struct rp_phrase reason_for_software(const struct measurement *m)
{
	const struct rp_nic_timer *timer = m->clocks.timer;
	const char *device = m->session.local.device.rdma.device;

	if (timer && timer->fault)
		return reason_from_fault(timer, device);
	if (m->clocks.obstacle)
		return rp_phrase("%s", m->clocks.obstacle);
	if (!timer)
		return reason_from_port(&m->session.local);
	if (timer->timestamps.status != RP_TIMESTAMPS_ON)
		return reason_from_status(&timer->timestamps, device);
	return reason_from_run(m);
}

void measurement_note_clocks(struct measurement *m)
{
	struct rp_report *report = &m->session.outcome.report;
	const struct results *all = &m->results;

	if (m->session.opt->command != LAT || !all->samples)
		return;
	if (!all->nic_samples) {
		rp_report_note(report, "software-clock", SOFTWARE_ONLY " %s",
			       reason_for_software(m).s);
		return;
	}
	if (all->nic_samples < all->samples)
		rp_report_note(report, "nic-samples",
			       "The NIC's times cover only %" PRIu64 " of %" PRIu64
			       " round trips, and may lack the slowest. %s",
			       all->nic_samples, all->samples, reason_for_software(m).s);
	if (m->clocks.timer->timestamps.has_own_sniffer)
		rp_report_note(report, "nic-clock",
			       "For its timestamps, %s copied all frames to a sniffer during the "
			       "probes. Add --software-clock to measure without that.",
			       m->session.local.device.rdma.device);
}

void measurement_close_clocks(struct measurement *m)
{
	if (m->clocks.timer)
		rp_timestamps_close(&m->clocks.timer->timestamps);
	free(m->clocks.timer);
	m->clocks.timer = NULL;
	rp_histogram_free(&m->results.nic_rtt);
	rp_histogram_free(&m->clocks.idle_rtt);
	rp_histogram_free(&m->clocks.host);
}
