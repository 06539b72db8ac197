#include "evidence/finding.h"

#include <stdarg.h>
#include <stdio.h>

#include "base/utf8.h"

static const struct {
	const char *layer, *name;
} causes[RP_CAUSE_COUNT] = {
	[RP_CAUSE_OK] = { "ok", NULL },
	[RP_CAUSE_UNDETERMINED] = { "undetermined", NULL },
	[RP_CAUSE_LINK_DOWN] = { "host", "link-down" },
	[RP_CAUSE_NO_CAPABILITY] = { "host", "no-capability" },
	[RP_CAUSE_MEMLOCK] = { "host", "memlock" },
	[RP_CAUSE_NO_GID] = { "host", "no-gid" },
	[RP_CAUSE_REPRESENTOR] = { "host", "representor" },
	[RP_CAUSE_NOT_ROCE] = { "host", "not-roce" },
	[RP_CAUSE_ROUTE_NOT_RDMA] = { "host", "route-not-rdma" },
	[RP_CAUSE_GID_MISMATCH] = { "host", "gid-mismatch" },
	[RP_CAUSE_SHARED_SUBNET] = { "host", "shared-subnet" },
	[RP_CAUSE_RX_BLIND] = { "host", "rx-blind" },
	[RP_CAUSE_RX_OVERRUN] = { "host", "rx-overrun" },
	[RP_CAUSE_TX_DROP] = { "host", "tx-drop" },
	[RP_CAUSE_TASK_MISSING] = { "host", "task-missing" },
	[RP_CAUSE_STALLED] = { "host", "stalled" },
	[RP_CAUSE_UNREACHABLE] = { "wire", "unreachable" },
	[RP_CAUSE_WRONG_MAC] = { "wire", "wrong-mac" },
	[RP_CAUSE_ROCE_FILTERED] = { "wire", "roce-filtered" },
	[RP_CAUSE_TTL_EXPIRED] = { "wire", "ttl-expired" },
	[RP_CAUSE_LOSS] = { "wire", "loss" },
	[RP_CAUSE_CORRUPTION] = { "wire", "corruption" },
	[RP_CAUSE_BAD_PATH] = { "wire", "bad-path" },
	[RP_CAUSE_CLASS_DROP] = { "wire", "class-drop" },
	[RP_CAUSE_OUTAGE] = { "wire", "outage" },
	[RP_CAUSE_DUPLICATE_ADDRESS] = { "wire", "duplicate-address" },
	[RP_CAUSE_REMARKED] = { "wire", "remarked" },
	[RP_CAUSE_PATH_MTU] = { "mtu", "path-mtu" },
	[RP_CAUSE_PMTU_MISMATCH] = { "mtu", "pmtu-mismatch" },
	[RP_CAUSE_LOCAL_MTU] = { "mtu", "local-mtu" },
	[RP_CAUSE_NO_ROCE_STACK] = { "qp", "no-roce-stack" },
	[RP_CAUSE_CM_UNANSWERED] = { "qp", "cm-unanswered" },
	[RP_CAUSE_CM_REJECTED] = { "qp", "cm-rejected" },
	[RP_CAUSE_EXCHANGE_FAILED] = { "qp", "exchange-failed" },
	[RP_CAUSE_QP_SILENT] = { "qp", "qp-silent" },
	[RP_CAUSE_PSN_MISMATCH] = { "qp", "psn-mismatch" },
	[RP_CAUSE_RNR] = { "qp", "rnr" },
	[RP_CAUSE_INVALID_REQUEST] = { "qp", "invalid-request" },
	[RP_CAUSE_REMOTE_ACCESS] = { "qp", "remote-access" },
	[RP_CAUSE_REMOTE_OPERATION] = { "qp", "remote-operation" },
	[RP_CAUSE_BAD_ICRC] = { "qp", "bad-icrc" },
	[RP_CAUSE_ECN] = { "congestion", "ecn" },
	[RP_CAUSE_PAUSE] = { "congestion", "pause" },
	[RP_CAUSE_BURST_LOSS] = { "congestion", "burst-loss" },
	[RP_CAUSE_NO_CNP] = { "congestion", "no-cnp" },
};

const char *rp_cause_layer(enum rp_cause cause)
{
	return causes[cause].layer;
}

const char *rp_cause_name(enum rp_cause cause)
{
	return causes[cause].name;
}

const char *rp_confidence_name(enum rp_confidence confidence)
{
	if (confidence == RP_PROVEN)
		return "proven";
	return "likely";
}

const char *rp_direction_name(enum rp_direction direction)
{
	static const char *const names[] = {
		[RP_FORWARD] = "forward",
		[RP_REVERSE] = "reverse",
		[RP_BOTH] = "both",
		[RP_DIRECTION_UNKNOWN] = "unknown",
	};

	return names[direction];
}

void rp_finding_cite(struct rp_finding *finding, const char *evidence, ...)
{
	va_list args;

	if (finding->evidence_count == RP_EVIDENCE_LINES)
		return;
	va_start(args, evidence);
	vsnprintf(finding->evidence[finding->evidence_count], RP_SENTENCE_BYTES, evidence, args);
	va_end(args);
	rp_utf8_tidy(finding->evidence[finding->evidence_count]);
	finding->evidence_count++;
}

uint64_t rp_finding_frame(struct rp_finding *finding, uint64_t frame)
{
	unsigned int at = 0;

	if (!frame || finding->frame_count == RP_COUNT(finding->frames))
		return frame;
	while (at < finding->frame_count && finding->frames[at] < frame)
		at++;
	if (at < finding->frame_count && finding->frames[at] == frame)
		return frame;
	memmove(&finding->frames[at + 1], &finding->frames[at],
		(finding->frame_count - at) * sizeof(frame));
	finding->frames[at] = frame;
	finding->frame_count++;
	return frame;
}

void rp_finding_advise(struct rp_finding *finding, const char *next_step, ...)
{
	va_list args;

	va_start(args, next_step);
	vsnprintf(finding->next_step, RP_SENTENCE_BYTES, next_step, args);
	va_end(args);
	rp_utf8_tidy(finding->next_step);
}

bool rp_finding_cites(const struct rp_finding *finding, const char *evidence)
{
	for (unsigned int i = 0; i < finding->evidence_count; i++)
		if (!strcmp(finding->evidence[i], evidence))
			return true;
	return false;
}
