#include "heap/imports.h"

#include <link.h>
#include <sys/auxv.h>
#include <sys/mman.h>

#include "core/sys.h"
#include "core/text.h"

#ifndef __LP64__
typedef Elf32_Rel relocation;
#define SYMBOL_OF ELF32_R_SYM
#else
typedef Elf64_Rela relocation;
#define SYMBOL_OF ELF64_R_SYM
#endif

static void read_dynamic(struct imports *imports, const ElfW(Dyn) * entry)
{
	for (; entry->d_tag != DT_NULL; entry++) {
		uintptr_t value = entry->d_un.d_ptr;
		/* glibc has added the bias already, and musl has not. */
		uintptr_t address = value < imports->bias ? value + imports->bias : value;

		if (entry->d_tag == DT_JMPREL)
			imports->relocations = address;
		else if (entry->d_tag == DT_PLTRELSZ)
			imports->relocations_size = value;
		else if (entry->d_tag == DT_SYMTAB)
			imports->symbols = address;
		else if (entry->d_tag == DT_STRTAB)
			imports->names = address;
		else if (entry->d_tag == DT_PLTREL &&
			 (value == DT_REL) != (sizeof(relocation) == sizeof(ElfW(Rel))))
			imports->code = 0;
	}
}

struct search {
	struct imports *imports;
	uintptr_t code;
	bool (*test)(
		const struct imports *imports); /* Null to find the library that holds `code`. */
};

static int take_library(struct dl_phdr_info *library, size_t size, void *arg)
{
	const ElfW(Phdr) *segments = library->dlpi_phdr, *end = segments + library->dlpi_phnum;
	const uintptr_t page = getauxval(AT_PAGESZ);
	const struct search *search = arg;
	struct imports *imports = search->imports;
	bool holds = false;

	(void)size;
	*imports = (struct imports){ .code = search->code, .bias = library->dlpi_addr };
	for (const ElfW(Phdr) *at = segments; at < end; at++)
		holds |= at->p_type == PT_LOAD &&
			 imports->code - imports->bias - at->p_vaddr < at->p_memsz;
	if (holds != !search->test || (uintptr_t)segments == getauxval(AT_PHDR))
		return 0;
	for (const ElfW(Phdr) *at = segments; at < end; at++) {
		uintptr_t start = imports->bias + at->p_vaddr;

		if (at->p_type == PT_DYNAMIC)
			read_dynamic(imports, (const void *)start);
		if (at->p_type == PT_GNU_RELRO) {
			imports->protected_start = start & -page;
			imports->protected_end = (start + at->p_memsz) & -page;
		}
	}
	return imports->code && imports->relocations && (!search->test || search->test(imports));
}

bool imports_open(struct imports *imports, uintptr_t code)
{
	return dl_iterate_phdr(take_library, &(struct search){ imports, code, NULL });
}

bool imports_any_other(uintptr_t code, bool (*test)(const struct imports *imports))
{
	struct imports imports;

	return dl_iterate_phdr(take_library, &(struct search){ &imports, code, test });
}

void **imports_find(const struct imports *imports, const char *name)
{
	const relocation *all = (const void *)imports->relocations;
	const ElfW(Sym) *symbols = (const void *)imports->symbols;

	for (size_t i = 0; i < imports->relocations_size / sizeof(*all); i++)
		if (text_equal((const char *)imports->names +
				       symbols[SYMBOL_OF(all[i].r_info)].st_name,
			       name))
			return (void **)(imports->bias + all[i].r_offset);
	return NULL;
}

void *imports_definition(uintptr_t code, const char *name)
{
	struct imports imports;

	if (!imports_open(&imports, code))
		return NULL;
	/* Its names follow its symbols. */
	for (const ElfW(Sym) *at = (const void *)imports.symbols;
	     (uintptr_t)(at + 1) <= imports.names; at++)
		if (at->st_shndx && text_equal((const char *)imports.names + at->st_name, name))
			return (void *)(imports.bias + at->st_value);
	return NULL;
}

bool imports_replace(const struct imports *imports, void **slot, void *function)
{
	const uintptr_t start = imports->protected_start, size = imports->protected_end - start;
	const bool is_protected = (uintptr_t)slot - start < size;

	if (is_protected && sys(mprotect, start, size, PROT_READ | PROT_WRITE))
		return false;
	*slot = function;
	if (is_protected)
		sys(mprotect, start, size, PROT_READ);
	return true;
}
