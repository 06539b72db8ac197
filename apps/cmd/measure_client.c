/* lat and bw as the client of raw frames. */
#include "base/stop.h"
#include "cmd/measurement.h"
#include "measure/raw_lat.h"

#define WAIT_NS	     (3 * RP_SECOND)
#define TRIAL_FRAMES 100
#define SMALL_FRAMES 12 /* the control for a size of which nothing arrived */

static uint64_t contact_probes; /* of perftest's -n, used up in finding it and in warming up */

/* The largest frame that is known to pass both ways. */
static uint32_t fitting_frame(const struct measurement *m)
{
	uint32_t bytes = rp_raw_client_control_bytes(&m->lanes->raw);
	const struct rp_result *last;

	if (!m->results.count || m->results.count > RESULTS_MAX)
		return bytes;
	last = &m->results.first[m->results.count - 1];
	if (!last->received.value)
		return bytes;
	return (uint32_t)rp_max(bytes, last->bytes - RP_FCS_BYTES);
}

/* If nothing of this size arrived, tries small frames. True if those do arrive. */
static bool check_for_size_limit(struct measurement *m, const struct rp_result *result)
{
	struct rp_raw_evidence *raw = &m->session.outcome.evidence.raw;
	uint32_t frame_bytes = result->bytes - RP_FCS_BYTES;
	bool all_lost = result->tallied && result->sent && !result->received.value;
	bool dropped_in_a_ring = result->rx_dropped || result->peer_rx_dropped;

	if (!all_lost || dropped_in_a_ring || frame_bytes <= fitting_frame(m))
		return false;
	if (rp_port_drops(&m->session.local.port).tx)
		return false;
	raw->controls = SMALL_FRAMES;
	raw->controls_answered = rp_raw_client_try_small(&m->lanes->raw, SMALL_FRAMES);
	if (raw->controls_answered <= SMALL_FRAMES / 2)
		return false;
	raw->vanished_frame = frame_bytes;
	raw->vanished_tries = result->sent;
	raw->fitting_frame = fitting_frame(m);
	raw->direction = result->lost_reverse ? RP_REVERSE : RP_FORWARD;
	return true;
}

/* A load, or the loss that a search provokes, can take all of a few frames. */
static bool shows_size_limits(const struct rp_plan *plan, const struct rp_result *result)
{
	return !plan->load && (!plan->is_trial || result->sent >= TRIAL_FRAMES);
}

static void record_loss(struct measurement *m, const struct rp_plan *plan,
			const struct rp_result *result)
{
	struct rp_evidence *evidence = &m->session.outcome.evidence;
	struct rp_stream_evidence *stream = &evidence->stream;
	const struct rp_lane *lane = m->lanes;
	bool tally_is_missing = !result->tallied && (lane->gave_up || lane->raw.peer_counts);

	/* A load can crowd out our questions. Its own tally shows that the server is there. */
	if (tally_is_missing && !result->load.received.set && !rp_stop_requested()) {
		evidence->raw.gone = true;
		evidence->raw.waited_ns = lane->gave_up ? RP_RAW_SILENCE_NS : lane->raw.patience_ns;
		return;
	}
	if (shows_size_limits(plan, result) && check_for_size_limit(m, result))
		return;
	if (plan->is_trial)
		return;
	stream->frame_bytes = result->bytes - RP_FCS_BYTES;
	stream->sent += result->sent;
	stream->unanswered += rp_result_lost(result);
	if (m->session.opt->run.both_ways)
		stream->unanswered += result->lost_reverse;
	stream->forward += result->lost_forward;
	stream->reverse += result->lost_reverse;
	stream->rx_dropped += result->rx_dropped;
	stream->peer_rx_dropped += result->peer_rx_dropped;
}

/* perftest's latency server counts a warm-up against its own -n. */
static bool server_counts_warmup(const struct measurement *m, const struct rp_plan *plan)
{
	const struct options *opt = m->session.opt;

	return opt->command == LAT && !m->lanes->raw.peer_counts && plan->count != RP_NEVER &&
	       !opt->port.loopback;
}

static bool run_phase(struct measurement *m, const struct rp_plan *plan, struct rp_result *result)
{
	struct session *s = &m->session;
	uint64_t used = plan->counted ? contact_probes : 0;
	struct rp_plan rest = *plan;

	if (plan->count != RP_NEVER)
		rest.count -= rp_min(rest.count, used * plan->reply_every);
	for (unsigned int i = 1; i < rp_lane_count(m->lanes); i++)
		m->lanes[i].raw.peer_counts |= m->lanes->raw.peer_counts;
	if (s->opt->command == LAT)
		measurement_drive(m, rp_loop_raw_lat, &rest, result);
	else
		measurement_drive(m, rp_loop_raw_bw, &rest, result);
	if (plan->counted) {
		result->sent += used;
		result->received.value += used;
		result->tx_frames += used * plan->reply_every;
		contact_probes = 0;
		record_loss(m, plan, result);
	} else if (server_counts_warmup(m, plan)) {
		contact_probes += result->received.value;
	}
	/* After a warm-up that met silence, the counted run can ask the server what it got. */
	return !rp_stop_requested() && !s->connection.via.queue->stalled &&
	       !s->outcome.evidence.raw.gone && !s->outcome.evidence.raw.vanished_frame;
}

static bool contact_bw_server(struct measurement *m, const struct rp_plan *plan, uint64_t wait_ns)
{
	struct rp_raw_client *client = &m->lanes->raw;

	rp_raw_client_begin(client, plan->bytes - RP_FCS_BYTES, RP_RUN_UNCOUNTED);
	if (m->session.local.device.profile->mute)
		return true;
	if (m->session.opt->run.searches && rp_peer_is_routed(&m->session.connection.peer))
		client->asks_directly = true;
	if (rp_raw_client_greet(client, wait_ns))
		return true;
	/* perftest's server never answers, so only our own loopback is required to. */
	return !m->session.opt->port.loopback || !client->stamp_at;
}

static bool find_server(struct measurement *m)
{
	struct session *s = &m->session;
	struct rp_raw_client *client = &m->lanes->raw;
	struct rp_plan plan = measurement_plan(m, m->results.sizes[0]);
	uint64_t wait_ns = rp_or(s->opt->run.wait_ns, WAIT_NS), start = rp_now();
	struct rp_result nothing = { .bytes = plan.bytes, .received = rp_some(0) };
	bool found;

	if (s->opt->command == BW)
		found = contact_bw_server(m, &plan, wait_ns);
	else
		found = rp_raw_lat_contact(client, &plan, wait_ns, &contact_probes);
	if (found)
		return true;
	nothing.sent = contact_probes;
	measurement_show(m, &nothing);
	s->outcome.evidence.raw.nobody = !rp_stop_requested();
	s->outcome.evidence.raw.waited_ns = rp_now() - start;
	return false;
}

/* A search and a load both need to know what arrived. */
static enum status check_server(struct measurement *m)
{
	struct session *s = &m->session;
	const char *option = s->opt->run.searches ? "--search" : "--load";

	if (!s->opt->run.searches && !options_have_load(s->opt))
		return STATUS_OK;
	if (m->lanes->raw.peer_counts || rp_stop_requested())
		return STATUS_OK;
	if (!m->lanes->raw.stamp_at)
		return outcome_fail(
			&s->outcome,
			"%s needs rdmapkt's stamp in each frame, and these headers leave no "
			"room for it. Use a larger -s, or another UDP port than 4791.",
			option);
	return outcome_fail(
		&s->outcome,
		"%s needs a peer that counts the frames, and no rdmapkt answered at %s. "
		"Run 'rdmapkt serve' there.",
		option, rp_mac_text(&s->connection.peer.path.dst_mac).s);
}

static void share_out_queues(struct measurement *m)
{
	unsigned int lanes = rp_measuring_lanes(m->lanes), queues = options_queues(m->session.opt);

	rp_lanes_follow(m->lanes);
	for (unsigned int i = 0; i < lanes; i++) {
		m->lanes[i].raw.flow = m->results.headers;
		m->lanes[i].raw_queues = queues / lanes;
		if (i < queues % lanes)
			m->lanes[i].raw_queues++;
	}
	if (!options_have_load(m->session.opt))
		return;
	m->lanes[lanes].raw.flow = measurement_load_headers(m);
	m->lanes[lanes].raw_queues = 1;
}

static void leave_server(struct measurement *m)
{
	struct session *s = &m->session;
	struct rp_raw_client *client = &m->lanes->raw;

	if (s->outcome.evidence.raw.gone)
		return;
	rp_raw_client_leave(client);
	if (!client->peer_counts && s->opt->command == LAT && !s->opt->run.duration_ns.set)
		rp_raw_lat_top_up(client, rp_result_lost(&m->results.total));
	if (!client->stamp_at)
		rp_report_note(&s->outcome.report, "unstamped",
			       "These headers and this size leave no room for rdmapkt's stamp. The "
			       "server must count as perftest's does, up to its own -n.");
	else if (!m->results.total.received.set && !client->peer_counts)
		rp_report_note(
			&s->outcome.report, "uncounted",
			"No rdmapkt answered at %s, so nobody counted the frames that arrived.",
			rp_mac_text(&s->connection.peer.path.dst_mac).s);
}

enum status measure_raw_client(struct measurement *m)
{
	struct session *s = &m->session;
	enum status status = connection_open(&s->connection, 0);

	if (!status)
		status = measurement_shape_frames(m);
	if (status)
		return status;
	if (s->opt->port.loopback)
		measurement_serve_perftest(m, &s->local.loopback.server.reflector,
					   rp_raw_headers_back(&m->results.headers.headers,
							       &s->connection.peer.path.dst_mac));
	local_end_start_loopback(&s->local);
	share_out_queues(m);
	measurement_announce(m);
	if (!find_server(m))
		return STATUS_OK;
	if (check_server(m))
		return STATUS_CANNOT_RUN;
	for (unsigned int i = 0; i < m->results.size_count; i++)
		if (!measurement_of_size(m, m->results.sizes[i], run_phase))
			break;
	leave_server(m);
	return STATUS_OK;
}
