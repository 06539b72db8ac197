/* Both roles of the CM against any messages. Each is a byte of time and twists, and then a MAD. */
#include "rc/cm.h"
#include "fuzz.h"
#include "wire/nvme.h"
#include "wire/offer.h"

#define SENT_AT_ONCE_MAX 4
#define TRIES_MAX	 80 /* with those that an MRA adds */

static const struct rp_path path = { .sgid = RP_GID_IPV4(192, 0, 2, 1),
				     .dgid = RP_GID_IPV4(192, 0, 2, 2) };

/* What it says must be readable, and it must fall silent until time passes. */
static void let_speak(struct rp_cm *cm, uint64_t now_ns)
{
	struct rp_cm_message out, again;
	uint8_t mad[RP_MAD_BYTES];
	struct rp_packet pkt;

	for (int sent = 0; rp_cm_next(cm, now_ns, &out); sent++) {
		rp_cm_packet(&path, &out, mad, &pkt);
		require(sent < SENT_AT_ONCE_MAX && rp_cm_read(&pkt, &again) &&
			again.kind == out.kind);
	}
}

static void take(struct rp_cm *caller, struct rp_cm *callee, const struct rp_cm_message *message,
		 uint64_t now_ns)
{
	struct rp_cm_message answer = rp_cm_answer(message, RP_CM_REP);
	struct rp_nvme_request nvme;
	struct rp_offer offer;

	rp_nvme_request_read(message, &nvme);
	require(rp_nvme_status_name(rp_nvme_reject_status(message))[0]);
	rp_offer_read(message->private_data, RP_CM_PRIVATE_BYTES, &offer);
	if (message->kind == RP_CM_REQ && callee->state == RP_CM_IDLE)
		rp_cm_accept(callee, message, &answer);
	else if (!rp_cm_receive(caller, message, now_ns) &&
		 !rp_cm_receive(callee, message, now_ns) && rp_cm_turn_away(message, &answer))
		require(answer.kind == RP_CM_REJ || answer.kind == RP_CM_DREP);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct rp_cm_message request = rp_cm_request(&path, 7174, 1024), message;
	struct rp_cm ends[2] = { 0 };
	uint8_t mad[RP_MAD_BYTES];
	struct rp_packet pkt;
	uint64_t now_ns = 0;

	rp_cm_connect(&ends[0], &request);
	rp_cm_packet(&path, &request, mad, &pkt);
	for (; size > RP_MAD_BYTES; data += 1 + RP_MAD_BYTES, size -= 1 + RP_MAD_BYTES) {
		now_ns += (data[0] & 0x3f) * (100 * RP_MS);
		pkt.payload = data + 1;
		if (rp_cm_read(&pkt, &message))
			take(&ends[0], &ends[1], &message, now_ns);
		for (int i = 0; i < 2; i++) {
			if (data[0] & 0x40 << i)
				rp_cm_close(&ends[i]);
			let_speak(&ends[i], now_ns);
		}
	}
	/* No message can make it wait for ever. */
	for (int i = 0; i < 2; i++) {
		for (int tries = 0; tries < TRIES_MAX && rp_cm_is_waiting(&ends[i]); tries++)
			let_speak(&ends[i], now_ns += RP_SECOND);
		require(!rp_cm_is_waiting(&ends[i]));
	}
	return 0;
}
