#include "cli/commands.h"
#include "cli/option_spec.h"
#include "cli/wrap.h"

#define HELP_COLUMN 28

static void print_option(const struct option_spec *spec)
{
	int width;

	if (spec->letter)
		width = printf("  -%c, --%s", spec->letter, spec->name);
	else
		width = printf("      --%s", spec->name);
	if (spec->argument && spec->optional)
		width += printf("[=%s]", spec->argument);
	else if (spec->argument)
		width += printf(" %s", spec->argument);
	if (width >= HELP_COLUMN - 1) {
		putchar('\n');
		width = 0;
	}
	printf("%*s", HELP_COLUMN - width, "");
	text_wrap(stdout, HELP_COLUMN, spec->help);
}

static bool is_listed(const struct option_spec *spec, enum command_id command, bool common)
{
	unsigned int listed_by = spec->helps ? spec->helps : spec->commands;
	bool is_common = spec->common & command;

	return spec->help && (listed_by & command) && is_common == common;
}

/* Prints the common options under one heading, or the other options under their own. */
static void print_options(enum command_id command, bool common)
{
	const char *heading = "Common options";

	for (const struct option_spec *spec = option_table; spec < option_table + option_count;
	     spec++) {
		if (spec->heading && !common)
			heading = spec->heading;
		if (!is_listed(spec, command, common))
			continue;
		if (heading)
			printf("\n%s\n", heading);
		heading = NULL;
		print_option(spec);
	}
}

void help_print(const struct command *command)
{
	const char *operands = command->operands ? command->operands : "[PEER]";

	printf("Usage: rdmapkt %s [OPTION]...%s%s\n%s.\n\nExamples\n%s", command->name,
	       operands[0] ? " " : "", operands, command->summary, command->examples);
	print_options(command->id, true);
	print_options(command->id, false);
	if (command->id & (LAT | BW))
		printf("\nrdmapkt ignores perftest's other options if they mean nothing to DPDK, "
		       "and refuses the rest.\n");
	printf("\nExit status\n  ");
	text_wrap(stdout, 2, command->statuses);
}
