/* How DWARF stores the values of attributes, for the quick passes. For this directory alone. */
#pragma once

#include "base/cursor.h"

#define FORM_NOT_FIXED (-1)

/* What the sizes of a unit's values depend on. */
struct form_sizes {
	unsigned version, offset, address;
};

/* A value as it is stored. For DW_FORM_string, that is the string's offset. */
struct form_value {
	uint64_t number;
	unsigned form; /* 0 if the attribute is absent. */
};

/* In bytes. It is FORM_NOT_FIXED for an unknown form too. */
int form_size(struct form_sizes sizes, uint64_t form);

/* These set `in->bad` if the form is unknown. */
uint64_t form_read_unfixed(struct cursor *in, unsigned form);
struct form_value form_read(struct form_sizes sizes, struct cursor *in, unsigned form);
