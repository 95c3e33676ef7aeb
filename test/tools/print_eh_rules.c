/* Usage: print_eh_rules BINARY INDEX START END
 * Prints what the x86-64 agent's reader of .eh_frame finds at each hexadecimal address on standard
 * input, in readelf's notation. The three numbers are those of struct eh_tables. */
#include <stdio.h>

#include "core/eh_frame.h"
#include "elf/file.h"

/* What lies outside the file's segments reads as zeros, like the rest of a loaded page. */
static bool read_file(const void *file, uintptr_t address, void *out, size_t size)
{
	for (size_t i = 0; i < size; i++) {
		const uint8_t *byte = elf_bytes_at(file, address + i, 1);

		((uint8_t *)out)[i] = byte ? *byte : 0;
	}
	return true;
}

static void print_place(int32_t place)
{
	if (eh_is_slot(place))
		printf(" c%d", place);
	else
		fputs(place == EH_ELSEWHERE ? " other" : " u", stdout);
}

int main(int argc, char **argv)
{
	struct error err = { "usage: print_eh_rules BINARY INDEX START END" };
	struct elf_file *file = argc == 5 ? elf_file_open(argv[1], &err) : NULL;
	char line[32];

	if (!file) {
		fprintf(stderr, "%s\n", err.text);
		return EXIT_FAILURE;
	}

	const struct eh_tables tables = { read_file, file, strtoul(argv[2], NULL, 16),
					  strtoul(argv[3], NULL, 16), strtoul(argv[4], NULL, 16) };

	for (struct eh_rule rule; fgets(line, sizeof(line), stdin); putchar('\n')) {
		if (!eh_frame_find(&tables, strtoul(line, NULL, 16), &rule)) {
			fputs("none", stdout);
			continue;
		}
		if (rule.base == EH_OTHER_BASE)
			fputs("other", stdout);
		else
			printf("%s%+d", rule.base == EH_SP ? "rsp" : "rbp", rule.caller_sp);
		print_place(rule.fp);
		print_place(rule.lr);
	}
	elf_file_close(file);
	return EXIT_SUCCESS;
}
