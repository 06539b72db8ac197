#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "cli/commands.h"
#include "cli/output.h"
#include "cli/signals.h"
#include "peer/perftest_protocol.h"
#include "port/eal.h"
#include "render/record.h"

static const struct command *const commands[] = {
	&lat_command,	 &bw_command,	   &ping_command,   &diag_command,   &trace_command,
	&fabric_command, &monitor_command, &serve_command,  &decode_command, &analyze_command,
	&send_command,	 &run_command,	   &doctor_command,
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
	only_informs = true;
	fprintf(out, "Usage: rdmapkt COMMAND [OPTION]... [PEER]\n"
		     "Measures RoCE and raw Ethernet, and tells what causes drops: the wire, the "
		     "MTU or the QP.\n\n");
	for (size_t i = 0; i < RP_COUNT(commands); i++)
		fprintf(out, "  %-9s%s\n", commands[i]->name, commands[i]->summary);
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
	for (size_t i = 0; i < RP_COUNT(commands); i++)
		if (!strcmp(name, commands[i]->name))
			return commands[i];
	return NULL;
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
	rp_error_set(&err, "'%.80s' is not a command. 'rdmapkt --help' lists the commands.",
		     argv[1]);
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
