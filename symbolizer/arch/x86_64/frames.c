#include "arch/x86_64/frames.h"

#include <string.h>

#include "arch/x86_64/registers.h"

#define PUSH_RBP 0x55
#define POP_RBP 0x5d
#define LEAVE 0xc9
#define RET 0xc3
#define MOV_RSP_RBP "\x48\x89\xe5"
#define MOV_SIZE 3
/* Schedulers move other instructions into a prologue, and between an epilogue's pop and its end. */
#define LONGEST_PROLOGUE 32
#define LONGEST_EPILOGUE 24
/* A lazy PLT stub has pushed a word once it gets this far. */
#define AFTER_STUB_PUSH 11

/* The caller's sp is `offset` above the register. */
static enum finding rule_above(enum x86_register base, int32_t offset, struct frame_rule *rule)
{
	*rule = (struct frame_rule){ .cfa_register = base,
				     .cfa_offset = offset,
				     .return_register = X86_RETURN };
	rule->registers[X86_RETURN] = (struct register_rule){ PLACE_STACK, -8 };
	return FINDING_RULE;
}

/* Only GNU ld writes tables for the PLT, and not in a static program. */
enum finding x86_by_known_code(struct code *code, const struct query *query,
			       struct frame_rule *rule)
{
	const char *name;
	uint64_t start;

	if (!module_plt_stub(code->module, query->vaddr, &start, &name))
		return FINDING_NONE;
	return rule_above(X86_RSP, query->vaddr - start >= AFTER_STUB_PUSH ? 16 : 8, rule);
}

static bool has_any(const uint8_t *from, size_t size, const char *bytes)
{
	for (; *bytes; bytes++)
		if (memchr(from, *bytes, size))
			return true;
	return false;
}

/* Whether the function may have popped rbp, and not yet have returned or jumped away. */
static bool may_be_in_epilogue(struct bytes function, size_t at)
{
	const size_t before = MIN(at, LONGEST_EPILOGUE);

	return has_any(function.data + at - before, before, "\x5d\xc9") &&
	       has_any(function.data + at, MIN(function.size - at, LONGEST_EPILOGUE),
		       "\xc3\xe9\xeb\xff");
}

/* Whether it may do arithmetic on rsp, or make a frame later on. */
static bool may_move_sp(struct bytes function)
{
	for (size_t i = 0; i + 3 <= function.size; i++) {
		const uint8_t *at = function.data + i;

		if (at[0] == 0x48 && (at[1] == 0x81 || at[1] == 0x83 || at[1] == 0x29) &&
		    (at[2] & 0xc7) == 0xc4)
			return true;
	}
	return memmem(function.data, function.size, MOV_RSP_RBP, MOV_SIZE);
}

/* Where its `mov %rsp, %rbp` is, or 0 if it does not begin by making a frame. */
static size_t find_prologue(struct bytes function, size_t *push)
{
	*push = function.size > 4 && little32(function.data) == X86_ENDBR64 ? 4 : 0;

	const uint8_t *move =
		memmem(function.data, MIN(function.size, LONGEST_PROLOGUE), MOV_RSP_RBP, MOV_SIZE);

	return move && function.data[*push] == PUSH_RBP ? (size_t)(move - function.data) : 0;
}

/* rbp always leads to some caller further out. It leads to the next one only in a function that has
 * made a frame, so the function's start must be known. */
static enum finding find_frame(struct bytes function, size_t at, bool interrupted,
			       struct frame_rule *rule)
{
	size_t push, move = find_prologue(function, &push);

	if (interrupted && (at <= push || function.data[at] == RET))
		return rule_above(X86_RSP, 8, rule);
	/* If such a leaf has pushed a register, that will not pass for a return address. */
	if (!move)
		return interrupted && !may_move_sp(function) ? rule_above(X86_RSP, 8, rule)
							     : FINDING_NONE;
	if (at <= move)
		return rule_above(X86_RSP, 16, rule);
	if (interrupted && function.data[at] != POP_RBP && function.data[at] != LEAVE &&
	    may_be_in_epilogue(function, at))
		return FINDING_NONE;
	rule_above(X86_RBP, 16, rule);
	rule->registers[X86_RBP] = (struct register_rule){ PLACE_STACK, -16 };
	return FINDING_RULE;
}

enum finding x86_by_frame_pointer(struct code *code, const struct query *query,
				  struct frame_rule *rule)
{
	const struct elf_file *binary = module_binary(code->module);
	struct span span;

	if (!binary || module_frame_rule(code->module, query->vaddr, rule) ||
	    !module_function_span(code->module, query->vaddr, &span))
		return FINDING_NONE;

	const struct bytes function = { elf_bytes_at(binary, span.start, span.end - span.start),
					(size_t)(span.end - span.start) };
	const uint64_t at = query->vaddr - span.start;

	if (!function.data || at >= function.size ||
	    !find_frame(function, (size_t)at, query->interrupted, rule))
		return FINDING_NONE;
	/* Nothing says where it keeps the other registers of its caller. */
	rule->registers[X86_RBX].place = PLACE_LOST;
	for (unsigned number = 12; number <= 15; number++)
		rule->registers[number].place = PLACE_LOST;
	return FINDING_RULE;
}
