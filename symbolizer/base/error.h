/* Failures and remarks, collected as text for main to print. */
#pragma once

#include <stdbool.h>

#include "base/memory.h"

struct error {
	char text[1024];
};

/* Sets the message and returns false, so that a caller can `return fail(...)`. */
bool fail(struct error *err, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* Lines for standard error, in order. A zeroed one is empty. */
struct notices {
	VECTOR(char *) lines;
	size_t damages; /* How often notice_damage() was called. */
};

/* A line that is already there is not added again. */
void notice(struct notices *notices, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* The same, for a line which says that a part of an input is missing or unreadable. */
#define notice_damage(notices, ...) ((notices)->damages++, notice(notices, __VA_ARGS__))

void notices_drop(struct notices *notices);

/* Prints each line with `program` as its prefix, and empties the list. */
void notices_flush(struct notices *notices, const char *program);
