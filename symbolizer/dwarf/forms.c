#include "dwarf/forms.h"

#include <dwarf.h>

int form_size(struct form_sizes sizes, uint64_t form)
{
	switch (form) {
	case DW_FORM_flag_present:
	case DW_FORM_implicit_const:
		return 0;
	case DW_FORM_data1:
	case DW_FORM_ref1:
	case DW_FORM_flag:
	case DW_FORM_strx1:
	case DW_FORM_addrx1:
		return 1;
	case DW_FORM_data2:
	case DW_FORM_ref2:
	case DW_FORM_strx2:
	case DW_FORM_addrx2:
		return 2;
	case DW_FORM_strx3:
	case DW_FORM_addrx3:
		return 3;
	case DW_FORM_data4:
	case DW_FORM_ref4:
	case DW_FORM_strx4:
	case DW_FORM_addrx4:
		return 4;
	case DW_FORM_data8:
	case DW_FORM_ref8:
	case DW_FORM_ref_sig8:
		return 8;
	case DW_FORM_data16:
		return 16;
	case DW_FORM_addr:
		return (int)sizes.address;
	case DW_FORM_ref_addr:
		return (int)(sizes.version == 2 ? sizes.address : sizes.offset);
	case DW_FORM_strp:
	case DW_FORM_line_strp:
	case DW_FORM_sec_offset:
	case DW_FORM_GNU_ref_alt:
	case DW_FORM_GNU_strp_alt:
		return (int)sizes.offset;
	default:
		return FORM_NOT_FIXED;
	}
}

uint64_t form_read_unfixed(struct cursor *in, unsigned form)
{
	const size_t start = in->offset;

	switch (form) {
	case DW_FORM_udata:
	case DW_FORM_ref_udata:
	case DW_FORM_strx:
	case DW_FORM_addrx:
	case DW_FORM_loclistx:
	case DW_FORM_rnglistx:
		return cursor_uleb(in);
	case DW_FORM_sdata:
		return (uint64_t)cursor_sleb(in);
	case DW_FORM_string:
		cursor_string(in);
		return start;
	case DW_FORM_block:
	case DW_FORM_exprloc:
		cursor_bytes(in, cursor_uleb(in));
		return 0;
	case DW_FORM_block1:
	case DW_FORM_block2:
	case DW_FORM_block4:
		cursor_bytes(in, cursor_unsigned(in, form == DW_FORM_block1   ? 1
						     : form == DW_FORM_block2 ? 2
									      : 4));
		return 0;
	default:
		in->bad = true;
		return 0;
	}
}

struct form_value form_read(struct form_sizes sizes, struct cursor *in, unsigned form)
{
	const int size = form_size(sizes, form);

	if (size > 8)
		cursor_bytes(in, (size_t)size);
	if (size == FORM_NOT_FIXED)
		return (struct form_value){ form_read_unfixed(in, form), form };
	return (struct form_value){ size && size <= 8 ? cursor_unsigned(in, (size_t)size) : 0,
				    form };
}
