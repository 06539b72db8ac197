/* What a capture shows, as plain data. capture/tracker.h fills it. Frames are numbered from 1. */
#pragma once

#include <assert.h>

#include "evidence/capture_addresses.h"
#include "evidence/report.h"
#include "wire/aeth.h"
#include "wire/icmp.h"
#include "wire/nvme.h"
#include "wire/opcode.h"

/* How often something was seen, and where first. */
struct rp_sightings {
	uint64_t count, first_frame;
};

static inline void rp_sightings_add(struct rp_sightings *tally, uint64_t frame)
{
	if (!tally->count)
		tally->first_frame = frame;
	tally->count++;
}

static inline void rp_sightings_merge(struct rp_sightings *into, const struct rp_sightings *more)
{
	if (more->count && (!into->count || more->first_frame < into->first_frame))
		into->first_frame = more->first_frame;
	into->count += more->count;
}

enum rp_frame_kind {
	RP_FRAME_OTHER,
	RP_FRAME_ROCE,
	RP_FRAME_CUT, /* the capture kept too little of it to tell, or to read its BTH */
	RP_FRAME_MALFORMED,
	RP_FRAME_IWARP,
	RP_FRAME_INFINIBAND,
	RP_FRAME_FOREIGN, /* of a link type that we do not read */
	RP_FRAME_KINDS,
};

enum rp_flaw {
	RP_FLAW_SHORT_HEADER,
	RP_FLAW_BAD_HEADER,
	RP_FLAW_UDP_LENGTH,
	RP_FLAW_BTH_VERSION,
	RP_FLAW_FRAGMENT,
	RP_FLAWS,
};

const char *rp_frame_kind_name(enum rp_frame_kind kind);
const char *rp_flaw_name(enum rp_flaw flaw);

/* The ICRCs of one sender. */
struct rp_icrc_record {
	uint64_t checked, padded, padded_bad;
	struct rp_sightings bad;
	uint32_t got, wanted;		 /* of the first bad one */
	uint64_t bad_cnps, unplaced;	 /* of those; the latter are of no flow that we know */
	uint64_t bad_requests;		 /* or datagrams; the rest are answers */
	struct rp_sightings then_acked;	 /* acknowledgements of such a request */
	struct rp_sightings then_resent; /* NAKs and resends that followed one */
	uint32_t tried, by_sport; /* of the first few, those that another source port makes right */
	uint16_t sport, fitting_sport;
};

#define RP_CLASSES_KEPT 4

/* The requests of one sender that have one DSCP and priority. */
struct rp_class_record {
	uint8_t dscp, pcp;
	uint64_t packets, losses;
	uint64_t answer_frame; /* the latest */
};

/* All that goes from one address to another. */
struct rp_hosts {
	struct rp_gid src, dst;
	struct rp_hosts *back; /* never NULL */
	struct rp_flow *flows; /* a list by next_of_hosts */
	uint32_t ordinal;
	struct rp_hosts_memory {
		uint32_t interface; /* on which the two were first seen */
		bool seen_there, seen_elsewhere;
		uint16_t ip_id;
		bool ids_vary;
		uint8_t probe_hops;  /* the highest hop limit of a probe */
		bool is_traced;	     /* so some probes were meant to expire */
		uint32_t traced_run; /* of the latest such datagram */
		uint32_t damaged_qpn, damaged_psn;
		struct rp_flow *latest; /* that was looked up; may be NULL */
		struct rp_flow *prober; /* which has sent the latest probe */
	} memory;			/* the tracker's own */
	uint64_t frames, copies, cnps, last_ns;
	uint64_t data_marks, first_data_mark_ns;
	uint64_t answered_ns; /* when src sent its latest request that is known to be answered */
	uint64_t request_packets, losses; /* of RC */
	uint64_t answer_frame;		  /* src's latest answer, of RC or the CM */
	uint64_t nak_frame, established_frame;
	uint64_t pings, pings_answered, echoes, echoes_answered;
	uint64_t hellos, datagram_probes; /* diag's probes in CM requests, and in UD datagrams */
	uint64_t first_hello_frame;
	uint32_t largest_answered;   /* of src's requests, in frame bytes */
	uint32_t largest_response;   /* to the READs of src's flows that are not stuck */
	uint8_t least_answered_hops; /* the lowest hop limit of an answered flow, or 0 */
	bool has_stuck_flow, has_unpaired_answers;
	struct rp_icrc_record icrc;
	struct rp_sightings icmp_errors;
	struct rp_icmp_error icmp; /* the first */
	struct rp_class_record classes[RP_CLASSES_KEPT];
	const struct rp_address *dst_address; /* NULL if no ARP or ND names it */
	struct rp_flow_macs working_macs; /* of src's latest frame that is known to have arrived */
	uint64_t working_mac_frame;	  /* the frame that shows it */
};

/* The first packet of a message. */
struct rp_message_head {
	uint64_t frame, addr;
	uint32_t psn, rkey, length;
	uint16_t payload_bytes;
	uint8_t opcode;
	bool has_reth;
};

/* The latest PSN that a requester went back to. Each time that it does is a pass. */
struct rp_stall {
	uint64_t first_frame, last_frame, began_ns, last_ns;
	uint64_t silent_ns; /* since when the requester has waited without progress */
	uint64_t nak_frame; /* of a sequence NAK for it */
	struct rp_sightings later_answers; /* READ responses beyond it */
	uint32_t psn, passes;
	uint32_t ignored_answers; /* passes that came although it had been answered */
	uint32_t skips;		  /* over PSNs that no pass has brought here */
	uint32_t prompted;	  /* passes that a later response seems to have set off */
	uint32_t frame_bytes, smallest_bytes; /* of that request, and of those sent behind it */
	uint32_t read_bytes;		      /* if it is a READ */
	uint32_t answer_bytes, later_bytes;   /* the largest of its answers, and of later_answers */
	uint32_t taken_bytes;		      /* the largest READ response that came before it */
	bool starts_message;
	bool others_went_on;	 /* before a pass, a later request of another QP was answered */
	bool answered, moved_on; /* since the last pass */
	bool not_ready;		 /* an RNR NAK is the reason */
	bool unseen;		 /* the NAK is for an earlier PSN, which no pass brings here */
};

/* A READ, and a new request after it. */
struct rp_read_spacing {
	uint64_t read_frame, frame;
	uint32_t read_bytes;
	uint32_t psns; /* that the requester left for the READ */
	uint32_t psn;  /* of that request */
	uint8_t opcode;
	bool is_next; /* no other request lies between the two */
};

struct rp_requests {
	uint64_t packets, messages, bytes;     /* without resends; with what READs brought */
	uint64_t read_bytes, unanswered_bytes; /* of those bytes; the latter is an estimate */
	uint64_t answer_frame; /* the latest ACK, NAK or response for one of these PSNs */
	uint64_t waiting_ns;   /* for how long requests went on after the first without an answer */
	uint64_t answered_ns;  /* when it sent the latest request that is known to be answered */
	uint64_t flights;      /* how often all that it had sent was answered */
	uint64_t ack_samples, ack_sum_ns, ack_min_ns, ack_max_ns;
	uint32_t first_psn, most_reads, largest_answered, largest_response;
	uint8_t verbs, verbs_executed;	   /* 1 << enum rp_verb */
	bool executed;			   /* the peer has said so of at least one */
	bool long_message_executed;	   /* one of several packets */
	uint8_t read_spacings, read_pmtus; /* the path MTUs, over 256, that fit all of those */
	struct rp_read_spacing tightest_read;
};

struct rp_answers {
	uint64_t acks, read_responses;
	uint64_t replies; /* ACKs, NAKs and whole responses */
	uint64_t first_frame;
	uint32_t first_psn;
};

struct rp_naks {
	uint32_t counts[RP_ANSWER_COUNT]; /* the entry for ACKs stays 0 */
	/* Sequence NAKs, except for repeats and those after an RNR NAK. */
	struct rp_sightings requests_lost;
	uint64_t first_rnr_frame, last_rnr_frame, fatal_frame;
	uint32_t rnr_run; /* RNR NAKs since the last other answer but a sequence NAK */
	uint32_t rnr_psn, fatal_psn;
	bool awaits_resend; /* what its last sequence NAK asked for has not been acknowledged */
	uint8_t rnr_syndrome, fatal_syndrome;
};

enum rp_flow_kind {
	RP_FLOW_RC,
	RP_FLOW_UC,
	RP_FLOW_UD,
	RP_FLOW_CM,
	RP_FLOW_UNKNOWN, /* opcodes that we do not know */
};

#define RP_PRIVATE_BYTES_KEPT 24

struct rp_rejections {
	struct rp_sightings tally;
	uint64_t request_frame; /* 0 if the REQ is not in the capture */
	uint64_t last_frame;
	uint16_t reason;
	bool overcome; /* a later REQ to that port was accepted */

	/* The start of the last one's private data, without most of the zeros at its end. */
	uint8_t private_data[RP_PRIVATE_BYTES_KEPT];
	uint8_t private_bytes; /* of the whole */
	bool is_cut;	       /* by the capture */

	bool is_nvme;	      /* the REQ was one of NVMe-oF */
	uint16_t nvme_status; /* what the private data means if it was; 0 if it has another form */
	struct rp_nvme_request nvme;
	uint8_t reads_in, reads_out; /* of the REQ */
};

/* A frame and its time. */
struct rp_moment {
	uint64_t frame, ns;
};

/*
 * What stays zero in a healthy flow. It takes no memory until the first store, and a store of zero
 * counts. So the code that runs for every frame or flow must only read it.
 */
struct rp_trouble {
	struct rp_moment first_error, last_error; /* of its resends, NAKs, REJs and bad ICRCs */
	struct rp_sightings bad_icrcs;
	struct rp_naks naks; /* that it carries, for its partner's requests */
	struct rp_rejections rejections;

	/* The rest is about its requests. */
	struct rp_sightings gaps, resends, reordered, strays;
	uint64_t missing; /* PSNs that the capture lacks */
	uint64_t first_stall_ns;

	/* Why it went back, once for each PSN. Sequence NAKs are with the partner. */
	struct rp_sightings refilled; /* what it resent had not come by here */
	struct rp_sightings answers_lost, timeouts;
	struct rp_sightings outages;	 /* it went back to one PSN three times */
	struct rp_sightings early;	 /* nothing was lost */
	struct rp_sightings unexplained; /* the capture has no answers */
	uint64_t after_damage;		 /* of all those, how many followed a bad ICRC */
	uint64_t resent_for_order; /* packets that were only late; they are in none of those */
	uint64_t unclear_naks; /* among reordering beyond the capture point; loss may hide there */
	struct rp_stall stall;
	struct rp_message_head refused; /* if the capture tells which */

	/* With probes the requester is diag, whose resends are experiments and prove no loss. */
	struct rp_sightings probes;
	uint64_t questions;    /* frames since the first probe that ask for an answer */
	uint64_t early_probes; /* of those, the ones far ahead, which a QP need not answer */
};

#define RP_QPN_UNKNOWN UINT32_MAX

/* The frames from one address to one QP: its peer's requests, and the answers to its own. */
struct rp_flow {
	struct rp_flow *next, *next_of_hosts;
	struct rp_flow *partner; /* the other direction, if that is known */
	struct rp_hosts *hosts;
	enum rp_flow_kind kind;
	uint32_t qpn;
	uint64_t frames, first_frame, last_frame, first_ns, last_ns;
	uint64_t handshake_frame, disconnect_frame; /* of the CM's REP and DREQ */
	uint64_t dscps;				    /* a bit for each */
	uint16_t sport, vlan, cm_port;
	uint16_t pmtu, cm_pmtu; /* as its packets show it, and as the CM said */
	uint8_t dscp, pcp, hop_limit;
	bool rocev1, tagged;
	bool sport_varies; /* then @sport is that of its first frame */
	uint32_t flow_label;
	bool is_on_bad_path; /* a rule has found that, whatever the user's filter */
	bool chosen;	     /* by the user's filter */
	struct rp_flow_macs macs;
	struct rp_sightings ce_marks, cnps;
	uint64_t data_marks; /* the CE marks that call for a CNP: those on the data of RC and UC */
	struct rp_requests requests;
	struct rp_answers answers;
	struct rp_trouble *trouble; /* never NULL */

	const struct rp_address *gateway; /* if it has had several MACs; a rule has found that */
	uint64_t causes; /* 1 << enum rp_cause, for each that a rule has found in its requests */
};

struct rp_capture_summary {
	uint64_t frames, first_ns, last_ns;
	struct rp_sightings kinds[RP_FRAME_KINDS], flaws[RP_FLAWS];
	struct rp_sightings copies, truncated, hidden_cuts, low_sports, unknown_opcodes;
	struct rp_sightings pauses, pings, hellos, tcp;
	uint8_t unknown_opcode, paused_priorities;
	uint16_t low_sport;
	uint32_t foreign_link;

	struct rp_flow *flows; /* in the order of their first frames */
	uint64_t connections, max_connections;
	struct rp_sightings untracked; /* frames of those beyond that */

	struct rp_address *addresses; /* those that ARP or ND names, in that order */
	struct rp_address *contested_addresses;

	/* From whoever read the capture. */
	uint64_t dropped;
	uint64_t passed_over; /* frames of other hosts than the user wants */
	const char *damage;
	bool filtered;
	bool abandoned; /* the user stopped us before the end of a file */
};

/* NOLINTBEGIN(bugprone-macro-parentheses) */
#define RP_EACH_FLOW(flow, summary)                                                                \
	for (struct rp_flow *flow = (summary)->flows; flow; flow = flow->next)
#define RP_EACH_FLOW_OF(flow, hosts)                                                               \
	for (struct rp_flow *flow = (hosts)->flows; flow; flow = flow->next_of_hosts)
#define RP_EACH_ADDRESS(address, summary)                                                          \
	for (struct rp_address *address = (summary)->addresses; address; address = address->next)
/* NOLINTEND(bugprone-macro-parentheses) */

/* Works out the totals of the hosts and their classes. The rules change those of loss. */
void rp_capture_summary_sum(struct rp_capture_summary *summary);

/* True for the one flow of each connection that stands for it: that of its first requests. */
bool rp_flow_leads(const struct rp_flow *flow);

/* True if the user's filter has chosen it or its partner, or there is no filter. */
bool rp_flow_is_chosen(const struct rp_capture_summary *summary, const struct rp_flow *flow);

/* True if the CM or the PSNs have paired it with a flow that has frames. */
static inline bool rp_flow_is_two_way(const struct rp_flow *flow)
{
	return flow->frames && flow->partner && flow->partner->frames;
}

/* As its packets or its partner's show it, or else as the CM said; 0 if that is not known. */
static inline uint32_t rp_flow_pmtu(const struct rp_flow *flow)
{
	if (flow->pmtu)
		return flow->pmtu;
	if (flow->partner && flow->partner->pmtu)
		return flow->partner->pmtu;
	return flow->cm_pmtu;
}

/* The CNPs that told its sender to slow down. */
static inline uint64_t rp_flow_cnps_received(const struct rp_flow *flow)
{
	return flow->partner ? flow->partner->cnps.count : 0;
}

/* True for the transports whose PSNs the tracker follows. */
static inline bool rp_flow_is_connected(const struct rp_flow *flow)
{
	return flow->kind == RP_FLOW_RC || flow->kind == RP_FLOW_UC;
}

static inline bool rp_flow_has(const struct rp_flow *flow, enum rp_cause cause)
{
	return flow->causes & RP_CAUSE_BIT(cause);
}

/* The requester went back twice or more though the answers had passed the capture point. */
static inline bool rp_flow_ignores_answers(const struct rp_flow *flow)
{
	return flow->trouble->stall.ignored_answers >= 2;
}

static inline bool rp_flow_answers_probes(const struct rp_flow *flow)
{
	return flow->partner && flow->partner->trouble->probes.count;
}

/* The answers to its requests; all zeros if there are none. */
const struct rp_answers *rp_flow_answers(const struct rp_flow *flow);
const struct rp_naks *rp_flow_naks(const struct rp_flow *flow);

static inline uint64_t rp_naks_total(const struct rp_naks *naks)
{
	uint64_t total = 0;

	for (int answer = 0; answer < RP_ANSWER_COUNT; answer++)
		total += naks->counts[answer];
	return total;
}

/* The requester kept going back to one PSN, and the capture does not show it getting further. */
bool rp_flow_is_stuck(const struct rp_flow *flow);

/* The PSNs that a READ of that size uses; the least possible if the path MTU is not known. */
uint32_t rp_flow_psns_of_read(const struct rp_flow *flow, uint32_t read_bytes);

/* A new request has taken a PSN of an earlier READ. requests.tightest_read has the two. */
bool rp_flow_reuses_psn(const struct rp_flow *flow);

/* How often something was lost that the flow then recovered from. */
uint64_t rp_flow_losses(const struct rp_flow *flow);

/* NULL if its hosts have more classes than are kept. */
struct rp_class_record *rp_flow_class(const struct rp_flow *flow);

/* Later minus earlier, or 0: the times of a capture can run backwards. */
static inline uint64_t rp_since(uint64_t earlier_ns, uint64_t later_ns)
{
	return rp_excess(later_ns, earlier_ns);
}
