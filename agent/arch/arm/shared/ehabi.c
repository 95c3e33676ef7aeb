#include "arch/arm/shared/ehabi.h"

#define ENTRY_SIZE 8
#define CANNOT_UNWIND 1
#define COMPACT 0x80000000u
#define FINISH 0xb0
#define SP 13

/* Opcodes are packed into words, most significant byte first. */
struct opcodes {
	const struct ehabi_tables *tables;
	uint32_t word, address;
	unsigned bytes_left, words_left;
	bool bad;
};

static uint32_t prel31(uint32_t address, uint32_t word)
{
	return address + ((word & 0x7fffffff) | (word & 0x40000000) << 1);
}

static uint32_t next_opcode(struct opcodes *in)
{
	if (!in->bytes_left) {
		if (!in->words_left)
			return FINISH;
		in->words_left--;
		in->address += 4;
		in->bytes_left = 4;
		if (!in->tables->read(in->tables->source, in->address, &in->word))
			in->bad = true;
	}
	return in->word >> 8 * --in->bytes_left & 0xff;
}

static bool open_opcodes(const struct ehabi_tables *tables, uint32_t address, struct opcodes *in)
{
	*in = (struct opcodes){ .tables = tables, .address = address, .bytes_left = 3 };
	if (!tables->read(tables->source, address, &in->word) || in->word == CANNOT_UNWIND)
		return false;
	if (!(in->word & COMPACT)) {
		in->address = prel31(address, in->word);
		if (!tables->read(tables->source, in->address, &in->word))
			return false;
	}
	if (!(in->word & COMPACT)) {
		/* The generic model. GCC's and LLVM's personality routines share this layout. */
		in->address += 4;
		if (!tables->read(tables->source, in->address, &in->word))
			return false;
		in->words_left = in->word >> 24;
	} else if (in->word >> 24 != 0x80) {
		in->bytes_left = 2;
		in->words_left = in->word >> 16 & 0xff;
		return in->word >> 24 <= 0x82;
	}
	return true;
}

static bool pop(struct ehabi_rule *rule, uint32_t mask)
{
	/* Only signal trampolines pop sp, and the unwinders recognise those by their code. */
	if (!mask || mask & 1u << SP)
		return false;
	rule->saved |= (uint16_t)mask;
	for (; mask; mask &= mask - 1) {
		rule->slots[__builtin_ctz(mask)] = rule->caller_sp;
		rule->caller_sp += 4;
	}
	return true;
}

static int32_t long_adjustment(struct opcodes *in)
{
	uint32_t value = 0;

	for (unsigned shift = 0; shift < 28; shift += 7) {
		uint32_t byte = next_opcode(in);

		value |= (byte & 0x7f) << shift;
		if (byte < 0x80)
			return 0x204 + (int32_t)(value << 2);
	}
	in->bad = true;
	return 0;
}

/* The size of the VFP or iWMMXt registers that `op` pops, or 0 if it is no such opcode. */
static uint32_t coprocessor_size(struct opcodes *in, uint32_t op)
{
	if (op == 0xb3)
		return 8 * (next_opcode(in) & 15) + 12;
	if (op == 0xc6 || op == 0xc8 || op == 0xc9)
		return 8 * (next_opcode(in) & 15) + 8;
	if (op >= 0xb8 && op <= 0xbf)
		return 8 * (op & 7) + 12;
	if ((op >= 0xc0 && op <= 0xc5) || (op >= 0xd0 && op <= 0xd7))
		return 8 * (op & 7) + 8;
	return 0;
}

static bool run_opcode(struct opcodes *in, uint32_t op, struct ehabi_rule *rule)
{
	if (op < 0x80) {
		int32_t size = (int32_t)(op & 0x3f) * 4 + 4;

		rule->caller_sp += op & 0x40 ? -size : size;
	} else if (op < 0x90) {
		return pop(rule, ((op & 15) << 8 | next_opcode(in)) << 4);
	} else if (op < 0xa0) {
		rule->base = op & 15;
		rule->caller_sp = 0;
		return !rule->saved && rule->base != SP && rule->base != 15;
	} else if (op < 0xb0) {
		return pop(rule, ((2u << (op & 7)) - 1) << 4 | (op & 8) << 11);
	} else if (op == 0xb1) {
		uint32_t mask = next_opcode(in);

		return mask < 16 && pop(rule, mask);
	} else if (op == 0xb2) {
		rule->caller_sp += long_adjustment(in);
	} else {
		uint32_t size = coprocessor_size(in, op);

		rule->caller_sp += (int32_t)size;
		return size != 0;
	}
	return true;
}

bool ehabi_entry_start(const struct ehabi_tables *tables, uint32_t entry, uint32_t *start)
{
	uint32_t address = tables->index + entry * ENTRY_SIZE, word;

	if (entry >= tables->size / ENTRY_SIZE || !tables->read(tables->source, address, &word))
		return false;
	*start = prel31(address, word) & ~1u;
	return true;
}

bool ehabi_find(const struct ehabi_tables *tables, uint32_t address, struct ehabi_rule *rule)
{
	uint32_t low = 0, high = tables->size / ENTRY_SIZE;
	struct opcodes in;

	*rule = (struct ehabi_rule){ .base = SP };
	while (low < high) {
		uint32_t middle = (low + high) / 2, start;

		if (!ehabi_entry_start(tables, middle, &start))
			return false;
		if (start <= address) {
			rule->start = start;
			low = middle + 1;
		} else {
			high = middle;
		}
	}
	if (!low || !open_opcodes(tables, tables->index + low * ENTRY_SIZE - 4, &in))
		return false;
	for (uint32_t op = next_opcode(&in); op != FINISH; op = next_opcode(&in))
		if (!run_opcode(&in, op, rule) || in.bad || rule->caller_sp >= 1 << 29)
			return false;
	return !in.bad;
}
