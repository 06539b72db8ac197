/* lat and bw with --server: the far end for one client, rdmapkt or perftest. */
#include "base/stop.h"
#include "cmd/measurement.h"
#include "serve/cores.h"

#define WAIT_NS	   (60 * RP_SECOND)
#define SILENCE_NS (5 * RP_SECOND)

/* 0 means that no frame is answered. */
static uint32_t frames_per_reply(const struct options *opt)
{
	if (opt->command == LAT)
		return (uint32_t)rp_or(opt->run.reply_every, 1);
	return opt->run.both_ways ? 1 : 0;
}

void measurement_serve_perftest(const struct measurement *m, struct rp_reflector *reflector,
				struct rp_raw_headers flow)
{
	const struct options *opt = m->session.opt;

	reflector->flow = flow;
	reflector->flow.forced_type = m->results.headers.forced_type;
	reflector->flow.port_pairs = m->results.headers.port_pairs;
	reflector->flow.promiscuous |= opt->port.loopback;
	reflector->perftest = (struct rp_perftest_service){
		.enabled = true,
		.frame_bytes = m->results.sizes[0] - RP_FCS_BYTES,
		.reply_every = frames_per_reply(opt),
		.swaps_macs_only = opt->flow.mac_forwarding,
	};
}

static struct rp_result result_of(const struct rp_reflector_run *run)
{
	const struct rp_sequence *frames = &run->frames;
	uint32_t bytes = run->frame_bytes + RP_FCS_BYTES;
	/* The clock starts after the first burst, so its time is estimated from the others. */
	double stretch = rp_ratio(frames->received, frames->received - run->frames_at_first);
	struct rp_result result = {
		.bytes = bytes,
		.sent = rp_max(rp_or(run->sent, 0), frames->next),
		.received = rp_some(frames->received),
		/* Frames that were waiting in our ring did not arrive faster than they were sent.
		 */
		.elapsed_ns = rp_max(run->sending_ns,
				     (uint64_t)((double)(run->last_ns - run->first_ns) * stretch)),
		.tx_frames = run->echoed,
		.tx_bytes = run->echoed * bytes,
		.rx_frames = frames->received,
		.rx_bytes = frames->received * bytes,
		.payload_bytes = frames->received * run->payload_bytes,
		.rtt_ns = run->intervals_ns,
		.rx_dropped = run->rx_dropped,
		.tallied = run->id,
		.duplicated = frames->duplicated,
		.reordered = frames->reordered,
	};

	result.lost_forward = rp_result_lost(&result);
	return result;
}

static void show(struct measurement *m, const struct rp_result *result)
{
	struct rp_stream_evidence *stream = &m->session.outcome.evidence.stream;

	if (!result->sent)
		return;
	measurement_show(m, result);
	/* Its small frames came, so this may be the MTU, which only the client can test. */
	if (!result->received.value) {
		if (!m->missed_a_size)
			rp_report_note(&m->session.outcome.report, "nothing-arrived",
				       "None of the frames of %u bytes arrived. The client's "
				       "verdict says why.",
				       result->bytes);
		m->missed_a_size = true;
		return;
	}
	stream->frame_bytes = result->bytes - RP_FCS_BYTES;
	stream->sent += result->sent;
	stream->unanswered += result->lost_forward;
	stream->forward += result->lost_forward;
	stream->peer_rx_dropped += result->rx_dropped;
}

static bool same_run(const struct rp_reflector_run *a, const struct rp_reflector_run *b)
{
	return !((a->id ^ b->id) & ~RP_RUN_LANE_MASK);
}

static void add_lane(struct rp_result *sum, const struct rp_reflector_run *run)
{
	struct rp_result lane = result_of(run);

	lane.rx_dropped -= rp_min(lane.rx_dropped, sum->rx_dropped); /* it is one port */
	rp_result_add(sum, &lane);
}

static void add_other_cores(struct rp_result *sum, const struct rp_server *server,
			    const struct rp_reflector_run *first_lane)
{
	const struct rp_reflector_run *run;

	for (unsigned int i = 0; i < server->other_count; i++)
		RP_FOR_EACH(run, server->others[i].server.reflector.runs)
			if (same_run(first_lane, run))
				add_lane(sum, run);
}

/* Shows the runs from number @first on, with the lanes of each added up. Returns the next. */
static uint64_t show_runs(struct measurement *m, const struct rp_server *server, uint64_t first,
			  bool also_last)
{
	const struct rp_reflector *reflector = &server->reflector;
	uint64_t count = reflector->run_count,
		 at = rp_max(first, rp_excess(count, RP_REFLECTOR_RUNS)), end;

	for (; at < count; at = end) {
		const struct rp_reflector_run *run = &reflector->runs[at % RP_REFLECTOR_RUNS];
		struct rp_result sum = result_of(run);

		for (end = at + 1;
		     end < count && same_run(run, &reflector->runs[end % RP_REFLECTOR_RUNS]); end++)
			add_lane(&sum, &reflector->runs[end % RP_REFLECTOR_RUNS]);
		if (run->id & RP_RUN_BACKGROUND)
			continue;
		add_other_cores(&sum, server, run);
		if (end < count && !m->session.opt->run.endless)
			m->results.sweeps = true;
		if (end == count && !also_last)
			break;
		show(m, &sum);
	}
	return at;
}

/* Serves until perftest's client has been sending for @ns more, or an rdmapkt is done. */
static enum rp_server_end serve_for(struct rp_server *server, struct rp_server_limits limits,
				    uint64_t ns)
{
	rp_reflector_restart_perftest(&server->reflector);
	limits.perftest_duration_ns = ns;
	return rp_server_run(server, &limits);
}

static enum rp_server_end serve(struct measurement *m, struct rp_server *server,
				struct rp_server_limits limits)
{
	const struct run_options *run = &m->session.opt->run;
	struct rp_reflector *reflector = &server->reflector;
	uint64_t margin_ns = run->duration_ns.set ? run->margin_ns.value : 0, shown = 0;
	enum rp_server_end end = RP_SERVER_DONE;
	bool more;

	if (margin_ns)
		end = serve_for(server, limits, margin_ns);
	do {
		struct rp_result unstamped;

		if (end == RP_SERVER_DONE)
			end = serve_for(server, limits, measurement_plan(m, 0).duration_ns);
		more = run->endless && end == RP_SERVER_DONE && !reflector->client_left &&
		       !rp_stop_requested();
		rp_server_settle(server);
		rp_reflector_summarise(reflector);
		shown = show_runs(m, server, shown, !more);
		unstamped = result_of(&reflector->perftest_run);
		show(m, &unstamped);
	} while (more);

	/* perftest's client needs its answers through its own last margin. */
	if (reflector->perftest_run.frames.received && run->duration_ns.set &&
	    end == RP_SERVER_DONE) {
		limits.silence_ns = RP_SECOND / 2;
		limits.duration_ns = margin_ns + RP_SECOND;
		reflector->intervals = NULL;
		serve_for(server, limits, RP_NEVER);
	}
	return end;
}

static uint64_t frames_expected(const struct options *opt)
{
	if (opt->run.duration_ns.set)
		return RP_NEVER;
	return options_iterations(opt) * options_queues(opt);
}

enum status measure_raw_server(struct measurement *m)
{
	static struct rp_server server;
	struct session *s = &m->session;
	const struct options *opt = s->opt;
	const struct rp_server_limits limits = {
		.duration_ns = RP_NEVER,
		.wait_ns = rp_or(opt->run.wait_ns, WAIT_NS),
		.silence_ns = rp_max(opt->run.wait_ns.value, SILENCE_NS),
		.perftest_frames = frames_expected(opt),
		.one_client = true,
		.ends_with_run = opt->run.endless,
	};
	enum rp_server_end end;

	if (measurement_shape_frames(m))
		return STATUS_CANNOT_RUN;
	rp_server_init(&server, &s->connection.via, &opt->port.faults);
	measurement_serve_perftest(m, &server.reflector, m->results.headers);
	server.reflector.intervals = NULL;
	if (opt->command == LAT)
		server.reflector.intervals = &m->results.rtt;
	rp_histogram_clear(&m->results.rtt);
	if (rp_server_start_cores(&server, &s->outcome.err))
		return STATUS_CANNOT_RUN;
	measurement_announce(m);
	fprintf(s->outcome.progress, "Waiting for a client.\n");
	end = serve(m, &server, limits);
	session_describe_cores(s, &server);
	rp_server_stop_cores(&server);
	s->outcome.evidence.raw = (struct rp_raw_evidence){
		.serving = true,
		.nobody = end == RP_SERVER_NO_CLIENT,
		.gone = end == RP_SERVER_CLIENT_GONE,
		.waited_ns = end == RP_SERVER_NO_CLIENT ? limits.wait_ns : limits.silence_ns,
	};
	return STATUS_OK;
}
