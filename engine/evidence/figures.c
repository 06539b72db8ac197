#include "evidence/figures.h"

#include <string.h>
#include <time.h>

#define PORTS_SHOWN 8

void rp_port_list_add(struct rp_port_list *list, uint16_t port)
{
	unsigned int at = 0;

	while (at < list->count && list->at[at] < port)
		at++;
	if (list->count == RP_PORTS_MAX || (at < list->count && list->at[at] == port))
		return;
	memmove(&list->at[at + 1], &list->at[at], (list->count - at) * sizeof(port));
	list->at[at] = port;
	list->count++;
}

bool rp_port_list_has(const struct rp_port_list *list, uint16_t port)
{
	for (unsigned int i = 0; i < list->count; i++)
		if (list->at[i] == port)
			return true;
	return false;
}

struct rp_phrase rp_port_list_text(const struct rp_port_list *list)
{
	struct rp_phrase text = { "" };

	for (unsigned int i = 0; i < rp_min(list->count, PORTS_SHOWN); i++)
		rp_phrase_add(&text, "%u", list->at[i]);
	if (list->count <= PORTS_SHOWN)
		return text;
	return rp_phrase("%s and %u more", text.s, list->count - PORTS_SHOWN);
}

struct rp_phrase rp_time_of_day_text(uint64_t unix_ns)
{
	time_t seconds = (time_t)(unix_ns / RP_SECOND);
	struct tm local = { .tm_zone = "" };

	localtime_r(&seconds, &local);
	return rp_phrase("%02d:%02d:%02d.%03u %s", local.tm_hour, local.tm_min, local.tm_sec,
			 (unsigned int)(unix_ns % RP_SECOND / RP_MS), local.tm_zone);
}
