/* pull: copies the missing modules and the maps of generated code from the board, in one session of
 * the user's own ssh. */
#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "base/subprocess.h"
#include "base/text.h"
#include "commands.h"
#include "resolve/generated.h"
#include "tree.h"

#define MARK "crossprof-file "
#define MAX_FILE ((size_t)1 << 31)

/* The command is fixed text, and needs only busybox. The paths come on its standard input, so that
 * no shell interprets them. */
static const char remote_command[] =
	"sh -c 'while IFS= read -r path; do echo; if [ -f \"$path\" ] && [ -r \"$path\" ]; then "
	"echo " MARK "$(wc -c <\"$path\"); cat <\"$path\"; else echo " MARK "none; fi; done'";

/* They are asked for in this order. */
struct wanted {
	VECTOR(const struct bound_module *) modules;
	struct generated generated;
};

/* Skips what a login script prints. False at the end of the stream. */
static bool receive(FILE *in, byte_buffer *contents, bool *exists)
{
	char line[256];

	while (fgets(line, sizeof(line), in)) {
		if (!starts_with(line, MARK))
			continue;

		size_t size = strtoull(line + strlen(MARK), NULL, 10);

		*exists = !starts_with(line + strlen(MARK), "none");
		contents->count = 0;
		if (size > MAX_FILE)
			return false;
		contents->count = fread(buffer_reserve(contents, size), 1, size, in);
		return contents->count == size;
	}
	return false;
}

/* A file is kept only if it is the one that ran, so a profile cannot fetch arbitrary files. */
static bool keep(struct job *job, const struct bound_module *bound, struct bytes contents,
		 struct error *err)
{
	struct error why;
	struct elf_file *file = elf_file_open_bytes(bound->path, contents, &why);
	struct verdict verdict =
		file ? identity_judge(file, &bound->evidence, &job->inputs.search.pool)
		     : (struct verdict){ IDENTITY_MISSING, why.text };

	elf_file_close(file);
	if (verdict.identity >= IDENTITY_MISMATCHED)
		return fail(err, "%s: the board's file is not the one that ran: %s", bound->path,
			    verdict.reason);
	if (!tree_put_file(job->output, bound->path, contents, err))
		return false;
	text_print(stdout, bound->path, "");
	printf(": %zu bytes, %s\n", contents.size, identity_name(verdict.identity));
	return true;
}

/* A program need not write a map, so a missing one is no failure. */
static bool receive_maps(struct job *job, FILE *in, const struct generated *generated)
{
	struct notices *notices = &job->inputs.notices;
	byte_buffer buffer = { 0 };
	bool received = true, exists;
	struct error err;

	EACH (generator, generated->generators) {
		const char *path = generator->board_path;

		if (!path)
			continue;
		received = receive(in, &buffer, &exists);
		if (!received)
			break;

		const struct bytes contents = { buffer.at, buffer.count };

		if (!exists)
			notice(notices, "%s: the board has no such map of generated code", path);
		else if (!generated_map_fits(generated, generator, contents))
			notice(notices,
			       "%s: the board's file covers none of the generated code that was "
			       "sampled",
			       path);
		else if (tree_put_file(job->output, path, contents, &err))
			printf("%s: %zu bytes\n", path, contents.size);
		else
			notice(notices, "%s", err.text);
	}
	RELEASE(buffer);
	return received;
}

static int receive_all(struct job *job, FILE *in, const struct wanted *wanted)
{
	byte_buffer contents = { 0 };
	int status = EXIT_SUCCESS;
	struct error err;
	bool exists;

	EACH (bound, wanted->modules) {
		if (!receive(in, &contents, &exists)) {
			status = EXIT_FAILURE;
			break;
		}
		if (exists ? keep(job, *bound, (struct bytes){ contents.at, contents.count }, &err)
			   : fail(&err, "%s: the board has no such readable file", (*bound)->path))
			continue;
		notice(&job->inputs.notices, "%s", err.text);
		status = EXIT_INCOMPLETE;
	}
	RELEASE(contents);
	return status != EXIT_FAILURE && receive_maps(job, in, &wanted->generated) ? status
										   : EXIT_FAILURE;
}

static int fetch(struct job *job, const char *board, const struct wanted *wanted, const char *paths)
{
	int input = file_open_temporary((struct bytes){ (const uint8_t *)paths, strlen(paths) });
	string_list words = { 0 };
	struct subprocess ssh;
	int status = EXIT_FAILURE;

	split_into(&job->inputs.search.pool, job->ssh, ' ', &words);
	*PUSH(words) = board;
	*PUSH(words) = remote_command;
	*PUSH(words) = NULL;
	if (words.count > 3 && input >= 0 && lseek(input, 0, SEEK_SET) == 0 &&
	    subprocess_start(&ssh, words.at, input)) {
		status = receive_all(job, ssh.output, wanted);
		subprocess_finish(&ssh);
		if (status == EXIT_FAILURE)
			notice(&job->inputs.notices,
			       "%s: the connection failed or ended early. Try `%s %s` by hand",
			       board, job->ssh, board);
	} else {
		notice(&job->inputs.notices, "cannot run '%s': %s", job->ssh, strerror(errno));
	}
	if (input >= 0)
		close(input);
	RELEASE(words);
	return status;
}

int pull_run(struct job *job)
{
	const char *board = job->operands.at[job->operands.count - 1], *paths = "";
	struct wanted wanted = { 0 };
	int status = EXIT_SUCCESS;

	if (*board == '-') {
		notice(&job->inputs.notices, "%s: not the name of a board", board);
		return EXIT_USAGE;
	}
	EACH (bound, job->inputs.resolver.binder.modules) {
		const char *path = (*bound)->path;

		if (!is_needed(job, *bound) || module_binary((*bound)->module))
			continue;
		if (*path != '/' || strchr(path, '\n')) {
			notice(&job->inputs.notices, "%s: not a path that can be asked for", path);
			status = EXIT_INCOMPLETE;
			continue;
		}
		*PUSH(wanted.modules) = *bound;
		paths = pool_format(&job->inputs.search.pool, "%s%s\n", paths, path);
	}
	/* A map that is here already may be shorter, or from an earlier process with that pid. */
	generated_init(&wanted.generated, &job->inputs.resolver.binder, NULL);
	EACH (generator, wanted.generated.generators)
		if (generator->board_path)
			paths = pool_format(&job->inputs.search.pool, "%s%s\n", paths,
					    generator->board_path);
	if (*paths) {
		int fetched = fetch(job, board, &wanted, paths);

		status = fetched == EXIT_SUCCESS ? status : fetched;
	} else if (status == EXIT_SUCCESS) {
		notice(&job->inputs.notices, "nothing is missing");
	}
	RELEASE(wanted.modules);
	generated_deinit(&wanted.generated);
	return status;
}
