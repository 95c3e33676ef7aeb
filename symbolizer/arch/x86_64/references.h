#pragma once

#include "references/references.h"

/* This processor's list_references. */
void x86_list_references(struct code *code, uint64_t start, struct references *found);
