#include "dwarf/cfi.h"

#include <dwarf.h>
#include <string.h>

#include "dwarf/cfi_entry.h"

#define LONG_LENGTH 0xffffffffu

struct table {
	struct bytes bytes;
	uint64_t vaddr;
	bool is_eh;
};

struct indexed {
	uint64_t start, end;
	const struct table *table;
	size_t offset;
};

struct cfi {
	const struct elf_file *file;
	struct table debug, eh;
	VECTOR(struct indexed) index;
};

/* Reads an encoded pointer. The cursor's offsets are those of the table. */
static uint64_t read_pointer(const struct cfi *cfi, const struct table *table, struct cursor *in,
			     uint64_t encoding)
{
	uint64_t base = (encoding & 0x70) == DW_EH_PE_pcrel ? table->vaddr + in->offset : 0;
	size_t size = encoding & 7 ? (size_t)1 << ((encoding & 7) - 1) : cfi->file->word_size;
	uint64_t value;

	if (size > 8)
		value = cursor_bytes(in, UINT64_MAX).size;
	else if (size == 1)
		value = encoding & 8 ? (uint64_t)cursor_sleb(in) : cursor_uleb(in);
	else
		value = encoding & 8 ? (uint64_t)cursor_signed(in, size)
				     : cursor_unsigned(in, size);
	return cfi->file->word_size == 4 ? (uint32_t)(base + value) : base + value;
}

/*
 * Limits `in` to the record at `offset`, and moves it past the id. Returns false at the table's
 * end. `*common` gets the offset of its common entry (CIE), or UINT64_MAX if it is a CIE itself.
 */
static bool open_record(const struct cfi *cfi, const struct table *table, uint64_t offset,
			struct cursor *in, uint64_t *common)
{
	*in = (struct cursor){ table->bytes, 0, cfi->file->big_endian, false };
	cursor_bytes(in, offset);

	uint64_t length = cursor_unsigned(in, 4);
	size_t id_size = length == LONG_LENGTH && !table->is_eh ? 8 : 4;

	if (length == LONG_LENGTH)
		length = cursor_unsigned(in, 8);
	if (in->bad || length > cursor_remaining(in) || (!length && table->is_eh))
		return false;
	in->bytes.size = in->offset + (size_t)length;

	size_t id_offset = in->offset;
	uint64_t id = cursor_unsigned(in, id_size);

	if (table->is_eh)
		*common = id ? id_offset - id : UINT64_MAX;
	else
		*common = id == LONG_LENGTH || in->bad ? UINT64_MAX : id;
	return true;
}

static bool read_common(const struct cfi *cfi, const struct table *table, uint64_t offset,
			struct cfi_entry *entry, uint64_t *encoding, bool *augmented)
{
	struct cursor in;
	uint64_t common;

	if (!open_record(cfi, table, offset, &in, &common) || common != UINT64_MAX)
		return false;

	uint64_t version = cursor_unsigned(&in, 1);
	const char *letters = cursor_string(&in);

	if (version >= 4)
		cursor_bytes(&in, 2);
	entry->code_unit = cursor_uleb(&in);
	entry->data_unit = cursor_sleb(&in);
	entry->return_register =
		(uint32_t)(version == 1 ? cursor_unsigned(&in, 1) : cursor_uleb(&in));
	*encoding = DW_EH_PE_absptr;
	*augmented = *letters == 'z';

	uint64_t data_size = *augmented ? cursor_uleb(&in) : 0;
	struct cursor data = in;

	cursor_bytes(&in, data_size);
	for (const char *letter = letters; *augmented && *letter; letter++) {
		if (*letter == 'R')
			*encoding = cursor_unsigned(&data, 1);
		else if (*letter == 'L')
			cursor_bytes(&data, 1);
		else if (*letter == 'P')
			read_pointer(cfi, table, &data, cursor_unsigned(&data, 1));
	}
	entry->initial = in;
	return !in.bad && (*augmented || strspn(letters, "SB") == strlen(letters)) &&
	       entry->return_register < RULE_REGISTERS;
}

static bool read_entry(const struct cfi *cfi, const struct table *table, struct cursor in,
		       uint64_t common, struct cfi_entry *entry)
{
	uint64_t encoding;
	bool augmented;

	if (!read_common(cfi, table, common, entry, &encoding, &augmented))
		return false;
	entry->start = code_address(cfi->file->arch, read_pointer(cfi, table, &in, encoding));
	entry->end = entry->start + read_pointer(cfi, table, &in, encoding & 0x0f);
	if (augmented)
		cursor_bytes(&in, cursor_uleb(&in));
	entry->program = in;
	entry->pc_register = cfi->file->arch->pc;
	return !in.bad;
}

static void index_table(struct cfi *cfi, const struct table *table)
{
	struct cfi_entry entry;
	struct cursor in;
	uint64_t common;

	for (size_t offset = 0; open_record(cfi, table, offset, &in, &common);
	     offset = in.bytes.size)
		/* The linker moves the entries of discarded functions to 0, outside the code. */
		if (common != UINT64_MAX && read_entry(cfi, table, in, common, &entry) &&
		    entry.end > entry.start && elf_code_span(cfi->file, entry.start))
			*PUSH(cfi->index) =
				(struct indexed){ entry.start, entry.end, table, offset };
}

static void load_table(struct elf_file *file, const char *name, struct table *table,
		       struct notices *notices)
{
	const struct section *section = elf_section(file, name);
	struct error err;

	if (!section)
		return;
	table->vaddr = section->vaddr;
	if (!elf_section_bytes(file, section, &table->bytes, &err))
		notice(notices, "%s: cannot read %s: %s", file->path, name, err.text);
}

/* With no section headers, .eh_frame is found through .eh_frame_hdr, as at run time. */
static void find_eh_frame(struct cfi *cfi)
{
	const struct segment *segment = elf_segment(cfi->file, PT_GNU_EH_FRAME);

	if (!segment)
		return;

	struct cursor in = elf_cursor_at(cfi->file, segment->vaddr);
	struct table header = { .vaddr = segment->vaddr };
	struct bytes start = cursor_bytes(&in, 4);

	if (!start.size)
		return;
	cfi->eh.vaddr = read_pointer(cfi, &header, &in, start.data[1]);
	cfi->eh.bytes = elf_cursor_at(cfi->file, cfi->eh.vaddr).bytes;
}

struct cfi *cfi_open(struct elf_file *file, struct notices *notices)
{
	struct cfi *cfi = allocate(1, sizeof(*cfi));

	cfi->file = file;
	cfi->eh.is_eh = true;
	load_table(file, ".debug_frame", &cfi->debug, notices);
	load_table(file, ".eh_frame", &cfi->eh, notices);
	if (!cfi->eh.bytes.size)
		find_eh_frame(cfi);
	index_table(cfi, &cfi->debug);
	index_table(cfi, &cfi->eh);
	SORT_BY_KEY(cfi->index);
	if (cfi->index.count)
		return cfi;
	cfi_close(cfi);
	return NULL;
}

void cfi_close(struct cfi *cfi)
{
	if (cfi)
		RELEASE(cfi->index);
	free(cfi);
}

bool cfi_has_debug_frame(const struct cfi *cfi)
{
	return cfi && cfi->debug.bytes.size;
}

static const struct indexed *find(const struct cfi *cfi, uint64_t vaddr)
{
	size_t rank = cfi ? RANK(cfi->index, vaddr) : 0;

	return rank && vaddr < cfi->index.at[rank - 1].end ? &cfi->index.at[rank - 1] : NULL;
}

bool cfi_function(const struct cfi *cfi, uint64_t vaddr, struct span *span)
{
	const struct indexed *found = find(cfi, vaddr);

	if (found)
		*span = (struct span){ found->start, found->end };
	return found;
}

bool cfi_rule(const struct cfi *cfi, uint64_t vaddr, struct frame_rule *rule)
{
	const struct indexed *found = find(cfi, vaddr);
	struct cfi_entry entry;
	struct cursor in;
	uint64_t common;

	return found && open_record(cfi, found->table, found->offset, &in, &common) &&
	       read_entry(cfi, found->table, in, common, &entry) &&
	       cfi_entry_run(&entry, vaddr, rule);
}
