/* What differs between processors. Each directory in arch/ fills in one struct arch, and the rest
 * of the host knows a processor only through that. */
#pragma once

#include "base/memory.h"
#include "base/reach.h"
#include "shared/instructions.h"

struct code;
struct elf_file;
struct frame_rule;
struct instruction_set;
struct query;
struct references;
struct span;

/* Whether an address is Thumb code. All other processors' code is plain. */
enum mode {
	MODE_PLAIN,
	MODE_THUMB,
	MODE_UNKNOWN,
};

enum finding {
	FINDING_NONE,
	FINDING_RULE,
	FINDING_OUTERMOST, /* This is where the thread began. */
};

/* A way of finding a frame's rule. */
typedef enum finding unwind_method(struct code *code, const struct query *query,
				   struct frame_rule *rule);

enum method {
	METHOD_CFI,
	METHOD_EXIDX,
	METHOD_ANALYSIS,
	METHOD_KNOWN_CODE,
	METHOD_FRAME_POINTER,
	METHOD_GO,
	METHODS,
};

#define ARCH_METHODS 5
#define REGISTER_RANGE(first, last) ((2u << (last)) - (1u << (first)))

struct listed_method {
	enum method method;
	unwind_method *ask;
};

/* The two instructions that end a signal handler. */
struct sigreturn {
	uint8_t size, first_size;
	char code[10];
	uint16_t registers_at; /* From sp to the interrupted registers, in the kernel's frame. */
};

/* What analysis knows of one instruction. */
struct analysed {
	uint64_t function, limit; /* Where its function starts, and where the next one does. */
	bool thumb;
	/* The frame there depends on the condition flags, and each of `flags` gives one of the two.
	 */
	bool needs_flags;
	uint8_t flags[2];
};

/* A system call whose instruction lies just before an address. */
struct passed_call {
	uint8_t size;     /* Of that instruction, or 0 if there is no such call. */
	uint8_t distance; /* From its end to the address. */
	bool is_clone, is_clone3, is_exit;
};

/* A jump by which control can leave a function, other than a return. */
struct code_exit {
	uint64_t target; /* With its Thumb bit. 0 if the jump may lead anywhere. */
	uint64_t after;  /* The address after the jump, with its Thumb bit. */
};

typedef VECTOR(struct code_exit) exit_list;

/* Any function may be null, and any list may be empty. Registers are given by their DWARF
 * numbers. */
struct arch {
	const char *name;
	uint16_t machine; /* e_machine */
	uint8_t word_size;
	uint8_t thumb_bit; /* The bit of a code address that marks Thumb code, or 0. */
	uint8_t data_unit; /* The size of a data item in a disassembly. */
	uint8_t direct_call_size;
	uint32_t ifunc_relocation; /* The type of R_*_IRELATIVE. */
	/* Parts of library paths that give the processor away. The list ends with a null. */
	const char *const *map_signs;

	/* The length of the PLT stub that starts at `start`, or 0. Stores the address of the word
	 * that it jumps through. */
	uint64_t (*plt_stub)(const struct elf_file *file, uint64_t start, uint64_t *slot);
	/* `code` holds CALL_WINDOW bytes. Both addresses have their Thumb bits. */
	enum call_kind (*call_before)(const uint8_t *code, uint64_t return_address,
				      uint64_t *target);

	/* Stores the register through which the indirect call before `vaddr` goes. Returns false if
	 * it does not go through one. It is set if there is a link register. */
	bool (*call_register)(const struct elf_file *file, uint64_t vaddr, enum mode mode,
			      unsigned *number);

	/* Looks back over a few instructions. The module must have a binary. */
	struct passed_call (*passed_call)(struct code *code, uint64_t vaddr, enum mode mode);
	/* The size of the instruction before `vaddr`, if it moves sp and the kernel can be entered
	 * with the pc past it before it has run. Otherwise 0. */
	uint8_t (*pending_instruction)(const struct elf_file *file, uint64_t vaddr, enum mode mode);
	/* The registers that hold a system call's result, and the new stack that clone is given. */
	uint8_t call_result, clone_stack;

	uint8_t sp, pc;
	uint8_t link;       /* 0 if a call leaves its return address on the stack. */
	uint32_t preserved; /* A bit for each register that a call leaves alone. */
	const struct sigreturn *sigreturns; /* Ends with an entry of size 0. */
	/* The registers in a signal frame, in their order there. The pc follows them. */
	const uint8_t *signal_registers;
	uint8_t signal_register_count;
	/* The most trusted method comes first. With no methods, snapshots cannot be unwound. */
	struct listed_method when_interrupted[ARCH_METHODS], at_calls[ARCH_METHODS];
	/* The rule at `pc` in the kernel's page of helpers, which has no file. */
	bool (*vectors_rule)(uint64_t pc, struct frame_rule *rule);

	/* These analyse code that no symbol or table describes. They own `code->analysis`. */
	bool (*analyse)(struct code *code, uint64_t vaddr, enum mode mode, struct analysed *found);
	void (*end_analysis)(struct code *code);
	/* For a processor with no `analyse`: how the code at the start of `routine` gets to `vaddr`
	 * without leaving that span. */
	enum reach (*reach)(const struct elf_file *file, const struct span *routine,
			    uint64_t vaddr);
	/* Adds the exits of the function at `target`. Returns false if they are not all known. */
	bool (*add_exits)(struct code *code, uint64_t target, exit_list *exits);
	/* For the engine in analysis/, which then provides `analyse` and `add_exits`. It may be
	 * null. */
	const struct instruction_set *instruction_set;

	/* Adds what the function at `start` refers to. The module must have a binary. */
	void (*list_references)(struct code *code, uint64_t start, struct references *found);
};

/* Never returns null. An unknown machine gets an arch with no functions. */
const struct arch *arch_of(unsigned machine);

/* The ELF machine that this path in a memory map gives away, or 0. */
uint16_t arch_machine_by_path(const char *path);

/* An address without the bit that marks Thumb code. */
static inline uint64_t code_address(const struct arch *arch, uint64_t address)
{
	return address & ~(uint64_t)arch->thumb_bit;
}

static inline enum mode mode_of(const struct arch *arch, uint64_t address)
{
	return address & arch->thumb_bit ? MODE_THUMB : MODE_PLAIN;
}
