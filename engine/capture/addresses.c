#include "capture/addresses.h"

#include <net/if_arp.h>
#include <stdlib.h>

#include "capture/directory.h"
#include "wire/neighbour.h"

#define ADDRESSES_MAX (1 << 15)
#define CONTESTED_MAX 256 /* the rules search these for each flow that fails */

#define COPY_NS	      (10 * RP_MS) /* a request that comes again this soon was captured twice */
#define ANSWERS_NS    RP_SECOND	   /* Linux delays a proxy's answer by up to 0.8 s */
#define TURNS_NS      (120 * RP_SECOND) /* a host asks again about every 30 to 60 s */
#define FIGHT_NS      (10 * RP_SECOND)
#define FIGHT_CHANGES 2
#define ASKERS_KEPT   4

/* The latest answer to one asker, and the last one before it that gave another MAC. */
struct answers {
	struct rp_claim latest, other;
	uint64_t latest_ns, other_ns;
	struct rp_mac asker_mac;
	bool was_asked_again;
};

/* The latest check whether the address is free, and the answer of its owner. */
struct check {
	struct rp_mac by;
	uint64_t time_ns;
	struct rp_claim objection;
};

struct rp_address_state {
	struct rp_address address;
	struct rp_address_state *same_hash;
	bool is_contested, is_roce_end;
	struct answers answers[ASKERS_KEPT], announcements;
	struct check check;
	unsigned int changes_in_a_row; /* back to the MAC that was announced before */
};

static uint32_t segment_of(const struct rp_frame *frame)
{
	uint32_t segment = frame->record.interface * RP_VLAN_IDS;

	if (rp_packet_has(&frame->pkt, RP_VLAN))
		segment += frame->pkt.vlan.id;
	return segment;
}

void rp_flow_take_macs(struct rp_flow *flow, const struct rp_frame *frame)
{
	const struct rp_packet *pkt = &frame->pkt;
	struct rp_flow_macs *macs = &flow->macs;

	if (!rp_packet_has(pkt, RP_MACS))
		return;
	if (macs->since_frame && rp_mac_equal(&macs->dst, &pkt->eth.dst) &&
	    rp_mac_equal(&macs->src, &pkt->eth.src))
		return;
	/* The loopback interface has such frames, and so has a file converted from a cooked one. */
	if (rp_mac_is_zero(&pkt->eth.src) && rp_mac_is_zero(&pkt->eth.dst))
		return;
	if (macs->since_frame && !rp_mac_equal(&macs->src, &pkt->eth.src) &&
	    macs->src_changes < UINT8_MAX)
		macs->src_changes++;
	if (!macs->since_frame || !rp_mac_equal(&macs->dst, &pkt->eth.dst))
		macs->since_frame = frame->number;
	macs->src = pkt->eth.src;
	macs->dst = pkt->eth.dst;
	macs->segment = segment_of(frame);
}

/* The link that leads to that address, or the one at the end of its chain. */
static struct rp_address_state **find(struct rp_addresses *addresses, const struct rp_gid *ip)
{
	uint64_t hash = rp_directory_hash_gid(addresses->seed, ip);
	struct rp_address_state **link = &addresses->buckets[hash % RP_ADDRESS_BUCKETS];

	while (*link && !rp_gid_equal(&(*link)->address.ip, ip))
		link = &(*link)->same_hash;
	return link;
}

/* NULL if the table is full, or without memory. */
static struct rp_address_state *find_or_add(struct rp_addresses *addresses, const struct rp_gid *ip)
{
	struct rp_address_state **link = find(addresses, ip);
	struct rp_address_state *s = *link;

	if (s || addresses->count == ADDRESSES_MAX)
		return s;
	s = calloc(1, sizeof(*s));
	if (!s)
		return NULL;
	s->address.ip = *ip;
	if (addresses->last)
		addresses->last->next = &s->address;
	else
		addresses->summary->addresses = &s->address;
	addresses->last = &s->address;
	addresses->count++;
	*link = s;
	return s;
}

static void take_question(struct rp_address_state *s, const struct rp_neighbour_message *message,
			  const struct rp_frame *frame)
{
	struct rp_questions *questions = &s->address.unanswered;
	uint64_t now = frame->record.time_ns;
	struct answers *answers;

	RP_FOR_EACH(answers, s->answers)
		if (rp_gid_equal(&message->sender.ip, &answers->latest.told) &&
		    rp_since(answers->latest_ns, now) >= COPY_NS)
			answers->was_asked_again = true;
	if (questions->count && rp_since(questions->last_ns, now) < COPY_NS)
		return;
	if (!questions->count) {
		questions->first_frame = frame->number;
		questions->first_ns = now;
	}
	questions->count++;
	questions->last_frame = frame->number;
	questions->last_ns = now;
	questions->asker = message->sender.ip;
	questions->asker_mac = message->sender.mac;
}

/* The slot of that MAC, or else the oldest. */
static struct rp_claim *slot_for(struct rp_address *address, const struct rp_claim *claim)
{
	struct rp_claim *oldest = address->claims, *slot;

	RP_FOR_EACH(slot, address->claims) {
		if (rp_mac_equal(&slot->mac, &claim->mac) && slot->segment == claim->segment)
			return slot;
		if (slot->frame < oldest->frame)
			oldest = slot;
	}
	return oldest;
}

static void add_claim(struct rp_addresses *addresses, struct rp_address_state *s,
		      const struct rp_claim *claim)
{
	struct rp_address *address = &s->address;

	*slot_for(address, claim) = *claim;
	if (!address->claims[1].frame || s->is_contested ||
	    addresses->contested_count == CONTESTED_MAX)
		return;
	s->is_contested = true;
	address->next_contested = addresses->summary->contested_addresses;
	addresses->summary->contested_addresses = address;
	addresses->contested_count++;
}

/* A bond that balances by ARP gives each asker another MAC, and two VLANs may share an address. */
static struct answers *answers_to(struct rp_address_state *s, const struct rp_claim *claim,
				  const struct rp_mac *asker_mac)
{
	struct answers *oldest = s->answers, *answers;

	RP_FOR_EACH(answers, s->answers) {
		if (answers->latest.frame && answers->latest.segment == claim->segment &&
		    rp_gid_equal(&answers->latest.told, &claim->told) &&
		    rp_mac_equal(&answers->asker_mac, asker_mac))
			return answers;
		if (answers->latest.frame < oldest->latest.frame)
			oldest = answers;
	}
	*oldest = (struct answers){ .asker_mac = *asker_mac };
	return oldest;
}

static bool gives_another_mac(const struct answers *answers, const struct rp_claim *claim)
{
	return answers->latest.frame && answers->latest.segment == claim->segment &&
	       !rp_mac_equal(&answers->latest.mac, &claim->mac);
}

static bool takes_turns(const struct answers *answers, const struct rp_claim *claim, uint64_t now,
			uint64_t within_ns)
{
	return gives_another_mac(answers, claim) && answers->other.frame &&
	       rp_mac_equal(&answers->other.mac, &claim->mac) &&
	       rp_since(answers->other_ns, now) < within_ns;
}

static void set_rivals(struct rp_address *address, const struct rp_claim *first,
		       const struct rp_claim *second, enum rp_rivalry rivalry)
{
	if (rp_address_is_duplicate(address))
		return;
	address->rivals[0] = *first;
	address->rivals[1] = *second;
	address->rivalry = rivalry;
}

static void remember(struct answers *answers, const struct rp_claim *claim, uint64_t now)
{
	if (gives_another_mac(answers, claim)) {
		answers->other = answers->latest;
		answers->other_ns = answers->latest_ns;
	}
	answers->latest = *claim;
	answers->latest_ns = now;
	answers->was_asked_again = false;
}

static void take_answer(struct rp_address_state *s, const struct rp_claim *claim,
			const struct rp_mac *asker_mac, uint64_t now)
{
	struct answers *answers = answers_to(s, claim, asker_mac);

	if (gives_another_mac(answers, claim) && !answers->was_asked_again &&
	    rp_since(answers->latest_ns, now) < ANSWERS_NS)
		set_rivals(&s->address, &answers->latest, claim, RP_RIVALS_ANSWER_TOGETHER);
	else if (takes_turns(answers, claim, now, TURNS_NS))
		set_rivals(&s->address, &answers->latest, claim, RP_RIVALS_TAKE_TURNS);
	remember(answers, claim, now);
}

/* After a failover, the new owner announces itself. Two owners do so again and again. */
static void take_announcement(struct rp_address_state *s, const struct rp_claim *claim,
			      uint64_t now)
{
	struct answers *answers;

	if (takes_turns(&s->announcements, claim, now, FIGHT_NS))
		s->changes_in_a_row++;
	else if (gives_another_mac(&s->announcements, claim))
		s->changes_in_a_row = 0;
	if (s->changes_in_a_row >= FIGHT_CHANGES)
		set_rivals(&s->address, &s->announcements.latest, claim, RP_RIVALS_TAKE_TURNS);
	remember(&s->announcements, claim, now);
	RP_FOR_EACH(answers, s->answers)
		if (gives_another_mac(answers, claim))
			*answers = (struct answers){ 0 };
}

/* A host that hears an objection must not use the address (RFC 5227, RFC 4862). */
static void compare_with_check(struct rp_address_state *s, const struct rp_claim *claim,
			       uint64_t now)
{
	struct check *check = &s->check;
	uint64_t age_ns = rp_since(check->time_ns, now);

	if (rp_mac_is_zero(&check->by))
		return;
	if (!rp_mac_equal(&claim->mac, &check->by)) {
		if (age_ns < ANSWERS_NS && !check->objection.frame)
			check->objection = *claim;
		return;
	}
	if (check->objection.frame && age_ns < TURNS_NS &&
	    rp_segments_may_be_one(check->objection.segment, claim->segment))
		set_rivals(&s->address, &check->objection, claim, RP_RIVAL_IGNORES_OWNER);
}

/* An ARP probe, or duplicate address detection. Neither names a sender address. */
static bool read_check(const struct rp_packet *pkt, struct rp_neighbour *check)
{
	if (rp_packet_has(pkt, RP_ARP)) {
		*check = (struct rp_neighbour){ pkt->arp.target_ip, pkt->arp.sender_mac };
		return pkt->arp.op == ARPOP_REQUEST &&
		       rp_gid_equal(&pkt->arp.sender_ip, &RP_GID_IPV4(0, 0, 0, 0));
	}
	if (!rp_packet_has(pkt, RP_ND) || !rp_packet_has(pkt, RP_MACS))
		return false;
	*check = (struct rp_neighbour){ pkt->nd.target, pkt->eth.src };
	return pkt->icmp.type == RP_ICMPV6_SOLICIT && rp_gid_is_zero(&pkt->ip.src);
}

static void take_check(struct rp_addresses *addresses, const struct rp_frame *frame)
{
	struct rp_neighbour check;
	struct rp_address_state *s;

	if (!read_check(&frame->pkt, &check))
		return;
	s = find_or_add(addresses, &check.ip);
	if (s)
		s->check = (struct check){ .by = check.mac, .time_ns = frame->record.time_ns };
}

static void take_sender(struct rp_addresses *addresses, const struct rp_neighbour_message *message,
			const struct rp_frame *frame)
{
	struct rp_address_state *s = find_or_add(addresses, &message->sender.ip);
	struct rp_claim claim = {
		.mac = message->sender.mac,
		.segment = segment_of(frame),
		.told = message->target.ip,
		.frame = frame->number,
	};

	if (!s)
		return;
	s->address.unanswered.count = 0;
	if (rp_mac_is_zero(&claim.mac))
		return;
	add_claim(addresses, s, &claim);
	compare_with_check(s, &claim, frame->record.time_ns);
	if (message->kind == RP_NEIGHBOUR_ANNOUNCEMENT)
		take_announcement(s, &claim, frame->record.time_ns);
	else if (message->kind == RP_NEIGHBOUR_ANSWER && !message->may_be_shared)
		take_answer(s, &claim, &message->target.mac, frame->record.time_ns);
}

void rp_addresses_take(struct rp_addresses *addresses, const struct rp_frame *frame)
{
	struct rp_neighbour_message message;
	struct rp_address_state *target;

	if (frame->kind != RP_FRAME_OTHER)
		return;
	if (!rp_neighbour_read(&frame->pkt, &message)) {
		take_check(addresses, frame);
		return;
	}
	take_sender(addresses, &message, frame);
	if (message.kind != RP_NEIGHBOUR_QUESTION)
		return;
	target = find_or_add(addresses, &message.target.ip);
	if (target)
		take_question(target, &message, frame);
}

static const struct rp_address *mark_roce_end(struct rp_addresses *addresses,
					      const struct rp_gid *ip)
{
	struct rp_address_state *s = *find(addresses, ip);

	if (!s)
		return NULL;
	s->address.concerns_roce = true;
	s->is_roce_end = true;
	return &s->address;
}

/* A requester that sends more after all was answered has received those answers. */
static void confirm_mac_of_answers(const struct rp_flow *flow)
{
	const struct rp_requests *requests = &flow->requests;
	const struct rp_trouble *trouble = flow->trouble;

	if (!flow->partner || requests->flights < 2 || trouble->stall.ignored_answers)
		return;
	if (requests->answer_frame > flow->partner->hosts->working_mac_frame)
		rp_flow_confirm_mac(flow->partner, requests->answer_frame);
}

void rp_addresses_finish(struct rp_addresses *addresses)
{
	RP_EACH_FLOW(flow, addresses->summary)
		confirm_mac_of_answers(flow);
	if (!addresses->count)
		return;
	RP_EACH_FLOW(flow, addresses->summary) {
		struct rp_hosts *hosts = flow->hosts;

		hosts->dst_address = mark_roce_end(addresses, &hosts->dst);
		hosts->back->dst_address = mark_roce_end(addresses, &hosts->src);
	}
	RP_EACH_ADDRESS(address, addresses->summary) {
		const struct rp_address_state *asker = *find(addresses, &address->unanswered.asker);

		if (asker && asker->is_roce_end)
			address->concerns_roce = true;
	}
}

void rp_addresses_free(struct rp_addresses *addresses)
{
	for (struct rp_address *address = addresses->summary->addresses, *next; address;
	     address = next) {
		next = address->next;
		free(address);
	}
}
