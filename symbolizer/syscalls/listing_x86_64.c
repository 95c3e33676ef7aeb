#include "syscalls/listing.h"

#include "arch/x86_64/decode.h"
#include "shared/instructions.h"

#define REX_R 4
#define REX_B 1

static enum step_kind unless_rax(bool is_rax)
{
	return is_rax ? STEP_UNKNOWN : STEP_HARMLESS;
}

/* Knows only the instructions that set up a call's arguments. `code` is `size` bytes long. */
static enum step_kind kind_of(const uint8_t *code, size_t size, uint32_t *number)
{
	const unsigned rex = *code >> 4 == 4 ? *code : 0;
	const uint8_t *end = code + size, *at = code + (rex != 0);
	const unsigned opcode = *at == 0x0f && at + 1 < end ? 0x100u | *++at : *at;
	const unsigned operands = ++at < end ? *at : 0;
	const bool reg_is_rax = !(operands & 0x38) && !(rex & REX_R);
	const bool rm_is_rax = (operands & 0xc7) == 0xc0 && !(rex & REX_B);

	if (opcode == 0x105)
		return STEP_SYSCALL;
	if ((opcode == 0xb8 && !(rex & REX_B) && end - at == 4) ||
	    (opcode == 0xc7 && rm_is_rax && end - at == 5)) {
		*number = little32(end - 4);
		return STEP_NUMBER;
	}
	if ((opcode == 0x31 || opcode == 0x33) && reg_is_rax && rm_is_rax) /* xor %eax, %eax */
		return STEP_NUMBER;
	switch (opcode) {
	case 0x50 ... 0x57: /* push */
	case 0x39:          /* cmp */
	case 0x3b:
	case 0x85:  /* test */
	case 0x11f: /* nop */
		return STEP_HARMLESS;
	case 0x58 ... 0x5f: /* pop */
	case 0xb8 ... 0xbf: /* mov of a constant */
		return unless_rax(opcode % 8 == 0 && !(rex & REX_B));
	case 0x01: /* add, or, and, sub, xor, their forms with a constant, and mov */
	case 0x09:
	case 0x21:
	case 0x29:
	case 0x31:
	case 0x80 ... 0x83:
	case 0x89:
	case 0xc7:
		return unless_rax(rm_is_rax ||
				  (opcode == 0x80 && operands >= 0xc0 && !(operands & 3)));
	case 0x33: /* xor, movsxd, mov, lea, cmov and movzx */
	case 0x63:
	case 0x8b:
	case 0x8d:
	case 0x140 ... 0x14f:
	case 0x1b6:
	case 0x1b7:
		return unless_rax(reg_is_rax);
	default:
		return STEP_UNKNOWN;
	}
}

void listing_add_x86_64(step_list *steps, const struct elf_file *file, struct span span)
{
	for (uint64_t at = span.start; at < span.end;) {
		struct code_step *step = PUSH(*steps);
		struct x86_instruction instruction;

		*step = (struct code_step){ .start = at,
					    .end = at + 1,
					    .runs_with = STEP_ANY_FLAGS };
		if (x86_decode(file, at, &instruction)) {
			const size_t size = (size_t)(instruction.next - at);
			const uint8_t *code = elf_bytes_at(file, at, size);

			step->end = instruction.next;
			step->target = instruction.flow == X86_ONWARD ? 0 : instruction.target;
			if (instruction.flow == X86_BRANCH)
				step->kind = STEP_HARMLESS;
			else if (code)
				step->kind = kind_of(code, size, &step->number);
		}
		at = step->end;
	}
}
