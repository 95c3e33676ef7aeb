#include "launcher/flags.h"

#include "launcher/flag_help.h"
#include "launcher/flag_table.h"
#include "recorder/counters.h"
#include "runtime/allocate.h"
#include "runtime/messages.h"
#include "runtime/start.h"
#include "runtime/strings.h"
#include "runtime/variables.h"

#define STANDARD_OUTPUT 1
#define STANDARD_ERROR 2

struct parser {
	char **words; /* Those that are left. */
	struct plan plan;
	const char *values[MOST_FLAGS]; /* Null for a flag that was not given. */
	bool has_clock, has_realtime, has_slots;
};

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
static bool take_value(struct plan *plan, const struct agent_flag *flag, const char *value)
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
static bool *wish_of(struct parser *parser, const struct agent_flag *flag)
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

static void apply(struct parser *parser, const struct agent_flag *flag, const char *value)
{
	struct plan *plan = &parser->plan;

	if (flag->letter == 'h')
		flag_help_print();
	if (flag->letter == 'V')
		print(STANDARD_OUTPUT, "crossprof-agent " CROSSPROF_VERSION "\n");
	if (flag->variable && !*flag->variable)
		runtime_exit(0);
	if (!value)
		WRONG_USAGE("--%s requires an argument: %s", flag->name, flag->value);
	if (!take_value(plan, flag, value))
		WRONG_USAGE("--%s takes %s, not '%s'", flag->name, flag->value, value);
	parser->values[flag - flags] = value;
	if (!flag->variable) {
		plan->outside = true;
		plan->all |= flag->letter == 'a';
		plan->waits |= flag->letter == WAITS;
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

static const struct agent_flag *flag_named(const char *name)
{
	const struct agent_flag *found = NULL;
	size_t matches = 0;

	for (const struct agent_flag *flag = flags; flag < flags + flag_count; flag++) {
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

	const struct agent_flag *flag = flag_named(name);

	if (equals && !flag->value)
		WRONG_USAGE("--%s takes no argument", flag->name);
	apply(parser, flag, !flag->value ? "1" : equals ? equals + 1 : next_word(parser));
}

static void parse_letters(struct parser *parser, const char *letters)
{
	for (; *letters; letters++) {
		const struct agent_flag *flag = flags;

		while (flag->letter != *letters || flag->letter < FIRST_LETTER)
			if (++flag == flags + flag_count)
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
			    "--all, --pid, --outside, --waits or --event",
			    plan->needs_library);
	if (plan->event)
		counter_find(plan->event, &counter);
	if (plan->waits && !counter.is_clock)
		WRONG_USAGE(
			"--waits records CPU time beside the waits, so give no --event with it");
	if (plan->period && counter.is_clock)
		WRONG_USAGE("--period is for an --event such as cycles. For time, use --frequency");
}

static const char *value_of(const struct parser *parser, const char *name)
{
	return parser->values[flag_named(name) - flags];
}

/* For the flags that record no profile. `letters` are those that go with `name`. */
static void check_company(const struct parser *parser, const char *name, const char *letters)
{
	for (size_t i = 0; i < flag_count; i++)
		if (parser->values[i] && !text_equal(flags[i].name, name) &&
		    !text_find(letters, flags[i].letter))
			WRONG_USAGE("--%s cannot be used with --%s", flags[i].name, name);
	if (parser->plan.program)
		WRONG_USAGE("--%s runs no program, so '%s' is not expected", name,
			    *parser->plan.program);
}

static uint32_t read_cap(const struct parser *parser, const char *name, uint32_t least,
			 uint32_t most, uint32_t fallback)
{
	const char *text = value_of(parser, name);

	if (!text)
		return fallback;

	const char *rest = text, *units = "kmg";
	uint64_t cap = take_count(&rest);
	const char *unit = text_find(units, *rest | 0x20);

	cap <<= unit ? 10 * (unit - units + 1) : 0;
	if (rest[unit != NULL] || cap < least || cap > most)
		WRONG_USAGE("with --catch-crashes, --%s takes from %u to %u, not '%s'", name, least,
			    most, text);
	return (uint32_t)cap;
}

static void settle_crashes(struct parser *parser)
{
	struct crash_caps *caps = &parser->plan.crash_caps;

	check_company(parser, "catch-crashes", "mn");
	caps->files = read_cap(parser, "max-files", 1, CRASH_MOST_FILES, CRASH_DEFAULT_FILES);
	caps->bytes = read_cap(parser, "max-size", CRASH_LEAST_BYTES, CRASH_MOST_BYTES,
			       CRASH_DEFAULT_BYTES);
}

static void settle_backtrace(struct parser *parser)
{
	check_company(parser, "backtrace", "po");
	if (!parser->plan.pid_count)
		WRONG_USAGE("--backtrace needs --pid");
	parser->plan.output = value_of(parser, "output");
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
	if ((parser.plan.crash_directory = value_of(&parser, "catch-crashes")))
		settle_crashes(&parser);
	else if ((parser.plan.backtrace = value_of(&parser, "backtrace")))
		settle_backtrace(&parser);
	else
		check_targets(&parser.plan);
	settle_clock(&parser);
	if (parser.has_slots && !parser.plan.guard)
		WRONG_USAGE("--guard-slots needs --guard");
	parser.plan.cpu |= !parser.plan.heap && !parser.plan.leaks && !parser.plan.guard;
	return parser.plan;
}
