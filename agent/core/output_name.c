#include "core/output_name.h"

#include "core/text.h"

void output_name_set(struct output_name *target, const char *name)
{
	long size = *name == '/' ? 0 : sys(getcwd, target->path, sizeof(target->path));

	target->name_at = size > 0 && *target->path == '/' ? (size_t)size : 0;
	if (target->name_at + text_length(name) >= sizeof(target->path))
		target->name_at = 0;
	if (target->name_at)
		target->path[target->name_at - 1] = '/';
	text_format(target->path + target->name_at, sizeof(target->path) - target->name_at, "%s",
		    name);
}
