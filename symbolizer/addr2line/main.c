/* crossprof-addr2line: the symbolizer behind the flags and output of GNU addr2line. */
#include <errno.h>
#include <getopt.h>
#include <poll.h>
#include <string.h>
#include <unistd.h>

#include "addr2line/answer.h"
#include "addr2line/crash_log.h"
#include "base/lines.h"
#include "cli/search_flags.h"

#define PROGRAM "crossprof-addr2line"
#define CHUNK (1 << 16)
#define LARGEST_BATCH (4 << 20)
#define MODULES_WITH_WORKERS 16
#define FIRST_SEARCH_FLAG 256

struct job {
	struct command_line line;
	struct search search;
	struct notices notices;
	struct files files;
	struct crash_log log;
	struct answer_style style;
	struct answering answering;
	struct module *working[MODULES_WITH_WORKERS]; /* The last to be asked comes first. */
	const char *section;
	uint64_t base; /* The section's address. */
	bool help, version;
};

static const struct {
	struct option option;
	const char *value, *help;
} own_flags[] = {
	{ { "exe", required_argument, NULL, 'e' },
	  "FILE",
	  "the program or library (a.out); with --sysroot, its path on the board" },
	{ { "addresses", no_argument, NULL, 'a' }, "", "print each address first" },
	{ { "functions", no_argument, NULL, 'f' }, "", "print functions" },
	{ { "inlines", no_argument, NULL, 'i' },
	  "",
	  "also print the functions that it was inlined into" },
	{ { "demangle", optional_argument, NULL, 'C' }, "", "demangle C++ and Rust names" },
	{ { "basenames", no_argument, NULL, 's' }, "", "leave out directories" },
	{ { "pretty-print", no_argument, NULL, 'p' }, "", "one line for each frame" },
	{ { "section", required_argument, NULL, 'j' },
	  "NAME",
	  "addresses count from this section" },
	{ { "help", no_argument, NULL, 'h' }, "", "print this" },
	{ { "version", no_argument, NULL, 'V' }, "", "print the version" },
	/* These three are accepted for compatibility, and have no effect. */
	{ { "target", required_argument, NULL, 'b' }, NULL, NULL },
	{ { "recurse-limit", no_argument, NULL, 'R' }, NULL, NULL },
	{ { "no-recurse-limit", no_argument, NULL, 'r' }, NULL, NULL },
};

static void print_help(void)
{
	puts("Usage: " PROGRAM " [options] [ADDRESS...]\n\n"
	     "Prints the source line at each address, or at each line of standard input. An "
	     "address is\n"
	     "hexadecimal, or SYMBOL+OFFSET, or LIBRARY+OFFSET, or a line of a "
	     "crash log.\n\nOptions:");
	for (size_t i = 0; i < COUNT_OF(own_flags) && own_flags[i].help; i++)
		printf("  -%c, --%s %-*s%s\n", own_flags[i].option.val, own_flags[i].option.name,
		       (int)(18 - strlen(own_flags[i].option.name)), own_flags[i].value,
		       own_flags[i].help);
	puts("\nFinding the board's files:");
	flags_print_help(stdout, search_flags, search_flag_count);
	puts("\nExit status: 0 on success, 1 if the input cannot be used, 2 for wrong usage.");
}

static void apply(struct job *job, int key)
{
	struct answer_style *style = &job->style;

	style->addresses |= key == 'a';
	style->functions |= key == 'f';
	style->inlines |= key == 'i';
	style->demangle |= key == 'C' && (!optarg || strcmp(optarg, "none") != 0);
	style->basenames |= key == 's';
	style->pretty |= key == 'p';
	job->help |= key == 'h' || key == 'H';
	job->version |= key == 'V' || key == 'v';
	job->files.executable = key == 'e' ? optarg : job->files.executable;
	job->section = key == 'j' ? optarg : job->section;
	if (key >= FIRST_SEARCH_FLAG)
		*PUSH(job->line.flags) =
			(struct given_flag){ &search_flags[key - FIRST_SEARCH_FLAG], optarg };
}

static bool parse(struct job *job, int argc, char **argv)
{
	VECTOR(struct option) options = { 0 };
	int key;

	for (size_t i = 0; i < COUNT_OF(own_flags); i++)
		*PUSH(options) = own_flags[i].option;
	for (size_t i = 0; i < search_flag_count; i++)
		*PUSH(options) =
			(struct option){ search_flags[i].name, search_flags[i].value != NULL, NULL,
					 FIRST_SEARCH_FLAG + (int)i };
	(void)PUSH(options);
	*argv = PROGRAM;
	while ((key = getopt_long(argc, argv, "ab:Ce:fhHij:prRsvV", options.at, NULL)) != -1 &&
	       key != '?')
		apply(job, key);
	RELEASE(options);
	for (int i = optind; i < argc; i++)
		*PUSH(job->line.operands) = argv[i];
	return key != '?';
}

static void aim(struct job *job, struct address_query *query, struct asked_address *target)
{
	query->offset += query->is_frame || query->symbol ? 0 : job->base;

	struct opened_file *opened = files_resolve(&job->files, query, &target->vaddr);

	if (opened) {
		target->module = opened->module;
		*PUSH(opened->pending) = target->vaddr;
	}
}

static void aim_all(struct job *job, string_list texts, struct asked_address *targets)
{
	/* Only a log's lines depend on each other. A long list of addresses need not be kept. */
	for (; texts.count; texts.at++, texts.count--) {
		struct address_query query = query_parse(*texts.at, &job->search.pool);

		if (query.is_frame || query.kind == QUERY_NOTHING)
			break;
		aim(job, &query, targets++);
	}

	struct address_query *queries = allocate(texts.count, sizeof(*queries));

	crash_log_read(&job->log, &job->files, texts, queries);
	for (size_t i = 0; i < texts.count; i++)
		aim(job, &queries[i], &targets[i]);
	free(queries);
}

/* A log may name hundreds of modules, so only those that were asked last keep their workers. */
static void look_up(struct job *job, const struct opened_file *opened)
{
	size_t at = 0;

	while (at + 1 < MODULES_WITH_WORKERS && job->working[at] != opened->module)
		at++;
	if (job->working[at] && job->working[at] != opened->module)
		module_stop_workers(job->working[at]);
	for (; at; at--)
		job->working[at] = job->working[at - 1];
	*job->working = opened->module;
	module_prefetch(opened->module, opened->pending, true);
}

/* All of a batch is looked up at once, and then printed in order. */
static void answer_all(struct job *job, string_list texts)
{
	struct asked_address *targets = allocate(texts.count, sizeof(*targets));

	aim_all(job, texts, targets);
	EACH (opened, job->files.list) {
		if ((*opened)->pending.count)
			look_up(job, *opened);
		(*opened)->pending.count = 0;
	}
	answering_print(&job->answering, targets, texts.count, job->base);
	notices_flush(&job->notices, PROGRAM);
	fflush(stdout);
	free(targets);
}

/* Waits for some input, and then takes all that is there without waiting, so that a coprocess gets
 * each answer before it asks again. False at the end. */
static bool read_some(byte_buffer *input)
{
	do {
		ssize_t got = read(STDIN_FILENO, buffer_reserve(input, CHUNK), CHUNK);

		if (got <= 0)
			return got < 0 && errno == EINTR;
		input->count += (size_t)got;
	} while (input->count < LARGEST_BATCH &&
		 poll(&(struct pollfd){ STDIN_FILENO, POLLIN, 0 }, 1, 0) > 0);
	return true;
}

static bool answer_input(struct job *job)
{
	byte_buffer input = { 0 };
	struct error err;
	bool is_text = true;

	for (bool more = true; more && !ferror(stdout);) {
		more = read_some(&input);
		is_text = text_check_encoding("standard input",
					      (struct bytes){ input.at, input.count }, &err);
		if (!is_text) {
			notice(&job->notices, "%s", err.text);
			break;
		}

		const uint8_t *last = memrchr(input.at, '\n', input.count);
		size_t whole = !more || (!last && input.count >= LARGEST_BATCH) ? input.count
			       : last ? (size_t)(last + 1 - input.at)
				      : 0;
		struct line_reader lines;
		string_list texts = { 0 };
		struct pool pool = { 0 };

		line_reader_init(&lines, (struct bytes){ input.at, whole });
		for (const char *line; (line = line_next_shown(&lines));)
			*PUSH(texts) =
				memcpy(pool_allocate(&pool, strlen(line) + 1), line, strlen(line));
		answer_all(job, texts);
		memmove(input.at, input.at + whole, input.count -= whole);
		RELEASE(texts);
		line_reader_deinit(&lines);
		pool_deinit(&pool);
	}
	RELEASE(input);
	return is_text;
}

/* Without -e, a log may name all its files, so a.out is opened only when a query needs it. */
static bool open_executable(struct job *job)
{
	struct files *files = &job->files;

	if (!files->executable && !job->section)
		return true;
	files->executable = files->executable ? files->executable : "a.out";

	const struct opened_file *opened =
		files_open(files, files->executable, (struct bytes){ 0 });

	if (!opened->module || !job->section)
		return opened->module;
	EACH (section, module_file(opened->module)->sections) {
		job->base = section->vaddr;
		if (strcmp(section->name, job->section) == 0)
			return true;
	}
	notice(&job->notices, "%s: it has no section %s", opened->name, job->section);
	return false;
}

static int run(struct job *job)
{
	static char output[CHUNK];
	bool found = false;

	if (!isatty(STDOUT_FILENO))
		setvbuf(stdout, output, _IOFBF, sizeof(output));
	answering_init(&job->answering, job->style);
	search_set_up(&job->search, &job->line, &job->notices);
	if (!open_executable(job))
		return EXIT_FAILURE;
	if (job->line.operands.count)
		answer_all(job, job->line.operands);
	else if (!answer_input(job))
		return EXIT_FAILURE;
	EACH (opened, job->files.list)
		found |= (*opened)->module != NULL;
	return found || !job->files.list.count ? EXIT_SUCCESS : EXIT_FAILURE;
}

int main(int argc, char **argv)
{
	struct job job = { 0 };
	int status = EXIT_SUCCESS;

	files_init(&job.files, &job.search, &job.notices);
	if (!parse(&job, argc, argv)) {
		notice(&job.notices, "Try '" PROGRAM " --help'");
		status = EXIT_USAGE;
	} else if (job.help) {
		print_help();
	} else if (job.version) {
		puts(PROGRAM " " CROSSPROF_VERSION);
	} else {
		status = run(&job);
	}
	notices_flush(&job.notices, PROGRAM);
	answering_deinit(&job.answering);
	crash_log_deinit(&job.log);
	files_deinit(&job.files);
	search_deinit(&job.search);
	command_line_deinit(&job.line);
	return flags_finish_output(PROGRAM, status);
}
