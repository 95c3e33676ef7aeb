#include "dwarf/object.h"

#include <dwarf.h>
#include <string.h>

static const char *const needed[] = {
	".debug_info",     ".debug_abbrev",          ".debug_line",         ".debug_line_str",
	".debug_str",      ".debug_str_offsets",     ".debug_addr",         ".debug_ranges",
	".debug_rnglists", ".debug_info.dwo",        ".debug_abbrev.dwo",   ".debug_line.dwo",
	".debug_str.dwo",  ".debug_str_offsets.dwo", ".debug_rnglists.dwo", ".debug_cu_index",
	".debug_tu_index",
};

bool object_needs_decompressing(const struct elf_file *file)
{
	return elf_section_is_compressed(file, elf_section(file, ".debug_info"));
}

bool object_decompress(struct elf_file *file, struct error *err)
{
	const struct section *sections[COUNT_OF(needed)];
	size_t count = 0;
	struct bytes bytes;
	struct error cause;

	for (size_t i = 0; i < COUNT_OF(needed); i++)
		if ((sections[count] = elf_section(file, needed[i])))
			count++;
	elf_decompress_ahead(file, sections, count);
	for (size_t i = 0; i < count; i++)
		if (!elf_section_bytes(file, sections[i], &bytes, &cause))
			return fail(err, "%.40s: %.900s", sections[i]->name, cause.text);
	return true;
}

struct bytes object_section(struct elf_file *file, const char *name)
{
	const struct section *section = elf_section(file, name);
	struct bytes bytes;
	struct error err;

	return section && elf_section_bytes(file, section, &bytes, &err) ? bytes
									 : (struct bytes){ 0 };
}

size_t object_size(struct elf_file *file)
{
	size_t size = 0;

	for (size_t i = 0; i < COUNT_OF(needed); i++)
		size += object_section(file, needed[i]).size;
	return size;
}

/* libdwarf's old and new interfaces differ in their names and in a few types. */
#ifdef DW_LIBDWARF_VERSION_MAJOR
typedef Dwarf_Unsigned section_index;
typedef Dwarf_Small byte_order;
typedef Dwarf_Obj_Access_Section_a section_header;
typedef Dwarf_Obj_Access_Methods_a object_methods;
typedef Dwarf_Obj_Access_Interface_a object_interface;
#define FIELD(name) as_##name
#define METHOD(name) om_##name
#define BYTE_ORDER_OF(big) ((big) ? DW_END_big : DW_END_little)
#else
typedef Dwarf_Half section_index;
typedef Dwarf_Endianness byte_order;
typedef Dwarf_Obj_Access_Section section_header;
typedef Dwarf_Obj_Access_Methods object_methods;
typedef Dwarf_Obj_Access_Interface object_interface;
#define FIELD(name) name
#define METHOD(name) name
#define BYTE_ORDER_OF(big) ((big) ? DW_OBJECT_MSB : DW_OBJECT_LSB)
#endif

/* As in ELF, section 0 is none. */
static struct bytes section_at(void *file, section_index index)
{
	return index && index <= COUNT_OF(needed) ? object_section(file, needed[index - 1])
						  : (struct bytes){ 0 };
}

static int get_section_info(void *file, section_index index, section_header *header,
			    int *error UNUSED)
{
	size_t size = section_at(file, index).size;

	*header = (section_header){ .FIELD(name) = size ? needed[index - 1] : "",
				    .FIELD(type) = size ? SHT_PROGBITS : SHT_NULL,
				    .FIELD(size) = size };
	return DW_DLV_OK;
}

static int load_section(void *file, section_index index, Dwarf_Small **data, int *error UNUSED)
{
	*data = (Dwarf_Small *)section_at(file, index).data;
	return *data ? DW_DLV_OK : DW_DLV_NO_ENTRY;
}

static byte_order get_byte_order(void *file)
{
	return BYTE_ORDER_OF(((const struct elf_file *)file)->big_endian);
}

static Dwarf_Small get_word_size(void *file)
{
	return ((const struct elf_file *)file)->word_size;
}

static Dwarf_Unsigned get_section_count(void *file UNUSED)
{
	return COUNT_OF(needed) + 1;
}

#ifdef DW_LIBDWARF_VERSION_MAJOR
/* libdwarf checks section sizes against this, so it must include the decompressed sizes. */
static Dwarf_Unsigned get_filesize(void *file)
{
	return ((const struct elf_file *)file)->bytes.size + object_size(file);
}
#endif

int object_init(struct elf_file *file, Dwarf_Debug *debug, Dwarf_Error *error)
{
	static const object_methods methods = {
		.METHOD(get_section_info) = get_section_info,
		.METHOD(get_byte_order) = get_byte_order,
		.METHOD(get_length_size) = get_word_size,
		.METHOD(get_pointer_size) = get_word_size,
		.METHOD(get_section_count) = get_section_count,
		.METHOD(load_section) = load_section,
#ifdef DW_LIBDWARF_VERSION_MAJOR
		.om_get_filesize = get_filesize,
#endif
	};
	object_interface *interface = allocate(1, sizeof(*interface));

	*interface = (object_interface){ file, &methods };
	return dwarf_object_init_b(interface, NULL, NULL, DW_GROUPNUMBER_ANY, debug, error);
}
