#include "report/trace_print.h"

#include <inttypes.h>
#include <string.h>

#include "base/text.h"
#include "locks/frames.h"
#include "profile/naming.h"
#include "report/json.h"
#include "report/trace_ends.h"
#include "report/trace_lines.h"

static const struct mapping *mapping_of(const struct profile *profile, const struct frame *frame)
{
	const uint32_t mapping = profile->locations.at[frame->location].mapping;

	return mapping == NO_MAPPING ? NULL : &profile->mappings.at[mapping];
}

const char *trace_address(const struct recording *recording, uint64_t address, struct pool *pool)
{
	return pool_format(pool, "0x%0*" PRIx64, recording->word_size == 8 ? 16 : 8, address);
}

/* Such as libc.so.6+0x6f8c4. Null if the frame is in no file. */
static const char *place_of(const struct profile *profile, const struct frame *frame,
			    struct pool *pool)
{
	const struct mapping *mapping = mapping_of(profile, frame);

	return mapping && !mapping->is_region
		       ? pool_format(pool, "%s+0x%" PRIx64, profile_module_name(mapping->path),
				     profile->locations.at[frame->location].vaddr)
		       : NULL;
}

/* Each line has its file and its module, so a name needs no suffix to tell it from its namesakes.
 */
static const char *name_of(const struct profile *profile, const struct trace_line *line,
			   struct pool *pool)
{
	const struct function *function = &profile->functions.at[line->frame->function];
	const char *name = function->name;

	if (!mapping_of(profile, line->frame) && line->pc < PC_FIRST_MARKER)
		return "[no code]";
	if (function->unnamed || !starts_with(name, function->brief))
		return name;
	return pool_intern_bytes(pool, name,
				 (size_t)(strchrnul(name + strlen(function->brief), '@') - name));
}

static void print_frame(FILE *out, const struct profile *profile, const struct trace_line *line,
			struct pool *pool)
{
	const struct frame *frame = line->frame;
	const struct mapping *mapping = mapping_of(profile, frame);
	const char *name = name_of(profile, line, pool), *place = place_of(profile, frame, pool);

	text_print(out, name, "");
	if (profile->functions.at[frame->function].inlined)
		fputs(" (inline)", out);
	else if (profile->locations.at[frame->location].is_restored)
		fputs(" (tail call)", out);
	if (frame->file) {
		fputs(" at ", out);
		text_print(out, frame->file, "");
		if (frame->line)
			fprintf(out, ":%u", frame->line);
	}
	place = place || !mapping ? place : mapping->path;
	if (place && strcmp(place, name) != 0) {
		fputs(" (", out);
		text_print(out, place, "");
		fputc(')', out);
	}
	if (line->is_signal_frame)
		fputs(" <signal handler called>", out);
}

void trace_print(FILE *out, const struct report *report, const struct trace *trace, bool with_bytes)
{
	const struct profile *profile = report->profile;
	const struct recording *recording = &profile->recordings.at[trace->recording];
	trace_lines lines = trace_lines_of(report, trace);
	struct pool pool = { 0 };
	const char *reason = trace_end_reason(profile, trace, &pool);
	const int width =
		snprintf(NULL, 0, "%zu", lines.count ? lines.at[lines.count - 1].number : 0);

	EACH (line, lines) {
		if (with_bytes)
			fprintf(out, "%*s", TRACE_BYTES_WIDTH,
				line->bytes ? pool_format(&pool, "%" PRIu64, line->bytes) : ".");
		if (!line->frame) {
			fprintf(out, "  ... %s\n", trace_line_describe_run(line, &pool));
			continue;
		}
		fprintf(out, "  #%-*zu ", MAX(width, 2), line->number);
		if (line->pc < PC_FIRST_MARKER)
			fprintf(out, "%s in ", trace_address(recording, line->pc, &pool));
		print_frame(out, profile, line, &pool);
		fputc('\n', out);
	}
	if (reason) {
		fprintf(out, "%*s  %s ", with_bytes ? TRACE_BYTES_WIDTH : 0, "",
			profile_marker_name(PC_INCOMPLETE));
		text_print(out, reason, "");
		fputc('\n', out);
	}
	RELEASE(lines);
	pool_deinit(&pool);
}

static void print_frame_json(FILE *out, const struct profile *profile, const struct trace *trace,
			     const struct trace_line *line, struct pool *pool)
{
	const struct frame *frame = line->frame;
	const struct mapping *mapping = mapping_of(profile, frame);
	const struct location *location = &profile->locations.at[frame->location];

	json_text(out, ",", "address",
		  line->pc < PC_FIRST_MARKER
			  ? trace_address(&profile->recordings.at[trace->recording], line->pc, pool)
			  : NULL);
	json_text(out, ",", "name", name_of(profile, line, pool));
	json_text(out, ",", "file", frame->file);
	fprintf(out, ",\"line\":%u", frame->line);
	json_text(out, ",", "module", mapping ? mapping->path : NULL);
	json_text(out, ",", "offset",
		  mapping && !mapping->is_region ? pool_format(pool, "0x%" PRIx64, location->vaddr)
						 : NULL);
	json_flag(out, "inlined", profile->functions.at[frame->function].inlined);
	json_flag(out, "unnamed", profile->functions.at[frame->function].unnamed);
	json_flag(out, "tail_call", location->is_restored);
	json_flag(out, "signal_frame", line->is_signal_frame);
}

static void print_frames_json(FILE *out, const struct report *report, const struct trace *trace)
{
	trace_lines lines = trace_lines_of(report, trace);
	struct pool pool = { 0 };

	fputs(",\"frames\":[", out);
	EACH (line, lines) {
		fprintf(out, "%s{\"number\":%zu,\"bytes\":%" PRIu64, json_comma(line - lines.at),
			line->number, line->bytes);
		if (line->frame) {
			print_frame_json(out, report->profile, trace, line, &pool);
		} else {
			fprintf(out, ",\"folded\":%zu,\"cycle\":%zu", line->count, line->cycle);
			json_text(out, ",", "name", trace_line_describe_run(line, &pool));
		}
		fputc('}', out);
	}
	fputc(']', out);
	RELEASE(lines);
	pool_deinit(&pool);
}

void trace_print_json(FILE *out, const struct report *report, const struct trace *trace)
{
	struct pool pool = { 0 };

	json_flag(out, "whole", trace->end == TRACE_WHOLE);
	json_text(out, ",", "reason", trace_end_reason(report->profile, trace, &pool));
	print_frames_json(out, report, trace);
	pool_deinit(&pool);
}

/* The addresses in the model are those of the first process that had the code, so none is given. */
static struct trace trace_of_stack(const struct profile *profile, uint32_t stack)
{
	struct trace trace = { .stack = frame_walk_from_user(profile, stack).stack };

	for (stack = trace.stack; stack != NO_STACK; stack = profile->stacks.at[stack].caller)
		PUSH(trace.frames)->pc = PC_UNKNOWN;
	return trace;
}

void user_stack_print(FILE *out, const struct report *report, uint32_t stack)
{
	struct trace trace = trace_of_stack(report->profile, stack);

	trace_print(out, report, &trace, false);
	RELEASE(trace.frames);
}

void user_stack_print_json(FILE *out, const struct report *report, uint32_t stack)
{
	const struct profile *profile = report->profile;
	struct trace trace = trace_of_stack(profile, stack);

	while (profile->stacks.at[stack].caller != NO_STACK)
		stack = profile->stacks.at[stack].caller;
	json_flag(out, "whole", stack_location(profile, stack)->pc < PC_FIRST_MARKER);
	print_frames_json(out, report, &trace);
	RELEASE(trace.frames);
}
