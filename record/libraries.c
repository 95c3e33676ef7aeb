/* Pulls the binaries that the host lacks into the cache, which is a store. */
#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "../sysroot-tools/sources.h"
#include "../sysroot-tools/store.h"
#include "../sysroot-tools/tree.h"
#include "base/file.h"
#include "base/text.h"
#include "resolve/generated.h"
#include "script.h"
#include "session.h"

/* A stack that ended in a missing module can lead on to other modules, once that one is here. */
#define MAX_ROUNDS 8
#define SPARE_CACHE "crossprof-libraries"

struct puller {
	struct session *session;
	struct map asked; /* The modules and maps that the board has been asked for. */
	bool uses_cache;
	size_t count, bytes;
};

/* What one reading of the profiles finds missing. */
struct round {
	struct inputs inputs;
	VECTOR(const struct bound_module *) modules;
	struct generated generated;
	VECTOR(const struct generator *) generators;
};

static bool load(struct session *session, enum folder_sort sort, struct inputs *inputs)
{
	struct command_line line = { 0 };
	string_list words = { 0 };

	*PUSH(words) = "";
	report_list_inputs(session, sort, &words);
	flags_know(&line, search_flags, search_flag_count);

	const bool loaded =
		flags_parse(&line, (int)words.count, (char **)words.at, &(struct error){ "" }) &&
		inputs_load(inputs, &line, line.operands, &(struct input_options){ .sort = sort });

	command_line_deinit(&line);
	RELEASE(words);
	return loaded;
}

/* With no proof, a cached file may be from other firmware or another board. */
static bool is_lacking(const struct puller *puller, const struct bound_module *bound)
{
	const struct elf_file *binary = module_binary(bound->module);

	return !binary || (bound->files->verdict.identity != IDENTITY_VERIFIED &&
			   starts_with(binary->path, puller->session->plan.cache));
}

static bool is_first_time(struct puller *puller, const char *path, const char *build)
{
	struct pool *pool = puller->session->pool;

	return map_add(&puller->asked, (uintptr_t)pool_intern(pool, path),
		       (uintptr_t)pool_intern(pool, build ? build : ""));
}

/* It takes every module that a stack refers to, since a later report may weigh them otherwise. */
static void list_wanted(struct puller *puller, struct round *round, string_list *paths)
{
	EACH (bound, round->inputs.resolver.binder.modules) {
		if ((*bound)->is_region || !is_lacking(puller, *bound) ||
		    !sources_can_ask(*bound) ||
		    !is_first_time(puller, (*bound)->path, (*bound)->build_id))
			continue;

		string_list sources = sources_list(&round->inputs, *bound);

		*PUSH(round->modules) = *bound;
		EACH (source, sources)
			*PUSH(*paths) = *source;
		RELEASE(sources);
	}
	generated_init(&round->generated, &round->inputs.resolver.binder, NULL);
	EACH (generator, round->generated.generators) {
		if (generator->board_path && is_first_time(puller, generator->board_path, NULL)) {
			*PUSH(round->generators) = generator;
			*PUSH(*paths) = generator->board_path;
		}
	}
}

static void use_cache(struct puller *puller)
{
	struct session *session = puller->session;
	const char *cache = session->plan.cache;

	if (puller->uses_cache ||
	    !is_directory(pool_format(session->pool, "%s/" STORE_BY_NAME, cache)))
		return;
	*PUSH(session->search_words) = "--sysroot";
	*PUSH(session->search_words) = cache;
	puller->uses_cache = true;
}

/* A build machine may have no home that can be written to, and the report still needs the file. */
static bool store(struct puller *puller, struct elf_file *file, struct stored *stored,
		  struct error *err)
{
	struct session *session = puller->session;
	struct plan *plan = &session->plan;
	const char *spare = pool_format(session->pool, "%s/" SPARE_CACHE, plan->folder);

	if (store_add(plan->cache, file, stored, session->pool, err))
		return true;
	if (strcmp(plan->cache, spare) == 0)
		return false;
	console_say(&session->console,
		    "cannot write to the cache (%s), so the libraries go beside the profile. Name "
		    "another cache with --cache",
		    err->text);
	plan->cache = spare;
	puller->uses_cache = false;
	return store_add(spare, file, stored, session->pool, err);
}

static bool keep(void *arg, const struct bound_module *bound, const char *source UNUSED,
		 struct bytes contents, struct verdict verdict, struct error *err)
{
	struct puller *puller = arg;
	struct session *session = puller->session;
	struct elf_file *file = elf_file_open_bytes(bound->path, contents, err);
	struct stored stored;
	const bool kept = file && store(puller, file, &stored, err);

	elf_file_close(file);
	if (!kept)
		return false;
	use_cache(puller);
	if (verdict.identity != IDENTITY_VERIFIED) {
		*PUSH(session->search_words) = "--add_lib";
		*PUSH(session->search_words) = stored.path;
	}
	puller->count++;
	puller->bytes += contents.size;
	return true;
}

static void receive(struct puller *puller, struct round *round, FILE *answers)
{
	struct session *session = puller->session;
	struct remote remote = { .answers = answers };
	struct bytes map;
	struct error err;

	EACH (bound, round->modules)
		if (!sources_receive(&round->inputs, &remote, *bound, keep, puller, &err) &&
		    !remote.has_failed)
			console_say(&session->console, "%s", err.text);
	/* crossprof finds a map beside the profile, and explains one that is missing. */
	EACH (generator, round->generators)
		if (remote_next(&remote, &map) &&
		    generated_map_fits(&round->generated, *generator, map) &&
		    !tree_put_file(session->plan.folder, path_name((*generator)->board_path), map,
				   &err))
			console_say(&session->console, "%s", err.text);
	remote_close(&remote);
}

static void ask(struct puller *puller, struct round *round, string_list paths)
{
	struct session *session = puller->session;
	FILE *answers = tmpfile();

	if (answers) {
		console_status(&session->console, "pulling libraries");
		link_ask(&session->link, answers,
			 pool_format(session->pool, "printf '%%s\\n' %s | %s",
				     script_words(session->pool, paths), remote_command));
	}
	if (!answers || fflush(answers) != 0 || ferror(answers))
		console_say(&session->console, "cannot pull libraries into a temporary file: %s",
			    strerror(errno));
	if (!answers)
		return;
	if (fseek(answers, 0, SEEK_SET) == 0)
		receive(puller, round, answers);
	fclose(answers);
}

/* Returns whether it has added to the cache. The report will repeat what the reading has to say. */
static bool pull_round(struct puller *puller, enum folder_sort sort)
{
	const size_t before = puller->count;
	struct round round = { 0 };
	string_list paths = { 0 };

	console_clear(&puller->session->console);
	if (load(puller->session, sort, &round.inputs)) {
		list_wanted(puller, &round, &paths);
		if (paths.count)
			ask(puller, &round, paths);
		generated_deinit(&round.generated);
	}
	RELEASE(paths);
	RELEASE(round.modules);
	RELEASE(round.generators);
	notices_drop(&round.inputs.notices);
	inputs_deinit(&round.inputs);
	return puller->count > before;
}

void libraries_pull(struct session *session)
{
	struct puller puller = { .session = session };

	use_cache(&puller);
	for (enum folder_sort sort = 0; sort < FOLDER_SORTS; sort++)
		for (unsigned round = 0; session->files[sort].count && round < MAX_ROUNDS; round++)
			if (!link_is_up(&session->link) || !pull_round(&puller, sort))
				break;
	if (puller.count)
		console_say(&session->console, "pulled %zu file%s (%zu KiB) into %s", puller.count,
			    puller.count == 1 ? "" : "s", (puller.bytes + 1023) / 1024,
			    session->plan.cache);
	map_deinit(&puller.asked);
}
