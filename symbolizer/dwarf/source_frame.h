/* What DWARF says about one function, or one inlined call, at an address. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* The most frames at one address. */
#define MAX_SOURCE_FRAMES 128

/* A string that is not known is null, and a number that is not known is 0. */
struct source_frame {
	const char *name; /* Mangled, if the language mangles. */
	const char *file;
	const char *declared_in;
	unsigned line, discriminator, declared_at;
	bool may_share; /* Another function may cover the address too. In the outermost frame. */
	uint64_t start; /* The function's address. Only the outermost frame has it. */
	const char *qualified; /* For a C++ name that is not mangled: the name with its scopes. */
	const char *plain; /* For Rust: the last part of the name, with its generic arguments. */
};
