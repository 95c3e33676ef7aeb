#include "dwarf/unit.h"

#include "dwarf/lines.h"

void unit_trim(struct unit *unit)
{
	struct skim *skim = skim_unit_at(unit->files.reader, unit->files.unit);

	if (skim)
		abbreviations_trim(skim->abbreviations);
	scopes_trim(&unit->scopes);
	lines_forget_files(unit->files.reader, unit->files.unit);
	line_table_clear(&unit->lines);
	unit->has_lines = false;
}

static const char *file_of(const struct unit *unit, const struct line_row *row)
{
	return lines_file_name(unit->files.reader, unit->files.unit, row->file);
}

static const struct line_row *row_for(const struct unit *unit, uint64_t vaddr,
				      const struct source_frame *frame)
{
	const struct line_row *first = line_table_find(&unit->lines, vaddr), *best = NULL,
			      *row = first;
	bool all_agree = true;

	if (!first || !line_table_find_copy(&unit->lines, vaddr, 1))
		return first;
	for (size_t copy = 1; row; row = line_table_find_copy(&unit->lines, vaddr, copy++)) {
		all_agree &= row->file == first->file && row->line == first->line;
		if (row->line >= frame->declared_at && (!best || row->line < best->line) &&
		    file_of(unit, row) == frame->declared_in)
			best = row;
	}
	return all_agree ? first : best;
}

bool unit_set_line(struct unit *unit, uint64_t vaddr, struct source_frame *frame)
{
	const struct line_row *row = row_for(unit, vaddr, frame);

	if (row) {
		frame->file = file_of(unit, row);
		frame->line = row->line;
		frame->discriminator = row->discriminator;
	}
	return row;
}

size_t unit_frames(struct unit *unit, const struct scope *function, uint64_t vaddr,
		   struct source_frame frames[MAX_SOURCE_FRAMES])
{
	size_t count =
		function ? describe_frames(&unit->scopes, unit->files, function, vaddr, frames) : 0;

	if (!count)
		*frames = (struct source_frame){ 0 };
	return unit_set_line(unit, vaddr, frames) ? MAX(count, 1) : count;
}
