#include "report/sources.h"

#include <string.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/lines.h"
#include "base/text.h"

#define LARGEST_SOURCE (64 << 20)

/* The C++ standard headers have no file extension. */
static bool is_named_like_source(const char *file)
{
	static const char *const extensions[] = { "c",   "h",   "cc",  "hh",  "cpp", "hpp", "cxx",
						  "hxx", "c++", "h++", "tcc", "tpp", "ipp", "inc",
						  "inl", "def", "s",   "asm", "y",   "l",   "yy",
						  "ll",  "m",   "mm",  "rs",  "go",  "zig", "d",
						  "adb", "ads", "f",   "f90" };
	const char *dot = strrchr(path_name(file), '.');

	for (size_t i = 0; dot && i < COUNT_OF(extensions); i++)
		if (strcasecmp(dot + 1, extensions[i]) == 0)
			return true;
	return !dot && strstr(file, "/include/c++/") &&
	       !strstr(strstr(file, "/include/c++/"), "..");
}

static bool try_file(struct sources *sources, const char *path, struct source *source)
{
	byte_buffer contents;
	struct stat status;
	struct error err;

	/* Files in /proc have no size, and reading some of them blocks. */
	if (strcmp(path, "-") == 0 || stat(path, &status) != 0 || !S_ISREG(status.st_mode) ||
	    !status.st_size || status.st_size > LARGEST_SOURCE || !file_read(path, &contents, &err))
		return false;

	struct line_reader lines = { .rest = { contents.at, contents.count } };

	*source = (struct source){ .path = path, .modified = status.st_mtime };
	for (const char *line; (line = line_next(&lines));)
		*PUSH(source->lines) = pool_intern(&sources->pool, line);
	RELEASE(lines.buffer);
	RELEASE(contents);
	return true;
}

/* What follows the directory `prefix` in `path`, or null. */
static const char *below(const char *path, const char *prefix, size_t length)
{
	while (length && prefix[length - 1] == '/')
		length--;
	return strncmp(path, prefix, length) == 0 && path[length] == '/' ? path + length + 1 : NULL;
}

static bool try_maps(struct sources *sources, const char *file, struct source *source)
{
	EACH (map, sources->search->maps) {
		const char *to = strchr(*map, '=');
		const char *rest = below(file, *map, (size_t)(to - *map));

		if (rest &&
		    try_file(sources,
			     pool_format(&sources->pool, "%s/%s", to[1] ? to + 1 : ".", rest),
			     source))
			return true;
	}
	return false;
}

/* The longest matching tail of the path wins, in whichever directory it is. */
static bool try_directories(struct sources *sources, const char *file, struct source *source)
{
	string_list directories = { 0 }, trims = { 0 };
	bool found = false;

	EACH (list, sources->search->directories)
		split_into(&sources->pool, *list, ':', &directories);
	EACH (list, sources->search->trims)
		split_into(&sources->pool, *list, ':', &trims);
	EACH (trim, trims) {
		const char *rest = below(file, *trim, strlen(*trim));

		found = found || (rest && !directories.count && try_file(sources, rest, source));
	}
	for (const char *tail = file; tail && !found; tail = strchr(tail, '/')) {
		tail += strspn(tail, "/");
		EACH (directory, directories)
			found = found ||
				try_file(sources,
					 pool_format(&sources->pool, "%s/%s", *directory, tail),
					 source);
	}
	RELEASE(directories);
	RELEASE(trims);
	return found;
}

static bool try_roots(struct sources *sources, const char *file, struct source *source)
{
	EACH (root, sources->search->roots->roots)
		if (!root->shallow &&
		    try_file(sources, root_resolve(root, file, &sources->pool), source))
			return true;
	return false;
}

static const struct module_status *module_of(const struct sources *sources,
					     const struct frame *frame)
{
	const struct profile *profile = sources->profile;
	uint32_t mapping = profile->locations.at[frame->location].mapping;
	uint32_t module = mapping == NO_MAPPING ? 0 : profile->mappings.at[mapping].module;

	return module ? &profile->modules.at[module - 1] : NULL;
}

bool source_is_stale(const struct sources *sources, const struct source *source,
		     const struct frame *frame)
{
	const struct module_status *module = module_of(sources, frame);

	return source && module && module->modified && source->modified > module->modified;
}

bool sources_may_open(const struct sources *sources, const char *file)
{
	return !sources->is_passed_on || is_named_like_source(file);
}

const struct source *sources_open(struct sources *sources, const struct frame *frame)
{
	const char *file = frame->file;

	if (!file)
		return NULL;
	if (!sources_may_open(sources, file)) {
		notice(sources->notices,
		       "files without a source file extension are left out; --list shows them");
		return NULL;
	}

	union map_value *slot = map_slot(&sources->opened, (uintptr_t)file, 0);

	if (!slot->pointer) {
		slot->pointer = *PUSH(sources->list) =
			pool_allocate(&sources->pool, sizeof(struct source));
		(void)(try_maps(sources, file, slot->pointer) ||
		       try_directories(sources, file, slot->pointer) ||
		       try_file(sources, file, slot->pointer) ||
		       try_roots(sources, file, slot->pointer));
	}

	const struct source *source = slot->pointer;

	if (source->path && source_is_stale(sources, source, frame))
		notice(sources->notices,
		       "%s is newer than the build of %s, so its lines may be the wrong ones",
		       source->path, module_of(sources, frame)->path);
	return source->path ? source : NULL;
}

const char *source_line(const struct source *source, size_t number)
{
	return source && number && number <= source->lines.count ? source->lines.at[number - 1]
								 : NULL;
}

void sources_deinit(struct sources *sources)
{
	EACH (source, sources->list)
		RELEASE((*source)->lines);
	RELEASE(sources->list);
	map_deinit(&sources->opened);
	pool_deinit(&sources->pool);
}
