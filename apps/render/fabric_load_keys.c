/* The type of every key of a saved result, so that the text and the page can trust them. */
#include "render/fabric_json.h"

enum kind {
	TEXT,
	FLAG,
	REAL, /* a number that is not negative */
	COUNT,
	TIER,
	HOP,
	HOST,
	NIC,
	ROUTER,
	FINDING,
	RAIL,
	ROW,
	OBJECT,
	KINDS,
};

enum form {
	NULLABLE = 1 << 0, /* and then it may be left out */
	OPTIONAL = 1 << 1, /* it is present only where it applies */
	LIST = 1 << 2,
};

/* A table of keys ends with an empty row. */
struct key {
	const char *name;
	enum kind kind;
	unsigned int form;
	const struct key *keys; /* of an object */
};

/* clang-format off */
#define KEY(name_, kind_, form_) { .name = (name_), .kind = (kind_), .form = (form_) }
#define NESTED(name_, keys_, form_) { .name = (name_), .kind = OBJECT, .form = (form_), .keys = (keys_) }
#define TABLE(name, ...) static const struct key name[] = { __VA_ARGS__, { 0 } }
/* clang-format on */

#define COUNTS KEY("sent", COUNT, 0), KEY("lost", COUNT, 0)
#define ENDS   KEY("from", TEXT, NULLABLE), KEY("to", TEXT, NULLABLE)
#define NIC_NAMES                                                                                  \
	KEY("label", TEXT, 0), KEY("host", TEXT, NULLABLE), KEY("device", TEXT, NULLABLE),         \
		KEY("netdev", TEXT, NULLABLE), KEY("address", TEXT, NULLABLE)

TABLE(counts, COUNTS);
TABLE(finding_nic, KEY("index", NIC, 0), NIC_NAMES);
TABLE(finding_host, KEY("rank", HOST, 0), KEY("name", TEXT, NULLABLE));
TABLE(finding_link, ENDS, KEY("from_hop", HOP, 0), KEY("to_hop", HOP, 0), KEY("direction", TEXT, 0),
      KEY("confidence", TEXT, 0));
TABLE(finding_switch, KEY("index", ROUTER, 0), KEY("addresses", TEXT, LIST),
      KEY("name", TEXT, NULLABLE));
TABLE(flow, ENDS, KEY("from_nic", NIC, 0), KEY("to_nic", NIC, 0),
      KEY("source_port", COUNT, NULLABLE), COUNTS);
TABLE(alternative, KEY("summary", TEXT, 0), NESTED("link", finding_link, OPTIONAL),
      NESTED("switch", finding_switch, OPTIONAL));
TABLE(finding, KEY("layer", TEXT, 0), KEY("cause", TEXT, NULLABLE), KEY("confidence", TEXT, 0),
      KEY("summary", TEXT, 0), KEY("evidence", TEXT, LIST), KEY("next_step", TEXT, 0),
      KEY("peer", TEXT, NULLABLE), KEY("sent", COUNT, NULLABLE), KEY("lost", COUNT, NULLABLE),
      KEY("direction", TEXT, OPTIONAL), KEY("roce_mtu", COUNT, OPTIONAL),
      KEY("depends_on_size", FLAG, OPTIONAL), KEY("source_ports", COUNT, LIST | OPTIONAL),
      KEY("sent_dscp", COUNT, OPTIONAL), KEY("sent_ecn", COUNT, OPTIONAL),
      KEY("arrived_dscp", COUNT, OPTIONAL), KEY("arrived_ecn", COUNT, OPTIONAL),
      NESTED("nic", finding_nic, OPTIONAL), NESTED("nics", finding_nic, LIST | OPTIONAL),
      NESTED("host", finding_host, OPTIONAL), NESTED("hosts", finding_host, LIST | OPTIONAL),
      NESTED("link", finding_link, OPTIONAL), NESTED("return_link", finding_link, OPTIONAL),
      NESTED("switch", finding_switch, OPTIONAL), NESTED("flows", flow, LIST | OPTIONAL),
      NESTED("alternatives", alternative, LIST | OPTIONAL));
TABLE(note, KEY("topic", TEXT, 0), KEY("summary", TEXT, 0), KEY("peer", TEXT, NULLABLE));
TABLE(settings, KEY("from_one_host", FLAG, 0), KEY("all_pairs", FLAG, 0), KEY("dscp", COUNT, 0),
      KEY("ecn", COUNT, 0), KEY("probes_per_second", COUNT, 0), KEY("seed", TEXT, 0));
TABLE(writes, KEY("tried", COUNT, 0), KEY("worked", COUNT, 0));
TABLE(load, KEY("probes_per_second", COUNT, 0), KEY("mbps", REAL, 0));
TABLE(background, COUNTS, KEY("loss", REAL, 0));
TABLE(coverage, KEY("hosts", COUNT, 0), KEY("working_hosts", COUNT, 0), KEY("nics", COUNT, 0),
      KEY("probed_nics", COUNT, 0), KEY("rails", COUNT, 0), KEY("routers", COUNT, 0),
      KEY("links", COUNT, 0), KEY("flows", COUNT, 0), KEY("traced_flows", COUNT, 0),
      KEY("probes", COUNT, 0), KEY("lost", COUNT, 0), NESTED("writes", writes, 0),
      NESTED("load", load, 0), KEY("started_at", TEXT, 0), KEY("seconds", REAL, 0),
      NESTED("background", background, 0), KEY("interrupted", FLAG, 0));
TABLE(host, KEY("rank", HOST, 0), KEY("name", TEXT, NULLABLE), KEY("state", TEXT, 0),
      KEY("longest_stall_ns", COUNT, 0), KEY("finding", FINDING, NULLABLE));
TABLE(nic_settings, KEY("mtu", COUNT, NULLABLE), KEY("roce_mtu", COUNT, NULLABLE),
      KEY("gid_index", COUNT, NULLABLE), KEY("driver", TEXT, NULLABLE),
      KEY("firmware", TEXT, NULLABLE), KEY("pfc", COUNT, NULLABLE), KEY("trust", TEXT, NULLABLE));
TABLE(nic, NIC_NAMES, KEY("rank", HOST, 0), KEY("usable", FLAG, 0), KEY("rail", RAIL, NULLABLE),
      KEY("router", ROUTER, NULLABLE), NESTED("settings", nic_settings, 0),
      NESTED("out", counts, 0), NESTED("in", counts, 0), KEY("rtt_ns", COUNT, NULLABLE),
      KEY("write_from", TEXT, 0), KEY("write_to", TEXT, 0), KEY("finding", FINDING, NULLABLE));
TABLE(router, KEY("addresses", TEXT, LIST), KEY("name", TEXT, NULLABLE), KEY("label", TEXT, 0),
      KEY("tier", TIER, 0), KEY("nics", COUNT, 0), KEY("finding", FINDING, NULLABLE));
TABLE(one_link, ENDS, KEY("from_nic", NIC, NULLABLE), KEY("from_router", ROUTER, NULLABLE),
      KEY("to_nic", NIC, NULLABLE), KEY("to_router", ROUTER, NULLABLE), KEY("bundle", FLAG, 0),
      KEY("unseen", FLAG, 0), KEY("flows", COUNT, 0), COUNTS, KEY("finding", FINDING, NULLABLE));
TABLE(difference, KEY("setting", TEXT, 0), KEY("rail", RAIL, 0), KEY("usual", TEXT, 0),
      KEY("usual_nics", COUNT, 0), KEY("value", TEXT, 0), KEY("nics", NIC, LIST));
TABLE(row, KEY("label", TEXT, 0), KEY("rail", RAIL, NULLABLE), KEY("nics", NIC, LIST));
TABLE(cell, KEY("from", ROW, 0), KEY("to", ROW, 0), KEY("flows", COUNT, 0), COUNTS,
      KEY("rtt_ns", COUNT, NULLABLE));
TABLE(matrix, KEY("grouping", TEXT, 0), NESTED("rows", row, LIST), NESTED("cells", cell, LIST));

TABLE(document_keys, KEY("schema", COUNT, 0), KEY("command", TEXT, 0),
      KEY("command_line", TEXT, NULLABLE), KEY("version", TEXT, 0), KEY("started_at", TEXT, 0),
      KEY("host", TEXT, NULLABLE), NESTED("settings", settings, 0), NESTED("coverage", coverage, 0),
      NESTED("hosts", host, LIST), NESTED("routers", router, LIST), NESTED("nics", nic, LIST),
      NESTED("links", one_link, LIST), NESTED("findings", finding, LIST),
      NESTED("verdict", finding, 0), NESTED("notes", note, LIST),
      NESTED("differences", difference, LIST), NESTED("matrix", matrix, 0));

struct checker {
	uint64_t limits[KINDS]; /* a whole number of that kind is below it */
	struct rp_phrase place, problem;
};

static bool refuse(struct checker *checker, const char *problem)
{
	checker->problem = rp_phrase("%s", problem);
	return false;
}

static bool check_whole_number(struct checker *checker, enum kind kind, const json_t *value)
{
	json_int_t number = json_integer_value(value);

	if (!json_is_integer(value) || number < 0)
		return refuse(checker, "must be a whole number that is not negative");
	if ((uint64_t)number < checker->limits[kind])
		return true;
	return refuse(checker, rp_phrase("is %lld, but must be below %llu", (long long)number,
					 (unsigned long long)checker->limits[kind])
				       .s);
}

/* NOLINTBEGIN(misc-no-recursion) */
static bool check_object(struct checker *checker, const struct key *keys, json_t *object);

static bool check_value(struct checker *checker, const struct key *key, json_t *value)
{
	switch (key->kind) {
	case TEXT:
		return json_is_string(value) || refuse(checker, "must be a string");
	case FLAG:
		return json_is_boolean(value) || refuse(checker, "must be true or false");
	case REAL:
		if (!json_is_number(value) || json_number_value(value) < 0 ||
		    json_number_value(value) > UINT32_MAX)
			return refuse(checker, "must be a number from 0 to 4294967295");
		return true;
	case OBJECT:
		return check_object(checker, key->keys, value);
	default:
		return check_whole_number(checker, key->kind, value);
	}
}

static bool check_list(struct checker *checker, const struct key *key, json_t *list)
{
	json_t *item;
	size_t index;

	if (!json_is_array(list))
		return refuse(checker, "must be a list");
	json_array_foreach(list, index, item) {
		if (!check_value(checker, key, item)) {
			checker->place = rp_phrase("[%zu]%s", index, checker->place.s);
			return false;
		}
	}
	return true;
}

static bool check_key(struct checker *checker, const struct key *key, json_t *object)
{
	json_t *value = json_object_get(object, key->name);

	if ((!value || json_is_null(value)) && (key->form & OPTIONAL)) {
		json_object_del(object, key->name);
		return true;
	}
	if ((!value || json_is_null(value)) && (key->form & NULLABLE)) {
		json_object_set_new(object, key->name, json_null());
		return true;
	}
	if (!value)
		return refuse(checker, "is missing");
	if (key->form & LIST)
		return check_list(checker, key, value);
	if (!check_value(checker, key, value))
		return false;
	/* jq writes 5.0 as 5. */
	if (key->kind == REAL)
		json_object_set_new(object, key->name, json_real(json_number_value(value)));
	return true;
}

static bool check_object(struct checker *checker, const struct key *keys, json_t *object)
{
	const json_t *sent = json_object_get(object, "sent");

	if (!json_is_object(object))
		return refuse(checker, "must be an object");
	for (const struct key *key = keys; key->name; key++) {
		if (!check_key(checker, key, object)) {
			checker->place = rp_phrase(".%s%s", key->name, checker->place.s);
			return false;
		}
	}
	if (json_is_integer(sent) &&
	    json_integer_value(json_object_get(object, "lost")) > json_integer_value(sent))
		return refuse(checker, "has more lost than sent");
	return true;
}
/* NOLINTEND(misc-no-recursion) */

/* A list that is missing gets its own message, and not one about the indexes into it. */
static uint64_t length_of(const json_t *object, const char *key)
{
	const json_t *list = json_object_get(object, key);

	if (!json_is_array(list))
		return UINT64_MAX;
	return json_array_size(list);
}

/* The exit status comes from the verdict, so it must not hide a finding. */
static bool check_verdict(struct checker *checker, const json_t *document)
{
	const json_t *verdict = json_object_get(document, "verdict");
	const json_t *findings = json_object_get(document, "findings");
	const json_t *cause = json_object_get(verdict, "cause");
	const char *layer = json_string_value(json_object_get(verdict, "layer"));
	bool is_fault = strcmp(layer, "ok") != 0 && strcmp(layer, "undetermined") != 0;

	checker->place = rp_phrase(".verdict");
	if (is_fault != json_is_string(cause))
		return refuse(checker, "has a cause that does not fit its layer");
	if (is_fault != (json_array_size(findings) > 0) ||
	    (is_fault && !json_equal(cause, json_object_get(json_array_get(findings, 0), "cause"))))
		return refuse(checker, "is not the first finding");
	return true;
}

static bool check_sizes(struct checker *checker, const json_t *document)
{
	const json_t *rails = json_object_get(json_object_get(document, "coverage"), "rails");

	checker->place = rp_phrase(".matrix.rows");
	if (checker->limits[ROW] > FABRIC_MATRIX_ROWS_MAX)
		return refuse(checker,
			      rp_phrase("has more than %d rows", FABRIC_MATRIX_ROWS_MAX).s);
	checker->place = rp_phrase(".coverage.rails");
	if ((uint64_t)json_integer_value(rails) > rp_max(checker->limits[NIC], RP_TASK_NICS_MAX))
		return refuse(checker, "is more than the number of NICs");
	return true;
}

int fabric_check_keys(json_t *document, const char *name, struct rp_error *err)
{
	const json_t *rails = json_object_get(json_object_get(document, "coverage"), "rails");
	struct checker checker = { .limits = {
					   [COUNT] = UINT64_MAX,
					   [TIER] = RP_HOPS_MAX,
					   [HOP] = RP_HOPS_MAX,
					   [HOST] = length_of(document, "hosts"),
					   [NIC] = length_of(document, "nics"),
					   [ROUTER] = length_of(document, "routers"),
					   [FINDING] = length_of(document, "findings"),
					   [RAIL] = (uint64_t)json_integer_value(rails),
					   [ROW] = length_of(json_object_get(document, "matrix"),
							     "rows"),
				   } };

	if (check_object(&checker, document_keys, document) && check_sizes(&checker, document) &&
	    check_verdict(&checker, document))
		return 0;
	return rp_fail(err, EINVAL, "%s: '%s' %s. %s", name, checker.place.s, checker.problem.s,
		       FABRIC_SAVE_AGAIN);
}
