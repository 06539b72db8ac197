#include "cmd/metrics_clients.h"

#include <sys/socket.h>

#define REQUEST_NS (5 * RP_SECOND)
#define ANSWER_NS  (10 * RP_SECOND) /* Prometheus's default scrape_timeout */
#define BYTE_NS	   250		    /* 4 MB/s */

struct metrics_client *metrics_clients_add(struct metrics_clients *clients, int fd,
					   const struct rp_gid *address, uint64_t now_ns)
{
	struct metrics_client *client;

	RP_FOR_EACH(client, clients->all) {
		if (client->is_open)
			continue;
		*client = (struct metrics_client){
			.is_open = true,
			.fd = fd,
			.address = *address,
			.opened_ns = now_ns,
			.deadline_ns = now_ns + REQUEST_NS,
		};
		return client;
	}
	return NULL;
}

bool metrics_clients_have_room(const struct metrics_clients *clients)
{
	const struct metrics_client *client;

	RP_FOR_EACH(client, clients->all)
		if (!client->is_open)
			return true;
	return false;
}

static bool is_served(const struct metrics_client *client)
{
	return client->is_open && !client->is_dropped;
}

/* Without lingering, the kernel too forgets what the client has not read. */
static void drop(struct metrics_client *client)
{
	const struct linger at_once = { .l_onoff = 1 };

	setsockopt(client->fd, SOL_SOCKET, SO_LINGER, &at_once, sizeof(at_once));
	shutdown(client->fd, SHUT_RDWR);
	client->is_dropped = true;
}

/* Readers count apart, so that silent connections cannot end a scrape from the same address. */
static bool are_alike(const struct metrics_client *a, const struct metrics_client *b)
{
	return rp_gid_equal(&a->address, &b->address) && !a->body == !b->body;
}

static unsigned int count_alike(const struct metrics_clients *clients,
				const struct metrics_client *like)
{
	const struct metrics_client *client;
	unsigned int count = 0;

	RP_FOR_EACH(client, clients->all)
		if (is_served(client) && are_alike(client, like))
			count++;
	return count;
}

void metrics_clients_drop_one(struct metrics_clients *clients)
{
	struct metrics_client *client, *chosen = NULL;
	unsigned int most = 0;

	RP_FOR_EACH(client, clients->all) {
		unsigned int count;

		if (!is_served(client))
			continue;
		count = count_alike(clients, client);
		if (chosen && count < most)
			continue;
		if (chosen && count == most && client->opened_ns >= chosen->opened_ns)
			continue;
		chosen = client;
		most = count;
	}
	if (chosen)
		drop(chosen);
}

uint64_t metrics_clients_drop_late(struct metrics_clients *clients, uint64_t now_ns)
{
	struct metrics_client *client;
	uint64_t next_ns = RP_NEVER;

	RP_FOR_EACH(client, clients->all) {
		if (!is_served(client))
			continue;
		if (client->deadline_ns <= now_ns)
			drop(client);
		else
			next_ns = rp_min(next_ns, client->deadline_ns);
	}
	return next_ns;
}

void metrics_client_start_answer(struct metrics_client *client, size_t bytes, uint64_t now_ns)
{
	client->deadline_ns = now_ns + ANSWER_NS + (uint64_t)bytes * BYTE_NS;
}
