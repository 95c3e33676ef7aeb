#include "arch/aarch64/decode.h"

#include "base/memory.h"
#include "dwarf/stretch.h"

static const struct instruction invalid = { .operation = OP_INVALID };

struct pattern {
	uint32_t mask, bits;
};

static bool matches_any(uint32_t word, const struct pattern *patterns, size_t count)
{
	for (size_t i = 0; i < count; i++)
		if ((word & patterns[i].mask) == patterns[i].bits)
			return true;
	return false;
}

static struct instruction writing_rd(uint32_t word)
{
	return a64_clobbering(a64_register_bit(word, 0));
}

static struct instruction writing_rd_or_sp(uint32_t word)
{
	return a64_clobbering(BIT(a64_field(word, 0, 5)));
}

/* For an operation whose result is dropped if rd is register 31. */
static struct instruction unless_to_zero(enum operation operation, uint32_t word, uint64_t imm)
{
	return a64_register_bit(word, 0) ? a64_instruction(operation, word, imm)
					 : a64_clobbering(0);
}

static struct instruction decode_add_immediate(uint32_t word)
{
	const uint64_t imm = a64_field(word, 10, 12) << 12 * a64_field(word, 22, 1);
	const bool wide = word >> 31, subtracts = a64_field(word, 30, 1);
	const bool sets_flags = a64_field(word, 29, 1);

	if (sets_flags && !a64_register_bit(word, 0)) /* cmp, cmn */
		return subtracts ? a64_instruction(OP_COMPARE, word, imm) : a64_clobbering(0);
	return wide ? a64_instruction(OP_ADD, word, subtracts ? -imm : imm)
		    : writing_rd_or_sp(word);
}

static struct instruction decode_move_wide(uint32_t word)
{
	const unsigned kind = a64_field(word, 29, 2), shift = 16 * a64_field(word, 21, 2);
	const uint64_t half = a64_field(word, 5, 16), all = word >> 31 ? UINT64_MAX : UINT32_MAX;

	if (kind == 1 || !(all >> shift))
		return invalid;
	if (kind != 3) /* movn, movz */
		return unless_to_zero(OP_CONSTANT, word,
				      kind ? half << shift : ~(half << shift) & all);
	if (shift != 16 || !(word >> 31))
		return writing_rd(word);

	struct instruction movk = unless_to_zero(OP_MOVE_TOP, word, half);

	movk.rn = movk.rd;
	return movk;
}

static struct instruction decode_data_immediate(uint32_t word, uint64_t address)
{
	const uint64_t offset =
		(uint64_t)(int64_t)a64_signed_field(word, 5, 19) * 4 + a64_field(word, 29, 2);

	switch (a64_field(word, 23, 3)) {
	case 0:
	case 1: /* adr, adrp */
		return unless_to_zero(OP_ADDRESS, word,
				      word >> 31 ? (address & ~0xfffull) + offset * 4096
						 : address + offset);
	case 2:
		return decode_add_immediate(word);
	case 3: /* addg, subg */
		return writing_rd_or_sp(word);
	case 4: /* and, orr and eor can write sp, but ands cannot. */
		return a64_field(word, 29, 2) == 3 ? writing_rd(word) : writing_rd_or_sp(word);
	case 5:
		return decode_move_wide(word);
	default: /* Bit fields and extr */
		return word >> 31 == a64_field(word, 22, 1) ? writing_rd(word) : invalid;
	}
}

static struct instruction decode_add_register(uint32_t word)
{
	const bool extended = a64_field(word, 21, 1), sets_flags = a64_field(word, 29, 1);
	const bool to_sp = extended && !sets_flags;
	/* It adds all 64 bits of rm, unshifted. */
	const bool plain = word >> 31 && a64_register_bit(word, 16) &&
			   (extended ? (a64_field(word, 10, 6) & 0x1f) == 0x18
				     : !a64_field(word, 10, 6) && a64_register_bit(word, 5));

	if (!plain || !(to_sp || a64_register_bit(word, 0)))
		return to_sp ? writing_rd_or_sp(word) : writing_rd(word);
	return a64_instruction(a64_field(word, 30, 1) ? OP_SUB_REGISTER : OP_ADD_REGISTER, word, 0);
}

static struct instruction decode_data_register(uint32_t word)
{
	static const struct pattern write_no_address[] = {
		{ 0x1fe00000, 0x1a400000 }, /* ccmp, ccmn */
		{ 0xffe07c10, 0xba000400 }, /* rmif */
		{ 0xffffbc1f, 0x3a00080d }, /* setf8, setf16 */
		{ 0xffff8000, 0xdac10000 }, /* pacia, autia and xpaci keep the address in rd. */
	};

	if ((word & 0xffe0ffe0) == 0xaa0003e0 && a64_register_bit(word, 16)) { /* mov */
		struct instruction move = unless_to_zero(OP_ADD, word, 0);

		move.rn = move.rm;
		return move;
	}
	if (a64_field(word, 24, 5) == 0x0b)
		return decode_add_register(word);
	return matches_any(word, write_no_address, COUNT_OF(write_no_address)) ? a64_clobbering(0)
									       : writing_rd(word);
}

static struct instruction decode_floating_point(uint32_t word)
{
	static const struct pattern write_rd[] = {
		{ 0x5f26fc00, 0x1e200000 }, /* fcvtzs and the other roundings */
		{ 0x5f26fc00, 0x1e240000 }, /* fcvtas, fcvtau */
		{ 0x5f27fc00, 0x1e260000 }, /* fmov, fjcvtzs */
		{ 0x5f3e0000, 0x1e180000 }, /* fcvtzs and fcvtzu, to fixed point */
		{ 0xbfe0ec00, 0x0e002c00 }, /* smov, umov */
	};

	return matches_any(word, write_rd, COUNT_OF(write_rd)) ? writing_rd(word)
							       : a64_clobbering(0);
}

static struct instruction decode_sve(uint32_t word)
{
	static const struct pattern write_rd[] = {
		{ 0xfffff000, 0x04bf5000 }, /* rdvl */
		{ 0xff20e000, 0x0420e000 }, /* cntb, incb, sqincb and the like */
		{ 0xff3fc000, 0x25208000 }, /* cntp */
		{ 0xff38f800, 0x25288800 }, /* incp, sqincp and the like */
		{ 0xff2ee000, 0x0520a000 }, /* lasta, clasta and the like */
	};

	if ((word & 0xffa0f800) == 0x04205000) { /* addvl, addpl */
		const int64_t count = a64_signed_field(word, 5, 6);
		struct instruction add = a64_instruction(
			OP_ADD_VECTORS, word,
			(uint64_t)(a64_field(word, 22, 1) ? count : count * STRETCHES_PER_VECTOR));

		add.rn = add.rm;
		return add;
	}
	if ((word & 0xffa0f800) == 0x04205800) /* addsvl, addspl */
		return writing_rd_or_sp(word);
	return matches_any(word, write_rd, COUNT_OF(write_rd)) ? writing_rd(word)
							       : a64_clobbering(0);
}

static struct instruction decode_branch_register(uint32_t word)
{
	const unsigned kind = a64_field(word, 21, 3);
	const bool authenticates = a64_field(word, 11, 1);
	struct instruction result = { .operation = kind == 1 ? OP_CALL_REGISTER : OP_JUMP_REGISTER,
				      .rm = (uint8_t)a64_field(word, 5, 5),
				      .is_return = kind == 2 };

	result.is_tail_call = !kind && (result.rm == 16 || result.rm == 17);
	if (kind == 2 && authenticates) /* retaa, retab */
		result.rm = AARCH64_LR;
	return kind <= 2 && a64_field(word, 12, 9) == 0x1f0 && result.rm != AARCH64_SP ? result
										       : invalid;
}

static struct instruction decode_system(uint32_t word)
{
	if (word == A64_NOP)
		return (struct instruction){ .operation = OP_NOP };
	if (a64_field(word, 22, 4) == 4) /* Hints, barriers, msr and mrs */
		return a64_field(word, 21, 1) ? writing_rd(word) : a64_clobbering(0);
	if ((word & 0xffe0001f) == 0xd4000001)
		return (struct instruction){ .operation = OP_SYSCALL };
	/* brk, hlt */
	if ((word & 0xffe0001f) == 0xd4200000 || (word & 0xffe0001f) == 0xd4400000)
		return (struct instruction){ .operation = OP_TRAP };
	return invalid;
}

/* Both ways are explored, and neither changes a register, so any condition will do. */
static struct instruction branch_if(uint64_t address, int32_t instructions)
{
	return (struct instruction){ .operation = OP_BRANCH,
				     .size = 4,
				     .condition = 0,
				     .imm = address + (uint64_t)(int64_t)instructions * 4 };
}

static struct instruction decode_unconditional(uint32_t word, uint64_t address)
{
	const unsigned group = a64_field(word, 25, 4);

	if (word < 0x10000) /* udf, of which the first is also padding */
		return (struct instruction){ .operation = word ? OP_TRAP : OP_NOP };
	if (group < 4) /* SME is the part of group 0 that has the top bit. */
		return group == 2 ? decode_sve(word)
				  : (!group && word >> 31 ? a64_clobbering(0) : invalid);
	if ((group & 5) == 4)
		return a64_decode_memory(word, address);
	if ((group & 7) == 5)
		return decode_data_register(word);
	if ((group & 7) == 7)
		return decode_floating_point(word);
	if (group < 10)
		return decode_data_immediate(word, address);
	if (a64_field(word, 26, 5) == 5) /* b, bl */
		return (struct instruction){
			.operation = word >> 31 ? OP_CALL : OP_BRANCH,
			.imm = address + (uint64_t)(int64_t)a64_signed_field(word, 0, 26) * 4
		};
	if (word >> 25 == 0x6b)
		return decode_branch_register(word);
	return word >> 25 == 0x6a ? decode_system(word) : invalid;
}

struct instruction a64_decode(uint32_t word, uint64_t address)
{
	if (word >> 24 == 0x54 || a64_field(word, 25, 6) == 0x1a) /* b.cond, cbz, cbnz */
		return branch_if(address, a64_signed_field(word, 5, 19));
	if (a64_field(word, 25, 6) == 0x1b) /* tbz, tbnz */
		return branch_if(address, a64_signed_field(word, 5, 14));

	struct instruction result = decode_unconditional(word, address);

	result.size = 4;
	result.condition = CONDITION_ALWAYS;
	return result;
}
