/* The formats are those of DWARF 5, section 6.4, and of the Linux Standard Base, section 10.6. */
#include "core/eh_frame.h"

#include "core/processor.h"

#define LONGEST_ENTRY (1u << 20)
#define MOST_REMEMBERED 4
#define WINDOW 64

/* The encodings of pointers. */
#define PE_UDATA4 0x03
#define PE_PCREL_SDATA4 0x1b
#define PE_DATAREL_SDATA4 0x3b

enum operation {
	CFA_NOP,
	CFA_ADVANCE_LOC1 = 0x02,
	CFA_ADVANCE_LOC2,
	CFA_ADVANCE_LOC4,
	CFA_OFFSET_EXTENDED,
	CFA_RESTORE_EXTENDED,
	CFA_UNDEFINED,
	CFA_SAME_VALUE,
	CFA_REGISTER,
	CFA_REMEMBER_STATE,
	CFA_RESTORE_STATE,
	CFA_DEF_CFA,
	CFA_DEF_CFA_REGISTER,
	CFA_DEF_CFA_OFFSET,
	CFA_DEF_CFA_EXPRESSION,
	CFA_EXPRESSION,
	CFA_OFFSET_EXTENDED_SF,
	CFA_NEGATE_RA_STATE = 0x2d,
	CFA_GNU_ARGS_SIZE,
	/* These have an operand in their low six bits. */
	CFA_ADVANCE_LOC = 0x40,
	CFA_OFFSET = 0x80,
	CFA_RESTORE = 0xc0,
};

/* A failed read sets `bad`, which stays set, and yields zeros. */
struct reader {
	const struct eh_tables *tables;
	uintptr_t at, end, window_start;
	bool bad;
	uint8_t window[WINDOW];
};

struct program {
	uintptr_t location;
	uint32_t code_unit, data_unit, return_column, depth;
	struct eh_rule rule, initial, remembered[MOST_REMEMBERED];
};

static uint8_t read_byte(struct reader *in)
{
	const uintptr_t start = in->at - in->at % WINDOW;

	in->bad = in->bad || in->at >= in->end ||
		  (start != in->window_start &&
		   !in->tables->read(in->tables->source, start, in->window, WINDOW));
	in->window_start = start;
	return in->bad ? 0 : in->window[in->at++ - start];
}

static uint32_t read_fixed(struct reader *in, unsigned size)
{
	uint32_t value = 0;

	for (unsigned i = 0; i < size; i++)
		value |= (uint32_t)read_byte(in)
			 << 8 * (__BYTE_ORDER__ == __ORDER_BIG_ENDIAN__ ? size - 1 - i : i);
	return value;
}

static uintptr_t read_relative(struct reader *in, uintptr_t base)
{
	return base + (uintptr_t)(int32_t)read_fixed(in, 4);
}

/* The low 32 bits of a LEB128 number. */
static uint32_t read_number(struct reader *in, bool is_signed)
{
	uint32_t value = 0, scale = 1, byte;

	do {
		byte = read_byte(in);
		value += (byte & 0x7f) * scale;
		scale <<= 7;
	} while (byte & 0x80);
	return is_signed && byte & 0x40 ? value - scale : value;
}

static void skip_block(struct reader *in)
{
	uint32_t size = read_number(in, false);

	in->bad |= size > LONGEST_ENTRY;
	in->at += size;
}

static void enter_entry(struct reader *in, uintptr_t entry)
{
	in->at = entry;
	in->end = entry + 4;

	uint32_t length = read_fixed(in, 4);

	in->bad |= length > LONGEST_ENTRY;
	in->end += length;
}

/* The last entry that starts at or before `pc`, or 0. Linkers write only one kind of index. */
static uintptr_t search_index(struct reader *in, uintptr_t pc)
{
	const uint8_t kind[] = { 1, PE_PCREL_SDATA4, PE_UDATA4, PE_DATAREL_SDATA4 };
	const uintptr_t index = in->tables->index, row_size = 8;
	uintptr_t found = 0;

	for (size_t i = 0; i < sizeof(kind); i++)
		if (read_byte(in) != kind[i])
			return 0;
	read_fixed(in, 4);

	uintptr_t low = 0, high = read_fixed(in, 4), rows = in->at;

	while (low < high && !in->bad) {
		uintptr_t middle = low + (high - low) / 2;

		in->at = rows + middle * row_size;
		if (read_relative(in, index) <= pc) {
			found = read_relative(in, index);
			low = middle + 1;
		} else {
			high = middle;
		}
	}
	return found;
}

/* The entry that covers `pc`, or 0. */
static uintptr_t search_section(struct reader *in, uintptr_t pc)
{
	for (uintptr_t entry = in->tables->start; entry < in->tables->end; entry = in->end) {
		enter_entry(in, entry);

		/* A common entry has 0 here. The section ends with an empty one, which fails. */
		const uint32_t common = read_fixed(in, 4);
		const uintptr_t start = read_relative(in, in->at), size = read_fixed(in, 4);

		if (in->bad)
			return 0;
		if (common && pc - start < size)
			return entry;
	}
	return 0;
}

static void set(struct program *program, uint32_t number, int32_t place)
{
	const uint8_t pointers[] = { MACHINE_FRAME_POINTERS };

	if (number == program->return_column)
		program->rule.lr = place;
	if (number == pointers[0])
		program->rule.fp = place;
}

static void set_slot(struct program *program, uint32_t number, uint32_t factor)
{
	int32_t offset = (int32_t)(factor * program->data_unit);

	set(program, number, eh_is_slot(offset) && offset != INT32_MIN ? offset : EH_ELSEWHERE);
}

static void restore(struct program *program, uint32_t number)
{
	set(program, number,
	    number == program->return_column ? program->initial.lr : program->initial.fp);
}

static enum eh_base base_of(uint32_t number)
{
	const uint8_t pointers[] = { MACHINE_FRAME_POINTERS };

	return number == MACHINE_SP    ? EH_SP
	       : number == pointers[0] ? EH_FRAME_POINTER
				       : EH_OTHER_BASE;
}

/* Those whose first operand is a number. */
static bool run_numbered(struct program *program, struct reader *in, uint8_t operation)
{
	const uint32_t number = read_number(in, false);

	switch (operation) {
	case CFA_OFFSET_EXTENDED:
	case CFA_OFFSET_EXTENDED_SF:
		set_slot(program, number, read_number(in, operation == CFA_OFFSET_EXTENDED_SF));
		return true;
	case CFA_RESTORE_EXTENDED:
		restore(program, number);
		return true;
	case CFA_UNDEFINED:
	case CFA_SAME_VALUE:
		set(program, number, operation == CFA_UNDEFINED ? EH_UNDEFINED : EH_UNCHANGED);
		return true;
	case CFA_REGISTER:
		read_number(in, false);
		set(program, number, EH_ELSEWHERE);
		return true;
	case CFA_EXPRESSION:
		skip_block(in);
		set(program, number, EH_ELSEWHERE);
		return true;
	case CFA_DEF_CFA:
		program->rule.caller_sp = (int32_t)read_number(in, false);
		program->rule.base = base_of(number);
		return true;
	case CFA_DEF_CFA_REGISTER:
		program->rule.base = base_of(number);
		return true;
	case CFA_DEF_CFA_OFFSET:
		program->rule.caller_sp = (int32_t)number;
		return true;
	default:
		return operation == CFA_GNU_ARGS_SIZE;
	}
}

static bool run_one(struct program *program, struct reader *in)
{
	const uint8_t operation = read_byte(in), operand = operation % CFA_ADVANCE_LOC;

	switch (operation < CFA_ADVANCE_LOC ? operation : operation - operand) {
	case CFA_NOP:
	case CFA_NEGATE_RA_STATE:
		return true;
	case CFA_ADVANCE_LOC:
		program->location += (uintptr_t)operand * program->code_unit;
		return true;
	case CFA_ADVANCE_LOC1:
	case CFA_ADVANCE_LOC2:
	case CFA_ADVANCE_LOC4:
		program->location +=
			(uintptr_t)read_fixed(in, 1u << (operation - CFA_ADVANCE_LOC1)) *
			program->code_unit;
		return true;
	case CFA_OFFSET:
		set_slot(program, operand, read_number(in, false));
		return true;
	case CFA_RESTORE:
		restore(program, operand);
		return true;
	case CFA_REMEMBER_STATE:
		if (program->depth == MOST_REMEMBERED)
			return false;
		program->remembered[program->depth++] = program->rule;
		return true;
	case CFA_RESTORE_STATE:
		if (!program->depth)
			return false;
		program->rule = program->remembered[--program->depth];
		return true;
	case CFA_DEF_CFA_EXPRESSION:
		skip_block(in);
		program->rule.base = EH_OTHER_BASE;
		return true;
	default:
		return run_numbered(program, in, operation);
	}
}

static bool run(struct program *program, struct reader *in, uintptr_t pc)
{
	while (in->at < in->end && program->location <= pc && !in->bad)
		if (!run_one(program, in))
			return false;
	return !in->bad;
}

/* Every toolchain writes "z" and "R" among the letters, and four-byte relative addresses. */
static bool run_common_entry(struct program *program, struct reader *in, uintptr_t entry)
{
	enter_entry(in, entry);
	if (read_fixed(in, 4) || read_byte(in) > 3 || read_byte(in) != 'z')
		return false;
	while (read_byte(in))
		;
	program->code_unit = read_number(in, false);
	program->data_unit = read_number(in, true);
	program->return_column = read_byte(in);

	/* "R" is the last letter that has data. */
	uint32_t data_size = read_number(in, false);

	in->bad |= data_size - 1 > LONGEST_ENTRY;
	in->at += (uintptr_t)data_size - 1;
	if (read_byte(in) != PE_PCREL_SDATA4 || !run(program, in, UINTPTR_MAX))
		return false;
	program->initial = program->rule;
	return true;
}

bool eh_frame_find(const struct eh_tables *tables, uintptr_t pc, struct eh_rule *rule)
{
	/* No window starts at 1, so the first read fills it. */
	struct reader in = { tables, tables->index, UINTPTR_MAX, 1, false, { 0 } };
	struct program program = { 0 };
	const uintptr_t entry = tables->index ? search_index(&in, pc) : search_section(&in, pc);

	if (!entry)
		return false;
	enter_entry(&in, entry);

	const uintptr_t common = entry + 4 - read_fixed(&in, 4);
	const uintptr_t start = read_relative(&in, in.at);

	if (pc - start >= read_fixed(&in, 4))
		return false;
	skip_block(&in);

	const uintptr_t instructions = in.at, end = in.end;

	if (!run_common_entry(&program, &in, common))
		return false;
	in.at = instructions;
	in.end = end;
	program.location = start;
	if (!run(&program, &in, pc))
		return false;
	*rule = program.rule;
	return true;
}
