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
				     .wanted = wanted,
				     .code.module = module_open(files, resolver->search,
								resolver->notices) };
	*PUSH(resolver->bindings) = binding;
	return binding;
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
		const struct symbol *symbol =
			region && region->code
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

static enum ending finish_stack(struct resolver *resolver, const struct raw_sample *sample)
{
	struct unwinder *unwinder = &resolver->unwinder;

	if (sample->snapshot && !(sample->snapshot->flags & SAMPLE_UNPLACED))
		return unwind_snapshot(unwinder, sample->recording->machine, sample->snapshot,
				       sample->words);
	if (sample->snapshot)
		return unwind_recorded(unwinder, 0, &(uint64_t){ PC_UNKNOWN }, 1);

	enum ending ending = unwind_recorded(unwinder, settle_machine(resolver, sample),
					     sample->pcs, sample->depth);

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
		struct binding *binding = binding_of(resolver, frame);

		if (!binding || binding->last_sample == resolver->samples)
			continue;
		binding->last_sample = resolver->samples;
		binding->involved += weight;
		binding->own += frame == unwinder->frames.at ? weight : 0;
	}
	if (ending == ENDING_WHOLE)
		health->whole += weight;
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

static void take_sample(void *arg, const struct raw_sample *sample)
{
	struct resolver *resolver = arg;
	struct profile *profile = resolver->profile;
	uint64_t weight = sample->periods * sample->recording->period_us;
	uint32_t stack = NO_STACK;

	resolver->space = sample->space;

	enum ending ending = finish_stack(resolver, sample);

	count_health(resolver, sample, ending, weight);
	if (ending != ENDING_WHOLE)
		stack = profile_stack(
			profile, stack,
			profile_location(profile, (struct location){ .mapping = NO_MAPPING,
								     .pc = PC_INCOMPLETE }));
	for (size_t i = resolver->unwinder.frames.count; i--;) {
		const struct unwound_frame *frame = &resolver->unwinder.frames.at[i];
		struct location location = {
			.mapping = frame->region ? frame->region->id : NO_MAPPING,
			.is_return = frame->is_return,
			.thumb = frame->thumb,
			.pc = frame->pc,
			.vaddr = frame->pc - (frame->region ? frame->region->bias : 0)
		};

		stack = profile_stack(profile, stack, profile_location(profile, location));
	}
	profile_add_sample(profile,
			   (struct sample){ stack, sample->thread, sample->time_us, weight, 0 });
}

bool resolver_read(struct resolver *resolver, const char *path, struct bytes contents,
		   struct error *err)
{
	const struct reading reading = { resolver->profile, resolver->notices, take_sample,
					 resolver, resolver->search->program };

	resolver->unwinder.region_at = region_at;
	resolver->unwinder.arg = resolver;
	return profile_read(&reading, path, contents, err);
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
	unwinder_deinit(&resolver->unwinder);
}
