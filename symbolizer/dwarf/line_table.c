#include "dwarf/line_table.h"

#include <dwarf.h>

void line_table_init(struct line_table *table, const struct elf_file *file)
{
	*table = (struct line_table){ .file = file };
}

static void keep_last(struct line_table *table, uint64_t end)
{
	struct line_run *run = table->has_run ? &table->runs.at[table->runs.count - 1] : NULL;

	if (!run || run->end != table->last.start) {
		run = PUSH(table->runs);
		*run = (struct line_run){ .start = table->last.start, .first = table->rows.count };
	}
	table->has_run = true;
	run->end = end;
	run->count++;
	*PUSH(table->rows) = table->last;
}

static inline void add_row(struct line_table *table, struct line_row row, bool ends_sequence)
{
	if (!table->is_open)
		table->is_live = elf_code_span(table->file, row.start);
	else if (table->is_live && table->last.start < row.start)
		keep_last(table, row.start);
	table->is_open = !ends_sequence;
	table->has_run &= !ends_sequence;
	table->last = row;
}

void line_table_add(struct line_table *table, struct line_row row, bool ends_sequence)
{
	add_row(table, row, ends_sequence);
}

void line_table_finish(struct line_table *table)
{
	SORT_BY_KEY(table->runs);
}

void line_table_clear(struct line_table *table)
{
	RELEASE(table->rows);
	RELEASE(table->runs);
	table->is_open = table->has_run = false;
}

const struct line_row *line_table_find(const struct line_table *table, uint64_t vaddr)
{
	return line_table_find_copy(table, vaddr, 0);
}

const struct line_row *line_table_find_copy(const struct line_table *table, uint64_t vaddr,
					    size_t copy)
{
	size_t rank = RANK(table->runs, vaddr);
	const struct line_run *run = rank > copy ? &table->runs.at[rank - 1 - copy] : NULL;

	if (!run || vaddr >= run->end)
		return NULL;

	const struct line_row *rows = table->rows.at + run->first;

	return &rows[sorted_rank(rows, run->count, sizeof(*rows), vaddr) - 1];
}

/* DWARF 5, section 6.2. */
struct line_program {
	struct cursor in;
	struct line_table *table;
	struct line_row row;
	uint64_t step, line_base, line_range, opcode_base;
	struct bytes operand_counts;
};

static unsigned enter(struct cursor *in, uint64_t offset, unsigned *offset_size)
{
	cursor_bytes(in, offset);
	*offset_size = cursor_enter_unit(in);
	return (unsigned)cursor_unsigned(in, 2);
}

unsigned line_table_version(struct bytes section, bool big_endian, uint64_t offset)
{
	unsigned offset_size;

	return enter(&(struct cursor){ section, 0, big_endian, false }, offset, &offset_size);
}

static bool read_header(struct line_program *program, uint64_t offset)
{
	struct cursor *in = &program->in;
	unsigned offset_size, version = enter(in, offset, &offset_size);

	cursor_bytes(in, version >= 5 ? 2 : 0);

	struct cursor header = { .bytes = cursor_bytes(in, cursor_unsigned(in, offset_size)) };

	program->step = cursor_unsigned(&header, 1);

	/* More than one operation to an instruction is for VLIW machines. */
	uint64_t operations = version >= 4 ? cursor_unsigned(&header, 1) : 1;

	cursor_bytes(&header, 1);
	program->line_base = (uint64_t)cursor_signed(&header, 1);
	program->line_range = cursor_unsigned(&header, 1);
	program->opcode_base = cursor_unsigned(&header, 1);
	program->operand_counts = cursor_bytes(&header, program->opcode_base - 1);
	return !header.bad && version >= 2 && version <= 5 && operations == 1 &&
	       program->line_range && program->opcode_base > DW_LNS_fixed_advance_pc;
}

static inline void emit(struct line_program *program, bool ends_sequence)
{
	add_row(program->table, program->row, ends_sequence);
	program->row.discriminator = 0;
	if (ends_sequence)
		program->row = (struct line_row){ .file = 1, .line = 1 };
}

static void run_extended(struct line_program *program)
{
	struct cursor in = { cursor_bytes(&program->in, cursor_uleb(&program->in)), 0,
			     program->in.big_endian, false };
	uint64_t opcode = cursor_unsigned(&in, 1);

	if (opcode == DW_LNE_end_sequence)
		emit(program, true);
	else if (opcode == DW_LNE_set_address &&
		 (cursor_remaining(&in) == 4 || cursor_remaining(&in) == 8))
		program->row.start = cursor_unsigned(&in, cursor_remaining(&in));
	else if (opcode == DW_LNE_set_discriminator)
		program->row.discriminator = (uint32_t)cursor_uleb(&in);
	else
		program->in.bad = true;
}

static void run_standard(struct line_program *program, uint64_t opcode)
{
	struct cursor *in = &program->in;

	switch (opcode) {
	case DW_LNS_copy:
		emit(program, false);
		break;
	case DW_LNS_advance_pc:
		program->row.start += program->step * cursor_uleb(in);
		break;
	case DW_LNS_advance_line:
		program->row.line += (uint32_t)cursor_sleb(in);
		break;
	case DW_LNS_set_file:
		program->row.file = (uint32_t)cursor_uleb(in);
		break;
	case DW_LNS_const_add_pc:
		program->row.start +=
			program->step * ((255 - program->opcode_base) / program->line_range);
		break;
	case DW_LNS_fixed_advance_pc:
		program->row.start += cursor_unsigned(in, 2);
		break;
	default:
		for (unsigned i = program->operand_counts.data[opcode - 1]; i; i--)
			cursor_uleb(in);
	}
}

bool line_table_decode(struct line_table *table, struct bytes section, uint64_t offset)
{
	struct line_program program = { .in = { section, 0, table->file->big_endian, false },
					.table = table,
					.row = { .file = 1, .line = 1 } };

	if (!read_header(&program, offset))
		return false;
	while (!program.in.bad && cursor_remaining(&program.in)) {
		uint32_t opcode = program.in.bytes.data[program.in.offset++];
		uint32_t special = opcode - (uint32_t)program.opcode_base,
			 range = (uint32_t)program.line_range;

		if (opcode >= program.opcode_base) {
			program.row.start += program.step * (special / range);
			program.row.line += (uint32_t)program.line_base + special % range;
			emit(&program, false);
		} else if (opcode) {
			run_standard(&program, opcode);
		} else {
			run_extended(&program);
		}
	}
	return !program.in.bad;
}
