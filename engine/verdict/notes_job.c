/* What is worth knowing of a job's variables. */
#include "evidence/job.h"
#include "verdict/host_rules.h"

#define TOPIC "job-settings"

static bool matches_something(const struct rp_host *host, const struct rp_device_list *list,
			      const struct rp_device_entry *entry)
{
	RP_EACH(port, host->ports)
		if (rp_device_entry_matches(list, entry, port))
			return true;
	return false;
}

static void note_entries(const struct rp_host *host, enum rp_library library,
			 struct rp_report *report)
{
	struct rp_device_list list = rp_job_devices(host, library);
	struct rp_phrase unknown = { "" };
	struct rp_device_entry entry;

	if (!list.is_in_use || list.excludes)
		return;
	for (const char *at = list.entries; rp_device_list_next(&at, &entry);) {
		if (library == RP_UCX && rp_host_netdev(host, entry.name)->name[0])
			continue;
		if (matches_something(host, &list, &entry)) {
			if (library == RP_UCX && !entry.port.set)
				rp_report_note(
					report, TOPIC,
					"UCX_NET_DEVICES names a device without its port, which "
					"older versions of UCX do not find. Write it as DEVICE:1.");
		} else if (entry.port.set) {
			rp_phrase_add(&unknown, "%s:%" PRIu64, entry.name, entry.port.value);
		} else {
			rp_phrase_add(&unknown, "%s", entry.name);
		}
	}
	if (unknown.s[0] && !rp_report_finding(report, RP_CAUSE_NOT_ROCE))
		rp_report_note(report, TOPIC, "%s names %s, which this host does not have.",
			       list.variable, unknown.s);
}

/* Without '=', mlx5_1 also means mlx5_10. */
static void note_prefixes(const struct rp_host *host, struct rp_report *report)
{
	struct rp_device_list loose = rp_job_devices(host, RP_NCCL);
	struct rp_device_list exact = loose;
	struct rp_phrase others = { "" };
	bool names_one = false;

	exact.by_prefix = false;
	RP_EACH(port, host->ports) {
		if (rp_device_list_selects(&exact, port) != rp_device_list_selects(&loose, port))
			rp_phrase_add(&others, "%s", port->device);
		else if (rp_device_list_selects(&exact, port) != exact.excludes)
			names_one = true;
	}
	if (names_one && others.s[0])
		rp_report_note(report, TOPIC,
			       "NCCL_IB_HCA also matches %s, because NCCL takes each name as a "
			       "prefix. Put '=' before the first name to prevent that.",
			       others.s);
}

static void note_other_fabrics(const struct rp_rails *rails, const struct rp_host *host,
			       struct rp_report *report)
{
	struct rp_phrase selected = rp_job_ports_without_roce(host);

	/* A finding has said it. */
	if (rails->is_survey && rp_job_avoids_roce(host))
		return;
	if (selected.s[0])
		rp_report_note(
			report, TOPIC,
			"The job's settings select %s. Such a port cannot talk to a RoCE port.",
			selected.s);
}

static void note_infiniband(const struct rp_rails *rails, const struct rp_host *host,
			    struct rp_report *report)
{
	struct rp_phrase ports = { "" };

	if (!rails->is_survey || !rp_rails_have_gids(rails) || rp_job_main_devices(host).is_in_use)
		return;
	RP_EACH(port, host->ports)
		if (port->fabric == RP_INFINIBAND && rp_host_port_active(port))
			rp_phrase_add(&ports, "%s", rp_host_port_text(port).s);
	if (ports.s[0])
		rp_report_note(
			report, "other-ports",
			"InfiniBand is active on %s, and was not judged. The settings to copy are "
			"for RoCE, so do not give them to a job that runs on InfiniBand.",
			ports.s);
}

/* A DSCP that the table lacks gets the priority of its top three bits. */
static uint32_t priority_of(const struct rp_host_netdev *nic, uint32_t dscp)
{
	struct rp_maybe highest = { 0 };

	RP_EACH(entry, nic->dscp_map)
		if (entry->dscp == dscp)
			highest = rp_some(rp_max(highest.value, entry->priority));
	return rp_or(highest, dscp >> 3) & 7;
}

static bool is_lossless(const struct rp_host_netdev *nic, uint32_t dscp)
{
	return nic->pfc.value >> priority_of(nic, dscp) & 1;
}

/* The customary DSCPs come first. */
static struct rp_phrase class_remedy(const struct rp_host_netdev *nic)
{
	static const uint32_t customary[] = { 26, 40 };
	const uint32_t *one;

	RP_FOR_EACH(one, customary)
		if (is_lossless(nic, *one))
			return rp_phrase("NCCL_IB_TC=%u would use the lossless priority %u.",
					 *one << 2 | 2, priority_of(nic, *one));
	for (uint32_t dscp = 0; dscp < 64; dscp++)
		if (is_lossless(nic, dscp))
			return rp_phrase("NCCL_IB_TC=%u would use the lossless priority %u.",
					 dscp << 2 | 2, priority_of(nic, dscp));
	return rp_phrase("Another priority has PFC, but no DSCP maps to it.");
}

/* Rails that treat @dscp alike get the same text, and so one note. */
static struct rp_phrase nics_like(const struct rp_rails *rails, const struct rp_end *end,
				  uint32_t dscp)
{
	const struct rp_host_netdev *nic = rp_host_nic(end->host, end->port);
	struct rp_phrase names = { "" };

	RP_EACH(rail, rails->list) {
		const struct rp_host_netdev *other =
			rp_host_nic(end->host, rp_rail_end(rail, end->host)->port);

		if (other->pfc.value == nic->pfc.value && other->trust == nic->trust &&
		    priority_of(other, dscp) == priority_of(nic, dscp))
			rp_phrase_add(&names, "%s", other->name);
	}
	return names;
}

static void note_class(const struct rp_rails *rails, const struct rp_end *end,
		       struct rp_report *report)
{
	const struct rp_host_netdev *nic = rp_host_nic(end->host, end->port);
	struct rp_maybe class = rp_nccl_number(end->host->process.settings.nccl_tc);
	uint32_t dscp = (class.value & 0xff) >> 2;
	struct rp_phrase subject = rp_phrase("Without NCCL_IB_TC, the job");

	if (!nic->pfc.value)
		return;
	if (class.set)
		subject = rp_phrase("With NCCL_IB_TC=%" PRIu64 ", the job", class.value);
	if (nic->trust == RP_TRUST_DSCP && !is_lossless(nic, dscp))
		rp_report_note(
			report, "pfc",
			"%s sends DSCP %u. On %s, that maps to priority %u, which has no PFC. %s",
			subject.s, dscp, nics_like(rails, end, dscp).s, priority_of(nic, dscp),
			class_remedy(nic).s);
	if (nic->trust == RP_TRUST_PCP && class.value)
		rp_report_note(
			report, "pfc",
			"%s sends DSCP %u. But on %s, the NIC trusts the PCP, so that class does "
			"not select a priority with PFC.",
			subject.s, dscp, nics_like(rails, end, dscp).s);
}

static void note_port(const struct rp_rails *rails, const struct rp_end *end,
		      struct rp_report *report)
{
	struct rp_device_list nccl = rp_job_devices(end->host, RP_NCCL);

	if (!end->port || !nccl.is_in_use)
		return;
	if (rp_device_list_selects(&nccl, end->port))
		note_class(rails, end, report);
	else if (!end->is_rail && !rp_report_finding(report, RP_CAUSE_NOT_ROCE))
		rp_report_note(report, TOPIC,
			       "NCCL_IB_HCA=%.200s leaves out %s, the port in question.",
			       nccl.value, rp_host_port_text(end->port).s);
}

static void note_job(const struct rp_rails *rails, const struct rp_host *host,
		     struct rp_report *report)
{
	if (host->process.settings.unreadable)
		rp_report_note(
			report, TOPIC,
			"The job's NCCL and UCX settings were not checked, because they could "
			"not be read. Run doctor as the job's user, or with sudo.");
	note_entries(host, RP_NCCL, report);
	note_entries(host, RP_UCX, report);
	note_prefixes(host, report);
	note_other_fabrics(rails, host, report);
	note_infiniband(rails, host, report);
	RP_EACH(rail, rails->list)
		note_port(rails, rp_rail_end(rail, host), report);
}

void rp_add_job_notes(const struct rp_rails *rails, struct rp_report *report)
{
	const struct rp_host *there = rails->list.at->there.host;
	struct rp_report theirs = { 0 };

	note_job(rails, rails->list.at->here.host, report);
	if (!there)
		return;
	/* Some notes would only repeat a finding. */
	RP_EACH(finding, report->findings)
		rp_report_copy_finding(&theirs, finding);
	note_job(rails, there, &theirs);
	RP_EACH(note, theirs.notes)
		rp_report_note(report, note->topic, "At the other end (%s): %s", there->name,
			       note->summary);
	report->is_incomplete |= theirs.is_incomplete;
	rp_report_free(&theirs);
}
