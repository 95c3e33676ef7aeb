#include "launcher/flags.h"

#include "recorder/counters.h"
#include "runtime/allocate.h"
#include "runtime/messages.h"
#include "runtime/start.h"
#include "runtime/strings.h"
#include "runtime/variables.h"

#define STANDARD_OUTPUT 1
#define STANDARD_ERROR 2
#define HELP_COLUMN 29
#define DIGITS "0123456789"

/* These stand in for the letter of a flag that has none. */
enum {
	HEAP_MMAP = 1,
	GUARD,
	GUARD_SLOTS,
	FIRST_LETTER = 'A',
};

/* A flag with a variable may be abbreviated. The others came later, and must not make an
 * abbreviation in someone's script ambiguous. */
static const struct flag {
	const char *name;
	char letter;
	const char *value, *allowed, *variable, *help;
} flags[] = {
	{ "all", 'a', NULL, NULL, NULL, "sample the whole board, with the kernel" },
	{ "pid", 'p', "PID[,PID]", DIGITS ", \n", NULL,
	  "sample running processes, with their later threads and children" },
	{ "outside", 'O', NULL, NULL, NULL,
	  "sample PROGRAM with the kernel, and load nothing into it" },
	{ "event", 'e', "NAME", NULL, NULL,
	  "what to sample from outside: cpu-clock (the default), cycles,\n"
	  "instructions, cache-misses, branch-misses, page-faults, or a raw\n"
	  "counter such as r11" },
	{ "period", 'P', "COUNT", DIGITS, NULL,
	  "take one sample per this many events, instead of at a frequency" },
	{ "output", 'o', "FILE", NULL, "CPUPROFILE",
	  "the profile to write (default: PROGRAM.prof, or board.prof)" },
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
	{ "heap-mmap", HEAP_MMAP, NULL, NULL, "HEAP_PROFILE_MMAP",
	  "also count the program's own anonymous mmap calls" },
	{ "leaks", 'L', NULL, NULL, "HEAPCHECK",
	  "check for leaks at exit, and exit 1 if there are any" },
	{ "guard", GUARD, "N", DIGITS, "HEAP_GUARD",
	  "put one allocation in N between guard pages, to catch overflows\n"
	  "and uses after free" },
	{ "guard-slots", GUARD_SLOTS, "COUNT", DIGITS, "HEAP_GUARD_SLOTS",
	  "how many allocations can be guarded at once" },
	{ "help", 'h', NULL, NULL, "", "print this" },
	{ "version", 'V', NULL, NULL, "", "print the version" },
};

struct parser {
	char **words; /* Those that are left. */
	struct plan plan;
	bool has_clock, has_realtime, has_slots;
};

static void print_flag(const struct flag *flag)
{
	static const char spaces[HELP_COLUMN + 1] = "                             ";
	const char letter[] = { '-', flag->letter, ',', '\0' };
	char head[HELP_COLUMN + 1], line[80];
	size_t column = text_format(head, sizeof(head), "  %s --%s %s",
				    flag->letter < FIRST_LETTER ? "   " : letter, flag->name,
				    flag->value ?: "");

	for (const char *at = flag->help; at; column = 0, *head = '\0') {
		const char *end = text_find(at, '\n');

		text_copy(line, sizeof(line), at, end ? (size_t)(end - at) : SIZE_MAX);
		print(STANDARD_OUTPUT, "%s%s%s\n", head, spaces + column, line);
		at = end ? end + 1 : NULL;
	}
}

static void print_help(void)
{
	print(STANDARD_OUTPUT,
	      "Usage: crossprof-agent [options] -- PROGRAM [ARGS...]\n"
	      "       crossprof-agent [options] --pid PID[,PID]\n"
	      "       crossprof-agent [options] --all [-- PROGRAM [ARGS...]]\n\n"
	      "Runs PROGRAM and records a CPU profile of it and of its children.\n"
	      "With --leaks, --guard or a --heap flag, it profiles the CPU only if a CPU flag\n"
	      "is given too.\n"
	      "--pid and --all record what is already running, until Ctrl-C or --duration.\n"
	      "Copy the profile to the host, and read it there with crossprof.\n\n");
	for (const struct flag *flag = flags; flag < flags + COUNT(flags); flag++)
		print_flag(flag);
	print(STANDARD_OUTPUT,
	      "\nIf PROGRAM does not retry a short read or write, use --clock=user.\n"
	      "The exit status is PROGRAM's. If it was not run: 125, 126 or 127, as with env.\n");
}

#define WRONG_USAGE(...) (say(__VA_ARGS__), end_wrong_usage())

static _Noreturn void end_wrong_usage(void)
{
	print(STANDARD_ERROR, "Try 'crossprof-agent --help'.\n");
	runtime_exit(EXIT_USAGE);
}

/* Reads a number from 1 to INT32_MAX, or returns 0. */
static uint32_t take_count(const char **text)
{
	const char *start = *text;
	const uint64_t number = text_parse_wide(text, 10);

	return *text - start <= 10 && number <= INT32_MAX ? (uint32_t)number : 0;
}

/* Spaces and line feeds also separate them, as pidof and pgrep print them. */
static bool add_pids(struct plan *plan, const char *list)
{
	do {
		plan->pids = reallocate(plan->pids, plan->pid_count + 1, sizeof(*plan->pids));
		plan->pids[plan->pid_count] = take_count(&list);
		if (!plan->pids[plan->pid_count++])
			return false;
	} while (*list++);
	return true;
}

/* Returns whether the value is a valid one. */
static bool take_value(struct plan *plan, const struct flag *flag, const char *value)
{
	for (const char *at = value; flag->allowed && *at; at++)
		if (!text_find(flag->allowed, *at))
			return false;
	switch (flag->letter) {
	case 'c':
		return text_equal(value, "cpu") || text_equal(value, "user");
	case 'p':
		return add_pids(plan, value);
	case 'P':
		return (plan->period = take_count(&value));
	case GUARD:
	case GUARD_SLOTS:
		return take_count(&value);
	case 'e':
		if (!counter_find(plan->event = value, &(struct counter){ 0 }))
			WRONG_USAGE("there is no event '%s'. The events are %s", value,
				    COUNTER_NAMES);
		return true;
	default:
		return *value;
	}
}

/* The part of the plan that a flag with a variable asks for. */
static bool *wish_of(struct parser *parser, const struct flag *flag)
{
	switch (flag->letter) {
	case 'L':
		return &parser->plan.leaks;
	case GUARD:
		return &parser->plan.guard;
	case GUARD_SLOTS:
		return &parser->has_slots;
	default:
		return *flag->variable == 'H' ? &parser->plan.heap : &parser->plan.cpu;
	}
}

static void apply(struct parser *parser, const struct flag *flag, const char *value)
{
	struct plan *plan = &parser->plan;

	if (flag->letter == 'h')
		print_help();
	if (flag->letter == 'V')
		print(STANDARD_OUTPUT, "crossprof-agent " CROSSPROF_VERSION "\n");
	if (flag->variable && !*flag->variable)
		runtime_exit(0);
	if (!value)
		WRONG_USAGE("--%s requires an argument: %s", flag->name, flag->value);
	if (!take_value(plan, flag, value))
		WRONG_USAGE("--%s takes %s, not '%s'", flag->name, flag->value, value);
	if (!flag->variable) {
		plan->outside = true;
		plan->all |= flag->letter == 'a';
		return;
	}
	variable_set(flag->variable, flag->letter == 'L' ? "normal" : value);
	*wish_of(parser, flag) = true;
	if (*flag->variable == 'H' || flag->letter == 'w' || flag->letter == 's')
		plan->needs_library = flag->name;
	parser->has_clock |= flag->letter == 'c';
	parser->has_realtime |= flag->letter == 'w';
}

/* Null if there is none. */
static const char *next_word(struct parser *parser)
{
	return *parser->words ? *parser->words++ : NULL;
}

static const struct flag *flag_named(const char *name)
{
	const struct flag *found = NULL;
	size_t matches = 0;

	for (const struct flag *flag = flags; flag < flags + COUNT(flags); flag++) {
		if (text_equal(flag->name, name))
			return flag;
		if (flag->variable && text_after(flag->name, name)) {
			found = flag;
			matches++;
		}
	}
	if (matches > 1)
		WRONG_USAGE("option '--%s' is ambiguous", name);
	if (!found)
		WRONG_USAGE("unrecognized option '--%s'", name);
	return found;
}

static void parse_long(struct parser *parser, const char *text)
{
	const char *equals = text_find(text, '=');
	char name[64];

	text_copy(name, sizeof(name), text, equals ? (size_t)(equals - text) : SIZE_MAX);

	const struct flag *flag = flag_named(name);

	if (equals && !flag->value)
		WRONG_USAGE("--%s takes no argument", flag->name);
	apply(parser, flag, !flag->value ? "1" : equals ? equals + 1 : next_word(parser));
}

static void parse_letters(struct parser *parser, const char *letters)
{
	for (; *letters; letters++) {
		const struct flag *flag = flags;

		while (flag->letter != *letters || flag->letter < FIRST_LETTER)
			if (++flag == flags + COUNT(flags))
				WRONG_USAGE("invalid option -- '%s'", (char[]){ *letters, '\0' });
		if (flag->value) {
			apply(parser, flag, letters[1] ? letters + 1 : next_word(parser));
			return;
		}
		apply(parser, flag, "1");
	}
}

/* A flag also overrides an inherited variable that asks for the other clock. */
static void settle_clock(const struct parser *parser)
{
	if (parser->has_clock && parser->has_realtime)
		WRONG_USAGE("--clock and --realtime each choose the clock, so give only one");
	if (parser->has_clock)
		variable_set("CPUPROFILE_REALTIME", NULL);
	if (parser->has_realtime)
		variable_set("CPUPROFILE_CLOCK", NULL);
}

static void check_targets(const struct plan *plan)
{
	struct counter counter = { .is_clock = true };

	if (plan->pid_count && (plan->all || plan->program))
		WRONG_USAGE("--pid chooses what to sample, so give no %s with it",
			    plan->all ? "--all" : "PROGRAM");
	if (!plan->program && !plan->all && !plan->pid_count)
		WRONG_USAGE("no program to run");
	if (plan->outside && plan->needs_library)
		WRONG_USAGE("--%s needs a library inside the program, so it cannot be used with "
			    "--all, --pid, --outside or --event",
			    plan->needs_library);
	if (plan->event)
		counter_find(plan->event, &counter);
	if (plan->period && counter.is_clock)
		WRONG_USAGE("--period is for an --event such as cycles. For time, use --frequency");
}

struct plan flags_parse(char **words)
{
	struct parser parser = { .words = words + (*words != NULL) };

	while (*parser.words && **parser.words == '-' && (*parser.words)[1]) {
		const char *word = next_word(&parser);

		if (text_equal(word, "--"))
			break;
		if (word[1] == '-')
			parse_long(&parser, word + 2);
		else
			parse_letters(&parser, word + 1);
		/* As in --pid $(pidof nginx). */
		while (parser.plan.pid_count && *parser.words && text_is_digit(**parser.words))
			apply(&parser, flag_named("pid"), next_word(&parser));
	}
	parser.plan.program = *parser.words ? parser.words : NULL;
	check_targets(&parser.plan);
	settle_clock(&parser);
	if (parser.has_slots && !parser.plan.guard)
		WRONG_USAGE("--guard-slots needs --guard");
	parser.plan.cpu |= !parser.plan.heap && !parser.plan.leaks && !parser.plan.guard;
	return parser.plan;
}
