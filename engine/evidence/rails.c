#include "evidence/rails.h"

#include <bsd/string.h>

#include "evidence/job.h"
#include "evidence/pairing.h"

bool rp_port_could_be_rail(const struct rp_host *host, const struct rp_host_port *port)
{
	if (port->fabric != RP_ROCE || !port->gid_slots || rp_port_is_elsewhere(port))
		return false;
	return port->device[0] && !rp_host_active_member(host, port);
}

struct rp_end rp_end_on(const struct rp_host *host, const struct rp_host_port *port)
{
	struct rp_end end = { .host = host,
			      .question.port = rp_some(port->number),
			      .is_rail = true };

	strlcpy(end.question.device, port->device, sizeof(end.question.device));
	return end;
}

void rp_end_take_jobs_index(struct rp_end *end)
{
	struct rp_device_list devices = rp_job_devices(end->host, RP_NCCL);
	struct rp_maybe index = rp_nccl_number(end->host->process.settings.nccl_gid_index);

	if (!index.set || end->question.gid_index.set || !end->port)
		return;
	if (!rp_device_list_selects(&devices, end->port))
		return;
	end->question.gid_index = index;
	end->index_is_jobs = true;
}

int rp_rail_choose(struct rp_rail *rail, struct rp_error *err)
{
	rail->here.version = 0;
	rail->there.version = 0;
	if (!rail->there.host)
		return rp_end_choose(&rail->here, err);
	return rp_ends_choose(&rail->here, &rail->there, err);
}

bool rp_rails_have(const struct rp_rails *rails, const struct rp_host_port *port)
{
	RP_EACH(rail, rails->list)
		if (rail->here.port == port || rail->there.port == port)
			return true;
	return false;
}

const struct rp_end *rp_rail_end(const struct rp_rail *rail, const struct rp_host *host)
{
	if (rail->here.host == host)
		return &rail->here;
	return &rail->there;
}

const struct rp_host_port *rp_host_named_port(const struct rp_host *host)
{
	struct rp_end end = { .host = host, .question = host->question };
	struct rp_error unused;

	if (!host->question.device[0] || rp_end_choose(&end, &unused))
		return NULL;
	return end.port;
}

static int refuse_for_memory(struct rp_error *err)
{
	return rp_fail(err, ENOMEM, "There is no memory for the rails. Free some and try again.");
}

static int add_rail(struct rp_rails *rails, const struct rp_rail *asked, struct rp_error *err)
{
	struct rp_rail *rail = rp_list_add(&rails->list);
	int failure;

	if (!rail)
		return refuse_for_memory(err);
	*rail = *asked;
	failure = rp_rail_choose(rail, err);
	if (failure)
		return failure;
	rp_end_take_jobs_index(&rail->here);
	if (rail->there.host)
		rp_end_take_jobs_index(&rail->there);
	if (!rail->here.index_is_jobs && !rail->there.index_is_jobs)
		return 0;
	rail->here.question.peer = asked->here.question.peer;
	return rp_rail_choose(rail, err);
}

bool rp_port_is_working(const struct rp_host_port *port)
{
	return rp_host_port_active(port) && rp_port_has_address(port);
}

static bool any_is_working(const struct rp_port_set *ports)
{
	RP_EACH(one, ports->list)
		if (rp_port_is_working(one->port))
			return true;
	return false;
}

bool rp_job_has_chosen(const struct rp_host *host)
{
	struct rp_device_list nccl = rp_job_devices(host, RP_NCCL);

	if (!nccl.is_in_use)
		return false;
	RP_EACH(port, host->ports)
		if (rp_port_could_be_rail(host, port) && rp_port_is_working(port) &&
		    rp_device_list_selects(&nccl, port))
			return true;
	return false;
}

/* If the job has chosen among the rails, the others do not concern it. */
static bool collect_ports(const struct rp_host *host, struct rp_port_set *ports)
{
	ports->host = host;
	ports->is_jobs_choice = rp_job_has_chosen(host);
	RP_EACH(port, host->ports) {
		struct rp_port_choice *added;

		if (!rp_port_could_be_rail(host, port))
			continue;
		if (ports->is_jobs_choice && !rp_job_selects(host, port))
			continue;
		added = rp_list_add(&ports->list);
		if (!added)
			return false;
		added->port = port;
	}
	return true;
}

/* Where no port has a configured address, the link-local ones are all that there is. */
static bool counts_alone(const struct rp_port_set *ports, const struct rp_host_port *port)
{
	const struct rp_host_gid *best = rp_host_best_gid(ports->host, NULL, NULL);
	const struct rp_host_gid *own = rp_host_best_gid(ports->host, port, NULL);

	if (!rp_host_port_active(port) || !best)
		return false;
	if (rp_port_has_address(port))
		return true;
	return own && rp_gid_rank(own) == rp_gid_rank(best);
}

static int add_own_rails(struct rp_rails *rails, const struct rp_rail *asked,
			 const struct rp_port_set *ports, struct rp_error *err)
{
	RP_EACH(one, ports->list) {
		struct rp_rail rail = { .here = rp_end_on(ports->host, one->port) };

		if (!counts_alone(ports, one->port))
			continue;
		rail.here.question.gid_index = asked->here.question.gid_index;
		if (add_rail(rails, &rail, err))
			return -ENOMEM;
	}
	return 0;
}

/* An index that was saved with -d is for that port alone. */
static struct rp_maybe index_asked_of(const struct rp_end *asked, const struct rp_host_port *port)
{
	if (asked->question.device[0] && port != rp_host_named_port(asked->host))
		return (struct rp_maybe){ 0 };
	return asked->question.gid_index;
}

static int add_paired_rails(struct rp_rails *rails, const struct rp_rail *asked,
			    struct rp_port_set *ours, struct rp_port_set *theirs,
			    struct rp_error *err)
{
	if (!any_is_working(ours) || !any_is_working(theirs))
		return 0;
	if (ours->host->ports.count == 1 && theirs->host->ports.count == 1)
		return 0;
	rp_pair_ports(ours, theirs);
	RP_EACH(one, ours->list) {
		struct rp_rail rail;

		if (!one->partner ||
		    (!rp_port_is_working(one->port) && !rp_port_is_working(one->partner)))
			continue;
		rail.here = rp_end_on(ours->host, one->port);
		rail.there = rp_end_on(theirs->host, one->partner);
		rail.here.question.gid_index = asked->here.question.gid_index;
		rail.there.question.gid_index = index_asked_of(&asked->there, one->partner);
		if (add_rail(rails, &rail, err))
			return -ENOMEM;
	}
	return 0;
}

static int survey(struct rp_rails *rails, const struct rp_rail *asked, struct rp_error *err)
{
	struct rp_port_set ours = { 0 }, theirs = { 0 };
	bool has_memory = collect_ports(asked->here.host, &ours);
	int failure;

	if (has_memory && asked->there.host)
		has_memory = collect_ports(asked->there.host, &theirs);
	if (!has_memory)
		failure = refuse_for_memory(err);
	else if (asked->there.host)
		failure = add_paired_rails(rails, asked, &ours, &theirs, err);
	else
		failure = add_own_rails(rails, asked, &ours, err);
	rp_list_free(&ours.list.any);
	rp_list_free(&theirs.list.any);
	return failure;
}

int rp_rails_choose(struct rp_rails *rails, const struct rp_rail *asked, struct rp_error *err)
{
	rails->is_survey = !asked->here.question.device[0] && !rp_end_has_peer(&asked->here);
	if (rails->is_survey && survey(rails, asked, err))
		return -ENOMEM;
	if (rails->list.count)
		return 0;
	if (asked->there.question.device[0])
		rails->is_survey = false;
	/* Without a rail, the rules explain what the most promising port lacks. */
	return add_rail(rails, asked, err);
}
