#include "module/demangle.h"

#include <string.h>

#include "base/text.h"
#include "module/name_syntax.h"
#include "module/rust.h"

#if defined(HAVE_IBERTY) && __has_include(<libiberty/demangle.h>)
#include <libiberty/demangle.h>
#elif defined(HAVE_IBERTY)
#include <demangle.h>
#else
#define DMGL_PARAMS 0
#define DMGL_ANSI 0
#define DMGL_VERBOSE 0
#define DMGL_RET_DROP 0
#define DMGL_GNU_V3 0
#define cplus_demangle(name, options) ((void)(options), (char *)NULL)
#endif

bool demangle_available(void)
{
	return DMGL_PARAMS != 0;
}

static struct readable_name plain_name(const char *name)
{
	return (struct readable_name){ .brief = name, .signature = name };
}

static void strip_templates(char *text)
{
	char *copy = string_copy(text), *out = text;
	unsigned depth = 0;

	for (const char *at = copy; *at;) {
		size_t length = name_operator_length(copy, at);

		if (!length && starts_with(at, "[abi:")) {
			at += strcspn(at, "]");
			at += *at != '\0';
		} else if (!length && (*at == '<' || (*at == '>' && depth))) {
			out -= !depth && out > text && out[-1] == ' ';
			depth += *at++ == '<' ? 1 : (unsigned)-1;
		} else {
			for (length = MAX(length, 1); length; length--, at++)
				if (!depth)
					*out++ = *at;
		}
	}
	*out = '\0';
	free(copy);
}

/* Left to guess the language, libiberty would parse each C++ name as Rust first. */
static char *run_demangler(const char *name, int options)
{
	return cplus_demangle(name, options | (rust_symbol_length(name) ? 0 : DMGL_GNU_V3));
}

static const char *convert(const char *name, int options, bool keep_templates, struct pool *pool)
{
	char *text = run_demangler(name, options);

	if (!text)
		return name;
	if (!keep_templates)
		strip_templates(text);

	const char *kept = pool_intern(pool, text);

	free(text);
	return kept;
}

bool demangle_applies(const char *name)
{
	return starts_with(name, "_Z") || starts_with(name, "_R");
}

char *demangle_in_full(const char *name)
{
	if (!demangle_applies(name))
		return NULL;

	const size_t length = rust_symbol_length(name);
	char *symbol = length ? string_format("%.*s", (int)length, name) : NULL;
	char *text = run_demangler(symbol ? symbol : name, DMGL_ANSI | DMGL_PARAMS);

	free(symbol);
	return text;
}

/* The index at which the parameter list opens, or the length of the text if it has none. */
static size_t parameters_start(const char *text)
{
	const char *close = strrchr(text, ')');
	unsigned depth = 0;

	for (const char *at = close; at && at > text && !strstr(close, "::"); at--) {
		depth += *at == ')' ? 1 : *at == '(' ? (unsigned)-1 : 0;
		if (!depth)
			return (size_t)(at - text);
	}
	return strlen(text);
}

/* A return type ends at the last space that is outside brackets and before any `operator`. */
static size_t return_type_length(const char *text, size_t end)
{
	size_t length = 0;
	unsigned depth = 0;

	for (size_t i = 0; i < end && (depth || !starts_with(text + i, "operator")); i++) {
		if (strchr("<({[", text[i]))
			depth++;
		else if (strchr(">)}]", text[i]) && depth)
			depth--;
		else if (text[i] == ' ' && !depth && !starts_with(text + i, " const::"))
			length = i + 1;
	}
	/* Only templates have their return type in their name. */
	return end && text[end - 1] == '>' ? length : 0;
}

struct readable_name demangle_text(const char *name, bool keep_templates, struct pool *pool)
{
	if (rust_is_readable_name(name))
		return plain_name(pool_intern(pool, name));

	char *text = string_copy(name), *address = strrchr(text, '<');
	size_t digits = address ? strspn(address + 1, "0123456789abcdef") : 0;

	/* Perl pprof adds <ADDRESS> and keeps symbol versions. */
	if (digits >= 8 && strcmp(address + 1 + digits, ">") == 0)
		*address = '\0';
	if (*text)
		text[1 + strcspn(text + 1, "@")] = '\0';

	char *plain = text + return_type_length(text, parameters_start(text));

	if (!keep_templates)
		strip_templates(plain);

	struct readable_name readable = { pool_intern_bytes(pool, plain, parameters_start(plain)),
					  pool_intern(pool, plain), false, NULL };

	free(text);
	return readable;
}

struct readable_name demangle_qualified(const char *name, bool keep_templates, struct pool *pool)
{
	char *text = string_copy(name);

	if (!keep_templates)
		strip_templates(text);
	name = pool_intern(pool, text);
	free(text);
	return plain_name(name);
}

/* Drops the suffixes that the compiler adds. The number from link-time optimization stays in the
 * signature, as it tells static functions of one name apart. */
static struct readable_name strip_suffixes(const char *name, struct pool *pool)
{
	static const char *const copies[] = { ".isra.", ".constprop.", ".part.", ".cold",
					      ".localalias" };
	const char *dot = strchr(name + 1, '.'), *end = dot;

	if (dot && (starts_with(dot, ".lto_priv.") || starts_with(dot, ".llvm."))) {
		end = strchr(dot + 1, '.') + 1;
		end += strcspn(end, ".");
	}
	for (size_t i = 0; dot && i < COUNT_OF(copies); i++)
		if (end != dot || starts_with(dot, copies[i]))
			return (struct readable_name){
				pool_intern_bytes(pool, name, (size_t)(dot - name)),
				pool_intern_bytes(pool, name, (size_t)(end - name)), false, NULL
			};
	return plain_name(name);
}

/* Clones of a function, such as .isra.0 and .cold, count as that function. */
static struct readable_name unmangled_name(const char *name, struct pool *pool)
{
	name = pool_intern_bytes(pool, name, MAX(strcspn(name, "@"), 1));
	return *name ? strip_suffixes(name, pool) : plain_name(name);
}

const char *demangle_bare(const char *name, struct pool *pool)
{
	const size_t rust_length = rust_symbol_length(name);

	if (rust_length)
		return pool_intern_bytes(pool, name, rust_length);
	if (demangle_applies(name))
		return pool_intern_bytes(pool, name, strcspn(name, ".@"));
	return unmangled_name(name, pool).brief;
}

/* Angle brackets are a part of the path in Rust, so nothing is stripped. */
static struct readable_name demangle_rust(const char *symbol, struct pool *pool)
{
	const char *whole = convert(symbol, DMGL_ANSI | DMGL_PARAMS, true, pool);

	return (struct readable_name){ whole, whole, true,
				       convert(symbol, DMGL_ANSI | DMGL_PARAMS | DMGL_VERBOSE, true,
					       pool) };
}

struct readable_name demangle_parts(const char *name, unsigned parts, struct pool *pool)
{
	if (!demangle_applies(name))
		return unmangled_name(name, pool);
	name = demangle_bare(name, pool);
	if (rust_symbol_length(name))
		return demangle_rust(name, pool);

	struct readable_name readable = { .mangled = true };

	if (parts & NAME_BRIEF)
		readable.brief = convert(name, DMGL_ANSI, parts & NAME_TEMPLATES, pool);
	if (parts & NAME_SIGNATURE)
		readable.signature = convert(name, DMGL_ANSI | DMGL_PARAMS | DMGL_RET_DROP,
					     parts & NAME_TEMPLATES, pool);
	return readable;
}

struct readable_name demangle(const char *name, bool keep_templates, struct pool *pool)
{
	return demangle_parts(
		name, NAME_BRIEF | NAME_SIGNATURE | (keep_templates ? NAME_TEMPLATES : 0), pool);
}
