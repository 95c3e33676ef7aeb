/* Prints one trace, as text or as JSON. */
#pragma once

#include "report/report.h"

#define TRACE_BYTES_WIDTH 9

/* Prints each line, and then [incomplete] with its reason if the trace is not whole. */
void trace_print(FILE *out, const struct report *report, const struct trace *trace,
		 bool with_bytes);

/* The same as the members `whole`, `reason` and `frames`, each after a comma. */
void trace_print_json(FILE *out, const struct report *report, const struct trace *trace);

/* The same two for a stack that has no trace, without its kernel frames and addresses. */
void user_stack_print(FILE *out, const struct report *report, uint32_t stack);
void user_stack_print_json(FILE *out, const struct report *report, uint32_t stack);

/* With all the digits of that process's addresses. JSON has this too, as its numbers are short. */
const char *trace_address(const struct recording *recording, uint64_t address, struct pool *pool);
