/* Usage: analyse_aarch64 BINARY FILE-WITH-CFI < ADDRESSES
 * Shows that code analysis serves a processor other than ARM. It gives the engine just enough of
 * aarch64 for compiled C, and compares the rule at each address with the compiler's CFI.
 * For each address that the CFI covers, it prints the address, a verdict and the function's start.
 * Addresses are hexadecimal. */
#include <inttypes.h>
#include <stdio.h>

#include "analysis/analysis.h"

#define FP 29
#define LR 30
#define SP 31 /* In most fields this number means the zero register instead. */

static uint32_t field(uint32_t word, unsigned low, unsigned width)
{
	return word >> low & (BIT(width) - 1);
}

static int32_t signed_field(uint32_t word, unsigned low, unsigned width)
{
	return (int32_t)sign_extend(word >> low, width);
}

static uint32_t unless_zero_register(uint32_t number)
{
	return BIT(number) & ~BIT(SP);
}

/* The usual fields. The caller changes those that differ. */
static struct instruction make(enum operation operation, uint32_t word, uint64_t imm)
{
	return (struct instruction){ .operation = (uint8_t)operation,
				     .size = 4,
				     .condition = CONDITION_ALWAYS,
				     .rd = (uint8_t)field(word, 0, 5),
				     .rn = (uint8_t)field(word, 5, 5),
				     .rm = (uint8_t)field(word, 16, 5),
				     .imm = imm };
}

static struct instruction other(uint32_t clobbers)
{
	struct instruction result = make(OP_OTHER, 0, 0);

	result.clobbers = clobbers;
	return result;
}

static struct instruction branch_if(uint64_t address, int32_t instructions)
{
	struct instruction result = make(OP_BRANCH, 0, address + (uint64_t)instructions * 4);

	result.condition = 0; /* Both ways are explored, whatever the condition is. */
	return result;
}

static struct instruction decode_control(uint32_t word, uint64_t address)
{
	if ((word & 0x7c000000) == 0x14000000) /* b, bl */
		return make(word >> 31 ? OP_CALL : OP_BRANCH, 0,
			    address + (uint64_t)signed_field(word, 0, 26) * 4);
	if (word >> 24 == 0x54 || field(word, 25, 6) == 0x1a) /* b.cond, cbz, cbnz */
		return branch_if(address, signed_field(word, 5, 19));
	if (field(word, 25, 6) == 0x1b) /* tbz, tbnz */
		return branch_if(address, signed_field(word, 5, 14));
	if ((word & 0xff9ffc1f) == 0xd61f0000) { /* br, blr, ret */
		struct instruction result =
			make(field(word, 21, 1) ? OP_CALL_REGISTER : OP_JUMP_REGISTER, word, 0);

		result.rm = result.rn;
		return result;
	}
	if (word >> 21 == 0x6a1) /* brk */
		return make(OP_TRAP, 0, 0);
	if (word >> 21 == 0x6a9) /* mrs */
		return other(unless_zero_register(field(word, 0, 5)));
	return word == 0xd503201f /* nop */ ? make(OP_NOP, 0, 0) : other(0);
}

/* `indexing` is 1 to add the offset to the base after the access, and 3 to add it before. */
static struct instruction transfer(uint32_t word, bool load, int32_t offset, unsigned indexing)
{
	struct instruction result =
		make(load ? OP_LOAD : OP_STORE, word, indexing == 1 ? 0 : (uint64_t)offset);

	result.writeback = indexing & 1 ? offset : 0;
	return result;
}

static struct instruction decode_pair(uint32_t word)
{
	uint32_t first = field(word, 0, 5), second = field(word, 10, 5);
	uint32_t registers = unless_zero_register(first) | unless_zero_register(second);
	bool is_float = field(word, 26, 1), load = field(word, 22, 1);
	int32_t size = 4 << (is_float ? word >> 30 : word >> 31);
	struct instruction result =
		transfer(word, load, signed_field(word, 15, 7) * size, field(word, 23, 2));

	result.width = 2 * (uint32_t)size;
	if (!is_float && size == 8 && first != SP && second != SP) {
		result.list = registers;
		result.reversed = first > second;
	} else if (!is_float && load) {
		result.clobbers = registers;
	}
	return result;
}

static struct instruction decode_memory(uint32_t word)
{
	bool is_float = field(word, 26, 1), load = field(word, 22, is_float ? 1 : 2);
	uint32_t rt = is_float ? 0 : unless_zero_register(field(word, 0, 5));
	uint32_t size = is_float && field(word, 23, 1) ? 16 : BIT(word >> 30);
	struct instruction result;

	if (field(word, 27, 3) == 5) /* ldp, stp */
		return decode_pair(word);
	if ((word & 0x3b000000) == 0x39000000) /* ldr, str, with a scaled offset */
		result = transfer(word, load, (int32_t)(field(word, 10, 12) * size), 0);
	else if ((word & 0x3b200000) == 0x38000000) /* ldur, stur, and ldr and str that index */
		result = transfer(word, load, signed_field(word, 12, 9), field(word, 10, 2));
	else
		return other(load ? rt : 0);
	result.width = size;
	result.list = size == 8 ? rt : 0;
	result.clobbers = size != 8 && load ? rt : 0;
	return result;
}

static struct instruction decode_data(uint32_t word)
{
	uint64_t imm = field(word, 10, 12) << 12 * field(word, 22, 1);
	bool subtract = field(word, 30, 1);

	if ((word & 0xbf800000) == 0x91000000) /* add, sub, of an immediate; mov to or from sp */
		return make(OP_ADD, word, subtract ? -imm : imm);
	if ((word & 0xbfe0fc00) == 0x8b206000) /* add, sub, of a register to or from sp */
		return make(subtract ? OP_SUB_REGISTER : OP_ADD_REGISTER, word, 0);
	if ((word & 0xff800000) == 0x92000000) /* and with an immediate, which can write sp */
		return other(BIT(field(word, 0, 5)));
	if ((word & 0x7f800000) == 0x52800000 && field(word, 0, 5) != SP) /* movz */
		return make(OP_CONSTANT, word,
			    (uint64_t)field(word, 5, 16) << 16 * field(word, 21, 2));
	if ((word & 0x1fe00000) == 0x1a400000) /* ccmp, ccmn */
		return other(0);
	return other(unless_zero_register(field(word, 0, 5)));
}

static struct instruction decode(const uint8_t *code, size_t size UNUSED, uint64_t address)
{
	uint32_t word = little32(code), group = field(word, 25, 4);

	if (group < 4)
		return make(word ? OP_INVALID : OP_NOP, 0, 0);
	if (group >> 1 == 5)
		return decode_control(word, address);
	if ((group & 5) == 4)
		return decode_memory(word);
	return (group & 7) == 7 /* Floating point and SIMD */ ? other(0) : decode_data(word);
}

static const struct instruction_set aarch64 = {
	.word_size = 8,
	.alignment = 4,
	.register_count = 32,
	.sp = SP,
	.link_register = LR,
	.pc = NO_REGISTER,
	.frame_pointers = { FP, NO_REGISTER },
	.callee_saved = REGISTER_RANGE(19, FP),
	.caller_saved = REGISTER_RANGE(0, 18),
	.syscall_number_register = 8,
	.clone_syscalls = { 220, 435 },
	.decode = decode,
};

static bool same_cfa(const struct frame_rule *truth, const struct frame_rule *found)
{
	if (found->cfa_register == truth->cfa_register)
		return found->cfa_offset == truth->cfa_offset;
	/* The CFI may go by sp though there is a frame pointer, which points at its saved value. */
	return found->cfa_register == FP && truth->registers[FP].place == PLACE_STACK &&
	       found->cfa_offset == -truth->registers[FP].value;
}

static bool same_rule(const struct frame_rule *truth, const struct frame_rule *found)
{
	for (unsigned i = 19; i <= LR; i++)
		if (found->registers[i].place != truth->registers[i].place ||
		    found->registers[i].value != truth->registers[i].value)
			return false;
	return found->return_register == truth->return_register && same_cfa(truth, found);
}

static void judge(struct analysis *analysis, uint64_t vaddr, const struct frame_rule *truth)
{
	struct query query = { .vaddr = vaddr, .mode = MODE_PLAIN, .flags = FLAGS_UNKNOWN };
	struct analysed where = { 0 };
	struct frame_rule found;
	const char *verdict = "unknown";

	if (analysis_frame_rule(analysis, &query, &found) == FINDING_RULE)
		verdict = same_rule(truth, &found) ? "right" : "wrong";
	analysis_describe(analysis, vaddr, MODE_UNKNOWN, &where);
	printf("%" PRIx64 " %s %" PRIx64 "\n", vaddr, verdict, where.function);
}

int main(int argc, char **argv)
{
	struct error err = { "usage: analyse_aarch64 BINARY FILE-WITH-CFI < ADDRESSES" };
	struct module_files files = { .binary = argc == 3 ? elf_file_open(argv[1], &err) : NULL };
	struct elf_file *reference = files.binary ? elf_file_open(argv[2], &err) : NULL;

	if (!reference) {
		fprintf(stderr, "%s\n", err.text);
		return EXIT_FAILURE;
	}

	struct search search = { 0 };
	struct notices notices = { 0 };
	struct module *module = module_open(files, &search, &notices);
	struct analysis *analysis = analysis_open(&aarch64, module);
	struct cfi *cfi = cfi_open(reference, &notices);

	for (char line[32]; fgets(line, sizeof(line), stdin);) {
		uint64_t vaddr = strtoull(line, NULL, 16);
		struct frame_rule truth;

		/* The entry point has no caller to compare. */
		if (cfi_rule(cfi, vaddr, &truth) && truth.registers[LR].place != PLACE_LOST)
			judge(analysis, vaddr, &truth);
	}
	cfi_close(cfi);
	analysis_close(analysis);
	module_close(module);
	elf_file_close(reference);
	return EXIT_SUCCESS;
}
