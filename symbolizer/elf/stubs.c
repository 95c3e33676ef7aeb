#include "elf/stubs.h"

#include <string.h>

#define A64_BTI 0xd503245f
#define A64_AUTIA1716 0xd503219f
#define A64_BR_X17 0xd61f0220
#define X86_ENDBR 0xfa1e0ff3
#define THUMB_BX_PC 0x4778

/* Instructions are little-endian even in a big-endian file. 0 outside the file. */
static uint32_t word_at(const struct elf_file *file, uint64_t vaddr)
{
	const uint8_t *bytes = elf_bytes_at(file, vaddr, 4);

	return bytes ? little32(bytes) : 0;
}

static uint32_t arm_immediate(uint32_t instruction)
{
	uint32_t value = instruction & 0xff, turn = instruction >> 7 & 30;

	return turn ? value >> turn | value << (32 - turn) : value;
}

/* Each of these returns the length of the stub that starts at `start`, or 0. */
static uint64_t arm_stub(const struct elf_file *file, uint64_t start, uint64_t *slot)
{
	uint64_t at = start + ((word_at(file, start) & 0xffff) == THUMB_BX_PC ? 4 : 0);
	uint32_t word = word_at(file, at), address = (uint32_t)at + 8;

	/* lld's long form: ldr ip, [pc, #4]; add ip, ip, pc; ldr pc, [ip]; the offset. */
	if (word == 0xe59fc004 && word_at(file, at + 4) == 0xe08cc00f &&
	    word_at(file, at + 8) == 0xe59cf000) {
		*slot = (uint32_t)(address + 4 + word_at(file, at + 12));
		return at + 12 - start;
	}
	/* add ip, pc, #a; add ip, ip, #b, once or twice; ldr pc, [ip, #c]! */
	if (word >> 12 != 0xe28fc)
		return 0;
	for (int adds = 0; adds < 3 && (!adds || word >> 12 == 0xe28cc); adds++) {
		address += arm_immediate(word);
		word = word_at(file, at += 4);
	}
	*slot = (uint32_t)(address + (word & 0xfff));
	return word >> 12 == 0xe5bcf ? at + 4 - start : 0;
}

static uint64_t aarch64_stub(const struct elf_file *file, uint64_t start, uint64_t *slot)
{
	uint64_t at = start + (word_at(file, start) == A64_BTI ? 4 : 0);
	uint32_t page = word_at(file, at), load = word_at(file, at + 4);
	uint64_t jump = at + (word_at(file, at + 12) == A64_AUTIA1716 ? 16 : 12);

	/* adrp x16, page; ldr x17, [x16, #offset]; add x16, x16, #offset; br x17 */
	if ((page & 0x9f00001f) != 0x90000010 || (load & 0xffc003ff) != 0xf9400211 ||
	    word_at(file, jump) != A64_BR_X17)
		return 0;

	int32_t pages = (int32_t)sign_extend((page >> 5 & 0x7ffff) << 2 | (page >> 29 & 3), 21);

	*slot = (at & ~(uint64_t)0xfff) + (uint64_t)pages * 4096 +
		(uint64_t)(load >> 10 & 0xfff) * 8;
	return jump + 4 - start;
}

static uint64_t x86_64_stub(const struct elf_file *file, uint64_t start, uint64_t *slot)
{
	uint64_t at = start + (word_at(file, start) == X86_ENDBR ? 4 : 0);

	at += (word_at(file, at) & 0xff) == 0xf2;
	if (start % 8 || (word_at(file, at) & 0xffff) != 0x25ff)
		return 0;
	*slot = at + 6 + (uint64_t)(int32_t)word_at(file, at + 2);
	/* A lazy stub goes on with a push and a jump. */
	return (word_at(file, at + 6) & 0xff) == 0x68 ? 16 : at + 6 - start;
}

bool elf_plt_stub_at(const struct elf_file *file, uint64_t vaddr, struct plt_stub *stub)
{
	uint64_t (*match)(const struct elf_file *, uint64_t, uint64_t *) =
		file->machine == EM_ARM       ? arm_stub
		: file->machine == EM_AARCH64 ? aarch64_stub
		: file->machine == EM_X86_64  ? x86_64_stub
					      : NULL;

	/* From the farthest start, so that a stub's optional first instruction is a part of it. */
	for (int back = 20; match && back >= 0; back -= 4) {
		stub->start = vaddr - vaddr % 4 - (uint64_t)back;
		if (match(file, stub->start, &stub->slot) > vaddr - stub->start)
			return true;
	}
	return false;
}

bool elf_arm_plt_head_at(const struct elf_file *file, uint64_t vaddr, struct span *head)
{
	const uint64_t size = 16;

	/* push {lr}; two instructions that make lr point into the GOT; ldr pc, [lr, #a]! */
	for (uint64_t back = 0; back < size; back += 4) {
		head->start = vaddr - vaddr % 4 - back;
		head->end = head->start + size;
		if (word_at(file, head->start) == 0xe52de004 &&
		    word_at(file, head->end - 4) >> 12 == 0xe5bef)
			return true;
	}
	return false;
}

static enum call_kind x86_call(const uint8_t *code, uint64_t return_address, uint64_t *target)
{
	const uint8_t *end = code + ARM_CALL_WINDOW;

	if (end[-5] == 0xe8) {
		*target = return_address + (uint64_t)(int32_t)little32(end - 4);
		return CALL_DIRECT;
	}
	/* FF /2, with a length that its ModR/M byte must explain. */
	for (int length = 2; length <= 7; length++) {
		unsigned modrm = end[1 - length], mode = modrm >> 6, base = modrm & 7;
		bool indexed = mode != 3 && base == 4;
		bool absolute =
			mode == 0 && (indexed && length > 2 ? end[2 - length] & 7 : base) == 5;
		int displacement = mode == 1 ? 1 : mode == 2 || absolute ? 4 : 0;

		if (end[-length] == 0xff && (modrm >> 3 & 7) == 2 &&
		    length == 2 + indexed + displacement)
			return CALL_INDIRECT;
	}
	return CALL_NONE;
}

static enum call_kind aarch64_call(uint32_t instruction, uint64_t return_address, uint64_t *target)
{
	if (return_address % 4)
		return CALL_NONE;
	if (instruction >> 26 == 0x25) {
		*target = return_address - 4 + (uint64_t)(int32_t)sign_extend(instruction << 2, 28);
		return CALL_DIRECT;
	}
	return (instruction & 0xfefff000) == 0xd63f0000 ? CALL_INDIRECT : CALL_NONE;
}

enum call_kind elf_call_before(const struct elf_file *file, uint64_t return_address,
			       uint64_t *target)
{
	uint64_t end = code_address(file->machine, return_address);
	const uint8_t *last = elf_bytes_at(file, end - 1, 1);
	uint8_t code[ARM_CALL_WINDOW] = { 0 };
	uint32_t arm_target = 0;

	*target = 0;
	if (!last || !elf_code_span(file, end - 1))
		return CALL_NONE;

	size_t held = MIN(sizeof(code), (size_t)(last + 1 - file->bytes.data));

	memcpy(code + sizeof(code) - held, last + 1 - held, held);
	if (file->machine == EM_AARCH64)
		return aarch64_call(little32(code + 4), return_address, target);
	if (file->machine == EM_X86_64 || file->machine == EM_386)
		return x86_call(code, return_address, target);
	if (file->machine != EM_ARM)
		return CALL_INDIRECT;

	enum call_kind kind = arm_call_before(code, (uint32_t)return_address, &arm_target);

	*target = arm_target;
	return kind;
}

enum sigreturn sigreturn_at(unsigned machine, struct bytes code)
{
	/* Each loads the number of sigreturn or rt_sigreturn, and makes the system call. */
	static const struct {
		uint16_t machine;
		uint8_t kind, size;
		char code[10];
	} sequences[] = {
		{ EM_ARM, SIGRETURN_PLAIN, 8, "\x77\x70\xa0\xe3\x00\x00\x00\xef" },
		{ EM_ARM, SIGRETURN_PLAIN, 8, "\x77\x70\xa0\xe3\x77\x00\x90\xef" },
		{ EM_ARM, SIGRETURN_PLAIN, 6, "\x4f\xf0\x77\x07\x00\xdf" },
		{ EM_ARM, SIGRETURN_PLAIN, 4, "\x77\x27\x00\xdf" },
		{ EM_ARM, SIGRETURN_WITH_INFO, 8, "\xad\x70\xa0\xe3\x00\x00\x00\xef" },
		{ EM_ARM, SIGRETURN_WITH_INFO, 8, "\xad\x70\xa0\xe3\xad\x00\x90\xef" },
		{ EM_ARM, SIGRETURN_WITH_INFO, 6, "\x4f\xf0\xad\x07\x00\xdf" },
		{ EM_ARM, SIGRETURN_WITH_INFO, 4, "\xad\x27\x00\xdf" },
		{ EM_AARCH64, SIGRETURN_WITH_INFO, 8, "\x68\x11\x80\xd2\x01\x00\x00\xd4" },
		{ EM_X86_64, SIGRETURN_WITH_INFO, 9, "\x48\xc7\xc0\x0f\x00\x00\x00\x0f\x05" },
	};

	for (size_t i = 0; i < COUNT_OF(sequences); i++)
		if (sequences[i].machine == machine && code.size >= sequences[i].size &&
		    memcmp(code.data, sequences[i].code, sequences[i].size) == 0)
			return sequences[i].kind;
	return SIGRETURN_NONE;
}
