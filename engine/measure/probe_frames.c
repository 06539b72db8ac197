#include "measure/probe_frames.h"

#include "wire/psn.h"

static enum rp_frame_role raw_role(const struct rp_raw_client *client, const struct rp_packet *pkt,
				   uint32_t *sequence)
{
	struct rp_stamp stamp;

	if (!rp_stamp_read(pkt, &stamp)) {
		if (client->peer_counts || !rp_raw_is_for(&client->flow, pkt))
			return RP_ROLE_FOREIGN;
		if (rp_raw_answers(&client->flow, client->frame.bytes, pkt))
			return RP_ROLE_PLAIN_ANSWER;
		return RP_ROLE_FOREIGN;
	}
	*sequence = stamp.sequence;
	if (stamp.run == client->run && stamp.kind == RP_STAMP_PROBE)
		return RP_ROLE_PROBE;
	if (stamp.run == client->run && stamp.kind == RP_STAMP_ECHO)
		return RP_ROLE_ANSWER;
	return RP_ROLE_OURS;
}

static bool begins_a_message(const struct rp_qp *qp, const struct rp_packet *pkt)
{
	const struct rp_opcode *opcode = &rp_opcodes[pkt->bth.opcode];

	return pkt->bth.dqpn == qp->remote_qpn && rp_gid_equal(&pkt->ip.src, &qp->path.sgid) &&
	       rp_opcode_is_request(opcode) && (opcode->place & RP_FIRST);
}

static bool may_end_a_message(const struct rp_requester *rq, const struct rp_packet *pkt)
{
	const struct rp_opcode *opcode = &rp_opcodes[pkt->bth.opcode];

	if (pkt->bth.dqpn != rq->qp.local_qpn || !rp_gid_equal(&pkt->ip.dst, &rq->qp.path.sgid))
		return false;
	if (rq->work.verb == RP_VERB_READ)
		return opcode->verb == RP_VERB_READ_RESPONSE && (opcode->place & RP_LAST);
	return pkt->bth.opcode == RP_ACK && rp_syndrome_answer(pkt->aeth.syndrome) == RP_ANSWER_ACK;
}

static enum rp_frame_role roce_role(const struct rp_requester *rq, const struct rp_packet *pkt,
				    uint32_t *sequence)
{
	const struct rp_gid *peer = &rq->qp.path.dgid;

	if (!rp_packet_has(pkt, RP_BTH))
		return RP_ROLE_FOREIGN;
	*sequence = pkt->bth.psn;
	if (rp_gid_equal(&pkt->ip.dst, peer))
		return begins_a_message(&rq->qp, pkt) ? RP_ROLE_PROBE : RP_ROLE_OURS;
	if (rp_gid_equal(&pkt->ip.src, peer))
		return may_end_a_message(rq, pkt) ? RP_ROLE_ANSWER : RP_ROLE_OURS;
	return RP_ROLE_FOREIGN;
}

enum rp_frame_role rp_probe_frames_role(const struct rp_probe_frames *frames,
					const struct rp_packet *pkt, uint32_t *sequence)
{
	if (frames->raw)
		return raw_role(frames->raw, pkt, sequence);
	return roce_role(frames->requester, pkt, sequence);
}

/* The probe of the frame that is @age frames before the end of all @begun, if it is at @place. */
static struct rp_maybe probe_at(uint64_t begun, uint32_t frames_each, uint32_t age, uint32_t place)
{
	uint64_t frames = begun * frames_each;

	if (!age || age > frames || (frames - age) % frames_each != place)
		return (struct rp_maybe){ 0 };
	return rp_some((frames - age) / frames_each);
}

struct rp_maybe rp_probe_frames_number(const struct rp_probe_frames *frames,
				       enum rp_frame_role role, uint32_t sequence, uint64_t begun)
{
	const struct rp_requester *rq = frames->requester;
	uint32_t each, age;

	if (frames->raw) {
		each = frames->reply_every;
		age = (uint32_t)(begun * each - sequence);
		return probe_at(begun, each, age, each - 1);
	}
	each = rq->message_packets;
	age = rp_psn_distance(sequence, rp_psn_add(rq->qp.psn, begun * each));
	if (role == RP_ROLE_PROBE)
		return probe_at(begun, each, age, 0);
	return probe_at(begun, each, age, each - 1);
}
