#include "report/view.h"

#include <inttypes.h>
#include <string.h>

#include "base/text.h"
#include "profile/allocators.h"
#include "report/name_pattern.h"
#include "report/process_filter.h"
#include "report/suppressions.h"

#define MAX_STEPS (1u << 26)

/* Marks on frames and stacks. The first three are in the order of the patterns. */
enum mark {
	FOCUSED = 1 << 0,
	IGNORED = 1 << 1,
	HIDDEN = 1 << 2,
	SUPPRESSED = 1 << 3,
	NEEDED = 1 << 4,
};

enum {
	FOCUS,
	IGNORE,
	HIDE,
	THREAD,
	PATTERNS
};

struct viewer {
	struct view *view;
	const struct profile *profile;
	const struct filter *filter;
	struct pattern *patterns[PATTERNS];
	bool names_library[PATTERNS];
	struct suppressions suppressions;
	uint8_t *location_marks, *stack_marks;
};

static bool prepare(struct viewer *viewer, struct error *err)
{
	static const char *const flags[] = { "focus", "ignore", "hide", "thread" };
	const struct filter *filter = viewer->filter;
	const char *texts[] = { filter->focus, filter->ignore, filter->hide, filter->thread };

	for (size_t i = 0; i < PATTERNS; i++) {
		if (!texts[i] || !*texts[i])
			continue;
		viewer->patterns[i] = i == THREAD ? pattern_compile(texts[i], flags[i], err)
						  : name_pattern_compile(viewer->profile, texts[i],
									 flags[i], err);
		viewer->names_library[i] = strstr(texts[i], ".so");
		if (!viewer->patterns[i])
			return false;
	}
	return !filter->suppressions ||
	       suppressions_read(&viewer->suppressions, filter->suppressions, err);
}

/* As in pprof, a pattern is tried on the name and on FILE:LINE. */
static bool frame_matches(const struct viewer *viewer, size_t which, const struct frame *frame,
			  const char *module)
{
	struct pattern *pattern = viewer->patterns[which];

	if (function_matches(pattern, &viewer->profile->functions.at[frame->function]) ||
	    (viewer->names_library[which] && pattern_matches(pattern, module)))
		return true;
	if (!pattern || !frame->file)
		return false;

	char *file_and_line = string_format("%s:%u", frame->file, frame->line);
	bool matches =
		pattern_matches(pattern, file_and_line) || pattern_matches(pattern, frame->file);

	free(file_and_line);
	return matches;
}

static void mark_frames(struct viewer *viewer)
{
	const struct profile *profile = viewer->profile;

	EACH (frame, profile->frames) {
		const struct location *location = &profile->locations.at[frame->location];
		const char *name = profile->functions.at[frame->function].name;
		const char *module = location->mapping == NO_MAPPING
					     ? NULL
					     : profile->mappings.at[location->mapping].path;
		unsigned marks = 0;

		for (size_t i = FOCUS; i <= HIDE; i++)
			marks |= (unsigned)frame_matches(viewer, i, frame, module) << i;
		if (profile->kind.is_allocations && is_allocator(name, module))
			marks |= HIDDEN;
		if (suppressions_match(&viewer->suppressions, name) ||
		    suppressions_match(&viewer->suppressions,
				       profile->functions.at[frame->function].unabridged) ||
		    suppressions_match(&viewer->suppressions, frame->file) ||
		    suppressions_match(&viewer->suppressions, module))
			marks |= SUPPRESSED;
		viewer->view->hidden[frame - profile->frames.at] =
			marks & HIDDEN && location->pc != PC_HIDDEN;
		viewer->view->focused[frame - profile->frames.at] =
			(marks & (FOCUSED | HIDDEN)) == FOCUSED;
		viewer->location_marks[frame->location] |= (uint8_t)marks;
	}
	EACH (stack, profile->stacks)
		viewer->stack_marks[stack - profile->stacks.at] =
			viewer->location_marks[stack->location] |
			(stack->caller == NO_STACK ? 0 : viewer->stack_marks[stack->caller]);
}

static void mark_threads(struct viewer *viewer)
{
	const struct thread *only = viewer->filter->only_thread;

	EACH (thread, viewer->profile->threads) {
		char id[24];

		snprintf(id, sizeof(id), "%" PRIu64, thread->tid);
		if ((!only || (thread->pid == only->pid && thread->tid == only->tid)) &&
		    (!viewer->patterns[THREAD] || strcmp(id, viewer->filter->thread) == 0 ||
		     pattern_matches(viewer->patterns[THREAD], thread->name)))
			viewer->view->chosen_threads[thread - viewer->profile->threads.at] = true;
	}
}

int64_t view_value(const struct view *view, const struct entry *entry, size_t type)
{
	const struct recording *recording = &view->profile->recordings.at[entry->sample->recording];
	int64_t value = entry->sample->values[type];

	return recording->is_superseded ? 0 : recording->is_base ? -value : value;
}

static void choose_samples(struct viewer *viewer)
{
	struct view *view = viewer->view;

	EACH (sample, viewer->profile->samples) {
		uint8_t *marks = &viewer->stack_marks[sample->stack];
		struct entry entry = { .sample = sample };

		if (!view->chosen_threads[sample->thread] ||
		    !view->chosen_processes[sample->process] ||
		    (!viewer->filter->keeps_every_value &&
		     (sample->tally != 0) != view_is_of_waits(view)))
			continue;
		if (*marks & SUPPRESSED) {
			for (size_t i = 0; i < MAX_VALUES; i++)
				view->suppressed[i] += view_value(view, &entry, i);
			continue;
		}
		entry.count = view_value(view, &entry, view->type);
		view->unfocused += entry.count;
		if (*marks & IGNORED || (viewer->patterns[FOCUS] && !(*marks & FOCUSED)))
			continue;
		*marks |= NEEDED;
		view->total += entry.count;
		*PUSH(view->entries) = entry;
	}
}

static uint32_t add_steps(struct view *view, uint32_t step, uint32_t location_index)
{
	const struct location *location = &view->profile->locations.at[location_index];

	for (uint32_t frame = location->first_frame + location->frame_count;
	     frame-- > location->first_frame;) {
		if (view->hidden[frame])
			continue;
		*PUSH(view->steps) = (struct step){ step, frame };
		step = (uint32_t)view->steps.count - 1;
	}
	return step;
}

static bool mark_needed(struct viewer *viewer, struct error *err)
{
	const struct profile *profile = viewer->profile;
	size_t steps = 0;

	for (size_t i = profile->stacks.count; i--;) {
		const struct stack *stack = &profile->stacks.at[i];

		if (!(viewer->stack_marks[i] & NEEDED))
			continue;
		steps += profile->locations.at[stack->location].frame_count;
		if (stack->caller != NO_STACK)
			viewer->stack_marks[stack->caller] |= NEEDED;
	}
	return steps <= MAX_STEPS || fail(err,
					  "the call tree has %zu frames, and the limit is %u. "
					  "Narrow it with --noinlines, --focus or --time",
					  steps, MAX_STEPS);
}

static void build_steps(struct viewer *viewer)
{
	const struct profile *profile = viewer->profile;
	uint32_t *steps = allocate_dense(profile->stacks.count, sizeof(*steps)),
		 all_hidden = NO_STEP;
	struct view *view = viewer->view;

	EACH (stack, profile->stacks)
		if (viewer->stack_marks[stack - profile->stacks.at] & NEEDED)
			steps[stack - profile->stacks.at] = add_steps(
				view, stack->caller == NO_STACK ? NO_STEP : steps[stack->caller],
				stack->location);
	EACH (entry, view->entries) {
		entry->step = steps[entry->sample->stack];
		if (entry->step != NO_STEP)
			continue;
		if (all_hidden == NO_STEP)
			all_hidden = add_steps(view, NO_STEP, profile->hidden_location);
		entry->step = all_hidden;
	}
	free(steps);
}

static bool choose_type(struct view *view, const char *name, struct error *err)
{
	const struct profile *profile = view->profile;

	view->type = profile_type(profile, name);
	if (view->type < MAX_VALUES)
		return true;
	fail(err, "the profile has no value called %s. It has", name);
	for (size_t i = 0; i < profile->kind.type_count; i++)
		snprintf(err->text + strlen(err->text), sizeof(err->text) - strlen(err->text),
			 "%s %s", i ? "," : "", profile->kind.types[i].name);
	if (profile->kind.is_time && starts_with(name, EVENT_WAIT) && !profile->kind.has_waits)
		snprintf(err->text + strlen(err->text), sizeof(err->text) - strlen(err->text),
			 ". For waits, record with `crossprof-agent --waits`");
	return false;
}

bool view_build(struct view *view, const struct profile *profile, const struct filter *filter,
		struct error *err)
{
	struct viewer viewer = { .view = view,
				 .profile = profile,
				 .filter = filter,
				 .location_marks = allocate(profile->locations.count, 1),
				 .stack_marks = allocate(profile->stacks.count, 1) };

	*view = (struct view){ .profile = profile,
			       .hidden = allocate(profile->frames.count, sizeof(bool)),
			       .focused = allocate(profile->frames.count, sizeof(bool)),
			       .chosen_threads = allocate(profile->threads.count, sizeof(bool)),
			       .chosen_processes =
				       allocate(profile->processes.count, sizeof(bool)) };
	EACH (recording, profile->recordings)
		view->has_base |= recording->is_base;

	bool built = choose_type(view, filter->value, err) && prepare(&viewer, err) &&
		     process_filter_apply(profile, filter->process, view->chosen_processes, err);

	if (built) {
		mark_frames(&viewer);
		mark_threads(&viewer);
		choose_samples(&viewer);
		built = mark_needed(&viewer, err);
	}
	if (built)
		build_steps(&viewer);
	for (size_t i = 0; i < PATTERNS; i++) {
		built = built && pattern_check(viewer.patterns[i], err);
		pattern_free(viewer.patterns[i]);
	}
	suppressions_deinit(&viewer.suppressions);
	free(viewer.location_marks);
	free(viewer.stack_marks);
	return built;
}

void view_deinit(struct view *view)
{
	RELEASE(view->steps);
	RELEASE(view->entries);
	free(view->hidden);
	free(view->focused);
	free(view->is_brief);
	free(view->chosen_threads);
	free(view->chosen_processes);
}

bool view_ends_location(const struct view *view, uint32_t step)
{
	const struct location *location = view_location(view, step);

	for (uint32_t frame = view->steps.at[step].frame + 1;
	     frame < location->first_frame + location->frame_count; frame++)
		if (!view->hidden[frame])
			return false;
	return true;
}
