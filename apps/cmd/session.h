/* The three parts of every live command, opened and closed in the right order. */
#pragma once

#include "cmd/connection.h"

/* What the lines at the top of a run say of QPs. */
enum session_qps {
	SESSION_ONE_VERB, /* a QP, and the operation of --op */
	SESSION_ANY_VERB,
	SESSION_NO_QP,
};

struct session {
	const struct options *opt;
	struct outcome outcome;
	struct local_end local;
	struct connection connection;
	enum session_qps qps;
	bool judges_own_peers; /* so the connection's peer only stands for them */
};

enum status session_begin(struct session *s, const struct command *command,
			  const struct options *opt, struct port_needs needs);

/* Opens the local end, and attaches the connection to it. */
enum status session_open(struct session *s);
enum status session_open_or_fall_back(struct session *s);

/* Prints who talks to whom, and where each address came from. */
void session_describe(struct session *s);

/* The same as JSON alone, with what has been learnt since. */
void session_record_setup(struct session *s);

/* Judges a step of diag or trace, and prints it. @context is the session. */
void session_record_step(void *context, enum rp_step step);

/* Closes everything, judges the evidence, prints the report, and returns the exit status. */
enum status session_end(struct session *s, enum status status);

/* How many frames each core of @server has handled, as JSON and, for several cores, as text. */
void session_describe_cores(struct session *s, struct rp_server *server);
