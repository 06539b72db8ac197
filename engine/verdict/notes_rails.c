/* Differences among a host's ports, or between the ends of a rail, that need not be faults. */
#include "evidence/job.h"
#include "verdict/host_rules.h"

/* A setting of a port as text. It is empty where it is not known. */
static struct rp_phrase mtu_of(const struct rp_end *end)
{
	if (!end->port->active_mtu)
		return (struct rp_phrase){ "" };
	return rp_phrase("%u", end->port->active_mtu);
}

static struct rp_phrase index_of(const struct rp_end *end)
{
	const struct rp_host_gid *entry = rp_end_default_gid(end);

	if (!entry || !rp_gid_is_configured(&entry->gid))
		return (struct rp_phrase){ "" };
	return rp_phrase("%u", entry->index);
}

static struct rp_phrase pfc_of(const struct rp_end *end)
{
	const struct rp_host_netdev *nic = rp_host_nic(end->host, end->port);

	if (!nic->pfc.set)
		return (struct rp_phrase){ "" };
	return rp_phrase("0x%" PRIx64, nic->pfc.value);
}

static struct rp_phrase trust_of(const struct rp_end *end)
{
	enum rp_trust trust = rp_host_nic(end->host, end->port)->trust;

	if (trust == RP_TRUST_UNKNOWN)
		return (struct rp_phrase){ "" };
	return rp_phrase("%s", rp_trust_names[trust]);
}

#define OWN_PURPOSE "That is harmless for a port with a purpose of its own, such as storage."

static const struct setting {
	struct rp_phrase (*of)(const struct rp_end *end);
	const char *topic, *name, *remark;
} settings[] = {
	{ mtu_of, "mtu", "RoCE MTU", OWN_PURPOSE },
	{ index_of, "gid-index", "GID index", "So no NCCL_IB_GID_INDEX is right on all of them." },
	{ pfc_of, "pfc", "PFC mask", OWN_PURPOSE },
	{ trust_of, "pfc", "trust mode", OWN_PURPOSE },
};

static void note_difference(const struct rp_rails *rails, const struct setting *setting,
			    struct rp_report *report)
{
	struct rp_phrase first = { "" }, all = { "" };
	bool differs = false;

	RP_EACH(rail, rails->list) {
		struct rp_phrase value = setting->of(&rail->here);

		if (!value.s[0])
			continue;
		if (!first.s[0])
			first = value;
		if (strcmp(value.s, first.s) != 0)
			differs = true;
		rp_phrase_add(&all, "%s has %s", rp_host_port_text(rail->here.port).s, value.s);
	}
	if (differs)
		rp_report_note(report, setting->topic, "The ports differ in their %s: %s. %s",
			       setting->name, all.s, setting->remark);
}

static void note_classes(const struct rp_rail *rail, struct rp_report *report)
{
	const struct rp_host_netdev *ours = rp_host_nic(rail->here.host, rail->here.port);
	const struct rp_host_netdev *theirs = rp_host_nic(rail->there.host, rail->there.port);

	if (!ours->pfc.set || !theirs->pfc.set)
		return;
	if (ours->pfc.value != theirs->pfc.value || ours->trust != theirs->trust)
		rp_report_note(
			report, "pfc",
			"The two ends differ in their lossless priorities or their trust mode, "
			"which causes loss under load. Here, %s has PFC mask 0x%" PRIx64
			" and trust mode %s. At the other end, %s has 0x%" PRIx64 " and %s.",
			ours->name, ours->pfc.value, rp_trust_names[ours->trust], theirs->name,
			theirs->pfc.value, rp_trust_names[theirs->trust]);
}

static void note_indexes(const struct rp_rails *rails, struct rp_report *report)
{
	struct rp_phrase all = { "" };

	RP_EACH(rail, rails->list) {
		struct rp_phrase ours = index_of(&rail->here), theirs = index_of(&rail->there);

		if (ours.s[0] && theirs.s[0] && strcmp(ours.s, theirs.s) != 0)
			rp_phrase_add(&all, "%s has %s here and %s there",
				      rp_host_port_text(rail->here.port).s, ours.s, theirs.s);
	}
	if (all.s[0])
		rp_report_note(
			report, "gid-index",
			"The two hosts differ in their GID index: %s. So do not give both the "
			"same -x or NCCL_IB_GID_INDEX.",
			all.s);
}

static const char *why_left_out(const struct rp_rails *rails, const struct rp_host *host,
				const struct rp_host_port *port)
{
	if (!rp_host_port_active(port))
		return "is down";
	if (rp_host_active_member(host, port))
		return "is a bond's standby member";
	if (!rp_port_has_address(port))
		return "has only link-local addresses";
	if (rp_job_has_chosen(host) && !rp_job_selects(host, port))
		return "is not among the job's devices";
	if (rails->list.at->there.host)
		return "has no partner on the other host";
	return NULL;
}

static void note_other_ports(const struct rp_rails *rails, const struct rp_host *host,
			     const char *where, struct rp_report *report)
{
	struct rp_phrase all = { "" };

	RP_EACH(port, host->ports) {
		const char *why = why_left_out(rails, host, port);

		if (port->fabric != RP_ROCE || !port->gid_slots || rp_port_is_elsewhere(port))
			continue;
		if (why && !rp_rails_have(rails, port))
			rp_phrase_add(&all, "%s %s", rp_host_port_text(port).s, why);
	}
	if (all.s[0])
		rp_report_note(report, "other-ports", "Some ports %s do not count as rails: %s.",
			       where, all.s);
}

/* It may be a spare that is cabled, or a rail that has lost its address. */
static void note_index_on_spares(const struct rp_rails *rails, struct rp_report *report)
{
	const struct rp_host *host = rails->list.at->here.host;
	struct rp_phrase ports = { "" };

	if (!host->question.gid_index.set || !rp_host_has_address(host))
		return;
	RP_EACH(port, host->ports)
		if (rp_port_could_be_rail(host, port) && rp_host_port_active(port) &&
		    !rp_port_has_address(port) && !rp_rails_have(rails, port))
			rp_phrase_add(&ports, "%s", rp_host_port_text(port).s);
	if (ports.s[0])
		rp_report_note(
			report, "gid-index",
			"Index %" PRIu64 " was not judged on %s, for lack of an address. NCCL "
			"takes every active port, so leave such a port out with NCCL_IB_HCA.",
			host->question.gid_index.value, ports.s);
}

void rp_add_rail_notes(const struct rp_rails *rails, struct rp_report *report)
{
	const struct rp_rail *first = rails->list.at;
	const struct setting *setting;

	RP_EACH(rail, rails->list)
		if (rail->here.port && rail->there.port)
			note_classes(rail, report);
	if (!rails->is_survey || !first->here.port)
		return;
	RP_FOR_EACH(setting, settings)
		note_difference(rails, setting, report);
	note_other_ports(rails, first->here.host, "of this host", report);
	note_index_on_spares(rails, report);
	if (!first->there.port)
		return;
	note_other_ports(rails, first->there.host, "at the other end", report);
	note_indexes(rails, report);
}
