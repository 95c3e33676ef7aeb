#include "profile/naming.h"

#include "base/text.h"

enum naming_kind function_naming(const struct function *function)
{
	const char *name = function->name;

	if (function->unnamed)
		return NAMING_ADDRESS;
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
