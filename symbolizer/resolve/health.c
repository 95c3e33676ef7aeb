#include "resolve/health.h"

void health_deinit(struct health *health)
{
	RELEASE(health->modules);
}

/* Returns null for a frame in no mapping. */
static inline struct module_health *figures_for(struct health *health, const struct binder *binder,
						const struct unwound_frame *frame)
{
	if (!frame->region)
		return NULL;
	return &health->modules.at[binder->mappings.at[frame->region->id]->module->index];
}

static void count_modules(struct health *health, const struct binder *binder,
			  const struct unwound_stack *stack, uint64_t weight, bool in_kernel)
{
	if (!stack->count)
		return;

	const struct unwound_frame *first = stack->frames, *end = first + stack->count;

	for (const struct unwound_frame *frame = first; frame < end; frame++) {
		if (frame > first && frame->region == frame[-1].region)
			continue;

		struct module_health *module = figures_for(health, binder, frame);

		if (!module || module->last_sample == health->samples)
			continue;
		module->last_sample = health->samples;
		module->involved += weight;
		module->own += frame == first && !in_kernel ? weight : 0;
	}
}

/* The one figure that accounts for the way in which the stack ends. */
static uint64_t *ending_figure(struct health *health, const struct binder *binder,
			       const struct raw_sample *sample, const struct unwound_stack *stack)
{
	const enum ending ending = stack->ending;

	if (!stack->count)
		return ending == ENDING_WHOLE ? &health->kernel_only : &health->no_stack;
	if (ending == ENDING_WHOLE)
		return &health->whole;

	struct module_health *last = figures_for(health, binder, &stack->frames[stack->count - 1]);
	uint32_t flags = sample->snapshot ? sample->snapshot->flags : 0;

	if (sample->recording->has_names)
		return &health->given_cut;
	if (sample->recording->is_cut_copy && ending != ENDING_NO_CODE)
		return &health->file_cut;
	if (stack->frames->pc == PC_NO_STACK || sample->lacks_callers)
		return &health->no_stack;
	if (!last)
		return &health->unplaced;
	if (ending == ENDING_NOT_SAVED && flags & SAMPLE_CUT_BYTES)
		return &health->cut_bytes;
	if (ending == ENDING_NOT_SAVED && flags & SAMPLE_CUT_WORDS)
		return &health->cut_words;
	if (ending == ENDING_NOT_SAVED && flags & SAMPLE_COPY_FULL)
		return &health->copy_full;
	if (ending == ENDING_NOT_SAVED && flags & SAMPLE_COPY_SHORT)
		return &health->copy_short;
	if (ending != ENDING_NO_CODE && flags & SAMPLE_OTHER_STACK)
		return &health->other_stack;
	return &last->endings[ending];
}

void health_count(struct health *health, const struct binder *binder,
		  const struct raw_sample *sample, const struct unwound_stack *stack,
		  uint64_t weight, bool in_kernel)
{
	while (health->modules.count < binder->modules.count)
		(void)PUSH(health->modules);
	health->samples++;
	health->total += weight;
	for (size_t i = 0; i < METHODS; i++)
		health->callers_by_method[i] += stack->callers_by_method[i] * weight;
	count_modules(health, binder, stack, weight, in_kernel);

	uint64_t *figure = ending_figure(health, binder, sample, stack);

	*figure += weight;
	if (figure == &health->cut_bytes)
		health->byte_limit = sample->recording->stack_bytes;
	if (figure == &health->cut_words)
		health->word_limit = sample->recording->stack_words;
	if (figure == &health->copy_full)
		health->copy_size = MAX(health->copy_size, sample->recording->stack_bytes);
}

const struct module_health *health_of_module(const struct health *health,
					     const struct bound_module *module)
{
	static const struct module_health none;

	return module->index < health->modules.count ? &health->modules.at[module->index] : &none;
}
