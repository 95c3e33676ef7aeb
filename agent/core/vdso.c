#include "core/vdso.h"

#include <link.h>
#include <sys/auxv.h>

#include "core/text.h"

void *vdso_find(const char *name)
{
	const uintptr_t base = getauxval(AT_SYSINFO_EHDR);
	const ElfW(Ehdr) *header = (const void *)base;
	const ElfW(Dyn) *entry = NULL;
	uintptr_t bias = 0, symbols = 0, names = 0;

	for (size_t i = base ? header->e_phnum : 0; i--;) {
		const ElfW(Phdr) *segment = (const ElfW(Phdr) *)(base + header->e_phoff) + i;

		if (segment->p_type == PT_LOAD)
			bias = base + segment->p_offset - segment->p_vaddr;
		if (segment->p_type == PT_DYNAMIC)
			entry = (const void *)(base + segment->p_offset);
	}
	for (; entry && entry->d_tag != DT_NULL; entry++) {
		if (entry->d_tag == DT_SYMTAB)
			symbols = bias + entry->d_un.d_ptr;
		if (entry->d_tag == DT_STRTAB)
			names = bias + entry->d_un.d_ptr;
	}
	/* The kernel's linker scripts put the names right after the symbols. */
	for (const ElfW(Sym) *at = (const void *)symbols; at && (uintptr_t)(at + 1) <= names; at++)
		if (at->st_shndx != SHN_UNDEF &&
		    text_equal((const char *)names + at->st_name, name))
			return (void *)(bias + at->st_value);
	return NULL;
}
