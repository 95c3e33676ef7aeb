/* C++ and Rust names as people read them. Results live in `pool`. */
#pragma once

#include <stdbool.h>

#include "base/pool.h"

struct readable_name {
	const char *brief;     /* In C++, with no parameters, template arguments or return type. */
	const char *signature; /* The same with its parameters, which tells overloads apart. */
	bool mangled;
	/* A Rust name with its hashes, which tell instances apart but change from build to build.
	 */
	const char *instance;
};

/* `name` may end in a symbol version, which is dropped. */
struct readable_name demangle(const char *name, bool keep_templates, struct pool *pool);

enum name_part {
	NAME_BRIEF = 1 << 0,
	NAME_SIGNATURE = 1 << 1,
	NAME_TEMPLATES = 1 << 2,
};

/* The same, but a member that `parts` leaves out may be null. Each costs a run of the demangler. */
struct readable_name demangle_parts(const char *name, unsigned parts, struct pool *pool);

/* The same for a name that another tool has demangled in full. */
struct readable_name demangle_text(const char *name, bool keep_templates, struct pool *pool);

/* The same for a C++ name with no parameters. */
struct readable_name demangle_qualified(const char *name, bool keep_templates, struct pool *pool);

/* The symbol with no version, and with no suffix such as .cold or .llvm.123. */
const char *demangle_bare(const char *name, struct pool *pool);

/* As c++filt prints it. The caller frees it. Null if it is not mangled. */
char *demangle_in_full(const char *name);

bool demangle_applies(const char *name);

/* False if crossprof was built without libiberty, so that names stay mangled. */
bool demangle_available(void);
