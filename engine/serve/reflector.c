#include "serve/reflector.h"

#include "wire/field.h"

#define STAMP_KIND_AT 3

void rp_reflector_summarise(struct rp_reflector *reflector)
{
	if (reflector->current && reflector->intervals && reflector->intervals->count)
		reflector->current->intervals_ns = rp_histogram_summary(reflector->intervals);
}

static void make_current(struct rp_reflector *reflector, struct rp_reflector_run *run)
{
	rp_reflector_summarise(reflector);
	if (reflector->intervals && reflector->intervals->count)
		rp_histogram_clear(reflector->intervals);
	reflector->current = run;
}

static struct rp_reflector_run *find_run(struct rp_reflector *reflector, uint32_t id)
{
	struct rp_reflector_run *run;

	RP_FOR_EACH(run, reflector->runs)
		if (run->id == id && id != RP_RUN_UNCOUNTED)
			return run;
	return NULL;
}

static struct rp_reflector_run *start_run(struct rp_reflector *reflector, uint32_t id)
{
	struct rp_reflector_run *run = &reflector->runs[reflector->run_count++ % RP_REFLECTOR_RUNS];

	*run = (struct rp_reflector_run){
		.id = id,
		.rx_dropped_before = reflector->rx_dropped,
	};
	return run;
}

static void count(struct rp_reflector_run *run, const struct rp_packet *pkt, uint32_t frame_bytes,
		  uint32_t sequence)
{
	run->frame_bytes = frame_bytes;
	run->payload_bytes = pkt->payload_bytes;
	rp_sequence_take(&run->frames, sequence);
}

static void send_tally(struct rp_reflector *reflector, const struct rp_packet *to, uint32_t id,
		       struct rp_burst *out)
{
	struct rp_raw_flow back = rp_raw_flow_back(to, &reflector->ep->path.src_mac);
	const struct rp_reflector_run *run = find_run(reflector, id);
	struct rp_tally tally = { .target = to->eth.src };
	uint8_t payload[RP_TALLY_BYTES];
	struct rp_packet reply;

	reflector->rx_dropped = rp_port_drops(reflector->ep->port).rx;
	if (run) {
		tally.received = run->frames.received;
		tally.reordered = run->frames.reordered;
		tally.duplicated = run->frames.duplicated;
		tally.rx_dropped = reflector->rx_dropped - run->rx_dropped_before;
		tally.span_ns = run->last_ns - run->first_ns;
	}
	rp_tally_write(payload, (struct rp_stamp){ .kind = RP_STAMP_TALLY, .run = id }, &tally);
	rp_raw_packet(&back, rp_headers_bytes(back.headers.headers) + RP_TALLY_BYTES, &reply);
	reply.payload = payload;
	rp_queue_append(reflector->ep->queue, out, &reply);
}

static bool answer_question(struct rp_reflector *reflector, const struct rp_packet *pkt,
			    struct rp_stamp stamp, struct rp_burst *out)
{
	struct rp_reflector_run *run = find_run(reflector, stamp.run);
	struct rp_tally theirs;

	/* Through a router, the MAC that the client knows is the gateway's. */
	if (!rp_tally_read(pkt, &theirs) ||
	    (!rp_mac_equal(&theirs.target, &reflector->ep->path.src_mac) &&
	     !rp_mac_equal(&pkt->eth.dst, &reflector->ep->path.src_mac)))
		return false;
	if (run)
		run->sent = rp_some(theirs.received);
	reflector->client_left |= stamp.kind == RP_STAMP_BYE;
	send_tally(reflector, pkt, stamp.run, out);
	return true;
}

static void echo(struct rp_reflector *reflector, struct rp_burst *in, unsigned int i,
		 const struct rp_packet *pkt, struct rp_burst *out)
{
	rp_raw_turn_round(rp_burst_frame(in, i), pkt);
	rp_burst_move(out, in, i);
	reflector->echoes++;
}

static void take_stamped(struct rp_reflector *reflector, struct rp_burst *in, unsigned int i,
			 const struct rp_packet *pkt, struct rp_stamp stamp, struct rp_burst *out)
{
	uint8_t *frame = rp_burst_frame(in, i);
	struct rp_reflector_run *run = reflector->current;

	if (stamp.run != RP_RUN_UNCOUNTED) {
		if (rp_unlikely(!run || run->id != stamp.run)) {
			run = find_run(reflector, stamp.run);
			make_current(reflector, run ? run : start_run(reflector, stamp.run));
			/* A router does not pass the client's call, so tell it that we count. */
			if (!run && stamp.kind == RP_STAMP_DATA)
				send_tally(reflector, pkt, RP_RUN_UNCOUNTED, out);
			run = reflector->current;
		}
		count(run, pkt, rp_burst_bytes(in, i), stamp.sequence);
		reflector->unclocked = true;
	}
	if (stamp.kind == RP_STAMP_PROBE) {
		frame[pkt->payload - frame + STAMP_KIND_AT] = RP_STAMP_ECHO;
		echo(reflector, in, i, pkt, out);
	}
}

static void take_stock(struct rp_reflector *reflector, struct rp_burst *in, unsigned int i,
		       const struct rp_packet *pkt, struct rp_burst *out)
{
	struct rp_reflector_run *run = &reflector->stock_run;
	uint32_t every = reflector->stock->reply_every;
	uint8_t *frame = rp_burst_frame(in, i);

	if (reflector->current != run)
		make_current(reflector, run);
	count(run, pkt, rp_burst_bytes(in, i), (uint32_t)run->frames.next);
	reflector->unclocked = true;
	if (!every || run->frames.received % every)
		return;
	/* Marked as an echo, it cannot start a rally with another reflector. */
	if (pkt->payload_bytes >= RP_STAMP_BYTES)
		rp_stamp_write(frame + (pkt->payload - frame),
			       (struct rp_stamp){ .kind = RP_STAMP_ECHO });
	echo(reflector, in, i, pkt, out);
}

bool rp_reflector_take(struct rp_reflector *reflector, struct rp_burst *in, unsigned int i,
		       const struct rp_packet *pkt, struct rp_burst *out)
{
	const struct rp_stock_service *stock = reflector->stock;
	bool to_us = rp_mac_equal(&pkt->eth.dst, &reflector->ep->path.src_mac);
	struct rp_stamp stamp;

	if (rp_mac_is_multicast(&pkt->eth.src))
		return false;
	if (!rp_stamp_read(pkt, &stamp)) {
		if (!to_us || !stock || !rp_raw_answers(&stock->flow, stock->frame_bytes, pkt))
			return false;
		take_stock(reflector, in, i, pkt, out);
	} else if (stamp.kind == RP_STAMP_ASK || stamp.kind == RP_STAMP_BYE) {
		return answer_question(reflector, pkt, stamp, out);
	} else if (to_us && (stamp.kind == RP_STAMP_DATA || stamp.kind == RP_STAMP_PROBE)) {
		take_stamped(reflector, in, i, pkt, stamp, out);
	} else {
		return false;
	}
	reflector->frames++;
	return true;
}

void rp_reflector_clock(struct rp_reflector *reflector, uint64_t now_ns)
{
	struct rp_reflector_run *run = reflector->current;

	reflector->last_heard_ns = now_ns;
	if (!reflector->unclocked)
		return;
	reflector->unclocked = false;
	if (!run->first_ns)
		run->first_ns = now_ns;
	else if (reflector->intervals)
		rp_histogram_add(reflector->intervals, now_ns - run->last_ns);
	run->last_ns = now_ns;
}
