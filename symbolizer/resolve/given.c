#include "resolve/given.h"

#include "module/demangle.h"
#include "resolve/builds.h"

/* A given name that adds nothing to the mangled one is demangled again, so that it can be shortened
 * like any other. */
static struct readable_name read_given(const struct given_frame *given, bool keep_templates,
				       struct pool *pool)
{
	const struct readable_name as_given = { .brief = given->name, .signature = given->name };

	if (given->is_signature)
		return demangle_text(given->name, keep_templates, pool);
	if (!demangle_applies(given->system_name))
		return as_given;

	struct readable_name made = demangle(given->system_name, keep_templates, pool);

	if (given->name == given->system_name)
		return made;
	/* The name was distinct where it was given, and the hashes may be of several builds. */
	made.instance = NULL;
	return given->name == made.brief || given->name == made.signature ? made : as_given;
}

uint32_t given_function(struct functions *functions, struct location *location,
			const struct given_frame *given, bool keep_templates)
{
	const char *address = builds_read_unnamed(functions->profile, location, given);

	if (address)
		return builds_add_unnamed(functions, address, location);

	const struct readable_name readable =
		read_given(given, keep_templates, &functions->profile->pool);

	return functions_add(functions,
			     &(struct function_key){ .brief = readable.brief,
						     .signature = readable.signature,
						     .instance = readable.instance,
						     .inlined = given->inlined,
						     .build = BUILD_GIVEN },
			     given->system_name);
}
