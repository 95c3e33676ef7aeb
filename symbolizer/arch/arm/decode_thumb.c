#include "arch/arm/decode.h"

#define NARROW_NOP 0xbf00 /* nop */
#define OLD_NOP 0x46c0    /* mov r8, r8 */

/* The opcodes of 32-bit data-processing instructions. */
enum {
	DATA_AND = 0,
	DATA_ORR = 2,
	DATA_ORN = 3,
	DATA_ADD = 8,
	DATA_SUB = 13,
};

/* Stores the condition plus one, so that the zero in every other instruction can mean "always".
 * decode_thumb() converts it back. */
static struct instruction branch(uint32_t target, uint32_t condition)
{
	struct instruction result = with_immediate(OP_BRANCH, 0, 0, target | 1);

	result.condition = (uint8_t)(condition + 1);
	return result;
}

static struct addressing at_offset(uint32_t rn, uint32_t offset)
{
	return (struct addressing){ rn, offset, true, true, false };
}

static struct instruction decode_arithmetic(uint32_t half)
{
	uint32_t rd = bits(half, 2, 0), rn = bits(half, 5, 3), third = bits(half, 8, 6);
	uint32_t high = bits(half, 10, 8), imm = bits(half, 7, 0);
	bool subtract = bits(half, 9, 9);

	switch (bits(half, 13, 11)) {
	case 0: /* lsls, and movs between registers. A zero halfword is padding. */
		return !half ? simple(OP_NOP)
			     : with_immediate(bits(half, 10, 6) ? OP_SHIFT_LEFT : OP_ADD, rd, rn,
					      bits(half, 10, 6));
	case 3: /* adds, subs, with a small immediate or a third register */
		if (bits(half, 10, 10))
			return with_immediate(OP_ADD, rd, rn, subtract ? -third : third);
		return with_register(subtract ? OP_SUB_REGISTER : OP_ADD_REGISTER, rd, rn, third);
	case 4: /* movs rd, #imm */
		return with_immediate(OP_CONSTANT, high, 0, imm);
	case 5: /* cmp rn, #imm */
		return with_immediate(OP_COMPARE, 0, high, imm);
	case 6: /* adds rd, #imm */
		return with_immediate(OP_ADD, high, high, imm);
	case 7: /* subs rd, #imm */
		return with_immediate(OP_ADD, high, high, -imm);
	default: /* lsrs, asrs */
		return clobbering(BIT(rd));
	}
}

static struct instruction decode_high_registers(uint32_t half, uint32_t pc)
{
	uint32_t rd = bits(half, 7, 7) << 3 | bits(half, 2, 0), rm = bits(half, 6, 3);

	switch (bits(half, 9, 8)) {
	case 0: /* add */
		return with_register(rd == ARM_PC ? OP_JUMP_COMPUTED : OP_ADD_REGISTER, rd, rd, rm);
	case 1: /* cmp */
		return simple(OP_OTHER);
	case 2: /* mov */
		if (rd == ARM_PC)
			return with_register(rm == ARM_LR ? OP_JUMP_REGISTER : OP_JUMP_COMPUTED, 0,
					     rm, rm);
		return half == OLD_NOP ? simple(OP_NOP) : adding(rd, rm, 0, pc);
	default: /* bx, blx */
		if (bits(half, 2, 0))
			return simple(OP_INVALID);
		if (rm == ARM_PC) /* bx pc, with which a veneer switches to ARM */
			return with_immediate(OP_BRANCH, 0, 0, pc & ~3u);
		return with_register(rd ? OP_CALL_REGISTER : OP_JUMP_REGISTER, 0, 0, rm);
	}
}

static struct instruction decode_miscellaneous(uint32_t half, uint32_t pc)
{
	uint32_t list = bits(half, 7, 0), size = bits(half, 6, 0) * 4;

	switch (bits(half, 11, 8)) {
	case 0: /* add sp, #imm; sub sp, #imm */
		return with_immediate(OP_ADD, ARM_SP, ARM_SP, bits(half, 7, 7) ? -size : size);
	case 1:
	case 3:
	case 9:
	case 11: /* cbz, cbnz. They test no flags, so any condition can stand in. */
		return branch(pc + (bits(half, 9, 9) << 6 | bits(half, 7, 3) << 1), 0);
	case 2:
	case 10: /* sxth, sxtb, uxth, uxtb, rev */
		return clobbering(BIT(bits(half, 2, 0)));
	case 4:
	case 5: /* push, as ARM's stmdb sp! */
		return decode_multiple(0x092d0000 | bits(half, 8, 8) << ARM_LR | list);
	case 12:
	case 13: /* pop, as ARM's ldmia sp! */
		return decode_multiple(0x08bd0000 | bits(half, 8, 8) << ARM_PC | list);
	case 14: /* bkpt */
		return simple(OP_TRAP);
	case 15: /* it, nop and other hints */
		if (bits(half, 3, 0))
			return with_immediate(bits(half, 7, 4) == 15 ? OP_INVALID : OP_IF_THEN, 0,
					      0, list);
		return simple(half == NARROW_NOP ? OP_NOP : OP_OTHER);
	default: /* setend (0xb650) */
		return simple((half & 0xfff7) == 0xb650 ? OP_OTHER : OP_INVALID);
	}
}

static struct instruction decode_narrow(uint32_t half, uint32_t pc)
{
	uint32_t low = bits(half, 2, 0), high = bits(half, 10, 8), imm = bits(half, 7, 0);
	uint32_t op = bits(half, 9, 6);
	bool load = bits(half, 11, 11);

	switch (bits(half, 15, 12)) {
	case 4:
		if (load) /* ldr rt, [pc, #imm] */
			return transfer(true, BIT(high), 4, at_offset(ARM_PC, imm * 4), pc);
		if (bits(half, 10, 10))
			return decode_high_registers(half, pc);
		/* Arithmetic on two registers. tst, cmp and cmn write neither. */
		return clobbering(op == 8 || op == 10 || op == 11 ? 0 : BIT(low));
	case 5: /* Loads and stores with a register offset */
		return clobbering(bits(half, 11, 9) >= 3 ? BIT(low) : 0);
	case 6: /* ldr, str */
		return transfer(load, BIT(low), 4,
				at_offset(bits(half, 5, 3), bits(half, 10, 6) * 4), pc);
	case 7: /* ldrb, strb */
	case 8: /* ldrh, strh */
		return clobbering(load ? BIT(low) : 0);
	case 9: /* ldr, str, at sp */
		return transfer(load, BIT(high), 4, at_offset(ARM_SP, imm * 4), pc);
	case 10: /* adr; add rd, sp, #imm */
		return adding(high, load ? ARM_SP : ARM_PC, imm * 4, pc & ~3u);
	case 11:
		return decode_miscellaneous(half, pc);
	case 12: /* ldm, stm, as ARM's ldmia and stmia */
		return decode_multiple(0x08800000 | (load && imm & BIT(high) ? 0 : BIT(21)) |
				       (load ? BIT(20) : 0) | high << 16 | imm);
	case 13: /* svc, udf, and conditional b */
		if (bits(half, 11, 9) == 7)
			return simple(bits(half, 8, 8) ? OP_SYSCALL : OP_TRAP);
		return branch(pc + sign_extend(imm << 1, 9), bits(half, 11, 8));
	case 14: /* b */
		return branch(pc + sign_extend(half << 1, 12), CONDITION_ALWAYS);
	default:
		return decode_arithmetic(half);
	}
}

static struct instruction decode_dual(uint32_t word, uint32_t pc)
{
	uint32_t rn = bits(word, 19, 16), rt = bits(word, 15, 12), rt2 = bits(word, 11, 8);
	struct addressing how = { rn, bits(word, 7, 0) * 4, bits(word, 23, 23), bits(word, 24, 24),
				  bits(word, 21, 21) };
	bool load = bits(word, 20, 20);
	struct instruction result;

	if (how.before || how.writeback) { /* ldrd, strd */
		result = transfer(load, BIT(rt) | BIT(rt2), 8, how, pc);
		result.reversed = rt > rt2;
		return result.list & (BIT(ARM_PC) | BIT(ARM_SP)) ? simple(OP_INVALID) : result;
	}
	if (how.add && load && bits(word, 15, 5) == 0x780) { /* tbb, tbh */
		result = with_register(rn == ARM_PC ? OP_JUMP_BY_OFFSET : OP_JUMP_COMPUTED, 0, rn,
				       bits(word, 3, 0));
		result.width = 1 + bits(word, 4, 4);
		return result;
	}
	/* ldrex, strex and their variants. A store writes its status to a register. */
	return clobbering(load ? BIT(rt) | BIT(rt2) : BIT(how.add ? bits(word, 3, 0) : rt2));
}

static bool is_data_operation(uint32_t op)
{
	return 0x6d5f & BIT(op); /* and, bic, orr, orn, eor, pkh, add, adc, sbc, sub, rsb */
}

/* Data processing with a shifted register. */
static struct instruction decode_shifted(uint32_t word)
{
	uint32_t op = bits(word, 24, 21), rd = bits(word, 11, 8), rn = bits(word, 19, 16);
	uint32_t rm = bits(word, 3, 0), shift = bits(word, 14, 12) << 2 | bits(word, 7, 6);
	bool left = !bits(word, 5, 4) && rd != ARM_PC;

	if (!is_data_operation(op) || bits(word, 15, 15))
		return simple(OP_INVALID);
	if (left && op == DATA_ORR && rn == ARM_PC) /* mov, lsl */
		return with_immediate(shift ? OP_SHIFT_LEFT : OP_ADD, rd, rm, shift);
	if (left && !shift && (op == DATA_ADD || op == DATA_SUB))
		return with_register(op == DATA_ADD ? OP_ADD_REGISTER : OP_SUB_REGISTER, rd, rn,
				     rm);
	return clobbering(BIT(rd));
}

/* The manual's ThumbExpandImm. */
static uint32_t expand_immediate(uint32_t coded)
{
	static const uint32_t copies[] = { 1, 0x00010001, 0x01000100, 0x01010101 };

	return coded >> 10 ? (0x80 | bits(coded, 6, 0)) << (32 - (coded >> 7))
			   : bits(coded, 7, 0) * copies[coded >> 8];
}

static struct instruction decode_immediate(uint32_t word, uint32_t pc)
{
	uint32_t op = bits(word, 24, 21), rd = bits(word, 11, 8), rn = bits(word, 19, 16);
	uint32_t imm = bits(word, 26, 26) << 11 | bits(word, 14, 12) << 8 | bits(word, 7, 0);

	if (bits(word, 25, 25)) { /* The immediate is a plain number. */
		if (rd == ARM_PC || bits(word, 20, 20))
			return simple(OP_INVALID);
		if (op == 0 || op == 5) /* addw, subw, adr */
			return adding(rd, rn, op ? -imm : imm, pc & ~3u);
		if (op == 2 || op == 6) /* movw, movt */
			return with_immediate(op == 2 ? OP_CONSTANT : OP_MOVE_TOP, rd, rd,
					      rn << 12 | imm);
		/* ssat, usat, bit fields */
		return op >= 8 ? clobbering(BIT(rd)) : simple(OP_INVALID);
	}
	imm = expand_immediate(imm);
	if (!is_data_operation(op))
		return simple(OP_INVALID);
	if (rd == ARM_PC) /* cmp, cmn, tst, teq */
		return op == DATA_SUB ? with_immediate(OP_COMPARE, 0, rn, imm) : simple(OP_OTHER);
	if (op == DATA_AND)
		return with_immediate(OP_AND, rd, rn, imm);
	if (op == DATA_ADD || op == DATA_SUB)
		return with_immediate(OP_ADD, rd, rn, op == DATA_ADD ? imm : -imm);
	if (rn == ARM_PC && (op == DATA_ORR || op == DATA_ORN)) /* mov, mvn */
		return with_immediate(OP_CONSTANT, rd, 0, op == DATA_ORR ? imm : ~imm);
	return clobbering(BIT(rd));
}

static struct instruction decode_control(uint32_t word, uint32_t pc)
{
	uint32_t target = pc + thumb_branch_offset(word >> 16, word & 0xffff);

	if (bits(word, 12, 12)) /* bl, b.w */
		return bits(word, 14, 14) ? with_immediate(OP_CALL, 0, 0, target | 1)
					  : branch(target, CONDITION_ALWAYS);
	if (bits(word, 14, 14)) /* blx label */
		return with_immediate(word & 1 ? OP_INVALID : OP_CALL, 0, 0, target & ~3u);
	if (bits(word, 25, 23) != 7) /* Conditional b.w */
		return branch(pc + sign_extend(bits(word, 26, 26) << 20 | bits(word, 11, 11) << 19 |
						       bits(word, 13, 13) << 18 |
						       bits(word, 21, 16) << 12 |
						       bits(word, 10, 0) << 1,
					       21),
			      bits(word, 25, 22));
	if (bits(word, 26, 26)) /* udf.w, and calls that only the kernel makes */
		return simple(bits(word, 22, 20) == 7 && bits(word, 13, 13) ? OP_TRAP : OP_INVALID);
	if (word == 0xf3af8000) /* nop.w */
		return simple(OP_NOP);
	/* mrs writes a register. msr, hints and barriers do not. */
	return clobbering(bits(word, 22, 21) == 3 ? BIT(bits(word, 11, 8)) : 0);
}

/* ldr and str, of a word, a halfword or a byte. */
static struct instruction decode_single(uint32_t word, uint32_t pc)
{
	uint32_t rn = bits(word, 19, 16), rt = bits(word, 15, 12), width = 1u << bits(word, 22, 21);
	struct addressing how = { rn, bits(word, 11, 0), bits(word, 23, 23), true, false };
	bool load = bits(word, 20, 20);

	if (width == 8 || (bits(word, 24, 24) && width == 4) ||
	    (!load && (rn == ARM_PC || rt == ARM_PC)))
		return simple(OP_INVALID);
	if (rt == ARM_PC && width < 4) /* pld, pli */
		return simple(OP_OTHER);
	if (!how.add && rn != ARM_PC) {
		if (!bits(word, 11, 6)) /* The offset is a register. */
			return rt == ARM_PC ? with_register(OP_JUMP_LOADED, 0, rn, bits(word, 3, 0))
					    : clobbering(load ? BIT(rt) : 0);
		how = (struct addressing){ rn, bits(word, 7, 0), bits(word, 9, 9),
					   bits(word, 10, 10), bits(word, 8, 8) };
		if (!bits(word, 11, 11) || (!how.before && !how.writeback))
			return simple(OP_INVALID);
	}
	return width == 4 ? transfer(load, BIT(rt), 4, how, pc)
			  : narrow_transfer(load, rt, width, how, pc);
}

static struct instruction decode_wide(uint32_t word, uint32_t pc)
{
	uint32_t rd = BIT(bits(word, 11, 8)), mode = bits(word, 24, 23);

	if (bits(word, 28, 27) == 2) /* Branches, and data processing with an immediate */
		return bits(word, 15, 15) ? decode_control(word, pc) : decode_immediate(word, pc);
	if (bits(word, 26, 26)) /* SIMD arithmetic, and coprocessor instructions */
		return bits(word, 25, 24) == 3 ? simple(OP_OTHER) : decode_coprocessor(word, pc);
	if (bits(word, 28, 27) == 1) {
		if (bits(word, 25, 25))
			return decode_shifted(word);
		if (bits(word, 22, 22))
			return decode_dual(word, pc);
		/* ldm and stm. Modes 0 and 3 are srs and rfe, which only the kernel uses. */
		return mode == 0 || mode == 3 || word & BIT(ARM_SP) ? simple(OP_INVALID)
								    : decode_multiple(word);
	}
	if (!bits(word, 25, 25)) /* vld1 to vst4, and single loads and stores */
		return bits(word, 24, 24) && !bits(word, 20, 20) ? decode_simd_transfer(word)
								 : decode_single(word, pc);
	/* What is left is data processing with registers. Mode 3 has the long multiplies. */
	if (mode < 2 && bits(word, 15, 12) != 15)
		return simple(OP_INVALID);
	return clobbering(mode == 3 ? rd | BIT(bits(word, 15, 12)) : rd);
}

struct instruction decode_thumb(uint32_t first, uint32_t second, uint32_t address)
{
	bool wide = thumb_is_wide(first);
	struct instruction result = wide ? decode_wide(first << 16 | second, address + 4)
					 : decode_narrow(first, address + 4);

	result.size = wide ? 4 : 2;
	result.condition = result.condition ? result.condition - 1 : CONDITION_ALWAYS;
	return result;
}
