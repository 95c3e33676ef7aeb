/* How much of its stack each thread has used, for --stack-use, --json and --html. */
#pragma once

#include "report/report.h"

struct stack_row {
	const struct recording *recording;
	const struct thread *thread;
	struct stack_record record;  /* Its `top` is 0 if the file has none. */
	const struct trace *deepest; /* Null if no sample was on this stack. */
	/* From the top of the stack to that sample's sp. With no record, only from its outermost
	 * frame, so that the truth is more. */
	uint64_t depth;
};

typedef VECTOR(struct stack_row) stack_rows;

/* The threads that the filters leave, with the fullest stack first. The caller frees the list. */
stack_rows stack_rows_of(const struct report *report);

/* The bytes that the thread is known to have used, or to have touched the pages of. */
uint64_t stack_row_used(const struct stack_row *row);

/* A sentence from `pool` if the thread is near its limit, or else null. */
const char *stack_row_warning(const struct stack_row *row, struct pool *pool);

/* Prints a comma and the member `stack_use`, if the profile records any stack's size. */
void stack_rows_print_json(FILE *out, const struct report *report, size_t most);
