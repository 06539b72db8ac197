#include "serve/reflector.h"

#include "port/queue.h"
#include "serve/echo.h"
#include "wire/field.h"

static void summarise_intervals(struct rp_reflector *reflector)
{
	if (reflector->current && reflector->intervals && reflector->intervals->count)
		reflector->current->intervals_ns = rp_histogram_summary(reflector->intervals);
}

static _Atomic uint64_t *last_drop_count(struct rp_reflector *reflector)
{
	return reflector->first ? &reflector->first->rx_dropped : &reflector->rx_dropped;
}

static void count_drops(struct rp_reflector *reflector, struct rp_reflector_run *run)
{
	uint64_t dropped = rp_port_drops(reflector->via->iface->port).rx;

	*last_drop_count(reflector) = dropped;
	if (run)
		run->rx_dropped = dropped - run->rx_dropped_before;
}

void rp_reflector_summarise(struct rp_reflector *reflector)
{
	summarise_intervals(reflector);
	count_drops(reflector, reflector->current);
}

static void clear_intervals(struct rp_reflector *reflector)
{
	if (reflector->intervals && reflector->intervals->count)
		rp_histogram_clear(reflector->intervals);
}

void rp_reflector_restart_perftest(struct rp_reflector *reflector)
{
	if (reflector->current == &reflector->perftest_run)
		clear_intervals(reflector);
	reflector->perftest_run =
		(struct rp_reflector_run){ .rx_dropped_before = *last_drop_count(reflector) };
}

static void make_current(struct rp_reflector *reflector, struct rp_reflector_run *run)
{
	if (reflector->unclocked)
		rp_reflector_clock(reflector, rp_now());
	summarise_intervals(reflector);
	clear_intervals(reflector);
	reflector->current = run;
	reflector->expected.frame_bytes = 0;
}

/* The latest come first: they are the ones still running. */
static struct rp_reflector_run *find_run(struct rp_reflector *reflector, uint32_t id)
{
	for (uint64_t age = 1; age <= rp_min(reflector->run_count, RP_REFLECTOR_RUNS); age++) {
		struct rp_reflector_run *run =
			&reflector->runs[(reflector->run_count - age) % RP_REFLECTOR_RUNS];

		if (run->id == id)
			return run;
	}
	return NULL;
}

static struct rp_reflector_run *start_run(struct rp_reflector *reflector, uint32_t id)
{
	struct rp_reflector_run *run = &reflector->runs[reflector->run_count++ % RP_REFLECTOR_RUNS];

	if (run == reflector->current)
		reflector->expected.frame_bytes = 0;
	*run = (struct rp_reflector_run){ .id = id,
					  .rx_dropped_before = *last_drop_count(reflector) };
	return run;
}

/* Returns false for a duplicate. */
static bool count(struct rp_reflector_run *run, const struct rp_packet *pkt, uint32_t frame_bytes,
		  uint32_t sequence)
{
	run->frame_bytes = frame_bytes;
	run->payload_bytes = pkt->payload_bytes;
	return rp_sequence_take(&run->frames, sequence);
}

static void send_tally(struct rp_reflector *reflector, const struct rp_packet *to,
		       struct rp_stamp question, struct rp_burst *out)
{
	struct rp_raw_headers back = rp_raw_headers_back(to, &reflector->flow.headers.eth.src);
	struct rp_reflector_run *run = find_run(reflector, question.run);
	struct rp_tally tally = { .target = to->eth.src };
	uint8_t payload[RP_TALLY_BYTES];
	struct rp_packet reply;

	count_drops(reflector, run);
	if (run) {
		tally.received = run->frames.received;
		tally.reordered = run->frames.reordered;
		tally.duplicated = run->frames.duplicated;
		tally.rx_dropped = run->rx_dropped;
		tally.echoed = run->echoed;
	}
	question.kind = RP_STAMP_TALLY;
	rp_tally_write(payload, question, &tally);
	rp_raw_packet(&back, rp_headers_bytes(back.headers.headers) + RP_TALLY_BYTES, &reply);
	reply.payload = payload;
	rp_queue_append(reflector->via->queue, out, &reply);
}

static bool answer_question(struct rp_reflector *reflector, const struct rp_packet *pkt,
			    struct rp_stamp stamp, struct rp_burst *out)
{
	struct rp_reflector_run *run = find_run(reflector, stamp.run);
	struct rp_packet as_meant = *pkt;
	struct rp_tally theirs;

	if (!rp_tally_read(pkt, &theirs))
		return false;
	if (rp_mac_equal(&pkt->eth.dst, &RP_MAC_BROADCAST))
		as_meant.eth.dst = theirs.target;
	if (!rp_raw_is_for(&reflector->flow, &as_meant))
		return false;
	/* The client has sent frames, and none of them has arrived. */
	if (!run && stamp.run != RP_RUN_UNCOUNTED && theirs.received) {
		run = start_run(reflector, stamp.run);
		run->frame_bytes = theirs.frame_bytes;
	}
	if (run) {
		run->sent = rp_some(theirs.received);
		run->sending_ns = theirs.elapsed_ns;
	}
	if (stamp.kind == RP_STAMP_BYE)
		reflector->client_left = true;
	send_tally(reflector, pkt, stamp, out);
	return true;
}

static void switch_run(struct rp_reflector *reflector, const struct rp_packet *pkt,
		       struct rp_stamp stamp, struct rp_burst *out)
{
	struct rp_reflector_run *run = find_run(reflector, stamp.run);

	if (run) {
		make_current(reflector, run);
		return;
	}
	make_current(reflector, start_run(reflector, stamp.run));
	/* A router does not pass the client's broadcast, so tell it that we count. */
	if (stamp.kind == RP_STAMP_DATA) {
		stamp.sequence = UINT32_MAX;
		send_tally(reflector, pkt, stamp, out);
	}
}

/* Its frames alternate with the probes, and must not end their run or count as their intervals. */
static void take_background(struct rp_reflector *reflector, const struct rp_packet *pkt,
			    uint32_t frame_bytes, struct rp_stamp stamp)
{
	if (!reflector->background || reflector->background->id != stamp.run)
		reflector->background = find_run(reflector, stamp.run);
	if (!reflector->background)
		reflector->background = start_run(reflector, stamp.run);
	count(reflector->background, pkt, frame_bytes, stamp.sequence);
}

static void take_stamped(struct rp_reflector *reflector, struct rp_burst *in, unsigned int i,
			 const struct rp_packet *pkt, struct rp_stamp stamp, struct rp_burst *out)
{
	bool probe = stamp.kind == RP_STAMP_PROBE;

	if (rp_unlikely(stamp.run & RP_RUN_BACKGROUND)) {
		take_background(reflector, pkt, rp_burst_bytes(in, i), stamp);
		return;
	}
	if (stamp.run != RP_RUN_UNCOUNTED) {
		bool is_new;

		if (rp_unlikely(!reflector->current || reflector->current->id != stamp.run))
			switch_run(reflector, pkt, stamp, out);
		reflector->unclocked = true;
		is_new = count(reflector->current, pkt, rp_burst_bytes(in, i), stamp.sequence);
		if (is_new && probe)
			reflector->current->echoed++;
	}
	if (probe)
		rp_echo_probe(reflector, in, i, pkt, out);
}

static bool take_perftest_frame(struct rp_reflector *reflector, struct rp_burst *in, unsigned int i,
				const struct rp_packet *pkt, struct rp_burst *out)
{
	const struct rp_perftest_service *perftest = &reflector->perftest;
	struct rp_reflector_run *run = &reflector->perftest_run;
	uint8_t *frame = rp_burst_frame(in, i);

	if (!perftest->enabled || (!perftest->swaps_macs_only &&
				   !rp_raw_answers(&reflector->flow, perftest->frame_bytes, pkt)))
		return false;
	if (reflector->current != run)
		make_current(reflector, run);
	reflector->unclocked = true;
	count(run, pkt, rp_burst_bytes(in, i), (uint32_t)run->frames.next);
	if (!perftest->reply_every || run->frames.received % perftest->reply_every)
		return true;
	if (!perftest->swaps_macs_only) {
		/* Marked as an echo, it cannot bounce for ever between two reflectors. */
		if (pkt->payload_bytes >= RP_STAMP_BYTES)
			rp_stamp_write(frame + (pkt->payload - frame),
				       (struct rp_stamp){ .kind = RP_STAMP_ECHO });
		rp_raw_swap_ip(frame, pkt);
	}
	run->echoed++;
	rp_echo_frame(reflector, in, i, pkt, out);
	return true;
}

bool rp_reflector_take(struct rp_reflector *reflector, struct rp_burst *in, unsigned int i,
		       const struct rp_packet *pkt, struct rp_burst *out)
{
	bool for_us = rp_raw_is_for(&reflector->flow, pkt);
	struct rp_stamp stamp;

	if (!rp_packet_has(pkt, RP_ETHERTYPE) || rp_mac_is_multicast(&pkt->eth.src))
		return false;
	if (!rp_stamp_read(pkt, &stamp)) {
		if (!for_us || !take_perftest_frame(reflector, in, i, pkt, out))
			return false;
	} else if (for_us && (stamp.kind == RP_STAMP_DATA || stamp.kind == RP_STAMP_PROBE)) {
		take_stamped(reflector, in, i, pkt, stamp, out);
	} else if (stamp.kind == RP_STAMP_ASK || stamp.kind == RP_STAMP_BYE) {
		return answer_question(reflector, pkt, stamp, out);
	} else {
		return false;
	}
	reflector->frames++;
	return true;
}

void rp_reflector_clock(struct rp_reflector *reflector, uint64_t now_ns)
{
	struct rp_reflector_run *run = reflector->current;

	reflector->last_received_ns = now_ns;
	if (!reflector->unclocked)
		return;
	reflector->unclocked = false;
	if (!run->first_ns) {
		run->first_ns = now_ns;
		run->frames_at_first = run->frames.received;
	} else if (reflector->intervals) {
		rp_histogram_add(reflector->intervals, now_ns - run->last_ns);
	}
	run->last_ns = now_ns;
}
