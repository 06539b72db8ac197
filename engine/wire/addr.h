/* MAC addresses and GIDs. A GID is also our one type for IP addresses: IPv4 is ::ffff:a.b.c.d. */
#pragma once

#include <string.h>

#include "base/util.h"

struct rp_mac {
	uint8_t bytes[6];
};

struct rp_gid {
	uint8_t bytes[16];
};

#define RP_GID_IPV4_AT	 12
#define RP_MAC_BROADCAST ((struct rp_mac){ { 0xff, 0xff, 0xff, 0xff, 0xff, 0xff } })

/* Text is returned by value, so `rp_mac_text(&mac).s` can be an argument of printf. */
struct rp_addr_text {
	char s[46];
};

/* Six pairs of hex digits with colons or hyphens between them. */
bool rp_mac_parse(const char *text, struct rp_mac *mac);
struct rp_addr_text rp_mac_text(const struct rp_mac *mac);

/* IPv4, IPv6, or the eight full groups that show_gids prints. */
bool rp_gid_parse(const char *text, struct rp_gid *gid);
struct rp_addr_text rp_gid_text(const struct rp_gid *gid);

/* @address is a struct in_addr for AF_INET and a struct in6_addr for AF_INET6. */
struct rp_gid rp_gid_from_ip(int family, const void *address);

/* fe80:: with the modified EUI-64 of @mac: GID 0 of a RoCE port. */
struct rp_gid rp_gid_link_local(const struct rp_mac *mac);
bool rp_gid_is_link_local(const struct rp_gid *gid);
bool rp_gid_is_multicast(const struct rp_gid *gid);

static inline bool rp_mac_equal(const struct rp_mac *a, const struct rp_mac *b)
{
	return !memcmp(a, b, sizeof(*a));
}

static inline bool rp_mac_is_zero(const struct rp_mac *mac)
{
	return rp_mac_equal(mac, &(struct rp_mac){ 0 });
}

/* Broadcast counts as multicast. */
static inline bool rp_mac_is_multicast(const struct rp_mac *mac)
{
	return mac->bytes[0] & 1;
}

static inline bool rp_gid_equal(const struct rp_gid *a, const struct rp_gid *b)
{
	return !memcmp(a, b, sizeof(*a));
}

static inline bool rp_gid_is_zero(const struct rp_gid *gid)
{
	return rp_gid_equal(gid, &(struct rp_gid){ 0 });
}

#define RP_GID_IPV4(a, b, c, d) ((struct rp_gid){ { [10] = 0xff, 0xff, a, b, c, d } })

static inline bool rp_gid_is_ipv4(const struct rp_gid *gid)
{
	return !memcmp(gid, &RP_GID_IPV4(0, 0, 0, 0), RP_GID_IPV4_AT);
}

static inline const char *rp_gid_family_name(const struct rp_gid *gid)
{
	return rp_gid_is_ipv4(gid) ? "IPv4" : "IPv6";
}
