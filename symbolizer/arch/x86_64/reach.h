/* Tells a label inside a hand-written x86-64 routine from the start of the next routine. */
#pragma once

#include "base/reach.h"
#include "elf/file.h"

/* See `reach` in struct arch. */
enum reach x86_reach(const struct elf_file *file, const struct span *routine, uint64_t vaddr);
