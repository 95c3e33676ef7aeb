/* The flags that say where the board's files are, which every host tool takes. */
#pragma once

#include "cli/flags.h"
#include "sysroot/search.h"

/* Their ids are negative. */
extern const struct flag search_flags[];
extern const size_t search_flag_count;

/* Applies these flags, and the environment variables that do the same. */
void search_set_up(struct search *search, const struct command_line *line, struct notices *notices);

/* False, with a notice, if a file that the user named cannot be read as ELF. */
bool search_check_binary(const char *path, struct notices *notices);
