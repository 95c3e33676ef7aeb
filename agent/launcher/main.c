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
#define DIGITS "0123456789"

/* Each flag sets one of the agent's variables. */
static const struct flag {
	const char *name;
	char letter;
	const char *value, *allowed, *variable, *help;
} flags[] = {
	{ "output", 'o', "FILE", NULL, "CPUPROFILE", "where to write (default: PROGRAM.prof)" },
	{ "frequency", 'F', "HZ", DIGITS, "CPUPROFILE_FREQUENCY",
	  "samples a second (default: 100)" },
	{ "rate", 'r', "HZ", DIGITS, "CPUPROFILE_FREQUENCY", "the same" },
	{ "duration", 'd', "SECONDS", DIGITS ".", "CPUPROFILE_DURATION",
	  "stop recording after this long; the program runs on" },
	{ "delay", 'D', "SECONDS", DIGITS ".", "CPUPROFILE_DELAY",
	  "start recording after this long" },
	{ "realtime", 'w', NULL, NULL, "CPUPROFILE_REALTIME",
	  "sample the wall clock, waits included" },
	{ "signal", 's', "NUMBER", DIGITS, "CPUPROFILESIGNAL",
	  "start and stop at each such signal" },
	{ "max-size", 'm', "BYTES", DIGITS "kKmMgG", "CPUPROFILE_MAX_SIZE",
	  "start a new file at this size, such as 512K" },
	{ "max-files", 'n', "COUNT", DIGITS, "CPUPROFILE_MAX_FILES",
	  "how many to keep (default: 2)" },
	{ "sync", 'S', "SECONDS", DIGITS ".", "CPUPROFILE_SYNC", "write to the disk this often" },
	{ "heap", 'H', "PREFIX", NULL, "HEAPPROFILE",
	  "profile the heap, into PREFIX.0001.heap and so on" },
	{ "heap-sample", 'B', "BYTES", DIGITS "kKmM", "HEAP_PROFILE_SAMPLE_INTERVAL",
	  "record one allocation in this many bytes, such as 512K" },
	{ "heap-every", 'T', "SECONDS", DIGITS ".", "HEAP_PROFILE_TIME_INTERVAL",
	  "dump the heap this often" },
	{ "heap-signal", 'G', "NUMBER", DIGITS, "HEAPPROFILESIGNAL",
	  "dump it at each such signal" },
	{ "leaks", 'L', NULL, NULL, "HEAPCHECK",
	  "check for leaks at exit, and exit 1 if there are any" },
	{ "help", 'h', NULL, NULL, NULL, "print this" },
	{ "version", 'V', NULL, NULL, NULL, "print the version" },
};

static void print_help(void)
{
	puts("Usage: crossprof-agent [options] -- PROGRAM [ARGS...]\n\n"
	     "Runs PROGRAM and records a CPU profile of it and of its children.\n"
	     "With --leaks or a --heap flag, it does so only if a CPU flag is given too.\n"
	     "Copy the profile to the host, and read it there with crossprof.\n");
	for (const struct flag *flag = flags; flag < flags + COUNT(flags); flag++)
		printf("  -%c, --%s %-*s %s\n", flag->letter, flag->name,
		       19 - (int)strlen(flag->name), flag->value ? flag->value : "", flag->help);
	puts("\nThe exit status is PROGRAM's. If it was not run: 125, 126 or 127, as with env.");
}

static _Noreturn void wrong_usage(void)
{
	fputs("Try 'crossprof-agent --help'.\n", stderr);
	exit(EXIT_USAGE);
}

/* What the flags ask for. */
struct plan {
	bool cpu, heap, leaks;
};

static void apply(const struct flag *flag, const char *value, struct plan *plan)
{
	if (flag->letter == 'h')
		print_help();
	if (flag->letter == 'V')
		puts("crossprof-agent " CROSSPROF_VERSION);
	if (!flag->variable)
		exit(EXIT_SUCCESS);
	if (!*value || (flag->allowed && value[strspn(value, flag->allowed)])) {
		fprintf(stderr, "crossprof-agent: --%s takes %s, not '%s'\n", flag->name,
			flag->value, value);
		wrong_usage();
	}
	setenv(flag->variable, flag->letter == 'L' ? "normal" : value, 1);
	*(flag->letter == 'L'      ? &plan->leaks
	  : *flag->variable == 'H' ? &plan->heap
				   : &plan->cpu) = true;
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
	plan.cpu |= !plan.heap && !plan.leaks;
	return plan;
}

/* Absolute, so that children which change their directory write beside their parent. */
static void choose_output(const char *variable, const char *program, const char *default_suffix,
			  const char *ending)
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
		fprintf(stderr, "crossprof-agent: writing %s%s\n", path, ending);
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

/* If standard error is closed, a payload may have its number. So until they are handed over, only
 * a fatal message may be printed. */
static void provide_libraries(const bool wanted[PROFILERS])
{
	struct payload payloads[PROFILERS];
	size_t count = 0;

	for (enum profiler profiler = 0; profiler < PROFILERS; profiler++) {
		if (!wanted[profiler])
			continue;
		if (!payload_open(&payloads[count], profiler))
			abandon(payloads, count, "cannot unpack the profiler",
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
