#include "profile/naming.h"

#include "base/text.h"

enum naming_kind function_naming(const struct function *function)
{
	const char *name = function->name;

	if (function->unnamed)
		return NAMING_ADDRESS;
	if (*name == '[' && wait_kind_of_leaf(name) < WAIT_KINDS)
		return NAMING_MARKER;
	/* It goes by the name, since a marker keeps nothing else in a file that is read back. */
	return *name == '[' && (profile_marker_called(name) || starts_with(name, "[syscall"))
		       ? NAMING_MARKER
		       : NAMING_FUNCTION;
}

enum naming_kind location_naming(const struct profile *profile, const struct location *location)
{
	return location->frame_count > 1 ? NAMING_FUNCTION
					 : function_naming(location_function(profile, location));
}

bool location_is_in_libc(const struct profile *profile, const struct location *location)
{
	static const char *const names[] = { "libc.so", "libc-",    "libpthread", "librt.so",
					     "librt-",  "ld-linux", "ld-musl",    "libuClibc" };

	for (size_t i = 0; location->mapping != NO_MAPPING && i < COUNT_OF(names); i++)
		if (starts_with(path_name(profile->mappings.at[location->mapping].path), names[i]))
			return true;
	return false;
}
