/* What a QP or the connection manager has said in a capture. */
#include "verdict/capture_rules.h"
#include "wire/cm.h"
#include "wire/psn.h"

/* Fewer RNR NAKs than both of these are a receiver that was late now and then. */
#define RNR_MIN	   8
#define RNR_ONE_IN 100
#define RNR_RUN	   3

#define TEXT_MIN_BYTES 4

static uint64_t weigh_reused_psn(const struct rp_flow *flow)
{
	uint32_t own, other;

	if (!rp_flow_reuses_psn(flow) || rp_flow_pmtus_differ(flow, &own, &other))
		return 0;
	return UINT64_MAX - flow->requests.tightest_read.frame;
}

/* A path MTU with which the requester would have counted right, or 0 if it can have none. */
static uint32_t find_excusing_pmtu(const struct rp_flow *flow)
{
	const struct rp_read_spacing *spacing = &flow->requests.tightest_read;

	if (flow->pmtu || flow->cm_pmtu || !spacing->is_next)
		return 0;
	for (uint32_t pmtu = RP_PMTU_MIN; pmtu <= RP_PMTU_MAX; pmtu *= 2)
		if (rp_packets_for(spacing->read_bytes, pmtu) == spacing->psns)
			return pmtu;
	return 0;
}

static void cite_read_spacing(struct rp_finding *finding, const struct rp_flow *flow)
{
	const struct rp_read_spacing *spacing = &flow->requests.tightest_read;
	uint32_t read_psn = (spacing->psn - spacing->psns) & RP_PSN_MASK;
	uint32_t psns = rp_flow_psns_of_read(flow, spacing->read_bytes);
	struct rp_phrase pmtu = rp_phrase("Even with the largest path MTU");

	if (rp_flow_pmtu(flow))
		pmtu = rp_phrase("With path MTU %u", rp_flow_pmtu(flow));
	rp_finding_cite(finding,
			"Frame %" PRIu64
			" is a READ of %u bytes with PSN %u. %s, it uses %s, so the "
			"next request needs PSN %u.",
			RP_FRAME(spacing->read_frame), spacing->read_bytes, read_psn, pmtu.s,
			rp_phrase_count(psns, "PSN").s, rp_psn_add(read_psn, psns));
	rp_finding_cite(finding, "Frame %" PRIu64 " is %s request (%s), and has PSN %u.",
			RP_FRAME(spacing->frame), spacing->is_next ? "the next" : "a later",
			rp_opcodes[spacing->opcode].name, spacing->psn);
}

RP_CAPTURE_RULE(rp_capture_rule_psn_reused)
{
	struct rp_blame blame =
		rp_capture_summary_blame(summary, RP_CAUSE_PSN_MISMATCH, weigh_reused_psn);
	struct rp_finding *finding;
	uint32_t excusing_pmtu;

	if (!blame.flow)
		return;
	excusing_pmtu = find_excusing_pmtu(blame.flow);
	finding = rp_blame_add_finding(
		report, blame, RP_CAUSE_PSN_MISMATCH, rp_capture_confidence(!excusing_pmtu),
		"A new request takes PSN %u, which a READ before it has used. So the peer takes "
		"it for a duplicate.",
		blame.flow->requests.tightest_read.psn);
	cite_read_spacing(finding, blame.flow);
	if (excusing_pmtu)
		rp_finding_cite(
			finding,
			"A requester with path MTU %u would count like this too. Check that "
			"both QPs have the same path MTU.",
			excusing_pmtu);
	rp_finding_advise(
		finding,
		"Correct the RoCE stack on %s. After a READ, its PSN must advance by the "
		"length divided by the path MTU, rounded up, and never go back for a new request.",
		rp_gid_text(&blame.flow->hosts->src).s);
}

static uint64_t weigh_psn(const struct rp_flow *flow)
{
	const struct rp_requests *requests = &flow->requests;
	const struct rp_trouble *trouble = flow->trouble;

	if (flow->kind != RP_FLOW_RC || !rp_flow_stalls(flow) ||
	    !rp_flow_answers(flow)->first_frame)
		return 0;
	if (!requests->answer_frame)
		return 2;
	return trouble->stall.unseen && trouble->stall.starts_message &&
	       !requests->verbs_executed && !trouble->stall.skips;
}

RP_CAPTURE_RULE(rp_capture_rule_psn_mismatch)
{
	struct rp_blame blame = rp_capture_summary_blame(summary, RP_CAUSE_PSN_MISMATCH, weigh_psn);
	const struct rp_answers *answers;
	const struct rp_naks *naks;
	const char *caveat = "Only its source port ties that answer to these requests.";
	struct rp_finding *finding;
	uint32_t expected;
	bool is_nak;

	if (!blame.flow)
		return;
	answers = rp_flow_answers(blame.flow);
	naks = rp_flow_naks(blame.flow);
	is_nak = naks->requests_lost.first_frame == answers->first_frame;
	/* A NAK names the PSN that the QP expects, and an ACK names the one before it. */
	expected = answers->first_psn;
	if (!is_nak)
		expected = rp_psn_add(expected, 1);
	if (blame.flow->requests.answer_frame)
		caveat = "A first message that is too large for the path would look the same.";
	finding = rp_blame_add_finding(
		report, blame, RP_CAUSE_PSN_MISMATCH, RP_LIKELY,
		"The peer's QP expects PSN %u, but the requester sends PSN %u.", expected,
		blame.flow->trouble->stall.psn);
	rp_cite_stall(finding, blame.flow);
	rp_finding_cite(finding,
			"The %s in frame %" PRIu64 " names a PSN that is not in the capture. %s",
			is_nak ? "sequence NAK" : "ACK", RP_FRAME(answers->first_frame), caveat);
	rp_finding_advise(finding,
			  "Make the sender's first PSN (sq_psn) equal to the receiver's (rq_psn).");
}

static uint64_t weigh_rejected(const struct rp_flow *flow)
{
	if (flow->trouble->rejections.overcome)
		return 0;
	return flow->trouble->rejections.tally.count;
}

static void cite_rejection(struct rp_finding *finding, const struct rp_rejections *rejections)
{
	struct rp_phrase reason = { "" }, request = { "" };

	if (rejections->reason)
		reason = rp_phrase(" with reason %u", rejections->reason);
	if (rejections->request_frame)
		request = rp_phrase(" for the REQ in frame %" PRIu64,
				    RP_FRAME(rejections->request_frame));
	rp_finding_cite(finding,
			"Frame %" PRIu64
			" is a REJ%s%s. It shows that RoCE passes in both directions.",
			RP_FRAME(rejections->last_frame), reason.s, request.s);
}

static bool has_nvme_status(const struct rp_rejections *rejections)
{
	return rejections->is_nvme && rejections->nvme_status;
}

/* Some servers give their reason in words. */
static bool is_text(const uint8_t *data, size_t bytes)
{
	for (size_t i = 0; i < bytes; i++)
		if (data[i] < ' ' || data[i] > '~')
			return false;
	return bytes >= TEXT_MIN_BYTES;
}

static struct rp_phrase private_data_text(const struct rp_rejections *rejections)
{
	size_t bytes = rp_min(rejections->private_bytes, sizeof(rejections->private_data));
	size_t text_bytes = strnlen((const char *)rejections->private_data, bytes);
	struct rp_phrase text = { "" };

	if (is_text(rejections->private_data, text_bytes))
		return rp_phrase(" the text '%.*s'", (int)text_bytes, rejections->private_data);
	for (size_t i = 0; i < bytes; i++)
		text = rp_phrase("%s %02x", text.s, rejections->private_data[i]);
	return text;
}

static void cite_private_data(struct rp_finding *finding, const struct rp_rejections *rejections)
{
	uint16_t status = rejections->nvme_status;

	if (!rejections->private_bytes) {
		if (rejections->is_cut && rejections->reason == RP_REJ_CONSUMER)
			rp_finding_cite(
				finding,
				"The capture has cut off the REJ's private data, which may say "
				"why. A snap length of 400 keeps it.");
		return;
	}
	rp_finding_cite(
		finding,
		"The REJ's private data begins with%s. 'rdmapkt decode --verbose' shows all of it.",
		private_data_text(rejections).s);
	if (status && status < RP_NVME_STATUSES &&
	    rejections->private_bytes <= RP_NVME_REJECT_BYTES)
		rp_finding_cite(finding,
				"If the server is an NVMe-oF target, that is status %u, %s.",
				status, rp_nvme_status_name(status));
}

static const char *nvme_remedy(uint16_t status)
{
	switch (status) {
	case RP_NVME_INVALID_LENGTH:
	case RP_NVME_INVALID_FORMAT:
		return "Check that the client is an NVMe-oF host, and that it means this port.";
	case RP_NVME_INVALID_QUEUE:
		return "Connect with fewer I/O queues (nvme connect --nr-io-queues).";
	case RP_NVME_INVALID_HSQSIZE:
	case RP_NVME_INVALID_HRQSIZE:
		return "Connect with smaller queues (nvme connect --queue-size), or raise the "
		       "target's limit.";
	case RP_NVME_NO_RESOURCES:
		return "Connect with fewer or smaller queues (nvme connect --nr-io-queues and "
		       "--queue-size), or free memory and QPs on the target.";
	case RP_NVME_INVALID_IRD:
	case RP_NVME_INVALID_ORD:
		return "The two ends disagree on how many READs may be outstanding. Compare the "
		       "REQ's values with the target's limits, which 'ibv_devinfo -v' shows as "
		       "max_qp_rd_atom and max_qp_init_rd_atom.";
	case RP_NVME_INVALID_CONTROLLER:
		return "Disconnect the host, and connect it again.";
	default:
		return "Look that status up in the target's manual.";
	}
}

static void explain_nvme(struct rp_finding *finding, const struct rp_rejections *rejections)
{
	const struct rp_nvme_request *request = &rejections->nvme;
	struct rp_phrase queue = rp_phrase("the admin queue");

	if (request->queue)
		queue = rp_phrase("I/O queue %u", request->queue);
	/* Both sizes are zero if the capture has cut them off. */
	if (request->hrqsize || request->hsqsize)
		rp_finding_cite(finding, "The host asks for %s, with HRQSIZE %u and HSQSIZE %u.",
				queue.s, request->hrqsize, request->hsqsize);
	rp_finding_cite(
		finding,
		"The REQ has responder resources %u (the host's IRD) and initiator depth %u "
		"(its ORD).",
		rejections->reads_in, rejections->reads_out);
	rp_finding_advise(finding, "%s The target's log may say more.",
			  nvme_remedy(rejections->nvme_status));
}

RP_CAPTURE_RULE(rp_capture_rule_cm_rejected)
{
	struct rp_blame blame =
		rp_capture_summary_blame(summary, RP_CAUSE_CM_REJECTED, weigh_rejected);
	struct rp_phrase port = { "" }, reason = { "" };
	const struct rp_rejections *rejections;
	struct rp_finding *finding;

	if (!blame.flow)
		return;
	rejections = &blame.flow->trouble->rejections;
	if (blame.flow->cm_port)
		port = rp_phrase(" to port %u", blame.flow->cm_port);
	if (has_nvme_status(rejections))
		reason = rp_phrase(": NVMe-oF status %u, %s", rejections->nvme_status,
				   rp_nvme_status_name(rejections->nvme_status));
	else if (rejections->reason)
		reason = rp_phrase(": %s", rp_cm_reason_name(rejections->reason));
	finding = rp_blame_add_finding(report, blame, RP_CAUSE_CM_REJECTED, RP_PROVEN,
				       "%s rejects a connection%s%s.",
				       rp_gid_text(&blame.flow->hosts->dst).s, port.s, reason.s);
	cite_rejection(finding, rejections);
	if (has_nvme_status(rejections)) {
		explain_nvme(finding, rejections);
		return;
	}
	cite_private_data(finding, rejections);
	if (rejections->reason == RP_REJ_NO_LISTENER)
		rp_finding_advise(finding,
				  "Start the server, or check its port and address. Run 'rdma res "
				  "show cm_id' on the peer to list the listeners.");
	else
		rp_finding_advise(finding, "Read the server's log. Run 'rdmapkt decode --verbose' "
					   "to see what the client asked for.");
}

static uint64_t weigh_nak(const struct rp_flow *flow, enum rp_cause cause)
{
	const struct rp_naks *naks = rp_flow_naks(flow);

	/* The first of several failures is the one that the others may follow from. */
	if (!naks->fatal_frame || rp_flow_has(flow, RP_CAUSE_PMTU_MISMATCH) ||
	    rp_nak_cause(rp_syndrome_answer(naks->fatal_syndrome)) != cause)
		return 0;
	return UINT64_MAX - naks->fatal_frame;
}

static uint64_t weigh_access(const struct rp_flow *flow)
{
	return weigh_nak(flow, RP_CAUSE_REMOTE_ACCESS);
}

static uint64_t weigh_invalid(const struct rp_flow *flow)
{
	/* The peer took the start of a message for a duplicate, so the rest is out of place. */
	if (rp_flow_has(flow, RP_CAUSE_PSN_MISMATCH) && rp_flow_reuses_psn(flow) &&
	    flow->requests.tightest_read.frame < rp_flow_naks(flow)->fatal_frame)
		return 0;
	return weigh_nak(flow, RP_CAUSE_INVALID_REQUEST);
}

static uint64_t weigh_operation(const struct rp_flow *flow)
{
	return weigh_nak(flow, RP_CAUSE_REMOTE_OPERATION);
}

static void cite_request(struct rp_finding *finding, const struct rp_message_head *request)
{
	if (request->has_reth)
		rp_finding_cite(finding,
				"Frame %" PRIu64 " begins that message: %s, %u bytes at 0x%" PRIx64
				" with rkey 0x%x.",
				RP_FRAME(request->frame), rp_opcodes[request->opcode].name,
				request->length, request->addr, request->rkey);
	else if (request->frame)
		rp_finding_cite(finding, "Frame %" PRIu64 " begins that message: %s with %u bytes.",
				RP_FRAME(request->frame), rp_opcodes[request->opcode].name,
				request->payload_bytes);
}

static void explain_invalid(struct rp_finding *finding, const struct rp_flow *flow)
{
	struct rp_phrase pmtu = { "" }, reads = { "" };

	rp_finding_cite(finding, "A QP sends that NAK for a packet that does not fit its path MTU, "
				 "for an operation that it does not allow, for too many READs, or "
				 "for a SEND that is larger than its buffer.");
	if (flow->pmtu)
		pmtu = rp_phrase(
			"Check that the peer's QP has path MTU %u, as the requester does. ",
			flow->pmtu);
	if (flow->requests.most_reads > 1)
		reads = rp_phrase(", and %u READs at a time (max_dest_rd_atomic)",
				  flow->requests.most_reads);
	rp_finding_advise(finding, "%sCheck that the peer's QP allows that operation%s.", pmtu.s,
			  reads.s);
}

static void explain_nak(struct rp_report *report, struct rp_blame blame, enum rp_cause cause)
{
	const struct rp_naks *naks = rp_flow_naks(blame.flow);
	enum rp_answer answer = rp_syndrome_answer(naks->fatal_syndrome);
	struct rp_phrase pmtu = { "" };
	struct rp_finding *finding;

	if (cause == RP_CAUSE_INVALID_REQUEST && blame.flow->pmtu)
		pmtu = rp_phrase(" sent with path MTU %u", blame.flow->pmtu);
	finding = rp_blame_add_finding(
		report, blame, cause, rp_capture_confidence(answer != RP_NAK_OTHER),
		"The peer's QP refuses a request%s. The path did deliver that request.", pmtu.s);
	rp_finding_cite(
		finding,
		"Frame %" PRIu64
		" is NAK 0x%02x (%s) for PSN %u. That NAK puts the QP into the error state.",
		RP_FRAME(naks->fatal_frame), naks->fatal_syndrome, rp_answer_name(answer),
		naks->fatal_psn);
	cite_request(finding, &blame.flow->trouble->refused);
	if (cause == RP_CAUSE_INVALID_REQUEST)
		explain_invalid(finding, blame.flow);
	else if (cause == RP_CAUSE_REMOTE_ACCESS)
		rp_finding_advise(
			finding,
			"Check that the rkey belongs to that QP's device and protection domain, "
			"that its region holds the whole range, and that it allows the access.");
	else
		rp_finding_advise(finding,
				  "The fault is inside the peer. Read its completion errors and "
				  "its kernel log.");
}

RP_CAPTURE_RULE(rp_capture_rule_refused)
{
	static const struct kind {
		enum rp_cause cause;
		uint64_t (*weigh)(const struct rp_flow *flow);
	} kinds[] = {
		{ RP_CAUSE_REMOTE_ACCESS, weigh_access },
		{ RP_CAUSE_INVALID_REQUEST, weigh_invalid },
		{ RP_CAUSE_REMOTE_OPERATION, weigh_operation },
	};
	const struct kind *kind;

	RP_FOR_EACH(kind, kinds) {
		struct rp_blame blame = rp_capture_summary_blame(summary, kind->cause, kind->weigh);

		if (blame.flow)
			explain_nak(report, blame, kind->cause);
	}
}

/* It never tried again, though the connection was closed in good order: no RNR retries. */
static bool gives_up(const struct rp_flow *flow)
{
	const struct rp_naks *naks = rp_flow_naks(flow);

	return naks->rnr_run && flow->disconnect_frame > naks->last_rnr_frame &&
	       flow->trouble->stall.last_frame < naks->last_rnr_frame;
}

static bool stays_not_ready(const struct rp_flow *flow)
{
	return rp_flow_naks(flow)->rnr_run >= RNR_RUN || gives_up(flow);
}

static uint64_t weigh_rnr(const struct rp_flow *flow)
{
	const struct rp_answers *answers = rp_flow_answers(flow);
	uint64_t naks = rp_flow_naks(flow)->counts[RP_NAK_RNR];
	uint64_t messages = flow->requests.messages;

	if (stays_not_ready(flow))
		return UINT32_MAX + naks;
	if (!flow->frames)
		messages = answers->acks;
	if (naks < RNR_MIN || naks * RNR_ONE_IN < messages)
		return 0;
	return naks;
}

RP_CAPTURE_RULE(rp_capture_rule_rnr)
{
	struct rp_blame blame = rp_capture_summary_blame(summary, RP_CAUSE_RNR, weigh_rnr);
	const char *problem = "The peer keeps running out of receive buffers.";
	const struct rp_naks *naks;
	struct rp_finding *finding;

	if (!blame.flow)
		return;
	naks = rp_flow_naks(blame.flow);
	if (stays_not_ready(blame.flow))
		problem = "The peer has no receive buffer posted.";
	finding = rp_blame_add_finding(report, blame, RP_CAUSE_RNR, RP_PROVEN, "%s", problem);
	rp_finding_cite(finding,
			"The peer sends %s (frames %" PRIu64 " to %" PRIu64
			"). The last one asks for a wait of %s.",
			rp_phrase_count(naks->counts[RP_NAK_RNR], "RNR NAK").s,
			RP_FRAME(naks->first_rnr_frame), RP_FRAME(naks->last_rnr_frame),
			rp_phrase_time(rp_syndrome_rnr_ns(naks->rnr_syndrome)).s);
	if (gives_up(blame.flow))
		rp_finding_cite(finding,
				"The requester does not try again, and frame %" PRIu64
				" closes the connection. The requester's rnr_retry may be 0.",
				RP_FRAME(blame.flow->disconnect_frame));
	else if (blame.flow->frames)
		rp_finding_cite(finding, "The requester needed %s for %s.",
				rp_phrase_count(blame.flow->trouble->resends.count, "resend").s,
				rp_phrase_count(blame.flow->requests.messages, "message").s);
	rp_finding_advise(finding, "Have the peer post more receives, or post them sooner.");
}
