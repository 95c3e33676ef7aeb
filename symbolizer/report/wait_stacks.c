#include "report/wait_stacks.h"

#include <string.h>

#include "base/text.h"
#include "locks/frames.h"
#include "profile/naming.h"

#define WIDTH 100
#define INDENT "          "
#define MOST_KERNEL_FRAMES 5
#define MOST_HIDDEN 64

typedef VECTOR(uint32_t) frame_steps;

struct line {
	FILE *out;
	size_t column; /* 0 before the first item. */
	struct pool pool;
};

static void add_item(struct line *line, const char *text)
{
	text = text_visible(&line->pool, text, "");
	if (!line->column) {
		line->column = (size_t)fprintf(line->out, INDENT "%s", text);
	} else if (line->column + strlen(" < ") + strlen(text) > WIDTH) {
		fputc('\n', line->out);
		line->column = (size_t)fprintf(line->out, INDENT "  < %s", text);
	} else {
		line->column += (size_t)fprintf(line->out, " < %s", text);
	}
}

static void end_line(struct line *line)
{
	if (line->column)
		fputc('\n', line->out);
	line->column = 0;
}

static const char *name_of(const struct view *view, uint32_t step)
{
	return view_name(view, view_frame(view, step)->function);
}

/* In a static program, only the names tell. */
static bool starts_thread(const struct view *view, uint32_t step)
{
	const char *name = view_function(view, step)->brief;

	return location_is_in_libc(view->profile, view_location(view, step)) ||
	       starts_with(name, "__libc_start_") || strcmp(name, "_start") == 0 ||
	       strcmp(name, "start_thread") == 0 || strcmp(name, "libc_start_main_stage2") == 0 ||
	       starts_with(name + strspn(name, "_"), "clone");
}

/* The index of the program's own innermost frame that the filters leave, or else the count. */
static size_t find_own(const struct view *view, const struct wait_row *row, frame_steps steps)
{
	const struct function *callee;
	struct frame_walk own = { 0 };

	if (row->user_stack != NO_STACK)
		own = frames_own(view->profile, row->user_stack, &callee);
	for (size_t tries = 0; own.frame && tries < MOST_HIDDEN; tries++, frame_walk_next(&own))
		EACH (step, steps)
			if (view_frame(view, *step) == own.frame)
				return starts_thread(view, *step) ? steps.count
								  : (size_t)(step - steps.at);
	return steps.count;
}

/* How many frames are left without those that every thread begins with. */
static size_t find_end(const struct view *view, frame_steps steps, size_t own)
{
	size_t end = steps.count;

	/* A static glibc's clone can have no name. */
	if (end > own + 2 && starts_thread(view, steps.at[end - 2]))
		end--;
	while (end > own + 1 && starts_thread(view, steps.at[end - 1]))
		end--;
	return end;
}

static void add_user_frames(struct line *line, const struct view *view, const struct wait_row *row,
			    size_t most)
{
	frame_steps steps = { 0 };

	for (uint32_t step = row->user_step; step != NO_STEP; step = view->steps.at[step].caller)
		*PUSH(steps) = step;

	/* Of a library's frames, the one that the program called says the most. */
	const size_t own = most ? find_own(view, row, steps) : steps.count;
	const size_t first = own && own < steps.count ? own - 1 : 0;
	const size_t end =
		own < steps.count && row->is_whole ? find_end(view, steps, own) : steps.count;

	for (size_t i = first; i < end; i++) {
		const struct frame *frame = view_frame(view, steps.at[i]);
		const char *name = name_of(view, steps.at[i]);

		if (most && i == first + most && end > i + 1) {
			add_item(line, pool_format(&line->pool, "%zu more%s", end - i,
						   row->is_whole ? "" : " < [incomplete]"));
			break;
		}
		if (row->has_lines && frame->file && frame->line &&
		    (i >= own || own == steps.count))
			name = pool_format(&line->pool, "%s (%s:%u)", name, path_name(frame->file),
					   frame->line);
		add_item(line, name);
	}
	RELEASE(steps);
}

static void add_kernel_frames(struct line *line, const struct view *view,
			      const struct wait_row *row, size_t most)
{
	size_t count = 0;

	for (uint32_t step = row->kernel_step; step != NO_STEP;
	     step = wait_rows_kernel_caller(view, step)) {
		const char *name = view_function(view, step)->brief;

		if (*name == '[' && !name[strcspn(name, "+")])
			continue;
		if (most && count == most) {
			add_item(line, "...");
			break;
		}
		add_item(line, count++ ? name : pool_format(&line->pool, "kernel: %s", name));
	}
}

static bool needs_kernel_frames(const struct wait_row *row)
{
	return row->user_step == NO_STEP || row->kind == WAIT_KIND_DISK ||
	       row->kind == WAIT_KIND_PAGE_FAULT || row->kind == WAIT_KIND_DEVICE ||
	       row->kind == WAIT_KIND_KERNEL || row->kind == WAIT_KIND_UNKNOWN;
}

void wait_stack_print(FILE *out, const struct view *view, const struct wait_row *row, size_t most)
{
	struct line line = { .out = out };

	add_user_frames(&line, view, row, most);
	end_line(&line);
	if (!most || needs_kernel_frames(row))
		add_kernel_frames(&line, view, row, most ? MOST_KERNEL_FRAMES : 0);
	end_line(&line);
	pool_deinit(&line.pool);
}
