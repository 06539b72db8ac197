/* Seeded properties of the builder, the parser and the templates. */
#include <stdlib.h>

#include "base/random.h"
#include "unit.h"
#include "wire/aeth.h"
#include "wire/build.h"
#include "wire/field.h"
#include "wire/icrc.h"
#include "wire/neighbour.h"
#include "wire/parse.h"
#include "wire/template.h"

#define B RP_BIT

static const uint32_t stacks[] = {
	B(RP_IPV4) | B(RP_UDP) | B(RP_BTH),
	B(RP_IPV6) | B(RP_UDP) | B(RP_BTH),
	B(RP_GRH) | B(RP_BTH),
	B(RP_IPV4) | B(RP_ICMP),
	B(RP_IPV6) | B(RP_TCP),
	B(RP_IPV6) | B(RP_ICMP) | B(RP_ND) | B(RP_ND_MAC),
	B(RP_ARP),
	B(RP_CONTROL) | B(RP_PAUSE),
	B(RP_CONTROL) | B(RP_PFC),
};

static void randomise(struct rp_packet *pkt, enum rp_header header, uint64_t *random)
{
	const struct rp_layout *layout = rp_header_layout(header);

	for (unsigned int i = 0; i < layout->field_count; i++) {
		const struct rp_field *field = &layout->fields[i];
		uint8_t *member = (uint8_t *)pkt + field->member;

		if (rp_field_is_number(field))
			rp_field_set(field, pkt, rp_random(random) & rp_field_max(field));
		else
			rp_random_fill(rp_random(random), member, field->member_bytes);
		if (field->kind == RP_FIELD_GID && field->bits == 32)
			memcpy(member, &RP_GID_IPV4(0, 0, 0, 0), RP_GID_IPV4_AT);
	}
}

static struct rp_packet random_packet(uint64_t *random)
{
	static uint8_t payload[RP_PMTU_MAX];
	struct rp_packet pkt = { .headers = RP_ETHERNET |
					    stacks[rp_random(random) % RP_COUNT(stacks)] };

	pkt.headers |= rp_random(random) & B(RP_VLAN);
	for (int header = 0; header < RP_HEADER_COUNT; header++)
		if (rp_packet_has(&pkt, header) || header > RP_BTH)
			randomise(&pkt, header, random);
	pkt.ip.mf = 0;
	pkt.ip.fragment_offset = 0;
	pkt.udp.dport = RP_ROCE_UDP_PORT;
	if (rp_packet_has(&pkt, RP_ND))
		pkt.icmp.type = RP_ICMPV6_SOLICIT + (pkt.icmp.type & 1);
	if (pkt.headers & (B(RP_BTH) | B(RP_TCP) | B(RP_IPV4))) {
		pkt.payload = payload;
		pkt.payload_bytes = (uint32_t)(rp_random(random) % (1u << rp_random(random) % 13));
		rp_random_fill(rp_random(random), payload, pkt.payload_bytes);
	}
	return pkt;
}

static void assert_same_fields(const struct rp_packet *a, const struct rp_packet *b)
{
	assert_int_equal(a->headers, b->headers);
	for (int header = 0; header < RP_HEADER_COUNT; header++) {
		const struct rp_layout *layout = rp_header_layout(header);

		for (unsigned int i = 0; rp_packet_has(a, header) && i < layout->field_count; i++)
			assert_string_equal(rp_field_text(&layout->fields[i], a).s,
					    rp_field_text(&layout->fields[i], b).s);
	}
}

TEST(what_is_built_parses_back)
{
	uint8_t frame[RP_FRAME_MAX_BYTES];
	uint64_t random = 1;

	for (int round = 0; round < 20000; round++) {
		struct rp_packet built = random_packet(&random), read;
		uint32_t predicted = rp_frame_bytes(&built);

		assert_int_equal(rp_frame_build(&built, frame, predicted - 1), 0);
		assert_int_equal(rp_frame_build(&built, frame, predicted), predicted);
		assert_int_equal(rp_frame_parse(frame, predicted, &read), RP_PARSE_OK);
		assert_same_fields(&built, &read);
		if (built.payload) {
			assert_int_equal(read.payload_bytes, built.payload_bytes);
			assert_memory_equal(read.payload, built.payload, built.payload_bytes);
		}
		assert_true(!rp_packet_has(&read, RP_BTH) || rp_icrc_valid(frame, &read));
	}
}

/* Each frame gets an allocation of its exact size, so that a sanitizer sees any read beyond it. */
TEST(damaged_frames_are_read_within_their_bounds)
{
	uint8_t frame[RP_FRAME_MAX_BYTES];
	uint64_t random = 2, results[RP_PARSE_BAD_HEADER + 1] = { 0 };

	for (int round = 0; round < 100000; round++) {
		struct rp_packet pkt = random_packet(&random), quoted;
		size_t bytes = rp_frame_build(&pkt, frame, sizeof(frame));
		enum rp_parse_result result;
		uint8_t *copy;

		frame[12 + rp_random(&random) % 48] = (uint8_t)rp_random(&random);
		if (round % 2)
			bytes = 1 + rp_random(&random) % rp_min(bytes, 120);
		copy = malloc(bytes);
		memcpy(copy, frame, bytes);
		result = rp_frame_parse(copy, bytes, &pkt);
		results[result]++;
		assert_true(pkt.payload >= copy && pkt.payload + pkt.payload_bytes <= copy + bytes);
		if (!result && rp_packet_has(&pkt, RP_BTH))
			rp_icrc_valid(copy, &pkt);
		if (!result && rp_packet_has(&pkt, RP_ICMP))
			rp_icmp_parse_quote(&pkt, &quoted);
		free(copy);
	}
	for (size_t i = 0; i < RP_COUNT(results); i++)
		assert_true(results[i] > 100);
}

TEST(a_stamped_template_has_the_icrc_of_a_fresh_frame)
{
	static struct rp_template tpl;
	uint64_t random = 3;

	for (int round = 0; round < 600; round++) {
		struct rp_packet pkt = random_packet(&random);

		if (!rp_packet_has(&pkt, RP_BTH))
			continue;
		rp_template_build(&tpl, &pkt);
		for (int i = 0; i < 50; i++) {
			uint32_t sequence =
				(uint32_t)rp_random(&random) & (RP_ACKREQ_BIT | RP_PSN_MASK);

			rp_template_stamp(&tpl, tpl.frame, sequence);
			assert_int_equal(rp_frame_parse(tpl.frame, tpl.bytes, &pkt), RP_PARSE_OK);
			assert_int_equal(pkt.bth.psn, sequence & RP_PSN_MASK);
			assert_int_equal(pkt.bth.ackreq, sequence >> 31);
			assert_true(rp_icrc_valid(tpl.frame, &pkt));
		}
	}
}

TEST(fields_fit_their_headers_and_do_not_overlap)
{
	for (int header = 0; header < RP_HEADER_COUNT; header++) {
		const struct rp_layout *layout = rp_header_layout(header);
		unsigned int free_from = 0;

		for (unsigned int i = 0; i < layout->field_count; i++) {
			const struct rp_field *field = &layout->fields[i];

			assert_true(field->at_bit >= free_from);
			assert_true(field->bits <= 8 * field->member_bytes);
			assert_ptr_equal(rp_field_find(B(header), field->name), field);
			free_from = field->at_bit + field->bits;
		}
		assert_true(free_from <= 8 * layout->bytes);
	}
}

TEST(a_field_refuses_what_does_not_fit)
{
	const struct rp_field *psn = rp_field_find(B(RP_BTH), "BTH.Psn");
	struct rp_packet pkt = { 0 };

	assert_true(rp_field_parse(psn, &pkt, "0xffffff"));
	assert_false(rp_field_parse(psn, &pkt, "0x1000000"));
	assert_int_equal(pkt.bth.psn, 0xffffff);
	assert_false(rp_field_parse(rp_field_find(B(RP_IPV4), "ip.src"), &pkt, "2001:db8::1"));
	assert_null(rp_field_find(B(RP_IPV4), "bth.psn"));
}

TEST(rnr_timers)
{
	static const uint32_t in_10_us[32] = {
		65536, 1,    2,	   3,	 4,    6,     8,     12,    16,	   24,	  32,
		48,    64,   96,   128,	 192,  256,   384,   512,   768,   1024,  1536,
		2048,  3072, 4096, 6144, 8192, 12288, 16384, 24576, 32768, 49152,
	};

	for (uint8_t code = 0; code < 32; code++)
		assert_int_equal(rp_syndrome_rnr_ns(RP_SYNDROME_RNR | code),
				 10000ull * in_10_us[code]);
	assert_int_equal(rp_syndrome_answer(0x00), RP_ANSWER_ACK);
	assert_int_equal(rp_syndrome_answer(0x3f), RP_NAK_RNR);
	assert_int_equal(rp_syndrome_answer(0x40), RP_NAK_OTHER);
	assert_int_equal(rp_syndrome_answer(0x63), RP_NAK_REMOTE_OPERATION);
}

TEST(path_mtus)
{
	struct rp_path path = test_qp(0, 0).path;

	assert_int_equal(rp_path_mtu_needed(&path, 4096), 4160);
	assert_int_equal(rp_path_pmtu_within(&path, 4159), 2048);
	assert_int_equal(rp_path_pmtu_within(&path, 1500), 1024);
	assert_int_equal(rp_path_pmtu_within(&path, 300), 0);
	assert_true(rp_gid_parse("2001:db8::1", &path.sgid));
	path.tagged = true;
	assert_int_equal(rp_path_mtu_needed(&path, 4096), 4180);
}

TEST(addresses_as_people_write_them)
{
	static const char *const not_macs[] = { "",
						"02:00:00:00:00",
						"02:00:00:00:00:0g",
						"02:00-00:00:00:01",
						"2:0:0:0:0:1",
						"02:00:00:00:00:01:" };
	struct rp_mac mac;
	struct rp_gid gid;

	for (size_t i = 0; i < RP_COUNT(not_macs); i++)
		assert_false(rp_mac_parse(not_macs[i], &mac));
	assert_true(rp_mac_parse("B8-59-9F-01-02-03", &mac));
	gid = rp_gid_link_local(&mac);
	assert_string_equal(rp_gid_text(&gid).s, "fe80::ba59:9fff:fe01:203");
	assert_true(rp_gid_parse("0000:0000:0000:0000:0000:ffff:c000:0201", &gid));
	assert_string_equal(rp_gid_text(&gid).s, "192.0.2.1");
	assert_false(rp_gid_parse("192.0.2", &gid));
}

TEST(a_neighbour_answers_for_its_own_address_only)
{
	static const char *const pairs[][2] = { { "192.0.2.1", "192.0.2.2" },
						{ "fe80::1", "fe80::2" } };

	for (size_t i = 0; i < RP_COUNT(pairs); i++) {
		struct rp_path asker = { .src_mac = { { 2, 1 } } },
			       owner = { .src_mac = { { 2, 2 } } };
		struct rp_packet question, answer;
		struct rp_neighbour learnt;

		rp_gid_parse(pairs[i][0], &asker.sgid);
		rp_gid_parse(pairs[i][1], &owner.sgid);
		rp_neighbour_ask(&asker, &owner.sgid, false, &question);
		assert_false(rp_neighbour_learn(&question, &learnt));
		assert_false(rp_neighbour_answer(&asker, &question, &answer));
		assert_true(rp_neighbour_answer(&owner, &question, &answer));
		assert_true(rp_neighbour_learn(&answer, &learnt));
		assert_true(rp_mac_equal(&learnt.mac, &owner.src_mac));
		assert_true(rp_gid_equal(&learnt.ip, &owner.sgid));
		assert_true(rp_mac_equal(&answer.eth.dst, &asker.src_mac));
	}
}

RUN_TESTS(CASE(what_is_built_parses_back), CASE(damaged_frames_are_read_within_their_bounds),
	  CASE(a_stamped_template_has_the_icrc_of_a_fresh_frame),
	  CASE(fields_fit_their_headers_and_do_not_overlap),
	  CASE(a_field_refuses_what_does_not_fit), CASE(rnr_timers), CASE(path_mtus),
	  CASE(addresses_as_people_write_them), CASE(a_neighbour_answers_for_its_own_address_only))
