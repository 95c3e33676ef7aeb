#include "resolve/resolver.h"

#include <string.h>

#include "base/text.h"

static struct wanted wanted_of(const struct resolver *resolver, const struct mapping *mapping)
{
	const struct recording *recording = &resolver->profile->recordings.at[mapping->recording];

	return (struct wanted){ .path = mapping->path,
				.machine = recording->machine,
				.word_size = recording->word_size,
				.is_program = mapping->is_program,
				.build_id = mapping->build_id,
				.has_fingerprint = mapping->has_fingerprint,
				.fingerprint = mapping->fingerprint,
				.start = mapping->start,
				.size = mapping->end - mapping->start,
				.offset = mapping->offset,
				.file_end = mapping->file_end,
				.returns = mapping->returns,
				.leaves = mapping->leaves };
}

/* The kernel's vdso has no file, so the profile carries it. */
static struct located open_image(const struct mapping *mapping)
{
	struct located files = { .verdict = { IDENTITY_VERIFIED, "in the profile" } };
	uint8_t image[JOURNAL_MAX_IMAGE] = { 0 };
	struct error err;

	if (elf_has_magic(mapping->image) && mapping->image.size <= sizeof(image)) {
		memcpy(image, mapping->image.data, mapping->image.size);
		files.binary = elf_file_open_bytes(mapping->path,
						   (struct bytes){ image, sizeof(image) }, &err);
	}
	return files;
}

static bool same_identity(const struct wanted *a, const struct wanted *b)
{
	if (a->build_id.size || b->build_id.size)
		return bytes_equal(a->build_id, b->build_id);
	return a->has_fingerprint && b->has_fingerprint && a->fingerprint == b->fingerprint;
}

static bool same_outcome(const struct located *a, const struct located *b)
{
	return a->verdict.identity == b->verdict.identity && a->refused == b->refused &&
	       (a->binary && b->binary ? bytes_equal(a->binary->bytes, b->binary->bytes)
				       : a->binary == b->binary && !a->debug && !b->debug);
}

/* A base's program is the other build of the program, whatever it is called. */
static unsigned count_builds(const struct resolver *resolver, const struct mapping *mapping)
{
	unsigned count = 0;

	EACH (each, resolver->bindings)
		if ((*each)->recording != mapping->recording &&
		    (root_names_alike(path_name((*each)->path), path_name(mapping->path)) ||
		     (resolver->reads_base && mapping->is_program && (*each)->is_program)))
			count = MAX(count, (*each)->build + 1);
	return count;
}

static struct binding *find_binding(struct resolver *resolver, const struct mapping *mapping)
{
	struct wanted wanted = wanted_of(resolver, mapping);
	struct located files;

	EACH (binding, resolver->bindings)
		if ((*binding)->path == mapping->path &&
		    same_identity(&(*binding)->wanted, &wanted))
			return *binding;
	if (mapping->is_region)
		files = open_image(mapping);
	else
		locate_module(resolver->search, &wanted, &files, resolver->notices);
	/* With no identity to go by, it is the same module if it comes to the same file. */
	EACH (binding, resolver->bindings) {
		if ((*binding)->path == mapping->path &&
		    same_outcome(&(*binding)->code.module->files, &files)) {
			located_deinit(&files);
			return *binding;
		}
	}

	struct binding *binding = allocate(1, sizeof(*binding));

	*binding = (struct binding){ .path = mapping->path,
				     .is_program = mapping->is_program,
				     .is_region = mapping->is_region,
				     .recording = mapping->recording,
				     .build = count_builds(resolver, mapping),
				     .wanted = wanted,
				     .code = code_of(module_open(files, resolver->search,
								 resolver->notices)) };
	*PUSH(resolver->bindings) = binding;
	return binding;
}

static const struct region *first_like(struct resolver *resolver, const struct mapping *mapping,
				       struct bound_mapping *bound)
{
	const uint64_t key[] = { mapping->start - bound->region.bias, mapping->end - mapping->start,
				 (uintptr_t)mapping->image.data, bound->region.has_entry };

	/* Regions with no file and no image have only their name in common. */
	if (mapping->is_region && !mapping->image.size)
		return &bound->region;

	union map_value *slot =
		map_slot(&resolver->firsts, (uintptr_t)bound->binding,
			 (uintptr_t)pool_intern_bytes(&resolver->profile->pool, key, sizeof(key)));

	return slot->pointer = slot->pointer ? slot->pointer : &bound->region;
}

struct bound_mapping *resolver_bind(struct resolver *resolver, uint32_t index)
{
	while (resolver->bound.count <= index)
		(void)PUSH(resolver->bound);
	if (resolver->bound.at[index])
		return resolver->bound.at[index];

	const struct mapping *mapping = &resolver->profile->mappings.at[index];
	struct bound_mapping *bound = allocate(1, sizeof(*bound));
	struct binding *binding = find_binding(resolver, mapping);
	const struct module *module = binding->code.module;
	const char *name = path_name(mapping->path);
	bool is_loader = starts_with(name, "ld-") || starts_with(name, "ld.so");
	uint64_t vaddr =
		module_mapping_vaddr(module, mapping->offset, mapping->end - mapping->start,
				     mapping->has_vaddr ? &mapping->vaddr : NULL);

	bound->binding = binding;
	bound->region = (struct region){ .start = mapping->start,
					 .bias = mapping->start - vaddr,
					 .code = module_file(module) ? &binding->code : NULL,
					 .image = mapping->image,
					 .has_entry = mapping->is_program || is_loader,
					 .is_loader = is_loader,
					 .is_vectors = strcmp(mapping->path, "[vectors]") == 0,
					 .id = index };
	bound->region.first = first_like(resolver, mapping, bound);
	return resolver->bound.at[index] = bound;
}

static const struct region *region_at(void *arg, uint64_t pc)
{
	struct resolver *resolver = arg;
	uint32_t mapping = space_find(resolver->space, pc);

	return mapping == NO_MAPPING ? NULL : &resolver_bind(resolver, mapping)->region;
}

/* A gperftools file may not give away its machine. The first binary that fits it does. */
static unsigned settle_machine(struct resolver *resolver, const struct raw_sample *sample)
{
	struct recording *recording =
		&resolver->profile->recordings
			 .at[sample->recording - resolver->profile->recordings.at];

	for (size_t i = 0; !recording->machine && i < sample->depth; i++) {
		const struct region *region = region_at(resolver, sample->pcs[i]);

		if (region && region->code)
			recording->machine = module_file(region->code->module)->machine;
	}
	return recording->machine;
}

static struct binding *binding_of(const struct resolver *resolver,
				  const struct unwound_frame *frame)
{
	return frame->region ? resolver->bound.at[frame->region->id]->binding : NULL;
}

/* gperftools' unwinders seldom get past these, and nothing of interest lies beyond. */
static bool passes_thread_start(const struct resolver *resolver)
{
	static const char *const names[] = { "main",   "__libc_start_main", "start_thread", "clone",
					     "clone3", "__clone3" };

	EACH (frame, resolver->unwinder.frames) {
		const struct region *region = frame->region;
		/* Symbols take long to load, and a leaf in a library hardly ever is one of these.
		 */
		const struct symbol *symbol =
			region && region->code && (frame->is_return || region->has_entry)
				? symbols_find(module_symbols(region->code->module),
					       lookup_address(frame->pc - region->bias,
							      frame->is_return))
				: NULL;

		for (size_t i = 0; symbol && i < COUNT_OF(names); i++)
			if (starts_with(symbol->name, names[i]) &&
			    strchr("@", symbol->name[strlen(names[i])]))
				return true;
	}
	return false;
}

/* The stack is finished, but what has no name yet still needs its module. */
static enum ending adopt_stack(struct resolver *resolver, const struct raw_sample *sample)
{
	struct profile *profile = resolver->profile;
	struct unwinder *unwinder = &resolver->unwinder;
	enum ending ending = ENDING_WHOLE;

	unwind_nothing(unwinder);
	for (size_t i = 0; i < sample->depth; i++) {
		struct location *location = &profile->locations.at[sample->locations[i]];

		if (location->pc == PC_INCOMPLETE)
			ending = ENDING_RECORDED;
		if (location->is_given || location->mapping == NO_MAPPING) {
			(void)PUSH(unwinder->frames);
			continue;
		}

		const struct region *region = &resolver_bind(resolver, location->mapping)->region;

		location->vaddr = location->pc - region->bias;
		PUSH(unwinder->frames)->region = region;
	}
	return ending;
}

static enum ending mark_stack(struct unwinder *unwinder, uint64_t pc)
{
	unwind_nothing(unwinder);
	PUSH(unwinder->frames)->pc = pc;
	return ENDING_RECORDED;
}

static enum ending finish_stack(struct resolver *resolver, const struct raw_sample *sample)
{
	struct unwinder *unwinder = &resolver->unwinder;

	if (sample->snapshot && !(sample->snapshot->flags & SAMPLE_UNPLACED))
		return unwind_snapshot(unwinder, arch_of(sample->recording->machine),
				       sample->snapshot, sample->words);
	if (sample->snapshot || !sample->depth)
		return mark_stack(unwinder, sample->snapshot ? PC_UNKNOWN : PC_NO_STACK);
	if (sample->locations)
		return adopt_stack(resolver, sample);

	enum ending ending =
		unwind_recorded(unwinder, arch_of(settle_machine(resolver, sample)), sample->pcs,
				sample->depth, resolver->profile->kind != KIND_HEAP);

	return passes_thread_start(resolver) ? ENDING_WHOLE : ending;
}

static void count_health(struct resolver *resolver, const struct raw_sample *sample,
			 enum ending ending, uint64_t weight)
{
	const struct unwinder *unwinder = &resolver->unwinder;
	struct binding *last =
		binding_of(resolver, &unwinder->frames.at[unwinder->frames.count - 1]);
	uint32_t flags = sample->snapshot ? sample->snapshot->flags : 0;
	struct health *health = &resolver->health;

	health->total += weight;
	resolver->samples++;
	for (size_t i = 0; i < METHODS; i++)
		health->frames[i] += unwinder->steps[i] * weight;
	EACH (frame, unwinder->frames) {
		if (frame > unwinder->frames.at && frame->region == frame[-1].region)
			continue;

		struct binding *binding = binding_of(resolver, frame);

		if (!binding || binding->last_sample == resolver->samples)
			continue;
		binding->last_sample = resolver->samples;
		binding->involved += weight;
		binding->own += frame == unwinder->frames.at ? weight : 0;
	}
	if (ending == ENDING_WHOLE)
		health->whole += weight;
	else if (sample->recording->is_named)
		health->given_cut += weight;
	else if (sample->recording->is_cut_copy && ending != ENDING_NO_CODE)
		health->file_cut += weight;
	else if (unwinder->frames.at->pc == PC_NO_STACK)
		health->no_stack += weight;
	else if (!last)
		health->unplaced += weight;
	else if (ending == ENDING_NOT_SAVED && flags & SAMPLE_CUT_BYTES)
		health->cut_bytes += weight;
	else if (ending == ENDING_NOT_SAVED && flags & SAMPLE_CUT_WORDS)
		health->cut_words += weight;
	else if (ending != ENDING_NO_CODE && flags & SAMPLE_OTHER_STACK)
		health->other_stack += weight;
	else
		last->endings[ending] += weight;
}

static uint32_t location_of(struct profile *profile, const struct unwound_frame *frame)
{
	if (frame->note && *frame->note)
		return *frame->note - 1;

	uint32_t location = profile_location(
		profile, (struct location){
				 .mapping = frame->region ? frame->region->id : NO_MAPPING,
				 .is_return = frame->is_return,
				 .thumb = frame->thumb,
				 .pc = frame->pc,
				 .vaddr = frame->pc - (frame->region ? frame->region->bias : 0) });

	if (frame->note)
		*frame->note = location + 1;
	return location;
}

static uint32_t store_stack(struct resolver *resolver, const struct raw_sample *sample,
			    enum ending ending)
{
	struct profile *profile = resolver->profile;
	const uint32_t *given = sample->depth ? sample->locations : NULL;
	struct unwound_frame *frames = resolver->unwinder.frames.at;
	uint32_t stack = NO_STACK;
	size_t fresh = 0;

	while (fresh < resolver->unwinder.frames.count && !frames[fresh].stack_note)
		fresh++;
	if (fresh < resolver->unwinder.frames.count)
		stack = frames[fresh].stack_note - 1;
	else if (ending != ENDING_WHOLE && !given)
		stack = profile_stack(profile, stack, profile_marker(profile, PC_INCOMPLETE));
	while (fresh--) {
		stack = profile_stack(profile, stack,
				      given ? given[fresh] : location_of(profile, &frames[fresh]));
		frames[fresh].stack_note = stack + 1;
	}
	return stack;
}

static uint64_t weight_of(const struct resolver *resolver, const struct sample *sample)
{
	const struct profile *profile = resolver->profile;
	size_t type = profile->kind == KIND_CPU ? CPU_MICROSECONDS
						: profile_type(profile, resolver->value_name);
	int64_t value = sample->values[type < MAX_VALUES ? type : profile->default_type];

	return (uint64_t)(value < 0 ? -value : value);
}

static void take_sample(void *arg, const struct raw_sample *raw)
{
	struct resolver *resolver = arg;
	struct profile *profile = resolver->profile;
	struct sample sample = { .thread = raw->thread,
				 .recording = (uint32_t)(raw->recording - profile->recordings.at),
				 .leak = raw->leak,
				 .time_us = raw->time_us };

	if (resolver->to_us &&
	    (raw->time_us < resolver->from_us || raw->time_us >= resolver->to_us))
		return;
	memcpy(sample.values, raw->values, sizeof(sample.values));
	if (raw->periods)
		sample.values[CPU_MICROSECONDS] =
			(int64_t)(raw->periods * raw->recording->period_us);
	profile->recordings.at[sample.recording].is_base = resolver->reads_base;
	resolver->space = raw->space;
	resolver->unwinder.layout =
		(uint64_t)sample.recording << 32 | (raw->space ? raw->space->changes : 0);

	enum ending ending = finish_stack(resolver, raw);

	count_health(resolver, raw, ending, weight_of(resolver, &sample));
	sample.stack = store_stack(resolver, raw, ending);
	profile_add_sample(profile, sample);
	progress_count(resolver->progress, resolver->samples);
}

struct reading resolver_reading(struct resolver *resolver)
{
	resolver->unwinder.region_at = region_at;
	resolver->unwinder.arg = resolver;
	return (struct reading){ resolver->profile, resolver->notices,         take_sample,
				 resolver,          resolver->search->program, resolver->file };
}

bool resolver_read(struct resolver *resolver, const char *path, struct bytes contents,
		   struct error *err)
{
	const struct reading reading = resolver_reading(resolver);
	size_t first = resolver->profile->recordings.count;
	bool read = profile_read(&reading, path, contents, err);

	for (size_t i = first; i < resolver->profile->recordings.count; i++)
		resolver->profile->recordings.at[i].is_base = resolver->reads_base;
	return read;
}

void resolver_deinit(struct resolver *resolver)
{
	EACH (binding, resolver->bindings) {
		code_deinit(&(*binding)->code);
		module_close((*binding)->code.module);
		free(*binding);
	}
	EACH (bound, resolver->bound)
		free(*bound);
	RELEASE(resolver->bindings);
	RELEASE(resolver->bound);
	map_deinit(&resolver->firsts);
	unwinder_deinit(&resolver->unwinder);
}
