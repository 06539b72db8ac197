/*
 * Puts wire/ in reach of the Python tests, by field names.
 *
 *   frametool parse   reads a frame in hex from each line, and prints its fields as JSON
 *   frametool build   reads "HEADER ... field=value ... payload=HEX" and prints the frame in hex
 *
 * In a header's name, '_' stands for a space.
 */
#include <stdio.h>
#include <stdlib.h>

#include "wire/build.h"
#include "wire/field.h"
#include "wire/icrc.h"
#include "wire/opcode.h"
#include "wire/parse.h"

static const char *result_name(enum rp_parse_result result)
{
	static const char *const names[] = {
		[RP_PARSE_OK] = "ok",
		[RP_PARSE_SHORT_HEADER] = "short-header",
		[RP_PARSE_TRUNCATED] = "truncated",
		[RP_PARSE_BAD_HEADER] = "bad-header",
	};

	return names[result];
}

static size_t from_hex(const char *text, uint8_t *bytes)
{
	size_t count = (size_t)rp_min(strspn(text, "0123456789abcdef") / 2, RP_FRAME_MAX_BYTES);

	for (size_t i = 0; i < count; i++)
		bytes[i] = (uint8_t)strtoul((char[]){ text[2 * i], text[2 * i + 1], 0 }, NULL, 16);
	return count;
}

static void print_hex(const uint8_t *bytes, size_t count)
{
	for (size_t i = 0; i < count; i++)
		printf("%02x", bytes[i]);
}

static bool parse(char *line)
{
	uint8_t frame[RP_FRAME_MAX_BYTES];
	struct rp_packet pkt;
	enum rp_parse_result result = rp_frame_parse(frame, from_hex(line, frame), &pkt);

	printf("{\"result\": \"%s\"", result_name(result));
	for (int header = 0; header < RP_HEADER_COUNT; header++) {
		const struct rp_layout *layout = rp_header_layout(header);

		for (unsigned int i = 0; rp_packet_has(&pkt, header) && i < layout->field_count;
		     i++) {
			const struct rp_field *field = &layout->fields[i];
			const char *quote = rp_field_is_number(field) ? "" : "\"";

			printf(", \"%s\": %s%s%s", field->name, quote, rp_field_text(field, &pkt).s,
			       quote);
		}
	}
	if (!result && rp_packet_has(&pkt, RP_BTH))
		printf(", \"icrc\": \"%s\"", rp_icrc_valid(frame, &pkt) ? "ok" : "bad");
	printf(", \"payload\": \"");
	print_hex(pkt.payload, pkt.payload_bytes);
	printf("\"}\n");
	return true;
}

static bool add_header(struct rp_packet *pkt, char *name)
{
	for (char *c = name; (c = strchr(c, '_'));)
		*c = ' ';
	for (int header = 0; header < RP_HEADER_COUNT; header++) {
		if (!strcmp(name, rp_header_layout(header)->name)) {
			pkt->headers |= RP_BIT(header);
			return true;
		}
	}
	return false;
}

static bool set_field(struct rp_packet *pkt, const char *name, const char *value)
{
	uint32_t implied = rp_packet_has(pkt, RP_BTH) ? rp_opcodes[pkt->bth.opcode].headers : 0;
	const struct rp_field *field = rp_field_find(pkt->headers | implied, name);

	return field && rp_field_parse(field, pkt, value);
}

static bool build(char *line)
{
	uint8_t payload[RP_FRAME_MAX_BYTES], frame[RP_FRAME_MAX_BYTES];
	struct rp_packet pkt = { .headers = RP_ETHERNET, .payload = payload };

	for (char *value = strtok(line, " \n"); value; value = strtok(NULL, " \n")) {
		char *name = strsep(&value, "=");

		if (value && !strcmp(name, "payload")) {
			pkt.payload_bytes = (uint32_t)from_hex(value, payload);
		} else if (value ? !set_field(&pkt, name, value) : !add_header(&pkt, name)) {
			fprintf(stderr, "frametool: cannot set %s\n", name);
			return false;
		}
	}
	print_hex(frame, rp_frame_build(&pkt, frame, sizeof(frame)));
	putchar('\n');
	return true;
}

int main(int argc, char **argv)
{
	static char line[4 * RP_FRAME_MAX_BYTES];
	bool (*handle)(char *) = argc > 1 && !strcmp(argv[1], "build") ? build : parse;

	while (fgets(line, sizeof(line), stdin))
		if (!handle(line))
			return EXIT_FAILURE;
	return EXIT_SUCCESS;
}
