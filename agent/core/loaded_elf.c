#include "core/loaded_elf.h"

#include <link.h>

#include "core/processor.h"

#define MAX_SEGMENTS 64
#define MAX_NOTES 16
#define ANY_OFFSET UINTPTR_MAX

static void find_build_id(const struct peek *peek, uintptr_t at, const ElfW(Phdr) * segment,
			  struct loaded_elf *elf)
{
	uintptr_t end = at + segment->p_filesz, pad = segment->p_align == 8 ? 7 : 3;

	for (int count = 0; at < end && count < MAX_NOTES; count++) {
		struct {
			ElfW(Nhdr) head;
			char name[4];
		} note;

		if (!peek_read(peek, at, &note, sizeof(note)))
			return;
		at = (at + sizeof(note.head) + note.head.n_namesz + pad) & ~pad;
		if (note.head.n_type == NT_GNU_BUILD_ID && note.head.n_namesz == 4 &&
		    __builtin_memcmp(note.name, "GNU", 4) == 0 &&
		    note.head.n_descsz <= JOURNAL_MAX_BUILD_ID) {
			elf->build_id = at;
			elf->build_id_size = note.head.n_descsz;
			return;
		}
		at = (at + note.head.n_descsz + pad) & ~pad;
	}
}

static bool read_segment(const struct peek *peek, const struct loaded_elf *elf, unsigned number,
			 ElfW(Phdr) * segment)
{
	return peek_read(peek, elf->program_headers + number * sizeof(*segment), segment,
			 sizeof(*segment));
}

/* Finds the segment that the mapping holds, by its distance from the file's first page. */
static enum loaded_elf_kind find_segment(const struct peek *peek, const struct maps_entry *mapping,
					 unsigned segments, struct loaded_elf *elf)
{
	enum loaded_elf_kind kind = LOADED_ELF_NONE;
	ElfW(Phdr) segment;
	bool first = true;

	for (unsigned i = 0; i < segments && read_segment(peek, elf, i, &segment); i++) {
		if (segment.p_type != PT_LOAD)
			continue;
		if (first)
			elf->vaddr =
				mapping->start - elf->header + segment.p_vaddr - segment.p_offset;
		first = false;

		const uintptr_t offset = elf->vaddr - segment.p_vaddr + segment.p_offset;

		if ((mapping->offset == ANY_OFFSET ? (intptr_t)offset < 0
						   : mapping->offset != offset) ||
		    elf->vaddr >= segment.p_vaddr + segment.p_filesz ||
		    elf->vaddr + (mapping->end - mapping->start) <= segment.p_vaddr)
			continue;
		kind = LOADED_ELF_DATA;
		if (segment.p_flags & PF_X) {
			elf->offset = offset;
			elf->code_offset = segment.p_offset;
			elf->code_size = segment.p_filesz;
			return LOADED_ELF_CODE;
		}
	}
	return kind;
}

enum loaded_elf_kind loaded_elf_read(const struct peek *peek, const struct maps_entry *mapping,
				     struct loaded_elf *elf)
{
	ElfW(Ehdr) header;
	ElfW(Phdr) segment;

	*elf = (struct loaded_elf){ .header = mapping->header };
	if (!mapping->header || !peek_read(peek, mapping->header, &header, sizeof(header)) ||
	    __builtin_memcmp(header.e_ident, ELFMAG, SELFMAG) != 0 ||
	    header.e_phentsize != sizeof(segment) || header.e_phnum > MAX_SEGMENTS)
		return LOADED_ELF_NONE;
	elf->program_headers = mapping->header + header.e_phoff;
	elf->headers_end = (uint32_t)(header.e_phoff + header.e_phnum * sizeof(segment));

	enum loaded_elf_kind kind = find_segment(peek, mapping, header.e_phnum, elf);
	uintptr_t bias = mapping->start - elf->vaddr;

	for (unsigned i = 0; kind == LOADED_ELF_CODE && i < header.e_phnum; i++) {
		if (!read_segment(peek, elf, i, &segment))
			return LOADED_ELF_NONE;
		if (segment.p_type == PT_LOAD)
			elf->last_segment = bias + segment.p_vaddr;
		if (segment.p_type == PT_NOTE && !elf->build_id)
			find_build_id(peek, bias + segment.p_vaddr, &segment, elf);
		if (segment.p_type == MACHINE_UNWIND_SEGMENT) {
			elf->unwind_index = bias + segment.p_vaddr;
			elf->index_size = segment.p_memsz;
		}
	}
	return kind;
}

enum loaded_elf_kind loaded_elf_read_copy(const struct peek *peek, const struct maps_entry *mapping,
					  uintptr_t header, struct loaded_elf *elf)
{
	struct maps_entry copy = *mapping;

	copy.header = header;
	copy.offset = ANY_OFFSET;
	return loaded_elf_read(peek, &copy, elf);
}
