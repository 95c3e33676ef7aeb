#include "report/wait_stacks.h"

#include <string.h>

#include "base/text.h"
#include "profile/naming.h"

#define WIDTH 100
#define INDENT "          "
#define MOST_KERNEL_FRAMES 5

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
	const uint32_t function = view_frame(view, step)->function;

	return view->is_brief && view->is_brief[function] ? view_function(view, step)->brief
							  : view_function(view, step)->name;
}

/* In a static program, only a name that is reserved for the implementation tells. */
static bool is_of_libc(const struct view *view, uint32_t step)
{
	const struct location *location = view_location(view, step);
	const char *name =
		view->profile->functions
			.at[view->profile->frames
				    .at[location->first_frame + location->frame_count - 1]
				    .function]
			.brief;

	return location_is_in_libc(view->profile, location) || starts_with(name, "__") ||
	       strcmp(name, "_start") == 0 || strcmp(name, "start_thread") == 0 ||
	       strcmp(name, "clone") == 0 || strcmp(name, "clone3") == 0;
}

/* Of the innermost frames in the C library, the one that the program called says the most. */
static void trim(const struct view *view, const struct wait_row *row, frame_steps steps,
		 size_t *first, size_t *end)
{
	size_t inner = 0, outer = steps.count;

	while (inner < steps.count && is_of_libc(view, steps.at[inner]))
		inner++;
	if (inner == steps.count || view_location(view, steps.at[inner])->pc >= PC_FIRST_MARKER)
		return;
	while (row->is_whole && is_of_libc(view, steps.at[outer - 1]))
		outer--;
	*first = inner ? inner - 1 : 0;
	*end = outer;
}

static void add_user_frames(struct line *line, const struct view *view, const struct wait_row *row,
			    size_t most)
{
	frame_steps steps = { 0 };

	for (uint32_t step = row->user_step; step != NO_STEP; step = view->steps.at[step].caller)
		*PUSH(steps) = step;

	size_t first = 0, end = steps.count;

	if (most)
		trim(view, row, steps, &first, &end);
	for (size_t i = first; i < end; i++) {
		const struct frame *frame = view_frame(view, steps.at[i]);
		const char *name = name_of(view, steps.at[i]);

		if (most && i == first + most && end > i + 1) {
			add_item(line, pool_format(&line->pool, "%zu more%s", end - i,
						   row->is_whole ? "" : " < [incomplete]"));
			break;
		}
		if (row->has_lines && frame->file && frame->line &&
		    !(most && is_of_libc(view, steps.at[i])))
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
