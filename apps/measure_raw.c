/* lat and bw with raw frames, as client and as server. */
#include <inttypes.h>

#include "base/stop.h"
#include "measure/blast.h"
#include "measure/raw_lat.h"
#include "measurement.h"
#include "text.h"
#include "wire/field.h"

#define FRAME_MIN	  (RP_FRAME_MIN_BYTES + RP_FCS_BYTES)
#define DEFAULT_CAP	  1518
#define CLIENT_WAIT_NS	  (3 * RP_SECOND)
#define SERVER_WAIT_NS	  (60 * RP_SECOND)
#define SERVER_SILENCE_NS (5 * RP_SECOND)
#define VANISHED_MIN	  5 /* frames of a size, all lost, before the size is blamed */

static struct rp_raw_client client;
static uint64_t contact_probes; /* of perftest's iterations, used up in finding it */

static struct rp_raw_flow make_flow(const struct session *s)
{
	const struct rp_path *path = &s->ep.path;
	struct rp_raw_flow flow;

	rp_path_ethernet(path, &flow.headers);
	/* Only IP gets past a router. */
	if (s->origins.dst_mac && !rp_gid_equal(&s->origins.next_hop, &path->dgid)) {
		rp_path_ip(path, &flow.headers);
		flow.headers.headers |= RP_BIT(RP_UDP);
		flow.headers.udp.sport = (uint16_t)rp_or(s->opt->address.sport, RP_RAW_UDP_PORT);
		flow.headers.udp.dport = RP_RAW_UDP_PORT;
	}
	return flow;
}

/* Sizes count the FCS, as perftest's do. */
static enum status choose_size(struct session *s, const struct rp_raw_flow *flow, uint32_t *bytes)
{
	const struct run_options *run = &s->opt->run;
	uint32_t around = rp_path_ethernet_bytes(&s->ep.path) + RP_FCS_BYTES;
	uint32_t most = (uint32_t)rp_min(s->port.mtu + around, RP_FRAME_MAX_BYTES);
	uint32_t least = rp_raw_min_bytes(flow) + RP_FCS_BYTES;
	uint64_t usual =
		s->opt->command == LAT ? FRAME_MIN : rp_or(run->mtu, rp_min(DEFAULT_CAP, most));
	uint64_t asked = rp_or(run->size, usual);

	if (rp_packet_has(&flow->headers, RP_UDP))
		least = (uint32_t)rp_max(least, rp_headers_bytes(flow->headers.headers) +
							RP_STAMP_BYTES + RP_FCS_BYTES);
	*bytes = (uint32_t)rp_max(rp_min(asked, rp_or(run->mtu, RP_NEVER)), least);
	if (*bytes > most)
		return session_fail(s,
				    "-s %u does not fit %s, whose MTU of %u allows %u; use that%s",
				    *bytes, s->device.name, s->port.mtu, most,
				    most < RP_FRAME_MAX_BYTES ? ", or raise the MTU" : "");
	if (run->size.set && *bytes != asked)
		rp_report_note(&s->report, "size", "-s %" PRIu64 " became %u, the %s", asked,
			       *bytes, *bytes > asked ? "shortest frame" : "cap that -m sets");
	return STATUS_OK;
}

static void weigh_loss(struct session *s, const struct rp_result *result, bool gave_up)
{
	struct rp_stream_evidence *stream = &s->evidence.stream;
	struct rp_raw_evidence *raw = &s->evidence.raw;
	uint32_t frame_bytes = result->bytes - RP_FCS_BYTES;
	struct rp_port_drops drops = rp_port_drops(&s->port);

	if (!result->tallied && (gave_up || client.peer_counts) && !rp_stop_requested()) {
		raw->gone = true;
		raw->waited_ns = gave_up ? RP_RAW_SILENCE_NS : RP_RAW_TALLY_PATIENCE_NS;
	} else if (result->tallied && result->sent >= VANISHED_MIN && !result->received.value &&
		   frame_bytes > rp_raw_client_control_bytes(&client) && !drops.rx && !drops.tx &&
		   !result->peer_rx_dropped) {
		raw->vanished_frame = frame_bytes;
		raw->fitting_frame = rp_raw_client_control_bytes(&client);
		raw->direction = result->lost_reverse ? RP_REVERSE : RP_FORWARD;
	} else {
		stream->frame_bytes = frame_bytes;
		stream->sent += result->sent;
		stream->unanswered += rp_result_lost(result);
		stream->forward += result->lost_forward;
		stream->reverse += result->lost_reverse;
		stream->peer_rx_dropped += result->peer_rx_dropped;
	}
}

static bool run_phase(struct measurement *m, const struct rp_plan *plan, struct rp_result *result)
{
	struct session *s = &m->session;
	struct rp_plan rest = *plan;
	bool gave_up = false;

	if (plan->counted && plan->count != RP_NEVER)
		rest.count -= contact_probes;
	if (s->opt->command == LAT)
		gave_up = !rp_measure_raw_lat(&client, &rest, &m->rtt, result);
	else
		rp_measure_raw_bw(&client, &rest, result);
	if (plan->counted) {
		result->sent += contact_probes;
		result->received.value += contact_probes;
		contact_probes = 0;
		weigh_loss(s, result, gave_up);
	}
	/* After a warm-up that met silence, the counted run can ask the server what it got. */
	return !rp_stop_requested() && !s->ep.queue->stalled && !s->evidence.raw.gone &&
	       !s->evidence.raw.vanished_frame;
}

static bool find_server(struct measurement *m, uint32_t bytes)
{
	struct session *s = &m->session;
	uint64_t wait_ns = rp_or(s->opt->run.wait_ns, CLIENT_WAIT_NS), start = rp_now();
	struct rp_result nothing = { .bytes = bytes, .received = rp_some(0) };

	if (s->opt->command == BW) {
		rp_raw_client_begin(&client, bytes - RP_FCS_BYTES, false);
		if (!s->device.profile->mute)
			rp_raw_client_greet(&client, wait_ns);
		return true;
	}
	if (rp_raw_lat_contact(&client, bytes - RP_FCS_BYTES, wait_ns, &contact_probes))
		return true;
	nothing.sent = contact_probes;
	measurement_show(m, &nothing);
	s->evidence.raw.nobody = !rp_stop_requested();
	s->evidence.raw.waited_ns = rp_now() - start;
	return false;
}

enum status measure_raw_client(struct measurement *m)
{
	struct session *s = &m->session;
	enum status status = session_connect(s, 0);
	uint32_t bytes;

	if (status)
		return status;
	client.ep = &s->ep;
	client.flow = make_flow(s);
	if (choose_size(s, &client.flow, &bytes))
		return STATUS_CANNOT_RUN;
	if (rp_packet_has(&client.flow.headers, RP_UDP))
		s->held_ports[1] = rp_address_hold_port(&s->ep, client.flow.headers.udp.sport);
	session_describe(s);
	if (!find_server(m, bytes))
		return STATUS_OK;
	measurement_of_size(m, bytes, run_phase);
	if (!s->evidence.raw.gone)
		rp_raw_client_leave(&client);
	if (!client.peer_heard)
		rp_report_note(&s->report, "uncounted",
			       "no rdmapkt answered at %s, so nobody counted what "
			       "arrived",
			       rp_mac_text(&s->ep.path.dst_mac).s);
	return STATUS_OK;
}

static void show_run(struct measurement *m, const struct rp_reflector_run *run)
{
	const struct rp_sequence *frames = &run->frames;
	uint32_t bytes = run->frame_bytes + RP_FCS_BYTES;
	struct rp_result result = {
		.bytes = bytes,
		.sent = rp_or(run->sent, frames->next),
		.received = rp_some(frames->received),
		.elapsed_ns = run->last_ns - run->first_ns,
		.rx_frames = frames->received,
		.rx_bytes = frames->received * bytes,
		.payload_bytes = frames->received * run->payload_bytes,
		.rtt_ns = run->intervals_ns,
		.tallied = run->id,
		.duplicated = frames->duplicated,
		.reordered = frames->reordered,
	};

	if (!frames->received)
		return;
	result.lost_forward = rp_result_lost(&result);
	m->session.evidence.stream.frame_bytes = run->frame_bytes;
	m->session.evidence.stream.sent += result.sent;
	m->session.evidence.stream.unanswered += result.lost_forward;
	m->session.evidence.stream.forward += result.lost_forward;
	measurement_show(m, &result);
}

enum status measure_raw_server(struct measurement *m)
{
	static struct rp_server server;
	struct session *s = &m->session;
	const struct options *opt = s->opt;
	struct rp_reflector *reflector = &server.reflector;
	struct rp_stock_service stock = { .flow = make_flow(s),
					  .reply_every = opt->command == LAT };
	const struct rp_server_limits limits = {
		.duration_ns = RP_NEVER,
		.wait_ns = rp_or(opt->run.wait_ns, SERVER_WAIT_NS),
		.silence_ns = SERVER_SILENCE_NS,
		.stock_frames = opt->run.duration_ns.set ? RP_NEVER : measurement_iterations(opt),
		.stock_duration_ns = rp_or(opt->run.duration_ns, RP_NEVER),
		.one_client = true,
	};
	enum rp_server_end end;

	if (choose_size(s, &stock.flow, &stock.frame_bytes))
		return STATUS_CANNOT_RUN;
	stock.frame_bytes -= RP_FCS_BYTES;
	rp_server_init(&server, &s->ep, &opt->port.faults);
	reflector->stock = &stock;
	reflector->intervals = opt->command == LAT ? &m->rtt : NULL;
	rp_histogram_clear(&m->rtt);
	session_describe(s);
	fprintf(s->progress, "Waiting for a client.\n");
	end = rp_server_run(&server, &limits);

	rp_reflector_summarise(reflector);
	for (uint64_t i = 0; i < rp_min(reflector->run_count, RP_REFLECTOR_RUNS); i++)
		show_run(m, &reflector->runs[i]);
	show_run(m, &reflector->stock_run);
	s->evidence.raw = (struct rp_raw_evidence){
		.no_client = true,
		.nobody = end == RP_SERVER_NO_CLIENT,
		.gone = end == RP_SERVER_CLIENT_GONE,
		.waited_ns = end == RP_SERVER_NO_CLIENT ? limits.wait_ns : limits.silence_ns,
	};
	return STATUS_OK;
}
