/* A row of the option table, from which both the parser and --help work. */
#pragma once

#include "cli/options.h"

struct option_spec;

/* Stores @text, NULL for a flag, in @member. An error is printed after "--flag 'value': ". */
#define OPTION_READER(name)                                                                        \
	int name(const struct option_spec *spec, const char *text, void *member,                   \
		 struct rp_error *err)

struct option_spec {
	const char *heading; /* a row with this starts a section of the help, and is no option */
	const char *name;
	char letter;
	bool perftest; /* one of its names, which may be abbreviated */
	unsigned int commands;
	unsigned int helps;   /* of those, the ones whose help lists it; 0: all */
	unsigned int common;  /* and those that list it first, among the common options */
	const char *argument; /* its name in the help; NULL for a flag */
	bool optional;	      /* the argument is, and follows a '=' */
	OPTION_READER((*read));
	size_t member;
	uint64_t min, max;
	const char *only; /* for read_only: the values that we can honour, with "|" between them;
			     for read_field: its name */
	const char *help; /* NULL keeps it out of the help */
};

extern const struct option_spec option_table[];
extern const size_t option_count;

OPTION_READER(read_flag);     /* bool */
OPTION_READER(read_text);     /* const char * */
OPTION_READER(read_out_file); /* const char *, which is no name of stdout */
OPTION_READER(read_constant); /* struct rp_maybe: a flag that stores min */
OPTION_READER(read_integer);  /* struct rp_maybe, from min to max; likewise the next three */
OPTION_READER(read_size);
OPTION_READER(read_time);     /* needs a unit */
OPTION_READER(read_seconds);  /* a time that needs none */
OPTION_READER(read_choice);   /* struct rp_maybe: min + the word's place in the argument, "a|b" */
OPTION_READER(read_decimal);  /* double, above zero */
OPTION_READER(read_share);    /* struct share */
OPTION_READER(read_loss);     /* the same, and only with its % */
OPTION_READER(read_increase); /* likewise, and above 100% too */
OPTION_READER(read_ignored);  /* nothing: an option of perftest's that means nothing to DPDK */
OPTION_READER(read_refused);  /* nothing: one that we cannot honour, and must not ignore */
OPTION_READER(read_only);     /* nothing: one that we honour for some values */
OPTION_READER(read_ip);	      /* struct rp_gid: any address, for a header */
OPTION_READER(read_mac);
OPTION_READER(read_gid);
OPTION_READER(read_host); /* struct rp_gid, from a name too */
OPTION_READER(read_cores);
OPTION_READER(read_fault);	 /* struct port_options */
OPTION_READER(read_tcp_port);	 /* struct rp_maybe: perftest's own if it is left out */
OPTION_READER(read_peer);	 /* struct qp_options */
OPTION_READER(read_filter_host); /* struct rp_filter, like the next two */
OPTION_READER(read_filter_qp);
OPTION_READER(read_filter_opcodes);

/* In option_fabric.c; it adds to a struct fabric_options. */
OPTION_READER(read_devices);

/* In option_monitor.c; it fills a struct listen_option. */
OPTION_READER(read_listen);

/* In option_craft.c; they fill a struct craft_options. */
OPTION_READER(read_field);	/* the field that "only" names; a flag sets it to "bad" */
OPTION_READER(read_assignment); /* FIELD=VALUE */
int options_add_field(struct craft_options *craft, const char *name, size_t name_bytes,
		      const char *text, struct rp_error *err);
