/* The verdict "ok" of doctor, and what it covers. */
#include "verdict/host_rules.h"

bool rp_rails_have_gids(const struct rp_rails *rails)
{
	RP_EACH(rail, rails->list)
		if (!rail->here.gid || (rail->there.host && !rail->there.gid))
			return false;
	return rails->list.count > 0;
}

static void cite_only_rail(const struct rp_rail *rail, struct rp_finding *ok)
{
	const struct rp_end *here = &rail->here, *there = &rail->there;

	rp_finding_cite(ok, "The port is active with RoCE MTU %u, and has the GID %s on %s.",
			here->port->active_mtu, rp_host_gid_text(here->gid).s, here->gid->netdev);
	if (there->host)
		rp_finding_cite(ok, "The other end has RoCE MTU %u and the GID %s on %s.",
				there->port->active_mtu, rp_host_gid_text(there->gid).s,
				there->gid->netdev);
}

static void cite_rails(const struct rp_rails *rails, struct rp_finding *ok)
{
	if (rails->list.count == 1)
		cite_only_rail(rails->list.at, ok);
	else if (rails->list.at->there.host)
		rp_finding_cite(ok,
				"On each of the %zu rails, the two ends have routes to each other, "
				"and agree in their RoCE MTU and their kind of GID.",
				rails->list.count);
	else
		rp_finding_cite(ok, "Each of the %zu ports is active, and has a GID to use.",
				rails->list.count);
}

/* The question may come from a snapshot, so that the user has not seen it. */
static void cite_rails_left_out(const struct rp_rails *rails, struct rp_finding *ok)
{
	const struct rp_host *host = rails->list.at->here.host;
	struct rp_phrase ports = { "" };

	if (rails->is_survey)
		return;
	RP_EACH(port, host->ports)
		if (rp_port_could_be_rail(host, port) && rp_port_is_working(port) &&
		    !rp_rails_have(rails, port))
			rp_phrase_add(&ports, "%s", rp_host_port_text(port).s);
	if (ports.s[0])
		rp_finding_cite(ok,
				"-d or PEER chose that port, now or when a snapshot was saved. "
				"These were not judged: %s.",
				ports.s);
}

static void cite_unseen(const struct rp_host *host, struct rp_finding *ok)
{
	if (host->process.other_network)
		rp_finding_cite(ok, "On %s, the job's own routes and GIDs were not judged.",
				host->name);
	if (host->process.files == RP_VIEW_HIDDEN)
		rp_finding_cite(ok, "On %s, the job's own device files were not judged.",
				host->name);
}

void rp_declare_rails_ok(const struct rp_rails *rails, struct rp_report *report)
{
	const struct rp_rail *first = rails->list.at;
	const char *hosts = first->there.host ? "either host" : "this host";
	struct rp_phrase to_peer = { "" }, ports = { "" };
	struct rp_finding *ok;

	if (rails->list.count == 1 && rp_end_has_peer(&first->here))
		to_peer = rp_phrase(" to %s", rp_gid_text(&first->here.question.peer).s);
	RP_EACH(rail, rails->list)
		rp_phrase_add(&ports, "%s", rp_host_port_text(rail->here.port).s);
	ok = rp_report_add_finding(report, RP_CAUSE_OK, RP_PROVEN,
				   "Nothing on %s blocks RoCE%s through %s.", hosts, to_peer.s,
				   ports.s);
	cite_rails(rails, ok);
	cite_rails_left_out(rails, ok);
	cite_unseen(first->here.host, ok);
	if (first->there.host) {
		cite_unseen(first->there.host, ok);
		rp_finding_cite(ok, "No frame was sent, so the path is untested.");
		rp_finding_advise(ok, "Test the path with 'rdmapkt diag'.");
	} else {
		rp_finding_cite(ok,
				"No frame was sent, so the path and the other end are untested.");
		rp_finding_advise(
			ok, "Run 'rdmapkt doctor --save FILE' at the other end, and compare the "
			    "two ends with --against FILE. Test the path with 'rdmapkt diag'.");
	}
}
