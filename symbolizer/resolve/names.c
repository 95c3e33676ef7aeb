#include "resolve/names.h"

#include <inttypes.h>
#include <string.h>

#include "base/text.h"
#include "module/alternatives.h"
#include "module/demangle.h"
#include "module/rust.h"
#include "resolve/abbreviate.h"
#include "resolve/builds.h"
#include "resolve/generated.h"
#include "resolve/given.h"
#include "resolve/kernel_functions.h"
#include "resolve/places.h"
#include "resolve/wait_kinds.h"
#include "unwind/frames.h"

struct naming {
	struct binder *binder;
	struct naming_options options;
	struct functions functions;
	struct generated generated;
	struct places places;
	struct pool *pool;
	uint32_t location;    /* The one that is being named. */
	struct map by_holder; /* From a holder and its chosen claimant to the function's index. */
};

static uint32_t plain_function(struct naming *naming, const char *name)
{
	return functions_add(&naming->functions,
			     &(struct function_key){ .brief = name, .signature = name }, name);
}

static struct readable_name read_name(struct naming *naming, const char *name,
				      const char *qualified)
{
	const bool keep_templates = naming->options.keep_templates;
	const struct readable_name readable =
		qualified ? demangle_qualified(qualified, keep_templates, naming->pool)
			  : demangle(name, keep_templates, naming->pool);

	if (readable.mangled && !demangle_available())
		notice(naming->binder->notices,
		       "C++ names stay mangled: install libiberty-dev and build crossprof again");
	return readable;
}

/* `declared` tells the function apart from others, if its name alone may not be unique. */
static uint32_t named_function(struct naming *naming, const char *name,
			       const struct bound_module *bound,
			       const struct source_frame *declared, const char *home, bool inlined)
{
	const struct readable_name readable = read_name(naming, name, declared->qualified);
	/* A mangled name is unique unless it has internal linkage. */
	bool local = !readable.mangled || strstr(name, "_GLOBAL__N") || starts_with(name, "_ZL") ||
		     starts_with(name, "_ZZ");
	const char *with_arguments =
		declared->plain && starts_with(name, "_ZN")
			? rust_with_arguments(readable.brief, declared->plain, naming->pool)
			: NULL;

	return functions_add(
		&naming->functions,
		&(struct function_key){
			.brief = readable.brief,
			.signature = readable.signature,
			.with_arguments = with_arguments,
			.instance = readable.instance,
			.module = inlined ? NULL : bound->original->counterpart,
			.file = local ? declared->declared_in : NULL,
			.home = home,
			.line = readable.mangled || !inlined ? 0 : declared->declared_at,
			.inlined = inlined,
			.build = bound->original->build },
		declared->qualified ? declared->qualified : name);
}

static uint32_t claimant_function(struct naming *naming, const struct bound_module *bound,
				  const struct claimant *claimant,
				  const struct source_frame *source)
{
	const struct symbol *symbol = claimant->symbol;

	if (!symbol)
		return named_function(naming, claimant->name, bound, &claimant->defined, NULL,
				      false);

	struct source_frame declared = { .declared_in = symbol->file, .plain = source->plain };

	/* A symbol table has only the last part of a file's path. */
	if (symbol->file && source->declared_in)
		declared.declared_in = source->declared_in;
	return named_function(naming, symbol->name, bound, &declared, source->declared_in, false);
}

/* A function that stands for any of the claimants, and is called so. */
static uint32_t undecided_function(struct naming *naming, const struct bound_module *bound,
				   const claimant_list *claimants)
{
	string_list briefs = { 0 }, signatures = { 0 }, instances = { 0 };
	const char *first = demangle(claimants->at->name, true, naming->pool).brief;
	/* Unlike the instances of a template, they have one name but not the same lines. */
	bool are_overloads = true;

	EACH (claimant, *claimants) {
		const struct readable_name readable =
			read_name(naming, claimant->name,
				  claimant->symbol ? NULL : claimant->defined.qualified);
		const char *file = alternatives_telling_file(claimants, claimant, naming->pool);

		*PUSH(briefs) = pool_format(naming->pool, "%s%s", readable.brief, file);
		*PUSH(signatures) = pool_format(naming->pool, "%s%s", readable.signature, file);
		are_overloads &= demangle(claimant->name, true, naming->pool).brief == first;
		if (readable.instance)
			*PUSH(instances) = readable.instance;
	}

	const struct function_key key = {
		.brief = alternatives_join(are_overloads ? signatures : briefs, naming->pool),
		.signature = alternatives_join(signatures, naming->pool),
		.instance = instances.count == claimants->count
				    ? alternatives_join(instances, naming->pool)
				    : NULL,
		.module = bound->original->counterpart,
		.build = bound->original->build
	};

	RELEASE(briefs);
	RELEASE(signatures);
	RELEASE(instances);
	/* A mangled name here would make pprof show that one function alone. */
	return functions_add(&naming->functions, &key, key.signature);
}

static uint32_t holder_function(struct naming *naming, const struct bound_module *bound,
				const struct placed_frame *place, const struct source_frame *source)
{
	const claimant_list *claimants = &place->holder->claimants;
	const struct claimant *only = claimants->count == 1 ? claimants->at : place->chosen;
	bool is_new;
	union map_value *slot =
		map_insert(&naming->by_holder, (uintptr_t)place->holder, (uintptr_t)only, &is_new);

	if (is_new)
		slot->number = only ? claimant_function(naming, bound, only, source)
				    : undecided_function(naming, bound, claimants);
	return (uint32_t)slot->number;
}

static uint32_t stub_function(struct naming *naming, const char *target, const char *suffix)
{
	const struct readable_name readable = read_name(naming, target, NULL);

	return functions_add(
		&naming->functions,
		&(struct function_key){
			.brief = pool_format(naming->pool, "%s%s", readable.brief, suffix),
			.signature =
				pool_format(naming->pool, "%s%s", readable.signature, suffix) },
		pool_format(naming->pool, "%s%s", target, suffix));
}

/* The function that holds the code: by its symbol, by DWARF, as a PLT stub, or by its address. */
static uint32_t outer_function(struct naming *naming, struct bound_module *bound,
			       const struct location *location, const struct source_frame *source)
{
	const struct placed_frame *place = &naming->places.frames.at[naming->location];
	uint64_t vaddr = lookup_address(location->vaddr, location->is_return), start = 0;
	const char *target = NULL;

	if (place->holder)
		return holder_function(naming, bound, place, source);
	if (source->name)
		return named_function(naming, source->name, bound, source, NULL, false);
	/* In a restored frame, the stub stands in for the function that it leads to. */
	if (module_plt_stub(bound->module, vaddr, &start, &target) && target)
		return stub_function(naming, target, location->is_restored ? "" : "@plt");
	if (module_file(bound->module))
		start = code_function_start(&bound->code, vaddr, MODE_UNKNOWN);
	return builds_add_unnamed(&naming->functions,
				  pool_format(naming->pool, "%s+0x%" PRIx64,
					      profile_module_name(bound->original->path),
					      start ? start : location->vaddr),
				  location);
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

static void name_as_given(struct naming *naming, struct location *location)
{
	for (uint32_t i = 0; i < location->frame_count; i++) {
		const struct given_frame *given =
			&naming->binder->profile->given.at[location->first_frame + i];

		if (naming->options.fold_inlines && i + 1 < location->frame_count)
			continue;
		add_frame(naming,
			  kernel_function_is(naming->binder->profile, location, given)
				  ? kernel_function_add(&naming->functions, given)
				  : given_function(&naming->functions, location, given,
						   naming->options.keep_templates),
			  &(struct source_frame){ .file = given->file,
						  .line = given->line,
						  .declared_in =
							  given->function_line ? given->file : NULL,
						  .declared_at = given->function_line });
	}
}

static void name_in_module(struct naming *naming, struct bound_module *bound,
			   struct location *location)
{
	const struct placed_frame *place = &naming->places.frames.at[naming->location];
	const uint64_t vaddr = lookup_address(location->vaddr, location->is_return);
	struct source_frame frames[MODULE_MAX_INLINED];
	size_t count = module_source_frames(bound->module, vaddr, frames);

	location->build = bound->build_id;
	if (!count)
		frames[count++] = (struct source_frame){ 0 };
	if (place->holder)
		count = claimants_frames(&place->holder->claimants, place->chosen, bound->module,
					 vaddr, naming->pool, frames, count);
	/* Which of its tail calls this function made is not known, so it gets no line. */
	if (location->is_restored && !location->is_return) {
		frames[0] = frames[count - 1];
		frames[0].file = NULL;
		frames[0].line = 0;
		count = 1;
	}
	for (size_t i = 0; i + 1 < count && !naming->options.fold_inlines; i++)
		add_frame(naming,
			  named_function(naming, frames[i].name ? frames[i].name : "[inlined]",
					 bound, &frames[i], NULL, true),
			  &frames[i]);
	add_frame(naming, outer_function(naming, bound, location, &frames[count - 1]),
		  &frames[count - 1]);
}

/* A JIT compiler's names are free text, except that some compilers mangle theirs. */
static uint32_t generated_function(struct naming *naming, const char *name)
{
	struct readable_name readable = { .brief = name, .signature = name };

	if (demangle_applies(name) && !strchr(name, ' '))
		readable = demangle(name, naming->options.keep_templates, naming->pool);
	return functions_add(&naming->functions,
			     &(struct function_key){ .brief = readable.brief,
						     .signature = readable.signature,
						     .module = "[generated]" },
			     name);
}

static void name_location(struct naming *naming, struct location *location)
{
	const struct source_frame nowhere = { 0 };
	const char *name = generated_name(&naming->generated, naming->location);

	if (name) {
		add_frame(naming, generated_function(naming, name), &nowhere);
		return;
	}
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
		add_frame(naming, builds_add_unnamed(&naming->functions, name, location), &nowhere);
		return;
	}
	add_frame(naming, plain_function(naming, pool_intern(naming->pool, name)), &nowhere);
}

void names_resolve(struct binder *binder, struct progress *progress, struct naming_options options)
{
	struct profile *profile = binder->profile;
	struct naming naming = { .binder = binder, .options = options, .pool = &profile->pool };

	functions_init(&naming.functions, profile);
	generated_init(&naming.generated, binder, binder->notices);
	profile->hidden_location = profile_marker(profile, PC_HIDDEN);
	places_init(&naming.places, binder, !options.skip_lines);
	EACH (location, profile->locations) {
		uint32_t first = (uint32_t)profile->frames.count;

		naming.location = (uint32_t)(location - profile->locations.at);
		name_location(&naming, location);
		location->first_frame = first;
		location->frame_count = (uint32_t)profile->frames.count - first;
		progress_count(progress, naming.location);
	}
	builds_mark_functions(&naming.functions, binder->notices);
	functions_finish(&naming.functions);
	kernel_functions_mark(profile);
	generated_deinit(&naming.generated);
	builds_mark_locations(profile);
	wait_kinds_decide(profile);
	if (!options.keep_templates)
		abbreviate_names(profile);
	places_deinit(&naming.places);
	map_deinit(&naming.by_holder);
}
