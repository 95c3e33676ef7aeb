/* Usage: compare_x86_rules BINARY
 * Holds the analysis of x86-64 code against the compiler's own .eh_frame. Each line of standard
 * input has an instruction's hexadecimal address and its length. Prints a line for each that is
 * wrong, and then how many are right, wrong and unknown. */
#include <inttypes.h>
#include <stdio.h>

#include "arch/x86_64/analysis.h"
#include "arch/x86_64/decode.h"
#include "arch/x86_64/registers.h"

enum outcome {
	RIGHT,
	WRONG,
	UNKNOWN,
	NO_TRUTH,
};

/* A compiler that goes by rbp puts the CFA 16 bytes above it, and says nothing of rsp. */
static bool agree(const struct frame_rule *truth, const struct frame_rule *found)
{
	const struct register_rule a = truth->registers[X86_RBP], b = found->registers[X86_RBP];

	if (a.place == PLACE_STACK && b.place == PLACE_STACK && a.value != b.value)
		return false;
	return truth->cfa_register != found->cfa_register || truth->cfa_offset == found->cfa_offset;
}

static enum outcome judge(struct code *code, const struct query *query)
{
	struct frame_rule truth, found;

	if (method_cfi(code, query, &truth) != FINDING_RULE || truth.cfa_is_loaded)
		return NO_TRUTH;
	if (!x86_analyse_frame(code, query, &found))
		return UNKNOWN;
	return agree(&truth, &found) ? RIGHT : WRONG;
}

int main(int argc, char **argv)
{
	struct notices notices = { 0 };
	struct search search = { 0 };
	struct error err = { "usage: compare_x86_rules BINARY" };
	struct elf_file *binary = argc == 2 ? elf_file_open(argv[1], &err) : NULL;
	unsigned long counts[NO_TRUTH + 1] = { 0 };
	char line[64], *rest;

	if (!binary) {
		fprintf(stderr, "%s\n", err.text);
		return EXIT_FAILURE;
	}

	struct code code = { .module = module_open((struct module_files){ .binary = binary },
						   &search, &notices) };

	while (fgets(line, sizeof(line), stdin)) {
		const uint64_t vaddr = strtoull(line, &rest, 16), size = strtoull(rest, NULL, 16);
		struct query query = { vaddr, MODE_PLAIN, true, FLAGS_UNKNOWN };
		struct x86_instruction instruction;
		enum outcome outcome = WRONG;

		if (x86_decode(binary, vaddr, &instruction) && instruction.next == vaddr + size) {
			query.interrupted = instruction.flow != X86_CALL;
			query.vaddr += query.interrupted ? 0 : size - 1;
			outcome = instruction.is_padding ? NO_TRUTH : judge(&code, &query);
		}
		if (outcome == WRONG)
			printf("wrong %" PRIx64 "\n", vaddr);
		counts[outcome]++;
	}
	printf("%lu %lu %lu\n", counts[RIGHT], counts[WRONG], counts[UNKNOWN]);
	code_deinit(&code);
	module_close(code.module);
	return EXIT_SUCCESS;
}
