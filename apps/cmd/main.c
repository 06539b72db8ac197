#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "base/spelling.h"
#include "cli/commands.h"
#include "cli/output.h"
#include "cli/signals.h"
#include "peer/perftest_protocol.h"
#include "port/eal.h"
#include "render/record.h"

/* In the order of the help. A heading starts the commands for one job. */
static const struct listed_command {
	const struct command *command;
	const char *heading;
} commands[] = {
	{ &doctor_command, "Find out why RDMA fails between two hosts" },
	{ &ping_command, NULL },
	{ &diag_command, NULL },
	{ &trace_command, NULL },
	{ &fabric_command, "Check or watch a cluster" },
	{ &monitor_command, NULL },
	{ &lat_command, "Measure a link" },
	{ &bw_command, NULL },
	{ &serve_command, "Be the far end" },
	{ &decode_command, "Read captures" },
	{ &analyze_command, NULL },
	{ &send_command, "Test a RoCE stack, frame by frame" },
	{ &run_command, NULL },
};

/* Started through a link with one of these names, we stand in for that tool of perftest's. */
static const struct stand_in {
	const char *name;
	enum persona persona;
	const struct command *command;
} stand_ins[] = {
	{ "raw_ethernet_lat", AS_RAW_LAT, &lat_command },
	{ "raw_ethernet_bw", AS_RAW_BW, &bw_command },
	{ "raw_ethernet_burst_lat", AS_RAW_BURST_LAT, &lat_command },
};

/* Set for --help and --version, whose reader may leave as soon as it has seen enough. */
static bool only_informs;

/* perftest exits with 1 after --help and --version. */
static enum status informed_status(enum persona persona)
{
	if (persona == AS_RDMAPKT)
		return STATUS_OK;
	return STATUS_FINDING;
}

static enum status print_help(const struct command *command, enum persona persona)
{
	only_informs = true;
	help_print(command);
	return informed_status(persona);
}

static enum status print_overview(FILE *out)
{
	const struct listed_command *listed;

	only_informs = true;
	fprintf(out, "Usage: rdmapkt COMMAND [OPTION]... [PEER]\n"
		     "Measures RoCE and raw Ethernet, and tells what causes drops: the wire, the "
		     "MTU or the QP.\n");
	RP_FOR_EACH(listed, commands) {
		if (listed->heading)
			fprintf(out, "\n%s\n", listed->heading);
		fprintf(out, "  %-9s%s\n", listed->command->name, listed->command->summary);
	}
	fprintf(out, "\nTry 'rdmapkt diag --loopback --inject mtu=1500', which needs no hardware "
		     "and no root.\n'rdmapkt COMMAND --help' lists the options, and 'rdmapkt "
		     "--version' the release.\n");
	if (out == stdout)
		return STATUS_OK;
	return STATUS_CANNOT_RUN;
}

static enum status print_version(enum persona persona)
{
	only_informs = true;
	/* Scripts that ask perftest for its version get the one whose layout we follow. */
	if (persona == AS_RDMAPKT)
		printf("rdmapkt %s\n", RDMAPKT_VERSION);
	else
		printf("Version: " RP_PERFTEST_VERSION "\n");
	return informed_status(persona);
}

static enum status run(const struct command *command, enum persona persona, int argc, char **argv)
{
	static struct options opt;
	struct rp_error err;

	opt = (struct options){ .command = command->id, .persona = persona };

	if (options_parse(argc, argv, &opt, &err))
		return refuse_with(&err);
	if (opt.output.version)
		return print_version(persona);
	if (opt.output.help)
		return print_help(command, persona);
	if (options_settle(&opt, &err))
		return refuse_with(&err);
	return command->run(&opt);
}

static const struct command *find_command(const char *name)
{
	const struct listed_command *listed;

	RP_FOR_EACH(listed, commands)
		if (!strcmp(name, listed->command->name))
			return listed->command;
	return NULL;
}

static struct rp_phrase advice_for_command(const char *typed)
{
	struct rp_spelling spelling = { .typed = typed };
	const struct listed_command *listed;
	struct rp_gid address;

	if (rp_gid_parse(typed, &address))
		return rp_phrase("To test the path to that host, run 'rdmapkt diag %s'.",
				 rp_gid_text(&address).s);
	if (!strcmp(typed, "version"))
		return rp_phrase("Did you mean '--version'?");
	if (!strncmp(typed, "trace", strlen("trace")))
		return rp_phrase("Did you mean 'trace'?");
	if (typed[0] == '-')
		return rp_phrase("Put the command before its options.");
	RP_FOR_EACH(listed, commands)
		if (rp_spelling_is(&spelling, listed->command->name))
			return rp_phrase("Did you mean '%s'?", listed->command->name);
	if (rp_spelling_is_close(&spelling))
		return rp_phrase("Did you mean '%s'?", spelling.nearest);
	return rp_phrase("'rdmapkt --help' lists the commands.");
}

static enum status dispatch(int argc, char **argv)
{
	struct rp_error err;

	if (argc < 2)
		return print_overview(stderr);
	if (argc == 3 && !strcmp(argv[1], "help") && find_command(argv[2]))
		return print_help(find_command(argv[2]), AS_RDMAPKT);
	if (!strcmp(argv[1], "--help") || !strcmp(argv[1], "-h") || !strcmp(argv[1], "help"))
		return print_overview(stdout);
	if (!strcmp(argv[1], "--version") || !strcmp(argv[1], "-V"))
		return print_version(AS_RDMAPKT);
	if (find_command(argv[1]))
		return run(find_command(argv[1]), AS_RDMAPKT, argc - 2, argv + 2);
	rp_error_set(&err, "'%.80s' is not a command. %s", argv[1], advice_for_command(argv[1]).s);
	return refuse_with(&err);
}

static const struct stand_in *find_stand_in(const char *path)
{
	const struct stand_in *stand_in;

	RP_FOR_EACH(stand_in, stand_ins)
		if (path && !strcmp(basename(path), stand_in->name))
			return stand_in;
	return NULL;
}

/* Otherwise the first file that we open could become stdout or stderr, and get their text. */
static void occupy_standard_files(void)
{
	for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
		if (fcntl(fd, F_GETFD) < 0)
			open("/dev/null", O_RDONLY);
}

/* A reader such as head closes the pipe on purpose, so that needs no message. */
static enum status finish_output(enum status status)
{
	struct rp_error err;

	if (output_was_written())
		return status;
	if (output_reader_has_left())
		return only_informs ? status : STATUS_CANNOT_RUN;
	rp_error_set(&err, "The output could not be written. Check the disk that it goes to.");
	return refuse_with(&err);
}

static void give_up(const struct rp_error *err)
{
	_exit(refuse_with(err));
}

int main(int argc, char **argv)
{
	const struct stand_in *stand_in = find_stand_in(argv[0]);
	enum status status;

	record_begin(argc, argv);
	occupy_standard_files();
	signals_survive_failed_writes();
	rp_eal_on_fatal_error(give_up);
	setvbuf(stdout, NULL, _IOLBF, 0);
	if (!stand_in)
		return (int)finish_output(dispatch(argc, argv));
	status = run(stand_in->command, stand_in->persona, argc - 1, argv + 1);
	status = finish_output(status);
	/* To perftest, every failure is 1. */
	return status == STATUS_OK ? 0 : 1;
}
