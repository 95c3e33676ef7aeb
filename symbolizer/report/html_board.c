#include "report/html_board.h"

#include <inttypes.h>

#include "profile/kernel.h"
#include "profile/processes.h"
#include "report/json.h"
#include "report/processes.h"
#include "shared/outside_records.h"

static void print_captures(FILE *out, const struct profile *profile)
{
	ptrdiff_t count = 0;

	fputs(",\n\"captures\":[", out);
	EACH (capture, profile->captures) {
		if (capture->is_base)
			continue;
		fprintf(out,
			"%s{\"idle\":%" PRIu64 ",\"period_us\":%" PRIu64 ",\"cores\":%" PRIu64
			",\"length_us\":%" PRIu64 ",\"by_ptrace\":%d}",
			json_comma(count++), capture->idle, capture->period_us, capture->cores,
			capture->to_us - capture->from_us, capture->method == OUTSIDE_PTRACE);
	}
	fputc(']', out);
}

void html_print_board(FILE *out, const struct view *view, uint32_t *indexes)
{
	process_list processes = processes_rank(view, indexes);

	fprintf(out, ",\n\"has_processes\":%d,\"processes\":[", processes_are_named(view->profile));
	EACH (each, processes) {
		fprintf(out, "%s{\"pid\":%" PRIu64, json_comma(each - processes.at),
			each->process->pid);
		json_text(out, ",", "name", each->process->name);
		fputc('}', out);
	}
	fputc(']', out);
	RELEASE(processes);
	print_captures(out, view->profile);
}

void html_print_place(FILE *out, const struct tree *tree, const struct row *row)
{
	const struct profile *profile = tree->view->profile;
	const struct location *location = &profile->locations.at[row->frame->location];

	if (location->pc == PC_PROCESS)
		fputs("\"is_process\":true,", out);
	/* An agent inside the program sees only some of the kernel's time, as [syscall] markers. */
	else if (location_is_in_kernel(profile, location) &&
		 (profile->captures.count || !kernel_is_call(profile, location)))
		fputs("\"in_kernel\":true,", out);
}
