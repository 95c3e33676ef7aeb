/* The part of the HTML report's data that is about processes and the kernel. */
#pragma once

#include "report/tree.h"

/* Prints members of the top object. `indexes` gets each of the profile's processes' number. */
void html_print_board(FILE *out, const struct view *view, uint32_t *indexes);

/* Prints members of a function's object, each with a comma after it. */
void html_print_place(FILE *out, const struct tree *tree, const struct row *row);
