#include "report/ownership.h"

#include <string.h>

#include "base/text.h"
#include "module/demangle.h"
#include "profile/naming.h"
#include "profile/processes.h"

struct evidence {
	const struct tree *tree;
	struct map with_source; /* The modules in which some of the user's source is known. */
	struct map places;      /* The directories and the stems of the user's source files. */
	struct pool pool;
};

static bool has_any(const char *text, const char *const *parts, size_t count)
{
	for (size_t i = 0; i < count; i++)
		if (strstr(text, parts[i]))
			return true;
	return false;
}

/* Where toolchains, package managers and projects keep the code of others. */
static bool is_foreign_file(const char *file)
{
	static const char *const places[] = {
		"/usr/include/",  "/usr/local/include/",
		"/include/c++/",  "/lib/gcc",
		"/lib/clang/",    "/libgcc/",
		"/libstdc++-v3/", "/sysdeps/",
		"/rustc/",        "/rustlib/",
		"/.cargo/",       "/pkg/mod/",
		"/usr/lib/go",    "/usr/share/go",
		"/usr/local/go/", "third_party/",
		"third-party/",   "thirdparty/",
		"3rdparty/",      "/_deps/",
		"/.conan",        "/vcpkg",
	};

	return has_any(file, places, COUNT_OF(places));
}

static bool is_header(const char *file)
{
	const char *dot = strrchr(path_name(file), '.');

	return !dot || dot[1] == 'h' || dot[1] == 'H' || dot[1] == 'i' || dot[1] == 't';
}

static bool is_of_runtime(const struct profile *profile, const struct location *location,
			  const char *name)
{
	static const char *const libraries[] = { "/libstdc++", "/libc++", "/libgcc_s", "/libm.so",
						 "/libm-" };
	static const char *const prefixes[] = { "std::",    "core::", "alloc::", "boost::",
						"runtime.", "__",     "_start",  "_GLOBAL_" };

	for (size_t i = 0; i < COUNT_OF(prefixes); i++)
		if (starts_with(name + (*name == '<'), prefixes[i]))
			return true;
	return location_is_in_kernel(profile, location) || location_is_in_libc(profile, location) ||
	       (location->mapping != NO_MAPPING &&
		has_any(profile->mappings.at[location->mapping].path, libraries,
			COUNT_OF(libraries)));
}

/* Libraries keep their templates in namespaces. The name has often lost its arguments. */
static bool is_scoped_template(struct pool *pool, const struct function *function)
{
	const char *name = demangle_applies(function->system_name)
				   ? demangle(function->system_name, true, pool).brief
				   : function->brief;
	const char *scope = strstr(name, "::"), *bracket = strchr(name, '<');

	return scope && bracket && !starts_with(name, "(anonymous namespace)") &&
	       !starts_with(bracket - MIN(bracket - name, 8), "operator") && scope < bracket;
}

static const struct location *location_of(const struct tree *tree, const struct row *row)
{
	return &tree->view->profile->locations.at[row->frame->location];
}

static const struct mapping *mapping_of(const struct tree *tree, const struct row *row)
{
	const uint32_t mapping = location_of(tree, row)->mapping;

	return mapping == NO_MAPPING ? NULL : &tree->view->profile->mappings.at[mapping];
}

static uintptr_t module_key(struct evidence *evidence, const struct row *row)
{
	const struct mapping *mapping = mapping_of(evidence->tree, row);

	return (uintptr_t)pool_intern(&evidence->pool, mapping ? mapping->path : "");
}

static const char *file_of(const struct tree *tree, const struct row *row)
{
	const char *file = tree_function(tree, row)->file;

	file = file ? file : row->frame->file;
	return file && *file ? file : NULL;
}

static uintptr_t directory_key(struct evidence *evidence, const char *file)
{
	return (uintptr_t)pool_intern(&evidence->pool, path_directory(&evidence->pool, file));
}

static uintptr_t stem_key(struct evidence *evidence, const char *file)
{
	return (uintptr_t)pool_intern_bytes(&evidence->pool, path_name(file),
					    strcspn(path_name(file), "."));
}

static bool is_foreign(const struct tree *tree, const struct row *row)
{
	const char *file = file_of(tree, row);

	return (file && is_foreign_file(file)) ||
	       is_of_runtime(tree->view->profile, location_of(tree, row),
			     tree_function(tree, row)->name);
}

static enum owner owner_of(struct evidence *evidence, const struct row *row)
{
	const struct tree *tree = evidence->tree;
	const struct function *function = tree_function(tree, row);
	const struct mapping *mapping = mapping_of(tree, row);
	const char *file = file_of(tree, row);
	const bool is_compiled_in =
		function->inlined ||
		(file ? is_header(file) : is_scoped_template(&evidence->pool, function));

	if (location_of(tree, row)->pc >= PC_FIRST_MARKER)
		return OWNER_USER;
	if (is_foreign(tree, row) || *function->name == '[')
		return is_compiled_in ? OWNER_TEMPLATE : OWNER_LIBRARY;
	if (file && !is_header(file))
		return function->inlined ? OWNER_USER_INLINE : OWNER_USER;
	if (file && (map_find(&evidence->places, directory_key(evidence, file), 0) ||
		     map_find(&evidence->places, stem_key(evidence, file), 1)))
		return OWNER_USER_INLINE;
	if (is_compiled_in)
		return OWNER_TEMPLATE;
	/* Beside code that has source, code with none is from a static library. */
	return (!mapping || mapping->is_program) &&
			       !map_find(&evidence->with_source, module_key(evidence, row), 0)
		       ? OWNER_USER
		       : OWNER_LIBRARY;
}

enum owner *ownership_of(const struct tree *tree)
{
	enum owner *owners = allocate(tree->rows.count, sizeof(*owners));
	struct evidence evidence = { .tree = tree };

	EACH (row, tree->rows) {
		const char *file = file_of(tree, row);

		if (!file || is_header(file) || is_foreign(tree, row))
			continue;
		map_add(&evidence.with_source, module_key(&evidence, row), 0);
		map_add(&evidence.places, directory_key(&evidence, file), 0);
		map_add(&evidence.places, stem_key(&evidence, file), 1);
	}
	EACH (row, tree->rows)
		owners[row - tree->rows.at] = owner_of(&evidence, row);
	map_deinit(&evidence.with_source);
	map_deinit(&evidence.places);
	pool_deinit(&evidence.pool);
	return owners;
}
