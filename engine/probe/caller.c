#include "probe/caller.h"

#include "base/stop.h"
#include "host/closed_port.h"
#include "peer/cm_client.h"

void rp_caller_init(struct rp_caller *caller, struct rp_endpoint *ep)
{
	memset(caller, 0, sizeof(*caller));
	caller->ep = ep;
	caller->key = rp_cm_own_guid();
	caller->qpn = rp_unused_qpns(1);
	caller->patience_ns = RP_FIRST_PATIENCE_NS;
}

uint32_t rp_caller_qp1_bytes(const struct rp_path *path)
{
	return rp_path_frame_bytes(path, RP_UD | RP_SEND_ONLY, RP_MAD_BYTES);
}

static void compose_request(const struct rp_caller *caller, const struct rp_path *path,
			    uint8_t mad[RP_MAD_BYTES], struct rp_packet *pkt)
{
	struct rp_cm_message request = rp_cm_request(path, 0, RP_PMTU_MIN);

	request.transaction = caller->key << 32 | caller->sent;
	request.local_id = (uint32_t)(caller->key >> 24) + caller->sent;
	request.guid = caller->key;
	request.qpn = caller->qpn;
	rp_cm_packet(path, &request, mad, pkt);
}

uint32_t rp_caller_send(struct rp_caller *caller, enum rp_call_kind kind,
			const struct rp_path *path, uint32_t frame_bytes)
{
	uint8_t mad[RP_MAD_BYTES];
	struct rp_packet pkt;

	if (kind == RP_CALL_QP1) {
		compose_request(caller, path, mad, &pkt);
	} else if (kind == RP_CALL_ECHO) {
		rp_icmp_echo(path, (uint32_t)caller->key << 16 | (uint16_t)caller->sent,
			     frame_bytes, &pkt);
	} else {
		rp_path_ip(path, &pkt);
		pkt.headers |= RP_BIT(RP_UDP);
		pkt.udp.sport = path->sport;
		pkt.udp.dport = kind == RP_CALL_ROCE_PORT ? RP_ROCE_UDP_PORT : RP_CLOSED_PORT;
		if (kind == RP_CALL_CLOSED_PORT)
			caller->closed_port_call = caller->sent;
	}
	*rp_caller_call(caller, caller->sent) = (struct rp_call){ .sent_ns = rp_now() };
	rp_queue_send_padded(caller->ep->queue, &pkt, frame_bytes);
	return caller->sent++;
}

/* The number of the call that @pkt answers, or caller->sent. */
static uint32_t number_of(const struct rp_caller *caller, const struct rp_packet *pkt, bool roce)
{
	struct rp_cm_message message;
	struct rp_icmp_error error;
	uint32_t tag;

	if (roce)
		return rp_cm_read(pkt, &message) && message.kind == RP_CM_REJ &&
				       message.transaction >> 32 == (uint32_t)caller->key
			       ? (uint32_t)message.transaction
			       : caller->sent;
	if (rp_icmp_echo_reply_read(pkt, &tag) && tag >> 16 == (uint16_t)caller->key)
		return caller->sent - (uint16_t)(caller->sent - tag);
	if (rp_icmp_error_read(&caller->ep->path, RP_CLOSED_PORT, pkt, &error) &&
	    rp_gid_equal(&error.from, &caller->ep->path.dgid))
		return caller->closed_port_call;
	return caller->sent;
}

void rp_caller_listen(struct rp_caller *caller)
{
	struct rp_burst burst;
	struct rp_packet pkt;
	uint64_t now;

	if (!rp_queue_receive(caller->ep->queue, &burst))
		return;
	now = rp_now();
	for (unsigned int i = 0; i < burst.count; i++) {
		bool roce = rp_endpoint_take(caller->ep, &burst, i, &pkt);
		uint32_t number = number_of(caller, &pkt, roce);
		struct rp_call *call = rp_caller_call(caller, number);

		if (number >= caller->sent || caller->sent - number > RP_CALLS_KEPT || call->rtt_ns)
			continue;
		call->rtt_ns = rp_max(now - call->sent_ns, 1);
		call->hop_limit = pkt.ip.hop_limit;
		caller->answered++;
		caller->overtaken += number < caller->highest;
		caller->highest = (uint32_t)rp_max(caller->highest, number);
	}
	rp_burst_free(&burst);
}

static uint32_t answered_from(struct rp_caller *caller, uint32_t first)
{
	uint32_t count = 0;

	for (uint32_t number = first; number < caller->sent; number++)
		count += rp_caller_call(caller, number)->rtt_ns != 0;
	return count;
}

uint32_t rp_caller_await(struct rp_caller *caller, uint32_t first, uint32_t wanted, uint64_t ns)
{
	uint64_t deadline = rp_now() + ns;
	uint32_t count = answered_from(caller, first);

	/* It looks once more after the deadline, in case we were not running until then. */
	for (bool overdue = false; count < wanted && !overdue;) {
		uint32_t before = caller->answered;

		overdue = rp_now() >= deadline || rp_stop_requested();
		rp_caller_listen(caller);
		if (caller->answered != before)
			count = answered_from(caller, first);
	}
	return count;
}

static enum rp_passage try_call(const struct rp_trial *trial, const struct rp_path *path,
				uint32_t bytes)
{
	struct rp_caller *caller = trial->context;
	uint32_t number =
		rp_caller_send(caller, trial->kind == RP_BY_ECHO ? RP_CALL_ECHO : RP_CALL_QP1, path,
			       rp_trial_frame_bytes(trial, bytes));

	if (rp_caller_await(caller, number, 1, caller->patience_ns))
		return RP_PASSED;
	return rp_stop_requested() ? RP_ENDED : RP_VANISHED;
}

struct rp_trial rp_caller_trial(struct rp_caller *caller, enum rp_call_kind kind)
{
	return (struct rp_trial){
		.run = try_call,
		.context = caller,
		.path = &caller->ep->path,
		.verb = RP_VERB_WRITE,
		.kind = kind == RP_CALL_ECHO ? RP_BY_ECHO : RP_BY_QP1,
		.direction = kind == RP_CALL_ECHO ? RP_DIRECTION_UNKNOWN : RP_FORWARD,
	};
}
