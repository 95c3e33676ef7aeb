/* A switch is a comparison and a branch to the default, and then:
 *
 *	ldrb w1, [xTABLE, xINDEX]	or ldrh, ldr or ldrsw
 *	add  x2, xBASE, x1, lsl #2	or with a sign extension, or with no shift
 *	br   x2
 *
 * The table is in the read-only data, so only the comparison tells where it ends. */
#include "arch/aarch64/jump_tables.h"

#include "analysis/explore.h"
#include "arch/aarch64/decode.h"

#define MAX_ENTRIES 4096
/* How many instructions before the jump are searched for its parts. */
#define WINDOW 24

/* The straight code that leads to a jump. */
struct lead_in {
	const struct code_range *code;
	const struct abstract_state *state; /* At the jump. */
	uint64_t start, jump;
};

struct table {
	uint64_t at, base;
	unsigned entry_size, shift;
	bool is_signed;
};

static uint32_t word_at(const struct lead_in *lead, uint64_t address)
{
	return little32(lead->code->bytes + (address - lead->code->start));
}

static struct instruction instruction_at(const struct lead_in *lead, uint64_t address)
{
	return a64_decode(word_at(lead, address), address);
}

/* The address of the last instruction before `end` that writes the register, or 0. */
static uint64_t last_write(const struct lead_in *lead, uint64_t end, unsigned number)
{
	for (uint64_t at = end; at > lead->start;) {
		const struct instruction each = instruction_at(lead, at -= 4);

		if (registers_written(&each) & BIT(number))
			return at;
	}
	return 0;
}

/* The address that a register holds before the instruction at `use`, or 0. */
static uint64_t address_in(const struct lead_in *lead, uint64_t use, unsigned number)
{
	uint64_t offset = 0;

	for (uint64_t at; (at = last_write(lead, use, number)); use = at) {
		const struct instruction write = instruction_at(lead, at);

		if (write.operation != OP_ADD)
			return write.operation == OP_ADDRESS ? write.imm + offset : 0;
		offset += write.imm;
		number = write.rn;
	}

	/* It was set before a loop. */
	const struct value value = lead->state->registers[number];

	return value.kind == VALUE_ADDRESS && !last_write(lead, lead->jump, number)
		       ? value_address(value, lead->code, offset)
		       : 0;
}

/* Whether the last comparison was of this register, or of the one that it is a copy of. */
static bool was_compared(const struct lead_in *lead, uint64_t use, unsigned number)
{
	const uint64_t at = last_write(lead, use, number);
	const uint32_t write = at ? word_at(lead, at) : 0;
	const bool is_copy = (write & 0x7fe0ffe0) == 0x2a0003e0; /* mov */

	return lead->state->compared_register == number ||
	       (is_copy && lead->state->compared_register == a64_field(write, 16, 5));
}

/* Whether the last branch before the jump is a b.hi. With none, a b.ls has led here. */
static bool tests_range(const struct lead_in *lead)
{
	for (uint64_t at = lead->jump; at > lead->start;)
		if (instruction_at(lead, at -= 4).operation == OP_BRANCH)
			return (word_at(lead, at) & 0xff00001f) == 0x54000008;
	return true;
}

static bool find_table(const struct lead_in *lead, unsigned target, struct table *table)
{
	const uint64_t add_at = last_write(lead, lead->jump, target);
	const uint32_t add = add_at ? word_at(lead, add_at) : 0;

	if ((add & 0xffc00000) != 0x8b000000)
		return false;

	const uint64_t load_at = last_write(lead, add_at, a64_field(add, 16, 5));
	const uint32_t load = load_at ? word_at(lead, load_at) : 0;
	const bool extends = a64_field(add, 21, 1);

	if ((load & 0x3f200c00) != 0x38200800 || load >> 30 == 3 || !tests_range(lead) ||
	    !was_compared(lead, load_at, a64_field(load, 16, 5)))
		return false;
	*table = (struct table){
		.at = address_in(lead, load_at, a64_field(load, 5, 5)),
		.base = address_in(lead, add_at, a64_field(add, 5, 5)),
		.entry_size = BIT(load >> 30),
		.shift = a64_field(add, 10, extends ? 3 : 6),
		.is_signed = a64_field(load, 23, 1) || (extends && a64_field(add, 15, 1)),
	};
	return table->at && table->base;
}

static uint64_t next_case(const struct table *table, struct cursor *in)
{
	const uint64_t entry = table->is_signed ? (uint64_t)cursor_signed(in, table->entry_size)
						: cursor_unsigned(in, table->entry_size);

	return table->base + (entry << table->shift);
}

static struct lead_in lead_in_of(const struct code_range *code, uint64_t jump,
				 const struct abstract_state *state)
{
	struct lead_in lead = { code, state, jump, jump };

	while (lead.start > code->start && jump - lead.start < 4ull * WINDOW) {
		const struct instruction before = instruction_at(&lead, lead.start - 4);

		if (before.operation == OP_INVALID ||
		    (before.operation >= OP_BRANCH && !is_conditional(&before)))
			break;
		lead.start -= 4;
	}
	return lead;
}

bool aarch64_explore_jump_table(struct speculation *speculation, uint64_t address,
				const struct instruction *jump, const struct abstract_state *state)
{
	const struct frame_map *map = speculation->map;
	const struct lead_in lead = lead_in_of(&map->code, address, state);
	const uint64_t count = state->compared_with + 1ull;
	struct table table;

	if (count > MAX_ENTRIES || !find_table(&lead, jump->rm, &table))
		return false;

	struct cursor check = elf_cursor_at(map->code.file, table.at), in = check;

	for (uint64_t i = 0; i < count; i++) {
		const uint64_t target = next_case(&table, &check);

		if (check.bad || target % 4 || !elf_code_span(map->code.file, target))
			return false;
	}
	for (uint64_t i = 0; i < count; i++)
		explore_case(speculation, next_case(&table, &in), state);
	return true;
}
