/* The commands. Each has its own file. */
#pragma once

#include "cli/options.h"
#include "cli/status.h"

struct command {
	const char *name;
	enum command_id id;
	const char *operands; /* for the help; NULL: "[PEER]" */
	const char *summary;
	const char *examples;
	const char *statuses; /* what each exit status means here */
	enum status (*run)(const struct options *opt);
};

extern const struct command lat_command, bw_command, ping_command, diag_command, trace_command,
	fabric_command, monitor_command, serve_command, doctor_command, decode_command,
	analyze_command, send_command, run_command;

void help_print(const struct command *command);
