/* The rules for a capture. Private to verdict/; capture_judge.c has their order. */
#pragma once

#include "evidence/capture_summary.h"
#include "verdict/rules.h"

/* Every path that carries IPv6 takes frames of this size. */
#define RP_SMALL_FRAME_BYTES (1280 + RP_ETH_BYTES)

/* After so many losses, a QP that gives up is a symptom. */
#define RP_LOSSES_THAT_EXPLAIN 3

/* No rule for a capture is final, since each connection can have a cause of its own. */
#define RP_CAPTURE_RULE(name)                                                                      \
	void name(struct rp_capture_summary *summary, struct rp_report *report)

/* Within a rule: cites that frame in @finding, and yields its number for the text. */
#define RP_FRAME(number) rp_finding_frame(finding, number)

RP_CAPTURE_RULE(rp_capture_rule_duplicate_address);
RP_CAPTURE_RULE(rp_capture_rule_wrong_mac);

RP_CAPTURE_RULE(rp_capture_rule_no_neighbour);
RP_CAPTURE_RULE(rp_capture_rule_gid);
RP_CAPTURE_RULE(rp_capture_rule_reach);
RP_CAPTURE_RULE(rp_capture_rule_class_drop);
RP_CAPTURE_RULE(rp_capture_rule_qp_silent);
RP_CAPTURE_RULE(rp_capture_rule_cm_unanswered);

RP_CAPTURE_RULE(rp_capture_rule_bad_icrc);
RP_CAPTURE_RULE(rp_capture_rule_corruption);

RP_CAPTURE_RULE(rp_capture_rule_path_mtu);
RP_CAPTURE_RULE(rp_capture_rule_pmtu_mismatch);

RP_CAPTURE_RULE(rp_capture_rule_psn_reused);
RP_CAPTURE_RULE(rp_capture_rule_psn_mismatch);
RP_CAPTURE_RULE(rp_capture_rule_cm_rejected);
RP_CAPTURE_RULE(rp_capture_rule_refused);
RP_CAPTURE_RULE(rp_capture_rule_rnr);

RP_CAPTURE_RULE(rp_capture_rule_bad_path);
RP_CAPTURE_RULE(rp_capture_rule_class_loss);
RP_CAPTURE_RULE(rp_capture_rule_loss);

RP_CAPTURE_RULE(rp_capture_rule_no_cnp);
RP_CAPTURE_RULE(rp_capture_rule_ecn);
RP_CAPTURE_RULE(rp_capture_rule_pause);

/* Gives each flow its gateway. The rules for addresses need that. */
void rp_mark_gateways(struct rp_capture_summary *summary);

void rp_judge_capture(const struct rp_evidence *evidence, struct rp_report *report);

void rp_add_capture_notes(const struct rp_capture_summary *summary, struct rp_report *report);
void rp_add_icrc_note(const struct rp_capture_summary *summary, struct rp_report *report);
void rp_add_duplicate_note(const struct rp_capture_summary *summary, struct rp_report *report);
void rp_add_odd_mac_note(const struct rp_capture_summary *summary, struct rp_report *report);
void rp_add_no_neighbour_note(const struct rp_capture_summary *summary, struct rp_report *report);

/* Gives the verdict where there is no finding. */
void rp_declare_capture(const struct rp_capture_summary *summary, struct rp_report *report);

static inline enum rp_confidence rp_capture_confidence(bool proven)
{
	return proven ? RP_PROVEN : RP_LIKELY;
}

/* The flows that show a cause. */
struct rp_blame {
	const struct rp_flow *flow; /* the worst; NULL if there is none */
	uint64_t others;
};

/* Gives @cause to each flow for which @weigh is above zero. The highest is the example. */
struct rp_blame rp_capture_summary_blame(struct rp_capture_summary *summary, enum rp_cause cause,
					 uint64_t (*weigh)(const struct rp_flow *flow));

/* Starts the finding with its summary, and a line that says which flows it is about. */
struct rp_finding *rp_blame_add_finding(struct rp_report *report, struct rp_blame blame,
					enum rp_cause cause, enum rp_confidence confidence,
					const char *summary, ...) RP_PRINTF(5, 6);

/* "192.0.2.1 (QP 0x000011) to 192.0.2.2 (QP 0x000012)". */
struct rp_phrase rp_flow_text(const struct rp_flow *flow);

/* Says which flow the finding is about. */
void rp_cite_flow(struct rp_finding *finding, const struct rp_flow *flow);

/* Says what was repeated, how often and in which frames. */
void rp_cite_stall(struct rp_finding *finding, const struct rp_flow *flow);

/* Records the resends of the stall as the frames that were sent and lost. */
void rp_count_stall(struct rp_finding *finding, const struct rp_flow *flow);

/* Says which signs of loss the flow has, and from which frames on. */
void rp_cite_losses(struct rp_finding *finding, const struct rp_flow *flow);

/* One packet can be lost several times, but the report counts packets. */
void rp_count_losses(struct rp_finding *finding, uint64_t packets, uint64_t losses);

/* For path-mtu: if other QPs pass the frames that @sick loses, adds the ports and advice. */
void rp_name_small_paths(struct rp_finding *finding, const struct rp_flow *sick);

/* Of diag's probes. 'serve' sends one datagram for each datagram or hello that it gets. */
static inline uint64_t rp_hosts_unanswered_datagrams(const struct rp_hosts *hosts)
{
	return rp_excess(hosts->datagram_probes,
			 hosts->back->datagram_probes + hosts->back->hellos);
}

/* It is stuck, and no rule, NAK or damage has explained that. */
bool rp_flow_stalls(const struct rp_flow *flow);

/* The same, and it has never had an answer. */
bool rp_flow_is_unanswered(const struct rp_flow *flow);

/* It had to wait and resend, and the capture ends before that is answered. */
bool rp_flow_ends_unanswered(const struct rp_flow *flow);

/* The same, and no rule, NAK or damage has explained that. It need not be stuck yet. */
bool rp_flow_ends_in_silence(const struct rp_flow *flow);

/* A guess, because a capture shows no prefix length: /24 for IPv4, and /64 for IPv6. */
bool rp_gids_share_a_subnet(const struct rp_gid *one, const struct rp_gid *other);

/* True if its hop limit is one that senders start with. */
bool rp_flow_has_passed_no_router(const struct rp_flow *flow);

/* The largest request that has been answered on its path, as far as the capture tells. */
uint32_t rp_flow_largest_passed(const struct rp_flow *flow);

/* It stalls on a frame or READ response that an MTU could stop, and none as large has passed. */
bool rp_flow_stalls_on_size(const struct rp_flow *flow);

/* The path MTU of its requests and that of its responder's packets, if they are known to differ. */
bool rp_flow_pmtus_differ(const struct rp_flow *flow, uint32_t *own, uint32_t *other);
