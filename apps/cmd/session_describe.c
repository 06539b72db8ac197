/* The lines at the top of every run, and the same as JSON. */
#include <inttypes.h>

#include "cmd/session.h"
#include "port/eal.h"
#include "render/json.h"
#include "render/text.h"
#include "serve/cores.h"

static bool has_peer_qp(const struct session *s)
{
	if (s->opt->address.serving)
		return !options_raw(s->opt);
	return s->qps != SESSION_NO_QP && s->outcome.evidence.qp.qpn;
}

static void add_cores(struct rp_phrase *line, const struct rp_cores *cores)
{
	if (!cores->count)
		return;
	rp_phrase_add(line, "%s %u", cores->count > 1 ? "cores" : "core", cores->ids[0]);
	for (unsigned int i = 1; i < cores->count; i++)
		rp_phrase_add(line, "%u", cores->ids[i]);
}

static void describe_port(const struct session *s)
{
	const struct rp_device *device = &s->local.device;
	struct rp_phrase line = { "" };

	if (device->profile == &rp_profile_mlx5)
		rp_phrase_add(&line, "%s (%s on %s)", device->name, device->profile->name,
			      device->eal_name);
	else
		rp_phrase_add(&line, "%s (%s)", device->name, device->profile->name);
	if (local_end_sniffs(&s->local))
		rp_phrase_add(&line, "answers through a sniffer");
	rp_phrase_add(&line, "MTU %u", s->local.port.mtu);
	if (!s->local.by_verbs) {
		add_cores(&line, &s->local.cores);
		rp_phrase_add(&line, "%s", rp_eal_has_hugepages() ? "hugepages" : "no hugepages");
		rp_phrase_add(&line, "memory %s", s->local.memory_locked ? "locked" : "not locked");
	}
	text_line(s->outcome.progress, "Port", "%s", line.s);
}

static void describe_local(const struct session *s)
{
	const struct rp_path *path = &s->connection.peer.path;
	struct rp_phrase line = { "" };

	if (s->local.iface.sgid_origin)
		rp_phrase_add(&line, "%s (%s)", rp_gid_text(&path->sgid).s,
			      s->local.iface.sgid_origin);
	if (!s->local.by_verbs)
		rp_phrase_add(&line, "%s", rp_mac_text(&path->src_mac).s);
	if (path->tagged)
		rp_phrase_add(&line, "VLAN %u with priority %u", path->vlan, path->pcp);
	if (!options_raw(s->opt) && s->qps != SESSION_NO_QP)
		rp_phrase_add(&line, "QP 0x%06x", s->connection.qp->local_qpn);
	if (s->connection.connections.count > 1)
		rp_phrase_add(&line, "%u %s in all", s->connection.connections.count,
			      options_raw(s->opt) ? "queues" : "QPs");
	text_line(s->outcome.progress, "Local", "%s", line.s);
}

static void describe_peer(const struct session *s)
{
	static const char *const sources[] = {
		[QP_LOOPBACK] = "loopback", [QP_CM] = "CM",	      [QP_PERFTEST] = "perftest",
		[QP_BY_HAND] = "by hand",   [QP_MADE_UP] = "made up",
	};
	const struct rp_path *path = &s->connection.peer.path;
	struct rp_phrase line = { "" };

	if (!rp_gid_is_zero(&path->dgid))
		rp_phrase_add(&line, "%s", rp_gid_text(&path->dgid).s);
	if (s->connection.peer.mac_origin &&
	    !rp_gid_equal(&s->connection.peer.next_hop_ip, &path->dgid))
		rp_phrase_add(&line, "via %s", rp_gid_text(&s->connection.peer.next_hop_ip).s);
	if (s->connection.peer.mac_origin)
		rp_phrase_add(&line, "%s (%s)", rp_mac_text(&path->dst_mac).s,
			      s->connection.peer.mac_origin);
	if (has_peer_qp(s))
		rp_phrase_add(&line, "QP 0x%06x (%s)", s->connection.qp->remote_qpn,
			      sources[s->opt->qp.source]);
	if (line.s[0])
		text_line(s->outcome.progress, "Peer", "%s", line.s);
}

static void describe_roce(const struct session *s)
{
	const struct rp_qp *qp = s->connection.qp;
	struct rp_phrase line = { "" };

	if (s->qps == SESSION_ANY_VERB)
		rp_phrase_add(&line, "RC");
	else
		rp_phrase_add(&line, "RC %s", rp_verb_name(options_verb(s->opt)));
	rp_phrase_add(&line, "path MTU %u", qp->pmtu);
	rp_phrase_add(&line, "DSCP %u", qp->path.dscp);
	rp_phrase_add(&line, "PSN 0x%06x", qp->psn);
	if (options_verb(s->opt) != RP_VERB_SEND)
		rp_phrase_add(&line, "rkey 0x%x, address 0x%" PRIx64, qp->rkey, qp->addr);
	text_line(s->outcome.progress, qp->path.rocev1 ? "RoCEv1" : "RoCEv2", "%s", line.s);
}

static json_t *json_mac(const struct rp_mac *mac)
{
	if (rp_mac_is_zero(mac))
		return json_null();
	return json_string(rp_mac_text(mac).s);
}

static json_t *json_qp(const struct rp_qp *qp)
{
	char addr[24]; /* a JSON number does not hold 64 bits */

	snprintf(addr, sizeof(addr), "0x%" PRIx64, qp->addr);
	return json_pack("{si si si si si so ss}", "roce_version", qp->path.rocev1 ? 1 : 2, "sqpn",
			 qp->local_qpn, "dqpn", qp->remote_qpn, "psn", qp->psn, "pmtu_bytes",
			 qp->pmtu, "rkey", json_count(qp->rkey), "addr", addr);
}

static json_t *json_setup(const struct session *s)
{
	const struct rp_path *path = &s->connection.peer.path;
	json_t *cores = json_array();

	for (unsigned int i = 0; i < s->local.cores.count; i++)
		json_array_append_new(cores, json_count(s->local.cores.ids[i]));
	return json_pack("{ss ss si so sb so so so so so si si so}", "device", s->local.device.name,
			 "driver", s->local.device.profile->name, "mtu_bytes", s->local.port.mtu,
			 "cores", cores, "hugepages", !s->local.by_verbs && rp_eal_has_hugepages(),
			 "source_mac", json_mac(&path->src_mac), "dest_mac",
			 json_mac(&path->dst_mac), "sgid", json_gid(&path->sgid), "dgid",
			 json_gid(&path->dgid), "vlan",
			 json_maybe((struct rp_maybe){ path->tagged, path->vlan }), "dscp",
			 path->dscp, "hop_limit", path->hop_limit, "qp",
			 has_peer_qp(s) ? json_qp(s->connection.qp) : json_null());
}

void session_describe(struct session *s)
{
	describe_port(s);
	describe_local(s);
	describe_peer(s);
	if (has_peer_qp(s))
		describe_roce(s);
	fputc('\n', s->outcome.progress);
	session_record_setup(s);
}

void session_describe_cores(struct session *s, struct rp_server *server)
{
	struct rp_phrase line = { "" };
	json_t *cores = json_array();

	rp_server_settle(server);
	for (unsigned int i = 0; i <= server->other_count; i++) {
		uint64_t frames = i == 0 ? server->frames : server->others[i - 1].server.frames;
		unsigned int core = s->local.cores.ids[i];

		rp_phrase_add(&line, "%" PRIu64 " frames on core %u", frames, core);
		json_array_append_new(
			cores, json_pack("{si so}", "core", core, "frames", json_count(frames)));
	}
	json_object_set_new(s->outcome.document, "cores", cores);
	if (server->other_count)
		text_line(s->outcome.progress, "Cores", "%s", line.s);
}

void session_record_setup(struct session *s)
{
	json_t *setup = json_setup(s);

	json_object_set_new(setup, "memory_locked", json_boolean(s->local.memory_locked));
	json_object_set_new(setup, "sniffer", json_boolean(local_end_sniffs(&s->local)));
	json_object_set_new(s->outcome.document, "setup", setup);
}
