/* index: copies binaries and debug files into a store, where their build ids find them. */
#include <limits.h>
#include <string.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/text.h"
#include "commands.h"
#include "store.h"

struct indexer {
	struct job *job;
	struct pool *pool;
	const char *top;
	size_t added, known;
	bool failed;
};

static bool store(struct indexer *indexer, const struct elf_file *file, struct error *err)
{
	struct stored stored;
	const bool done = store_add(indexer->job->output, file, &stored, indexer->pool, err);

	indexer->added += stored.is_new;
	indexer->known += !stored.is_new;
	return done;
}

static void index_file(struct indexer *indexer, const char *path)
{
	struct error err;
	struct elf_file *file = elf_file_open(path, &err);

	/* Relocatable files matter only if they hold just debug data: dwz, .dwo and .dwp files. */
	if (file && (file->type != ET_REL || !file->has_code) && file->type != ET_CORE &&
	    !store(indexer, file, &err)) {
		notice(&indexer->job->inputs.notices, "%s", err.text);
		indexer->failed = true;
	}
	elf_file_close(file);
}

static void visit(void *arg, const char *directory, const char *name)
{
	struct indexer *indexer = arg;
	char *path = string_format("%s%s/%s", indexer->top, directory, name);
	struct stat status;

	/* Links are skipped: they lead to files that are indexed anyway, or to the host's own. */
	if (!indexer->failed && lstat(path, &status) == 0 && S_ISREG(status.st_mode))
		index_file(indexer, path);
	free(path);
}

int index_run(struct job *job)
{
	struct indexer indexer = { .job = job, .pool = &job->inputs.search.pool };
	bool all_there = true;

	EACH (operand, job->operands) {
		struct error err;
		struct elf_file *single =
			is_directory(*operand) ? NULL : elf_file_open(*operand, &err);

		indexer.top = *operand;
		if (is_directory(*operand)) {
			root_walk(*operand, indexer.pool, visit, &indexer);
		} else if (single) {
			index_file(&indexer, *operand);
		} else {
			notice(&job->inputs.notices, "%s: %s", *operand, err.text);
			all_there = false;
		}
		elf_file_close(single);
	}
	printf("%zu files added, %zu already there\n", indexer.added, indexer.known);
	return all_there && !indexer.failed ? EXIT_SUCCESS : EXIT_FAILURE;
}
