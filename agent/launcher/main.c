/* crossprof-agent: one static file that profiles any dynamically linked program. */
#include <errno.h>
#include <getopt.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "launcher/keeper.h"
#include "launcher/payload.h"
#include "launcher/program.h"

#define EXIT_USAGE 2
#define EXIT_OWN_FAILURE 125
#define EXIT_CANNOT_RUN 126
#define EXIT_NOT_FOUND 127
#define COUNT(array) (sizeof(array) / sizeof(*(array)))
#define HELP_COLUMN 29
#define DIGITS "0123456789"

/* Each flag sets one of the agent's variables. */
static const struct flag {
	const char *name;
	char letter;
	const char *value, *allowed, *variable, *help;
} flags[] = {
	{ "output", 'o', "FILE", NULL, "CPUPROFILE",
	  "the profile to write (default: PROGRAM.prof)" },
	{ "frequency", 'F', "HZ", DIGITS, "CPUPROFILE_FREQUENCY",
	  "samples per second (default: 100)" },
	{ "rate", 'r', "HZ", DIGITS, "CPUPROFILE_FREQUENCY", "the same as --frequency" },
	{ "duration", 'd', "SECONDS", DIGITS ".", "CPUPROFILE_DURATION",
	  "stop recording after this long; the program runs on" },
	{ "delay", 'D', "SECONDS", DIGITS ".", "CPUPROFILE_DELAY",
	  "start recording after this long" },
	{ "clock", 'c', "cpu|user", NULL, "CPUPROFILE_CLOCK",
	  "sample by all CPU time (the default), which can shorten a long read\n"
	  "or write; or by user time only, which interrupts no system call\n"
	  "and reports kernel time as one total" },
	{ "realtime", 'w', NULL, NULL, "CPUPROFILE_REALTIME",
	  "sample the wall clock, waits included; its signals interrupt waits\n"
	  "(EINTR) and can shorten long reads and writes" },
	{ "signal", 's', "NUMBER", DIGITS, "CPUPROFILESIGNAL",
	  "start or stop recording on this signal" },
	{ "max-size", 'm', "BYTES", DIGITS "kKmMgG", "CPUPROFILE_MAX_SIZE",
	  "start a new file at this size, such as 512K" },
	{ "max-files", 'n', "COUNT", DIGITS, "CPUPROFILE_MAX_FILES",
	  "how many files to keep (default: 2)" },
	{ "sync", 'S', "SECONDS", DIGITS ".", "CPUPROFILE_SYNC",
	  "sync the profile to disk this often" },
	{ "heap", 'H', "PREFIX", NULL, "HEAPPROFILE",
	  "profile the heap, into PREFIX.0001.heap and so on" },
	{ "heap-sample", 'B', "BYTES", DIGITS "kKmMgG", "HEAP_PROFILE_SAMPLE_INTERVAL",
	  "sample one allocation per this many bytes, such as 512K" },
	{ "heap-every", 'T', "SECONDS", DIGITS ".", "HEAP_PROFILE_TIME_INTERVAL",
	  "dump the heap this often" },
	{ "heap-signal", 'G', "NUMBER", DIGITS, "HEAPPROFILESIGNAL",
	  "dump the heap on this signal" },
	{ "leaks", 'L', NULL, NULL, "HEAPCHECK",
	  "check for leaks at exit, and exit 1 if there are any" },
	{ "help", 'h', NULL, NULL, NULL, "print this" },
	{ "version", 'V', NULL, NULL, NULL, "print the version" },
};

static void print_flag(const struct flag *flag)
{
	int column =
		printf("  -%c, --%s %s", flag->letter, flag->name, flag->value ? flag->value : "");

	for (const char *line = flag->help; *line; column = 0) {
		int length = (int)strcspn(line, "\n");

		printf("%*s%.*s\n", HELP_COLUMN - column, "", length, line);
		line += length + (line[length] == '\n');
	}
}

static void print_help(void)
{
	puts("Usage: crossprof-agent [options] -- PROGRAM [ARGS...]\n\n"
	     "Runs PROGRAM and records a CPU profile of it and of its children.\n"
	     "With --leaks or a --heap flag, it profiles the CPU only if a CPU flag is given too.\n"
	     "Copy the profile to the host, and read it there with crossprof.\n");
	for (const struct flag *flag = flags; flag < flags + COUNT(flags); flag++)
		print_flag(flag);
	puts("\nIf PROGRAM does not retry a short read or write, use --clock=user.\n"
	     "The exit status is PROGRAM's. If it was not run: 125, 126 or 127, as with env.");
}

static _Noreturn void wrong_usage(void)
{
	fputs("Try 'crossprof-agent --help'.\n", stderr);
	exit(EXIT_USAGE);
}

/* What the flags ask for. */
struct plan {
	bool cpu, heap, leaks;
	bool clock, realtime;
};

static bool is_allowed(const struct flag *flag, const char *value)
{
	if (flag->letter == 'c')
		return strcmp(value, "cpu") == 0 || strcmp(value, "user") == 0;
	return *value && !(flag->allowed && value[strspn(value, flag->allowed)]);
}

static void apply(const struct flag *flag, const char *value, struct plan *plan)
{
	if (flag->letter == 'h')
		print_help();
	if (flag->letter == 'V')
		puts("crossprof-agent " CROSSPROF_VERSION);
	if (!flag->variable)
		exit(EXIT_SUCCESS);
	if (!is_allowed(flag, value)) {
		fprintf(stderr, "crossprof-agent: --%s takes %s, not '%s'\n", flag->name,
			flag->value, value);
		wrong_usage();
	}
	setenv(flag->variable, flag->letter == 'L' ? "normal" : value, 1);
	*(flag->letter == 'L'      ? &plan->leaks
	  : *flag->variable == 'H' ? &plan->heap
				   : &plan->cpu) = true;
	plan->clock |= flag->letter == 'c';
	plan->realtime |= flag->letter == 'w';
}

/* A flag also overrides an inherited variable that asks for the other clock. */
static void settle_clock(const struct plan *plan)
{
	if (plan->clock && plan->realtime) {
		fputs("crossprof-agent: --clock and --realtime each choose the clock, so give only "
		      "one\n",
		      stderr);
		wrong_usage();
	}
	if (plan->clock)
		unsetenv("CPUPROFILE_REALTIME");
	if (plan->realtime)
		unsetenv("CPUPROFILE_CLOCK");
}

static struct plan parse_flags(int argc, char **argv)
{
	struct plan plan = { 0 };
	struct option options[COUNT(flags) + 1] = { 0 };
	char letters[2 * COUNT(flags) + 2] = "+", *end = letters + 1;

	for (size_t i = 0; i < COUNT(flags); i++) {
		options[i] = (struct option){ flags[i].name, flags[i].value != NULL, NULL,
					      flags[i].letter };
		*end++ = flags[i].letter;
		if (flags[i].value)
			*end++ = ':';
	}
	for (int letter; (letter = getopt_long(argc, argv, letters, options, NULL)) != -1;) {
		const struct flag *flag = flags;

		if (letter == '?')
			wrong_usage();
		while (flag->letter != letter)
			flag++;
		apply(flag, flag->value ? optarg : "1", &plan);
	}
	if (optind == argc) {
		fputs("crossprof-agent: no program to run\n", stderr);
		wrong_usage();
	}
	settle_clock(&plan);
	plan.cpu |= !plan.heap && !plan.leaks;
	return plan;
}

/* Makes the path absolute, so that children which change directory write beside their parent. */
static void choose_output(const char *variable, const char *program, const char *default_suffix,
			  const char *shown_suffix)
{
	const char *name = getenv(variable), *suffix = "";
	bool unnamed = !name || !*name;
	char directory[PATH_MAX], *path;

	if (unnamed) {
		name = strrchr(program, '/') + 1;
		suffix = default_suffix;
	}

	bool relative = *name != '/' && getcwd(directory, sizeof(directory));

	if (asprintf(&path, "%s%s%s%s", relative ? directory : "",
		     relative && directory[1] ? "/" : "", name, suffix) < 0)
		exit(EXIT_OWN_FAILURE);
	setenv(variable, path, 1);
	if (unnamed)
		fprintf(stderr, "crossprof-agent: writing %s%s\n", path, shown_suffix);
	free(path);
}

/* The CPU profiler goes last, since sanitizers and allocators want to come first. The heap profiler
 * must come before any allocator. */
static void preload(const struct payload *payload)
{
	const char *others = getenv("LD_PRELOAD"), *first = payload->path, *second = others;
	char *list;

	if (others && *others && payload->profiler == PROFILER_CPU) {
		first = others;
		second = payload->path;
	}
	if (asprintf(&list, "%s%s%s", first, second && *second ? ":" : "", second ? second : "") <
	    0)
		exit(EXIT_OWN_FAILURE);
	setenv("LD_PRELOAD", list, 1);
	free(list);
}

static _Noreturn void abandon(const struct payload *payloads, size_t count, const char *problem,
			      const char *advice)
{
	fprintf(stderr, "crossprof-agent: %s: %s. %s.\n", problem, strerror(errno), advice);
	for (size_t i = 0; i < count; i++)
		payload_remove(&payloads[i]);
	exit(EXIT_OWN_FAILURE);
}

/*
 * If standard error is closed, a payload may have descriptor 2. So only a fatal message may be
 * printed until the payloads are handed over.
 */
static void provide_libraries(const bool wanted[PROFILERS])
{
	struct payload payloads[PROFILERS];
	size_t count = 0;

	for (enum profiler profiler = 0; profiler < PROFILERS; profiler++) {
		if (!wanted[profiler])
			continue;
		if (!payload_open(&payloads[count], profiler))
			abandon(payloads, count, "cannot extract the profiler",
				"Set TMPDIR to a writable directory that is not mounted noexec");
		count++;
	}

	pid_t keeper = keeper_start(payloads, count);

	if (keeper < 0)
		abandon(payloads, count, "cannot start the process that holds the profiler",
			errno == ENOENT ? "Mount /proc" : "Preload the library itself instead");
	for (size_t i = 0; i < count; i++) {
		payload_hand_over(&payloads[i], keeper);
		preload(&payloads[i]);
	}
}

int main(int argc, char **argv)
{
	const struct plan plan = parse_flags(argc, argv);
	const bool wanted[PROFILERS] = { plan.cpu, plan.heap || plan.leaks };
	char path[PATH_MAX];

	if (!program_find(argv[optind], path, sizeof(path))) {
		fprintf(stderr, "crossprof-agent: %s: no such program\n", argv[optind]);
		return EXIT_NOT_FOUND;
	}

	struct program_verdict verdict = program_inspect(path, wanted);

	if (verdict.obstacle) {
		fprintf(stderr, "crossprof-agent: %s %s.\n", path, verdict.obstacle);
		return EXIT_OWN_FAILURE;
	}
	if (!verdict.has_agent)
		provide_libraries(wanted);
	if (plan.cpu)
		choose_output("CPUPROFILE", path, ".prof", "");
	if (plan.heap)
		choose_output("HEAPPROFILE", path, "", ".0001.heap and so on");
	execvp(path, argv + optind);

	int error = errno;

	fprintf(stderr, "crossprof-agent: cannot run %s: %s\n", path, strerror(error));
	return error == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN;
}
