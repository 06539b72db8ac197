#include "capture/handshakes.h"

#include "capture/addresses.h"
#include "capture/pairing.h"
#include "wire/offer.h"
#include "wire/path_probe.h"

/* A REQ that is repeated is a stall like any other. */
static void repeat(struct rp_handshake *handshake, const struct rp_frame *frame)
{
	struct rp_trouble *trouble = handshake->caller->flow.trouble;
	struct rp_stall *stall = &trouble->stall;

	rp_sightings_add(&trouble->resends, frame->number);
	rp_flow_note_error(&handshake->caller->flow, frame);
	handshake->repeats++;
	if (handshake->repeats < stall->passes && !stall->answered)
		return;
	handshake->caller->recovery->stalled_request_frame = handshake->frame;
	*stall = (struct rp_stall){
		.first_frame = handshake->frame,
		.last_frame = frame->number,
		.began_ns = handshake->time_ns,
		.last_ns = frame->record.time_ns,
		.passes = handshake->repeats,
		.frame_bytes = frame->frame_bytes,
		.smallest_bytes = frame->frame_bytes,
	};
	if (handshake->answered)
		stall->ignored_answers = handshake->repeats;
}

/* Such a REQ asks for no connection, so neither a REJ nor silence is a fault of the CM. */
static bool is_probe(const struct rp_handshake *handshake)
{
	return handshake->is_ping || handshake->is_hello;
}

static bool has_sent_probes(const struct rp_hosts *hosts)
{
	return hosts->pings || hosts->hellos;
}

/* Between its probes, diag checks whether 'serve' runs there. A REJ to that is no fault. */
static void forget_search_for_serve(struct rp_flow *caller)
{
	struct rp_rejections *rejections = &caller->trouble->rejections;
	bool lacks_serve =
		caller->cm_port == RP_SERVE_PORT && rejections->reason == RP_REJ_NO_LISTENER;
	bool rejected_once = rejections->tally.first_frame > rejections->request_frame;

	if (has_sent_probes(caller->hosts) && lacks_serve && rejected_once)
		*rejections = (struct rp_rejections){ 0 };
}

static void take_request(struct rp_handshake *handshake, struct rp_flow_state *s,
			 struct rp_frame *frame, struct rp_capture_summary *summary)
{
	const struct rp_cm_message *request = &frame->cm;

	*handshake = (struct rp_handshake){
		.caller = s,
		.transaction = request->transaction,
		.frame = frame->number,
		.time_ns = frame->record.time_ns,
		.qpn = (uint32_t)request->qpn,
		.port = (uint16_t)request->port,
		.is_ping = rp_cm_is_for_port(request, 0),
		.is_hello = rp_cm_is_for_port(request, RP_HELLO_PORT),
		.damaged = frame->icrc == RP_ICRC_BAD,
		.reads_in = (uint8_t)request->reads_in,
		.reads_out = (uint8_t)request->reads_out,
	};
	handshake->is_nvme = rp_nvme_request_read(request, &handshake->nvme);
	if (rp_pmtu_valid(rp_cm_pmtu(request)))
		handshake->pmtu = (uint16_t)rp_cm_pmtu(request);
	s->flow.requests.packets++;
	if (is_probe(handshake))
		forget_search_for_serve(&s->flow);
	if (handshake->is_ping) {
		rp_sightings_add(&summary->pings, frame->number);
		s->flow.hosts->pings++;
	} else if (handshake->is_hello) {
		frame->marks |= RP_BIT(RP_MARK_PROBE);
		rp_sightings_add(&summary->hellos, frame->number);
		if (!s->flow.hosts->hellos)
			s->flow.hosts->first_hello_frame = frame->number;
		s->flow.hosts->hellos++;
	}
}

static struct rp_flow_state *fresh_flow(struct rp_directory *directory, struct rp_hosts *hosts,
					uint32_t qpn)
{
	struct rp_flow_state *old = rp_directory_flow(directory, hosts, qpn, false);

	if (old)
		rp_directory_retire(directory, old);
	return rp_directory_flow(directory, hosts, qpn, true);
}

static void connect_flows(const struct rp_handshake *handshake, struct rp_directory *directory,
			  const struct rp_frame *reply)
{
	struct rp_hosts *hosts = handshake->caller->flow.hosts;
	struct rp_flow_state *ends[2];

	if (handshake->qpn <= RP_CM_QPN || reply->cm.qpn <= RP_CM_QPN ||
	    (hosts == hosts->back && handshake->qpn == reply->cm.qpn))
		return;
	ends[0] = fresh_flow(directory, hosts, (uint32_t)reply->cm.qpn);
	ends[1] = fresh_flow(directory, hosts->back, handshake->qpn);
	if (!ends[0] || !ends[1])
		return;
	rp_pairing_join(ends[0], ends[1]);
	for (size_t i = 0; i < RP_COUNT(ends); i++) {
		ends[i]->flow.handshake_frame = reply->number;
		ends[i]->flow.cm_port = handshake->port;
		ends[i]->flow.cm_pmtu = handshake->pmtu;
	}
}

static void keep_private_data(struct rp_rejections *rejections, const struct rp_frame *frame)
{
	const uint8_t *data;
	size_t bytes = rp_frame_private_data(frame, &data);

	if (bytes)
		memcpy(rejections->private_data, data,
		       rp_min(bytes, sizeof(rejections->private_data)));
	rejections->private_bytes = (uint8_t)bytes;
	rejections->is_cut = frame->pkt.payload_bytes < RP_MAD_BYTES;
	rejections->nvme_status = rp_nvme_reject_status(&frame->cm);
}

static void reject(struct rp_flow *caller, const struct rp_handshake *handshake,
		   struct rp_frame *frame)
{
	struct rp_rejections *rejections = &caller->trouble->rejections;

	*rejections = (struct rp_rejections){
		.tally = rejections->tally,
		.last_frame = frame->number,
		.reason = (uint16_t)frame->cm.reason,
	};
	rp_sightings_add(&rejections->tally, frame->number);
	rp_flow_note_error(caller, frame);
	keep_private_data(rejections, frame);
	caller->cm_port = 0;
	if (!handshake)
		return;
	caller->cm_port = handshake->port;
	rejections->request_frame = handshake->frame;
	rejections->is_nvme = handshake->is_nvme;
	rejections->nvme = handshake->nvme;
	rejections->reads_in = handshake->reads_in;
	rejections->reads_out = handshake->reads_out;
	if (handshake->is_nvme)
		frame->nvme_status = rejections->nvme_status;
}

/* An NVMe-oF host connects many queues, and one may be rejected while the others are not. */
static bool overcomes_rejection(const struct rp_handshake *handshake)
{
	const struct rp_flow *caller = &handshake->caller->flow;
	const struct rp_rejections *rejections = &caller->trouble->rejections;

	if (rejections->is_nvme && rejections->nvme.queue != handshake->nvme.queue)
		return false;
	return caller->cm_port == handshake->port;
}

/* Only diag sends hellos, and it can do without 'serve'. */
static bool is_search_for_serve(const struct rp_handshake *handshake, const struct rp_frame *rej)
{
	return handshake->caller->flow.hosts->hellos && handshake->port == RP_SERVE_PORT &&
	       rej->cm.reason == RP_REJ_NO_LISTENER;
}

static void take_answer(struct rp_handshake *handshake, struct rp_directory *directory,
			struct rp_frame *frame)
{
	struct rp_flow_state *caller = handshake->caller;
	struct rp_hosts *hosts = caller->flow.hosts;

	caller->flow.requests.answer_frame = frame->number;
	rp_flow_confirm_mac(&caller->flow, frame->number);
	if (caller->recovery->stalled_request_frame == handshake->frame)
		caller->flow.trouble->stall.answered = true;
	hosts->largest_answered = (uint32_t)rp_max(hosts->largest_answered, frame->frame_bytes);
	if (handshake->damaged && !handshake->answered && !handshake->repeats)
		rp_sightings_add(&hosts->icrc.then_acked, frame->number);
	if (handshake->is_ping && !handshake->answered)
		hosts->pings_answered++;
	if (frame->cm.kind != RP_CM_MRA)
		handshake->answered = true;
	if (frame->cm.kind == RP_CM_REJ && !is_probe(handshake) &&
	    !is_search_for_serve(handshake, frame))
		reject(&caller->flow, handshake, frame);
	if (frame->cm.kind != RP_CM_REP || handshake->connected)
		return;
	handshake->connected = true;
	if (overcomes_rejection(handshake))
		caller->flow.trouble->rejections.overcome = true;
	connect_flows(handshake, directory, frame);
}

/* A REJ whose REQ is not in the capture. @hosts sent the REJ. */
static void take_unmatched_rej(struct rp_directory *directory, struct rp_hosts *hosts,
			       struct rp_frame *frame)
{
	struct rp_flow_state *caller = rp_directory_flow(directory, hosts->back, RP_CM_QPN, true);

	/* With many probes under way, one can push another out of the table. */
	if (caller && !has_sent_probes(hosts->back))
		reject(&caller->flow, NULL, frame);
}

static void take_disconnect(struct rp_directory *directory, struct rp_hosts *hosts,
			    const struct rp_frame *frame)
{
	struct rp_flow_state *s =
		rp_directory_flow(directory, hosts, (uint32_t)frame->cm.qpn, false);

	if (!s || !s->flow.partner || s->flow.disconnect_frame)
		return;
	s->flow.disconnect_frame = frame->number;
	s->flow.partner->disconnect_frame = frame->number;
}

void rp_handshakes_take(struct rp_handshakes *handshakes, struct rp_directory *directory,
			struct rp_flow_state *s, struct rp_frame *frame)
{
	const struct rp_cm_message *message = &frame->cm;
	struct rp_hosts *hosts = s->flow.hosts;
	struct rp_handshake *handshake =
		&handshakes->recent[(message->transaction + (message->transaction >> 32) * 40503) %
				    RP_HANDSHAKES_KEPT];
	bool known = handshake->caller && handshake->transaction == message->transaction;

	switch (message->kind) {
	case RP_CM_REQ:
		if (known && handshake->caller == s && !is_probe(handshake))
			repeat(handshake, frame);
		else
			take_request(handshake, s, frame, directory->summary);
		break;
	case RP_CM_MRA:
	case RP_CM_REJ:
	case RP_CM_REP:
		/* A caller that gives up sends a REJ too. */
		if (message->kind == RP_CM_REJ && message->reason == RP_REJ_TIMEOUT)
			break;
		hosts->answer_frame = frame->number;
		if (known && handshake->caller->flow.hosts == hosts->back)
			take_answer(handshake, directory, frame);
		else if (message->kind == RP_CM_REJ)
			take_unmatched_rej(directory, hosts, frame);
		break;
	case RP_CM_RTU:
		hosts->established_frame = frame->number;
		hosts->back->established_frame = frame->number;
		if (known && handshake->caller == s &&
		    s->recovery->stalled_request_frame == handshake->frame)
			s->flow.trouble->stall.moved_on = true;
		break;
	case RP_CM_DREQ:
		take_disconnect(directory, hosts, frame);
		break;
	default:
		break;
	}
}
