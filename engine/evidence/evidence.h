/* What was observed, as plain data. A part that is all zeros was not looked at. */
#pragma once

#include "evidence/experiment.h"
#include "evidence/rails.h"
#include "wire/aeth.h"
#include "wire/icmp.h"
#include "wire/offer.h"
#include "wire/opcode.h"
#include "wire/path.h"

/* One lost frame may be an accident; this many are a finding. */
#define RP_LOSS_THRESHOLD 2

/* With as many arrivals of one kind of frame and none of another, chance explains 1 case in 2.7
 * million. */
#define RP_CONTROL_ARRIVALS 12

/* The names that a remedy needs. Each may be empty. */
struct rp_nic_names {
	char netdev[RP_NETDEV_NAME_BYTES], rdma_device[RP_RDMA_NAME_BYTES];
	char pci[RP_PCI_NAME_BYTES], auxiliary[32], driver[32];
};

static inline bool rp_nic_is_mlx5(const struct rp_nic_names *nic)
{
	return !strncmp(nic->driver, "mlx5_core", strlen("mlx5_core"));
}

struct rp_port_evidence {
	char name[64];
	struct rp_nic_names nic;
	uint32_t mtu;

	/* Why it cannot be opened. */
	bool lacks_net_raw;
	enum rp_access access;
	char device_file[64];
	uint64_t must_lock_bytes, may_lock_bytes;

	bool link_down;
	bool filters_our_vlan;
	bool stalled; /* it stopped taking frames */
	bool shared;  /* with the kernel, whose traffic can fill its ring too */
	uint64_t tx_dropped;
	uint32_t pmtu_refused; /* a path MTU that was asked for and does not fit */
};

/* A sniffer copies the whole port, so above this it runs only if the user asks for it. */
#define RP_BUSY_FRAMES_PER_SECOND 10000

/* How RoCE frames reach our port. */
enum rp_roce_rx {
	RP_ROCE_RX_DIRECT,
	RP_ROCE_RX_UNCONFIRMED, /* nobody has confirmed that this driver passes them on */
	RP_ROCE_RX_SNIFFER,
	RP_ROCE_RX_BLOCKED,	    /* an RDMA NIC keeps them, and no sniffer runs */
	RP_ROCE_RX_BLOCKED_REFUSED, /* the same, because the NIC refused a sniffer */
	RP_ROCE_RX_BLOCKED_BUSY,    /* the same, because the port is too busy for one */
};

static inline bool rp_roce_rx_is_blocked(enum rp_roce_rx way)
{
	return way == RP_ROCE_RX_BLOCKED || way == RP_ROCE_RX_BLOCKED_REFUSED ||
	       way == RP_ROCE_RX_BLOCKED_BUSY;
}

struct rp_roce_rx_evidence {
	enum rp_roce_rx way;
	bool in_vain;		    /* we waited for such frames, and got none */
	char refusal[120];	    /* of the sniffer */
	uint64_t frames_per_second; /* of a busy port */
	bool saw_own;		    /* the sniffer saw a frame of ours leave */
	bool missed_incoming;	    /* frames came in, and it saw none of them */
	uint64_t dropped;	    /* by the sniffer */
	uint64_t unsteered;	    /* frames for us that came through the kernel instead */
};

/* What we received apart from the answers. */
struct rp_heard {
	uint64_t bad_icrc;
	uint64_t ce_marks;
	uint64_t cnps;
	uint64_t pauses;
	struct rp_icmp_error icmp; /* the latest about our RoCE frames */
	struct rp_icmp_error icmp_on_any_path;
};

struct rp_neighbour_evidence {
	struct rp_gid ip; /* the peer, or the gateway to it */
	uint32_t asked;
	bool answered;
	struct rp_mac mac;
};

/* Whether more than one MAC answers ARP or ND for the next hop. */
struct rp_duplicate_evidence {
	struct rp_gid ip; /* the peer, or the gateway to it */
	bool is_found;
	struct rp_mac macs[2];
	bool could_not_ask; /* through verbs, without CAP_NET_RAW */
};

/* Requests of ping that were lost one after the other. */
struct rp_loss_run {
	uint64_t first_sequence, lost;
	struct rp_period period;
};

#define RP_OUTAGES_LISTED 3

/* When ping's requests to one peer were lost. An outage is a run that chance cannot explain. */
struct rp_ping_evidence {
	uint64_t requests, answered;
	uint64_t outages, lost_in_outages;
	uint64_t not_sent_in_outages; /* of those that were lost, for lack of a MAC */
	struct rp_loss_run first_outages[RP_OUTAGES_LISTED], longest_outage;
	struct rp_loss_run silence; /* if the peer answered, and then never again */

	/* Outside the outages. */
	struct rp_loss_run longest_other_run;
	struct rp_port_list lost_ports;
};

/* Plain IP to the peer, in the same VLAN and class. */
struct rp_control_evidence {
	struct rp_tries echo, closed_port;
	uint64_t rtt_ns;
	bool has_quote; /* the error from the closed port shows in which class our packet arrived */
	struct rp_rewrite quote;
};

/* CM requests to port 0, which any RoCE stack rejects. */
struct rp_qp1_evidence {
	struct rp_tries calls;
	bool silent;		      /* the last time we asked */
	uint32_t detours;	      /* other source ports and classes that were tried then */
	bool by_detour;		      /* and one of them was answered */
	struct rp_tries controls;     /* requests to a QP or to serve, among the silent calls */
	uint32_t strays;	      /* REJs that were counted, and cannot have been for us */
	bool alone;		      /* there was no QP */
	uint32_t longest_frame_bytes; /* if the peer itself drops requests with longer trailers */
	uint64_t rtt_ns;
};

enum rp_connection_outcome {
	RP_CONNECTION_NOT_TRIED,
	RP_CONNECTION_MADE,
	RP_CONNECTION_REJECTED,
	RP_CONNECTION_UNANSWERED,
};

/* Getting a QP by CM. */
struct rp_cm_evidence {
	enum rp_connection_outcome outcome; /* of the last that was tried */
	bool optional;			    /* we go on if nothing listens */
	uint16_t port, reason;
	uint32_t requests, connected, wanted_bytes;
	bool asked_to_wait, hung_up;
	bool by_rdmapkt;
	struct rp_offer offer;
	bool reported; /* it has said what it received */
	struct rp_arrivals arrivals;
};

enum rp_exchange_outcome {
	RP_EXCHANGE_FINE,
	RP_EXCHANGE_REFUSED,
	RP_EXCHANGE_UNANSWERED,
	RP_EXCHANGE_BROKEN,
	RP_EXCHANGE_GID_FAMILY,
};

/* perftest's TCP exchange. */
struct rp_exchange_evidence {
	enum rp_exchange_outcome outcome;
	const char *server; /* the program that should be listening */
	struct rp_gid host;
	uint16_t port;
	char detail[120];
	struct rp_gid peer_gid;
	bool connected;
	bool hung_up;	/* the server closed before we were done */
	bool unsettled; /* it did not answer our closing message */
};

/* Duplicate requests, whose ACKs carry the peer's PSN. */
struct rp_qp_evidence {
	uint32_t qpn;
	bool by_hand;
	uint32_t asked, answered;
	bool silent;		    /* the last time we asked */
	bool psn_doubtful;	    /* it answers, yet executes no request of ours */
	bool psn_is_old;	    /* and acknowledges ours without counting a message */
	bool psn_mismatch;	    /* and says that it expects another PSN */
	uint32_t our_psn, peer_psn; /* the next to send, and the next expected */
	uint32_t executed_bytes;    /* the largest payload that it has taken or sent */
	bool needs_key;		    /* even for an empty request, and we have none */
	uint64_t rtt_ns;

	/* Through verbs, a lost request ends the connection. */
	bool ended;		     /* and the peer did not take another */
	uint32_t lost_frame_bytes;   /* of that request, or of its response */
	uint32_t passed_frame_bytes; /* of the largest one before it */
	uint64_t nic_resends;	     /* that our NIC counted while no request seemed lost */
};

/* Frames that should each have been answered. diag leaves out those that a pattern explains. */
struct rp_stream_evidence {
	uint32_t frame_bytes;
	uint64_t sent, unanswered;
	uint64_t forward, reverse; /* of the unanswered, those whose direction is known */
	uint64_t rx_dropped, peer_rx_dropped; /* by the two ports, meanwhile */
	uint64_t cnps, ce_marks, pauses;      /* that came in meanwhile, or that the NIC counted */
};

/* Probes that were sent together, on one path. */
struct rp_order_evidence {
	struct rp_tries probes;
	uint32_t overtaken;
};

/* Raw frames that nobody answered at all, or not to the end. */
struct rp_raw_evidence {
	bool nobody;
	bool looks_like_roce; /* what we waited for, to a NIC */
	bool gone;
	uint64_t waited_ns;
	bool serving;		 /* we were the server */
	uint32_t vanished_frame; /* this size never came back ... */
	uint32_t fitting_frame;	 /* ... while this one did */
	uint64_t vanished_tries;
	uint32_t controls, controls_answered; /* small frames, sent afterwards */
	enum rp_direction direction;
};

enum rp_operation_outcome {
	RP_OPERATION_NOT_RUN,
	RP_OPERATION_DONE,
	RP_OPERATION_UNFINISHED,
	RP_OPERATION_TIMED_OUT,
	RP_OPERATION_REFUSED,
	RP_OPERATION_NOT_READY,
	RP_OPERATION_BAD_LENGTH,
};

struct rp_operation_evidence {
	enum rp_operation_outcome outcome;
	enum rp_verb verb;
	uint32_t bytes;
	uint32_t psn;
	uint8_t syndrome;
	uint32_t response_bytes;
	uint64_t completed; /* messages, before it ended */
	uint64_t packets, resends, rnr_naks;
	uint64_t gaps;	     /* in requests or responses, other than after an RNR NAK */
	uint64_t timeout_ns; /* as the user has it */
	uint32_t rkey;
	uint64_t addr;
	struct rp_maybe announced_rkey, announced_addr;
	bool has_no_key; /* neither the peer nor the user has given us one for a WRITE or READ */
};

/* Soft-RoCE takes an empty WRITE or READ with any key. A NIC may check the key all the same. */
static inline bool rp_refused_for_missing_key(const struct rp_operation_evidence *op)
{
	bool access_was_refused =
		op->outcome == RP_OPERATION_REFUSED && op->syndrome == RP_SYNDROME_REMOTE_ACCESS;
	bool is_empty_rdma = !op->bytes && op->verb != RP_VERB_SEND;

	return access_was_refused && is_empty_rdma && op->has_no_key;
}

struct rp_capture_summary;
struct rp_trace_evidence;

struct rp_evidence {
	struct rp_capture_summary
		*capture_summary; /* a capture, instead of probes; the rules mark its flows */
	struct rp_path path;
	uint8_t asked_dscp, asked_pcp; /* diag moves @path to class 0 if only that works */
	uint16_t asked_sport;
	uint32_t asked_flow_label;
	uint32_t pmtu;
	bool loopback;
	bool by_verbs;
	const char *stack_error; /* why verbs failed a request, if no frame was to blame */
	bool hosts_only;	 /* no frame was to be sent */
	bool interrupted;
	bool slows_for_cnps;
	bool loss_is_a_result;	  /* the run was meant to find the limit, so loss is a note */
	uint64_t provoked_causes; /* RP_CAUSE_BIT() of those that the run brings about on purpose */
	bool crafts_headers;   /* so the class in which frames arrive need not be that of @path */
	bool complete;	       /* every step was taken, so that finding nothing means "ok" */
	struct rp_end here;    /* this host, if a command that sends frames has looked at it */
	struct rp_rails rails; /* with hosts_only */
	char peer_netdev[RP_NETDEV_NAME_BYTES]; /* if the peer's address is one of this host's */
	struct rp_port_evidence port;
	struct rp_roce_rx_evidence roce_rx;
	struct rp_counters counters; /* what rose meanwhile */
	struct rp_heard heard;
	struct rp_neighbour_evidence neighbour;
	struct rp_duplicate_evidence duplicate;
	struct rp_ping_evidence ping;
	struct rp_control_evidence control;
	struct rp_qp1_evidence qp1;
	struct rp_cm_evidence cm;
	struct rp_exchange_evidence exchange;
	struct rp_qp_evidence qp;
	struct rp_experiment_evidence experiments;
	const struct rp_trace_evidence *trace; /* NULL if there was none */
	struct rp_order_evidence order;
	struct rp_stream_evidence stream;
	struct rp_raw_evidence raw;
	struct rp_operation_evidence operation;
};
