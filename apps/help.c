#include "commands.h"
#include "option_spec.h"
#include "text.h"

#define HELP_COLUMN 28

static void print_option(const struct option_spec *spec)
{
	int width = spec->letter ? printf("  -%c, --%s", spec->letter, spec->name)
				 : printf("      --%s", spec->name);

	if (spec->argument)
		width += printf(spec->optional ? "[=%s]" : " %s", spec->argument);
	if (width >= HELP_COLUMN - 1) {
		putchar('\n');
		width = 0;
	}
	printf("%*s", HELP_COLUMN - width, "");
	text_wrap(stdout, HELP_COLUMN, spec->help);
}

void help_print(const struct command *command)
{
	const char *heading = NULL;

	printf("Usage: rdmapkt %s [OPTION]... %s\n%s.\n\nExamples\n%s", command->name,
	       command->operands ? command->operands : "[PEER]", command->summary,
	       command->examples);
	for (const struct option_spec *spec = option_table; spec < option_table + option_count;
	     spec++) {
		if (spec->heading)
			heading = spec->heading;
		if (!spec->help || !((spec->helps ? spec->helps : spec->commands) & command->id))
			continue;
		if (heading)
			printf("\n%s\n", heading);
		heading = NULL;
		print_option(spec);
	}
	if (command->id & (LAT | BW))
		printf("\nperftest's other options are accepted if they mean nothing to DPDK, and "
		       "refused by name if not.");
	printf("\nExit status: 0 no fault, 1 a finding, 2 could not run, 3 undetermined.\n");
}
