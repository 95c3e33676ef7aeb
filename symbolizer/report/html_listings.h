/* The source text in the HTML report's data. */
#pragma once

#include "report/report.h"

/* The number that the page knows a file by, counted from 1. `files` holds those given so far. */
uint64_t html_file_number(struct map *files, const char *file);

/* Prints the member `listings`, after a comma. */
void html_print_listings(FILE *out, const struct report *report, struct map *files);
