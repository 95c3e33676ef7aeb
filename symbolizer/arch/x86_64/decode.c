/* The opcode maps are those of Intel's Software Developer's Manual, volume 2, appendix A. */
#include "arch/x86_64/decode.h"

#define LONGEST 15
/* Two registers' numbers in instructions, which are not DWARF's. */
#define SP 4
#define BP 5
#define NO_REGISTER 16
#define REX_B 1
#define REX_X 2
#define REX_R 4
#define REX_W 8

/* What follows each opcode:
 *   .  nothing              m  a ModR/M operand      x  it is invalid
 *   b  a byte               B  an operand and a byte  w  two bytes
 *   z  two or four bytes    Z  an operand and those   d  four bytes
 *   v  a whole register     a  an address             e  three bytes */
static const char one_byte_map[] = "mmmmbzxxmmmmbzxx"
				   "mmmmbzxxmmmmbzxx"
				   "mmmmbzxxmmmmbzxx"
				   "mmmmbzxxmmmmbzxx"
				   "xxxxxxxxxxxxxxxx"
				   "................"
				   "xxxmxxxxzZbB...."
				   "bbbbbbbbbbbbbbbb"
				   "BZxBmmmmmmmmmmmm"
				   "..........x....."
				   "aaaa....bz......"
				   "bbbbbbbbvvvvvvvv"
				   "BBw.xxBZe.w..bx."
				   "mmmmxxx.mmmmmmmm"
				   "bbbbbbbbddxb...."
				   "x.xx..mm......mm";

/* The same after 0F. */
static const char two_byte_map[] = "mmmmx.....x.xm.B"
				   "mmmmmmmmmmmmmmmm"
				   "mmmmxxxxmmmmmmmm"
				   "......x.xxxxxxxx"
				   "mmmmmmmmmmmmmmmm"
				   "mmmmmmmmmmmmmmmm"
				   "mmmmmmmmmmmmmmmm"
				   "BBBBmmm.mmmmmmmm"
				   "dddddddddddddddd"
				   "mmmmmmmmmmmmmmmm"
				   "...mBmmm...mBmmm"
				   "mmmmmmmmmmBmmmmm"
				   "mmBmBBBm........"
				   "mmmmmmmmmmmmmmmm"
				   "mmmmmmmmmmmmmmmm"
				   "mmmmmmmmmmmmmmmm";

struct fields {
	unsigned rex, map, opcode; /* Map 0 has the one-byte opcodes, and map 1 those after 0F. */
	bool short_operand, short_address, is_vector, is_relative;
	unsigned reg, rm; /* `rm` is NO_REGISTER for an operand in memory. */
	unsigned base;    /* Of such an operand, if it is a register plus the displacement. */
	int64_t displacement, immediate;
};

static unsigned read_byte(struct cursor *in)
{
	return (unsigned)cursor_unsigned(in, 1);
}

static bool is_prefix(unsigned byte)
{
	static const bool legacy[256] = {
		[0x26] = true, [0x2e] = true, [0x36] = true, [0x3e] = true,
		[0x64] = true, [0x65] = true, [0x66] = true, [0x67] = true,
		[0xf0] = true, [0xf2] = true, [0xf3] = true
	};

	return byte >> 4 == 4 || legacy[byte];
}

static void read_opcode(struct cursor *in, struct fields *f)
{
	unsigned byte = read_byte(in);

	for (; is_prefix(byte); byte = read_byte(in)) {
		f->rex = byte >> 4 == 4 ? byte : 0;
		f->short_operand |= byte == 0x66;
		f->short_address |= byte == 0x67;
	}
	if (byte == 0xc4 || byte == 0xc5 || byte == 0x62) { /* VEX and EVEX */
		const unsigned first = read_byte(in);

		f->is_vector = true;
		f->map = byte == 0xc5 ? 1 : first & 7;
		in->bad |= !f->map;
		cursor_bytes(in, byte == 0xc5 ? 0 : byte == 0xc4 ? 1 : 2);
		byte = read_byte(in);
	} else if (byte == 0x0f) {
		byte = read_byte(in);
		f->map = byte == 0x38 ? 2 : byte == 0x3a ? 3 : 1;
		if (f->map > 1)
			byte = read_byte(in);
	}
	f->opcode = byte;
}

static void read_operand(struct cursor *in, struct fields *f)
{
	const unsigned modrm = read_byte(in), mode = modrm >> 6, high = f->rex & REX_B ? 8 : 0;
	const bool has_sib = mode != 3 && (modrm & 7) == SP;
	const unsigned sib = has_sib ? read_byte(in) : 0, low = (has_sib ? sib : modrm) & 7;
	const bool has_index = has_sib && ((sib >> 3 & 7) != SP || f->rex & REX_X);
	const bool has_no_base = mode == 0 && low == BP;

	f->reg = (modrm >> 3 & 7) | (f->rex & REX_R ? 8 : 0);
	f->is_relative = has_no_base && !has_sib;
	if (mode == 3)
		f->rm = low | high;
	else if (!has_index && !has_no_base)
		f->base = low | high;
	if (mode == 1 || mode == 2 || has_no_base)
		f->displacement = cursor_signed(in, mode == 1 ? 1 : 4);
}

static size_t immediate_size(const struct fields *f, int form)
{
	const size_t usual = f->short_operand && !(f->rex & REX_W) ? 2 : 4;

	/* In this group, only test has one. */
	if (!f->map && (f->opcode | 1) == 0xf7 && (f->reg & 7) < 2)
		return f->opcode & 1 ? usual : 1;
	switch (form) {
	case 'b':
	case 'B':
		return 1;
	case 'w':
		return 2;
	case 'e':
		return 3;
	case 'd':
		return 4;
	case 'z':
	case 'Z':
		return usual;
	case 'v':
		return f->rex & REX_W ? 8 : usual;
	case 'a':
		return f->short_address ? 4 : 8;
	default:
		return 0;
	}
}

static bool read_fields(struct cursor *in, struct fields *f)
{
	read_opcode(in, f);

	const int form = f->map == 0   ? one_byte_map[f->opcode]
			 : f->map == 1 ? two_byte_map[f->opcode]
			 : f->map == 3 ? 'B'
				       : 'm';

	if (form == 'm' || form == 'B' || form == 'Z')
		read_operand(in, f);

	const size_t size = immediate_size(f, form);

	f->immediate = size ? cursor_signed(in, size) : 0;
	return form != 'x' && !in->bad;
}

static enum x86_flow flow_of(const struct fields *f)
{
	const unsigned op = f->opcode, group = f->reg & 7;

	if (f->is_vector || f->map > 1)
		return X86_ONWARD;
	if (f->map == 1) /* jcc, and the three kinds of ud */
		return op >> 4 == 8                             ? X86_BRANCH
		       : op == 0x0b || op == 0xb9 || op == 0xff ? X86_STOP
								: X86_ONWARD;
	if (op >> 4 == 7 || op >> 2 == 0xe0 >> 2)
		return X86_BRANCH;
	if (op == 0xe9 || op == 0xeb || (op == 0xff && group == 4))
		return X86_JUMP;
	if (op == 0xe8 || (op == 0xff && group == 2))
		return X86_CALL;
	if (op == 0xc3)
		return X86_LEAVE_FUNCTION;
	/* Far calls, jumps and returns, ret with a count, int3 and hlt. */
	if ((op == 0xff && (group == 3 || group == 5)) || op == 0xc2 ||
	    (op >= 0xca && op <= 0xcc) || op == 0xcf || op == 0xf4)
		return X86_STOP;
	return X86_ONWARD;
}

static unsigned register_in_opcode(const struct fields *f)
{
	return (f->opcode & 7) | (f->rex & REX_B ? 8 : 0);
}

/* Whether a one-byte opcode writes the register. With no REX, byte registers 4 to 7 are ah to bh.
 */
static bool writes(const struct fields *f, unsigned number)
{
	const unsigned op = f->opcode, group = f->reg & 7;
	const bool whole = op & 1 || f->rex;
	const bool in_rm = whole && f->rm == number, in_reg = whole && f->reg == number;

	if ((op < 0x38 && (op & 7) < 4) || op >> 2 == 0x88 >> 2) /* Arithmetic but cmp, and mov. */
		return op & 2 ? in_reg : in_rm;
	if (op >> 3 == 0x90 >> 3 || op >> 3 == 0xb8 >> 3 || (op >> 3 == 0xb0 >> 3 && f->rex))
		return register_in_opcode(f) == number;
	switch (op | 1) {
	case 0x63: /* movsxd */
	case 0x69: /* imul */
	case 0x6b:
	case 0x8d: /* lea */
		return in_reg;
	case 0x87: /* xchg */
		return in_reg || in_rm;
	case 0x81: /* Arithmetic with a constant, of which 7 is cmp. */
	case 0x83:
		return in_rm && group != 7;
	case 0xc1: /* Shifts, and mov. */
	case 0xd1:
	case 0xd3:
	case 0xc7:
		return in_rm;
	case 0xf7: /* not and neg */
		return in_rm && (group == 2 || group == 3);
	case 0xff: /* inc and dec */
		return in_rm && group < 2;
	default:
		return false;
	}
}

static enum x86_effect effect_of_push_or_pop(const struct fields *f, int64_t *amount)
{
	const unsigned op = f->opcode, named = op >> 4 == 5 ? register_in_opcode(f) : f->rm;
	const bool pops = op >> 3 == 0x58 >> 3 || op == 0x8f || op == 0x9d;

	*amount = pops ? 8 : -8;
	if (f->short_operand || (pops && named == SP))
		return X86_CLOBBER_SP;
	return named != BP ? X86_ADJUST : pops ? X86_POP_BP : X86_PUSH_BP;
}

static enum x86_effect effect_of(const struct fields *f, int64_t *amount)
{
	const unsigned op = f->opcode, group = f->reg & 7;
	const unsigned to = op == 0x89 ? f->rm : f->reg;
	const unsigned from = op == 0x89 ? f->reg : op == 0x8b ? f->rm : f->base;
	const bool copies = f->rex & REX_W && (op == 0x89 || op == 0x8b || op == 0x8d);

	if (f->map)
		return X86_NO_EFFECT;
	if (op >> 4 == 5 || op == 0x68 || op == 0x6a || op == 0x8f || (op | 1) == 0x9d ||
	    (op == 0xff && group == 6))
		return effect_of_push_or_pop(f, amount);
	if ((op | 1) == 0xc9)
		return op == 0xc9 ? X86_LEAVE : X86_CLOBBER_SP;
	if ((op | 2) == 0x83 && f->rex & REX_W && f->rm == SP && (group == 0 || group == 5)) {
		*amount = group ? -f->immediate : f->immediate;
		return X86_ADJUST;
	}
	*amount = f->displacement;
	if (copies && to == SP && (from == SP || from == BP))
		return from == SP ? X86_ADJUST : X86_SP_FROM_BP;
	if (copies && to == BP && from == SP)
		return X86_BP_FROM_SP;
	return writes(f, SP) ? X86_CLOBBER_SP : writes(f, BP) ? X86_CLOBBER_BP : X86_NO_EFFECT;
}

bool x86_decode(const struct elf_file *file, uint64_t vaddr, struct x86_instruction *out)
{
	const struct span *code = elf_code_span(file, vaddr);
	struct cursor in = { .bytes = elf_cursor_at(file, vaddr).bytes };
	struct fields f = { .reg = NO_REGISTER, .rm = NO_REGISTER, .base = NO_REGISTER };

	in.bytes.size = MIN(in.bytes.size, LONGEST);
	if (!code || !read_fields(&in, &f))
		return false;
	*out = (struct x86_instruction){ .next = vaddr + in.offset, .flow = flow_of(&f) };
	out->effect = effect_of(&f, &out->amount);
	out->is_padding = f.map ? f.map == 1 && f.opcode == 0x1f : f.opcode == 0x90 && !f.rex;
	if (out->flow != X86_BRANCH && out->flow != X86_JUMP && out->flow != X86_CALL)
		return true;
	if (f.opcode != 0xff)
		out->target = out->next + (uint64_t)f.immediate;
	else if (f.is_relative)
		out->slot = out->next + (uint64_t)f.displacement;
	return true;
}
