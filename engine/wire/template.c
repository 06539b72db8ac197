#include "wire/template.h"

#include <stdatomic.h>

#include "base/random.h"
#include "wire/build.h"
#include "wire/icrc.h"
#include "wire/same_headers.h"

/* Measures what each bit of the sequence word does to the ICRC, and sums those up per byte. */
static void tabulate_icrc(struct rp_template *tpl, const struct rp_packet *pkt)
{
	uint8_t *word = tpl->frame + tpl->sequence_at;

	for (unsigned int bit = 0; bit < 32; bit++) {
		uint32_t *table = tpl->icrc_change[bit / 8], step = 1u << bit % 8, change;

		rp_store_be(word, 4, 1u << bit);
		change = rp_icrc_compute(tpl->frame, pkt) ^ tpl->icrc;
		table[0] = 0;
		for (uint32_t lower = 0; lower < step; lower++)
			table[step + lower] = table[lower] ^ change;
	}
	rp_store_be(word, 4, 0);
}

void rp_template_build(struct rp_template *tpl, const struct rp_packet *pkt)
{
	static atomic_uint last_id;
	uint8_t payload[RP_FRAME_MAX_BYTES];
	struct rp_packet built = *pkt;

	rp_random_fill(0, payload, pkt->payload_bytes);
	built.payload = payload;
	built.bth.psn = built.bth.ackreq = 0;
	tpl->id = ++last_id;
	tpl->bytes = rp_frame_build(&built, tpl->frame, sizeof(tpl->frame));
	if (!rp_packet_has(&built, RP_BTH))
		return;
	tpl->sequence_at = built.bth_at + RP_BTH_SEQUENCE_AT;
	tpl->icrc_at = built.icrc_at;
	tpl->icrc = rp_load_le32(tpl->frame + built.icrc_at);
	tabulate_icrc(tpl, &built);
}
