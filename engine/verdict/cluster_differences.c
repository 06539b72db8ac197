/* NICs whose settings differ from those of most NICs on their rail. */
#include <bsd/string.h>
#include <stdlib.h>

#include "base/utf8.h"
#include "verdict/cluster_rules.h"

#define PRIORITIES 8

/* Up to so many NICs with a small MTU get a finding each, with a command of its own. */
#define SEPARATE_FINDINGS_MAX 4

/* Each of these is empty where the value is unknown. */
static struct rp_phrase number_text(uint32_t number)
{
	if (!number)
		return (struct rp_phrase){ "" };
	return rp_phrase("%u", number);
}

static struct rp_phrase mtu_text(const struct rp_cluster_nic *nic)
{
	return number_text(nic->is.mtu);
}

static struct rp_phrase roce_mtu_text(const struct rp_cluster_nic *nic)
{
	return number_text(nic->is.roce_mtu);
}

static struct rp_phrase gid_index_text(const struct rp_cluster_nic *nic)
{
	if (!nic->is.gid_index.set)
		return (struct rp_phrase){ "" };
	return rp_phrase("%" PRIu64, nic->is.gid_index.value);
}

static struct rp_phrase firmware_text(const struct rp_cluster_nic *nic)
{
	return rp_phrase("%s", nic->is.firmware);
}

static struct rp_phrase pfc_text(const struct rp_cluster_nic *nic)
{
	struct rp_phrase priorities = { "" };

	if (!nic->is.pfc.set)
		return priorities;
	for (unsigned int priority = 0; priority < PRIORITIES; priority++)
		if (nic->is.pfc.value >> priority & 1)
			rp_phrase_add(&priorities, "%u", priority);
	if (!priorities.s[0])
		return rp_phrase("off");
	return rp_phrase("on for priority %s", priorities.s);
}

static struct rp_phrase trust_text(const struct rp_cluster_nic *nic)
{
	if (nic->is.trust == RP_TRUST_UNKNOWN)
		return (struct rp_phrase){ "" };
	return rp_phrase("%s", rp_trust_names[nic->is.trust]);
}

static const struct setting {
	const char *key, *title;
	struct rp_phrase (*text)(const struct rp_cluster_nic *nic);
	bool prefers_larger; /* of two values that are equally common */
} settings[] = {
	{ .key = "mtu", .title = "The MTU", .text = mtu_text, .prefers_larger = true },
	{ .key = "gid_index", .title = "The GID index", .text = gid_index_text },
	{ .key = "firmware", .title = "The firmware", .text = firmware_text },
	{ .key = "pfc", .title = "PFC", .text = pfc_text },
	{ .key = "trust", .title = "The trust mode", .text = trust_text },
};

static const struct setting roce_mtu = { .text = roce_mtu_text, .prefers_larger = true };

/* The value of one setting on one NIC. */
struct value {
	uint32_t rail, nic;
	char text[RP_VALUE_TEXT_BYTES];
	uint32_t nics;		   /* that have it on this rail */
	const struct value *usual; /* on this rail */
};

struct values {
	struct value *at;
	size_t count;
};

static int compare_values(const void *a, const void *b)
{
	const struct value *first = a, *second = b;
	int order = strverscmp(first->text, second->text);

	if (first->rail != second->rail)
		return (first->rail > second->rail) - (first->rail < second->rail);
	if (order)
		return order;
	return (first->nic > second->nic) - (first->nic < second->nic);
}

static bool is_same(const struct value *a, const struct value *b)
{
	return a->rail == b->rail && !strcmp(a->text, b->text);
}

/* @value comes after @usual in the sorted list. Each is the first of its kind. */
static bool is_more_usual(const struct setting *setting, const struct value *value,
			  const struct value *usual)
{
	if (value->nics != usual->nics)
		return value->nics > usual->nics;
	return setting->prefers_larger || value->nic < usual->nic;
}

static void find_usual(const struct setting *setting, struct value *rail, size_t count)
{
	const struct value *usual = rail;

	for (size_t start = 0; start < count; start += rail[start].nics) {
		struct value *first = &rail[start];

		while (start + first->nics < count && is_same(first, first + first->nics))
			first->nics++;
		if (is_more_usual(setting, first, usual))
			usual = first;
	}
	for (size_t i = 0; i < count; i++)
		rail[i].usual = usual;
}

/* Sorted by rail and value. The caller frees the list. */
static struct values compare_nics(struct rp_judging *judging, const struct setting *setting)
{
	const struct rp_cluster *cluster = judging->cluster;
	struct values values = {
		.at = rp_judging_calloc(judging, cluster->nics.count, sizeof(*values.at)),
	};

	if (!values.at)
		return values;
	for (uint32_t index = 0; index < cluster->nics.count; index++) {
		const struct rp_cluster_nic *nic = &cluster->nics.at[index];
		struct value *value = &values.at[values.count];

		if (nic->rail == RP_NO_INDEX ||
		    cluster->hosts.at[nic->host].state == RP_TASK_NOT_NEEDED)
			continue;
		*value = (struct value){ .rail = nic->rail, .nic = index };
		strlcpy(value->text, setting->text(nic).s, sizeof(value->text));
		rp_utf8_tidy(value->text);
		if (value->text[0])
			values.count++;
	}
	qsort(values.at, values.count, sizeof(*values.at), compare_values);
	for (size_t start = 0, end = 0; start < values.count; start = end) {
		while (end < values.count && values.at[end].rail == values.at[start].rail)
			end++;
		find_usual(setting, &values.at[start], end - start);
	}
	return values;
}

/* @first is the first NIC with that value. */
static void add_difference(struct rp_judging *judging, const struct setting *setting,
			   const struct value *first)
{
	struct rp_difference *difference = rp_list_add(&judging->report->differences);

	if (!difference) {
		judging->report->report.is_incomplete = true;
		return;
	}
	difference->setting = setting->key;
	difference->rail = first->rail;
	difference->usual_nics = first->usual->nics;
	strlcpy(difference->usual, first->usual->text, sizeof(difference->usual));
	strlcpy(difference->value, first->text, sizeof(difference->value));
	for (uint32_t i = 0; i < first->nics; i++)
		rp_indexes_add(judging, &difference->nics, first[i].nic);
}

/* One note for all rails and values, so that a mixed cluster does not flood the screen. */
static void note_differences(struct rp_judging *judging, const struct setting *setting,
			     const struct rp_difference *differences, size_t count)
{
	struct rp_phrase more = { "" };
	size_t other_nics = 0;

	for (size_t i = 1; i < count; i++)
		other_nics += differences[i].nics.count;
	if (other_nics)
		more = rp_phrase(" It also differs on %s.",
				 rp_phrase_count(other_nics, "other NIC").s);
	rp_report_note(&judging->report->report, RP_DIFFERENCE_TOPIC,
		       "%s is %s on %s, and %s on %s of rail %u.%s", setting->title,
		       differences->value, rp_nics_text(judging->cluster, &differences->nics).s,
		       differences->usual, rp_phrase_count(differences->usual_nics, "NIC").s,
		       differences->rail, more.s);
}

static void judge_setting(struct rp_judging *judging, const struct setting *setting)
{
	struct rp_cluster_report *report = judging->report;
	struct values values = compare_nics(judging, setting);
	size_t earlier = report->differences.count;

	for (size_t i = 0; i < values.count; i += values.at[i].nics)
		if (values.at[i].usual != &values.at[i])
			add_difference(judging, setting, &values.at[i]);
	if (report->differences.count > earlier)
		note_differences(judging, setting, &report->differences.at[earlier],
				 report->differences.count - earlier);
	free(values.at);
}

/* @usual is that of the first NIC. */
static void report_small_mtu(struct rp_judging *judging, const struct rp_indexes *nics,
			     const struct value *usual)
{
	const struct rp_cluster *cluster = judging->cluster;
	const struct rp_cluster_nic *nic = &cluster->nics.at[nics->at[0]];
	const struct rp_cluster_nic *other = &cluster->nics.at[usual->nic];
	struct rp_nic_words words = rp_nic_words(cluster, nics->at[0]);
	struct rp_cluster_finding *finding = rp_cluster_add(
		judging, RP_CAUSE_PMTU_MISMATCH, RP_PROVEN,
		"The RoCE MTU of %s is smaller than that of the rest of the rail. QPs that do not "
		"agree on the smaller one lose their large frames.",
		rp_nics_text(cluster, nics).s);

	rp_list_nics(judging, finding, nics);
	rp_finding_cite(&finding->is,
			"%s has MTU %u and RoCE MTU %u, while rail %u has %s with RoCE MTU %u.",
			rp_nic_label(cluster, nics->at[0]).s, nic->is.mtu, nic->is.roce_mtu,
			nic->rail, rp_phrase_count(usual->nics, "NIC").s, other->is.roce_mtu);
	rp_finding_advise(
		&finding->is,
		"Run 'ip link set %s mtu %u' on %s, and check the MTU of its switch port.%s",
		words.netdev.s, other->is.mtu, words.host.s, rp_likewise_text(finding));
}

static bool is_smaller(const struct value *value)
{
	return strverscmp(value->text, value->usual->text) < 0;
}

static void judge_roce_mtus(struct rp_judging *judging)
{
	struct values values = compare_nics(judging, &roce_mtu);
	struct rp_indexes nics = { 0 };

	RP_EACH(value, values)
		if (is_smaller(value))
			rp_indexes_add(judging, &nics, value->nic);
	RP_EACH(value, values) {
		if (!is_smaller(value))
			continue;
		if (nics.count > SEPARATE_FINDINGS_MAX) {
			report_small_mtu(judging, &nics, value->usual);
			break;
		}
		report_small_mtu(judging, &(struct rp_indexes){ .at = &value->nic, .count = 1 },
				 value->usual);
	}
	rp_list_free(&nics.any);
	free(values.at);
}

void rp_judge_differences(struct rp_judging *judging)
{
	const struct setting *setting;

	judge_roce_mtus(judging);
	RP_FOR_EACH(setting, settings)
		judge_setting(judging, setting);
}
