#include "ranks/watcher.h"

#include "base/stop.h"
#include "ranks/follower.h"

#define SURVEY_POLL_NS (250 * RP_MS)

struct connection {
	struct rp_watcher *watcher;
	struct rp_follower follower;
	bool awaits_opening; /* any other order was made for its last report */
	bool is_dismissed;
};

bool rp_watcher_open(struct rp_watcher *watcher, struct rp_survey survey)
{
	*watcher = (struct rp_watcher){ .surveyor = rp_surveyor_open(survey) };
	if (!watcher->surveyor)
		return false;
	return !survey.run(survey.context, &watcher->report);
}

void rp_watcher_close(struct rp_watcher *watcher)
{
	rp_surveyor_close(watcher->surveyor);
	rp_task_report_free(&watcher->report);
}

static int send_report(struct connection *connection)
{
	connection->awaits_opening = true;
	rp_surveyor_hurry(connection->watcher->surveyor);
	return rp_follower_report(&connection->follower, &connection->watcher->report);
}

static int renew_report(struct connection *connection)
{
	struct rp_watcher *watcher = connection->watcher;
	struct rp_task_report fresh;

	if (!rp_surveyor_poll(watcher->surveyor, &fresh))
		return 0;
	if (!rp_report_is_outdated(&watcher->report, &fresh) &&
	    !rp_agent_needs_reopening(connection->follower.agent)) {
		rp_task_report_free(&fresh);
		return 0;
	}
	rp_agent_close(connection->follower.agent);
	connection->follower.agent = NULL;
	rp_task_report_free(&watcher->report);
	watcher->report = fresh;
	return send_report(connection);
}

static int take_order(struct connection *connection, const struct rp_order *order)
{
	if (order->kind == RP_ORDER_END) {
		connection->is_dismissed = true;
		return 0;
	}
	if (connection->awaits_opening && order->kind != RP_ORDER_OPEN)
		return 0;
	connection->awaits_opening = false;
	return rp_follower_obey(&connection->follower, order);
}

static int follow_order(struct connection *connection)
{
	struct rp_order order;
	int failure;

	if (!rp_follower_wait(&connection->follower, SURVEY_POLL_NS))
		return 0;
	failure = rp_follower_receive(&connection->follower, &order);
	if (!failure)
		failure = take_order(connection, &order);
	rp_order_free(&order);
	return failure;
}

int rp_watcher_work(struct rp_watcher *watcher, struct rp_member *member, struct rp_error *err)
{
	struct connection connection = { .watcher = watcher, .follower.member = member };
	int failure = send_report(&connection);

	while (!failure && !connection.is_dismissed && !rp_stop_requested()) {
		failure = renew_report(&connection);
		if (!failure)
			failure = follow_order(&connection);
	}
	rp_agent_close(connection.follower.agent);
	if (!failure || rp_stop_requested())
		return 0;
	return rp_follower_explain(failure, err);
}
