#include "resolve/names.h"

#include <inttypes.h>
#include <string.h>

#include "base/text.h"
#include "module/demangle.h"
#include "resolve/functions.h"
#include "unwind/frames.h"

#define MODULES_AT_ONCE 4

struct naming {
	struct binder *binder;
	struct naming_options options;
	struct functions functions;
	struct pool *pool;
	uint32_t location;   /* The one that is being named. */
	struct map by_start; /* From a module and a function's start to the function's index. */
};

static uint32_t plain_function(struct naming *naming, const char *name,
			       const struct bound_module *bound)
{
	return functions_add(&naming->functions,
			     &(struct function_key){ .brief = name,
						     .signature = name,
						     .module = bound ? bound->path : NULL,
						     .build = bound ? bound->build : 0 },
			     name);
}

/* `declared` tells the function apart from others, if its name alone may not be unique. */
static uint32_t named_function(struct naming *naming, const char *name,
			       const struct bound_module *bound,
			       const struct source_frame *declared, const char *home, bool inlined)
{
	struct readable_name readable =
		declared->qualified
			? demangle_qualified(declared->qualified, naming->options.keep_templates,
					     naming->pool)
			: demangle(name, naming->options.keep_templates, naming->pool);
	/* A mangled name is unique unless it has internal linkage. */
	bool local = !readable.mangled || strstr(name, "_GLOBAL__N") || starts_with(name, "_ZL") ||
		     starts_with(name, "_ZZ");

	if (readable.mangled && !demangle_available())
		notice(naming->binder->notices,
		       "C++ names stay mangled: install libiberty-dev and build crossprof again");
	return functions_add(&naming->functions,
			     &(struct function_key){ .brief = readable.brief,
						     .signature = readable.signature,
						     .module = inlined ? NULL : bound->path,
						     .file = local ? declared->declared_in : NULL,
						     .home = home,
						     .line = readable.mangled || !inlined
								     ? 0
								     : declared->declared_at,
						     .inlined = inlined,
						     .build = bound->build },
			     declared->qualified ? declared->qualified : name);
}

static uint32_t symbol_function(struct naming *naming, const struct bound_module *bound,
				const struct symbol *symbol, const struct source_frame *source)
{
	bool is_new;
	union map_value *slot = map_insert(&naming->by_start, bound->index, symbol->start, &is_new);
	struct source_frame declared = { .declared_in = symbol->file };

	/* A symbol table has only the last part of a file's path. */
	if (symbol->file && source->declared_in)
		declared.declared_in = source->declared_in;
	if (is_new)
		slot->number = named_function(naming, symbol->name, bound, &declared,
					      source->declared_in, false);
	return (uint32_t)slot->number;
}

/* The function that holds the code: by its symbol, by DWARF, as a PLT stub, or by its address. */
static uint32_t outer_function(struct naming *naming, struct bound_module *bound,
			       const struct location *location, const struct source_frame *source)
{
	struct module *module = bound->module;
	uint64_t vaddr = lookup_address(location->vaddr, location->is_return), start = 0;
	const struct symbol *symbol = symbols_find(module_symbols(module), vaddr);
	const char *target = NULL;

	if (symbol)
		return symbol_function(naming, bound, symbol, source);
	if (source->name)
		return named_function(naming, source->name, bound, source, NULL, false);
	if (module_plt_stub(module, vaddr, &start, &target) && target) {
		struct readable_name readable =
			demangle(target, naming->options.keep_templates, naming->pool);

		return functions_add(
			&naming->functions,
			&(struct function_key){
				.brief = pool_format(naming->pool, "%s@plt", readable.brief),
				.signature =
					pool_format(naming->pool, "%s@plt", readable.signature) },
			pool_format(naming->pool, "%s@plt", target));
	}
	if (module_file(module))
		start = code_function_start(&bound->code, vaddr, MODE_UNKNOWN);
	/* A symbol with no size names a function only if that is found to start exactly there. */
	symbol = start ? symbols_starting_at(module_symbols(module), start) : NULL;
	if (symbol && !symbol->size)
		return symbol_function(naming, bound, symbol, source);
	return plain_function(naming,
			      pool_format(naming->pool, "%s+0x%" PRIx64,
					  profile_module_name(bound->path),
					  start ? start : location->vaddr),
			      bound);
}

static void add_frame(struct naming *naming, uint32_t function, const struct source_frame *source)
{
	struct profile *profile = naming->binder->profile;
	struct function *declared = &profile->functions.at[function];

	*PUSH(profile->frames) =
		(struct frame){ function, naming->location, source->line,
				source->file ? pool_intern(&profile->pool, source->file) : NULL };
	if (!declared->file && source->declared_in) {
		declared->file = pool_intern(&profile->pool, source->declared_in);
		declared->line = source->declared_at;
	}
}

/* A given name that adds nothing to the mangled one is demangled again, so that it can be shortened
 * like any other. */
static struct readable_name read_given(const struct given_frame *given, bool keep_templates,
				       struct pool *pool)
{
	struct readable_name made = demangle(given->system_name, keep_templates, pool);

	if (given->name == given->system_name || given->name == made.brief ||
	    given->name == made.signature)
		return made;
	return (struct readable_name){ given->name, given->name, false };
}

static void name_as_given(struct naming *naming, const struct location *location)
{
	bool keep_templates = naming->options.keep_templates;

	for (uint32_t i = 0; i < location->frame_count; i++) {
		const struct given_frame *given =
			&naming->binder->profile->given.at[location->first_frame + i];
		struct readable_name readable = { given->name, given->name, false };

		if (naming->options.fold_inlines && i + 1 < location->frame_count)
			continue;
		if (given->is_signature)
			readable = demangle_text(given->name, keep_templates, naming->pool);
		else if (demangle_applies(given->system_name))
			readable = read_given(given, keep_templates, naming->pool);
		add_frame(naming,
			  functions_add(&naming->functions,
					&(struct function_key){ .brief = readable.brief,
								.signature = readable.signature,
								.inlined = given->inlined,
								.build = BUILD_GIVEN },
					given->system_name),
			  &(struct source_frame){ .file = given->file,
						  .line = given->line,
						  .declared_in =
							  given->function_line ? given->file : NULL,
						  .declared_at = given->function_line });
	}
}

static void name_in_module(struct naming *naming, struct bound_module *bound,
			   const struct location *location)
{
	struct source_frame frames[MODULE_MAX_INLINED];
	size_t count = module_source_frames(
		bound->module, lookup_address(location->vaddr, location->is_return), frames);

	if (!count)
		frames[count++] = (struct source_frame){ 0 };
	for (size_t i = 0; i + 1 < count && !naming->options.fold_inlines; i++)
		add_frame(naming,
			  named_function(naming, frames[i].name ? frames[i].name : "[inlined]",
					 bound, &frames[i], NULL, true),
			  &frames[i]);
	add_frame(naming, outer_function(naming, bound, location, &frames[count - 1]),
		  &frames[count - 1]);
}

static void name_location(struct naming *naming, const struct location *location)
{
	const struct source_frame nowhere = { 0 };
	const char *name;

	if (location->is_given) {
		name_as_given(naming, location);
		return;
	}
	if (location->mapping != NO_MAPPING) {
		struct bound_module *bound = binder_bind(naming->binder, location->mapping)->module;

		if (!bound->is_region) {
			name_in_module(naming, bound, location);
			return;
		}
		name = bound->path;
	} else if (location->pc >= PC_FIRST_MARKER || location->pc <= PPROF_UNPLACED_PC) {
		name = profile_marker_name(location->pc);
	} else {
		name = pool_format(naming->pool, "0x%" PRIx64, location->pc);
	}
	add_frame(naming, plain_function(naming, pool_intern(naming->pool, name), NULL), &nowhere);
}

/* Has the DWARF of every location looked up, for a few modules at a time. */
static void prefetch(const struct binder *binder, bool with_lines)
{
	size_t count = binder->modules.count;
	address_list *lists = allocate(count, sizeof(*lists));

	EACH (location, binder->profile->locations) {
		const struct bound_module *bound =
			location->is_given ? NULL : binder_module_of(binder, location->mapping);

		if (bound && !bound->is_region)
			*PUSH(lists[bound->index]) =
				lookup_address(location->vaddr, location->is_return);
	}
	for (size_t i = 0; i < count + MODULES_AT_ONCE; i++) {
		if (i >= MODULES_AT_ONCE) {
			struct module *module = binder->modules.at[i - MODULES_AT_ONCE]->module;

			/* The symbols are loaded now, while the DWARF workers are busy. */
			module_symbols(module);
			module_stop_workers(module);
		}
		if (i >= count || !lists[i].count)
			continue;
		module_prefetch(binder->modules.at[i]->module, lists[i], with_lines);
		RELEASE(lists[i]);
	}
	free(lists);
}

void names_resolve(struct binder *binder, struct progress *progress, struct naming_options options)
{
	struct profile *profile = binder->profile;
	struct naming naming = { .binder = binder, .options = options, .pool = &profile->pool };

	functions_init(&naming.functions, profile);
	prefetch(binder, !options.skip_lines);
	profile->hidden_location = profile_marker(profile, PC_HIDDEN);
	EACH (location, profile->locations) {
		uint32_t first = (uint32_t)profile->frames.count;

		naming.location = (uint32_t)(location - profile->locations.at);
		name_location(&naming, location);
		location->first_frame = first;
		location->frame_count = (uint32_t)profile->frames.count - first;
		progress_count(progress, naming.location);
	}
	functions_finish(&naming.functions);
	map_deinit(&naming.by_start);
}
