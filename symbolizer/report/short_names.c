#include "report/short_names.h"

#include <ctype.h>
#include <string.h>

#include "base/text.h"
#include "module/name_syntax.h"
#include "report/fit.h"

/* A shorter name, such as `run`, says little without its class. */
#define TELLING_LENGTH 10
/* No picture has room for more, so the rest of a form would only make its file larger. */
#define LONGEST_FORM 600

struct forms {
	struct pool *pool;
	string_list list;
	const char *last;
};

static void add_form(struct forms *forms, const char *form)
{
	form = fit_text(forms->pool, form, LONGEST_FORM);
	if (*form && strlen(form) < strlen(forms->last))
		forms->last = *PUSH(forms->list) = form;
}

/* Whether a part of a path is a lambda or a closure of the function before it. */
static bool is_closure(const char *part)
{
	const size_t word = starts_with(part, "func") ? 4 : starts_with(part, "gowrap") ? 6 : 0;

	return *part == '{' || *part == '$' || starts_with(part, "<lambda") ||
	       isdigit((unsigned char)part[word]);
}

/* Whether it says nothing without what comes before it. Rust has arguments and hashes as parts. */
static bool is_nameless(const char *part)
{
	return is_closure(part) || starts_with(part, "operator()") || *part == '<' ||
	       (*part == 'h' && strspn(part + 1, "0123456789abcdef") == 16);
}

/* The index of the part at which the function's own name begins. */
static size_t own_part(string_list parts)
{
	size_t own = parts.count - 1;

	while (own && is_nameless(parts.at[own]))
		own--;
	return own;
}

/* A name does not say whether its scope is a class, but some are namespaces by convention. */
static bool is_telling_scope(struct pool *pool, const char *scope, const char *name)
{
	static const char *const usual[] = { "std",     "internal", "detail",
					     "details", "__detail", "impl" };

	for (size_t i = 0; i < COUNT_OF(usual); i++)
		if (strcmp(scope, usual[i]) == 0)
			return false;
	/* A constructor has the name of its class already. */
	return name_without_arguments(pool, scope) !=
	       name_without_arguments(pool, name + (*name == '~'));
}

static const char *join(struct pool *pool, string_list parts, size_t first, const char *separator)
{
	struct memory_stream text;

	memory_stream_open(&text);
	for (size_t i = first; i < parts.count; i++)
		fprintf(text.file, "%s%s", i > first ? separator : "", parts.at[i]);

	const char *joined = pool_intern(pool, (const char *)memory_stream_end(&text).data);

	free(text.text);
	return joined;
}

/* `before` and `after` are the rest of the label. */
static void shorten_path(struct forms *forms, string_list parts, const char *separator,
			 const char *before, const char *after)
{
	struct pool *pool = forms->pool;
	const size_t own = own_part(parts);
	const bool has_scope = own && own + 1 == parts.count &&
			       is_telling_scope(pool, parts.at[own - 1], parts.at[own]);
	const char *bare = name_without_arguments(pool, parts.at[own]);
	const bool is_vague =
		has_scope && (strlen(bare) < TELLING_LENGTH || starts_with(bare, "operator"));
	const char *scoped = join(pool, parts, own - has_scope, separator);

	add_form(forms, pool_format(pool, "%s%s%s", before, scoped, after));
	add_form(forms, scoped);
	if (!is_vague)
		add_form(forms, join(pool, parts, own, separator));
	EACH (part, parts)
		*part = name_without_arguments(pool, *part);
	while (parts.count > own + 1 && !*parts.at[parts.count - 1])
		parts.count--;
	add_form(forms, join(pool, parts, own - has_scope, separator));
	if (is_vague)
		*PUSH(forms->list) =
			pool_format(pool, "%s\t%s%s", parts.at[own - 1], separator, bare);
	/* A lambda must not pass for the function that it is in. */
	for (size_t i = own + 1; i < parts.count; i++)
		if (is_closure(parts.at[i]))
			return;
	add_form(forms, bare);
}

/* Go's names have dots, but so have those of a compiler's copies, such as parse.isra.0. */
static bool is_dotted_path(const char *name)
{
	static const char *const suffixes[] = { "isra", "constprop", "part",      "cold",
						"llvm", "lto_priv",  "localalias" };
	const char *dot = strchr(path_name(name), '.');

	if (!dot || dot == name || isdigit((unsigned char)dot[1]) || strpbrk(name, " :+@"))
		return false;
	for (size_t i = 0; i < COUNT_OF(suffixes); i++)
		if (starts_with(dot + 1, suffixes[i]) && strchr(".", dot[1 + strlen(suffixes[i])]))
			return false;
	return true;
}

static void shorten(struct forms *forms, const char *label, const char *name)
{
	struct pool *pool = forms->pool;
	const char *start = strstr(label, name);
	const char *before = pool_intern_bytes(pool, label, (size_t)(start - label));
	const char *after = start + strlen(name);
	/* A stub must not pass for the function that it leads to. */
	const size_t length = ends_with(name, "@plt") ? strlen(name) : name_own_length(name);
	const char *own = pool_intern_bytes(pool, name, length);
	string_list parts = { 0 };
	const char *separator = "::";

	name_split(pool, own, separator, &parts);
	if (parts.count == 1 && is_dotted_path(pool_intern_bytes(pool, own, strcspn(own, "[")))) {
		const char *slash = memrchr(own, '/', strcspn(own, "["));

		own = slash ? slash + 1 : own;
		add_form(forms, pool_format(pool, "%s%s%s%s", before, own, name + length, after));
		parts.count = 0;
		name_split(pool, own, separator = ".", &parts);
	}
	EACH (part, parts)
		*part = name_without_scopes(pool, *part);
	/* Folded code must not pass for one of its functions, however little room there is. */
	if (strstr(name, " [or ")) {
		add_form(forms, pool_format(pool, "%s%s%s", before, name_without_scopes(pool, name),
					    after));
	} else if (parts.count) {
		shorten_path(forms, parts, separator, before,
			     pool_format(pool, "%s%s", name + length, after));
	}
	RELEASE(parts);
}

string_list short_names_of(struct pool *pool, const struct tree *tree, const struct row *row)
{
	const struct function *function = tree_function(tree, row);
	const struct location *location = &tree->view->profile->locations.at[row->frame->location];
	const char *name = strstr(row->label, function->name) ? function->name : function->brief;
	struct forms forms = { .pool = pool };

	if (location->pc >= PC_FIRST_MARKER)
		return forms.list;
	forms.last = text_visible(pool, row->label, "");
	/* The label of a file or a module is a path. */
	if (*row->label == '/' || (row->frame->file && strcmp(row->label, row->frame->file) == 0) ||
	    !strstr(forms.last, text_visible(pool, name, "")))
		add_form(&forms, path_name(forms.last));
	else if (!function->unnamed && *name != '[')
		shorten(&forms, forms.last, text_visible(pool, name, ""));
	return forms.list;
}

void short_names_print_json(FILE *out, const struct tree *tree, const struct row *row)
{
	struct pool pool = { 0 };
	string_list forms = short_names_of(&pool, tree, row);

	EACH (form, forms) {
		fputs(form == forms.at ? "\"shorter\":[" : ",", out);
		text_print_json(out, *form);
	}
	fputs(forms.count ? "]," : "", out);
	RELEASE(forms);
	pool_deinit(&pool);
}
