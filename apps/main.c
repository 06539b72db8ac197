#include <signal.h>
#include <string.h>

#include "base/stop.h"
#include "commands.h"

static const struct command *const commands[] = {
	&lat_command,
	&bw_command,
	&diag_command,
	&serve_command,
};

static enum status print_overview(FILE *out)
{
	fprintf(out,
		"Usage: rdmapkt COMMAND [OPTION]... [PEER]\n"
		"Measures RoCE and raw Ethernet, and tells who drops it: wire, MTU or QP.\n\n");
	for (size_t i = 0; i < RP_COUNT(commands); i++)
		fprintf(out, "  %-7s%s\n", commands[i]->name, commands[i]->summary);
	fprintf(out,
		"\nTry 'rdmapkt diag --loopback --inject mtu=1500', which needs no hardware and no "
		"root.\n'rdmapkt COMMAND --help' lists the options.\n");
	return out == stdout ? STATUS_OK : STATUS_CANNOT_RUN;
}

static enum status print_version(void)
{
	printf("rdmapkt %s\n", RDMAPKT_VERSION);
	return STATUS_OK;
}

static void on_signal(int number)
{
	(void)number;
	rp_stop_request();
}

static void catch_signals(void)
{
	const struct sigaction stop = { .sa_handler = on_signal, .sa_flags = SA_RESTART };

	sigaction(SIGINT, &stop, NULL);
	sigaction(SIGTERM, &stop, NULL);
	sigaction(SIGHUP, &stop, NULL);
	sigaction(SIGPIPE, &stop, NULL);
}

static enum status run(const struct command *command, int argc, char **argv)
{
	struct options opt = { .command = command->id };
	struct rp_error err;

	if (options_parse(argc, argv, &opt, &err))
		return refuse_with(&err);
	if (opt.output.version)
		return print_version();
	if (opt.output.help) {
		help_print(command);
		return STATUS_OK;
	}
	if (options_settle(&opt, &err))
		return refuse_with(&err);
	catch_signals();
	return command->run(&opt);
}

static enum status dispatch(int argc, char **argv)
{
	struct rp_error err;

	if (argc < 2)
		return print_overview(stderr);
	if (!strcmp(argv[1], "--help") || !strcmp(argv[1], "-h") || !strcmp(argv[1], "help"))
		return print_overview(stdout);
	if (!strcmp(argv[1], "--version") || !strcmp(argv[1], "-V"))
		return print_version();
	for (size_t i = 0; i < RP_COUNT(commands); i++)
		if (!strcmp(argv[1], commands[i]->name))
			return run(commands[i], argc - 2, argv + 2);
	rp_error_set(&err, "'%.80s' is not a command; 'rdmapkt --help' lists them", argv[1]);
	return refuse_with(&err);
}

int main(int argc, char **argv)
{
	struct rp_error err;
	enum status status;

	setvbuf(stdout, NULL, _IOLBF, 0);
	status = dispatch(argc, argv);
	if (!fflush(stdout) && !ferror(stdout))
		return (int)status;
	rp_error_set(&err,
		     "the output could not be written; check the pipe or the disk it goes to");
	return (int)refuse_with(&err);
}
