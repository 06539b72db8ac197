/* What fabric has measured in a whole cluster, and where it has placed each fault. */
#pragma once

#include "evidence/task.h"

#define RP_CLUSTER_HOPS_MAX 7 /* routers between two NICs */
#define RP_RIVALS_MAX	    3
#define RP_SAMPLE_FLOWS	    64

enum rp_task_state {
	RP_TASK_WORKS,
	RP_TASK_IS_SPARE, /* another task on its host has all of its NICs */
	RP_TASK_NEVER_JOINED,
	RP_TASK_HUNG,
	RP_TASK_DIED,
	RP_TASK_NOT_NEEDED, /* a peer of --hosts */
};

/* Its index is the rank of its task. */
struct rp_cluster_host {
	struct rp_task_report
		report; /* of an absent task: at most the name that its launcher has */
	enum rp_task_state state;
	bool lacks_rdma;	   /* unlike most hosts, so its interfaces take no part */
	uint64_t longest_stall_ns; /* for which its task did not run */
};

struct rp_counts {
	uint64_t sent, lost;
};

struct rp_flow_counts {
	uint32_t sent, lost;
};

enum rp_write_state {
	RP_WRITE_NOT_TRIED,
	RP_WRITE_WORKS,
	RP_WRITE_FAILS, /* with every partner that was tried */
};

struct rp_cluster_nic {
	struct rp_nic is;
	uint32_t host, index_on_host;
	uint32_t twin;	 /* a NIC of another host with the same address; or RP_NO_INDEX */
	uint32_t rail;	 /* from 0; RP_NO_INDEX if it takes no part */
	uint32_t router; /* that its cable leads to; or RP_NO_INDEX */
	uint32_t qpn;
	char error[160]; /* why its task could not open it; or empty */

	struct rp_counts out, in; /* probes from it and to it, without those that do not count */
	uint64_t rtt_ns;	  /* the median over its peers of the shortest round trip; or 0 */

	/* The probes to it do not count in a round in which its task had no room for one. */
	uint32_t rounds, overrun_rounds;
	uint64_t unsent; /* probes that its own kernel refused */
	int send_error;	 /* the errno of the last of them */

	enum rp_write_state write_from, write_to;
	uint32_t write_partners;
	char write_error[160]; /* of the last WRITE from it that failed */
};

/* The probes from one NIC to another with one UDP source port. They all take one path. */
struct rp_cluster_flow {
	uint32_t from, to;
	uint16_t sport;		      /* 0: ICMP echoes */
	uint32_t rtt_ns;	      /* the shortest; or 0 */
	struct rp_flow_counts probes; /* at full size; with --hosts, CM requests */

	/* The rest is private to cluster/. */
	struct rp_flow_counts fresh; /* those of @probes that were sent to test a suspicion */
	struct rp_flow_counts small;
	struct rp_flow_counts dscp, ecn; /* that arrived, with those that were rewritten as lost */
	uint16_t largest_arrived;	 /* payload; 0 if there is none */
	uint8_t arrived_class;
	bool knows_length;
	uint8_t length;		/* in routers */
	uint8_t traces;		/* how often it was asked for */
	uint8_t full_size_hops; /* routers that a full-size frame has reached */
	bool trace_has_ended, is_traced_at_full_size, is_sprayed;
	bool was_traced_while_silent; /* so its frames still get as far as its last answer */
	uint8_t moved_hop;	      /* from 1: the first that has answered from another address */
	uint32_t hops[RP_CLUSTER_HOPS_MAX]; /* places in the table of addresses, from 1; or 0 */

	/* Only a watch uses these. */
	bool is_recent;	     /* it was made at the last rotation, or since */
	uint64_t first_turn; /* whose probes count */
	uint64_t end_turn;   /* the first after a fault that has stopped; or 0. Later losses do not
				count */
	uint64_t episode;    /* of the fault that has last explained its losses; or 0 */
};

struct rp_cluster_router {
	RP_LIST(struct rp_gid) addresses; /* sorted; none if it has never answered */
	uint32_t tier;			  /* 1 for a leaf */
	uint32_t nics;			  /* that are plugged into it */
};

/* One end of a link. It is unknown if it is neither a NIC nor a router. */
struct rp_link_end {
	uint32_t nic, router;  /* or RP_NO_INDEX */
	struct rp_gid address; /* zero if it is unknown */
	uint32_t hop;	       /* on a path that crosses the link; 0 is the sender */
};

/* One direction of one cable. */
struct rp_cluster_link {
	struct rp_link_end from, to;
	bool is_bundle; /* it stands for all links of a leaf, because frames are sprayed over them
			 */
	bool is_unseen; /* no trace has crossed it, so its far end is inferred */
	uint32_t flows;
	struct rp_counts probes;
};

enum rp_symptom {
	RP_LOSES_FRAMES,
	RP_LOSES_LARGE_FRAMES, /* all above a size */
	RP_CHANGES_DSCP,
	RP_CLEARS_ECN,
};

enum rp_site_kind {
	RP_AT_LINK, /* a NIC's own cable too */
	RP_AT_ROUTER,
	RP_AT_FLOWS, /* the routers' answers do not show what those flows share */
	RP_EVERYWHERE,
};

struct rp_site {
	enum rp_site_kind kind;
	uint32_t index; /* of the link or the router */
};

/* How a fault has behaved within the window of a watch. */
struct rp_fault_history {
	uint64_t first_ns, last_ns; /* the rounds in which it showed */
	uint64_t episode;  /* stays the same while the same flows are bad, whatever is blamed */
	bool is_confirmed; /* chance would not give it, even in weeks of watching */
	bool has_changed; /* it has just become worse, and its figures still include the time before
			   */
	bool has_eased;	  /* the latest probes fared clearly better */
	bool has_stopped; /* so clearly that its figures are only of the time before */
};

/* A cable that is bad in both directions has two of these. */
struct rp_cluster_fault {
	enum rp_symptom symptom;
	struct rp_site site;
	bool is_proven;

	/* Other sites that explain the same flows about as well. With any, it is not proven. */
	struct rp_site rivals[RP_RIVALS_MAX];
	unsigned int rival_count;

	/* Of the flows that cross no other fault. For a rewrite, "lost" counts the rewritten. */
	uint32_t flows, bad_flows;
	struct rp_counts probes;
	struct rp_counts fresh; /* those of them that were sent after it became a suspect */
	struct rp_counts small; /* small frames on the same flows */
	uint32_t sample[RP_SAMPLE_FLOWS]; /* bad flows, the worst first */
	unsigned int sample_count;

	uint32_t roce_mtu;     /* with RP_LOSES_LARGE_FRAMES: the largest that passes, or 0 */
	uint8_t arrived_class; /* with a rewrite */
	struct rp_fault_history history;
};

enum rp_router_naming {
	RP_NAMES_UNKNOWN,   /* no path has two routers that answer */
	RP_NAMES_PORTS,	    /* a router answers from the port by which the frame came in */
	RP_NAMES_ROUTERS,   /* from one address, so parallel links count as one */
	RP_NAMES_UNRELATED, /* from unrelated addresses, so a router may count as several */
};

struct rp_cluster_settings {
	bool from_one_host; /* --hosts: the probes are CM requests, and measure round trips */
	bool all_pairs;
	bool is_endless; /* monitor */
	bool names_dscp; /* the user has, so a change is a fault */
	uint8_t traffic_class;
	uint32_t probes_per_second; /* for each NIC */
	uint64_t seed;
	const char *names_file; /* of --names; NULL without one that can be read again */
};

struct rp_cluster {
	struct rp_cluster_settings settings;
	RP_LIST(struct rp_cluster_host) hosts;
	RP_LIST(struct rp_cluster_nic) nics; /* in the order of their hosts */
	RP_LIST(struct rp_cluster_flow) flows;
	RP_LIST(struct rp_cluster_router) routers;
	RP_LIST(struct rp_cluster_link) links;
	RP_LIST(struct rp_cluster_fault) faults;
	struct rp_hop_names names;

	uint32_t rails;
	uint64_t rail_reaches[RP_TASK_NICS_MAX]; /* bit b of item a: rail a reaches rail b */

	enum rp_router_naming naming;
	bool is_sprayed;
	uint32_t traced_flows;	     /* whose whole path is known */
	uint32_t thin_routers;	     /* that had so few flows that a link may have carried none */
	struct rp_counts background; /* the probes that cross no fault */

	uint64_t started_unix_ns, duration_ns;
	bool was_interrupted;
	bool lacked_memory;
};

void rp_cluster_free(struct rp_cluster *cluster);

/* Adds a host on which no task runs. False without memory. */
bool rp_cluster_add_listed_peer(struct rp_cluster *cluster, const char *name,
				const struct rp_gid *address);

/* Frames to a plain interface pass the host's firewall before they are counted. */
static inline bool rp_may_be_firewall(const struct rp_cluster *cluster,
				      const struct rp_cluster_link *link)
{
	return link->to.nic != RP_NO_INDEX && !cluster->nics.at[link->to.nic].is.device[0];
}

static inline void rp_counts_add(struct rp_counts *sum, struct rp_flow_counts more)
{
	sum->sent += more.sent;
	sum->lost += more.lost;
}
